"""The rows of a page: coordinates that all its views share, and each view's map of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...results.records import divide
from ...tables import Names
from ...tables.table import pick
from .. import style
from ..legend import reading_order
from . import looks

MOST_ROWS = 200_000
MOST_IN_SVG = 2000
"""Beyond this many, points are drawn by WebGL."""
_ENDS, _PER_KIND = 100, 200
_MOST_TRACES, _MOST_PASSES = 60, 10


class Kind(NamedTuple):
    """Rows that look alike."""

    label: str
    color: str
    symbol: str
    group: int | None = None
    """The legend's entry that hides them."""
    is_drawn: bool = False
    """Whether the figure's own markers show them, so that only their tooltips are wanted."""


def kinds_of(labels: Any, has_missing: bool = False) -> list[Kind]:
    """One for each group, or a single one if there are no `labels`."""
    if not len(labels):
        return [Kind("", *style.group_style(0))]
    kinds = [Kind(label, *style.group_style(i), i) for i, label in enumerate(labels)]
    if has_missing:
        kinds[-1] = kinds[-1]._replace(color=style.MISSING, symbol=".")
    return kinds


class Rows:
    """The rows that a page draws, sorted by kind.

    Args:
        coordinates: (n, k), of which each view is a linear map.
        codes: (n,): each row's position in `kinds`, or -1 to leave it out.
        names: The rows' names, in one or more runs.
        title: What the groups are of.
        most: Of more rows than this, a sample is drawn.
    """

    def __init__(
        self,
        coordinates: np.ndarray,
        codes: np.ndarray,
        kinds: list[Kind],
        names: list[Names],
        title: str = "",
        most: int = MOST_ROWS,
    ) -> None:
        kept = np.flatnonzero(codes >= 0)
        self.notes: list[str] = []
        if (count := len(kept)) > most:
            kept = kept[_sample(coordinates[kept], codes[kept], most)]
            self.notes.append(
                f"Points: {len(kept):,} of {count:,} rows, a random sample with the outermost."
            )
        codes = codes[kept]
        if len(kept) > MOST_IN_SVG and len(kinds) > 1:
            # Kinds are drawn a share at a time, or in a crowd the last would cover the others.
            passes = int(np.clip(_MOST_TRACES // len(kinds), 1, _MOST_PASSES))
            codes = codes + len(kinds) * np.random.default_rng(1).integers(passes, size=len(kept))
            kinds = kinds * passes
        order = np.argsort(codes, kind="stable")
        self.kinds, self.title = kinds, title
        self.kept = kept[order]
        self.coordinates = coordinates[self.kept]
        self.names = _picked(names, kept)[order]
        self.starts = np.searchsorted(codes[order], np.arange(len(kinds) + 1))
        self.terms: dict[str, np.ndarray] = {}
        """What else a row's predicted values need, for each of the `kept`."""

    def __len__(self) -> int:
        return len(self.kept)

    @property
    def are_many(self) -> bool:
        return len(self) > MOST_IN_SVG

    def part(self, kind: int) -> slice:
        return slice(self.starts[kind], self.starts[kind + 1])

    def traces(self, in_space: bool) -> list[dict[str, Any]]:
        """One for each kind, without its points."""
        size = np.sqrt(np.clip(230 / np.sqrt(len(self)), 2.5, 18))
        alpha = float(np.clip(18 / np.sqrt(len(self)), 0.4, 0.9))
        return [
            {
                "type": looks.trace_type(in_space, self.are_many),
                "mode": "markers",
                "marker": _marker(kind, size, in_space) | {"opacity": alpha},
                "name": looks.literal(kind.label),
                "legendgroup": None if kind.group is None else style.of_group(kind.group),
                "meta": {"kind": i},
                "showlegend": False,
                "hoverinfo": "none",
            }
            for i, kind in enumerate(self.kinds)
        ]

    def keys(self, in_space: bool) -> list[dict[str, Any]]:
        """The legend's entry for each group."""
        first = {kind.group: kind for kind in reversed(self.kinds)}
        groups = sorted(x for x in first if x is not None)
        groups = [groups[i] for i in reading_order([first[x].label for x in groups])]
        return [
            looks.key(
                style.shorten(first[group].label),
                style.of_group(group),
                in_space,
                mode="markers",
                marker=_marker(first[group], 7 if in_space else 5, in_space),
            )
            for group in groups
        ]

    def contents(self) -> dict[str, Any]:
        # Single precision is ample for a place within the range, whatever the data's units.
        low, span = self.coordinates.min(axis=0), np.ptp(self.coordinates, axis=0)
        are_numbers = self.names.dtype.kind == "i"
        return {
            "shares": divide(self.coordinates - low, span).astype(np.float32),
            "low": low,
            "span": span,
            "starts": self.starts,
            "kinds": [{"group": self._group_of(kind), "color": kind.color} for kind in self.kinds],
            "names": self.names if are_numbers else [str(name) for name in self.names],
            "terms": self.terms,
        }

    def _group_of(self, kind: Kind) -> str:
        return (
            f"{self.title}: {kind.label}" if self.title and kind.group is not None else kind.label
        )


@dataclass
class Placement:
    """A row lies at `matrix` @ its coordinates, times its gain."""

    matrix: np.ndarray
    gains: np.ndarray | None = None

    @classmethod
    def matching(cls, matrix: np.ndarray, rows: Rows, drawn: np.ndarray) -> Placement:
        """For rows that masses or a rim moved along their rays, to `drawn` (dims, kept)."""
        linear = matrix @ rows.coordinates.T
        gains = divide(abs(drawn).max(axis=0), reach := abs(linear).max(axis=0))
        return cls(matrix, np.where((reach > 0) & (abs(gains - 1) > 1e-7), gains, 1))

    def points(self, rows: Rows) -> np.ndarray:
        return self.matrix @ rows.coordinates.T * (1 if self.gains is None else self.gains)

    def contents(self) -> dict[str, Any]:
        gains = np.ones(0) if self.gains is None else self.gains
        moved = np.flatnonzero(gains != 1)
        return {"matrix": list(self.matrix), "moved": moved, "gains": gains[moved]}


def _marker(kind: Kind, size: float, in_space: bool) -> dict[str, Any]:
    if kind.is_drawn:
        return looks.UNSEEN
    return looks.marker(kind.symbol, size, kind.color, in_space=in_space)


def _sample(coordinates: np.ndarray, codes: np.ndarray, count: int) -> np.ndarray:
    """Positions of random rows, with both ends of the leading coordinates and every rare kind."""
    order = np.random.default_rng(0).random(len(codes))
    for along in coordinates.T[:10]:
        ends = np.argpartition(along, [_ENDS, -_ENDS])
        order[ends[:_ENDS]] = order[ends[-_ENDS:]] = -1
    for code in np.flatnonzero(np.bincount(codes) * count < _PER_KIND * len(codes)):
        own = np.flatnonzero(codes == code)
        order[own[np.argsort(order[own])[:_PER_KIND]]] = -1
    return np.sort(np.argpartition(order, count)[:count])


def _picked(runs: list[Names], kept: np.ndarray) -> np.ndarray:
    """The names at the increasing positions `kept`: numbers if they are only positions."""
    parts, start = [], 0
    for names in runs:
        own = kept[(kept >= start) & (kept < start + len(names))] - start
        start += len(names)
        if isinstance(names, range) and max(abs(names.start), abs(names.stop)) < 2**31:
            parts.append(names.start + names.step * own)
        else:
            parts.append(np.fromiter(pick(names, own), object, len(own)))
    return np.concatenate(parts)
