"""A command's drawing options. `jbiplot plot` finds them again by the kind of a saved result."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar

from ..tables.arguments import choice
from .outcome import Outcome

DRAWINGS: dict[type, type[Drawing]] = {}


@dataclass(frozen=True)
class Drawing:
    """The fields of a subclass are its options. Their names are saved, so they must be kept."""

    title: ClassVar[str]
    """The commands that have it, for the help."""
    draws: ClassVar[tuple[type, ...]]
    beside: ClassVar[tuple[type, ...]] = ()
    """The kinds of further results that those commands may have."""

    def __init_subclass__(cls) -> None:
        DRAWINGS.update(dict.fromkeys(vars(cls).get("draws", ()), cls))

    def figure(self, outcome: Outcome) -> Any:
        """What -o writes."""
        return outcome.result.plot()

    def draw(self, outcome: Outcome, output: Path | None) -> None:
        """Write the figures, and leave none with the pyplot of a program that runs commands."""
        if output or self.files():
            # Unlike importing one of its modules, this waits for the thread that preloads it.
            from .. import plot

            with plot.page.unregistered():
                self._write(outcome, output)

    def _write(self, outcome: Outcome, output: Path | None) -> None:
        if output:
            self.figure(outcome).save(output)

    def files(self) -> list[Path]:
        """Further figures that the options ask for."""
        return [x for x in vars(self).values() if isinstance(x, Path)]

    def given(self) -> dict[str, Any]:
        """The options to draw it by again."""
        changed = {x.name: own for x in fields(self) if (own := getattr(self, x.name)) != x.default}
        return {name: x for name, x in changed.items() if not isinstance(x, Path)}

    def _choose(self, name: str, options: Any) -> None:
        """Check an option that takes one of some words, in any letter case."""
        if (word := getattr(self, name)) is not None:
            object.__setattr__(self, name, choice(word.lower(), f"--{name}", options))


def drawing_for(result: Any) -> type[Drawing]:
    return next((DRAWINGS[x] for x in type(result).__mro__ if x in DRAWINGS), Drawing)
