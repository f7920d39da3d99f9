"""HE plots: each hypothesis's ellipsoid against that of the errors."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..results import Ellipsoid, Hypothesis, LinearModel
from ..results.radii import f_radius
from ..results.records import divide
from ..tables import InputError
from ..tables.arguments import flag
from ..tables.table import pick
from ..transforms.design import INTERCEPT
from . import shapes, style
from .choices import even_sample, known_options
from .labels import Labels
from .page import Display
from .shapes import ShapeDisplay

MOST_MEANS = 24
MOST_POINTS = 20_000
FARTHEST = 4
"""An H that reaches over so many times as far as E and the means would shrink them to a dot."""


class Tests:
    """What an HE plot shows, in any linear view of the responses.

    Args:
        terms: Names of terms and contrasts, or hypotheses. By default all but the intercept.
        hypotheses: Further ones, as a list or as a dict by name.
        size, level, alpha: As for `LinearModel.ellipsoid`.
        means: Whether to mark the means of each factor that is drawn as a term.
        compare: Another fit of the same responses, such as the robust one, to lay over this.
        crop: Whether an H that dwarfs E and the means may run off a two-dimensional frame.
    """

    @known_options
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
        crop: bool = True,
    ) -> None:
        if terms is None:
            terms = [x for x in model.tested if x != INTERCEPT and model[x].df] or model.terms
        chosen = _by_name(model, terms) | _by_name(model, hypotheses)
        if len(chosen) > len(style.COLORS):
            raise InputError(
                f"{len(chosen)} hypotheses cannot be told apart. Choose up to {len(style.COLORS)} "
                "with terms=."
            )
        self.fits, self.level = [(model, chosen)], level
        self.show_means, self.crop = flag(means, "means"), flag(crop, "crop")
        self.sizes: dict[str, Any] = {"size": size, "level": level, "alpha": alpha}
        if compare is not None:
            if getattr(compare, "response_names", None) != model.response_names:
                raise InputError("compare needs another result of jb.mlm, for the same responses.")
            self.fits.append((compare, {k: compare[x.name] for k, x in chosen.items()}))
        model.ellipsoid(**self.sizes)
        self.keys: dict[str, Any] = {}
        self._cropped: dict[str, np.ndarray] = {}
        """By name: how many times as far as E an H reaches, and as the frame."""

    def caption(self, hidden: bool = False) -> str:
        """Of what has been drawn. `hidden` says that the view leaves out dimensions."""
        holds = f"E holds {100 * self.level:g}% of the residuals."
        if not self.fits[0][1]:
            return holds
        where = ", here or in a direction not shown," * hidden
        reading = f"H protrudes from E{where} if Roy's test rejects at {self.sizes['alpha']:g}."
        if self.sizes["size"] == "effect":
            reading = "Effect size: H is the data ellipse of a term's fit."
        far = [
            f"{style.shorten(x, 20)} reaches {k:,.0f} × E" for x, (k, _) in self._cropped.items()
        ]
        return f"{reading} {holds}" + f" Beyond the frame: {'; '.join(far)}." * bool(far)

    def view(self, model: LinearModel, term: Any, linear: np.ndarray, origin: Any) -> Ellipsoid:
        """A term's H, or E for None, in the coordinates linear @ (y - origin)."""
        whole = model.ellipsoid(term, **self.sizes)
        shape = whole.image(linear, -linear @ (origin + 0 * model.center))
        return shape.resized(f_radius(self.level, len(linear), model.error_df))

    def reach(self, linear: np.ndarray) -> np.ndarray:
        """How far from the centre the frame must go on each axis. Notes each H that it crops."""
        model, chosen = self.fits[0]
        core = error = _half_widths(self.view(model, None, linear, 0))
        for _, _, means in self.factor_means():
            core = np.maximum(core, abs((means - model.center) @ linear.T).max(axis=0))
        reach = core
        for name, own in chosen.items():
            halves = _half_widths(self.view(model, own, linear, 0))
            is_far = (halves > FARTHEST * core) & (core > 0) & (self.crop and len(linear) < 3)
            reach = np.maximum(reach, np.where(is_far, 2 * core, halves))
            if is_far.any():
                times = divide(halves, error).max(), divide(halves, 2 * core).max()
                self._cropped[name] = np.maximum(self._cropped.get(name, 0), times)
        return reach

    def draw(
        self, ax: Any, linear: np.ndarray, origin: Any = 0, small: bool = False
    ) -> tuple[list[Any], Labels | None]:
        """In the coordinates linear @ (y - origin)."""
        labels = Labels(ax) if len(linear) == 2 and not small else None
        held, drawn = ax.dataLim.frozen(), []
        for number in range(len(self.fits)):
            drawn += self._draw_fit(ax, number, linear, origin, labels, small)
        if self.show_means:
            self._draw_means(ax, linear, origin, labels, small)
        reach = self.reach(linear)
        if self._cropped:
            self._draw_miniatures(ax, linear, origin)
            center = linear @ (self.fits[0][0].center - origin)
            ax.dataLim.set_points(held.get_points())
            ax.update_datalim([center - reach, center + reach])
            ax.autoscale_view()
        return drawn, labels

    def _draw_miniatures(self, ax: Any, linear: np.ndarray, origin: Any) -> None:
        """The shape of a cropped H, whose outline may lie wholly beyond the frame."""
        model, chosen = self.fits[0]
        for color, (name, own) in zip(style.COLORS, chosen.items(), strict=False):
            if name in self._cropped and own.df > 1:
                least = self._cropped[name][1]
                unit = 10 ** np.floor(np.log10(least))
                divisor = np.ceil(least / unit) * unit
                shape = self.view(model, own, linear, origin)
                line: dict[str, Any] = {"linewidth": 1.1, "linestyle": style.DASHES[2]}
                shapes.draw(ax, shape.resized(shape.radius / divisor), color, 0, **line)
                label = f"{style.shorten(name, 24)} ÷ {divisor:,.0f}"
                self.keys[label] = Line2D([], [], color=color, **line)

    def _draw_fit(
        self,
        ax: Any,
        number: int,
        linear: np.ndarray,
        origin: Any,
        labels: Labels | None,
        small: bool,
    ) -> list[Any]:
        (model, chosen), suffix = self.fits[number], self._suffix(number)
        is_under = number + 1 < len(self.fits)
        error, fill = self.view(model, None, linear, origin), 0 if is_under else 0.16
        line: dict[str, Any] = {"linewidth": 0.8, "linestyle": style.DASHES[is_under]}
        drawn = [shapes.draw(ax, error, style.SOFT_INK, fill, **line)]
        self.keys[f"Error{suffix}"] = Patch(
            facecolor=to_rgba(style.SOFT_INK, fill), edgecolor=style.SOFT_INK, **line
        )
        line["linewidth"] = (0.9 if small else 1.3) * (0.7 if is_under else 1)
        for i, (name, own) in enumerate(chosen.items()):
            line["linestyle"] = style.DASHES[is_under if suffix else i % len(style.DASHES)]
            color, shape = style.COLORS[i], self.view(model, own, linear, origin)
            if own.df == 1:
                ends = shape.center + np.outer([-1, 1], _half_line(shape))
                drawn += ax.plot(*ends.T, color=color, zorder=2.6, **line)
                if labels:
                    labels.outlines.append(ends)
            else:
                drawn.append(shapes.draw(ax, shape, color, 0.05 * (not is_under), **line))
            key = Line2D([], [], color=color, **line)
            self.keys[style.shorten(name, 36 - len(suffix)) + suffix] = key
        return drawn

    def factor_means(self) -> list[tuple[int, list[str], np.ndarray]]:
        """The place among the hypotheses, the levels and their means, of each factor alone."""
        model, chosen = self.fits[-1]
        found, factors = [], set(model.design.factors)
        for i, own in enumerate(chosen.values()):
            crossed = own.name in model.terms and set(own.name.split(":")) <= factors
            if own.name in factors or (crossed and len(chosen) == 1):
                names, means, _ = model.cells.grouped(model.design, own.name)
                known = np.flatnonzero(np.isfinite(means[:, 0]))
                found += [(i, list(pick(names, known)), means[known])] * (
                    0 < len(known) <= MOST_MEANS
                )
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
                    self.keys[f"mean of {name}"] = ax.scatter(
                        *point, color=style.INK, marker=marker, **look | {"s": 18}
                    )
                continue
            ax.scatter(*points, color=color, marker=style.group_style(number)[1], **look)
            if labels:
                labels.points.append(points)
                labels.add(points, names, False, **text)
            elif len(linear) == 3:
                shapes.name_in_space(ax, points, names, **text)

    def _suffix(self, number: int) -> str:
        kinds = ["classical" if x.robust_weights is None else "robust" for x, _ in self.fits]
        kinds = kinds if len(set(kinds)) > 1 else ["first fit", "second fit"]
        return f", {kinds[number]}" * (len(self.fits) > 1)


