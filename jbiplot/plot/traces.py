"""Ridge traces: each coefficient, and their precision, along the penalties."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from ..results import Ridge
from ..tables.arguments import choice, whole_number
from . import shapes, style
from .choices import known_options, longest
from .labels import Labels
from .page import Display

MOST_STEPS = 8
MOST_LINES = 500


def most_shrunk(fit: Ridge, count: int) -> np.ndarray:
    """The predictors whose coefficients vary most along the trace, in their own order."""
    moves = np.ptp(fit.scaled_coef, axis=0) + 1e-9 * abs(fit.scaled_coef).max(axis=0)
    return longest(moves[None], count)


@known_options
def ridge_trace(fit: Ridge, ax: Any = None, against: str = "penalty", *, named: int = 8) -> Display:
    """Draw each scaled coefficient as it shrinks. The `named` that change most are in colour."""
    by_df = choice(against, "against", ("penalty", "df")) == "df"
    chosen = most_shrunk(fit, whole_number(named, "named", 0))
    style.check_groups(chosen, "named coefficients")
    order = np.argsort(fit.penalties)
    x, coef = (fit.df if by_df else fit.penalties)[order], fit.scaled_coef[order]
    xlabel = "Degrees of freedom" if by_df else "Penalty"
    ax = shapes.frame(ax, [xlabel, "Scaled coefficient" if fit.scaled else "Coefficient"], (5, 3.4))
    if not by_df:
        _scale_penalties(ax, x)
    ax.axhline(0, color=style.GUIDE, linewidth=0.5)

    rest = np.setdiff1d(most_shrunk(fit, MOST_LINES), chosen)
    ax.plot(x, coef[:, rest], color=style.MISSING, linewidth=0.4)
    keys, titles = {}, shapes.titles_of(fit.column_names, chosen.tolist())
    look = {"markersize": 3.5, "markevery": max(1, len(x) // 8), "linewidth": 1.1}
    for i, (j, title) in enumerate(zip(chosen, titles, strict=True)):
        color, marker = style.group_style(i)
        (keys[title],) = ax.plot(x, coef[:, j], color=color, marker=marker, **look)
    if others := coef.shape[1] - len(chosen):
        label = f"{len(rest):,} of " * (len(rest) < others) + f"{others:,} others"
        keys[label] = Line2D([], [], color=style.MISSING, linewidth=0.6)
    if len(x) > 1:
        keys |= _mark_rules(ax, fit, by_df)
    ax.margins(x=0.02)
    shapes.legend_beside(ax, keys, handlelength=2)
    return Display(ax)


def _scale_penalties(ax: Any, penalties: np.ndarray) -> None:
    positive = penalties[penalties > 0]
    if not len(positive) or positive.max() <= 100 * positive.min():
        return
    if penalties.all():
        ax.set_xscale("log")
    else:
        # Least squares lies on a short linear stretch to the left of the logarithmic scale.
        ax.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(positive.min())), linscale=0.8)


def _mark_rules(ax: Any, fit: Ridge, by_df: bool) -> dict[str, Any]:
    """A line at the penalty that each rule chooses, if that is in range. Returns their keys."""
    rules = {"least GCV": fit.penalties[fit.best()]}
    rules |= {"Hoerl–Kennard–Baldwin": fit.hkb or np.nan, "Lawless–Wang": fit.lw or np.nan}
    keys = {}
    for (name, at), dashes in zip(rules.items(), style.DASHES, strict=False):
        if fit.penalties.min() <= at <= fit.penalties.max():
            if by_df:
                (at,) = fit.parts.inverses(np.array([at])) @ np.square(fit.singular_values)
            keys[name] = ax.axvline(at, color=style.SOFT_INK, linewidth=0.7, linestyle=dashes)
    return keys


def ridge_precision(fit: Ridge, ax: Any = None, size: str = "log_det") -> Display:
    """Draw what shrinking the coefficients gains in precision."""
    titles = {"log_det": "Log determinant", "trace": "Trace", "max_eig": "Largest eigenvalue"}
    y = getattr(fit.precision, choice(size, "size", titles))
    x = 100 * (1 - fit.precision.norm_beta)
    order, best = np.argsort(fit.penalties, kind="stable"), fit.best()
    shown = order
    if len(order) > MOST_STEPS:
        evenly = abs(x - np.linspace(0, 0.95 * x.max(), 6)[:, None]).argmin(axis=1)
        shown = np.union1d(evenly, [best])
    shown = shown[np.isfinite(y[shown])]

    xlabel = "Shrinkage of the coefficients' length (%)"
    ax = shapes.frame(ax, [xlabel, f"{titles[size]} of their covariance"], (4.4, 3.3))
    ax.plot(x[order], y[order], color=style.COLORS[0], linewidth=1)
    ax.scatter(x[shown], y[shown], 12, style.COLORS[0], linewidths=0, zorder=3)
    style.ring(ax, x[best], y[best])
    ax.margins(0.1)
    labels, xy = Labels(ax), np.array([x, y])
    labels.outlines.append(xy.T[order[np.isfinite(y[order])]])
    named = shown[shown != best]
    labels.add(xy[:, named], [f"{k:.3g}" for k in fit.penalties[named]], False, **style.NOTE)
    shapes.note(ax, f"Numbers are penalties. Ringed: {fit.penalties[best]:.3g}, of the least GCV.")
    return Display(ax)
