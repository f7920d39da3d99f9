"""The results of MCA and of nonlinear PCA, which predict categories."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..tables import InputError, Table
from ..tables.align import positions_of
from ..tables.arguments import choice
from ..tables.errors import listing
from ..transforms.codings import Categories
from .biplot import Biplot
from .counts import WithMasses
from .records import divide, frozen, per_table
from .storage import storable
from .summary import MOST_LINES, Report
from .supplementary import checked_data

if TYPE_CHECKING:
    import pandas as pd


class Rule(NamedTuple):
    """Predicts the label with the largest slopes @ scores + levels, so its regions are convex."""

    title: str
    labels: tuple[str, ...]
    slopes: np.ndarray
    """(labels, rank): on the unrotated axes."""
    levels: np.ndarray

    def predict(self, scores: np.ndarray) -> np.ndarray:
        pieces = np.array_split(scores, len(scores) * len(self.labels) // 2**22 + 1)
        return np.concatenate([(x @ self.slopes.T + self.levels).argmax(axis=1) for x in pieces])


@dataclass(frozen=True, eq=False, repr=False)
class Categorical(Biplot):
    @property
    def categories(self) -> Categories:
        return getattr(self.coding, "categories", self.coding)

    @property
    def variables(self) -> tuple:
        return self.categories.variables

    def rule(self, variable: Any) -> Rule:
        """How the scores predict a categorical variable."""
        if self.is_stack:
            raise InputError("Categories are predicted by the fit of one table, such as fits[0].")
        own, j = self.categories, self._factor(variable)
        return Rule(str(own.variables[j]), own.levels[j], *self._rule(j))

    def _factor(self, variable: Any) -> int:
        """The position of a categorical variable."""
        own = self.categories
        found: Any = [] if variable is None else positions_of(variable, own.variables, "variable")
        if len(found) != 1 or found[0] < own.numbers:
            factors = listing(own.variables[own.numbers :], 12)
            raise InputError(f"Name one of the categorical variables {factors}.")
        return int(found[0])

    def _rule(self, variable: int) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def observed(self, variable: Any, data: Any = None) -> np.ndarray:
        """(n,): each row's position in the `labels` of the variable's `rule`."""
        return self._observed(self._codes(data), variable)

    def _codes(self, data: Any) -> Any:
        return self.source.extra if self.source and data is None else checked_data(self, data)[1]

    def _observed(self, codes: Any, variable: Any) -> np.ndarray:
        return np.asarray(codes[..., [self._factor(variable)]], np.intp)[..., 0]

    def predicted(self, new_rows: Any = None) -> pd.DataFrame:
        """The category in whose prediction region each row lies, for each categorical variable."""
        import pandas as pd

        rows = self.fitted_or_placed(new_rows)
        own, found = self.categories, {}
        for name, values in list(zip(own.variables, own.values, strict=True))[own.numbers :]:
            rule = self.rule([name])
            labels = [*values, *rule.labels[len(values) :]]
            found[name] = pd.Categorical.from_codes(rule.predict(rows.coordinates), labels)
        return pd.DataFrame(found, rows.names)

    def accuracy(self, data: Any = None) -> dict[Any, float]:
        """For each categorical variable, the share of rows that are `predicted` correctly."""
        predicted, codes = self.predicted(), self._codes(data)
        return {
            name: float(np.mean(found.cat.codes == self._observed(codes, [name])))
            for name, found in predicted.items()
        }

    def read(self, data: Any) -> tuple[Table, Any]:
        return self.encoded(data), self.categories.codes(data).cells


@storable
@dataclass(frozen=True, eq=False, repr=False)
class MultipleCorrespondence(Categorical, WithMasses):
    adjusted_totals: np.ndarray | None = None
    """(2,): Greenacre's and Benzecri's."""

    @property
    def adjusted_inertias(self) -> np.ndarray:
        """(rank,): (Q / (Q - 1))^2 (inertia - 1 / Q)^2 for Q variables, and 0 for a lesser one."""
        if self.transform.chi_square is None or self.categories.numbers or len(self.variables) < 2:
            raise InputError(
                "Adjusted inertias need chi-square distances and 2 or more factors only."
            )
        return frozen(adjusted(np.square(self.singular_values), len(self.variables)))

    def adjusted_explained(self, total: str = "greenacre") -> np.ndarray:
        """(rank,): those as shares of Greenacre's total, or of their own sum ("benzecri")."""
        inertias, names = self.adjusted_inertias, ("greenacre", "benzecri")
        choice(total, "total", names)
        if self.adjusted_totals is None:
            raise InputError("The adjusted totals are limited to 2,000 categories.")
        return divide(inertias, per_table(self.adjusted_totals[..., names.index(total)]))

    @property
    def discrimination(self) -> np.ndarray:
        """(variables, rank): the squared correlation ratio of each variable with each axis."""
        owners, offset, scale = self.categories.owners, self.transform.offset, self.transform.scale
        variance = self.columns.squares * scale**2
        inertias = np.square(self.singular_values)[..., None, :]
        covariances = np.square(self.turned(self.axes * inertias * scale[..., None]))
        spread = np.where(owners < self.categories.numbers, variance, offset)[..., None]
        parts = divide(covariances, spread * self.eigenvalues[..., None, :])
        return frozen(np.add.reduceat(parts, np.flatnonzero(self.categories.places == 0), axis=-2))

    @property
    def category_points(self) -> np.ndarray:
        """(p, rank): Gower's category level points, which add up to a row's scores."""
        t, owners = self.transform, self.categories.owners
        steps = divide(self.axes, t.scale[..., None])
        starts = np.flatnonzero(self.categories.places == 0)
        centres = np.add.reduceat(steps * t.offset[..., None], starts, axis=-2)[..., owners, :]
        return frozen(self.turned(steps - centres * (owners >= self.categories.numbers)[:, None]))

    def _rule(self, variable: int) -> tuple[np.ndarray, np.ndarray]:
        """The nearest category level point, in the space of all categories."""
        own, t = self.categories.owners == variable, self.transform
        levels = np.where(t.offset[own] > 0, divide(t.offset - 0.5, t.scale**2)[own], -np.inf)
        return divide(self.axes, t.scale[:, None])[own], levels

    def details(self) -> list[str]:
        numbers = self.variables[: self.categories.numbers]
        kind = "chi-square distances" if self.transform.scaled else "extended matching coefficient"
        details = [f"{len(self.variables):,} variables", kind]
        return [*details, f"numbers in {listing(numbers)}"] if numbers else details

    def report(self) -> Report:
        values = "total", "variables", "discrimination", "category_points"
        if self.adjusted_totals is None:
            return Report(values=values)
        rows = [["Axis", "Adjusted inertia", "Greenacre", "Benzecri"]]
        shares = np.transpose([self.adjusted_explained(), self.adjusted_explained("benzecri")])
        for i, inertia in enumerate(self.adjusted_inertias[:MOST_LINES]):
            rows.append([f"Dim{i + 1}", f"{inertia:.5g}", *(f"{x:.1%}" for x in shares[i])])
        return Report([rows], (), (*values, "adjusted_inertias"))


