"""Legends, and where they go."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ..tables.groups import MISSING_LEVEL, Groups
from . import style
from .panel import Panel
from .wrapping import width_of

Keys = dict[tuple[str, str], Any]
"""Handles by kind and label. The labels of the kind "group" are users' text."""
_COUNT = re.compile(r"(?<!\d)(?<!\d\.)(?<!^-)\d+")
"""Digits that are neither decimals nor a negative number."""


def draw_legend(owner: Any, keys: Keys, title: Groups | str | None, **where: Any) -> Any:
    """The legend of an Axes or a Figure, if there is anything to explain."""
    if not keys:
        return None
    keys = _in_reading_order(keys)
    title = title.title if isinstance(title, Groups) else title
    options = {"frameon": False, "handlelength": 1.4, "handletextpad": 0.5, "columnspacing": 1.2}
    # Labels are set afterwards, because matplotlib hides those that start with an underscore.
    legend = owner.legend(
        list(keys.values()),
        ["key"] * len(keys),
        title=style.shorten(title, 28) if title else None,
        fontsize=style.TICK_SIZE,
        title_fontsize=style.TICK_SIZE,
        alignment="left",
        **options | where,
    )
    for text, label in zip(legend.get_texts(), _labels(keys), strict=True):
        text.set(text=label, **style.LITERAL)
    legend.get_title().set(fontweight="bold", **style.LITERAL)
    return legend


def reading_order(labels: list[str]) -> list[int]:
    """Positions that put "Group 2" before "Group 10". An order that the user chose is kept."""
    known = [label for label in labels if label != MISSING_LEVEL]
    if known != sorted(known):
        return list(range(len(labels)))
    keys = [(x == MISSING_LEVEL, _COUNT.sub(lambda found: found[0].zfill(20), x)) for x in labels]
    return sorted(range(len(labels)), key=keys.__getitem__)


def _in_reading_order(keys: Keys) -> Keys:
    groups = [key for key in keys if key[0] == "group"]
    ordered = (groups[i] for i in reading_order([label for _, label in groups]))
    return {key: keys[key] for key in (next(ordered) if x[0] == "group" else x for x in keys)}


def _labels(keys: Keys) -> list[str]:
    return [style.shorten(label) if kind == "group" else label for kind, label in keys]


def as_keys(handles: dict[str, Any]) -> Keys:
    return {("group", label): handle for label, handle in handles.items()}


def columns_in_height(count: int, height: float) -> int:
    """How many columns a legend needs to be no taller than `height` points."""
    return -(-count // max(1, int(height / 12.5 - 1)))


def columns_in_width(keys: Keys, width: float) -> int:
    """The most columns with which a legend is no wider than `width` points."""
    lines = [line for label in _labels(keys) for line in label.split("\n")]
    each = style.TICK_SIZE * (1.08 * max(map(width_of, lines), default=0) + 3.2)
    return max(1, min(len(keys), int(width / each)))


def inches(legend: Any) -> np.ndarray:
    """Its width and height."""
    if legend is None:
        return np.zeros(2)
    return np.divide(legend.get_window_extent().size, legend.figure.dpi)


def move_to_emptiest_corner(legend: Any, panel: Panel) -> None:
    """Matplotlib's own choice sees neither arrows nor density images."""
    ax = panel.ax
    width, height = np.divide(legend.get_window_extent().size, ax.bbox.size) + 0.04
    sample = panel.rows[:, :: panel.rows.shape[1] // 500 + 1]
    marks = np.concatenate([sample, *(panel.columns * t for t in np.linspace(0.6, 1.2, 7))], axis=1)
    x, y = ax.transLimits.transform(marks.T).T
    covered = {
        f"{vertical} {side}": np.count_nonzero(across & along)
        for vertical, along in (("upper", y > 1 - height), ("lower", y < height))
        for side, across in (("right", x > 1 - width), ("left", x < width))
    }
    legend.set_loc(min(covered, key=covered.__getitem__))
