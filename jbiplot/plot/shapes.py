"""Ellipsoids in two and three dimensions, and the frames that the figures of them share."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import is_color_like, to_rgba
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from ..results import Ellipsoid
from ..tables import InputError, Names
from ..tables.align import is_unnamed
from ..tables.arguments import is_number
from . import legend, style
from .page import Display, checked_axes, new_figure
from .panel import frame_size
from .solid import spread

MOST_SHAPES = 500
MOST_PAIRED = 12
_NAME, _OWN = "name", "sized by jbiplot"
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
        ax = figure.add_subplot(projection="3d" if solid else None, label=_OWN)
    if (checked_axes(ax).name == "3d") != solid:
        raise InputError("Three dims need an Axes with projection='3d', and two an ordinary one.")
    titles = [style.shorten(title, 22) for title in titles] if solid else titles
    style.dress(ax, titles[0], titles[1])
    if solid:
        ax.set_zlabel(titles[2], fontsize=style.AXIS_SIZE, labelpad=1, **style.LITERAL)
        ax.set_box_aspect(None, zoom=0.86)
        ax.tick_params(labelsize=style.SMALL_SIZE, pad=0)
        for axis in ax.xaxis, ax.yaxis, ax.zaxis:
            axis.set_major_locator(MaxNLocator(4))
            axis.set_pane_color((0.5, 0.5, 0.5, 0.06))
        ax.grid(False)
    return ax


def is_own(ax: Any) -> bool:
    """Whether `frame` made its figure, which may then be resized."""
    return ax.get_label() == _OWN


def widen(ax: Any, inches: float) -> None:
    if is_own(ax) and inches > 0:
        ax.figure.set_figwidth(ax.figure.get_figwidth() + inches)


def note(ax: Any, text: str) -> None:
    """A caption above the frame."""
    width = 72 * ax.figure.get_figwidth() - 50 if is_own(ax) else frame_size(ax)[0] + 20
    ax.set_title(style.wrapped_note(text, width), loc="left", linespacing=1.3, **style.NOTE)


def legend_beside(
    ax: Any, keys: dict[str, Any], title: str = "", height: float | None = None, **look: Any
) -> None:
    """In columns of up to `height` points. A wide legend takes no room from our own frame."""
    look["ncols"] = legend.columns_in_height(len(keys), height or frame_size(ax)[1])
    where = {"loc": "upper left", "bbox_to_anchor": (1.1 if ax.name == "3d" else 1.02, 1)}
    drawn = legend.draw_legend(ax, legend.as_keys(keys), title, borderaxespad=0, **where, **look)
    widen(ax, legend.inches(drawn)[0] - 1)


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
    surface = ax.plot_surface(*np.moveaxis(mesh, -1, 0), color=to_rgba(color, fill), **look)
    surface.mesh = mesh  # for the interactive page
    return surface


def name_in_space(ax: Any, points: np.ndarray, names: Any, **look: Any) -> None:
    """Label points (3, m). `ShapeDisplay` moves the labels apart."""
    look |= {"zorder": 99, "ha": "center", "va": "center", "gid": _NAME, **style.LITERAL}
    for point, name in zip(points.T, names, strict=True):
        ax.text(*point, style.shorten(name, 20), **look)


def guides(ax: Any) -> None:
    """Faint lines through the origin, and equal units on both axes."""
    style.guides(ax)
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
    _check_look(color, fill, line)
    chosen = shown_dims(shape, dims)
    many = shape.center.shape[:-1]
    if np.prod(many) > MOST_SHAPES:
        raise InputError(f"{np.prod(many):,} ellipsoids are too many; the limit is {MOST_SHAPES}.")
    shadows, titles = shape.shadow(chosen), titles_of(shape.names, chosen.tolist())
    if ax is not None and shape.names is None and len(titles) > 1:
        titles[:2] = checked_axes(ax).get_xlabel() or titles[0], ax.get_ylabel() or titles[1]
    ax = frame(ax, titles)
    each = [shadows[i] for i in np.ndindex(many)] if many else [shadows]
    colors = itertools.cycle(style.COLORS if color is None else [color])
    return ShapeDisplay(ax, [draw(ax, one, next(colors), fill, **line) for one in each])


def _check_look(color: Any, fill: Any, line: dict[str, Any]) -> None:
    if color is not None and not is_color_like(color):
        raise InputError(f"color must be a colour that matplotlib knows, not {color!r}.")
    if not (is_number(fill) and 0 <= fill <= 1):
        raise InputError(f"fill must lie from 0 to 1, not {fill!r}.")
    try:
        Polygon([[0, 0]], **line)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"These are not options of a matplotlib patch: {error}") from None


def pairs_of(
    titles: list[str], panel: Callable[[Any, list[int]], list[Any]], caption: str = ""
) -> ShapeDisplay:
    """A lower triangle of panels. `panel`(ax, [i, j]) draws one and lists its shapes."""
    if not 2 <= len(titles) <= MOST_PAIRED:
        raise InputError(f"Pairs need 2 to {MOST_PAIRED} dims, not {len(titles):,}. Choose some.")
    side = len(titles) - 1
    length = np.clip(1.35 * side + 0.7, 4.4, 10)
    figure = new_figure((length, length), "constrained")
    engine: Any = figure.get_layout_engine()
    engine.set(wspace=0, hspace=0, w_pad=0.03, h_pad=0.03, rect=(0, 0, 0.99, 0.995))
    grid = figure.subplots(side, side, sharex="col", sharey="row", squeeze=False)
    titles = [style.shorten(title, 20 if side > 2 else 30) for title in titles]
    shapes = []
    for (row, column), ax in np.ndenumerate(grid):
        if column > row:
            ax.remove()
            continue
        style.dress(ax, titles[column], titles[row + 1], small=side > 1)
        ax.margins(0.09)
        shapes += panel(ax, [column, row + 1])
        ax.label_outer()
    style.footnote(figure, caption)
    return ShapeDisplay(list(figure.axes), shapes)


def legend_in_corner(
    display: ShapeDisplay, keys: dict[str, Any], title: str = "", **look: Any
) -> None:
    """In the empty triangle of a matrix of panels, or beside it if that is too small."""
    figure, side = display.figure, display.ax[0].get_gridspec().ncols
    width, height = figure.get_size_inches()
    look["ncols"] = legend.columns_in_height(len(keys), 72 * height - 30)
    drawn = legend.draw_legend(figure, legend.as_keys(keys), title, loc="upper right", **look)
    size = legend.inches(drawn)
    if np.ceil(side * (size + 0.1) / (width - 0.6)).sum() > side and drawn is not None:
        drawn.set_loc("outside right upper")
        figure.set_figwidth(width + size[0])
