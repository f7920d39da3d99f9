"""The frame and the text of a drawn figure, as plotly's layout."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.text import Annotation, Text
from matplotlib.ticker import FixedLocator, NullLocator

from .. import style
from . import looks

_FAMILY = "system-ui, 'DejaVu Sans', Arial, sans-serif"
_SIDES = {"baseline": "bottom", "center_baseline": "middle", "center": "middle"}


def blank(title: str = "", legend_title: str = "") -> dict[str, Any]:
    """What all pages have in common."""
    heading = {
        "text": looks.literal(legend_title),
        "font": looks.font(style.TICK_SIZE) | {"weight": "bold"},
    }
    return {
        # Plotly would put its own, with a grey background, in place of an empty template.
        "template": {"layout": {"plot_bgcolor": "white"}},
        "font": looks.font(style.TICK_SIZE) | {"family": _FAMILY},
        "title": {
            "text": looks.literal(title),
            "font": looks.font(style.AXIS_SIZE),
            **{"xref": "paper", "x": 0, "yref": "paper", "y": 1, "yanchor": "bottom"},
            "pad": {"b": 8 + 18 * title.count("\n")},
        },
        "margin": {"l": 64, "r": 16, "t": 34 + 18 * title.count("\n"), "b": 48},
        "legend": {"title": heading, "tracegroupgap": 0},
        "showlegend": True,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "bordercolor": style.MISSING, "font": looks.font(8)},
        "dragmode": "pan",
    }


def frame_of(ax: Any) -> dict[str, Any]:
    """The title, the axes and their limits."""
    title = next(filter(None, (ax.get_title(side) for side in ("left", "center", "right"))), "")
    legend = ax.get_legend()
    layout = blank(title, legend.get_title().get_text() if legend else "")
    if ax.name == "3d":
        return layout | {"scene": _scene(ax), "margin": layout["margin"] | {"l": 8, "b": 0}}
    x, y = flat_axis(ax.get_xlim()), flat_axis(ax.get_ylim())
    for own, axis in (x, ax.xaxis), (y, ax.yaxis):
        own["title"] = {"text": looks.literal(axis.get_label_text()), "font": _title_font()}
        own["visible"] = bool(ax.axison and axis.get_visible())
        if isinstance(axis.get_major_locator(), FixedLocator | NullLocator):
            own["tickmode"], own["tickvals"] = "array", axis.get_ticklocs().tolist()
            own["ticktext"] = [looks.literal(x.get_text()) for x in axis.get_ticklabels()]
    if ax.get_aspect() != "auto":
        y |= {"scaleanchor": "x", "scaleratio": ax.get_aspect()}
    return layout | {"xaxis": x, "yaxis": y}


def flat_axis(limits: Any) -> dict[str, Any]:
    return {
        "range": [float(x) for x in limits],
        "showgrid": False,
        "zeroline": False,
        "showline": True,
        "mirror": True,
        "linecolor": style.INK,
        "ticks": "outside",
        "automargin": True,
        "exponentformat": "power",
    }


def _title_font() -> dict[str, Any]:
    return looks.font(style.AXIS_SIZE)


def _scene(ax: Any) -> dict[str, Any]:
    up, around = np.radians([ax.elev, ax.azim])
    eye = 2 * np.array([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    sides = 2.1 * ax.get_box_aspect() / np.linalg.norm(ax.get_box_aspect())
    scene = {
        "aspectmode": "manual",
        "aspectratio": dict(zip("xyz", sides.tolist(), strict=True)),
        "camera": {
            "eye": dict(zip("xyz", eye.tolist(), strict=True)),
            "projection": {"type": "orthographic"},
        },
        "dragmode": "turntable",
    }
    for name in "xyz":
        # WebGL's text knows tags but no entities, so an invisible space breaks up the tags.
        title = getattr(ax, f"get_{name}label")().replace("<", "<\u200b")
        scene[f"{name}axis"] = {
            "range": [float(x) for x in getattr(ax, f"get_{name}lim")()],
            "title": {"text": title, "font": _title_font()},
            "tickfont": looks.font(style.SMALL_SIZE, style.SOFT_INK),
            "gridcolor": "#EBEBEB",
            "zerolinecolor": style.GUIDE,
            "showline": True,
            "linecolor": style.MISSING,
            "showspikes": False,
            "nticks": 7,
            "exponentformat": "e",
        }
    return scene


def note_of(text: Any, ax: Any, anchor: Any = None, has_leader: bool = False) -> dict[str, Any]:
    """A text as an annotation, which stays as far from its `anchor` however the page is zoomed."""
    note = _lettering(text)
    if hasattr(text, "get_position_3d"):
        offset = text.get_transform().transform((0, 0)) - ax.transData.transform((0, 0))
        anchor = text.get_position_3d()
    else:
        place = text.get_transform().transform(text.get_unitless_position())
        if isinstance(text, Annotation) and text.xycoords == "data":
            anchor = text.xy
        elif anchor is None and (ax.name == "3d" or text.get_transform() == ax.transAxes):
            x, y = ax.transAxes.inverted().transform(place).tolist()
            return note | {"xref": "paper", "yref": "paper", "x": x, "y": y}
        elif anchor is None:
            anchor = ax.transData.inverted().transform(place)
        offset = place - ax.transData.transform(anchor)
    right, up = (offset * looks.PIXELS * 72 / ax.figure.dpi).tolist()
    note |= dict(zip("xyz", map(float, anchor), strict=False))
    if not has_leader:
        return note | {"xshift": right, "yshift": up}
    leader = {"arrowhead": 0, "arrowwidth": 0.6, "arrowcolor": style.SOFT_INK, "standoff": 2}
    return note | leader | {"showarrow": True, "ax": right, "ay": -up}


def _lettering(text: Text) -> dict[str, Any]:
    font = looks.font(float(text.get_fontsize()), text.get_color())
    font["weight"] = "bold" if text.get_fontweight() == "bold" else "normal"
    font["style"] = "normal" if text.get_fontstyle() == "normal" else "italic"
    backing, side = text.get_bbox_patch(), text.get_verticalalignment()
    return {
        "text": looks.literal(text.get_text()),
        "font": font,
        "textangle": -float(text.get_rotation()),
        "xanchor": text.get_horizontalalignment(),
        "yanchor": _SIDES.get(side, side),
        "bgcolor": looks.css("none" if backing is None else backing.get_facecolor()),
        "borderpad": 0,
        "borderwidth": 0,
        "showarrow": False,
    }
