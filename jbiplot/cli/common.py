"""Options and steps that every command on a table shares."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from ..tables.align import find_name
from .drawing import Drawing
from .outcome import Outcome
from .output import Output
from .source import Input, column_names


def column(help: str, *flags: str) -> Any:
    return Option(*flags, metavar="COLUMN", help=help)


def columns(help: str, *flags: str) -> Any:
    return column(f"{help} Repeatable.", *flags)


def count(help: str, *flags: str, least: int = 1) -> Any:
    return Option(*flags, min=least, metavar="N", help=help)


def one_of(words: Any, help: str = "") -> Any:
    *first, last = words
    return Option(metavar="NAME", help=f"{help} {', '.join(first)} or {last}.".strip())


RowWeights = Annotated[str | None, column("Weigh the rows.")]
GroupsColumn = Annotated[str | None, column("Colour the points by this column.")]
Supplementary = Annotated[list[str] | None, columns("Show a column without fitting it.")]
Scale = Annotated[bool, Option("--scale", help="Scale columns to unit variance.")]
Varimax = Annotated[bool, Option("--varimax", help="Rotate the axes.")]
Seed = Annotated[int, count("Of the random draws.", least=0)]


@dataclass(frozen=True)
class Engine:
    device: Annotated[str | None, one_of(["cpu", "gpu", "gpu:1", "tpu", "local"])] = None
    dtype: Annotated[str | None, one_of(["float64", "float32"])] = None


@dataclass(frozen=True, kw_only=True)
class Job:
    """A table's way from its file to the results."""

    source: Input
    to: Output

    def read(self, *names: str | None, **how: Any) -> tuple[Any, list[Any]]:
        """As `Input.read`."""
        found = self.source.read(*names, **how)
        self.to.preload()
        return found

    def write(self, result: Any, drawing: Drawing, **beside: Any) -> None:
        self.to.write(Outcome(result, **beside), drawing)


def find_columns(table: Any, names: list[str] | None) -> list | None:
    return names and [find_name(column_names(table), name) for name in names]
