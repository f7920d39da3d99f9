"""Regions and markers that are drawn over a biplot."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon

from ..results.canonical import CanonicalVariates
from ..results.constrained import Constrained
from ..tables import InputError
from ..tables.align import positions_of
from ..tables.errors import listing
from ..tables.table import pick
from . import geometry, polygons, style
from .panel import Panel

_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 181)).view(float).reshape(-1, 2)


def draw_method(panel: Panel) -> None:
    """What a method always shows beside its rows and columns."""
    fit = panel.fit
    if isinstance(fit, CanonicalVariates):
        means = panel.to_plane @ (fit.classes.means @ fit.turn).T
        for i in np.flatnonzero(fit.classes.sizes).tolist():
            color, marker = style.group_style(i) if _shows_classes(panel) else ("white", "o")
            look: dict[str, Any] = {"marker": marker, "edgecolors": style.INK, "linewidths": 0.8}
            panel.points.append(
                panel.ax.scatter(means[0, i], means[1, i], 42, color, zorder=3.6, **look)
            )
        panel.key(
            "extra",
            "class mean",
            "white",
            "o",
            markeredgecolor=style.INK,
            markeredgewidth=0.8,
            markersize=6,
        )
    elif isinstance(fit, Constrained):
        tips, names, stretch = constraint_arrows(
            fit, panel.to_plane, np.hstack([panel.rows, panel.columns])
        )
        panel.draw_arrows(tips, names, style.SUPPLEMENTARY, fontweight="bold")
        panel.key("extra", "constraint", style.SUPPLEMENTARY, "", linestyle="-", linewidth=0.8)
        panel.notes.append(
            f"Rows are combinations of the constraints, whose arrows are × {stretch:g}."
        )


def constraint_arrows(fit: Constrained, to_display: np.ndarray, markers: np.ndarray) -> tuple:
    """The longest (dims, m), their names, and the factor that makes them match the `markers`."""
    tips = to_display @ fit.constraint_tips.T
    lengths = np.linalg.norm(tips, axis=0)
    longest = np.sort(np.argsort(-lengths, kind="stable")[: geometry.MOST_ARROWS])
    stretch = float(f"{0.8 * np.linalg.norm(markers, axis=0).max() / (lengths.max() or 1):.2g}")
    return tips[:, longest] * stretch, pick(fit.constraint_names, longest), stretch


def _shows_classes(panel: Panel) -> bool:
    own = getattr(panel.fit, "groups", None)
    return bool(own and panel.groups and np.array_equal(own.codes, panel.groups.codes))


def draw_class_circles(panel: Panel, level: float) -> None:
    fit = panel.fit
    if not isinstance(fit, CanonicalVariates):
        raise InputError(
            "Confidence circles are of a CVA's classes. Use .ellipses(kind='confidence')."
        )
    dims = panel.scene.dims
    regions = fit.class_regions(level, dims)
    shown = regions.image(panel.to_plane @ fit.turned(np.eye(fit.rank))[:, dims])
    for i, outline in enumerate(shown.boundary()):
        color = style.group_style(i)[0] if _shows_classes(panel) else style.SOFT_INK
        look = {
            "facecolor": to_rgba(color, 0.2),
            "edgecolor": color,
            "linewidth": 0.9 if dims[1:] else 3,
        }
        panel.regions.append(panel.outline(outline, zorder=2.5, **look))
    key = Patch(facecolor=to_rgba(style.SOFT_INK, 0.2), edgecolor=style.SOFT_INK, linewidth=0.9)
    panel.keys["layer", f"{100 * level:g}% region of\na class mean"] = key


def draw_prediction_regions(panel: Panel, variable: Any) -> float | None:
    """Returns the share of the rows that lie in their own category's region, if that is known."""
    fit: Any = panel.fit
    scene = panel.scene
    if not hasattr(fit, "rule") or scene.scaling.masses[0]:
        raise InputError(
            "Only mca, nonlinear_pca and cva have prediction regions, in scalings without masses."
        )
    rule = fit.rule(variable)
    if len(rule.labels) > style.MOST_GROUPS:
        raise InputError(
            f"{len(rule.labels):,} regions look alike; the limit is {style.MOST_GROUPS}."
        )
    slopes, levels = rule.slopes @ scene.predictor.T / panel.factor, rule.levels
    if isinstance(fit, CanonicalVariates):
        # The nearest mean within this plane, and not in all fitted axes.
        near = np.square(fit.class_means[:, list(scene.dims)]).sum(axis=1)
        levels = np.where(np.isfinite(levels), -near / 2, levels)
    regions = polygons.winning_regions(slopes, levels, 50 * abs(panel.content).max())
    known = fit.source is not None or isinstance(fit, CanonicalVariates)
    codes = fit.observed(variable) if known else None
    if codes is not None and panel.groups is None:
        panel.regroup(codes, rule.labels, rule.title)
    for i, (label, region) in enumerate(zip(rule.labels, regions, strict=True)):
        look: dict[str, Any] = {
            "facecolor": to_rgba(style.group_style(i)[0], 0.13),
            "edgecolor": "white",
            "linewidth": 1,
        }
        panel.prediction_regions[label] = patch = Polygon(
            region if len(region) else [[0, 0]], zorder=0.4, **look
        )
        panel.ax.add_artist(patch)
        if codes is None or not (panel.groups and np.array_equal(codes, panel.groups.codes)):
            panel.keys["group", f"region of {label}"] = Patch(**look)
    of = f" of {style.shorten(rule.title)}" * bool(rule.title)
    if never := [
        label for label, region in zip(rule.labels, regions, strict=True) if not len(region)
    ]:
        panel.notes.append(f"Never predicted: {listing(never)}.")
    if codes is None:
        panel.notes.append(f"Shading: prediction regions{of}.")
        return None
    found = rule._replace(slopes=slopes, levels=levels).predict(panel.rows.T)
    share = float(np.mean(found == codes, where=codes < len(rule.labels)))
    panel.notes.append(
        f"Shading: prediction regions{of}; {share:.0%} of the rows lie in their own."
    )
    return share


