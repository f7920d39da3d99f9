"""How the singular values are shared between row and column markers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..tables import InputError
from ..tables.arguments import is_number
from .records import divide, per_table


class Scaling(NamedTuple):
    """Rows are U S^alpha and columns V S^beta."""

    name: str
    alpha: float
    beta: float
    masses: tuple[bool, bool] = False, False
    """Whether the rows' markers, and the columns', are multiplied by the roots of their masses."""

    @property
    def keeps_inner_products(self) -> bool:
        return abs(self.alpha + self.beta - 1) < 1e-12

    def factors(
        self, s: np.ndarray, null: np.ndarray, divisor: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """What multiplies the scores and the loadings, axis by axis. Null axes stay at zero."""
        safe = np.where(null, 1, s)
        power = max(abs(self.alpha), abs(self.beta))
        if power > 1 and (abs(np.log10(safe)) > 150 / power).any():
            raise InputError(
                f"The scaling {self.name} takes the markers beyond the limit of 1e150. Its powers "
                "usually lie from 0 to 1."
            )
        rows, columns = safe ** (self.alpha - 1), safe**self.beta
        if self.name == "covariance":
            root = np.sqrt(per_table(divisor))
            rows, columns = rows * root, columns / root
        return np.where(null, self.alpha == 1, rows), np.where(null, self.beta == 0, columns)


NAMED: dict[str, tuple] = {
    "form": (1.0, 0.0),
    "covariance": (0.0, 1.0),
    "sqrt": (0.5, 0.5),
    "principal": (1.0, 1.0),
    "rowprincipal": (1.0, 0.0),
    "colprincipal": (0.0, 1.0),
    "contribution": (1.0, 0.0, (False, True)),
    "pearson": (0.5, 0.5, (True, True)),
}


def parse_scaling(scaling: Any) -> Scaling:
    if isinstance(scaling, Scaling):
        return scaling
    if isinstance(scaling, str) and scaling in NAMED:
        return Scaling(scaling, *NAMED[scaling])
    if isinstance(scaling, tuple | list) and len(scaling) == 2 and all(map(is_number, scaling)):
        alpha, beta = map(float, scaling)
        return Scaling(f"({alpha:g}, {beta:g})", alpha, beta)
    raise InputError(
        f"scaling must be {', '.join(map(repr, NAMED))} or a pair (alpha, beta), not {scaling!r}."
    )


def gower_lambda(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The factor that gives rows * lambda and columns / lambda the same mean squared length."""
    row_size, column_size = (
        np.sqrt(np.einsum("...ij,...ij->...", markers, markers) / markers.shape[-2])
        for markers in (rows, columns)
    )
    ratio = divide(np.sqrt(column_size), np.sqrt(row_size))
    return np.where(ratio > 0, ratio, 1)
