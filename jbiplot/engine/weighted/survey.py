"""Counting a weighted table's cells, and standardising it by the cells that are there."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jbiplot_kernels.centering import Center, Moments, Scale, column_transform, typical_size
from jbiplot_kernels.numerics import reciprocal

from ..single import OutOfRange
from ..view import moments_in_one_pass
from . import steps
from .sheet import Sheet


class Census(NamedTuple):
    counts: tuple[np.ndarray, np.ndarray]
    """(members, n) and (members, p): the cells of each row and column that take part."""
    cells: np.ndarray
    """(members,)"""
    mean_weight: np.ndarray
    """(members,): of those cells."""
    effective: np.ndarray
    """(members,): Kish's effective number of cells in a line, on average."""
    share: np.ndarray
    """(members,): of all cells, the share that is observed."""
    fingerprint: np.ndarray
    """(members, lines)"""
    line_weights: np.ndarray
    """(members, lines): the sums of their cells' weights."""

    @property
    def has_gaps(self) -> np.ndarray:
        return self.share < 1


class Baseline(NamedTuple):
    """The fit without any axis: z = (x - row_offset - offset) / scale / norm."""

    row_offset: np.ndarray | None
    offset: np.ndarray
    scale: np.ndarray
    norm: np.ndarray
    total: np.ndarray
    """(members,): the weighted sum of squares of z."""


def take_census(sheet: Sheet) -> Census:
    weighted = len(sheet.sources) > 1
    across, (counts, mass, effective, fingerprint) = sheet.run(
        steps.census, "counting", narrow=False, weighted=weighted
    )
    if not np.isfinite(mass).all():
        raise OutOfRange
    active = sheet.long.weights > 0
    cells, lines = (counts * active).sum(axis=1), active.sum(axis=1)
    share = cells / (lines * np.count_nonzero(sheet.short.weights, axis=1))
    mean_weight = (mass * active).sum(axis=1) * reciprocal(cells)
    both = (across, counts) if sheet.axis else (counts, across)
    return Census(
        both,
        cells,
        mean_weight,
        (effective * active).sum(axis=1) / lines,
        share,
        fingerprint,
        mass,
    )


def moments(sheet: Sheet, axis: int, binary: bool = False) -> tuple[Moments, np.ndarray]:
    """The moments and mass of each row (axis 0) or column. Its offset serves as a first guess."""
    origin = sheet.margins[axis].offset
    origin = np.zeros_like(sheet.margins[axis].weights) if origin is None else origin
    of_lines = axis == sheet.axis

    def sums_about(origin: np.ndarray) -> list[np.ndarray]:
        options: dict[str, Any] = {"narrow": False, "of_lines": of_lines, "binary": binary}
        return sheet.having(axis, offset=origin).run(steps.moments, "means", **options)[of_lines]

    found, (mass, *_) = moments_in_one_pass(sums_about, origin, 1000)
    return found, mass


def without_row_means(sheet: Sheet, center: Center) -> Sheet:
    if center not in ("rows", "both"):
        return sheet
    bare = sheet.having(1, offset=np.zeros_like(sheet.margins[1].offset))
    return sheet.having(0, offset=moments(bare, 0)[0].mean)


def standardize(
    sheet: Sheet, census: Census, center: Center, scale: Scale, trusted: Sheet | None = None
) -> tuple[Sheet, Baseline]:
    """The sheet about its weighted means, in units that give its lines a length near 1.

    Cell weights say how well a cell is known, not how much its column varies, so they stay out of
    the columns' scales. Robust weights, those of `trusted`, do enter them.
    """
    sheet = without_row_means(sheet.having(1, factor=np.ones_like(sheet.margins[1].factor)), center)
    rows, counts = sheet.margins[0], census.counts[1]
    found, mass = moments(sheet, 1)
    level = typical_size(rows.offset, rows.weights)
    only_pass = scale and len(sheet.sources) == 1
    columns = spread = column_transform(found, mass, counts, level, center, False)
    if scale:
        other = replace(sheet, sources=(trusted or sheet).sources, unit=np.ones_like(sheet.unit))
        plain = (
            (found, mass)
            if only_pass
            else moments(other.having(1, offset=found.mean), 1, not trusted)
        )
        spread = column_transform(*plain, counts, level, center, scale)
    if not (columns.in_range & spread.in_range).all():
        raise OutOfRange

    factor = reciprocal(spread.scale)
    total = np.square(np.sqrt(columns.squares) * factor).sum(axis=1)
    norm = np.where(total > 0, np.sqrt(total / mass.sum(axis=1) * sheet.size[1]), 1)
    sheet = with_offsets(
        sheet.having(1, offset=columns.offset, factor=factor / norm[:, None]), center
    )
    return sheet, Baseline(rows.offset, columns.offset, spread.scale, norm, total / norm**2)


def with_offsets(sheet: Sheet, center: Center) -> Sheet:
    """Say which offsets are fitted. They reach z through the column factors."""
    factor = sheet.margins[1].factor
    patterns = (
        np.ones_like(sheet.margins[0].weights),
        factor * reciprocal(factor.max(axis=1, keepdims=True)),
    )
    sheet = sheet.having(0, design=patterns[0] if center in ("columns", "both") else None)
    sheet = sheet.having(1, design=patterns[1] if center in ("rows", "both") else None)
    if center == "grand":
        sheet = sheet.having(sheet.axis, design=patterns[sheet.axis])
        sheet = sheet.having(1 - sheet.axis, tie=patterns[1 - sheet.axis])
    return sheet
