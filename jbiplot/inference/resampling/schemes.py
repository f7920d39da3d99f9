"""Ways of resampling, each with the jackknife that goes with it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...engine import Runtime
from ...engine.resample import Counts, Drawn, LeftOut, Listed, Segmented, Urns
from ...results.storage import storable
from ...tables import InputError
from ...tables.arguments import choice, whole_number
from ...tables.convert import as_numbers
from ...tables.errors import counted, quietly, warn
from ...tables.groups import Groups, as_groups
from ..arguments import checked_count, checked_seed
from .data import Data
from .recount import Recounted
from .simulate import Simulated, Thinned

SCHEMES = (
    "rows",
    "stratified",
    "cluster",
    "blocks",
    "residual",
    "parametric",
    "jackknife",
    "counts",
)
USUAL_REPLICATES = 2000

_SIMULATED = {
    "residual": "resampled residuals",
    "parametric": "normal errors",
    "counts": "resampled counts",
}
_JACKKNIFE_PARTS = 64
_LONG = 2**20
"""Rows. Beyond this, plain resamples are drawn segment by segment."""

Source = Counts | Simulated | Thinned | Recounted
Batch = tuple[Source, np.ndarray]
"""A source of resamples, and the numbers of some of them."""


@storable
@dataclass(frozen=True, eq=False)
class Scheme:
    name: str
    words: str
    """What the replicates are."""
    seed: int | None
    units: int
    """The independent rows, clusters or blocks; for simulated errors, their degrees of freedom."""
    inflation: float
    """Turns the replicates' variance into an unbiased estimate of the sampling variance."""
    part_strata: np.ndarray | None = None
    """The stratum of each part that the jackknife leaves out."""


class Design(NamedTuple):
    scheme: Scheme
    runs: dict[str, tuple[Source, int]]
    """Sources of tables, and how many of each are fitted. The "draws" come last."""
    unit: np.ndarray | range | None = None
    """(n,): the independent unit that each row belongs to, or -1."""

    @property
    def replicates(self) -> int:
        return self.runs["draws"][1]


class Request(NamedTuple):
    """The arguments of `bootstrap` that say what to resample."""

    scheme: Any
    replicates: Any
    seed: Any
    indices: Any
    strata: Any
    clusters: Any
    block_length: Any

    @property
    def is_plain(self) -> bool:
        """Whether it leaves the scheme to the method."""
        return all(x is None for x in (self.scheme, *self[3:]))

    def shared(self, runtime: Runtime) -> Request:
        """With one random seed for all processes, if none was given."""
        if self.seed is not None:
            return self
        return self._replace(seed=int(runtime.cluster.agreed(np.array(checked_seed(None)))))


def make_design(data: Data, request: Request, simulate: Callable[[int, str], Any]) -> Design:
    """`simulate`(seed, scheme) makes the source of a scheme that does not draw rows."""
    name, seed = _scheme_name(request), checked_seed(request.seed)
    count = USUAL_REPLICATES if request.replicates is None else checked_count(request.replicates)
    if name in _SIMULATED:
        tables = simulate(seed, name)
        scheme = Scheme(name, f"tables with {_SIMULATED[name]}", seed, tables.freedom, 1.0)
        return Design(scheme, {"draws": (tables, count)})

    n, in_blocks = len(data.active), name == "blocks" or request.block_length is not None
    if name == "rows" and n > _LONG and request.indices is None and data.active.all():
        return _long_design(n, seed, count)
    layout = _blocks(data, request.block_length) if in_blocks else _units(data, request)
    strata = layout.strata
    if name == "jackknife":
        words = f"fits that each leave out one of {layout.words}"
        scheme = Scheme(name, words, None, len(strata), len(strata) - 1.0, strata)
        return Design(scheme, {"draws": (LeftOut(n, layout.part), len(strata))}, layout.part)

    source: Counts = Drawn(n, seed, layout.urns, layout.unit)
    words = f"resamples of {layout.words}"
    if request.indices is not None:
        source = listed = Listed(n, _checked_indices(request.indices, n, request.replicates))
        count, words = len(listed.indices), f"given {words}"
    parts, part_strata = _jackknife_parts(strata, count, in_blocks)
    # A unit is lost to each stratum's mean. The regions' radius already makes up for one row.
    are_rows = not in_blocks and request.clusters is None
    inflation = (len(strata) - are_rows) / (len(strata) - strata.max() - 1)
    used = seed if request.indices is None else None
    scheme = Scheme(name, words, used, len(strata), float(inflation), part_strata)
    jackknife = LeftOut(n, np.append(parts, -1)[layout.part]), len(part_strata)
    return Design(scheme, {"jackknife": jackknife, "draws": (source, count)}, layout.part)


