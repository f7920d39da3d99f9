"""The biplot of one table."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, wraps
from operator import methodcaller
from typing import Any, Self

import numpy as np

from ..results import Biplot
from ..results.incomplete import data_notes
from ..results.summary import cautions
from ..tables import InputError
from ..tables.align import positions_of
from ..tables.arguments import choice, flag, is_number, probability
from . import geometry, layers, scales, style
from .calibration import Axis
from .caption import Caption
from .cartouche import cartouche
from .choices import has_length, known_options
from .geometry import Turn
from .interactive import Page
from .interactive.biplots import Drawing, biplot_page
from .legend import columns_in_height, draw_legend, move_to_emptiest_corner
from .page import PANEL, Display, Margins, checked_axes, new_figure
from .panel import Panel, drawable_groups, frame_size


@known_options
def biplot(
    fit: Biplot,
    ax: Any = None,
    dims: Any = (0, 1),
    scaling: Any = None,
    groups: Any = None,
    *,
    ellipses: float | None = None,
    labels: Any = None,
    arrows: Any = None,
    balance: Any = "auto",
    rotate: Any = 0,
    reflect: str | None = None,
    area: bool = False,
    layer: Callable[[Panel], None] | None = None,
) -> BiplotDisplay:
    """Draw a fit's rows as points and its columns as arrows.

    Args:
        fit: The fit of one table.
        ax: The Axes to draw on. By default a new figure is sized to suit the plot.
        dims: The one or two axes to show, counted from 0.
        scaling: As for `Biplot.markers`.
        groups: A label for each row. A pandas Series is matched to the rows by its index.
        ellipses: The level of each group's data ellipse, such as 0.68.
        labels: The rows to name, True or False. By default, all of up to 60 named rows.
        arrows: The columns to draw, or how many of the best represented; by default 25 arrows
            or 50 points.
        balance: Points are multiplied by this and arrows divided, so a smaller one lengthens the
            arrows. "auto" matches their reach, and "gower" their mean squared lengths.
        rotate: Turn the display anticlockwise by so many degrees, or until a column points right.
        reflect: Reverse "x", "y" or "both" first.
        area: Turn the columns by a right angle, so that cells are read as areas.
        layer: Draws more on the panel before it is laid out. A page then offers no other axes.
    """
    scene = geometry.make_scene(
        fit, dims, scaling, arrows, Turn(rotate, reflect, flag(area, "area"))
    )
    groups = getattr(fit, "groups", None) if groups is None else groups
    found = drawable_groups(groups, fit)
    factor = geometry.balancing_factor([scene], balance)
    level = ellipse_level(ellipses)
    own = ax is None
    ax = new_figure((6, 5)).add_subplot() if own else checked_axes(ax)
    panel = Panel(ax, fit, scene, found, factor)
    layers.draw_method(panel)
    panel.label_rows(labels)
    if len(scene.dims) == 1 and fit.method in ("cva", "pursuit"):
        layers.draw_densities(panel)
    if level:
        panel.draw_ellipses(level, "data")
    if layer:
        layer(panel)
    display = BiplotDisplay(panel, factor, own)
    options = {"ellipses": ellipses, "labels": labels, "arrows": arrows, "balance": balance}
    options |= {"rotate": rotate, "reflect": reflect, "area": area}
    if layer is None:
        display.redraw = partial(biplot, fit, scaling=scaling, groups=found, **options)
    return display


def ellipse_level(ellipses: Any) -> float | None:
    if ellipses is None or isinstance(ellipses, bool):
        return 0.68 if ellipses else None
    return probability(ellipses, "ellipses")


def layer_method[Method: Callable[..., Any]](method: Method) -> Method:
    """Remember the call, so that a page can repeat it on other axes."""

    @wraps(method)
    def remembered(self: LayeredDisplay, *arguments: Any, **options: Any) -> Any:
        # One layer may add another, which must not be repeated twice.
        earlier = self._layers
        method(self, *arguments, **options)
        self._layers = (*earlier, methodcaller(method.__name__, *arguments, **options))
        return self

    return remembered  # type: ignore[return-value]


class LayeredDisplay(Display):
    """A biplot that can be drawn again on other axes, with its layers."""

    redraw: Callable[..., LayeredDisplay] | None = None
    """Takes `dims`, and draws it without the layers."""
    _layers: tuple[Callable, ...] = ()

    def _drawing(self) -> Drawing:
        raise NotImplementedError

    def _drawing_on(self, dims: tuple[int, ...]) -> Drawing:
        assert self.redraw is not None
        display = self.redraw(dims=dims)
        for add_layer in self._layers:
            add_layer(display)
        return display._drawing()

    def _page(self, axes: Any) -> Page:
        return biplot_page(self._drawing(), self._drawing_on if self.redraw else None, axes)


class BiplotDisplay(LayeredDisplay):
    """A drawn biplot, to which layers can be added.

    Attributes:
        row_markers, column_markers: (n, 2) and (arrows, 2), as drawn.
        factor: What the rows were multiplied by and the columns divided by.
        artists: The matplotlib artists, by role.
        axes: The calibrated `Axis` of each column that has one, by name.
        readings: The values that `projections` last read off those.
        accuracy: The share of the rows that lie in their own `prediction_regions`.
    """

    def __init__(self, panel: Panel, factor: float, own_figure: bool) -> None:
        super().__init__(panel.ax)
        self.factor, self._panel = factor, panel
        self.row_markers, self.column_markers = panel.rows.T, panel.columns.T
        self.readings: dict[str, float] = {}
        self.accuracy: float | None = None
        self._kind = "prediction"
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
            "axes": panel.scale_lines,
            "tick_labels": panel.tick_labels,
            "projections": panel.projections,
            "prediction_regions": panel.prediction_regions,
            "hulls": panel.hulls,
            "triangles": panel.triangles,
            "circle": panel.circle,
            "labels": panel.labels.texts,
            "leaders": panel.labels.leaders,
            "omitted": panel.labels.omitted,
            "legend": self.ax.get_legend(),
            "caption": self._caption,
        }

    @layer_method
    def ellipses(self, level: float | None = None, kind: str = "data") -> Self:
        """Add each group's "data" ellipse (68%) or its mean's "confidence" ellipse (95%)."""
        self._panel.draw_ellipses(*ellipse_options(level, kind))
        return self._arrange()

    @property
    def axes(self) -> dict[str, Axis]:
        return {axis.name: axis for axis in self._panel.calibrated}

    @layer_method
    def calibrated_axes(
        self,
        columns: Any = None,
        kind: str = "prediction",
        *,
        shift: Any = None,
        log: Any = None,
        base: float = math.e,
        predictivity: bool = False,
        at_least: float = 0,
    ) -> Self:
        """Replace the arrows by axes with round ticks in each variable's own units.

        Args:
            columns: By default those that had arrows.
            kind: A point is projected onto "prediction" axes to read its fitted values. A row is
                placed by adding up its values on "interpolation" axes.
            shift: "auto" moves the axes out of the points. A dict gives columns' distances from the
                origin, to the left as one looks towards higher values.
            log, base: The columns that hold logarithms to that base, or True for all. Their ticks
                are in the units before the logarithm.
            predictivity: Add each axis's to its name.
            at_least: Hide the axes with a lower one.
        """
        panel, kind = self._panel, choice(kind, "kind", ("prediction", "interpolation"))
        if not len(panel.fit.column_names):
            raise InputError("This map has no variables. Give it some with variables=.")
        if not (is_number(at_least) and 0 <= at_least <= 1 and is_number(base) and base > 1):
            raise InputError("at_least must lie from 0 to 1, and base above 1.")
        if kind == "interpolation" and (shift or panel.fit.method in ("rda", "cca")):
            raise InputError(
                "Interpolation axes meet at the origin, and place unconstrained rows only."
            )
        axes = scales.shifted(
            panel, scales.make_axes(panel, columns, kind, log, base, at_least), shift
        )
        scales.draw_axes(panel, axes, kind, flag(predictivity, "predictivity"))
        self._kind = kind
        return self._arrange()

    @layer_method
    def projections(self, row: Any) -> Self:
        """Draw lines to the calibrated axes from a row, given by name, or from a point (x, y)."""
        panel = self._panel
        if has_length(row, 2) and all(map(is_number, row)):
            point = np.array(row, float)
        else:
            point = panel.rows[:, positions_of([row], panel.fit.row_names, "row")[0]]
        if not panel.calibrated:
            self.calibrated_axes()
        if self._kind != "prediction":
            raise InputError("Values are read off prediction axes, not interpolation axes.")
        self.readings = scales.draw_projections(panel, point)
        return self._arrange()

    @layer_method
    def target(self, values: Any, label: str = "Target", projections: bool = False) -> Self:
        """Mark where a row with these `values` would lie."""
        panel, projections = self._panel, flag(projections, "projections")
        placed = panel.fit.supplement(rows=values).supplementary_rows
        if placed is None or len(placed.names) != 1 or panel.scene.scaling.masses[0]:
            raise InputError("A target is one row of values, in a scaling without row masses.")
        point = panel.to_plane @ placed.coordinates.T
        look: dict[str, Any] = {
            "marker": "*",
            "edgecolors": "white",
            "linewidths": 0.4,
            "zorder": 4.6,
        }
        panel.points.append(self.ax.scatter(*point, 110, style.SUPPLEMENTARY, **look))
        text = {"fontsize": style.LABEL_SIZE, "color": style.SUPPLEMENTARY, "fontweight": "bold"}
        panel.labels.add(point, [label], arrows=False, **text)
        panel.hold(point)
        return self.projections(point[:, 0]) if projections else self._arrange()

    @layer_method
    def prediction_regions(self, variable: Any = None) -> Self:
        """Shade the convex region of each class, or of each of a variable's categories."""
        self.accuracy = layers.draw_prediction_regions(self._panel, variable)
        return self._arrange()

    @layer_method
    def confidence_circles(self, level: float = 0.95) -> Self:
        """Add a region for each of a CVA's class means."""
        layers.draw_class_circles(self._panel, probability(level, "level"))
        return self._arrange()

    @layer_method
    def hulls(self) -> Self:
        """Add each group's convex hull."""
        layers.draw_hulls(self._panel, None)
        return self._arrange()

    @layer_method
    def bags(self, alpha: float = 0.9) -> Self:
        """Add the hull of the deepest share `alpha` of each group's points."""
        layers.draw_hulls(self._panel, probability(alpha, "alpha"))
        return self._arrange()

    @layer_method
    def adequacy_circle(self) -> Self:
        """Add the circle that the arrow of a perfectly represented column would reach."""
        layers.draw_adequacy_circle(self._panel)
        return self._arrange()

    @layer_method
    def areas(self, column: Any, rows: Any = None) -> Self:
        """Shade a column's triangles with `rows`, by default its extremes, in an area biplot."""
        layers.draw_areas(self._panel, column, rows)
        return self._arrange()

    @layer_method
    def densities(self) -> Self:
        """Add each group's density along a single axis."""
        layers.draw_densities(self._panel)
        return self._arrange()

    def _drawing(self) -> Drawing:
        panel = self._panel
        return Drawing(
            self.ax,
            panel.fit,
            panel.scene,
            self.factor,
            panel.groups,
            self._paragraphs([note for note in panel.notes if note != panel.density_note]),
            panel.row_artists,
            [axis.column for axis in panel.calibrated] if panel.arrows is None else None,
        )

    def _paragraphs(self, notes: list[str]) -> list[str]:
        panel, fit, scene = self._panel, self._panel.fit, self._panel.scene
        notes = cautions(fit, scene.dims, panel.tied) + data_notes(fit) + notes
        line = panel.reading or cartouche(fit, scene.scaling, self.factor, scene.area)
        return [line, " ".join(notes)] if notes else [line]

    def _arrange(self) -> Self:
        panel, scene = self._panel, self._panel.scene
        self._caption.paragraphs = self._paragraphs(panel.notes)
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
            return self
        box = panel.needed_box(np.full(2, PANEL))
        width, height = np.ptp(box, axis=0)
        shape = np.clip(1.06 * height / width, 0.3 if len(scene.dims) == 1 else 0.5, 1)
        size = PANEL * np.array([1, shape])
        beside = {"loc": "upper left", "bbox_to_anchor": (1.015, 1), "borderaxespad": 0}
        columns = columns_in_height(len(panel.keys), size[1])
        draw_legend(self.ax, panel.keys, panel.groups, ncols=columns, **beside)
        panel.show_box(box, size)
        self._margins.fit_figure(size)
        return self


def ellipse_options(level: float | None, kind: str) -> tuple[float, str]:
    kind = choice("data" if kind == "concentration" else kind, "kind", ("data", "confidence"))
    usual = 0.68 if kind == "data" else 0.95
    return probability(usual if level is None else level, "level"), kind
