"""Orthonormal bases of a few columns, such as those of a design."""

from typing import Any

import numpy as np

from ..engine import reciprocal

NEGLIGIBLE = 1e-7
"""Of a column's length. A column that adds less than this to the others is aliased with them."""


def negligible_in(dtype: np.dtype) -> float:
    """`NEGLIGIBLE`, or more where the rounding of `dtype` would pass for a direction."""
    return max(NEGLIGIBLE, 100 * float(np.finfo(dtype).eps))


def centred(design: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns about their weighted means, and those means. A constant one becomes 0."""
    origin = np.take_along_axis(design, w.argmax(axis=-1)[..., None, None], axis=-2)
    design = design - origin
    mean = (w / w.sum(axis=-1, keepdims=True))[..., None, :] @ design
    return design - mean, (origin + mean)[..., 0, :]


def basis_of(
    columns: np.ndarray, lengths: Any = None, least: float = NEGLIGIBLE
) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal Q = `columns` T with their span, and T. Both are 0 for aliased directions.

    What is negligible is judged against the columns' original `lengths`.
    """
    unit = reciprocal(np.linalg.norm(columns, axis=-2) if lengths is None else lengths)
    _, s, vt = np.linalg.svd(
        np.linalg.qr(columns * unit[..., None, :], mode="r"), full_matrices=False
    )
    turn = unit[..., None] * vt.mT * reciprocal(s * (s > least))[..., None, :]
    return columns @ turn, turn


def triangle_of(columns: np.ndarray) -> Any:
    """R with the same sums of products."""
    return np.linalg.qr(columns, mode="r")
