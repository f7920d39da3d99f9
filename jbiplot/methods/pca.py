"""Principal component analysis."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..engine import Center, Components, Runtime, decompose
from ..results import Biplot
from ..results.parts import Points, Source, Spectrum
from ..results.records import frozen
from ..tables import InputError, Table, as_table
from ..tables.align import as_row_weights, split_off
from ..tables.arguments import flag, whole_number
from ..tables.errors import named, warn
from ..tables.table import pick
from ..transforms import Standardization, parse_center


def pca(
    X: Any,
    rank: int = 2,
    center: bool | str = True,
    scale: bool = False,
    *,
    row_weights: Any = None,
    supplementary_rows: Any = None,
    supplementary_columns: Any = None,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Biplot:
    """The principal component biplot of a table, or of each table in a stack.

    Args:
        X: An array (n, p), a pandas, polars or Arrow frame, or a stack (batch, n, p).
        rank: The number of axes. It is lowered to what the table's shape supports.
        center: True for column means, False, "grand", "rows" or "both".
        scale: Divide each centred column by its root mean square (divisor n - 1), as R does.
        row_weights: (n,) or (batch, n), not negative. A row of weight 0 is only projected.
        supplementary_rows, supplementary_columns: Names or positions in `X` to show but not fit.
        device: "cpu", "gpu", "gpu:1", "tpu" or a JAX device; by default JAX's own choice.
        dtype: "float64" or "float32", for the decomposition. Results are float64 either way.
        progress: Show a bar always, never, or by default for long work on a terminal.
    """
    table, rank = as_table(X), whole_number(rank, "rank")
    centring, scale = parse_center(center), flag(scale, "scale")
    weights = None if row_weights is None else as_row_weights(row_weights, table)
    table, weights, rows, columns = split_off(
        table, weights, supplementary_rows, supplementary_columns
    )
    runtime = Runtime.choose(table.cells, device, dtype, progress)

    most = _supported_rank(table, weights, centring)
    fit, route = decompose(table, weights, runtime, min(rank, most), centring, scale)
    notes = _check_variation(table, fit, scale)
    if scale and not table.is_stack:
        most = min(most, int(np.count_nonzero(fit.scale)))
    if rank > most:
        notes.append(f"The rank was lowered from {rank} to {most}, all that the table supports.")

    def kept(array: Any, axes: Any = ...) -> Any:
        return None if array is None else frozen(np.asarray(array[axes], np.float64))

    svd, leading = fit.svd, np.s_[..., :most]
    rounding = np.finfo(runtime.dtype).eps * max(8, np.sqrt(max(table.shape[-2:])))
    options = {"device": device, "dtype": dtype, "progress": progress}
    refit = functools.partial(pca, center=center, scale=scale, **options)
    return Biplot(
        method="pca",
        default_scaling="covariance",
        transform=Standardization(
            centring, scale, kept(fit.offset), kept(fit.scale), kept(fit.row_offset)
        ),
        spectrum=Spectrum(
            singular_values=kept(svd.singular_values, leading),
            next_singular_value=kept(svd.next_singular_value),
            loss=kept(svd.loss),
            residual=kept(svd.residual),
            route=frozen(route),
            resolution=kept(np.asarray(svd.singular_values[..., 0] * float(rounding))),
        ),
        rows=Points(table.row_names, kept(svd.scores, leading), kept(fit.row_squares)),
        columns=Points(table.column_names, kept(svd.loadings, leading), kept(fit.column_squares)),
        row_weights=kept(weights),
        notes=tuple(notes),
        source=Source(table, refit),
    ).supplement(rows, columns, **options)


def _supported_rank(table: Table, weights: np.ndarray | None, center: Center) -> int:
    n, p = table.shape[-2:]
    if n < 2:
        raise InputError("PCA needs at least 2 rows, but the table has 1.")
    if weights is not None:
        n = int(np.count_nonzero(weights, axis=-1).max())
    if p == 1 and center in ("rows", "both"):
        raise InputError(f"center={center!r} leaves nothing of a table with one column.")
    return min(n - (center in ("columns", "both")), p - (center in ("rows", "both")))


def _check_variation(table: Table, fit: Components, scale: bool) -> list[str]:
    """Refuse a table with nothing to show; warn of constant columns and of such stack members."""
    notes = []
    if (empty := fit.svd.singular_values[..., 0] == 0).any():
        if not table.is_stack:
            raise InputError("The table does not vary: after centring, every cell is 0.")
        notes.append(f"Nothing varies in {named('table', np.flatnonzero(empty))} of the stack.")
    if scale and not fit.scale.all():
        constant = np.atleast_2d(fit.scale == 0)
        names = named("column", pick(table.column_names, np.flatnonzero(constant.any(axis=0))))
        tables = np.flatnonzero(constant.any(axis=1))
        where = f" in {named('table', tables)} of the stack" if table.is_stack else ""
        notes.append(f"Constant {names}{where}: left out, with an arrow of length 0.")
    for note in notes:
        warn(note)
    return notes
