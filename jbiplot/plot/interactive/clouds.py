"""The page of a table's rows with their data ellipsoids."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...results import DataEllipsoid
from ...tables.arguments import is_number, whole_number
from .. import shapes, style
from ..page import unregistered
from . import looks, readings, views
from .document import Page
from .rows import Placement, Rows, kinds_of

if TYPE_CHECKING:
    from ..clouds import CloudDisplay


def cloud_page(shown: CloudDisplay, redraw: Callable[..., CloudDisplay], axes: Any) -> Page:
    """Other columns are raw data, so they enter the page only if `axes` asks for them."""
    found = shown.found
    if is_number(axes):
        axes = slice(whole_number(axes, "axes"))
    offered = sorted({*shown.dims, *(() if axes is None else found.positions(axes).tolist())})
    each = views.choices(shown.dims, offered)
    rows = _rows(found, offered, shown.marked)
    pages = []
    for dims in each:
        with unregistered():
            display = shown if dims == shown.dims else redraw(dims)
        placement = Placement(np.equal.outer(dims, offered).astype(float))
        view, lacking = views.view_of(display.ax, rows, placement, display.dots)
        titles = shapes.titles_of(found.names, dims)
        view.name, view.readings = " × ".join(titles), readings.coordinates(titles)
        view.caption = [display.summary, *rows.notes, *views.omission(lacking)]
        view.layout["title"]["text"] = looks.literal(shown.ax.get_title())
        pages.append(view)
    return Page("Data ellipsoids", pages, rows, each.index(shown.dims))


def _rows(found: DataEllipsoid, offered: list[int], marked: np.ndarray) -> Rows:
    table, kinds = found.rows, kinds_of(found.group_names)
    codes = np.zeros(table.shape[0], int) if found.codes is None else found.codes
    outliers = [
        kind._replace(
            label=f"{kind.label}, outlier" if kind.label else "outlier",
            color=kind.color if kind.label else style.COLORS[5],
            symbol="x",
        )
        for kind in kinds
    ]
    cells = np.vstack([np.asarray(chunk[:, offered], float) for _, chunk in table.chunks()])
    codes = np.where(codes < 0, -1, codes + len(kinds) * marked)
    return Rows(cells, codes, kinds + outliers * bool(marked.any()), [table.row_names])
