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
from ..tables.table import pick
from . import columns, geometry, polygons, style
from .choices import check_label_count, longest
from .panel import Panel

_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 181)).view(float).reshape(-1, 2)


def draw_method(panel: Panel) -> None:
    """What a method always shows beside its rows and columns."""
    fit = panel.fit
    if isinstance(fit, CanonicalVariates):
        _draw_class_means(panel, fit)
    elif isinstance(fit, Constrained):
        markers = np.hstack([panel.rows, panel.columns])
        tips, names, stretch = constraint_arrows(fit, panel.to_plane, markers)
        columns.draw_arrows(panel, tips, names, style.SUPPLEMENTARY, fontweight="bold")
        panel.key("extra", "constraint", style.SUPPLEMENTARY, "", linestyle="-", linewidth=0.8)
        panel.note(f"Rows are combinations of the constraints, whose arrows are × {stretch:g}.")
        if len(names) < len(fit.constraint_names):
            panel.note(f"Constraints: the longest {len(names)} of {len(fit.constraint_names):,}.")


def _draw_class_means(panel: Panel, fit: CanonicalVariates) -> None:
    x, y = means = panel.to_plane @ (fit.classes.means @ fit.turn).T
    look: dict[str, Any] = {"edgecolors": style.INK, "linewidths": 0.8, "zorder": 3.6}
    present = np.flatnonzero(fit.classes.sizes)
    if _shows_classes(panel):
        for i in present.tolist():
            color, marker = style.group_style(i)
            own: dict[str, Any] = {"marker": marker, "label": style.of_group(i)}
            panel.points.append(panel.ax.scatter(x[i], y[i], 34, color, **look | own))
    else:
        panel.points.append(panel.ax.scatter(x[present], y[present], 34, "white", **look))
    panel.labels.points.append(means[:, present])
    edge = {"markeredgecolor": style.INK, "markeredgewidth": 0.8, "markersize": 6}
    panel.key("extra", "class mean", "white", "o", **edge)


