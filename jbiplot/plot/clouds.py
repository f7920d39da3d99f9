"""A table's rows with their data ellipsoids."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from ..results import DataEllipsoid, Ellipsoid
from ..results.radii import f_radius
from ..tables import InputError
from ..tables.arguments import flag, probability
from ..tables.table import pick
from . import shapes, style
from .choices import even_sample, known_options
from .interactive import Page
from .interactive.clouds import cloud_page
from .labels import Labels
from .page import Display
from .shapes import ShapeDisplay

MOST_POINTS = 20_000
MOST_NAMED = 10
_OUTLIER = style.COLORS[5]


class _Cloud:
    """The rows that are drawn, which are all outliers and an even sample of the others."""

    def __init__(self, found: DataEllipsoid, levels: Any, outliers: bool | None) -> None:
        if found.rows.is_stack:
            raise InputError("A figure needs the ellipsoid of one table, not of a stack.")
        style.check_groups(found.group_names)
        self.found = found
        n, levels = found.rows.shape[0], found.level if levels is None else levels
        each = levels.ravel().tolist() if isinstance(levels, np.ndarray) else levels
        each = each if isinstance(each, list | tuple) else [each]
        self.levels = [probability(level, "levels") for level in each]
        marks = found.robust if outliers is None else flag(outliers, "outliers")
        self.outliers = marked = found.outliers() & marks
        farthest = np.flatnonzero(marked)
        self.farthest = farthest[
            np.argsort(-found.distances[farthest], kind="stable")[:MOST_POINTS]
        ]
        self.rows = np.union1d(even_sample(n, MOST_POINTS), self.farthest)
        self.cells = np.asarray(found.rows.take(self.rows).cells, np.float64)
        self.marked = marked[self.rows]
        self.codes = (
            np.zeros(len(self.rows), int) if found.codes is None else found.codes[self.rows]
        )
        self.keys: dict[str, Any] = {}
        self.dots: list[Any] = []

    def summary(self, noun: str = "ellipse") -> str:
        found = self.found
        levels = ", ".join(f"{100 * level:g}%" for level in self.levels)
        plural = "s" * (len(self.levels) > 1 or len(found.group_names) > 1)
        return f"{levels} {'robust (MCD) ' * found.robust}data {noun}{plural}"

    def caption(self, noun: str = "ellipse") -> str:
        n = self.found.rows.shape[0]
        sample = f"; {len(self.rows):,} of {n:,} rows drawn" * (len(self.rows) < n)
        return f"{self.summary(noun)}{sample}."

    def draw(self, ax: Any, linear: np.ndarray, origin: Any = 0, small: bool = False) -> list[Any]:
        """In the coordinates linear @ (x - origin), with the radius for that many dimensions."""
        found, points = self.found, (self.cells - origin) @ linear.T
        area = np.clip(160 / np.sqrt(len(points)), 2, 16) * (0.45 if small else 1)
        look = {"linewidths": 0, "rasterized": len(points) > 5000}
        alpha, drawn = float(np.clip(14 / np.sqrt(len(points)), 0.25, 0.85)), []
        image = Ellipsoid(found.center - origin, found.matrix).image(linear)
        for code, name in enumerate(found.group_names or [""]):
            color, marker = style.group_style(code)
            own, odd = (points[(self.codes == code) & x] for x in (~self.marked, self.marked))
            self.dots.append(
                ax.scatter(*own.T, s=area, color=color, marker=marker, alpha=alpha, **look)
            )
            if len(odd):
                ink = color if name else _OUTLIER
                self.dots.append(
                    ax.scatter(*odd.T, s=1.3 * area, color=ink, marker="x", linewidths=0.8)
                )
            count = found.counts[code] if name else found.counts
            for level in self.levels:
                shape = (image[code] if name else image).resized(
                    f_radius(level, len(linear), count - 1)
                )
                drawn.append(shapes.draw(ax, shape, color, 0.07))
                if name and drawn[-1] is not None:
                    drawn[-1].set_label(style.of_group(code))
            if name:
                self.keys[name] = Line2D(
                    [], [], color=color, marker=marker, markersize=4, linewidth=0.9
                )
        if self.marked.any():
            color = style.SOFT_INK if found.group_names else _OUTLIER
            self.keys["outlier"] = Line2D(
                [], [], color=color, marker="x", markersize=4, linestyle="none"
            )
        if not small and len(linear) == 2:
            self.name_outliers(ax, points.T, [x.get_xy() for x in drawn if x is not None])
        return drawn

    def name_outliers(self, ax: Any, xy: np.ndarray, outlines: list[np.ndarray]) -> None:
        """The farthest, among the drawn rows `xy` (2, m)."""
        if len(named := self.farthest[:MOST_NAMED]):
            ax.margins(0.08)
            labels = Labels(ax)
            labels.points.append(xy)
            labels.outlines += outlines
            look = {"fontsize": style.SMALL_SIZE, "color": style.SOFT_INK}
            places = xy[:, np.searchsorted(self.rows, named)]
            labels.add(places, pick(self.found.rows.row_names, named), False, **look)


class CloudDisplay(ShapeDisplay):
    """The rows and their ellipsoids in some of the table's columns, the `dims`."""

    def __init__(
        self, found: DataEllipsoid, ax: Any, dims: Any, levels: Any, outliers: bool | None
    ) -> None:
        rows = _Cloud(found, levels, outliers)
        self.found, self.marked, self.dots = found, rows.outliers, rows.dots
        self.dims = tuple(shapes.shown_dims(found, dims).tolist())
        self._redraw = partial(CloudDisplay, found, None, levels=levels, outliers=outliers)
        noun = "ellipsoid" if len(self.dims) == 3 else "ellipse"
        self.summary = f"{rows.summary(noun)}."
        ax = shapes.frame(ax, shapes.titles_of(found.names, self.dims))
        drawn = rows.draw(ax, np.eye(found.dimension)[list(self.dims)])
        shapes.note(ax, rows.caption(noun))
        shapes.legend_beside(ax, rows.keys)
        super().__init__(ax, drawn)

    def _page(self, axes: Any) -> Page:
        return cloud_page(self, self._redraw, axes)


