"""A formula and a frame become responses, factors and covariates, for the complete rows."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from .align import find_name, per_row
from .arrays import as_source
from .convert import as_numbers, index_names, is_pandas, shape_of
from .errors import InputError, TooLarge, counted, listing, named, warn
from .expressions import QUOTED, Categorical, evaluate, names_in, tidied
from .groups import Groups, as_groups, plain_array, warn_of_lookalikes
from .limits import check_limit, check_memory
from .notation import is_number
from .table import Names, pick
from .variables import as_frame

MOST_TERMS = 20_000
_MOST_PRODUCTS = 2**18
"""Of terms, that a power forms before its repeats are dropped."""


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

    @property
    def response_names(self) -> tuple[str, ...]:
        return tuple(x for name, own in self.responses.items() for x in column_names(name, own))


def column_names(expression: str, matrix: np.ndarray) -> list[str]:
    width = matrix.shape[1]
    return [f"{expression}[{j + 1}]" for j in range(width)] if width > 1 else [expression]


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    responses: tuple[str, ...]
    terms: tuple[tuple[str, ...], ...]
    """Each is a product of expressions. The intercept is the empty one."""
    columns: frozenset[str]
    """The expressions that are plain names."""
    states: dict[str, dict] = field(default_factory=dict)
    """What the expressions' transformations have learnt from the fitted rows."""
    factors: set[str] = field(default_factory=set)
    """The expressions that were categories there, and stay so if new rows have them as numbers."""

    @classmethod
    def parse(cls, text: Any, data: Columns, weights: Any = None) -> Formula:
        from formulaic.errors import FormulaicError

        if not isinstance(text, str) or text.count("~") < 1:
            raise InputError(f"A formula is text such as 'y1 + y2 ~ a * b', not {text!r:.60}.")
        spare = data.find(weights) if isinstance(weights, str) else None
        # Formulaic sees plain symbols, so that any name works and equal columns are equal.
        symbols: dict[str, str] = {}
        plain = {}

        def symbol(expression: str, is_name: bool) -> str:
            own = str(data.find(expression)) if is_name else tidied(expression)
            plain[own] = is_name
            for name in () if is_name else names_in(own):
                data.find(name)
            return symbols.setdefault(own, f"v{len(symbols)}")

        try:
            simple = _with_symbols(_without_cbind(text), symbol)
            others = [x for x in data.names if x != spare] if "." in simple else []
            left, right = _expanded(simple, [symbol(x, True) for x in others])
        except InputError:
            raise
        except FormulaicError, AttributeError, RuntimeError, SyntaxError, ValueError:
            raise InputError(
                f"The formula {text!r} cannot be read. It needs the form 'y1 + y2 ~ a * b', with "
                "`backticks` around names that have spaces."
            ) from None
        meanings = {short: own for own, short in symbols.items()}
        known = {*meanings, "1"}
        if odd := [x.expr for own in left + right for x in own if x.expr not in known]:
            raise InputError(f"{text!r} uses {odd[0]} as a term. Put names in `backticks`.")
        if not left or not right or any(len(term) > 1 or term[0].expr == "1" for term in left):
            raise InputError(f"{text!r} needs responses joined by + on its left, and then terms.")
        check_limit(len(right), MOST_TERMS, "terms", "A formula")
        terms = tuple(tuple(meanings[x.expr] for x in term if x.expr != "1") for term in right)
        responses = tuple(meanings[term[0].expr] for term in left)
        if ("Intercept",) in terms:
            raise InputError("A predictor cannot be called 'Intercept'. Write I(Intercept).")
        if both := set(responses) & {x for term in terms for x in term}:
            raise InputError(f"{listing(sorted(both))} is on both sides of {text!r}.")
        return cls(text, responses, terms, frozenset(x for x in plain if plain[x]))

    @property
    def predictors(self) -> list[str]:
        return list(dict.fromkeys(x for term in self.terms for x in term))

    def variables(
        self, data: Columns, weights: Any = None, fitting: bool = True, dropping: bool = True
    ) -> Variables:
        """Responses are read only for `fitting`. Then incomplete rows are left out, if `dropping`
        them is allowed; otherwise they are refused."""
        expressions = [*self.responses * fitting, *self.predictors]
        if isinstance(weights, str):
            weights = data[weights]
        if weights is not None:
            weights = as_numbers(per_row(weights, data.rows, "weights"), "weights").astype(float)
            if weights.ndim > 1:
                raise InputError(f"weights needs one number a row, not the shape {weights.shape}.")
        used = {name: data[name] for own in expressions for name in self._names_in(own, data)}
        used |= {} if weights is None else {"weights": weights}
        gaps = {name: rows for name, x in used.items() if (rows := _gaps(x)) is not None}
        notes = []
        if gaps:
            out = np.logical_or.reduce(list(gaps.values()))
            lost, where = pick(data.rows, np.flatnonzero(out)), named("column", gaps)
            if not (fitting and dropping) or out.all():
                raise InputError(
                    f"Values of {where} are missing in {named('row', lost)}. Fill them in, or drop "
                    "those rows."
                )
            notes.append(
                f"Left out {counted(len(lost), 'incomplete row')} ({listing(lost)}), with gaps in "
                f"{where}."
            )
            data, weights = data.only(~out), None if weights is None else weights[~out]
        if weights is not None and 1 < np.count_nonzero(weights) < len(weights):
            data, weights = data.only(weights != 0), weights[weights != 0]

        found = Variables({}, {}, {}, data.rows, weights, notes)
        for own in expressions:
            value = data[own] if own in self.columns else evaluate(own, data.get, self.states)
            is_response = own in self.responses
            inner = value.values if isinstance(value, Categorical) else value
            if getattr(inner, "shape", ())[:1] != (len(data.rows),):
                raise InputError(f"{own} does not have a value for each row.")
            is_factor = isinstance(value, Categorical) or own in self.factors
            if is_factor or _is_categorical(value, own, is_response):
                if is_response:
                    raise InputError(f"The response {own!r} must hold numbers, not categories.")
                found.factors[own] = _factor(value, own, data.rows)
            else:
                side = found.responses if is_response else found.covariates
                side[own] = np.asarray(value, np.float64).reshape(len(data.rows), -1)
        if fitting:
            self.factors.update(found.factors)
        return found

    def _names_in(self, expression: str, data: Columns) -> list:
        names = [expression] if expression in self.columns else names_in(expression)
        return [data.find(name) for name in names]


