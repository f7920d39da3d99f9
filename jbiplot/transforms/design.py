"""The design matrix of a formula, kept as a rule for each cell of its factors.

A column is a product of one number for the level of each factor, and of some covariates. Tests use
orthonormal contrasts that sum to zero, so the user's coding only decides the coefficients.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..tables import InputError
from ..tables.align import find_name
from ..tables.errors import TooLarge, listing
from ..tables.formula import Factor, Variables, column_names
from ..tables.limits import check_memory

MOST_COLUMNS = 4000
MOST_PREDICTORS = 20_000
"""The most columns where no term is tested."""
INTERCEPT = "Intercept"


@dataclass(frozen=True, eq=False)
class Design:
    terms: tuple[tuple[str, ...], ...]
    factors: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    products: tuple[tuple[tuple[str, int], ...], ...]
    """Of covariates, each as an expression and one of its columns. The first is the empty one."""
    owners: np.ndarray
    """(q,): each column's term."""
    slopes: np.ndarray
    """(q,): each column's product."""
    codings: np.ndarray
    """(all levels, q)"""
    coefficient_names: tuple[str, ...]
    reported: np.ndarray
    """(q, q): the columns in the user's coding, as combinations of these."""

    @classmethod
    def of(cls, terms: tuple[tuple[str, ...], ...], found: Variables) -> Design:
        from scipy.linalg import helmert

        written = cls.as_written(terms, found, MOST_COLUMNS)
        sizes = {name: len(factor.levels) for name, factor in found.factors.items()}
        contrasts = {k: (helmert(size).T * np.sqrt(size), [""] * size) for k, size in sizes.items()}
        scopes = [[(part, ()) for part in own] for own in _parts(terms, set(sizes))]
        own = cls._with(terms, found, scopes, contrasts)
        theirs = np.array([own.products.index(x) for x in written.products])[written.slopes]
        reported = (own.slopes[:, None] == theirs) * 1.0
        for ours, coded in zip(own.by_factor, written.by_factor, strict=True):
            reported *= ours.T @ coded / len(ours)
        reported *= abs(reported) > 1e-13 * abs(reported).max(axis=0)
        return replace(own, coefficient_names=written.coefficient_names, reported=reported)

    @classmethod
    def as_written(cls, terms: tuple, found: Variables, most: int = MOST_PREDICTORS) -> Design:
        """In the user's own coding, so that `reported` is not needed, and is left empty."""
        parts = _parts(terms, set(found.factors))
        _check_size(terms, parts, found, most)
        contrasts = {name: _contrasts(name, factor) for name, factor in found.factors.items()}
        return cls._with(terms, found, [_merged(own) for own in parts], contrasts)

    @classmethod
    def _with(cls, terms: tuple, found: Variables, scopes: list, contrasts: dict) -> Design:
        """`scopes` has each term's parts, as `_merged` gives them."""
        columns = [
            (owner, *column)
            for owner, own in enumerate(scopes)
            for reduced, whole in own
            for column in _columns(terms[owner], reduced, whole, contrasts, found)
        ]
        owners, names, used, codings = zip(*columns, strict=True)
        products = {product: i for i, product in enumerate(dict.fromkeys([(), *used]))}
        return cls(
            terms=terms,
            factors=tuple(found.factors),
            levels=tuple(tuple(factor.groups.labels) for factor in found.factors.values()),
            products=tuple(products),
            owners=np.array(owners),
            slopes=np.array([products[product] for product in used]),
            codings=np.array(codings).T,
            coefficient_names=names,
            reported=np.zeros((0, 0)),
        )

    @cached_property
    def term_names(self) -> tuple[str, ...]:
        return tuple(":".join(term) or INTERCEPT for term in self.terms)

    @cached_property
    def constant(self) -> np.ndarray:
        """(q,): marks the column of ones, if there is one."""
        return (self.slopes == 0) & (self.codings == 1).all(axis=0)

    @cached_property
    def by_factor(self) -> list[np.ndarray]:
        edges = np.cumsum([0, *map(len, self.levels)])
        return [self.codings[start:stop] for start, stop in itertools.pairwise(edges)]

    def find(self, name: Any, noun: str = "term", others: Any = ()) -> str:
        """A term or factor, with or without its C() and in any order of its parts."""
        known = [*(self.term_names if noun == "term" else self.factors), *others]

        def plain(text: Any) -> set[str]:
            parts = (x.replace("`", "").strip() for x in str(text).split(":"))
            parts = (x.partition("(")[2] if x.startswith(("C(", "factor(")) else x for x in parts)
            return {x.split(",")[0].strip("() ").casefold() for x in parts}

        alike = [own for own in known if plain(own) == plain(name)]
        return alike[0] if len(alike) == 1 and name not in known else find_name(known, name, noun)

    def of_cells(self, cells: np.ndarray) -> np.ndarray:
        """(m, q): the factors' part of the rows of `cells` (m, factors)."""
        found = np.ones((len(cells), len(self.slopes)))
        for codes, coding in zip(cells.T, self.by_factor, strict=True):
            found *= coding[codes]
        return found

    def numbers(self, found: Variables) -> list[Any]:
        """The values (n,) of each product, after the empty one."""
        return [math.prod(found.covariates[k][:, j] for k, j in own) for own in self.products[1:]]

    def rows_of(self, found: Variables) -> np.ndarray:
        """(n, q): the whole design, of the fitted rows or of new ones."""
        if odd := set(found.factors) ^ set(self.factors):
            raise InputError(f"{listing(sorted(odd))} must hold numbers, as it did in the fit.")
        n, q = len(found.row_names), len(self.slopes)
        check_memory(3 * n * q, f"A design of {n:,} rows and {q:,} columns")
        with np.errstate(all="ignore"):
            numbers = np.array([np.ones(n), *self.numbers(found)])
        if not (finite := np.isfinite(numbers)).all():
            product, row = np.argwhere(~finite)[0].tolist()
            name = ":".join(expression for expression, _ in self.products[product])
            raise InputError(f"{name} is not finite in row {found.row_names[row]!r}.")
        rows = numbers[self.slopes].T
        for name, levels, coding in zip(self.factors, self.levels, self.by_factor, strict=True):
            groups, place = found.factors[name].groups, {x: i for i, x in enumerate(levels)}
            if unseen := [label for label in groups.labels if label not in place]:
                raise InputError(f"The fit has not seen {listing(unseen)} in {name!r}.")
            rows *= coding[[place[label] for label in groups.labels]][groups.codes]
        return rows

    def marginal(self, factor: str, at: np.ndarray) -> np.ndarray:
        """(levels, q): rows for its means, over all other levels alike and `at` the products."""
        found = at[self.slopes]
        for name, coding in zip(self.factors, self.by_factor, strict=True):
            found = found * (coding if name == factor else coding.mean(axis=0))
        return found


