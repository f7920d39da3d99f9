"""Three-way tables: crossings with joined markers, the lattice of models, and triplots."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from ..results.threeway import ThreeWay, Triadditive
from ..tables import InputError
from ..tables.align import dimensions_of, find_name
from ..tables.groups import Groups
from . import lines, shapes, style
from .legend import draw_legend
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
        groups, layer = _joined(found, columns, join)
        return biplot(
            found.crossings[columns].biplot, ax, groups=groups, labels=False, balance=1, layer=layer
        )
    if ax is not None or join is not None:
        raise InputError("ax and join go with one crossing: name the factor in its columns.")
    panels, each = [], found.crossings
    for own, (name, diagnosis) in zip(
        lines.small_panels(len(each), 3, 3.1), each.items(), strict=True
    ):
        groups, layer = _joined(found, name, None)
        panels.append(
            lines.small_biplot(
                own,
                diagnosis,
                f"{style.shorten(name, 20)} in the columns: {diagnosis.model}",
                groups,
            )
        )
        layer(panels[-1])
        where = {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, -0.17),
            "ncols": 4,
            "columnspacing": 0.5,
            "handletextpad": 0.1,
        }
        draw_legend(own, dict(list(panels[-1].keys.items())[:12]), groups, **where)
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
            if len(codes) <= MOST_NAMED or (code == 0 and own.shape[1] <= MOST_NAMED):
                look = {"fontsize": style.SMALL_SIZE - 1, "color": style.SOFT_INK}
                panel.labels.add(own, levels[1 - side], False, **look)
        verdict = found.crossings[columns].verdict
        panel.reading = f"Diagnosis: {verdict}. Lines run through the levels of {names[1 - side]}."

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
        raise InputError(
            f"A triplot needs rank 2 or 3, not {found.rank}."
            + " Use plot_flat()." * (found.rank > 3)
        )
    if cell is None:
        terms = abs(found.fitted - found.offsets)
        at = [int(i) for i in np.unravel_index(terms.argmax(), terms.shape)]
    elif isinstance(cell, str) or len(cell) != 3:
        raise InputError(f"cell needs a level of each of {', '.join(found.factors)}.")
    else:
        at = [
            own.index(find_name(own, x, "level")) for own, x in zip(found.levels, cell, strict=True)
        ]
    pairs = [(0, 1)] if found.rank == 2 else [(0, 1), (1, 2), (2, 0)]
    figure = new_figure((5.4, 4.9) if found.rank == 2 else (10, 4), "constrained")
    axes, drawn, keys, values = [], [], {}, []
    for number, pair in enumerate(pairs):
        ax = figure.add_subplot(1, len(pairs), number + 1, projection="3d", computed_zorder=False)
        placed = [
            np.roll(np.pad(x[:, pair], ((0, 0), (0, 1))), i, axis=1)
            for i, x in enumerate(found.markers)
        ]
        low, high = (1.1 * f(np.vstack([*placed, np.zeros(3)]), axis=0) for f in (np.min, np.max))
        shapes.frame(ax, ["", "", ""])
        ax.view_init(*view)
        for i, (name, levels, points) in enumerate(
            zip(found.factors, found.levels, placed, strict=True)
        ):
            color, marker = style.group_style(i)
            corners = np.where(
                np.roll([[0, 0, 2], [1, 0, 2], [1, 1, 2], [0, 1, 2]], i, axis=1) == 1, high, low
            )
            corners[:, (i + 2) % 3] = 0
            ax.add_collection3d(
                Poly3DCollection(
                    [corners], facecolor=color, edgecolor=color, alpha=0.09, linewidth=0.6
                )
            )
            keys[name] = ax.scatter(
                *points.T,
                s=18,
                color=color,
                marker=marker,
                linewidths=0,
                depthshade=False,
                zorder=5,
            )
            named = list(range(len(levels))) if len(levels) <= MOST_NAMED / 2 else [at[i]]
            shapes.name_in_space(
                ax,
                points[named].T,
                [levels[j] for j in named],
                fontsize=style.SMALL_SIZE,
                color=style.INK,
            )
        vertices = np.array([np.zeros(3), *(x[j] for x, j in zip(placed, at, strict=True))])
        values.append(np.linalg.det(vertices[1:]))
        shapes.name_in_space(
            ax, vertices[:1].T, ["origin"], fontsize=style.SMALL_SIZE, color=style.SOFT_INK
        )
        faces = list(itertools.combinations(vertices, 3))
        drawn.append(
            Poly3DCollection(
                faces, facecolor=(0.3, 0.3, 0.3, 0.1), edgecolor=style.INK, linewidth=0.6, zorder=4
            )
        )
        ax.add_collection3d(drawn[-1])
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]))
        ax.set_box_aspect(np.maximum(high - low, 0.6 * (high - low).max()), zoom=0.92)
        shapes.note(
            ax, f"Terms {pair[0] + 1} and {pair[1] + 1}: signed volume {values[-1] / 6:z.3g}"
        )
        axes.append(ax)
    names = ", ".join(style.shorten(own[j], 16) for own, j in zip(found.levels, at, strict=True))
    rule = (
        "six times the signed volume"
        if found.rank == 2
        else "three times the sum of the signed volumes"
    )
    value = sum(values) / (found.rank - 1)
    caption = (
        f"Each factor lies in its own plane. A cell's triple products add up to {rule} of its "
        f"three markers with the origin: {value:z.3g} for {names}. Fit {found.gof:.4f}."
    )
    style.footnote(figure, caption)
    draw_legend(figure, {("group", k): x for k, x in keys.items()}, None, loc="upper right")
    return ShapeDisplay(axes, drawn)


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
    longest = np.sort(np.argsort(-np.hypot(*(tips * roots).T), kind="stable")[:MOST_NAMED])
    tips = tips[longest] * roots / balance
    style.arrows(display.ax, tips.T, style.SOFT_INK, 0.55)
    look = {"fontsize": style.SMALL_SIZE - 0.5, "color": style.COLUMN, "bbox": style.BACKING}
    display.labels.add(tips.T, [names[i] for i in longest], True, **look)
    some = f", the longest {len(longest)} of {len(names):,}" * (len(longest) < len(names))
    reading = (
        f"Points: {found.factors[own]}. Arrows: {found.factors[j]} with {found.factors[k]}{some}. "
        "Their inner products are these two terms of the cell."
    )
    return display.finished([reading], 1.2 * tips)
