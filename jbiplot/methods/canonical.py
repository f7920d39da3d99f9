"""Canonical variate analysis: the PCA of class means, relative to the spread within classes."""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import Runtime, axis_signs, decompose, reciprocal
from ..engine.effects import Scatter, group_scatter
from ..engine.lapack import one_blas_thread
from ..engine.routes import DENSE_LIMIT
from ..engine.weighted import Options
from ..results.canonical import CanonicalVariates, Classes
from ..results.parts import Points
from ..results.records import divide, frozen
from ..tables import InputError, Table, as_table
from ..tables.arguments import choice, whole_number
from ..tables.convert import shape_of
from ..tables.coverage import check_underflow, complete
from ..tables.errors import counted, listing, warn, warned
from ..tables.groups import Groups, as_groups, split_groups, warn_of_lookalikes
from ..tables.limits import check_limit, check_memory
from ..tables.table import flagged
from ..transforms import Standardization
from .assemble import in_members
from .path import How, components, finished

SINGULAR = 1e-10
"""Of the largest eigenvalue of the within-class correlations. Lesser directions are left out."""
MOST_MEANS = 2**28


def cva(
    X: Any,
    groups: Any,
    rank: int = 2,
    weighted: bool | str = True,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> CanonicalVariates:
    """The axes that best separate the means of classes, relative to the spread within them.

    Args:
        X: Any complete table that `pca` takes.
        groups: A label for each row, or the name of X's column of them; for a stack, (n,) or
            (batch, n). A row without a label is only projected.
        rank: The number of axes. It is lowered to one less than the number of classes.
        weighted: Whether classes count by their sizes or equally. "uncentred" counts them equally,
            but about the mean of all rows.
        device, dtype, progress: As for `pca`.
    """
    X, groups = split_groups(X, groups)
    table = as_table(X)
    rank = whole_number(rank, "rank")
    weighted = choice(weighted, "weighted", (True, False, "uncentred"))
    check_limit(min(table.shape[-2:]), DENSE_LIMIT, "columns or rows", "Canonical variate analysis")
    if table.is_stack and shape_of(groups) == table.shape[:-1]:
        found = as_groups(np.ravel(groups), range(math.prod(table.shape[:-1])))
        found = found._replace(codes=found.codes.reshape(table.shape[:-1]))
    else:
        found = as_groups(groups, table.row_names)
    warn_of_lookalikes(found)
    if found.has_missing:
        warn(f"{counted(found.unlabelled, 'row has', 'rows have')} no class: only projected.")
        found = found._replace(labels=found.known)
    with complete(table, "Canonical variate analysis"):
        fit = separate(table, None, found, rank, weighted, How(device, dtype, progress))
    if math.prod(table.shape) * fit.classes.whitening.shape[-1] <= 2e9:
        fit = replace(fit, sample_shares=fit.within_sample_shares())
    return fit


def _class_sizes(table: Table, groups: Groups, codes: np.ndarray, w: np.ndarray) -> np.ndarray:
    """(..., g), once it is clear that they leave something to compare."""
    batch, g = table.shape[:-2], len(groups.labels)
    offsets = g * np.arange(math.prod(batch)).reshape(*batch, 1)
    sizes = np.bincount((codes + offsets).ravel(), w.ravel(), offsets.size * g).reshape(*batch, -1)
    present = np.count_nonzero(sizes, axis=-1)
    if np.any(present < 2):
        raise InputError(
            f"At least 2 classes are needed{in_members(table, present < 2)}, but there is "
            f"{listing(groups.labels) if g == 1 else 'just one' if g else 'none'}. Use jb.pca."
        )
    if np.any(sizes.sum(axis=-1) <= present):
        raise InputError("Every class has one row, which leaves no spread within the classes.")
    return sizes


def _over_classes(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.einsum("...g,...gp->...p", weights, values)


def separate(
    table: Table, weights: np.ndarray | None, groups: Groups, rank: int, weighted: Any, how: How
) -> CanonicalVariates:
    *batch, n, p = table.shape
    g = len(groups.labels)
    check_limit(g * p, MOST_MEANS, "classes times columns", "Canonical variate analysis")
    check_memory(math.prod(batch) * (4 * p * (min(n, p) + g) + 4 * n), "The spread within classes")
    runtime = how.runtime(table)
    every = np.broadcast_to(groups.codes, table.shape[:-1])
    w = (every < g) * (1.0 if weights is None else weights)
    runtime.cluster.meet((rank, weighted, every, w))
    codes = np.minimum(every, max(g, 1) - 1)
    sizes = _class_sizes(table, groups, codes, w)
    present = np.count_nonzero(sizes, axis=-1)
    freedom = sizes.sum(axis=-1) - present

    found = group_scatter(table, codes, w, g, p <= max(n, 512), runtime)
    grand = _over_classes(sizes, found.means) / sizes.sum(axis=-1)[..., None]
    scale, roots, axes = _within(table, found, codes, w, freedom, runtime)
    check_underflow(table, scale < 1e-125)
    if np.any(flat := ~roots.any(axis=-1)):
        raise InputError(f"Nothing varies within the classes{in_members(table, flat)}.")
    whitening = axes * reciprocal(roots)[..., None, :]
    means = (found.means - grand[..., None, :]) * reciprocal(scale)[..., None, :]
    means *= (sizes > 0)[..., None]
    white = means @ whitening
    counts = sizes if weighted is True else (sizes > 0) * 1.0
    options = Options(rank, "none" if weighted == "uncentred" else "columns", False)
    most = min(int(np.max(present)) - 1, int(np.count_nonzero(roots, axis=-1).max()))
    try:
        small = Table(white, range(g), range(white.shape[-1]))
        between = components(small, None, counts, runtime.alone, options, most)
    except InputError:
        raise InputError("The classes have the same mean, so no axis separates them.") from None
    loadings = (axes * roots[..., None, :]) @ between.loadings
    signs = axis_signs(loadings)
    projector = frozen(whitening @ between.loadings * signs)

    transform = Standardization("columns", True, frozen(found.origin + grand), frozen(scale))
    scores, squares = transform.project_rows(table, projector, runtime)
    if weighted is False:
        means -= _over_classes(counts / counts.sum(axis=-1, keepdims=True), means)[..., None, :]
    spread = _over_classes(counts, means**2)
    inside = np.square(means @ (axes * (roots > 0)[..., None, :])).sum(axis=-1)
    held = divide((counts * inside).sum(axis=-1), spread.sum(axis=-1))
    classes = Classes(
        labels=tuple(groups.labels),
        title=groups.title,
        codes=frozen(every),
        sizes=frozen(sizes),
        whitening=frozen(whitening),
        means=frozen(white),
        freedom=frozen(freedom[...]),
        total=between.total,
        weighted=weighted,
        values=groups.values,
    )
    return finished(
        CanonicalVariates,
        between,
        "cva",
        "form",
        transform=transform,
        rows=Points(table.row_names, frozen(scores), frozen(squares)),
        columns=Points(table.column_names, frozen(loadings * signs), frozen(spread)),
        row_weights=None if w.all() and weights is None else frozen(w),
        projector=projector,
        classes=classes,
        notes=(*_singular_notes(table, scale, roots, held), *between.notes),
        source=how.source(table, every),
    )


def _within(
    table: Table, found: Scatter, codes: np.ndarray, w: np.ndarray, freedom: Any, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Standard deviations within classes, and the correlations' root eigenvalues and axes."""
    freedom = np.asarray(freedom)[..., None]
    if found.within is None:
        left = np.asarray(table.cells) - found.origin[..., None, :]
        left -= np.take_along_axis(found.means, codes[..., None], axis=-2)
        left *= np.sqrt(w)[..., None]
    squares = np.square(left).sum(-2) if found.within is None else found.within.diagonal(0, -2, -1)
    scale = np.sqrt(squares / freedom)
    level = abs(found.origin) + abs(found.means).max(axis=-2)
    scale *= scale > 4 * np.finfo(runtime.wide).eps * level
    if found.within is None:
        left *= reciprocal(scale)[..., None, :]
        svd = decompose(
            replace(table, cells=left), None, runtime, int(freedom.max()), "none", False
        )[0].svd
        values, axes = np.square(svd.singular_values) / freedom, np.asarray(svd.loadings)
    else:
        unit = reciprocal(scale * np.sqrt(freedom))
        with one_blas_thread() if len(unit.T) <= 600 else contextlib.nullcontext():
            values, axes = np.linalg.eigh(found.within * unit[..., None] * unit[..., None, :])
    least = max(SINGULAR, 100 * float(np.finfo(runtime.dtype).eps))
    return scale, np.sqrt(values * (values > least * values.max(axis=-1, keepdims=True))), axes


def _singular_notes(
    table: Table, scale: np.ndarray, roots: np.ndarray, held: np.ndarray
) -> list[str]:
    notes, flat = [], np.atleast_2d(scale == 0)
    if flat.any():
        names = flagged("column", table.column_names, flat)
        notes.append(
            f"No spread within the classes in {names}"
            f"{in_members(table, flat.any(axis=1))}: left out."
        )
    rank, varying = np.count_nonzero(roots, axis=-1), np.count_nonzero(scale, axis=-1)
    if np.any(rank < varying):
        notes.append(
            f"The within-class matrix is singular{in_members(table, rank < varying)}: only the "
            f"{np.min(rank):,} directions in which rows vary within their classes are used. "
            f"They hold {np.min(held):.0%} of the squared differences between the classes."
            + " Run the CVA on leading principal components instead."
            * bool(np.min(held) < 0.9)
        )
    return warned(notes)
