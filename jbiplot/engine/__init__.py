"""Runs kernels over blocks on devices. This is the only part of jbiplot that imports JAX."""

from jbiplot_kernels import Components, axis_signs
from jbiplot_kernels.centering import Center, ChiSquare, Scale, typical_size, variance_divisor
from jbiplot_kernels.numerics import logarithm, reciprocal

from .cache import cache_compilations
from .cluster import is_first_process, join_cluster, stop_cluster
from .decompose import decompose, has_early_gap, project_columns, project_rows
from .devices import Together
from .runtime import Runtime

__all__ = [
    "Center",
    "ChiSquare",
    "Components",
    "Runtime",
    "Scale",
    "Together",
    "axis_signs",
    "cache_compilations",
    "decompose",
    "has_early_gap",
    "is_first_process",
    "join_cluster",
    "logarithm",
    "project_columns",
    "project_rows",
    "reciprocal",
    "stop_cluster",
    "typical_size",
    "variance_divisor",
]
