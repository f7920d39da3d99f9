"""The lines, regions and markers of a drawn figure, as plotly's traces."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import Collection, LineCollection, PathCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Patch, Polygon
from matplotlib.quiver import Quiver
from mpl_toolkits.mplot3d.art3d import Line3D, Path3DCollection

from . import looks

Trace = dict[str, Any]

_BEYOND = 20
"""A line that spans the frame goes on for so many frames more, to outlast zooming and panning."""


def traces_of(artist: Artist, ax: Any) -> list[Trace] | None:
    """What the artist draws, or None if a page has no form of it."""
    if ax.name == "3d":
        return _in_space(artist)
    if isinstance(artist, Line2D):
        points = (artist.get_transform() - ax.transData).transform(artist.get_xydata())
        if artist.get_transform() != ax.transData and len(points) == 2:
            points = points + _BEYOND * (points - points[::-1])
        return [look_of(artist) | _at(points)]
    if isinstance(artist, Patch):
        is_plain = isinstance(artist, Polygon) and artist.get_data_transform() == ax.transData
        corners = artist.get_path().vertices if is_plain else artist.get_verts()
        if not is_plain:
            corners = ax.transData.inverted().transform(np.reshape(corners, (-1, 2)))
        return [look_of(artist) | _at(corners)]
    if isinstance(artist, Quiver):
        return _arrows(artist) if artist.scale_units == "xy" and artist.scale == 1 else None
    if isinstance(artist, PathCollection) and artist.get_offset_transform() == ax.transData:
        return _dots(artist, np.ma.filled(artist.get_offsets(), np.nan))
    if isinstance(artist, LineCollection | PolyCollection):
        return _paths(artist) if artist.get_transform() == ax.transData else None
    return None


def look_of(artist: Any, in_space: bool = False, index: int = 0) -> Trace:
    """A trace without points. `index` picks one of a collection's members."""
    if isinstance(artist, Line2D):
        alpha = artist.get_alpha()
        has_marker = artist.get_marker() not in ("None", "none", "", " ", None)
        has_line = artist.get_linestyle() != "None"
        look: Trace = {"mode": "+".join(["lines"] * has_line + ["markers"] * has_marker) or "none"}
        color = to_rgba(artist.get_color(), alpha)
        look["line"] = looks.stroke(color, artist.get_linewidth(), artist.is_dashed(), in_space)
        if has_marker:
            look["marker"] = looks.marker(
                str(artist.get_marker()),
                artist.get_markersize(),
                to_rgba(artist.get_markerfacecolor(), alpha),
                to_rgba(artist.get_markeredgecolor(), alpha),
                artist.get_markeredgewidth(),
                in_space=in_space,
            )
        return look
    if isinstance(artist, Patch):
        dashed = artist.get_linestyle() not in ("-", "solid")
        return _region(
            artist.get_facecolor(), artist.get_edgecolor(), artist.get_linewidth(), dashed, in_space
        )
    face, edge, width = _member(artist, index)
    if isinstance(artist, PathCollection):
        size = np.sqrt(artist.get_sizes()[index % len(artist.get_sizes())])
        marker = looks.marker(_symbol_of(artist), size, face, edge, width, in_space=in_space)
        return {"mode": "markers", "marker": marker}
    dashes = artist.get_linestyle()
    return _region(face, edge, width, dashes[index % len(dashes)][1] is not None, in_space)


def _region(face: Any, edge: Any, width: float, dashed: bool, in_space: bool) -> Trace:
    look = {"mode": "lines", "line": looks.stroke(edge, width, dashed, in_space)}
    filled = to_rgba(face)[3] > 0 and not in_space
    return look | {"fill": "toself", "fillcolor": looks.css(face)} if filled else look


def _properties(artist: Any) -> tuple[Any, Any, Any]:
    # In space a collection's own getters shade and sort by depth.
    faces, edges = Collection.get_facecolor(artist), Collection.get_edgecolor(artist)
    return faces, edges, np.atleast_1d(artist.get_linewidth())


def _member(artist: Collection, index: int) -> tuple[Any, Any, float]:
    """The face, edge and line width of one member of a collection."""
    faces, edges, widths = _properties(artist)
    face, edge = (tuple(x[index % len(x)]) if len(x) else "none" for x in (faces, edges))
    return face, edge, float(widths[index % len(widths)])


def _alike(artist: Collection, count: int) -> list[np.ndarray]:
    """The positions of a collection's members, in sets that have one look."""
    sizes = artist.get_sizes() if isinstance(artist, PathCollection) else ()
    varying = [
        np.reshape(x, (len(x), -1))[np.arange(count) % len(x)]
        for x in (*_properties(artist), sizes)
        if len(x) > 1
    ]
    if not varying or not count:
        return [np.arange(count)] * (count > 0)
    codes = np.unique(np.hstack(varying), axis=0, return_inverse=True)[1]
    return [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]


