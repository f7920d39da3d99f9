"""The covariance ellipsoids of ridge coefficients, as the penalty shrinks them."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.lines import Line2D

from ..results import Ellipsoid, Ridge
from ..tables import InputError
from ..tables.align import positions_of
from ..tables.arguments import whole_number
from . import shapes, style
from .choices import known_options, longest, which_longest
from .labels import Labels
from .shapes import ShapeDisplay
from .traces import MOST_STEPS, most_shrunk

_LEGEND = "Penalty (df)"


class _Trace:
    """The ellipsoids of some penalties, on a line through the centres of all."""

    @known_options
    def __init__(
        self,
        fit: Ridge,
        dims: Any,
        *,
        space: str = "scaled",
        level: float | None = None,
        radius: float | None = None,
        steps: Any = None,
        boot: Any = None,
    ) -> None:
        if len(fit.coordinates(dims, space)[1]) > shapes.MOST_PAIRED:
            raise InputError(f"Choose at most {shapes.MOST_PAIRED} coefficients with dims=.")
        radius = 0.5 if level is None and radius is None else radius
        self.fit, self.order = fit, np.argsort(fit.penalties, kind="stable")
        self.size = {"level": level, "radius": radius}
        self.shapes = fit.ellipsoids(dims, space=space, **self.size)
        self.others = None if boot is None else boot.ellipsoids(dims, space=space, **self.size)
        self.steps = self._evenly_spaced() if steps is None else self._checked(steps)
        self.colors = colormaps["viridis"](np.linspace(0, 0.82, len(self.steps)))
        prefix = "x" * (isinstance(fit.column_names, range) and space != "principal")
        self.titles = [prefix + style.shorten(name, 30) for name in self.shapes.names or ()]

        scaled = "Scaled coefficients" if fit.scaled and space == "scaled" else "Coefficients"
        what = "Principal coefficients" if space == "principal" else scaled
        extent = f"of radius {radius:g}" if level is None else f"at {100 * level:g}%"
        self.caption = f"{what}, with covariance ellipses {extent}."

    def _checked(self, steps: Any) -> np.ndarray:
        chosen = positions_of(steps, range(len(self.order)), "step")
        if not 0 < len(chosen) <= 2 * MOST_STEPS:
            raise InputError(f"steps needs from 1 to {2 * MOST_STEPS} positions of penalties.")
        return self.order[np.isin(self.order, chosen)]

    def _evenly_spaced(self) -> np.ndarray:
        """All of a few penalties, or else six at even distances along the trace."""
        if len(self.order) <= MOST_STEPS:
            return self.order
        centers = self.shapes.center
        half_widths = self.shapes.bounds().high - centers
        spans = np.tile(np.ptp(centers, axis=0) + half_widths.max(axis=0), 2)
        marks = np.hstack([centers, half_widths])[self.order] / np.where(spans > 0, spans, 1)
        along = np.r_[0, np.linalg.norm(np.diff(marks, axis=0), axis=1).cumsum()]
        wanted = np.linspace(0, 0.9 * along[-1], 6)
        return self.order[np.unique(abs(along - wanted[:, None]).argmin(axis=1))]

    def draw(self, ax: Any, dims: Any, small: bool = False) -> list[Any]:
        def shadow(shape: Ellipsoid) -> Ellipsoid:
            picked = shape.image(np.eye(shape.dimension)[dims])
            return picked.resized(self.fit.radius_for(len(dims), **self.size))

        own = shadow(self.shapes)
        others = None if self.others is None else shadow(self.others)
        last = np.flatnonzero(self.order == self.steps[-1])[0]
        ax.plot(*own.center[self.order[: last + 1]].T, color=style.SOFT_INK, linewidth=0.6)
        drawn, line = [], {"linewidth": 0.7 if small else 1.0}
        for step, color in zip(self.steps, self.colors, strict=True):
            drawn.append(shapes.draw(ax, own[step], color, 0.1, **line))
            if others is not None:
                dashed = {"linestyle": style.DASHES[1], **line}
                drawn.append(shapes.draw(ax, others[step], color, 0, **dashed))
        look = {"s": 4 if small else 11, "color": self.colors, "linewidths": 0, "zorder": 3}
        ax.scatter(*own.center[self.steps].T, **look)
        return drawn

    @property
    def keys(self) -> dict[str, Any]:
        keys = {}
        for step, color in zip(self.steps, self.colors, strict=True):
            label = f"{self.fit.penalties[step]:.3g} ({self.fit.df[step]:.2f})"
            keys[label] = Line2D([], [], color=color, marker="o", markersize=3)
        if self.others is not None:
            for label, dashes in zip(("theory", "bootstrap"), style.DASHES, strict=False):
                keys[label] = Line2D([], [], color=style.SOFT_INK, linewidth=1, linestyle=dashes)
        return keys


def _chosen_dims(fit: Ridge, dims: Any, count: int, space: Any) -> Any:
    """By default the smallest principal axes, or the predictors that change most."""
    if dims is not None:
        return dims
    if isinstance(space, str) and space == "principal":
        return list(range(len(fit.singular_values)))[: max(fit.parts.rank, 2)][-count:]
    return np.isin(np.arange(len(fit.column_names)), most_shrunk(fit, count))


def ridge_ellipses(fit: Ridge, ax: Any = None, dims: Any = None, **options: Any) -> ShapeDisplay:
    """Draw the covariance ellipses of two coefficients, or the ellipsoids of three, as they shrink.

    Args:
        dims: By default the two predictors whose coefficients change most.
        options: The `radius` (0.5) or `level` of the ellipses, their `space` as in
            `Ridge.ellipsoids`, and `steps`, the positions of the penalties to draw.
    """
    trace = _Trace(fit, _chosen_dims(fit, dims, 2, options.get("space")), **options)
    ax = shapes.frame(ax, trace.titles, (5.3, 3.8))
    drawn = trace.draw(ax, list(range(len(trace.titles))))
    noun = "ellipsoids" if ax.name == "3d" else "ellipses"
    shapes.note(ax, trace.caption.replace("ellipses", noun))
    shapes.legend_beside(ax, trace.keys, _LEGEND)
    return ShapeDisplay(ax, drawn)


def ridge_pairs(fit: Ridge, dims: Any = None, **options: Any) -> ShapeDisplay:
    """`ridge_ellipses` for every pair of `dims`, by default the six that change most."""
    trace = _Trace(fit, _chosen_dims(fit, dims, 6, options.get("space")), **options)
    shown, total = len(trace.titles), len(fit.column_names)
    caption = trace.caption + f" {shown} of {total:,} are shown." * (shown < total)
    display = shapes.pairs_of(trace.titles, lambda ax, pair: trace.draw(ax, pair, True), caption)
    shapes.legend_in_corner(display, trace.keys, _LEGEND)
    return display


def ridge_biplot(
    fit: Ridge, ax: Any = None, dims: Any = None, *, arrows: int = 12, **options: Any
) -> ShapeDisplay:
    """`ridge_ellipses` on two principal axes, by default the smallest, with the longest `arrows`.

    An arrow's inner product with a point is what those axes add to that predictor's coefficient.
    """
    dims, arrows = _chosen_dims(fit, dims, 2, "principal"), whole_number(arrows, "arrows")
    options["space"] = "principal"
    trace = _Trace(fit, dims, **options)
    if len(linear := fit.coordinates(dims, "principal")[0]) != 2:
        raise InputError(f"The biplot needs 2 principal axes, but there are {len(linear)}.")
    shares = linear @ np.square(fit.singular_values) / np.square(fit.singular_values).sum()
    titles = [
        f"{name} ({100 * share:.2g}% of the predictors' variance)"
        for name, share in zip(trace.titles, shares, strict=True)
    ]
    ax = shapes.frame(ax, titles, (5.6, 4.3))
    drawn = trace.draw(ax, [0, 1])

    outlines, loadings = trace.shapes[trace.steps].boundary(), linear @ fit.loadings.T
    reach, chosen = np.linalg.norm(outlines, axis=-1).max(), longest(loadings, arrows)
    factor = float(f"{0.6 * reach / np.hypot(*loadings).max():.2g}") or 1.0
    tips = factor * loadings[:, chosen]
    style.arrows(ax, tips, style.INK)
    ax.update_datalim(np.vstack([1.3 * tips.T, [0, 0]]))
    labels, names = Labels(ax), shapes.titles_of(fit.column_names, chosen.tolist())
    labels.add(tips, names, True, fontsize=style.LABEL_SIZE, color=style.INK, bbox=style.BACKING)
    shapes.guides(ax)
    ax.margins(0.1)
    some = which_longest(chosen, len(fit.column_names))
    shapes.note(ax, f"{trace.caption}\nArrows: loadings × {factor:g}{some}.")
    shapes.legend_beside(ax, trace.keys, _LEGEND)
    return ShapeDisplay(ax, drawn)
