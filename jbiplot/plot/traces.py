"""Ridge traces: of single coefficients, and of the covariance ellipsoids."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.lines import Line2D

from ..results import Ellipsoid, Ridge
from ..tables import InputError
from ..tables.align import positions_of
from ..tables.arguments import choice, whole_number
from . import shapes, style
from .labels import Labels
from .page import Display
from .shapes import ShapeDisplay

MOST_STEPS = 8
MOST_LINES = 500
_DASHES = (0, (3, 1.5))


class _Trace:
    """The ellipsoids of some penalties, on a line through the centres of all."""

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
        size = {"level": level, "radius": 0.5 if level is None and radius is None else radius}
        self.fit, self.order = fit, np.argsort(fit.penalties, kind="stable")
        self.shapes = fit.ellipsoids(dims, space=space, **size)
        self.others = None if boot is None else boot.ellipsoids(dims, space=space, **size)
        self.size, self.steps = size, self._chosen(steps)
        self.colors = colormaps["viridis"](np.linspace(0, 0.82, len(self.steps)))
        names = self.shapes.names or ()
        self.titles = [
            f"x{name}"
            if isinstance(fit.column_names, range) and space != "principal"
            else style.shorten(name, 30)
            for name in names
        ]
        units = {"scaled": "Scaled coefficients" if fit.scaled else "Coefficients"}
        units |= {
            "data": "Coefficients",
            "principal": "Principal coefficients",
        }
        extent = f"of radius {size['radius']:g}" if level is None else f"at {100 * level:g}%"
        self.caption = f"{units[space]}, with covariance ellipses {extent}"

    def _chosen(self, steps: Any) -> np.ndarray:
        """By default all of a few penalties, or else six at even distances along the trace."""
        order = self.order
        if steps is not None:
            chosen = positions_of(steps, range(len(order)), "step")
            if not 0 < len(chosen) <= 2 * MOST_STEPS:
                raise InputError(f"steps needs from 1 to {2 * MOST_STEPS} positions of penalties.")
            return order[np.isin(order, chosen)]
        if len(order) <= MOST_STEPS:
            return order
        half_widths = self.shapes.bounds().high - self.shapes.center
        marks = np.concatenate([self.shapes.center, half_widths], axis=1)[order]
        spans = np.tile(np.ptp(self.shapes.center, axis=0) + half_widths.max(axis=0), 2)
        moves = np.diff(
            marks / np.where(spans > 0, spans, 1),
            axis=0,
            prepend=marks[:1] / np.where(spans > 0, spans, 1),
        )
        along = np.linalg.norm(moves, axis=1).cumsum()
        return order[
            np.unique(abs(along - np.linspace(0, 0.9 * along[-1], 6)[:, None]).argmin(axis=1))
        ]

    def draw(self, ax: Any, dims: Any, small: bool = False) -> list[Any]:
        def shadow(shape: Ellipsoid) -> Ellipsoid:
            picked = shape.image(np.eye(shape.dimension)[dims])
            return picked.resized(self.fit.radius_for(len(dims), **self.size))

        own, drawn = shadow(self.shapes), []
        others = None if self.others is None else shadow(self.others)
        path = own.center[self.order[: np.flatnonzero(self.order == self.steps[-1])[0] + 1]]
        ax.plot(*path.T, color=style.SOFT_INK, linewidth=0.6, zorder=2)
        width = 0.7 if small else 1.0
        for step, color in zip(self.steps, self.colors, strict=True):
            drawn.append(shapes.draw(ax, own[step], color, 0.1, linewidth=width))
            if others is not None:
                drawn.append(
                    shapes.draw(ax, others[step], color, 0, linewidth=width, linestyle=_DASHES)
                )
        ax.scatter(
            *own.center[self.steps].T,
            s=4 if small else 11,
            color=self.colors,
            linewidths=0,
            zorder=3,
        )
        return drawn

    @property
    def keys(self) -> dict[str, Any]:
        found = {
            f"{self.fit.penalties[step]:.3g} ({self.fit.df[step]:.2f})": Line2D(
                [], [], color=color, marker="o", markersize=3
            )
            for step, color in zip(self.steps, self.colors, strict=True)
        }
        if self.others is not None:
            found["theory"] = Line2D([], [], color=style.SOFT_INK, linewidth=1)
            found["bootstrap"] = Line2D(
                [], [], color=style.SOFT_INK, linewidth=1, linestyle=_DASHES
            )
        return found


def _most_shrunk(fit: Ridge, count: int) -> np.ndarray:
    """The predictors whose coefficients vary most along the trace, in their own order."""
    moves = np.ptp(fit.scaled_coef, axis=0) + 1e-9 * abs(fit.scaled_coef).max(axis=0)
    return np.sort(np.argsort(-moves, kind="stable")[:count])


def _usual_dims(fit: Ridge, count: int, options: dict[str, Any]) -> Any:
    if options.get("space") == "principal":
        return list(range(len(fit.singular_values)))[: max(fit.parts.rank, 2)][-count:]
    return np.isin(np.arange(len(fit.column_names)), _most_shrunk(fit, count))


def ridge_ellipses(fit: Ridge, ax: Any = None, dims: Any = None, **options: Any) -> ShapeDisplay:
    """Draw the covariance ellipses of two coefficients, or the ellipsoids of three, as they shrink.

    Args:
        dims: By default the two predictors whose coefficients change most.
        options: The `radius` (0.5) or `level` of the ellipses, their `space` as in
            `Ridge.ellipsoids`, and `steps`, the positions of the penalties to draw.
    """
    trace = _Trace(fit, _usual_dims(fit, 2, options) if dims is None else dims, **options)
    ax = shapes.frame(ax, trace.titles, (5.3, 3.8))
    drawn = trace.draw(ax, list(range(len(trace.titles))))
    shapes.note(
        ax, trace.caption.replace("ellipses", "ellipsoids" if ax.name == "3d" else "ellipses")
    )
    shapes.legend_beside(ax, trace.keys, "Penalty (df)")
    return ShapeDisplay(ax, drawn)


def ridge_pairs(fit: Ridge, dims: Any = None, **options: Any) -> ShapeDisplay:
    """`ridge_ellipses` for every pair of `dims`, by default the six that change most."""
    trace, p = (
        _Trace(fit, _usual_dims(fit, 6, options) if dims is None else dims, **options),
        len(fit.column_names),
    )
    caption = trace.caption + f"; {len(trace.titles)} of {p:,} shown" * (len(trace.titles) < p)
    display = shapes.pairs_of(trace.titles, lambda ax, pair: trace.draw(ax, pair, True), caption)
    shapes.legend_in_corner(display, trace.keys, "Penalty (df)")
    return display


def ridge_biplot(
    fit: Ridge, ax: Any = None, dims: Any = None, *, arrows: int = 12, **options: Any
) -> ShapeDisplay:
    """`ridge_ellipses` on two principal axes, by default the smallest, with the longest `arrows`.

    An arrow's inner product with a point is what those axes add to that predictor's coefficient.
    """
    options["space"] = "principal"
    dims = _usual_dims(fit, 2, options) if dims is None else dims
    trace, linear = _Trace(fit, dims, **options), fit.coordinates(dims, "principal")[0]
    if len(linear) != 2:
        raise InputError(f"The biplot needs 2 principal axes, but there are {len(linear)}.")
    shares = linear @ np.square(fit.singular_values) / np.square(fit.singular_values).sum()
    titles = [
        f"{name} ({100 * share:.2g}% of the predictors' variance)"
        for name, share in zip(trace.titles, shares, strict=True)
    ]
    ax = shapes.frame(ax, titles, (5.6, 4.3))
    drawn, tips = trace.draw(ax, [0, 1]), linear @ fit.loadings.T
    chosen = np.sort(np.argsort(-np.hypot(*tips), kind="stable")[: whole_number(arrows, "arrows")])
    reach = np.linalg.norm(trace.shapes[trace.steps].boundary(), axis=-1).max()
    factor = float(f"{0.6 * reach / np.hypot(*tips).max():.2g}") or 1.0
    tips = factor * tips[:, chosen]
    style.arrows(ax, tips, style.INK)
    ax.update_datalim(np.concatenate([1.3 * tips.T, [[0, 0]]]))
    labels = Labels(ax)
    labels.outlines += list(trace.shapes[trace.steps].boundary(60))
    labels.add(
        tips,
        shapes.titles_of(fit.column_names, chosen.tolist()),
        True,
        fontsize=style.LABEL_SIZE,
        color=style.INK,
        bbox=style.BACKING,
    )
    shapes.guides(ax)
    ax.margins(0.1)
    some = f", the longest {len(chosen)} of {len(fit.column_names):,}" * (
        len(chosen) < len(fit.column_names)
    )
    shapes.note(ax, f"{trace.caption}.\nArrows: loadings × {factor:g}{some}")
    shapes.legend_beside(ax, trace.keys, "Penalty (df)")
    return ShapeDisplay(ax, drawn)


def ridge_trace(fit: Ridge, ax: Any = None, against: str = "penalty", *, named: int = 8) -> Display:
    """Draw each scaled coefficient as it shrinks. The `named` that change most are in colour."""
    by_df, order = choice(against, "against", ("penalty", "df")) == "df", np.argsort(fit.penalties)
    x, coef, p = (
        (fit.df if by_df else fit.penalties)[order],
        fit.scaled_coef[order],
        len(fit.column_names),
    )
    ax = shapes.frame(
        ax,
        [
            "Degrees of freedom" if by_df else "Penalty",
            "Scaled coefficient" if fit.scaled else "Coefficient",
        ],
        (5.4, 3.4),
    )
    positive = x[x > 0]
    if not by_df and len(positive) and positive.max() > 100 * positive.min():
        # Least squares lies on a short linear stretch to the left of the logarithmic scale.
        least = 10 ** np.ceil(np.log10(positive.min()))
        ax.set_xscale(
            *(["log"] if x.all() else ["symlog"]),
            **({} if x.all() else {"linthresh": least, "linscale": 0.6}),
        )
    ax.axhline(0, color=style.GUIDE, linewidth=0.5)
    chosen, keys = _most_shrunk(fit, whole_number(named, "named", 0)), {}
    rest = np.setdiff1d(_most_shrunk(fit, MOST_LINES), chosen)
    ax.plot(x, coef[:, rest], color=style.MISSING, linewidth=0.4)
    for i, (j, title) in enumerate(
        zip(chosen, shapes.titles_of(fit.column_names, chosen.tolist()), strict=True)
    ):
        color, marker = style.group_style(i)
        look = {
            "marker": marker,
            "markersize": 3,
            "markevery": max(1, len(x) // 8),
            "linewidth": 1.1,
        }
        (keys[title],) = ax.plot(x, coef[:, j], color=color, **look)
    if len(rest):
        some = f"{len(rest):,} of " * (p > MOST_LINES)
        keys[f"{some}{p - len(chosen):,} others"] = Line2D(
            [], [], color=style.MISSING, linewidth=0.6
        )
    choices = {
        "least GCV": (fit.penalties[fit.best()], "-"),
        "HKB": (fit.hkb, _DASHES),
        "LW": (fit.lw, ":"),
    }
    for name, (penalty, dashes) in choices.items():
        if (
            len(x) > 1
            and fit.penalties.min() <= penalty <= fit.penalties.max()
            and (penalty or "GCV" in name)
        ):
            at = (
                (fit.parts.inverses(np.array([penalty])) @ np.square(fit.singular_values))[0]
                if by_df
                else penalty
            )
            keys[name] = ax.axvline(at, color=style.SOFT_INK, linewidth=0.7, linestyle=dashes)
    ax.margins(x=0.02)
    shapes.legend_beside(ax, keys)
    return Display(ax)


def ridge_precision(fit: Ridge, ax: Any = None, size: str = "log_det") -> Display:
    """Draw what shrinking the coefficients gains in precision."""
    titles = {"log_det": "Log determinant", "trace": "Trace", "max_eig": "Largest eigenvalue"}
    y, x = getattr(fit.precision, choice(size, "size", titles)), 100 * (1 - fit.precision.norm_beta)
    order, best = np.argsort(fit.penalties, kind="stable"), fit.best()
    ax = shapes.frame(
        ax,
        ["Shrinkage of the coefficients' length (%)", f"{titles[size]} of their covariance"],
        (4.4, 3.3),
    )
    shown = (
        order
        if len(order) <= MOST_STEPS
        else np.unique([*abs(x - np.linspace(0, 0.95 * x.max(), 6)[:, None]).argmin(axis=1), best])
    )
    ax.plot(x[order], y[order], color=style.COLORS[0], linewidth=1)
    ax.scatter(x[shown], y[shown], 12, style.COLORS[0], linewidths=0, zorder=3)
    ax.scatter(x[best], y[best], 80, facecolors="none", edgecolors=style.COLORS[5], linewidths=1.2)
    ax.margins(0.1)
    labels, shown = Labels(ax), shown[np.isfinite(y[shown])]
    labels.outlines.append(
        np.column_stack(
            [
                np.interp(np.arange(0, len(x) - 1, 0.05), np.arange(len(x)), z[order])
                for z in (x, np.nan_to_num(y, neginf=0))
            ]
        )
    )
    labels.add(
        np.array([x, y])[:, shown],
        [f"{k:.3g}" for k in fit.penalties[shown]],
        False,
        fontsize=style.SMALL_SIZE,
        color=style.SOFT_INK,
    )
    shapes.note(ax, "Bias against precision, by penalty. Ringed: the least GCV")
    return Display(ax)
