"""A linear model's data, reduced to as few rows as it has columns, and least squares on those."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..transforms.bases import basis_of
from .storage import storable


@storable
@dataclass(frozen=True, eq=False)
class Reduced:
    """Any projection of the data's columns onto each other is the same on these rows."""

    rows: np.ndarray
    """(m, q + p): the means times the root of the total weight, then a root of the sums of
    products about the means. Keeping those apart saves the digits of columns far from 0."""
    constant: np.ndarray
    """(q,): marks the design's column of ones."""
    least: float
    """What is negligible, relative to a column's length."""

    @property
    def x(self) -> np.ndarray:
        return self.rows[:, : len(self.constant)]

    @property
    def y(self) -> np.ndarray:
        return self.rows[:, len(self.constant) :]

    def span(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An orthonormal basis U (m, rank) of the `chosen` columns (a mask), and T of U = x T."""
        x, level = self.x, (self.constant & chosen).any()
        own = np.flatnonzero(chosen & ~self.constant)
        basis, turn = np.zeros((len(x), 0)), np.zeros((x.shape[1], 0))
        if len(own):
            columns = x[:, own] * (np.arange(len(x)) >= level)[:, None]
            basis, part = basis_of(columns, least=self.least)
            turn = np.zeros((x.shape[1], part.shape[1]))
            turn[own] = part
            basis, turn = (z[:, part.any(axis=0)] for z in (basis, turn))
        if not level:
            return basis, turn
        unit = self.constant / x[0, self.constant]
        turn = np.column_stack([unit, turn - np.outer(unit, x[0] @ turn)])
        return np.column_stack([np.eye(len(x), 1), basis]), turn

    def beyond(self, given: np.ndarray, tested: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Orthonormal bases of the `given` columns, and of what the `tested` ones add to them."""
        known, both = self.span(given)[0], self.span(given | tested)[0]
        rest = np.linalg.svd(both.T @ known)[0][:, known.shape[1] :] if known.size else None
        return known, both if rest is None else both @ rest

    def aliased(self, turn: np.ndarray, reported: np.ndarray) -> tuple[np.ndarray, Any]:
        """For the `turn` of all columns: null vectors (k, q) of the `reported` coefficients, each
        of which is 1 at a place of its own and 0 at the others' places; and those places.

        Later columns give way to earlier ones, as in R.
        """
        q, rank = turn.shape
        if q == rank:
            return np.zeros((0, q)), []
        x = self.x @ reported
        lengths = np.linalg.norm(x[int(self.constant.any()) :], axis=0)
        lengths = np.where(lengths > self.least * abs(x[0]), lengths, abs(x[0]))
        lengths = np.where(lengths > self.least * lengths.max() * 1e-7, lengths, 1)
        onto = np.linalg.solve(reported, np.eye(q) - turn @ (self.x @ turn).T @ self.x) @ reported
        null = np.linalg.svd(onto * lengths[:, None] / lengths)[0][:, : q - rank].T
        places: list[int] = []
        for i in range(len(null)):
            sizes = np.linalg.norm(null[i:], axis=0)
            places.append(j := int(np.flatnonzero(sizes > 1e-6 * sizes.max())[-1]))
            best = i + int(abs(null[i:, j]).argmax())
            null[[i, best]] = null[[best, i]]
            null[i] /= null[i, j]
            null -= np.outer(null[:, j] * (np.arange(len(null)) != i), null[i])
        return null * (abs(null) > 1e-9) / lengths * lengths[places, None], places
