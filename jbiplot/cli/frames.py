"""The tables of each kind of result, for --csv. The first of a kind is its main one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..inference import AxisTest, Bootstrap, ConstraintTest, RankChoice, RidgeBootstrap, TermTest
from ..inference.lineups import PursuitTest
from ..results import (
    Biplot,
    BoxM,
    CanonicalCorrelation,
    DataEllipsoid,
    Diagnosis,
    Ellipsoid,
    LinearModel,
    Ridge,
)
from ..results.networks import Graph, SelfOrganisingMap
from ..results.patterns import Bimodel, Reexpressions, Subtable
from ..results.polish import MedianPolish
from ..results.sphered import Pursuit, Tour
from ..results.square import Planes, Symmetric
from ..results.threeway import ThreeWay, Triadditive
from ..results.variates import CanonicalTerm
from ..tables import InputError

if TYPE_CHECKING:
    import pandas as pd


def _frame(index: dict[str, Any], columns: dict[str, Any]) -> pd.DataFrame:
    """With a row for each combination of the `index`'s levels."""
    import pandas as pd

    rows = pd.MultiIndex.from_product([list(x) for x in index.values()], names=list(index))
    return pd.DataFrame({name: np.ravel(x) for name, x in columns.items()}, rows)


def _matrix(index: dict[str, Any], values: np.ndarray, names: Iterable) -> pd.DataFrame:
    """The same for `values` whose last axis has `names`, which may be any text."""
    if values.ndim > len(index) + 1:
        index = {"table": range(len(values))} | index
    return _frame(index, _numbered("", values)).set_axis(list(names), axis=1)


