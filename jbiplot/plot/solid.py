"""Labels in three dimensions."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.transforms import Bbox, offset_copy
from mpl_toolkits.mplot3d import proj3d

from . import style


def spread(ax: Any, texts: list) -> None:
    """Give each label the nearest free offset on the page, for the view as it is."""
    ax.apply_aspect()
    projection, pixels = ax.get_proj(), ax.figure.dpi / 72
    taken: list[Bbox] = []

    def on_page(xyz: Any) -> np.ndarray:
        return ax.transData.transform(proj3d.proj_transform(*xyz, projection)[:2]) / pixels

    middle = on_page(np.clip(0, *np.reshape(ax.get_w_lims(), (3, 2)).T))[0]
    for text in texts:
        anchor = on_page(text.get_position_3d())
        half = np.array([0.29 * len(text.get_text()), 0.6]) * style.SMALL_SIZE
        side = 1 if anchor[0] >= middle else -1
        steps = (0, 1, -1, 2, -2, 3, -3, 4, -4)
        offsets = [np.array([side * (half[0] + 4), 2 * half[1] * step]) for step in steps]
        boxes = [Bbox([anchor + x - half, anchor + x + half]) for x in offsets]
        best = min(range(len(boxes)), key=lambda i: boxes[i].count_overlaps(taken))
        taken.append(boxes[best])
        text.set_transform(
            offset_copy(ax.transData, ax.get_figure(root=True), *offsets[best], units="points")  # type: ignore[misc]
        )
