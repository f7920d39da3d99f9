"""A graph from a file: long, as a list of edges, or wide, as an adjacency matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .align import find_name
from .cells import whole_if_possible
from .convert import check_columns
from .errors import InputError
from .groups import Groups, warn_of_lookalikes

if TYPE_CHECKING:
    import pandas as pd


def is_adjacency(frame: pd.DataFrame) -> bool:
    """Three weighted edges are square too, but neither symmetric nor headed by nodes."""
    if frame.shape[0] != frame.shape[1] or any(x.kind not in "fiub" for x in frame.dtypes):
        return False
    if set(map(str, frame.index)) == set(map(str, frame.columns)) and len(frame) > 3:
        return True
    cells = frame.to_numpy(np.float64, na_value=0)
    return frame.index.dtype.kind not in "iu" or bool((cells == cells.T).all())


def as_network(frame: pd.DataFrame, weight: str | None, may_lack_header: bool) -> Any:
    """Two columns of nodes. A repeated edge counts once, or else its strengths add up."""
    import networkx as nx

    strengths = np.ones(len(frame))
    if weight is not None:
        name = find_name(frame.columns, weight)
        check_columns([name], [frame[name].dtype.kind in "fiub"], frame[[name]])
        strengths = frame[name].to_numpy(np.float64, na_value=np.nan)
        frame = frame.drop(columns=name)
    if frame.shape[1] < 2 or frame.iloc[:, :2].isna().any(axis=None):
        raise InputError("Each row of an edge list needs its two nodes, in the first two columns.")
    starts, ends = (_nodes(frame.iloc[:, j].to_numpy()) for j in (0, 1))
    if may_lack_header and not {*starts, *ends}.isdisjoint(map(str, frame.columns[:2])):
        raise InputError(
            "The first line names a node. Say whether it is an edge, with --no-header, or --header."
        )
    network = nx.Graph() if weight is None else nx.MultiGraph()
    network.add_weighted_edges_from(zip(starts, ends, strengths.tolist(), strict=True))
    warn_of_lookalikes(Groups(np.arange(len(network)), list(network)))
    return network


def _nodes(cells: np.ndarray) -> list[str]:
    return list(map(str, whole_if_possible(cells) if cells.dtype.kind == "f" else cells))
