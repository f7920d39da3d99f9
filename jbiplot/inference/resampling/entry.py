"""jb.bootstrap"""

from __future__ import annotations

import functools
import os
from typing import Any

import numpy as np

from ...engine import Runtime, Together
from ...engine.resample import Fits, marker_moments
from ...methods.again import is_plain_pca
from ...results import Biplot, Ridge
from ...results.canonical import CanonicalVariates
from ...results.incomplete import gap_share
from ...results.records import frozen
from ...tables import InputError
from ...tables.arguments import checked_path, choice, flag, is_number
from ...tables.errors import warn
from ...tables.groups import Groups, as_groups
from ..arguments import refuse_unused
from . import report
from .data import Data
from .job import Collector, Job
from .recount import Recounted
from .refitters import choose_refitter
from .replicates import Reference, Replicates
from .result import Bootstrap, Grouping
from .schemes import Design, Request, make_design
from .simulate import Thinned, two_way_errors
from .traces import bootstrap_ridge

MOST_GROUPS = 1000


def bootstrap(
    fit: Biplot | Ridge,
    replicates: int | None = None,
    seed: int | None = 0,
    indices: Any = None,
    data: Any = None,
    *,
    weights: Any = None,
    row_weights: Any = None,
    scheme: str | None = None,
    strata: Any = None,
    clusters: Any = None,
    block_length: int | None = None,
    groups: Any = None,
    partial: bool = False,
    align: str = "procrustes",
    checkpoint: str | os.PathLike | None = None,
    memory: float = 2**30,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Any:
    """Resample the data of a fit, and centre, scale and fit each resample anew.

    Args:
        fit: The fit of one table, which gives a `Bootstrap`, or a ridge trace, a `RidgeBootstrap`.
        replicates: The number of resamples, by default 2,000.
        seed: The same seed gives the same resamples on any device. None picks one at random.
        indices: (replicates, n) row numbers, to use in place of random draws.
        data, weights: The fitted table and its cell weights, which a loaded fit needs again.
        row_weights: Likewise for a loaded ridge trace, whose `data` is the pair (X, y).
        scheme: "rows", "stratified", "cluster", "blocks", "residual", "parametric", "jackknife" or
            "counts". The next three arguments each imply their own. By default rows are drawn:
            for CVA within their classes, while CA draws its counts.
        strata: A label for each row. Every stratum keeps its size.
        clusters: A label for each row. Whole clusters are drawn.
        block_length: Draw runs of so many consecutive rows, for a series.
        groups: A label for each row, to get regions for the groups' means.
        partial: Keep the fit's axes, and only project each resample's columns onto them.
        align: "procrustes" if the fitted space is the target, and "axes" if single axes are.
        checkpoint: A file in which progress is saved, and from which the same call resumes.
        memory: Bytes for the replicates' loadings. Past it, regions come from running sums.
            The jackknife keeps all.
        device, dtype, progress: As for `pca`.
    """
    is_endless = isinstance(memory, float) and memory == np.inf
    if not is_endless and not (is_number(memory) and memory >= 0):
        raise InputError(f"memory must be a number of bytes, such as 2e9, not {memory!r}.")
    if checkpoint is not None:
        checked_path(checkpoint, "checkpoint")
    partial, align = flag(partial, "partial"), choice(align, "align", ("procrustes", "axes"))
    if checkpoint is not None and seed is None and indices is None:
        raise InputError("A job can only resume with its own seed, so checkpoint= needs a seed.")
    memory = min(memory, 2.0**62)
    request = Request(scheme, replicates, seed, indices, strata, clusters, block_length)
    how = {"device": device, "dtype": dtype, "progress": progress}
    if isinstance(fit, Ridge):
        unused = {"weights": weights, "groups": groups, "partial": partial, "align": align}
        usual = {"partial": False, "align": "procrustes"}
        refuse_unused(unused, usual, "the bootstrap of a ridge trace")
        return bootstrap_ridge(fit, data, row_weights, request, checkpoint, memory, how)
    if row_weights is not None:
        raise InputError(
            "A fit keeps its own row weights; row_weights= is for a loaded ridge trace."
        )

    source = Data.of(fit, data, weights, Together(device), "bootstrap")
    runtime = Runtime.choose(source.table.cells, Together(device, always=True), dtype, progress)
    if partial and not (is_plain_pca(fit) or fit.method == "ca"):
        raise InputError(f"{fit.words.title} has no partial bootstrap.")
    if isinstance(fit, CanonicalVariates):
        groups = fit.groups if groups is None else groups
        request = request._replace(strata=fit.groups) if request.is_plain else request
    elif fit.method == "ca" and request.is_plain:
        request = request._replace(scheme="counts")
    simulate = functools.partial(_simulated, fit, source, runtime)
    design = make_design(source, request.shared(runtime), simulate)
    align = _alignment(align, fit, partial)
    if gap_share(fit) and design.unit is not None and not partial:
        thinned = Thinned(fit, source), int(np.clip(np.ceil(20 * gap_share(fit)), 2, 8))
        design = design._replace(runs={"thinned": thinned, **design.runs})
    grouping = _grouping(groups, fit, source, design)
    codes = None if grouping is None else grouping.codes

    with runtime.running():
        refitter = choose_refitter(fit, source, design, codes, runtime, partial, memory)
        reference = Reference.of(fit, codes, refitter.basis, align)
        # The jackknife's fits are no random sample, so the first few cannot stand for the rest.
        room = 2.0**62 if design.scheme.name == "jackknife" else memory
        job = Job(design, refitter, _collector(reference, fit, design.replicates, room))
        model = fit.method, fit.rank, fit.transform.describe(), fit.robust_weights is None
        options = fit.weighting and fit.weighting.given_penalty, codes, align, float(memory)
        extra = () if source.extra is None else (source.extra,)
        tables = source.table, source.weights, source.row_weights, *extra
        job.run(runtime, checkpoint, tables, model + options)

    draws = job.part("draws")
    if draws.failed.mean() > 0.5:
        raise InputError(
            f"{draws.failed.sum():,} of {len(draws):,} resamples could not be fitted, too many to "
            f"judge the fit by. The last one: {job.trouble}"
        )
    boot = Bootstrap(
        fit,
        design.scheme,
        reference,
        draws,
        jackknife=job.part("jackknife"),
        thinned=job.part("thinned"),
        running=job.running,
        grouping=grouping,
        trouble=job.trouble,
    )
    if notes := report.degenerate_notes(boot, grave=True):
        warn(" ".join(notes))
    return boot


def _simulated(fit: Biplot, data: Data, runtime: Runtime, seed: int, scheme: str) -> Any:
    if scheme == "counts" and fit.method == "ca":
        return Recounted(fit, data, runtime, seed)
    if scheme == "counts" or not is_plain_pca(fit):
        raise InputError(f"The {scheme!r} scheme is not defined for {fit.words.title}.")
    return two_way_errors(fit, data, seed, scheme == "parametric")


def _collector(reference: Reference, fit: Biplot, count: int, room: float) -> Collector:
    """Loadings are kept for as many replicates as fit in `room` bytes."""
    own = reference.own
    # What measures a replicate's axes against the fit's, in the method's own metric.
    dual = own.loadings[0] if reference.basis is not None else (fit.projection * fit.root_weights).T

    def read(fits: Fits) -> Replicates:
        overlap = np.eye(fit.rank) + 0 * fits.divisor[:, None, None]
        if reference.align != "none":
            overlap = np.einsum("rad,bd->rab", fits.loadings, dual)
        return Replicates.of(fits, overlap)

    def spread(new: Replicates) -> np.ndarray:
        deviations = np.nan_to_num(reference.deviations(new, fit.default_scaling))
        return marker_moments(deviations, reference.basis, shape=False)

    kept = min(count, max(int(room // own.loadings.nbytes), 100))
    return Collector(own, read, {"loadings": kept}, None if kept == count else spread)


def _alignment(align: str, fit: Biplot, partial: bool) -> str:
    if align == "axes" and fit.rotation is not None:
        raise InputError(
            f"align='axes' matches principal axes, but this fit has a {fit.rotation_name} "
            "rotation. Use align='procrustes', or the fit without its rotation."
        )
    if partial and align == "axes":
        raise InputError("The partial bootstrap holds the axes fixed, so it has none to align.")
    return "none" if partial else align


def _grouping(groups: Any, fit: Biplot, data: Data, design: Design) -> Grouping | None:
    """Where counts are drawn, each row is by default a group of its own."""
    of_counts, n = design.scheme.name == "counts", len(fit.row_names)
    if by_row := of_counts and groups is None and n <= MOST_GROUPS:
        groups = Groups(np.arange(n), list(map(str, fit.row_names)))
    if groups is None:
        return None
    codes, labels, title, has_missing, _ = as_groups(groups, data.table.row_names, data.aside)
    if len(labels) > MOST_GROUPS:
        raise InputError(f"groups has {len(labels):,} levels; the limit is {MOST_GROUPS:,}.")
    members = codes[data.active]
    units: np.ndarray
    if of_counts:
        units = np.bincount(codes, fit.coding.totals, len(labels))
    elif isinstance(design.unit, range):
        units = np.bincount(members, minlength=len(labels))
    elif design.unit is None:
        # Simulated errors are known from the whole table, however small the group.
        units = np.bincount(members, minlength=len(labels)).clip(max=1) * (design.scheme.units + 3)
    else:
        pairs = np.unique(design.unit[data.active] * len(labels) + members)
        units = np.bincount(pairs % len(labels), minlength=len(labels))
    return Grouping(frozen(codes), tuple(labels), title, has_missing, frozen(units), by_row)
