"""Multiple correspondence analysis, and PCA with optimal scaling."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine import ChiSquare, Runtime
from ..engine.moments import best_scaling
from ..engine.scatter import cross_products
from ..engine.weighted import Options
from ..results import Biplot
from ..results.categorical import MultipleCorrespondence, NonlinearComponents, adjusted
from ..results.records import divide, frozen
from ..tables import ConvergenceError, InputError, Table
from ..tables.arguments import whole_number, word
from ..tables.coverage import complete
from ..tables.errors import listing, named, warn
from ..tables.groups import MISSING_LEVEL
from ..tables.limits import check_limit, check_memory
from ..tables.variables import Frame, as_frame, is_whole
from ..transforms.codings import Categories, Quantified
from .assemble import in_members
from .path import How, components, equal_masses, finished, with_masses

MOST_CROSSED = 2000
"""Categories whose whole Burt table is formed."""
_MANY_CODES = 20
_MOST_CATEGORIES = 500


def mca(
    frame: Any,
    rank: int = 2,
    metric: str = "chi-square",
    *,
    numeric: Any = None,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> MultipleCorrespondence:
    """The multiple correspondence analysis of categorical variables, with any numeric ones.

    Args:
        frame: A frame, an array of labels or a list of frames. A missing label is a category.
        rank: The number of axes.
        metric: "chi-square", or "emc" for the extended matching coefficient.
        numeric: The columns that are measurements. By default those with fractions in them.
        device, dtype, progress: As for `pca`.
    """
    given = as_frame(frame)
    rank = whole_number(rank, "rank")
    how = How(device, dtype, progress)
    by_chi = word(metric, "metric", ("chi-square", "emc")) == "chi-square"
    numbers = given.chosen(numeric) if numeric is not None else _measurements(given)
    coding, codes = Categories.of(given, numbers)
    if numbers and not by_chi:
        names = named("column", coding.variables[: len(numbers)])
        raise InputError(
            f"The matching coefficient is for categories, but the {names} hold numbers."
        )
    table, q = coding.indicators(codes), len(coding.variables)
    if not (most := table.shape[-1] - q + len(numbers)):
        raise InputError("The table does not vary: each variable has just one category.")
    runtime = how.runtime(table)
    options = Options(rank, "columns", by_chi and ChiSquare(len(numbers), q))
    fit = with_masses(components(table, None, equal_masses(table), runtime, options, most), 1.0)
    totals = None
    if by_chi and not numbers and q > 1 and table.shape[-1] <= MOST_CROSSED:
        totals = _adjusted_totals(table, fit, q, runtime)
    own = {"coding": coding, "source": how.source(table, codes.cells)}
    scaling = "principal" if by_chi else "form"
    return finished(MultipleCorrespondence, fit, "mca", scaling, adjusted_totals=totals, **own)


def _measurements(frame: Frame) -> set[int]:
    columns = {j: frame.data.iloc[:, j] for j in sorted(frame.numbers)}
    found = {j for j, column in columns.items() if not is_whole(column)}
    doubtful = (
        j for j, x in columns.items() if j not in found and x.iloc[:5000].nunique() > _MANY_CODES
    )
    if names := [frame.names[j] for j in doubtful]:
        warn(
            f"The many whole numbers in {named('column', names)} are taken as categories. Name the "
            "measurements in numeric= (--numeric on the command line)."
        )
    return found


def _adjusted_totals(table: Table, fit: Biplot, q: int, runtime: Runtime) -> np.ndarray:
    scale = fit.transform.scale
    burt = divide(cross_products(table, None, runtime)[1], scale[..., None] * scale[..., None, :])
    inertias = np.linalg.eigvalsh(burt / table.shape[-2])
    off_diagonal = np.square(inertias).sum(axis=-1) - fit.total / q
    return frozen(np.stack([off_diagonal * q / (q - 1), adjusted(inertias, q).sum(axis=-1)], -1))


def nonlinear_pca(
    frame: Any,
    rank: int = 2,
    *,
    ordered: Any = None,
    nominal: Any = None,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> NonlinearComponents:
    """The scaled PCA of a table whose categories get the values that make the fit best.

    Args:
        frame: As for `mca`. Numbers stay linear, ordered categoricals keep their order, and other
            columns are nominal. A missing label is a category outside any order.
        rank: The number of axes, for which the values are chosen.
        ordered, nominal: Columns to treat so, whatever their type. Text is ordered alphabetically.
        device, dtype, progress: As for `pca`.
    """
    given = as_frame(frame)
    rank = whole_number(rank, "rank")
    check_limit(len(given.names), 2 * MOST_CROSSED, "variables", "Optimal scaling")
    rising, free = given.chosen(ordered), given.chosen(nominal)
    if both := sorted(rising & free):
        raise InputError(f"{listing(given.names[j] for j in both)} cannot be ordered and nominal.")
    columns = {j: x for j, (_, x) in enumerate(given.data.items()) if j not in free}
    rising |= {j for j, x in columns.items() if getattr(x.dtype, "ordered", False)}
    categories, codes = Categories.of(given, given.numbers - free - rising)
    kinds = tuple(j in rising for j in categories.positions)
    return quantify(codes, None, categories, kinds, None, rank, How(device, dtype, progress))


def _starts(most: int, like: Any, ordered: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """(starts, variables, most): the categories' places or the values `like`, then random ones."""
    shape = len(ordered), most
    first = np.broadcast_to(np.arange(1.0, most + 1) if like is None else like, shape)
    others = np.random.default_rng(0).standard_normal((7 if like is None else 2, *shape))
    others = np.where(ordered[:, None], abs(others).cumsum(axis=2), others)
    return np.where(fixed[:, None], np.arange(most) == 0, np.concatenate([first[None], others]))


