"""What the commands whose result is a biplot share: its figures, its tests and its bootstrap."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Option

from .. import inference
from ..inference import AxisTest, Bootstrap, RankChoice
from ..results import Biplot
from ..results.maps import Map
from ..results.scaling import NAMED
from ..tables import InputError
from ..tables.align import find_name
from ..tables.arguments import probability
from ..tables.groups import MISSING_LEVEL, Groups, as_groups
from .common import Engine, GroupsColumn, Job, column, count, one_of
from .drawing import Drawing
from .outcome import Outcome
from .resampling import AxisResampling

Rank = Annotated[int | None, count("The number of axes; by default 2.")]


@dataclass(frozen=True)
class BiplotDrawing(Drawing):
    title = "pca and other biplots"
    draws = Biplot, Bootstrap
    beside = AxisTest, RankChoice

    scaling: Annotated[str | None, one_of(NAMED)] = None
    dims: Annotated[
        tuple[int, int], Option(min=1, metavar="I J", help="The axes to draw, from 1.")
    ] = (1, 2)
    depth: Annotated[int | None, count("Draw in three dimensions, with this axis too.")] = None
    line: Annotated[bool, Option("--line", help="Draw only the first of --dims.")] = False
    labels: Annotated[
        bool | None, Option("--labels/--no-labels", help="Name the rows; by default up to 60.")
    ] = None
    arrows: Annotated[int | None, count("Draw the N best represented columns.", least=0)] = None
    ellipses: Annotated[float | None, Option(metavar="LEVEL", help="Draw data ellipses.")] = None
    bags: Annotated[float | None, Option(metavar="SHARE", help="Draw alpha-bags.")] = None
    hulls: Annotated[bool, Option("--hulls", help="Draw convex hulls.")] = False
    axes: Annotated[bool, Option("--axes", help="Draw calibrated axes, not arrows.")] = False
    shift: Annotated[bool, Option("--shift", help="Move those axes out of the points.")] = False
    hide_below: Annotated[
        float | None, Option(metavar="X", help="Hide axes of a lower predictivity, and state it.")
    ] = None
    regions: Annotated[str | None, column("Shade this column's prediction regions.")] = None
    rotate: Annotated[float, Option(metavar="DEGREES", help="Turn the figure anticlockwise.")] = 0
    reflect: Annotated[str | None, one_of(["x", "y", "both"], "Reverse")] = None
    level: Annotated[
        float | None,
        Option(metavar="P", help="Of regions, intervals and tests; by default 0.95."),
    ] = None
    clouds: Annotated[bool, Option("--clouds", help="Draw the arrows' replicates.")] = False
    scree: Annotated[Path | None, Option(metavar="FIGURE", help="Write the scree plot.")] = None

    def __post_init__(self) -> None:
        self._choose("scaling", NAMED)
        self._choose("reflect", ("x", "y", "both"))
        for name in "ellipses", "level", "bags":
            if getattr(self, name) is not None:
                probability(getattr(self, name), f"--{name}")
        if self.dims[0] == self.dims[1]:
            raise InputError("--dims needs two different axes.")
        if self.depth in self.dims:
            raise InputError("--depth needs an axis that is not one of --dims.")
        if not math.isfinite(self.rotate):
            raise InputError(f"--rotate needs a number of degrees, not {self.rotate}.")
        if not 0 <= (self.hide_below or 0) <= 1:
            raise InputError(f"--hide-below must lie from 0 to 1, not {self.hide_below}.")
        if self.depth and (flat := self._flat_options(also=("line", "clouds"))):
            raise InputError(f"--depth draws in three dimensions, where there is no {flat[0]}.")

    @property
    def last_axis(self) -> int:
        return max(*self.dims, self.depth or 0)

    def _flat_options(self, also: tuple[str, ...] = ()) -> list[str]:
        """Those given that only a single, flat panel has."""
        names = "bags", "hulls", "axes", "shift", "hide_below", "regions", "rotate", "reflect"
        return [f"--{x.replace('_', '-')}" for x in self.given() if x in names + also]

    def _write(self, outcome: Outcome, output: Path | None) -> None:
        super()._write(outcome, output)
        if self.scree:
            self._scree(outcome).save(self.scree)

    def figure(self, outcome: Outcome) -> Any:
        fit = outcome.fit
        if self.last_axis > max(fit.rank, 2):
            raise InputError(f"Axis {self.last_axis} cannot be drawn: the fit has only {fit.rank}.")
        if self.clouds and not outcome.boot:
            raise InputError("--clouds needs --bootstrap N.")
        dims = [*self.dims[: 1 if self.line else 2], *filter(None, [self.depth])]
        options: dict[str, Any] = {"dims": tuple(x - 1 for x in dims), "groups": outcome.groups}
        for name in "scaling", "ellipses", "labels", "arrows":
            if getattr(self, name) is not None:
                options[name] = getattr(self, name)
        if self.depth or fit.is_stack:
            if flat := self._flat_options():
                raise InputError(f"The small multiples of a stack have no {flat[0]}.")
            return fit.plot(**options)
        if outcome.boot:
            options |= {"level": self.level or outcome.level, "clouds": self.clouds}
        display = outcome.result.plot(**options, rotate=self.rotate, reflect=self.reflect)
        self._add_layers(display, getattr(fit, "variables", None))
        return display

    def _add_layers(self, display: Any, variables: Any) -> None:
        if self.regions is not None:
            display.prediction_regions(variables and [find_name(variables, self.regions)])
        if self.hulls:
            display.hulls()
        if self.bags:
            display.bags(self.bags)
        if self.hide_below is not None:
            display.calibrated_axes(shift=self.shift, predictivity=True, at_least=self.hide_below)
        elif self.axes or self.shift:
            display.calibrated_axes(shift=self.shift)

    def _scree(self, outcome: Outcome) -> Any:
        if outcome.boot:
            return outcome.boot.scree(level=self.level or outcome.level)
        test = outcome.further.get("permutation_test")
        return test.plot() if isinstance(test, AxisTest) else outcome.fit.scree()


@dataclass(frozen=True)
class MapDrawing(BiplotDrawing):
    title = "mds, kernel-pca"
    draws = (Map,)  # type: ignore[assignment]
    beside = ()  # type: ignore[assignment]

    trajectories: Annotated[
        Path | None, Option(metavar="FIGURE", help="Write the nonlinear biplot with its curves.")
    ] = None

    def _write(self, outcome: Outcome, output: Path | None) -> None:
        super()._write(outcome, output)
        if self.trajectories:
            dims = [x - 1 for x in self.dims]
            outcome.fit.plot_trajectories(dims=dims, groups=outcome.groups).save(self.trajectories)


class Labels(NamedTuple):
    """The values of the columns that sort the rows."""

    groups: Any
    strata: Any
    clusters: Any


@dataclass(frozen=True, kw_only=True)
class Study:
    groups: GroupsColumn = None
    permutations: Annotated[int | None, count("Test the axes against N shuffled tables.")] = None
    normal: Annotated[
        bool, Option("--normal", help="Or against normal ones: Horn's parallel analysis.")
    ] = False
    resampling: AxisResampling
    drawing: BiplotDrawing
    job: Job
    engine: Engine

    def __post_init__(self) -> None:
        if self.normal and not self.permutations:
            raise InputError("--normal needs --permutations N.")
        if self.drawing.depth and self.resampling.wanted:
            raise InputError("--depth draws in three dimensions, where there is no --bootstrap.")
        of_the_test = {"seed": None} if self.permutations else {"level": self.drawing.level}
        self.resampling.check(clouds=self.drawing.clouds, **of_the_test)

    def options(self, rank: int | None) -> dict[str, Any]:
        """What every method takes. By default the rank reaches the last axis that is drawn."""
        last = self.drawing.last_axis
        if rank is not None and last > max(rank, 2):
            raise InputError(f"--dims asks for axis {last}, but --rank is {rank}.")
        return {"rank": last if rank is None else rank, **vars(self.engine)}

    def read(self, *names: str | None, **how: Any) -> tuple[Any, Labels, list[Any]]:
        """The table, the labels for `finish`, and the named columns."""
        table, taken = self.job.read(self.groups, *self.resampling.columns, *names, **how)
        return table, Labels(*taken[:3]), taken[3:]

    def finish(self, fit: Biplot, labels: Labels, **further: Any) -> None:
        groups, level = None, self.drawing.level or 0.95
        if labels.groups is not None:
            groups = as_groups(labels.groups, fit.row_names, fit.rows_aside)
        categories = self._categories(fit)
        how = vars(self.engine)
        if self.permutations:
            further["permutation_test"] = inference.permutation_test(
                fit,
                self.permutations,
                self.resampling.seed or 0,
                level=level,
                normal=self.normal,
                **how,
            )
        result = self.resampling.run(fit, labels.strata, labels.clusters, groups=groups, **how)
        groups = groups or categories
        self.job.write(result, self.drawing, further=further, groups=groups, level=level)

    def _categories(self, fit: Any) -> Groups | None:
        """Those of the --regions column, which colour the points and which a saved fit lacks."""
        if not (self.drawing.regions and getattr(fit, "variables", None)):
            return None
        if self.drawing.regions.lower() == (self.groups or "").lower():
            raise InputError(
                "--groups takes its column out of the fit. --regions alone colours by it."
            )
        variable = [find_name(fit.variables, self.drawing.regions)]
        rule, codes = fit.rule(variable), fit.observed(variable)
        has_missing = bool(codes.max() >= len(rule.labels))
        labels = [*rule.labels, *[MISSING_LEVEL] * has_missing]
        return Groups(codes, labels, rule.title, has_missing)


@dataclass(frozen=True, kw_only=True)
class MapStudy(Study):
    drawing: MapDrawing
