"""Runs kernels over blocks on devices. This is the only part of jbiplot that imports JAX."""

from jbiplot_kernels import Components, axis_signs
from jbiplot_kernels.centering import Center, typical_size, variance_divisor
from jbiplot_kernels.numerics import reciprocal

from .decompose import decompose, project_columns, project_rows
from .runtime import Runtime

__all__ = [
    "Center",
    "Components",
    "Runtime",
    "axis_signs",
    "decompose",
    "project_columns",
    "project_rows",
    "reciprocal",
    "typical_size",
    "variance_divisor",
]
