"""Drawing calibrated axes, and reading points off them."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from ..tables import InputError
from ..tables.align import positions_of
from ..tables.arguments import is_number
from ..tables.errors import listing
from . import geometry, style
from .calibration import Axis, calibrate, number, out_of_the_cloud
from .cartouche import distances
from .page import PANEL
from .panel import Panel

_TICK, _TYPE = 2.2, style.SMALL_SIZE - 1


def make_axes(
    panel: Panel, columns: Any, kind: str, log: Any, base: float, least: float
) -> list[Axis]:
    fit, scene = panel.fit, panel.scene
    if scene.area or scene.scaling.masses[0]:
        raise InputError("This display is not read by projection, so it has no calibrated axes.")
    chosen = scene.chosen if columns is None else positions_of(columns, fit.column_names, "column")
    logged = chosen if log is True else positions_of(log or [], fit.column_names, "column")
    fitted = plane_predictivity(panel)[chosen]
    if kind == "prediction":
        vectors = scene.predictor @ fit.columns.coordinates[chosen].T / panel.factor
    else:
        vectors = scene.to_plane @ fit.projection[chosen].T * panel.factor
    lengths = np.hypot(*vectors) * (fit.transform.scale[chosen] > 0)
    shown = (fitted >= least) & (lengths > 1e-10 * lengths.max(initial=0))
    names = geometry.column_labels(fit, chosen)
    if hidden := [name for name, kept in zip(names, shown, strict=True) if not kept]:
        why = f"predictivity under {least:g}" if least else "no direction in this plane"
        panel.notes.append(f"No axis for {listing(hidden)}: {why}.")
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
    panel.remove_columns()
    panel.calibrated, ax = axes, panel.ax
    ax.set(xticks=[], yticks=[])
    for guide in panel.guides:
        guide.set_visible(False)
    for axis in axes:
        panel.hold(axis.ends.T)
    point = 1.25 * np.ptp(panel.content, axis=0).max() / PANEL
    look: dict[str, Any] = {
        "fontsize": _TYPE,
        "color": style.SOFT_INK,
        "zorder": 4.5,
        "clip_on": True,
    }
    look |= {
        "ha": "center",
        "va": "center",
        "in_layout": False,
        "bbox": style.BACKING,
        **style.LITERAL,
    }
    segments, marks = [], []
    for axis in axes:
        angle = (np.degrees(np.arctan2(*axis.direction[::-1])) + 90) % 180 - 90
        outward = axis.normal * (np.sign(axis.shift) or -np.sign(axis.normal[1]) or 1)
        segments += [axis.ends, *(np.array([x, x + _TICK * point * outward]) for x in axis.ticks)]
        for tick, label in zip(axis.ticks, axis.labels, strict=True):
            label = style.shorten(label, 24)
            spots = [tick + side * (_TICK + 0.7 * _TYPE) * point * outward for side in (1, -1)]
            run = 0.3 * _TYPE * len(label) * np.linspace(-1, 1, len(label) + 1)[:, None]
            marks.append((spots, run * point * axis.direction, label, angle))
    panel.scale_lines = ax.add_collection(
        LineCollection(segments, colors=style.SOFT_INK, linewidths=0.5, zorder=1.9), autolim=False
    )
    # Where axes cross, the tick labels that lie further out are placed first.
    taken = np.zeros((0, 2))
    for spots, run, label, angle in sorted(marks, key=lambda mark: -np.hypot(*mark[0][0])):
        for spot in spots:
            if np.hypot(*((spot + run)[:, None] - taken).T).min(initial=np.inf) > _TYPE * point:
                turned = {"rotation": angle, "rotation_mode": "anchor"}
                panel.tick_labels.append(ax.text(spot[0], spot[1], label, **turned, **look))
                taken = np.concatenate([taken, spot + run])
                break
    panel.labels.points.append(taken.T)
    panel.labels.outlines += [np.linspace(axis.ends[0], axis.ends[1], 80) for axis in axes]

    fitted = plane_predictivity(panel)
    names = [style.shorten(x.name, 28) + f" ({fitted[x.column]:.2f})" * predictivity for x in axes]
    tips, directions = (
        np.reshape(x, (-1, 2)).T for x in ([x.ends[1] for x in axes], [x.direction for x in axes])
    )
    text: dict[str, Any] = {
        "fontsize": style.LABEL_SIZE - (len(axes) > 10),
        "color": style.INK,
        "bbox": style.BACKING,
    }
    if len(panel.scene.dims) > 1:
        panel.labels.add(tips, names, arrows=True, toward=directions, **text)
    else:
        # Stacked axes are named in one column beside them.
        (left, _), (right, _) = panel.content
        share = min(0.45, (max(map(len, names), default=0) + 2) * 0.56 * style.LABEL_SIZE / PANEL)
        panel.hold(
            np.array(
                [
                    [left - (right - left) * share / (1 - share)],
                    [tips[1].min(initial=0) - 9 * point],
                ]
            )
        )
        for name, y in zip(names, tips[1], strict=True):
            ax.text(left - 4 * point, y, name, ha="right", va="center", **text, **style.LITERAL)
    panel.reading = " ".join(filter(None, _reading(panel, kind, predictivity)))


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
    values = {axis.name: float(axis.value(point)) for axis in axes}
    digits = [3 + max(0, int(np.log10(abs(x.level) / np.ptp(x.reach) + 1))) for x in axes]
    texts = [number(float(f"{x:.{n}g}"), 12) for x, n in zip(values.values(), digits, strict=True)]
    text = {"fontsize": style.SMALL_SIZE, "fontweight": "bold", "bbox": style.BACKING}
    panel.labels.add(feet.T, texts, arrows=False, color=style.SUPPLEMENTARY, **text)
    return values
