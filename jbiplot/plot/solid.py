"""Gabriel's bimodel: a biplot in three dimensions."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox, offset_copy
from mpl_toolkits.mplot3d import Axes3D, proj3d

from ..results import Biplot
from ..results.constrained import Constrained
from ..results.scaling import parse_scaling
from ..results.summary import cautions
from ..tables import InputError
from ..tables.align import positions_of
from ..tables.arguments import is_number
from . import geometry, style
from .cartouche import cartouche
from .layers import constraint_arrows
from .legend import draw_legend
from .page import Display, new_figure
from .panel import MOST_POINTS, drawable_groups


class BimodelDisplay(Display):
    """`row_markers` (n, 3) and `column_markers` (arrows, 3) are as drawn, after the `factor`."""

    def __init__(self, ax: Any, rows: np.ndarray, columns: np.ndarray, factor: float) -> None:
        super().__init__(ax)
        self.row_markers, self.column_markers, self.factor = rows, columns, factor


def bimodel(
    fit: Biplot,
    ax: Any = None,
    dims: Any = (0, 1, 2),
    scaling: Any = None,
    groups: Any = None,
    *,
    labels: Any = None,
    arrows: Any = None,
    balance: Any = "auto",
    view: tuple[float, float] = (28, -72),
) -> BimodelDisplay:
    """The options are those of `biplot`, and the `view`'s elevation and azimuth in degrees."""
    dims = geometry.checked_dims(dims, fit.rank, 3)
    scaling = parse_scaling(fit.default_scaling if scaling is None else scaling)
    if ax is not None and not isinstance(ax, Axes3D):
        raise InputError("Three dims need an Axes made with projection='3d'.")
    if np.shape(view) != (2,) or not all(map(is_number, view)):
        raise InputError(f"view must be a pair (elevation, azimuth), not {view!r}.")
    arrows = 12 if arrows is None else arrows
    scene = geometry.make_scene(fit, dims[:2], scaling, arrows)
    factor, as_points = geometry.balancing_factor([scene], balance), scene.as_points
    chosen, notes = geometry.chosen_columns(fit, dims, arrows, as_points)
    rows, columns = (x[:, dims] for x in fit.markers(scaling, balance=factor))
    columns, found = (
        columns[chosen],
        drawable_groups(getattr(fit, "groups", None) if groups is None else groups, fit),
    )
    own = ax is None
    if own:
        ax = new_figure((6, 5.3)).add_axes((0, 0.08, 0.8 if found else 0.95, 0.95), projection="3d")

    step, keys = len(rows) // MOST_POINTS + 1, {}
    notes += [f"Points: one row in {step:,}."] * (step > 1)
    floor = min(rows[:, 2].min(), columns[:, 2].min(initial=0))
    for i, label in enumerate(found.labels if found else [""]):
        points = (rows[found.codes == i] if found else rows)[::step].T
        color, marker = style.group_style(i)
        size = np.clip(200 / np.sqrt(len(rows) / step), 2, 16)
        keys["group", label] = ax.scatter(
            *points, s=size, color=color, marker=marker, linewidths=0, alpha=0.85
        )
        # Shadows on the floor give the depth that a still picture lacks.
        ax.scatter(*points[:2], floor, s=size / 3, color=style.GUIDE, linewidths=0, alpha=0.6)
    text: dict[str, Any] = {
        "fontsize": style.SMALL_SIZE,
        "ha": "center",
        "va": "center",
        "zorder": 99,
        **style.LITERAL,
    }
    texts = []
    for tip, name in zip(columns, geometry.column_labels(fit, chosen), strict=True):
        if not as_points:
            ax.plot(*np.array([0 * tip, tip]).T, color=style.INK, linewidth=0.7, zorder=50)
        ax.plot(
            *np.array([tip, [*tip[:2], floor]]).T, color=style.MISSING, linewidth=0.4, linestyle=":"
        )
        ax.plot(
            *tip[:, None],
            color=style.INK,
            marker="^" if as_points else "o",
            markersize=4 if as_points else 2,
            zorder=50,
        )
        texts.append(
            ax.text(*tip, style.shorten(name), color=style.INK, bbox=style.BACKING, **text)
        )
    tips = np.zeros((3, 0))
    if isinstance(fit, Constrained):
        to_display = factor * fit.marker_maps(scaling)[0].T[list(dims)]
        tips, names, stretch = constraint_arrows(fit, to_display, np.vstack([rows, columns]).T)
        notes.append(f"Bold names are constraints, whose lines are × {stretch:g}.")
        for tip, name in zip(tips.T, names, strict=True):
            ax.plot(
                *np.array([0 * tip, tip]).T, color=style.SUPPLEMENTARY, linewidth=0.9, zorder=50
            )
            bold = {"color": style.SUPPLEMENTARY, "fontweight": "bold", "bbox": style.BACKING}
            texts.insert(0, ax.text(*tip, style.shorten(name), **bold, **text))
    named = len(rows) <= 20 and not isinstance(fit.row_names, range) if labels is None else labels
    for i in (
        range(len(rows) * named)
        if isinstance(named, bool)
        else positions_of(named, fit.row_names, "row")
    ):
        texts.append(
            ax.text(*rows[i], style.shorten(fit.row_names[i]), color=style.SOFT_INK, **text)
        )

    every = np.vstack([rows, 1.1 * columns, tips.T, np.zeros(3)])
    low, high = every.min(axis=0), every.max(axis=0)
    # A box that is wider than tall leaves the labels room.
    room = np.maximum((high - low).max() * np.array([1.15, 0.9, 0.25]) - (high - low), 0)
    low, high = low - room * [0.5, 0.5, 0], high + room * [0.5, 0.5, 1]
    low[2] = min(floor, low[2])
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]))
    ax.set_box_aspect(high - low, zoom=0.92)
    ax.set_proj_type("ortho")
    ax.view_init(*view)
    ax.grid(False)
    for axis, label in zip(
        (ax.xaxis, ax.yaxis, ax.zaxis), geometry.axis_labels(fit, dims), strict=True
    ):
        axis.set_label_text(label, fontsize=style.LABEL_SIZE)
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axis.pane.set(facecolor="white", edgecolor=style.MISSING, alpha=1)
        axis.labelpad = -2
    ax.tick_params(labelsize=style.SMALL_SIZE, pad=-1)
    draw_legend(ax, keys if found else {}, found, loc="upper left", bbox_to_anchor=(1.02, 0.85))
    lines = "\n".join(
        filter(None, [cartouche(fit, scaling, factor), " ".join(cautions(fit, dims) + notes)])
    )
    look: dict[str, Any] = {
        "fontsize": style.SMALL_SIZE,
        "color": style.SOFT_INK,
        "wrap": True,
        **style.LITERAL,
    }
    ax.text2D(0.04, 0.02, lines, transform=ax.figure.transFigure if own else ax.transAxes, **look)
    spread(ax, texts)
    return BimodelDisplay(ax, rows, columns, factor)


