"""A panel's columns: as arrows, or as points in the maps of counts and categories."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables import Names
from ..tables.align import is_unnamed
from ..tables.table import pick
from . import geometry, style
from .choices import longest

if TYPE_CHECKING:
    from .panel import Panel


def noun(panel: Panel) -> str:
    return "category" if panel.fit.method == "mca" else "column"


def draw(panel: Panel) -> list[Any]:
    """Returns the artists, of which the last is that of the categories, if some are."""
    scene, tips, drawn = panel.scene, panel.columns, []
    if not scene.as_points:
        return [draw_arrows(panel, tips, scene.arrow_names, style.INK)]
    # Measurements among categories are directions, not places.
    measured = scene.chosen < (0 if scene.area else getattr(panel.fit.coding, "numbers", 0))
    if len(own := np.flatnonzero(measured)):
        drawn.append(draw_arrows(panel, tips[:, own], pick(scene.arrow_names, own), style.INK))
    # Among groups' colours, one more would be taken for a group.
    filled, own = panel.groups is None, np.flatnonzero(~measured)
    color = style.COLUMN if filled else style.INK
    names = pick(scene.arrow_names, own)
    return [*drawn, _draw_points(panel, tips[:, own], names, color, noun(panel), filled)]


def draw_supplementary(panel: Panel, tips: np.ndarray, names: Names) -> None:
    chosen, color = longest(tips, geometry.MOST_ARROWS), style.SUPPLEMENTARY
    if len(chosen) < len(names):
        panel.note(f"Supplementary arrows: the longest {len(chosen)} of {len(names):,}.")
    shown = [f"new {j}" for j in chosen] if is_unnamed(names) else pick(names, chosen)
    key = f"supplementary\n{noun(panel)}"
    if panel.scene.as_points:
        _draw_points(panel, tips[:, chosen], shown, color, key, False, fontstyle="italic")
    else:
        draw_arrows(panel, tips[:, chosen], shown, color, fontstyle="italic")
        panel.key("extra", key, color, "", linestyle="-", linewidth=0.8)


def draw_arrows(panel: Panel, tips: np.ndarray, names: Any, color: str, **text: Any) -> Any:
    size = style.CROWDED_SIZE if panel.small else style.LABEL_SIZE - (len(names) > 10)
    # Many labels around arrows too short to see would only hide the points.
    lengths = np.hypot(*tips)
    seen = np.flatnonzero(lengths >= 0.02 * lengths.max(initial=0))
    if (unseen := len(names) - len(seen)) > 8:
        panel.note(f"{unseen} arrows are too short to see, and have no label.")
    else:
        seen = np.arange(len(names))
    text |= {"fontsize": size, "color": color, "bbox": style.BACKING}
    panel.labels.add(tips[:, seen], pick(names, seen), True, **text)
    panel.hold(tips, of_columns=color == style.INK)
    return style.arrows(panel.ax, tips, color, 0.55 if panel.small else 0.7)


def _draw_points(
    panel: Panel, xy: np.ndarray, names: Any, color: str, key: str, filled: bool, **text: Any
) -> Any:
    size = style.CROWDED_SIZE if panel.small or len(names) > 20 else style.LABEL_SIZE
    order = np.argsort(-np.hypot(*xy), kind="stable")
    panel.labels.add(xy[:, order], pick(names, order), False, fontsize=size, color=color, **text)
    panel.hold(xy, of_columns=color != style.SUPPLEMENTARY)
    face, edge = (color, 0) if filled else ("none", 0.8)
    panel.key("extra", key, color, "^", markersize=5.5, markerfacecolor=face, markeredgewidth=edge)
    look: dict[str, Any] = {"facecolors": face, "edgecolors": color, "linewidths": edge}
    return panel.ax.scatter(xy[0], xy[1], 12 if panel.small else 26, marker="^", zorder=3.5, **look)