def _long_design(n: int, seed: int, count: int) -> Design:
    """The same design as for fewer rows, with one byte for each."""
    parts = np.tile(np.arange(_JACKKNIFE_PARTS, dtype=np.int8), n // _JACKKNIFE_PARTS + 1)[:n]
    np.random.default_rng(0).shuffle(parts)
    words, strata = f"resamples of {counted(n, 'row')}", np.zeros(_JACKKNIFE_PARTS, np.intp)
    runs: dict = {
        "jackknife": (LeftOut(n, parts), len(strata)),
        "draws": (Segmented(n, seed), count),
    }
    return Design(Scheme("rows", words, seed, n, 1.0, strata), runs, range(n))


def _scheme_name(request: Request) -> str:
    options = {"strata": "stratified", "clusters": "cluster", "block_length": "blocks"}
    given = [key for key in (*options, "indices") if getattr(request, key) is not None]
    implied = [options[key] for key in given if key in options]
    name = implied[-1] if implied else "rows"
    name = name if request.scheme is None else choice(request.scheme, "scheme", SCHEMES)
    allowed = {
        "rows": ["indices"] if "indices" in given else ["strata", "clusters"],
        "stratified": ["strata", "clusters"],
        "cluster": ["strata", "clusters"],
        "blocks": ["block_length"],
        "jackknife": ["clusters"] if "clusters" in given else ["block_length"],
    }.get(name, [])
    if unused := [key for key in given if key not in allowed]:
        raise InputError(f"The {name!r} scheme cannot be combined with {unused[0]}=.")
    if needed := [k for k in ("strata", "clusters") if options[k] == name and k not in given]:
        raise InputError(f"The {name!r} scheme needs {needed[0]}=, a label for each row.")
    if name == "jackknife" and request.replicates is not None:
        raise InputError(
            "The jackknife leaves out each unit once, so it takes no number of replicates."
        )
    return implied[-1] if name == "rows" and implied else name


class _Layout(NamedTuple):
    words: str
    urns: Urns
    unit: np.ndarray | None
    part: np.ndarray
    """(n,): the independent unit that each row belongs to, or -1."""
    strata: np.ndarray
    """Of each of those, in increasing order."""


def _units(data: Data, request: Request) -> _Layout:
    """Rows or clusters, numbered stratum by stratum. Rows without weight are never drawn."""
    active, noun = data.active, "row" if request.clusters is None else "cluster"
    stratum = _codes(request.strata, data, "strata", np.zeros(active.sum(), np.intp))
    member = _codes(request.clusters, data, "clusters", np.arange(active.sum()))
    strata = np.zeros(member.max() + 1, np.intp)
    strata[member] = stratum
    if (split := strata[member] != stratum).any():
        row = data.table.row_names[np.flatnonzero(active)[split.argmax()]]
        raise InputError(f"The cluster of row {row!r} lies in several strata. Give it one.")
    order, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
    if sizes.max() < 2:
        where = "" if request.strata is None else " in a stratum"
        raise InputError(f"Resampling needs at least 2 {noun}s{where}, but there is only one.")
    if single := int((sizes == 1).sum()):
        warn(
            f"{counted(single, 'stratum holds', 'strata hold')} just one {noun}, which is in every "
            "resample, so the variability is understated. Merge small strata."
        )
    place, part, strata = np.empty_like(order), np.full(len(active), -1), strata[order]
    place[order] = np.arange(len(order))
    part[active] = place[member]
    urns = Urns(np.arange(len(order)), (sizes.cumsum() - sizes)[strata], sizes[strata])
    words = counted(len(order), noun)
    words += "" if request.strata is None else f" within {counted(len(sizes), 'stratum', 'strata')}"
    return _Layout(words, urns, _unless_own(part, len(order)), part, strata)


def _blocks(data: Data, length: Any) -> _Layout:
    """Künsch's moving blocks, over the rows that have weight."""
    n, position = int(data.active.sum()), np.where(data.active, data.active.cumsum() - 1, -1)
    length = round(n ** (1 / 3)) if length is None else whole_number(length, "block_length")
    if length > n // 2:
        raise InputError(f"block_length may be at most {n // 2:,}, half the rows, not {length:,}.")
    block, within = np.divmod(np.arange(n), length)
    part, strata = np.minimum(position // length, n // length - 1), np.zeros(n // length, np.intp)
    words = f"{counted(n // length, 'block')} of {counted(length, 'row')}"
    urns = Urns(block, within, np.full(n, n - length + 1))
    return _Layout(words, urns, _unless_own(position, n), part, strata)


def _unless_own(unit: np.ndarray, units: int) -> np.ndarray | None:
    if np.array_equal(unit, np.arange(len(unit))):
        return None
    return np.where(unit < 0, units, unit)


def _codes(labels: Any, data: Data, what: str, otherwise: np.ndarray) -> np.ndarray:
    """The active rows' labels, numbered from 0."""
    if labels is None:
        return otherwise
    active = data.active
    if isinstance(labels, Groups):
        return np.unique(labels.codes[active], return_inverse=True)[1]
    # Many clusters are just what is wanted, and small strata have a warning of their own.
    with quietly():
        found = as_groups(labels, data.table.row_names, data.aside, what)
    if found.has_missing and (lacking := active & (found.codes == len(found.labels) - 1)).any():
        raise InputError(
            f"{what} has no label for row {data.table.row_names[lacking.argmax()]!r}. Give it one."
        )
    return np.unique(found.codes[active], return_inverse=True)[1]


def _jackknife_parts(strata: np.ndarray, count: int, in_order: bool) -> tuple[np.ndarray, ...]:
    """Each unit's part, and the parts' strata. Units share parts once there are too many."""
    units = len(strata)
    if units <= max(100, count // 8):
        return np.arange(units), strata
    parts = np.arange(units) * _JACKKNIFE_PARTS // units
    if not in_order:
        # Dealt in turn after a shuffle within strata, so that each part has its share of each.
        shuffled = np.random.default_rng(0).permutation(units)
        if strata.any():
            shuffled = shuffled[np.argsort(strata[shuffled], kind="stable")]
        parts[shuffled] = np.arange(units) % _JACKKNIFE_PARTS
    return parts, np.zeros(_JACKKNIFE_PARTS, np.intp)


def _checked_indices(values: Any, n: int, replicates: int | None) -> np.ndarray:
    indices = as_numbers(values, "indices")
    if indices.ndim != 2 or indices.shape[1] != n or not len(indices):
        raise InputError(
            f"indices needs the shape (replicates, {n}), with the row numbers of one resample in "
            f"each line, but its shape is {indices.shape}."
        )
    if replicates not in (None, len(indices)):
        raise InputError(f"indices holds {len(indices):,} resamples, not {replicates:,}.")
    if indices.dtype.kind not in "iu":
        raise InputError(f"indices must be whole row numbers, but their type is {indices.dtype}.")
    if indices.min() < 0 or indices.max() >= n:
        r, i = np.argwhere((indices < 0) | (indices >= n))[0]
        raise InputError(
            f"indices[{r}, {i}] is {indices[r, i]}, but the rows are numbered 0 to {n - 1}."
        )
    return indices
