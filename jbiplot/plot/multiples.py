"""Small multiples of a stack."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ..results import Biplot
from ..results.summary import cautions
from ..tables import InputError
from ..tables.align import positions_of
from . import geometry, style
from .cartouche import cartouche
from .legend import draw_legend
from .page import Display, checked_axes, new_figure
from .panel import Panel, drawable_groups, frame_size
from .single import ellipse_level, ellipse_options

MOST_PANELS = 64
_DEFAULT_PANELS = 12


def grid(
    fits: Biplot,
    ax: Any = None,
    dims: Any = (0, 1),
    scaling: Any = None,
    groups: Any = None,
    *,
    members: Any = None,
    ellipses: float | None = None,
    labels: Any = False,
    arrows: Any = 6,
    balance: Any = "auto",
) -> GridDisplay:
    """Draw members of a stack side by side, with the same limits and the same balancing factor.

    `members` are their positions, by default the first 12, and `ax` may hold an Axes for each.
    The other options are those of `biplot`.
    """
    axes = None if ax is None else [checked_axes(one) for one in np.ravel(ax)]
    first = range(min(len(fits), _DEFAULT_PANELS if axes is None else len(axes)))
    chosen = positions_of(first if members is None else members, range(len(fits)), "table")
    most = MOST_PANELS if axes is None else len(axes)
    if not 0 < len(chosen) <= most:
        raise InputError(f"Choose from 1 to {most} members to draw, not {len(chosen):,}.")
    shown = [fits[i] for i in chosen]
    scenes = [geometry.make_scene(fit, dims, scaling, arrows) for fit in shown]
    found, factor = drawable_groups(groups, fits), geometry.balancing_factor(scenes, balance)
    level = ellipse_level(ellipses)

    if axes is None:
        columns = len(chosen) if len(chosen) < 4 else max(2, int(np.ceil(np.sqrt(len(chosen)))))
        rows = -(-len(chosen) // columns)
        size = max(5.5, 2.1 * columns), 2.1 * rows + 0.5 + 0.35 * (groups is not None)
        figure = new_figure(size, "constrained")
        axes = [figure.add_subplot(rows, columns, i + 1) for i in range(len(chosen))]
    panels = []
    for one, i, fit, scene in zip(axes, chosen, shown, scenes, strict=False):
        panels.append(
            Panel(
                one,
                fit,
                scene,
                found or drawable_groups(getattr(fit, "groups", None), fit),
                factor,
                small=True,
            )
        )
        panels[-1].label_rows(labels)
        one.set_title(
            f"Table {i}" + " †" * bool(cautions(fit, scene.dims)), fontsize=style.AXIS_SIZE, pad=3
        )
        for label in (one.xaxis.label, one.yaxis.label):
            label.set_fontsize(style.SMALL_SIZE)
        one.tick_params(labelsize=style.SMALL_SIZE)
    display = GridDisplay(panels, factor, len(fits))
    return display.ellipses(level) if level else display


class GridDisplay(Display):
    """Drawn small multiples. `.ax` lists their Axes."""

    def __init__(self, panels: list[Panel], factor: float, total: int) -> None:
        super().__init__([panel.ax for panel in panels])
        self.factor = factor
        self._panels, self._total = panels, total
        self._legend: Any = None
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
        constrained = self.figure.get_constrained_layout()
        where = {"loc": "outside " * constrained + "upper center", "ncols": min(len(keys), 6)}
        self._legend = draw_legend(self.figure, keys, first.groups, **where)
