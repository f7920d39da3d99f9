"""Graphs under several dissimilarities, and self-organising maps."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import MaxNLocator

from ..results.networks import Graph, SelfOrganisingMap
from ..tables.align import positions_of
from ..tables.arguments import choice
from . import shapes, style
from .choices import even_sample
from .lines import small_panels
from .page import Display, new_figure

MOST_EDGES = 20_000
_AROUND = np.array([(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)])


def _draw_paths(ax: Any, paths: Any, color: str, width: float, zorder: float) -> Any:
    lines = LineCollection(list(paths), colors=color, linewidths=width, zorder=zorder)
    return ax.add_collection(lines)


def _edges_note(edges: np.ndarray) -> str:
    count = len(even_sample(len(edges), MOST_EDGES))
    return f" {count:,} of {len(edges):,} edges are drawn." if count < len(edges) else ""


def _draw_graph(ax: Any, xy: np.ndarray, edges: np.ndarray, title: str, **look: Any) -> Any:
    drawn = xy[edges[even_sample(len(edges), MOST_EDGES)]]
    color = style.MISSING if len(drawn) < 1000 else style.GUIDE
    _draw_paths(ax, drawn, color, 0.35, 1).set_rasterized(len(drawn) > 5000)
    ax.set_title(title, fontsize=style.LABEL_SIZE, **style.LITERAL)
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
    for spine in ax.spines.values():
        spine.set(linewidth=0.5, color=style.MISSING)
    return ax.scatter(*xy.T, **{"s": np.clip(150 / np.sqrt(len(xy)), 2, 24), "zorder": 2, **look})


def graph_views(found: Graph, node: Any = None) -> Display:
    at = int(
        np.bincount(found.edges.ravel()).argmax()
        if node is None
        else positions_of([node], found.names, "node")[0]
    )
    figure = new_figure((2.45 * len(found.kinds) + 0.3, 5.6), "constrained")
    grid = figure.subplots(2, len(found.kinds), squeeze=False)
    for axes, kind, matrix, fit in zip(
        grid.T, found.kinds, found.matrices, found.fits, strict=True
    ):
        plane = np.pad(fit.scores, ((0, 0), (0, 2 - fit.rank)))
        views = {f"{kind}: layout": found.layout, f"{kind}: MDS ({fit.explained.sum():.0%})": plane}
        for ax, (title, xy) in zip(axes, views.items(), strict=True):
            look = {"c": matrix[at], "cmap": "viridis", "edgecolors": "white", "linewidths": 0.3}
            dots = _draw_graph(ax, xy, found.edges, title, **look)
            star = {"marker": "*", "edgecolors": style.INK, "linewidths": 0.4, "zorder": 3}
            ax.scatter(*xy[at], s=80, color=style.COLORS[5], **star)
        bar = figure.colorbar(dots, ax=axes, location="bottom", aspect=24, pad=0.02, shrink=0.9)
        bar.ax.tick_params(labelsize=style.SMALL_SIZE, length=2)
        bar.outline.set_visible(False)
    note = f"Shading: the dissimilarity from {style.shorten(found.names[at])} (star)."
    style.footnote(figure, note + _edges_note(found.edges))
    return Display(list(grid.ravel()))


def dendrograms(found: Graph, method: str = "complete") -> Display:
    from scipy.cluster.hierarchy import dendrogram, linkage
    from scipy.spatial.distance import squareform

    choice(method, "method", ("single", "complete", "average", "weighted", "ward"))
    n = len(found.names)
    figure = new_figure((2.6 * len(found.kinds), np.clip(0.1 * n + 0.9, 3, 10.5)), "constrained")
    axes = list(figure.subplots(1, len(found.kinds), squeeze=False)[0])
    for ax, kind, matrix in zip(axes, found.kinds, found.matrices, strict=True):
        links = linkage(squareform(matrix, checks=False), method)
        tree = dendrogram(links, 100, "lastp", no_plot=True)
        _draw_paths(ax, np.stack([tree["dcoord"], tree["icoord"]], axis=2), style.COLORS[0], 0.6, 1)
        style.dress(ax, f"{kind},\n{method} linkage", "")
        names = [
            style.shorten(found.names[i], 20) if i < n else f"({links[i - n, 3]:.0f})"
            for i in tree["leaves"]
        ]
        ax.set_yticks(
            10 * np.arange(len(names)) + 5,
            names,
            fontsize=6 if n > 30 else style.SMALL_SIZE,
            **style.LITERAL,
        )
        ax.tick_params(axis="y", length=0)
        ax.set(xlim=(0, 1.03 * links[:, 2].max()), ylim=(0, 10 * len(names)))
        ax.spines[["top", "right", "left"]].set_visible(False)
    return Display(axes)


def unit_polygons(found: SelfOrganisingMap, ax: Any = None) -> Display:
    grid, counts = np.indices(found.shape).reshape(2, -1).T, found.occupancy.ravel()
    others = grid[:, None] + _AROUND
    inside = ((others >= 0) & (others < found.shape)).all(axis=2)
    apart = np.take_along_axis(
        found.prototype_distances, np.ravel_multi_index(others.T, found.shape, "clip").T, 1
    )
    apart = apart / (apart[inside].max() or 1)
    # Beyond the grid's edge there is no neighbour, so a corner takes the unit's mean.
    apart = np.where(inside, apart, ((apart * inside).sum(axis=1) / inside.sum(axis=1))[:, None])
    corners = (grid[:, None] + _AROUND * (0.47 - 0.37 * apart)[..., None])[..., ::-1]
    ax = shapes.frame(ax, ["Column", "Row"], (4.7, 4.2))
    drawn = PolyCollection(
        list(corners), array=counts, cmap="Blues", edgecolors=style.SOFT_INK, linewidths=0.5
    )
    drawn.set_clim(0, counts.max())
    ax.add_collection(drawn)
    for (i, j), count in zip(grid, counts, strict=True) if len(grid) <= 225 else ():
        color = "white" if count > 0.6 * counts.max() else style.INK
        ax.text(j, i, str(count), fontsize=style.SMALL_SIZE, ha="center", va="center", color=color)
    ax.set(xlim=(-0.5, found.shape[1] - 0.5), ylim=(found.shape[0] - 0.5, -0.5), aspect="equal")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator(integer=True))
    bar = ax.figure.colorbar(drawn, ax=ax, shrink=0.6, ticks=MaxNLocator(5, integer=True))
    bar.set_label("Objects", fontsize=style.LABEL_SIZE)
    bar.ax.tick_params(labelsize=style.SMALL_SIZE)
    shapes.note(ax, "The wider the gap, the more two neighbouring prototypes differ.")
    return shapes.ShapeDisplay(ax, [drawn])


def prototype_paths(found: SelfOrganisingMap) -> Display:
    axes, places = small_panels(len(found.epochs), 3, 2.4), found.history @ found.layout
    for stage, (ax, epoch) in enumerate(zip(axes, found.epochs, strict=True)):
        _draw_graph(
            ax, found.layout, found.edges, f"Epoch {epoch}", color=style.MISSING, linewidths=0, s=7
        )
        net = places[stage].reshape(*found.shape, 2)
        _draw_paths(ax, places[: stage + 1].swapaxes(0, 1), style.COLORS[1], 0.5, 2.5)
        _draw_paths(ax, [*net, *net.swapaxes(0, 1)], style.COLORS[0], 0.6, 3)
        ax.scatter(*places[stage].T, s=9, color=style.COLORS[0], linewidths=0, zorder=4)
    note = "Dark: the grid of prototypes, among the objects. Light orange: their paths so far."
    style.footnote(axes[0].figure, note + _edges_note(found.edges))
    return Display(axes)
