"""The results for three-way tables: their diagnosis, and the triadditive fit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables.align import find_name
from .candidates import MEASURES
from .diagnosis import Diagnosis
from .records import frozen, plain
from .storage import Saved, storable
from .summary import MOST_LINES, Sheet, Summarised, cells, p_text

if TYPE_CHECKING:
    import pandas as pd

    from ..plot import Display

INNER = (
    "t[{k},{w}]",
    "u[{k}] + x[{k}] z[{w}]",
    "v[{w}] + x[{k}] z[{w}]",
    "x[{k}] z[{w}]",
    "u[{k}] + v[{w}]",
)
"""Models of the two crossed factors. Each is then added to the third's effects, or multiplied."""
_WITHIN = np.array(
    [[1, 0, 0, 0, 0], [1, 1, 0, 0, 0], [1, 0, 1, 0, 0], [1, 1, 1, 1, 0], [1, 1, 1, 1, 1]]
)


@storable
@dataclass(frozen=True, eq=False, repr=False)
class ThreeWay(Summarised, Saved):
    factors: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    diagnoses: tuple[Diagnosis, ...]
    along: str
    """The factor that the lattice sets against the other two."""
    alpha: float
    total: float
    loss: np.ndarray
    """(10,): of the `models`."""
    df: np.ndarray
    fits: np.ndarray
    """(10, i, j, k)"""
    slack: float
    notes: tuple[str, ...] = ()

    @property
    def crossings(self) -> dict[str, Diagnosis]:
        """By the factor in the columns. With two levels that has no diagnosis, and is left out."""
        names = (x for x, own in zip(self.factors, self.levels, strict=True) if len(own) > 2)
        return dict(zip(names, self.diagnoses, strict=True))

    @cached_property
    def models(self) -> tuple[str, ...]:
        (k, w), r = (x for x in self.factors if x != self.along), self.along
        inner = [x.format(k=k, w=w) for x in INNER]
        scaled = [f"a[{r}] + b[{r}] " + (x if i == 0 else f"({x})") for i, x in enumerate(inner)]
        return *scaled, *(f"a[{r}] + {x}" for x in inner)

    @property
    def gof(self) -> np.ndarray:
        return frozen(1 - self.loss / self.total)

    @cached_property
    def _tests(self) -> tuple[np.ndarray, np.ndarray]:
        """F and p (10, 10) of each model against each that contains it, and otherwise NaN."""
        from scipy.special import fdtrc

        first = self.df[:, None] - self.df
        first = np.where(np.kron([[1, 0], [1, 1]], _WITHIN) * first > 0, first, np.nan)
        gain = np.maximum(self.loss[:, None] - self.loss - self.slack, 0)
        ratio = gain / first * self.df / np.maximum(self.loss, self.slack)
        return ratio, fdtrc(first, self.df, ratio)

    @cached_property
    def chosen(self) -> int:
        rejected = (self._tests[1] < self.alpha).any(axis=1)
        return int(np.lexsort((self.loss, -self.df, rejected))[0])

    @property
    def model(self) -> str:
        """The simplest that is not rejected against any model that contains it.

        It is "none" if the crossing rejects even the most general one.
        """
        own = self.crossings.get(self.along)
        is_rejected = own is not None and own.model in ("none", "rows regression")
        return "none" if is_rejected else self.models[self.chosen]

    @property
    def fitted(self) -> np.ndarray:
        return self.fits[self.chosen]

    @property
    def _table(self) -> np.ndarray:
        return np.column_stack([self.loss, self.df, self.gof, *(x[:, 0] for x in self._tests)])

    def to_frame(self) -> pd.DataFrame:
        """The lattice. F and p are against its first, most general model."""
        import pandas as pd

        return pd.DataFrame(self._table, pd.Index(self.models, name="model"), MEASURES)

    def to_dict(self) -> dict[str, Any]:
        found = {"model": self.model, "along": self.along, "models": list(self.models)}
        crossings = {name: x.to_dict() for name, x in self.crossings.items()}
        measures = dict(zip(MEASURES, plain(self._table.T), strict=True))
        return found | measures | {"crossings": crossings}

    def sheet(self) -> Sheet:
        crossings = [["In the columns", "Model", "Rows' collinearity", "Columns'", "Angle"]]
        for name, x in self.crossings.items():
            numbers = cells([x.row_collinearity, x.column_collinearity], ".4f")
            crossings.append([name, x.model, *numbers, f"{x.angle:.1f}"])
        rows = [["Model", "Residual SS", "df", "Fit", "F", "p", ""]]
        for name, (loss, df, gof, f, p) in zip(self.models, self._table, strict=True):
            numbers = [f"{loss:.5g}", f"{df:,.0f}", f"{gof:z.4f}", *cells([f]), p_text(p)]
            rows.append([name, *numbers, "chosen" * (name == self.model)])
        size = " x ".join(f"{len(x):,} {k}" for k, x in zip(self.factors, self.levels, strict=True))
        remark = (
            "F is against the first model. The chosen one is the simplest that no model "
            f"containing it rejects at level {self.alpha:g}."
        )
        return Sheet(f"Diagnosis of {size}: {self.model}", [crossings, rows], [remark, *self.notes])

    def plot(self, columns: str | None = None, join: str | None = None, ax: Any = None) -> Display:
        """Draw all crossings, or the one with a factor in its `columns`, with the markers of each
        level of the factor `join` joined."""
        from .. import plot

        name = None if columns is None else find_name(self.crossings, columns, "factor")
        return plot.crossings(self, name, join, ax)

    def plot_lattice(self, ax: Any = None) -> Display:
        """Draw the models, linked to those that they contain, with their goodness of fit."""
        from .. import plot

        return plot.lattice(self, ax)


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Triadditive(Summarised, Saved):
    factors: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    sizes: np.ndarray
    """(rank,): each term's root sum of squares, decreasing."""
    vectors: tuple[np.ndarray, ...]
    """(levels, rank) for each factor, of unit length."""
    center: str
    offsets: np.ndarray
    """What centring took out."""
    total: float
    """The sum of squares after that."""
    loss: float
    converged: bool
    notes: tuple[str, ...] = ()

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def gof(self) -> float:
        return 1 - self.loss / self.total

    @property
    def markers(self) -> list[np.ndarray]:
        """The `vectors` with the `sizes` shared out, so that all have the same mean square."""
        counts = np.array([len(x) for x in self.levels])
        units = np.sqrt(counts / counts.prod() ** (1 / 3))
        return [x * np.cbrt(self.sizes) * unit for x, unit in zip(self.vectors, units, strict=True)]

    @property
    def fitted(self) -> np.ndarray:
        return self.offsets + np.einsum("r,ir,jr,kr->ijk", self.sizes, *self.vectors)

    def to_dict(self) -> dict[str, Any]:
        each = zip(self.factors, self.levels, self.vectors, strict=True)
        factors = {name: {"levels": list(levels), "vectors": plain(x)} for name, levels, x in each}
        found = {x: getattr(self, x) for x in ("gof", "loss", "converged", "center")}
        return found | {"sizes": plain(self.sizes), "factors": factors}

    def sheet(self) -> Sheet:
        head, tables = [f"Term {i + 1}" for i in range(self.rank)], []
        for name, levels, own in zip(self.factors, self.levels, self.vectors, strict=True):
            rows = [
                [x, *cells(values, ".3f")]
                for x, values in zip(levels[:MOST_LINES], own, strict=False)
            ]
            tables.append([[name, *head], *rows])
        heading = f"Triadditive fit of rank {self.rank}, centring {self.center}: fit {self.gof:.6f}"
        return Sheet(
            heading, [[["", *head], ["Size", *cells(self.sizes, ".5g")]], *tables], self.notes
        )

    def plot(self, cell: Any = None, view: tuple[float, float] = (22, 32)) -> Display:
        """Draw Gower's triplot, with the tetrahedra of one `cell`, given by its three levels."""
        from .. import plot

        return plot.triplot(self, cell, view)

    def plot_flat(self, points: str | None = None, ax: Any = None, dims: Any = (0, 1)) -> Display:
        """Draw one factor as `points`, with an arrow for each pair of the others' levels."""
        from .. import plot

        return plot.flat_triplot(self, points, ax, dims)
