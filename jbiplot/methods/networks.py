"""Dissimilarities of a graph's nodes, and the relational self-organising map."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.pairs import train_som
from ..results.networks import Graph, SelfOrganisingMap
from ..results.records import frozen
from ..tables import InputError, Names, Table
from ..tables.arguments import choice, is_number, whole_number
from ..tables.errors import counted, listing, warn
from ..tables.square import as_square, symmetrized
from ..tables.table import pick
from .path import How
from .proximities import distance_matrix
from .scaling import mds

KINDS = "shortest-path", "heat", "laplacian"
MOST_NODES, MOST_OBJECTS, MOST_UNITS = 5000, 20_000, 2500


def graph(
    G: Any,
    kinds: Any = KINDS,
    *,
    weight: str | None = None,
    beta: float | None = None,
    eigenvectors: int = 8,
    seed: int = 0,
    **options: Any,
) -> Graph:
    """The dissimilarities of a connected, undirected graph's nodes, each with its classical map.

    Args:
        G: A networkx graph, or a sparse or dense adjacency matrix of the edges' strengths.
        kinds: "shortest-path", where an edge's length is the reciprocal of its strength; "heat",
            the distance of the kernel exp(-`beta` L); and "laplacian", that among the rows of L's
            lowest `eigenvectors`.
        weight: The networkx attribute that holds the strengths. By default all are 1.
        beta: By default 1, or 1 over L's second eigenvalue if that is less.
        seed: Of the layout.
        options: `device`, `dtype` and `progress`, as for `pca`.
    """
    import networkx as nx
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components, laplacian, shortest_path
    from scipy.spatial.distance import pdist, squareform

    listed = kinds if isinstance(kinds, list | tuple) and kinds else [kinds]
    kinds = tuple(dict.fromkeys(choice(x, "kinds", KINDS) for x in listed))
    if not (beta is None or (is_number(beta) and beta > 0)) or set(options) - set(How._fields):
        raise InputError("graph needs a positive beta, and takes no other options than its own.")
    strengths, names = _adjacency(G, weight)
    count, parts = connected_components(edges := csr_array(strengths), directed=False)
    if count > 1:
        apart = pick(names, np.flatnonzero(parts != np.bincount(parts).argmax()))
        raise InputError(
            f"The graph is disconnected: it has {count:,} parts, and {counted(len(apart), 'node')} "
            f"({listing(apart)}) cannot be reached from the largest. Analyse one part at a time."
        )
    if set(kinds) - {"shortest-path"}:
        values, vectors = np.linalg.eigh(laplacian(strengths))
        beta = min(1, 1 / values[1]) if beta is None else beta
        if "heat" in kinds and beta * values[1] > 200:
            raise InputError(
                f"At beta={beta:g} the heat has spread evenly. Try {1 / values[1]:.2g}."
            )
        # With all eigenvectors, all nodes would be equally far apart. Ties cannot be split.
        most = min(whole_number(eigenvectors, "eigenvectors", 2), max(2, len(values) // 2))
        lowest = vectors[:, values <= values[most - 1] * (1 + 1e-9)]
        features = {"heat": vectors[:, 1:] * np.exp(-beta * values[1:] / 2), "laplacian": lowest}
    edges.data = 1 / edges.data
    matrices = [
        shortest_path(edges, directed=False)
        if kind == KINDS[0]
        else squareform(pdist(features[kind]))
        for kind in kinds
    ]
    mapped = dict(zip(kinds, matrices, strict=True))
    if "laplacian" in kinds:
        # Every plane of orthonormal features is as good, so a slight taper picks the smoothest.
        mapped["laplacian"] = squareform(pdist(lowest * (1 - 1e-7 * np.arange(lowest.shape[1]))))
    fits = tuple(mds(Table(x, names, names), **options) for x in mapped.values())
    pairs = np.argwhere(np.triu(strengths) > 0)
    plain = nx.empty_graph(len(names))
    plain.add_edges_from(pairs.tolist())
    layout = np.array(
        list(
            nx.spring_layout(
                plain,
                iterations=200 if len(names) < 500 else 50,
                seed=whole_number(seed, "seed", 0),
            ).values()
        )
    )
    return Graph(names, frozen(pairs), frozen(layout), kinds, frozen(np.array(matrices)), fits)


def _adjacency(G: Any, weight: str | None) -> tuple[np.ndarray, Names]:
    import networkx as nx

    is_graph = isinstance(G, nx.Graph)
    if not is_graph:
        table = as_square(G)
    if not 3 <= (n := len(G) if is_graph else table.shape[0]) <= MOST_NODES:
        raise InputError(f"A graph needs from 3 to {MOST_NODES:,} nodes, not {n:,}.")
    if is_graph:
        if G.is_directed():
            raise InputError(
                "The graph is directed. Use G.to_undirected(), or jb.skew for its flows."
            )
        if weight and (bare := [x[:2] for x in G.edges(data=weight) if x[2] is None]):
            raise InputError(f"{counted(len(bare), 'edge')}, such as {bare[0]}, lack {weight!r}.")
        names = tuple(x if isinstance(x, str | int) else str(x) for x in G)
        try:
            table = Table(nx.to_numpy_array(G, weight=weight), names, names)
        except (TypeError, ValueError):
            raise InputError(f"The attribute {weight!r} must hold numbers.") from None
    table = symmetrized(table, "An adjacency matrix")
    if bad := table.find(lambda cells: cells < 0):
        raise InputError(f"The edge at {table.place(bad[0])} has the negative strength {bad[1]:g}.")
    return table.cells * (1 - np.eye(n)), table.row_names


def som(
    D: Any,
    shape: tuple[int, int] = (5, 5),
    epochs: int = 50,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> SelfOrganisingMap:
    """The batch relational self-organising map. It starts from the classical map, so it repeats.

    Args:
        D: A matrix of distances, or the result of `graph`, whose first dissimilarity is used.
        shape: The grid's rows and columns.
        epochs: In these the Gaussian neighbourhood shrinks from half the grid to 1/3 of a unit.
        device, dtype, progress: As for `pca`.
    """
    network, how = D if isinstance(D, Graph) else None, How(device, dtype, progress)
    table = distance_matrix(
        Table(network.matrices[0], network.names, network.names) if network else D, how
    )
    if np.shape(shape) != (2,):
        raise InputError(f"shape needs two numbers, such as (5, 5), not {shape!r}.")
    shape, n = (whole_number(shape[0], "shape"), whole_number(shape[1], "shape")), table.shape[0]
    units, epochs = shape[0] * shape[1], whole_number(epochs, "epochs")
    if not 2 <= units <= MOST_UNITS or n > MOST_OBJECTS or units * n * epochs > 2**29:
        raise InputError(
            f"A map needs 2 to {MOST_UNITS:,} units, up to {MOST_OBJECTS:,} objects, and up to "
            "2^29 "
            "units times objects times epochs."
        )
    if units > n:
        warn(f"There are {units:,} units for {n:,} objects, so most will stay empty.")
    scores = mds(table, **how._asdict()).scores
    plane = np.pad(scores, ((0, 0), (0, 2 - scores.shape[1])))
    ranks = plane.argsort(axis=0, kind="stable").argsort(axis=0)[
        :, :: 1 if shape[0] > shape[1] else -1
    ]
    winners = np.ravel_multi_index((ranks * shape // n).T, shape)
    grid = np.indices(shape).reshape(2, -1)
    apart, radii = (
        np.square(grid[:, None] - grid[..., None]).sum(axis=0),
        np.geomspace(max(shape) / 2, 1 / 3, epochs),
    )
    unit = float(table.cells.max()) ** 2
    history, squares = train_som(
        np.square(table.cells, dtype=float) / unit, winners, apart, radii, how.runtime(table).alone
    )
    squares, last = squares * unit, history[-1]
    between = squares @ last.T - (squares * last).sum(axis=1)
    stages = np.unique(np.linspace(0, epochs - 1, 6).round().astype(int))
    parts = history[stages], stages + 1, squares, np.sqrt(((between + between.T) / 2).clip(0))
    places = (network.layout, network.edges) if network else (plane, np.zeros((0, 2), int))
    return SelfOrganisingMap(table.row_names, shape, *map(frozen, (*parts, *places)))