def _numbered(prefix: str, values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{prefix}{i + 1}": values[..., i] for i in range(values.shape[-1])}


def _stacked(name: str, frames: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    import pandas as pd

    return pd.concat(frames, names=[name])


def _attributes(result: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names}


def _own(result: Any, **options: Any) -> pd.DataFrame:
    return result.to_frame(**options)


def _cells(result: Any, cells: np.ndarray) -> pd.DataFrame:
    return _matrix({"row": result.row_names}, cells, result.column_names)


def _ridge_intervals(boot: RidgeBootstrap, level: float = 0.95) -> pd.DataFrame:
    fit, (low, high) = boot.fit, boot.interval("coef", level)
    columns = {"coef": fit.coef, "standard_error": boot.standard_error(), "low": low, "high": high}
    return _frame({"penalty": fit.penalties, "predictor": fit.column_names}, columns)


def _canonical_axes(found: Any) -> pd.DataFrame:
    tests = dict(zip(("wilks", "F", "num_df", "den_df", "p_value"), found.tests.T, strict=True))
    columns = {"correlation": found.correlations, "eigenvalue": found.eigenvalues} | tests
    return _frame({"axis": range(1, len(found.eigenvalues) + 1)}, columns)


def _both_sets(found: CanonicalCorrelation, part: str) -> pd.DataFrame:
    def of(side: str) -> pd.DataFrame:
        values = _numbered("Can", getattr(found, f"{side}_{part}"))
        return _frame({"column": getattr(found, f"{side}_names")}, values)

    return _stacked("set", {"X": of("x"), "Y": of("y")})


def _shapes(shape: Ellipsoid) -> pd.DataFrame:
    names, k = shape.names or range(shape.dimension), shape.dimension
    index: dict[str, Any] = {"column": names}
    if shape.center.ndim > 1:
        count = shape.center.size // k
        index = {"group": getattr(shape, "group_names", ()) or range(count)} | index
    radii = np.broadcast_to(np.asarray(shape.radius)[..., None], shape.center.shape)
    values = np.concatenate([shape.center[..., None], radii[..., None], shape.matrix], axis=-1)
    values = values.reshape(*map(len, index.values()), k + 2)
    return _matrix(index, values, ["center", "radius", *names])


def _distances(found: DataEllipsoid) -> pd.DataFrame:
    if found.table is None:
        raise InputError("A saved ellipsoid has no rows. Ask jbiplot ellipsoid for this table.")
    index: dict[str, Any] = {"table": range(len(found))} if found.rows.is_stack else {}
    columns = {"distance": found.distances, "outlier": found.outliers()}
    return _frame(index | {"row": found.rows.row_names}, columns)


def _powers(found: Reexpressions) -> pd.DataFrame:
    columns = _attributes(found.diagnoses, "model", "angle") | {"likelihood": found.likelihoods}
    return _frame({"power": found.powers}, columns | {"chosen": found.powers == found.power})


def _sides(found: Bimodel) -> pd.DataFrame:
    names = "coplanar", "harmonic", "flatness", "p_value", "ellipse_p_value", "gof", "period"
    columns = {x: [getattr(found.rows, x), getattr(found.columns, x)] for x in names}
    return _frame({"markers": ["rows", "columns"]}, columns)


def _effects(found: MedianPolish) -> pd.DataFrame:
    if found.residuals.ndim > 2:
        raise InputError("The effects of a stack are in its JSON. Its table is --part residuals.")
    parts = {
        "overall": (["overall"], found.overall),
        "row": (found.row_names, found.row_effects),
        "column": (found.column_names, found.column_effects),
    }
    frames = {k: _frame({"name": names}, {"effect": x}) for k, (names, x) in parts.items()}
    return _stacked("kind", frames)


def _triple_products(found: Triadditive) -> pd.DataFrame:
    each = zip(found.factors, found.levels, found.markers, strict=True)
    frames = {name: _frame({"level": levels}, _numbered("Term", x)) for name, levels, x in each}
    return _stacked("factor", frames)


def _planes(found: Planes) -> pd.DataFrame:
    return _stacked("plane", {i + 1: found.to_frame(i) for i in range(len(found.values))})


def _nodes(found: Graph) -> pd.DataFrame:
    maps = {"layout": found.layout} | {kind: fit.scores for kind, fit in found.maps.items()}
    frames = {k: _frame({"node": found.names}, _numbered("Dim", x)) for k, x in maps.items()}
    return _stacked("map", frames)


def _units(found: SelfOrganisingMap) -> pd.DataFrame:
    row, column = np.divmod(found.units, found.shape[1])
    return _frame({"object": found.names}, {"unit": found.units, "row": row, "column": column})


def _solutions(found: Pursuit) -> pd.DataFrame:
    directions = np.array(found.to_dict()["directions"])
    index = {"solution": range(len(directions)), "axis": range(1, directions.shape[1] + 1)}
    values = np.broadcast_to(found.values[:, None, None], (*directions.shape[:2], 1))
    names = [found.index, *found.sphering.column_names]
    return _matrix(index, np.concatenate([values, directions], axis=-1), names)


TABLES: dict[type, dict[str, Callable[..., pd.DataFrame]]] = {
    Biplot: {
        "rows": lambda x: x.to_frame("rows"),
        "columns": lambda x: x.to_frame("columns"),
        "axes": lambda x: x.to_frame("axes"),
    },
    Bootstrap: {
        "intervals": lambda x, **level: x.to_frame("columns", **level),
        "axis-intervals": lambda x, **level: x.to_frame("axes", **level),
    },
    AxisTest: {
        "test": lambda x: _frame(
            {"axis": range(1, len(x.explained) + 1)},
            {"explained": x.explained, "threshold": x.thresholds, "p_value": x.p_values},
        )
    },
    ConstraintTest: {"test": _own},
    TermTest: {"test": _own},
    PursuitTest: {
        "test": lambda x: _frame({"index": [x.index]}, _attributes(x, "value", "p_value"))
    },
    RankChoice: {
        "ranks": lambda x: _frame(
            {"rank": x.ranks}, {"error": x.errors, "standard_error": x.standard_errors}
        )
    },
    Ridge: {
        "coefficients": Ridge.to_frame,
        "scaled-coefficients": lambda x: x.to_frame(scaled=True),
    },
    RidgeBootstrap: {"intervals": _ridge_intervals},
    LinearModel: {
        "terms": LinearModel.to_frame,
        "coefficients": lambda x, **_: _matrix(
            {"coefficient": x.coefficient_names}, x.coef, x.response_names
        ),
    },
    CanonicalTerm: {
        "axes": _canonical_axes,
        "structure": lambda x: _frame(
            {"response": x.model.response_names}, _numbered("Can", x.structure)
        ),
    },
    CanonicalCorrelation: {
        "axes": _canonical_axes,
        "structure": lambda x: _both_sets(x, "structure"),
        "coefficients": lambda x: _both_sets(x, "coef"),
    },
    BoxM: {
        "groups": lambda x: _frame(
            {"group": x.group_names}, {"count": x.counts, "log_det": x.log_dets}
        ),
        "covariances": lambda x: _matrix(
            {"group": x.group_names, "column": x.names}, x.covariances, x.names
        ),
    },
    Ellipsoid: {"ellipsoids": _shapes},
    DataEllipsoid: {"ellipsoids": _shapes, "rows": _distances},
    Diagnosis: {"models": _own},
    Subtable: {"models": lambda x: x.rest.to_frame()},
    Reexpressions: {"powers": _powers},
    Bimodel: {"planes": _sides},
    MedianPolish: {"residuals": lambda x: _cells(x, x.residuals), "effects": _effects},
    ThreeWay: {"models": _own},
    Triadditive: {"markers": _triple_products},
    Symmetric: {"markers": _own},
    Planes: {"markers": _planes},
    Graph: {"nodes": _nodes},
    SelfOrganisingMap: {"units": _units},
    Pursuit: {"solutions": _solutions},
    Tour: {
        "bases": lambda x: _matrix(
            {"frame": range(len(x.bases)), "column": x.column_names}, x.bases, ["x", "y"]
        )
    },
}


def tables_of(kind: type) -> dict[str, Callable[..., pd.DataFrame]]:
    return next((TABLES[x] for x in kind.__mro__ if x in TABLES), {})


def table_names(kinds: Iterable[type] = TABLES) -> list[str]:
    return list(dict.fromkeys(name for kind in kinds for name in tables_of(kind)))
