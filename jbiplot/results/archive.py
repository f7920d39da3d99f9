"""Reading the arrays of an .npz file that may be damaged, without trusting the sizes it states."""

from __future__ import annotations

import math
import os
import zipfile
from typing import BinaryIO

import numpy as np

from ..tables.errors import TooLarge
from ..tables.sources import machine_memory

MOST_UNPACKED = 2**26
"""Bytes beyond the file's own size. Saving compresses nothing, so only a repacked file has any."""


class Damaged(Exception):
    """What is wrong with a file, as a clause about it."""


class Archive:
    """Each array is handed out once, so no more is read than the file holds."""

    def __init__(self, file: BinaryIO) -> None:
        own_size = file.seek(0, os.SEEK_END)
        try:
            self._zip = zipfile.ZipFile(file)
        except zipfile.BadZipFile:
            raise Damaged("it is not a whole .npz archive") from None
        self._unread = {x.filename.removesuffix(".npy"): x for x in self._zip.infolist()}
        self._size = size = sum(x.file_size for x in self._unread.values())
        if size > own_size + MOST_UNPACKED:
            raise TooLarge(
                f"its {own_size:,} bytes would unpack to {size:,}, and the limit is "
                f"{MOST_UNPACKED >> 20} MiB more than a file's own size"
            )
        if size > (memory := machine_memory()):
            raise TooLarge(f"it holds {size:,} bytes, and the limit is the {memory:,} of memory")

    def size_of(self, name: str) -> int:
        if name not in self._unread:
            raise Damaged(f"it has no entry {name!r:.80}")
        return self._unread[name].file_size

    def take(self, name: str) -> np.ndarray:
        size = self.size_of(name)
        with self._zip.open(self._unread.pop(name)) as entry:
            is_first = np.lib.format.read_magic(entry) == (1, 0)
            read_header = getattr(np.lib.format, f"read_array_header_{2 - is_first}_0")
            shape, _, dtype = read_header(entry)
            if dtype.kind not in "biufcU" or not dtype.itemsize:
                raise Damaged(f"{name} is an array of {dtype}, not of numbers or text")
            # An array that ends with its entry is read to that end, where its checksum is compared.
            held = size - entry.tell()
            if math.prod(shape) * dtype.itemsize != held or max(shape, default=0) > self._size:
                raise Damaged(f"{name} claims the shape {shape}, but holds {held:,} bytes")
            entry.seek(0)
            return np.lib.format.read_array(entry, allow_pickle=False)
