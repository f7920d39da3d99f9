"""One thread for each core or device. A failure or Ctrl-C in one stops them all."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import numpy as np

from .runtime import Runtime, cores

POOL = ThreadPoolExecutor(1024, "jbiplot")
_MOST_COPIERS = 8


class Lane(NamedTuple):
    number: int
    cancelled: threading.Event

    def check(self) -> None:
        """Leave the work here if another lane has failed."""
        if self.cancelled.is_set():
            raise CancelledError


def in_lanes(run: Callable[[Lane], Any], count: int, runtime: Runtime) -> list[Any]:
    """The results of `run` in `count` lanes at once."""
    cancelled = threading.Event()

    def guarded(number: int) -> Any:
        try:
            return run(Lane(number, cancelled))
        except CancelledError:
            return None
        except BaseException:
            cancelled.set()
            raise

    def in_thread(number: int) -> Any:
        with runtime.active(number):
            return guarded(number)

    others = [POOL.submit(in_thread, number) for number in range(1, count)]
    try:
        # The calling thread works too, so Ctrl-C arrives within one block.
        return [guarded(0), *(other.result() for other in others)]
    except BaseException:
        cancelled.set()
        wait(others)
        raise


def side_by_side(function: Callable[[Any], Any], items: Sequence) -> list[Any]:
    """`function` of each item, on the few cores that it takes to keep the memory busy."""
    found: list[Any] = [None] * len(items)
    waiting, errors = iter(enumerate(items)), np.geterr()

    def work() -> None:
        with np.errstate(**errors):
            for i, item in waiting:
                found[i] = function(item)

    others = [POOL.submit(work) for _ in range(1, min(len(items), cores(), _MOST_COPIERS))]
    try:
        work()
    finally:
        deque(waiting, maxlen=0)
        wait(others)
    for other in others:
        other.result()
    return found
