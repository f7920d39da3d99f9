"""Figures with one set of markers: of square matrices, a bimodel's plane, and a median polish."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.patches import Polygon

from ..results.patterns import Bimodel
from ..results.polish import MedianPolish
from ..results.square import Hermitian, Planes, Symmetric
from ..tables import InputError, Names
from ..tables.align import dimensions_of, positions_of
from ..tables.arguments import choice
from ..tables.groups import as_groups
from ..tables.table import pick
from . import geometry, shapes, style
from .caption import Caption
from .choices import known_options, longest, named_markers
from .labels import Labels
from .page import PANEL, Display, Margins, checked_axes, new_figure
from .panel import frame_size

MOST_POINTS = 50_000


class MarkerDisplay(Display):
    """Named points on equal axes, over a cartouche. `markers` (n, 2) are as drawn."""

    def __init__(
        self,
        ax: Any,
        markers: np.ndarray,
        names: Names,
        titles: list[str],
        labels: Any = None,
        groups: Any = None,
        color: str = style.COLORS[0],
    ) -> None:
        found = None if groups is None else as_groups(groups, names)
        style.check_groups(found.labels if found else ())
        named, self._note = named_markers(labels, names, markers.T, "object")
        self._is_own = ax is None
        super().__init__(new_figure((6, 5)).add_subplot() if ax is None else checked_axes(ax))
        self.markers = markers
        self.readings: dict[str, float] = {}
        self.keys: dict[str, Any] = {}
        self._title = found.title if found else ""
        style.dress(self.ax, titles[0], titles[1])
        style.guides(self.ax)
        if found is None:
            self.ax.scatter(*markers.T, color=color, zorder=3, **style.dots(len(markers)))
        else:
            for code, name in enumerate(found.labels):
                color, marker = style.group_style(code)
                own, look = markers[found.codes == code], style.dots(len(markers), marker)
                self.keys[name] = self.ax.scatter(*own.T, color=color, zorder=3, **look)
        self.labels = Labels(self.ax)
        self.labels.points.append(markers.T)
        size = style.point_label_size(len(named))
        self.labels.add(markers[named].T, pick(names, named), False, fontsize=size, color=style.INK)

    def finished(
        self, paragraphs: list[str], *held: np.ndarray, side: float = 0.9 * PANEL
    ) -> MarkerDisplay:
        """The limits hold the origin, the markers and further points (m, 2).

        Our own frame is `side` points wide.
        """
        box = geometry.bounds(self.markers.T, *(x.T for x in held))
        box = box + 0.07 * (np.ptp(box, axis=0).max() or 1) * np.array([[-1], [1]])
        width, height = np.ptp(box, axis=0)
        shape = np.array([1, np.clip(height / width, 0.5, 1)])
        size = side * shape if self._is_own else frame_size(self.ax)
        box = geometry.widened(box, size)
        self.ax.set(xlim=box[:, 0], ylim=box[:, 1], aspect="equal")
        caption = Caption(self.ax, list(filter(None, [*paragraphs, self._note])))
        self.labels.caption = caption
        shapes.legend_beside(self.ax, self.keys, self._title, size[1])
        if self._is_own:
            Margins(self.ax, caption).fit_figure(size)
        return self


@known_options
def symmetric_markers(
    found: Symmetric, ax: Any = None, dims: Any = None, *, labels: Any = None, groups: Any = None
) -> MarkerDisplay:
    """Draw one or two `dims`. `labels` and `groups` are as for `biplot`."""
    chosen = dimensions_of(slice(2) if dims is None else dims, range(len(found.eigenvalues)))
    if len(chosen) > 2:
        raise InputError("This figure takes one or two dims.")
    kinds = ["imaginary" if x else "real" for x in found.imaginary[chosen]]
    titles = [
        f"Dim{k + 1}, {kind} ({found.explained[k]:.1%})"
        for k, kind in zip(chosen, kinds, strict=True)
    ]
    cell = {
        "none": "their cell",
        "grand": "their cell less the mean",
        "both": "their doubly centred cell",
    }[found.center]
    if "imaginary" not in kinds:
        reading = f"Real axes: the inner product of two markers ≈ {cell}."
    elif "real" not in kinds:
        reading = (
            f"Imaginary axes: minus the inner product of two markers ≈ {cell}. So markers on "
            "opposite sides have large cells, and those on the same side small ones."
        )
    else:
        real, other = "xy" if kinds[0] == "real" else "yx"
        reading = (
            f"A real and an imaginary axis: for two markers, {real}₁{real}₂ − {other}₁{other}₂ ≈ "
            f"{cell}. Reflect one in the {real} axis, and take the inner product."
        )
    markers = np.pad(found.markers[:, chosen], ((0, 0), (0, 2 - len(chosen))))
    display = MarkerDisplay(ax, markers, found.names, [*titles, ""][:2], labels, groups)
    if len(chosen) == 1:
        display.ax.set_yticks([])
    return display.finished([reading, " ".join(found.cautions(chosen))])


@known_options
def asymmetry_plane(
    found: Planes,
    ax: Any = None,
    plane: int = 0,
    *,
    pair: Any = "auto",
    labels: Any = None,
    groups: Any = None,
) -> MarkerDisplay:
    """Draw one plane, and shade the triangle of a `pair` of objects: by default the largest."""
    markers, names = found.markers(plane), found.names
    number = plane % len(found.values) + 1
    of = "matrix" if isinstance(found, Hermitian) else "skew part"
    titles = [
        f"Plane {number} ({found.explained[plane]:.1%} of the {of}), first axis",
        "Second axis",
    ]
    display = MarkerDisplay(ax, markers, names, titles, labels, groups)
    reading = (
        "Twice the area of j, k and the origin ≈ (cell jk − cell kj) / 2, which is positive "
        "if k lies anticlockwise from j."
    )
    if isinstance(found, Hermitian):
        minus = "Minus the" if found.values[plane] < 0 else "The"
        reading = f"{minus} inner product of j and k ≈ the mean of their two cells. {reading}"
    else:
        reading += " Markers in line with the origin are symmetric."
    shaded = ""
    if pair is not None and pair is not False:
        if isinstance(pair, str) and pair == "auto":
            far = longest(markers.T, 500)
            areas = np.outer(markers[far, 0], markers[far, 1])
            ends = far[list(np.unravel_index((areas - areas.T).argmax(), areas.shape))]
        elif len(ends := positions_of(pair, names, "object")) != 2:
            raise InputError("pair needs two different objects.")
        (x, y), (s, t) = markers[ends]
        look: dict[str, Any] = {
            "facecolor": (0.9, 0.62, 0, 0.2),
            "edgecolor": style.COLORS[1],
            "linewidth": 0.7,
        }
        display.ax.add_patch(Polygon([[0, 0], [x, y], [s, t]], zorder=1, **look))
        j, k = (style.shorten(name) for name in pick(names, ends))
        shaded = f"Shaded: j = {j} and k = {k}, for which that is {x * t - y * s:z.3g}."
    return display.finished([reading, shaded])


def marker_plane(found: Bimodel, ax: Any = None, side: str | None = None) -> MarkerDisplay:
    """Draw the "rows" or "columns" in their best plane: by default those with a pattern."""
    usual = max(found.rows, found.columns, key=lambda x: (x.harmonic, x.coplanar))
    own = usual if side is None else getattr(found, choice(side, "side", ("rows", "columns")))
    names = getattr(found.biplot, own.side).names
    display = MarkerDisplay(ax, own.markers, names, ["First axis of the plane", "Second axis"])
    verdict = "coplanar" if own.coplanar else "not coplanar, or on a line"
    reading = f"The {own.side} are {verdict}: this plane holds {own.flatness:.2%} of their spread."
    if own.ellipse is None:
        return display.finished([reading])
    if not own.harmonic and own.ellipse_p_value > 0.01:
        return display.finished(
            [reading, "Their arc is too short to tell an ellipse from a parabola."]
        )
    shapes.draw(
        display.ax, own.ellipse, style.COLUMN, 0, linestyle="-" if own.harmonic else (0, (5, 2))
    )
    outline = own.ellipse.boundary()
    verdict = (
        "lie on an ellipse, which diagnoses a harmonic model"
        if own.harmonic
        else "are off the best ellipse"
    )
    return display.finished(
        [reading, f"They {verdict} (p = {own.ellipse_p_value:.2g})."], *[outline] * own.harmonic
    )


def comparison_values(found: MedianPolish, ax: Any = None) -> Display:
    if found.residuals.ndim != 2 or not found.comparison_values.any():
        raise InputError(
            "This plot needs one table, with effects and an overall value other than 0."
        )
    step = found.residuals.size // MOST_POINTS + 1
    x, y = (z.ravel()[::step] for z in (found.comparison_values, found.residuals))
    ax = shapes.frame(
        ax, ["Comparison value: row effect × column effect / overall", "Residual"], (4.6, 3.5)
    )
    ax.axhline(0, color=style.GUIDE, linewidth=0.5, zorder=0.5)
    ax.scatter(x, y, color=style.COLORS[0], **style.dots(len(x)))
    ends = np.array([x.min(), x.max()])
    ax.plot(ends, found.slope * ends, color=style.COLUMN, linewidth=0.9)
    note = f"Median polish: the slope {found.slope:z.2f} suggests the power {found.power:z.2f}."
    shapes.note(ax, note + f" One cell in {step:,} is drawn." * (step > 1))
    return Display(ax)
