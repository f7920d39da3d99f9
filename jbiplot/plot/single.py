"""The biplot of one table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ..results import Biplot
from ..results.incomplete import data_notes
from ..results.summary import cautions
from ..tables.arguments import choice, probability
from . import geometry
from .caption import Caption
from .page import PANEL, Display, Margins, checked_axes, new_figure
from .panel import Panel, draw_legend, drawable_groups, frame_size, move_to_emptiest_corner


def biplot(
    fit: Biplot,
    ax: Any = None,
    dims: Any = (0, 1),
    scaling: Any = None,
    groups: Any = None,
    *,
    ellipses: float | None = None,
    labels: Any = None,
    arrows: Any = 25,
    balance: Any = "auto",
    layer: Callable[[Panel], None] | None = None,
) -> BiplotDisplay:
    """Draw a fit's rows as points and its columns as arrows.

    Args:
        fit: The fit of one table.
        ax: The Axes to draw on. By default a new figure is sized to suit the plot.
        dims: The two axes to show, counted from 0.
        scaling: As for `Biplot.markers`.
        groups: A label for each row. A pandas Series is matched to the rows by its index.
        ellipses: The level of each group's data ellipse, such as 0.68.
        labels: The rows to name, True or False. By default, all of up to 60 named rows.
        arrows: The columns to draw, or how many of the best represented.
        balance: Points are multiplied by this and arrows divided, so a smaller one lengthens the
            arrows. "auto" matches their reach, and "gower" their mean squared lengths.
        layer: Draws more on the panel before it is laid out.
    """
    scene = geometry.make_scene(fit, dims, scaling, arrows)
    found, factor = drawable_groups(groups, fit), geometry.balancing_factor([scene], balance)
    level = ellipse_level(ellipses)
    own = ax is None
    ax = new_figure((6, 5)).add_subplot() if own else checked_axes(ax)
    panel = Panel(ax, fit, scene, found, factor)
    panel.label_rows(labels)
    if level:
        panel.draw_ellipses(level, "data")
    if layer:
        layer(panel)
    return BiplotDisplay(panel, factor, own)


def ellipse_level(ellipses: Any) -> float | None:
    if ellipses is None or isinstance(ellipses, bool):
        return 0.68 if ellipses else None
    return probability(ellipses, "ellipses")


class BiplotDisplay(Display):
    """A drawn biplot, to which layers can be added.

    Attributes:
        row_markers, column_markers: (n, 2) and (arrows, 2), as drawn.
        factor: What the rows were multiplied by and the columns divided by.
        artists: The matplotlib artists, by role.
    """

    def __init__(self, panel: Panel, factor: float, own_figure: bool) -> None:
        super().__init__(panel.ax)
        self.factor, self._panel = factor, panel
        self.row_markers, self.column_markers = panel.rows.T, panel.columns.T
        self._caption = panel.labels.caption = Caption(self.ax, [])
        self._margins = Margins(self.ax, self._caption) if own_figure else None
        self._arrange()

    @property
    def artists(self) -> dict[str, Any]:
        panel = self._panel
        return {
            "points": panel.points,
            "density": panel.image,
            "arrows": panel.arrows,
            "ellipses": panel.ellipses,
            "regions": panel.regions,
            "clouds": panel.clouds,
            "labels": panel.labels.texts,
            "leaders": panel.labels.leaders,
            "omitted": panel.labels.omitted,
            "legend": self.ax.get_legend(),
            "caption": self._caption,
        }

    def ellipses(self, level: float | None = None, kind: str = "data") -> Self:
        """Add each group's "data" ellipse (68%) or its mean's "confidence" ellipse (95%)."""
        self._panel.draw_ellipses(*ellipse_options(level, kind))
        self._arrange()
        return self

    def _arrange(self) -> None:
        panel, fit, scene = self._panel, self._panel.fit, self._panel.scene
        notes = " ".join(cautions(fit, scene.dims, panel.tied) + data_notes(fit) + panel.notes)
        line = geometry.cartouche(fit, scene.scaling, self.factor)
        self._caption.paragraphs = [line, notes] if notes else [line]
        self._caption.set_text("\n".join(self._caption.paragraphs))
        if self._margins is None:
            size = frame_size(self.ax)
            panel.show_box(panel.needed_box(size), size)
            inside = {
                "loc": "upper right",
                "frameon": True,
                "edgecolor": "none",
                "framealpha": 0.75,
            }
            if legend := draw_legend(self.ax, panel.keys, panel.groups, **inside):
                move_to_emptiest_corner(legend, panel)
            return
        box = panel.needed_box(np.full(2, PANEL))
        width, height = np.ptp(box, axis=0)
        shape = np.clip(1.06 * height / width, 0.3 if len(scene.dims) == 1 else 0.5, 1)
        size = PANEL * np.array([1, shape])
        beside = {"loc": "upper left", "bbox_to_anchor": (1.015, 1), "borderaxespad": 0}
        columns = -(-len(panel.keys) // int(size[1] / 12.5 - 1))
        draw_legend(self.ax, panel.keys, panel.groups, ncols=columns, **beside)
        panel.show_box(box, size)
        self._margins.fit_figure(size)


def ellipse_options(level: float | None, kind: str) -> tuple[float, str]:
    kind = choice("data" if kind == "concentration" else kind, "kind", ("data", "confidence"))
    usual = 0.68 if kind == "data" else 0.95
    return probability(usual if level is None else level, "level"), kind
