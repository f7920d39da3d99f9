"""A linear hypothesis as its H and E, and the four tests of it, as in R's car."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..tables import InputError
from ..tables.arguments import choice, probability
from .records import frozen, plain, plain_values
from .summary import MOST_LINES, Rows, Sheet, Summarised, cells, p_text

STATISTICS = {
    "pillai": "Pillai",
    "wilks": "Wilks",
    "hotelling_lawley": "Hotelling-Lawley",
    "roy": "Roy",
}
HEAD = ["F", "num df", "den df", "p", "Partial eta2"]


def statistic_name(name: Any) -> str:
    plain = str(name).lower().replace("-", "_").replace(" ", "_")
    return choice("hotelling_lawley" if plain == "hotelling" else plain, "statistic", STATISTICS)


@dataclass(frozen=True, eq=False, repr=False)
class Hypothesis(Summarised):
    """A term, contrast or other hypothesis of a linear model, with its H, E and tests."""

    name: str
    factor: np.ndarray
    """(df, p): H is its cross-product."""
    error_root: np.ndarray
    """(p, p), triangular: E is its cross-product."""
    error_df: int
    basis: np.ndarray
    """(m, df): the tested directions, among the model's reduced rows."""
    estimate: np.ndarray | None = None
    """(rows, p): of a contrast or a general hypothesis, what is tested against 0."""
    mixing: np.ndarray | None = None
    """M, if it is about combinations of the model's responses."""

    @property
    def df(self) -> int:
        return len(self.factor)

    @property
    def H(self) -> np.ndarray:
        return frozen(self.factor.T @ self.factor)

    @property
    def E(self) -> np.ndarray:
        return frozen(self.error_root.T @ self.error_root)

    @cached_property
    def _solved(self) -> tuple[np.ndarray, np.ndarray]:
        from scipy.linalg import solve_triangular

        white = solve_triangular(self.error_root, self.factor.T, trans="T")
        axes, roots, _ = np.linalg.svd(white, full_matrices=False)
        return frozen(roots**2), frozen(solve_triangular(self.error_root, axes))

    @property
    def eigenvalues(self) -> np.ndarray:
        """(min(df, p),): of E^-1 H."""
        return self._solved[0]

    @property
    def eigenvectors(self) -> np.ndarray:
        """(p, min(df, p)): V with V'EV = I."""
        return self._solved[1]

    def test(self, statistic: str = "pillai") -> Test:
        if not self.df:
            raise InputError(
                f"{self.name!r} cannot be tested: it is wholly aliased with the other terms."
            )
        name = statistic_name(statistic)
        found = approximate(name, self.eigenvalues, len(self.error_root), self.df, self.error_df)
        return Test(self, name, *found)

    def critical_root(self, alpha: float = 0.05) -> float:
        """The largest eigenvalue at which Roy's test starts to reject."""
        from scipy.special import betainccinv, betaincinv

        first = max(len(self.error_root), self.df)
        second = self.error_df - first + self.df
        alpha = probability(alpha, "alpha")
        # The share that is left is found on its own, as 1 - share would round to 0.
        if not (left := betaincinv(second / 2, first / 2, alpha)) > 1e-300:
            raise InputError(f"alpha is too small for its critical value to be found: {alpha:g}.")
        return float(betainccinv(first / 2, second / 2, alpha) / left)

    def to_dict(self) -> dict[str, Any]:
        tests = {name: self.test(name).to_dict() for name in STATISTICS if self.df}
        return {"df": self.df, "H": plain(self.H), "eigenvalues": plain(self.eigenvalues), **tests}

    def sheet(self) -> Sheet:
        rows = [[STATISTICS[name], *self.test(name).cells()] for name in STATISTICS if self.df]
        return Sheet(f"{self.name}: {self.df} df", [[["", "Statistic", *HEAD], *rows]], [])


@dataclass(frozen=True, eq=False, repr=False)
class Test(Summarised):
    __test__ = False

    hypothesis: Hypothesis
    statistic: str
    value: float
    F: float
    """For Roy's statistic an upper bound, unless there is just one eigenvalue."""
    df: tuple[float, float]
    """Of F."""
    p_value: float
    effect_size: float
    """Partial eta squared."""

    @property
    def H(self) -> np.ndarray:
        return self.hypothesis.H

    @property
    def E(self) -> np.ndarray:
        return self.hypothesis.E

    @property
    def eigenvalues(self) -> np.ndarray:
        return self.hypothesis.eigenvalues

    def to_dict(self) -> dict[str, Any]:
        return plain_values(self, "value", "F", "df", "p_value", "effect_size")

    def cells(self) -> list[str]:
        numbers = cells([self.value, self.F], ".5g") + cells(np.round(self.df, 2), ",.10g")
        return [*numbers, p_text(self.p_value), f"{self.effect_size:.3f}"]

    def sheet(self) -> Sheet:
        head = ["", "df", STATISTICS[self.statistic], *HEAD]
        row = [self.hypothesis.name, str(self.hypothesis.df), *self.cells()]
        return Sheet("", [[head, row]], [])


def approximate(statistic: str, roots: np.ndarray, p: int, q: int, freedom: float) -> tuple:
    """The statistic, F, its two df, p and the effect size, for p responses and q df."""
    from scipy.special import fdtrc

    s, first = min(p, q), p * q
    if statistic == "pillai":
        value = (roots / (1 + roots)).sum()
        ratio, second, effect = value / (1 / (1 + roots)).sum(), s * (freedom - p + s), value / s
    elif statistic == "wilks":
        log = np.log1p(roots).sum()
        t = np.sqrt((first**2 - 4) / (p * p + q * q - 5)) if p * p + q * q > 5 else 1
        value, ratio, effect = np.exp(-log), np.expm1(log / t), -np.expm1(-log / s)
        second = (freedom - (p - q + 1) / 2) * t - first / 2 + 1
    elif statistic == "hotelling_lawley":
        value = roots.sum()
        ratio, second, effect = value / s, s * (freedom - p - 1) + 2, value / (value + s)
    else:
        value = ratio = roots[0]
        first, second, effect = max(p, q), freedom - max(p, q) + q, value / (1 + value)
    f = ratio * second / first if second > 0 else np.nan
    p_value = float(fdtrc(first, second, f))
    return float(value), float(f), (first, float(second)), p_value, float(effect)


def dimension_tests(roots: np.ndarray, p: int, q: int, freedom: int) -> np.ndarray:
    """(dimensions, 5): Wilks's statistic, F, two df and p, that one and all later ones are 0."""
    each = (approximate("wilks", roots[k:], p - k, q - k, freedom) for k in range(len(roots)))
    return frozen(np.array([(value, f, *df, own) for value, f, df, own, _ in each]))


def dimension_table(prefix: str, roots: np.ndarray, tests: np.ndarray) -> Rows:
    rows = [["Axis", "Correlation", "Eigenvalue", "Share", "Wilks", *HEAD[:4]]]
    for k, (root, own) in enumerate(zip(roots[:MOST_LINES], tests, strict=False)):
        share = f"{root / (roots.sum() or 1):.1%}"
        numbers = [f"{np.sqrt(root / (1 + root)):.4f}", f"{root:.5g}", share, *cells(own[:2])]
        rows.append(
            [f"{prefix}{k + 1}", *numbers, *cells(own[2:4].round(2), ",.10g"), p_text(own[4])]
        )
    return rows
