"""Ellipsoids of any dimension: proper, flat or unbounded, and many at once."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..engine import axis_signs
from ..tables import InputError, Names
from ..tables.align import dimensions_of
from ..tables.arguments import whole_number
from ..tables.convert import as_numbers
from ..tables.errors import counted
from ..tables.limits import check_limit
from ..tables.table import pick
from . import storage
from .balanced import EPS, INDEFINITE, Balanced
from .members import Members
from .records import divide, per_table

if TYPE_CHECKING:
    from ..plot import Display, Page

MOST_POINTS = 2**26
"""Of all outlines together."""


class PrincipalAxes(NamedTuple):
    lengths: np.ndarray
    """(..., k): half of each, decreasing; 0 where the ellipsoid is flat and inf where unbounded."""
    directions: np.ndarray
    """(..., k, k): a unit row for each."""


class Interval(NamedTuple):
    low: np.ndarray
    high: np.ndarray


@storage.storable
@dataclass(frozen=True, eq=False, repr=False)
class Ellipsoid(Members, storage.Saved):
    """The points x with (x - center)' matrix^-1 (x - center) <= radius^2.

    A singular `matrix` makes it flat. It extends without end along the columns of `unbounded`.
    Leading axes hold many, against which points broadcast. `dims` are names or positions.
    """

    center: np.ndarray
    """(..., k)"""
    matrix: np.ndarray
    """(..., k, k)"""
    radius: Any = 1.0
    """(...): NaN for an empty slice."""
    unbounded: np.ndarray | None = None
    """(..., k, any number)"""
    names: Names | None = None

    def __post_init__(self) -> None:
        center, matrix = _numbers(self.center, "center"), _numbers(self.matrix, "matrix")
        radius = _numbers(self.radius, "radius")
        k = center.shape[-1] if center.ndim else 0
        if not k or matrix.shape[-2:] != (k, k):
            raise InputError(
                f"An ellipsoid needs a center (..., k) and a matrix (..., k, k), but their shapes "
                f"are {center.shape} and {matrix.shape}."
            )
        if (radius < 0).any() or (radius > 1e150).any():
            raise InputError(
                f"radius must be finite and not negative, up to 1e150, not {self.radius!r}."
            )
        endless: Any = None if self.unbounded is None else _directions(self.unbounded, k)
        shapes = center.shape[:-1], matrix.shape[:-2], radius.shape, np.shape(endless)[:-2]
        many = _broadcast(shapes, "The leading axes of center, matrix and radius")
        is_placed = np.isfinite(center).all(axis=-1) | np.isnan(radius)
        if not (np.isfinite(matrix).all() and is_placed.all()):
            raise InputError("An ellipsoid's center and matrix must be finite; see unbounded=.")
        if (matrix.diagonal(axis1=-2, axis2=-1) < 0).any():
            raise InputError(INDEFINITE)
        if endless is not None:
            endless = np.broadcast_to(endless, (*many, *endless.shape[-2:]))
        self.__dict__.update(
            center=np.broadcast_to(center, (*many, k)),
            matrix=np.broadcast_to(matrix, (*many, k, k)),
            radius=np.broadcast_to(radius, many) if many else float(radius),
            unbounded=endless,
            names=None if self.names is None else _names(self.names, k),
        )

    @staticmethod
    def from_precision(
        center: Any, precision: Any, radius: Any = 1.0, names: Any = None
    ) -> Ellipsoid:
        """The x with (x - center)' precision (x - center) <= radius^2; unbounded if singular."""
        return Ellipsoid(center, precision, 1, None, names).dual().resized(radius)

    @property
    def dimension(self) -> int:
        return self.center.shape[-1]

    @property
    def signature(self) -> np.ndarray:
        """(..., 3): the numbers of proper, flat and unbounded dimensions."""
        values = self._balanced[1]
        kinds = (values > 0) & (values < np.inf), values == 0, values == np.inf
        return np.stack([kind.sum(axis=-1) for kind in kinds], axis=-1)

    @property
    def volume(self) -> Any:
        """Its length, area or volume: 0 if it is flat or empty, and otherwise inf if unbounded."""
        (units, values, _), k = self._balanced, self.dimension
        solid = (values > 0).all(axis=-1) & (np.asarray(self.radius) > 0)
        sides = np.where(solid[..., None], units * np.sqrt(values), 1)
        logs = np.log(sides).sum(axis=-1) + k * np.log(np.where(solid, self.radius, 1))
        with np.errstate(over="ignore"):
            return solid * np.exp(logs + k / 2 * math.log(math.pi) - math.lgamma(k / 2 + 1))

    def resized(self, radius: Any) -> Ellipsoid:
        return Ellipsoid(self.center, self.matrix, radius, self.unbounded, self.names)

    def contains(self, points: Any) -> np.ndarray:
        """Whether `points` (..., k) lie inside or on it."""
        return self.squared_distances(points) <= np.square(self.radius) * (1 + 1e-12)

    def squared_distances(self, points: Any) -> np.ndarray:
        """Mahalanobis's, from the centre; inf for a point off a flat ellipsoid's plane."""
        points = _numbers(points, "points")
        if points.ndim and points.shape[-1] != self.dimension:
            raise InputError(
                f"points needs {self.dimension} coordinates on its last axis, but its shape is "
                f"{points.shape}."
            )
        _broadcast((points.shape[:-1], self.center.shape[:-1]), "The points and the ellipsoids")
        if np.isinf(points).any():
            raise InputError("points must be finite.")
        with np.errstate(over="ignore"):
            return self._squared_lengths(points - self.center)

    def _squared_lengths(self, moves: np.ndarray) -> np.ndarray:
        units, values, vectors = self._balanced
        # Past this the square is inf anyway, and sums stay clear of inf - inf.
        moves = np.clip(moves / units, -1e200, 1e200)
        many = vectors.ndim > 2
        along = (moves[..., None, :] @ vectors)[..., 0, :] if many else moves @ vectors
        squares = np.square(along * (values < np.inf))
        if values.all():
            return (squares / values).sum(axis=-1)
        # Off the plane by no more than rounding is on it.
        spread = np.where(self.matrix.diagonal(axis1=-2, axis2=-1) > 0, 1e-7, 0)
        slack = (spread * (1 + abs(moves)) + 1e-12 * abs(self.center) / units)[..., None, :]
        off = (values == 0) & (abs(along) > (slack @ abs(vectors))[..., 0, :])
        return np.where(off, np.inf, divide(squares, values)).sum(axis=-1)

    def principal_axes(self) -> PrincipalAxes:
        lengths, directions = self._balanced.principal_axes()
        lengths = np.where(
            self._balanced.values == np.inf, np.inf, lengths * per_table(self.radius)
        )
        return PrincipalAxes(lengths, (directions * axis_signs(directions)).mT)

    def conjugate_axes(self, first: Any = None) -> np.ndarray:
        """(..., k, k): rows that reach the surface, each parallel to the tangents at the others.

        The `first` points in a direction of your choice. By default they are the columns of the
        Cholesky factor, so that the first is the regression line on the first coordinate.
        """
        units, values, vectors = self._balanced
        if np.isinf(values).any():
            raise InputError("An unbounded ellipsoid has no conjugate axes. Slice it first.")
        root = units[..., None] * vectors * np.sqrt(values)[..., None, :]
        basis = root.mT
        if first is not None:
            first = _numbers(first, "first")
            is_direction = first.shape[-1:] == (self.dimension,) and first.any(axis=-1).all()
            if is_direction and np.isfinite(first).all():
                _broadcast((first.shape, self.center.shape), "first and the ellipsoids")
                first = first / abs(first).max(axis=-1, keepdims=True)
                first = first / abs(first / units).max(axis=-1, keepdims=True)
            if not is_direction or not np.isfinite(self._squared_lengths(first)).all():
                raise InputError("first must be a direction that is not 0, within the ellipsoid.")
            white = divide(((first / units)[..., None] * vectors).sum(axis=-2), np.sqrt(values))
            basis = np.broadcast_to(basis, (*white.shape, self.dimension))
            basis = np.concatenate([white[..., None], basis], axis=-1)
        turn, triangle = np.linalg.qr(basis)
        signs = np.where(triangle.diagonal(axis1=-2, axis2=-1) < 0, -1, 1)
        return (root @ turn).mT * signs[..., None] * per_table(self.radius, 2)

    @np.errstate(over="ignore", invalid="ignore")
    def dual(self) -> Ellipsoid:
        """The same axes with reciprocal lengths: flat becomes unbounded, and unbounded flat."""
        units, values, vectors = self._balanced
        if (np.asarray(self.radius) == 0).any():
            raise InputError("An ellipsoid of radius 0 has no dual.")
        vectors = vectors * (abs(vectors) > 1e-13) / units[..., None]
        matrix = vectors * divide(1, values)[..., None, :] @ vectors.mT
        endless = None if values.all() else vectors * (values == 0)[..., None, :]
        return Ellipsoid(self.center, matrix, 1 / self.radius, endless, self.names)

    @np.errstate(over="ignore", invalid="ignore")
    def image(self, linear: Any, shift: Any = 0, names: Any = None) -> Ellipsoid:
        """The points linear @ x + shift, for a matrix (..., m, k)."""
        linear = np.atleast_2d(_numbers(linear, "linear"))
        if linear.shape[-1] != self.dimension:
            raise InputError(
                f"linear needs {self.dimension} columns, but its shape is {linear.shape}."
            )
        _broadcast((linear.shape[:-2], self.center.shape[:-1]), "linear and the ellipsoids")
        center, shift = (linear @ self.center[..., None])[..., 0], _numbers(shift, "shift")
        _broadcast((center.shape, shift.shape), "The image and its shift")
        # What cancels to rounding is 0, or it would pass for a coordinate in small units.
        matrix, endless = linear @ self.matrix @ linear.mT, None
        most = abs(linear) @ np.sqrt(self.matrix.diagonal(axis1=-2, axis2=-1))[..., None]
        real = matrix.diagonal(axis1=-2, axis2=-1)[..., None] > 4 * EPS * most**2
        if self.unbounded is not None:
            endless = linear @ self.unbounded
            endless *= abs(endless) > 1e-11 * (abs(linear) @ abs(self.unbounded))
        matrix = (matrix + matrix.mT) / 2 * real * real.mT
        return Ellipsoid(center + shift, matrix, self.radius, endless, names)

    def shadow(self, dims: Any) -> Ellipsoid:
        """Its projection onto some coordinates: the marginal ellipsoid."""
        chosen = self.positions(dims)
        names = None if self.names is None else pick(self.names, chosen)
        return self.image(np.eye(self.dimension)[chosen], names=names)

    def bounds(self) -> Interval:
        """(..., k) each: its shadows on single coordinates."""
        own, variances = self._balanced, self.matrix.diagonal(axis1=-2, axis2=-1)
        endless = (abs(own.vectors) * own.is_endless).max(axis=-1) > 1e-11
        half = np.where(endless, np.inf, np.sqrt(variances) * per_table(self.radius))
        return Interval(self.center - half, self.center + half)

    def slice(self, dims: Any, at: Any = None) -> Ellipsoid:
        """Its section in `dims`, with the other coordinates `at` given values or at the centre."""
        chosen = self.positions(dims)
        section = self.resized(1).dual().shadow(chosen).dual().resized(self.radius)
        if at is None:
            return section
        others = np.delete(np.arange(self.dimension), chosen)
        at = np.atleast_1d(_numbers(at, "at"))
        if not len(others):
            if at.size:
                raise InputError("dims holds every dimension, so none is left for at.")
            return section
        if at.shape[-1] != len(others) or not (abs(at) < 1e150).all():
            raise InputError(
                f"at needs a finite value for each of the {len(others)} other dimensions."
            )
        left = np.square(self.radius) - self.shadow(others).squared_distances(at)
        radius = np.sqrt(np.where(left < -1e-12 * np.square(self.radius), np.nan, abs(left)))
        center = section.center + self._balanced.nearest(
            chosen, others, at - self.center[..., others]
        )
        return Ellipsoid(center, section.matrix, radius, section.unbounded, section.names)

    def boundary(self, count: int = 181) -> np.ndarray:
        """(..., count, 2), a closed outline; in three dimensions, a grid (..., count, count, 3)."""
        if self.dimension not in (2, 3) or self.unbounded is not None:
            raise InputError(
                "Only a bounded ellipsoid in 2 or 3 dimensions has an outline. Take a shadow or a "
                "slice of this one."
            )
        count = whole_number(count, "count", 2)
        points = count ** (self.dimension - 1) * max(np.size(self.radius), 1)
        check_limit(points, MOST_POINTS, "points", "An outline", "Lower its count.")
        angles = np.linspace(0, 2 * np.pi, count) % (2 * np.pi)
        sphere = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        # Unlike eigenvectors, these have fixed signs, so rounding cannot move the starting point.
        axes = self.conjugate_axes()
        if self.dimension == 2:
            return self.center[..., None, :] + sphere @ axes
        polar = np.linspace(0, np.pi, count)[:, None, None]
        sphere = np.concatenate(
            [np.cos(polar) + 0 * sphere[:, :1], np.sin(polar) * sphere], axis=-1
        )
        return self.center[..., None, None, :] + sphere @ axes[..., None, :, :]

    def positions(self, dims: Any) -> np.ndarray:
        names = range(self.dimension) if self.names is None else self.names
        return dimensions_of(dims, names)

    def plot(self, ax: Any = None, dims: Any = None, **look: Any) -> Display:
        """Draw its shadow in 2 or 3 `dims`. `jbiplot.plot.ellipsoids` has the options."""
        from .. import plot

        return plot.ellipsoids(self, ax, dims, **look)

    def interactive(self, **options: Any) -> Page:
        """The figure of `plot(**options)` as a page for a browser or a notebook."""
        from .. import plot

        return plot.as_page(self.plot, **options)

    @cached_property
    def _balanced(self) -> Balanced:
        return Balanced.of(self.matrix, self.unbounded)

    def __len__(self) -> int:
        if self.center.ndim == 1:
            raise TypeError("This is one ellipsoid, not many.")
        return len(self.center)

    def __getitem__(self, index: Any) -> Ellipsoid:
        len(self)
        endless = None if self.unbounded is None else self.unbounded[index]
        parts = self.center[index], self.matrix[index], self.radius[index], endless
        return Ellipsoid(*parts, self.names)

    def __repr__(self) -> str:
        name, size = type(self).__name__, counted(self.dimension, "dimension")
        if self.center.ndim > 1:
            return f"<{name}: {' x '.join(map(str, self.center.shape[:-1]))} of them, in {size}>"
        _, flat, endless = self.signature
        kinds = f", {flat} flat" * int(flat > 0) + f", {endless} unbounded" * int(endless > 0)
        center = np.array2string(self.center, precision=4, threshold=8, max_line_width=200)
        return f"<{name}: {size}{kinds}, center {center}, radius {self.radius:.4g}>"


