"""Pure JAX kernels of jbiplot: arrays in, named tuples out, usable inside `jit` and `vmap`."""

from .als import Across, Lines
from .anderson import WeightedFit, weighted_als
from .centering import standardize
from .components import Components, pca, project_columns, project_rows
from .draws import Urns, draw_counts
from .krylov import Krylov, Ritz, dense_eigh, krylov_start, krylov_step
from .numerics import Status, axis_signs, certify, tolerances
from .projection import variable_projection
from .shared_als import Cells, resampled_als
from .svd import TruncatedSVD, exact_svd, gram_svd
from .tiles import extend_triangle, lower_gram, normal_product
from .tridiagonal import leading_eigh

__all__ = [
    "Across",
    "Cells",
    "Components",
    "Krylov",
    "Lines",
    "Ritz",
    "Status",
    "TruncatedSVD",
    "Urns",
    "WeightedFit",
    "axis_signs",
    "certify",
    "dense_eigh",
    "draw_counts",
    "exact_svd",
    "extend_triangle",
    "gram_svd",
    "krylov_start",
    "krylov_step",
    "leading_eigh",
    "lower_gram",
    "normal_product",
    "pca",
    "project_columns",
    "project_rows",
    "resampled_als",
    "standardize",
    "tolerances",
    "variable_projection",
    "weighted_als",
]
