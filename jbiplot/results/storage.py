"""Saving results: a zip of NumPy arrays with a JSON description. Nothing in it is executed."""

from __future__ import annotations

import dataclasses
import json
import os
import pickle
import zipfile
from typing import Any, BinaryIO, ClassVar

import numpy as np

from ..tables import InputError
from ..tables.arguments import checked_path
from ..tables.errors import TooLarge
from ..tables.files import replacing
from ..transforms import Standardization
from ..transforms.codings import Categories, LogRatios, Profiles, Quantified
from ..transforms.design import Design
from ..transforms.similarity import Similarity
from .archive import Archive, Damaged
from .checking import Builder
from .records import frozen

FORMAT, VERSION = "jbiplot", 3
MOST_HEADER = 2**30
"""Bytes. The header holds the names of all rows and columns."""
MOST_DEPTH = 32

_TYPES: dict[str, Any] = {}
_PLAIN = frozenset({str, int, float, bool, type(None)})


def storable[T: type](record: T) -> T:
    """Let a dataclass be saved. Its name and its fields' names become part of the format.

    What its fields must agree on when it is loaded goes into `layouts`.
    """
    _TYPES[record.__name__] = record
    return record


for _record in Standardization, Profiles, LogRatios, Categories, Quantified, Design, Similarity:
    storable(_record)


class Saved:
    _format_version: ClassVar[int] = 2
    """The first that can hold this kind. Earlier releases then open it, or ask for an upgrade."""

    def save(self, path: str | os.PathLike) -> None:
        """Write the result without its data, for `jb.load`. A failure leaves an old file whole."""
        save(self, path)

    def detached(self) -> Any:
        """The result as it is saved, with what it could not work out without its data."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the data too, unless that is tied to an open file or to a device."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        unstored = [x.name for x in fields if not x.metadata.get("stored", True)]
        try:
            # Arrays are passed to the callback instead of being copied.
            pickle.dumps([getattr(self, x) for x in unstored], 5, buffer_callback=lambda _: None)
        except pickle.PicklingError, AttributeError, TypeError:
            alone = self.detached()
            return {x.name: None if x.name in unstored else getattr(alone, x.name) for x in fields}
        return {x.name: getattr(self, x.name) for x in fields}


def save(result: Saved, path: str | os.PathLike, extras: dict[str, Any] | None = None) -> None:
    """`extras` are plain values, lists, arrays or dicts that `load_extras` gives back."""
    path = checked_path(path)
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": result._format_version}
    header["result"] = _encode(result.detached(), "result", arrays)
    if extras:
        header["extras"] = _encode(extras, "extras", arrays)
    text = json.dumps(header).encode()
    if len(text) > MOST_HEADER:
        raise TooLarge(
            f"The names in this result take {len(text):,} bytes, and the limit for saving is "
            f"{MOST_HEADER:,}. Fit the table without its row names."
        )
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(text, np.uint8), **arrays)


def load(path: str | os.PathLike) -> Any:
    """A result written by its `save` method, in this or any earlier release."""
    with _opened(path) as file:
        return read(file, path)


def load_extras(path: str | os.PathLike) -> dict[str, Any]:
    """What was saved beside a result. Lists come back as tuples."""
    with _opened(path) as file:
        return read(file, path, "extras")


def read(file: BinaryIO, path: str | os.PathLike, part: str = "result") -> Any:
    try:
        return _read_part(Archive(file), part)
    except _Newer as error:
        raise InputError(f"{path} {error}. Upgrade it.") from None
    except TooLarge as error:
        raise TooLarge(f"{path} is too large to load: {error}.") from None
    except MemoryError:
        raise TooLarge(f"{path} is too large to load: the limit is the free memory.") from None
    # The readers of zip, NumPy and JSON files each have many errors for what they cannot parse.
    except Exception as error:
        cause = error if isinstance(error, Damaged | zipfile.BadZipFile) else f"{error!r:.200}"
        problem = f"{path} is not a saved jbiplot result, or it is damaged: {cause}."
        raise InputError(problem) from error


class _Newer(Exception):
    """What a file has that this release cannot read."""


def _opened(path: Any) -> BinaryIO:
    place = checked_path(path)
    if place.exists() and not (place.is_file() or place.is_dir()):
        raise InputError(f"{path} is a pipe or a device. A result is loaded from a file.")
    return open(place, "rb")


def _read_part(archive: Archive, part: str) -> Any:
    if (size := archive.size_of("header")) > MOST_HEADER + 2**10:
        raise TooLarge(f"its header takes {size:,} bytes, and the limit is {MOST_HEADER:,}")
    try:
        header = json.loads(archive.take("header").tobytes())
    except RecursionError:
        raise _too_deep() from None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise Damaged("its header is another program's")
    if (version := header["version"]) > VERSION:
        raise _Newer(f"has format version {version}, and this jbiplot reads up to {VERSION}")
    found = _decode(header.get(part, {"dict": {}}), archive, Builder(), 0)
    if not isinstance(found, dict if part == "extras" else Saved):
        raise Damaged(f"it holds no {part}")
    return found


def _too_deep() -> Damaged:
    return Damaged(f"its header is nested beyond the limit of {MOST_DEPTH} levels")


def _encode(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufcU":
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.ndarray | np.generic):
        return _encode(value.tolist(), name, arrays)
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, tuple | list):
        if _PLAIN.issuperset(map(type, value)):
            return value
        return [_encode(x, f"{name}.{i}", arrays) for i, x in enumerate(value)]
    if isinstance(value, dict):
        each = enumerate(value.items())
        return {"dict": {key: _encode(x, f"{name}.{i}", arrays) for i, (key, x) in each}}
    if dataclasses.is_dataclass(value):
        stored = [f.name for f in dataclasses.fields(value) if f.metadata.get("stored", True)]
        fields = {key: _encode(getattr(value, key), f"{name}.{key}", arrays) for key in stored}
        return {"type": type(value).__name__, "fields": fields}
    # A label such as a date is kept as it is shown.
    return value if isinstance(value, str | int | float | None) else str(value)


def _decode(value: Any, archive: Archive, builder: Builder, depth: int) -> Any:
    def inner(part: Any) -> Any:
        return _decode(part, archive, builder, depth + 1)

    if depth > MOST_DEPTH:
        raise _too_deep()
    if isinstance(value, list):
        return tuple(value if _PLAIN.issuperset(map(type, value)) else map(inner, value))
    if not isinstance(value, dict):
        return value
    if "array" in value:
        array = archive.take(value["array"])
        return frozen(array) if array.ndim else array
    if "range" in value:
        return range(*value["range"])
    if "dict" in value:
        return {key: inner(x) for key, x in value["dict"].items()}
    if (kind := _TYPES.get(value["type"])) is None:
        raise _Newer(f"holds a {value['type']!r:.60}, which this jbiplot does not know")
    return builder.build(kind, {key: inner(x) for key, x in value["fields"].items()})
