"""Stacks whose members are too large to be fitted side by side."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ..tables import Table
from .runtime import Runtime


def each_member(run: Callable, table: Table, runtime: Runtime, *arrays: Any) -> Any:
    """`run`(member, runtime, *its part of the `arrays`) for all, with the results stacked.

    Processes take whole members if there are enough of those, and else share each one's rows.
    """
    count, cluster = table.shape[0], runtime.cluster
    dealt = count >= cluster.size
    own, inner = (cluster.share(count), runtime.alone) if dealt else (range(count), runtime)

    def part(i: int, array: Any) -> Any:
        return array.member(i) if isinstance(array, Table) else array[i]

    def stacked(*parts: Any) -> np.ndarray:
        whole = np.zeros((count, *np.shape(parts[0])), np.result_type(*map(np.asarray, parts)))
        whole[own.start : own.stop] = parts
        return whole

    with (cluster if dealt else runtime.alone.cluster).apart("members"):
        found = [
            run(table.member(i), inner, *jax.tree.map(lambda x, i=i: part(i, x), arrays))
            for i in own
        ]
    found = jax.tree.map(stacked, *found)
    return cluster.merged(found) if dealt else found
