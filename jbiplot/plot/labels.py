"""Labels that find their places anew whenever the axes are drawn at another size."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Polygon
from matplotlib.text import Text

from ..tables.errors import counted
from . import placement, style
from .choices import check_label_count
from .wrapping import fold


class Labels(Artist):
    """Draws nothing itself: it runs first and moves ordinary `Text` artists."""

    zorder = -100

    def __init__(self, ax: Axes, small: bool = False) -> None:
        super().__init__()
        self.ax = ax
        self._longest = 22 if small else 40
        self.texts: list[Text] = []
        self.anchors = np.zeros((0, 2))
        self.directions: list[float | None] = []
        self._shafts: list[bool] = []
        self.points: list[np.ndarray] = []
        """Clouds (2, n) for labels to keep clear of."""
        self.outlines: list[np.ndarray] = []
        """Paths (m, 2) that labels would rather not cross, besides the edges of all polygons."""
        self.lines: list[np.ndarray] = []
        """Paths that they avoid as they do arrows."""
        self.fixed: list[Text] = []
        """Other text, which they never cover."""
        self.leaders = LineCollection([], colors=style.SOFT_INK, linewidths=0.4, zorder=3.5)
        self.omitted = ax.text(
            0.99, 0.01, "", transform=ax.transAxes, ha="right", va="bottom", visible=False
        )
        self.omitted.set(fontsize=style.SMALL_SIZE, color=style.SOFT_INK, in_layout=False)
        self.caption: Any = None
        self._placed_for: Any = None
        self.set_in_layout(False)
        ax.add_collection(self.leaders, autolim=False)
        ax.add_artist(self)

    def add(
        self, xy: np.ndarray, names: Any, arrows: bool, toward: Any = None, **look: Any
    ) -> list[Text]:
        """Label markers (2, m). Earlier labels get the better places.

        Arrows come from the origin, unless they point `toward` (2, m) something else.
        """
        check_label_count(len(self.texts) + len(names))
        look |= {"ha": "center", "va": "center", "linespacing": 1.1, **style.LITERAL}
        texts = [
            self.ax.text(x, y, fold(name, self._longest), zorder=5, in_layout=False, **look)
            for x, y, name in zip(*xy, names, strict=True)
        ]
        self.texts += texts
        self.anchors = np.concatenate([self.anchors, xy.T])
        x, y = xy if toward is None else toward
        self.directions += list(np.arctan2(y, x)) if arrows else [None] * len(texts)
        self._shafts += [arrows and toward is None] * len(texts)
        return texts

    def discard(self, texts: list[Text]) -> None:
        kept = [i for i, text in enumerate(self.texts) if text not in texts]
        for text in texts:
            text.remove()
        self.anchors = self.anchors[kept]
        self.texts = [self.texts[i] for i in kept]
        self.directions = [self.directions[i] for i in kept]
        self._shafts = [self._shafts[i] for i in kept]

    def arrow_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The tips (2, m) of labelled arrows, and their labels' sizes (2, m) in points."""
        chosen = [i for i, direction in enumerate(self.directions) if direction is not None]
        sizes = [self._size(self.texts[i], None) for i in chosen]
        return self.anchors[chosen].T, np.reshape(sizes, (-1, 2)).T

    def draw(self, renderer: Any) -> None:
        ax = self.ax
        panel = np.multiply(ax.bbox.size, 72 / ax.figure.dpi)
        anchors = self._to_panel(self.anchors)
        sizes = np.reshape([self._size(text, renderer) for text in self.texts], (-1, 2))
        if self.caption is not None:
            self.caption.arrange(renderer)
        others = ax.get_legend(), self.caption, *self.fixed
        taken = [self._box(x, renderer) for x in others if x is not None]
        paths = len(self.outlines) + len(ax.patches)
        state = np.concatenate([panel, anchors, sizes, *taken, paths], axis=None)
        if np.array_equal(state := state.round(3), self._placed_for):
            return
        self._placed_for = state

        # Arrows go first, the shortest of them last; points keep their own order.
        reach = np.hypot(*(anchors - self._to_panel(np.zeros(2))).T)
        order = sorted(
            range(len(anchors)), key=lambda i: 1 if self.directions[i] is None else -reach[i]
        )
        wanted = [placement.Label(anchors[i], sizes[i], self.directions[i]) for i in order]
        clutter = self._clutter(panel, anchors)
        spots = placement.place(wanted, panel, clutter, taken)
        self.omitted.set(visible=None in spots, text="")
        if None in spots:
            self.omitted.set_text(f"{len(spots)} labels omitted")
            taken.append(self._box(self.omitted, renderer))
            spots = placement.place(wanted, panel, clutter, taken)
            self.omitted.set_text(f"{counted(spots.count(None), 'label')} omitted")
        lines = []
        for i, spot in zip(order, spots, strict=True):
            self.texts[i].set_visible(spot is not None)
            if spot is not None:
                self.texts[i].set_position(self._to_data(spot.center)[0])
                if spot.leader_end is not None:
                    lines.append(self._to_data([anchors[i], spot.leader_end]))
        self.leaders.set_segments(lines)

    def _clutter(self, panel: np.ndarray, anchors: np.ndarray) -> placement.Clutter:
        clutter, origin = placement.Clutter(panel), self._to_panel(np.zeros(2))
        for cloud in self.points:
            clutter.add(self._to_panel(cloud.T), min(9, 1800 / (cloud.shape[1] + 1)))
        for outline in self.outlines:
            clutter.add_path(self._to_panel(outline), 0.7)
        for patch in self.ax.patches:
            if isinstance(patch, Polygon):
                clutter.add_path(self._to_panel(patch.get_xy()), 0.7)
        for line in self.lines:
            clutter.add_path(self._to_panel(line), 5)
        for anchor in anchors[np.array(self._shafts, bool)]:
            clutter.add_path(np.array([origin, anchor]), 5)
        return clutter

    def _to_panel(self, xy: np.ndarray) -> np.ndarray:
        """From data to points, counted from the frame's corner."""
        return (self.ax.transData.transform(xy) - self.ax.bbox.p0) * 72 / self.ax.figure.dpi

    def _to_data(self, xy: Any) -> np.ndarray:
        pixels = np.reshape(xy, (-1, 2)) * self.ax.figure.dpi / 72 + self.ax.bbox.p0
        return self.ax.transData.inverted().transform(pixels)

    def _box(self, artist: Artist, renderer: Any) -> np.ndarray:
        pixels = artist.get_window_extent(renderer).get_points() - self.ax.bbox.p0
        return pixels * 72 / self.ax.figure.dpi

    def _size(self, text: Text, renderer: Any) -> np.ndarray:
        shown = text.get_visible()
        text.set_visible(True)
        size = np.multiply(text.get_window_extent(renderer).size, 72 / self.ax.figure.dpi)
        text.set_visible(shown)
        return size
