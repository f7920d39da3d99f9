"""Gower's nonlinear biplot: calibrated curves on a map."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from ..results.maps import Map
from ..results.records import divide
from ..tables import InputError
from ..tables.align import dimensions_of, positions_of
from ..tables.arguments import choice
from . import geometry, style
from .calibration import number
from .choices import known_options
from .markers import MarkerDisplay
from .page import PANEL

MOST_CURVES = 12
_COLORS = [style.COLORS[i] for i in (0, 5, 2, 3, 6, 1, 4)]


@known_options
def nonlinear_biplot(
    fit: Map,
    ax: Any = None,
    dims: Any = (0, 1),
    *,
    columns: Any = None,
    kind: str = "interpolation",
    row: Any = None,
    labels: Any = None,
    groups: Any = None,
) -> MarkerDisplay:
    """Draw the map with a calibrated trajectory for each numeric column.

    Args:
        kind: On "interpolation" curves lie the rows that have their means in all other columns.
            "prediction" curves are read where the circle on a point and the origin cuts them.
        row: Draw that circle for this row, and put its values in the display's `readings`.
        columns, labels, groups: As for `biplot`; up to 12 columns.
    """
    if len(dims := dimensions_of(dims, range(fit.rank))) != 2:
        raise InputError("This figure needs 2 dims.")
    kind = choice(kind, "kind", ("interpolation", "prediction"))
    predicts = kind == "prediction" or row is not None
    curves = fit.trajectories(_usual_columns(fit) if columns is None else columns, dims)
    if len(curves) > MOST_CURVES:
        raise InputError(f"At most {MOST_CURVES} trajectories can be read in one figure.")
    points, names = fit.scores[:, dims], fit.row_names
    if labels is None and row is not None:
        labels = [row]
    elif labels is None and (len(names) > 30 or isinstance(names, range)):
        labels = False
    titles = geometry.axis_labels(fit, tuple(dims))
    display = MarkerDisplay(ax, points, names, titles, labels, groups, color="#999999")

    reach = np.hypot(*points.T).max()
    stretches = [_middle_stretch(curve, predicts, reach) for curve in curves.values()]
    stretches = [x for x in stretches if len(x.values) >= 3]
    for i, stretch in enumerate(stretches):
        others = np.vstack([np.zeros((0, 2)), *(x.xy for x in stretches if x is not stretch)])
        _draw_curve(display, stretch, others, reach, _COLORS[i % len(_COLORS)])
    held = [1.12 * x.xy for x in stretches]
    if row is not None:
        point = points[positions_of([row], names, "row")[:1]]
        held.append(_draw_circle(display, point[0]))
        display.readings = {name: float(x.predict(point)[0]) for name, x in curves.items()}
    return display.finished([_caption(fit, predicts, len(curves))], *held, side=1.15 * PANEL)


def _usual_columns(fit: Map) -> list[Any] | None:
    """All of them (None), or the best-represented six of too many."""
    if len(fit.similarity.names) <= MOST_CURVES or fit.similarity.features is None:
        return None
    best = np.argsort(-fit.quality.axis_predictivity, kind="stable")[:6]
    return [fit.column_names[j] for j in best]


class _Stretch(NamedTuple):
    name: str
    xy: np.ndarray
    values: np.ndarray

    def at(self, values: Any) -> np.ndarray:
        return np.column_stack([np.interp(values, self.values, x) for x in self.xy.T])


def _middle_stretch(curve: Any, predicts: bool, reach: float) -> _Stretch:
    """Only that is drawn, as a curve can leave the points and come back."""
    xy = curve.feet if predicts else curve.points
    radii = np.hypot(*xy.T)
    outside = np.flatnonzero((radii > 1.15 * reach) | ~curve.observed)
    middle = np.where(curve.observed, radii, np.inf).argmin()
    start = outside[outside < middle].max(initial=0) + 1
    stop = outside[outside > middle].min(initial=len(xy) - 1)
    return _Stretch(curve.name, xy[start:stop], curve.values[start:stop])


def _draw_curve(
    display: MarkerDisplay, curve: _Stretch, others: np.ndarray, reach: float, color: str
) -> None:
    xy, labels = curve.xy, display.labels
    display.ax.plot(*xy.T, color=color, linewidth=1, zorder=3.2)
    ticks = _ticks(curve, others, reach)
    marks, step = curve.at(ticks), 1e-3 * np.ptp(curve.values)
    x, y = (curve.at(ticks + step) - curve.at(ticks - step)).T
    across = divide(np.array([-y, x]), np.hypot(x, y)).T
    strokes = list(np.stack([marks - reach / 90 * across, marks + reach / 90 * across], axis=1))
    display.ax.add_collection(LineCollection(strokes, colors=color, linewidths=0.9, zorder=3.2))
    look = {"color": style.darker(color, 0.75), "bbox": style.BACKING}
    name = {"fontsize": style.LABEL_SIZE, "fontweight": "bold"}
    labels.add(xy[-1:].T, [curve.name], True, (xy[-1] - xy[-3])[:, None], **name, **look)
    numbers = [number(value, 10) for value in ticks]
    labels.add(marks.T, numbers, False, fontsize=style.CROWDED_SIZE, **look)
    labels.lines.append(xy)


def _draw_circle(display: MarkerDisplay, point: np.ndarray) -> np.ndarray:
    """On the diameter from the origin to `point`. Returns the corners of its box."""
    center, radius = point / 2, np.hypot(*point) / 2
    look: dict[str, Any] = {"edgecolor": style.INK, "linewidth": 0.7, "linestyle": ":"}
    display.ax.add_patch(Circle(tuple(center), radius, fill=False, **look))
    display.ax.scatter(*point, 22, style.INK, linewidths=0, zorder=3.4)
    return np.array([center - radius, center + radius])


def _caption(fit: Map, predicts: bool, shown: int) -> str:
    reading = "Each curve traces a row that has its means in all other variables."
    if predicts:
        reading = (
            "Circular prediction: read each curve where it cuts the circle whose diameter joins a "
            "point to the origin."
        )
        if not fit.similarity.is_distance:
            reading += " Only one of several crossings is the best prediction."
    if shown < len(fit.column_names):
        reading += f" {shown} of {len(fit.column_names):,} variables."
    return f"Nonlinear biplot, {fit.details()[0]}. {reading}"


def _ticks(curve: _Stretch, others: np.ndarray, reach: float) -> np.ndarray:
    """The roundest values that lie well apart, however uneven the scale.

    Ticks keep off the points (m, 2) of `others`, where a number could belong to either curve.
    """
    low, high = curve.values[[0, -1]]
    lengths = np.r_[0, np.hypot(*np.diff(curve.xy, axis=0).T).cumsum()]
    chosen: dict[float, float] = {}
    for clearance in 0.045 * reach, 0:
        for count in 2, 4, 8, 16, 32:
            steps = [1, 2, 5, 10] if count > 8 else [1, 5, 10]
            for value in MaxNLocator(count, steps=steps).tick_values(low, high):
                at = np.interp(value, curve.values, lengths)
                if not low <= value <= high or any(abs(at - x) < 0.1 * reach for x in chosen):
                    continue
                if np.hypot(*(others - curve.at(value)).T).min(initial=np.inf) >= clearance:
                    chosen[at] = value
        # A curve that runs beside another all the way still needs a scale.
        if len(chosen) >= 2:
            break
    return np.sort(list(chosen.values()))
