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
from ..results.parts import Points, Source
from ..results.records import divide, frozen
from ..tables import InputError, Table, as_table
from ..tables.arguments import choice, whole_number
from ..tables.coverage import complete
from ..tables.errors import counted, listing, named, warn
from ..tables.groups import Groups, as_groups, split_groups, warn_of_lookalikes
from ..tables.table import pick
from ..transforms import Standardization
from .assemble import in_members
from .path import How, components, finished

SINGULAR = 1e-10
"""Of the largest eigenvalue of the within-class correlations. Lesser directions are left out."""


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
    table, rank = as_table(X), whole_number(rank, "rank")
    weighted = choice(weighted, "weighted", (True, False, "uncentred"))
    if table.is_stack and np.shape(groups) == table.shape[:-1]:
        found = as_groups(np.ravel(groups), range(math.prod(table.shape[:-1])))
        found = found._replace(codes=found.codes.reshape(table.shape[:-1]))
    else:
        found = as_groups(groups, table.row_names)
    warn_of_lookalikes(found)
    if found.has_missing:
        unlabelled = int(np.count_nonzero(found.codes == len(found.labels) - 1))
        warn(f"{counted(unlabelled, 'row has', 'rows have')} no class: only projected.")
        found = found._replace(labels=found.labels[:-1])
    with complete(table, "Canonical variate analysis"):
        fit = separate(table, None, found, rank, weighted, How(device, dtype, progress))
    if math.prod(table.shape) * fit.classes.whitening.shape[-1] <= 2e9:
        fit = replace(fit, sample_shares=fit.within_sample_shares())
    return fit


def separate(
    table: Table, weights: np.ndarray | None, groups: Groups, rank: int, weighted: Any, how: How
) -> CanonicalVariates:
    (n, p), g, runtime = table.shape[-2:], len(groups.labels), how.runtime(table)
    if min(n, p) > DENSE_LIMIT or g * p > 2**28:
        raise InputError(
            f"This is limited to {DENSE_LIMIT:,} columns or rows, and 2^28 class means."
        )
    every = np.broadcast_to(groups.codes, table.shape[:-1])
    w = (every < g) * (1.0 if weights is None else weights)
    runtime.cluster.meet((rank, weighted, every, w))
    codes = np.minimum(every, max(g, 1) - 1)
    offsets = g * np.arange(math.prod(table.shape[:-2])).reshape(*table.shape[:-2], 1)
    sizes = np.bincount((codes + offsets).ravel(), w.ravel(), offsets.size * g)
    sizes = sizes.reshape(*table.shape[:-2], -1)
    present = np.count_nonzero(sizes, axis=-1)
    if np.any(present < 2):
        raise InputError(
            f"At least 2 classes are needed{in_members(table, present < 2)}, but there is "
            f"{listing(groups.labels) if g == 1 else 'just one' if g else 'none'}. Use jb.pca."
        )
    if np.any((freedom := sizes.sum(axis=-1) - present) <= 0):
        raise InputError("Every class has one row, which leaves no spread within the classes.")

    found = group_scatter(table, codes, w, g, p <= max(n, 512), runtime)
    grand = np.einsum("...g,...gp->...p", sizes, found.means) / sizes.sum(axis=-1)[..., None]
    scale, roots, axes = _within(table, found, codes, w, freedom, runtime)
    if np.any(flat := ~roots.any(axis=-1)):
        raise InputError(f"Nothing varies within the classes{in_members(table, flat)}.")
    whitening = axes * reciprocal(roots)[..., None, :]
    means = (found.means - grand[..., None, :]) * (
        reciprocal(scale)[..., None, :] * (sizes > 0)[..., None]
    )
    white, counts = means @ whitening, sizes if weighted is True else (sizes > 0) * 1.0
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
        means = (
            means
            - np.einsum("...g,...gp->...p", counts / counts.sum(-1)[..., None], means)[..., None, :]
        )
    spread = np.einsum("...g,...gp->...p", counts, means**2)
    inside = np.square(means @ (axes * (roots > 0)[..., None, :])).sum(axis=-1)
    held = divide((counts * inside).sum(axis=-1), spread.sum(axis=-1))
    own = frozen(every), frozen(sizes), frozen(whitening), frozen(white), frozen(freedom[...])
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
        classes=Classes(
            tuple(groups.labels), groups.title, *own, between.total, weighted, groups.values
        ),
        notes=(*_singular_notes(table, scale, roots, held), *between.notes),
        source=Source(table, None, how._asdict(), every),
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
        names = named("column", pick(table.column_names, np.flatnonzero(flat.any(axis=0))))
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
    for note in notes:
        warn(note)
    return notes
