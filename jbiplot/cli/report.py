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
    scaling: Annotated[str | None, Option(help="covariance, form, sqrt or principal.")] = None
    dims: Annotated[tuple[int, int], Option(min=1, help="The axes to draw, from 1.")] = (1, 2)
    ellipses: Annotated[float | None, Option(metavar="LEVEL", help="Draw data ellipses.")] = None
    scree: Annotated[Path | None, Option(metavar="FIGURE", help="Write the scree plot.")] = None

    def check(self, rank: int | None, resampling: Resampling) -> int:
        """Refuse options that cannot work, before any work; return the number of axes to fit."""
        if self.scaling is not None:
            choice(self.scaling.lower(), "--scaling", NAMED)
        for name in "ellipses", "level":
            if getattr(self, name) is not None:
                probability(getattr(self, name), f"--{name}")
        if self.dims[0] == self.dims[1]:
            raise InputError("--dims needs two different axes.")
        if rank is not None and max(self.dims) > max(rank, 2):
            raise InputError(f"--dims asks for axis {max(self.dims)}, but --rank is {rank}.")
        own = {"partial": self.partial or None, "align": self.align, "clouds": self.clouds or None}
        resampling.check(**own, **{"seed": None} if self.permutations else {"level": self.level})
        return max(self.dims) if rank is None else rank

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
            subject.plot(groups=groups, **drawing).save(to.output)
        if self.scree:
            (test.plot() if test and not boot else subject.scree(**extra)).save(self.scree)
        if not to.as_json:
            print(*filter(None, [fit.summary(), boot and boot.summary(level), test]), sep="\n\n")
            return
        result = fit.to_dict()
        if boot:
            result["bootstrap"] = boot.to_dict(level)
        if test:
            result["permutation_test"] = {"rank": test.rank} | {
                name: getattr(test, name).tolist()
                for name in ("explained", "thresholds", "p_values")
            }
        print(json.dumps(result))
