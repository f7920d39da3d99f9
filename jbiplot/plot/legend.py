"""The legend of a biplot."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..tables.groups import Groups
from . import style
from .panel import Panel


def draw_legend(
    owner: Any, keys: dict[tuple[str, str], Any], groups: Groups | None, **where: Any
) -> Any:
    """The legend of an Axes or a Figure, if there is anything to explain."""
    if not keys:
        return None
    options = {
        "frameon": False,
        "handlelength": 1.4,
        "handletextpad": 0.5,
        "columnspacing": 1.2,
    } | where
    # Labels are set afterwards, because matplotlib hides those that start with an underscore.
    legend = owner.legend(
        list(keys.values()),
        ["key"] * len(keys),
        title=style.shorten(groups.title, 24) if groups and groups.title else None,
        fontsize=style.TICK_SIZE,
        title_fontsize=style.TICK_SIZE,
        alignment="left",
        **options,
    )
    for text, (kind, label) in zip(legend.get_texts(), keys, strict=True):
        text.set(text=style.shorten(label) if kind == "group" else label, **style.LITERAL)
    legend.get_title().set(fontweight="bold", **style.LITERAL)
    return legend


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
