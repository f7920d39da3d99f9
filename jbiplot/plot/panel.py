"""One biplot on one Axes."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from ..results import Biplot
from ..results.incomplete import DISTRUSTED
from ..results.radii import group_ellipses
from ..tables import InputError
from ..tables.align import is_unnamed, positions_of
from ..tables.errors import listing, warn
from ..tables.groups import Groups, as_groups
from ..tables.table import pick
from . import geometry, style
from .geometry import Scene
from .labels import Labels

MOST_POINTS = 10_000
"""Beyond this many, rows are drawn as a density image."""
MOST_NAMED_ROWS = 60
MOST_EXTRA_ARROWS = 25


def drawable_groups(groups: Any, fit: Biplot) -> Groups | None:
    found = None if groups is None else as_groups(groups, fit.row_names, fit.rows_aside)
    if found and len(found.labels) > style.MOST_GROUPS:
        warn(
            f"{len(found.labels):,} groups look alike (the limit is {style.MOST_GROUPS}), "
            "so the points are drawn without them."
        )
        return None
    return found


class Panel:
    """Draws a `Scene` and keeps its artists. `keys` are the entries that a legend needs."""

    def __init__(
        self,
        ax: Axes,
        fit: Biplot,
        scene: Scene,
        groups: Groups | None,
        factor: float,
        small: bool = False,
    ) -> None:
        self.ax, self.fit, self.groups, self.scene, self.small = ax, fit, groups, scene, small
        self.rows, self.columns = scene.points * factor, scene.arrows / factor
        self.keys: dict[tuple[str, str], Any] = {}
        self.notes = list(scene.notes)
        self.points: list[Any] = []
        self.ellipses: list[Polygon] = []
        self.regions: list[Polygon] = []
        self.hulls: list[Polygon] = []
        self.triangles: list[Polygon] = []
        self.prediction_regions: dict[str, Polygon] = {}
        self.calibrated: list[Any] = []
        self.tick_labels: list[Any] = []
        self.projections: list[Any] = []
        self.scale_lines: Any = None
        self.circle: Any = None
        self.arrows: Any = None
        self._measurements: Any = None
        self._column_labels: list[Any] = []
        self.reading: str | None = None
        """How to read the figure, if the cartouche of its arrows no longer says."""
        self.image: Any = None
        self.clouds: Any = None
        self.factor = factor
        self.tied: np.ndarray | None = None
        """Which axes are tied with the next, if better known than from the fit alone."""
        # Limits that are shared with other plots must go on holding those.
        siblings = {
            *ax.get_shared_x_axes().get_siblings(ax),
            *ax.get_shared_y_axes().get_siblings(ax),
        }
        in_use = any(other.has_data() for other in siblings if other is not ax)
        self.shared = ax.viewLim.get_points().copy() if in_use else np.zeros((2, 2))
        self.labels = Labels(ax)
        self._held: list[np.ndarray] = []

        style.dress(ax, *scene.axis_labels)
        if len(scene.dims) == 1:
            ax.set_yticks([])
        self.guides = [
            x(0, color=style.GUIDE, linewidth=0.5, zorder=0.5) for x in (ax.axhline, ax.axvline)
        ]
        self.content = geometry.bounds(self.rows)
        self._draw_rows()
        if fit.robust_row_weights is not None:
            self._cross_out(fit.robust_row_weights < DISTRUSTED)
        self._draw_own_columns()
        if fit.supplementary_columns is not None:
            self._draw_extra_arrows(scene.extra_arrows / factor, fit.supplementary_columns.names)
        if fit.supplementary_rows is not None:
            self._draw_extra_points(scene.extra_points * factor, fit.supplementary_rows.names)

    @property
    def to_plane(self) -> np.ndarray:
        """(2, rank): from unrotated scores to the drawn points."""
        return self.scene.to_plane * self.factor

    def remove_columns(self) -> None:
        """Make way for another display of them."""
        if self.calibrated or self.arrows is None:
            raise InputError(
                "This biplot has calibrated axes already. Draw another for other ones."
            )
        self._erase_columns()
        self.labels.points[:] = [x for x in self.labels.points if x is not self.columns]
        self.keys.pop(("extra", self._column_noun), None)
        self.content = geometry.bounds(self.rows, *self._held)
        self.arrows = None

    def regroup(self, codes: np.ndarray, labels: Any, title: str) -> None:
        """Colour points that have no groups yet."""
        for artist in self._row_artists:
            artist.remove()
        self.points[:] = [x for x in self.points if x not in self._row_artists]
        self.groups, later = Groups(codes, list(labels), title), self.keys
        self.keys = {}
        self._draw_rows()
        self.keys |= {key: x for key, x in later.items() if key != ("extra", "row")}
        if self.scene.as_points and self.arrows is not None:
            self._erase_columns()
            self._draw_own_columns()

    def label_rows(self, rows: Any) -> None:
        """Name the rows given, all of them (True), or by default all if they are few and named."""
        names = self.fit.row_names
        if rows is None:
            rows = len(names) <= MOST_NAMED_ROWS and not isinstance(names, range)
        chosen = (
            np.arange(len(names) * rows)
            if isinstance(rows, bool)
            else positions_of(rows, names, "row")
        )
        chosen = chosen[self._has_place[chosen]]
        # Outlying rows are the ones that a reader looks up, so they are placed first.
        chosen = chosen[np.argsort(-np.hypot(*self.rows[:, chosen]), kind="stable")]
        look = {"fontsize": style.SMALL_SIZE - 0.5, "color": style.SOFT_INK}
        self.labels.add(self.rows[:, chosen], pick(names, chosen), arrows=False, **look)

    def draw_ellipses(self, level: float, kind: str) -> None:
        looks = self.looks()
        codes = np.zeros(self.rows.shape[1], np.intp) if self.groups is None else self.groups.codes
        shapes, exists = group_ellipses(
            self.rows, codes, len(looks), self.fit.row_weights, level, kind
        )
        real = len(looks) - bool(self.groups and self.groups.has_missing)
        line: dict[str, Any] = {
            "linestyle": "-" if kind == "data" else (0, (3, 1.5)),
            "linewidth": 0.9,
        }
        for outline, (_, color, _), drawn in zip(
            shapes.boundary()[:real], looks, exists, strict=False
        ):
            if drawn:
                fill = to_rgba(
                    color, (0.08 if kind == "data" else 0.25) * (not self.image and real <= 6)
                )
                edge = np.multiply(to_rgb(color), 0.6) if self.image else color
                look = {"facecolor": fill, "edgecolor": edge, "zorder": 1.5, **line}
                self.ellipses.append(self.outline(outline, **look))
                self.labels.outlines.append(outline)
        if exists[:real].any():
            name = "data ellipse" if kind == "data" else "confidence\nellipse of the mean"
            self.keys["layer", f"{100 * level:g}% {name}"] = Line2D(
                [], [], color=style.SOFT_INK, **line
            )
        if lacking := [looks[i][0] or "the rows" for i in np.flatnonzero(~exists[:real])]:
            note = f"No ellipse for {listing(lacking)}: under 3 rows with weight, or in line."
            if note not in self.notes:
                self.notes.append(note)
                warn(note)

    def outline(self, xy: np.ndarray, **look: Any) -> Polygon:
        """Draw a closed curve (m, 2) that the limits hold."""
        patch = Polygon(xy, **look)
        self.ax.add_artist(patch)
        self.hold(xy.T)
        return patch

    def needed_box(self, panel: np.ndarray) -> np.ndarray:
        """What the limits must hold in a frame of `panel` points."""
        return geometry.with_room(self.content, *self.labels.arrow_labels(), panel)

    def show_box(self, box: np.ndarray, panel: np.ndarray) -> None:
        """Equal units on both axes, in limits around `box` that fill a frame of `panel` points."""
        box = geometry.widened(geometry.bounds(box.T, self.shared.T), panel)
        self.ax.set(xlim=box[:, 0], ylim=box[:, 1])
        self.ax.set_aspect("equal", adjustable="box")

    def hold(self, xy: np.ndarray) -> None:
        self.content = geometry.bounds(self.content.T, xy)
        if xy is not self.columns:
            self._held.append(xy)

    @property
    def _has_place(self) -> np.ndarray:
        """An empty row has no profile, and so none."""
        masses = None if self.fit.column_weights is None else self.fit.row_weights
        return np.ones(self.rows.shape[1], bool) if masses is None else masses > 0

    @property
    def _column_noun(self) -> str:
        return "category" if self.fit.method == "mca" else "column"

    def _draw_rows(self) -> None:
        known = len(self.points)
        if self.rows.shape[1] > MOST_POINTS:
            self._draw_density()
        else:
            self._draw_points()
        self._row_artists = self.points[known:] + [self.image] * (self.image is not None)
        if self.scene.as_points and self.groups is None:
            self.key("extra", "row", *style.group_style(0))

    def _erase_columns(self) -> None:
        for artist in filter(None, [self.arrows, self._measurements]):
            artist.remove()
        self.labels.discard(self._column_labels)

    def _draw_own_columns(self) -> None:
        known = len(self.labels.texts)
        tips, names = self.columns, self.scene.arrow_names
        # Measurements among categories are directions, not places.
        measured = self.scene.chosen < getattr(self.fit.coding, "numbers", 0) * (
            not self.scene.area
        )
        if measured.any():
            own, others = np.flatnonzero(measured), np.flatnonzero(~measured)
            self._measurements = self.draw_arrows(tips[:, own], pick(names, own), style.INK)
            tips, names = tips[:, others], pick(names, others)
        self.arrows = self._draw_columns(tips, names, style.INK)
        self._column_labels = self.labels.texts[known:]

    def _draw_columns(self, tips: np.ndarray, names: Any, color: str, **look: Any) -> Any:
        if not self.scene.as_points:
            return self.draw_arrows(tips, names, color, **look)
        is_own = color == style.INK
        shape: dict[str, Any] = {
            "marker": "^",
            "facecolors": "none",
            "linewidths": 0.8,
            "zorder": 3.5,
        }
        if is_own and self.groups is None:
            color, shape = style.COLUMN, shape | {"facecolors": style.COLUMN, "linewidths": 0}
        size = style.SMALL_SIZE - 0.5 if self.small or len(names) > 20 else style.LABEL_SIZE
        order = np.argsort(-np.hypot(*tips), kind="stable")
        self.labels.add(
            tips[:, order], pick(names, order), arrows=False, fontsize=size, color=color, **look
        )
        self.labels.points.append(tips)
        self.hold(tips)
        hollow = {"markerfacecolor": shape["facecolors"], "markeredgewidth": shape["linewidths"]}
        self.key(
            "extra",
            "supplementary\n" * (not is_own) + self._column_noun,
            color,
            "^",
            markersize=5.5,
            **hollow,
        )
        return self.ax.scatter(
            tips[0], tips[1], 12 if self.small else 24, edgecolors=color, **shape
        )

    def looks(self) -> list[tuple[str, str, str]]:
        """Each group's label, colour and shape."""
        if self.groups is None:
            return [("", *style.group_style(0))]
        looks = [(label, *style.group_style(i)) for i, label in enumerate(self.groups.labels)]
        if self.groups.has_missing:
            looks[-1] = looks[-1][0], style.MISSING, "."
        return looks

    def key(self, kind: str, label: str, color: str, marker: str, **look: Any) -> None:
        if self.groups is not None or kind != "group":
            look = {"linestyle": "none", "markersize": 4.5, "markeredgewidth": 0, **look}
            self.keys[kind, label] = Line2D([], [], color=color, marker=marker, **look)

    def _draw_points(self) -> None:
        n = self.rows.shape[1]
        area = np.clip(230 / np.sqrt(n), 2.5, 18) * (0.5 if self.small else 1)
        alpha = float(np.clip(18 / np.sqrt(n), 0.4, 0.9))
        for i, (label, color, marker) in enumerate(self.looks()):
            x, y = self.rows[:, self._has_place & (self.groups is None or self.groups.codes == i)]
            size = area * {"s": 0.8, "D": 0.7, "o": 1}.get(marker, 1.2)
            self.points.append(
                self.ax.scatter(
                    x, y, size, color=color, marker=marker, alpha=alpha, linewidths=0, zorder=2
                )
            )
            self.key("group", label, color, marker)
        self.labels.points.append(self.rows)

    def _cross_out(self, distrusted: np.ndarray) -> None:
        if distrusted.any():
            x, y = self.rows[:, distrusted][:, :MOST_POINTS]
            self.points.append(
                self.ax.scatter(x, y, 26, style.INK, marker="x", linewidths=0.6, zorder=3)
            )
            self.key("extra", "down-weighted row", style.INK, "x", markeredgewidth=0.6)

    def _draw_density(self) -> None:
        looks, codes = self.looks(), None if self.groups is None else self.groups.codes
        counts, extent = geometry.density(self.rows, codes, len(looks), self.content)
        pixels = geometry.shade(counts, np.array([to_rgb(color) for _, color, _ in looks]))
        self.image = self.ax.imshow(
            pixels, origin="lower", extent=tuple(extent.T.ravel()), interpolation="none", zorder=1
        )
        group, lone = geometry.lone_points(counts, extent)
        colors = [looks[i][1] for i in group]
        self.points.append(self.ax.scatter(lone[0], lone[1], 3, colors, linewidths=0, zorder=2))
        for label, color, _ in looks:
            self.key("group", label, color, "s", markersize=6)
        self.notes.append(f"Shading: the density of {self.rows.shape[1]:,} rows, on a log scale.")

    def draw_arrows(self, tips: np.ndarray, names: Any, color: str, **look: Any) -> Any:
        size = style.SMALL_SIZE - 0.5 if self.small else style.LABEL_SIZE - (len(names) > 10)
        look["bbox"] = style.BACKING
        # Many labels around arrows too short to see would only hide the points.
        lengths = np.hypot(*tips)
        seen = np.flatnonzero(lengths >= 0.02 * lengths.max(initial=0))
        if (unseen := len(names) - len(seen)) > 8:
            self.notes.append(f"{unseen} arrows are too short to see, and have no label.")
        else:
            seen = np.arange(len(names))
        self.labels.add(
            tips[:, seen], pick(names, seen), arrows=True, fontsize=size, color=color, **look
        )
        self.hold(tips)
        return style.arrows(self.ax, tips, color, 0.55 if self.small else 0.7)

    def _draw_extra_arrows(self, tips: np.ndarray, names: Any) -> None:
        longest = np.sort(np.argsort(-np.hypot(*tips), kind="stable")[:MOST_EXTRA_ARROWS])
        if len(longest) < len(names):
            self.notes.append(
                f"Supplementary arrows: the longest {len(longest)} of {len(names):,}."
            )
        names = [f"new {j}" for j in longest] if is_unnamed(names) else pick(names, longest)
        self._draw_columns(tips[:, longest], names, style.SUPPLEMENTARY, fontstyle="italic")
        if not self.scene.as_points:
            line = {"linestyle": "-", "linewidth": 0.8}
            self.key("extra", "supplementary\ncolumn", style.SUPPLEMENTARY, "", **line)

    def _draw_extra_points(self, xy: np.ndarray, names: Any) -> None:
        look: dict[str, Any] = {
            "facecolors": "none",
            "edgecolors": style.SUPPLEMENTARY,
            "linewidths": 0.8,
        }
        many = len(names) > MOST_POINTS
        self.points.append(
            self.ax.scatter(xy[0], xy[1], 2 if many else 20, zorder=3, rasterized=many, **look)
        )
        self.labels.points.append(xy[:, :MOST_POINTS])
        self.hold(xy)
        if len(names) <= MOST_NAMED_ROWS and not isinstance(names, range) and not self.small:
            text = {"fontsize": style.SMALL_SIZE - 0.5, "fontstyle": "italic"}
            self.labels.add(xy, names, arrows=False, color=style.SUPPLEMENTARY, **text)
        hollow = {"markerfacecolor": "none", "markeredgewidth": 0.8}
        self.key("extra", "supplementary row", style.SUPPLEMENTARY, "o", **hollow)


def frame_size(ax: Axes) -> np.ndarray:
    """The room that an Axes has been given, in points."""
    pixels = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size)
    return pixels * 72 / ax.figure.dpi
