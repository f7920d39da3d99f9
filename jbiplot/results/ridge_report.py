"""A ridge trace in words, as a frame and as plain data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables.errors import counted, listing
from .records import plain, plain_values
from .summary import MOST_LINES, Sheet

if TYPE_CHECKING:
    import pandas as pd

    from .ridge import Ridge


def subject(fit: Ridge) -> str:
    sizes = counted(len(fit.column_names), "predictor"), counted(int(np.max(fit.parts.rows)), "row")
    tables = f", in each of {counted(len(fit), 'table')}" if fit.is_stack else ""
    penalties = counted(fit.penalties.shape[-1], "penalty", "penalties")
    return f"{listing(fit.response_names)} on {' and '.join(sizes)}{tables}; {penalties}"


def as_text(fit: Ridge) -> str:
    heading = f"Ridge trace of {subject(fit)} (predictors {'scaled' if fit.scaled else 'centred'})"
    if fit.is_stack:
        chosen = np.take_along_axis(fit.df, fit.best()[..., None], axis=-1)
        low, middle, high = np.quantile(chosen, [0.1, 0.5, 0.9])
        line = f"GCV chooses a median df of {middle:.3g}; 80% lie from {low:.3g} to {high:.3g}."
        return Sheet(heading, [], [line, *fit.notes]).as_text()
    if fit.penalties.ndim > 1:
        return "\n\n".join(as_text(fit[i]) for i in range(len(fit)))
    return Sheet(heading, [_path_table(fit), _coefficient_table(fit)], _remarks(fit)).as_text()


def _path_table(fit: Ridge) -> list[list[str]]:
    order, best = np.argsort(fit.penalties, kind="stable"), fit.best()
    shown = {best, *order[np.linspace(0, len(order) - 1, 12).round().astype(int)]}
    largest, criterion = fit.vif().max(axis=1), fit.criterion
    rows = [["Penalty", "df", "GCV", "Largest VIF", "Shrinkage", ""]]
    for i in filter(shown.__contains__, order):
        numbers = fit.penalties[i], fit.df[i], criterion[i], largest[i]
        shrinkage = f"{1 - fit.precision.norm_beta[i]:.1%}"
        rows.append([*(f"{x:.4g}" for x in numbers), shrinkage, "best" * int(i == best)])
    return rows


def _coefficient_table(fit: Ridge) -> list[list[str]]:
    best, p = fit.best(), len(fit.column_names)
    largest = np.argsort(-abs(fit.scaled_coef[best]), kind="stable")[:MOST_LINES]
    title = f"At penalty {fit.penalties[best]:.4g}"
    title += f" (largest {MOST_LINES} of {p:,})" * (p > MOST_LINES)
    rows = [[title, "Coefficient", "Standard error", "Scaled", "VIF"]]
    rows.append(["(Intercept)", f"{fit.intercept[best]:.5g}", "", "", ""])
    columns = fit.coef[best], fit.standard_errors[best], fit.scaled_coef[best], fit.vif()[best]
    for j in np.sort(largest):
        rows.append([str(fit.column_names[j]), *(f"{x[j]:z.4g}" for x in columns)])
    return rows


def _remarks(fit: Ridge) -> list[str]:
    freedom, chosen = fit.parts.freedom, fit.penalties[fit.best()]
    source = f"from least squares, with {counted(freedom, 'degree')} of freedom"
    if fit.given_noise is not None:
        source = "as given"
    elif freedom < 1:
        source = "from the residuals of the best penalty, since least squares fits exactly"
    remarks = [
        f"Noise variance {fit.noise_variance:.4g}, {source}. Standard errors ignore the bias.",
    ]
    remarks += [f"Suggested penalties: HKB {fit.hkb:.4g}, LW {fit.lw:.4g}."] * bool(fit.hkb > 0)
    remarks += ["GCV counts the intercept here, or it would fall to 0."] * bool(freedom < 1)
    if len(fit.penalties) > 1 and chosen == fit.penalties.max():
        remarks.append("GCV is least at the largest penalty tried; a larger one may be better.")
    return [*remarks, *fit.notes]


def to_frame(fit: Ridge, scaled: bool) -> pd.DataFrame:
    import pandas as pd

    measures = {"penalty": fit.penalties, "df": fit.df, "gcv": fit.gcv}
    measures |= {} if scaled else {"intercept": fit.intercept}
    coef = fit.scaled_coef if scaled else fit.coef
    values = np.concatenate([np.stack(list(measures.values()), axis=-1), coef], axis=-1)
    levels: dict[str, Any] = {"table": range(len(fit))} if fit.is_stack else {}
    if fit.penalties.ndim > 1 + fit.is_stack:
        levels["response"] = fit.response_names
    index = pd.RangeIndex(fit.penalties.shape[-1], name="step")
    if levels:
        index = pd.MultiIndex.from_product([*levels.values(), index], names=[*levels, "step"])
    return pd.DataFrame(values.reshape(len(index), -1), index, [*measures, *fit.column_names])


def to_dict(fit: Ridge) -> dict[str, Any]:
    names = ["penalties", "coef", "intercept", "scaled_coef", "standard_errors", "df", "gcv", "loo"]
    names += ["rss", "noise_variance", "hkb", "lw", "singular_values"]
    if fit.coef.size * len(fit.column_names) <= 10**5:
        names += ["cov", "scaled_cov"]
    return {
        "method": "ridge",
        "response_names": list(fit.response_names),
        "column_names": list(fit.column_names),
        **plain_values(fit, *names),
        "vif": plain(fit.vif()),
        "precision": {name: plain(x) for name, x in fit.precision._asdict().items()},
        "best": {by: np.asarray(fit.best(by)).tolist() for by in ("gcv", "loo")},
        "notes": list(fit.notes),
    }
