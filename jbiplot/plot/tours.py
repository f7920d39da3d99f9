"""The animation of a tour."""

from __future__ import annotations

import base64
import numbers
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter

from ..results.sphered import Tour
from ..tables import InputError
from ..tables.groups import as_groups
from . import geometry, shapes, style
from .choices import even_sample
from .interactive import Page, has_plotly
from .interactive.tours import tour_page
from .interactive.views import refuse_axes
from .page import DRAWING, PAGE_FORMATS, Display, format_of, new_figure, writing

MOST_POINTS, MOST_SPOKES, MOST_NAMES = 5000, 15, 5


class TourDisplay(Display):
    """The points, beside the variables' unit vectors as they are projected."""

    def __init__(self, tour: Tour, groups: Any = None) -> None:
        self._groups = None if groups is None else as_groups(groups, tour.row_names)
        labels = self._groups.labels if self._groups else []
        style.check_groups(labels)
        super().__init__(new_figure((6.4, 4.2)).add_axes((0.02, 0.07, 0.57, 0.87)))
        self.tour, self._frame = tour, 0
        rows = even_sample(len(tour.cells), MOST_POINTS)
        codes = self._groups.codes[rows] if self._groups else 0 * rows
        self._parts = [tour.cells[rows[codes == i]] for i in range(len(labels) or 1)]
        reach = geometry.tour_reach(tour.cells[rows], tour.bases)
        limits = -reach, reach
        self.ax.set(xlim=limits, ylim=limits, xticks=[], yticks=[], aspect="equal")
        self._dots = [
            self.ax.scatter([], [], color=color, **style.dots(len(rows), marker))
            for color, marker in map(style.group_style, range(len(self._parts)))
        ]
        keys = dict(zip(labels, self._dots, strict=False))
        shapes.legend_beside(self.ax, keys, self._groups.title if self._groups else "", 150)
        self._draw_dial()
        self.show(0)

    def _draw_dial(self) -> None:
        dial = self.figure.add_axes((0.675, 0.07, 0.23, 0.35))
        dial.set(xlim=(-1, 1), ylim=(-1, 1), aspect="equal")
        dial.set_axis_off()
        turn = np.linspace(0, 2 * np.pi, 99)
        dial.plot(np.cos(turn), np.sin(turn), color=style.GUIDE, linewidth=0.6, clip_on=False)
        (self._spokes,) = dial.plot([], [], color=style.SOFT_INK, linewidth=0.6)
        self._names = [
            dial.text(0, 0, "", fontsize=style.SMALL_SIZE - 1, va="center", **style.LITERAL)
            for _ in range(MOST_NAMES)
        ]

    def spokes_of(self, frame: int) -> tuple[np.ndarray, list[str]]:
        """The tips (m, 2) of the longest unit vectors, and the names of the first few."""
        basis = self.tour.bases[frame]
        longest = np.argsort(-np.hypot(*basis.T))[:MOST_SPOKES]
        names = shapes.titles_of(self.tour.column_names, longest[:MOST_NAMES].tolist())
        return basis[longest], [style.shorten(name, 14) for name in names]

    def title_of(self, frame: int) -> str:
        tour, count = self.tour, len(self.tour.bases)
        kind = "Grand tour"
        if tour.values is not None:
            kind = f"Guided tour: {tour.index} {tour.values[frame]:.4g}"
        return f"{kind}; frame {frame % count + 1} of {count}"

    def show(self, frame: int) -> TourDisplay:
        count = len(self.tour.bases)
        if not isinstance(frame, numbers.Integral) or not -count <= frame < count:
            raise InputError(f"frame must be a whole number from 0 to {count - 1}, not {frame!r}.")
        for dots, cells in zip(self._dots, self._parts, strict=True):
            dots.set_offsets(cells @ self.tour.bases[frame])
        tips, names = self.spokes_of(frame)
        self._spokes.set_data(*np.stack([0 * tips, tips], axis=1).reshape(-1, 2).T)
        for text, name, tip in zip(self._names, names, tips, strict=False):
            text.set(position=1.08 * tip, text=name, ha="left" if tip[0] > 0 else "right")
        shapes.note(self.ax, self.title_of(frame))
        self._frame = int(frame) % count
        return self

    def save(self, path: Any, dpi: float = 100, **options: Any) -> Any:
        """The animation as .gif or .html; in any other format, the frame that is shown."""
        kind = format_of(path, options)
        if kind != "gif" and (kind not in PAGE_FORMATS or has_plotly()):
            return super().save(path, dpi, format=kind, **options)
        self._check_dpi(dpi)
        with writing(path) as file:
            file.write(self._gif(dpi) if kind == "gif" else self._image(dpi).encode())
        return self

    def _page(self, axes: Any) -> Page:
        refuse_axes(axes)
        return tour_page(self, self._groups, self._frame)

    def _gif(self, dpi: float) -> bytes:
        shown = self._frame
        frames = FuncAnimation(self.figure, lambda i: self.show(i)._dots, len(self.tour.bases))
        with DRAWING, tempfile.TemporaryDirectory() as folder:
            frames.save(own := Path(folder, "tour.gif"), PillowWriter(20), dpi=dpi)
            self.show(shown)
            return own.read_bytes()

    def _image(self, dpi: float) -> str:
        """What stands in for the page without plotly. Matplotlib's player needs the network."""
        data = base64.b64encode(self._gif(dpi)).decode()
        return f'<img alt="A tour of the data" src="data:image/gif;base64,{data}">'

    def _repr_html_(self, dpi: float = 100) -> str:
        return self.interactive()._repr_html_() if has_plotly() else self._image(dpi)
