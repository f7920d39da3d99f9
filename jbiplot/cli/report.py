"""What every biplot command does with its fit: the study, the figures and the printed result."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .. import inference
from ..engine import is_first_process
from ..results import Biplot
from ..results.scaling import NAMED
from ..tables import InputError
from ..tables.align import find_name
from ..tables.arguments import choice, probability
from .common import Engine, Output
from .resampling import Resampling


@dataclass(frozen=True)
class Report:
    partial: Annotated[bool, Option("--partial", help="Resample with the axes held fixed.")] = False
    align: Annotated[
        str | None, Option(help="Align replicates by procrustes, or by their axes.")
    ] = None
    level: Annotated[
        float | None, Option(help="Of regions, intervals and tests.  [default: 0.95]")
    ] = None
    clouds: Annotated[bool, Option("--clouds", help="Draw the replicates of each arrow's tip.")] = (
        False
    )
    permutations: Annotated[
        int | None, Option(min=1, metavar="N", help="Test the axes against N shuffled tables.")
    ] = None
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Colour the points by this column.")
    ] = None
    scaling: Annotated[str | None, Option(help=f"{', '.join(NAMED)}.")] = None
    dims: Annotated[tuple[int, int], Option(min=1, help="The axes to draw, from 1.")] = (1, 2)
    depth: Annotated[
        int | None, Option(min=1, metavar="N", help="Draw in three dimensions, with this axis too.")
    ] = None
    line: Annotated[bool, Option("--line", help="Draw only the first of --dims.")] = False
    ellipses: Annotated[float | None, Option(metavar="LEVEL", help="Draw data ellipses.")] = None
    axes: Annotated[bool, Option("--axes", help="Draw calibrated axes, not arrows.")] = False
    shift: Annotated[bool, Option("--shift", help="Move those axes out of the points.")] = False
    hide_below: Annotated[
        float | None, Option(metavar="X", help="Hide axes of a lower predictivity, and state it.")
    ] = None
    regions: Annotated[
        str | None, Option(metavar="COLUMN", help="Shade this column's prediction regions.")
    ] = None
    bags: Annotated[float | None, Option(metavar="SHARE", help="Draw alpha-bags.")] = None
    hulls: Annotated[bool, Option("--hulls", help="Draw convex hulls.")] = False
    rotate: Annotated[float, Option(metavar="DEGREES", help="Turn the figure anticlockwise.")] = 0
    reflect: Annotated[str | None, Option(help="Reverse x, y or both.")] = None
    scree: Annotated[Path | None, Option(metavar="FIGURE", help="Write the scree plot.")] = None

    def check(self, rank: int | None, resampling: Resampling) -> int:
        """Refuse options that cannot work, before any work; return the number of axes to fit."""
        if self.scaling is not None:
            choice(self.scaling.lower(), "--scaling", NAMED)
        for name in "ellipses", "level", "bags":
            if getattr(self, name) is not None:
                probability(getattr(self, name), f"--{name}")
        if self.dims[0] == self.dims[1]:
            raise InputError("--dims needs two different axes.")
        last = max(*self.dims, self.depth or 0)
        if rank is not None and last > max(rank, 2):
            raise InputError(f"--dims asks for axis {last}, but --rank is {rank}.")
        layers = self.line, self.ellipses, self.axes, self.shift, self.hide_below, self.regions
        if self.depth and any(
            [*layers, self.bags, self.hulls, self.rotate, self.reflect, resampling.wanted]
        ):
            raise InputError("--depth draws only points and columns: leave the other displays out.")
        own = {"partial": self.partial or None, "align": self.align, "clouds": self.clouds or None}
        resampling.check(**own, **{"seed": None} if self.permutations else {"level": self.level})
        return last if rank is None else rank

    def write(
        self, fit: Biplot, columns: list[Any], resampling: Resampling, engine: Engine, to: Output
    ) -> None:
        """`columns` are the values of the groups, strata and clusters."""
        groups, level, test = columns[0], self.level or 0.95, None
        extra: dict[str, Any] = {}
        drawing: dict[str, Any] = {"dims": (self.dims[0] - 1, self.dims[1] - 1)}
        drawing |= {"scaling": self.scaling and self.scaling.lower(), "ellipses": self.ellipses}
        own = {"partial": self.partial, "align": self.align and self.align.lower()}
        if boot := resampling.run(fit, columns[1:], groups=groups, **own, **vars(engine)):
            groups, extra = None, {"level": level}
            drawing |= extra | {"clouds": self.clouds}
        if not is_first_process():
            return

        subject = boot or fit
        if to.save:
            subject.save(to.save)
        if self.permutations:
            seed = resampling.seed or 0
            test = inference.permutation_test(
                fit, self.permutations, seed, level=level, **vars(engine)
            )
        if to.output:
            self._figure(fit, subject, groups, drawing).save(to.output)
        if self.scree:
            (
                test.plot()
                if isinstance(test, inference.AxisTest) and not boot
                else subject.scree(**extra)
            ).save(self.scree)
        if not to.as_json:
            print(*filter(None, [fit.summary(), boot and boot.summary(level), test]), sep="\n\n")
            return
        result = fit.to_dict()
        if boot:
            result["bootstrap"] = boot.to_dict(level)
        if test:
            result["permutation_test"] = test.to_dict()
        print(json.dumps(result))

    def _figure(self, fit: Any, subject: Any, groups: Any, drawing: dict[str, Any]) -> Any:
        if self.depth:
            return fit.plot(None, (*drawing["dims"], self.depth - 1), drawing["scaling"], groups)
        if self.line:
            drawing = drawing | {"dims": drawing["dims"][:1]}
        if fit.is_stack:
            return subject.plot(groups=groups, **drawing)
        turn = {"rotate": self.rotate, "reflect": self.reflect and self.reflect.lower()}
        display = subject.plot(groups=groups, **drawing, **turn)
        if self.regions is not None:
            names = getattr(fit, "variables", None)
            if names and self.regions.lower() == (self.groups or "").lower():
                raise InputError(
                    "--groups takes its column out of the fit. --regions alone colours by it."
                )
            display.prediction_regions(names and [find_name(names, self.regions)])
        if self.hulls:
            display.hulls()
        if self.bags:
            display.bags(self.bags)
        if self.axes or self.shift or self.hide_below is not None:
            stated = {"predictivity": self.hide_below is not None, "at_least": self.hide_below or 0}
            display.calibrated_axes(shift=self.shift, **stated)
        return display
