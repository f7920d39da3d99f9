"""From the engine's arrays to a `Biplot`, with the warnings and notes that they call for."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import ChiSquare, Components, Runtime, reciprocal, typical_size
from ..engine.weighted import Options, WeightedComponents
from ..results import Biplot
from ..results.parts import Points, Spectrum, Weighting
from ..results.records import frozen
from ..tables import ConvergenceError, InputError, Table
from ..tables.errors import named, warned
from ..tables.table import flagged
from ..transforms import Standardization


def biplot(
    table: Table,
    found: Components,
    route: np.ndarray,
    row_weights: np.ndarray | None,
    runtime: Runtime,
    options: Options,
    asked: int,
) -> Biplot:
    """`asked` is the rank that the user wanted."""
    svd, rank = found.svd, options.rank
    chi = options.scale if isinstance(options.scale, ChiSquare) else None
    null = null_axes(table, found, row_weights, runtime, roundings=8 if chi else 1)
    notes = _check_variation(table, null.all(axis=-1), np.asarray(found.scale), chi)
    if options.scale and not table.is_stack:
        shares = chi.variables - chi.numbers if chi else 0
        rank = min(rank, int(np.count_nonzero(found.scale)) - shares)
    if asked > rank:
        notes.append(f"The rank was lowered from {asked} to {rank}, all that the table supports.")
    offset, scale, row_offset = map(_kept, (found.offset, found.scale, found.row_offset))
    return Biplot(
        method="pca",
        default_scaling="covariance",
        transform=Standardization(
            options.center, bool(options.scale), offset, scale, row_offset, chi and (*chi,)
        ),
        spectrum=Spectrum(
            singular_values=_kept(svd.singular_values[..., :rank]),
            next_singular_value=_kept(svd.next_singular_value),
            loss=_kept(svd.loss),
            residual=_kept(svd.residual),
            route=frozen(route),
            null=frozen(null[..., :rank]),
            dtype=runtime.dtype.type.__name__,
        ),
        rows=Points(table.row_names, _kept(svd.scores[..., :rank]), _kept(found.row_squares)),
        columns=Points(
            table.column_names, _kept(svd.loadings[..., :rank]), _kept(found.column_squares)
        ),
        row_weights=_kept(row_weights),
        notes=tuple(notes),
    )


def weighted_biplot(
    table: Table,
    found: WeightedComponents,
    has_weights: bool,
    row_weights: np.ndarray | None,
    runtime: Runtime,
    options: Options,
    asked: int,
) -> Biplot:
    failures = _check_convergence(table, found, options, has_weights)
    trust, given_row_weights = found.trust, row_weights
    if trust is not None:
        row_weights = trust.rows * (1 if row_weights is None else row_weights)
    route = np.full(found.converged.shape, "als")
    fit = biplot(table, found.components, route, row_weights, runtime, options, asked)
    reported = (
        "penalty",
        "mean_weight",
        "gaps",
        "iterations",
        "converged",
        "starts",
        "recurrences",
        "fingerprint",
        "line_weights",
    )
    weighting = Weighting(
        baseline=replace(
            fit.transform,
            offset=_kept(found.baseline_offset),
            row_offset=_kept(found.baseline_row_offset),
        ),
        has_weights=has_weights,
        given_penalty=None if options.penalty is None else float(options.penalty),
        given_row_weights=_kept(given_row_weights),
        robust_cells=trust and frozen(trust.cells),
        robust_rows=trust and frozen(trust.rows),
        **{name: frozen(getattr(found, name)) for name in reported},
    )
    return replace(
        fit,
        rows=replace(fit.rows, residuals=_kept(found.row_residuals)),
        columns=replace(fit.columns, residuals=_kept(found.column_residuals)),
        weighting=weighting,
        notes=(*failures, *fit.notes),
    )


def _kept(array: Any) -> Any:
    return None if array is None else frozen(np.asarray(array, np.float64))


def in_members(table: Table, members: Any) -> str:
    return f" in {named('table', np.flatnonzero(members))} of the stack" if table.is_stack else ""


def null_axes(
    table: Table,
    found: Components,
    row_weights: np.ndarray | None,
    runtime: Runtime,
    roundings: int = 1,
) -> np.ndarray:
    """Axes within the rounding of the arithmetic, or of the stored cells that they load on.

    Cells that were computed, as profiles are, have had several `roundings`.
    """
    s = np.asarray(found.svd.singular_values, np.float64)
    n, p = table.shape[-2:]
    precision = float(np.finfo(runtime.dtype).eps)
    # LAPACK's SVD stops at about eps^(7/8), which an axis of exact zeros then picks up.
    arithmetic = max(1.5 * precision**0.875, precision * max(n, p) ** 0.5) * s[..., :1]
    stored = table.cells.dtype if table.cells.dtype.kind == "f" else np.float64
    row_level = typical_size(found.row_offset, row_weights)
    level = (abs(found.offset) + (0 if row_level is None else row_level)) * reciprocal(found.scale)
    root = np.sqrt(n if row_weights is None else row_weights.sum(axis=-1, keepdims=True))
    eps = max(float(np.finfo(stored).eps), roundings * float(np.finfo(np.float64).eps))
    # The bound over all columns is cheap, and nearly always settles the matter.
    if (s[..., -1].min() > arithmetic.max() + eps * (s.max() + np.max(root) * level.max())).all():
        return np.zeros(s.shape, bool)
    level = eps * (root * level + np.sqrt(found.column_squares))
    return s <= arithmetic + np.linalg.norm(level[..., None] * found.svd.loadings, axis=-2)


def no_variation(chi: ChiSquare | None) -> InputError:
    why = "all rows have one profile" if chi else "centring leaves nothing but rounding error"
    return InputError(f"The table does not vary: {why}.")


def _check_variation(table: Table, empty: Any, scale: np.ndarray, chi: Any) -> list[str]:
    """Refuse a table with nothing to show; warn of constant columns and of such stack members."""
    notes = []
    if empty.any():
        if not table.is_stack:
            raise no_variation(chi)
        notes.append(f"Nothing varies{in_members(table, empty)}.")
    return warned(notes + constant_notes(table, scale, chi))


def constant_notes(table: Table, scale: np.ndarray, chi: ChiSquare | None) -> list[str]:
    if scale.all():
        return []
    constant = np.atleast_2d(scale == 0)
    names = flagged("column", table.column_names, constant)
    where = in_members(table, constant.any(axis=1))
    if chi and not constant[:, : chi.numbers].any():
        return [f"Empty {names}{where}: left out."]
    return [f"Constant {names}{where}: left out, with an arrow of length 0."]


def _check_convergence(
    table: Table, found: WeightedComponents, options: Options, has_weights: bool
) -> list[str]:
    """Under the default penalty a failure is an error; under a given one, a warning."""
    notes = []
    if found.diverges.any():
        notes.append(
            f"The fit diverges{in_members(table, found.diverges)}: least squares has no minimum, "
            "and fitted values at the gaps grow without bound. Use the default penalty or a lower "
            "rank."
        )
    if (stalled := ~found.converged & ~found.diverges).any():
        remedies = ["weights that span fewer orders of magnitude"] * has_weights
        remedies += ["a larger penalty"] * bool(np.any(found.gaps)) + ["a lower rank"]
        notes.append(
            f"The fit did not converge{in_members(table, stalled)}. Try {' or '.join(remedies)}."
        )
    if notes and options.penalty is None:
        raise ConvergenceError(" ".join(notes))
    return warned(notes)
