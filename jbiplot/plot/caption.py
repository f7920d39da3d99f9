"""The cartouche and notes under a plot."""

from __future__ import annotations

import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

from . import style

DROP = 30
"""Points from the frame down to the caption, past the tick labels and the axis label."""


class Caption(Text):
    """Wraps itself to the width of its axes, and moves above them if the figure ends below."""

    def __init__(self, ax: Axes, paragraphs: list[str]) -> None:
        super().__init__(
            fontsize=style.SMALL_SIZE, color=style.SOFT_INK, linespacing=1.35, **style.LITERAL
        )
        self.ax, self.paragraphs = ax, paragraphs
        self.set_clip_on(False)
        ax.add_artist(self)
        self._move(above=False)
        self.set_text("\n".join(paragraphs))

    def wrap_to(self, width: float, renderer: Any) -> float:
        """Break lines at `width` pixels, and return the height in pixels."""
        lines = []
        for paragraph in self.paragraphs:
            self.set_text(paragraph)
            ratio = width / max(self.get_window_extent(renderer).width, 1)
            fits = len(paragraph) if ratio >= 1 else max(12, int(0.93 * ratio * len(paragraph)))
            lines += textwrap.wrap(paragraph, fits, break_on_hyphens=False)
        self.set_text("\n".join(lines))
        return self.get_window_extent(renderer).height if lines else 0

    def get_tightbbox(self, renderer: Any = None) -> Any:
        # Whoever asks is making room, so the caption takes its proper place.
        self._move(above=False)
        self.wrap_to(self.ax.bbox.width, renderer)
        return super().get_tightbbox(renderer)

    def draw(self, renderer: Any) -> None:
        height = self.wrap_to(self.ax.bbox.width, renderer)
        self._move(above=self.ax.bbox.y0 - DROP * self.ax.figure.dpi / 72 - height < -1)
        super().draw(renderer)

    def _move(self, above: bool) -> None:
        ax = self.ax
        shift = 4 + 20 * bool(ax.get_title()) if above else -DROP
        root: Any = ax.get_figure(root=True)
        transform = offset_copy(ax.transAxes, root, y=shift, units="points")
        self.set(position=(0, above), va="bottom" if above else "top", transform=transform)