def _at(points: Any) -> Trace:
    return dict(zip("xyz", np.asarray(points, float).T, strict=False))


def _joined(runs: Any) -> np.ndarray:
    """Curves (m, dims) as one, with gaps between them."""
    return np.vstack([x for run in runs for x in (run, np.full(run.shape[1], np.nan))][:-1])


def _dots(artist: PathCollection, points: np.ndarray) -> list[Trace]:
    in_space = points.shape[1] == 3
    return [
        look_of(artist, in_space, own[0]) | _at(points[own]) for own in _alike(artist, len(points))
    ]


def _paths(artist: Collection) -> list[Trace]:
    paths = [path.vertices for path in artist.get_paths()]
    return [
        look_of(artist, False, own[0]) | _at(_joined(paths[i] for i in own))
        for own in _alike(artist, len(paths))
    ]


def _arrows(artist: Any) -> list[Trace]:
    starts, steps = np.column_stack([artist.X, artist.Y]), np.column_stack([artist.U, artist.V])
    width, traces = artist.width * 72, []
    to_pixels = artist.axes.transData.transform
    lengths = np.hypot(*(to_pixels(starts + steps) - to_pixels(starts)).T) * 72 / artist.figure.dpi
    for own in _alike(artist, len(starts)):
        color, tips = _member(artist, own[0])[0], starts[own] + steps[own]
        shafts = {"mode": "lines", "line": looks.stroke(color, width)}
        traces.append(shafts | _at(_joined(np.stack([starts[own], tips], axis=1))))
        has_length = steps[own].any(axis=1)
        # As in the figure, a head is no longer than its arrow.
        sizes = looks.PIXELS * np.minimum(8 * width, lengths[own][has_length])
        head = {"symbol": "arrow", "size": sizes.tolist(), "color": looks.css(color)}
        # Plotly takes markers of several sizes for bubbles, which it outlines and fades.
        head |= {"opacity": 1, "line": {"width": 0}}
        head["angle"] = np.degrees(np.arctan2(*steps[own][has_length].T)).tolist()
        traces.append({"mode": "markers", "marker": head} | _at(tips[has_length]))
    return traces


@functools.cache
def _outline_of(symbol: str) -> np.ndarray:
    marker = MarkerStyle(symbol)
    return marker.get_transform().transform(marker.get_path().vertices)


def _symbol_of(artist: PathCollection) -> str:
    outline = artist.get_paths()[0].vertices
    return next((x for x in looks.SYMBOLS if np.array_equal(_outline_of(x), outline)), "o")


def _in_space(artist: Any) -> list[Trace] | None:
    if isinstance(artist, Line3D):
        return [look_of(artist, True) | _at(np.transpose(artist.get_data_3d()))]
    if isinstance(artist, Path3DCollection):
        # Matplotlib has no public way to read these back.
        return _dots(artist, np.transpose(np.ma.filled(artist._offsets3d, np.nan)))
    if hasattr(artist, "mesh"):
        return _surface(artist, artist.mesh)
    return None


def _surface(artist: Any, mesh: np.ndarray) -> list[Trace]:
    """A translucent skin on the grid `mesh` (rows, columns, 3), and every other line of that."""
    face, edge, _ = _member(artist, 0)
    corner = np.arange(mesh.size // 3).reshape(mesh.shape[:2])
    a, b, c, d = corner[:-1, :-1], corner[:-1, 1:], corner[1:, 1:], corner[1:, :-1]
    triangles = np.hstack([np.reshape(x, (3, -1)) for x in ([a, b, c], [a, c, d])])
    corners = mesh.reshape(-1, 3)
    triangles = triangles[:, np.isfinite(corners[triangles]).all(axis=(0, 2))]
    skin = {
        "type": "mesh3d",
        "color": looks.css(face, 1),
        "opacity": to_rgba(face)[3],
        "lighting": {"ambient": 0.9, "diffuse": 0.3, "specular": 0},
        **_at(np.where(np.isnan(corners), corners[0], corners)),
        **dict(zip("ijk", triangles.astype(np.int32), strict=True)),
    }
    dashed = artist.get_linestyle()[0][1] is not None
    wires = {"mode": "lines", "line": looks.stroke(to_rgba(edge, 1), 0.25, dashed, True)}
    return [skin, wires | _at(_joined([*mesh[::2], *mesh.swapaxes(0, 1)[::2]]))]
