"""HE plots: each hypothesis's ellipsoid against that of the errors."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..results import Ellipsoid, Hypothesis, LinearModel
from ..results.radii import f_radius
from ..tables import InputError
from ..tables.arguments import flag
from ..tables.table import pick
from ..transforms.design import INTERCEPT
from . import shapes, style
from .labels import Labels
from .page import Display
from .shapes import ShapeDisplay

MOST_MEANS = 24
MOST_POINTS = 20_000
_DASHES = "-", (0, (5, 1.5)), (0, (4, 1.2, 1, 1.2)), (0, (1, 1)), (0, (8, 1.5, 2, 1.5))
_MARKERS = "o", "s", "^", "D", "v"


class Tests:
    """What an HE plot shows, in any linear view of the responses.

    Args:
        terms: Names of terms and contrasts, or hypotheses. By default all but the intercept.
        hypotheses: Further ones, as a list or as a dict by name.
        size, level, alpha: As for `LinearModel.ellipsoid`.
        means: Whether to mark the means of each factor that is drawn as a term.
        compare: Another fit of the same responses, such as the robust one, to lay over this.
    """

    def __init__(
        self,
        model: LinearModel,
        *,
        terms: Any = None,
        hypotheses: Any = None,
        size: str = "significance",
        level: float = 0.68,
        alpha: float = 0.05,
        means: bool = True,
        compare: LinearModel | None = None,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise InputError(
                f"An HE plot has no option {min(unknown)!r}. It takes terms, hypotheses, size, "
                "level, alpha, means and compare."
            )
        if terms is None:
            terms = [x for x in model.tested if x != INTERCEPT and model[x].df] or model.terms
        chosen = _by_name(model, terms) | _by_name(model, hypotheses)
        if len(chosen) > len(style.COLORS):
            raise InputError(
                f"{len(chosen)} hypotheses cannot be told apart. Choose up to {len(style.COLORS)} "
                "with terms=."
            )
        self.fits, self.level, self.show_means = [(model, chosen)], level, flag(means, "means")
        self.sizes: dict[str, Any] = {"size": size, "level": level, "alpha": alpha}
        if compare is not None:
            if getattr(compare, "response_names", None) != model.response_names:
                raise InputError("compare needs another result of jb.mlm, for the same responses.")
            self.fits.append((compare, {k: compare[x.name] for k, x in chosen.items()}))
        model.ellipsoid(**self.sizes)
        self.keys: dict[str, Any] = {}

    def caption(self, hidden: bool = False) -> str:
        """`hidden` says that the view leaves out dimensions."""
        holds = f"E holds {100 * self.level:g}% of the residuals"
        if not self.fits[0][1]:
            return f"{holds}."
        if self.sizes["size"] == "effect":
            return f"Effect size: H is the data ellipse of a term's fit; {holds}."
        where = ", here or in a direction not shown," * hidden
        test = f"Roy's test rejects at {self.sizes['alpha']:g}"
        return f"H protrudes from E{where} if {test}.\n{holds}."

    def draw(
        self, ax: Any, linear: np.ndarray, origin: Any = 0, small: bool = False
    ) -> tuple[list[Any], Labels | None]:
        """In the coordinates linear @ (y - origin)."""
        drawn, width, k = [], 0.9 if small else 1.3, len(linear)
        labels = Labels(ax) if k == 2 and not small else None
        for number, (model, chosen) in enumerate(self.fits):
            radius, suffix = f_radius(self.level, k, model.error_df), self._suffix(number)

            def view(term: Any, model: Any = model, radius: float = radius) -> Ellipsoid:
                whole = model.ellipsoid(term, **self.sizes)
                return whole.image(linear, -linear @ (origin + 0 * model.center)).resized(radius)

            is_under = number + 1 < len(self.fits)
            line: dict[str, Any] = {"linewidth": 0.8, "linestyle": _DASHES[1] if is_under else "-"}
            fill = 0 if is_under else 0.16
            drawn.append(shapes.draw(ax, view(None), style.SOFT_INK, fill, **line))
            self.keys[f"Error{suffix}"] = Patch(
                facecolor=(0.3, 0.3, 0.3, fill), edgecolor=style.SOFT_INK, **line
            )
            for i, (name, own) in enumerate(chosen.items()):
                dashes = _DASHES[is_under if suffix else i % len(_DASHES)]
                line = {"linewidth": width * (0.7 if is_under else 1), "linestyle": dashes}
                color, shape = style.COLORS[i], view(own)
                if own.df == 1:
                    outline = shape.center + np.outer(np.linspace(-1, 1, 40), _half_line(shape))
                    drawn += ax.plot(*outline[[0, -1]].T, color=color, zorder=2.6, **line)
                else:
                    drawn.append(shapes.draw(ax, shape, color, 0.05 * (not is_under), **line))
                    outline = shape.boundary(120)
                if labels:
                    labels.outlines += [outline, view(None).boundary(40)]
                self.keys[style.shorten(name, 36 - len(suffix)) + suffix] = Line2D(
                    [], [], color=color, **line
                )
        if self.show_means:
            self._draw_means(ax, linear, origin, labels, small)
        return drawn, labels

    def factor_means(self) -> list[tuple[int, list[str], np.ndarray]]:
        """The place among the hypotheses, the levels and their means, of each factor alone."""
        (model, chosen), found = self.fits[-1], []
        for i, own in enumerate(chosen.values()):
            crossed = own.name in model.terms and set(own.name.split(":")) <= set(
                model.design.factors
            )
            if own.name in model.design.factors or (crossed and len(chosen) == 1):
                names, means, _ = model.cells.grouped(model.design, own.name)
                known = np.flatnonzero(np.isfinite(means[:, 0]))
                found += [(i, list(pick(names, known)), means[known])] * (len(known) <= MOST_MEANS)
        return found

    def _draw_means(
        self, ax: Any, linear: np.ndarray, origin: Any, labels: Labels | None, small: bool
    ) -> None:
        each = self.factor_means()
        for number, (i, names, means) in enumerate(each):
            points, color = linear @ (means - origin).T, style.COLORS[i]
            look = {"s": 11 if small else 24, "edgecolors": "white", "linewidths": 0.4, "zorder": 3}
            look |= {"depthshade": False} if len(linear) == 3 else {}
            text = {"fontsize": style.SMALL_SIZE, "color": style.INK, "bbox": style.BACKING}
            if small and len(each) == 1 and len(names) <= len(style.MARKERS):
                for name, point, marker in zip(names, points.T, style.MARKERS, strict=False):
                    self.keys[name + " "] = ax.scatter(
                        *point, color=style.INK, marker=marker, **look | {"s": 18}
                    )
                continue
            ax.scatter(*points, color=color, marker=_MARKERS[number % len(_MARKERS)], **look)
            if labels:
                labels.points.append(points)
                labels.add(points, names, False, **text)
            elif len(linear) == 3:
                shapes.name_in_space(ax, points, names, **text)

    def _suffix(self, number: int) -> str:
        kinds = ["classical" if x.robust_weights is None else "robust" for x, _ in self.fits]
        kinds = kinds if len(set(kinds)) > 1 else ["first fit", "second fit"]
        return f", {kinds[number]}" * (len(self.fits) > 1)


def _half_line(shape: Ellipsoid) -> np.ndarray:
    spreads = np.sqrt(shape.matrix.diagonal())
    return shape.radius * spreads * np.sign(shape.matrix[spreads.argmax()])


def _by_name(model: LinearModel, given: Any) -> dict[str, Hypothesis]:
    if isinstance(given, dict):
        return {str(name): model.test(own).hypothesis for name, own in given.items()}
    each = [given] if isinstance(given, str | Hypothesis) else given or []
    return {own.name: own for own in (model.test(x).hypothesis for x in each)}


def he_plot(model: LinearModel, ax: Any = None, dims: Any = None, **options: Any) -> ShapeDisplay:
    """Draw H and E for two or three responses, by default the first two. See `Tests`."""
    tests, p = Tests(model, **options), len(model.response_names)
    chosen = model.ellipsoid().positions(slice(2) if dims is None else dims)
    ax = shapes.frame(ax, shapes.titles_of(model.response_names, chosen.tolist()), (5.5, 4))
    drawn = tests.draw(ax, np.eye(p)[chosen])[0]
    if len(chosen) == 2:
        ax.margins(0.07)
    shapes.note(ax, tests.caption(len(chosen) < p))
    shapes.legend_beside(ax, tests.keys, handlelength=2.4)
    return ShapeDisplay(ax, drawn)


def he_pairs(model: LinearModel, dims: Any = None, **options: Any) -> ShapeDisplay:
    """`he_plot` for every pair of `dims`."""
    tests, chosen = Tests(model, **options), model.ellipsoid().positions(dims)
    views = np.eye(len(model.response_names))[chosen]
    display = shapes.pairs_of(
        shapes.titles_of(model.response_names, chosen.tolist()),
        lambda ax, pair: tests.draw(ax, views[pair], small=True)[0],
        tests.caption(views.shape[1] > 2),
    )
    shapes.legend_in_corner(display, tests.keys, handlelength=2.4)
    return display


def row_weights(model: LinearModel, ax: Any = None) -> Display:
    """Draw each row's robust weight, and name the ten lowest below one half."""
    if (weights := model.robust_weights) is None:
        raise InputError("Only a fit with robust=True has such weights.")
    n, lowest = len(weights), np.argsort(weights, kind="stable")[:MOST_POINTS]
    lowest = lowest[weights[lowest] < 0.5]
    rows = np.union1d(np.arange(0, n, -(-n // MOST_POINTS)), lowest)
    names, codes = [""], np.zeros(n, int)
    if model.source and 1 < len(model.cells.mass) <= len(style.COLORS):
        names, _, cells = model.cells.grouped(model.design, None)
        codes = cells[model.source.codes]
    ax, keys = shapes.frame(ax, ["Row", "Robust weight"], (5.4, 3)), {}
    for code, name in enumerate(names):
        own, (color, marker) = rows[codes[rows] == code], style.group_style(code)
        if n <= 300:
            ax.vlines(own, weights[own], 1, color, linewidth=0.5, alpha=0.6)
        look = {"marker": marker, "linewidths": 0, "rasterized": n > 5000, "zorder": 3}
        keys[name] = ax.scatter(own, weights[own], np.clip(130 / np.sqrt(n), 2, 22), color, **look)
    ax.set_ylim(-0.1, 1.06)
    labels, named = Labels(ax), lowest[:10]
    labels.points.append(np.array([rows, weights[rows]]))
    labels.outlines += [np.linspace((i, weights[i]), (i, 1), 60) for i in named]
    look = {"fontsize": style.SMALL_SIZE, "color": style.SOFT_INK}
    labels.add(np.array([named, weights[named]]), pick(model.row_names, named), False, **look)
    shapes.note(ax, f"{len(rows):,} of {n:,} rows drawn" * (len(rows) < n))
    shapes.legend_beside(ax, keys if len(names) > 1 else {})
    return Display(ax)
