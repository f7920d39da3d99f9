"""How files write numbers and missing values."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from .errors import InputError

_USUAL = "NA", "N/A", "N.A.", "NaN", "Null", "None", "Missing", "#N/A", "<NA>", "\\N"
_MARKS = "", "-", "--", "–", "—", ".", "..", "?"
ERRORS = frozenset(("#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"))
"""What a spreadsheet leaves of a formula that failed."""
MISSING = ERRORS.union(_MARKS, _USUAL, map(str.lower, _USUAL), map(str.upper, _USUAL))
NONE = frozenset(("None", "none", "NONE"))
NOTABLE = ERRORS | NONE
"""Spellings of a missing value that may have been meant otherwise."""

LEADING_ZERO = re.compile(r"0\d+")
_SPACES = "'\u2019 \u00a0\u202f\u2009"
_THOUSANDS = rf"[1-9]\d{{0,2}}([.,{_SPACES}]\d{{3}})+"
_LAKHS = r"[1-9]\d?(,\d\d)+,\d{3}"
_NUMBER = re.compile(
    rf"[+\-−]?((\d+|{_THOUSANDS}|{_LAKHS})([.,]\d*)?|[.,]\d+)([eE][+\-−]?\d+)?", re.ASCII
)
_INFINITE = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_EITHER_WAY = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")
_HUNDREDS = re.compile(r"[+\-−]?[1-9]\d{1,2}")
_PLAIN = str.maketrans("−", "-", _SPACES)


def tidied(cell: str) -> str:
    """Without stray spaces, and with each accented letter in its one usual form."""
    return unicodedata.normalize("NFC", cell.strip())


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_amount(cell: str) -> bool:
    """A number, perhaps with a percent or currency sign."""
    return is_number(cell.strip("%$€£¥ \u00a0"))


def is_qualified(cell: str) -> bool:
    """A number as a bound, such as <0.1, or as accounts write a loss: (12) or 12-."""
    return is_number(cell.lstrip("<>≤≥=~( ").rstrip(")- "))


def first_word(cells: Iterable[object]) -> str:
    """For a message: the first cell that is not a number, which is often just a slip."""
    for i, cell in enumerate(cells, 1):
        if isinstance(cell, str) and cell not in MISSING and not is_number(cell):
            return f" ({cell!r:.40} in data row {i})"
    return ""


def as_number(cell: str, decimal: str | None) -> float | None:
    """None if the cell is text, or a code such as 007."""
    if not is_number(cell) or LEADING_ZERO.fullmatch(cell):
        return float(cell) if _INFINITE.fullmatch(cell) else None
    mark = decimal if _EITHER_WAY.fullmatch(cell) else _decimal_in(cell)
    try:
        return float(
            cell.replace("." if mark == "," else ",", "").replace(",", ".").translate(_PLAIN)
        )
    except ValueError:
        return None


def find_decimal(cells: Iterable[str], trust_points: bool = True) -> str | None:
    """The decimal mark of these cells, or None if they have none.

    With `trust_points`, 1.234 is never a whole number unless other cells have decimal commas.
    """
    cells = list(cells)
    doubtful = []
    for mark in ",.":
        for cell in cells:
            if mark in cell and is_number(cell):
                if not _EITHER_WAY.fullmatch(cell):
                    return _decimal_in(cell)
                if mark == "," or not trust_points:
                    doubtful.append(cell)
    if doubtful:
        raise InputError(
            f"The {'comma' if ',' in doubtful[0] else 'point'} in {doubtful[0]!r} may mark "
            "decimals or thousands. Give the decimal mark: decimal=',' or '.' (--decimal on the "
            "command line)."
        )
    return None


def own_decimal(cells: Sequence[str], decimal: str | None) -> str | None:
    """The file's mark, unless this column never has it and plainly uses the other one."""
    if decimal is None or any(decimal in cell for cell in cells):
        return decimal
    plain = (x for x in cells if is_number(x) and not _EITHER_WAY.fullmatch(x))
    return next(filter(None, map(_decimal_in, plain)), decimal)


def grouped_by_point(rows: list[list[str]]) -> str | None:
    """A cell such as 1.366 in a column with 845, if no number's mark is plainly decimal."""
    marked = (x for row in rows for x in row if ("." in x or "," in x) and is_number(x))
    if not all(_EITHER_WAY.fullmatch(x) and "." in x for x in marked):
        return None
    for cells in zip_longest(*rows, fillvalue=""):
        found = next(filter(_EITHER_WAY.fullmatch, cells), None)
        if found and any(map(_HUNDREDS.fullmatch, cells)):
            return found
    return None


def _decimal_in(number: str) -> str | None:
    """The last mark, unless it repeats and so separates thousands."""
    marks = [mark for mark in number if mark in ".,"]
    if len(marks) > 1 and marks[-1] == marks[-2]:
        return "." if marks[-1] == "," else ","
    return marks[-1] if marks else None
