"""The results of two models: the biadditive one of a two-way table, and the common factor model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables import InputError
from ..tables.arguments import is_number, whole_number
from .biplot import Biplot
from .records import divide, frozen
from .storage import storable
from .summary import Report, cells

if TYPE_CHECKING:
    import pandas as pd


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Biadditive(Biplot):
    @property
    def grand_mean(self) -> Any:
        t = self.transform
        of_rows = 0 if t.row_offset is None else t.row_offset.mean(-1)
        return frozen((t.offset.mean(-1) + of_rows)[...])

    @property
    def _is_unweighted(self) -> bool:
        return not (self.transform.scaled or (self.weighting and self.weighting.has_weights))

    @property
    def row_effects(self) -> np.ndarray:
        """(n,): for GGE, the part of them that the axes hold."""
        offset = self.transform.row_offset
        if offset is None:
            mean = (self.axes * self.transform.scale[..., None]).mean(axis=-2)
            offset = (self.rows.coordinates * mean[..., None, :]).sum(axis=-1)
        return frozen(offset - offset.mean(axis=-1, keepdims=True))

    @property
    def column_effects(self) -> np.ndarray:
        return frozen(self.transform.offset - self.transform.offset.mean(axis=-1, keepdims=True))

    def anova(
        self, replicates: int = 1, error: float | None = None, error_freedom: int | None = None
    ) -> pd.DataFrame:
        """Sums of squares, with Gollob's degrees of freedom for the axes.

        Args:
            replicates: How many observations each cell is the mean of.
            error: The mean square among those. Without it, F is against what the axes leave.
            error_freedom: Its degrees of freedom, by default n p (replicates - 1).
        """
        import pandas as pd

        if error is None and error_freedom is not None:
            raise InputError("error_freedom goes with error=, the mean square of the replicates.")
        names, values = self._anova(
            whole_number(replicates, "replicates", most=2**53), error, error_freedom
        )
        return pd.DataFrame(values.T, pd.Index(names, name="term"), ["df", "SS", "MS", "F", "p"])

    def _anova(self, replicates: int, error: Any, freedom: Any) -> tuple[list[str], np.ndarray]:
        from scipy.special import fdtrc

        if self.is_stack or not self._is_unweighted:
            raise InputError("The ANOVA is of one unscaled table without cell weights.")
        n, p, both = len(self.row_names), len(self.column_names), self.method == "ammi"
        terms = {"rows": (n - 1, p * np.square(self.row_effects).sum())} if both else {}
        terms["columns"] = p - 1, n * np.square(self.column_effects).sum()
        left = (n - 1) * (p - both) - (self.weighting.gaps if self.weighting else 0)
        squares = np.square(self.singular_values)
        terms["interaction" if both else "rows and interaction"] = left, squares.sum() + self.loss
        for i, own in enumerate(squares, 1):
            terms[f"{self.words.axis}{i}"] = n + p - both - 2 * i, own
            left -= n + p - both - 2 * i
        terms["residual"] = max(left, 0), self.loss
        df, ss = np.array(list(terms.values()), float).T
        ss *= replicates
        ms, tested = ss / np.where(df > 0, df, np.nan), np.ones(len(df), bool)
        if error is None:
            error, freedom = ms[-1], df[-1]
            tested[[-1, -2 - self.rank]] = False
        elif not is_number(error) or error <= 1e-290 * ss.max():
            raise InputError(f"error must be a positive mean square, not {error!r}.")
        else:
            freedom = n * p * (replicates - 1) if freedom is None else freedom
            freedom = whole_number(freedom, "error_freedom", most=2**53)
        f = np.where(tested & (error > 0), divide(ms, error), np.nan)
        return list(terms), np.array([df, ss, ms, f, fdtrc(df, freedom, f)])

    def report(self) -> Report:
        values = "grand_mean", "row_effects", "column_effects"
        if not self._is_unweighted:
            return Report(values=values)
        rows, forms = [["ANOVA", "df", "SS", "MS", "F", "p"]], (",.0f", ".6g", ".5g", ".4g", ".3g")
        names, found = self._anova(1, None, None)
        for name, own in zip(names, found.T, strict=True):
            rows.append([name, *(cells([x], form)[0] for x, form in zip(own, forms, strict=True))])
        remark = "Gollob's tests of the axes are liberal: noise alone often passes the first."
        return Report([rows], [remark], values)


@storable
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CommonFactors(Biplot):
    uniquenesses: np.ndarray
    discrepancy: Any

    tabled_scaling = "covariance"

    @property
    def factor_loadings(self) -> np.ndarray:
        """(p, rank): the variables' correlations with the factors."""
        return frozen(self.markers("covariance")[1])

    @property
    def factor_scores(self) -> np.ndarray:
        """(n, rank): Bartlett's."""
        return frozen(self.markers("covariance")[0])

    @property
    def freedom(self) -> int:
        p, k = len(self.column_names), self.rank
        return ((p - k) ** 2 - p - k) // 2

    @property
    def chi_square(self) -> Any:
        """Bartlett's statistic for the hypothesis that these factors suffice."""
        p, k = len(self.column_names), self.rank
        return (self.active_rows - 1 - (2 * p + 5) / 6 - 2 * k / 3) * self.discrepancy

    @property
    def p_value(self) -> Any:
        from scipy.special import chdtrc

        return chdtrc(self.freedom or np.nan, self.chi_square)

    def details(self) -> list[str]:
        return ["maximum likelihood", "Bartlett's scores"]

    def report(self) -> Report:
        remark = (
            f"That {self.rank} factors suffice: chi-square {self.chi_square:.4g} on {self.freedom} "
            f"degrees of freedom, p = {self.p_value:.3g}. Predictivity is 1 - uniqueness."
        )
        values = "factor_loadings", "uniquenesses", "chi_square", "p_value"
        return Report((), [remark] * bool(self.freedom), values)
