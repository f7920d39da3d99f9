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
from .labels import Labels
from .page import PANEL, Display, Margins, checked_axes, new_figure
from .panel import MOST_NAMED_ROWS, frame_size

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
    ) -> None:
        self._is_own = ax is None
        super().__init__(new_figure((6, 5)).add_subplot() if ax is None else checked_axes(ax))
        ax, n, self.markers = self.ax, len(markers), markers
        self.keys: dict[str, Any] = {}
        self.readings: dict[str, float] = {}
        style.dress(ax, *titles)
        for guide in ax.axhline, ax.axvline:
            guide(0, color=style.GUIDE, linewidth=0.5, zorder=0.5)
        found = None if groups is None else as_groups(groups, names)
        style.check_groups(found.labels if found else ())
        for code, name in enumerate(found.labels if found else [""]):
            color, marker = style.group_style(code)
            own = markers[found.codes == code] if found else markers
            look = {"marker": marker, "linewidths": 0, "rasterized": n > 5000, "zorder": 3}
            drawn = ax.scatter(
                *own.T,
                np.clip(200 / np.sqrt(n), 2, 22),
                color,
                alpha=np.clip(20 / np.sqrt(n), 0.35, 1),
                **look,
            )
            self.keys |= {name: drawn} if found else {}
        labels = n <= MOST_NAMED_ROWS if labels is None else labels
        chosen = (
            np.arange(n * labels)
            if isinstance(labels, bool)
            else positions_of(labels, names, "object")
        )
        self.labels, self._title = Labels(ax), found.title if found else ""
        self.labels.points.append(markers.T)
        size = style.LABEL_SIZE if n <= 20 else style.SMALL_SIZE - 0.5
        self.labels.add(
            markers[chosen].T, pick(names, chosen), False, fontsize=size, color=style.INK
        )

    def finished(self, paragraphs: list[str], *held: np.ndarray) -> MarkerDisplay:
        """The limits hold the origin, the markers and further points (m, 2)."""
        box = geometry.bounds(np.vstack([self.markers, *held, [0, 0]]).T)
        box = box + 0.07 * np.ptp(box, axis=0).max() * np.array([[-1], [1]])
        width, height = np.ptp(box, axis=0)
        size = (
            0.9 * PANEL * np.array([1, np.clip(height / width, 0.5, 1)])
            if self._is_own
            else frame_size(self.ax)
        )
        box = geometry.widened(box, size)
        self.ax.set(xlim=box[:, 0], ylim=box[:, 1], aspect="equal")
        self.labels.caption = caption = Caption(self.ax, list(filter(None, paragraphs)))
        shapes.legend_beside(self.ax, self.keys, self._title)
        if self._is_own:
            Margins(self.ax, caption).fit_figure(size)
        return self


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
            far = np.argsort(-np.hypot(*markers.T), kind="stable")[:500]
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
    display.labels.outlines.append(outline := own.ellipse.boundary())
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
    ax.scatter(
        x,
        y,
        np.clip(130 / np.sqrt(len(x)), 2, 18),
        style.COLORS[0],
        linewidths=0,
        rasterized=len(x) > 5000,
    )
    ends = np.array([x.min(), x.max()])
    ax.plot(ends, found.slope * ends, color=style.COLUMN, linewidth=0.9)
    shapes.note(
        ax,
        f"Median polish: the slope {found.slope:z.2f} suggests the power {found.power:z.2f}",
    )
    return Display(ax)