def _half_widths(shape: Ellipsoid) -> np.ndarray:
    return shape.bounds().high - shape.center


def _half_line(shape: Ellipsoid) -> np.ndarray:
    halves = _half_widths(shape)
    return halves * np.sign(shape.matrix[halves.argmax()])


def _by_name(model: LinearModel, given: Any) -> dict[str, Hypothesis]:
    if isinstance(given, dict):
        return {str(name): model.test(own).hypothesis for name, own in given.items()}
    each = [] if given is None else given if np.iterable(given) else [given]
    each = [each] if isinstance(each, str) else each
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
    # All panels must shrink a cropped H alike, so each pair is measured before any is drawn.
    for pair in itertools.combinations(views[: shapes.MOST_PAIRED], 2):
        tests.reach(np.array(pair))
    display = shapes.pairs_of(
        shapes.titles_of(model.response_names, chosen.tolist()),
        lambda ax, pair: tests.draw(ax, views[pair], small=True)[0],
    )
    style.footnote(display.figure, tests.caption(views.shape[1] > 2))
    shapes.legend_in_corner(display, tests.keys, handlelength=2.4)
    return display


def row_weights(model: LinearModel, ax: Any = None) -> Display:
    """Draw each row's robust weight, and name the ten lowest below one half."""
    if (weights := model.robust_weights) is None:
        raise InputError("Only a fit with robust=True has such weights.")
    n, lowest = len(weights), np.argsort(weights, kind="stable")[:MOST_POINTS]
    lowest = lowest[weights[lowest] < 0.5]
    rows = np.union1d(even_sample(n, MOST_POINTS), lowest)
    names, codes = [""], np.zeros(n, int)
    if model.source and 1 < len(model.cells.mass) <= len(style.COLORS):
        names, _, cells = model.cells.grouped(model.design, None)
        codes = cells[model.source.codes]
    ax, keys = shapes.frame(ax, ["Row", "Robust weight"], (5.4, 3)), {}
    for code, name in enumerate(names):
        own, (color, marker) = rows[codes[rows] == code], style.group_style(code)
        if n <= 300:
            ax.vlines(own, weights[own], 1, color, linewidth=0.5, alpha=0.6)
        look = style.dots(len(rows), marker)
        keys[name] = ax.scatter(own, weights[own], color=color, zorder=3, **look)
    ax.set_ylim(-0.1, 1.06)
    labels, named = Labels(ax), lowest[:10]
    labels.points.append(np.array([rows, weights[rows]]))
    labels.outlines += [np.array([(i, weights[i]), (i, 1)]) for i in named]
    labels.add(np.array([named, weights[named]]), pick(model.row_names, named), False, **style.NOTE)
    shapes.note(ax, f"{len(rows):,} of {n:,} rows are drawn." * (len(rows) < n))
    shapes.legend_beside(ax, keys if len(names) > 1 else {})
    return Display(ax)
