"""Checks of the arguments that all resampling shares."""

from typing import Any

import numpy as np

from ..tables import InputError
from ..tables.arguments import whole_number
from ..tables.errors import TooLarge
from ..tables.limits import check_memory

MOST_REPLICATES = 10**8


def checked_count(replicates: Any) -> int:
    if (count := whole_number(replicates, "replicates")) > MOST_REPLICATES:
        raise TooLarge(f"replicates may be at most {MOST_REPLICATES:,}, not {count:,}.")
    return count


def checked_seed(seed: Any) -> int:
    """A random one for None."""
    if seed is None:
        return int(np.random.default_rng().integers(2**53))
    return whole_number(seed, "seed", 0)


def check_room(count: int, size: int) -> None:
    """Refuse `count` replicates whose results take `size` bytes, if that is too much to work on."""
    # Summarising them takes about one more copy.
    check_memory(2 * size // 8, f"The results of {count:,} replicates", "Ask for fewer.")


def refuse_unused(given: dict[str, Any], usual: dict[str, Any], subject: str) -> None:
    """Options that `subject` has no use for must keep their `usual` values, by default None."""
    for name, value in given.items():
        default = usual.get(name)
        if value is not default and not (np.isscalar(value) and value == default):
            raise InputError(f"{name}= has no meaning for {subject}.")
