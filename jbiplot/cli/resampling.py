"""The options of a stability study, and the output of a fit with or without one."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Option

from .. import inference
from ..inference.resampling.schemes import SCHEMES
from ..results import Biplot
from ..tables import InputError
from ..tables.arguments import probability

Replicates = Annotated[
    int | None, Option(min=1, metavar="N", help="Resample N times, for regions and intervals.")
]
Seed = Annotated[int | None, Option(min=0, metavar="N", help="Of the resamples.  [default: 0]")]
Scheme = Annotated[str | None, Option(help=f"{', '.join(SCHEMES)}.")]
Strata = Annotated[str | None, Option(metavar="COLUMN", help="Resample within these strata.")]
Clusters = Annotated[str | None, Option(metavar="COLUMN", help="Resample these whole clusters.")]
BlockLength = Annotated[int | None, Option(min=1, metavar="N", help="Resample runs of N rows.")]
Partial = Annotated[bool, Option("--partial", help="Resample with the axes held fixed.")]
Align = Annotated[str | None, Option(help="Align replicates by procrustes, or by their axes.")]
Level = Annotated[float | None, Option(help="Of regions, intervals and tests.  [default: 0.95]")]
Clouds = Annotated[bool, Option("--clouds", help="Draw the replicates of each arrow's tip.")]
Checkpoint = Annotated[
    Path | None, Option(metavar="PATH", help="Save the bootstrap's progress, and resume from it.")
]
Permutations = Annotated[
    int | None, Option(min=1, metavar="N", help="Test the axes against N shuffled tables.")
]


class Targets(NamedTuple):
    figure: Path | None
    scree: Path | None
    saved: Path | None
    as_json: bool


class Study(NamedTuple):
    replicates: int | None
    permutations: int | None
    seed: int | None
    level: float | None
    clouds: bool

    def check(self, design: dict[str, Any]) -> None:
        """Refuse, before any work, options that would have no effect."""
        if self.level is not None:
            probability(self.level, "--level")
        given = design | {"clouds": self.clouds or None}
        if self.permutations is None:
            given |= {"seed": self.seed, "level": self.level}
        unused = [name for name, value in given.items() if value is not None]
        if unused and not self.resamples(design):
            raise InputError(f"--{unused[0].replace('_', '-')} needs --bootstrap N.")

    def report(
        self,
        fit: Biplot,
        groups: Any,
        design: dict[str, Any],
        how: dict[str, Any],
        drawing: dict[str, Any],
        targets: Targets,
    ) -> None:
        """Run the study, write the files and print the result."""
        seed, level = self.seed or 0, self.level or 0.95
        subject: Any = fit
        boot, test, extra = None, None, {}
        if self.permutations:
            test = inference.permutation_test(fit, self.permutations, seed, level=level, **how)
        if self.resamples(design):
            options = {name: value for name, value in design.items() if value is not None}
            subject = boot = inference.bootstrap(
                fit, self.replicates, seed, groups=groups, **options, **how
            )
            groups, extra = None, {"level": level}
            drawing = drawing | extra | {"clouds": self.clouds}

        if targets.saved:
            subject.save(targets.saved)
        if targets.figure:
            subject.plot(groups=groups, **drawing).save(targets.figure)
        if targets.scree:
            (test.plot() if test and not boot else subject.scree(**extra)).save(targets.scree)
        if not targets.as_json:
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

    def resamples(self, design: dict[str, Any]) -> bool:
        return self.replicates is not None or design["scheme"] == "jackknife"
