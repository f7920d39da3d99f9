"""Labels that find their places anew whenever the axes are drawn at another size."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.text import Text

from ..tables import InputError
from ..tables.errors import counted
from . import placement, style

MOST_LABELS = 500


class Labels(Artist):
    """Draws nothing itself: it runs first and moves ordinary `Text` artists."""

    zorder = -100

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self.ax = ax
        self.texts: list[Text] = []
        self.anchors = np.zeros((0, 2))
        self.directions: list[float | None] = []
        self._shafts: list[bool] = []
        self.points: list[np.ndarray] = []
        """Clouds (2, n) for labels to keep clear of."""
        self.outlines: list[np.ndarray] = []
        """Curves (m, 2) that labels would rather not cross."""
        self.leaders = LineCollection([], colors=style.SOFT_INK, linewidths=0.35, zorder=3.5)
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
        if len(self.texts) + len(names) > MOST_LABELS:
            raise InputError(
                f"{len(self.texts) + len(names):,} labels cannot be read on one figure; the limit "
                f"is {MOST_LABELS}. Name the rows or columns to show."
            )
        look |= {"ha": "center", "va": "center", "zorder": 5, "in_layout": False, **style.LITERAL}
        texts = [
            self.ax.text(x, y, style.shorten(name), **look)
            for x, y, name in zip(*xy, names, strict=True)
        ]
        self.texts += texts
        self.anchors = np.concatenate([self.anchors, xy.T])
        self.directions += (
            list(np.arctan2(*(xy if toward is None else toward)[::-1]))
            if arrows
            else [None] * len(texts)
        )
        self._shafts += [arrows and toward is None] * len(texts)
        return texts

    def discard(self, texts: list[Text]) -> None:
        kept = [i for i, text in enumerate(self.texts) if text not in texts]
        for text in texts:
            text.remove()
        self.anchors, self.texts = self.anchors[kept], [self.texts[i] for i in kept]
        self.directions, self._shafts = (
            [self.directions[i] for i in kept],
            [self._shafts[i] for i in kept],
        )

    def arrow_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The tips (2, m) of labelled arrows, and their labels' sizes (2, m) in points."""
        chosen = [i for i, direction in enumerate(self.directions) if direction is not None]
        sizes = [self._size(self.texts[i], None) for i in chosen]
        return self.anchors[chosen].T, np.reshape(sizes, (-1, 2)).T

    def draw(self, renderer: Any) -> None:
        ax = self.ax
        pixels = ax.figure.dpi / 72
        panel = np.divide(ax.bbox.size, pixels)

        def to_panel(xy: np.ndarray) -> np.ndarray:
            return (ax.transData.transform(xy) - ax.bbox.p0) / pixels

        def to_data(xy: Any) -> np.ndarray:
            return ax.transData.inverted().transform(np.reshape(xy, (-1, 2)) * pixels + ax.bbox.p0)

        def box_of(artist: Artist) -> np.ndarray:
            return (artist.get_window_extent(renderer).get_points() - ax.bbox.p0) / pixels

        anchors, origin = to_panel(self.anchors), to_panel(np.zeros(2))
        sizes = np.reshape([self._size(text, renderer) for text in self.texts], (-1, 2))
        legend = ax.get_legend()
        if self.caption is not None:
            self.caption.arrange(renderer)
        taken = [box_of(artist) for artist in (legend, self.caption) if artist is not None]
        key = (
            np.concatenate([panel, anchors, sizes, *taken, len(self.outlines)], axis=None)
            .round(3)
            .tobytes()
        )
        if key == self._placed_for:
            return
        self._placed_for = key

        clutter = placement.Clutter(panel)
        for cloud in self.points:
            clutter.add(to_panel(cloud.T), min(9, 1800 / (cloud.shape[1] + 1)))
        for outline in self.outlines:
            clutter.add(to_panel(outline), 1)
        for anchor, shaft in zip(anchors, self._shafts, strict=True):
            if shaft:
                clutter.add_line(origin, anchor, 5)
        # Arrows go first, the shortest of them last; points keep their own order.
        reach = np.hypot(*(anchors - origin).T)
        order = sorted(
            range(len(anchors)), key=lambda i: 1 if self.directions[i] is None else -reach[i]
        )
        wanted = [placement.Label(anchors[i], sizes[i], self.directions[i]) for i in order]

        spots = placement.place(wanted, panel, clutter, taken)
        self.omitted.set(visible=None in spots, text="")
        if None in spots:
            self.omitted.set_text(f"{len(spots)} labels omitted")
            spots = placement.place(wanted, panel, clutter, [*taken, box_of(self.omitted)])
            self.omitted.set_text(f"{counted(spots.count(None), 'label')} omitted")
        lines = []
        for i, spot in zip(order, spots, strict=True):
            self.texts[i].set_visible(spot is not None)
            if spot is not None:
                self.texts[i].set_position(to_data(spot.center)[0])
                if spot.leader_end is not None:
                    lines.append(to_data([anchors[i], spot.leader_end]))
        self.leaders.set_segments(lines)

    def _size(self, text: Text, renderer: Any) -> np.ndarray:
        shown = text.get_visible()
        text.set_visible(True)
        size = np.multiply(text.get_window_extent(renderer).size, 72 / self.ax.figure.dpi)
        text.set_visible(shown)
        return size
