"""Displays of a square matrix with one set of markers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables import InputError, Names, Table
from ..tables.align import dimensions_of
from ..tables.errors import counted
from .records import frozen, plain, plain_values
from .storage import Saved, storable
from .summary import MOST_LINES, Sheet, Summarised, cells

if TYPE_CHECKING:
    import pandas as pd

    from ..plot import Display


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Symmetric(Summarised, Saved):
    names: Names
    eigenvalues: np.ndarray
    """(rank,): with their signs, by decreasing size."""
    vectors: np.ndarray
    total: float
    center: str
    offsets: np.ndarray
    """(n,): centring took offsets_i + offsets_j from each cell."""
    following: float
    """The size of the first eigenvalue that is left out."""

    @property
    def imaginary(self) -> np.ndarray:
        """(rank,): the axes whose products count negatively."""
        return self.eigenvalues < 0

    @property
    def explained(self) -> np.ndarray:
        """Shares of the sum of squares."""
        return frozen(self.eigenvalues**2 / self.total)

    @property
    def gof(self) -> float:
        return float(self.explained.sum())

    @property
    def markers(self) -> np.ndarray:
        """(n, rank)"""
        return frozen(self.vectors * np.sqrt(abs(self.eigenvalues)))

    def reconstruct(self) -> np.ndarray:
        products = self.vectors * self.eigenvalues @ self.vectors.T
        return products + self.offsets + self.offsets[:, None]

    def cautions(self, dims: Any) -> list[str]:
        sizes = np.r_[abs(self.eigenvalues), self.following]
        close = np.flatnonzero(sizes[1:] > 0.975 * sizes[:-1])
        return [
            f"Axes {i + 1} and {i + 2} are of nearly the same size, so either could be shown."
            for i in close
            if (i in dims) != (i + 1 in dims)
        ]

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        names = [f"Dim{i + 1}{'i' * bool(x)}" for i, x in enumerate(self.imaginary)]
        return pd.DataFrame(self.markers, pd.Index(self.names), names)

    def to_dict(self) -> dict[str, Any]:
        names = "eigenvalues", "explained", "imaginary", "markers"
        return {"names": list(self.names)} | plain_values(self, *names)

    def sheet(self) -> Sheet:
        rows = [["Axis", "Eigenvalue", "Kind", "Explained", "Cumulative"]]
        for i, value in enumerate(self.eigenvalues[:MOST_LINES]):
            shares = cells([self.explained[i], self.explained[: i + 1].sum()], ".1%")
            rows.append([str(i + 1), f"{value:.6g}", "imaginary" if value < 0 else "real", *shares])
        about = {"none": "", "grand": ", about its mean", "both": ", doubly centred"}[self.center]
        heading = f"Symmetric matrix of {counted(len(self.names), 'object')}{about}"
        return Sheet(heading, [rows], self.cautions(range(len(self.eigenvalues))))

    def plot(self, ax: Any = None, dims: Any = None, **options: Any) -> Display:
        """Draw the markers. `jbiplot.plot.symmetric_markers` has the options."""
        from .. import plot

        return plot.symmetric_markers(self, ax, dims, **options)


@dataclass(frozen=True, eq=False, repr=False)
class Planes(Summarised, Saved):
    """Of an asymmetric matrix O = S + A. Each plane of markers can be turned freely."""

    names: Names
    values: np.ndarray
    vectors: np.ndarray
    """(n, planes), complex: Gower's u + iv, or the Hermitian matrix's eigenvectors x + iy."""
    symmetric_squares: float
    skew_squares: float
    source: Table | None = field(default=None, metadata={"stored": False})

    @property
    def asymmetry(self) -> float:
        """A's share of the sum of squares."""
        return self.skew_squares / (self.skew_squares + self.symmetric_squares)

    @property
    def symmetric_part(self) -> np.ndarray:
        return (self._cells + self._cells.T) / 2

    @property
    def skew_part(self) -> np.ndarray:
        return np.nan_to_num((self._cells - self._cells.T) / 2)

    @property
    def _cells(self) -> np.ndarray:
        if self.source is None:
            raise InputError("This result was saved without its matrix.")
        return np.asarray(self.source.cells, float)

    @property
    def explained(self) -> np.ndarray:
        raise NotImplementedError

    def markers(self, plane: int = 0) -> np.ndarray:
        """(n, 2): twice the anticlockwise area of j, k and the origin is its part of a_jk."""
        raise NotImplementedError

    def _plane(self, plane: int) -> tuple[np.ndarray, float]:
        (i,) = dimensions_of([plane], range(len(self.values)))
        return self.vectors[:, i], self.values[i]

    def distances(self, plane: int = 0) -> np.ndarray:
        """(n, n): Saito's, between the points of the plane's unit vectors."""
        z = self._plane(plane)[0]
        return abs(z[:, None] - z)

    def _weighted_distances(self, weights: np.ndarray) -> np.ndarray:
        return sum(x * np.square(self.distances(i)) for i, x in enumerate(weights))  # type: ignore[return-value]

    def to_frame(self, plane: int = 0) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.markers(plane), pd.Index(self.names), ["x", "y"])

    def _as_dict(self, name: str) -> dict[str, Any]:
        found = {x: getattr(self, x) for x in ("symmetric_squares", "skew_squares", "asymmetry")}
        found |= {
            "names": list(self.names),
            name: plain(self.values),
            "explained": plain(self.explained),
        }
        return found | {"markers": [plain(self.markers(i)) for i in range(len(self.values))]}

    def _sheet(self, title: str, name: str) -> Sheet:
        rows = [["Plane", name, "Explained", "Cumulative"]]
        for i, value in enumerate(self.values[:MOST_LINES]):
            shares = cells([self.explained[i], self.explained[: i + 1].sum()], ".1%")
            rows.append([str(i + 1), f"{value:.6g}", *shares])
        remark = (
            f"Sums of squares: symmetric part {self.symmetric_squares:.7g}, skew part "
            f"{self.skew_squares:.7g} ({100 * self.asymmetry:.3g}%)."
        )
        return Sheet(f"{title} of {counted(len(self.names), 'object')}", [rows], [remark])

    def plot(self, ax: Any = None, plane: int = 0, **options: Any) -> Display:
        """Draw one plane. `jbiplot.plot.asymmetry_plane` has the options."""
        from .. import plot

        return plot.asymmetry_plane(self, ax, plane, **options)


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Skew(Planes):
    """Gower's analysis of A."""

    @property
    def singular_values(self) -> np.ndarray:
        """One for each plane."""
        return self.values

    @property
    def explained(self) -> np.ndarray:
        """Shares of A's sum of squares."""
        return frozen(2 * self.values**2 / self.skew_squares)

    def markers(self, plane: int = 0) -> np.ndarray:
        z, value = self._plane(plane)
        return np.column_stack([z.real, z.imag]) * np.sqrt(value)

    def reconstruct(self) -> np.ndarray:
        """The planes' fit to A."""
        return (self.vectors.conj() * self.values @ self.vectors.T).imag

    def saito(self) -> np.ndarray:
        """Their part of c_jk, the squared distance between rows j and k of A."""
        return self._weighted_distances(self.values**2)

    def to_dict(self) -> dict[str, Any]:
        return self._as_dict("singular_values")

    def sheet(self) -> Sheet:
        return self._sheet("Skew part", "Singular value")


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Hermitian(Planes):
    """Escoufier and Grorud's analysis of S + iA."""

    @property
    def eigenvalues(self) -> np.ndarray:
        """With their signs, by decreasing size."""
        return self.values

    @property
    def explained(self) -> np.ndarray:
        """Shares of O's sum of squares."""
        return frozen(self.values**2 / (self.symmetric_squares + self.skew_squares))

    def markers(self, plane: int = 0) -> np.ndarray:
        """Their inner products are the plane's part of s_jk, times the eigenvalue's sign."""
        z, value = self._plane(plane)
        return np.column_stack([z.real, -np.sign(value) * z.imag]) * np.sqrt(abs(value))

    def reconstruct(self) -> np.ndarray:
        """The planes' fit to O."""
        fit = self.vectors * self.values @ self.vectors.conj().T
        return fit.real + fit.imag

    def saito(self) -> np.ndarray:
        """Their part of p_jk = o_jj + o_kk - o_jk - o_kj."""
        return self._weighted_distances(self.values)

    def to_dict(self) -> dict[str, Any]:
        return self._as_dict("eigenvalues")

    def sheet(self) -> Sheet:
        return self._sheet("Hermitian form", "Eigenvalue")
