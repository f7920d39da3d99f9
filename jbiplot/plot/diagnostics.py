"""Figures about a fit: the choice of its rank, and the cells that a robust fit distrusted."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from ..results import Biplot
from ..results.incomplete import robust_weighting
from . import style
from .page import Display, checked_axes, new_figure

if TYPE_CHECKING:
    from ..inference import RankChoice

_MOST_NAMES, _MOST_PIXELS = 60, 400


def rank_errors(choice: RankChoice, ax: Any = None) -> Display:
    ax = new_figure((3.5, 2.6), "constrained").add_subplot() if ax is None else checked_axes(ax)
    look: dict[str, Any] = {
        "color": style.COLORS[0],
        "linewidth": 1,
        "markersize": 3.5,
        "capsize": 2,
    }
    ax.errorbar(choice.ranks, choice.errors, choice.standard_errors, marker="o", **look)
    ring: dict[str, Any] = {"facecolors": "none", "edgecolors": style.COLORS[5], "linewidths": 1.2}
    ax.scatter(choice.rank, choice.errors[choice.rank], 90, zorder=3, **ring)
    style.dress(ax, "Rank", "Held-out mean squared error")
    if 0 < choice.errors.min() < choice.errors.max() / 20:
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    ax.spines[["top", "right"]].set_visible(False)
    note = "Ringed: the lowest rank within one\nstandard error of the best"
    ax.set_title(note, loc="right", fontsize=style.SMALL_SIZE, color=style.SOFT_INK)
    return Display(ax)


def weight_map(fit: Biplot, ax: Any = None) -> Display:
    """Each cell's robust weight times its row's. Where cells share a pixel, their mean shows."""
    cells, rows = robust_weighting(fit)
    weights, (n, p) = cells * rows[:, None], cells.shape
    for axis, size in enumerate((n, p)):
        starts = np.arange(0, size, -(-size // _MOST_PIXELS))
        weights = np.add.reduceat(weights, starts, axis) / np.expand_dims(
            np.diff([*starts, size]), 1 - axis
        )
    size = np.clip(2.4 + 0.17 * p, 3.5, 7), np.clip(1.3 + 0.11 * n, 3, 8) if n <= _MOST_NAMES else 5
    ax = new_figure(size, "constrained").add_subplot() if ax is None else checked_axes(ax)
    extent = -0.5, p - 0.5, n - 0.5, -0.5
    image = ax.imshow(
        weights, "Blues_r", vmin=0, vmax=1, aspect="auto", interpolation="none", extent=extent
    )
    style.dress(ax, "Column", "Row")
    for side, names, turn in (ax.xaxis, fit.column_names, 90), (ax.yaxis, fit.row_names, 0):
        side.set_major_locator(MaxNLocator("auto", integer=True))
        if len(names) <= _MOST_NAMES and not isinstance(names, range):
            labels = [style.shorten(name, 24) for name in names]
            side.set_ticks(
                range(len(names)),
                labels,
                rotation=turn,
                fontsize=style.SMALL_SIZE - 0.5,
                **style.LITERAL,
            )
            side.set_label_text("")
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.6)
    bar.set_label("Robust weight", fontsize=style.AXIS_SIZE)
    bar.ax.tick_params(labelsize=style.TICK_SIZE)
    return Display(ax)
