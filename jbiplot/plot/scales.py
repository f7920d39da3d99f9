"""Drawing calibrated axes, and reading points off them."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from ..tables import InputError
from ..tables.align import positions_of
from ..tables.arguments import is_number
from . import geometry, style
from .calibration import Axis, calibrate, number, out_of_the_cloud
from .cartouche import distances
from .choices import check_label_count
from .page import PANEL
from .panel import Panel
from .wrapping import width_of

_TICK, _TYPE = 2.4, style.CROWDED_SIZE
"""In points: the length of a tick, and the size of its label."""


def make_axes(
    panel: Panel, columns: Any, kind: str, log: Any, base: float, least: float
) -> list[Axis]:
    fit, scene = panel.fit, panel.scene
    if scene.area or scene.scaling.masses[0]:
        raise InputError("This display is not read by projection, so it has no calibrated axes.")
    chosen = scene.chosen if columns is None else positions_of(columns, fit.column_names, "column")
    check_label_count(len(chosen), "axes")
    if kind == "interpolation" and not fit.words.has_shares:
        raise InputError("Given factors have no rule for new rows, and so no interpolation axes.")
    log = [] if log is None or log is False else log
    logged = chosen if log is True else positions_of(log, fit.column_names, "column")
    if kind == "prediction":
        vectors = scene.predictor @ fit.columns.coordinates[chosen].T / panel.factor
    else:
        vectors = scene.to_plane @ fit.projection[chosen].T * panel.factor
    lengths = np.hypot(*vectors) * (fit.transform.scale[chosen] > 0)
    shown = lengths > 1e-10 * lengths.max(initial=0)
    if least:
        shown &= plane_predictivity(panel)[chosen] >= least
    names = geometry.column_labels(fit, chosen)
    if hidden := [name for name, kept in zip(names, shown, strict=True) if not kept]:
        why = f"predictivity under {least:g}" if least else "no direction in this plane"
        panel.note(f"No axis for {style.quoted(hidden)}: {why}.")
    points = panel.rows if kind == "prediction" else None
    return [
        calibrate(fit, int(j), str(name), vector, points, base if j in logged else None)
        for j, name, vector, kept in zip(chosen, names, vectors.T, shown, strict=True)
        if kept
    ]


def plane_predictivity(panel: Panel) -> np.ndarray:
    return panel.fit.quality.column_cos2[:, list(panel.scene.dims)].sum(axis=1)


def shifted(panel: Panel, axes: list[Axis], shift: Any) -> list[Axis]:
    if len(panel.scene.dims) == 1:
        step = np.ptp(panel.rows[0]) / 9
        return [x._replace(shift=-step * (i + 1) * x.normal[1]) for i, x in enumerate(axes)]
    if shift is None or shift is False:
        return axes
    if shift is True or (isinstance(shift, str) and shift == "auto"):
        return out_of_the_cloud(axes, panel.rows)
    if not isinstance(shift, dict) or not all(map(is_number, shift.values())):
        raise InputError(
            f"shift must be 'auto', or a dict of columns and distances, not {shift!r}."
        )
    names = panel.fit.column_names
    given = {positions_of([name], names, "column")[0]: float(x) for name, x in shift.items()}
    return [axis._replace(shift=given.get(axis.column, 0.0)) for axis in axes]


def draw_axes(panel: Panel, axes: list[Axis], kind: str, predictivity: bool) -> None:
    names = [style.shorten(axis.name, 32) for axis in axes]
    if predictivity:
        fitted = plane_predictivity(panel)
        names = [f"{name} ({fitted[x.column]:.2f})" for name, x in zip(names, axes, strict=True)]
    panel.remove_columns()
    panel.calibrated = axes
    panel.ax.set(xticks=[], yticks=[])
    for guide in panel.guides:
        guide.set_visible(False)
    for axis in axes:
        panel.hold(axis.ends.T)
        panel.labels.lines.append(axis.ends)
    # About the length of a typographic point in the data's units, as the limits are not yet set.
    point = 1.25 * np.ptp(panel.content, axis=0).max() / PANEL
    _draw_lines(panel, point)
    _label_ticks(panel, point)
    _name_axes(panel, names, point)
    panel.reading = " ".join(filter(None, _reading(panel, kind, predictivity)))


def _outward(axis: Axis) -> np.ndarray:
    """The side that ticks are on: away from the origin, or else below."""
    return axis.normal * (np.sign(axis.shift) or -np.sign(axis.normal[1]) or 1)


def _draw_lines(panel: Panel, point: float) -> None:
    segments = []
    for axis in panel.calibrated:
        tick = _TICK * point * _outward(axis)
        segments += [axis.ends, *(np.array([x, x + tick]) for x in axis.ticks)]
    lines = LineCollection(segments, colors=style.SOFT_INK, linewidths=0.6, zorder=1.9)
    panel.scale_lines = panel.ax.add_collection(lines, autolim=False)


def _label_ticks(panel: Panel, point: float) -> None:
    """Where axes cross, the labels that lie further out are placed first."""
    ticks = [
        (axis, *x) for axis in panel.calibrated for x in zip(axis.ticks, axis.labels, strict=True)
    ]
    look: dict[str, Any] = {"fontsize": _TYPE, "color": style.SOFT_INK, "bbox": style.BACKING}
    look |= {"ha": "center", "va": "center", "rotation_mode": "anchor", **style.LITERAL}
    look |= {"zorder": 4.5, "clip_on": True, "in_layout": False}
    size, taken = _TYPE * point, np.zeros((0, 2))
    for axis, tick, label in sorted(ticks, key=lambda x: -np.hypot(*x[1])):
        label = style.shorten(label, 24)
        run = 0.3 * size * len(label) * np.linspace(-1, 1, len(label) + 1)[:, None] * axis.direction
        near = _TICK * point + 0.7 * size
        # A number can be told from its neighbours, but a category cannot: it gets a second tier.
        for offset in near, -near, *[near + 1.05 * size] * axis.has_categories:
            x, y = spot = tick + offset * _outward(axis)
            if np.hypot(*((spot + run)[:, None] - taken).T).min(initial=np.inf) > size:
                angle = (np.degrees(np.arctan2(*axis.direction[::-1])) + 90) % 180 - 90
                panel.tick_labels.append(panel.ax.text(x, y, label, rotation=angle, **look))
                taken = np.concatenate([taken, spot + run])
                break
    # The box of a long, slanted category would take far more room than its letters do.
    panel.labels.fixed += [text for text in panel.tick_labels if len(text.get_text()) <= 6]
    panel.labels.points.append(taken.T)
    panel.hold(taken.T)


def _name_axes(panel: Panel, names: list[str], point: float) -> None:
    tips = np.reshape([axis.ends[1] for axis in panel.calibrated], (-1, 2)).T
    size = style.LABEL_SIZE - (len(names) > 10)
    look: dict[str, Any] = {"fontsize": size, "color": style.INK, "bbox": style.BACKING}
    if len(panel.scene.dims) > 1:
        directions = np.reshape([axis.direction for axis in panel.calibrated], (-1, 2)).T
        panel.labels.add(tips, names, arrows=True, toward=directions, **look)
        return
    # Stacked axes are named in one column beside them.
    left, right = panel.content[:, 0]
    share = min(0.55, (max(map(width_of, names), default=0) + 1) * 1.08 * size / PANEL)
    corner = left - (right - left) * share / (1 - share), tips[1].min(initial=0) - 9 * point
    panel.hold(np.array(corner)[:, None])
    for name, y in zip(names, tips[1], strict=True):
        panel.ax.text(left - 4 * point, y, name, ha="right", va="center", **look, **style.LITERAL)


def _reading(panel: Panel, kind: str, predictivity: bool) -> list[str]:
    fit = panel.fit
    how = "Project a point onto an axis, at right angles, to read its fitted value."
    if kind == "interpolation":
        how = "Add the vectors from the origin to a row's values on all axes to place it."
    units = {"ca": "shares of the row's total", "cca": "shares of the row's total"}
    units |= {"mca": "fitted indicators", "log_ratio": "ratios to the row's geometric mean"}
    unit = units.get(fit.method, "" if fit.transform.row_offset is None else "less the row's mean")
    brackets = "Predictivities are in brackets." * predictivity
    return [how, f"Values are {unit}." * bool(unit), distances(fit, panel.scene.scaling), brackets]


def draw_projections(panel: Panel, point: np.ndarray) -> dict[str, float]:
    """Lines from a point to each axis; returns the values at their feet."""
    axes = panel.calibrated
    feet = np.reshape([axis.at(axis.reading(point)) for axis in axes], (-1, 2))
    look: dict[str, Any] = {
        "colors": style.SUPPLEMENTARY,
        "linewidths": 0.6,
        "linestyles": (0, (3, 2)),
    }
    lines = LineCollection([[point, foot] for foot in feet], zorder=3, **look)
    panel.projections.append(panel.ax.add_collection(lines, autolim=False))
    panel.ax.scatter(feet[:, 0], feet[:, 1], 6, style.SUPPLEMENTARY, linewidths=0, zorder=4)
    panel.hold(feet.T)
    panel.labels.outlines += lines.get_segments()
    values = {axis.name: float(axis.value(point)) for axis in axes}
    digits = [3 + max(0, int(np.log10(abs(x.level) / np.ptp(x.reach) + 1))) for x in axes]
    texts = [number(float(f"{x:.{n}g}"), 12) for x, n in zip(values.values(), digits, strict=True)]
    text = {"fontsize": style.SMALL_SIZE, "fontweight": "bold", "bbox": style.BACKING}
    panel.labels.add(feet.T, texts, arrows=False, color=style.SUPPLEMENTARY, **text)
    return values
