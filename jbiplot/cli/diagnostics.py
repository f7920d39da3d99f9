"""The commands that diagnose two-way and three-way tables, and display square matrices."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from .. import methods
from ..methods.exploring import powered
from ..results import Biplot, Diagnosis
from ..results.patterns import Bimodel, Reexpressions, Subtable
from ..results.polish import MedianPolish
from ..results.square import Planes, Symmetric
from ..results.threeway import ThreeWay, Triadditive
from ..tables import InputError, as_table
from ..tables.align import find_name
from .common import Engine, Job, column, columns, count, one_of
from .drawing import Drawing
from .outcome import Outcome

Alpha = Annotated[float, Option(metavar="P", help="The level of the tests.")]


def _factor(help: str) -> Any:
    return Option(metavar="FACTOR", help=help)


def _center(text: str) -> Any:
    return False if text.lower() == "none" else text.lower()


@dataclass(frozen=True, kw_only=True)
class PoweredJob(Job):
    power: Annotated[
        float | None,
        Option(metavar="X", help="Raise the cells to this power first; 0 is the logarithm."),
    ] = None

    def table(self, **how: Any) -> Any:
        data = self.read(**how)[0]
        return data if self.power is None else powered(as_table(data), self.power)


@dataclass(frozen=True, kw_only=True)
class CubeJob(PoweredJob):
    value: Annotated[str | None, column("The column of values.")] = None
    factor: Annotated[list[str] | None, columns("Each of the three, if there are more.")] = None

    def cube(self) -> Any:
        cube = self.source.cube(self.value, self.factor)
        self.to.preload()
        if self.power is None:
            return cube
        cells = powered(cube.crossing(2), self.power).cells
        return cube._replace(cells=cells.reshape(cube.cells.shape))


@dataclass(frozen=True)
class DiagnosisDrawing(Drawing):
    title = "diagnose"
    draws = Diagnosis, Subtable, Reexpressions, Bimodel
    beside = (Biplot,)

    def figure(self, outcome: Outcome) -> Any:
        return outcome.further.get("residuals", outcome.result).plot()


def diagnose(
    *,
    job: PoweredJob,
    alpha: Alpha = 0.01,
    subtable: Annotated[bool, Option("--subtable", help="Leave out what is off the line.")] = False,
    bimodel: Annotated[bool, Option("--bimodel", help="Look for a plane and an ellipse.")] = False,
    reexpress: Annotated[bool, Option("--reexpress", help="Compare powers and the log.")] = False,
    residuals: Annotated[
        str | None, Option(metavar="MODEL", help="Draw the biplot of this model's residuals.")
    ] = None,
    drawing: DiagnosisDrawing,
    engine: Engine,
) -> None:
    """Name the simplest model of a two-way table.

    jbiplot diagnose telephones.csv --header --power 0 -o lines.png
    """
    modes = {
        methods.diagnose_subtable: subtable,
        methods.diagnose_bimodel: bimodel,
        methods.reexpress: reexpress,
    }
    if sum(modes.values()) + (residuals is not None) > 1:
        raise InputError("Choose one of --subtable, --bimodel, --reexpress and --residuals.")
    method: Any = next((x for x, wanted in modes.items() if wanted), methods.diagnose)
    found = method(job.table(), alpha=alpha, **vars(engine))
    further = {}
    if residuals is not None:
        fit = found.fits[find_name(found.fits, residuals.replace("-", " "), "model")]
        further["residuals"] = methods.residual_biplot(fit, **vars(engine))
    job.write(found, drawing, further=further)


@dataclass(frozen=True)
class PolishDrawing(Drawing):
    title = "median-polish"
    draws = (MedianPolish,)


def median_polish(
    *,
    job: PoweredJob,
    sweeps: Annotated[int, count("The most sweeps of the rows and columns.")] = 10,
    drawing: PolishDrawing,
) -> None:
    """Tukey's median polish, with his diagnostic plot.

    jbiplot median-polish temperatures.csv --csv - --part effects
    """
    job.write(methods.median_polish(job.table(), sweeps=sweeps), drawing)


@dataclass(frozen=True)
class ThreeWayDrawing(Drawing):
    title = "three-way"
    draws = (ThreeWay,)

    columns: Annotated[str | None, _factor("Draw only the crossing with it in the columns.")] = None
    join: Annotated[str | None, _factor("Join its levels' markers.")] = None
    lattice: Annotated[bool, Option("--lattice", help="Draw the lattice of models.")] = False

    def figure(self, outcome: Outcome) -> Any:
        found = outcome.result
        return found.plot_lattice() if self.lattice else found.plot(self.columns, self.join)


def three_way(
    *,
    job: CubeJob,
    along: Annotated[str | None, _factor("Set against the other two.")] = None,
    alpha: Alpha = 0.01,
    drawing: ThreeWayDrawing,
    engine: Engine,
) -> None:
    """Diagnose a three-way table.

    jbiplot three-way finger_limens.csv --power 0 --lattice -o lattice.png
    """
    job.write(methods.three_way(job.cube(), along=along, alpha=alpha, **vars(engine)), drawing)


@dataclass(frozen=True)
class TriplotDrawing(Drawing):
    title = "triadditive"
    draws = (Triadditive,)

    flat: Annotated[bool, Option("--flat", help="Draw the triplot in two dimensions.")] = False

    def figure(self, outcome: Outcome) -> Any:
        return outcome.result.plot_flat() if self.flat else outcome.result.plot()


def triadditive(
    *,
    job: CubeJob,
    rank: Annotated[int, count("The number of triple products.")] = 2,
    center: Annotated[str, one_of(["none", "grand", "main", "interactions"])] = "none",
    drawing: TriplotDrawing,
    engine: Engine,
) -> None:
    """Fit triple products to a three-way table, and draw its triplot.

    jbiplot triadditive finger_limens.csv --flat -o triplot.png
    """
    job.write(methods.triadditive(job.cube(), rank, _center(center), **vars(engine)), drawing)


@dataclass(frozen=True)
class SymmetricDrawing(Drawing):
    title = "symmetric"
    draws = (Symmetric,)

    dims: Annotated[
        tuple[int, int] | None, Option(min=1, metavar="I J", help="The axes to draw, from 1.")
    ] = None

    def figure(self, outcome: Outcome) -> Any:
        found = outcome.result
        if self.dims and max(self.dims) > (rank := len(found.eigenvalues)):
            raise InputError(f"Axis {max(self.dims)} cannot be drawn: the fit has only {rank}.")
        return found.plot(dims=self.dims and [x - 1 for x in self.dims])


def symmetric(
    *,
    job: PoweredJob,
    rank: Annotated[int, count("The number of axes.")] = 2,
    center: Annotated[str, one_of(["none", "grand", "both"])] = "none",
    drawing: SymmetricDrawing,
    engine: Engine,
) -> None:
    """One set of markers for a symmetric matrix, on real or imaginary axes.

    jbiplot symmetric ports.csv --center grand -o ports.png
    """
    rank = max(rank, *drawing.dims or [1])
    found = methods.symmetric(job.table(square=True), rank, _center(center), **vars(engine))
    job.write(found, drawing)


@dataclass(frozen=True)
class PlaneDrawing(Drawing):
    title = "skew, hermitian"
    draws = (Planes,)

    plane: Annotated[int, count("The plane to draw, from 1.")] = 1
    pair: Annotated[
        tuple[str, str] | None, Option(metavar="J K", help="Shade these objects' triangle.")
    ] = None

    def figure(self, outcome: Outcome) -> Any:
        found = outcome.result
        if self.plane > len(found.values):
            raise InputError(f"--plane is {self.plane}, but only {len(found.values)} were found.")
        ends = [find_name(found.names, x, "object") for x in self.pair] if self.pair else "auto"
        return found.plot(plane=self.plane - 1, pair=ends)


@dataclass(frozen=True, kw_only=True)
class Asymmetry:
    job: PoweredJob
    rank: Annotated[int | None, count("The number of planes.")] = None
    drawing: PlaneDrawing
    engine: Engine

    def run(self, method: Any) -> None:
        rank = self.rank or (self.drawing.plane if self.drawing.plane > 1 else None)
        found = method(self.job.table(square=True), rank, **vars(self.engine))
        self.job.write(found, self.drawing)


def skew(*, analysis: Asymmetry) -> None:
    """Gower's planes of a square matrix's skew part.

    jbiplot skew occupational_status.csv --pair 2 5 -o mobility.png
    """
    analysis.run(methods.skew)


def hermitian(*, analysis: Asymmetry) -> None:
    """Escoufier and Grorud's planes of a square matrix.

    jbiplot hermitian occupational_status.csv --plane 2 -o mobility.png
    """
    analysis.run(methods.hermitian)


COMMANDS = diagnose, median_polish, three_way, triadditive, symmetric, skew, hermitian
