"""Three-way tables: Cox and Gabriel's lattice of models, and triadditive fits."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine import Runtime, axis_signs
from ..engine.twoway import best_triples, fit_models
from ..results.evidence import parameter_counts
from ..results.records import divide, frozen
from ..results.threeway import ThreeWay, Triadditive
from ..tables import InputError
from ..tables.align import find_name
from ..tables.arguments import choice, probability, whole_number
from ..tables.cubes import Cube, as_cube
from ..tables.errors import quietly, warned
from ..tables.limits import check_memory
from .diagnosis import diagnosed, fitted_cells, in_memory
from .path import How

MOST_RANK = 10
MOST_STARTS = 1000
_INNER = np.array([3, 4, 2, 0])
"""The two-way models among the lattice's, after the free one."""
_MOST_SWEEPS = 2000


def three_way(
    data: Any,
    value: str | None = None,
    factors: Any = None,
    *,
    along: str | None = None,
    alpha: float = 0.01,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> ThreeWay:
    """Diagnose the three crossings of a three-way table, and fit the lattice of its models.

    Args:
        data: An array with three axes, or a long frame with a row for each cell.
        value, factors: The frame's columns, if it has others. For an array, `factors` names its
            axes, or is a dict of their levels.
        along: The factor that the lattice sets against the other two. By default, the one whose
            most general model leaves the least mean square.
        alpha, device, dtype, progress: As for `diagnose`.
    """
    cube = as_cube(data, value, factors)
    alpha = probability(alpha, "alpha")
    along = None if along is None else find_name(cube.factors, along, "factor")
    how = How(device, dtype, progress)
    axes = _crossed_axes(cube)
    with quietly():
        each = [diagnosed(in_memory(cube.crossing(axis)), alpha, how) for axis in axes]
    if along is None:
        axis = axes[np.argmin([x.evidence.loss[4] / x.evidence.df[4] for x in each])]
    else:
        axis = cube.factors.index(along)
    y = np.moveaxis(cube.cells, axis, 2)
    k, w, r = y.shape
    seen = y == y
    inner = np.r_[k * w, parameter_counts(k, w)[_INNER]]
    df = seen.sum() - np.r_[inner + 2 * r - 2, inner + r - 1]
    if df[0] < 1 or not seen.any(axis=2).all():
        raise InputError(f"Too few cells are observed for a lattice along {cube.factors[axis]!r}.")
    fits, settled = _lattice(y, how.runtime(cube.crossing(axis)).alone)
    notes = [] if settled else ["Some fits of the lattice were still improving when they stopped."]
    return ThreeWay(
        factors=cube.factors,
        levels=cube.levels,
        diagnoses=tuple(each),
        along=cube.factors[axis],
        alpha=alpha,
        total=float(each[0].evidence.left[0]),
        loss=frozen(np.nansum(np.square(y - fits), axis=(1, 2, 3))),
        df=frozen(df),
        fits=frozen(np.moveaxis(fits, 3, axis + 1)),
        slack=float(each[0].evidence.slack),
        notes=tuple(warned(notes)),
    )


def _crossed_axes(cube: Cube) -> list[int]:
    """The factors with enough levels to be a crossing's columns."""
    axes = [axis for axis, levels in enumerate(cube.levels) if len(levels) > 2]
    if not axes:
        raise InputError("A 2 x 2 x 2 table is too small to tell the models apart.")
    for axis in axes:
        if (few := (cube.cells == cube.cells).sum(axis=axis) < 2).any():
            where = cube.crossing(axis).row_names[few.argmax()]
            raise InputError(
                f"{where!r} is observed at fewer than 2 levels of {cube.factors[axis]!r}, which "
                "its crossing needs. Leave out one of its levels, or use jb.triadditive."
            )
    return axes


def _lattice(y: np.ndarray, runtime: Runtime) -> tuple[np.ndarray, bool]:
    """Ten fits of y (k, w, r), and whether they settled.

    Given the slopes b_r, the best t_kw of a model is its two-way fit to the table's regression on
    them, and the reverse. Gaps take their fitted values in between.
    """
    seen, level = y == y, np.nanmean(y, axis=(0, 1))
    z = np.where(seen, y - level, 0)
    r = y.shape[2]
    total = np.square(z).sum()
    slopes = np.full((10, r), r**-0.5)
    slopes[:5] = np.linalg.eigh(np.einsum("kwr,kws->rs", z, z))[1][:, -1]
    fits, loss = np.zeros((10, *y.shape)), np.full(10, np.inf)
    constrained = np.arange(10) % 5 > 0
    for _ in range(_MOST_SWEEPS):
        filled = np.where(seen, z, fits)
        filled -= (means := filled.mean(axis=(1, 2), keepdims=True))
        tables = np.einsum("mkwr,mr->mkw", filled, slopes)
        found = fit_models(tables[constrained], False, runtime)
        tables[constrained] = fitted_cells(found, np.tile(_INNER, 2))
        products = np.einsum("mkwr,mkw->mr", filled, tables)
        products[5:] = slopes[5:] * np.square(tables[5:]).sum(axis=(1, 2))[:, None]
        weights = divide(products, np.square(tables).sum(axis=(1, 2))[:, None])
        fits = means + tables[..., None] * weights[:, None, None]
        lengths = np.linalg.norm(weights, axis=1, keepdims=True)
        slopes = np.where(lengths > 0, divide(weights, lengths), slopes)
        before, loss = loss, np.square((z - fits) * seen).sum(axis=(1, 2, 3))
        if settled := bool((before - loss <= 1e-11 * loss + 1e-20 * total).all()):
            break
    return fits + level, settled


def triadditive(
    data: Any,
    rank: int = 2,
    center: bool | str = False,
    *,
    value: str | None = None,
    factors: Any = None,
    starts: int = 8,
    seed: int = 0,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Triadditive:
    """The least-squares sum of `rank` products a_i b_j c_k, also known as CANDECOMP or PARAFAC.

    Args:
        data, value, factors: As for `three_way`.
        center: What to take out first: False, the "grand" mean, the "main" effects, or those and
            the two-factor "interactions".
        starts: One is from the crossings' SVDs, and the others are random, from the `seed`.
        device, dtype, progress: As for `pca`.
    """
    cube = as_cube(data, value, factors)
    rank = whole_number(rank, "rank")
    center = choice(center, "center", (False, "grand", "main", "interactions")) or "none"
    starts = whole_number(starts, "starts", most=MOST_STARTS)
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    y = cube.cells
    if rank > (most := min(MOST_RANK, int(np.count_nonzero(y == y)) // (sum(y.shape) - 2))):
        raise InputError(f"This table supports a rank of up to {most}, not {rank}.")
    check_memory(4 * starts * rank * sum(y.shape), "The starts", "Use fewer of them.")
    crossing = cube.crossing(2)
    crossing.check_range()
    runtime = How(device, dtype, progress).runtime(crossing).alone
    offsets = _effects(y, center)
    z = y - offsets
    if (total := float(np.nansum(z * z))) <= 1e-26 * np.nansum(y * y):
        raise InputError(f"Nothing is left to fit after center={center!r}.")

    guesses = rng.normal(size=(starts, rank, sum(y.shape[1:])))
    for axis, part in zip((1, 2), np.split(guesses[0], [y.shape[1]], axis=1), strict=True):
        if y.shape[axis] <= 2000:
            flat = np.moveaxis(np.nan_to_num(z), axis, 0).reshape(y.shape[axis], -1)
            part[: len(flat)] = np.linalg.eigh(flat @ flat.T)[1].T[::-1][:rank]
    found = best_triples(z / np.sqrt(total), guesses, runtime)
    lengths = [np.linalg.norm(x, axis=1) for x in found.factors]
    order = np.argsort(-(sizes := np.prod(lengths, axis=0)), kind="stable")
    a, b, c = (divide(x.T, own)[:, order] for x, own in zip(found.factors, lengths, strict=True))
    a, b, c = a * axis_signs(b) * axis_signs(c), b * axis_signs(b), c * axis_signs(c)
    notes = []
    if ((a.T @ a) * (b.T @ b) * (c.T @ c)).min() < -0.9 and sizes.max() > 1:
        notes.append(
            f"Two terms nearly cancel, so there may be no best fit of rank {rank}. The fitted "
            "values hold, but the terms have no meaning. Try another rank or centring."
        )
    elif not found.converged:
        notes.append("The fit was still improving when it stopped.")
    return Triadditive(
        factors=cube.factors,
        levels=cube.levels,
        sizes=frozen(sizes[order] * np.sqrt(total)),
        vectors=(frozen(a), frozen(b), frozen(c)),
        center=center,
        offsets=frozen(offsets),
        total=total,
        loss=float(found.loss) * total,
        converged=bool(found.converged),
        notes=tuple(warned(notes)),
    )


def _effects(y: np.ndarray, center: str) -> np.ndarray:
    """By least squares. With gaps, taking out each margin's means in turn converges to that."""
    kinds: dict[str, list] = {"none": [], "grand": [(0, 1, 2)], "main": [(1, 2), (0, 2), (0, 1)]}
    fit, seen = np.zeros((1, 1, 1)), y == y
    for _ in range(_MOST_SWEEPS):
        before = fit
        for axes in kinds.get(center, [0, 1, 2]):
            sums = np.where(seen, y - fit, 0).sum(axes, keepdims=True)
            fit = fit + divide(sums, seen.sum(axes, keepdims=True))
        if abs(fit - before).max() <= 1e-14 * np.nanmax(abs(y)):
            break
    return fit
