"""The errors and warnings of jbiplot, and the wording that they share."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sized
from contextvars import ContextVar
from itertools import islice
from typing import Any

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_IS_QUIET = ContextVar("is_quiet", default=False)


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the place and the remedy."""


class MissingCells(InputError):
    """A complete table was expected. Callers that can do without one catch this."""


class TooLarge(InputError):
    """The request is past a limit. Callers that search the data for an error's cause must not."""


class ConvergenceError(ArithmeticError):
    """No route could certify an answer."""


class ClusterError(RuntimeError):
    """Another process of the job has failed, or was given other work."""


class DataWarning(UserWarning):
    """The result is valid, but part of the input was treated in a way worth knowing about."""


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep inside the package this is."""
    if _IS_QUIET.get():
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)


def warned(notes: list[str]) -> list[str]:
    """The `notes`, after a warning of each."""
    for note in notes:
        warn(note)
    return notes


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """No `warn` from this thread. Python's warning filters would silence all threads."""
    token = _IS_QUIET.set(True)
    try:
        yield
    finally:
        _IS_QUIET.reset(token)


def listing(items: Iterable[Any], most: int = 6) -> str:
    """'a', 'b' and 3 more: a list short enough for a message."""
    items = items if isinstance(items, Sized) else list(items)
    shown = [repr(str(x)) if isinstance(x, str) else str(x) for x in islice(items, most)]
    rest = len(items) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")


def named(noun: str, items: Iterable[Any]) -> str:
    """column 'a', or columns 'a', 'b'."""
    items = list(items)
    return f"{noun}{'s' * (len(items) != 1)} {listing(items)}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
