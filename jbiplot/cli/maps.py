"""The commands for distances, kernels and graphs."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from .. import methods
from ..engine.pairs import DISTANCES, KERNELS
from ..results.networks import Graph, SelfOrganisingMap
from ..tables.align import find_name
from .biplots import MapStudy, Rank
from .common import Engine, Job, Scale, column, count, one_of
from .diagnostics import PoweredJob
from .drawing import Drawing
from .outcome import Outcome

Weight = Annotated[str | None, column("The edges' strengths.")]


def mds(
    *,
    rank: Rank = None,
    distance: Annotated[str | None, one_of(DISTANCES, "For a table of data:")] = None,
    smacof: Annotated[bool, Option("--smacof", help="Minimise the stress.")] = False,
    correction: Annotated[str | None, one_of(["cailliez", "lingoes"])] = None,
    scale: Scale = False,
    study: MapStudy,
) -> None:
    """Multidimensional scaling of distances, or of data by a --distance.

    jbiplot mds eurodist.csv -o cities.png
    """
    options = study.options(rank)
    options |= {"method": "smacof" if smacof else "classical", "correction": correction}
    is_mixed = (distance or "").lower().endswith("gower")
    table, labels, _ = study.read(text=is_mixed, square=not distance)
    study.finish(methods.mds(table, distance=distance, scale=scale, **options), labels)


def kernel_pca(
    *,
    rank: Rank = None,
    kernel: Annotated[str, one_of([*KERNELS, "precomputed"])] = "rbf",
    gamma: Annotated[
        float | None, Option(metavar="X", help="By default 1 / the total variance.")
    ] = None,
    degree: Annotated[int, count("Of the polynomial.")] = 3,
    scale: Scale = False,
    study: MapStudy,
) -> None:
    """Principal components in a kernel's space.

    jbiplot kernel-pca usarrests.csv --scale --trajectories curves.png
    """
    options = study.options(rank)
    options |= {"kernel": kernel, "gamma": gamma, "degree": degree}
    table, labels, _ = study.read(square=kernel.lower() == "precomputed")
    study.finish(methods.kernel_pca(table, scale=scale, **options), labels)


def _graph(job: Job, weight: str | None, kinds: Any, engine: Engine) -> Graph:
    network = job.source.network(weight)
    job.to.preload()
    attribute = None if hasattr(network, "shape") else "weight"
    return methods.graph(network, kinds, weight=attribute, **vars(engine))


@dataclass(frozen=True)
class GraphDrawing(Drawing):
    title = "graph"
    draws = (Graph,)

    node: Annotated[
        str | None, Option(metavar="NAME", help="Shade by the distance from this node.")
    ] = None
    dendrograms: Annotated[bool, Option("--dendrograms", help="Draw these instead.")] = False

    def figure(self, outcome: Outcome) -> Any:
        found = outcome.result
        if self.dendrograms:
            return found.plot_dendrograms()
        return found.plot(self.node and find_name(found.names, self.node, "node"))


def graph(*, job: Job, weight: Weight = None, drawing: GraphDrawing, engine: Engine) -> None:
    """Compare three dissimilarities of a graph.

    FILE has a row for each edge, with its nodes in the first two columns, or is an adjacency
    matrix. The example links each farm's moisture to its management.

    jbiplot graph farms.csv --node SF -o views.png
    """
    job.write(_graph(job, weight, methods.networks.KINDS, engine), drawing)


@dataclass(frozen=True)
class GridDrawing(Drawing):
    title = "som"
    draws = (SelfOrganisingMap,)

    paths: Annotated[bool, Option("--paths", help="Draw the prototypes during training.")] = False

    def figure(self, outcome: Outcome) -> Any:
        return outcome.result.plot_paths() if self.paths else outcome.result.plot()


def som(
    *,
    job: PoweredJob,
    shape: Annotated[
        tuple[int, int], Option(min=1, metavar="ROWS COLUMNS", help="Of the grid.")
    ] = (5, 5),
    edges: Annotated[bool, Option("--edges", help="FILE is a graph's list of edges.")] = False,
    weight: Weight = None,
    drawing: GridDrawing,
    engine: Engine,
) -> None:
    """The self-organising map of distances, or of a graph's shortest paths.

    jbiplot som eurodist.csv --shape 2 3 -o grid.png
    """
    data = _graph(job, weight, "shortest-path", engine) if edges else job.table(square=True)
    job.write(methods.som(data, shape, **vars(engine)), drawing)


COMMANDS = mds, kernel_pca, graph, som