def _without_cbind(text: str) -> str:
    if not (listed := re.fullmatch(r"\s*cbind\s*\((.*)\)\s*~(.*)", text, re.DOTALL)):
        return text
    parts, depth = [], 0
    for token in re.findall(rf"{QUOTED}|.", listed[1], re.DOTALL):
        if depth == 0 and token in ("+", "-", "*", "/"):
            raise InputError("Put arithmetic on a response inside I(), as in I(y1 - y2).")
        depth += (token == "(") - (token == ")")
        parts.append("+" if (token, depth) == (",", 0) else token)
    return f"{''.join(parts)} ~{listed[2]}"


def _with_symbols(text: str, symbol: Callable[[str, bool], str]) -> str:
    """Each name and each call is replaced by its `symbol`."""
    parts: list[str] = []
    call, depth = "", 0
    for token in re.findall(rf"{QUOTED}|[\w.]+(?:\s*\()?|.", text, re.DOTALL):
        token = "**" if token == "^" else token
        if depth or token == "{" or (len(token) > 1 and token[-1] == "("):
            call += {"{": "I(", "}": ")"}.get(token, token)
            depth += (token[-1] in "({") - (token in ")}")
            if not depth:
                parts, call = [*parts, f" {symbol(call, False)} "], ""
        elif (
            re.fullmatch(r"`.+`|[\w.]+", token, re.DOTALL)
            and token != "."
            and not token.isdecimal()
        ):
            parts.append(f" {symbol(token.strip('`'), True)} ")
        else:
            parts.append(token)
    return "".join(parts) + "(" * depth


def _expanded(text: str, others: list[str]) -> tuple[list, list]:
    """The factors of each term on either side. A dot stands for the `others`."""
    import formulaic
    from formulaic.parser import DefaultFormulaParser

    if "-" in text.partition("~")[0]:
        raise InputError("Put a difference of responses inside I(), as in I(y1 - y2).")
    context = {"__formulaic_variables_available__": others}
    if re.search(r"[*:/%]", text):
        _count_terms(DefaultFormulaParser().get_ast(text, context=dict(context)), len(others))
    sides: Any = formulaic.Formula.from_spec(text, context=context)
    return [term.factors for term in sides.lhs], [term.factors for term in sides.rhs]


