"""Canonical space: scores, HE plots and structure vectors."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.patches import Circle

from ..results import CanonicalCorrelation
from ..results.radii import f_radius, group_ellipses
from ..results.variates import CanonicalTerm
from ..tables import InputError
from ..tables.align import dimensions_of
from ..tables.arguments import probability
from ..tables.groups import Groups
from ..tables.table import pick
from . import shapes, style
from .hypotheses import Tests
from .labels import Labels
from .page import Display
from .shapes import ShapeDisplay

MOST_POINTS = 20_000
MOST_ARROWS = 20


class _Space:
    """Some canonical axes, in a frame."""

    def __init__(self, found: CanonicalTerm, ax: Any, dims: Any, most: int, rows: int) -> None:
        self.dims = dimensions_of(slice(2) if dims is None else dims, range(len(found.eigenvalues)))
        if len(self.dims) > most:
            raise InputError(f"This figure takes up to {most} dims.")
        titles = [f"Can{k + 1} ({found.explained[k]:.1%})" for k in self.dims]
        structure = found.structure[:, self.dims].T
        chosen = np.sort(
            np.argsort(-np.linalg.norm(structure, axis=0), kind="stable")[:MOST_ARROWS]
        )
        self.structure, self.names = structure[:, chosen], pick(found.model.response_names, chosen)
        self.some = f", the longest {len(chosen)} of {structure.shape[1]:,}" * (
            len(chosen) < structure.shape[1]
        )
        self.is_own = ax is None
        self.is_line = len(self.dims) == 1
        size = (5.2, 1.3 + 0.27 * (rows + len(chosen))) if self.is_line else (5.8, 4.2)
        self.ax = shapes.frame(ax, [*titles, ""] if self.is_line else titles, size)

    def draw_structure(self, reach: float, labels: Labels | None, above: Any = ()) -> str:
        """Returns what the arrows mean. On a line, they come after rows with the names `above`."""
        ax, longest = self.ax, np.linalg.norm(self.structure, axis=0).max()
        factor = float(f"{0.85 * reach / longest:.2g}") or 1.0
        tips, look = self.structure * factor, {"fontsize": style.LABEL_SIZE, "color": style.INK}
        if self.is_line:
            places = np.r_[np.arange(len(above)), len(above) + 0.5 + np.arange(len(self.names))]
            starts = np.array([0 * tips[0], places[len(above) :]])
            style.arrows(ax, np.array([tips[0], 0 * tips[0]]), style.INK, starts=starts)
            ax.update_datalim(np.column_stack([tips[0], starts[1]]))
            ax.autoscale_view()
            ax.set_yticks(
                places, [style.shorten(x, 24) for x in (*above, *self.names)], **style.LITERAL
            )
            ax.tick_params(axis="y", length=0)
            ax.set_ylim(places[-1] + 0.6, -0.6)
            ax.axvline(0, color=style.GUIDE, linewidth=0.5, zorder=0.5)
            ax.axhline(len(above) - 0.25, color=style.GUIDE, linewidth=0.5)
        elif labels is None:
            for tip in tips.T:
                ax.plot(*np.array([0 * tip, tip]).T, color=style.INK, linewidth=0.7, zorder=50)
            shapes.name_in_space(ax, tips, self.names, **look)
            ax.set_aspect("equal", adjustable="datalim")
        else:
            style.arrows(ax, tips, style.INK)
            labels.add(tips, self.names, True, bbox=style.BACKING, **look)
            ax.update_datalim(1.35 * tips.T)
            shapes.guides(ax)
            ax.margins(0.06)
            if self.is_own:
                ax.figure.set_figheight(
                    np.clip(1 + 4 * ax.dataLim.height / ax.dataLim.width, 3, 4.8)
                )
        return f"Arrows: correlations with the axes × {factor:g}{self.some}."


def canonical_scores(
    found: CanonicalTerm, ax: Any = None, dims: Any = None, *, level: float = 0.68
) -> ShapeDisplay:
    """Draw the scores on one or two `dims`, with each group's mean and data ellipse at `level`."""
    n, level, groups = len(found.scores), probability(level, "level"), found.groups
    if groups is None or len(groups.labels) > style.MOST_GROUPS:
        groups = Groups(np.zeros(n, np.intp), ["rows"])
    space = _Space(found, ax, dims, 2, len(groups.labels))
    ax, xy, weights = space.ax, found.scores[:, space.dims].T, found.model.rows.weights
    rows, drawn, keys = np.arange(0, n, -(-n // MOST_POINTS)), [], {}
    line = np.vstack([xy, np.random.default_rng(0).uniform(-0.22, 0.22, n) + groups.codes])
    xy = line if space.is_line else xy
    outlines, exists = group_ellipses(xy, groups.codes, len(groups.labels), weights, level, "data")
    labels = None if space.is_line else Labels(ax)
    area, alpha = (
        np.clip(170 / np.sqrt(len(rows)), 2, 16),
        np.clip(11 / np.sqrt(len(rows)), 0.2, 0.8),
    )
    for code, name in enumerate(groups.labels):
        (color, marker), own = style.group_style(code), rows[groups.codes[rows] == code]
        look = {"marker": marker, "color": color, "linewidths": 0}
        ax.scatter(*xy[:, own], area, alpha=alpha, rasterized=n > 5000, **look)
        center = outlines.center[code, 0], code if space.is_line else outlines.center[code, 1]
        look |= {"edgecolors": style.INK, "linewidths": 0.7, "zorder": 4.5}
        keys[name] = ax.scatter(*center, 42, **look)
        if labels and exists[code]:
            drawn.append(shapes.draw(ax, outlines[code], color, 0.07))
            labels.outlines.append(outlines[code].boundary(60))
    if labels:
        labels.points.append(xy[:, rows])
    reach = np.quantile(np.linalg.norm(xy[: len(space.dims), rows], axis=0), 0.97)
    arrows = space.draw_structure(reach, labels, groups.labels)
    marks = "Outlined: means" + f", in {100 * level:g}% data ellipses" * (not space.is_line)
    sample = f" {len(rows):,} of {n:,} rows drawn." * (len(rows) < n)
    shapes.note(ax, f"{arrows}\n{marks}.{sample}")
    shapes.legend_beside(ax, keys if labels and len(keys) > 1 else {}, groups.title)
    return ShapeDisplay(ax, drawn)


def canonical_he(
    found: CanonicalTerm, ax: Any = None, dims: Any = None, **options: Any
) -> ShapeDisplay:
    """Draw the HE plot on one, two or three `dims`. The options are those of `he_plot`."""
    model = found.model
    tests = Tests(model, **{"terms": [found.hypothesis], **options})
    chosen = tests.fits[0][1]
    space = _Space(found, ax, dims, 3, len(chosen) + 1)
    ax, linear = space.ax, found.coefficients[:, space.dims].T
    each = [model.ellipsoid(x, **tests.sizes).image(linear) for x in (*chosen.values(), None)]
    radius = f_radius(tests.level, len(linear), model.error_df)
    halves = [radius * np.sqrt(x.matrix.diagonal().max()) for x in each]
    caption = tests.caption(len(linear) < len(found.eigenvalues) or len(chosen) > 1).split("\n")[0]
    if space.is_line:
        drawn, labels = [], Labels(ax)
        for i, half in enumerate(halves):
            color = style.COLORS[i] if i < len(chosen) else style.SOFT_INK
            drawn += ax.plot(
                [-half, half], [i, i], color=color, linewidth=2.5, solid_capstyle="butt"
            )
            labels.outlines.append(np.column_stack([np.linspace(-half, half, 99), np.full(99, i)]))
        for i, names, means in tests.factor_means() * tests.show_means:
            points = np.array([(means - model.center) @ linear[0], np.full(len(names), i)])
            ax.scatter(*points, 30, style.COLORS[i], edgecolors="white", linewidths=0.6, zorder=3)
            labels.add(points, names, False, fontsize=style.SMALL_SIZE, color=style.INK)
        arrows = space.draw_structure(max(halves), None, [*chosen, "Error"])
        ax.set_ylim(top=-1)
    else:
        drawn, placed = tests.draw(ax, linear, model.center)
        arrows = space.draw_structure(max(halves), placed)
        shapes.legend_beside(ax, tests.keys, handlelength=2.4)
    shapes.note(ax, f"{caption}\n{arrows}")
    return ShapeDisplay(ax, drawn)


def correlation_circle(found: CanonicalCorrelation, ax: Any = None, dims: Any = None) -> Display:
    """Draw each variable's correlations with two of Y's variates, inside the unit circle."""
    if len(found.correlations) == 1 and dims is None:
        return paired_variates(found, ax)
    chosen = dimensions_of((0, 1) if dims is None else dims, range(len(found.correlations)))
    if len(chosen) != 2:
        raise InputError("The circle needs 2 dims.")
    titles = [
        f"Correlation with Y's variate {k + 1} (r = {found.correlations[k]:.2f})" for k in chosen
    ]
    ax = shapes.frame(ax, titles, (4.8, 4.2))
    ax.add_patch(Circle((0, 0), 1, fill=False, edgecolor=style.MISSING, linewidth=0.6))
    labels, keys = Labels(ax), {}
    sides = (
        (found.x_structure * found.correlations, found.x_names),
        (found.y_structure, found.y_names),
    )
    for side, color, (structure, names) in zip(
        "XY", (style.COLUMN, style.COLORS[0]), sides, strict=True
    ):
        longest = np.argsort(-np.hypot(*structure[:, chosen].T), kind="stable")[:MOST_ARROWS]
        tips = structure[longest][:, chosen].T
        style.arrows(ax, tips, color)
        text = [
            f"{side.lower()}{x}" if isinstance(names, range) else x for x in pick(names, longest)
        ]
        look = {"fontsize": style.LABEL_SIZE, "fontstyle": "italic" if side == "X" else "normal"}
        labels.add(tips, text, True, color=color, bbox=style.BACKING, **look)
        some = f" ({len(longest)} of {len(names):,})" * (len(longest) < len(names))
        (keys[side + some],) = ax.plot([], [], color=color, linewidth=1)
    shapes.guides(ax)
    ax.set_aspect("equal", adjustable="box")
    ax.set(xlim=(-1.25, 1.25), ylim=(-1.25, 1.25))
    shapes.legend_beside(ax, keys)
    return Display(ax)


def paired_variates(found: CanonicalCorrelation, ax: Any = None, dim: int = 0) -> ShapeDisplay:
    """Draw the rows on one pair of variates, with their 68% data ellipse."""
    (k,) = dimensions_of([dim], range(len(found.correlations)))
    xy = np.array([found.x_scores[:, k], found.y_scores[:, k]])
    ax = shapes.frame(ax, [f"{side}'s variate {k + 1}" for side in "XY"], (4, 3.8))
    shown = xy[:, :: -(-xy.shape[1] // MOST_POINTS)]
    area = np.clip(160 / np.sqrt(shown.shape[1]), 2, 16)
    ax.scatter(*shown, area, style.COLORS[0], alpha=0.7, linewidths=0, rasterized=area < 3)
    outline = group_ellipses(xy, np.zeros(xy.shape[1], np.intp), 1, None, 0.68, "data")[0][0]
    drawn = shapes.draw(ax, outline, style.COLORS[0], 0.07)
    shapes.guides(ax)
    sample = f"; {shown.shape[1]:,} rows drawn" * (shown.size < xy.size)
    shapes.note(ax, f"r = {found.correlations[k]:.3f}, with the 68% data ellipse{sample}")
    return ShapeDisplay(ax, [drawn])
