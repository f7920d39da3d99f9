"""The biplot of a table on the axes of a fitted scikit-learn model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import Runtime
from ..engine.effects import design_products
from ..results.given import ModelComponents
from ..results.parts import Points, Spectrum
from ..results.records import frozen
from ..tables import InputError, Table, as_table
from ..tables.align import new_rows
from ..tables.convert import index_names
from ..tables.coverage import complete
from ..tables.errors import counted
from ..transforms import Standardization
from .path import How


def from_sklearn(
    model: Any,
    X: Any,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> ModelComponents:
    """The biplot of X on the axes of a fitted scikit-learn model, which is not refitted.

    The points are the model's `transform` of X, with its signs. Shares and measures of fit are
    those of X, which may be the training table or any other.

    Args:
        model: A PCA, IncrementalPCA or TruncatedSVD, or a Pipeline or parameter search with one.
            A StandardScaler right before it is undone on calibrated axes. Any earlier steps are
            applied to X, and their outputs are the biplot's columns.
        X: At least 2 rows, as the model's `transform` takes them.
        device, dtype, progress: As for `pca`.
    """
    earlier, scaler, decomposition = _parts(model)
    table = _input_of(decomposition if scaler is None else scaler, earlier, X)
    transform = _standardization(scaler, decomposition)
    axes = np.array(decomposition.components_.T, np.float64)
    runtime = How(device, dtype, progress).runtime(table)
    with complete(table, f"scikit-learn's {type(decomposition).__name__}"):
        scores, row_squares = transform.project_rows(table, axes, runtime)
    if not row_squares.any():
        raise InputError("Every row of X lies at the model's origin, so there is nothing to draw.")
    columns = _columns(table, transform, scores, axes, runtime)
    s = np.linalg.norm(scores, axis=0)
    null = s <= 8 * np.finfo(decomposition.components_.dtype).eps * np.sqrt(row_squares.sum())
    deviations = None
    if getattr(decomposition, "whiten", False):
        deviations = frozen(np.sqrt(decomposition.explained_variance_, dtype=np.float64))
        null |= deviations <= np.finfo(decomposition.components_.dtype).eps
    loss = float(np.sum(columns.residuals))  # type: ignore[arg-type]
    return ModelComponents(
        method="sklearn_svd" if transform.center == "none" else "sklearn_pca",
        default_scaling="form" if deviations is None else "covariance",
        transform=transform,
        spectrum=Spectrum(frozen(s), 0.0, loss, 0.0, "given", frozen(null), runtime.dtype.name),
        rows=Points(table.row_names, frozen(scores), frozen(row_squares)),
        columns=columns,
        deviations=deviations,
    )


def _parts(model: Any) -> tuple[list[Any], Any, Any]:
    """The earlier steps, the StandardScaler or None, and the decomposition."""
    if not hasattr(model, "get_params") or isinstance(model, type):
        raise InputError(f"model must be a fitted scikit-learn estimator, not {model!r:.60}.")
    from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD
    from sklearn.preprocessing import StandardScaler

    steps = _steps(model)
    found = [i for i, x in enumerate(steps) if isinstance(x, PCA | IncrementalPCA | TruncatedSVD)]
    if not found:
        remedy = (
            "A transformer of jbiplot.sklearn has its own biplot_."
            if any(type(step).__module__.startswith("jbiplot.") for step in steps)
            else "For other factors, use jb.from_factors(model.transform(X), model.components_.T)."
        )
        raise InputError(
            f"This {type(model).__name__} holds no fitted PCA, IncrementalPCA or TruncatedSVD of "
            f"scikit-learn. {remedy}"
        )
    *earlier, decomposition = steps[: found[-1] + 1]
    if not hasattr(decomposition, "components_"):
        raise InputError(f"The {type(decomposition).__name__} is not fitted. Call its fit first.")
    scaler = earlier.pop() if earlier and isinstance(earlier[-1], StandardScaler) else None
    return earlier, scaler, decomposition


def _steps(model: Any) -> list[Any]:
    if hasattr(model, "best_estimator_"):
        return _steps(model.best_estimator_)
    if hasattr(model, "steps"):
        return [step for _, part in model.steps for step in _steps(part)]
    return [] if model is None or isinstance(model, str) else [model]


def _input_of(step: Any, earlier: list[Any], X: Any) -> Table:
    """X as it reaches this `step`, with the best names that are known."""
    index = X.index if hasattr(X, "iloc") else None
    names = getattr(step, "feature_names_in_", None)
    if earlier:
        from sklearn.pipeline import make_pipeline

        X = make_pipeline(*earlier, "passthrough").transform(X)
        names = _names_out(earlier) if names is None else names
    table = as_table(X) if names is None else new_rows(X, tuple(names))
    if table.is_stack or table.shape[0] < 2 or table.shape[1] != step.n_features_in_:
        raise InputError(
            f"X needs at least 2 rows and the model's {counted(step.n_features_in_, 'column')}, "
            f"but its shape is {table.shape}."
        )
    if earlier and index is not None:
        table = replace(table, row_names=index_names(index))
    return table if names is None else replace(table, column_names=tuple(names))


def _names_out(steps: list[Any]) -> Any:
    names = None
    for step in steps:
        if not hasattr(step, "get_feature_names_out"):
            return None
        names = step.get_feature_names_out(names)
    return names


def _standardization(scaler: Any, decomposition: Any) -> Standardization:
    p = decomposition.components_.shape[1]
    is_scaled = scaler is not None and scaler.with_std
    scale = np.array(scaler.scale_, np.float64) if is_scaled else np.ones(p)
    means = [scaler.mean_] if scaler is not None and scaler.with_mean else []
    if hasattr(decomposition, "mean_"):
        means.append(scale * decomposition.mean_)
    offset = sum(means, np.zeros(p))
    return Standardization(
        "columns" if means else "none", bool(is_scaled), frozen(offset), frozen(scale)
    )


def _columns(
    table: Table, transform: Standardization, scores: np.ndarray, axes: np.ndarray, runtime: Runtime
) -> Points:
    """With their residuals, since the axes need not be this table's own singular vectors."""
    own, centred_products = design_products(table, scores.T, None, False, runtime)
    shift = (own.offset - transform.offset) / transform.scale
    squares = own.squares / transform.scale**2 + len(scores) * shift**2
    products = centred_products / transform.scale + np.outer(scores.sum(axis=0), shift)
    held = ((2 * products.T - axes @ (scores.T @ scores)) * axes).sum(axis=1)
    residuals = np.maximum(squares - held, 0)
    return Points(table.column_names, frozen(axes), frozen(squares), frozen(residuals))
