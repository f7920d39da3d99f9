"""What a biplot shows, as plain arrays. Points are (2, n), so that passes over them are fast."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..results import Biplot
from ..results.export import axis_names
from ..results.incomplete import DISTRUSTED
from ..results.records import divide
from ..results.scaling import Scaling, gower_lambda, parse_scaling
from ..tables import InputError, Names
from ..tables.align import is_unnamed, positions_of
from ..tables.arguments import choice, is_number, whole_number
from ..tables.errors import counted
from ..tables.table import pick
from . import choices

DENSITY_BINS = 256
MOST_ARROWS, MOST_COLUMN_POINTS = 25, 50


@dataclass(frozen=True, eq=False)
class Scene:
    """The markers of one table in one plane, before they are balanced. A bimodel's have 3 rows."""

    dims: tuple[int, ...]
    scaling: Scaling
    points: np.ndarray
    arrows: np.ndarray
    chosen: np.ndarray
    """The positions of the columns that have arrows."""
    arrow_names: Names
    extra_points: np.ndarray
    extra_arrows: np.ndarray
    axis_labels: list[str]
    notes: list[str]
    to_plane: np.ndarray
    """(2, rank): from unrotated scores to `points`."""
    predictor: np.ndarray
    """(2, rank): from unrotated loadings to vectors whose products with `points` give the fit."""
    as_points: bool
    """Whether the columns are drawn as points, not arrows."""
    area: bool
    turns: tuple[np.ndarray, np.ndarray]
    """(2, 2): what was done to the markers of the rows, and to those of the columns."""


class Turn(NamedTuple):
    """The options of `biplot` that move markers within their plane."""

    rotate: Any = 0
    reflect: Any = None
    area: bool = False

    def matrix(self, fit: Biplot, columns: np.ndarray) -> tuple[np.ndarray, float]:
        """And its angle in degrees. `columns` (2, p) are the markers before it."""
        unset = self.reflect is None or self.reflect is False
        flips = "none" if unset else choice(self.reflect, "reflect", ("none", "x", "y", "both"))
        mirror = np.diag([-1.0 if flips in (x, "both") else 1 for x in "xy"])
        if is_number(angle := self.rotate):
            angle = np.radians(angle)
        else:
            x, y = mirror @ columns[:, positions_of([angle], fit.column_names, "column")[0]]
            angle = -np.arctan2(y, x)
        cos, sin = np.cos(angle), np.sin(angle)
        return np.array([[cos, -sin], [sin, cos]]) @ mirror, float(np.degrees(angle))


def make_scene(
    fit: Biplot, dims: Any, scaling: Any, arrows: Any, turn: Turn | None = None, width: int = 2
) -> Scene:
    dims = checked_dims(dims, fit.rank, width)
    turn = turn or Turn()
    scaling = parse_scaling(fit.default_scaling if scaling is None else scaling)
    if len(dims) == 1 and (turn.rotate or turn.area):
        raise InputError("A single axis can be reflected, but has no rotation and no areas.")
    if turn.area and not scaling.keeps_inner_products:
        raise InputError("Areas give the fit only if alpha + beta = 1. Use scaling='sqrt'.")

    def in_plane(to_markers: np.ndarray) -> np.ndarray:
        plane = np.zeros((width, fit.rank))
        plane[: len(dims)] = to_markers.T[list(dims)]
        return plane

    def placed(side: Any, plane: np.ndarray, masses: Any = 1) -> np.ndarray:
        if side is None:
            return np.zeros((width, 0))
        found = plane @ side.coordinates.T
        return found * masses.T if np.ndim(masses) else found

    row_map, column_map = map(in_plane, fit.marker_maps(scaling))
    predictor = in_plane(fit.marker_maps(scaling._replace(beta=1 - scaling.alpha))[1])
    matrix = np.eye(width)
    matrix[:2, :2], angle = turn.matrix(fit, placed(fit.columns, column_map)[:2])
    turns = matrix, np.array([[0, -1], [1, 0]]) @ matrix if turn.area else matrix
    row_map, column_map, predictor = matrix @ row_map, turns[1] @ column_map, matrix @ predictor
    extra = fit.supplementary_rows is not None or fit.supplementary_columns is not None
    masses = fit.mass_factors(scaling, extra)
    as_points = turn.area or fit.words.columns_are_points
    chosen, notes = chosen_columns(fit, dims, arrows, as_points)
    points = placed(fit.rows, row_map, masses[0])
    if fit.robust_row_weights is not None:
        notes += _draw_in(points, fit.robust_row_weights < DISTRUSTED)
    labels = [*axis_labels(fit, dims), ""][:width]
    if angle:
        labels = [f"{labels[0]} and {labels[1]}, turned by {angle:.3g}°", ""]
    return Scene(
        dims=dims,
        scaling=scaling,
        points=points,
        arrows=placed(fit.columns, column_map, masses[1])[:, chosen],
        chosen=chosen,
        arrow_names=column_labels(fit, chosen),
        extra_points=placed(fit.supplementary_rows, row_map),
        extra_arrows=placed(fit.supplementary_columns, column_map),
        axis_labels=labels,
        notes=notes,
        to_plane=row_map,
        predictor=predictor,
        as_points=as_points,
        area=turn.area,
        turns=turns,
    )


