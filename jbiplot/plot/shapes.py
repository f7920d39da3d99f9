"""Ellipsoids in two and three dimensions, and the frames that the figures of them share."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from ..results import Ellipsoid
from ..tables import InputError, Names
from ..tables.align import is_unnamed
from . import style
from .legend import draw_legend
from .page import Display, checked_axes, new_figure
from .solid import spread

MOST_SHAPES = 500
MOST_PAIRED = 12
_NAME = "name"
_FAR = 1e3
"""An unbounded ellipsoid is drawn so many times as long as all else is large."""


class ShapeDisplay(Display):
    """A drawn figure. `shapes` lists the artists of its ellipsoids."""

    def __init__(self, ax: Any, shapes: list[Any]) -> None:
        super().__init__(ax)
        self.shapes = shapes
        for own in ax if isinstance(ax, list) else [ax]:
            if names := [x for x in own.texts if x.get_gid() == _NAME]:
                own.computed_zorder = False
                self.figure.draw_without_rendering()
                spread(own, names)


def titles_of(names: Names | None, chosen: Sequence[int]) -> list[str]:
    unnamed = names is None or is_unnamed(names)
    return [f"x{j}" if unnamed or names is None else style.shorten(names[j], 30) for j in chosen]


def frame(ax: Any, titles: list[str], size: tuple[float, float] = (4.6, 3.7)) -> Any:
    """The Axes for as many dimensions as there are `titles`, made or checked, and dressed."""
    if len(titles) not in (2, 3):
        raise InputError(f"A figure needs 2 or 3 dims, but there are {len(titles)}.")
    solid = len(titles) == 3
    if ax is None:
        figure = new_figure((size[0] + 0.5 * solid, size[1] + 0.4 * solid), "constrained")
        ax = figure.add_subplot(projection="3d" if solid else None)
    if (checked_axes(ax).name == "3d") != solid:
        raise InputError("Three dims need an Axes with projection='3d', and two an ordinary one.")
    style.dress(ax, *titles[:2])
    if solid:
        ax.set_zlabel(titles[2], fontsize=style.AXIS_SIZE, labelpad=1, **style.LITERAL)
        ax.set_box_aspect(None, zoom=0.86)
        ax.tick_params(labelsize=style.SMALL_SIZE, pad=0)
        for axis in ax.xaxis, ax.yaxis, ax.zaxis:
            axis.set_major_locator(MaxNLocator(4))
            axis.set_pane_color((0.5, 0.5, 0.5, 0.06))
        ax.grid(False)
    return ax


def note(ax: Any, text: str) -> None:
    look = {"fontsize": style.SMALL_SIZE, "color": style.SOFT_INK, **style.LITERAL}
    ax.set_title(text, loc="left", **look)


def legend_beside(ax: Any, keys: dict[str, Any], title: str = "", **look: Any) -> None:
    where = {"loc": "upper left", "bbox_to_anchor": (1.06 if ax.name == "3d" else 1.02, 1)}
    entries = {("group", label): key for label, key in keys.items()}
    if legend := draw_legend(ax, entries, None, borderaxespad=0, **where, **look):
        legend.set_title(style.shorten(title, 24))


def draw(ax: Any, shape: Ellipsoid, color: Any, fill: float = 0.1, **line: Any) -> Any:
    """One ellipsoid. An unbounded one runs off the frame, whose limits hold only its middle."""
    if np.isnan(shape.radius):
        return None
    held = shape
    if shape.unbounded is not None:
        lengths, directions = shape.principal_axes()
        finite = lengths[np.isfinite(lengths)].max(initial=0)
        size = max(finite, np.ptp(ax.dataLim.intervalx) if ax.has_data() else 0) or 1.0
        near, far = (np.minimum(lengths, x * size)[:, None] * directions for x in (2, _FAR))
        if shape.dimension == 3:
            return _surface(
                ax, shape.center + _open_mesh(shape.signature[2]) @ near, color, fill, line
            )
        held, shape = (Ellipsoid(shape.center, axes.T @ axes) for axes in (near, far))
    if shape.dimension == 3:
        return _surface(ax, shape.boundary(25)[::2], color, fill, line)
    line = {"linewidth": 0.9, "zorder": 2.5} | line
    patch = Polygon(shape.boundary(361), facecolor=to_rgba(color, fill), edgecolor=color, **line)
    ax.add_artist(patch)
    ax.update_datalim(held.boundary())
    ax.autoscale_view()
    return patch


def _open_mesh(unbounded: int) -> np.ndarray:
    """A tube, or the two faces of a slab, on unit principal axes."""
    along, angles = np.meshgrid(np.linspace(-1, 1, 7), np.linspace(0, 2 * np.pi, 25), indexing="ij")
    if unbounded == 1:
        return np.stack([along, np.cos(angles), np.sin(angles)], axis=-1)
    face = np.stack([along, angles / np.pi - 1, np.ones_like(along)], axis=-1)[:, ::4]
    return np.concatenate([face, np.nan * face[:1], -face])


def _surface(ax: Any, mesh: np.ndarray, color: Any, fill: float, line: dict[str, Any]) -> Any:
    look = {"edgecolor": to_rgba(color, 0.45), "linewidth": 0.2, "shade": False}
    look |= {"rstride": 1, "cstride": 1, "linestyle": line.get("linestyle", "-")}
    return ax.plot_surface(*np.moveaxis(mesh, -1, 0), color=to_rgba(color, fill), **look)


def name_in_space(ax: Any, points: np.ndarray, names: Any, **look: Any) -> None:
    """Label points (3, m). `ShapeDisplay` moves the labels apart."""
    look |= {"zorder": 99, "ha": "center", "va": "center", "gid": _NAME, **style.LITERAL}
    for point, name in zip(points.T, names, strict=True):
        ax.text(*point, style.shorten(name), **look)


def guides(ax: Any) -> None:
    """Faint lines through the origin, and equal units on both axes."""
    for guide in ax.axhline, ax.axvline:
        guide(0, color=style.GUIDE, linewidth=0.5, zorder=0.5)
    ax.set_aspect("equal", adjustable="datalim")


def shown_dims(shape: Ellipsoid, dims: Any) -> np.ndarray:
    """By default all of up to three dimensions, and otherwise the first two."""
    usual = slice(3 if shape.dimension == 3 else 2)
    return shape.positions(usual if dims is None else dims)


def ellipsoids(
    shape: Ellipsoid,
    ax: Any = None,
    dims: Any = None,
    *,
    color: Any = None,
    fill: float = 0.1,
    **line: Any,
) -> ShapeDisplay:
    """Draw the shadows of one or many ellipsoids.

    Args:
        dims: Two or three names or positions.
        color: One colour for all; by default each has its own.
        fill: The opacity of their insides.
        line: Options of a matplotlib patch, such as `linestyle`.
    """
    chosen = shown_dims(shape, dims)
    shadows, many = shape.shadow(chosen), shape.center.shape[:-1]
    if np.prod(many) > MOST_SHAPES:
        raise InputError(f"{np.prod(many):,} ellipsoids are too many; the limit is {MOST_SHAPES}.")
    titles = titles_of(shape.names, chosen.tolist())
    if ax is not None and shape.names is None:
        titles = [
            checked_axes(ax).get_xlabel() or titles[0],
            ax.get_ylabel() or titles[-1],
            *titles[2:],
        ][: len(titles)]
    ax, each = frame(ax, titles), [shadows[i] for i in np.ndindex(many)] if many else [shadows]
    colors = itertools.cycle(style.COLORS if color is None else [color])
    return ShapeDisplay(ax, [draw(ax, one, next(colors), fill, **line) for one in each])


def pairs_of(
    titles: list[str], panel: Callable[[Any, list[int]], list[Any]], caption: str
) -> ShapeDisplay:
    """A lower triangle of panels. `panel`(ax, [i, j]) draws one and lists its shapes."""
    if not 2 <= len(titles) <= MOST_PAIRED:
        raise InputError(f"Pairs need 2 to {MOST_PAIRED} dims, not {len(titles):,}. Choose some.")
    side = len(titles) - 1
    length = np.clip(1.35 * side + 0.7, 4.4, 10)
    figure = new_figure((length, length), "constrained")
    figure.get_layout_engine().set(wspace=0, hspace=0, w_pad=0.02, h_pad=0.02)  # type: ignore[union-attr, call-arg]
    grid, shapes = figure.subplots(side, side, sharex="col", sharey="row", squeeze=False), []
    for (row, column), ax in np.ndenumerate(grid):
        if column > row:
            ax.remove()
            continue
        most = 16 if side > 2 else 30
        style.dress(ax, *(style.shorten(titles[i], most + 2) for i in (column, row + 1)))
        ax.locator_params(nbins=4)
        ax.tick_params(labelsize=style.SMALL_SIZE)
        for label in ax.xaxis.label, ax.yaxis.label:
            label.set_fontsize(style.LABEL_SIZE)
        shapes += panel(ax, [column, row + 1])
        ax.label_outer()
    style.footnote(figure, caption)
    return ShapeDisplay(list(figure.axes), shapes)


def legend_in_corner(
    display: ShapeDisplay, keys: dict[str, Any], title: str = "", **look: Any
) -> None:
    """In the empty triangle of a matrix of panels."""
    where = "upper right" if len(display.ax) > 1 else "outside right upper"
    entries = {("group", label): key for label, key in keys.items()}
    if legend := draw_legend(display.figure, entries, None, loc=where, **look):
        legend.set_title(title)
