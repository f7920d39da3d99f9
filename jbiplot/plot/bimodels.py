"""Gabriel's bimodel: a biplot in three dimensions."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d import Axes3D

from ..results import Biplot
from ..results.canonical import CanonicalVariates
from ..results.constrained import Constrained
from ..results.incomplete import DISTRUSTED, data_notes
from ..results.radii import group_ellipses
from ..results.summary import cautions
from ..tables import InputError
from ..tables.arguments import is_number
from ..tables.errors import warn
from ..tables.groups import Groups
from ..tables.table import pick
from . import geometry, shapes, style
from .cartouche import cartouche
from .choices import check_label_count, even_sample, has_length, known_options, named_markers
from .interactive.biplots import Drawing
from .interactive.rows import kinds_of
from .layers import constraint_arrows
from .legend import columns_in_height, draw_legend, inches
from .page import new_figure
from .panel import drawable_groups
from .rows import MOST_POINTS
from .single import LayeredDisplay, ellipse_level, ellipse_options, layer_method
from .solid import spread
from .wrapping import fold

if TYPE_CHECKING:
    from .geometry import Scene

USUAL_ARROWS, MOST_NAMED_ROWS = 12, 20
_FRAME, _EDGE = 4.6, 0.3
"""Inches: the side of the drawing, and the room beside it for the upright axis's labels."""
_TEXT: dict[str, Any] = {"fontsize": style.SMALL_SIZE, **style.LITERAL}


@known_options
def bimodel(
    fit: Biplot,
    ax: Any = None,
    dims: Any = (0, 1, 2),
    scaling: Any = None,
    groups: Any = None,
    *,
    ellipses: float | None = None,
    labels: Any = None,
    arrows: Any = None,
    balance: Any = "auto",
    view: tuple[float, float] = (28, -72),
) -> BimodelDisplay:
    """The options are those of `biplot`, and the `view`'s elevation and azimuth in degrees."""
    if not has_length(dims, 3):
        raise InputError(f"A bimodel needs three dims, not {dims!r}.")
    if ax is not None and not isinstance(ax, Axes3D):
        raise InputError("Three dims need an Axes made with projection='3d'.")
    if not has_length(view, 2) or not all(map(is_number, view)):
        raise InputError(f"view must be a pair (elevation, azimuth), not {view!r}.")
    arrows = USUAL_ARROWS if arrows is None else arrows
    scene = geometry.make_scene(fit, dims, scaling, arrows, width=3)
    factor, level = geometry.balancing_factor([scene], balance), ellipse_level(ellipses)
    found = drawable_groups(getattr(fit, "groups", None) if groups is None else groups, fit)
    display = BimodelDisplay(ax, fit, scene, found, factor, labels, view)
    options = {"labels": labels, "arrows": arrows, "balance": balance, "view": view}
    display.redraw = partial(bimodel, fit, scaling=scaling, groups=found, **options)
    return display.ellipses(level) if level else display


