"""Dissimilarities of a graph's nodes, and the relational self-organising map."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.pairs import train_som
from ..results.networks import Graph, SelfOrganisingMap
from ..results.records import frozen
from ..tables import InputError, Names, Table
from ..tables.arguments import check_options, choice, positive, whole_number
from ..tables.convert import shape_of
from ..tables.errors import counted, listing, warn
from ..tables.limits import check_limit
from ..tables.square import as_square, symmetrized
from ..tables.table import pick
from .path import How
from .proximities import all_pairs, distance_matrix
from .scaling import mds

KINDS = "shortest-path", "heat", "laplacian"
MOST_NODES = 5000
MOST_OBJECTS = 20_000
MOST_UNITS = 2500
MOST_HISTORY = 2**29
"""Units times objects times epochs."""
MOST_EPOCHS = 100_000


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
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components, shortest_path

    listed = kinds if isinstance(kinds, list | tuple) and kinds else [kinds]
    kinds = tuple(dict.fromkeys(choice(x, "kinds", KINDS) for x in listed))
    beta = None if beta is None else positive(beta, "beta")
    eigenvectors = whole_number(eigenvectors, "eigenvectors", 2)
    seed = whole_number(seed, "seed", 0)
    check_options(options, "graph")
    strengths, names = _adjacency(G, weight)
    count, parts = connected_components(edges := csr_array(strengths), directed=False)
    if count > 1:
        apart = pick(names, np.flatnonzero(parts != np.bincount(parts).argmax()))
        raise InputError(
            f"The graph is disconnected: it has {count:,} parts, and {counted(len(apart), 'node')} "
            f"({listing(apart)}) cannot be reached from the largest. Analyse one part at a time."
        )
    matrices, mapped = {}, {}
    if set(kinds) - {"shortest-path"}:
        matrices, mapped = _spectral(strengths, kinds, beta, eigenvectors)
    if "shortest-path" in kinds:
        edges.data = 1 / edges.data
        matrices["shortest-path"] = shortest_path(edges, directed=False)
    mapped = matrices | mapped
    pairs = np.argwhere(np.triu(strengths) > 0)
    fits = {kind: mds(Table(mapped[kind], names, names), **options) for kind in kinds}
    start = fits.get("shortest-path", fits[kinds[0]]).scores
    return Graph(
        names=names,
        edges=frozen(pairs),
        kinds=kinds,
        matrices=frozen(np.array([matrices[kind] for kind in kinds])),
        fits=tuple(fits.values()),
        layout=frozen(_layout(_plane(start), pairs, seed)),
    )


def _spectral(strengths: np.ndarray, kinds: tuple, beta: float | None, count: int) -> tuple:
    """By kind, the distances from the Laplacian's eigenvectors, and any to map in their place."""
    from scipy.sparse.csgraph import laplacian
    from scipy.spatial.distance import pdist, squareform

    values, vectors = np.linalg.eigh(laplacian(strengths))
    if values[1] <= 1e-14 * values[-1]:
        raise InputError(
            "The graph is as good as disconnected: its weakest link is lost in the rounding of its "
            "strongest. Use kinds='shortest-path', or strengths that differ less."
        )
    matrices, mapped = {}, {}
    if "heat" in kinds:
        beta = min(1, 1 / values[1]) if beta is None else beta
        if beta > 200 / values[1]:
            raise InputError(
                f"At beta={beta:g} the heat has spread evenly. Try {1 / values[1]:.2g}."
            )
        matrices["heat"] = squareform(pdist(vectors[:, 1:] * np.exp(-beta * values[1:] / 2)))
    if "laplacian" in kinds:
        # With all eigenvectors, all nodes would be equally far apart. Ties cannot be split.
        most = min(count, max(2, len(values) // 2))
        lowest = vectors[:, values <= values[most - 1] * (1 + 1e-9)]
        matrices["laplacian"] = squareform(pdist(lowest))
        # Every plane of orthonormal features is as good, so a slight taper picks the smoothest.
        mapped["laplacian"] = squareform(pdist(lowest * (1 - 1e-7 * np.arange(lowest.shape[1]))))
    return matrices, mapped


def _plane(scores: np.ndarray) -> np.ndarray:
    return np.pad(scores, ((0, 0), (0, 2 - scores.shape[1])))


def _layout(start: np.ndarray, pairs: np.ndarray, seed: int) -> np.ndarray:
    """Springs, from a map that is nudged so that no two nodes coincide."""
    import networkx as nx

    plain = nx.empty_graph(len(start))
    plain.add_edges_from(pairs.tolist())
    start = start / np.ptp(start) + np.random.default_rng(seed).normal(0, 0.01, start.shape)
    places = nx.spring_layout(plain, pos=dict(enumerate(start)), iterations=50, seed=0)
    return np.array(list(places.values()))


def _adjacency(G: Any, weight: Any) -> tuple[np.ndarray, Names]:
    import networkx as nx

    if isinstance(G, nx.Graph):
        table = _from_networkx(G, weight)
    elif weight is None:
        table = as_square(G, MOST_NODES)
    else:
        raise InputError("weight names a networkx attribute. A matrix holds its own strengths.")
    if (n := table.shape[0]) < 3:
        raise InputError(f"A graph needs at least 3 nodes, not {n}.")
    table = symmetrized(table, "An adjacency matrix")
    if bad := table.find(lambda cells: (cells < 1e-290) & (cells != 0)):
        kind = "negative" if bad[1] < 0 else "vanishing"
        raise InputError(f"The edge at {table.place(bad[0])} has the {kind} strength {bad[1]:g}.")
    return table.cells * (1 - np.eye(n)), table.row_names


def _from_networkx(G: Any, weight: Any) -> Table:
    import networkx as nx

    check_limit(len(G), MOST_NODES, "nodes", "A graph")
    if G.is_directed():
        raise InputError("The graph is directed. Use G.to_undirected(), or jb.skew for its flows.")
    if weight is not None:
        if not isinstance(weight, str):
            raise InputError(f"weight must be the name of the edges' attribute, not {weight!r}.")
        if bare := [edge[:2] for edge in G.edges(data=weight) if edge[2] is None]:
            raise InputError(f"{counted(len(bare), 'edge')}, such as {bare[0]}, lack {weight!r}.")
    names = tuple(node if isinstance(node, str | int) else str(node) for node in G)
    try:
        return Table(nx.to_numpy_array(G, weight=weight), names, names)
    except OverflowError, TypeError, ValueError:
        raise InputError(f"The attribute {weight!r} must hold numbers.") from None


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
    if shape_of(shape) != (2,):
        raise InputError(f"shape needs two numbers, such as (5, 5), not {shape!r}.")
    rows, columns = (whole_number(side, "shape") for side in shape)
    shape, units = (rows, columns), rows * columns
    if units < 2:
        raise InputError("A self-organising map needs at least 2 units.")
    epochs = whole_number(epochs, "epochs", most=MOST_EPOCHS)
    network = D if isinstance(D, Graph) else None
    if network:
        D = Table(network.matrices[0], network.names, network.names)
    table = all_pairs(D, MOST_OBJECTS)
    n, what = table.shape[0], "A self-organising map"
    check_limit(units, MOST_UNITS, "units", what)
    check_limit(units * n * epochs, MOST_HISTORY, "units times objects times epochs", what)
    if units > n:
        warn(f"There are {units:,} units for {n:,} objects, so most will stay empty.")

    how = How(device, dtype, progress)
    table = distance_matrix(table, how)
    plane = _plane(mds(table, **how._asdict()).scores)
    # The map's first axis runs along the grid's longer side.
    ranks = plane.argsort(axis=0, kind="stable").argsort(axis=0)
    ranks = ranks if rows > columns else ranks[:, ::-1]
    winners = np.ravel_multi_index((ranks * shape // n).T, shape)
    grid = np.indices(shape).reshape(2, -1)
    apart = np.square(grid[:, None] - grid[..., None]).sum(axis=0)
    radii = np.geomspace(max(shape) / 2, 1 / 3, epochs)
    unit = float(table.cells.max()) ** 2
    history, squares = train_som(
        np.square(table.cells, dtype=float) / unit, winners, apart, radii, how.runtime(table).alone
    )
    squares, last = squares * unit, history[-1]
    between = squares @ last.T - (squares * last).sum(axis=1)
    stages = np.unique(np.linspace(0, epochs - 1, 6).round().astype(int))
    return SelfOrganisingMap(
        names=table.row_names,
        shape=shape,
        history=frozen(history[stages]),
        epochs=frozen(stages + 1),
        squares=frozen(squares),
        prototype_distances=frozen(np.sqrt(((between + between.T) / 2).clip(0))),
        layout=frozen(network.layout if network else plane),
        edges=frozen(network.edges if network else np.zeros((0, 2), int)),
    )