@known_options
def cloud(
    found: DataEllipsoid,
    ax: Any = None,
    dims: Any = None,
    *,
    levels: Any = None,
    outliers: bool | None = None,
) -> ShapeDisplay:
    """Draw the rows in two or three `dims`, with the data ellipsoid of those dimensions.

    Args:
        levels: One or several, by default the ellipsoid's own.
        outliers: Whether to mark and name the rows that are outliers in all dimensions together.
            By default, they are if the ellipsoid is robust.
    """
    return CloudDisplay(found, ax, dims, levels, outliers)


@known_options
def cloud_pairs(
    found: DataEllipsoid, dims: Any = None, *, levels: Any = None, outliers: bool | None = None
) -> ShapeDisplay:
    """`cloud` for every pair of `dims`."""
    rows = _Cloud(found, levels, outliers)
    chosen = found.positions(dims)

    def panel(ax: Any, pair: list[int]) -> list[Any]:
        return rows.draw(ax, np.eye(found.dimension)[chosen[pair]], small=True)

    display = shapes.pairs_of(shapes.titles_of(found.names, chosen.tolist()), panel, rows.caption())
    shapes.legend_in_corner(display, rows.keys)
    return display


@known_options
def smallest_components(
    found: DataEllipsoid, ax: Any = None, *, levels: Any = None, outliers: bool = True
) -> ShapeDisplay:
    """`cloud` on the two smallest principal components of the standardised columns."""
    rows, p = _Cloud(found, levels, outliers), found.dimension
    if found.group_names or p < 2:
        raise InputError("This view needs one ellipsoid, of at least 2 columns and without groups.")
    deviations = np.sqrt(found.matrix.diagonal())
    units = np.diag(1 / np.where(deviations > 0, deviations, 1))
    lengths, directions = found.resized(1).image(units).principal_axes()
    shares = np.square(lengths) / np.square(lengths).sum()
    ax = shapes.frame(ax, [f"PC{i + 1} ({100 * shares[i]:.2g}%)" for i in (p - 2, p - 1)])
    drawn = rows.draw(ax, directions[-2:] @ units, found.center)
    shapes.note(ax, f"The smallest components of the standardised columns.\n{rows.caption()}")
    shapes.legend_beside(ax, rows.keys)
    return ShapeDisplay(ax, drawn)


def row_distances(found: DataEllipsoid, ax: Any = None) -> Display:
    """Draw each row's Mahalanobis distance against its position. An infinite one is at the top."""
    rows = _Cloud(found, None, True)
    distances, cutoff = found.distances[rows.rows], np.max(found.cutoff())
    top = 1.1 * max(cutoff, distances[np.isfinite(distances)].max(initial=0))
    xy = np.array([rows.rows, np.minimum(distances, top)])
    ax = shapes.frame(
        ax, ["Row", f"{'Robust' if found.robust else 'Mahalanobis'} distance"], (4.6, 2.9)
    )
    area = np.clip(130 / np.sqrt(len(distances)), 2, 14)
    ax.scatter(*xy[:, ~rows.marked], area, style.COLORS[0], linewidths=0)
    ax.scatter(*xy[:, rows.marked], 1.3 * area, _OUTLIER, marker="x", linewidths=0.8)
    ax.axhline(cutoff, color=style.SOFT_INK, linewidth=0.7, linestyle=(0, (4, 2)))
    rows.name_outliers(ax, xy, [])
    ax.set_ylim(bottom=0)
    shapes.note(ax, "Dashed: the distance within which 97.5% of a normal population lies.")
    return Display(ax)
