"""A panel's rows: as points, or as a density if they are many."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import to_rgb

from ..tables import Names
from . import geometry, style
from .choices import MOST_NAMED_ROWS, even_sample

if TYPE_CHECKING:
    from .panel import Panel

MOST_POINTS = 10_000
"""Beyond this many, rows are drawn as a density image."""


def draw(panel: Panel) -> list[Any]:
    """Returns the artists."""
    drawn = _draw_density(panel) if panel.rows.shape[1] > MOST_POINTS else _draw_points(panel)
    if panel.scene.as_points and panel.groups is None:
        panel.key("extra", "row", *style.group_style(0))
    return drawn


def _draw_points(panel: Panel) -> list[Any]:
    groups, drawn = panel.groups, []
    for i, (label, color, marker) in enumerate(panel.looks()):
        x, y = panel.rows[:, panel.has_place & (groups is None or groups.codes == i)]
        look = style.dots(panel.rows.shape[1], marker, panel.small)
        drawn.append(panel.ax.scatter(x, y, color=color, zorder=2, **look))
        panel.key("group", label, color, marker)
    panel.points += drawn
    panel.labels.points.append(panel.rows)
    return drawn


def _draw_density(panel: Panel) -> list[Any]:
    ax, looks = panel.ax, panel.looks()
    codes = None if panel.groups is None else panel.groups.codes
    counts, extent = geometry.density(panel.rows, codes, len(looks), panel.content)
    pixels = geometry.shade(counts, np.array([to_rgb(color) for _, color, _ in looks]))
    panel.image = ax.imshow(
        pixels, origin="lower", extent=tuple(extent.T.ravel()), interpolation="none", zorder=1
    )
    group, (x, y) = geometry.lone_points(counts, extent)
    panel.points.append(ax.scatter(x, y, 3, [looks[i][1] for i in group], linewidths=0, zorder=2))
    for label, color, _ in looks:
        panel.key("group", label, color, "s", markersize=6)
    panel.density_note = f"Shading: the density of {panel.rows.shape[1]:,} rows, on a log scale."
    panel.note(panel.density_note)
    return [panel.points[-1], panel.image]


def cross_out(panel: Panel, distrusted: np.ndarray) -> None:
    if distrusted.any():
        x, y = panel.rows[:, distrusted][:, :MOST_POINTS]
        crosses = panel.ax.scatter(x, y, 26, style.INK, marker="x", linewidths=0.6, zorder=3)
        panel.points.append(crosses)
        panel.key("extra", "down-weighted row", style.INK, "x", markeredgewidth=0.6)


def draw_supplementary(panel: Panel, xy: np.ndarray, names: Names) -> None:
    color, shown = style.SUPPLEMENTARY, xy[:, even_sample(len(names), MOST_POINTS)]
    if shown.shape[1] < len(names):
        panel.note(f"Supplementary rows: {shown.shape[1]:,} of {len(names):,} drawn.")
    area = style.dots(shown.shape[1])["s"]
    look: dict[str, Any] = {"facecolors": "none", "edgecolors": color, "zorder": 3}
    panel.points.append(
        panel.ax.scatter(shown[0], shown[1], area, linewidths=min(0.8, area / 10), **look)
    )
    panel.labels.points.append(shown)
    panel.hold(xy)
    if len(names) <= MOST_NAMED_ROWS and not isinstance(names, range) and not panel.small:
        size = style.point_label_size(len(names) + panel.rows.shape[1])
        panel.labels.add(xy, names, False, color=color, fontsize=size, fontstyle="italic")
    panel.key("extra", "supplementary row", color, "o", markerfacecolor="none", markeredgewidth=0.8)
