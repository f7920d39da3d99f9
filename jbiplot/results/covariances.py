"""Many covariance matrices with the same eigenvectors, formed only as they are read."""

from __future__ import annotations

from typing import Any

import numpy as np

_SMALL = 2**22


def covariances(axes: np.ndarray, variances: np.ndarray) -> Any:
    """axes (..., p, r) diag(variances (..., count, r)) axes': an array if that is small."""
    lazy = Covariances(axes, variances)
    return lazy[:] if np.prod(lazy.shape) <= _SMALL else lazy


class Covariances(np.lib.mixins.NDArrayOperatorsMixin):
    """Indexed like an array (..., count, p, p). `np.asarray` forms all of it."""

    dtype = np.dtype(np.float64)

    def __init__(self, axes: np.ndarray, variances: np.ndarray) -> None:
        many, p = variances.shape[:-1], axes.shape[-2]
        self._axes = np.broadcast_to(axes[..., None, :, :], (*many, *axes.shape[-2:]))
        self._variances, self.shape, self.ndim = variances, (*many, p, p), len(many) + 2

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        parts = list(index) if isinstance(index, tuple) else [index]
        at = next((i for i, x in enumerate(parts) if x is Ellipsis), len(parts))
        parts[at : at + 1] = [slice(None)] * (self.ndim - len(parts) + (at < len(parts)))
        *many, rows, columns = parts
        if len(parts) > self.ndim or not all(
            isinstance(x, int | np.integer | slice) for x in parts
        ):
            raise IndexError("Index these with numbers and slices, or form them with np.asarray.")
        axes, variances = self._axes[*many], self._variances[*many]
        left, right = (axes[..., x if isinstance(x, slice) else [x], :] for x in (rows, columns))
        found = left * variances[..., None, :] @ right.mT
        return found[..., *(slice(None) if isinstance(x, slice) else 0 for x in (rows, columns))]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(np.asarray, inputs), **options)

    def __repr__(self) -> str:
        return f"<Covariances of shape {self.shape}, formed when indexed>"
