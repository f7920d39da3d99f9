"""What a command has found: as text, as plain data, as tables and as a file."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..inference import Bootstrap, RidgeBootstrap
from ..results import Biplot, DataEllipsoid, Ellipsoid, LinearModel, storage
from ..results.hypotheses import statistic_name
from ..results.sphered import Pursuit, Sphering, Tour
from ..results.summary import Sheet, cells
from ..results.variates import CanonicalTerm
from ..tables import InputError, Names
from ..tables.arguments import probability
from ..tables.errors import counted, listing
from ..tables.groups import Groups
from ..tables.table import pick
from .frames import table_names, tables_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Outcome:
    result: Any
    """What `jb.load` returns. The other fields are saved beside it."""
    further: dict[str, Any] = field(default_factory=dict)
    """Results that are printed after it, by their keys in the JSON."""
    unprinted: dict[str, Any] = field(default_factory=dict)
    """Results that only figures and tables use."""
    groups: Groups | None = None
    level: float = 0.95
    statistic: str = "pillai"
    drawn_with: dict[str, Any] = field(default_factory=dict)
    """The drawing options that the command was given."""

    @property
    def boot(self) -> Any:
        return self.result if isinstance(self.result, Bootstrap | RidgeBootstrap) else None

    @property
    def fit(self) -> Any:
        return self.result.fit if self.boot else self.result

    @property
    def row_names(self) -> Names | None:
        """Of the points that groups can colour."""
        fit = self.fit.sphering if isinstance(self.fit, Pursuit) else self.fit
        return fit.row_names if isinstance(fit, Biplot | Sphering | Tour) else None

    @property
    def converged(self) -> bool:
        # Pursuit has a flag for each start, and its summary counts them.
        return isinstance(self.fit, Pursuit) or bool(np.all(getattr(self.fit, "converged", True)))

    @property
    def _after_the_fit(self) -> dict[str, Any]:
        return ({"bootstrap": self.boot} if self.boot else {}) | self.further

    def _options_of(self, result: Any) -> dict[str, Any]:
        if result is self.boot:
            return {"level": self.level}
        return {"statistic": self.statistic} if isinstance(result, LinearModel) else {}

    def summary(self) -> str:
        results = self.fit, *self._after_the_fit.values()
        return "\n\n".join(_summary(x, **self._options_of(x)) for x in results)

    def to_dict(self) -> dict[str, Any]:
        found = _to_dict(self.fit)
        for key, result in self._after_the_fit.items():
            found[key] = result.to_dict(self.level) if result is self.boot else _to_dict(result)
        return found

    def table(self, part: str | None) -> pd.DataFrame:
        """That of the first result which has one of this name, or by default the main one."""
        results = self.result, self.fit, *self.further.values(), *self.unprinted.values()
        for result in results:
            for name, make in tables_of(type(result)).items():
                if part in (name, None):
                    return make(result, **self._options_of(result))
        names = table_names(map(type, results))
        raise InputError(f"This result has no table {part!r}, only {listing(names, 12)}.")

    def save(self, path: Path) -> None:
        # A canonical analysis is a view of its model, so the term's name is all that it needs.
        further = {
            key: x.hypothesis.name if isinstance(x, CanonicalTerm) else x
            for key, x in self.further.items()
        }
        extras = vars(self) | {"further": further, "groups": self.groups and self.groups._asdict()}
        del extras["result"]
        storage.save(self.result, path, {"command": extras})

    @classmethod
    def load(cls, path: Path) -> Outcome:
        """Also of a result that was saved in Python, and so has nothing beside it."""
        result = storage.load(path)
        if not tables_of(type(result)):
            raise InputError(f"{path} is an unfinished bootstrap's checkpoint, not a result.")
        extras = storage.load_extras(path).get("command", {})
        try:
            return cls._restored(result, **extras)
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"What {path} holds beside its result is damaged: {error}") from error

    @classmethod
    def _restored(cls, result: Any, **extras: Any) -> Outcome:
        own = {key: x for key, x in extras.items() if key in cls.__dataclass_fields__}
        if groups := own.get("groups"):
            own["groups"] = Groups(**groups | {"labels": list(groups["labels"])})
        own["further"] = {
            key: result.canonical(x) if isinstance(x, str) else x
            for key, x in own.get("further", {}).items()
        }
        found = cls(result, **own)
        found._check()
        return found

    def _check(self) -> None:
        probability(self.level, "level")
        statistic_name(self.statistic)
        results = *self.further.values(), *self.unprinted.values()
        if not isinstance(self.drawn_with, dict) or not all(tables_of(type(x)) for x in results):
            raise ValueError("a part is of the wrong kind.")
        if self.groups:
            codes, rows = self.groups.codes, self.row_names or ()
            if codes.shape != (len(rows),) or codes.dtype.kind not in "iu":
                raise ValueError("its groups are not those of its rows.")
            if codes.min() < 0 or codes.max() >= len(self.groups.labels):
                raise ValueError("its groups lack labels.")


def _summary(result: Any, **options: Any) -> str:
    if hasattr(result, "summary"):
        return result.summary(**options)
    if isinstance(result, Tour):
        kind = f"Guided tour by {result.index}" if result.index else "Grand tour"
        return f"{kind} of {counted(len(result.cells), 'row')}, in {len(result.bases):,} frames"
    return _ellipsoid_sheet(result).as_text()


def _to_dict(result: Any) -> dict[str, Any]:
    if hasattr(result, "to_dict"):
        return result.to_dict()
    names: tuple[str, ...]
    if isinstance(result, Tour):
        names = "index", "column_names", "bases", "values"
    else:
        names = "names", "center", "matrix", "radius", "unbounded"
        names += ("level", "group_names", "counts") * isinstance(result, DataEllipsoid)
    found = {name: getattr(result, name) for name in names}
    if isinstance(result, DataEllipsoid) and result.table is not None:
        found["row_names"] = result.table.row_names
        found |= {"distances": result.distances, "outliers": result.outliers()}
    return {name: list(x) if isinstance(x, range) else x for name, x in found.items()}


def _ellipsoid_sheet(shape: Ellipsoid) -> Sheet:
    k, most = shape.dimension, 15
    centers = shape.center.reshape(-1, k)[:8]
    titles = getattr(shape, "group_names", ()) or range(len(centers))
    head = ["Value"] if shape.center.ndim == 1 else list(map(str, titles[:8]))
    each = zip((shape.names or range(k))[:most], centers.T, strict=False)
    table = [["Centre", *head], *([str(name), *cells(own, ".5g")] for name, own in each)]
    heading, remarks = f"Ellipsoid in {counted(k, 'dimension')}", []
    if isinstance(shape, DataEllipsoid):
        kind = "robust data" if shape.robust else "data"
        heading = f"The {100 * shape.level:g}% {kind} {heading.lower()}"
        if shape.table is not None and not shape.table.is_stack:
            far = np.flatnonzero(shape.outliers())
            names = listing(pick(shape.table.row_names, far[np.argsort(-shape.distances[far])]), 12)
            rows = "Rows" + ", counted from 0," * isinstance(shape.table.row_names, range)
            remarks = [f"{rows} beyond the 97.5% cutoff, the farthest first: {names or 'none'}."]
    return Sheet(heading, [table], remarks)