def quantify(
    codes: Table,
    weights: np.ndarray | None,
    categories: Categories,
    ordered: tuple[bool, ...],
    like: np.ndarray | None,
    rank: int,
    how: How,
) -> NonlinearComponents:
    """A nominal variable's values rise with those that they are `like`, or with their places."""
    owners, places = categories.owners, categories.places
    q, most = shape = len(ordered), int(places.max()) + 1
    count = codes.shape[0] if codes.is_stack else 1
    what, remedy = "Optimal scaling", "Merge some, or leave measurements numeric."
    check_limit(most, _MOST_CATEGORIES, "categories a variable", what, remedy)
    check_limit(q * most, 2 * MOST_CROSSED, "variables times the most categories", what, remedy)
    check_memory(3 * count * (q * most) ** 2, "This stack's cross-tables", "Fit it in parts.")
    indicators = categories.indicators(codes)
    runtime = how.runtime(indicators)
    with complete(codes, "Optimal scaling of measurements"):
        means, cross = cross_products(indicators, weights, runtime)
    mass = codes.shape[-2] if weights is None else weights.sum(axis=-1)[..., None, None]
    fixed = np.arange(q) < categories.numbers
    covariance, share = np.zeros((count, *shape, *shape)), np.zeros((count, *shape))
    covariance[:, owners[:, None], places[:, None], owners, places] = cross / mass
    share[:, owners, places] = np.where(fixed[owners], 1, means)
    rising = np.zeros((count, *shape), bool)
    labels = [label for own in categories.levels for label in own or [""]]
    rising[:, owners, places] = np.array(ordered)[owners] & (np.array(labels) != MISSING_LEVEL)

    starts = _starts(most, like, np.array(ordered), fixed)
    given = share, rising, np.tile(fixed, (count, 1))
    found, converged = best_scaling(
        covariance, given, np.tile(starts, (count, 1, 1, 1)), min(rank, q), runtime
    )
    if not converged.all():
        raise ConvergenceError(
            f"The categories' values did not settle{in_members(codes, ~converged)}. "
            "Try a lower rank, or merge rare categories."
        )
    falls = ((found.values * starts[0] * share).sum(axis=2) < 0) & ~rising.any(axis=2)
    values = np.where(falls[..., None], -1.0, 1.0) * found.values * (share > 0)
    coding = Quantified(categories, frozen(values if codes.is_stack else values[0]), ordered)
    table = coding.of(codes)
    fit = components(table, None, weights, runtime, Options(rank, "columns", True))
    own = {"coding": coding, "source": how.source(table, codes.cells)}
    return finished(NonlinearComponents, fit, "nonlinear_pca", "covariance", **own)
