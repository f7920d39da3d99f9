"""What a bootstrap found."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...engine.lapack import one_blas_thread
from ...results import Biplot, storage
from ...results.ellipsoid import Ellipsoid, Interval
from ...results.records import frozen
from ...results.scaling import Scaling
from ...results.summary import Text, near_ties
from ...tables import InputError
from ...tables.align import positions_of
from ...tables.arguments import choice, probability
from . import intervals, regions, report
from .intervals import Statistic
from .quantiles import checked_method
from .replicates import Reference, Replicates, matched_axes
from .schemes import Scheme

if TYPE_CHECKING:
    import pandas as pd

    from ...plot import BiplotDisplay, Page, ScreeDisplay

MOST_ANGLES = 1000
"""Columns."""


@storage.storable
@dataclass(frozen=True, eq=False)
class Grouping:
    codes: np.ndarray
    labels: tuple[str, ...]
    title: str
    has_missing: bool
    units: np.ndarray
    """The independent rows, clusters or blocks in each group."""
    by_row: bool = False
    """Whether each row is a group of its own."""


@storage.storable
@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(storage.Saved):
    """The replicates of a `fit`. One that could not be fitted is NaN, and `failed` marks it.

    Methods that take `scaling` and `dims` use the fit's default scaling and all its axes unless
    told otherwise. `columns` are names or positions.
    """

    fit: Biplot
    scheme: Scheme
    reference: Reference
    draws: Replicates
    jackknife: Replicates | None
    thinned: Replicates | None
    """Fits with further cells taken away, if some are missing."""
    running: np.ndarray | None
    grouping: Grouping | None
    trouble: str

    @property
    def replicates(self) -> int:
        return len(self.draws)

    @property
    def seed(self) -> int | None:
        return self.scheme.seed

    @property
    def alignment(self) -> str:
        """By "procrustes" or "axes", or "none" for the partial bootstrap."""
        return self.reference.align

    @property
    def singular_values(self) -> np.ndarray:
        """(replicates, rank): each replicate's own, in decreasing order."""
        return self.draws.singular_values

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        return frozen(self.values("eigenvalues"))

    @cached_property
    def explained(self) -> np.ndarray:
        return frozen(self.values("explained"))

    @cached_property
    def column_markers(self) -> np.ndarray:
        """(replicates, p, rank): aligned with the fit's, in its default scaling."""
        return frozen(self.values("column_markers"))

    @property
    def group_names(self) -> tuple[str, ...]:
        return self._grouping().labels

    @cached_property
    def group_markers(self) -> np.ndarray:
        """(replicates, groups, rank): the groups' mean row markers; NaN where one was not drawn."""
        self._grouping()
        markers = self.reference.markers(self.draws, self.fit.default_scaling, "means")
        return frozen(self.fit.turned(markers.mT))

    @cached_property
    def plane_angles(self) -> np.ndarray:
        """(replicates,): the largest angle, in degrees, between each fitted space and the fit's."""
        overlap = np.nan_to_num(self.draws.overlap)
        least = np.sqrt(np.clip(np.linalg.eigvalsh(overlap.mT @ overlap)[:, 0], 0, 1))
        return frozen(
            np.where(self.failed | ~self._axes_vary, np.nan, np.degrees(np.arccos(least)))
        )

    @cached_property
    def swap_rate(self) -> np.ndarray:
        """(rank,): how often each axis is matched by another, or lies 45° outside all of them."""
        overlap = self.draws.overlap[~self.failed]
        moved = matched_axes(overlap).diagonal(axis1=1, axis2=2) == 0
        rates = (moved | (np.square(overlap).sum(axis=1) < 0.5)).mean(axis=0)
        return frozen(np.where(self._axes_vary & ~self.fit.spectrum.null, rates, np.nan))

    @property
    def _axes_vary(self) -> np.bool_:
        """Whether the replicates' axes move as another sample's would."""
        return np.bool_(self.alignment != "none" and self.scheme.name != "jackknife")

    @cached_property
    def tilt(self) -> np.ndarray:
        return regions.find_tilt(self)

    @property
    def loose_axes(self) -> np.ndarray:
        """(rank,): which principal axes are nearly tied with one that alignment cannot undo."""
        return regions.loose_axes(self)

    @property
    def determined(self) -> bool | None:
        """Whether the target of the alignment, the fitted space or each axis, is determined.

        The partial bootstrap cannot tell.
        """
        if self.alignment == "none":
            return None
        if self.scheme.name == "counts":
            return bool(self.tilt.max() < 0.06 and not self.fit.spectrum.null.any())
        if self.fit.projector is not None:
            return not (near_ties(self.fit)[-1] or self.fit.spectrum.null.any())
        return not (self.loose_axes.any() or self.fit.spectrum.null.any())

    @property
    def failed(self) -> np.ndarray:
        return self.draws.failed

    @property
    def degenerate(self) -> dict[str, int]:
        """The numbers of replicates of each degenerate kind."""
        draws, own = self.draws, self.reference.own
        lost = (draws.singular_values == 0) & (own.singular_values > 0)
        vanished = np.zeros((len(draws), 0), bool)
        if draws.means is not None and own.means is not None:
            vanished = np.isnan(draws.means[:, 0]) & ~np.isnan(own.means[:, 0])
        kinds = {
            "constant_column": draws.constant,
            "lost_axis": lost.any(axis=1),
            "vanished_group": vanished.any(axis=1) & ~draws.failed,
            "failed": draws.failed,
        }
        return {kind: int(np.count_nonzero(found)) for kind, found in kinds.items()}

    @property
    def left_out(self) -> Replicates | None:
        """The jackknife's fits."""
        return self.draws if self.scheme.name == "jackknife" else self.jackknife

    def column_regions(
        self, level: float = 0.95, scaling: Any = None, dims: Any = None
    ) -> Ellipsoid:
        """A confidence region for each column's marker."""
        return self._regions("loadings", level, scaling, dims)

    def group_regions(
        self, level: float = 0.95, scaling: Any = None, dims: Any = None
    ) -> Ellipsoid:
        """A confidence region for each group's mean row marker, in the order of `group_names`."""
        self._grouping()
        return self._regions("means", level, scaling, dims)

    def row_regions(self, level: float = 0.95, scaling: Any = None, dims: Any = None) -> Ellipsoid:
        """A confidence region for each row's marker, if the counts were resampled."""
        if self.grouping is None or not self.grouping.by_row:
            raise InputError(
                "Rows have regions if counts are resampled, without groups= and up to 1,000 rows."
            )
        return self._regions("means", level, scaling, dims)

    def values(self, name: str, **where: Any) -> np.ndarray:
        """A statistic of every replicate. `interval` has the names and the options."""
        statistic = self.statistic(name, **where)
        if statistic.name not in intervals.OF_AXES and self.running is not None:
            raise InputError(
                f"Only {len(self.draws.loadings):,} of the {self.replicates:,} replicates' "
                "loadings were kept. Regions and intervals need no more; to keep all, pass "
                f"memory={self.replicates * self.reference.own.loadings.nbytes:_}."
            )
        pieces = [x.of(self, self.draws) for x in statistic.pieces(self.replicates)]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)

    def estimate(self, name: str, **where: Any) -> np.ndarray:
        """A statistic of the fit itself."""
        return self.statistic(name, **where).of(self, self.reference.own)[0]

    def interval(
        self, name: str, level: float = 0.95, method: str | None = None, **where: Any
    ) -> Interval:
        """The ends (low, high) of confidence intervals, each in the shape of the statistic.

        Args:
            name: "singular_values", "eigenvalues" or "explained" (rank,); "loadings" or
                "column_markers" (p, rank); the arrows' "lengths" (p,) or their "angles"
                (p, p), in degrees.
            level: The confidence level.
            method: "percentile", "bca" or "basic"; the jackknife has only "t".
            where: `scaling`, `dims` and `columns`.
        """
        return Interval(*self._ends(name, level, method, where)[:2])

    def monte_carlo_error(
        self, name: str, level: float = 0.95, method: str | None = None, **where: Any
    ) -> Interval:
        """The standard errors of `interval`'s ends over seeds, which more replicates reduce."""
        return Interval(*self._ends(name, level, method, where)[2:])

    def standard_error(self, name: str, **where: Any) -> np.ndarray:
        statistic = self.statistic(name, **where)
        return intervals.summarize(self, statistic, intervals.standard_error)[0]

    def summary(self, level: float = 0.95) -> Text:
        """Which axes and arrows are stable, in words and small tables."""
        return Text(report.as_text(self, probability(level, "level")))

    def to_frame(self, part: str = "columns", level: float = 0.95) -> pd.DataFrame:
        """The "columns" or "axes" as a pandas frame, with their intervals."""
        return report.to_frame(self, choice(part, "part", ("columns", "axes")), level)

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """Regions, intervals and counts as plain lists and numbers, without the replicates."""
        return report.to_dict(self, level)

    def plot(
        self,
        ax: Any = None,
        dims: Any = (0, 1),
        scaling: Any = None,
        groups: Any = None,
        **options: Any,
    ) -> BiplotDisplay:
        """Draw the biplot with its regions. `jbiplot.plot.stability` has the options."""
        from ... import plot

        return plot.stability(self, ax, dims, scaling, groups, **options)

    def interactive(self, **options: Any) -> Page:
        """The figure of `plot(**options)` as a page for a browser or a notebook."""
        from ... import plot

        return plot.as_page(self.plot, **options)

    def scree(self, ax: Any = None, axes: int = 10, level: float = 0.95) -> ScreeDisplay:
        """Draw the scree plot, with intervals for the fitted axes."""
        from ... import plot

        return plot.scree_intervals(self, ax, axes, level)

    def statistic(
        self, name: str, scaling: Any = None, dims: Any = None, columns: Any = None
    ) -> Statistic:
        """Check the name and the options of a statistic."""
        choice(name, "name", [*intervals.OF_AXES, *intervals.OF_COLUMNS, *intervals.ALIASES])
        names = self.fit.column_names
        chosen = positions_of(slice(None) if columns is None else columns, names, "column")
        if not len(chosen):
            raise InputError("columns names no column.")
        if name == "angles" and len(chosen) > MOST_ANGLES:
            raise InputError(
                f"Angles are limited to {MOST_ANGLES:,} arrows, and there are {len(chosen):,}. "
                "Choose some with columns=."
            )
        name = intervals.ALIASES.get(name, name)
        return Statistic(name, self._scaling(scaling), self._dims(dims), chosen, chosen)

    def _ends(self, name: str, level: float, method: str | None, where: dict) -> np.ndarray:
        method = checked_method(method, self.scheme)
        statistic, level = self.statistic(name, **where), probability(level, "level")
        return intervals.summarize(self, statistic, intervals.ends, level, method)

    def _regions(self, side: str, level: float, scaling: Any, dims: Any) -> Ellipsoid:
        level = probability(level, "level")
        with one_blas_thread():
            return regions.regions(self, side, level, self._scaling(scaling), self._dims(dims))

    def _scaling(self, scaling: Any) -> Scaling:
        chosen = self.fit.scaling_of(scaling)
        if any(chosen.masses):
            raise InputError(
                f"The {chosen.name!r} scaling has no regions, since the masses vary too."
            )
        return chosen

    def _dims(self, dims: Any) -> list[int]:
        rank = self.fit.rank
        given = range(rank) if dims is None else dims if np.iterable(dims) else [dims]
        axes = list(itertools.islice(given, rank + 1))
        are_axes = all(
            isinstance(i, int | np.integer) and not isinstance(i, bool) and 0 <= i < rank
            for i in axes
        )
        if not axes or not are_axes or len(set(axes)) < len(axes):
            raise InputError(f"dims must be different axes from 0 to {rank - 1}, not {dims!r}.")
        return list(map(int, axes))

    def _grouping(self) -> Grouping:
        if self.grouping is None:
            raise InputError("This bootstrap has no groups. Run it with groups=.")
        return self.grouping

    def __repr__(self) -> str:
        return f"<Bootstrap: {report.heading(self)}>"
