"""The diagnosis of a two-way table."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..engine import axis_signs
from ..engine.twoway import MODELS
from ..tables import InputError, Names, Table
from ..tables.errors import counted
from .biplot import Biplot
from .evidence import NONE, Evidence
from .records import divide, frozen, plain
from .storage import Saved, storable
from .summary import Sheet, Summarised, cells, p_text

if TYPE_CHECKING:
    import pandas as pd

    from ..plot import Display

_PER_TABLE = "gaps", "loss", "left", "uncentred", "second", "slack"
FORMULAS = {
    "additive": "m + aᵢ + bⱼ",
    "multiplicative": "aᵢbⱼ",
    "concurrent": "m + aᵢbⱼ",
    "rows regression": "aᵢ + cᵢbⱼ",
    "columns regression": "bⱼ + aᵢdⱼ",
}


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


@dataclass(frozen=True, eq=False, repr=False)
class Candidate:
    """One model's least-squares fit."""

    diagnosis: Diagnosis
    model: str

    def _own(self, values: np.ndarray, axes: int = 0) -> Any:
        return frozen(np.take(values, MODELS.index(self.model), axis=-1 - axes)[...])

    @property
    def loss(self) -> Any:
        return self._own(self.diagnosis.evidence.loss)

    @property
    def df(self) -> Any:
        return self._own(self.diagnosis.evidence.df)

    @property
    def gof(self) -> Any:
        """1 - loss / the sum of squares about the mean."""
        return 1 - self.loss / self.diagnosis.evidence.left[..., 0]

    @property
    def F(self) -> Any:
        return self._own(self.diagnosis.evidence.tests[0])

    @property
    def p_value(self) -> Any:
        return self._own(self.diagnosis.evidence.tests[1])

    @property
    def converged(self) -> Any:
        return self._own(self.diagnosis.settled)

    @cached_property
    def _parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        own = self.diagnosis
        return (
            np.asarray(self._own(own.offsets))[..., None],
            self._own(own.rows, 2),
            self._own(own.columns, 2),
        )

    @property
    def fitted(self) -> np.ndarray:
        """(n, p), gaps included."""
        offset, rows, columns = self._parts
        return offset[..., None] + rows.mT @ columns

    @property
    def residuals(self) -> np.ndarray:
        return np.asarray(self.diagnosis.table.cells) - self.fitted

    @property
    def parameters(self) -> dict[str, Any]:
        """By name, as in the manual's table."""
        offset, rows, columns = self._parts
        means = [x.mean(axis=-1, keepdims=True) for x in (rows, columns)]
        mean = offset + (means[0] * means[1]).sum(axis=-2)
        a, b = (
            (x * other).sum(axis=-2) - (mean - offset)
            for x, other in zip((rows, columns), means[::-1], strict=True)
        )
        if self.model == "additive":
            found = {"mean": mean[..., 0], "rows": a, "columns": b}
        elif self.model == "multiplicative":
            unit = _typical(columns[..., 0, :])
            found = {"rows": rows[..., 0, :] * unit, "columns": columns[..., 0, :] / unit}
        elif self.model == "concurrent":
            found = _concurrent(
                mean,
                a,
                b,
                rows[..., 1, :] - means[0][..., 1, :],
                columns[..., 1, :] - means[1][..., 1, :],
            )
        else:
            own, other, level = (
                (rows, columns, a) if self.model == MODELS[3] else (columns, rows, b)
            )
            unit, scores = _typical(own[..., 1, :]), other[..., 1, :]
            scores = (scores - scores.mean(axis=-1, keepdims=True)) * unit
            found = {"intercepts": mean + level, "slopes": own[..., 1, :] / unit, "scores": scores}
        return {name: frozen(x) for name, x in found.items()}

    def __repr__(self) -> str:
        return (
            f"<{self.model} fit, {FORMULAS[self.model]}: goodness of fit {np.median(self.gof):.6f}>"
        )


def _typical(values: np.ndarray) -> np.ndarray:
    """The mean, or where signs cancel most of it the root mean square."""
    mean, size = (
        values.mean(axis=-1, keepdims=True),
        np.sqrt(np.square(values).mean(axis=-1, keepdims=True)),
    )
    return np.where(
        abs(mean) > 0.1 * size,
        mean,
        np.where(size > 0, size, 1) * axis_signs(values[..., None])[..., 0],
    )