class BimodelDisplay(LayeredDisplay):
    """`row_markers` (n, 3) and `column_markers` (arrows, 3) are as drawn, after the `factor`."""

    def __init__(
        self,
        ax: Any,
        fit: Biplot,
        scene: Scene,
        groups: Groups | None,
        factor: float,
        labels: Any,
        view: tuple[float, float],
    ) -> None:
        self._is_own = ax is None
        if self._is_own:
            ax = new_figure((6, 5)).add_axes((0, 0, 1, 1), projection="3d")
        super().__init__(ax)
        self.row_markers, self.column_markers = scene.points.T * factor, scene.arrows.T / factor
        self.factor = factor
        self._fit, self._scene, self._groups = fit, scene, groups
        self._kinds = kinds_of(groups.labels, groups.has_missing) if groups else kinds_of(())
        self._notes = cautions(fit, scene.dims) + data_notes(fit) + scene.notes
        self._keys: dict[tuple[str, str], Any] = {}
        self._texts: list[Any] = []
        self._dots: list[Any] = []
        self._shadows: list[Any] = []
        self._held = [np.zeros((1, 3))]
        self._step = len(self.row_markers) // MOST_POINTS + 1
        self._caption = ax.text2D(0.03, 0, "", transform=ax.transAxes, va="top", **style.NOTE)
        ax.computed_zorder = False
        ax.set_proj_type("ortho")
        ax.view_init(*view)
        self._dress()
        self._draw_rows()
        self._draw_method()
        self._draw_columns(self.column_markers, scene.arrow_names, style.INK)
        self._draw_supplementary()
        self._name_rows(labels)
        self._arrange()

    @layer_method
    def ellipses(self, level: float | None = None, kind: str = "data") -> Self:
        """Add each group's "data" ellipsoid (68%) or its mean's "confidence" ellipsoid (95%)."""
        level, kind = ellipse_options(level, kind)
        rows, weights = self.row_markers.T, self._fit.row_weights
        found, exists = group_ellipses(rows, self._codes, len(self._kinds), weights, level, kind)
        real = self._kinds[: len(self._kinds) - bool(self._groups and self._groups.has_missing)]
        linestyle = "-" if kind == "data" else "--"
        for i, own in enumerate(real):
            if exists[i]:
                surface = shapes.draw(self.ax, found[i], own.color, 0.1, linestyle=linestyle)
                surface.set(label="" if own.group is None else style.of_group(i), zorder=2)
                self._held.append(np.array(found[i].bounds()))
                name = "data\nellipsoid" if kind == "data" else "confidence\nellipsoid of the mean"
                self._key(f"{100 * level:g}% {name}", style.SOFT_INK, linestyle=linestyle)
        if lacking := [own.label for i, own in enumerate(real) if not exists[i]]:
            whom = style.quoted(lacking) if self._groups else "the rows"
            note = f"No ellipsoid for {whom}: under 4 rows with weight, or in a plane."
            if note not in self._notes:
                self._notes.append(note)
                warn(note)
        return self._arrange()

    @property
    def _codes(self) -> np.ndarray:
        return self._groups.codes if self._groups else np.zeros(len(self.row_markers), np.intp)

    def _drawing(self) -> Drawing:
        replaced = [*self._dots, *self._shadows, self._caption]
        caption = self._paragraphs(self._notes)
        return Drawing(
            self.ax, self._fit, self._scene, self.factor, self._groups, caption, replaced
        )

    def _paragraphs(self, notes: list[str]) -> list[str]:
        reading = cartouche(self._fit, self._scene.scaling, self.factor)
        return [reading, " ".join(notes)] if notes else [reading]

    def _key(self, label: str, color: str, marker: str = "", **look: Any) -> None:
        look = {"linestyle": "none" if marker else "-", "linewidth": 0.8, "markersize": 5} | look
        self._keys["extra", label] = Line2D([], [], color=color, marker=marker, **look)

    def _name(self, points: np.ndarray, names: Any, color: str, **look: Any) -> None:
        look |= {"color": color, "ha": "center", "va": "center", "zorder": 99, **_TEXT}
        for point, name in zip(points, names, strict=True):
            self._texts.append(self.ax.text(*point, fold(name, 30), linespacing=1, **look))

    def _dress(self) -> None:
        ax = self.ax
        ax.grid(False)
        for axis, label in zip(
            (ax.xaxis, ax.yaxis, ax.zaxis), self._scene.axis_labels, strict=True
        ):
            axis.set_label_text(label, fontsize=style.LABEL_SIZE, **style.LITERAL)
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            axis.pane.set(facecolor="white", edgecolor=style.MISSING, alpha=1)
            axis.labelpad = -2
        ax.tick_params(labelsize=style.SMALL_SIZE, pad=-1)

    def _draw_rows(self) -> None:
        rows, placed = self.row_markers, geometry.has_place(self._fit)
        self._held.append(rows)
        for i, kind in enumerate(self._kinds):
            points = rows[placed & (self._codes == i)][:: self._step]
            look = style.dots(len(rows) // self._step, kind.symbol)
            look["s"] *= 0.7
            self._dots.append(self.ax.scatter(*points.T, color=kind.color, zorder=3, **look))
            if self._groups:
                key = Line2D([], [], color=kind.color, marker=kind.symbol, linestyle="none")
                key.set(markersize=4.5, markeredgewidth=0)
                self._keys["group", kind.label] = key
        weights = self._fit.robust_row_weights
        if weights is not None and len(crossed := rows[weights < DISTRUSTED][:MOST_POINTS]):
            self.ax.scatter(*crossed.T, s=26, color=style.INK, marker="x", linewidths=0.6, zorder=4)
            self._key("down-weighted row", style.INK, "x", markeredgewidth=0.6)

    def _draw_columns(self, tips: np.ndarray, names: Any, color: str, **look: Any) -> None:
        # Measurements among categories are directions, not places.
        as_points = np.full(len(tips), self._scene.as_points)
        if tips is self.column_markers:
            as_points &= self._scene.chosen >= getattr(self._fit.coding, "numbers", 0)
        self._draw_lines(tips[~as_points], color)
        if as_points.any():
            shape = {"marker": "^", "markersize": 4, "linestyle": "none"}
            self.ax.plot(*tips[as_points].T, color=color, zorder=50, **shape)
        self._name(tips, names, color, bbox=style.BACKING, **look)
        self._held.append(1.1 * tips)

    def _draw_lines(self, tips: np.ndarray, color: str) -> None:
        if len(tips):
            spokes = np.stack([0 * tips, tips], axis=1).reshape(-1, 3)
            self.ax.plot(*spokes.T, color=color, linewidth=0.7, zorder=50)
            self.ax.plot(*tips.T, "o", color=color, markersize=2, zorder=50)

    def _draw_method(self) -> None:
        fit, to_display = self._fit, self.factor * self._scene.to_plane
        if isinstance(fit, Constrained):
            markers = np.vstack([self.row_markers, self.column_markers]).T
            tips, names, stretch = constraint_arrows(fit, to_display, markers)
            self._draw_lines(tips.T, style.SUPPLEMENTARY)
            self._name(tips.T, names, style.SUPPLEMENTARY, fontweight="bold", bbox=style.BACKING)
            self._held.append(tips.T)
            self._notes.append(f"Bold names are constraints, whose lines are × {stretch:g}.")
        elif isinstance(fit, CanonicalVariates):
            means = (fit.classes.means @ fit.turn)[fit.classes.sizes > 0] @ to_display.T
            look = {"markerfacecolor": "white", "markeredgewidth": 0.8, "markersize": 6}
            self.ax.plot(*means.T, "o", color=style.INK, zorder=40, **look)
            self._key("class mean", style.INK, "o", **look)

    def _draw_supplementary(self) -> None:
        fit, scene, color = self._fit, self._scene, style.SUPPLEMENTARY
        if fit.supplementary_columns is not None:
            longest, names, notes = geometry.supplementary_arrows(fit, scene)
            tips = scene.extra_arrows.T[longest] / self.factor
            self._draw_columns(tips, names, color, fontstyle="italic")
            self._key("supplementary\ncolumn", color, "^" * scene.as_points)
            self._notes += notes
        if fit.supplementary_rows is not None:
            points, names = scene.extra_points.T * self.factor, fit.supplementary_rows.names
            look = {"markerfacecolor": "none", "markeredgewidth": 0.8, "markersize": 4.5}
            shown = points[even_sample(len(points), MOST_POINTS)]
            self.ax.plot(*shown.T, "o", color=color, zorder=4, **look)
            if len(shown) < len(points):
                self._notes.append(f"Supplementary rows: {len(shown):,} of {len(points):,} drawn.")
            self._held.append(points)
            self._key("supplementary row", color, "o", **look)
            if len(names) <= MOST_NAMED_ROWS and not isinstance(names, range):
                self._name(points, names, color, fontstyle="italic")

    def _name_rows(self, labels: Any) -> None:
        names = self._fit.row_names
        if labels is None:
            labels = len(names) <= MOST_NAMED_ROWS and not isinstance(names, range)
        chosen, _ = named_markers(labels, names, self._scene.points[:2], "row")
        check_label_count(len(self._texts) + len(chosen))
        self._name(self.row_markers[chosen], pick(names, chosen), style.SOFT_INK)

    def _cast_shadows(self, floor: float) -> None:
        """On the floor, to give the depth that a still picture lacks."""
        for artist in self._shadows:
            artist.remove()
        x, y, _ = self.row_markers[:: self._step].T
        look = style.dots(len(x), small=True) | {"color": style.GUIDE, "alpha": 0.6}
        self._shadows = [self.ax.scatter(x, y, floor, zorder=1, **look)]
        for x, y, z in self.column_markers:
            self._shadows += self.ax.plot(
                [x, x], [y, y], [z, floor], ":", color=style.MISSING, linewidth=0.4, zorder=1
            )

    def _arrange(self) -> Self:
        ax, every = self.ax, np.vstack(self._held)
        low, high = every.min(axis=0), every.max(axis=0)
        # A narrow box would leave the labels no room.
        room = np.maximum(((high - low).max() or 1) * np.array([0.9, 0.7, 0.25]) - (high - low), 0)
        low, high = low - room * [0.5, 0.5, 0], high + room * [0.5, 0.5, 1]
        self._cast_shadows(low[2])
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]))
        ax.set_box_aspect(high - low, zoom=0.95)
        beside = {"loc": "upper left", "bbox_to_anchor": (1 + _EDGE / _FRAME, 0.88)}
        columns = columns_in_height(len(self._keys), 0.85 * 72 * _FRAME)
        legend = draw_legend(ax, self._keys, self._groups, ncols=columns, **beside)
        width = _FRAME + _EDGE + inches(legend)[0] + 0.15
        sample = [f"Points: one row in {self._step:,}."] * (self._step > 1)
        line = 72 * (width if self._is_own else ax.bbox.width / ax.figure.dpi) - 20
        caption = style.wrapped_note("\n".join(self._paragraphs(self._notes + sample)), line)
        self._caption.set_text(caption)
        if self._is_own:
            below = 0.1 + 1.25 * style.SMALL_SIZE / 72 * (caption.count("\n") + 1)
            height = _FRAME + below
            ax.figure.set_size_inches(width, height)
            ax.set_position((0, below / height, _FRAME / width, _FRAME / height))
        spread(ax, self._texts)
        return self
