"""Figures after Friendly's talk "Elliptical Insights" (2017), from Galton to kissing ellipses.

Usage: python examples/ellipses.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jbiplot as jb
from jbiplot.plot import ellipsoids

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
rng = np.random.default_rng(1)
BLUE, ORANGE, GREEN, RED, INK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#1A1A1A"
SHADES = "#440154", "#31688E", "#21918C", "#7AD151"
LEGEND = {"fontsize": 7, "title_fontsize": 7, "frameon": False}


def panels(count, height=3.1):
    figure = Figure((3.3 * count, height), layout="constrained")
    return figure, figure.subplots(1, count)


def galton():
    """The regression lines join the points where the ellipses have upright and level tangents."""
    heights = jb.datasets.galton()
    ax = Figure((4.8, 4.4), layout="constrained").add_subplot()
    counts = heights.value_counts()
    ax.scatter(*np.transpose(counts.index.tolist()), 3 * counts, BLUE, alpha=0.35, linewidths=0)
    for level in 0.4, 0.68, 0.95:
        shape = jb.data_ellipsoid(heights, level)
        display = ellipsoids(shape, ax, color=BLUE, fill=0)
    lengths, directions = shape.principal_axes()
    lines = {
        "child on mid-parent": (shape.conjugate_axes()[0], RED),
        "mid-parent on child": (shape.conjugate_axes(shape.matrix[1])[0], GREEN),
        "major axis": (lengths[0] * directions[0], INK),
    }
    for label, (half, color) in lines.items():
        ax.plot(*(shape.center + np.outer([-1, 1], half)).T, color=color, linewidth=1, label=label)
    ax.set(
        xlabel="Height of the mid-parent (in)", ylabel="Height of the child (in)", aspect="equal"
    )
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), title="40%, 68% and 95% ellipses", **LEGEND)
    display.save(folder / "galton.png")


def outliers():
    """Two rows that neither column shows stand out on the smallest component."""
    x = rng.multivariate_normal([0, 0], [[1, -0.85], [-0.85, 1]], 100)
    found = jb.data_ellipsoid(np.vstack([x, [[2, 2], [-2, -2]]]))
    _, (left, right) = panels(2)
    found.plot(left, outliers=True)
    left.get_legend().remove()
    found.plot_smallest(right).save(folder / "smallest-component.png")

    stars = jb.datasets.stars()
    display = jb.data_ellipsoid(stars, robust=True).plot()
    ellipsoids(jb.data_ellipsoid(stars), display.ax, color=INK, fill=0, linestyle=":")
    display.ax.set_title("Dotted: classical", loc="right", fontsize=7)
    display.save(folder / "stars.png")


def measurement_error():
    """Error in stress drives its slope to 0, and that of coffee to its marginal one (simulated)."""
    stress = rng.normal(100, 45, 60)
    table = pd.DataFrame({"coffee": 0.75 * stress + rng.normal(0, 9, 60), "stress": stress})
    table["heart"] = 1.2 * stress - 0.4 * table.coffee + rng.normal(0, 8, 60)
    figure, (data, slopes) = panels(2)
    error = rng.standard_normal(60)
    for size, color in zip((0, 10, 20, 40), SHADES, strict=True):
        noisy = table.assign(stress=stress + size * error)
        ellipsoids(jb.data_ellipsoid(noisy, 0.68), data, ["stress", "heart"], color=color)
        region = jb.confidence_ellipsoid("heart ~ coffee + stress", noisy, kind="interval")
        region.plot(slopes, color=color)
        slopes.plot(*region.center, "o", color=color, markersize=3, label=size)
    marginal = jb.ridge(table[["coffee"]], table.heart, [0]).coef[0, 0]
    slopes.plot(marginal, 0, "x", color=INK, label="ignored")
    slopes.set(xlabel="Slope of coffee", ylabel="Slope of stress")
    slopes.legend(title="SD of the error in stress", **LEGEND)
    data.set_title("Data space: 68% ellipsoid's shadows", fontsize=8)
    slopes.set_title("Coefficient space: shadows are 95% intervals", fontsize=8)
    figure.savefig(folder / "measurement-error.png", dpi=300)


def kissing():
    """With equal covariances the locus is straight, as in LDA; with unequal ones it bends."""
    figure, axes = panels(3)
    one, other = np.array([[1, 0.5], [0.5, 1.5]]), np.array([[1.5, -0.6], [-0.6, 0.7]])
    longley = jb.datasets.longley()[["Employed", "Unemployed", "Population"]]
    ridge = jb.ridge(longley, "Employed", [0, 2, 8, 25, 80])
    families = {
        "Equal covariances (LDA)": (jb.Ellipsoid([-2, 2], one), jb.Ellipsoid([2, 6], one)),
        "Unequal covariances (QDA)": (jb.Ellipsoid([-2, 2], one), jb.Ellipsoid([2, 6], other)),
        "The ridge path": (ridge.ellipsoids()[0], jb.Ellipsoid([0, 0], np.eye(2))),
    }
    for ax, (title, pair) in zip(axes, families.items(), strict=True):
        locus = jb.osculation(*pair)
        kisses = jb.osculation(*pair, radii=locus.first.radius[[25, 50, 75]])
        kisses.first.plot(ax, color=BLUE, fill=0.04)
        kisses.second.plot(ax, color=ORANGE, fill=0.04)
        ax.plot(*locus.points.T, color=INK, linewidth=1, zorder=3)
        ax.plot(*kisses.points.T, "o", color=INK, markersize=3, zorder=3)
        ax.set_aspect("equal", adjustable="datalim")
        ax.set_title(title, fontsize=8)
    axes[2].plot(
        *ridge.scaled_coef.T, "x", color=RED, markersize=5, zorder=4, label="ridge estimates"
    )
    axes[2].legend(**LEGEND)
    figure.savefig(folder / "kissing.png", dpi=300)


for draw in galton, outliers, measurement_error, kissing:
    draw()
