"""Labels in three dimensions."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, offset_copy
from mpl_toolkits.mplot3d import proj3d

from . import style
from .wrapping import width_of

_STEPS = sorted(range(8, -9, -1), key=abs)
_GAP = 4


class Leader(Artist):
    """A line from the place of a `text` to where that was moved: to `end`, in points."""

    zorder = 98

    def __init__(self, text: Any, end: np.ndarray) -> None:
        super().__init__()
        self.text, self.end = text, end
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        start = _on_page(self.axes, self.text.get_position_3d())
        x, y = renderer.points_to_pixels(np.transpose([start, start + self.end]))
        Line2D(x, y, color=style.SOFT_INK, linewidth=0.35).draw(renderer)


def spread(ax: Any, texts: list) -> None:
    """Give each label the nearest free offset on the page, for the view as it is."""
    for old in [x for x in ax.artists if isinstance(x, Leader)]:
        old.remove()
    ax.apply_aspect()
    frame = Bbox(ax.bbox.get_points() * 72 / ax.figure.dpi)
    middle = _on_page(ax, np.clip(0, *np.reshape(ax.get_w_lims(), (3, 2)).T))[0]
    taken: list[Bbox] = []

    def cost(box: Bbox) -> int:
        return box.count_overlaps(taken) + 2 * (box.x0 < frame.x0 or box.x1 > frame.x1)

    for text in texts:
        anchor, lines = _on_page(ax, text.get_position_3d()), text.get_text().split("\n")
        half = np.array([0.53 * max(map(width_of, lines)), 0.6 * len(lines)]) * text.get_fontsize()
        outward = 1 if anchor[0] >= middle else -1
        offsets = [
            np.array([side * (half[0] + _GAP), 1.2 * text.get_fontsize() * step])
            for steps in (_STEPS[:7], _STEPS[7:])
            for side in (outward, -outward)
            for step in steps
        ]
        boxes = [Bbox([anchor + offset - half, anchor + offset + half]) for offset in offsets]
        best = int(np.argmin([cost(box) for box in boxes]))
        taken.append(boxes[best])
        right, up = offsets[best]
        text.set_transform(offset_copy(ax.transData, ax.get_figure(root=True), right, up, "points"))
        if abs(up) > 1.5 * half[1]:
            ax.add_artist(Leader(text, np.array([np.sign(right) * (_GAP - 1), up])))


def _on_page(ax: Any, point: Any) -> np.ndarray:
    """In points."""
    projected = proj3d.proj_transform(*point, ax.get_proj())[:2]
    return ax.transData.transform(projected) * 72 / ax.figure.dpi