def constraint_arrows(fit: Constrained, to_display: np.ndarray, markers: np.ndarray) -> tuple:
    """The longest (dims, m), their names, and the factor that makes them match the `markers`."""
    tips = to_display @ fit.constraint_tips.T
    chosen = longest(tips, geometry.MOST_ARROWS)
    reach, length = (np.linalg.norm(x, axis=0).max() for x in (markers, tips))
    stretch = float(f"{0.8 * reach / (length or 1):.2g}")
    return tips[:, chosen] * stretch, pick(fit.constraint_names, chosen), stretch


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
    by_class = _shows_classes(panel)
    for i, outline in enumerate(shown.boundary()):
        color = style.group_style(i)[0] if by_class else style.SOFT_INK
        look = {
            "facecolor": to_rgba(color, 0.2),
            "edgecolor": style.darker(color, 0.55),
            "linewidth": 0.9 if dims[1:] else 3,
            "label": style.of_group(i) if by_class else None,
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
    style.check_groups(rule.labels, "regions")
    slopes, levels = rule.slopes @ scene.predictor.T / panel.factor, rule.levels
    if isinstance(fit, CanonicalVariates):
        # The nearest mean within this plane, and not in all fitted axes.
        near = np.square(fit.class_means[:, list(scene.dims)]).sum(axis=1)
        levels = np.where(np.isfinite(levels), -near / 2, levels)
    far = 50 * abs(panel.content).max() * np.array([[-1, -1], [1, 1]])
    regions = polygons.winning_regions(slopes, levels, far)
    known = fit.source is not None or isinstance(fit, CanonicalVariates)
    codes = fit.observed(variable) if known else None
    if codes is not None and panel.groups is None:
        panel.regroup(codes, rule.labels, rule.title)
    for i, (label, region) in enumerate(zip(rule.labels, regions, strict=True)):
        look: dict[str, Any] = {
            "facecolor": to_rgba(style.group_style(i)[0], 0.13),
            "edgecolor": style.MISSING,
            "linewidth": 0.6,
        }
        panel.prediction_regions[label] = patch = Polygon(
            region if len(region) else [[0, 0]], zorder=0.4, **look
        )
        panel.ax.add_artist(patch)
        if codes is None or not (panel.groups and np.array_equal(codes, panel.groups.codes)):
            panel.keys["group", f"region of {label}"] = Patch(**look)
    of = f" of {style.shorten(rule.title)}" * bool(rule.title)
    in_view = polygons.winning_regions(slopes, levels, panel.content + 1e-6 * far)
    if unseen := [label for label, x in zip(rule.labels, in_view, strict=True) if not len(x)]:
        panel.note(f"Never predicted: {style.quoted(unseen)}.")
    if codes is None:
        panel.note(f"Shading: prediction regions{of}.")
        return None
    found = rule._replace(slopes=slopes, levels=levels).predict(panel.rows.T)
    share = float(np.mean(found == codes, where=codes < len(rule.labels)))
    panel.note(f"Shading: prediction regions{of}; {share:.0%} of the rows lie in their own.")
    return share


def draw_hulls(panel: Panel, share: float | None) -> None:
    """Each group's convex hull, or its bag with that `share` of its rows."""
    if len(panel.scene.dims) == 1:
        raise InputError("Hulls and bags need two axes. Along one, use .densities().")
    groups, weights = panel.groups, panel.fit.row_weights
    fill = 0 if panel.image else 0.14 if share else 0.06
    line: dict[str, Any] = {"linewidth": 0.8, "linestyle": "-" if share else (0, (4, 1.5))}
    for i, (_, color, _) in enumerate(panel.known_looks()):
        own = np.ones(panel.rows.shape[1], bool) if groups is None else groups.codes == i
        if len(points := panel.rows.T[own if weights is None else own & (weights > 0)]):
            outline = polygons.hull(points) if share is None else polygons.bag(points, share)
            look = {"facecolor": to_rgba(color, fill), "edgecolor": color}
            panel.hulls.append(
                panel.outline(outline, zorder=1.4, label=style.of_group(i), **look, **line)
            )
    key = Patch(facecolor=to_rgba(style.SOFT_INK, fill), edgecolor=style.SOFT_INK, **line)
    panel.keys["layer", "convex hull" if share is None else f"{100 * share:g}% bag"] = key


def draw_adequacy_circle(panel: Panel) -> None:
    fit, scaling = panel.fit, panel.scene.scaling
    if not fit.words.has_shares:
        raise InputError("Given factors have no table to be measured against, and so no circle.")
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
    panel.note(note)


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
    check_label_count(len(chosen), "triangles")
    line: dict[str, Any] = {"color": style.SOFT_INK, "linewidth": 0.5, "linestyle": (0, (4, 2))}
    if tip.any():
        panel.ax.axline((0, 0), tuple(tip), **line)
        panel.labels.outlines.append(
            np.outer([-1, 1], tip / abs(tip).max() * np.ptp(panel.content))
        )
    for i in chosen:
        sign, color = ("above", style.COLORS[2]) if areas[i] >= 0 else ("below", style.COLORS[3])
        # In grey, the two differ by their depth.
        fill = to_rgba(color, 0.38 if areas[i] >= 0 else 0.14)
        look: dict[str, Any] = {"facecolor": fill, "edgecolor": color, "linewidth": 0.6}
        triangle = np.array([[0, 0], panel.rows[:, i], tip])
        panel.triangles.append(panel.outline(triangle, zorder=1.2, **look))
        panel.keys["layer", f"{sign} expected"] = Patch(**look)
    panel.keys["layer", "as expected"] = Line2D([], [], **line)


def draw_densities(panel: Panel) -> None:
    """Each group's kernel density along a single axis."""
    if len(panel.scene.dims) > 1:
        raise InputError("Densities are drawn along a single axis: use dims=0.")
    x, groups, looks = panel.rows[0], panel.groups, panel.looks()
    span = np.ptp(x)
    grid, step = np.linspace(x.min() - span / 12, x.max() + span / 12, 256, retstep=True)
    curves = {}
    for i in range(len(looks)):
        own = x if groups is None else x[groups.codes == i]
        if len(own) > 1 and (width := max(own.std() * len(own) ** -0.2, span / 150)):
            counts = np.bincount(np.rint((own - grid[0]) / step).astype(int), minlength=len(grid))
            curves[i] = np.exp(-0.5 * ((grid[:, None] - grid) / width) ** 2) @ counts / width
    for i, heights in curves.items():
        first, last = np.flatnonzero(heights > heights.max() / 500)[[0, -1]]
        heights = heights * span / 4 / max(map(np.max, curves.values()))
        top = np.column_stack([grid, heights])[first : last + 1]
        outline, color = np.vstack([[grid[first], 0], top, [grid[last], 0]]), looks[i][1]
        look = {"facecolor": to_rgba(color, 0.18), "edgecolor": color, "linewidth": 0.7}
        panel.hulls.append(panel.outline(outline, zorder=1.2, label=style.of_group(i), **look))
