"""One drawn Axes as one view of a page."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from matplotlib import cbook
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Text

from ...tables import InputError
from ...tables.errors import counted
from .. import style
from ..caption import Caption
from ..labels import Labels
from ..solid import Leader
from . import layout, looks, marks
from .document import Page, View
from .rows import MOST_IN_SVG, Placement, Rows

MOST_VIEWS = 120
_GROUP = style.of_group(0)[:-1]


def view_of(
    ax: Any,
    rows: Rows | None = None,
    placement: Placement | None = None,
    replaced: Collection[Artist] = (),
) -> tuple[View, list[Artist]]:
    """The view, and the artists that it lacks. The `rows` stand in for those `replaced`."""
    ax.get_figure(root=True).draw_without_rendering()
    in_space, skipped = ax.name == "3d", set(replaced)
    placers = [x for x in ax.get_children() if isinstance(x, Labels)]
    skipped.update(x.leaders for x in placers)
    layers, lacking, texts, caption = [], [], [], []
    for artist in _contents(ax):
        if artist in skipped or not artist.get_visible() or isinstance(artist, Labels | Leader):
            continue
        if isinstance(artist, Caption):
            caption += artist.paragraphs
        elif isinstance(artist, Text) and not _is_formula(artist):
            texts += [artist] * bool(artist.get_text())
        elif (traces := marks.traces_of(artist, ax)) is None:
            lacking.append(artist)
        else:
            group = label if (label := str(artist.get_label())).startswith(_GROUP) else None
            common = {"legendgroup": group, "showlegend": False, "hoverinfo": "skip"}
            layers += [(artist.get_zorder(), common | trace) for trace in traces]
    if rows is not None:
        # A crowd of points would hide the ellipses and regions that lie under a few.
        layers += [(1 if rows.are_many else 2, trace) for trace in rows.traces(in_space)]
    traces = _typed([trace for _, trace in sorted(layers, key=lambda x: x[0])], in_space)

    frame = layout.frame_of(ax)
    notes = _notes(ax, texts, placers)
    if rows is not None and placement is not None:
        _join_groups(notes, rows, placement)
    frame["annotations"] = [x for x in notes if "z" not in x]
    if in_space:
        frame["scene"]["annotations"] = [x for x in notes if "z" in x]
    return View(traces + _keys(ax, rows), frame, caption, placement=placement), lacking


def omission(lacking: list[Artist]) -> list[str]:
    counts = Counter(map(_noun_of, lacking))
    kinds = ", ".join(counted(count, name) for name, count in counts.items())
    return [f"In the figure but not on this page: {kinds}."] * bool(lacking)


def _noun_of(artist: Artist) -> str:
    return "formula" if isinstance(artist, Text) else type(artist).__name__


def choices(shown: tuple[int, ...], offered: list[int]) -> list[tuple[int, ...]]:
    """Every set of as many `offered` axes as are `shown`; that one keeps its order."""
    if (count := math.comb(len(offered), len(shown))) > MOST_VIEWS:
        raise InputError(
            f"{len(offered):,} axes make {count:,} views, and a page holds up to {MOST_VIEWS}. "
            "Give fewer axes."
        )
    each = itertools.combinations(offered, len(shown))
    return [shown if set(dims) == set(shown) else dims for dims in each]


def refuse_axes(axes: Any) -> None:
    if axes is not None:
        raise InputError("This figure belongs to its own axes, so its page offers no others.")


def plain_page(ax: Any) -> Page:
    """Of a figure that is not known to have rows: it can be zoomed or turned, and no more."""
    ax = ax[0] if isinstance(ax, list) and len(ax) == 1 else ax
    if not isinstance(ax, Axes) or _has_companions(ax):
        raise _no_page("it has several panels")
    if {ax.get_xscale(), ax.get_yscale()} != {"linear"}:
        raise _no_page("its scales are not linear")
    view, lacking = view_of(ax)
    if lacking:
        raise _no_page(f"a page cannot draw its {_noun_of(lacking[0])}")
    if len(ax.figure.axes) == 1:
        view.caption += [text.get_text() for text in ax.figure.texts]
    _group_by_color(view.traces)
    return Page("Figure", [view])


def _no_page(reason: str) -> InputError:
    return InputError(
        f"This figure has no interactive form, as {reason}. Save it as .png, .pdf or .svg."
    )


def _has_companions(ax: Axes) -> bool:
    """An inset, a second scale, or a colour bar."""
    twins = [x for x in ax.figure.axes if x.get_position().bounds == ax.get_position().bounds]
    return bool(ax.child_axes) or len(twins) > 1 or any(x.colorbar for x in ax.collections)


def _contents(ax: Any) -> Iterator[Artist]:
    for kind in ax.images, ax.patches, ax.lines, ax.collections, ax.texts, ax.tables, ax.artists:
        yield from kind


def _is_formula(text: Text) -> bool:
    return text.get_parse_math() and cbook.is_math_text(text.get_text())


def _typed(traces: list[marks.Trace], in_space: bool) -> list[marks.Trace]:
    """WebGL's canvas lies over all else, so what follows its first trace must be on it too."""
    many = False
    for trace in traces:
        is_crowd = trace.get("mode") == "markers" and len(trace.get("x", ())) > MOST_IN_SVG
        many = many or is_crowd or trace.get("type") == "scattergl"
        trace.setdefault("type", looks.trace_type(in_space, many))
    return traces


