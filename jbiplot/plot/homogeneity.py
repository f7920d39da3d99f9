"""The covariance ellipses of groups, against the pooled one."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..results import BoxM, Ellipsoid
from ..results.cloud import chi_squared
from ..tables import InputError
from ..tables.arguments import flag, probability
from . import shapes, style
from .choices import known_options
from .shapes import ShapeDisplay

_DASHES = style.DASHES[:3]


class _Ellipses:
    @known_options
    def __init__(self, found: BoxM, level: float = 0.68, centered: bool = True) -> None:
        if len(found.group_names) > (most := len(style.COLORS) * len(_DASHES)):
            raise InputError(f"At most {most} groups can be told apart in this figure.")
        means = found.means * (not flag(centered, "centered"))
        self.level, self.names = probability(level, "level"), found.group_names
        self.groups = Ellipsoid(means, found.covariances, names=found.names)
        self.pooled = Ellipsoid(np.average(means, axis=0, weights=found.counts), found.pooled)
        about = " about the groups' means" * centered
        self.caption = f"{100 * level:g}% covariance ellipses{about}. Box's M: {found.verdict}."
        self.keys: dict[str, Any] = {}

    def draw(self, ax: Any, dims: np.ndarray) -> list[Any]:
        # One radius for all, so that sizes differ only as the covariances do.
        radius = np.sqrt(chi_squared(self.level, len(dims)))
        view = np.eye(self.pooled.dimension)[dims]
        pooled = self.pooled.image(view).resized(radius)
        drawn = [shapes.draw(ax, pooled, style.SOFT_INK, 0.16, linewidth=0)]
        for i, (name, shape) in enumerate(zip(self.names, self.groups.image(view), strict=True)):
            color = style.group_style(i)[0]
            line: dict[str, Any] = {"linestyle": _DASHES[i % len(_DASHES)], "linewidth": 1.1}
            drawn.append(shapes.draw(ax, shape.resized(radius), color, 0, **line))
            self.keys[name] = Line2D([], [], color=color, **line)
        self.keys["pooled "] = Patch(color=style.SOFT_INK, alpha=0.16, linewidth=0)
        return drawn


def covariance_ellipses(
    found: BoxM, ax: Any = None, dims: Any = None, **options: Any
) -> ShapeDisplay:
    """Draw two or three `dims`. The options are the `level` (0.68) and `centered` (True)."""
    ellipses = _Ellipses(found, **options)
    chosen = ellipses.groups.positions(slice(2) if dims is None else dims)
    ax = shapes.frame(ax, shapes.titles_of(found.names, chosen.tolist()), (5.3, 3.9))
    drawn = ellipses.draw(ax, chosen)
    shapes.note(ax, ellipses.caption)
    shapes.legend_beside(ax, ellipses.keys, handlelength=2.4)
    return ShapeDisplay(ax, drawn)


def covariance_pairs(found: BoxM, dims: Any = None, **options: Any) -> ShapeDisplay:
    """`covariance_ellipses` for every pair of `dims`."""
    ellipses = _Ellipses(found, **options)
    chosen = ellipses.groups.positions(dims)
    display = shapes.pairs_of(
        shapes.titles_of(found.names, chosen.tolist()),
        lambda ax, pair: ellipses.draw(ax, chosen[pair]),
        ellipses.caption,
    )
    shapes.legend_in_corner(display, ellipses.keys, handlelength=2.4)
    return display
