"""Projection pursuit's diagnostics and line-up."""

from __future__ import annotations

import numpy as np

from ..inference.lineups import PursuitTest
from ..results.sphered import Pursuit
from . import shapes, style
from .page import Display, new_figure


def pursuit_diagnostics(found: Pursuit) -> Display:
    figure = new_figure((8.4, 2.8), "constrained")
    climbs, ordered, cosines = axes = list(figure.subplots(1, 3))
    style.dress(climbs, "Step", found.index)
    climbs.plot(found.traces[1:300].T, color=style.COLORS[0], linewidth=0.4, alpha=0.4)
    climbs.plot(found.traces[0], color=style.COLUMN, linewidth=1.1)
    climbs.set_xlim(0, 1.2 * np.quantile((found.traces == found.traces).sum(axis=1), 0.75))
    low, high = (
        np.nanquantile(found.traces, [0, 1])
        if found.index != "kurtosis-min"
        else (found.values[0], np.quantile(found.traces[:, 0], 0.9))
    )
    climbs.set_ylim(low - 0.05 * (high - low) - 1e-9, high + 0.05 * (high - low) + 1e-9)
    style.dress(ordered, "Solution, best first", found.index)
    ordered.scatter(np.arange(len(found.values)), found.values, 7, style.COLORS[0], linewidths=0)
    style.dress(cosines, "Solution", "Solution")
    bar = figure.colorbar(
        cosines.imshow(found.cosines, cmap="Blues", vmin=0, vmax=1, interpolation="nearest"),
        shrink=0.85,
    )
    bar.ax.tick_params(labelsize=style.SMALL_SIZE)
    for ax, title in zip(
        axes,
        ("Convergence; the best in red", "Ordered values", "Cosines between solutions"),
        strict=True,
    ):
        shapes.note(ax, title)
    return Display(axes)


def line_up(found: PursuitTest) -> Display:
    count, reach = len(found.views), 1.05 * abs(found.views).max()
    figure = new_figure((7, 1.45 * -(-count // 5) + 0.3), "constrained")
    axes = [figure.add_subplot(-(-count // 5), 5, i + 1) for i in range(count)]
    for number, (ax, view) in enumerate(zip(axes, found.views, strict=True), 1):
        if view.shape[1] == 1:
            ax.hist(
                view[:, 0],
                bins=24,
                range=(-reach, reach),
                color=style.COLORS[0],
                histtype="stepfilled",
            )
        else:
            ax.scatter(
                view[:, 0],
                view[:, 1],
                np.clip(45 / np.sqrt(len(view)), 1, 6),
                style.COLORS[0],
                linewidths=0,
            )
            ax.set(ylim=(-reach, reach), aspect="equal")
        ax.set(xlim=(-reach, reach), xticks=[], yticks=[])
        ax.set_title(str(number), fontsize=style.SMALL_SIZE, pad=2)
        for spine in ax.spines.values():
            spine.set(linewidth=0.5, color=style.MISSING)
    note = f"One panel is the data's best projection by {found.index}; "
    note += "the others are those of normal noise."
    style.footnote(figure, note)
    return Display(axes)