def axis_labels(fit: Biplot, dims: tuple[int, ...]) -> list[str]:
    names = axis_names(fit)
    return [f"{names[i]} ({note})" if (note := fit.axis_note(i)) else names[i] for i in dims]


def column_labels(fit: Biplot, chosen: np.ndarray) -> Names:
    names = fit.column_names
    return [f"x{j}" for j in chosen] if is_unnamed(names) else pick(names, chosen)


def has_place(fit: Biplot) -> np.ndarray:
    """(n,): an empty row has no profile, and so none."""
    masses = None if fit.column_weights is None else fit.row_weights
    return np.ones(len(fit.row_names), bool) if masses is None else masses > 0


def supplementary_arrows(fit: Biplot, scene: Scene) -> tuple[np.ndarray, Names, list[str]]:
    """The positions and names of the longest, and a note if there are more."""
    assert fit.supplementary_columns is not None
    names = fit.supplementary_columns.names
    longest = choices.longest(scene.extra_arrows, MOST_ARROWS)
    note = f"Supplementary arrows: the longest {len(longest)} of {len(names):,}."
    shown = [f"new {j}" for j in longest] if is_unnamed(names) else pick(names, longest)
    return longest, shown, [note] * (len(longest) < len(names))


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Of columns, without the overflow of their squares."""
    return np.hypot.reduce(vectors, axis=0)


def tour_reach(cells: np.ndarray, bases: np.ndarray) -> float:
    """Half the side of a square that holds every frame."""
    return 1.05 * float(max(abs(cells @ basis).max() for basis in bases))


def _draw_in(points: np.ndarray, distrusted: np.ndarray) -> list[str]:
    """Bring far rows that a robust fit set aside to the rim, lest they squash all the others."""
    radii = lengths(points)
    rim = 1.25 * radii[~distrusted].max(initial=0)
    far = distrusted & (radii > rim) & (rim > 0)
    points[:, far] *= rim / radii[far]
    return [f"{counted(int(far.sum()), 'far row')} moved in to the rim."] * bool(far.any())


def checked_dims(dims: Any, rank: int, count: int) -> tuple[int, ...]:
    """So many axes, or just one."""
    given = tuple(dims) if isinstance(dims, tuple | list | np.ndarray) else (dims,)
    whole = all(isinstance(i, numbers.Integral) for i in given)
    if whole and rank == 1 and given == (0, 1):
        return (0,)
    # Repeated axes, and those that the fit lacks, fall out of the set.
    if not whole or len(given) not in (1, count) or len({*given} & {*range(rank)}) < len(given):
        raise InputError(
            f"dims must be one, two or three different axes from 0 to {rank - 1}, not {dims!r}. "
            "For later axes, fit with a higher rank."
        )
    return tuple(map(int, given))


def chosen_columns(
    fit: Biplot, dims: tuple[int, ...], arrows: Any, as_points: bool
) -> tuple[np.ndarray, list[str]]:
    """The columns asked for, or as many as asked of those that matter most on these axes."""
    p, noun = len(fit.column_names), "Columns" if as_points else "Arrows"
    arrows = (MOST_COLUMN_POINTS if as_points else MOST_ARROWS) if arrows is None else arrows
    if not isinstance(arrows, numbers.Integral):
        chosen = positions_of(arrows, fit.column_names, "column")
        return chosen, [f"{noun}: {len(chosen):,} of {p:,}."] * (len(chosen) < p)
    count = (p if arrows else 0) if isinstance(arrows, bool) else whole_number(arrows, "arrows", 0)
    usable = np.arange(p) if fit.column_weights is None else np.flatnonzero(fit.column_weights)
    if count >= len(usable):
        return usable, []
    if not fit.words.has_shares:
        merit, words = lengths(fit.markers()[1][:, list(dims)].T) ** 2, "longest"
    elif as_points:
        merit, words = predictivity(fit, dims) * fit.columns.squares, "most influential"
    else:
        merit, words = predictivity(fit, dims), "best-represented"
    chosen = np.sort(np.argsort(-merit, kind="stable")[:count])
    return chosen, [f"{noun}: the {words} {count:,} of {p:,}."] * (count > 0)


def predictivity(fit: Biplot, dims: tuple[int, ...]) -> np.ndarray:
    """(p,): the share of each column that these axes hold."""
    return fit.quality.column_cos2[:, list(dims)].sum(axis=1)


def balancing_factor(scenes: list[Scene], balance: Any) -> float:
    """Gower's lambda: points are drawn times it and arrows divided by it, so inner products hold.

    By default the longest arrow reaches about as far as the points do. The factor is rounded, so
    that the one stated on the figure is exactly the one used.
    """
    if is_number(balance) and balance > 0:
        return float(balance)
    if not isinstance(balance, str) or balance not in ("auto", "gower"):
        raise InputError(f"balance must be 'auto', 'gower' or a positive number, not {balance!r}.")
    arrows = np.concatenate([scene.arrows for scene in scenes], axis=1)
    first = scenes[0]
    # A map of points is read by distances and averages, which a factor would spoil.
    is_map = first.as_points and not first.area and not any(first.scaling.masses)
    if not arrows.any() or (is_map and balance == "auto"):
        return 1.0
    if balance == "gower":
        points = np.concatenate([scene.points for scene in scenes], axis=1)
        return float(f"{float(gower_lambda(points.T, arrows.T)):.3g}")
    radii = np.concatenate([lengths(s.points[:, :: s.points.shape[1] // 5000 + 1]) for s in scenes])
    reach = max(np.quantile(radii, 0.98), 0.5 * radii.max())
    ratio = float(divide(np.sqrt(lengths(arrows).max()), np.sqrt(reach)))
    return float(f"{ratio:.2g}") or 1.0


def bounds(*clouds: np.ndarray) -> np.ndarray:
    """[[x0, y0], [x1, y1]] around the origin and every cloud (2, n)."""
    corners = [[cloud.min(axis=1, initial=0), cloud.max(axis=1, initial=0)] for cloud in clouds]
    low, high = np.transpose(corners, (1, 0, 2))
    return np.array([low.min(axis=0), high.max(axis=0)])


def with_room(
    content: np.ndarray, tips: np.ndarray, sizes: np.ndarray, panel: np.ndarray
) -> np.ndarray:
    """The box `content`, grown by a margin and by room for labels beyond `tips`.

    `sizes` (2, m) of the labels and `panel` (2,) are in points.
    """
    outward = divide(tips, np.hypot(*tips))
    # A label wider than a fifth of the panel is better moved than made room for.
    sizes = np.minimum(sizes, panel[:, None] / 5)
    middle = 3 * outward + sizes / 2 * np.clip(2 * outward, -1, 1)
    box = content
    for _ in range(4):
        unit = ((box[1] - box[0]) / panel).max() or 1 / panel.max()
        margin = unit * min(7, panel.min() / 20) * np.array([[-1], [1]])
        ends = (tips + unit * (middle + side * sizes / 2) for side in (-1, 1))
        box = bounds(content.T, *ends) + margin
    return box


def widened(box: np.ndarray, panel: np.ndarray) -> np.ndarray:
    """The smallest box around `box` that has the proportions of `panel`."""
    half = ((box[1] - box[0]) / panel).max() * panel / 2
    return box.mean(axis=0) + np.array([-half, half])


def density(
    points: np.ndarray, codes: np.ndarray | None, count: int, box: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Counts (groups, rows, columns) of points in square cells over `box`, and their extent."""
    step = (box[1] - box[0]).max() / (DENSITY_BINS - 1) or 1.0
    columns, rows = ((box[1] - box[0]) / step).astype(int) + 2
    cells = np.empty(points.shape[1], np.intp)
    for start in range(0, len(cells), 2**15):
        part = slice(start, start + 2**15)
        x, y = ((points[:, part] - box[0, :, None]) * (1 / step) + 0.5).astype(np.int32)
        cells[part] = x + columns * (y if codes is None else y + rows * codes[part])
    counts = np.bincount(cells, minlength=count * rows * columns).reshape(count, rows, columns)
    return counts, box[0] + step * (np.array([[0, 0], [columns, rows]]) - 0.5)


