"""The rows behind a linear model, and the cells of its factors that they fall into."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine import Runtime, project_rows
from ..tables import InputError, Table
from ..tables.formula import Formula
from ..transforms.design import Design
from .records import divide
from .storage import storable


@storable
@dataclass(frozen=True, eq=False)
class Cells:
    """The combinations of levels that occur."""

    levels: np.ndarray
    """(g, factors)"""
    mass: np.ndarray
    means: np.ndarray
    """(g, p)"""
    products: np.ndarray
    """The mean of each of the design's products of covariates."""

    def grouped(self, design: Design, term: str | None) -> tuple[list[str], np.ndarray, np.ndarray]:
        """By the levels of a term's factors, or of all: labels, means, and each cell's group."""
        parts = design.factors if term is None else design.terms[design.term_names.index(term)]
        own = [design.factors.index(name) for name in parts if name in design.factors]
        if not own:
            raise InputError(
                f"{'The model' if term is None else repr(term)} has no factor, and so no groups. "
                "Write C(name) if a column's numbers are labels."
            )
        found, codes = np.unique(self.levels[:, own], axis=0, return_inverse=True)
        codes, sums = codes.ravel(), np.zeros((len(found), self.means.shape[1]))
        np.add.at(sums, codes, self.means * self.mass[:, None])
        mass = np.bincount(codes, self.mass)
        labels = [":".join(design.levels[f][i] for f, i in zip(own, x, strict=True)) for x in found]
        return labels, np.where(mass[:, None] > 0, divide(sums, mass[:, None]), np.nan), codes


@dataclass(frozen=True, eq=False)
class Observations:
    table: Table
    """The design's columns that hold covariates, then the responses."""
    slopes: int
    """The number of the former."""
    codes: np.ndarray
    """(n,): each row's cell."""
    weights: np.ndarray
    origin: np.ndarray
    """A typical row of the table."""
    formula: Formula
    how: dict[str, Any]

    def responses(self) -> np.ndarray:
        return np.asarray(self.table.cells[:, self.slopes :])

    def combined(self, weights: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """(n, k): the table about an `origin`, times `weights`."""
        runtime = Runtime.choose(self.table.cells, **self.how)
        return project_rows(self.table, runtime, "columns", origin, 1 + 0 * origin, weights)[0]

    def residuals(self, design: Design, cells: Cells, solution: np.ndarray) -> np.ndarray:
        sloped = design.slopes > 0
        weights = np.vstack([-solution[sloped], np.eye(solution.shape[1])])
        level = (
            self.origin @ weights - design.of_cells(cells.levels)[:, ~sloped] @ solution[~sloped]
        )
        return self.combined(weights, self.origin) + level[self.codes]

    def matrix(self, design: Design, cells: Cells) -> np.ndarray:
        """(n, q): the whole design."""
        x = design.of_cells(cells.levels)[self.codes]
        if self.slopes:
            x[:, design.slopes > 0] = self.table.cells[:, : self.slopes]
        return x
