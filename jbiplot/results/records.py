"""Generic handling of the frozen dataclasses of arrays that results are made of."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..tables import InputError


def map_arrays(function: Callable[[np.ndarray], Any], record: Any) -> Any:
    """A copy of `record` with `function` applied to each array, in nested records too."""
    changes = {}
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        if isinstance(value, np.ndarray):
            changes[field.name] = function(value)
        elif dataclasses.is_dataclass(value) and field.metadata.get("stored", True):
            changes[field.name] = map_arrays(function, value)
    return dataclasses.replace(record, **changes)


def frozen(array: Any) -> Any:
    """A read-only view of `array`, or a plain Python value if it holds just one."""
    if array.ndim == 0:
        return array.item()
    view = array.view()
    view.flags.writeable = False
    return view


def divide(numerator: Any, denominator: Any) -> np.ndarray:
    """The quotient, and 0 where the denominator is 0."""
    out = np.zeros(np.broadcast(numerator, denominator).shape)
    return np.divide(numerator, denominator, out=out, where=np.not_equal(denominator, 0))


def within_range(predict: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """Make a prediction from finite rows refuse them if it overflows."""

    @functools.wraps(predict)
    def checked(*arguments: Any, **options: Any) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            found = predict(*arguments, **options)
        if not np.isfinite(found).all():
            raise InputError("A prediction passes the limit of 1e308. Look for a huge new value.")
        return found

    return checked


def per_table(value: Any, axes: int = 1) -> np.ndarray:
    """One number for each table, shaped to broadcast against `axes` more axes."""
    return np.reshape(value, np.shape(value) + (1,) * axes)


def plain(values: Any) -> Any:
    """Lists and numbers for JSON, with None for what is not finite."""
    return np.ma.masked_invalid(values).tolist()


def plain_values(record: Any, *names: str) -> dict[str, Any]:
    """Those of a record's numeric attributes, by name."""
    return {name: plain(np.asarray(getattr(record, name))) for name in names}
