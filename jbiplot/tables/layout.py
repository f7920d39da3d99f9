"""Finding the header in the first rows of a text file or a sheet."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, islice, zip_longest
from numbers import Integral
from typing import NamedTuple

from .arguments import choice, flag, whole_number
from .errors import InputError, listing, warn
from .notation import MISSING, find_decimal, is_number

Record = list[str]
"""A line's cells, without the spaces around them."""

_MOST_SKIPPED = 10**9
_HEAD_LINES, _HEAD_SIZE, _FEWEST_LINES = 100, 2**19, 6
_NO_NAME = "Unnamed: 0", "...1"
"""What pandas and readr call a first column that had no heading."""


@dataclass(frozen=True)
class Form:
    """What the user has said about a file. See `read_table`."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str = "utf-8-sig"
    skip: int | None = None
    missing: tuple[str, ...] | None = None
    sheet: str | int | None = None
    dataset: str | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            choice(self.decimal, "decimal", (".", ","))
        if self.header is not None:
            flag(self.header, "header")
        if self.skip is not None:
            whole_number(self.skip, "skip", 0, _MOST_SKIPPED)
        if not isinstance(self.separator, str | None):
            raise InputError(f"separator must be a character, not {self.separator!r:.60}.")
        if not isinstance(self.sheet, str | Integral | None):
            raise InputError(f"sheet must be a name or a number, not {self.sheet!r:.60}.")

    @property
    def gaps(self) -> frozenset[str]:
        """The spellings of a missing number."""
        return MISSING if self.missing is None else frozenset(("", *self.missing))

    def decimal_of(self, cells: Iterable[str]) -> str | None:
        """Semicolons come from countries where 1.234 is more than a thousand."""
        return self.decimal or find_decimal(cells, trust_points=self.separator != ";")


class Layout(NamedTuple):
    skip: int
    """Records before the first row of data."""
    names: Record | None
    rows: list[Record]
    """The first rows of data."""


def head_of[Line: (str, list)](lines: Iterable[Line], skip: int | None) -> list[Line]:
    """Enough lines after the skipped ones to judge the layout by; few if they are long."""
    head: list[Line] = []
    size = 0
    for line in islice(lines, skip or 0, (skip or 0) + _HEAD_LINES):
        head.append(line)
        size += len(line)
        if size > _HEAD_SIZE and len(head) >= _FEWEST_LINES and len(head[-_FEWEST_LINES]) > 1000:
            break
    return head


def find_layout(head: list[Record], form: Form) -> Layout:
    skipped = form.skip or 0
    filled = {i: row for i, row in enumerate(head, skipped) if any(row) and not is_comment(row[0])}
    if not filled:
        raise InputError("it is empty" + f" after line {skipped}" * bool(skipped))
    start = min(filled) if form.skip is not None else _below_titles(filled)
    first, rows = filled[start], [row for i, row in filled.items() if i > start]
    above = head[start - skipped - 1] if start > skipped else []

    if form.header is not False and (names := _commented_header(above, first)):
        return Layout(start, names, [first, *rows])
    if not (_has_header(first, rows, start) if form.header is None else form.header):
        return Layout(start, None, [first, *rows])
    if not rows:
        raise InputError("it has a header but no rows")
    # R leaves the heading of the row names out altogether.
    are_longer = all(len(row) == len(first) + 1 for row in rows)
    if are_longer and 2 * sum(bool(row[-1]) for row in rows) > len(rows):
        first = ["", *first]
    if _is_second_heading(rows[0], rows[1:]):
        start = min(i for i in filled if i > start)
        second, *rows = rows
        if _repeated(first):
            above, first = first, second
        else:
            warn(
                f"Left out line {start + 1} under the header: {listing(filter(None, second))}. If "
                f"it holds the headings, say skip={start} (--skip {start} on the command line)."
            )
    # Under two lines of headings, pandas gives that of the row names a line of its own.
    if _repeated(first) and not first[0] and len(rows) > 1 and not any(rows[0][1:]):
        start, first, rows = min(i for i in filled if i > start), [rows[0][0], *first[1:]], rows[1:]
    names = [" ".join(name.split()) for name in _qualified(first, above)]
    return Layout(start + 1, ["" if names[0] in _NO_NAME else names[0], *names[1:]], rows)


def usual(counts: Iterable[int]) -> int:
    """The commonest count; the larger one on a tie, since titles are short."""
    return max(Counter(counts).items(), key=lambda item: item[::-1], default=(0, 0))[0]


def is_comment(cell: str) -> bool:
    return cell == "#" or cell.startswith("# ")


def _below_titles(filled: dict[int, Record]) -> int:
    """The table's first line. Titles and notes above it fill too few cells to be its header."""
    counts = {i: sum(map(bool, row)) for i, row in filled.items()}
    width = usual(counts.values())
    table = [
        i
        for i, row in filled.items()
        if counts[i] >= max(width - 1, min(width, 2))
        or (counts[i] == width - 1 and not row[0])
        or (counts[i] > 1 and all(is_number(cell) for cell in row if cell))
    ]
    while wider := next((k for k, i in enumerate(table) if counts[i] > counts[table[0]]), 0):
        lower, *rows = (filled[i] for i in table[wider:])
        # Several lines such as "Site:,Oslo" are titles only if an empty one sets them apart.
        is_apart = wider == 1 or table[wider] - 1 not in filled
        if not (is_apart and _heads(lower, rows, filled[table[0]])):
            break
        del table[:wider]
    if lost := [i + 1 for i, row in filled.items() if i < table[0] and is_number(row[0])]:
        warn(
            f"Left out line {lost[0]} as a title, though it starts with a number. If the table "
            f"starts there, say skip={lost[0] - 1} (--skip on the command line)."
        )
    return table[0]