def _names(names: Any, k: int) -> Names:
    is_listed = np.iterable(names) and hasattr(names, "__len__")
    if not is_listed or isinstance(names, str | bytes | dict | set):
        raise InputError(f"names needs a list of {counted(k, 'name')}, not {names!r:.60}.")
    if len(names) != k:
        raise InputError(f"There are {counted(len(names), 'name')} for {k} dimensions.")
    if isinstance(names, range):
        return names
    if not all(isinstance(name, str | numbers.Real) for name in names):
        raise InputError(f"names must be text or numbers, not {names!r:.60}.")
    return tuple(names)


def _numbers(values: Any, what: str) -> np.ndarray:
    if values is None:
        raise InputError(f"{what} must hold numbers, not None.")
    return as_numbers(values, what).astype(np.float64, copy=False)


def _broadcast(shapes: tuple, what: str) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(f"{what} do not broadcast: {', '.join(map(str, shapes))}.") from None


def _directions(columns: Any, k: int) -> np.ndarray | None:
    columns = _numbers(columns, "unbounded")
    columns = columns[:, None] if columns.ndim == 1 else columns
    if columns.shape[-2:-1] != (k,) or not np.isfinite(columns).all():
        raise InputError(f"unbounded needs finite directions as its columns, in {k} rows.")
    return columns if columns.any() else None
