"""Cell weights, and whether the cells that are there can determine a fit."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .align import order_of
from .convert import as_table, is_pandas
from .errors import InputError, TooLarge, counted, listing, named
from .table import Table, pick


def as_cell_weights(values: Any, table: Table, what: str = "weights") -> Table:
    """Weights in the table's shape; a stack may share one table of them. Frames match by label."""
    try:
        weights = as_table(values)
    except InputError as error:
        raise InputError(
            f"{what} needs a number for each cell, in the shape {table.shape}"
            + "; for one number a row, use row_weights" * (what == "weights")
            + f". {error}"
        ) from None
    if hasattr(type(values), "columns"):
        rows = (
            order_of(weights.row_names, table.row_names, "row", what)
            if is_pandas(values, "DataFrame")
            else None
        )
        columns = order_of(weights.column_names, table.column_names, "column", what)
        if rows is not None or columns is not None:
            weights = weights.take(*(slice(None) if x is None else x for x in (rows, columns)))
    if weights.shape not in (table.shape, table.shape[-2:]):
        raise InputError(f"{what} has shape {weights.shape}, but the table {table.shape}.")
    cells = (
        weights.cells
        if weights.shape == table.shape
        else np.broadcast_to(np.asarray(weights.cells), table.shape)
    )
    return replace(table, cells=cells)


def check_complete(table: Table, what: str) -> None:
    if found := table.find(lambda cells: ~np.isfinite(cells)):
        value = "missing" if np.isnan(found[1]) else found[1]
        raise InputError(
            f"{what} needs a complete table, but the cell at {table.place(found[0])} is {value}. "
            "Drop that row or column, or fill the gaps, as jb.pca(X).impute() does."
        ) from None


@contextlib.contextmanager
def complete(table: Table, what: str, scan: bool = False) -> Iterator[None]:
    """Work that has no use for gaps. Unless it notices them itself, the table needs a `scan`."""
    if scan:
        check_complete(table, what)
    try:
        yield
    except InputError as error:
        if not scan and not isinstance(error, TooLarge):
            check_complete(table, what)
        raise


def check_underflow(table: Table, flat: np.ndarray) -> None:
    """Of the columns that seem `flat` (..., p), refuse one whose squares were just too small."""
    if flat.any():
        own = table.take(columns=np.flatnonzero(np.atleast_2d(flat).any(axis=0)))
        if own.find(lambda cells: (cells != 0) & (abs(cells) < np.float64(1e-125))):
            raise own.invalid()


def common_weight(weights: Table) -> float | None:
    """The weight of every cell, if they all have the same positive one."""
    line = np.ravel(np.asarray(weights.cells[:1]))
    if (line != line[0]).any():
        return None
    first = float(line[0])
    return first if 0 < first < np.inf and not weights.find(lambda cells: cells != first) else None


def invalid_weights(table: Table, weights: Table | None) -> InputError:
    """The error for a weighted table that a kernel found unusable."""
    if weights is not None and (found := weights.find(lambda w: ~((w >= 0) & (w < np.inf)))):
        return InputError(
            f"The weight at {weights.place(found[0])} is {found[1]}. Weights must be finite and "
            "not negative; 0 leaves a cell out."
        )
    return table.invalid(gaps_allowed=True)


def check_counts(table: Table, counts: np.ndarray, needed: int, noun: str, rank: int) -> None:
    """`counts` (members, count) are the observed cells of each row or column."""
    if (few := counts < needed).any():
        member = int(few.any(axis=1).argmax())
        names = pick(getattr(table, f"{noun}_names"), np.flatnonzero(few[member]))
        least, kind = int(counts[member].min()), f"rank-{rank} " * (rank > 0)
        raise InputError(
            f"Too few cells are observed in {named(noun, names)}{_in_member(table, member)}: "
            f"{'as few as ' * (len(names) > 1)}{least}, and this {kind}fit needs {needed}. "
            f"Drop such {noun}s{' or lower the rank' * (least > 0)}."
        )


def check_coverage(
    table: Table,
    weights: Table | None,
    row_weights: np.ndarray | None,
    counts: tuple[np.ndarray, np.ndarray],
    rank: int,
    needed: list[int],
) -> None:
    """Refuse rows or columns with too few cells, and cells that fall into unconnected blocks."""
    check_counts(table, counts[1], needed[1], "column", rank)
    check_counts(table, counts[0], needed[0], "row", rank)
    # If every row must overlap the fullest one, all are connected, and the cells need no look.
    rows = counts[0]
    if row_weights is None and (rows.max(axis=1) + rows.min(axis=1) > table.shape[-1]).all():
        return
    bits = _observed_bits(table, weights)
    if row_weights is not None:
        bits[np.reshape(row_weights, bits.shape[:2]) == 0] = 0
    reached = bits[np.arange(len(bits)), bits.any(axis=2).argmax(axis=1)][:, None]
    while True:
        touching = (bits & reached).any(axis=2, keepdims=True)
        grown = np.bitwise_or.reduce(bits * touching, axis=1, keepdims=True)
        if np.array_equal(grown, reached):
            break
        reached = grown
    apart = ~np.unpackbits(reached[:, 0], axis=1, count=table.shape[-1]).astype(bool)
    if apart.any():
        member = int(apart.any(axis=1).argmax())
        others = np.flatnonzero(bits[member].any(axis=1) & ~touching[member, :, 0])
        columns = pick(table.column_names, np.flatnonzero(apart[member]))
        raise InputError(
            f"The observed cells{_in_member(table, member)} fall into disconnected blocks: "
            f"{named('column', columns)} and {counted(len(others), 'row')} "
            f"({listing(pick(table.row_names, others))}) share none with the rest, so no fit can "
            "relate them. Fit the blocks separately."
        )


def _observed_bits(table: Table, weights: Table | None) -> np.ndarray:
    """(members, n, p / 8): the pattern of observed cells, at a sixty-fourth of their size."""
    pieces = []
    for start, chunk in table.chunks():
        observed = chunk == chunk
        if weights is not None:
            observed &= np.asarray(weights.cells[start : start + len(chunk)]) != 0
        pieces.append(np.packbits(observed, axis=-1))
    bits = np.concatenate(pieces)
    return bits.reshape(-1, *bits.shape[-2:])


def _in_member(table: Table, member: int) -> str:
    return f" of table {member} in the stack" if table.is_stack else ""
