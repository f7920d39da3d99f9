"""A formula and a frame become responses, factors and covariates, for the complete rows."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .align import find_name, per_row
from .convert import as_numbers, index_names, is_pandas
from .errors import InputError, counted, listing, named
from .expressions import QUOTED, Categorical, evaluate, names_in
from .groups import Groups, as_groups, warn_of_lookalikes
from .layout import is_number
from .table import Names, pick
from .variables import as_frame

MOST_TERMS = 5000


class Factor(NamedTuple):
    groups: Groups
    contrasts: Any
    """Formulaic's, or None."""
    levels: list
    """As the contrasts know them."""


class Variables(NamedTuple):
    """By their expressions in the formula. Numbers are (n, columns), and are not copied."""

    responses: dict[str, np.ndarray]
    factors: dict[str, Factor]
    covariates: dict[str, np.ndarray]
    row_names: Names
    weights: np.ndarray | None
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    responses: tuple[str, ...]
    terms: tuple[tuple[str, ...], ...]
    """Each is a product of expressions. The intercept is the empty one."""
    columns: frozenset[str]
    """The expressions that are plain names."""
    states: dict[str, dict] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: Any, data: Columns, weights: Any = None) -> Formula:
        import formulaic
        from formulaic.errors import FormulaicError

        if not isinstance(text, str) or text.count("~") < 1:
            raise InputError(f"A formula is text such as 'y1 + y2 ~ a * b', not {text!r:.60}.")
        spare = data.find(weights) if isinstance(weights, str) else None
        names = [str(name) for name in data.names if name != spare]
        try:
            context = {"__formulaic_variables_available__": names}
            sides: Any = formulaic.Formula.from_spec(_checked(text), context=context)
            left, right = ([term.factors for term in side] for side in (sides.lhs, sides.rhs))
        except InputError:
            raise
        except (FormulaicError, AttributeError, RuntimeError, SyntaxError, ValueError) as error:
            raise InputError(
                f"The formula {text!r} cannot be read: {str(error).splitlines()[0]} It needs the "
                "form 'y1 + y2 ~ a * b', with `backticks` around names that have spaces."
            ) from None
        every = [x for term in left + right for x in term]
        if numbers := [x.expr for x in every if x.eval_method.value == "literal" and x.expr != "1"]:
            raise InputError(f"{text!r} uses {numbers[0]} as a term. Put names in `backticks`.")
        if not left or not right or any(len(term) > 1 or term[0].expr == "1" for term in left):
            raise InputError(f"{text!r} needs responses joined by + on its left, and then terms.")
        plain = frozenset(x.expr for x in every if x.eval_method.value == "lookup")
        terms = tuple(
            tuple(x.expr for x in term if x.eval_method.value != "literal") for term in right
        )
        responses = tuple(term[0].expr for term in left)
        if both := set(responses) & {x for term in terms for x in term}:
            raise InputError(f"{listing(sorted(both))} is on both sides of {text!r}.")
        return cls(text, responses, terms, plain)

    @property
    def predictors(self) -> list[str]:
        return list(dict.fromkeys(x for term in self.terms for x in term))

    def variables(self, data: Columns, weights: Any = None, fitting: bool = True) -> Variables:
        """Incomplete rows are left out of a fit, and refused in new data."""
        expressions = [*self.responses * fitting, *self.predictors]
        if isinstance(weights, str):
            weights = data[weights]
        if weights is not None:
            weights = as_numbers(per_row(weights, data.rows, "weights"), "weights").astype(float)
        notes, gaps = [], {}
        for name in dict.fromkeys(x for own in expressions for x in self._names_in(own, data)):
            if (lacking := _gaps(data[name])) is not None:
                gaps[name] = lacking
        if weights is not None and (lacking := _gaps(weights)) is not None:
            gaps["weights"] = lacking
        if gaps:
            out = np.logical_or.reduce(list(gaps.values()))
            rows, where = pick(data.rows, np.flatnonzero(out)), named("column", gaps)
            if not fitting or out.all():
                raise InputError(f"Values of {where} are missing in {named('row', rows)}.")
            notes.append(
                f"Left out {counted(len(rows), 'incomplete row')} ({listing(rows)}), with gaps in "
                f"{where}."
            )
            data, weights = data.only(~out), None if weights is None else weights[~out]

        found = Variables({}, {}, {}, data.rows, weights, notes)
        for own in expressions:
            value = data[own] if own in self.columns else evaluate(own, data.get, self.states)
            is_response = own in self.responses
            if np.shape(getattr(value, "values", value))[:1] != (len(data.rows),):
                raise InputError(f"{own} does not have a value for each row.")
            if isinstance(value, Categorical) or _is_categorical(value, own, is_response):
                if is_response:
                    raise InputError(f"The response {own!r} must hold numbers, not categories.")
                found.factors[own] = _factor(value, own, data.rows)
            else:
                side = found.responses if is_response else found.covariates
                side[own] = np.asarray(value, np.float64).reshape(len(data.rows), -1)
        return found

    def _names_in(self, expression: str, data: Columns) -> list:
        names = [expression] if expression in self.columns else names_in(expression)
        return [data.find(name) for name in names]


