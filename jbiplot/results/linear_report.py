"""A linear model's MANOVA table, as text, as a frame and as plain data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables.errors import counted
from .hypotheses import HEAD, STATISTICS, statistic_name
from .records import plain
from .summary import Sheet

if TYPE_CHECKING:
    import pandas as pd

    from .linear import LinearModel

_TYPES = {
    1: "Type I: each term is tested after those before it.",
    2: "Type II: each term is tested after all others that do not contain it.",
    3: "Type III: each term is tested after all others, with contrasts that sum to zero.",
}


def sheet(model: LinearModel, statistic: str) -> Sheet:
    statistic, robust = statistic_name(statistic), model.robust_weights
    rows, remarks = [["Term", "df", STATISTICS[statistic], *HEAD]], [_TYPES[model.ss_type]]
    tests = {name: model.test(name, statistic) for name in model.tested if model[name].df}
    for name in model.tested:
        own = tests[name].cells() if name in tests else [""] * (1 + len(HEAD))
        rows.append(["  " * (name not in model.terms) + name, str(model[name].df), *own])
    if statistic == "roy" and any(len(x.eigenvalues) > 1 for x in tests.values()):
        remarks.append("Roy's F is an upper bound for terms of over 1 df, so their p is too small.")
    if any(np.isnan(x.F) for x in tests.values()):
        remarks.append("This statistic has no F with so few error df. Use Pillai's.")
    if robust is not None:
        remarks.append(
            f"{counted(int((robust < 0.5).sum()), 'row has', 'rows have')} a robust weight below "
            f"one half. The tests are approximate; H is divided by {model.inflation:.3f} to "
            "allow for the choice of weights."
        )
    kind = "Robust MANOVA" if robust is not None else "MANOVA"
    size = f"{counted(model.count, 'row')}{', weighted' * model.weighted}"
    heading = f"{kind} of {model.formula} ({size}, {model.error_df:,} error df)"
    return Sheet(heading, [rows], [*remarks, *model.notes])


def to_frame(model: LinearModel, statistic: str) -> pd.DataFrame:
    import pandas as pd

    def row(name: str) -> list:
        if not model[name].df:
            return [0, *[np.nan] * 6]
        x = model.test(name, statistic)
        return [model[name].df, x.value, x.F, *x.df, x.p_value, x.effect_size]

    columns = "df", "value", "F", "num_df", "den_df", "p_value", "effect_size"
    return pd.DataFrame(map(row, model.tested), pd.Index(model.tested, name="term"), columns)


def to_dict(model: LinearModel) -> dict[str, Any]:
    names = "formula", "ss_type", "error_df", "response_names", "coefficient_names", "aliased"
    found = {name: getattr(model, name) for name in (*names, "notes")}
    found = {name: list(x) if isinstance(x, tuple) else x for name, x in found.items()}
    found |= {"coef": plain(model.coef), "E": plain(model.E)}
    if model.robust_weights is not None:
        found |= {"row_names": list(model.row_names), "robust_weights": plain(model.robust_weights)}
    return found | {"tests": {name: model[name].to_dict() for name in model.tested}}
