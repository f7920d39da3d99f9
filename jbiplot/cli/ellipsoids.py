"""jbiplot ellipsoid and jbiplot box-m."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from .. import methods
from ..results import BoxM, DataEllipsoid, Ellipsoid
from ..tables import InputError
from ..tables.align import find_name
from ..tables.arguments import probability
from ..tables.errors import warn
from .common import Engine, Job, RowWeights, Seed, column, one_of
from .drawing import Drawing
from .outcome import Outcome
from .ridge import with_responses

_PLOTS = "ellipses", "pairs", "smallest", "distances"

Dims = Annotated[str | None, Option(metavar="A,B,...", help="The columns to draw.")]


def _dimensions(dims: str | None, found: Any) -> list | None:
    names = found.names or range(found.dimension)
    return [find_name(names, name.strip()) for name in dims.split(",")] if dims else None


@dataclass(frozen=True)
class EllipsoidDrawing(Drawing):
    title = "ellipsoid"
    draws = DataEllipsoid, Ellipsoid

    plot: Annotated[str, one_of(_PLOTS, "What -o draws:")] = "ellipses"
    dims: Dims = None

    def __post_init__(self) -> None:
        self._choose("plot", _PLOTS)

    def figure(self, outcome: Outcome) -> Any:
        found = outcome.result
        dims = _dimensions(self.dims, found)
        if getattr(found, "table", None) is None:
            if self.plot != "ellipses":
                warn(f"--plot {self.plot} needs rows, so only the ellipsoid is drawn.")
            elif isinstance(found, DataEllipsoid):
                warn("A saved ellipsoid has no rows to draw. For those, give jbiplot ellipsoid -o.")
            return _without_rows(found, dims[:3] if dims else range(found.dimension)[:2])
        match self.plot:
            case "smallest":
                return found.plot_smallest()
            case "distances":
                return found.plot_distances()
        return found.pairs(dims) if self.plot == "pairs" else found.plot(dims=dims)


def _without_rows(found: Ellipsoid, dims: Any) -> Any:
    from ..plot import shapes

    display = shapes.ellipsoids(found, dims=dims)
    if isinstance(found, DataEllipsoid):
        kind = f"{100 * found.level:g}% {'robust ' * found.robust}data ellipsoid"
        shapes.note(display.ax, f"The {kind}{' of each group' * bool(found.group_names)}.")
        if found.group_names and len(dims) == 2:
            keys = dict(zip(found.group_names, display.shapes, strict=True))
            shapes.legend_beside(display.ax, keys)
    return display


def ellipsoid(
    *,
    job: Job,
    level: Annotated[float, Option(metavar="P", help="The share that it holds.")] = 0.95,
    robust: Annotated[
        bool, Option("--robust", help="Use the minimum covariance determinant.")
    ] = False,
    seed: Seed = 0,
    groups: Annotated[str | None, column("Fit one for each of these groups.")] = None,
    response: Annotated[
        str | None,
        column(
            "Fit the confidence ellipsoid of its regression's coefficients.", "--response", "-y"
        ),
    ] = None,
    row_weights: RowWeights = None,
    drawing: EllipsoidDrawing,
    engine: Engine,
) -> None:
    """Data ellipsoids with their outliers, and confidence ellipsoids.

    jbiplot ellipsoid stars.csv --robust -o stars.png
    jbiplot ellipsoid longley.csv -y Employed --dims GNP,Year -o coefficients.png
    """
    if response and (robust or groups or drawing.plot != "ellipses"):
        raise InputError("A confidence ellipsoid (-y) takes no --robust, --groups or --plot.")
    options = {"level": probability(level, "--level"), **vars(engine)}
    table, (labels, options["row_weights"]) = job.read(groups, row_weights)
    if response:
        X, y = with_responses(table, [response])
        found = methods.confidence_ellipsoid(X, y, **options)
    else:
        found = methods.data_ellipsoid(table, robust=robust, groups=labels, seed=seed, **options)
    job.write(found, drawing)


@dataclass(frozen=True)
class CovarianceDrawing(Drawing):
    title = "box-m"
    draws = (BoxM,)

    pairs: Annotated[bool, Option("--pairs", help="Draw every pair of columns.")] = False
    dims: Dims = None

    def figure(self, outcome: Outcome) -> Any:
        found = outcome.result
        return (found.pairs if self.pairs else found.plot)(dims=_dimensions(self.dims, found))


def box_m(
    *,
    job: Job,
    groups: Annotated[str, column("The column of groups.")],
    drawing: CovarianceDrawing,
    engine: Engine,
) -> None:
    """Box's test that groups have the same covariances.

    jbiplot box-m iris.csv --groups Species -o covariances.png
    """
    table, (labels,) = job.read(groups)
    job.write(methods.box_m(table, labels, **vars(engine)), drawing)


COMMANDS = ellipsoid, box_m