def draw_hulls(panel: Panel, share: float | None) -> None:
    """Each group's convex hull, or its bag with that `share` of its rows."""
    if len(panel.scene.dims) == 1:
        raise InputError("Hulls and bags need two axes. Along one, use .densities().")
    groups, weights, looks = panel.groups, panel.fit.row_weights, panel.looks()
    line: dict[str, Any] = {"linewidth": 0.8, "linestyle": "-" if share else (0, (1, 1.2))}
    for i, (_, color, _) in enumerate(looks[: len(looks) - bool(groups and groups.has_missing)]):
        own = np.ones(panel.rows.shape[1], bool) if groups is None else groups.codes == i
        if len(points := panel.rows.T[own if weights is None else own & (weights > 0)]):
            outline = polygons.hull(points) if share is None else polygons.bag(points, share)
            fill = to_rgba(color, 0.05 if share is None else 0.14)
            panel.hulls.append(
                panel.outline(outline, facecolor=fill, edgecolor=color, zorder=1.4, **line)
            )
    name = "convex hull" if share is None else f"{100 * share:g}% bag"
    panel.keys["layer", name] = Line2D([], [], color=style.SOFT_INK, **line)


def draw_adequacy_circle(panel: Panel) -> None:
    fit, scaling = panel.fit, panel.scene.scaling
    plain = fit.projector is None and not panel.scene.area
    if plain and scaling.beta == 0 and (fit.column_weights is None or scaling.masses[1]):
        note = "An arrow's squared length, in radii of the circle, is its adequacy."
    elif scaling.name == "covariance" and fit.transform.rule is True and fit.method != "cva":
        note = "An arrow's squared length, in radii of the circle, is its predictivity."
    else:
        raise InputError(
            "The unit circle shows adequacy with scaling='form' (for CA, 'contribution'), and "
            "predictivity in the covariance biplot of scaled columns."
        )
    look = {"fill": False, "edgecolor": style.SOFT_INK, "linewidth": 0.6, "zorder": 1}
    panel.circle = panel.outline(_CIRCLE / panel.factor, **look)
    panel.notes.append(note)


def draw_areas(panel: Panel, column: Any, rows: Any) -> None:
    fit, scene = panel.fit, panel.scene
    if not scene.area:
        raise InputError("Areas are shown in an area biplot: draw it with plot(area=True).")
    j = positions_of([column], fit.column_names, "column")[0]
    if j not in scene.chosen:
        raise InputError(f"Column {column!r} is not drawn. Name it in arrows=.")
    tip = panel.columns[:, scene.chosen == j][:, 0]
    areas = panel.rows[0] * tip[1] - panel.rows[1] * tip[0]
    chosen = (
        [areas.argmax(), areas.argmin()]
        if rows is None
        else positions_of(rows, fit.row_names, "row")
    )
    panel.ax.axline((0, 0), tuple(tip), color=style.SOFT_INK, linewidth=0.5, linestyle=(0, (4, 2)))
    for i in chosen:
        sign, color = ("above", style.COLORS[2]) if areas[i] >= 0 else ("below", style.COLORS[3])
        look: dict[str, Any] = {
            "facecolor": to_rgba(color, 0.22),
            "edgecolor": color,
            "linewidth": 0.6,
        }
        triangle = np.array([[0, 0], panel.rows[:, i], tip])
        panel.triangles.append(panel.outline(triangle, zorder=1.2, **look))
        panel.keys["layer", f"{sign} expected"] = Patch(**look)


def draw_densities(panel: Panel) -> None:
    """Each group's kernel density along a single axis."""
    if len(panel.scene.dims) > 1:
        raise InputError("Densities are drawn along a single axis: use dims=0.")
    x, groups, curves = panel.rows[0], panel.groups, []
    grid = np.linspace(x.min() - np.ptp(x) / 12, x.max() + np.ptp(x) / 12, 256)
    for i, (_, color, _) in enumerate(panel.looks()):
        own = x if groups is None else x[groups.codes == i]
        if len(own) > 1 and (width := max(own.std() * len(own) ** -0.2, np.ptp(x) / 150)):
            counts = np.bincount(
                np.abs(np.rint((own - grid[0]) / (grid[1] - grid[0]))).astype(int), minlength=256
            )
            curves.append(
                (np.exp(-0.5 * ((grid[:, None] - grid) / width) ** 2) @ counts / width, color)
            )
    for heights, color in curves:
        heights = heights * np.ptp(x) / 4 / max(y.max() for y, _ in curves)
        outline = np.column_stack([[grid[0], *grid, grid[-1]], [0, *heights, 0]])
        look = {
            "facecolor": to_rgba(color, 0.18),
            "edgecolor": color,
            "linewidth": 0.7,
            "zorder": 1.2,
        }
        panel.hulls.append(panel.outline(outline, **look))
