"""The scree plot."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from ..methods import refit
from ..results import Biplot
from ..tables.arguments import whole_number
from . import style
from .page import Display, checked_axes, new_figure


class ScreeDisplay(Display):
    """A drawn scree plot. `explained` holds the shares shown, and `bars` their artists."""

    def __init__(self, ax: Any, explained: np.ndarray, bars: Any) -> None:
        super().__init__(ax)
        self.explained, self.bars = explained, bars


def scree(fit: Biplot, ax: Any = None, axes: int = 10) -> ScreeDisplay:
    """Draw each principal axis's share of the total. A stack shows medians and their 10-90% range.

    Shares past the fit's rank come from a second fit of its data. A loaded fit has just one more,
    and so has a weighted one, whose ranks are not nested.
    """
    explained = _shares(fit, whole_number(axes, "axes"))
    ax = new_figure((3.5, 2.6), "constrained").add_subplot() if ax is None else checked_axes(ax)
    low, middle, high = np.quantile(np.atleast_2d(explained), [0.1, 0.5, 0.9], axis=0)
    numbers = np.arange(1, len(middle) + 1)
    colors = np.where(numbers <= fit.rank, style.COLORS[0], style.MISSING)
    bars = ax.bar(numbers, middle, 0.72, color=colors, linewidth=0)
    if fit.is_stack:
        ax.vlines(numbers, low, high, color=style.INK, linewidth=0.8)
    if len(numbers) <= 12:
        for number, share, top in zip(numbers, middle, high, strict=True):
            ax.annotate(
                f"{100 * share:.1f}",
                (number, top),
                (0, 2),
                textcoords="offset points",
                ha="center",
                fontsize=style.SMALL_SIZE,
                color=style.SOFT_INK,
            )
    style.dress(ax, "Principal axis", "Share of the total (%)")
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}")
    ax.set(xlim=(0.4, len(numbers) + 0.6), ylim=(0, 1.1 * high.max() or 1))
    ax.spines[["top", "right"]].set_visible(False)
    held = f"Blue: {np.median(fit.quality.overall):.1%} in the rank-{fit.rank} fit"
    spread = f"\nMedians and 10–90% ranges of {len(fit):,} tables" if fit.is_stack else ""
    ax.set_title(held + spread, loc="right", fontsize=style.SMALL_SIZE, color=style.SOFT_INK)
    return ScreeDisplay(ax, explained, bars)


def _shares(fit: Biplot, count: int) -> np.ndarray:
    s = fit.singular_values
    if count > fit.rank and np.any(fit.spectrum.next_singular_value):
        if fit.source is None or fit.weighting is not None:
            s = np.concatenate([s, np.asarray(fit.spectrum.next_singular_value)[..., None]], -1)
        else:
            data, how = fit.check_data(), fit.source.how
            s = refit(fit, data, None, fit.row_weights, rank=count, **how).singular_values
    return fit.share_of(np.square(s[..., :count]))
