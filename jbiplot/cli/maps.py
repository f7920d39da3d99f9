"""The commands for distances, kernels, graphs and sphered data."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .. import inference, methods
from ..tables import InputError
from ..tables.align import find_name
from ..tables.arguments import choice
from .common import Engine, Output
from .diagnostics import Job
from .family import Run
from .source import Input

Scale = Annotated[bool, Option("--scale", help="Standardise the columns first.")]
Seed = Annotated[int, Option(min=0, help="Of the random starts.")]
Groups = Annotated[str | None, Option(metavar="COLUMN", help="Colour the points by this column.")]
Curves = Annotated[
    Path | None, Option(metavar="FIGURE", help="Write the nonlinear biplot with its trajectories.")
]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="The edges' strengths.")]


def mds(
    *,
    distance: Annotated[
        str | None,
        Option(help="For a table of data: euclidean, clark, sqrt-manhattan, bray-curtis, gower."),
    ] = None,
    smacof: Annotated[bool, Option("--smacof", help="Minimise the stress.")] = False,
    correction: Annotated[str | None, Option(help="cailliez or lingoes.")] = None,
    scale: Scale = False,
    trajectories: Curves = None,
    run: Run,
) -> None:
    """Multidimensional scaling of a matrix of distances, or of data by a --distance."""
    table, columns, _, options = run.start(
        text=(distance or "").lower().endswith("gower"), square=not distance, figure=trajectories
    )
    options |= {"method": "smacof" if smacof else "classical", "correction": correction}
    _finish(
        run, methods.mds(table, distance=distance, scale=scale, **options), columns, trajectories
    )


def kernel_pca(
    *,
    kernel: Annotated[
        str, Option(help="rbf, laplacian, polynomial, linear or precomputed.")
    ] = "rbf",
    gamma: Annotated[float | None, Option(help="By default 1 / the total variance.")] = None,
    degree: Annotated[int, Option(min=1, help="Of the polynomial.")] = 3,
    scale: Scale = False,
    trajectories: Curves = None,
    run: Run,
) -> None:
    """Principal components in a kernel's space."""
    table, columns, _, options = run.start(
        square=kernel.lower() == "precomputed", figure=trajectories
    )
    fit = methods.kernel_pca(
        table, kernel=kernel, gamma=gamma, degree=degree, scale=scale, **options
    )
    _finish(run, fit, columns, trajectories)


def _finish(run: Run, fit: Any, columns: list[Any], trajectories: Path | None) -> None:
    if trajectories:
        fit.plot_trajectories(dims=[x - 1 for x in run.report.dims], groups=columns[0]).save(
            trajectories
        )
    run.finish(fit, columns)


def ics(
    *,
    scatters: Annotated[tuple[str, str], Option(help="Two of cov, cov4, axis, cauchy and mcd.")] = (
        "cov",
        "cov4",
    ),
    components: Annotated[str, Option(help="first, last or extreme.")] = "first",
    run: Run,
) -> None:
    """Invariant coordinates from two scatter matrices."""
    table, columns, _, options = run.start()
    options |= {"scatters": tuple(map(str.lower, scatters)), "components": components.lower()}
    run.finish(methods.ics(table, **options), columns)


def _network(source: Input, to: Output, weight: str | None, kinds: Any, engine: Engine) -> Any:
    import networkx as nx

    to.prepare([source.file], [])
    frame, (strengths,) = replace(source, row_names="none").read(weight, text=True, every=False)
    if frame.shape[1] < 2 or frame.iloc[:, :2].isna().any(axis=None):
        raise InputError("Each row of an edge list needs its two nodes, in the first two columns.")
    to.preload()
    # The strengths of a repeated edge add up; without strengths, it counts once.
    edges, network = (
        frame.iloc[:, :2].astype(str).to_numpy().tolist(),
        nx.MultiGraph() if weight else nx.Graph(),
    )
    if source.header is None and {*map(str, frame.columns[:2])} & {
        x for ends in edges for x in ends
    }:
        raise InputError(
            "The first line names a node. Say whether it is an edge, with --no-header, or --header."
        )
    each = zip(edges, [1] * len(edges) if strengths is None else strengths, strict=True)
    network.add_weighted_edges_from((*ends, x) for ends, x in each)
    return methods.graph(network, kinds, weight="weight", **vars(engine))