def adjusted(inertias: np.ndarray, variables: int) -> np.ndarray:
    return np.square(np.maximum(inertias * variables - 1, 0) / (variables - 1))


@storable
@dataclass(frozen=True, eq=False, repr=False)
class NonlinearComponents(Categorical):
    @property
    def quantifications(self) -> dict[Any, dict[str, Any]]:
        """Each categorical variable's value for each of its categories."""
        own, values = self.categories, np.moveaxis(self.coding.values, (-2, -1), (0, 1))
        return {
            name: {label: frozen(x[...]) for label, x in zip(levels, found, strict=False)}
            for name, levels, found in zip(own.variables, own.levels, values, strict=True)
            if levels
        }

    def _rule(self, variable: int) -> tuple[np.ndarray, np.ndarray]:
        """The category whose value is nearest the fitted one."""
        t = self.transform
        values = self.coding.values[variable, : len(self.categories.levels[variable])]
        slopes = np.outer(values, self.axes[variable] * t.scale[variable])
        return slopes, values * t.offset[variable] - values**2 / 2

    def details(self) -> list[str]:
        numbers, ordered = self.categories.numbers, sum(self.coding.ordered)
        counts = numbers, ordered, len(self.variables) - numbers - ordered
        return [
            f"{n:,} {kind}"
            for n, kind in zip(counts, ("numeric", "ordered", "nominal"), strict=True)
            if n
        ]

    def report(self) -> Report:
        lines = [
            f"{name}: " + ", ".join(f"{label} {x:z.2f}" for label, x in list(own.items())[:12])
            for name, own in list(self.quantifications.items())[:MOST_LINES]
        ]
        return Report((), ["Quantifications:", *lines] * bool(lines), ("quantifications",))