def _notes(ax: Any, texts: list[Text], placers: list[Labels]) -> list[dict[str, Any]]:
    anchors = {text: xy for x in placers for text, xy in zip(x.texts, x.anchors, strict=True)}
    ends = np.reshape([line[0] for x in placers for line in x.leaders.get_segments()], (-1, 2))
    starts = ax.transData.transform(ends)
    led = {
        text
        for text, xy in anchors.items()
        if (abs(starts - ax.transData.transform(xy)).max(axis=1) < 1e-3).any()
    }
    led.update(x.text for x in ax.artists if isinstance(x, Leader))
    return [layout.note_of(text, ax, anchors.get(text), text in led) for text in texts]


def _join_groups(notes: list[dict[str, Any]], rows: Rows, placement: Placement) -> None:
    """A row's label is hidden with its group."""
    points = placement.points(rows)
    slack = 1e-9 * abs(points).max()
    for note in notes:
        near = np.flatnonzero(abs(points[0] - note["x"]) <= slack)
        for i in near[abs(points[1, near] - note["y"]) <= slack][:50]:
            # A label may be cut short or folded, so only its start is compared.
            if note["text"].startswith(looks.literal(style.shorten(rows.names[i])[:4].rstrip())):
                group = rows.kinds[np.searchsorted(rows.starts, i, "right") - 1].group
                note["name"] = None if group is None else style.of_group(group)


def _keys(ax: Any, rows: Rows | None) -> list[marks.Trace]:
    in_space, legend = ax.name == "3d", ax.get_legend()
    if legend is None and len(ax.figure.axes) == 1:
        legend = next(iter(ax.figure.legends), None)
    keys = [] if rows is None else rows.keys(in_space)
    groups = Counter(key["name"] for key in keys)
    for handle, text in zip(legend.legend_handles, legend.texts, strict=True) if legend else ():
        entry = looks.key(text.get_text(), None, in_space, **marks.look_of(handle, in_space))
        if groups[entry["name"]]:
            groups[entry["name"]] -= 1
        else:
            keys.append(entry)
    return keys


def _group_by_color(traces: list[marks.Trace]) -> None:
    """A key that alone has its colour governs all that is drawn in it."""

    def color_of(trace: Any) -> tuple[str, ...]:
        look = trace.get("marker") or trace.get("line") or trace
        return tuple(re.findall(r"\d+", look["color"])[:3])

    keys = Counter(color_of(trace) for trace in traces if trace["showlegend"])
    for trace in traces:
        # Greys are shared with the frame's own lines.
        if keys[color := color_of(trace)] == 1 and len(set(color)) > 1:
            trace["legendgroup"] = style.of_group(list(keys).index(color))
