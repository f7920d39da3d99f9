"""An ellipsoid that summarises the rows of a table."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables import InputError, Table
from ..tables.arguments import probability
from .ellipsoid import Ellipsoid
from .radii import chi_squared
from .records import frozen
from .storage import storable

if TYPE_CHECKING:
    from ..plot import Display

OUTLYING = 0.975


@storable
@dataclass(frozen=True, eq=False, repr=False)
class DataEllipsoid(Ellipsoid):
    """The means (`center`) and covariances (`matrix`) of a table, as an ellipsoid.

    A stack has one for each table, and groups one for each of the `group_names`. It refers to the
    table without copying it, and is saved without it.
    """

    level: float = 0.95
    counts: Any = None
    """(...): the rows behind each."""
    support: np.ndarray | None = None
    """(..., n), if robust: the rows whose covariance has the least determinant."""
    kept: np.ndarray | None = None
    """(..., n), if robust: the rows that are near those, and give the estimates."""
    group_names: tuple[str, ...] = ()
    codes: np.ndarray | None = None
    """(n,): each row's group, or -1."""
    table: Table | None = field(default=None, metadata={"stored": False})

    @property
    def robust(self) -> bool:
        return self.support is not None

    @property
    def rows(self) -> Table:
        if self.table is None:
            raise InputError("A loaded ellipsoid holds no data. Use squared_distances(points).")
        return self.table

    @cached_property
    def distances(self) -> np.ndarray:
        """(..., n): each row's Mahalanobis distance from its own ellipsoid's centre."""
        table = self.rows
        squares = np.full(table.shape[:-1], np.nan)
        for start, chunk in table.chunks():
            part = slice(start, start + len(chunk))
            if table.is_stack:
                squares[part] = self[part].squared_distances(chunk.swapaxes(0, 1)).T
            elif self.codes is None:
                squares[part] = self.squared_distances(chunk)
            else:
                for code, own in enumerate(self):
                    members = self.codes[part] == code
                    squares[part][members] = own.squared_distances(chunk[members])
        return frozen(np.sqrt(squares))

    def cutoff(self, level: float = OUTLYING) -> Any:
        """The distance within which a normal population has `level` of its points."""
        return np.sqrt(chi_squared(probability(level, "level"), self.signature[..., 0]))

    def outliers(self, level: float = OUTLYING) -> np.ndarray:
        """(..., n): which rows lie beyond the `cutoff`."""
        cutoff = self.cutoff(level)
        return self.distances > (cutoff[..., None] if self.codes is None else cutoff[self.codes])

    def plot(self, ax: Any = None, dims: Any = None, **options: Any) -> Display:
        """Draw the rows and the ellipsoid in 2 or 3 `dims`; see `jbiplot.plot.cloud`."""
        from .. import plot

        return plot.cloud(self, ax, dims, **options)

    def pairs(self, dims: Any = None, **options: Any) -> Display:
        """Draw them for every pair of `dims`."""
        from .. import plot

        return plot.cloud_pairs(self, dims, **options)

    def plot_smallest(self, ax: Any = None, **options: Any) -> Display:
        """Draw them on the two smallest principal components, where hidden outliers show."""
        from .. import plot

        return plot.smallest_components(self, ax, **options)

    def plot_distances(self, ax: Any = None) -> Display:
        """Draw each row's distance against the cutoff."""
        from .. import plot

        return plot.row_distances(self, ax)
