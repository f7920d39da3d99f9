"""Refusing what cannot fit, from its size alone."""

from .errors import TooLarge
from .sources import machine_memory

MOST_DENSE_CELLS = 2**38
"""Of a table that takes no room itself, as a broadcast array does, but is read cell by cell."""
_ALWAYS_FITS = 2**24


def check_limit(count: int, most: int, noun: str, what: str = "This", remedy: str = "") -> None:
    if count > most:
        raise TooLarge(f"{what} is limited to {most:,} {noun}, not {count:,}. {remedy}".strip())


def check_memory(numbers: int, what: str, remedy: str = "Use a sample of the rows.") -> None:
    """`numbers` counts what is held at once, with its working copies."""
    if numbers > _ALWAYS_FITS and 8 * numbers > (memory := machine_memory()):
        raise TooLarge(
            f"{what} would take {8 * numbers // 10**9:,} GB; the limit is this machine's memory, "
            f"{memory / 1e9:.3g} GB. {remedy}"
        )
