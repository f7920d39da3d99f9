"""The fits of the resamples as they came, and the maps that align them with the fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...engine.resample import Fits
from ...results import Biplot
from ...results.records import map_arrays
from ...results.rotation import nearest_rotation
from ...results.scaling import parse_scaling
from ...results.storage import storable


@storable
@dataclass(frozen=True, eq=False)
class Replicates:
    """One entry for each, on its own principal axes. One that could not be fitted is NaN."""

    singular_values: np.ndarray
    explained: np.ndarray
    divisor: np.ndarray
    loadings: np.ndarray
    """(rank, d) each, for the first replicates only if there is no room for all."""
    means: np.ndarray | None
    """(rank, groups) each"""
    constant: np.ndarray
    overlap: np.ndarray
    """(rank, rank) each: the cosines between its axes and the fit's."""

    @classmethod
    def of(cls, fits: Fits, overlap: np.ndarray) -> Replicates:
        """The engine's `fits`, all certified by now, as they are kept and saved."""
        shared = {name: x for name, x in fits._asdict().items() if name != "certified"}
        return cls(**shared, overlap=overlap)

    def __len__(self) -> int:
        return len(self.divisor)

    def __getitem__(self, index: slice) -> Replicates:
        return map_arrays(lambda x: x[index], self)

    @property
    def failed(self) -> np.ndarray:
        return np.isnan(self.divisor)

    @property
    def kept(self) -> Replicates:
        """Those whose loadings are there."""
        return self[: len(self.loadings)]


@storable
@dataclass(frozen=True, eq=False)
class Reference:
    """The fit as one more replicate, and how the others are brought onto it."""

    own: Replicates
    basis: np.ndarray | None
    """(p, d), if loadings are coordinates in a basis."""
    align: str
    """"procrustes", "axes" or "none"."""

    @classmethod
    def of(
        cls, fit: Biplot, codes: np.ndarray | None, basis: np.ndarray | None, align: str
    ) -> Reference:
        s, axes = np.where(fit.spectrum.null, 0, fit.singular_values), fit.columns.coordinates.T
        means = None
        if codes is not None:
            w = np.ones(len(codes)) if fit.row_weights is None else fit.row_weights
            mass, *sums = (np.bincount(codes, w * x) for x in (1, *fit.rows.coordinates.T))
            means = np.array(sums)[None] / np.where(mass > 0, mass, np.nan)
        own = Replicates(
            singular_values=s[None],
            explained=fit.share_of(s * s)[None],
            divisor=np.array([fit.divisor], float),
            loadings=(axes if basis is None else np.einsum("kp,pd->kd", axes, basis))[None],
            means=means,
            constant=np.zeros(1, bool),
            overlap=np.eye(fit.rank)[None],
        )
        return cls(own, basis, align)

    def lengths(self, found: Replicates) -> np.ndarray:
        """Singular values as they would be in a table with as many rows as the fit's."""
        return found.singular_values * np.sqrt(self.own.divisor / found.divisor)[:, None]

    def maps(self, found: Replicates, scaling: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(count, rank, rank): from scores and from loadings to aligned markers, and their turn."""
        scaling, divisor = parse_scaling(scaling), self.own.divisor[0]
        lengths, own = self.lengths(found), self.lengths(self.own)
        rows, columns = scaling.factors(lengths, lengths == 0, divisor)
        target = scaling.factors(own, own == 0, divisor)[1]
        if self.align == "procrustes":
            sizes = columns[:, :, None] / abs(target).max() * (target / abs(target).max())
            turn = nearest_rotation(np.nan_to_num(sizes * found.overlap))
        else:
            turn = matched_axes(found.overlap)
        return rows[:, :, None] * turn, columns[:, :, None] * turn, turn

    def markers(self, found: Replicates, scaling: Any, side: str = "loadings") -> np.ndarray:
        """(count, rank, d or groups): aligned with the fit's principal axes."""
        rows, columns, _ = self.maps(found, scaling)
        return (columns if side == "loadings" else rows).mT @ getattr(found, side)

    def deviations(self, found: Replicates, scaling: Any, side: str = "loadings") -> np.ndarray:
        markers = self.markers(found, scaling, side)
        markers -= self.markers(self.own, scaling, side)
        return markers

    def of_columns(self, found: Replicates, columns: Any) -> Replicates:
        """The kept replicates, with the plain loadings of some `columns`."""
        found = found.kept
        if self.basis is None:
            return replace(found, loadings=found.loadings[:, :, columns])
        count, k, d = found.loadings.shape
        loadings = found.loadings.reshape(-1, d) @ self.basis[columns].T
        return replace(found, loadings=loadings.reshape(count, k, -1))


def matched_axes(overlap: np.ndarray) -> np.ndarray:
    """The signed permutations that pair each replicate's axes with the nearest of the fit's."""
    near, k = np.nan_to_num(abs(overlap)), overlap.shape[-1]
    partner = near.argmax(axis=2)
    if len(clashes := np.flatnonzero((np.sort(partner, axis=1) != np.arange(k)).any(axis=1))):
        from scipy.optimize import linear_sum_assignment

        partner[clashes] = [linear_sum_assignment(near[i], maximize=True)[1] for i in clashes]
    return (partner[:, :, None] == np.arange(k)) * np.where(overlap < 0, -1.0, 1.0)
