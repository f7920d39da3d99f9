"""The page as one HTML file, and as a plotly figure."""

from __future__ import annotations

import base64
import html
import importlib.util
import json
import re
import textwrap
from dataclasses import dataclass, field
from importlib import resources
from string import Template
from typing import Any, Self

import numpy as np

from ...tables import InputError
from .. import style
from ..page import writing
from .looks import font, literal
from .rows import Placement, Rows

_NOTEBOOK_HEIGHT = 720
_CAPTION = "caption"


def has_plotly() -> bool:
    return importlib.util.find_spec("plotly") is not None


def require_plotly() -> None:
    if not has_plotly():
        raise InputError(
            "An interactive page needs plotly, which comes with jbiplot's 'interactive' extra."
        )


@dataclass
class View:
    """One choice of axes: plotly's `traces` and `layout`, and where the page puts the rows."""

    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    caption: list[str]
    name: str = ""
    placement: Placement | None = None
    readings: dict[str, Any] = field(default_factory=dict)
    """What a row's tooltip says, as functions of its place."""


class Page:
    """An interactive figure. A notebook shows it, and `save` writes it as one HTML file."""

    def __init__(
        self,
        title: str,
        views: list[View],
        rows: Rows | None = None,
        opening: int = 0,
        tour: dict[str, Any] | None = None,
    ) -> None:
        self._title, self._views, self._rows, self._tour = title, views, rows, tour
        self._opening = opening
        self._figure: Any = None

    @property
    def figure(self) -> Any:
        """The opening view as a plotly `Figure`. Changes to it show in that view of the page."""
        if self._figure is None:
            from plotly.graph_objects import Figure

            view = self._views[self._opening]
            traces = [trace | self._points_of(trace, view) for trace in view.traces]
            self._figure = Figure(traces, _with_caption(view.layout, view.caption))
        return self._figure

    def to_html(self) -> str:
        """The whole document, which needs no other file and no network."""
        from plotly.offline import get_plotlyjs

        def read(name: str) -> str:
            return resources.files(__package__).joinpath(name).read_text("utf-8")

        contents = {
            "views": [self._contents_of(i) for i in range(len(self._views))],
            "opening": self._opening,
            "rows": self._rows and self._rows.contents(),
            "tour": self._tour,
        }
        # Without "<", no name can close the script that holds it.
        text = json.dumps(contents, default=_packed, separators=(",", ":"), allow_nan=False)
        return Template(read("page.html")).substitute(
            title=html.escape(self._title),
            style=read("page.css"),
            contents=text.replace("<", "\\u003c"),
            plotly=get_plotlyjs(),
            script=read("page.js"),
        )

    def save(self, path: Any) -> Self:
        """Write the page to a path or a binary file. A failure leaves any old file whole."""
        document = self.to_html().encode()
        with writing(path) as file:
            file.write(document)
        return self

    def _repr_html_(self) -> str:
        # A frame of its own keeps the page's styles and scripts apart from the notebook's.
        document = self.to_html().replace("&", "&amp;").replace('"', "&quot;")
        return (
            f'<iframe title="{html.escape(self._title)}" sandbox="allow-scripts allow-downloads" '
            f'style="width:100%;height:{_NOTEBOOK_HEIGHT}px;border:0" srcdoc="{document}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<Page of {self._title}: use .save(path) or .figure>"

    def _points_of(self, trace: dict[str, Any], view: View) -> dict[str, Any]:
        if (kind := _kind_of(trace)) is None or self._rows is None or view.placement is None:
            return {}
        part = self._rows.part(kind)
        points = dict(zip("xyz", view.placement.points(self._rows)[:, part], strict=False))
        names = [literal(name) for name in self._rows.names[part]]
        return points | {"hovertext": names, "hoverinfo": "text"}

    def _contents_of(self, index: int) -> dict[str, Any]:
        view = self._views[index]
        traces, layout = view.traces, view.layout
        if index == self._opening and self._figure is not None:
            edited = json.loads(self._figure.to_json())
            traces, layout = [_without_points(x) for x in edited["data"]], edited["layout"]
            notes = [x for x in layout.get("annotations", []) if x.get("name") != _CAPTION]
            layout |= {"annotations": notes, "margin": view.layout["margin"]}
        return {
            "name": view.name,
            "traces": traces,
            "layout": layout,
            "caption": view.caption,
            "placement": view.placement and view.placement.contents(),
            "readings": view.readings,
        }


def _kind_of(trace: dict[str, Any]) -> int | None:
    """Which of the rows' kinds the trace draws, if any."""
    meta = trace.get("meta")
    return meta.get("kind") if isinstance(meta, dict) else None


def _without_points(trace: dict[str, Any]) -> dict[str, Any]:
    if _kind_of(trace) is None:
        return trace
    kept = {key: x for key, x in trace.items() if key not in ("x", "y", "z", "hovertext")}
    return kept | {"hoverinfo": "none"}


def _with_caption(layout: dict[str, Any], caption: list[str]) -> dict[str, Any]:
    """On the page it is text that reflows, but a figure must carry its own."""
    lines = [line for paragraph in caption for line in textwrap.wrap(paragraph, 100)]
    note = {
        "name": _CAPTION,
        "text": literal("\n".join(lines)),
        "font": font(style.SMALL_SIZE, style.SOFT_INK),
        "showarrow": False,
        "align": "left",
        **{"xref": "paper", "x": 0, "xanchor": "left"},
        **{"yref": "paper", "y": 0, "yanchor": "top", "yshift": -48},
    }
    return layout | {
        "annotations": [*layout.get("annotations", []), note],
        "margin": layout["margin"] | {"b": 56 + 16 * len(lines)},
    }


def _packed(value: Any) -> Any:
    """Arrays go into the page as their bytes, flattened."""
    if isinstance(value, np.generic):
        return value.item()
    kind = re.sub("[iu]8", "i4", value.dtype.str[1:])
    return {"dtype": kind, "bdata": base64.b64encode(value.astype(f"<{kind}").tobytes()).decode()}
