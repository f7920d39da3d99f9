"""Box's test that groups have the same covariances."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables import Names
from .records import frozen, plain_values
from .storage import Saved, storable
from .summary import Sheet, Summarised, p_text

if TYPE_CHECKING:
    from ..plot import Display


@storable
@dataclass(frozen=True, eq=False, repr=False)
class BoxM(Summarised, Saved):
    """The result of `jb.box_m`: the groups' covariances, and the test that they are equal."""

    names: Names
    group_names: tuple[str, ...]
    counts: np.ndarray
    freedom: np.ndarray
    """The counts less 1, or less the rows' leverages in a model with covariates."""
    means: np.ndarray
    covariances: np.ndarray
    """(groups, p, p)"""
    notes: tuple[str, ...] = ()

    @cached_property
    def pooled(self) -> np.ndarray:
        return frozen(np.average(self.covariances, axis=0, weights=self.freedom))

    @cached_property
    def log_dets(self) -> np.ndarray:
        return frozen(np.linalg.slogdet(self.covariances)[1])

    @property
    def pooled_log_det(self) -> float:
        return float(np.linalg.slogdet(self.pooled)[1])

    @property
    def M(self) -> float:
        return max(0.0, float(self.freedom @ (self.pooled_log_det - self.log_dets)))

    @property
    def df(self) -> int:
        p = len(self.names)
        return p * (p + 1) // 2 * (len(self.counts) - 1)

    @property
    def chi_square(self) -> float:
        p, freedom = len(self.names), self.freedom
        factor = (2 * p * p + 3 * p - 1) / (6 * (p + 1) * (len(freedom) - 1))
        return self.M * float(1 - factor * ((1 / freedom).sum() - 1 / freedom.sum()))

    @property
    def p_value(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.df, self.chi_square))

    @property
    def verdict(self) -> str:
        p = p_text(self.p_value)
        return f"χ² = {self.chi_square:.4g} on {self.df:,} df, p {p if '<' in p else '= ' + p}"

    def to_dict(self) -> dict[str, Any]:
        names = "M", "chi_square", "df", "p_value", "log_dets", "pooled_log_det", "counts"
        return plain_values(self, *names) | {"group_names": list(self.group_names)}

    def sheet(self) -> Sheet:
        each = zip(self.group_names[:30], self.counts, self.log_dets, strict=False)
        rows = [[name, f"{count:,}", f"{own:.4f}"] for name, count, own in each]
        rows.append(["pooled", f"{self.counts.sum():,}", f"{self.pooled_log_det:.4f}"])
        caution = "The test also rejects equal covariances if the data have long tails."
        table = [["Group", "Rows", "Log determinant"], *rows]
        return Sheet(f"Box's M = {self.M:.5g}: {self.verdict}", [table], [caution, *self.notes])

    def plot(self, ax: Any = None, dims: Any = None, **options: Any) -> Display:
        """Draw the groups' and the pooled ellipses. See `jbiplot.plot.covariance_ellipses`."""
        from .. import plot

        return plot.covariance_ellipses(self, ax, dims, **options)

    def pairs(self, dims: Any = None, **options: Any) -> Display:
        """Draw them for every pair of `dims`."""
        from .. import plot

        return plot.covariance_pairs(self, dims, **options)