def graph(
    *,
    source: Input,
    weight: Weight = None,
    node: Annotated[str | None, Option(help="Shade by the distance from this node.")] = None,
    dendrograms: Annotated[bool, Option("--dendrograms", help="Draw these instead.")] = False,
    to: Output,
    engine: Engine,
) -> None:
    """Compare three dissimilarities of a graph, from a file with a row for each edge."""
    found = _network(source, to, weight, methods.networks.KINDS, engine)
    chosen = node and find_name(found.names, node, "node")
    to.write(found, found.plot_dendrograms if dendrograms else lambda: found.plot(chosen))


def som(
    *,
    job: Job,
    shape: Annotated[tuple[int, int], Option(min=1, help="The grid's rows and columns.")] = (5, 5),
    edges: Annotated[bool, Option("--edges", help="FILE is a graph's list of edges.")] = False,
    weight: Weight = None,
    paths: Annotated[bool, Option("--paths", help="Draw the prototypes during training.")] = False,
    engine: Engine,
) -> None:
    """The relational self-organising map of distances, or of a graph's shortest paths."""
    data = (
        _network(job.source, job.to, weight, "shortest-path", engine) if edges else job.table(True)
    )
    found = methods.som(data, shape, **vars(engine))
    job.to.write(found, found.plot_paths if paths else found.plot)


def pursuit(
    *,
    source: Input,
    index: Annotated[
        str, Option(help="kurtosis-min, kurtosis-max, skewness, friedman or holes.")
    ] = "kurtosis-min",
    dimensions: Annotated[int, Option(min=1, max=2, help="Of each projection.")] = 1,
    starts: Annotated[int, Option(min=1, help="The number of random starts.")] = 100,
    seed: Seed = 0,
    test: Annotated[
        int | None, Option(min=1, metavar="N", help="Compare with N normal tables.")
    ] = None,
    plot: Annotated[
        str, Option(help="What -o draws: best, average, diagnostics or line-up.")
    ] = "best",
    rank: Annotated[int | None, Option(min=1, help="Of the average.")] = None,
    groups: Groups = None,
    to: Output,
    engine: Engine,
) -> None:
    """Projection pursuit from many starts."""
    plot = choice(plot.lower(), "--plot", ("best", "average", "diagnostics", "line-up"))
    to.prepare([source.file], [])
    table, (labels,) = source.read(groups)
    to.preload()
    found = methods.pursuit(table, index.lower(), dimensions, starts, seed, **vars(engine))
    extras: dict[str, Any] = {"average": found.average(rank)} if rank or plot == "average" else {}
    if test or plot == "line-up":
        extras["test"] = inference.pursuit_test(found, test or 99, seed, **vars(engine))
    figures = {
        "best": lambda: found.view().plot(groups=labels),
        "average": lambda: extras["average"].plot(groups=labels),
        "diagnostics": found.plot,
        "line-up": lambda: extras["test"].plot(),
    }
    to.write(found, figures[plot], extras)


def tour(
    *,
    source: Input,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .gif or .html file.")],
    index: Annotated[str | None, Option(help="An index of pursuit, for a guided tour.")] = None,
    frames: Annotated[int, Option(min=2, help="At 20 a second.")] = 200,
    seed: Seed = 0,
    groups: Groups = None,
    engine: Engine,
) -> None:
    """Animate a grand or guided tour."""
    Output(output).prepare([source.file], [])
    table, (labels,) = source.read(groups)
    methods.tour(table, index and index.lower(), frames, seed, **vars(engine)).animate(labels).save(
        output
    )


COMMANDS = mds, kernel_pca, ics, graph, som, pursuit, tour
