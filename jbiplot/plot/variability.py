"""A bootstrap's regions and replicates on the biplot."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from ..inference.resampling.report import tie_note
from ..results.ellipsoid import Ellipsoid
from ..results.summary import near_ties
from ..tables.arguments import flag, probability
from ..tables.groups import Groups
from ..tables.table import pick
from . import style
from .choices import MOST_NAMED_ROWS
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
    level = None if level is None else probability(level, "level")
    clouds = flag(clouds, "clouds")
    own = boot.grouping
    if groups is None and own is not None and not own.by_row:
        groups = Groups(own.codes, list(own.labels), own.title, own.has_missing)

    def layer(panel: Panel) -> None:
        # The replicates decide whether the last axis is tied with the next.
        if boot.alignment != "none":
            panel.tied = near_ties(boot.fit) & (boot.alignment != "axes")
            panel.tied[-1] = False
            panel.notes[:0] = tie_note(
                boot, level is not None and _is_widened(boot, panel.scene.dims)
            )
        if clouds:
            _draw_clouds(panel, boot)
        if level is not None:
            _draw_column_regions(panel, boot, level)
            if own and own.by_row:
                _draw_row_regions(panel, boot, level)
            elif own and panel.groups and np.array_equal(own.codes, panel.groups.codes):
                _draw_group_regions(panel, boot, level)
        kind = "Partial bootstrap" if boot.alignment == "none" else "Replicates"
        how = {"procrustes": ", aligned by Procrustes", "axes": ", axes matched", "none": ""}
        panel.notes.append(f"{kind}: {boot.replicates:,} {boot.scheme.words}{how[boot.alignment]}.")
        if failed := boot.degenerate["failed"]:
            panel.notes.append(f"Of those, {failed:,} could not be fitted.")

    display = biplot(boot.fit, ax, dims, scaling, groups, layer=layer, **options)
    options |= {"scaling": scaling, "groups": groups, "level": level, "clouds": clouds}
    display.redraw = partial(stability, boot, **options)
    return display


def _is_widened(boot: Bootstrap, dims: tuple[int, ...]) -> bool:
    loose = boot.loose_axes
    return bool(loose.any() if boot.fit.rotation is not None else loose[list(dims)].any())


def _rungs(panel: Panel, count: int, side: int) -> np.ndarray:
    """(count, 2): on a single axis, each region is moved to a line of its own above or below."""
    step = np.ptp(panel.rows[0]) / 28 * (len(panel.scene.dims) == 1)
    return np.outer(side * step * (np.arange(count) + 4), [0, 1])


def _draw_regions(
    panel: Panel, regions: Ellipsoid, factor: np.ndarray, names: Any, side: int, looks: list[dict]
) -> None:
    rungs, in_plane = _rungs(panel, len(regions), side), regions.dimension == 2
    shown = regions.image(factor[:, : regions.dimension], rungs)
    for outline, look in zip(shown.boundary(), looks, strict=True):
        look = look if in_plane else look | {"linewidth": 1.6, "linestyle": "-"}
        panel.regions.append(panel.outline(outline, **look))
    if not in_plane:
        colors, (xs, ys) = [look["edgecolor"] for look in looks], shown.center.T
        panel.ax.scatter(xs, ys, 9, colors, zorder=3)
        text: dict[str, Any] = {
            "fontsize": style.SMALL_SIZE,
            "color": style.SOFT_INK,
            "va": "center",
        }
        for (low, high), y, name in zip(
            np.array(shown.bounds())[..., 0].T, rungs[:, 1], names, strict=True
        ):
            x, edge, away = (low, "right", -4) if low + high > 0 else (high, "left", 4)
            where: dict[str, Any] = {"textcoords": "offset points", "ha": edge}
            panel.ax.annotate(
                style.shorten(name), (x, y), (away, 0), **where, **text, **style.LITERAL
            )


def _draw_column_regions(panel: Panel, boot: Bootstrap, level: float) -> None:
    scene = panel.scene
    if not len(scene.chosen):
        return
    regions = boot.column_regions(level, scene.scaling, scene.dims)[scene.chosen]
    names = scene.arrow_names
    if scene.as_points:
        regions, names = _legible(panel, regions, names)
    widened = _is_widened(boot, scene.dims)
    color = style.COLUMN if scene.as_points else style.REGION
    look: dict[str, Any] = {
        "facecolor": to_rgba(color, 0.03 if widened or scene.as_points else 0.13),
        "edgecolor": to_rgba(color, 0.9),
        "linewidth": 0.5,
        "linestyle": (0, (4, 2)) if widened else "-",
        "zorder": 1.8,
    }
    _draw_regions(panel, regions, scene.turns[1] / panel.factor, names, -1, [look] * len(regions))
    what = "a column" if scene.as_points else "an arrow's tip"
    panel.keys["layer", f"{100 * level:g}% region of\n{what}"] = Patch(**look)


def _legible(panel: Panel, regions: Ellipsoid, names: Any) -> tuple[Ellipsoid, Any]:
    """Without those that would fill a map several times over, and shrink it to a dot."""
    sizes = regions.radius * np.sqrt(regions.matrix.diagonal(0, -2, -1).max(axis=-1))
    extent = np.ptp(np.hstack([panel.rows, panel.columns]), axis=1).max() * panel.factor
    fits = sizes <= max(0.5 * extent, np.sort(sizes)[min(len(sizes), 8) - 1])
    if not fits.all():
        panel.notes.append(
            f"Regions too large to draw: {style.quoted(pick(names, np.flatnonzero(~fits)), 4)}."
        )
    return regions[np.flatnonzero(fits)], pick(names, np.flatnonzero(fits))


def _draw_row_regions(panel: Panel, boot: Bootstrap, level: float) -> None:
    scene, color = panel.scene, style.group_style(0)[0]
    regions = boot.row_regions(level, scene.scaling, scene.dims)
    if len(drawn := np.flatnonzero(~np.isnan(regions.radius))) > MOST_NAMED_ROWS:
        return
    look: dict[str, Any] = {
        "facecolor": to_rgba(color, 0.03),
        "edgecolor": color,
        "linewidth": 0.5,
        "zorder": 1.7,
    }
    names = pick(boot.group_names, drawn)
    _draw_regions(
        panel, regions[drawn], scene.turns[0] * panel.factor, names, 1, [look] * len(drawn)
    )
    panel.keys["layer", f"{100 * level:g}% region of\na row"] = Patch(**look)


def _draw_group_regions(panel: Panel, boot: Bootstrap, level: float) -> None:
    scene, groups = panel.scene, panel.groups
    assert groups is not None
    real = len(groups.labels) - groups.has_missing
    regions = boot.group_regions(level, scene.scaling, scene.dims)[:real]
    drawn = np.flatnonzero(exists := ~np.isnan(regions.radius))

    def look(color: str) -> dict[str, Any]:
        return {
            "facecolor": to_rgba(color, 0.35),
            "edgecolor": color,
            "linewidth": 1.1,
            "zorder": 2.5,
        }

    if len(drawn):
        looks = [
            look(style.group_style(i)[0]) | {"label": style.of_group(i)} for i in drawn.tolist()
        ]
        _draw_regions(
            panel,
            regions[drawn],
            scene.turns[0] * panel.factor,
            pick(groups.labels, drawn),
            1,
            looks,
        )
        panel.keys["layer", f"{100 * level:g}% region of\na group's mean"] = Patch(
            **look(style.SOFT_INK)
        )
    if lacking := pick(groups.labels, np.flatnonzero(~exists)):
        panel.notes.append(f"No region for {style.quoted(lacking)}: too few independent rows.")


def _draw_clouds(panel: Panel, boot: Bootstrap) -> None:
    scene = panel.scene
    if not len(scene.chosen):
        return
    count = min(500, MOST_CLOUD_POINTS // len(scene.chosen))
    statistic = boot.statistic("column_markers", scene.scaling, scene.dims)
    some = boot.draws.kept[:count]
    markers = statistic._replace(columns=scene.chosen).of(boot, some)[~some.failed]
    tips = markers @ scene.turns[1].T[: len(scene.dims)] / panel.factor
    xy = (tips + _rungs(panel, len(scene.chosen), -1)).reshape(-1, 2).T
    look: dict[str, Any] = {"color": style.REGION, "linewidths": 0, "rasterized": True}
    panel.clouds = panel.ax.scatter(xy[0], xy[1], 1.2, alpha=0.3, zorder=1.7, **look)
    panel.hold(xy)
    panel.key("layer", f"{len(markers):,} replicates\nof each tip", style.REGION, ".", markersize=4)
