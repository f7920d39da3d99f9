"""Ridge traces, and the confidence ellipsoids of least squares."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import variance_divisor
from ..engine.regression import regress
from ..engine.routes import DENSE_LIMIT
from ..results.ellipsoid import Ellipsoid
from ..results.radii import f_radius
from ..results.records import divide, frozen, map_arrays, per_table
from ..results.ridge import Ridge, RidgeSource
from ..results.shrinkage import Decomposition, centred_responses, left_out
from ..tables import InputError
from ..tables.align import as_row_weights
from ..tables.arguments import check_options, choice, flag, positive, probability
from ..tables.convert import as_number_list
from ..tables.coverage import complete
from ..tables.errors import warned
from ..tables.limits import check_limit, check_memory
from ..tables.model import Model
from ..tables.table import flagged
from ..transforms.predictors import regression_model
from .assemble import in_members, null_axes

GRID = 50
MOST_PENALTIES = 10**5


def ridge(
    X: Any,
    y: Any = None,
    penalties: Any = None,
    scale: bool = True,
    *,
    df: Any = None,
    data: Any = None,
    row_weights: Any = None,
    noise_variance: float | None = None,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Ridge:
    """Ridge regressions for many penalties, from one decomposition. The intercept is not penalised.

    Args:
        X: The predictors, as a table or a stack; or a formula such as "y ~ a + log(b)".
        y: The response (n,), several (n, m), or their names in X. For a formula, the frame.
        penalties: Added to the scaled predictors' sums of squares, which are n each. By default 50
            that span the whole trace.
        scale: Divide each centred predictor by its root mean square (divisor n), as genridge does.
        df: Degrees of freedom, from which the penalties are found instead.
        data: The frame of a formula.
        row_weights: (n,) or (batch, n), not negative. They multiply the squared residuals.
        noise_variance: If it is known.
        device, dtype, progress: As for `pca`.
    """
    model = regression_model(X, y, data)
    scale = flag(scale, "scale")
    *batch, n, p = model.predictors.shape
    check_limit(min(n - 1, p), DENSE_LIMIT, "predictors or rows", "Ridge regression")
    check_memory(3 * math.prod(batch) * p * min(n, p), "The predictors' axes", "Use fewer of them.")
    if penalties is not None and df is not None:
        raise InputError("Give penalties or df, not both.")
    given = None if penalties is None else _checked(penalties, "penalties")
    wanted = None if df is None else _checked(df, "df")
    noise = None if noise_variance is None else positive(noise_variance, "noise_variance")
    weights = None if row_weights is None else as_row_weights(row_weights, model.predictors)
    source = RidgeSource(model, weights, {"device": device, "dtype": dtype, "progress": progress})
    parts = decomposition(source, scale)
    notes = _check_predictors(model, parts)

    if wanted is not None:
        if not (wanted.min() > 0 and wanted.max() <= np.min(parts.rank)):
            raise InputError(
                f"df must be above 0 and at most {np.min(parts.rank)}, the predictors' rank, but "
                f"it runs from {wanted.min():g} to {wanted.max():g}."
            )
        given = parts.penalties_for(wanted)
    given = parts.grid(GRID) if given is None else given
    fit = Ridge(
        parts=parts,
        penalties=np.broadcast_to(given, (*np.shape(parts.residual), given.shape[-1])),
        scaled=scale,
        column_names=model.predictors.column_names,
        response_names=model.names,
        is_stack=model.predictors.is_stack,
        given_noise=noise,
        notes=tuple(notes),
        source=source,
    )
    if source.runtime(together=True).cluster.size > 1:
        # Later on, one process might ask for these alone, and would have to read every row.
        return replace(fit, saved_loo=frozen(left_out(fit, source, together=True)))
    return fit


def _checked(values: Any, name: str) -> np.ndarray:
    found = as_number_list(values, name, MOST_PENALTIES)
    if (bad := ~((found >= 0) & (found < np.inf))).any():
        i = bad.argmax()
        raise InputError(f"{name}[{i}] is {found[i]:g}. They must be finite and not negative.")
    return found


def decomposition(source: RidgeSource, scale: bool) -> Decomposition:
    table, responses, _, several, _ = source.model
    weights = source.row_weights
    if table.shape[-2] < 2:
        raise InputError("A regression needs at least 2 rows, but the table has 1.")
    runtime = source.runtime(together=True)
    y, mean, size = centred_responses(responses, weights)
    if ((size > 1e140) | ((size > 0) & (size < 1e-125))).any():
        raise InputError("The response's spread must lie between 1e-125 and 1e140. Rescale it.")
    runtime.cluster.meet((scale, responses, weights))
    with complete(table, "Ridge regression"):
        found, effects, residual = regress(table, y, weights, runtime, scale)

    rows = mass = np.full(table.shape[:-2], table.shape[-2])
    if weights is not None:
        rows, mass = np.count_nonzero(weights, axis=-1), weights.sum(axis=-1)
    null = null_axes(table, found, weights, runtime)
    null |= np.arange(null.shape[-1]) >= per_table(rows) - 1
    # The decomposition scales by standard deviations, and genridge by root mean squares.
    stretch = per_table(np.sqrt(mass / variance_divisor(mass, rows))) if scale else 1
    varies = found.column_squares > 0
    residual = (residual + (np.square(effects) * null[..., None, :]).sum(axis=-1)) * size**2
    shared: dict[str, Any] = {
        "offset": found.offset,
        "factor": divide(stretch * varies, found.scale),
        "squares": found.column_squares * stretch**2,
        "singular_values": found.svd.singular_values * stretch * ~null,
        "axes": found.svd.loadings * varies[..., None],
        "rows": rows,
        "mass": mass,
    }
    own = {"mean": mean, "effects": effects * size[..., None] * ~null[..., None, :]}
    own["residual"] = residual * (per_table(rows) - 1 > (~null).sum(axis=-1, keepdims=True))
    axis = int(table.is_stack)
    for name, values in shared.items():
        values = np.expand_dims(values, axis)
        own[name] = np.broadcast_to(values, (*size.shape, *values.shape[axis + 1 :]))
    parts = Decomposition(**own, dtype=runtime.dtype.name)
    return map_arrays(lambda x: frozen(x if several else x.squeeze(axis)), parts)


def _check_predictors(model: Model, parts: Decomposition) -> list[str]:
    table, notes = model.predictors, []

    def which(flags: np.ndarray) -> str:
        flags = flags.reshape(table.shape[0] if table.is_stack else 1, -1, flags.shape[-1])[:, 0]
        names = flagged("predictor", table.column_names, flags)
        return names + in_members(table, flags.any(axis=1))

    if not table.is_stack and not np.any(parts.rank):
        raise InputError(
            f"Nothing varies: the {which(parts.factor >= 0)} must not all be constant."
        )
    if not parts.factor.all():
        notes.append(f"Constant {which(parts.factor == 0)}: left out, with a coefficient of 0.")
    if not (np.any(parts.effects, axis=-1) | (parts.residual > 0)).all():
        notes.append("A response does not vary, so all its coefficients are 0.")
    warned(notes)
    if np.any(parts.freedom < 1):
        notes.append("Least squares fits exactly, and penalty 0 gives its shortest solution.")
    elif np.any(parts.rank < np.count_nonzero(parts.factor, axis=-1)):
        notes.append(
            f"To rounding, there is an exact dependence in {which(parts.tangled)}, so penalty 0 "
            "gives the shortest least-squares solution."
        )
    return notes


def confidence_ellipsoid(
    X: Any,
    y: Any = None,
    level: float = 0.95,
    dims: Any = None,
    kind: str = "joint",
    *,
    intercept: bool = False,
    **options: Any,
) -> Ellipsoid:
    """The confidence ellipsoid of least-squares coefficients, in the data's units.

    It is unbounded along any exact dependence among the predictors.

    Args:
        X, y: As for `ridge`.
        level: The chance that it covers the true coefficients.
        dims: The coefficients, by default all.
        kind: A "joint" region for `dims`; or one whose shadows are the usual "interval" of each
            coefficient, their "bonferroni" intervals, or those of "scheffe" for all coefficients.
        intercept: Whether the intercept is the first of the coefficients.
        options: `data`, `row_weights`, `noise_variance`, `device`, `dtype` and `progress`.
    """
    kind = choice(kind, "kind", ("joint", "interval", "bonferroni", "scheffe"))
    level = probability(level, "level")
    intercept = flag(intercept, "intercept")
    check_options(options, "confidence_ellipsoid", "data", "row_weights", "noise_variance", "scale")
    fit = ridge(X, y, [0], **options)
    parts, names = fit.parts, tuple(fit.column_names)
    p = len(names)
    check_memory(4 * parts.offset.size * p, "The coefficients' covariances", "Use fewer of them.")
    if np.any(parts.freedom < 1) and fit.given_noise is None:
        raise InputError(
            "Least squares fits these data exactly, which leaves no estimate of the noise. It "
            "needs more rows than predictors, plus one."
        )
    endless = None
    if np.any(parts.rank < p):
        inside = parts.axes * (parts.singular_values > 0)[..., None, :]
        values, endless = np.linalg.eigh(inside @ inside.mT)
        units = np.where(parts.factor > 0, parts.factor * parts.tangled, 1)
        endless *= units[..., None] * (values < 0.5)[..., None, :]
    whole = Ellipsoid(fit.coef[..., 0, :], fit.cov[..., 0, :, :], 1, endless, names)
    if intercept:
        linear = np.broadcast_to(np.eye(p + 1, p, -1), (*parts.offset.shape[:-1], p + 1, p)).copy()
        linear[..., 0, :] = -parts.offset
        first = np.eye(1, p + 1)[0]
        whole = whole.image(linear, per_table(parts.mean) * first, ("Intercept", *names))
        own = per_table(fit.noise_variance / parts.mass, 2) * np.diag(first)
        whole = replace(whole, matrix=whole.matrix + own)

    shown = whole if dims is None else whole.shadow(dims)
    k = shown.dimension - shown.signature[..., 2]
    count = {"joint": k, "scheffe": parts.rank + intercept}.get(kind, 1)
    level = 1 - (1 - level) / shown.dimension if kind == "bonferroni" else level
    return shown.resized(f_radius(level, np.maximum(count, 1), fit.noise_freedom))
