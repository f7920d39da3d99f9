"""The page of a tour."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ...tables.groups import Groups
from .. import geometry, style
from . import layout, looks
from .document import Page, View
from .rows import MOST_ROWS, Placement, Rows, kinds_of

if TYPE_CHECKING:
    from ..tours import TourDisplay

_MOST_NUMBERS = 5_000_000
_DIAL = {"xaxis": "x2", "yaxis": "y2", "hoverinfo": "skip", "showlegend": False, "type": "scatter"}


def tour_page(display: TourDisplay, groups: Groups | None, opening: int) -> Page:
    tour = display.tour
    # The page needs the rows only in the space that the frames span, which may be small.
    _, sizes, directions = np.linalg.svd(np.vstack(list(tour.bases.mT)), full_matrices=False)
    span = directions[sizes > 1e-8 * sizes[0]].T
    matrices = tour.bases.mT @ span
    rows = Rows(
        tour.cells @ span,
        groups.codes if groups else np.zeros(len(tour.cells), int),
        kinds_of(groups.labels if groups else ()),
        [tour.row_names],
        groups.title if groups else "",
        int(np.clip(_MOST_NUMBERS // span.shape[1], 5000, MOST_ROWS)),
    )
    frames = [
        {"matrix": list(matrix), "title": display.title_of(i), "dial": _dial(display, i)}
        for i, matrix in enumerate(matrices)
    ]
    reach = geometry.tour_reach(rows.coordinates, matrices.mT)
    plain = layout.flat_axis([-reach, reach]) | {"showticklabels": False, "ticks": ""}
    dial = {"range": [-1.25, 1.25], "visible": False, "fixedrange": True}
    frame = layout.blank("", groups.title if groups else "")
    frame["legend"] |= {"x": 0.7, "maxheight": 0.5}
    frame["margin"] |= {"l": 16, "b": 8}
    frame |= {
        "xaxis": plain | {"domain": [0, 0.67]},
        "yaxis": plain | {"scaleanchor": "x"},
        "xaxis2": dial | {"domain": [0.7, 1], "anchor": "y2"},
        "yaxis2": dial | {"domain": [0, 0.48], "anchor": "x2", "scaleanchor": "x2"},
    }
    turn = np.linspace(0, 2 * np.pi, 99)
    spokes, names = frames[opening]["dial"]
    traces = [
        *rows.traces(False),
        *rows.keys(False),
        _DIAL | {"x": np.cos(turn), "y": np.sin(turn), "line": looks.stroke(style.GUIDE, 0.6)},
        _DIAL | spokes | {"mode": "lines", "line": looks.stroke(style.SOFT_INK, 0.6)},
        _DIAL | names | {"mode": "text", "cliponaxis": False, "textfont": looks.font(7)},
    ]
    for part, trace in enumerate(traces[-2:]):
        trace["meta"] = {"dial": part}
    caption = ["The dial shows the variables' unit vectors as they are projected.", *rows.notes]
    view = View(traces, frame, caption, placement=Placement(matrices[opening]))
    return Page("Tour", [view], rows, tour={"frames": frames, "opening": opening})


def _dial(display: TourDisplay, frame: int) -> list[dict[str, Any]]:
    """The data of the spokes' trace, and of their names'."""
    tips, names = display.spokes_of(frame)
    x, y = np.stack([0 * tips, tips], axis=1).reshape(-1, 2).T
    named = tips[: len(names)]
    return [
        {"x": x, "y": y},
        {
            "x": 1.08 * named[:, 0],
            "y": 1.08 * named[:, 1],
            "text": [looks.literal(name) for name in names],
            "textposition": ["middle right" if x > 0 else "middle left" for x in named[:, 0]],
        },
    ]
