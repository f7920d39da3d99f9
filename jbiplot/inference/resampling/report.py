"""A bootstrap in words, as frames and as plain data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ...results.export import axis_names
from ...results.records import plain
from ...results.summary import MOST_LINES, Sheet, cautions, space_name, subject
from ...tables.errors import counted, listing
from ...tables.table import pick
from .regions import directions, gap_bias

if TYPE_CHECKING:
    import pandas as pd

    from .result import Bootstrap

STEADY = 20.0
"""Degrees. An arrow is called stable if its direction is known to within so many."""
RARE = 0.05
"""An axis is called stable if it swaps in a smaller share of the replicates."""

_ALIGNMENTS = {
    "procrustes": "Replicates are aligned by orthogonal Procrustes rotation of the column markers.",
    "axes": "Replicates are aligned by matching the order and signs of their axes.",
    "none": "Partial bootstrap: the axes are held fixed, so their own variability is left out.",
}


def heading(boot: Bootstrap) -> str:
    seed = "" if boot.seed is None else f", seed {boot.seed}"
    return f"{subject(boot.fit)}; {boot.replicates:,} {boot.scheme.words}{seed}"


def tie_note(boot: Bootstrap, widened: bool = True) -> list[str]:
    k, loose = boot.fit.rank, np.flatnonzero(boot.loose_axes) + 1
    if not len(loose):
        unsure = boot.determined is False and not boot.fit.spectrum.null.any()
        return [f"Axes {k} and {k + 1} are not well separated in a sample of this size."] * unsure
    which = f"axis {loose[0]}" if len(loose) == 1 else f"axes {listing(loose)}"
    note = f"Axes {k} and {k + 1} are not separated, so the {space_name(k)} is not determined."
    if boot.alignment == "axes":
        note = f"Near ties leave {which} not determined."
    return [note + f" Regions are widened along {which}." * widened]


def degenerate_notes(boot: Bootstrap, grave: bool = False) -> list[str]:
    """What was done about degenerate replicates. The `grave` kinds are worth a warning."""
    rules = {
        "constant_column": "a column turned constant, and has an arrow of length 0 there.",
        "failed": "no fit exists. They are NaN, and left out of all summaries. The last one: "
        + boot.trouble,
    }
    if boot.fit.transform.chi_square is not None:
        del rules["constant_column"]
        if not grave:
            rules["constant_column"] = (
                "a column was empty. It is at 0 there, but not for its region."
            )
    if not grave:
        rules["lost_axis"] = "the rows drawn span fewer axes, and the others have length 0 there."
        rules["vanished_group"] = (
            "a group or row was not drawn. They are left out of its region only."
        )
    counts = boot.degenerate
    return [
        f"In {counts[kind]:,} of {counted(boot.replicates, 'replicate')} {rule}"
        for kind, rule in rules.items()
        if counts[kind]
    ]


def as_text(boot: Bootstrap, level: float) -> str:
    fit, dims = boot.fit, range(min(boot.fit.rank, 2))
    spans = directions(boot.column_regions(level, dims=dims))
    remarks = [_ALIGNMENTS[boot.alignment], *degenerate_notes(boot), *_limits(boot, level)]
    verdicts = [*_axis_verdicts(boot, level), *_arrow_verdicts(boot, spans)]
    tables = _axis_table(boot, level), _arrow_table(boot, level, spans, dims)
    lines = [*verdicts, "", *remarks, *fit.notes]
    return Sheet(f"Bootstrap of the {heading(boot)}", tables, lines).as_text()


def _with_interval(boot: Bootstrap, name: str, level: float, form: str, **where: Any) -> list:
    found = boot.estimate(name, **where), *boot.interval(name, level, **where)
    return [[f"{x:{form}}", f"{a:{form}} to {b:{form}}"] for x, a, b in zip(*found, strict=True)]


def _axis_table(boot: Bootstrap, level: float) -> list[list[str]]:
    values = _with_interval(boot, "eigenvalues", level, ".4g")
    shares, title = _with_interval(boot, "explained", level, ".1%"), f"{100 * level:g}% interval"
    rows = [["Axis", boot.fit.words.eigenvalue, title, "Explained", title, "Swapped"]]
    for i, name in enumerate(axis_names(boot.fit)[:MOST_LINES]):
        swapped = f"{boot.swap_rate[i]:.1%}" if boot.fit.rotation is None else ""
        swapped = "" if np.isnan(boot.swap_rate[i]) else swapped
        rows.append([name, *values[i], *shares[i], swapped])
    return rows


def _arrow_table(boot: Bootstrap, level: float, spans: np.ndarray, dims: range) -> list[list[str]]:
    names, p = boot.fit.column_names, len(spans)
    shown = np.arange(p) if p <= MOST_LINES else np.argsort(spans, kind="stable")[:MOST_LINES]
    title = "Arrow" if p <= MOST_LINES else f"Arrow (steadiest {MOST_LINES} of {p:,})"
    lengths = _with_interval(boot, "lengths", level, "#.3g", dims=dims, columns=pick(names, shown))
    rows = [[title, "Length", f"{100 * level:g}% interval", "Direction"]]
    for j, length in zip(shown, lengths, strict=True):
        known = f"+/- {spans[j]:.{int(spans[j] < 10)}f}" if len(dims) == 2 else "known"
        rows.append([str(names[j]), *length, "any" if spans[j] == 180 else known])
    return rows


def _axis_verdicts(boot: Bootstrap, level: float) -> list[str]:
    fit, k = boot.fit, boot.fit.rank
    verdicts = cautions(fit, range(k), None if boot.alignment == "none" else np.zeros(k))
    verdicts += tie_note(boot)
    if boot.determined:
        verdicts.append(f"The {space_name(k)} is determined.")
    if np.isnan(boot.plane_angles).all() or fit.spectrum.null.any():
        return verdicts
    median, most = np.nanquantile(boot.plane_angles, [0.5, level])
    typical = f"A replicate's {space_name(k)} lies {median:.1f} degrees from the fit's"
    verdicts.append(f"{typical} at the median, and {100 * level:g}% lie within {most:.1f}.")
    for i, rate in enumerate(boot.swap_rate[:MOST_LINES]):
        state = "is stable: it" if rate < RARE else "is not stable on its own: it"
        state = "is nearly tied with another, and" if boot.loose_axes[i] else state
        how = f"changes places in {rate:.1%} of the replicates" if rate else "never changes places"
        verdicts.append(f"Principal axis {i + 1} {state} {how}.")
    return verdicts


def _arrow_verdicts(boot: Bootstrap, spans: np.ndarray) -> list[str]:
    stable = "sign is known" if boot.fit.rank == 1 else f"direction is known to {STEADY:g} degrees"
    kinds = {
        f"Stable arrows, whose {stable}": spans <= STEADY,
        "Arrows whose direction is uncertain": (spans > STEADY) & (spans < 180),
        "Arrows that could point anywhere, since their region holds the origin": spans == 180,
    }
    return [
        f"{words}: {listing(pick(boot.fit.column_names, np.flatnonzero(chosen)), MOST_LINES)}."
        for words, chosen in kinds.items()
        if chosen.any()
    ]


def _limits(boot: Bootstrap, level: float) -> list[str]:
    remarks, scheme, p = [], boot.scheme, len(boot.fit.column_names)
    own = boot.estimate("eigenvalues")
    low, high = boot.interval("eigenvalues", level)
    if ((low > own * (1 + 1e-9)) | (high < own * (1 - 1e-9))).any():
        remarks.append(
            "An eigenvalue lies outside its own interval. It is biased, as with many columns for "
            "the rows, and its replicates are biased once more: do not rely on those intervals."
        )
    if scheme.name != "jackknife" and boot.replicates * (1 - level) < 10 - 1e-9:
        remarks.append(
            f"These are too few replicates to rely on: use {round(10 / (1 - level)):,} or more."
        )
    elif scheme.name != "jackknife":
        error = np.max(boot.monte_carlo_error("explained", level))
        remarks.append(
            f"Intervals are percentiles. Another seed would move the ends for the shares by about "
            f"{100 * error:.2g} points."
        )
    if boot.thinned is not None:
        fit = boot.fit
        markers = fit.columns.coordinates * fit.singular_values / np.sqrt(fit.divisor)
        shift = np.linalg.norm(gap_bias(boot, "covariance")) / np.linalg.norm(markers)
        remarks.append(
            f"The gaps move the arrows by about {shift:.1%} of their length. Regions allow for "
            "that bias; intervals do not."
        )
    if boot.running is not None:
        remarks.append(
            "Regions in the default scaling use all replicates. Other results for columns use the "
            f"{len(boot.draws.loadings):,} whose loadings were kept."
        )
    if boot.left_out is not None and scheme.units < max(30, p):
        remarks.append(
            f"With {scheme.units:,} independent units for {counted(p, 'column')}, regions and "
            "intervals may cover less than they claim."
        )
    return remarks


def to_frame(boot: Bootstrap, part: str, level: float) -> pd.DataFrame:
    import pandas as pd

    fit = boot.fit
    columns: dict[str, np.ndarray] = {}

    def add(titles: list[str], name: str) -> None:
        found = np.array([boot.estimate(name), *boot.interval(name, level)])
        for title, values in zip(titles, np.atleast_3d(found).transpose(2, 0, 1), strict=True):
            columns.update(zip((title, f"{title}_low", f"{title}_high"), values, strict=True))

    if part == "axes":
        add(["eigenvalue"], "eigenvalues")
        add(["explained"], "explained")
        index = pd.Index(axis_names(fit), name="axis")
        return pd.DataFrame(columns | {"swap_rate": boot.swap_rate}, index)
    add(axis_names(fit), "loadings")
    add(["length"], "lengths")
    spans = directions(boot.column_regions(level, dims=range(min(fit.rank, 2))))
    return pd.DataFrame(columns | {"direction": spans}, pd.Index(fit.column_names, name="column"))


def to_dict(boot: Bootstrap, level: float) -> dict[str, Any]:
    def region(found: Any) -> dict[str, Any]:
        return {name: plain(getattr(found, name)) for name in ("center", "matrix", "radius")}

    names = "singular_values", "eigenvalues", "explained", "loadings", "lengths"
    shares = [0.05, 0.25, 0.5, 0.75, 0.95]
    angles = np.quantile(boot.plane_angles[~boot.failed], shares)
    result = {
        "replicates": boot.replicates,
        "scheme": boot.scheme.name,
        "seed": boot.seed,
        "alignment": boot.alignment,
        "level": level,
        "determined": boot.determined,
        "swap_rate": plain(boot.swap_rate),
        "plane_angles": dict(zip(map(str, shares), plain(angles), strict=True)),
        "degenerate": boot.degenerate,
        "intervals": {
            name: dict(zip(("low", "high"), map(plain, boot.interval(name, level)), strict=True))
            for name in names
        },
        "column_regions": region(boot.column_regions(level)),
    }
    if boot.grouping is not None:
        result["group_names"] = list(boot.group_names)
        result["group_regions"] = region(boot.group_regions(level))
    return result
