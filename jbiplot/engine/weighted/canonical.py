"""From the axes that a search found to centred, orthogonal principal axes in the data's units."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jbiplot_kernels import axis_signs
from jbiplot_kernels.centering import Center
from jbiplot_kernels.numerics import reciprocal

from .sheet import Sheet
from .survey import Baseline


class Canonical(NamedTuple):
    scores: np.ndarray
    singular_values: np.ndarray
    loadings: np.ndarray
    row_offset: np.ndarray | None
    offset: np.ndarray


def canonical(
    sheet: Sheet,
    baseline: Baseline,
    center: Center,
    axes: np.ndarray,
    own: np.ndarray,
    rank: int,
    row_weights: np.ndarray,
) -> Canonical:
    """The plain PCA of the complete fitted table, computed from its factors."""
    axes, own = axes.astype(np.float64), own.astype(np.float64)
    factors = own[..., :rank], axes[:, :rank].mT
    effects = own[..., rank:].sum(axis=2), axes[:, rank:].sum(axis=1)
    left, right = factors[::-1] if sheet.axis else factors
    row_effect, column_effect = effects[::-1] if sheet.axis else effects

    norm, scale = baseline.norm[:, None], baseline.scale
    left = left * norm[..., None]
    # A row's effect reaches z through the columns' factors, relative to the largest of them.
    row_effect = row_effect * reciprocal(sheet.margins[1].factor.max(axis=1, keepdims=True))
    column_effect = column_effect * norm * scale
    if center == "grand":
        # The grand mean rides on the short side's offsets; columns left out do not show it.
        shown = np.take_along_axis(column_effect, scale.argmax(axis=1)[:, None], axis=1)
        column_effect = row_effect[:, :1] if sheet.axis else shown
    offset = baseline.offset + column_effect

    row_offset, share = baseline.row_offset, row_weights / row_weights.sum(axis=1, keepdims=True)
    if row_offset is not None:
        varying = np.maximum(np.count_nonzero(scale, axis=1, keepdims=True), 1)
        mean = (scale / varying)[:, None] @ right
        right = right - reciprocal(scale)[..., None] * mean
        row_offset = row_offset + row_effect + (left @ mean.mT)[..., 0]
    if center in ("columns", "both"):
        mean = share[:, None] @ left
        left, offset = left - mean, offset + (mean @ right.mT)[:, 0] * scale
    if center == "both":
        mean = offset.mean(axis=1, keepdims=True)
        row_offset, offset = row_offset + mean, offset - mean

    basis, triangle = np.linalg.qr(right)
    left = left @ triangle.mT
    _, singular_values, turn = np.linalg.svd(
        np.linalg.qr(np.sqrt(row_weights)[..., None] * left, mode="r")
    )
    loadings = basis @ turn.mT
    signs = axis_signs(loadings)
    return Canonical(
        left @ (turn.mT * signs), singular_values, loadings * signs, row_offset, offset
    )
