"""What else a biplot diagnoses: subtables, re-expressions, and planes and ellipses in a bimodel."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables.errors import listing
from ..tables.table import pick
from .biplot import Biplot
from .diagnosis import Diagnosis
from .ellipsoid import Ellipsoid
from .records import plain, plain_values
from .storage import Saved, storable
from .summary import Sheet, Summarised, p_text

if TYPE_CHECKING:
    from ..plot import Display


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Subtable(Summarised, Saved):
    whole: Diagnosis
    rest: Diagnosis
    """Of the table without the rows and columns that are off the line."""
    kept_rows: np.ndarray
    kept_columns: np.ndarray

    @property
    def model(self) -> str:
        return self.rest.model

    @property
    def off_rows(self) -> list:
        return list(pick(self.whole.row_names, np.flatnonzero(~self.kept_rows)))

    @property
    def off_columns(self) -> list:
        return list(pick(self.whole.column_names, np.flatnonzero(~self.kept_columns)))

    def to_dict(self) -> dict[str, Any]:
        return self.rest.to_dict() | {"off_rows": self.off_rows, "off_columns": self.off_columns}

    def sheet(self) -> Sheet:
        sides = {"rows": self.off_rows, "columns": self.off_columns}
        off = " and ".join(f"{side} {listing(names, 12)}" for side, names in sides.items() if names)
        remark = f"Off the line, and left out: {off}. With them, the model is {self.whole.model}."
        own = self.rest.sheet()
        return own._replace(remarks=[remark if off else "No marker is off the line.", *own.remarks])

    def plot(self, ax: Any = None, **options: Any) -> Display:
        """Draw the rest, with what is off the line as supplementary rows and columns."""
        return self.rest.plot(ax, **options)


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Reexpressions(Summarised, Saved):
    powers: np.ndarray
    diagnoses: Diagnosis
    """A stack, with a member for each power."""
    likelihoods: np.ndarray
    """Box and Cox's log likelihood of the additive model, less the greatest."""
    chosen: int

    @property
    def power(self) -> float:
        """The one with the simplest model, and among those the likeliest; 0 is the logarithm."""
        return float(self.powers[self.chosen])

    @property
    def best(self) -> Diagnosis:
        return self.diagnoses[self.chosen]

    @property
    def names(self) -> list[str]:
        return ["log" if x == 0 else f"power {x:.3g}" for x in self.powers]

    def to_dict(self) -> dict[str, Any]:
        return {
            "power": self.power,
            "powers": plain(self.powers),
            "models": self.diagnoses.model.tolist(),
            "likelihoods": plain(self.likelihoods),
        }

    def sheet(self) -> Sheet:
        own, rows = self.diagnoses, [["", "Model", "Angle", "Additive fit", "Log likelihood", ""]]
        for i, name in enumerate(self.names):
            numbers = f"{own.angle[i]:.1f}", f"{own.fits['additive'].gof[i]:.6f}"
            mark = "chosen" * (i == self.chosen)
            rows.append([name, str(own.model[i]), *numbers, f"{self.likelihoods[i]:z.1f}", mark])
        return Sheet("Re-expressions", [rows], own.notes)

    def plot(self) -> Display:
        """Draw the diagnostic biplots side by side."""
        from .. import plot

        return plot.reexpressions(self)


@storable
@dataclass(frozen=True, eq=False)
class Plane:
    """Whether the rows' or the columns' markers lie in a plane, and there on an ellipse."""

    side: str
    coplanar: bool
    """And not on a line."""
    flatness: float
    """The share of their spread that the best plane holds."""
    p_value: float
    """Of what is outside it, as noise."""
    markers: np.ndarray
    """(m, 2): within it, at their true distances."""
    harmonic: bool = False
    ellipse_p_value: float = np.nan
    ellipse: Ellipsoid | None = None
    phases: np.ndarray | None = None
    """(m,): each marker's angle t_i, in radians from the first one's."""
    parameters: np.ndarray | None = None
    """(3, others): the level, amplitude and peak of  level_j + amplitude_j cos(t_i - peak_j)."""
    gof: float = np.nan

    @property
    def period(self) -> float:
        """In rows or columns, if they come in order and at even steps; and otherwise NaN."""
        if self.phases is None:
            return np.nan
        steps = np.diff(np.unwrap(self.phases))
        return float(2 * np.pi / steps.mean()) if steps.std() < 0.5 * steps.mean() else np.nan


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Bimodel(Summarised, Saved):
    biplot: Biplot
    rows: Plane
    columns: Plane

    @property
    def model(self) -> str:
        """Such as "harmonic rows" or "coplanar columns", or "none"."""
        for kind in "harmonic", "coplanar":
            if sides := [x.side for x in (self.rows, self.columns) if getattr(x, kind)]:
                return f"{kind} {' and '.join(sides)}"
        return "none"

    def to_dict(self) -> dict[str, Any]:
        names = "coplanar", "harmonic", "flatness", "p_value", "ellipse_p_value", "gof", "period"

        def of(own: Plane) -> dict[str, Any]:
            curve = () if own.phases is None else ("phases", "parameters")
            return plain_values(own, *names, *curve)

        return {"model": self.model, "rows": of(self.rows), "columns": of(self.columns)}

    def sheet(self) -> Sheet:
        rows, remarks = [["Markers", "In the plane", "p", "Coplanar", "p of an ellipse"]], []
        for own in self.rows, self.columns:
            verdict = "yes" if own.coplanar else "no"
            numbers = f"{own.flatness:.4%}", p_text(own.p_value)
            rows.append([own.side, *numbers, verdict, p_text(own.ellipse_p_value)])
            if own.harmonic:
                period = f", with a period of {own.period:.3g} {own.side}" * (own.period > 0)
                remarks.append(f"The harmonic model of the {own.side} fits {own.gof:.6f}{period}.")
        if self.model == "none":
            remarks.append("Markers on a line do not count as coplanar: see jb.diagnose.")
        return Sheet(f"Diagnosis of the bimodel: {self.model}", [rows], remarks)

    def plot(self, ax: Any = None, side: str | None = None) -> Display:
        """Draw one `side`'s markers in their plane."""
        from .. import plot

        return plot.marker_plane(self, ax, side)
