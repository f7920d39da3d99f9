"""Choosing the number of axes by cross-validation over cells."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import Runtime
from ..engine.weighted import Options, held_out_errors
from ..methods.path import supported_rank
from ..results.records import frozen, plain_values
from ..results.storage import Saved, storable
from ..results.summary import Sheet, Summarised
from ..tables import InputError, as_table
from ..tables.align import as_row_weights
from ..tables.arguments import flag, whole_number
from ..tables.coverage import as_cell_weights
from ..transforms import parse_center

if TYPE_CHECKING:
    from ..plot import Display

MOST_FOLDS = 100


@storable
@dataclass(frozen=True, eq=False, repr=False)
class RankChoice(Summarised, Saved):
    """The result of `jb.choose_rank`: each rank's error on held-out cells, and the `rank`."""

    _format_version = 3

    fold_errors: np.ndarray
    """(ranks, folds): the weighted mean squared error on held-out cells, from rank 0 up."""

    @property
    def ranks(self) -> np.ndarray:
        return np.arange(len(self.fold_errors))

    @property
    def errors(self) -> np.ndarray:
        return self.fold_errors.mean(axis=1)

    @property
    def best(self) -> int:
        """The rank with the least error."""
        return int(self.errors.argmin())

    @property
    def standard_errors(self) -> np.ndarray:
        """Of each rank's difference from the best, paired by fold."""
        excess = self.fold_errors - self.fold_errors[self.best]
        return excess.std(axis=1, ddof=1) / np.sqrt(excess.shape[1])

    @property
    def rank(self) -> int:
        """The lowest rank whose error is within one standard error of the least."""
        margin = self.standard_errors + 1e-6 * self.errors[0]
        return int(np.argmax(self.errors <= self.errors.min() + margin))

    def to_dict(self) -> dict[str, Any]:
        names = "rank", "best", "ranks", "errors", "standard_errors"
        return plain_values(self, *names)

    def plot(self, ax: Any = None) -> Display:
        """Draw the error against the rank."""
        from .. import plot

        return plot.rank_errors(self, ax)

    def sheet(self) -> Sheet:
        rows = [["Rank", "Held-out error", "Standard error", ""]]
        for rank, error, spread in zip(self.ranks, self.errors, self.standard_errors, strict=True):
            mark = "chosen" if rank == self.rank else ""
            rows.append([str(rank), f"{error:.5g}", f"{spread:.2g}", mark])
        is_at_end = self.best == self.ranks[-1]
        return Sheet("", [rows], ["The error is least at the highest rank tried."] * int(is_at_end))


def choose_rank(
    X: Any,
    max_rank: int = 8,
    center: bool | str = True,
    scale: bool = False,
    *,
    weights: Any = None,
    row_weights: Any = None,
    folds: int = 10,
    seed: int = 0,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> RankChoice:
    """Compare the ranks from 0 to `max_rank` by how well their fits predict cells held out.

    Args:
        X: One table, which may have gaps.
        max_rank: The highest to try. It is lowered to one less than the table supports.
        folds: Each row's cells are dealt at random into so many, each held out in turn.
        seed: Of that deal.
        center, scale, weights, row_weights, device, dtype, progress: As for `pca`.
    """
    table, centring = as_table(X), parse_center(center)
    if table.is_stack:
        raise InputError("choose_rank takes one table. Call it on each member of the stack.")
    count = whole_number(folds, "folds", 2)
    if count > min(MOST_FOLDS, table.shape[0] * table.shape[1]):
        raise InputError(f"folds may be at most {MOST_FOLDS} and the number of cells, not {count}.")
    rows = None if row_weights is None else as_row_weights(row_weights, table)
    cells = None if weights is None else as_cell_weights(weights, table)
    # At full rank, any value of a held-out cell fits equally well.
    rank = min(whole_number(max_rank, "max_rank"), supported_rank(table, rows, centring) - 1)
    if rank < 1:
        raise InputError(
            f"A table of shape {table.shape} supports one axis, so there is no choice."
        )

    n, p = table.shape
    table = replace(table, cells=np.asarray(table.cells))
    dealt = np.resize(np.arange(count, dtype=np.uint8), (n, p))
    dealt = np.random.default_rng(whole_number(seed, "seed", 0)).permuted(dealt, axis=1)
    runtime = Runtime.choose(table.cells, device, dtype, progress)
    options = Options(rank, centring, flag(scale, "scale"))
    return RankChoice(frozen(held_out_errors(table, cells, rows, runtime, options, dealt)))
