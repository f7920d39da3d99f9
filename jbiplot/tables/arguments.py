"""Checks of the plain arguments that many calls share."""

import numbers
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError, named


def whole_number(value: Any, name: str, least: int = 1, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is limited to {most:,}, not {int(value):,}.")
    return int(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def choice(value: Any, name: str, options: Any) -> Any:
    if not isinstance(value, str | bool | np.bool_) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value.item() if isinstance(value, np.generic) else value


def word(value: Any, name: str, options: Any, aliases: dict[str, str] | None = None) -> str:
    """A `choice` in any letter case, with - or _ between its parts."""
    if isinstance(value, str):
        value = value.lower().replace("_", "-")
        value = (aliases or {}).get(value, value)
    return choice(value, name, options)


def is_number(value: Any) -> bool:
    """Whether it is real and finite as a float."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return False
    number: Any = value if isinstance(value, int) else float(value)
    return abs(number) <= sys.float_info.max


def positive(value: Any, name: str) -> float:
    if not is_number(value) or value <= 0:
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def not_negative(value: Any, name: str) -> float:
    if not is_number(value) or value < 0:
        raise InputError(f"{name} must be a number of at least 0, not {value!r}.")
    return float(value)


def probability(value: Any, name: str) -> float:
    if not is_number(value) or not 0 < value < 1:
        raise InputError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}.")
    return float(value)


def check_options(options: Iterable[str], call: str, *known: str) -> None:
    """Of a call that passes them on. `device`, `dtype` and `progress` are always known."""
    if unknown := set(options) - {*known, "device", "dtype", "progress"}:
        raise InputError(f"{call} has no {named('option', sorted(unknown))}.")


def checked_path(path: Any, name: str = "path") -> Path:
    text = os.fsdecode(path) if isinstance(path, str | os.PathLike) else ""
    if not text or "\0" in text:
        raise InputError(f"{name} must be the path of a file, not {path!r:.60}.")
    return Path(os.path.expanduser(text))


def listed(items: Any) -> list[Any]:
    return list(items) if np.iterable(items) and not isinstance(items, str) else [items]
