"""The numbers that a biplot is made of: its factors, their shares and their markers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..engine import variance_divisor
from ..tables import InputError, Names
from ..tables.arguments import flag, is_number
from ..transforms import Standardization
from .parts import Points, Spectrum, Weighting
from .records import divide, frozen, per_table
from .scaling import Scaling, gower_lambda, parse_scaling
from .words import WORDS, Words


@dataclass(frozen=True, eq=False, repr=False)
class Approximation:
    """A table as scores @ loadings.T, after its `transform`. A stack adds a leading axis."""

    method: str
    default_scaling: str
    transform: Standardization
    spectrum: Spectrum
    rows: Points
    columns: Points
    row_weights: np.ndarray | None = None
    weighting: Weighting | None = None
    supplementary_rows: Points | None = None
    supplementary_columns: Points | None = None
    rows_aside: tuple[int, ...] = ()
    """Where supplementary rows stood in the table that was given."""
    rotation: np.ndarray | None = None
    """(rank, rank): turns the principal axes into the ones that are reported."""
    rotation_name: str = ""
    notes: tuple[str, ...] = ()
    coding: Any = None
    """What the method made of the data before its `transform`."""
    column_weights: np.ndarray | None = None
    """(p,): the masses under which the loadings are orthonormal. Rows then have masses too."""
    projector: np.ndarray | None = None
    """(p, rank): turns transformed rows into scores, if the loadings do not."""

    @property
    def singular_values(self) -> np.ndarray:
        """(rank,): of the transformed table. A rotation leaves them as they are."""
        return self.spectrum.singular_values

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        """(rank,): the variance of the scores on each axis."""
        return frozen(self._axis_squares / per_table(self.divisor))

    @cached_property
    def explained(self) -> np.ndarray:
        """(rank,): each axis's share of the whole transformed table's sum of squares."""
        return frozen(self.share_of(self._axis_squares))

    @cached_property
    def scores(self) -> np.ndarray:
        """(n, rank): the rows in principal coordinates."""
        return frozen(self.turned(self.rows.coordinates))

    @cached_property
    def loadings(self) -> np.ndarray:
        """(p, rank): the columns in standard coordinates; for PCA, orthonormal."""
        return frozen(self.turned(self.columns.coordinates))

    @property
    def words(self) -> Words:
        return WORDS[self.method]

    @property
    def root_weights(self) -> Any:
        """(p, 1) or 1"""
        return 1 if self.column_weights is None else np.sqrt(self.column_weights)[..., None]

    @property
    def axes(self) -> np.ndarray:
        """(p, rank): the unrotated loadings of the transformed table itself."""
        coordinates = self.columns.coordinates
        return coordinates if self.column_weights is None else coordinates * self.root_weights

    @property
    def projection(self) -> np.ndarray:
        """(p, rank): what turns transformed rows into unrotated scores."""
        return self.axes if self.projector is None else self.projector

    @property
    def projected_rows(self) -> np.ndarray:
        """Where the `projection` puts the fitted rows."""
        return self.rows.coordinates

    @property
    def total(self) -> Any:
        """The sum of squares of which the axes have shares: for CA, the total inertia."""
        return frozen(self.columns.squares.sum(axis=-1)[...])

    @property
    def row_names(self) -> Names:
        return self.rows.names

    @property
    def column_names(self) -> Names:
        return self.columns.names

    @property
    def loss(self) -> Any:
        """The weighted residual sum of squares, in the transformed table's units."""
        return self.spectrum.loss

    @property
    def converged(self) -> Any:
        """False only for a weighted fit with a given `penalty`; other failures raise an error."""
        return self._weighted("converged", True)

    @property
    def iterations(self) -> Any:
        """The sweeps and Newton steps of a weighted fit's best start; 0 for an SVD."""
        return self._weighted("iterations", 0)

    @property
    def penalty(self) -> Any:
        """The relative weight with which gaps were drawn towards the means."""
        return self._weighted("penalty", 0.0)

    @property
    def robust_weights(self) -> np.ndarray | None:
        """(n, p): the weights between 0 and 1 that a robust fit gave its cells."""
        return None if self.weighting is None else self.weighting.robust_cells

    @property
    def robust_row_weights(self) -> np.ndarray | None:
        """(n,): those that it gave whole rows. They are part of `row_weights`."""
        return None if self.weighting is None else self.weighting.robust_rows

    def _weighted(self, name: str, otherwise: Any) -> Any:
        if self.weighting is None:
            return frozen(np.full(self.singular_values.shape[:-1], otherwise))
        return getattr(self.weighting, name)

    @property
    def rank(self) -> int:
        return self.singular_values.shape[-1]

    @property
    def is_stack(self) -> bool:
        return self.singular_values.ndim == 2

    @cached_property
    def active_rows(self) -> Any:
        """The number of rows with a positive weight."""
        if self.row_weights is None:
            return len(self.row_names)
        return np.count_nonzero(self.row_weights, axis=-1)

    @cached_property
    def divisor(self) -> Any:
        """Turns sums of squares into variances: n - 1, times the mean row weight.

        Masses are their own divisor.
        """
        weights = self.row_weights
        if weights is not None and self.column_weights is not None:
            return weights.sum(-1)
        mass = self.active_rows if weights is None else weights.sum(-1)
        return variance_divisor(mass, self.active_rows)

    @property
    def _axis_squares(self) -> np.ndarray:
        squares = np.square(self.singular_values)
        return squares if self.rotation is None else (squares[..., None] * self.rotation**2).sum(-2)

    def share_of(self, squares: np.ndarray) -> np.ndarray:
        """Axes' sums of squares (..., k) as shares of the total.

        A weighted fit's axes are not orthogonal under its weights, so they divide its whole share.
        """
        total = per_table(self.total)
        if self.weighting is None:
            return divide(squares, total)
        held = np.clip(divide(total - per_table(self.loss), total), 0, 1)
        return held * divide(squares, np.square(self.singular_values).sum(axis=-1, keepdims=True))

    def turned(self, coordinates: np.ndarray) -> np.ndarray:
        """Coordinates on the principal axes, carried over to the reported ones."""
        return coordinates if self.rotation is None else coordinates @ self.rotation

    def scaling_of(self, scaling: Any) -> Scaling:
        """The one that is named, or for None the fit's own."""
        return parse_scaling(self.default_scaling if scaling is None else scaling)

    def marker_maps(self, scaling: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Matrices (rank, rank) that turn the `coordinates` of rows and columns into markers."""
        chosen = self.scaling_of(scaling)
        rows, columns = chosen.factors(self.singular_values, self.spectrum.null, self.divisor)
        axes = np.eye(self.rank) if self.rotation is None else self.rotation
        return rows[..., None] * axes, columns[..., None] * axes

    def markers(
        self, scaling: Any = None, *, balance: Any = None, supplementary: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Row markers (n, rank) and column markers (p, rank).

        `scaling` is "form", "covariance", "sqrt", "principal" or (alpha, beta), for rows U S^alpha
        and columns V S^beta; `ca` has more. `balance` is Gower's lambda, which multiplies the rows
        and divides the columns: a number, or "gower" for equal mean squared lengths. With
        `supplementary`, the markers are those of the supplementary rows and columns.
        """
        row_map, column_map = self.marker_maps(scaling)
        if isinstance(balance, str) and balance == "gower":
            balance = per_table(gower_lambda(*self.markers(scaling)), 2)
        elif balance is None:
            balance = 1
        elif not is_number(balance) or not 1e-150 <= balance <= 1e150:
            raise InputError(
                f"balance must be 'gower' or a number from 1e-150 to 1e150, not {balance!r}."
            )
        rows, columns = self.rows.coordinates, self.columns.coordinates
        if flag(supplementary, "supplementary"):
            extra = self.supplementary_rows, self.supplementary_columns
            rows, columns = (rows[..., :0, :] if x is None else x.coordinates for x in extra)
        by_row, by_column = self.mass_factors(scaling, supplementary)
        rows, columns = rows @ (row_map * balance), columns @ (column_map / balance)
        return rows * by_row, columns * by_column

    def mass_factors(self, scaling: Any, supplementary: bool = False) -> tuple[Any, Any]:
        """(n, 1) and (p, 1), or 1 for a scaling without masses."""
        chosen = self.scaling_of(scaling)
        if not any(chosen.masses):
            return 1, 1
        if self.column_weights is None or self.row_weights is None or supplementary:
            lacking = "supplementary points have" if supplementary else f"{self.words.title} has"
            raise InputError(f"The {chosen.name!r} scaling needs masses, and {lacking} none.")
        return np.sqrt(self.row_weights)[..., None] if chosen.masses[0] else 1, self.root_weights

    def reconstruct(self) -> np.ndarray:
        """(n, p): the fitted table in the data's own units."""
        return self.decoded(self.transform.invert(self.rows.coordinates @ self.axes.mT))

    def decoded(self, cells: np.ndarray) -> np.ndarray:
        return cells if self.coding is None else self.coding.decode(cells)
