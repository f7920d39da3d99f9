"""Tests of a linear model's terms that do not rest on normal errors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import Runtime, Together
from ..engine.lapack import one_blas_thread
from ..engine.linear import null_statistics
from ..results.hypotheses import STATISTICS, Hypothesis, statistic_name
from ..results.linear import LinearModel
from ..results.records import frozen, plain
from ..results.storage import Saved, storable
from ..results.summary import Sheet, Summarised, p_text
from ..tables import InputError
from ..tables.arguments import flag
from ..transforms.bases import basis_of
from ..transforms.design import INTERCEPT
from .arguments import check_room, checked_count, checked_seed

if TYPE_CHECKING:
    import pandas as pd

MOST_CELLS = 2**28
_WORDS = {
    "permutation": "permutations",
    "bootstrap": "residual resamples",
    "wild": "wild resamples",
}


@storable
@dataclass(frozen=True, eq=False, repr=False)
class TermTest(Summarised, Saved):
    """The p-values of a linear model's terms, from permutations or resampled residuals."""

    _format_version = 3

    terms: tuple[str, ...]
    statistic: str
    scheme: str
    values: np.ndarray
    null: np.ndarray
    """(replicates, terms)"""
    p_values: np.ndarray
    """The data count as one of the replicates, so none is 0."""
    normal_p_values: np.ndarray

    @property
    def p_value(self) -> float:
        if len(self.terms) > 1:
            raise InputError(f"There is a p-value for each of {', '.join(self.terms)}: p_values.")
        return float(self.p_values[0])

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        columns = {"value": self.values, "p_value": self.p_values}
        columns["normal_p_value"] = self.normal_p_values
        return pd.DataFrame(columns, pd.Index(self.terms, name="term"))

    def to_dict(self) -> dict[str, Any]:
        found = {"terms": list(self.terms), "statistic": self.statistic, "scheme": self.scheme}
        return found | {"values": plain(self.values), "p_values": plain(self.p_values)}

    def sheet(self) -> Sheet:
        each = zip(self.terms, self.values, self.p_values, self.normal_p_values, strict=True)
        rows = [[name, f"{value:.5g}", p_text(p), p_text(f)] for name, value, p, f in each]
        head = [f"{len(self.null):,} {_WORDS[self.scheme]}", STATISTICS[self.statistic]]
        return Sheet("", [[[*head, "p", "p by F"], *rows]], [])


def bootstrap_test(
    model: LinearModel,
    replicates: int = 999,
    seed: int | None = 0,
    *,
    term: Any = None,
    statistic: str = "pillai",
    wild: bool = False,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> TermTest:
    """Test a linear model's terms against its residuals, drawn with replacement.

    Args:
        model: The result of `jb.mlm`.
        replicates: The number of resamples.
        seed: The same seed gives the same resamples. None picks one at random.
        term: One or several terms, contrasts or hypotheses; by default all in the MANOVA table.
        statistic: "pillai", "wilks", "hotelling_lawley" or "roy".
        wild: Give the residuals random signs instead, which allows unequal covariances.
        device, dtype, progress: As for `pca`.
    """
    if not isinstance(model, LinearModel):
        raise InputError("bootstrap_test needs the result of jb.mlm; other fits take jb.bootstrap.")
    scheme = "wild" if flag(wild, "wild") else "bootstrap"
    return resample_terms(
        model, replicates, seed, term, statistic, scheme, (device, dtype, progress)
    )


def resample_terms(
    model: LinearModel, count: Any, seed: Any, term: Any, statistic: Any, scheme: str, how: tuple
) -> TermTest:
    count, seed, statistic = checked_count(count), checked_seed(seed), statistic_name(statistic)
    if term is None:
        term = [
            x for x in model.tested if model[x].df and (x, scheme) != (INTERCEPT, "permutation")
        ]
    tests = [model.test(x, statistic) for x in (term if isinstance(term, list | tuple) else [term])]
    if not tests:
        raise InputError("There is no term to test. Shuffling cannot test the intercept alone.")
    check_room(count, 16 * count * len(tests))
    rows, (span, turn) = model.rows, model.span
    if len(rows.codes) * max(len(turn), 16) > MOST_CELLS:
        raise InputError("Resampling is limited to 2^24 rows, and 2^28 rows times coefficients.")
    runtime = Runtime.choose(rows.table.cells, Together(how[0]), *how[1:])
    used, roots = rows.weights > 0, np.sqrt(rows.weights)[:, None]
    residuals = model.residuals * roots
    with runtime.running(), one_blas_thread():
        basis = (rows.matrix(model.design, model.cells) * roots)[used] @ turn
        null = []
        for test in tests:
            own, errors = _under_null(model, test.hypothesis, basis, span, residuals[used], scheme)
            static = {"tested": test.hypothesis.df, "scheme": scheme, "statistic": statistic}
            null.append(null_statistics(own, errors, count, seed, runtime, **static))
    found, values = np.column_stack(null), np.array([test.value for test in tests])
    slack = 1e-9 if runtime.dtype == np.float64 else 1e-4
    if statistic == "wilks":
        beaten = found <= values * (1 + slack)
    else:
        beaten = found >= values * (1 - slack)
    return TermTest(
        terms=tuple(x.hypothesis.name for x in tests),
        statistic=statistic,
        scheme=scheme,
        values=frozen(values),
        null=frozen(found),
        p_values=frozen((1 + beaten.sum(axis=0)) / (1 + count)),
        normal_p_values=frozen(np.array([x.p_value for x in tests])),
    )


def _under_null(
    model: LinearModel,
    own: Hypothesis,
    basis: np.ndarray,
    span: np.ndarray,
    residuals: np.ndarray,
    scheme: str,
) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal columns of the design, the tested ones first, and of the residuals to resample.

    Permutations and signs take those of the model without the tested part (Freedman and Lane).
    """
    tested = span.T @ own.basis
    residuals = residuals if own.mixing is None else residuals @ own.mixing
    squares = np.square(residuals).sum(axis=0)
    if not np.allclose(squares, own.E.diagonal(), rtol=1e4 * model.reduced.least, atol=0):
        raise InputError("The data have changed since the fit. Fit the model again.")
    level = basis.sum(axis=0) / np.sqrt(len(basis))
    if scheme == "permutation" and np.linalg.norm(level @ tested) > 0.999:
        raise InputError(
            f"Shuffling the rows cannot test {own.name!r}, as it leaves their mean as it is. Use "
            "jb.bootstrap_test."
        )
    if scheme == "bootstrap":
        residuals = residuals - residuals.mean(axis=0)
    else:
        residuals = residuals + basis @ (tested @ own.factor) * np.sqrt(model.inflation)
    # A constant column sees nothing of shuffled residuals whose mean is 0.
    is_idle = scheme == "permutation" and abs(level @ level - 1) + abs(level @ tested).max() < 1e-12
    known = np.column_stack([tested, level]) if is_idle else tested
    others = np.linalg.qr(known, mode="complete")[0][:, known.shape[1] :]
    return basis @ np.column_stack([tested, others]), basis_of(residuals, least=0)[0]
