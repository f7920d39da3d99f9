"""What a row's tooltip says, as small factors from which the page computes it.

A reading's value is `level` + `slopes` @ the row's place + `offset` times the row's own offset.
The page then adds the row's log level and exponentiates, or multiplies by its total, if the method
took those out. A categorical reading has a line for each of its `labels`, and the highest wins.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...results import Biplot
from ...results.categorical import Categorical
from ...results.export import axis_names
from ...tables.table import pick
from ...transforms.codings import Coding, LogRatios, Profiles
from .. import geometry

MOST_READINGS = 30
_MOST_CATEGORIES = 1000


def row_terms(fit: Biplot) -> dict[str, np.ndarray]:
    """(n,) each: what the method took out of every row."""
    terms = {
        "offsets": fit.transform.row_offset,
        "totals": fit.coding.totals if isinstance(fit.coding, Profiles) else None,
        "levels": fit.coding.levels if isinstance(fit.coding, LogRatios) else None,
    }
    return {name: np.asarray(x, float) for name, x in terms.items() if x is not None}


def predictions(
    fit: Biplot, scene: geometry.Scene, factor: float, columns: np.ndarray
) -> dict[str, Any]:
    """The values that the scene's axes predict for `columns`, in the data's own units."""
    coding, predictor = fit.coding, scene.predictor / factor
    decodes = coding is not None and type(coding).decode is not Coding.decode
    if decodes and not isinstance(coding, Profiles | LogRatios):
        return {}
    count, factors = len(fit.column_names), []
    if isinstance(fit, Categorical):
        own = fit.categories
        variables = np.unique(columns if count == len(own.variables) else own.owners[columns])
        count, columns = len(own.variables), variables[variables < own.numbers]
        factors = [j for j in variables if 0 < len(own.levels[j]) <= _MOST_CATEGORIES]
    lines = _measurements(fit, predictor, columns[:MOST_READINGS])
    lines += [_category(fit, predictor, j) for j in factors[: MOST_READINGS - len(lines)]]
    heading = f"Predicted from {', '.join(pick(axis_names(fit), np.array(scene.dims)))}"
    heading += f", for {len(lines)} of {count:,} columns" * (len(lines) < count)
    return {"heading": heading, "lines": lines, "exponential": isinstance(coding, LogRatios)}


def coordinates(names: list[str]) -> dict[str, Any]:
    """The place itself, for axes that are variables."""
    steps = np.eye(len(names))
    lines = [_line(name, step, 0.0) for name, step in zip(names, steps, strict=True)]
    return {"heading": "", "lines": lines}


def _line(name: Any, slopes: np.ndarray, level: float, offset: float = 0) -> dict[str, Any]:
    return {"name": str(name), "slopes": slopes, "levels": np.array([level]), "offset": offset}


def _measurements(fit: Biplot, predictor: np.ndarray, columns: np.ndarray) -> list[dict[str, Any]]:
    scale, offset = fit.transform.scale[columns], fit.transform.offset[columns]
    roots = fit.coding.roots[columns] if isinstance(fit.coding, LogRatios) else np.ones(len(scale))
    slopes = fit.axes[columns] @ predictor.T * (scale / roots)[:, None]
    each = geometry.column_labels(fit, columns), slopes, offset / roots, 1 / roots
    return [_line(*parts) for parts in zip(*each, strict=True)]


def _category(fit: Any, predictor: np.ndarray, variable: int) -> dict[str, Any]:
    rule = fit.rule([fit.variables[variable]])
    slopes = rule.slopes @ predictor.T
    return {"name": rule.title, "slopes": slopes, "levels": rule.levels, "labels": rule.labels}