def _concurrent(
    mean: np.ndarray, a: np.ndarray, b: np.ndarray, u: np.ndarray, v: np.ndarray
) -> dict:
    """From the main effects and the interaction u v', to which they are parallel."""
    uu, vv = (np.square(x).sum(axis=-1, keepdims=True) for x in (u, v))
    k, h = (
        divide((b * v).sum(axis=-1, keepdims=True), vv),
        divide((a * u).sum(axis=-1, keepdims=True), uu),
    )
    rows, columns = u + k, v + h
    unit = _typical(columns)
    # Without an interaction, the point of concurrence is at infinity.
    is_additive = uu * vv <= 1e-20 * (
        np.square(a).sum(-1, keepdims=True) + np.square(b).sum(-1, keepdims=True)
    )
    found = {"point": mean - k * h, "rows": rows * unit, "columns": columns / unit}
    found = {name: np.where(is_additive, np.nan, x) for name, x in found.items()}
    return found | {"point": found["point"][..., 0]}


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Summarised, Saved):
    """Of a stack, it has a leading axis on everything, and `found[i]` is that of one table."""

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
            names = "model", "row_collinearity", "column_collinearity", "angle", "gof", "noise"
            return pd.DataFrame({name: getattr(self, name) for name in names})
        columns = "loss", "df", "gof", "F", "p_value"
        rows = [[getattr(fit, name) for name in columns] for fit in self.fits.values()]
        return pd.DataFrame(rows, pd.Index(MODELS, name="model"), columns)

    def to_dict(self) -> dict[str, Any]:
        def of(fit: Candidate) -> dict[str, Any]:
            found = {x: plain(getattr(fit, x)) for x in ("loss", "df", "gof", "F", "p_value")}
            return found | {"parameters": {k: plain(x) for k, x in fit.parameters.items()}}

        names = "row_collinearity", "column_collinearity", "angle", "gof", "noise"
        found = {"model": np.asarray(self.model).tolist()} | {
            x: plain(getattr(self, x)) for x in names
        }
        found |= {"row_names": list(self.row_names), "column_names": list(self.column_names)}
        return found | {"fits": {name: of(fit) for name, fit in self.fits.items()}}

    @property
    def verdict(self) -> str:
        """The model of one table, or why there is none."""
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
            numbers = (
                f"{fit.loss:.5g}",
                f"{fit.df:,}",
                f"{fit.gof:z.6f}",
                *cells([fit.F]),
                p_text(fit.p_value),
            )
            rows.append(
                [
                    name,
                    *numbers,
                    "chosen" if name == self.model else "rejected" * (fit.p_value < own.alpha),
                ]
            )
        rows.append(
            ["rank 2", f"{own.plane:.5g}", f"{own.error_df:,}", f"{self.gof:.6f}", "", "", ""]
        )
        remarks = [
            f"Collinearity: rows {self.row_collinearity:.4f}, columns "
            f"{self.column_collinearity:.4f}; their lines meet at {self.angle:.1f} degrees.",
            f"Models are tested against the rank-2 fit at level {own.alpha:g}; its noise has SD "
            f"{self.noise:.3g}.",
        ]
        if own.third_axis and self.model != NONE:
            remarks.append("A little structure remains: see jb.residual_biplot.")
        return Sheet(
            f"Diagnosis of a {size} table: {self.verdict}", [rows], [*remarks, *self.notes]
        )

    def plot(self, ax: Any = None, **options: Any) -> Display:
        """Draw the biplot with its lines. `jbiplot.plot.diagnostic_biplot` has the options."""
        from .. import plot

        return plot.diagnostic_biplot(self, ax, **options)

    def __len__(self) -> int:
        return len(self.biplot)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int | slice) -> Diagnosis:
        i: Any = index if isinstance(index, slice) else range(len(self))[operator.index(index)]
        own = self.evidence
        arrays: dict[str, Any] = {k: x[i, ...] for k, x in vars(own).items() if k in _PER_TABLE}
        evidence = replace(own, **arrays)
        parts = {
            x: getattr(self, x)[i] for x in ("biplot", "offsets", "rows", "columns", "settled")
        }
        return replace(
            self, evidence=evidence, source=self.source and self.source.member(i), **parts
        )
