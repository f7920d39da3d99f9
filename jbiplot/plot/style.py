"""Colours, shapes and type sizes. They are set on artists, never in matplotlib's settings."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..tables import InputError

# Okabe and Ito's palette without its faint yellow. Shapes differ too, for print in grey.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#7F7F7F")
MARKERS = ("o", "^", "s", "D", "v", "P", "X")
MOST_GROUPS = len(COLORS) * len(MARKERS)

INK, SOFT_INK, GUIDE, MISSING = "#1A1A1A", "#4D4D4D", "#D9D9D9", "#B3B3B3"
SUPPLEMENTARY, REGION, COLUMN = "#882255", "#5B4B8A", "#B84A00"

AXIS_SIZE, TICK_SIZE, LABEL_SIZE, SMALL_SIZE = 9, 8, 8, 7

BACKING = {"facecolor": "white", "alpha": 0.65, "linewidth": 0, "pad": 0.3}
"""Behind a label that lines may cross."""

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Users' text is drawn as typed: a dollar sign starts no formula."""


def group_style(index: int) -> tuple[str, str]:
    return COLORS[index % len(COLORS)], MARKERS[index % len(MARKERS)]


def shorten(text: Any, most: int = 36) -> str:
    """One line, cut in the middle so that names with a common start still differ."""
    text = " ".join(str(text).split())
    return text if len(text) <= most else f"{text[: most - 12]}…{text[-11:]}"


def check_groups(labels: Any, noun: str = "groups") -> None:
    if len(labels) > MOST_GROUPS:
        raise InputError(f"At most {MOST_GROUPS} {noun} can be told apart in a figure.")


def footnote(figure: Any, text: str) -> None:
    """One caption under all the panels."""
    figure.supxlabel(text, fontsize=SMALL_SIZE, color=SOFT_INK, wrap=True, **LITERAL)


def dress(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set_xlabel(xlabel, fontsize=AXIS_SIZE, labelpad=3, **LITERAL)
    ax.set_ylabel(ylabel, fontsize=AXIS_SIZE, labelpad=3, **LITERAL)
    ax.tick_params(labelsize=TICK_SIZE, length=3, width=0.6, pad=2)
    for spine in ax.spines.values():
        spine.set_linewidth(0.6)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
        axis.get_offset_text().set_fontsize(SMALL_SIZE)


def arrows(ax: Axes, tips: Any, color: str, width: float = 0.7, starts: Any = None) -> Any:
    """Vectors `tips` (2, m) from the origin or from `starts`, with shafts `width` points wide."""
    in_data_units: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}
    head: dict[str, Any] = {"headwidth": 5, "headlength": 7, "headaxislength": 6}
    shaft: dict[str, Any] = {"color": color, "units": "inches", "width": width / 72, "zorder": 4}
    return ax.quiver(
        *(0 * tips if starts is None else starts), *tips, **shaft, **in_data_units, **head
    )
