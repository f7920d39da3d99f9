"""The robust fit of a linear model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..engine import Runtime
from ..engine.linear import T_FREEDOM, t_distances
from ..results.linear import LinearModel
from ..results.records import frozen
from ..tables import ConvergenceError

_MOST_REWEIGHTINGS = 1000


def reweighted(
    model: LinearModel, fit: Callable[[np.ndarray], LinearModel], runtime: Runtime
) -> LinearModel:
    """The `fit` under the bisquare of squared distances in a t scatter, as in R's heplots.

    Least squares lets one wild row drag its group so far that every row of it gets weight 0. So
    the weights of the t itself, which never reach 0, come first.
    """
    from scipy.special import chdtri, ndtr

    w = model.rows.weights
    p, roots = len(model.response_names), np.sqrt(w)[:, None]
    cutoff = chdtri(p, 2 * ndtr(-4.685))
    whitening = np.linalg.inv(model.error_root) * np.sqrt(model.error_df)
    weights, settled = np.ones(len(w)), False
    with runtime.running():
        for _ in range(_MOST_REWEIGHTINGS):
            whitening, squares = t_distances(model.residuals * roots, whitening, w > 0, runtime)
            soft = T_FREEDOM / (T_FREEDOM + squares)
            hard = np.square(1 - np.square(np.minimum(squares / cutoff, 1)))
            change = abs((new := hard if settled else soft) - weights).max()
            if settled and change < model.reduced.least * 10:
                inflation = _inflation(np.minimum(squares[w > 0] / cutoff, 1), p)
                return replace(fit(w * hard), robust_weights=frozen(hard), inflation=inflation)
            weights, settled = new, settled or change < 0.01
            # The trace of the t's weights keeps a cell defined if all its rows are far out.
            model = fit(w * (weights + 1e-9 * soft))
    raise ConvergenceError("The robust weights did not settle. Use fewer terms or responses.")


def _inflation(u: np.ndarray, p: int) -> float:
    """The M-estimate's sandwich variance, over what least squares with its weights would claim."""
    w = np.square(1 - u * u)
    slope = (w - 8 * u * u * (1 - u * u) / p).mean()
    return max(1.0, float((w * w * u).sum() / (w * u).sum() * w.mean() / slope**2))