def _checked(text: str) -> str:
    """R's powers and cbind, and no formula that takes for ever to expand."""
    text = re.sub(rf"{QUOTED}|\^", lambda x: "**" if x[0] == "^" else x[0], text)
    if listed := re.fullmatch(r"\s*cbind\s*\((.*)\)\s*~(.*)", text, re.DOTALL):
        parts, depth = [], 0
        for token in re.findall(rf"{QUOTED}|.", listed[1], re.DOTALL):
            if depth == 0 and token in ("+", "-", "*", "/"):
                raise InputError("Put arithmetic on a response inside I(), as in I(y1 - y2).")
            depth += (token == "(") - (token == ")")
            parts.append("+" if (token, depth) == (",", 0) else token)
        text = f"{''.join(parts)} ~{listed[2]}"
    bare = re.sub(QUOTED, "x", text)
    while (shorter := re.sub(r"\w\([^()]*\)|\{[^{}]*\}", "x", bare)) != bare:
        bare = shorter
    left, _, right = bare.partition("~")
    if "-" in left:
        raise InputError("Put a difference of responses inside I(), as in I(y1 - y2).")
    size = len(re.findall(r"[\w.]+", right))
    power = max([int(x[:9]) for x in re.findall(r"\*\*[\s(]*(\d+)", right)], default=1)
    crossed = max(len(re.findall(r"(?<!\*)\*(?!\*)", part)) for part in right.split("+"))
    if len(text) > 10**5 or 2**crossed > MOST_TERMS or power * np.log2(size + 1) > 24:
        raise InputError(f"This formula has too many terms; the limit is {MOST_TERMS:,}.")
    return text


class Columns:
    """A frame, or a dict whose values may be matrices, by name in any letter case."""

    def __init__(self, data: Any, rows: Names | None = None, kept: Any = None) -> None:
        if not isinstance(data, dict) and not hasattr(data, "columns"):
            raise InputError(f"A formula needs a frame or a dict, not {type(data).__name__}.")
        if not isinstance(data, dict) or all(np.ndim(x) < 2 for x in data.values()):
            data = as_frame(data).data if rows is None else data
        elif len({np.shape(x)[:1] for x in data.values()}) > 1:
            raise InputError("The values of the dict differ in length.")
        if rows is None:
            is_frame = is_pandas(data, "DataFrame")
            rows = index_names(data.index) if is_frame else range(len(next(iter(data.values()))))
        self.data, self.rows, self.kept, self.names = data, rows, kept, list(data)

    def find(self, name: Any) -> Any:
        return name if name in self.data else find_name(self.names, name)

    def __getitem__(self, name: Any) -> Any:
        column = self.data[self.find(name)]
        column = column if is_pandas(column, "Series") else np.asarray(column)
        return column if self.kept is None else column[self.kept]

    def get(self, name: str) -> Any:
        """For arithmetic, in which pandas' own types of numbers are plain ones."""
        column = self[name]
        return np.asarray(column, np.float64) if column.dtype.kind in "fiu" else column

    def only(self, kept: np.ndarray) -> Columns:
        return Columns(self.data, pick(self.rows, np.flatnonzero(kept)), kept)


def _gaps(column: Any) -> np.ndarray | None:
    import pandas as pd

    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "f":
        with np.errstate(all="ignore"):
            if not np.isnan(np.einsum(np.asarray(column), range(column.ndim), ())):
                return None
    gaps: Any = np.asarray(pd.isna(column)).reshape(len(column), -1).any(axis=1)
    return gaps if gaps.any() else None


def _is_categorical(value: Any, name: str, is_response: bool) -> bool:
    kind = value.dtype.kind
    if kind in "mMc":
        raise InputError(f"{name!r} holds {value.dtype}. Make it numbers, or write C({name}).")
    if kind in "fiu" or (kind == "b" and is_response):
        return False
    if str(value.dtype) != "category" and kind != "b":
        sample = np.asarray(value[:: len(value) // 2000 + 1], object).ravel()
        numeric = np.array([is_number(str(x)) for x in sample])
        if numeric.mean() > 0.5 and len(set(sample[numeric])) > min(12, numeric.sum() / 2):
            odd = f", such as {sample[numeric.argmin()]!r}" * (not numeric.all())
            raise InputError(
                f"{name!r} looks like numbers, but holds text{odd}. Correct it, or write C({name}) "
                "for a factor."
            )
    return True


def _factor(value: Any, name: str, rows: Names) -> Factor:
    import pandas as pd

    values, contrasts, order = value if isinstance(value, Categorical) else (value, None, None)
    if np.ndim(values) != 1:
        raise InputError(f"The factor {name!r} needs one label for each row.")
    values = pd.Series(values, name=name).reset_index(drop=True)
    if order is not None:
        if len(set(order)) < len(order) or not (listed := values.isin(order)).all():
            raise InputError(f"The levels of {name} must list each of its categories once.")
        values = pd.Series(pd.Categorical(values[listed], order), name=name)
    groups = as_groups(values, range(len(rows)))
    if len(set(groups.labels)) < len(groups.labels):
        raise InputError(f"The factor {name!r} mixes numbers and text that read alike.")
    warn_of_lookalikes(groups)
    return Factor(groups, contrasts, list(groups.values or groups.labels))
