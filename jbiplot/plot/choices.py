"""What a figure is asked to draw, and what it picks when there is too much."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ..tables import InputError, Names
from ..tables.align import positions_of

MOST_LABELS = 500
MOST_NAMED_ROWS = 60
MOST_LETTERS = 850
"""Of all the labels in a frame. Beyond that, names that nobody asked for hide the markers."""


def known_options[**P, R](draw: Callable[P, R]) -> Callable[P, R]:
    """Refuse a keyword that `draw` lacks, as users reach it through methods that take any."""
    parameters = list(inspect.signature(draw).parameters.values())
    options = [x.name for x in parameters if x.default is not x.empty]

    @functools.wraps(draw)
    def checked(*arguments: P.args, **given: P.kwargs) -> R:
        if unknown := given.keys() - {x.name for x in parameters}:
            raise InputError(
                f"This figure has no option {min(unknown)!r}. It takes {', '.join(options)}."
            )
        return draw(*arguments, **given)

    return checked


def check_label_count(count: int, noun: str = "labels") -> None:
    if count > MOST_LABELS:
        raise InputError(
            f"{count:,} {noun} cannot be read on one figure; the limit is {MOST_LABELS}. "
            "Name the rows or columns to show."
        )


def has_length(option: Any, count: int) -> bool:
    """Whether it lists so many things."""
    return np.iterable(option) and not isinstance(option, str | dict) and len(list(option)) == count


def longest(vectors: np.ndarray, count: int) -> np.ndarray:
    """The positions, in order, of the `count` longest of `vectors` (dims, m)."""
    return np.sort(np.argsort(-np.linalg.norm(vectors, axis=0), kind="stable")[:count])


def which_longest(chosen: np.ndarray, total: int) -> str:
    """What a caption adds if only the `longest` are drawn."""
    return f", the longest {len(chosen)} of {total:,}" if len(chosen) < total else ""


def even_sample(count: int, most: int) -> np.ndarray:
    return np.arange(0, count, max(1, -(-count // most)))


def named_markers(
    labels: Any, names: Names, xy: np.ndarray, noun: str, letters: int = MOST_LETTERS
) -> tuple[np.ndarray, str]:
    """The markers (2, n) that `labels` asks to name, outermost first, and a note if it took some.

    None asks for all of a few, or for the outermost that `letters` allow if their names are long.
    """
    by_default = labels is None
    if by_default:
        labels = len(names) <= MOST_NAMED_ROWS
    if isinstance(labels, bool | np.bool_):
        chosen = np.arange(len(names) * labels)
    else:
        chosen = positions_of(labels, names, noun)
    check_label_count(len(chosen))
    # Outlying markers are the ones that a reader looks up, so they get the better places.
    chosen = chosen[np.argsort(-np.hypot(*xy[:, chosen]), kind="stable")]
    if not by_default:
        return chosen, ""
    fits = np.cumsum([min(len(str(names[i])), 40) for i in chosen.tolist()]) <= letters
    if fits.all() or not fits.any():
        return chosen[fits], ""
    return chosen[fits], f"Named: the outermost {fits.sum()} of {len(names)} {noun}s."
