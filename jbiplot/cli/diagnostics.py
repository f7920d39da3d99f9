"""The commands that diagnose two-way and three-way tables, and display square matrices."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from typer import Option

from .. import methods
from ..methods.exploring import powered
from ..tables import InputError, as_table
from ..tables.align import find_name
from ..tables.binary import format_of
from ..tables.cubes import as_cube
from .common import Engine, Output
from .source import Input

Alpha = Annotated[float, Option(help="The level of the tests.")]
Plane = Annotated[int, Option(min=1, help="The plane to draw, from 1.")]
Planes = Annotated[int | None, Option("--rank", min=1, help="The number of planes.")]
Pair = Annotated[
    tuple[str, str] | None, Option(metavar="J K", help="Shade these objects' triangle.")
]


@dataclass(frozen=True, kw_only=True)
class Job:
    source: Input
    power: Annotated[
        float | None, Option(help="Raise the cells to this power first; 0 is the logarithm.")
    ] = None
    to: Output

    def table(self, square: bool = False) -> Any:
        self.to.prepare([self.source.file], [])
        data = self.source.read(every=not square)[0]
        data = self.source.squared(data) if square else data
        self.to.preload()
        return data if self.power is None else powered(as_table(data), self.power)

    def cube(self, value: str | None, factors: list[str] | None) -> Any:
        self.to.prepare([self.source.file], [])
        if format_of(self.source.file) in (None, "Parquet"):
            data = replace(self.source, row_names="none").read(text=True, every=False)[0]
        else:
            data = self.source.read()[0].cells
        cube = as_cube(data, value, factors)
        if self.power is not None:
            cube = cube._replace(
                cells=powered(cube.crossing(2), self.power).cells.reshape(cube.cells.shape)
            )
        self.to.preload()
        return cube


@dataclass(frozen=True)
class Long:
    value: Annotated[str | None, Option(metavar="COLUMN", help="The column of values.")] = None
    factor: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Each of the three, if there are more.")
    ] = None


def diagnose(
    *,
    job: Job,
    alpha: Alpha = 0.01,
    subtable: Annotated[bool, Option("--subtable", help="Leave out what is off the line.")] = False,
    bimodel: Annotated[bool, Option("--bimodel", help="Look for a plane and an ellipse.")] = False,
    reexpress: Annotated[bool, Option("--reexpress", help="Compare powers and the log.")] = False,
    residuals: Annotated[
        str | None, Option(metavar="MODEL", help="Draw the biplot of this model's residuals.")
    ] = None,
    engine: Engine,
) -> None:
    """Name the simplest model of a two-way table."""
    modes = {
        methods.diagnose_subtable: subtable,
        methods.diagnose_bimodel: bimodel,
        methods.reexpress: reexpress,
    }
    if sum(modes.values()) + (residuals is not None) > 1:
        raise InputError("Choose one of --subtable, --bimodel, --reexpress and --residuals.")
    method: Any = next((x for x, wanted in modes.items() if wanted), methods.diagnose)
    found = shown = method(job.table(), alpha=alpha, **vars(engine))
    if residuals is not None:
        fit = found.fits[find_name(found.fits, residuals.replace("-", " "), "model")]
        shown = methods.residual_biplot(fit, **vars(engine))
    job.to.write(found, shown.plot, None if shown is found else {"residuals": shown})


def median_polish(*, job: Job) -> None:
    """Tukey's median polish, with his diagnostic plot."""
    found = methods.median_polish(job.table())
    job.to.write(found, found.plot)


def three_way(
    *,
    job: Job,
    long: Long,
    along: Annotated[
        str | None, Option(metavar="FACTOR", help="Set against the other two.")
    ] = None,
    alpha: Alpha = 0.01,
    columns: Annotated[
        str | None, Option(metavar="FACTOR", help="Draw only the crossing with it in the columns.")
    ] = None,
    join: Annotated[str | None, Option(metavar="FACTOR", help="Join its levels' markers.")] = None,
    lattice: Annotated[bool, Option("--lattice", help="Draw the lattice of models.")] = False,
    engine: Engine,
) -> None:
    """Diagnose a three-way table, which has a row for each cell."""
    found = methods.three_way(
        job.cube(long.value, long.factor), along=along, alpha=alpha, **vars(engine)
    )
    job.to.write(found, found.plot_lattice if lattice else lambda: found.plot(columns, join))


def triadditive(
    *,
    job: Job,
    long: Long,
    rank: Annotated[int, Option(min=1, help="The number of triple products.")] = 2,
    center: Annotated[str, Option(help="none, grand, main or interactions.")] = "none",
    flat: Annotated[bool, Option("--flat", help="Draw the triplot in two dimensions.")] = False,
    engine: Engine,
) -> None:
    """Fit a sum of triple products to a three-way table, and draw its triplot."""
    found = methods.triadditive(
        job.cube(long.value, long.factor), rank, _center(center), **vars(engine)
    )
    job.to.write(found, found.plot_flat if flat else found.plot)


def symmetric(
    *,
    job: Job,
    rank: Annotated[int, Option(min=1, help="The number of axes.")] = 2,
    center: Annotated[str, Option(help="none, grand or both.")] = "none",
    dims: Annotated[tuple[int, int] | None, Option(min=1, help="The axes to draw, from 1.")] = None,
    engine: Engine,
) -> None:
    """One set of markers for a symmetric matrix, on real or imaginary axes."""
    found = methods.symmetric(
        job.table(True), max(rank, *dims or [1]), _center(center), **vars(engine)
    )
    job.to.write(found, lambda: found.plot(dims=dims and [x - 1 for x in dims]))


def skew(
    *, job: Job, rank: Planes = None, plane: Plane = 1, pair: Pair = None, engine: Engine
) -> None:
    """Gower's planes of a square matrix's skew part."""
    _planes(methods.skew, job, rank, plane, pair, engine)


def hermitian(
    *, job: Job, rank: Planes = None, plane: Plane = 1, pair: Pair = None, engine: Engine
) -> None:
    """Escoufier and Grorud's planes of a square matrix."""
    _planes(methods.hermitian, job, rank, plane, pair, engine)


def _planes(method: Any, job: Job, rank: int | None, plane: int, pair: Any, engine: Engine) -> None:
    found = method(job.table(True), rank or (plane if plane > 1 else None), **vars(engine))
    if plane > len(found.values):
        raise InputError(f"--plane is {plane}, but only {len(found.values)} were found.")
    ends = [find_name(found.names, x, "object") for x in pair] if pair else "auto"
    job.to.write(found, lambda: found.plot(plane=plane - 1, pair=ends))


def _center(text: str) -> Any:
    return False if text.lower() == "none" else text.lower()


COMMANDS = diagnose, median_polish, three_way, triadditive, symmetric, skew, hermitian
