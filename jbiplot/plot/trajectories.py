"""Gower's nonlinear biplot: calibrated curves on a map."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from ..results.maps import Map
from ..tables import InputError
from ..tables.align import dimensions_of, positions_of
from ..tables.arguments import choice
from . import geometry, style
from .markers import MarkerDisplay

MOST_CURVES = 12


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
    predicts = (
        choice(kind, "kind", ("interpolation", "prediction")) == "prediction" or row is not None
    )
    if (
        columns is None
        and len(fit.similarity.names) > MOST_CURVES
        and fit.similarity.features is not None
    ):
        columns = [
            fit.column_names[j]
            for j in np.argsort(-fit.quality.axis_predictivity, kind="stable")[:6]
        ]
    if len(curves := fit.trajectories(columns, dims)) > MOST_CURVES:
        raise InputError(f"At most {MOST_CURVES} trajectories can be read in one figure.")
    points, names = fit.scores[:, dims], fit.row_names
    labels = (
        [row]
        if row is not None and labels is None
        else len(points) <= 30 and not isinstance(names, range)
        if labels is None
        else labels
    )
    display = MarkerDisplay(
        ax, points, names, geometry.axis_labels(fit, tuple(dims)), labels, groups
    )
    ax, reach, held = display.ax, np.hypot(*points.T).max(), []
    for i, curve in enumerate(curves.values()):
        xy, color = curve.feet if predicts else curve.points, style.COLORS[1:][i % 7]
        # Only the stretch through the middle is drawn, as a curve can leave and come back.
        outside = np.flatnonzero((np.hypot(*xy.T) > 1.15 * reach) | ~curve.observed)
        middle = int(np.where(curve.observed, np.hypot(*xy.T), np.inf).argmin())
        part = slice(
            outside[outside < middle].max(initial=0) + 1,
            outside[outside > middle].min(initial=len(xy) - 1),
        )
        xy, values = xy[part], curve.values[part]
        if len(xy) < 3:
            continue
        ax.plot(*xy.T, color=color, linewidth=0.9, zorder=2)
        ticks = _ticks(xy, values, 0.12 * reach)
        marks = np.array([np.interp(ticks, values, x) for x in xy.T]).reshape(2, -1)
        ax.scatter(marks[0], marks[1], 9, "white", edgecolors=color, linewidths=0.8, zorder=3.5)
        look = {"color": tuple(0.7 * np.array(to_rgb(color))), "bbox": style.BACKING}
        display.labels.add(
            xy[-1:].T,
            [curve.name],
            True,
            (xy[-1:] - xy[-3:-2]).T,
            fontsize=style.LABEL_SIZE,
            fontweight="bold",
            **look,
        )
        display.labels.add(
            marks, [f"{x:z.10g}" for x in ticks], False, fontsize=style.SMALL_SIZE - 1, **look
        )
        display.labels.outlines.append(xy)
        held.append(1.12 * xy)
    reading = "Each curve traces a row that has its means in all other variables."
    if predicts:
        reading = (
            "Circular prediction: read each curve where it cuts the circle whose diameter joins a "
            "point to the origin."
        )
        reading += " Only one of several crossings is the best prediction." * (
            not fit.similarity.is_distance
        )
    if row is not None:
        point = points[positions_of([row], names, "row")[:1]]
        ax.add_patch(
            Circle(
                point[0] / 2,
                np.hypot(*point[0]) / 2,
                fill=False,
                edgecolor=style.SOFT_INK,
                linewidth=0.7,
                linestyle=":",
            )
        )
        held.append(point / 2 + np.hypot(*point[0]) / 2 * np.array([[-1, -1], [1, 1]]))
        display.readings = {name: float(x.predict(point)[0]) for name, x in curves.items()}
    some = f" {len(curves)} of {len(fit.column_names):,} variables." * (
        len(curves) < len(fit.column_names)
    )
    return display.finished([f"Nonlinear biplot, {fit.details()[0]}. {reading}{some}"], *held)


def _ticks(xy: np.ndarray, values: np.ndarray, gap: float) -> np.ndarray:
    """The roundest values that lie a `gap` apart along a curve, however uneven its scale."""
    lengths = np.r_[0, np.hypot(*np.diff(xy, axis=0).T).cumsum()]
    chosen: dict[float, float] = {}
    for count in 2, 4, 8, 16, 32:
        for value in MaxNLocator(
            count, steps=[1, 2, 5, 10] if count > 8 else [1, 5, 10]
        ).tick_values(values[0], values[-1]):
            at = np.interp(value, values, lengths)
            if values[0] <= value <= values[-1] and all(abs(at - x) > gap for x in chosen):
                chosen[at] = value
    return np.sort(list(chosen.values()))
