"""Biplots of factors that were computed elsewhere."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..tables import InputError
from ..tables.arguments import choice
from .biplot import Biplot
from .export import axis_names
from .records import divide
from .scaling import parse_scaling
from .storage import storable
from .summary import Sheet, Text, cells, subject

if TYPE_CHECKING:
    import pandas as pd

_MOST_LINES, _MOST_AXES = 15, 6


@dataclass(frozen=True, eq=False, repr=False)
class Given(Biplot):
    """Its scores need not be orthogonal, which the placing of further columns relies on."""

    _format_version = 3
    is_terminal = True

    def project_columns(self, new_columns: Any, weights: Any = None, **options: Any) -> NoReturn:
        raise InputError(f"Further columns cannot be placed for {self.words.title}. Use jb.pca.")

    def supplement(
        self, rows: Any = None, columns: Any = None, weights: Any = None, **options: Any
    ) -> Biplot:
        if columns is not None:
            self.project_columns(columns)
        return super().supplement(rows, None, weights, **options)


@storable
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelComponents(Given):
    """A table on a model's orthonormal axes. Shares and measures of fit are that table's own."""

    deviations: np.ndarray | None = None
    """(rank,): by which the model divides its scores, if it whitens them."""

    def marker_maps(self, scaling: Any = None) -> tuple[np.ndarray, np.ndarray]:
        if self.deviations is None:
            return super().marker_maps(scaling)
        spectrum = replace(self.spectrum, singular_values=self.deviations * np.sqrt(self.divisor))
        return Biplot.marker_maps(replace(self, spectrum=spectrum), scaling)


@storable
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Factors(Given):
    """The product scores @ loadings.T, with no table behind it.

    `singular_values` are the norms of its terms, one for each axis: on principal axes, they are
    the product's own.
    """

    is_principal: bool

    def _without_table(self, what: str) -> NoReturn:
        raise InputError(
            f"Given factors have no {what}: that takes the table that they approximate. For a "
            "scikit-learn PCA or TruncatedSVD, jb.from_sklearn(model, X) knows it."
        )

    @property
    def explained(self) -> NoReturn:  # type: ignore[override]
        self._without_table("explained shares")

    @property
    def quality(self) -> NoReturn:  # type: ignore[override]
        self._without_table("measures of fit")

    @property
    def loss(self) -> NoReturn:
        self._without_table("loss")

    @property
    def total(self) -> NoReturn:
        self._without_table("total sum of squares")

    def scree(self, ax: Any = None, axes: int = 10) -> NoReturn:
        self._without_table("scree plot")

    def place_rows(self, data: Any, weights: Any, how: tuple) -> NoReturn:
        raise InputError(
            "Only the model that made these factors can place new rows. Append its transform of "
            "them to the rows of jb.from_factors."
        )

    def marker_maps(self, scaling: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """The form scaling is the factors themselves; others start from axes of unit length."""
        row_map, column_map = super().marker_maps(scaling)
        chosen = parse_scaling(self.default_scaling if scaling is None else scaling)
        if (chosen.alpha, chosen.beta) == (1, 0):
            return row_map, column_map
        lengths = np.linalg.norm(self.columns.coordinates, axis=0)[:, None]
        return row_map * lengths, divide(column_map, lengths)

    def axis_note(self, i: int) -> str:
        return ""

    def near_ties(self) -> np.ndarray:
        return np.zeros(self.rank, bool)

    def details(self) -> list[str]:
        own = "principal axes of their product" if self.is_principal else "axes as given"
        return [own] + [f"{self.rotation_name} rotation"] * (self.rotation is not None)

    def summary(self) -> Text:
        """The sizes of the axes, and the longest columns."""
        return self._sheet().as_text()

    def to_frame(self, part: str = "rows", scaling: Any = None) -> pd.DataFrame:
        """The markers of the "rows" or "columns", or the norms of the "axes"."""
        import pandas as pd

        names = axis_names(self)
        if choice(part, "part", ("rows", "columns", "axes")) == "axes":
            return pd.DataFrame({"norm": self._term_norms()}, pd.Index(names, name="axis"))
        index = pd.Index(getattr(self, part).names, name=part[:-1])
        return pd.DataFrame(self.markers(scaling)[part == "columns"], index, names)

    def to_dict(self) -> dict[str, Any]:
        """The factors and their names, as plain lists."""
        return {
            "method": self.method,
            "row_names": list(self.row_names),
            "column_names": list(self.column_names),
            "singular_values": self.singular_values.tolist(),
            "scores": self.scores.tolist(),
            "loadings": self.loadings.tolist(),
        }

    def _term_norms(self) -> np.ndarray:
        return np.linalg.norm(self.scores, axis=0) * np.linalg.norm(self.loadings, axis=0)

    def _sheet(self) -> Sheet:
        names, p = axis_names(self), len(self.column_names)
        norms = zip(names[:_MOST_LINES], cells(self._term_norms()), strict=False)
        axes = [["Axis", "Norm of its term"], *map(list, norms)]
        longest = np.argsort(-self.columns.squares, kind="stable")[:_MOST_LINES]
        title = "Columns" if p <= _MOST_LINES else f"Columns (largest {_MOST_LINES} of {p:,})"
        columns = [[title, *names[:_MOST_AXES]]]
        for j in np.sort(longest):
            columns.append([str(self.column_names[j]), *cells(self.loadings[j, :_MOST_AXES])])
        remark = "Shares of variance are not known, since there is no table."
        return Sheet(f"{subject(self)} ({', '.join(self.details())})", [axes, columns], [remark])

    def __repr__(self) -> str:
        return f"<Biplot: {subject(self)}, rank {self.rank}>"

    def _repr_html_(self) -> str:
        return self._sheet().as_html()
