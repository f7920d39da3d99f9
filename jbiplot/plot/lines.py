"""Diagnostic biplots: the lines through the markers, their angle, and projections onto them."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from ..results.diagnosis import Diagnosis, Line
from ..results.patterns import Reexpressions
from ..tables import InputError
from ..tables.arguments import choice
from . import geometry, style
from .page import Display, new_figure
from .panel import Panel
from .single import BiplotDisplay, biplot

MOST_PROJECTIONS = 60
_ROW, _COLUMN = style.COLORS[0], style.COLUMN
_DASHES = (0, (5, 2))
_READING = "Inner products ≈ cells about their mean."


def diagnostic_biplot(
    found: Diagnosis, ax: Any = None, *, projections: Any = "auto", **options: Any
) -> BiplotDisplay:
    """Draw the biplot of the table about its mean, with the lines that its markers suggest.

    Args:
        projections: "slopes" projects one set of markers onto the other's line, where distances
            from the mean's foot are proportional to the regression slopes' differences. "effects"
            projects them onto the direction of the other's mean. "auto" gives the slopes of a
            regression model, and False neither.
        options: Others of `biplot`, such as `labels` and `arrows`.
    """
    if found.is_stack:
        raise InputError("A figure needs the diagnosis of one table, such as found[0].")
    kind = choice(projections, "projections", ("auto", "slopes", "effects", False))
    kind = "slopes" * found.model.endswith("regression") if kind == "auto" else kind

    def layer(panel: Panel) -> None:
        markers = draw_lines(panel, found)
        if kind:
            _project(panel, markers, int(found.model == "columns regression"), kind)

    if fixed := {"dims", "scaling", "balance", "rotate", "reflect", "area", "layer"} & set(options):
        raise InputError(f"This figure takes no {min(fixed)}. Use .biplot.plot() for that.")
    options = {"arrows": 12, **options}
    return biplot(found.biplot, ax, balance=1, layer=layer, **options)


def draw_lines(panel: Panel, found: Diagnosis) -> list[np.ndarray]:
    """Returns all the row markers (n, 2) and column markers."""
    markers = [x[:, :2] for x in panel.fit.markers("sqrt")]
    lines = found.lines
    reach = max(np.ptp(np.vstack([*markers, [0, 0]]), axis=0))
    normals = np.array([[-x.direction[1], x.direction[0]] for x in lines])
    corner = np.linalg.pinv(normals, 1e-6) @ [
        n @ x.center for n, x in zip(normals, lines, strict=True)
    ]
    meet = found.angle > 5 and all(np.hypot(*(corner - x.center)) < 1.2 * reach for x in lines)
    for noun, color, own, line in zip(
        ("row", "column"), (_ROW, _COLUMN), markers, lines, strict=True
    ):
        along = (np.vstack([own, *[corner] * int(meet)]) - line.center) @ line.direction
        span = along.min() - 0.04 * reach, along.max() + 0.04 * reach
        holds = found.model not in ("none", f"{noun}s regression")
        _draw_line(panel, line, span, noun, color, holds)
    angle = found.angle
    if meet:
        _mark_angle(panel, corner, lines, 0.07 * reach, angle)
    shares = " and ".join(f"{x.collinearity:.4f}" for x in lines)
    panel.reading = f"Diagnosis: {found.verdict}. {_READING}"
    panel.notes.insert(
        0, f"The lines hold {shares} of the rows' and columns' spread, and meet at {angle:.1f}°."
    )
    if gaps := int(found.evidence.gaps):
        panel.note(f"{gaps:,} missing, filled by the model.")
    # With a model that holds, the second axis need not stand out from the third.
    panel.tied = np.zeros(panel.fit.rank, bool)
    return markers


def _draw_line(panel: Panel, line: Line, span: Any, noun: str, color: str, holds: bool) -> None:
    ends = line.center + np.outer(span, line.direction)
    look: dict[str, Any] = {"color": color, "linewidth": 0.9 if holds else 0.6}
    look["linestyle"] = "-" if holds else _DASHES
    panel.ax.plot(*ends.T, zorder=1.5, **look)
    panel.labels.lines.append(ends)
    panel.hold(ends.T)
    panel.keys["layer", f"{noun}s' line" + ", rejected" * (not holds)] = Line2D([], [], **look)
    (x, y), marker = line.center, "X" if noun == "row" else "P"
    edge: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.5, "zorder": 4.2}
    panel.ax.scatter(x, y, 20 if panel.small else 42, color, marker=marker, **edge)
    panel.labels.points.append(line.center[:, None])
    panel.key("extra", f"mean {noun}", color, marker, markersize=6)


def _mark_angle(
    panel: Panel, corner: np.ndarray, lines: tuple[Line, Line], size: float, angle: float
) -> None:
    first = lines[0].direction * (1 if lines[0].direction @ (lines[0].center - corner) >= 0 else -1)
    second = lines[1].direction * (1 if first @ lines[1].direction >= 0 else -1)
    mixes = np.linspace(first, second, 21)
    arc = corner + size * mixes / np.linalg.norm(mixes, axis=1, keepdims=True)
    panel.ax.plot(*arc.T, color=style.SOFT_INK, linewidth=0.6)
    panel.hold(arc.T)
    if not panel.small:
        look = {"fontsize": style.SMALL_SIZE, "color": style.INK, "fontweight": "bold"}
        panel.labels.add(
            arc[10, :, None], [f"{angle:.0f}°"], True, (arc[10] - corner)[:, None], **look
        )


def _project(panel: Panel, markers: list[np.ndarray], side: int, kind: str) -> None:
    own, line = markers[side], Line.through(markers[1 - side])
    start, direction = line.center, line.direction
    if kind == "effects":
        start, direction = np.zeros(2), line.center / (np.hypot(*line.center) or 1)
    points = np.vstack([own[:: len(own) // MOST_PROJECTIONS + 1], own.mean(axis=0)])
    feet = start + np.outer((points - start) @ direction, direction)
    look: dict[str, Any] = {
        "colors": style.SOFT_INK,
        "linewidths": 0.6,
        "linestyles": ":",
        "zorder": 1,
    }
    panel.projections.append(
        panel.ax.add_collection(LineCollection(list(np.stack([points, feet], 1)), **look))
    )
    span = np.vstack([feet, start])[np.argsort(np.r_[feet @ direction, start @ direction])[[0, -1]]]
    panel.ax.plot(*span.T, color=style.SOFT_INK, linewidth=0.5, zorder=1.4)
    panel.ax.scatter(feet[:, 0], feet[:, 1], 7, style.SOFT_INK, linewidths=0, zorder=3)
    panel.hold(feet.T)
    noun = ("row", "column")[side]
    panel.keys["layer", f"projections:\n{noun}s' {kind}"] = Line2D(
        [], [], color=style.SOFT_INK, linestyle=":", linewidth=0.7
    )


def small_panels(count: int, columns: int, size: float) -> list[Any]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = new_figure((size * columns, (size + 0.1) * rows + 0.25), "constrained")
    return [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def small_biplot(ax: Any, found: Diagnosis, title: str, groups: Any = None) -> Panel:
    scene = geometry.make_scene(found.biplot, (0, 1), "sqrt", 8)
    panel = Panel(ax, found.biplot, scene, groups, 1, True)
    ax.set_title(title, fontsize=style.LABEL_SIZE, **style.LITERAL)
    return panel


def finish(panels: list[Panel], caption: str) -> Display:
    for panel in panels:
        panel.show_box(panel.needed_box(size := np.full(2, 130.0)), size)
    style.footnote(panels[0].ax.figure, caption)
    return Display([panel.ax for panel in panels])


def reexpressions(found: Reexpressions) -> Display:
    count, panels = len(found.powers), []
    for i, ax in enumerate(small_panels(count, 3 if count < 10 else 5, 2.4)):
        own = found.diagnoses[i]
        panels.append(small_biplot(ax, own, f"{found.names[i]}: {own.model}, {own.angle:.0f}°"))
        ax.title.set_fontweight("bold" if i == found.chosen else "normal")
        draw_lines(panels[-1], own)
    return finish(
        panels,
        "Lines through the rows (points) and columns (arrows); dashed if rejected. Bold: chosen.",
    )
