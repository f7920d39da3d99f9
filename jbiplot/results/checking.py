"""Building records from a file's fields, if those agree with their types and with each other."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import sys
import types
import typing
from collections.abc import Sequence
from typing import Any

import numpy as np

from .archive import Damaged
from .layouts import LAYOUTS

_KINDS = {"": "biuf", "bool": "b", "int": "iu", "text": "U", "complex": "c"}
_PLAIN = str, int, float, types.NoneType


class Builder:
    """It remembers the shapes of its records, for those that they become part of."""

    def __init__(self) -> None:
        self._shapes: dict[int, tuple] = {}

    def build(self, kind: Any, fields: dict[str, Any]) -> Any:
        name = kind.__name__
        _check_types(kind, fields)
        layouts = [LAYOUTS[x.__name__] for x in kind.__mro__[::-1] if x.__name__ in LAYOUTS]
        sizes: dict[str, Any] = {}
        for layout in layouts:
            for key, wanted in layout.fields.items():
                if key in fields and not self._suits(fields[key], wanted, sizes, _type(kind, key)):
                    raise Damaged(f"{name}.{key}, {_described(fields[key])}, does not fit the rest")
        record = kind(**fields)
        if not all(layout.rule(record) for layout in layouts if layout.rule):
            raise Damaged(f"the parts of its {name} do not fit each other")
        axes = layouts[0].shape.split() if layouts else []
        stack = sizes.get("*", (...,)) if "*" in axes else ()
        self._shapes[id(record)] = *stack, *(sizes.get(x) for x in axes if x != "*")
        return record

    def _suits(self, value: Any, wanted: Any, sizes: dict[str, Any], declared: Any) -> bool:
        if not isinstance(wanted, str):
            return value in wanted
        kind, _, pattern = wanted.rpartition(":")
        if value is None:
            return declared is not Any or pattern.strip() != "*"
        if kind == "names":
            return isinstance(value, tuple | range) and _bind((len(value),), pattern, sizes)
        if dataclasses.is_dataclass(value):
            is_expected = kind == "record" or declared is not Any
            return is_expected and _bind(self._shapes[id(value)], pattern, sizes)
        if kind == "record" or not isinstance(value, (np.ndarray, *_PLAIN)):
            return False
        array = np.asarray(value)
        return array.dtype.kind in _KINDS[kind] and _bind(array.shape, pattern, sizes)


def _bind(shape: tuple, pattern: str, sizes: dict[str, Any]) -> bool:
    """Whether `shape` agrees with the `sizes` so far, which it adds to. None and ... fit all."""
    axes, found = pattern.split(), []
    if axes[:1] == ["*"]:
        axes = axes[1:]
        stack = shape[: max(len(shape) - len(axes), 0)]
        shape = shape[len(stack) :]
        if ... not in stack:
            found.append(("*", stack))
    found += [(axis, size) for axis, size in zip(axes, shape, strict=False) if size is not None]
    return len(axes) == len(shape) and all(
        size == (int(axis) if axis.isdigit() else sizes.setdefault(axis, size))
        for axis, size in found
    )


def _check_types(kind: Any, fields: dict[str, Any]) -> None:
    stored = {x.name: x for x in dataclasses.fields(kind) if x.metadata.get("stored", True)}
    for key, field in stored.items():
        if key not in fields and field.default is field.default_factory is dataclasses.MISSING:
            raise Damaged(f"{kind.__name__}.{key} is missing")
    for key, value in fields.items():
        if key not in stored:
            raise Damaged(f"{kind.__name__} has no field {key!r:.80} in this release")
        # Names that are declared as text may be numbers, but notes may not.
        if not _is_a(value, _type(kind, key)) or (key == "notes" and not _are(value, (str,))):
            raise Damaged(f"{kind.__name__}.{key} cannot be {_described(value)}")


@functools.cache
def _type(kind: type, key: str) -> Any:
    """A field's annotation. Those of other fields may name what is imported only for mypy."""
    owner = next(x for x in kind.__mro__ if key in inspect.get_annotations(x))
    alone = types.SimpleNamespace(__annotations__={key: inspect.get_annotations(owner)[key]})
    with contextlib.suppress(NameError):
        return typing.get_type_hints(alone, vars(sys.modules[owner.__module__]))[key]
    return Any


def _is_a(value: Any, declared: Any) -> bool:
    origin, parts = typing.get_origin(declared), typing.get_args(declared)
    if declared is Any:
        return True
    if origin in (types.UnionType, typing.Union):
        return any(_is_a(value, part) for part in parts)
    if origin is typing.Literal:
        return isinstance(value, str) and value in parts
    if origin is Sequence:
        return isinstance(value, range) or (isinstance(value, tuple) and _are(value, _PLAIN))
    if origin is tuple:
        if not isinstance(value, tuple):
            return False
        if parts[-1] is not ...:
            return len(value) == len(parts) and all(map(_is_a, value, parts, strict=True))
        return _are(value, _PLAIN) if parts[0] is str else all(_is_a(x, parts[0]) for x in value)
    if declared is float or declared is np.ndarray:
        # An array that holds one number is kept as that number.
        return isinstance(value, declared | int | float)
    return isinstance(value, origin or declared)


def _are(values: tuple, kinds: tuple) -> bool:
    return all(issubclass(kind, kinds) for kind in set(map(type, values)))


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with the shape {value.shape}"
    if isinstance(value, tuple):
        return f"a list of {len(value):,}"
    return f"a {type(value).__name__}" if dataclasses.is_dataclass(value) else f"{value!r:.60}"
