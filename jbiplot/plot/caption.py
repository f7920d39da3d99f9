"""The cartouche and notes under a plot."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.transforms import Bbox, offset_copy

from . import style
from .wrapping import width_of, wrap

DROP = 30
"""Points from the frame down to the caption, past the tick labels and the axis label."""


class Caption(Text):
    """Wraps itself to the width of its axes, and moves above or into them if there is no room."""

    def __init__(self, ax: Axes, paragraphs: list[str]) -> None:
        super().__init__(linespacing=1.35, **style.NOTE)
        self.ax, self.paragraphs = ax, paragraphs
        self._reserved = 0.0
        self.set_clip_on(False)
        ax.add_artist(self)
        self._move("below")
        self.set_text("\n".join(paragraphs))

    def wrap_to(self, width: float, renderer: Any) -> float:
        """For a page that makes room for it: its height at that `width`, both in pixels."""
        self._reserved = width
        return self._break_lines(width, renderer)

    def _break_lines(self, width: float, renderer: Any) -> float:
        lines = []
        for paragraph in filter(None, self.paragraphs):
            self.set_text(paragraph)
            drawn = max(self.get_window_extent(renderer).width, 1)
            room = max(0.99 * width_of(paragraph) * width / drawn, 6)
            lines.append(paragraph if drawn <= width else wrap(paragraph, room))
        self.set_text("\n".join(lines))
        return self.get_window_extent(renderer).height if lines else 0

    def _width(self) -> float:
        """Equal units can narrow a frame, but the caption must keep to the lines set aside."""
        frame = self.ax.bbox
        return max(frame.width, min(self._reserved, self.ax.figure.bbox.x1 - frame.x0 - 2))

    def get_tightbbox(self, renderer: Any = None) -> Any:
        # Whoever asks is making room, so the caption takes its proper place.
        self._move("below")
        self._break_lines(self._width(), renderer)
        return super().get_tightbbox(renderer)

    def arrange(self, renderer: Any) -> None:
        ax, pixels = self.ax, self.ax.figure.dpi / 72
        height = self._break_lines(self._width(), renderer)
        x0, y0, x1, y1 = ax.bbox.extents
        rise = self._rise() * pixels
        strips = {
            "below": (y0 - DROP * pixels - height, y0 - 1),
            "above": (y1 + 1, y1 + rise + height),
        }
        page: Any = ax.get_figure(root=True)
        # Frames are taken with their tick labels and axis labels.
        others = [x.bbox.translated(0, -DROP * pixels * (x.bbox.y0 > y1)) for x in page.axes]
        for side, (low, high) in strips.items():
            strip = Bbox.from_extents(x0 + 1, low, x1 - 1, high)
            on_page = low > -1 and high < page.bbox.height + 1
            if on_page and not any(
                strip.overlaps(box) for box in others if not box.overlaps(ax.bbox.padded(-1))
            ):
                return self._move(side)
        return self._move("inside")

    def draw(self, renderer: Any) -> None:
        self.arrange(renderer)
        super().draw(renderer)

    def _rise(self) -> float:
        return 24 if self.ax.get_title() else 4

    def _move(self, side: str) -> None:
        ax = self.ax
        x, y = {"below": (0, -DROP), "above": (0, self._rise()), "inside": (2, 2)}[side]
        root: Any = ax.get_figure(root=True)
        backing = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0}
        self.set(
            position=(0, side == "above"),
            va="top" if side == "below" else "bottom",
            transform=offset_copy(ax.transAxes, root, x, y, "points"),
            bbox=backing if side == "inside" else None,
            zorder=6,
        )
