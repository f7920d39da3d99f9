"""Canonical space: scores, HE plots and structure vectors."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.patches import Circle

from ..results import CanonicalCorrelation
from ..results.radii import group_ellipses
from ..results.variates import CanonicalTerm
from ..tables import InputError
from ..tables.align import dimensions_of
from ..tables.arguments import probability
from ..tables.groups import Groups
from ..tables.table import pick
from . import shapes, style
from .choices import even_sample, known_options, longest, which_longest
from .hypotheses import Tests
from .labels import Labels
from .page import Display
from .shapes import ShapeDisplay
from .wrapping import width_of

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
        chosen = longest(structure, MOST_ARROWS)
        self.structure, self.names = structure[:, chosen], pick(found.model.response_names, chosen)
        self.some = which_longest(chosen, structure.shape[1])
        self.is_line = len(self.dims) == 1
        size = (5.2, 1.3 + 0.27 * (rows + len(chosen))) if self.is_line else (5.8, 4.2)
        self.ax = shapes.frame(ax, [*titles, ""] if self.is_line else titles, size)

    def draw_structure(self, reach: float, labels: Labels | None, above: Any = ()) -> str:
        """Returns what the arrows mean. On a line, they come after rows with the names `above`."""
        ax, length = self.ax, np.linalg.norm(self.structure, axis=0).max()
        factor = float(f"{0.85 * reach / length:.2g}") or 1.0
        tips, look = self.structure * factor, {"fontsize": style.LABEL_SIZE, "color": style.INK}
        if self.is_line:
            self._draw_below(tips[0], above)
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
            if shapes.is_own(ax):
                ax.figure.set_figheight(
                    np.clip(1 + 4 * ax.dataLim.height / ax.dataLim.width, 3, 4.8)
                )
        return f"Arrows: correlations with the axes × {factor:g}{self.some}."

    def _draw_below(self, lengths: np.ndarray, above: Any) -> None:
        ax, names = self.ax, [style.shorten(x, 24) for x in (*above, *self.names)]
        places = len(above) + 0.5 + np.arange(len(lengths))
        tips, starts = np.array([lengths, 0 * places]), np.array([0 * places, places])
        style.arrows(ax, tips, style.INK, starts=starts)
        ax.update_datalim((starts + tips).T)
        ax.autoscale_view()
        ax.set_yticks([*range(len(above)), *places], names, **style.LITERAL)
        ax.tick_params(axis="y", length=0)
        ax.set_ylim(places[-1] + 0.6, -0.6)
        ax.axvline(0, color=style.GUIDE, linewidth=0.5, zorder=0.5)
        ax.axhline(len(above) - 0.25, color=style.GUIDE, linewidth=0.5)

    def note(self, text: str) -> None:
        shapes.note(self.ax, text)
        if self.is_line:
            widths = [width_of(x.get_text()) for x in self.ax.get_yticklabels()]
            shapes.widen(self.ax, max(widths) * style.TICK_SIZE / 72 - 0.4)


@known_options
def canonical_scores(
    found: CanonicalTerm, ax: Any = None, dims: Any = None, *, level: float = 0.68
) -> ShapeDisplay:
    """Draw the scores on one or two `dims`, with each group's mean and data ellipse at `level`."""
    n, level, groups = len(found.scores), probability(level, "level"), found.groups
    if groups is None or len(groups.labels) > style.MOST_GROUPS:
        groups = Groups(np.zeros(n, np.intp), ["rows"])
    space = _Space(found, ax, dims, 2, len(groups.labels))
    ax, xy, weights = space.ax, found.scores[:, space.dims].T, found.model.rows.weights
    rows, drawn, keys = even_sample(n, MOST_POINTS), [], {}
    if space.is_line:
        xy = np.vstack([xy, np.random.default_rng(0).uniform(-0.22, 0.22, n) + groups.codes])
    outlines, exists = group_ellipses(xy, groups.codes, len(groups.labels), weights, level, "data")
    labels = None if space.is_line else Labels(ax)
    for code, name in enumerate(groups.labels):
        color, marker = style.group_style(code)
        own = rows[groups.codes[rows] == code]
        ax.scatter(*xy[:, own], color=color, **style.dots(len(rows), marker, small=True))
        x, y = outlines.center[code]
        edge = {"edgecolors": style.INK, "linewidths": 0.7, "zorder": 4.5}
        keys[name] = ax.scatter(x, code if space.is_line else y, 34, color, marker=marker, **edge)
        if labels and exists[code]:
            drawn.append(shapes.draw(ax, outlines[code], color, 0.07))
    if labels:
        labels.points.append(xy[:, rows])
    reach = np.quantile(np.linalg.norm(xy[: len(space.dims), rows], axis=0), 0.97)
    arrows = space.draw_structure(reach, labels, groups.labels)
    marks = "Outlined: means" + f", in {100 * level:g}% data ellipses" * (not space.is_line)
    sample = f" {len(rows):,} of {n:,} rows drawn." * (len(rows) < n)
    lacking = pick(groups.labels, np.flatnonzero(~exists))
    too_few = f" No ellipse for {style.quoted(lacking, 3)}." * bool(lacking and labels)
    space.note(f"{arrows} {marks}.{too_few}{sample}")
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
    reach = tests.reach(linear).max()
    if space.is_line:
        drawn = _draw_bars(ax, tests, linear, 1.05 * reach)
        arrows = space.draw_structure(reach, None, [*chosen, "Error"])
        ax.set(xlim=(-1.05 * reach, 1.05 * reach), ylim=(ax.get_ylim()[0], -1))
    else:
        drawn, labels = tests.draw(ax, linear, model.center)
        arrows = space.draw_structure(reach, labels)
    caption = tests.caption(len(linear) < len(found.eigenvalues) or len(chosen) > 1)
    space.note(f"{caption} {arrows}")
    shapes.legend_beside(ax, tests.keys, handlelength=2.4)
    return ShapeDisplay(ax, drawn)


