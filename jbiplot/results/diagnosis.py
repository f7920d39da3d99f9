"""The diagnosis of a two-way table."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..engine import axis_signs
from ..engine.twoway import MODELS
from ..tables import InputError, Names, Table
from ..tables.errors import counted
from .biplot import Biplot
from .candidates import FORMULAS, MEASURES, Candidate
from .evidence import NONE, Evidence
from .members import Members
from .records import divide, frozen, map_arrays, plain_values
from .storage import Saved, storable
from .summary import Sheet, Summarised, cells, p_text

if TYPE_CHECKING:
    import pandas as pd

    from ..plot import Display

_OF_TABLE = "row_collinearity", "column_collinearity", "angle", "gof", "noise"


class Line(NamedTuple):
    """The least-squares line through markers."""

    center: np.ndarray
    direction: np.ndarray
    collinearity: Any
    """Its share of their spread: from 1/2 for a round cloud to 1."""

    @classmethod
    def through(cls, markers: np.ndarray) -> Line:
        center = markers.mean(axis=-2)
        spread = markers - center[..., None, :]
        values, axes = np.linalg.eigh(spread.mT @ spread)
        is_point = values[..., 1] <= 1e-20 * np.square(center).sum(axis=-1)
        share = np.where(is_point, 1, divide(values[..., 1], values.sum(axis=-1)))
        return cls(center, (axes * axis_signs(axes))[..., 1], frozen(np.minimum(share, 1)[...]))


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Members, Summarised, Saved):
    """The result of `jb.diagnose`: the fits of five simple models, and the `model` to choose.

    Of a stack, it has a leading axis on everything, and `found[i]` is that of one table.
    """

    evidence: Evidence
    biplot: Biplot
    """Of the table about its mean, with three axes. The chosen model fills any gaps."""
    offsets: np.ndarray
    rows: np.ndarray
    """(..., 5, 2, n): each model's fit is its offset plus rows' columns."""
    columns: np.ndarray
    settled: np.ndarray
    notes: tuple[str, ...] = ()
    source: Table | None = field(default=None, metadata={"stored": False})

    @cached_property
    def model(self) -> Any:
        """The name of the simplest model that the data support, or "none"."""
        return frozen(np.array([*MODELS, NONE])[self.evidence.chosen, ...])

    @cached_property
    def fits(self) -> dict[str, Candidate]:
        return {name: Candidate(self, name) for name in MODELS}

    @property
    def fit(self) -> Candidate:
        """That of the `model`."""
        if self.is_stack or self.model == NONE:
            raise InputError("There is no one chosen model. Take one by name from .fits.")
        return self.fits[self.model]

    @property
    def is_stack(self) -> bool:
        return self.offsets.ndim == 2

    @property
    def row_names(self) -> Names:
        return self.biplot.row_names

    @property
    def column_names(self) -> Names:
        return self.biplot.column_names

    @property
    def table(self) -> Table:
        if self.source is None:
            raise InputError(
                "This diagnosis was saved without its table. Subtract .fitted from it."
            )
        return self.source

    @property
    def noise(self) -> Any:
        """The standard deviation that the rank-2 fit leaves."""
        return frozen(np.sqrt(self.evidence.plane / self.evidence.error_df)[...])

    @property
    def gof(self) -> Any:
        """Of the rank-2 fit."""
        return frozen((1 - self.evidence.plane / self.evidence.left[..., 0])[...])

    @cached_property
    def lines(self) -> tuple[Line, Line]:
        """Through the row markers and through the column markers, in the "sqrt" scaling."""
        rows, columns = self.biplot.markers("sqrt")
        return Line.through(rows[..., :2]), Line.through(columns[..., :2])

    @property
    def row_collinearity(self) -> Any:
        return self.lines[0].collinearity

    @property
    def column_collinearity(self) -> Any:
        return self.lines[1].collinearity

    @property
    def angle(self) -> Any:
        """Between the two lines, from 0 to 90 degrees."""
        (x, y), (s, t) = (np.moveaxis(line.direction, -1, 0) for line in self.lines)
        return frozen(np.degrees(np.arctan2(abs(x * t - y * s), abs(x * s + y * t)))[...])

    def to_frame(self) -> pd.DataFrame:
        """A row for each candidate; of a stack, one for each table."""
        import pandas as pd

        if self.is_stack:
            return pd.DataFrame({name: getattr(self, name) for name in ("model", *_OF_TABLE)})
        rows = [[getattr(fit, name) for name in MEASURES] for fit in self.fits.values()]
        return pd.DataFrame(rows, pd.Index(MODELS, name="model"), MEASURES)

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": np.asarray(self.model).tolist(),
            **plain_values(self, *_OF_TABLE),
            "row_names": list(self.row_names),
            "column_names": list(self.column_names),
            "fits": {name: fit.to_dict() for name, fit in self.fits.items()},
        }

    @property
    def verdict(self) -> str:
        """The model of one table, or why there is none."""
        if self.is_stack:
            raise InputError("A verdict is on one table of the stack, such as found[0].")
        if self.model != NONE:
            return f"{self.model}, y = {FORMULAS[self.model]}"
        if self.evidence.is_noise:
            return "none, as nothing stands out from the noise"
        if self.evidence.is_beyond_plane:
            return "none, as the table has structure beyond the biplot's plane"
        return "none, as the rank-2 fit is better than all five"

    def sheet(self) -> Sheet:
        own, size = self.evidence, f"{len(self.row_names):,} x {len(self.column_names):,}"
        if self.is_stack:
            counts = np.bincount(own.chosen, minlength=6)
            rows = [[x, f"{count:,}"] for x, count in zip((*MODELS, NONE), counts, strict=True)]
            heading = f"Diagnoses of {counted(len(self), 'table')}, each {size}"
            return Sheet(heading, [[["Model", "Tables"], *rows]], self.notes)
        rows = [["Model", "Residual SS", "df", "Fit", "F", "p", ""]]
        for name, fit in self.fits.items():
            mark = "chosen" if name == self.model else "rejected" * int(fit.p_value < own.alpha)
            numbers = f"{fit.loss:.5g}", f"{fit.df:,}", f"{fit.gof:z.6f}", *cells([fit.F])
            rows.append([name, *numbers, p_text(fit.p_value), mark])
        plane = f"{own.plane:.5g}", f"{own.error_df:,}", f"{self.gof:.6f}"
        rows.append(["rank 2", *plane, "", "", ""])
        remarks = [
            f"Collinearity: rows {self.row_collinearity:.4f}, columns "
            f"{self.column_collinearity:.4f}; their lines meet at {self.angle:.1f} degrees.",
            f"Models are tested against the rank-2 fit at level {own.alpha:g}; its noise has SD "
            f"{self.noise:.3g}.",
        ]
        if own.third_axis and self.model != NONE:
            remarks.append("A little structure remains: see jb.residual_biplot.")
        heading = f"Diagnosis of a {size} table: {self.verdict}"
        return Sheet(heading, [rows], [*remarks, *self.notes])

    def plot(self, ax: Any = None, **options: Any) -> Display:
        """Draw the biplot with its lines. `jbiplot.plot.diagnostic_biplot` has the options."""
        from .. import plot

        return plot.diagnostic_biplot(self, ax, **options)

    def __len__(self) -> int:
        return len(self.biplot)

    def __getitem__(self, index: Any) -> Diagnosis:
        i = self._selection(index)
        return replace(
            self,
            evidence=map_arrays(lambda array: array[i, ...], self.evidence),
            biplot=self.biplot[i],
            offsets=self.offsets[i],
            rows=self.rows[i],
            columns=self.columns[i],
            settled=self.settled[i],
            source=self.source and self.source.member(i),
        )
