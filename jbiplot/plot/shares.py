"""The scree plot."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from ..methods import Rows, refit
from ..results import Biplot
from ..tables.arguments import whole_number
from . import shapes, style
from .page import Display

if TYPE_CHECKING:
    from ..inference import AxisTest, Bootstrap


class ScreeDisplay(Display):
    """A drawn scree plot. `explained` holds the shares shown, and `bars` their artists.

    `marks` are those of any intervals or thresholds.
    """

    def __init__(self, ax: Any, explained: np.ndarray, bars: Any) -> None:
        super().__init__(ax)
        self.explained, self.bars = explained, bars
        self.marks: Any = None


def scree(fit: Biplot, ax: Any = None, axes: int = 10) -> ScreeDisplay:
    """Draw each principal axis's share of the total. A stack shows medians and their 10-90% range.

    Shares past the fit's rank come from a second fit of its data. A loaded fit has just one more,
    and so has a weighted one, whose ranks are not nested.
    """
    explained = _shares(fit, whole_number(axes, "axes"))
    low, middle, high = np.quantile(np.atleast_2d(explained), [0.1, 0.5, 0.9], axis=0)
    spread = f" Medians and 10–90% ranges of {len(fit):,} tables." if fit.is_stack else ""
    display = _bars(ax, explained, middle, high, fit.rank, _held(fit) + spread)
    if fit.is_stack:
        display.ax.vlines(np.arange(len(low)) + 1, low, high, color=style.INK, linewidth=0.8)
    return display


def scree_intervals(
    boot: Bootstrap, ax: Any = None, axes: int = 10, level: float = 0.95
) -> ScreeDisplay:
    """The scree plot of a bootstrap's fit, with an interval for each fitted principal axis."""
    explained = _shares(boot.fit, whole_number(axes, "axes"))
    principal = replace(boot, fit=replace(boot.fit, rotation=None))
    low, high = (end[: len(explained)] for end in principal.interval("explained", level))
    tops = np.maximum(explained, np.pad(high, (0, len(explained) - len(high))))
    kind = "jackknife" if boot.scheme.name == "jackknife" else "bootstrap"
    note = f"{_held(boot.fit)} Whiskers: {100 * level:g}% {kind} intervals."
    display = _bars(ax, explained, explained, tops, boot.fit.rank, note)
    look: dict[str, Any] = {"color": style.INK, "elinewidth": 0.8, "capsize": 2, "capthick": 0.8}
    places = np.arange(len(low)) + 1
    display.marks = display.ax.errorbar(places, low, [0 * low, high - low], fmt="none", **look)
    return display


def scree_thresholds(test: AxisTest, ax: Any = None) -> ScreeDisplay:
    """The shares of a test of the axes, and the thresholds that independent columns set."""
    explained, limits = test.explained, test.thresholds
    note = f"Dark: axes that stand out. Line: the {100 * test.level:g}% point of {test.words}."
    display = _bars(ax, explained, explained, np.maximum(explained, limits), test.rank, note, False)
    look: dict[str, Any] = {"color": style.COLORS[5], "linewidth": 1, "markersize": 2.5}
    (display.marks,) = display.ax.plot(np.arange(len(limits)) + 1, limits, "o-", **look)
    return display


def _held(fit: Biplot) -> str:
    return f"Dark: {np.median(fit.quality.overall):.1%} in the rank-{fit.rank} fit."


def _bars(
    ax: Any,
    explained: np.ndarray,
    heights: np.ndarray,
    tops: np.ndarray,
    rank: int,
    note: str,
    labelled: bool = True,
) -> ScreeDisplay:
    """Bars of which the first `rank` are blue. Their values are written above `tops`."""
    ax = shapes.frame(ax, ["Principal axis", "Share of the total (%)"], (3.6, 2.8))
    numbers = np.arange(1, len(heights) + 1)
    colors = np.where(numbers <= rank, style.COLORS[0], style.MISSING)
    bars = ax.bar(numbers, heights, 0.72, color=colors, linewidth=0)
    if labelled and len(numbers) <= 12:
        for number, share, top in zip(numbers, heights, tops, strict=True):
            ax.annotate(
                f"{100 * share:.1f}",
                (number, top),
                (0, 2.5),
                textcoords="offset points",
                ha="center",
                **style.NOTE,
            )
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}")
    ax.set(xlim=(0.4, len(numbers) + 0.6), ylim=(0, 1.1 * tops.max() or 1))
    ax.spines[["top", "right"]].set_visible(False)
    shapes.note(ax, note)
    return ScreeDisplay(ax, explained, bars)


def _shares(fit: Biplot, count: int) -> np.ndarray:
    s = fit.singular_values
    if count > fit.rank and np.any(fit.spectrum.next_singular_value):
        # Optimal scaling and factors are chosen for their rank, so their fits are not nested.
        is_nested = fit.weighting is None and fit.method not in ("nonlinear_pca", "factor_analysis")
        if fit.source is None or not is_nested:
            s = np.concatenate([s, np.asarray(fit.spectrum.next_singular_value)[..., None]], -1)
        else:
            rows = Rows(fit.check_data(), None, fit.row_weights, fit.source.extra)
            found = refit(fit, rows, fit.source.alone, count)
            s = found.singular_values
            if fit.column_weights is not None and not fit.is_stack:
                s = s[~found.spectrum.null]
    return fit.share_of(np.square(s[..., :count]))