def _draw_bars(ax: Any, tests: Tests, linear: np.ndarray, edge: float) -> list[Any]:
    """On one axis, each H and E is a bar on a row of its own."""
    (model, chosen), labels, drawn = tests.fits[0], Labels(ax), []
    for row, term in enumerate([*chosen.values(), None]):
        ends = np.ravel(tests.view(model, term, linear, model.center).bounds())
        color = style.SOFT_INK if term is None else style.COLORS[row]
        drawn += ax.plot(ends, [row, row], color=color, linewidth=2.5, solid_capstyle="butt")
        labels.lines.append(np.column_stack([ends.clip(-edge, edge), [row, row]]))
    for row, names, means in tests.factor_means() if tests.show_means else ():
        points = np.array([(means - model.center) @ linear[0], np.full(len(names), row)])
        ax.scatter(*points, 30, style.COLORS[row], edgecolors="white", linewidths=0.6, zorder=3)
        labels.add(points, names, False, fontsize=style.SMALL_SIZE, color=style.INK)
    return drawn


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
    ax = shapes.frame(ax, titles, (5.4, 4.2))
    ax.add_patch(Circle((0, 0), 1, fill=False, edgecolor=style.MISSING, linewidth=0.6))
    labels, keys = Labels(ax), {}
    sides = (
        (found.x_structure * found.correlations, found.x_names),
        (found.y_structure, found.y_names),
    )
    for side, color, (structure, names) in zip(
        "XY", (style.COLUMN, style.COLORS[0]), sides, strict=True
    ):
        shown = longest(structure[:, chosen].T, MOST_ARROWS)
        tips, prefix = structure[shown][:, chosen].T, side.lower() * isinstance(names, range)
        style.arrows(ax, tips, color, 0.7 if side == "X" else 1)
        text = [f"{prefix}{name}" for name in pick(names, shown)]
        look = {"fontsize": style.LABEL_SIZE, "fontstyle": "italic" if side == "X" else "normal"}
        labels.add(tips, text, True, color=color, bbox=style.BACKING, **look)
        label = f"{side}'s variables{which_longest(shown, len(names))}"
        (keys[label],) = ax.plot([], [], color=color, linewidth=0.7 if side == "X" else 1.2)
    shapes.guides(ax)
    ax.update_datalim([(-1.15, -1.05), (1.15, 1.05)])
    ax.autoscale_view()
    shapes.note(ax, "The circle has radius 1. X's variables are named in italics.")
    shapes.legend_beside(ax, keys)
    return Display(ax)


def paired_variates(found: CanonicalCorrelation, ax: Any = None, dim: int = 0) -> ShapeDisplay:
    """Draw the rows on one pair of variates, with their 68% data ellipse."""
    (k,) = dimensions_of([dim], range(len(found.correlations)))
    xy = np.array([found.x_scores[:, k], found.y_scores[:, k]])
    ax = shapes.frame(ax, [f"{side}'s variate {k + 1}" for side in "XY"], (4, 3.8))
    shown = xy[:, even_sample(xy.shape[1], MOST_POINTS)]
    ax.scatter(*shown, color=style.COLORS[0], **style.dots(shown.shape[1]))
    outline = group_ellipses(xy, np.zeros(xy.shape[1], np.intp), 1, None, 0.68, "data")[0][0]
    drawn = shapes.draw(ax, outline, style.COLORS[0], 0.07)
    shapes.guides(ax)
    sample = f"; {shown.shape[1]:,} rows drawn" * (shown.size < xy.size)
    shapes.note(ax, f"r = {found.correlations[k]:.3f}, with the 68% data ellipse{sample}.")
    return ShapeDisplay(ax, [drawn])
