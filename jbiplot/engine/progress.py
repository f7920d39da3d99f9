"""One progress bar for a whole call, shown only when the work turns out to be long."""

import sys
import threading
import time
from typing import Any

from ..tables.arguments import flag

DELAY = 2.0
"""Seconds before a bar appears unasked."""


class Progress:
    def __init__(self, show: bool | None) -> None:
        if show is None:
            watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
            delay = DELAY if watched else float("inf")
        else:
            delay = 0 if flag(show, "progress") else float("inf")
        self._due = time.monotonic() + delay
        self._lock = threading.Lock()
        self._bar: Any = None
        self._label, self._total, self._done = "", 0, 0

    def begin(self, label: str, total: int) -> None:
        """Start a stage of `total` steps."""
        self._label, self._total, self._done = label, total, 0
        if self._bar is not None:
            self._bar.set_description(label, refresh=False)
            self._bar.reset(total)

    def advance(self, steps: int = 1) -> None:
        with self._lock:
            self._done += steps
            if self._bar is not None:
                self._bar.update(steps)
            elif time.monotonic() >= self._due:
                from tqdm import tqdm

                self._bar = tqdm(
                    desc=self._label, total=self._total, initial=self._done, leave=False
                )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
