"""Options and steps that every command on a file shares."""

import importlib
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..engine import is_first_process
from ..tables import InputError

RowWeights = Annotated[str | None, Option(metavar="COLUMN", help="Weigh the rows.")]


@dataclass(frozen=True)
class Engine:
    device: Annotated[str | None, Option(help="cpu, gpu, gpu:1, tpu or local.")] = None
    dtype: Annotated[str | None, Option(help="float64 or float32.")] = None


@dataclass(frozen=True)
class Output:
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FIGURE", help="Write the figure: .png, .pdf, .svg."),
    ] = None
    as_json: Annotated[
        bool, Option("--json", help="Print the result as JSON, not as a summary.")
    ] = False
    save: Annotated[
        Path | None, Option(metavar="PATH", help="Write the fit or its bootstrap, for jb.load.")
    ] = None

    def prepare(self, sources: list[Path | None], others: list[Path | None]) -> None:
        """Refuse, before any work, outputs that would overwrite the input or each other."""
        seen = {source.resolve() for source in sources if source}
        for target in filter(None, [self.output, self.save, *others]):
            if seen & {target.resolve(), *target.resolve().parents}:
                raise InputError(
                    f"{target} is already the input or another output. Choose another name."
                )
            seen.add(target.resolve())

    def write(
        self, result: Any, figure: Callable[[], Any], extras: Any = None, summary: Any = None
    ) -> None:
        """Save, draw and print a result, and the `extras`, which are further results by name."""
        if not is_first_process():
            return
        if self.save:
            result.save(self.save)
        if self.output:
            figure().save(self.output)
        extras = extras or {}
        if self.as_json:
            print(json.dumps(result.to_dict() | {k: x.to_dict() for k, x in extras.items()}))
        else:
            print(summary or result.summary(), *(x.summary() for x in extras.values()), sep="\n\n")

    def preload(self) -> None:
        """Import matplotlib on another core while this one compiles the kernels."""
        if self.output and is_first_process():
            threading.Thread(target=importlib.import_module, args=["jbiplot.plot"]).start()