def _count_terms(node: Any, dot: int) -> int:
    """At most so many come of formulaic's syntax tree. Those that would take ages are refused."""
    count = 0
    # A long sum is a deep tree, so it is walked in a loop.
    while hasattr(node, "operator") and node.operator.symbol in "+-" and len(node.args) == 2:
        count += _count_terms(node.args[1], dot)
        node = node.args[0]
    if not hasattr(node, "operator"):
        return count + 1
    symbol, sizes = node.operator.symbol, [_count_terms(x, dot) for x in node.args]
    if symbol == "**":
        power = int(node.args[1].token)
        own = sum(math.comb(sizes[0], k) for k in range(1, min(power, 20) + 1))
        too_many = power * math.log(max(sizes[0], 2)) > math.log(_MOST_PRODUCTS)
    else:
        crossed = math.prod(sizes)
        own = {".": dot, ":": crossed, "*": crossed + sum(sizes)}.get(symbol, sum(sizes))
        too_many = False
    if too_many or own > 2 * MOST_TERMS:
        raise TooLarge(
            f"This formula has too many terms; the limit is {MOST_TERMS:,}, and for a power "
            f"{_MOST_PRODUCTS:,} products."
        )
    return count + own


class Columns:
    """A frame, or a dict whose values may be matrices, by name in any letter case."""

    def __init__(self, data: Any, rows: Names | None = None, kept: Any = None) -> None:
        if not isinstance(data, dict) and not hasattr(data, "columns"):
            raise InputError(f"A formula needs a frame or a dict, not {type(data).__name__}.")
        if rows is None:
            shapes = [shape_of(x) for x in data.values()] if isinstance(data, dict) else []
            if all(len(shape) < 2 for shape in shapes):
                data = as_frame(data).data
                rows = index_names(data.index)
            elif len({shape[:1] for shape in shapes}) > 1:
                raise InputError("The values of the dict differ in length.")
            elif any(0 in shape or len(shape) > 2 for shape in shapes):
                raise InputError(f"The dict needs columns and matrices, not {listing(shapes)}.")
            else:
                check_memory(sum(map(math.prod, shapes)), "The dict's matrices")
                rows = range(shapes[0][0])
        self.data, self.rows, self.kept, self.names = data, rows, kept, list(data)

    def find(self, name: Any) -> Any:
        return name if name in self.data else find_name(self.names, name)

    def __getitem__(self, name: Any) -> Any:
        column = self.data[self.find(name)]
        if isinstance(column, list | tuple):
            column = np.array(column, object)
        elif not isinstance(column, np.ndarray) and (source := as_source(column)) is not None:
            column = np.asarray(source)
        elif not is_pandas(column, "Series"):
            column = plain_array(column)
        if column.dtype == object and all(
            isinstance(x, numbers.Real | Decimal | None) and not isinstance(x, bool)
            for x in np.ravel(column)
        ):
            try:
                column = np.asarray(column).astype(float)
            except OverflowError:
                raise InputError(f"{name!r} holds a number beyond 1e308. Rescale it.") from None
        return column if self.kept is None else column.take(self.kept, axis=0)

    def get(self, name: str) -> Any:
        """For arithmetic, in which pandas' own types of numbers are plain ones."""
        column = self[name]
        return np.asarray(column, np.float64) if column.dtype.kind in "fiu" else column

    def only(self, kept: np.ndarray) -> Columns:
        at = np.flatnonzero(kept)
        return Columns(self.data, pick(self.rows, at), at if self.kept is None else self.kept[at])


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
    if isinstance(values, Categorical) or np.ndim(values) != 1:
        raise InputError(f"The factor {name!r} needs one label for each row.")
    values = pd.Series(values, name=name).reset_index(drop=True)
    if order is not None:
        is_list = isinstance(order, list) and len(set(map(str, order))) == len(order)
        if not is_list or not values.isin(order).all():
            raise InputError(f"The levels of {name} must list each of its categories once.")
        values = pd.Series(pd.Categorical(values, order), name=name)
    groups = as_groups(values, range(len(rows)))
    warn_of_lookalikes(groups)
    if odd := [x for x in groups.labels if x in ("NA", "N/A", "NaN", "nan", "#N/A")]:
        warn(
            f"The factor {name!r} has a level {odd[0]!r}. If that marks gaps, leave those rows out."
        )
    return Factor(groups, contrasts, list(groups.values or groups.labels))
