"""The expressions inside a formula. They are interpreted from a fixed list, and never executed."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError, counted

QUOTED = r"""`[^`]*`|"[^"]*"|'[^']*'"""
MOST_COLUMNS = 100
"""Of a polynomial or a spline."""

_OPERATORS: dict[type, Callable] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: np.power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_CELLWISE = {
    **dict.fromkeys(("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "cbrt", "square"), 1),
    **dict.fromkeys(("abs", "sign", "floor", "ceil", "sin", "cos", "tan", "tanh"), 1),
    **dict.fromkeys(("arcsin", "arccos", "arctan", "arcsinh"), 1),
    **dict.fromkeys(("minimum", "maximum", "power"), 2),
    **dict.fromkeys(("where", "clip"), 3),
}
"""NumPy's, with their numbers of arguments."""
_FITTED = "center", "scale", "standardize", "poly", "bs", "cr", "cc"
_CODINGS = "treatment", "sum", "helmert", "poly", "diff", "SAS"


class Categorical(NamedTuple):
    """What C(...) returns."""

    values: Any
    contrasts: Any = None
    levels: Any = None


def evaluate(expression: str, column: Callable[[str], Any], states: dict[str, dict]) -> Any:
    """`column` finds data by name. `states` keeps what a transformation learns, such as a mean."""
    try:
        with np.errstate(all="ignore"):
            return _Interpreter(column, states).value(_tree(expression))
    except InputError:
        raise
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot compute {expression}: {error}") from None


def tidied(expression: str) -> str:
    """As it was typed, but with even spacing."""
    pieces = re.split(rf"({QUOTED})", expression)
    pieces[::2] = [re.sub(r"\s+", "", x).replace(",", ", ") for x in pieces[::2]]
    return "".join(pieces)


def names_in(expression: str) -> list[str]:
    """The columns that it uses."""

    def names(node: ast.AST) -> list[str]:
        match node:
            case ast.Name("TRUE" | "FALSE"):
                return []
            case ast.Name() | ast.Attribute():
                return [ast.unparse(node)]
            case ast.Call(ast.Name("Q"), [ast.Constant(name)]):
                return [str(name)]
            case ast.Call(ast.Name("C" | "factor"), arguments):
                parts = arguments[:1]
            case ast.Call(_, arguments, keywords):
                parts = [*arguments, *(x.value for x in keywords)]
            case _:
                parts = [x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)]
        return [name for part in parts for name in names(part)]

    return names(_tree(expression))


def _tree(expression: str) -> ast.expr:
    text = re.sub(QUOTED, lambda x: f"Q({x[0][1:-1]!r})" if x[0][0] == "`" else x[0], expression)
    return ast.parse(text, mode="eval").body


def _numbers(value: Any) -> np.ndarray:
    values = np.asarray(value)
    if isinstance(value, Categorical) or values.dtype.kind not in "fiub":
        raise TypeError("it needs numbers.")
    return values.astype(np.float64, copy=False)


class _Interpreter(NamedTuple):
    column: Callable[[str], Any]
    states: dict[str, dict]

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name("TRUE" | "FALSE" as word):
                return word == "TRUE"
            case ast.Name() | ast.Attribute():
                return self.column(ast.unparse(node))
            case ast.List(items) | ast.Tuple(items):
                return [self.value(item) for item in items]
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](_numbers(self.value(operand)))[()]
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](*(_numbers(self.value(x)) for x in (left, right)))
            case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.value(left), self.value(right))
            case ast.Call(function, arguments, keywords):
                return self.call(node, ast.unparse(function), arguments, keywords)
        raise InputError(f"A formula cannot contain {ast.unparse(node)}.")

    def call(self, node: ast.expr, name: str, arguments: list, keywords: list) -> Any:
        from formulaic.transforms import TRANSFORMS

        plain = name.removeprefix("np.")
        if name in ("C", "factor"):
            readers = {1: self.coding, "contrasts": self.coding}
            return Categorical(
                *(readers.get(i, self.value)(x) for i, x in enumerate(arguments)),
                **{str(x.arg): readers.get(x.arg, self.value)(x.value) for x in keywords},
            )
        if plain in _CELLWISE or name in ("I", "Q"):
            if len(arguments) != (count := _CELLWISE.get(plain, 1)) or keywords:
                raise TypeError(f"{name} takes {counted(count, 'argument')}.")
            values = [self.value(x) for x in arguments]
            if name in ("I", "Q"):
                return values[0] if name == "I" else self.column(str(values[0]))
            return getattr(np, plain)(*map(_numbers, values))
        if name not in _FITTED:
            raise InputError(
                f"A formula cannot call {name}. It knows C, I, Q, "
                f"{', '.join([*_FITTED, *_CELLWISE])}. Make other columns beforehand."
            )
        x, *options = map(self.value, arguments)
        named = {x.arg: self.value(x.value) for x in keywords if not str(x.arg).startswith("_")}
        sizes = [*options[:1], named.get("degree"), named.get("df"), *options[2:3]]
        if name in ("poly", "bs", "cr", "cc") and any(
            np.any(x and x > MOST_COLUMNS) for x in sizes
        ):
            raise ValueError(f"the limit is {MOST_COLUMNS} columns.")
        state = self.states.setdefault(ast.unparse(node), {})
        found = TRANSFORMS[name](_numbers(x), *options, **named, _state=state)
        found = getattr(found, "__wrapped__", found)
        return np.column_stack(list(found.values())) if isinstance(found, dict) else found

    def coding(self, node: ast.expr) -> Any:
        """A factor's contrasts, by formulaic's or patsy's name or as a matrix."""
        from formulaic.transforms import TRANSFORMS

        codings, call = TRANSFORMS["contr"], node if isinstance(node, ast.Call) else None
        if isinstance(node, ast.List):
            return codings.custom(self.value(node))
        name = ast.unparse(call.func if call else node)
        if name.startswith("contr.") and name[6:] in _CODINGS:
            kind = getattr(codings, name[6:])
        elif name in ("Treatment", "Sum", "Helmert", "Poly", "Diff"):
            kind = TRANSFORMS[name]
        else:
            known = ", ".join(f"contr.{x}" for x in _CODINGS)
            raise InputError(f"There is no coding {name}. Use a matrix, or one of {known}.")
        arguments, keywords = (call.args, call.keywords) if call else ([], [])
        return kind(
            *map(self.value, arguments), **{str(x.arg): self.value(x.value) for x in keywords}
        )
