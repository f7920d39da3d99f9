"""Projection pursuit's diagnostics and line-up, and tours."""

from __future__ import annotations

import base64
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter

from ..inference.lineups import PursuitTest
from ..results.sphered import Pursuit, Tour
from ..tables.files import replacing
from ..tables.groups import as_groups
from . import shapes, style
from .page import Display, new_figure

MOST_POINTS, MOST_SPOKES = 5000, 15


def pursuit_diagnostics(found: Pursuit) -> Display:
    figure = new_figure((8.4, 2.8), "constrained")
    climbs, ordered, cosines = axes = list(figure.subplots(1, 3))
    style.dress(climbs, "Step", found.index)
    climbs.plot(found.traces[1:300].T, color=style.COLORS[0], linewidth=0.4, alpha=0.4)
    climbs.plot(found.traces[0], color=style.COLUMN, linewidth=1.1)
    climbs.set_xlim(0, 1.2 * np.quantile((found.traces == found.traces).sum(axis=1), 0.75))
    low, high = (
        np.nanquantile(found.traces, [0, 1])
        if found.index != "kurtosis-min"
        else (found.values[0], np.quantile(found.traces[:, 0], 0.9))
    )
    climbs.set_ylim(low - 0.05 * (high - low) - 1e-9, high + 0.05 * (high - low) + 1e-9)
    style.dress(ordered, "Solution, best first", found.index)
    ordered.scatter(np.arange(len(found.values)), found.values, 7, style.COLORS[0], linewidths=0)
    style.dress(cosines, "Solution", "Solution")
    bar = figure.colorbar(
        cosines.imshow(found.cosines, cmap="Blues", vmin=0, vmax=1, interpolation="nearest"),
        shrink=0.85,
    )
    bar.ax.tick_params(labelsize=style.SMALL_SIZE)
    for ax, title in zip(
        axes,
        ("Convergence; the best in red", "Ordered values", "Cosines between solutions"),
        strict=True,
    ):
        shapes.note(ax, title)
    return Display(axes)


def line_up(found: PursuitTest) -> Display:
    count, reach = len(found.views), 1.05 * abs(found.views).max()
    figure = new_figure((7, 1.45 * -(-count // 5) + 0.3), "constrained")
    axes = [figure.add_subplot(-(-count // 5), 5, i + 1) for i in range(count)]
    for number, (ax, view) in enumerate(zip(axes, found.views, strict=True), 1):
        if view.shape[1] == 1:
            ax.hist(
                view[:, 0],
                bins=24,
                range=(-reach, reach),
                color=style.COLORS[0],
                histtype="stepfilled",
            )
        else:
            ax.scatter(
                view[:, 0],
                view[:, 1],
                np.clip(45 / np.sqrt(len(view)), 1, 6),
                style.COLORS[0],
                linewidths=0,
            )
            ax.set(ylim=(-reach, reach), aspect="equal")
        ax.set(xlim=(-reach, reach), xticks=[], yticks=[])
        ax.set_title(str(number), fontsize=style.SMALL_SIZE, pad=2)
        for spine in ax.spines.values():
            spine.set(linewidth=0.5, color=style.MISSING)
    note = (
        f"One panel is the data's best projection by {found.index}; the others are those of normal "
        "noise."
    )
    style.footnote(figure, note)
    return Display(axes)


class TourDisplay(Display):
    """The points, beside the variables' unit vectors as they are projected."""

    def __init__(self, tour: Tour, groups: Any = None) -> None:
        found = None if groups is None else as_groups(groups, tour.row_names)
        style.check_groups(found.labels if found else ())
        figure = new_figure((6.4, 4.2))
        super().__init__(figure.add_axes((0.02, 0.07, 0.57, 0.87)))
        self.tour, rows = tour, np.arange(0, len(tour.cells), -(-len(tour.cells) // MOST_POINTS))
        codes = found.codes[rows] if found else 0 * rows
        self._parts = [
            tour.cells[rows[codes == i]] for i in range(len(found.labels) if found else 1)
        ]
        reach = 1.05 * max(abs(tour.cells[rows] @ basis).max() for basis in tour.bases)
        self.ax.set(
            xlim=(-reach, reach), ylim=(-reach, reach), xticks=[], yticks=[], aspect="equal"
        )
        size, looks = (
            np.clip(170 / np.sqrt(len(rows)), 2, 16),
            map(style.group_style, range(len(self._parts))),
        )
        self._dots = [
            self.ax.scatter([], [], size, color, marker=marker, linewidths=0)
            for color, marker in looks
        ]
        shapes.legend_beside(
            self.ax, dict(zip(found.labels, self._dots, strict=True)) if found else {}
        )
        dial = figure.add_axes((0.66, 0.07, 0.27, 0.41), xlim=(-1, 1), ylim=(-1, 1), aspect="equal")
        dial.set_axis_off()
        dial.plot(
            np.cos(turn := np.linspace(0, 2 * np.pi, 99)),
            np.sin(turn),
            color=style.GUIDE,
            linewidth=0.6,
            clip_on=False,
        )
        count = min(MOST_SPOKES, len(tour.column_names))
        self._spokes = [
            dial.plot([], [], color=style.SOFT_INK, linewidth=0.6)[0] for _ in range(count)
        ]
        self._names = [
            dial.text(0, 0, "", fontsize=style.SMALL_SIZE - 1, va="center", **style.LITERAL)
            for _ in range(count)
        ]
        self.show(0)

    def show(self, frame: int) -> TourDisplay:
        tour, basis = self.tour, self.tour.bases[frame]
        for dots, cells in zip(self._dots, self._parts, strict=True):
            dots.set_offsets(cells @ basis)
        longest = np.argsort(-np.hypot(*basis.T))
        for rank, (j, spoke, name) in enumerate(
            zip(longest, self._spokes, self._names, strict=False)
        ):
            (x, y), title = basis[j], shapes.titles_of(tour.column_names, [j])[0]
            spoke.set_data([0, x], [0, y])
            name.set(
                position=(1.08 * x, 1.08 * y),
                text=style.shorten(title, 18) * (rank < 5),
                ha="left" if x > 0 else "right",
            )
        value = (
            "Grand tour"
            if tour.values is None
            else f"Guided tour: {tour.index} {tour.values[frame]:.4g}"
        )
        shapes.note(self.ax, f"{value}; frame {frame % len(tour.bases) + 1} of {len(tour.bases)}")
        return self

    def _gif(self, dpi: float) -> bytes:
        frames = FuncAnimation(self.figure, lambda i: self.show(i)._dots, len(self.tour.bases))
        with tempfile.TemporaryDirectory() as folder:
            frames.save(own := Path(folder, "tour.gif"), PillowWriter(20), dpi=dpi)
            return own.read_bytes()

    def save(self, path: Any, dpi: float = 100, **options: Any) -> Any:
        """The animation as .gif or .html; in any other format, the frame that is shown."""
        suffix = "" if hasattr(path, "write") else Path(path).suffix.lower()
        if suffix not in (".gif", ".html"):
            return super().save(path, dpi, **options)
        with replacing(path) as file:
            file.write(self._gif(dpi) if suffix == ".gif" else self._repr_html_(dpi).encode())
        return self

    def _repr_html_(self, dpi: float = 100) -> str:
        # Matplotlib's own player fetches its icons from the network.
        data = base64.b64encode(self._gif(dpi)).decode()
        return f'<img alt="A tour of the data" src="data:image/gif;base64,{data}">'
