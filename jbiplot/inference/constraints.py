"""Permutation tests of a constrained fit: of all its constraints, of each, and of its axes.

What is tested is first made orthogonal to what is given, and its rows are then shuffled. With row
masses that keeps the level, which shuffling the responses does not.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import Runtime
from ..engine.effects import standardized_view
from ..results.constrained import Constrained
from ..results.records import divide, frozen, plain
from ..results.storage import Saved, storable
from ..results.summary import Sheet, Summarised, cells
from ..tables import InputError
from ..transforms.bases import basis_of, centred
from .arguments import check_room
from .resampling.data import Data
from .resampling.simulate import generators

if TYPE_CHECKING:
    import pandas as pd

MOST_TERMS = 30
_COLUMNS = "df", "inertia", "F", "p"


@storable
@dataclass(frozen=True, eq=False, repr=False)
class ConstraintTest(Summarised, Saved):
    """Permutation tests of an RDA's or a CCA's constraints, axes and terms."""

    _format_version = 3

    names: tuple[str, ...]
    """All constraints, then each axis given those before, then each term given all others."""
    table: np.ndarray
    """(names, 4): the degrees of freedom, the variance or inertia, F and p."""
    rank: int
    replicates: int

    @property
    def F(self) -> float:
        return float(self.table[0, 2])

    @property
    def p_value(self) -> float:
        """The table counts as one of the replicates, so it is never 0."""
        return float(self.table[0, 3])

    @property
    def p_values(self) -> np.ndarray:
        """(rank,): of the axes."""
        return self.table[1 : 1 + self.rank, 3]

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.table, pd.Index(self.names, name="term"), _COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        return {"names": list(self.names), **dict(zip(_COLUMNS, plain(self.table.T), strict=True))}

    def sheet(self) -> Sheet:
        rows = [[f"{self.replicates:,} permutations", "df", "Inertia", "F", "p"]]
        for name, own in zip(self.names, self.table, strict=True):
            rows.append([name, *cells(own)])
        return Sheet("", [rows], [])


def permute_constraints(
    fit: Constrained, data: Data, count: int, seed: int, runtime: Runtime
) -> ConstraintTest:
    if (left := fit.freedom[1]) < 1:
        raise InputError("The constraints fit every row exactly, so there is nothing to test.")
    active, coding = data.active, fit.constraints.coding
    w = np.ones(len(active)) if fit.row_weights is None else fit.row_weights
    x, roots = centred(data.extra, w)[0][active], np.sqrt(w[active])[:, None]
    scores = fit.rows.coordinates[active] * ~fit.spectrum.null
    terms = range(len(coding.variables) * (1 < len(coding.variables) <= MOST_TERMS))
    tests = [(x[:, :0], x, False), *((scores[:, :k], x, True) for k in range(fit.rank))]
    tests += [(x[:, coding.owners != j], x[:, coding.owners == j], False) for j in terms]

    check_room(count, 32 * count)

    def products(basis: np.ndarray) -> np.ndarray:
        """(..., m, p): of the table with orthonormal columns (..., n, m)."""
        values = np.zeros((basis.size // len(x), len(active)))
        values[:, active] = (basis * roots).mT.reshape(len(values), -1)
        return view.across(values).reshape(*basis.shape[:-2], basis.shape[-1], -1)

    def test(given: np.ndarray, tested: np.ndarray, first_axis: bool) -> list[float]:
        known = basis_of(np.hstack([roots, given * roots]))[0]
        lengths = np.linalg.norm(tested * roots, axis=0)
        tested = basis_of(tested * roots - known @ (known.T @ (tested * roots)), lengths)[0]
        tested = tested[:, tested.any(axis=0)] / roots
        runtime.progress.advance()
        if not (df := tested.shape[1]):
            return [0, 0, np.nan, np.nan]
        rest = fit.total - np.square(products(known)).sum()
        size = int(np.clip(2**20 // (df * max(len(x), len(fit.column_names))), 1, 256))
        found = []
        for start in range(0, count + 1, size):
            numbers = np.arange(start, start + min(size, count + 1))
            orders = np.array([own.permutation(len(x)) for own in generators(seed, numbers)])
            orders[numbers == 0] = np.arange(len(x))
            shuffled = tested[orders] * roots
            effects = products(basis_of(shuffled - known @ (known.T @ shuffled), np.ones(df))[0])
            held = np.square(effects).sum(axis=(1, 2))
            own = np.linalg.eigvalsh(effects @ effects.mT)[:, -1] if first_axis else held
            found.append([own, divide(own * left, np.maximum(rest - held, 1e-14 * fit.total))])
        squares, ratios = np.concatenate(found, axis=1)[:, : count + 1]
        df = 1 if first_axis else df
        p = np.mean(ratios >= ratios[0] * (1 - 1e-9))
        return [df, squares[0] / fit.divisor, ratios[0] / df, p]

    with runtime.running():
        quiet = Runtime.choose(data.table.cells, **runtime.how)
        view = standardized_view(data.table, fit.row_weights, fit.transform.rule, quiet)[0]
        runtime.progress.begin("permuting", len(tests))
        table = np.array([test(*own) for own in tests])
    axes = [f"{fit.words.axis}{i + 1}" for i in range(fit.rank)]
    names = "all constraints", *axes, *(str(coding.variables[j]) for j in terms)
    return ConstraintTest(names, frozen(table), fit.rank, count)
