"""Convex polygons (m, 2) as plain arrays: prediction regions, hulls and bags."""

from __future__ import annotations

import numpy as np

_DIRECTIONS = 90
_MOST_RANKED = 20_000


def winning_regions(slopes: np.ndarray, levels: np.ndarray, box: np.ndarray) -> list[np.ndarray]:
    """Where between the corners `box` each of `slopes` (l, 2) @ y + `levels` is the largest."""
    (x0, y0), (x1, y1) = box
    square = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], float)
    usable, regions = np.flatnonzero(np.isfinite(levels)), []
    for i in range(len(levels)):
        region = square if i in usable else square[:0]
        for j in usable[usable != i]:
            if not len(region):
                break
            margins = region @ (slopes[i] - slopes[j]) + (levels[i] - levels[j])
            # Of labels that tie everywhere, the first wins.
            region = region[:0] if j < i and not margins.any() else _clipped(region, margins)
        regions.append(region)
    return regions


def _clipped(polygon: np.ndarray, margins: np.ndarray) -> np.ndarray:
    kept = []
    for a, b, here, there in zip(
        polygon, np.roll(polygon, -1, 0), margins, np.roll(margins, -1), strict=True
    ):
        kept += [a] * bool(here >= 0)
        if here * there < 0:
            kept.append(a + (b - a) * here / (here - there))
    return np.reshape(kept, (-1, 2))


def hull(points: np.ndarray) -> np.ndarray:
    """Of points (n, 2). If they lie on a line, its two ends."""
    from scipy.spatial import ConvexHull, QhullError

    try:
        return points[ConvexHull(points).vertices]
    except QhullError:
        return points[np.lexsort(points.T)[[0, -1]]]


def bag(points: np.ndarray, share: float) -> np.ndarray:
    """The hull of that `share` of the points that lie deepest, by Tukey's half-space depth."""
    points = points[:: len(points) // _MOST_RANKED + 1]
    n, centred = len(points), points - points.mean(axis=0)
    # Depth is affine invariant, and whitening spreads the directions evenly.
    white = np.linalg.svd(centred, full_matrices=False)[0] if n > 2 else centred
    depth, places = np.full(n, n), np.arange(n)
    for angle in np.linspace(0, np.pi, _DIRECTIONS, endpoint=False):
        order = np.argsort(white @ [np.cos(angle), np.sin(angle)])
        depth[order] = np.minimum(depth[order], np.minimum(places, places[::-1]))
    deepest = np.lexsort([np.square(white).sum(axis=1), -depth])
    return hull(points[deepest[: int(np.ceil(share * n - 1e-9))]])
