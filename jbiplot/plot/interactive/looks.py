"""Matplotlib's text, colours and symbols in plotly's terms."""

from __future__ import annotations

import html
from typing import Any

from matplotlib.colors import to_rgba

from .. import style

PIXELS = 1.6
"""For each of a figure's points, since a screen is read from further away than paper."""

# Each symbol's name in a plane and in space, where there are fewer.
_SYMBOLS = {
    "o": ("circle", "circle"),
    ".": ("circle", "circle"),
    "^": ("triangle-up", "diamond"),
    "s": ("square", "square"),
    "D": ("diamond", "cross"),
    "v": ("triangle-down", "diamond-open"),
    "P": ("cross", "square-open"),
    "X": ("x", "x"),
    "*": ("star", "diamond"),
    "x": ("x-thin-open", "x"),
    "+": ("cross-thin-open", "cross"),
    "|": ("line-ns-open", "cross"),
}
SYMBOLS = tuple(_SYMBOLS)
# These make plotly's symbols look equally large.
_SIZES = {"triangle-up": 1.3, "triangle-down": 1.3, "square": 0.9, "star": 0.8}
_SIZES_IN_SPACE = {"x": 0.3, "cross": 0.9, "diamond": 0.45, "square": 0.6}
UNSEEN = {"size": 2, "color": "rgba(255,255,255,0.01)"}
"""A marker that only the pointer finds."""


def literal(text: Any) -> str:
    """Text in which plotly finds no tag, entity, formula or template."""
    escaped = html.escape(str(text), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")
    return escaped.replace("\n", "<br>")


def css(color: Any, alpha: float | None = None) -> str:
    *shares, opacity = to_rgba(color, alpha)
    return f"rgba({','.join(str(round(255 * x)) for x in shares)},{opacity:.3f})"


def font(points: float, color: Any = style.INK) -> dict[str, Any]:
    return {"size": PIXELS * points, "color": css(color)}


def stroke(color: Any, points: float, dashed: bool = False, in_space: bool = False) -> dict:
    width = PIXELS * points
    if in_space:
        # There, lines come out half as wide as asked, and translucent ones in false colours.
        *shares, opacity = to_rgba(color)
        color, width = [1 - opacity * (1 - x) for x in shares], 2 * width
    return {"color": css(color), "width": width, "dash": "dash" if dashed else "solid"}


def marker(
    symbol: str, points: float, face: Any, edge: Any = "none", rim: float = 0, *, in_space: bool
) -> dict[str, Any]:
    """A symbol that is so many `points` across, with an `edge` that is `rim` points wide."""
    name = _SYMBOLS.get(symbol, _SYMBOLS["o"])[in_space]
    size = PIXELS * points * (0.5 if symbol == "." else 1)
    if name.endswith("-open") and not in_space:
        # A symbol that is all lines takes the colour of its face.
        face = face if to_rgba(face)[3] else edge
        rim = rim or 0.8
    elif rim and not to_rgba(face)[3] and name in ("circle", "square", "diamond"):
        name, face = f"{name}-open", edge
    if in_space:
        size *= _SIZES_IN_SPACE.get(name.removesuffix("-open"), 0.7)
    else:
        size *= _SIZES.get(name, 1)
    line = {"color": css(edge), "width": PIXELS * rim}
    return {"symbol": name, "size": size, "color": css(face), "line": line}


def trace_type(in_space: bool, many: bool = False) -> str:
    return "scatter3d" if in_space else "scattergl" if many else "scatter"


def key(label: str, group: str | None, in_space: bool, **look: Any) -> dict[str, Any]:
    """An entry in the legend, which draws nothing else."""
    nowhere = {axis: [None] for axis in "xyz"[: 2 + in_space]}
    entry = {"name": literal(label), "showlegend": True, "legendgroup": group, "hoverinfo": "skip"}
    return look | nowhere | entry | {"type": trace_type(in_space)}
