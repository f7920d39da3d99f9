"""Finding the separator, the header and the decimal mark in the first lines of a text table."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from .errors import InputError

MISSING = frozenset(
    spelling
    for word in ("", "NA", "N/A", "NaN", "null", "None", "#N/A", "<NA>", "-", ".", "?")
    for spelling in (word, word.lower(), word.upper())
)
LEADING_ZERO = re.compile(r"0\d+")
_NUMBER = re.compile(r"[+\-−]?(\d[\d.,' \u00a0\u202f]*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+\-−]?[1-9]\d{0,2}([.,]\d{3})+")


class Layout(NamedTuple):
    separator: str
    skip: int
    """Records before the first row of data."""
    names: list[str] | None
    rows: list[list[str]]
    """The first rows of data."""


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def find_layout(lines: list[str], separator: str | None, header: bool | None) -> Layout:
    separator = separator or _separator(lines)
    records = _records(lines, separator)
    filled = [(i, row) for i, row in enumerate(records) if any(row) and not _is_comment(row)]
    if not filled:
        raise InputError("it is empty")
    width = _usual(sum(map(bool, row)) for _, row in filled)

    # Titles and notes above the table fill too few cells to be its header.
    least = max(width - 1, min(width, 2))
    table = [(i, row) for i, row in filled if sum(map(bool, row)) >= least or not row[0]]
    while len(table) > 1 and sum(map(bool, table[0][1])) < width and _is_header(table[1][1], width):
        table.pop(0)
    start, first = table[0]
    rows = [row for i, row in filled if i > start]
    # NumPy writes its header as a comment, and "# of cars" looks like one.
    if header is not False and start and _is_comment(above := records[start - 1]):
        above = above[separator == " " :]
        if len(above) == len(first) > 1 and _is_header(above, 0) and any(map(is_number, first)):
            return Layout(
                separator, start, [above[0].removeprefix("# "), *above[1:]], [first, *rows]
            )
    if not (_has_header(first, rows, start) if header is None else header):
        return Layout(separator, start, None, [first, *rows])
    if not rows:
        raise InputError("it has a header but no rows")
    # R leaves the heading of the row names out altogether.
    if all(len(row) == len(first) + 1 for row in rows) and all(row[-1] for row in rows):
        first = ["", *first]
    return Layout(separator, start + 1, first, rows)


def find_decimal(layout: Layout) -> str | None:
    """The decimal mark of the first rows, or None if they have none."""
    numbers = [cell for row in layout.rows for cell in row if is_number(cell)]
    doubtful = [cell for cell in numbers if "," in cell]
    for cell in doubtful + numbers:
        marks = [mark for mark in cell if mark in ".,"]
        if marks and (len(set(marks)) == 2 or not _GROUPED.fullmatch(cell)):
            return marks[-1]
    if doubtful:
        raise doubtful_comma(doubtful[0])
    return None


def doubtful_comma(cell: str) -> InputError:
    return InputError(
        f"the comma in {cell!r} may mark decimals or thousands. Give the decimal mark: "
        "decimal=',' or '.' (--decimal on the command line)"
    )


def _records(lines: list[str], separator: str) -> list[list[str]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in reader]


def _usual(counts: Iterable[int]) -> int:
    """The commonest count; the larger one on a tie, since titles are short."""
    return max(Counter(counts).items(), key=lambda item: item[::-1], default=(0, 0))[0]


def _separator(lines: list[str]) -> str:
    """The one that cuts most lines into as many cells. Commas, as decimal marks, lose ties."""

    def regularity(separator: str) -> int:
        counts = [len(row) for row in _records(lines, separator) if any(row)]
        return counts.count(usual) if (usual := _usual(counts)) > 1 else 0

    best = max("\t;|,", key=regularity)
    return best if regularity(best) or not regularity(" ") else " "


def _is_comment(row: list[str]) -> bool:
    return bool(row) and f"{row[0]} ".startswith("# ")


def _is_header(row: list[str], width: int) -> bool:
    return len(row) >= width and not any(is_number(cell) or cell in MISSING - {""} for cell in row)


def _has_header(first: list[str], rows: list[list[str]], start: int) -> bool:
    below = list(zip(*rows, strict=False))
    numeric = [j for j, cells in enumerate(below[: len(first)]) if any(map(is_number, cells))]
    if not numeric or any(not is_number(first[j]) and first[j] not in MISSING for j in numeric):
        return True
    if not any(map(is_number, first)) or (not first[0] and all(below[0])):
        return True
    values = [
        float(cell.replace(",", ".")) for cell in first if re.fullmatch(r"\d+([.,]\d+)?", cell)
    ]
    ordered = len(values) >= len(numeric) > 1 and sorted(set(values)) in (values, values[::-1])
    if not ordered and all(is_number(cell) or cell in MISSING for cell in first):
        return False
    raise InputError(
        f"line {start + 1} holds numbers, which may be data or headings such as years. "
        "Say which: header=True or False (--header or --no-header on the command line)"
    )
