"""Reading a CSV file as people and spreadsheets save it."""

from __future__ import annotations

import bz2
import contextlib
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from .cells import frame_of, tidied_cells
from .errors import InputError, listing, warn
from .layout import Form, Layout, Record, find_layout, head_of, usual
from .notation import LEADING_ZERO, NOTABLE, grouped_by_point, is_number, tidied

if TYPE_CHECKING:
    import pandas as pd

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_NO_MARK = "\a"
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*+"')


def read_delimited(path: Path, form: Form) -> pd.DataFrame:
    separator = "\t" if form.separator in ("\\t", "tab") else form.separator
    if separator is not None and (not isinstance(separator, str) or len(separator) != 1):
        raise InputError(f"the separator must be one character, not {separator!r}")
    try:
        with _opened(path, form.encoding) as text:
            return _read(text, separator, form)
    except UnicodeError:
        raise InputError(
            f"it is not {form.encoding.removesuffix('-sig').upper()} text. Save it as 'CSV UTF-8', "
            "or name its encoding, such as cp1252 or utf-16 (--encoding on the command line)"
        ) from None
    except FileNotFoundError, PermissionError, IsADirectoryError:
        raise
    except Exception as error:
        # pandas, csv, the codecs and each decompressor have exceptions of their own.
        if isinstance(error, MemoryError | Warning):
            raise
        reason = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        reason = reason.replace("EOF inside string", "a quotation mark is never closed,")
        raise InputError(reason) from error


@contextlib.contextmanager
def _opened(path: Path, encoding: str) -> Iterator[TextIO]:
    """The text, which can be read several times."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [x for x in archive.namelist() if not re.search(r"/$|^__MACOSX/", x)]
            if len(names) != 1:
                raise InputError(f"it must hold one file, not {listing(names) or 'none'}")
            with io.TextIOWrapper(archive.open(names[0]), encoding) as member:
                yield member
    else:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as file:
            yield file if file.seekable() else io.StringIO(file.read())


def _read(text: TextIO, separator: str | None, form: Form) -> pd.DataFrame:
    lines = head_of(text, form.skip)
    if any(2 * line.count("\0") >= len(line) - 2 > 0 for line in lines[:3]):
        # UTF-16 without its mark decodes as UTF-8, with a null beside each letter.
        raise UnicodeError
    separator = separator or _separator(lines)
    layout = find_layout([list(map(tidied, row)) for row in _records(lines, separator)], form)
    form = replace(form, separator=separator)
    if form.decimal is None and separator != ";" and (cell := grouped_by_point(layout.rows)):
        warn(
            f"Read the point in {cell!r} as a decimal mark. If it separates thousands, say "
            "decimal=',' (--decimal , on the command line)."
        )
    form = replace(form, decimal=form.decimal_of(chain(*layout.rows)))

    def records() -> Iterator[Record]:
        text.seek(0)
        return _records(text, separator)

    return frame_of(_columns(text, layout, form), layout.names, form, records)


def _columns(text: TextIO, layout: Layout, form: Form) -> list[np.ndarray]:
    """pandas parses the columns of plain numbers. All others come as they are written."""
    import pandas as pd

    head = [x[1:] for x in zip_longest(layout.names or [], *layout.rows, fillvalue="")]
    # Among semicolons, a mark that comes after the first lines is for `frame_of` to judge.
    decimal = form.decimal or (_NO_MARK if form.separator == ";" else ".")

    def parse(**options: Any) -> dict[int, np.ndarray]:
        text.seek(0)
        frame = pd.read_csv(
            text,
            sep=form.separator,
            decimal=decimal,
            skiprows=layout.skip,
            skipinitialspace=True,
            header=None,
            names=range(len(head)),
            index_col=False,
            keep_default_na=False,
            low_memory=False,
            **options,
        )
        return {j: column.to_numpy() for j, column in frame.items()}

    texts = {j: object for j, cells in enumerate(head) if not _looks_numeric(cells)}
    columns = parse(dtype=texts, na_values=form.gaps - NOTABLE)
    others = [j for j, cells in columns.items() if cells.dtype.kind not in "fiu"]
    # pandas took "NA" for a gap in these too, where it may be a word.
    if again := [j for j in others if j not in texts or pd.isna(columns[j]).any()]:
        columns |= parse(dtype=object, na_filter=False, usecols=again)
    columns |= {j: tidied_cells(columns[j]) for j in others}
    return list(columns.values())


def _looks_numeric(cells: tuple[str, ...]) -> bool:
    return any(map(is_number, cells)) and not any(map(LEADING_ZERO.fullmatch, cells))


def _records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(lines: list[str]) -> str:
    """The one that cuts most lines into as many cells. Commas, as decimal marks, lose ties."""
    unquoted = [x for x in _QUOTED.sub("_", "".join(lines)).split("\n") if x.strip(" \t;|,")]

    def regularity(separator: str) -> int:
        counts = [len(x.split()) - 1 if separator == " " else x.count(separator) for x in unquoted]
        return counts.count(most) if (most := usual(counts)) else 0

    best = max("\t;|,", key=regularity)
    return best if regularity(best) or not regularity(" ") else " "
