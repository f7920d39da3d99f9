"""Greedy, deterministic placement of labels that may not overlap. All lengths are in points."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

NEAR = 5.5
"""A label further than this from its marker gets a leader line."""

_CELL = 2.0
_LEADING = np.array([0, 1])
_GAPS = np.array([4, 5.5, 10, 15, 21, 30, 42, 60])
_TURNS = np.radians([0, *(side * turn for turn in range(15, 180, 15) for side in (1, -1)), 180])


class Label(NamedTuple):
    anchor: np.ndarray
    size: np.ndarray
    direction: float | None
    """The angle at which the label would best sit, or None for anywhere around a point."""


class Spot(NamedTuple):
    center: np.ndarray
    leader_end: np.ndarray | None


class Clutter:
    """How much ink lies under any box, from a summed-area table."""

    def __init__(self, panel: np.ndarray) -> None:
        self.ink = np.zeros((panel // _CELL).astype(int) + 1)

    def add(self, xy: np.ndarray, weight: float) -> None:
        """Ink at points (n, 2). A pile of points counts no more than one."""
        cells = (xy // _CELL).astype(int)
        i, j = cells[((cells >= 0) & (cells < self.ink.shape)).all(axis=1)].T
        self.ink[i, j] = np.maximum(self.ink[i, j], weight)

    def add_path(self, corners: np.ndarray, weight: float) -> None:
        """Ink along straight lines through `corners` (m, 2)."""
        along = np.r_[0, np.hypot(*np.diff(corners, axis=0).T).cumsum()]
        if len(corners) and np.isfinite(along[-1]):
            at = np.linspace(0, along[-1], int(min(along[-1] / _CELL, 2000)) + 2)
            self.add(np.column_stack([np.interp(at, along, x) for x in corners.T]), weight)

    def freeze(self) -> None:
        self.sums = np.pad(self.ink.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))

    def under(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        (i0, j0), (i1, j1) = (
            np.clip(np.round(corner / _CELL), 0, self.ink.shape).astype(int).T
            for corner in (low, high)
        )
        return self.sums[i1, j1] - self.sums[i0, j1] - self.sums[i1, j0] + self.sums[i0, j0]


def place(
    labels: list[Label], panel: np.ndarray, clutter: Clutter, taken: list[np.ndarray]
) -> list[Spot | None]:
    """A spot for each label in turn, or None where there is no room.

    Spots lie inside `panel` (2,) and clear of each other and of the `taken` boxes (2, 2). Among
    those, a label takes the nearest that covers little ink and whose leader crosses no label.
    """
    boxes, leaders = np.reshape(taken, (-1, 2, 2)), np.zeros((0, 2))
    anchors = np.reshape([label.anchor for label in labels], (-1, 2))
    clutter.freeze()
    spots: list[Spot | None] = []
    for anchor, size, direction in labels:
        gaps, turns = (
            x.ravel() for x in np.meshgrid(_GAPS[: 6 if direction is None else 8], _TURNS)
        )
        angles = turns + (direction or 0)
        outward = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        ends = anchor + gaps[:, None] * outward
        centers = ends + size / 2 * outward / abs(outward).max(axis=1, keepdims=True)
        reach = np.array([size[0] / 3, size[1] / 2 + 3])
        low, high = centers - size / 2 - (1.5, 0.3), centers + size / 2 + (1.5, 0.3)

        free = (low >= 1).all(axis=1) & (high <= panel - 1).all(axis=1)
        free &= ~_overlaps(low, high, boxes[:, 0], boxes[:, 1])
        if not free.any() or (anchor < 0).any() or (anchor > panel).any():
            spots.append(None)
            continue
        gaps, turns, ends, centers, low, high = (
            x[free] for x in (gaps, turns, ends, centers, low, high)
        )
        cost = gaps + 4.0 * (gaps > NEAR) + clutter.under(low - _LEADING, high + _LEADING)
        cost += (0.3 if direction is None else 5) * abs(turns)
        cost += 25 * _overlaps(low, high, leaders, leaders)
        # A label is read as that of the nearest marker, above all if it has no leader.
        nearby = anchors[(abs(anchors - anchor) < size + gaps.max() + NEAR).all(axis=1)]
        nearby = nearby[(nearby != anchor).any(axis=1), None]
        away = np.hypot(*np.maximum(np.maximum(low - nearby, nearby - high), 0).T)
        is_ambiguous = (away < np.minimum(gaps, NEAR)[:, None] + 1).any(axis=1)
        cost += np.where(gaps <= NEAR, 14, 8) * is_ambiguous + 30 * (away < 1.5).any(axis=1)
        # Right above or below another, it is read as a second line of that.
        cost += 14 * _overlaps(centers - reach, centers + reach, boxes[:, 0], boxes[:, 1])
        steps = anchor + (ends - anchor)[:, None] * np.linspace(0.15, 0.9, 6)[:, None]
        crossing = _overlaps(steps.reshape(-1, 2), steps.reshape(-1, 2), boxes[:, 0], boxes[:, 1])
        cost += 25 * crossing.reshape(len(ends), -1).any(axis=1)

        best = int(cost.argmin())
        # In the heart of a crowd, a point's name would be illegible and would hide its neighbours.
        if direction is None and (away[best] == 0).any():
            spots.append(None)
            continue
        boxes = np.concatenate([boxes, [[low[best], high[best]]]])
        if gaps[best] > NEAR:
            leaders = np.concatenate([leaders, steps[best]])
        spots.append(Spot(centers[best], ends[best] if gaps[best] > NEAR else None))
    return spots


def _overlaps(
    low: np.ndarray, high: np.ndarray, other_low: np.ndarray, other_high: np.ndarray
) -> np.ndarray:
    """Whether each box meets any of the others."""
    near = ((other_high > low.min(axis=0)) & (other_low < high.max(axis=0))).all(axis=1)
    (x0, y0), (x1, y1) = other_low[near].T, other_high[near].T
    across = (low[:, :1] < x1) & (high[:, :1] > x0)
    return (across & (low[:, 1:] < y1) & (high[:, 1:] > y0)).any(axis=1)
