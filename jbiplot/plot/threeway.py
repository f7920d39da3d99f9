"""Three-way tables: crossings with joined markers, the lattice of models, and triplots."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from ..results.threeway import ThreeWay, Triadditive
from ..tables import InputError
from ..tables.align import dimensions_of, find_name
from ..tables.arguments import is_number
from ..tables.groups import Groups
from . import lines, shapes, style
from .choices import has_length, longest, which_longest
from .legend import as_keys, columns_in_width, draw_legend, inches
from .markers import MarkerDisplay
from .page import Display, new_figure
from .panel import Panel
from .shapes import ShapeDisplay
from .single import biplot

MOST_NAMED = 30
_PLACES = (0, 0), (1, 0.55), (1, -0.55), (2, 0), (3, 0)
_LINKS = (0, 1), (0, 2), (1, 3), (2, 3), (3, 4)


def crossings(found: ThreeWay, columns: str | None, join: str | None, ax: Any = None) -> Display:
    if columns is not None:
        columns = find_name(found.factors, columns, "factor")
        groups, layer = _joined(found, columns, join)
        return biplot(
            found.crossings[columns].biplot, ax, groups=groups, labels=False, balance=1, layer=layer
        )
    if ax is not None or join is not None:
        raise InputError("ax and join go with one crossing: name the factor in its columns.")
    figure, panels, tallest = new_figure((9.3, 4), "constrained"), [], 0.0
    grid = figure.subplots(2, 3, squeeze=False)
    figure.get_layout_engine().set(w_pad=0.1)  # type: ignore[union-attr, call-arg]
    for (own, below), (name, diagnosis) in zip(grid.T, found.crossings.items(), strict=True):
        groups, layer = _joined(found, name, None)
        title = f"{style.shorten(name, 16)} in the columns: {diagnosis.model}"
        panels.append(panel := lines.small_biplot(own, diagnosis, title, groups))
        layer(panel)
        below.set_axis_off()
        where = {"loc": "upper center", "ncols": columns_in_width(panel.keys, 185)}
        legend = draw_legend(below, panel.keys, groups, borderaxespad=0, **where)
        legend.set_in_layout(False)
        tallest = max(tallest, inches(legend)[1])
    grid[0, 0].get_gridspec().set_height_ratios([2.4, tallest])
    figure.set_figheight(3.4 + tallest)
    return lines.finish(
        panels, "Lines join the markers of one level, in the order of the other crossed factor."
    )


def _joined(found: ThreeWay, columns: str, join: str | None) -> tuple[Groups | None, Any]:
    names = [x for x in found.factors if x != columns]
    levels = [found.levels[found.factors.index(x)] for x in names]
    side = (
        int(len(levels[1]) < len(levels[0]))
        if join is None
        else names.index(find_name(names, join, "crossed factor"))
    )
    style.check_groups(levels[side], "levels")
    codes = np.indices([len(x) for x in levels])[side].ravel()

    def layer(panel: Panel) -> None:
        for code in range(len(levels[side])):
            own, color = panel.rows[:, codes == code], style.group_style(code)[0]
            panel.ax.plot(*own, color=color, linewidth=0.7, zorder=1.5)
            panel.labels.outlines.append(own.T)
            name_all = len(codes) <= MOST_NAMED and not panel.small
            if name_all or (code == 0 and own.shape[1] <= MOST_NAMED):
                look = {"fontsize": style.CROWDED_SIZE, "color": style.SOFT_INK}
                panel.labels.add(own, levels[1 - side], False, **look)
        verdict, other = found.crossings[columns].verdict, style.shorten(names[1 - side])
        panel.reading = f"Diagnosis: {verdict}. Lines run through the levels of {other}."

    return Groups(codes, list(levels[side]), names[side]), layer


def lattice(found: ThreeWay, ax: Any = None) -> Display:
    ax = shapes.frame(ax, ["", ""], (7.2, 3.9))
    places = np.array([(x + 0.22 * i, y - 1.85 * i) for i in (0, 1) for x, y in _PLACES])
    links = [(a + k, b + k) for k in (0, 5) for a, b in _LINKS] + [(i, i + 5) for i in range(5)]
    for a, b in links:
        ax.plot(
            *places[[a, b]].T,
            color=style.MISSING,
            linewidth=0.6,
            linestyle=":" if b == a + 5 else "-",
        )
    letters = dict(
        zip([*(x for x in found.factors if x != found.along), found.along], "ijk", strict=True)
    )
    for i, ((x, y), gof) in enumerate(zip(places, found.gof, strict=True)):
        is_chosen = found.models[i] == found.model
        box = {"boxstyle": "round,pad=0.4", "linewidth": 1.3 if is_chosen else 0.5}
        box |= {
            "facecolor": "#DCEBF5" if is_chosen else "white",
            "edgecolor": style.COLORS[0] if is_chosen else style.SOFT_INK,
        }
        inner = ("t_{ij}", "u_i + x_i z_j", "v_j + x_i z_j", "x_i z_j", "u_i + v_j")[i % 5]
        formula = (
            f"a_k + {inner}" if i >= 5 else "a_k + b_k " + (f"({inner})" if "+" in inner else inner)
        )
        ax.text(
            x,
            y,
            f"${formula}$\n{gof:.4f}",
            fontsize=style.LABEL_SIZE,
            ha="center",
            va="center",
            bbox=box,
            parse_math=True,
        )
    ax.set(xlim=(-0.4, 3.65), ylim=(-2.75, 0.9))
    ax.set_axis_off()
    key = ", ".join(f"{letter}: {style.shorten(name, 20)}" for name, letter in letters.items())
    shapes.note(
        ax,
        f"Goodness of fit; models get simpler to the right and downwards. Shaded: chosen.\n{key}.",
    )
    return Display(ax)


def triplot(found: Triadditive, cell: Any, view: Any) -> ShapeDisplay:
    """Each factor lies in its own coordinate plane, so that a determinant adds up two terms.

    Three terms are half the sum of their three pairs, which get a panel each.
    """
    if found.rank not in (2, 3):
        advice = " Use plot_flat()." * (found.rank > 3)
        raise InputError(f"A triplot needs rank 2 or 3, not {found.rank}.{advice}")
    if not has_length(view, 2) or not all(map(is_number, view)):
        raise InputError(f"view must be a pair (elevation, azimuth), not {view!r}.")
    at = _cell(found, cell)
    pairs = [(0, 1)] if found.rank == 2 else [(0, 1), (1, 2), (2, 0)]
    figure = new_figure((5.8, 5.1) if found.rank == 2 else (10, 4.2), "constrained")
    solid: dict[str, Any] = {"projection": "3d", "computed_zorder": False}
    axes = list(figure.subplots(1, len(pairs), squeeze=False, subplot_kw=solid)[0])
    drawn, total = [], 0.0
    for ax, pair in zip(axes, pairs, strict=True):
        placed = [
            np.roll(np.pad(x[:, pair], ((0, 0), (0, 1))), i, axis=1)
            for i, x in enumerate(found.markers)
        ]
        shapes.frame(ax, ["", "", ""]).view_init(*view)
        keys = _draw_planes(ax, found, placed, at)
        vertices = np.array([np.zeros(3), *(x[j] for x, j in zip(placed, at, strict=True))])
        shapes.name_in_space(ax, vertices[:1].T, ["origin"], **style.NOTE)
        look = {"facecolor": (0.3, 0.3, 0.3, 0.1), "edgecolor": style.INK, "linewidth": 0.6}
        drawn.append(Poly3DCollection(list(itertools.combinations(vertices, 3)), zorder=4, **look))
        ax.add_collection3d(drawn[-1])
        volume = np.linalg.det(vertices[1:]) / 6
        total += 6 * volume / (found.rank - 1)
        shapes.note(ax, f"Terms {pair[0] + 1} and {pair[1] + 1}: signed volume {volume:z.3g}")
    names = ", ".join(style.shorten(own[j], 16) for own, j in zip(found.levels, at, strict=True))
    rule = "six times the signed volume"
    if found.rank == 3:
        rule = "three times the sum of the signed volumes"
    caption = (
        f"Each factor lies in its own plane. A cell's triple products add up to {rule} of its "
        f"three markers with the origin: {total:z.3g} for {names}. Fit {found.gof:.4f}."
    )
    style.footnote(figure, caption)
    draw_legend(figure, as_keys(keys), None, loc="upper right")
    return ShapeDisplay(axes, drawn)


def _cell(found: Triadditive, cell: Any) -> list[int]:
    """Its positions. By default it is the cell with the largest triple products."""
    if cell is None:
        terms = abs(found.fitted - found.offsets)
        return [int(i) for i in np.unravel_index(terms.argmax(), terms.shape)]
    if not has_length(cell, 3):
        raise InputError(f"cell needs a level of each of {', '.join(found.factors)}.")
    return [
        own.index(find_name(own, x, "level")) for own, x in zip(found.levels, cell, strict=True)
    ]


def _draw_planes(
    ax: Any, found: Triadditive, placed: list[np.ndarray], cell: list[int]
) -> dict[str, Any]:
    """Each factor's plane with its markers (m, 3). Returns the legend's keys."""
    every = 1.1 * np.vstack([*placed, np.zeros(3)])
    low, high, keys = every.min(axis=0), every.max(axis=0), {}
    is_high = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    for i, (name, levels, points) in enumerate(
        zip(found.factors, found.levels, placed, strict=True)
    ):
        color, marker = style.group_style(i)
        corners = np.where(np.roll(is_high, i, axis=1), high, low)
        corners[:, (i + 2) % 3] = 0
        tint = {"facecolor": color, "edgecolor": color, "alpha": 0.09, "linewidth": 0.6}
        ax.add_collection3d(Poly3DCollection([corners], **tint))
        look = style.dots(len(points), marker)
        keys[name] = ax.scatter(*points.T, color=color, depthshade=False, zorder=5, **look)
        named = list(range(len(levels))) if len(levels) <= MOST_NAMED / 2 else [cell[i]]
        text = {"fontsize": style.SMALL_SIZE, "color": style.INK}
        shapes.name_in_space(ax, points[named].T, [levels[j] for j in named], **text)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]))
    ax.set_box_aspect(np.maximum(high - low, 0.6 * (high - low).max()), zoom=0.92)
    return keys


def flat_triplot(
    found: Triadditive, points: str | None, ax: Any = None, dims: Any = (0, 1)
) -> MarkerDisplay:
    sizes = [len(x) for x in found.levels]
    own = (
        int(np.argmax(sizes))
        if points is None
        else found.factors.index(find_name(found.factors, points, "factor"))
    )
    if found.rank < 2 or len(chosen := dimensions_of(dims, range(found.rank))) != 2:
        raise InputError("This figure needs 2 dims, of a fit of rank 2 or more.")
    (j, k), vectors = (i for i in range(3) if i != own), [x[:, chosen] for x in found.vectors]
    tips, roots = (vectors[j][:, None] * vectors[k]).reshape(-1, 2), np.sqrt(found.sizes[chosen])
    balance = (sizes[own] / len(tips)) ** 0.25
    names = [" ".join(x) for x in itertools.product(found.levels[j], found.levels[k])]
    display = MarkerDisplay(
        ax, vectors[own] * roots * balance, found.levels[own], [f"Term {i + 1}" for i in chosen]
    )
    shown = longest((tips * roots).T, MOST_NAMED)
    tips = tips[shown] * roots / balance
    style.arrows(display.ax, tips.T, style.SOFT_INK, 0.55)
    look = {"fontsize": style.CROWDED_SIZE, "color": style.COLUMN, "bbox": style.BACKING}
    display.labels.add(tips.T, [names[i] for i in shown], True, **look)
    factors = [style.shorten(name) for name in found.factors]
    reading = (
        f"Points: {factors[own]}. Arrows: {factors[j]} with {factors[k]}"
        f"{which_longest(shown, len(names))}. Their inner products are these two terms of the cell."
    )
    return display.finished([reading], 1.2 * tips)
