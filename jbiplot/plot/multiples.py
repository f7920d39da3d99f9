"""Small multiples of a stack."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ..results import Biplot
from ..results.summary import cautions
from ..tables import InputError
from ..tables.align import positions_of
from ..tables.table import pick
from . import geometry, style
from .cartouche import cartouche
from .choices import has_length, known_options
from .legend import columns_in_width, draw_legend, inches
from .page import Display, checked_axes, new_figure
from .panel import Panel, drawable_groups, frame_size
from .single import ellipse_level, ellipse_options

MOST_PANELS = 64
_DEFAULT_PANELS = 12


@known_options
def grid(
    fits: Biplot,
    ax: Any = None,
    dims: Any = (0, 1),
    scaling: Any = None,
    groups: Any = None,
    *,
    members: Any = None,
    titles: Any = None,
    ellipses: float | None = None,
    labels: Any = False,
    arrows: Any = 6,
    balance: Any = "auto",
) -> GridDisplay:
    """Draw members of a stack side by side, with the same limits and the same balancing factor.

    `members` are their positions, by default the first 12, and `ax` may hold an Axes for each.
    `titles` has a name for each table of the stack. The other options are those of `biplot`.
    """
    axes = None if ax is None else [checked_axes(one) for one in np.asarray(ax, object).flat]
    first = range(min(len(fits), _DEFAULT_PANELS if axes is None else len(axes)))
    chosen = positions_of(first if members is None else members, range(len(fits)), "table")
    most = MOST_PANELS if axes is None else len(axes)
    if not 0 < len(chosen) <= most:
        raise InputError(f"Choose from 1 to {most} members to draw, not {len(chosen):,}.")
    if titles is not None and not has_length(titles, len(fits)):
        raise InputError(f"titles must be a list with a name for each of {len(fits):,} tables.")
    names = [f"Table {i}" for i in chosen] if titles is None else pick(list(titles), chosen)
    shown = [fits[i] for i in chosen]
    scenes = [geometry.make_scene(fit, dims, scaling, arrows) for fit in shown]
    found, factor = drawable_groups(groups, fits), geometry.balancing_factor(scenes, balance)
    level = ellipse_level(ellipses)

    panels = []
    for one, name, fit, scene in zip(
        axes or _new_axes(len(chosen)), names, shown, scenes, strict=False
    ):
        own = found or drawable_groups(getattr(fit, "groups", None), fit)
        panels.append(Panel(one, fit, scene, own, factor, small=True))
        panels[-1].label_rows(labels)
        title = style.shorten(name, 24) + " †" * bool(cautions(fit, scene.dims))
        one.set_title(title, fontsize=style.AXIS_SIZE, pad=3, **style.LITERAL)
    display = GridDisplay(panels, factor, len(fits), axes is None)
    return display.ellipses(level) if level else display


def _new_axes(count: int) -> list[Any]:
    columns = count if count < 4 else int(np.ceil(np.sqrt(count)))
    rows, side = -(-count // columns), 2.4 if count < 10 else 2.1
    figure = new_figure((max(5.5, side * columns), side * rows + 0.4), "constrained")
    return [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


class GridDisplay(Display):
    """Drawn small multiples. `.ax` lists their Axes."""

    def __init__(self, panels: list[Panel], factor: float, total: int, is_own: bool) -> None:
        super().__init__([panel.ax for panel in panels])
        self.factor = factor
        self._panels, self._total = panels, total
        self._legend: Any = None
        self._own_height = self.figure.get_figheight() if is_own else None
        self._arrange()

    def ellipses(self, level: float | None = None, kind: str = "data") -> Self:
        """Add ellipses to every panel, as `BiplotDisplay.ellipses` does."""
        options = ellipse_options(level, kind)
        for panel in self._panels:
            panel.draw_ellipses(*options)
        self._arrange()
        return self

    def _arrange(self) -> None:
        panels, first = self._panels, self._panels[0]
        size = np.full(2, frame_size(first.ax).min())
        box = geometry.bounds(*(panel.needed_box(size).T for panel in panels))
        for panel in panels:
            panel.show_box(box, size)

        notes = [f"{len(panels)} of {self._total:,} tables."] * (len(panels) < self._total)
        notes += dict.fromkeys(note for panel in panels for note in panel.notes)
        if any(cautions(panel.fit, panel.scene.dims) for panel in panels):
            notes.append("† The plane is not determined; see that table's summary.")
        lines = [cartouche(first.fit, first.scene.scaling, self.factor), " ".join(notes)]
        style.footnote(self.figure, "\n".join(filter(None, lines)))
        if self._legend is not None:
            self._legend.remove()
        keys = {key: handle for panel in panels for key, handle in panel.keys.items()}
        place = "outside upper center" if self.figure.get_constrained_layout() else "upper center"
        columns = columns_in_width(keys, 72 * self.figure.get_figwidth())
        self._legend = draw_legend(self.figure, keys, first.groups, loc=place, ncols=columns)
        if self._own_height:
            self.figure.set_figheight(self._own_height + inches(self._legend)[1])
