"""The commands that look for structure in sphered data: jbiplot ics, pursuit and tour."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from .. import inference, methods
from ..inference.lineups import PursuitTest
from ..results import Biplot
from ..results.sphered import Pursuit, Tour
from ..tables import InputError, Names
from ..tables.groups import Groups, as_groups
from .biplots import Rank, Study
from .common import Engine, GroupsColumn, Job, Seed, count, one_of
from .drawing import Drawing
from .outcome import Outcome

_INDICES = "kurtosis-min", "kurtosis-max", "skewness", "friedman", "holes"
_PLOTS = "best", "average", "diagnostics", "line-up"


def ics(
    *,
    rank: Rank = None,
    scatters: Annotated[
        tuple[str, str], Option(metavar="A B", help="Two of cov, cov4, axis, cauchy and mcd.")
    ] = ("cov", "cov4"),
    components: Annotated[str, one_of(["first", "last", "extreme"])] = "first",
    study: Study,
) -> None:
    """Invariant coordinates from two scatter matrices.

    jbiplot ics iris.csv --groups Species --components extreme -o iris.png
    """
    options = study.options(rank)
    options |= {"scatters": tuple(map(str.lower, scatters)), "components": components.lower()}
    table, labels, _ = study.read()
    study.finish(methods.ics(table, **options), labels)


def _grouped(labels: Any, rows: Names) -> Groups | None:
    return None if labels is None else as_groups(labels, rows)


@dataclass(frozen=True)
class PursuitDrawing(Drawing):
    title = "pursuit"
    draws = (Pursuit,)
    beside = Biplot, PursuitTest

    plot: Annotated[str | None, one_of(_PLOTS, "What -o draws:")] = None

    def __post_init__(self) -> None:
        self._choose("plot", _PLOTS)

    def figure(self, outcome: Outcome) -> Any:
        known = outcome.further | outcome.unprinted
        plot = self.plot or ("best" if "best" in known else "diagnostics")
        if plot == "diagnostics":
            return outcome.result.plot()
        found = known.get("test" if plot == "line-up" else plot)
        if found is None:
            raise InputError(f"This was saved without its {plot}. Give --plot to jbiplot pursuit.")
        return found.plot() if plot == "line-up" else found.plot(groups=outcome.groups)


def pursuit(
    *,
    job: Job,
    index: Annotated[str, one_of(_INDICES)] = "kurtosis-min",
    dimensions: Annotated[int, Option(min=1, max=2, metavar="N", help="Of each projection.")] = 1,
    starts: Annotated[int, count("The number of random starts.")] = 100,
    seed: Seed = 0,
    test: Annotated[int | None, count("Compare with N normal tables.")] = None,
    rank: Annotated[int | None, count("Of the solutions' average.")] = None,
    groups: GroupsColumn = None,
    drawing: PursuitDrawing,
    engine: Engine,
) -> None:
    """Projection pursuit from many starts.

    jbiplot pursuit iris.csv --groups Species -o iris.png
    """
    table, (labels,) = job.read(groups)
    found = methods.pursuit(table, index.lower(), dimensions, starts, seed, **vars(engine))
    further: dict[str, Any] = {}
    if rank or drawing.plot == "average":
        further["average"] = found.average(rank)
    if test or drawing.plot == "line-up":
        further["test"] = inference.pursuit_test(found, test or 99, seed, **vars(engine))
    unprinted = {"best": found.view()} if job.to.output or job.to.save or job.to.part else {}
    labels = _grouped(labels, found.sphering.row_names)
    job.write(found, drawing, further=further, unprinted=unprinted, groups=labels)


@dataclass(frozen=True)
class TourDrawing(Drawing):
    title = "tour"
    draws = (Tour,)

    def figure(self, outcome: Outcome) -> Any:
        return outcome.result.animate(outcome.groups)


def tour(
    *,
    job: Job,
    index: Annotated[str | None, one_of(_INDICES, "Guide the tour by")] = None,
    frames: Annotated[int, count("At 20 a second.", least=2)] = 200,
    seed: Seed = 0,
    groups: GroupsColumn = None,
    drawing: TourDrawing,
    engine: Engine,
) -> None:
    """Animate a grand or guided tour, in a .gif or .html file.

    jbiplot tour iris.csv --groups Species --frames 20 -o tour.gif
    """
    table, (labels,) = job.read(groups)
    found = methods.tour(table, index and index.lower(), frames, seed, **vars(engine))
    job.write(found, drawing, groups=_grouped(labels, found.row_names))


COMMANDS = ics, pursuit, tour
