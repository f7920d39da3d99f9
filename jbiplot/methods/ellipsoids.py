"""Data ellipsoids, classical and robust."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..engine import Runtime, Together, variance_divisor
from ..engine.scatter import concentrated_rows, cross_products
from ..results.cloud import OUTLYING, DataEllipsoid, chi_squared
from ..results.ellipsoid import Ellipsoid
from ..results.radii import f_radius
from ..results.records import frozen, per_table
from ..tables import InputError, Table, as_table
from ..tables.align import as_row_weights
from ..tables.arguments import flag, probability, whole_number
from ..tables.coverage import check_underflow, complete
from ..tables.errors import counted, warn
from ..tables.groups import Groups, as_groups
from ..tables.limits import check_limit, check_memory

MOST_COLUMNS = 20_000
MOST_ROBUST_COLUMNS = 200

# Pison, Van Aelst and Willems (2002) fitted by how much the MCD's scatter falls short in small
# samples: as exp(a) / n^b for one and two columns, and otherwise as a / p^b at n = 2 p^2 and 3 p^2.
_RAW_SHORTFALL = (0.262024211897096, 0.604756680630497), (0.673292623522027, 0.691365864961895)
_RAW_SHORTFALL_AT = (1.42764571687802, 1.26263336932151), (1.06141115981725, 1.28907991440387)
_SHORTFALL = (1.11098143415027, 1.5182890270453), (3.11101712909049, 1.91401056721863)
_SHORTFALL_AT = (1.02842572724793, 1.67659883081926), (0.26800273450853, 1.35968562893582)


class _Estimate(NamedTuple):
    center: np.ndarray
    matrix: np.ndarray
    count: Any
    support: Any = None
    kept: Any = None


def data_ellipsoid(
    X: Any,
    level: float = 0.95,
    robust: bool = False,
    *,
    groups: Any = None,
    row_weights: Any = None,
    seed: int = 0,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> DataEllipsoid:
    """The ellipsoid of a table's means and covariances, or one for each group or stack member.

    Args:
        X: A complete table (n, p) or a stack, as for `pca`.
        level: The share of a normal population that it holds. As in R's car, its squared radius is
            p times a quantile of F(p, n - 1).
        robust: Use the reweighted minimum covariance determinant estimates.
        groups: A label for each row. Rows without one are left out.
        row_weights: (n,) or (batch, n), not negative; for the classical ellipsoid only.
        seed: Of the robust search's random starts.
        device, dtype, progress: As for `pca`.
    """
    table = as_table(X)
    level = probability(level, "level")
    robust = flag(robust, "robust")
    seed = whole_number(seed, "seed", 0)
    p, most = table.shape[-1], MOST_ROBUST_COLUMNS if robust else MOST_COLUMNS
    check_limit(p, most, "columns", "This ellipsoid", "Use their leading principal components.")
    if robust and row_weights is not None:
        raise InputError("A robust ellipsoid finds its own weights, so it takes no row_weights.")
    if table.is_stack and groups is not None:
        raise InputError("groups needs one table, not a stack.")
    weights = None if row_weights is None else as_row_weights(row_weights, table)
    grouping = None if groups is None else as_groups(groups, table.row_names)
    count = len(grouping.known) if grouping else table.shape[0] if table.is_stack else 1
    check_memory(2 * count * p * p, "The ellipsoids' matrices", "Use fewer columns or groups.")
    if robust:
        check_memory(3 * table.shape[-2] * p, "A robust ellipsoid")
    is_piecewise = robust or grouping is not None
    runtime = Runtime.choose(
        table.cells, device if is_piecewise else Together(device), dtype, progress
    )

    def estimate(part: Table, weights: np.ndarray | None, what: str) -> _Estimate:
        count = part.shape[-2] if weights is None else np.count_nonzero(weights, axis=-1).min()
        if count < (least := max(p + 2, 2 * p) if robust else 2):
            raise InputError(
                f"{what} has {counted(count, 'row')}, and this ellipsoid needs at least {least}."
            )
        return _robust(part, seed, runtime, what) if robust else _classical(part, weights, runtime)

    codes = None
    with complete(table, "A data ellipsoid", scan=is_piecewise):
        if grouping:
            codes, found = _by_group(table, weights, grouping, estimate)
        elif table.is_stack and robust:
            each = (estimate(table.member(i), None, f"Table {i}") for i in range(table.shape[0]))
            found = _Estimate._make(map(np.stack, zip(*each, strict=True)))
        else:
            found = estimate(table, weights, "The table")
    return DataEllipsoid(
        center=found.center,
        matrix=found.matrix,
        radius=f_radius(level, p, found.count - 1),
        names=table.column_names,
        level=level,
        counts=frozen(np.asarray(found.count)),
        support=frozen(found.support) if robust else None,
        kept=frozen(found.kept) if robust else None,
        group_names=tuple(grouping.known if grouping else ()),
        codes=codes,
        table=table,
    )


def _by_group(table: Table, weights: Any, groups: Groups, estimate: Callable) -> tuple:
    """Each row's group, or -1; and the groups' estimates."""
    labels = groups.known
    if not labels:
        raise InputError("groups has no label for any row.")
    codes = np.where(groups.codes < len(labels), groups.codes, -1)
    ends = np.bincount(codes + 1, minlength=len(labels) + 1).cumsum()
    members = np.split(np.argsort(codes, kind="stable"), ends[:-1])[1:]
    each = [
        estimate(table.take(rows), None if weights is None else weights[rows], f"Group {label!r}")
        for rows, label in zip(members, labels, strict=True)
    ]
    masks: Any = None, None
    if each[0].support is not None:
        masks = np.zeros((2, len(codes)), bool)
        masks[:, np.concatenate(members)] = np.concatenate([own[3:] for own in each], axis=1)
    stacked = (np.stack([own[i] for own in each]) for i in range(3))
    return frozen(codes), _Estimate._make([*stacked, *masks])


def _classical(table: Table, weights: np.ndarray | None, runtime: Runtime) -> _Estimate:
    mean, cross = cross_products(table, weights, runtime)
    check_underflow(table, cross.diagonal(0, -2, -1) < 1e-250)
    count = mass = np.full(table.shape[:-2], table.shape[-2])
    if weights is not None:
        count, mass = np.count_nonzero(weights, axis=-1), weights.sum(axis=-1)
    return _Estimate(mean, cross / per_table(variance_divisor(mass, count), 2), count)


def _robust(table: Table, seed: int, runtime: Runtime, what: str) -> _Estimate:
    """The most concentrated half of the rows shows which of all are not outliers."""
    x, (n, p) = np.asarray(table.cells), table.shape

    def of(rows: np.ndarray, share: float, *shortfall: Any) -> Ellipsoid:
        found = _classical(Table(x[rows], range(rows.sum()), range(p)), None, runtime)
        factor = _consistency(share, p) * _small_sample(n, p, *shortfall)
        return Ellipsoid(found.center, found.matrix * factor)

    support, half = np.zeros(n, bool), (n + p + 1) // 2
    support[concentrated_rows(x, half, seed, runtime)] = True
    raw = of(support, half / n, _RAW_SHORTFALL, _RAW_SHORTFALL_AT)
    kept = raw.squared_distances(x) <= chi_squared(OUTLYING, raw.signature[0])
    if flat := int(raw.signature[1]):
        warn(
            f"{what} has at least half of its rows in a space of {counted(p - flat, 'dimension')}, "
            "so the robust ellipsoid is flat, and all other rows are outliers."
        )
    final = of(kept, OUTLYING, _SHORTFALL, _SHORTFALL_AT)
    return _Estimate(final.center, final.matrix, np.array(n), support, kept)


def _consistency(share: float, p: int) -> float:
    """Undoes the shrinking of a normal population's covariance by keeping its central `share`."""
    from scipy.special import chdtr

    return share / chdtr(p + 2, chi_squared(share, p))


def _small_sample(n: int, p: int, few: tuple, many: tuple) -> float:
    if p <= 2:
        shortfall = np.exp(few[p - 1][0]) / n ** few[p - 1][1]
    else:
        at_two, at_three = (a / p**b for a, b in many)
        shortfall = at_two * (at_three / at_two) ** (np.log(n / (2 * p * p)) / np.log(1.5))
    # The fits were not made for the very least n, where they would pass 1.
    return 1 / (1 - min(shortfall, 0.75))
