"""The multivariate linear model: MANOVA, MANCOVA and multivariate regression."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import Runtime
from ..engine.effects import group_root
from ..engine.lapack import one_blas_thread
from ..results import contrasts as hypotheses
from ..results.linear import LinearModel
from ..results.observations import Cells, Observations
from ..results.records import frozen
from ..results.reduced import Reduced
from ..tables import ColumnStore, InputError, Table
from ..tables.align import as_row_weights
from ..tables.arguments import flag
from ..tables.coverage import check_underflow
from ..tables.errors import counted, listing, named, warned
from ..tables.formula import Columns, Formula, Variables
from ..tables.limits import check_limit
from ..tables.table import flagged
from ..transforms.bases import centred, negligible_in
from ..transforms.design import Design
from .path import How
from .reweighting import reweighted

MOST_CELLS = 2**28
MOST_RESPONSES = 5000
_TYPES = {1: 1, 2: 2, 3: 3, "I": 1, "II": 2, "III": 3}


def mlm(
    formula: str,
    data: Any,
    ss_type: int = 2,
    *,
    weights: Any = None,
    contrasts: Any = None,
    robust: bool = False,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> LinearModel:
    """Fit several responses to the same factors and covariates, and test each term.

    Args:
        formula: Such as "y1 + y2 ~ a * b + x". Text columns are factors, and C(a) makes one of
            numbers. Only a fixed list of functions can be called.
        data: A frame, or a dict of columns and matrices. Incomplete rows are left out.
        ss_type: 2 tests each term after those that do not contain it, 3 after all others, and 1
            after the earlier ones.
        weights: The rows' precisions, or the name of their column.
        contrasts: {factor: {name: weights of its levels}}, to be tested and drawn with the terms.
        robust: Weigh rows down by the Mahalanobis distances of their residuals.
        device, dtype, progress: As for `pca`.
    """
    if isinstance(ss_type, bool) or not np.isscalar(ss_type) or ss_type not in _TYPES:
        raise InputError(f"ss_type must be 1, 2 or 3, not {ss_type!r}.")
    robust = flag(robust, "robust")
    how = How(device, dtype, progress)
    columns = Columns(data)
    parsed = Formula.parse(formula, columns, weights)
    found = parsed.variables(columns, weights)
    design = Design.of(parsed.terms, found)
    codes, levels = _cells(found)
    table, slopes = _table(found, design, codes, levels)
    w = np.ones(len(codes)) if found.weights is None else as_row_weights(found.weights, table)
    runtime = how.runtime(table)
    runtime.cluster.meet((formula, codes, w))

    def fit(w: np.ndarray, when: str = " once the outliers are left out") -> LinearModel:
        reduced, cells, origin = _reduce(table, design, codes, levels, w, runtime)
        model = LinearModel(
            formula=formula,
            response_names=found.response_names,
            design=design,
            reduced=reduced,
            cells=cells,
            ss_type=_TYPES[ss_type],
            count=int(np.count_nonzero(w)),
            weighted=weights is not None,
            source=Observations(table, slopes, codes, w, origin, parsed, how._asdict()),
        )
        _check_error(model, when)
        return model

    model = fit(w, "")
    if robust:
        model = reweighted(model, fit, runtime.alone)
    notes = warned([*found.notes, *_empty_cells(model), *_aliased_terms(model)])
    names, rows = _named_contrasts(model, contrasts)
    notes += _numbered_groups(found, parsed)
    if () not in parsed.terms:
        notes.append("Without an intercept, the terms are tested against 0, not the mean.")
    return replace(
        model,
        contrast_names=names,
        contrast_rows=rows,
        row_names=found.row_names,
        notes=tuple(notes),
    )


def _cells(found: Variables) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cell, and the levels (g, factors) of the cells that occur."""
    codes, levels = np.zeros(len(found.row_names), np.intp), np.zeros((1, 0), np.intp)
    for factor in found.factors.values():
        size = len(factor.levels)
        if not levels.size:
            codes, levels = factor.groups.codes, np.arange(size)[:, None]
            continue
        codes = codes * size + factor.groups.codes
        if len(levels) * size > 8 * len(codes):
            used, codes = np.unique(codes, return_inverse=True)
        else:
            occurs = np.bincount(codes, minlength=len(levels) * size) > 0
            used = np.flatnonzero(occurs)
            codes = codes if occurs.all() else (occurs.cumsum() - 1)[codes]
        levels = np.column_stack([levels[used // size], used % size])
    return codes, levels


def _table(
    found: Variables, design: Design, codes: np.ndarray, levels: np.ndarray
) -> tuple[Table, int]:
    """What varies within cells: the design's columns with covariates, and the responses."""
    sloped = np.flatnonzero(design.slopes)
    matrices, names = found.responses, found.response_names
    check_limit(len(names), MOST_RESPONSES, "responses", "A linear model")
    size = max(len(codes) * len(sloped), len(levels) * (len(design.slopes) + len(names)))
    check_limit(size, MOST_CELLS, "numbers", "The design of a linear model")
    if not len(sloped) and len(matrices) == 1:
        return Table(next(iter(matrices.values())), found.row_names, names), 0
    with np.errstate(all="ignore"):
        numbers, coded = design.numbers(found), design.of_cells(levels)
        columns = [
            numbers[design.slopes[j] - 1] * (1 if (coded[:, j] == 1).all() else coded[codes, j])
            for j in sloped
        ]
    columns += [column for matrix in matrices.values() for column in matrix.T]
    owners = [design.term_names[design.owners[j]] for j in sloped]
    return Table(ColumnStore(columns), found.row_names, (*owners, *names)), len(sloped)


def _reduce(
    table: Table,
    design: Design,
    codes: np.ndarray,
    levels: np.ndarray,
    w: np.ndarray,
    runtime: Runtime,
) -> tuple[Reduced, Cells, np.ndarray]:
    """The cells' means and a root of the sums within them hold all that the model needs."""
    try:
        means, origin, within = group_root(table, codes, w, len(levels), runtime)
    except InputError:
        if not (bad := table.find(lambda cells: ~np.isfinite(cells))):
            raise
        raise InputError(
            f"The value at {table.place(bad[0])} is {bad[1]}. Correct it, or leave that row out."
        ) from None
    assert within is not None
    check_underflow(table, np.linalg.norm(within, axis=0) < 1e-125)
    mass = np.bincount(codes, w, len(levels))
    q = len(design.slopes)
    p = table.shape[1] - np.count_nonzero(design.slopes)
    varies = np.r_[design.slopes > 0, np.ones(p, bool)]
    between, inside = np.zeros((len(levels), q + p)), np.zeros((table.shape[1], q + p))
    between[:, :q] = design.of_cells(levels)
    between[:, varies], inside[:, varies] = means, within
    between, center = centred(between, mass)
    center[varies] += origin
    # A covariate that varies only by its rounding is constant.
    spread = np.sqrt((mass @ np.square(between) + np.square(inside).sum(axis=0)) / mass.sum())
    is_flat = (spread <= 8 * np.finfo(runtime.wide).eps * abs(center)) & (np.arange(q + p) < q)
    between[:, is_flat] = inside[:, is_flat] = 0
    with one_blas_thread():
        root = np.linalg.qr(np.vstack([between * np.sqrt(mass)[:, None], inside]), mode="r")
    rows = np.vstack([np.sqrt(mass.sum()) * center, root])
    least = negligible_in(runtime.dtype)
    cells = Cells(levels, mass, (origin + means)[:, -p:], _mean_products(design, center))
    return Reduced(rows, design.constant, least), cells, origin


def _mean_products(design: Design, center: np.ndarray) -> np.ndarray:
    """Every product of covariates has one column that no factor changes."""
    plain, means = (design.codings == 1).all(axis=0), np.ones(len(design.products))
    means[design.slopes[plain]] = center[: len(plain)][plain]
    return means


def _check_error(model: LinearModel, when: str) -> None:
    names, freedom = model.response_names, model.error_df
    if freedom < len(names):
        raise InputError(
            f"There are {counted(len(names), 'response')} but only {max(freedom, 0):,} error "
            f"degrees of freedom{when} ({counted(model.count, 'row')} less "
            f"{counted(model.count - freedom, 'coefficient')}), so E is singular and nothing can "
            "be tested. Use fewer terms, or fewer responses such as their principal components."
        )
    y, root, least = model.reduced.y, model.error_root, model.reduced.least
    lengths = np.linalg.norm(root, axis=0)
    floor = least**2 * (100 * np.linalg.norm(y[1:], axis=0) + 0.1 * abs(y[0]))
    if (flat := lengths <= floor).any():
        raise InputError(
            f"E is singular{when}: the model fits {flagged('response', names, flat)} exactly, so "
            "nothing can be tested. Leave out a response that is constant, or constant within the "
            "groups."
        )
    _, values, axes = np.linalg.svd(root / lengths)
    if values[-1] < least:
        involved = abs(axes[values < least]) > 1e-4
        raise InputError(
            f"E is singular{when}: the residuals of {flagged('response', names, involved)} are "
            "linearly dependent, so nothing can be tested. Leave one of them out."
        )


def _empty_cells(model: LinearModel) -> list[str]:
    design, levels, notes = model.design, model.cells.levels[model.cells.mass > 0], []
    crossed = {frozenset(term) & set(design.factors) for term in design.terms}
    widest = [x for x in crossed if x and not any(x < y for y in crossed)]
    for factors in sorted(widest, key=sorted):
        own = sorted(map(design.factors.index, factors))
        sizes = [len(design.levels[j]) for j in own]
        seen = np.bincount(
            np.ravel_multi_index(levels[:, own].T, sizes), minlength=math.prod(sizes)
        )
        if not seen.all():
            every = itertools.product(*(design.levels[j] for j in own))
            empty = [":".join(cell) for cell in itertools.compress(every, seen == 0)]
            notes.append(
                f"The design of {':'.join(design.factors[j] for j in own)} has "
                f"{counted(len(empty), 'empty cell')} ({listing(empty)}). Only what the other "
                "cells determine is tested."
            )
    return notes


def _aliased_terms(model: LinearModel) -> list[str]:
    if not model.aliased:
        return []
    design = model.design
    counts = np.bincount(design.owners, minlength=len(design.terms))
    sizes = dict(zip(design.term_names, counts, strict=True))
    note = f"Aliased with earlier columns, and set to 0: {named('coefficient', model.aliased)}."
    if lost := [
        f"{x} ({model[x].df} of {sizes[x]})" for x in model.terms if model[x].df < sizes[x]
    ]:
        note += f" Fewer degrees of freedom can be tested for {', '.join(lost)}."
    if any(len(term) > 1 and not set(term) <= set(design.factors) for term in design.terms):
        note += " If a covariate lies far from 0, write center(x)."
    return [note]


def _numbered_groups(found: Variables, formula: Formula) -> list[str]:
    notes = []
    for name in formula.columns & set(found.covariates):
        values = np.unique(sample := found.covariates[name][:: len(found.row_names) // 2000 + 1])
        if 2 < len(values) <= min(10, sample.size / 3) and (np.diff(values) == 1).all():
            notes.append(f"{name!r} is fitted as a slope. If it numbers groups, write C({name}).")
    return sorted(notes)


def _named_contrasts(model: LinearModel, given: Any) -> tuple[tuple[str, ...], np.ndarray | None]:
    if given is None:
        return (), None
    if not isinstance(given, dict) or not all(isinstance(x, dict) for x in given.values()):
        raise InputError("contrasts needs the form {'factor': {'name': [1, -1, 0]}}.")
    names: list[str] = []
    rows = [np.zeros((0, len(model.design.slopes)))]
    for factor, own in given.items():
        for name, weights in own.items():
            if str(name) in (*names, *model.design.term_names):
                raise InputError(f"A term or another contrast is already called {name!r}.")
            rows.append(hypotheses.of_levels(model, factor, weights)[0])
            hypotheses.general(model, str(name), rows[-1])
            names += [str(name)] * len(rows[-1])
    return tuple(names), frozen(np.vstack(rows))