def spread(ax: Any, texts: list) -> None:
    """Give each label the nearest free offset on the page, for the view as it is."""
    ax.apply_aspect()
    projection, pixels = ax.get_proj(), ax.figure.dpi / 72
    taken: list[Bbox] = []

    def on_page(xyz: Any) -> np.ndarray:
        return ax.transData.transform(proj3d.proj_transform(*xyz, projection)[:2]) / pixels

    middle = on_page(np.clip(0, *np.reshape(ax.get_w_lims(), (3, 2)).T))[0]
    for text in texts:
        anchor = on_page(text.get_position_3d())
        half = np.array([0.29 * len(text.get_text()), 0.6]) * style.SMALL_SIZE
        side = 1 if anchor[0] >= middle else -1
        steps = (0, 1, -1, 2, -2, 3, -3, 4, -4)
        offsets = [np.array([side * (half[0] + 4), 2 * half[1] * step]) for step in steps]
        boxes = [Bbox([anchor + x - half, anchor + x + half]) for x in offsets]
        best = min(range(len(boxes)), key=lambda i: boxes[i].count_overlaps(taken))
        taken.append(boxes[best])
        text.set_transform(
            offset_copy(ax.transData, ax.get_figure(root=True), *offsets[best], units="points")  # type: ignore[misc]
        )
