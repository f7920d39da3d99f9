"""The page of a biplot, in a plane or in space."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist

from ...results import Biplot
from ...results.export import axis_names
from ...tables import InputError
from ...tables.align import dimensions_of
from ...tables.arguments import whole_number
from ...tables.errors import listing
from ...tables.groups import Groups
from ...tables.table import pick
from .. import geometry, style
from ..choices import even_sample
from ..page import unregistered
from ..rows import MOST_POINTS
from . import looks, readings, views
from .document import Page, View
from .rows import Kind, Placement, Rows, kinds_of

USUAL_AXES = 5


@dataclass(frozen=True)
class Drawing:
    """A drawn biplot, as far as its page needs to know."""

    ax: Any
    fit: Biplot
    scene: geometry.Scene
    factor: float
    groups: Groups | None
    caption: list[str]
    replaced: list[Artist]
    """The artists of the rows, and those that only help a still picture."""
    calibrated: list[int] | None = None
    """The columns that have axes in place of arrows."""


def biplot_page(
    shown: Drawing, redraw: Callable[[tuple[int, ...]], Drawing] | None, axes: Any
) -> Page:
    """With a view from `redraw` for every other choice among the `axes`."""
    fit, dims = shown.fit, shown.scene.dims
    if redraw is None:
        views.refuse_axes(axes)
    offered = sorted({*dims, *(_asked(axes, fit.rank) if redraw else ())})
    rows, found, failed = _rows(shown, offered), {}, []
    for own in views.choices(dims, offered):
        name = " × ".join(pick(axis_names(fit), np.array(own)))
        try:
            with unregistered():
                drawing = shown if own == dims or redraw is None else redraw(own)
        except InputError:
            failed.append(name)
            continue
        found[own] = _view(drawing, rows, offered)
        found[own].name = name
    for view in found.values():
        view.layout["title"] = found[dims].layout["title"]
        view.caption += [f"A layer cannot be drawn on {listing(failed)}."] * bool(failed)
    return Page(f"{fit.words.title} biplot", list(found.values()), rows, list(found).index(dims))


def _asked(axes: Any, rank: int) -> list[int]:
    if axes is None or isinstance(axes, numbers.Number):
        return list(range(rank)[: USUAL_AXES if axes is None else whole_number(axes, "axes", 0)])
    return dimensions_of(axes, range(rank)).tolist()


def _rows(shown: Drawing, offered: list[int]) -> Rows:
    """The fitted rows and then the supplementary ones, as markers on the `offered` axes."""
    fit, groups = shown.fit, shown.groups
    kinds = kinds_of(groups.labels, groups.has_missing) if groups else kinds_of(())
    codes = np.where(geometry.has_place(fit), groups.codes if groups else 0, -1)
    sides, terms = [fit.rows], readings.row_terms(fit)
    if (extra := fit.supplementary_rows) is not None:
        sides.append(extra)
        own = np.full(len(extra.names), -1)
        own[even_sample(len(own), MOST_POINTS)] = len(kinds)
        codes = np.r_[codes, own]
        kinds.append(Kind("supplementary row", style.SUPPLEMENTARY, "o", is_drawn=True))
        # A fit does not keep their totals or means, so such a method predicts nothing for them.
        terms = {name: np.r_[x, np.full(len(extra.names), np.nan)] for name, x in terms.items()}
    to_markers = fit.marker_maps(shown.scene.scaling)[0][:, offered]
    markers = np.vstack([side.coordinates @ to_markers for side in sides])
    rows = Rows(
        markers, codes, kinds, [side.names for side in sides], groups.title if groups else ""
    )
    rows.terms = {name: x[rows.kept] for name, x in terms.items()}
    return rows


def _view(drawing: Drawing, rows: Rows, offered: list[int]) -> View:
    fit, scene, factor = drawing.fit, drawing.scene, drawing.factor
    chosen = np.equal.outer(scene.dims, offered)
    matrix = factor * scene.turns[0][:, : len(scene.dims)] @ chosen
    drawn = factor * np.hstack([scene.points, scene.extra_points])[:, rows.kept]
    placement = Placement.matching(matrix, rows, drawn)
    view, lacking = views.view_of(drawing.ax, rows, placement, drawing.replaced)
    view.caption = [*drawing.caption, *rows.notes, *views.omission(lacking)]
    columns = scene.chosen if drawing.calibrated is None else np.array(drawing.calibrated, int)
    view.readings = readings.predictions(fit, scene, factor, columns)
    if drawing.calibrated is None:
        names = list(scene.arrow_names)
        if fit.words.has_shares and len(columns):
            held = geometry.predictivity(fit, scene.dims)[columns]
            names = [f"{name}\npredictivity {x:.2f}" for name, x in zip(names, held, strict=True)]
        view.traces.append(_targets(scene.arrows / factor, names, rows))
    if fit.supplementary_columns is not None:
        longest, extra, _ = geometry.supplementary_arrows(fit, scene)
        view.traces.append(_targets(scene.extra_arrows[:, longest] / factor, extra, rows))
    return view


def _targets(tips: np.ndarray, texts: Any, rows: Rows) -> dict[str, Any]:
    """Unseen markers that name the columns under the pointer."""
    return {
        "type": looks.trace_type(len(tips) == 3, rows.are_many),
        "mode": "markers",
        "marker": looks.UNSEEN,
        "hovertext": [looks.literal(text) for text in texts],
        "hoverinfo": "text",
        "showlegend": False,
        **dict(zip("xyz", tips, strict=False)),
    }
