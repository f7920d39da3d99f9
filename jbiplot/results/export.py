"""A fit as pandas frames or as plain data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables import Names
from ..tables.arguments import choice
from .quality import MEASURES
from .records import plain

if TYPE_CHECKING:
    import pandas as pd

    from .biplot import Biplot


def axis_names(fit: Biplot) -> list[str]:
    """PC1, PC2, ...; RC for rotated components."""
    prefix = fit.words.axis
    if fit.rotation is not None:
        prefix = "RC" if prefix == "PC" else prefix if prefix == "Factor" else f"Rotated {prefix}"
    numbers = getattr(fit, "components", ()) if fit.rotation is None else ()
    return [f"{prefix}{i + 1}" for i in numbers or range(fit.rank)]


def to_frame(fit: Biplot, part: str, scaling: Any) -> pd.DataFrame:
    import pandas as pd

    if choice(part, "part", ("rows", "columns", "axes")) == "axes":
        values = {
            "singular_value": fit.singular_values,
            "eigenvalue": fit.eigenvalues,
            "explained": fit.explained,
            "cumulative": fit.explained.cumsum(axis=-1),
        }
        return _frame(fit, tuple(axis_names(fit)), "axis", values)

    side, quality, noun = int(part == "columns"), fit.quality, part[:-1]
    scaling = fit.tabled_scaling if scaling is None else scaling
    if side:
        measures = {"adequacy": quality.adequacy, "predictivity": quality.axis_predictivity}
    else:
        measures = {"predictivity": quality.sample_predictivity}
    values = _by_axis(fit, fit.markers(scaling)[side]) | measures
    frame = _frame(fit, getattr(fit, part).names, noun, values)
    if (extra := getattr(fit, f"supplementary_{part}")) is None:
        return frame
    held = np.square(fit.markers("principal", supplementary=True)[side]).sum(axis=-1)
    values = _by_axis(fit, fit.markers(scaling, supplementary=True)[side])
    more = _frame(fit, extra.names, noun, values | {"predictivity": extra.predictivity(held)})
    return pd.concat([frame.assign(supplementary=False), more.assign(supplementary=True)])


def to_dict(fit: Biplot) -> dict[str, Any]:
    numbers = (
        "singular_values",
        "eigenvalues",
        "explained",
        "scores",
        "loadings",
        "converged",
        "loss",
        "iterations",
        "penalty",
    )
    result = {
        "method": fit.method,
        "row_names": list(fit.row_names),
        "column_names": list(fit.column_names),
        **{name: np.asarray(getattr(fit, name)).tolist() for name in numbers},
        "quality": {name: plain(np.asarray(getattr(fit.quality, name))) for name in MEASURES},
        "notes": list(fit.notes),
    }
    for name in fit.report().values if not fit.is_stack else ():
        result[name] = _plain(getattr(fit, name))
    if fit.weighting is not None:
        result |= {
            name: np.asarray(getattr(fit.weighting, name)).tolist()
            for name in ("gaps", "starts", "recurrences")
        }
        if fit.robust_weights is not None:
            result |= {
                name: getattr(fit, name).tolist()
                for name in ("robust_weights", "robust_row_weights")
            }
    for part, key in ("supplementary_rows", "scores"), ("supplementary_columns", "loadings"):
        if (extra := getattr(fit, part)) is not None:
            result[part] = {"names": list(extra.names), key: fit.turned(extra.coordinates).tolist()}
    return result


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(x) for key, x in value.items()}
    return np.asarray(value).tolist() if isinstance(value, tuple | None) else plain(value)


def _by_axis(fit: Biplot, markers: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(axis_names(fit), np.moveaxis(markers, -1, 0), strict=True))


def _frame(fit: Biplot, names: Names, noun: str, values: dict[str, np.ndarray]) -> pd.DataFrame:
    import pandas as pd

    index = pd.Index(names, name=noun)
    if fit.is_stack:
        index = pd.MultiIndex.from_product([range(len(fit)), index], names=["table", noun])
    return pd.DataFrame({name: np.ravel(column) for name, column in values.items()}, index)
