"""Figures about a fit: the choice of its rank, and the cells that a robust fit distrusted."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from ..results import Biplot
from ..results.incomplete import robust_weighting
from . import shapes, style
from .choices import even_sample
from .page import Display, checked_axes, new_figure

if TYPE_CHECKING:
    from ..inference import RankChoice

_MOST_NAMES, _MOST_PIXELS = 60, 400


def rank_errors(choice: RankChoice, ax: Any = None) -> Display:
    ax = shapes.frame(ax, ["Rank", "Held-out mean squared error"], (3.6, 2.9))
    look: dict[str, Any] = {"marker": "o", "markersize": 3.5, "linewidth": 1, "capsize": 2}
    ax.errorbar(choice.ranks, choice.errors, choice.standard_errors, color=style.COLORS[0], **look)
    style.ring(ax, choice.rank, choice.errors[choice.rank])
    ax.margins(0.08)
    if 0 < choice.errors.min() < choice.errors.max() / 20:
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    ax.spines[["top", "right"]].set_visible(False)
    whiskers = "Whiskers: the standard error of the excess over the best."
    shapes.note(ax, f"{whiskers} Ringed: the lowest rank within it.")
    return Display(ax)


def weight_map(fit: Biplot, ax: Any = None) -> Display:
    """Each cell's robust weight times its row's. Where cells share a pixel, their mean shows."""
    cells, rows = robust_weighting(fit)
    n, p = cells.shape
    weights = _block_means(_block_means(cells.T).T * rows[:, None])
    height = np.clip(1.3 + 0.11 * n, 3, 8) if n <= _MOST_NAMES else 5
    size = np.clip(2.4 + 0.17 * p, 3.5, 7) + 0.8 * (n <= _MOST_NAMES), height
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
            look = {"rotation": turn, "fontsize": style.CROWDED_SIZE, **style.LITERAL}
            side.set_ticks(range(len(names)), labels, **look)
            side.set_label_text("")
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.6)
    bar.set_label("Robust weight", fontsize=style.AXIS_SIZE)
    bar.ax.tick_params(labelsize=style.TICK_SIZE)
    return Display(ax)


def _block_means(values: np.ndarray) -> np.ndarray:
    """Of runs of rows, so that there is a pixel for each."""
    starts = even_sample(len(values), _MOST_PIXELS)
    return np.add.reduceat(values, starts) / np.diff(starts, append=len(values))[:, None]
