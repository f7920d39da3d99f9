"""Colours, shapes and type sizes. They are set on artists, never in matplotlib's settings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import MaxNLocator

from ..tables import InputError
from .wrapping import shorten as shorten
from .wrapping import wrap

# Okabe and Ito's palette without its faint yellow. Shapes differ too, for print in grey.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#7F7F7F")
MARKERS = ("o", "^", "s", "D", "v", "P", "X")
DASHES: tuple[Any, ...] = (
    "-",
    (0, (5, 1.5)),
    (0, (1, 1.7)),
    (0, (4, 1.2, 1, 1.2)),
    (0, (8, 2, 2, 2)),
)
MOST_GROUPS = len(COLORS) * len(MARKERS)

INK, SOFT_INK, GUIDE, MISSING = "#1A1A1A", "#4D4D4D", "#D9D9D9", "#B3B3B3"
SUPPLEMENTARY, REGION, COLUMN = "#882255", "#5B4B8A", "#B84A00"

AXIS_SIZE, TICK_SIZE, LABEL_SIZE, SMALL_SIZE, CROWDED_SIZE = 9, 8, 8, 7, 6.5

BACKING = {"facecolor": "white", "alpha": 0.65, "linewidth": 0, "pad": 0.3}
"""Behind a label that lines may cross."""

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Users' text is drawn as typed: a dollar sign starts no formula."""

NOTE: dict[str, Any] = {"fontsize": SMALL_SIZE, "color": SOFT_INK, **LITERAL}

_HINTING = 1.08
"""Type is up to so much wider when it is fitted to coarse pixels."""


def group_style(index: int) -> tuple[str, str]:
    return COLORS[index % len(COLORS)], MARKERS[index % len(MARKERS)]


def of_group(index: int) -> str:
    """The label of an artist that a page hides with that group. Legends ignore it."""
    return f"_group {index}"


def darker(color: Any, share: float = 0.65) -> tuple[float, ...]:
    """For type and thin lines, in which the palette's light colours are hard to see."""
    return tuple(share * x for x in to_rgb(color))


def dots(count: int, marker: str = "o", small: bool = False) -> dict[str, Any]:
    """The options of `scatter` for a figure with `count` points. All shapes look equally large."""
    root = np.sqrt(max(count, 1))
    area = np.clip(230 / root, 2.5, 21) * {"o": 1, "s": 0.8, "D": 0.75}.get(marker, 1.25)
    return {
        "s": area / 2 if small else area,
        "marker": marker,
        "alpha": float(np.clip(18 / root, 0.35, 0.9)),
        "linewidths": 0,
        "rasterized": count > 10_000,
    }


def point_label_size(count: int) -> float:
    return SMALL_SIZE + 0.5 if count <= 25 else CROWDED_SIZE


def quoted(names: Sequence[Any], most: int = 6) -> str:
    """'a', 'b' and 3 more. Unlike a message's list, it shortens names and escapes nothing."""
    shown = ", ".join(f"'{shorten(name, 24)}'" for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def check_groups(labels: Any, noun: str = "groups") -> None:
    if len(labels) > MOST_GROUPS:
        raise InputError(f"At most {MOST_GROUPS} {noun} can be told apart in a figure.")


def wrapped_note(text: str, width: float) -> str:
    """In lines of up to `width` points."""
    return wrap(text, width / SMALL_SIZE / _HINTING)


def footnote(figure: Any, text: str) -> None:
    """One caption under all the panels."""
    width = figure.bbox.width * 72 / figure.dpi
    figure.supxlabel(wrapped_note(text, width - 12), x=6 / width, ha="left", **NOTE)


def dress(ax: Axes, xlabel: str, ylabel: str, small: bool = False) -> None:
    size, tick_size = (SMALL_SIZE + 0.5, SMALL_SIZE) if small else (AXIS_SIZE, TICK_SIZE)
    ax.set_xlabel(xlabel, fontsize=size, labelpad=3, **LITERAL)
    ax.set_ylabel(ylabel, fontsize=size, labelpad=3, **LITERAL)
    ax.tick_params(labelsize=tick_size, length=3, width=0.6, pad=2)
    for spine in ax.spines.values():
        spine.set_linewidth(0.6)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(4 if small else "auto", steps=[1, 2, 5, 10]))
        axis.get_offset_text().set_fontsize(SMALL_SIZE)


def guides(ax: Axes) -> list[Any]:
    """Faint lines through the origin."""
    return [line(0, color=GUIDE, linewidth=0.5, zorder=0.5) for line in (ax.axhline, ax.axvline)]


def ring(ax: Axes, x: float, y: float) -> Any:
    """Marks the chosen point of a curve."""
    return ax.scatter(x, y, 85, facecolors="none", edgecolors=COLORS[5], linewidths=1.2, zorder=3)


def arrows(ax: Axes, tips: Any, color: str, width: float = 0.7, starts: Any = None) -> Any:
    """Vectors `tips` (2, m) from the origin or from `starts`, with shafts `width` points wide."""
    in_data_units: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}
    head: dict[str, Any] = {"headwidth": 5, "headlength": 7, "headaxislength": 6}
    shaft: dict[str, Any] = {"color": color, "units": "inches", "width": width / 72, "zorder": 4}
    return ax.quiver(
        *(0 * tips if starts is None else starts), *tips, **shaft, **in_data_units, **head
    )
