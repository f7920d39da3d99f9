"""A wide table as a square one with the same rows, in a basis of the space that they span."""

from __future__ import annotations

import jax
import numpy as np

from jbiplot_kernels import axis_signs
from jbiplot_kernels.portable import largest_eigenpairs

from ..lapack import factorize
from ..view import View

_LEAST_SHARE = 1e-7
"""Of the largest eigenvalue. Above it, the Gram matrix keeps nine digits of any row contrast."""


def row_space(view: View) -> tuple[np.ndarray, np.ndarray]:
    """T (n, n) and an orthonormal B (p, n) with Z = T B', for a view along its columns."""
    n, runtime = view.d, view.blocks.runtime
    found = factorize(runtime, n, largest_eigenpairs, view.gram(), count=n)
    values, vectors = jax.device_get(found)
    if values[-1] > _LEAST_SHARE * values[0]:
        left, lengths = vectors.T * axis_signs(vectors.T), np.sqrt(values)
        return left * lengths, view.other_axes((left / lengths).T)[0]
    basis, triangle = np.linalg.qr(view.other_axes(np.eye(n))[0])
    return triangle.T, basis
