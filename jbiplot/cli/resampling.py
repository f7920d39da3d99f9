"""The options of a bootstrap."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .. import inference
from ..inference.resampling.schemes import SCHEMES
from ..tables import InputError
from .common import column, count, one_of


@dataclass(frozen=True)
class Resampling:
    bootstrap: Annotated[int | None, count("Resample N times, for regions and intervals.")] = None
    seed: Annotated[int | None, count("Of the resamples; by default 0.", least=0)] = None
    scheme: Annotated[str | None, one_of(SCHEMES)] = None
    strata: Annotated[str | None, column("Resample within these strata.")] = None
    clusters: Annotated[str | None, column("Resample these whole clusters.")] = None
    block_length: Annotated[int | None, count("Resample runs of N rows.")] = None
    checkpoint: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save the bootstrap's progress, and resume from it."),
    ] = None

    @property
    def wanted(self) -> bool:
        return self.bootstrap is not None or (self.scheme or "").lower() == "jackknife"

    @property
    def columns(self) -> tuple[str | None, str | None]:
        return self.strata, self.clusters

    def check(self, **others: Any) -> None:
        """Refuse, before any work, these and `others` options if they would have no effect."""
        given = vars(self) | others
        unused = [name for name, x in given.items() if x is not None and x is not False]
        if unused and not self.wanted:
            raise InputError(f"--{unused[0].replace('_', '-')} needs --bootstrap N.")

    def run(self, fit: Any, strata: Any, clusters: Any, **others: Any) -> Any:
        """The bootstrap if one is wanted, and otherwise the `fit`."""
        if not self.wanted:
            return fit
        options = {
            "scheme": self.scheme and self.scheme.lower(),
            "strata": strata,
            "clusters": clusters,
            "block_length": self.block_length,
            "checkpoint": self.checkpoint,
        }
        given: dict[str, Any] = {k: v for k, v in (options | others).items() if v is not None}
        return inference.bootstrap(fit, self.bootstrap, self.seed or 0, **given)


@dataclass(frozen=True)
class AxisResampling(Resampling):
    """That of a biplot, whose replicates' axes have to be matched."""

    partial: Annotated[bool, Option("--partial", help="Resample with the axes held fixed.")] = False
    align: Annotated[str | None, one_of(["procrustes", "axes"], "Align replicates by")] = None

    def run(self, fit: Any, strata: Any, clusters: Any, **others: Any) -> Any:
        align = self.align and self.align.lower()
        return super().run(fit, strata, clusters, partial=self.partial, align=align, **others)
