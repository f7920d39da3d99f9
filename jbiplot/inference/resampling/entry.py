"""jb.bootstrap"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ...engine import Runtime
from ...engine.resample import Counts
from ...results import Biplot
from ...results.records import frozen, map_arrays
from ...tables import InputError
from ...tables.arguments import choice, flag, is_number
from ...tables.errors import warn
from ...tables.groups import as_groups
from . import report
from .data import Data
from .job import Job, digest
from .refitters import choose_refitter
from .replicates import Reference
from .result import Bootstrap, Grouping
from .schemes import Design, Request, make_design

MOST_GROUPS = 1000


def bootstrap(
    fit: Biplot,
    replicates: int | None = None,
    seed: int | None = 0,
    indices: Any = None,
    data: Any = None,
    *,
    weights: Any = None,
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
) -> Bootstrap:
    """Resample the data of a fit, and centre, scale and fit each resample anew.

    Args:
        fit: The fit of one table.
        replicates: The number of resamples, by default 2,000.
        seed: The same seed gives the same resamples on any device. None picks one at random.
        indices: (replicates, n) row numbers, to use in place of random draws.
        data, weights: The fitted table and its cell weights, which a loaded fit needs again.
        scheme: "rows", "stratified", "cluster", "blocks", "residual", "parametric" or "jackknife".
            The next three arguments each imply their own.
        strata: A label for each row. Every stratum keeps its size.
        clusters: A label for each row. Whole clusters are drawn.
        block_length: Draw runs of so many consecutive rows, for a series.
        groups: A label for each row, to get regions for the groups' means.
        partial: Keep the fit's axes, and only project each resample's columns onto them.
        align: "procrustes" if the fitted space is the target, and "axes" if single axes are.
        checkpoint: A file in which progress is saved, and from which the same call resumes.
        memory: Bytes for the replicates' loadings. Past it, regions come from running sums.
        device, dtype, progress: As for `pca`.
    """
    source = Data.of(fit, data, weights, device, "bootstrap")
    runtime = Runtime.choose(source.table.cells, device, dtype, progress)
    request = Request(scheme, replicates, seed, indices, strata, clusters, block_length)
    design = make_design(fit, source, request, flag(partial, "partial"))
    align = "none" if partial else _alignment(align, fit)
    if not is_number(memory) or memory < 0:
        raise InputError(f"memory must be a number of bytes, such as 2e9, not {memory!r}.")
    if not isinstance(checkpoint, str | os.PathLike | None):
        raise InputError(f"checkpoint must be the path of a file, not {checkpoint!r}.")
    grouping = None if groups is None else _grouping(groups, fit)
    codes = None if grouping is None else grouping.codes

    with runtime.running():
        refitter = choose_refitter(fit, source, design, codes, runtime, partial, memory)
        reference = Reference.of(fit, codes, refitter.basis, align)
        job = Job(design, refitter, reference, fit.default_scaling, memory)
        if checkpoint is None:
            job.run(runtime, None, ("", ""))
        else:
            identity = _identity(fit, source, design, codes, align, runtime.dtype, float(memory))
            job.run(runtime, Path(checkpoint).expanduser(), identity)

    found = {name: map_arrays(frozen, job.found[place]) for name, place in job.places.items()}
    draws = found["draws"]
    if draws.failed.mean() > 0.5:
        raise InputError(
            f"{draws.failed.sum():,} of {len(draws):,} resamples could not be fitted, too many to "
            f"judge the fit by. The last one: {job.trouble}"
        )
    parts = draws, found.get("jackknife"), found.get("thinned"), job.running, grouping, job.trouble
    boot = Bootstrap(fit, design.scheme, reference, *parts)
    if notes := report.degenerate_notes(boot, grave=True):
        warn(" ".join(notes))
    return boot


def _alignment(align: Any, fit: Biplot) -> str:
    if choice(align, "align", ("procrustes", "axes")) == "axes" and fit.rotation is not None:
        raise InputError(
            f"align='axes' matches principal axes, but this fit has a {fit.rotation_name} "
            "rotation. Use align='procrustes', or the fit without its rotation."
        )
    return align


def _grouping(groups: Any, fit: Biplot) -> Grouping:
    found = as_groups(groups, fit.row_names, fit.rows_aside)
    if len(found.labels) > MOST_GROUPS:
        raise InputError(f"groups has {len(found.labels):,} levels; the limit is {MOST_GROUPS:,}.")
    return Grouping(frozen(found.codes), tuple(found.labels), found.title, found.has_missing)


def _identity(fit: Biplot, data: Data, design: Design, *options: Any) -> tuple[str, str]:
    """Digests of the data, and of everything else that decides the replicates."""
    weighting, scheme = fit.weighting, design.scheme
    model = fit.method, fit.rank, fit.transform.describe(), fit.robust_weights is None
    source = design.runs["draws"][0]
    arrays = source.arrays if isinstance(source, Counts) else ()
    drawn = scheme.words, scheme.seed, design.replicates, *arrays
    return (
        digest(data.table, data.weights, data.row_weights),
        digest(*model, weighting and weighting.given_penalty, *drawn, *options),
    )
