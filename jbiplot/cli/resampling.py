"""The options of a bootstrap."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .. import inference
from ..inference.resampling.schemes import SCHEMES
from ..tables import InputError


@dataclass(frozen=True)
class Resampling:
    bootstrap: Annotated[
        int | None, Option(min=1, metavar="N", help="Resample N times, for regions and intervals.")
    ] = None
    seed: Annotated[
        int | None, Option(min=0, metavar="N", help="Of the resamples.  [default: 0]")
    ] = None
    scheme: Annotated[str | None, Option(help=f"{', '.join(SCHEMES)}.")] = None
    strata: Annotated[
        str | None, Option(metavar="COLUMN", help="Resample within these strata.")
    ] = None
    clusters: Annotated[
        str | None, Option(metavar="COLUMN", help="Resample these whole clusters.")
    ] = None
    block_length: Annotated[
        int | None, Option(min=1, metavar="N", help="Resample runs of N rows.")
    ] = None
    checkpoint: Annotated[
        Path | None,
        Option(metavar="PATH", help="Save the bootstrap's progress, and resume from it."),
    ] = None

    @property
    def wanted(self) -> bool:
        return self.bootstrap is not None or (self.scheme or "").lower() == "jackknife"

    @property
    def columns(self) -> tuple[str | None, str | None]:
        return self.strata, self.clusters

    def check(self, **others: Any) -> None:
        """Refuse, before any work, these and `others` options if they would have no effect."""
        unused = [name for name, value in (vars(self) | others).items() if value is not None]
        if unused and not self.wanted:
            raise InputError(f"--{unused[0].replace('_', '-')} needs --bootstrap N.")

    def run(self, fit: Any, columns: list[Any], **others: Any) -> Any:
        """The bootstrap, if one is wanted. `columns` are the values of the `columns`."""
        if not self.wanted:
            return None
        options: dict[str, Any] = {"scheme": self.scheme and self.scheme.lower()}
        options["checkpoint"] = self.checkpoint
        options |= {"strata": columns[0], "clusters": columns[1], "block_length": self.block_length}
        given: dict[str, Any] = {k: v for k, v in (options | others).items() if v is not None}
        return inference.bootstrap(fit, self.bootstrap, self.seed or 0, **given)
