"""Saving results: a zip of NumPy arrays with a JSON description. Nothing in it is executed."""

from __future__ import annotations

import dataclasses
import json
import os
import zipfile
from typing import Any, BinaryIO, TypeVar

import numpy as np

from ..tables import InputError
from ..tables.files import replacing
from ..transforms import Standardization
from ..transforms.codings import Categories, LogRatios, Profiles, Quantified
from ..transforms.design import Design
from ..transforms.similarity import Similarity
from .records import frozen

FORMAT, VERSION = "jbiplot", 2

T = TypeVar("T", bound=type)
_TYPES: dict[str, Any] = {}


def storable(record: T) -> T:
    """Let a dataclass be saved. Its name and its fields' names become part of the format."""
    _TYPES[record.__name__] = record
    return record


for _record in Standardization, Profiles, LogRatios, Categories, Quantified, Design, Similarity:
    storable(_record)


class Saved:
    def save(self, path: str | os.PathLike) -> None:
        """Write the result for `jb.load`. A failure leaves any old file whole."""
        save(self, path)


def save(result: Any, path: str | os.PathLike) -> None:
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "result": _encode(result, "result", arrays)}
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def load(path: str | os.PathLike) -> Any:
    """A result written by its `save` method, in this or any earlier release."""
    with open(path, "rb") as file:
        return read(file, path)


def read(file: BinaryIO, path: str | os.PathLike) -> Any:
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError(header["format"])
            if (version := header["version"]) <= VERSION:
                return _decode(header["result"], arrays)
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a saved jbiplot result, or it is damaged.") from error
    raise InputError(
        f"{path} has format version {version}, and this jbiplot reads up to {VERSION}. Upgrade it."
    )


def _encode(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, tuple) and value and not isinstance(value[0], str | int | float):
        return [_encode(x, f"{name}.{i}", arrays) for i, x in enumerate(value)]
    if dataclasses.is_dataclass(value):
        stored = [f.name for f in dataclasses.fields(value) if f.metadata.get("stored", True)]
        fields = {key: _encode(getattr(value, key), f"{name}.{key}", arrays) for key in stored}
        return {"type": type(value).__name__, "fields": fields}
    return value


def _decode(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return tuple(_decode(x, arrays) if isinstance(x, list | dict) else x for x in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        array = arrays[value["array"]]
        return frozen(array) if array.ndim else array
    if "range" in value:
        return range(*value["range"])
    return _TYPES[value["type"]](**{k: _decode(v, arrays) for k, v in value["fields"].items()})
