"""How much the penalties of a ridge trace gain against collinearity, and at what bias."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..tables.arguments import choice
from .records import divide

if TYPE_CHECKING:
    from .ridge import Ridge


class Precision(NamedTuple):
    """For each penalty: sizes of `scaled_cov` within the predictors' span, and of the shrinkage."""

    log_det: np.ndarray
    trace: np.ndarray
    max_eig: np.ndarray
    norm_beta: np.ndarray
    """The length of `scaled_coef`, over its largest."""
    norm_diff: np.ndarray
    """The root mean square of its distance from least squares."""


def precision_of(fit: Ridge) -> Precision:
    variances, coef = fit.principal_variances, fit.principal_coef
    with np.errstate(divide="ignore"):
        logs = np.log(np.where((fit.singular_values > 0)[..., None, :], variances, 1))
    lengths = np.linalg.norm(coef, axis=-1)
    bias = np.linalg.norm(coef - fit.parts.least_squares[..., None, :], axis=-1)
    return Precision(
        log_det=logs.sum(axis=-1),
        trace=variances.sum(axis=-1),
        max_eig=variances.max(axis=-1),
        norm_beta=divide(lengths, lengths.max(axis=-1, keepdims=True)),
        norm_diff=bias / np.sqrt(len(fit.column_names)),
    )


def inflation_factors(fit: Ridge, gains: np.ndarray, kind: str) -> np.ndarray:
    """`gains` (penalties, r) turn the effects on the principal axes into coefficients."""
    squares, variances = np.square(fit.parts.axes).mT, np.square(gains)
    is_endless = fit.parts.tangled[..., None, :]
    if choice(kind, "kind", ("marquardt", "genridge")) == "genridge":
        others = divide(1, variances) @ squares
    else:
        others = fit.parts.squares[..., None, :]
        is_endless = is_endless & (fit.penalties == 0)[..., None]
    return np.where(is_endless, np.inf, variances @ squares * others)