def lone_points(counts: np.ndarray, extent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The groups and centres (2, m) of cells with next to no neighbours, too small to see."""
    total = counts.sum(axis=0)
    rows, columns = total.shape
    padded = np.pad(total, 2)
    bands = np.sum([padded[i : i + rows] for i in range(5)], axis=0)
    around = np.sum([bands[:, j : j + columns] for j in range(5)], axis=0)
    y, x = (index[:2000] for index in np.nonzero((total > 0) & (around <= 3)))
    step = (extent[1, 0] - extent[0, 0]) / columns
    return counts[:, y, x].argmax(axis=0), extent[0, :, None] + step * (np.array([x, y]) + 0.5)


def shade(counts: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """RGBA bytes: the groups' `colors` (groups, 3) mixed by count, darker with the log density."""
    total = counts.sum(axis=0)
    mixed = np.einsum("gyx,gc->yxc", counts.astype(np.float32), colors.astype(np.float32))
    mixed /= np.maximum(total, 1)[..., None]
    # A lone outlier stays visible; the densest cells stay light enough for arrows to show.
    depth = np.log(np.maximum(total, 1), dtype=np.float32) / np.log(max(total.max(), 2))
    alpha = np.where(total > 0, 0.3 + 0.6 * depth, 0)
    return (255 * np.dstack([mixed, alpha])).round().astype(np.uint8)