def _numeric_columns(rows: list[Record]) -> list[int]:
    """The positions of the columns in which numbers outnumber words."""
    columns = zip_longest(*rows[:20], fillvalue="")
    votes = (sum(1 if is_number(x) else -1 for x in own if x not in MISSING) for own in columns)
    return [j for j, vote in enumerate(votes) if vote > 0]


def _heads(line: Record, rows: list[Record], upper: Record) -> bool:
    """Whether `line` heads these rows, rather than being the first row under the `upper` one."""
    if any(map(is_number, line)):
        return False
    if numeric := _numeric_columns(rows):
        return any(line[j] not in MISSING for j in numeric if j < len(line))
    # In a table of text, categories recur in their column, and headings do not.
    lacks_first_name = not upper[0] and all(upper[1:]) and len(upper) == len(line)
    recurs = any(a == b for row in rows for a, b in zip(line, row, strict=False) if a)
    return not (lacks_first_name or recurs)


def _is_second_heading(line: Record, rows: list[Record]) -> bool:
    """Whether `line` has words, such as units, above most columns of numbers and no number."""
    if any(map(is_number, line)):
        return False
    numeric = _numeric_columns(rows)
    words = [j for j in numeric if j < len(line) and line[j] not in MISSING]
    return len(words) > max(1, len(numeric) / 2) and not any(line[j][0].isdigit() for j in words)


def _commented_header(above: Record, first: Record) -> Record | None:
    """NumPy writes its header as a comment, and "# of cars" looks like one."""
    if not above or not is_comment(above[0]):
        return None
    names = above[1:] if above[0] == "#" and len(above) > len(first) else above
    if (
        len(names) == len(first) > 1
        and any(map(is_number, first))
        and not any(map(is_number, names))
    ):
        return [names[0].removeprefix("# "), *names[1:]]
    return None


def _repeated(names: Record) -> set[str]:
    return {name for name, count in Counter(names).items() if name and count > 1}


def _qualified(names: Record, above: Record) -> Record:
    """Headings that repeat or are blank, completed by those that span them in the line above."""
    if sum(map(bool, above)) < 2 or is_comment(above[0]):
        return names
    above = [*above, *[""] * (len(names) - len(above))]
    spanning: Iterable[str] = accumulate(above, lambda left, own: own or left)
    repeated = _repeated(names)
    return [
        f"{group} {name}" if name in repeated else name or (own if j else "")
        for j, (name, own, group) in enumerate(zip(names, above, spanning, strict=False))
    ]


def _has_header(first: Record, rows: list[Record], start: int) -> bool:
    below = list(zip_longest(*rows, fillvalue=""))[: len(first)]
    numeric = [j for j, cells in enumerate(below) if any(map(is_number, cells))]
    if not numeric or any(not is_number(first[j]) and first[j] not in MISSING for j in numeric):
        return True
    if not any(map(is_number, first)) or (not first[0] and all(below[0])):
        return True
    plain = (cell for cell in first if re.fullmatch(r"\d+([.,]\d+)?", cell))
    values = [float(cell.replace(",", ".")) for cell in plain]
    ordered = len(values) >= len(numeric) > 1 and sorted(set(values)) in (values, values[::-1])
    if not ordered and all(is_number(cell) or cell in MISSING for cell in first):
        return False
    raise InputError(
        f"line {start + 1} holds numbers, which may be data or headings such as years. "
        "Say which: header=True or False (--header or --no-header on the command line)"
    )
