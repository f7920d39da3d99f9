"""Ellipsoids of any dimension: proper, flat or unbounded, and many at once."""

from __future__ import annotations

import math
from collections.abc import Iterator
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
from ..tables.table import pick
from . import storage
from .records import divide, per_table

if TYPE_CHECKING:
    from ..plot import Display, Page

_EPS = float(np.finfo(float).eps)
_INDEFINITE = "An ellipsoid's matrix must be positive semi-definite, and this is not."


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
class Ellipsoid(storage.Saved):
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
        center, matrix, radius = (
            _numbers(getattr(self, name), name) for name in ("center", "matrix", "radius")
        )
        k = center.shape[-1] if center.ndim else 0
        if not k or matrix.shape[-2:] != (k, k):
            raise InputError(
                f"An ellipsoid needs a center (..., k) and a matrix (..., k, k), but their shapes "
                f"are {center.shape} and {matrix.shape}."
            )
        if not np.isfinite(matrix).all() or not (
            np.isfinite(center).all() or np.isnan(radius).any()
        ):
            raise InputError("An ellipsoid's center and matrix must be finite; see unbounded=.")
        if (matrix.diagonal(axis1=-2, axis2=-1) < 0).any():
            raise InputError(_INDEFINITE)
        if (radius < 0).any() or np.isinf(radius).any():
            raise InputError(f"radius must be finite and not negative, not {self.radius!r}.")
        if self.names is not None and len(self.names) != k:
            raise InputError(f"There are {counted(len(self.names), 'name')} for {k} dimensions.")
        endless: Any = None if self.unbounded is None else _directions(self.unbounded, k)
        shapes = center.shape[:-1], matrix.shape[:-2], radius.shape, np.shape(endless)[:-2]
        many = _broadcast(shapes, "The leading axes of center, matrix and radius")
        checked = {
            "center": np.broadcast_to(center, (*many, k)),
            "matrix": np.broadcast_to(matrix, (*many, k, k)),
            "radius": np.broadcast_to(radius, many) if many else float(radius),
            "unbounded": None
            if endless is None
            else np.broadcast_to(endless, (*many, *endless.shape[-2:])),
            "names": self.names if isinstance(self.names, range | None) else tuple(self.names),
        }
        self.__dict__.update(checked)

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
        points, (units, values, vectors) = _numbers(points, "points"), self._balanced
        if points.ndim and points.shape[-1] != self.dimension:
            raise InputError(
                f"points needs {self.dimension} coordinates on its last axis, but its shape is "
                f"{points.shape}."
            )
        _broadcast((points.shape[:-1], self.center.shape[:-1]), "The points and the ellipsoids")
        if np.isinf(points).any():
            raise InputError("points must be finite.")
        moves = (points - self.center) / units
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
        units, values, vectors = self._balanced
        endless, spans = (values == np.inf)[..., None, :], units[..., None] * vectors
        root = spans * np.sqrt(np.where(endless, 0, values[..., None, :]))
        if endless.any():
            basis = np.linalg.qr(spans)[0] * endless
            root -= basis @ (basis.mT @ root)
            root += basis * (1e-100 + 2 * np.linalg.norm(root, axis=(-2, -1), keepdims=True))
        # With the largest rows first, the SVD keeps the digits of axes in much smaller units.
        order = np.argsort(-units, axis=-1)[..., None]
        left, lengths, _ = np.linalg.svd(np.take_along_axis(root, order, axis=-2))
        directions = np.take_along_axis(left, order.argsort(axis=-2), axis=-2)
        lengths = np.where(
            values == np.inf, np.inf, lengths * (values > 0) * per_table(self.radius)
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
            if (
                first.shape[-1:] != (self.dimension,)
                or not first.any()
                or np.isinf(self.squared_distances(self.center + first)).any()
            ):
                raise InputError("first must be a direction that is not 0, within the ellipsoid.")
            white = divide(((first / units)[..., None] * vectors).sum(axis=-2), np.sqrt(values))
            basis = np.concatenate([white[..., None], basis], axis=-1)
        turn, triangle = np.linalg.qr(basis)
        signs = np.where(triangle.diagonal(axis1=-2, axis2=-1) < 0, -1, 1)
        return (root @ turn).mT * signs[..., None] * per_table(self.radius, 2)

    def dual(self) -> Ellipsoid:
        """The same axes with reciprocal lengths: flat becomes unbounded, and unbounded flat."""
        units, values, vectors = self._balanced
        if (np.asarray(self.radius) == 0).any():
            raise InputError("An ellipsoid of radius 0 has no dual.")
        vectors = vectors * (abs(vectors) > 1e-13) / units[..., None]
        matrix = vectors * divide(1, values)[..., None, :] @ vectors.mT
        endless = None if values.all() else vectors * (values == 0)[..., None, :]
        return Ellipsoid(self.center, matrix, 1 / self.radius, endless, self.names)

    def image(self, linear: Any, shift: Any = 0, names: Any = None) -> Ellipsoid:
        """The points linear @ x + shift, for a matrix (..., m, k)."""
        linear = np.atleast_2d(_numbers(linear, "linear"))
        if linear.shape[-1] != self.dimension:
            raise InputError(
                f"linear needs {self.dimension} columns, but its shape is {linear.shape}."
            )
        center, shift = (linear @ self.center[..., None])[..., 0], _numbers(shift, "shift")
        _broadcast((center.shape, shift.shape), "The image and its shift")
        # What cancels to rounding is 0, or it would pass for a coordinate in small units.
        matrix, endless = linear @ self.matrix @ linear.mT, None
        most = abs(linear) @ np.sqrt(self.matrix.diagonal(axis1=-2, axis2=-1))[..., None]
        real = matrix.diagonal(axis1=-2, axis2=-1)[..., None] > 4 * _EPS * most**2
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
        (_, values, vectors), variances = self._balanced, self.matrix.diagonal(axis1=-2, axis2=-1)
        endless = (abs(vectors) * (values == np.inf)[..., None, :]).max(axis=-1) > 1e-11
        half = np.where(endless, np.inf, np.sqrt(variances) * per_table(self.radius))
        return Interval(self.center - half, self.center + half)

    def slice(self, dims: Any, at: Any = None) -> Ellipsoid:
        """Its section in `dims`, with the other coordinates `at` given values or at the centre."""
        chosen = self.positions(dims)
        section = self.resized(1).dual().shadow(chosen).dual().resized(self.radius)
        if at is None or len(chosen) == self.dimension:
            return section
        others, at = np.delete(np.arange(self.dimension), chosen), np.atleast_1d(_numbers(at, "at"))
        if at.shape[-1] != len(others):
            raise InputError(f"at needs a value for each of the {len(others)} other dimensions.")
        left = np.square(self.radius) - self.shadow(others).squared_distances(at)
        radius = np.sqrt(np.where(left < -1e-12 * np.square(self.radius), np.nan, abs(left)))

        # The nearest point with those coordinates, where moves along unbounded directions are free.
        units, values, vectors = self._balanced
        finite = vectors * np.where(values < np.inf, values, 0)[..., None, :] @ vectors.mT
        reach = np.concatenate(
            [finite[..., others], vectors * (values == np.inf)[..., None, :]], -1
        )
        system = np.zeros((*reach.shape[:-2], reach.shape[-1], reach.shape[-1]))
        system[..., : len(others), :] = system.mT[..., : len(others), :] = reach[..., others, :]
        solve = reach[..., chosen, :] @ np.linalg.pinv(system, 1e-13)[..., : len(others)]
        moves = solve @ ((at - self.center[..., others]) / units[..., others])[..., None]
        center = section.center + moves[..., 0] * units[..., chosen]
        return Ellipsoid(center, section.matrix, radius, section.unbounded, section.names)

    def boundary(self, count: int = 181) -> np.ndarray:
        """(..., count, 2), a closed outline; in three dimensions, a grid (..., count, count, 3)."""
        if self.dimension not in (2, 3) or self.unbounded is not None:
            raise InputError(
                "Only a bounded ellipsoid in 2 or 3 dimensions has an outline. Take a shadow or a "
                "slice of this one."
            )
        angles = np.linspace(0, 2 * np.pi, whole_number(count, "count", 2)) % (2 * np.pi)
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
    def _balanced(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each coordinate's unit, and the eigenpairs in those units, which lose no small axis."""
        diagonal = self.matrix.diagonal(axis1=-2, axis2=-1)
        units = np.sqrt(np.where(diagonal > 0, diagonal, 1))
        endless = self.unbounded
        if endless is not None:
            # A coordinate that the matrix says nothing of takes its unit from these directions.
            known = (abs(endless) * (diagonal > 0)[..., None] / units[..., None]).max(axis=-2)
            endless = divide(
                endless, np.where(known > 0, known, abs(endless).max(axis=-2))[..., None, :]
            )
            reach = abs(endless).max(axis=-1)
            units = np.where((diagonal == 0) & (reach > 0), reach, units)
            basis, sizes, _ = np.linalg.svd(endless / units[..., None], full_matrices=False)
            basis *= (sizes > 1e-11 * sizes[..., :1])[..., None, :]
            endless = basis @ basis.mT
        return units, *_eigen(self.matrix / units[..., None] / units[..., None, :], endless)

    def __len__(self) -> int:
        if self.center.ndim == 1:
            raise TypeError("This is one ellipsoid, not many.")
        return len(self.center)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Ellipsoid]:
        return (self[i] for i in range(len(self)))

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


def _numbers(values: Any, what: str) -> np.ndarray:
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


def _eigen(matrix: np.ndarray, endless: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Of a matrix with a diagonal up to 1: eigenvalues, decreasing from inf, and their columns.

    `endless` is the projector onto the directions that get inf.
    """
    k = matrix.shape[-1]
    if abs(matrix - matrix.mT).max(initial=0) > 1e-7:
        raise InputError("An ellipsoid's matrix must be symmetric.")
    if endless is not None:
        rest = np.eye(k) - endless
        matrix = rest @ matrix @ rest + 2 * k * endless
    values, vectors = np.linalg.eigh(matrix)
    if (values < -1e-7 * k).any():
        raise InputError(_INDEFINITE)
    values = np.where(values > 32 * k * _EPS, values, 0)
    return np.where(values > 1.5 * k, np.inf, values)[..., ::-1], vectors[..., ::-1]