def _check_size(terms: tuple, parts: list, found: Variables, most: int) -> None:
    sizes = {name: len(factor.levels) for name, factor in found.factors.items()}
    if lone := [name for name, size in sizes.items() if size < 2]:
        label = found.factors[lone[0]].groups.labels[0]
        raise InputError(f"The factor {lone[0]!r} has only the level {label!r}. Leave it out.")
    widths = {name: matrix.shape[1] for name, matrix in found.covariates.items()}
    widths |= {name: size - 1 for name, size in sizes.items()}
    count = sum(
        math.prod(widths[x] for x in term if x in part or x not in sizes)
        for term, own in zip(terms, parts, strict=True)
        for part in own
    )
    if count > most:
        raise TooLarge(
            f"The model has {count:,} coefficients for each response; the limit is {most:,}."
            + f" Its factors have {listing(sizes.values())} levels." * bool(sizes)
        )
    check_memory(3 * count * sum(sizes.values()), "The factors' codings", "Merge some levels.")


def _parts(terms: tuple, factors: set[str]) -> list[list[frozenset]]:
    """What each term adds to those before: the main effects and interactions of its factors."""
    seen, parts = set(), []
    for term in terms:
        own, slope = [x for x in term if x in factors], frozenset(term) - factors
        if len(own) > 12:
            raise InputError(f"The term {':'.join(term)} crosses more than 12 factors.")
        every = (x for size in range(len(own) + 1) for x in itertools.combinations(own, size))
        parts.append([x for x in map(frozenset, every) if (slope, x) not in seen])
        seen |= {(slope, x) for x in parts[-1]}
    return parts


def _merged(parts: list[frozenset]) -> list[tuple]:
    """Those as (factors with contrasts, factors with a column for every level), as in R."""
    left, found = dict.fromkeys(parts), []
    while left:
        base = next(iter(left))
        covered = [base]
        whole: list[str] = []
        for name in sorted(frozenset().union(*left) - base):
            if all(x | {name} in left for x in covered):
                covered, whole = covered + [x | {name} for x in covered], [*whole, name]
        found.append((base, whole))
        left = {x: None for x in left if x not in covered}
    return found


def _contrasts(name: str, factor: Factor) -> tuple[np.ndarray, list[str]]:
    from formulaic.transforms.contrasts import TreatmentContrasts

    kind, levels = factor.contrasts or TreatmentContrasts(), factor.levels
    try:
        matrix = kind.get_coding_matrix(levels)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"The coding of {name} does not suit {listing(levels)}: {error}") from None
    values, size = np.asarray(matrix, float), len(levels)
    if values.shape != (size, size - 1) or (
        factor.contrasts and np.linalg.matrix_rank(values - values.mean(axis=0)) < size - 1
    ):
        raise InputError(f"{name} needs {size - 1} independent contrasts of its {size} levels.")
    labels = dict(zip(levels, factor.groups.labels, strict=True))
    form = kind.get_factor_format(levels)
    return values, [form.format(name=name, field=labels.get(x, x)) for x in matrix.columns]


def _columns(term: tuple, reduced: Any, whole: Any, contrasts: dict, found: Variables) -> list:
    """The name, the product of covariates and the coding of each column of one part of a term."""
    choices: list[list[tuple]] = []
    for name in term:
        if name in reduced:
            matrix, names = contrasts[name]
            choices.append([(name, x, own) for x, own in zip(names, matrix.T, strict=False)])
        elif name in whole:
            labels = found.factors[name].groups.labels
            each = zip(labels, np.eye(len(labels)), strict=True)
            choices.append([(name, f"{name}[{label}]", own) for label, own in each])
        elif name in found.covariates:
            names = column_names(name, found.covariates[name])
            choices.append([(name, label, j) for j, label in enumerate(names)])
    columns = []
    for chosen in itertools.product(*choices[::-1]):
        values = {name: value for name, _, value in chosen}
        coding = [values.get(k, np.ones(len(x.levels))) for k, x in found.factors.items()]
        product = tuple(sorted((k, j) for k, j in values.items() if k in found.covariates))
        name = ":".join(label for _, label, _ in chosen[::-1]) or INTERCEPT
        columns.append((name, product, np.concatenate([[], *coding])))
    return columns
