"""One biplot on one Axes."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from ..results import Biplot
from ..results.incomplete import DISTRUSTED
from ..results.radii import group_ellipses
from ..tables import InputError
from ..tables.errors import warn
from ..tables.groups import Groups, as_groups
from ..tables.table import pick
from . import columns, geometry, rows, style
from .choices import MOST_LETTERS, named_markers
from .geometry import Scene
from .labels import Labels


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
    """Draws a `Scene`, and keeps what its layers, limits, legend and caption need."""

    def __init__(
        self,
        ax: Axes,
        fit: Biplot,
        scene: Scene,
        groups: Groups | None,
        factor: float,
        small: bool = False,
    ) -> None:
        self.ax, self.fit, self.scene, self.groups = ax, fit, scene, groups
        self.factor, self.small = factor, small
        self.rows, self.columns = scene.points * factor, scene.arrows / factor
        self.keys: dict[tuple[str, str], Any] = {}
        """The legend's entries, by kind and label."""
        self.notes = list(scene.notes)
        self.density_note = ""
        self.reading: str | None = None
        """How to read the figure, if the cartouche of its arrows no longer says."""
        self.tied: np.ndarray | None = None
        """Which axes are tied with the next, if better known than from the fit alone."""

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
        self.image: Any = None
        self.clouds: Any = None

        self._shared = _limits_in_use(ax)
        self.content = self._content_without_columns = geometry.bounds(self.rows)
        self.labels = Labels(ax, small)
        style.dress(ax, scene.axis_labels[0], scene.axis_labels[1], small)
        if len(scene.dims) == 1:
            ax.set_yticks([])
        self.guides = style.guides(ax)

        self.row_artists = rows.draw(self)
        if fit.robust_row_weights is not None:
            rows.cross_out(self, fit.robust_row_weights < DISTRUSTED)
        self._draw_columns()
        if (extra := fit.supplementary_columns) is not None:
            columns.draw_supplementary(self, scene.extra_arrows / factor, extra.names)
        if (extra := fit.supplementary_rows) is not None:
            rows.draw_supplementary(self, scene.extra_points * factor, extra.names)

    @property
    def to_plane(self) -> np.ndarray:
        """(2, rank): from unrotated scores to the drawn points."""
        return self.scene.to_plane * self.factor

    @property
    def has_place(self) -> np.ndarray:
        """An empty row has no profile, and so none."""
        masses = None if self.fit.column_weights is None else self.fit.row_weights
        return np.ones(self.rows.shape[1], bool) if masses is None else masses > 0

    @property
    def arrows(self) -> Any:
        """The artist of the columns, unless calibrated axes took their place."""
        return self._column_artists[-1] if self._column_artists else None

    def looks(self) -> list[tuple[str, str, str]]:
        """Each group's label, colour and shape."""
        if self.groups is None:
            return [("", *style.group_style(0))]
        looks = [(label, *style.group_style(i)) for i, label in enumerate(self.groups.labels)]
        if self.groups.has_missing:
            looks[-1] = looks[-1][0], style.MISSING, "."
        return looks

    def known_looks(self) -> list[tuple[str, str, str]]:
        """Without that of the rows whose group is missing, which get no outline."""
        return self.looks()[: -1 if self.groups and self.groups.has_missing else None]

    def key(self, kind: str, label: str, color: str, marker: str, **look: Any) -> None:
        if self.groups is not None or kind != "group":
            look = {"linestyle": "none", "markersize": 4.5, "markeredgewidth": 0, **look}
            self.keys[kind, label] = Line2D([], [], color=color, marker=marker, **look)

    def note(self, sentence: str) -> None:
        if sentence and sentence not in self.notes:
            self.notes.append(sentence)

    def remove_columns(self) -> None:
        """Make way for another display of them."""
        if self.arrows is None:
            raise InputError(
                "This biplot has calibrated axes already. Draw another for other ones."
            )
        self._erase_columns()
        self.keys.pop(("extra", columns.noun(self)), None)
        self.content = self._content_without_columns

    def regroup(self, codes: np.ndarray, labels: Any, title: str) -> None:
        """Colour points that have no groups yet."""
        for artist in self.row_artists:
            artist.remove()
        self.points[:] = [x for x in self.points if x not in self.row_artists]
        others = {key: x for key, x in self.keys.items() if key != ("extra", "row")}
        self.groups = Groups(codes, list(labels), title)
        self.keys = {}
        self.row_artists = rows.draw(self)
        self.keys |= others
        if self.scene.as_points and self.arrows is not None:
            self._erase_columns()
            self._draw_columns()

    def label_rows(self, labels: Any) -> None:
        """Name the rows given, all of them (True), or by default all if they are few and named."""
        names = self.fit.row_names
        if labels is None and isinstance(names, range):
            return
        letters = MOST_LETTERS - sum(len(text.get_text()) for text in self.labels.texts)
        chosen, note = named_markers(labels, names, self.rows, "row", letters)
        self.note(note)
        chosen = chosen[self.has_place[chosen]]
        size = style.CROWDED_SIZE if self.small or note else style.point_label_size(len(chosen))
        self.labels.add(
            self.rows[:, chosen], pick(names, chosen), False, fontsize=size, color=style.SOFT_INK
        )

    def draw_ellipses(self, level: float, kind: str) -> None:
        looks, is_data = self.known_looks(), kind == "data"
        codes = np.zeros(self.rows.shape[1], np.intp) if self.groups is None else self.groups.codes
        shapes, exists = group_ellipses(
            self.rows, codes, len(self.looks()), self.fit.row_weights, level, kind
        )
        outlines, exists = shapes.boundary(), exists[: len(looks)]
        line: dict[str, Any] = {"linestyle": "-" if is_data else (0, (3, 1.5)), "linewidth": 0.9}
        fill = 0 if self.image or len(looks) > 6 else 0.08 if is_data else 0.25
        for i in np.flatnonzero(exists).tolist():
            color = looks[i][1]
            edge = style.darker(color) if self.image else color
            look = {"facecolor": to_rgba(color, fill), "edgecolor": edge, "zorder": 1.5, **line}
            self.ellipses.append(self.outline(outlines[i], label=style.of_group(i), **look))
        if exists.any():
            name = "data ellipse" if is_data else "confidence\nellipse of the mean"
            key = Line2D([], [], color=style.SOFT_INK, **line)
            self.keys["layer", f"{100 * level:g}% {name}"] = key
        if lacking := [looks[i][0] for i in np.flatnonzero(~exists)]:
            whom = style.quoted(lacking) if self.groups else "the rows"
            note = f"No ellipse for {whom}: under 3 rows with weight, or in line."
            if note not in self.notes:
                self.notes.append(note)
                warn(note)

    def outline(self, xy: np.ndarray, **look: Any) -> Polygon:
        """Draw a closed curve (m, 2) that the limits hold."""
        patch = Polygon(xy, **look)
        self.ax.add_artist(patch)
        self.hold(xy.T)
        return patch

    def hold(self, xy: np.ndarray, of_columns: bool = False) -> None:
        """Keep points (2, m) within the limits."""
        self.content = geometry.bounds(self.content.T, xy)
        if not of_columns:
            self._content_without_columns = geometry.bounds(self._content_without_columns.T, xy)

    def needed_box(self, panel: np.ndarray) -> np.ndarray:
        """What the limits must hold in a frame of `panel` points."""
        return geometry.with_room(self.content, *self.labels.arrow_labels(), panel)

    def show_box(self, box: np.ndarray, panel: np.ndarray) -> None:
        """Equal units on both axes, in limits around `box` that fill a frame of `panel` points."""
        box = geometry.widened(geometry.bounds(box.T, self._shared.T), panel)
        self.ax.set(xlim=box[:, 0], ylim=box[:, 1])
        self.ax.set_aspect("equal", adjustable="box")

    def _draw_columns(self) -> None:
        known = len(self.labels.texts)
        self._column_artists = columns.draw(self)
        self._column_labels = self.labels.texts[known:]

    def _erase_columns(self) -> None:
        while self._column_artists:
            self._column_artists.pop().remove()
        self.labels.discard(self._column_labels)


def _limits_in_use(ax: Axes) -> np.ndarray:
    """Limits that are shared with other plots must go on holding those."""
    siblings = {*ax.get_shared_x_axes().get_siblings(ax), *ax.get_shared_y_axes().get_siblings(ax)}
    in_use = any(other.has_data() for other in siblings if other is not ax)
    return ax.viewLim.get_points().copy() if in_use else np.zeros((2, 2))


def frame_size(ax: Axes) -> np.ndarray:
    """The room that an Axes has been given, in points."""
    pixels = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size)
    return pixels * 72 / ax.figure.dpi
