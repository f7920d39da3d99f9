"""Checks of the plain arguments that many calls share."""

import numbers
from typing import Any

import numpy as np

from .errors import InputError


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def choice(value: Any, name: str, options: Any) -> Any:
    if not isinstance(value, str | bool | np.bool_) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value


def is_number(value: Any) -> bool:
    return (
        isinstance(value, numbers.Real)
        and not isinstance(value, bool)
        and bool(np.isfinite(float(value)))
    )


def probability(value: Any, name: str) -> float:
    if not is_number(value) or not 0 < value < 1:
        raise InputError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}.")
    return float(value)
