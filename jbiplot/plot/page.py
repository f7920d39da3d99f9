"""Figures that jbiplot makes for itself, and saving any figure."""

from __future__ import annotations

import contextlib
import io
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from ..tables import InputError
from ..tables.arguments import is_number
from ..tables.files import replacing
from .caption import DROP, Caption

if TYPE_CHECKING:
    from .interactive import Page

PANEL = 340.0
"""Points: the width of a lone biplot's frame, and the length of its cartouche."""

PAGE_FORMATS = "html", "htm"

DRAWING = threading.RLock()
"""Matplotlib's settings and its parser of formulas belong to the whole process."""

_EDGE = 6.0
_LONGEST_SIDE, _MOST_PIXELS = 2**16, 10**9
_UNREGISTERED = ContextVar("unregistered", default=False)


@contextlib.contextmanager
def unregistered() -> Iterator[None]:
    """Keep new figures from pyplot, which would show them and never free them."""
    token = _UNREGISTERED.set(True)
    try:
        yield
    finally:
        _UNREGISTERED.reset(token)


def as_page(draw: Callable[..., Display], *, axes: Any = None, **options: Any) -> Page:
    """The page of the figure that `draw(**options)` makes, which itself is not shown."""
    with unregistered():
        return draw(**options).interactive(axes)


def format_of(path: Any, options: dict[str, Any]) -> str:
    """That of the path's suffix, unless the `options` of a save name one, which they then lose."""
    if hasattr(path, "write"):
        return options.pop("format", "png")
    return options.pop("format", Path(_checked_path(path)).suffix[1:].lower())


def writing(path: Any) -> contextlib.AbstractContextManager:
    """The binary file itself, or one that replaces the path once it is whole."""
    if hasattr(path, "write"):
        return contextlib.nullcontext(path)
    return replacing(_checked_path(path))


def _checked_path(path: Any) -> str | os.PathLike:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A figure is saved to a path or a binary file, not to {path!r}.")
    return path


def new_figure(size: Any, layout: Any = "none") -> Figure:
    """A figure that pyplot knows if the user has imported it. Otherwise none is kept anywhere."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    # Two threads could be given one of pyplot's figures, and its windows need the main one.
    is_main = threading.current_thread() is threading.main_thread()
    if pyplot is not None and is_main and not _UNREGISTERED.get():
        return pyplot.figure(figsize=size, layout=layout)
    figure = Figure(size, layout=layout)
    FigureCanvasAgg(figure)
    return figure


def checked_axes(ax: Any) -> Axes:
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be a matplotlib Axes, not {type(ax).__name__}.")
    return ax


class Margins:
    """Places the one Axes of a figure from the sizes of its legend, title and caption.

    A layout engine would do this too, but draws the figure twice and so doubles its cost.
    """

    def __init__(self, ax: Axes, caption: Caption) -> None:
        self.ax, self.caption = ax, caption
        ax.set_axes_locator(self)

    def fit_figure(self, panel: np.ndarray) -> None:
        """Size the figure around a frame of `panel` points."""
        figure: Any = self.ax.figure
        figure.set_size_inches((panel + self._margins(None, panel[0]).sum(axis=0)) / 72)
        self.ax.set_position(self(self.ax, None))

    def __call__(self, ax: Any, renderer: Any) -> Bbox:
        figure: Any = ax.figure
        page = figure.get_size_inches() * 72
        low, high = self._margins(renderer, None)
        # On a page too small for its margins, the frame keeps a third.
        size = np.maximum(page - low - high, page / 3)
        return Bbox.from_bounds(*(np.minimum(low, page - size) / page), *(size / page))

    def _margins(self, renderer: Any, width: float | None) -> np.ndarray:
        ax, pixels = self.ax, self.ax.figure.dpi / 72
        legend = ax.get_legend()
        right = _EDGE + (
            4 if legend is None else 6 + legend.get_window_extent(renderer).width / pixels
        )
        reach = max(map(abs, ax.get_ylim()))
        digits = max(0, abs(int(np.floor(np.log10(reach / 1.6)))))
        ticks = ax.yaxis.get_major_formatter().format_ticks(list(ax.get_yticks()))
        left = 24 + 5 * min(max(map(len, ticks), default=0), 9)
        titled = any(ax.get_title(side) for side in ("left", "center", "right"))  # type: ignore[arg-type]
        top = _EDGE + (20 if titled else 9 * (digits > 3))
        width = width or ax.figure.bbox.width / pixels - left - right
        bottom = _EDGE + DROP + self.caption.wrap_to(max(width, 60) * pixels, renderer) / pixels
        return np.array([[left, bottom], [right, top]])


class Display:
    """A drawn figure: `.ax` and `.figure` are ordinary matplotlib objects."""

    def __init__(self, ax: Any) -> None:
        self.ax = ax
        self.figure: Figure = (ax[0] if isinstance(ax, list) else ax).get_figure(root=True)

    def interactive(self, axes: Any = None) -> Page:
        """This figure as a page for a browser or a notebook.

        Args:
            axes: Those to choose among on the page: a list, or so many of the first. A biplot
                offers the first 5 by default.
        """
        from .interactive import require_plotly

        require_plotly()
        with DRAWING:
            return self._page(axes)

    def _page(self, axes: Any) -> Page:
        from .interactive.views import plain_page, refuse_axes

        refuse_axes(axes)
        return plain_page(self.ax)

    def save(self, path: Any, dpi: float = 300, **options: Any) -> Any:
        """Write the figure in the format of the path's suffix: .html for its interactive page.

        Text stays text in PDF and SVG.
        """
        kind = format_of(path, options)
        if kind in PAGE_FORMATS:
            if unknown := options.keys() - {"axes"}:
                raise InputError(f"A page has no option {min(unknown)!r}. It takes axes.")
            self.interactive(**options).save(path)
            return self
        known = [*self.figure.canvas.get_supported_filetypes(), "html"]
        if kind not in known:
            raise InputError(f"Cannot tell the format of {path}. End it in .{', .'.join(known)}.")
        self._check_dpi(dpi)
        fonts: Any = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}
        with DRAWING, writing(path) as file, matplotlib.rc_context(fonts):
            self.figure.savefig(file, format=kind, dpi=dpi, **options)
        return self

    def _check_dpi(self, dpi: Any) -> None:
        if dpi in ("figure", None):
            return
        if not is_number(dpi) or dpi < 10:
            raise InputError(f"dpi must be a number of at least 10, not {dpi!r}.")
        pixels = self.figure.get_size_inches() * float(dpi)
        if pixels.max() >= _LONGEST_SIDE or pixels.prod() > _MOST_PIXELS:
            raise InputError(
                f"dpi={dpi:g} makes an image of {pixels[0]:,.0f} x {pixels[1]:,.0f} pixels; the "
                f"limits are {_LONGEST_SIDE:,} a side and {_MOST_PIXELS:,} in all."
            )

    def _repr_png_(self) -> bytes | None:
        # A notebook shows pyplot's figures by itself.
        if self.figure.canvas.manager is not None:
            return None
        buffer = io.BytesIO()
        with DRAWING:
            self.figure.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: use .save(path), .ax or .figure>"
