"""A bootstrap's regions and replicates on the biplot."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from ..inference.resampling.report import tie_note
from ..results.ellipsoid import Ellipsoid
from ..results.summary import near_ties
from ..tables.arguments import flag, probability
from ..tables.errors import listing
from ..tables.groups import Groups
from . import style
from .panel import Panel
from .single import BiplotDisplay, biplot

if TYPE_CHECKING:
    from ..inference import Bootstrap

MOST_CLOUD_POINTS = 12_000


def stability(
    boot: Bootstrap,
    ax: Any = None,
    dims: Any = (0, 1),
    scaling: Any = None,
    groups: Any = None,
    *,
    level: float | None = 0.95,
    clouds: bool = False,
    **options: Any,
) -> BiplotDisplay:
    """Draw the fit with a confidence region around each arrow's tip and each group's mean.

    Args:
        groups: By default the bootstrap's own, which are the only ones whose means have regions.
        level: Of the regions, or None for no regions.
        clouds: Also draw the aligned replicates of each arrow's tip.
        options: As for `biplot`.
    """
    level, clouds = None if level is None else probability(level, "level"), flag(clouds, "clouds")
    own = boot.grouping
    if groups is None and own is not None:
        groups = Groups(own.codes, list(own.labels), own.title, own.has_missing)

    def layer(panel: Panel) -> None:
        # The replicates decide whether the last axis is tied with the next.
        if boot.alignment != "none":
            panel.tied = near_ties(boot.fit) & (boot.alignment != "axes")
            panel.tied[-1] = False
            panel.notes[:0] = tie_note(boot)
        if clouds:
            _draw_clouds(panel, boot)
        if level is not None:
            _draw_column_regions(panel, boot, level)
            if own and panel.groups and np.array_equal(own.codes, panel.groups.codes):
                _draw_group_regions(panel, boot, level)
        kind = "Partial bootstrap" if boot.alignment == "none" else "Replicates"
        how = {"procrustes": ", aligned by Procrustes", "axes": ", axes matched", "none": ""}
        panel.notes.append(f"{kind}: {boot.replicates:,} {boot.scheme.words}{how[boot.alignment]}.")
        if failed := boot.degenerate["failed"]:
            panel.notes.append(f"Of those, {failed:,} could not be fitted.")

    return biplot(boot.fit, ax, dims, scaling, groups, layer=layer, **options)


def _outlines(regions: Ellipsoid) -> np.ndarray:
    """A region on one axis is a stretch of that axis."""
    lacking = (0, 2 - regions.center.shape[1])
    center = np.pad(regions.center, [(0, 0), lacking])
    matrix = np.pad(regions.matrix, [(0, 0), lacking, lacking])
    return Ellipsoid(center, matrix, regions.radius).boundary()


def _draw_column_regions(panel: Panel, boot: Bootstrap, level: float) -> None:
    scene = panel.scene
    if not len(scene.chosen):
        return
    regions = boot.column_regions(level, scene.scaling, scene.dims)[scene.chosen]
    look: dict[str, Any] = {
        "facecolor": to_rgba(style.REGION, 0.13 if boot.determined else 0.04),
        "edgecolor": to_rgba(style.REGION, 0.9),
        "linewidth": 0.5 if len(scene.dims) == 2 else 3,
        "linestyle": "-" if boot.determined else (0, (4, 2)),
    }
    for outline in _outlines(regions) / panel.factor:
        panel.regions.append(panel.outline(outline, zorder=1.8, **look))
    panel.keys["layer", f"{100 * level:g}% region of\nan arrow's tip"] = Patch(**look)


def _draw_group_regions(panel: Panel, boot: Bootstrap, level: float) -> None:
    scene, groups, weights = panel.scene, panel.groups, boot.fit.row_weights
    assert groups is not None
    regions = boot.group_regions(level, scene.scaling, scene.dims)
    codes = groups.codes if weights is None else groups.codes[weights > 0]
    real = len(groups.labels) - groups.has_missing
    enough = np.bincount(codes, minlength=real)[:real] >= 3
    line = 1.1 if len(scene.dims) == 2 else 3
    for i, outline in zip(np.flatnonzero(enough), _outlines(regions[:real][enough]), strict=True):
        color = style.group_style(int(i))[0]
        look: dict[str, Any] = {
            "facecolor": to_rgba(color, 0.35),
            "edgecolor": color,
            "linewidth": line,
        }
        panel.regions.append(panel.outline(outline * panel.factor, zorder=2.5, **look))
    if enough.any():
        look = {"facecolor": to_rgba(style.SOFT_INK, 0.35), "edgecolor": style.SOFT_INK}
        panel.keys["layer", f"{100 * level:g}% region of\na group's mean"] = Patch(**look)
    if lacking := [groups.labels[i] for i in np.flatnonzero(~enough)]:
        panel.notes.append(f"No region for {listing(lacking)}: under 3 rows with weight.")


def _draw_clouds(panel: Panel, boot: Bootstrap) -> None:
    scene = panel.scene
    if not len(scene.chosen):
        return
    count = min(500, MOST_CLOUD_POINTS // len(scene.chosen))
    statistic = boot.statistic("column_markers", scene.scaling, scene.dims)
    statistic = statistic._replace(columns=scene.chosen)
    some = boot.draws.kept[:count]
    markers = statistic.of(boot, some)[~some.failed]
    xy = np.zeros((2, markers.shape[0] * markers.shape[1]))
    xy[: len(scene.dims)] = markers.reshape(-1, len(scene.dims)).T / panel.factor
    look: dict[str, Any] = {"color": style.REGION, "linewidths": 0, "rasterized": True}
    panel.clouds = panel.ax.scatter(xy[0], xy[1], 1.2, alpha=0.3, zorder=1.7, **look)
    panel.hold(xy)
    panel.key("layer", f"{len(markers):,} replicates\nof each tip", style.REGION, ".", markersize=4)
