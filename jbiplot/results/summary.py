"""A fit in words: its repr, its summary and its notebook view."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..tables.errors import counted, listing
from .export import axis_names
from .incomplete import data_notes, search_remarks

if TYPE_CHECKING:
    from .biplot import Biplot

Rows = list[list[str]]

MOST_LINES = 15
"""Of any table in a summary."""


class Report(NamedTuple):
    tables: Sequence[Rows] = ()
    remarks: Sequence[str] = ()
    values: Sequence[str] = ()
    """The names of attributes for `to_dict`."""


class Text(str):
    """A string that a prompt or a notebook shows as it would be printed."""

    def __repr__(self) -> str:
        return str(self)


def near_ties(fit: Biplot) -> np.ndarray:
    """(..., rank): whether each principal axis is too close to the next to be told from it.

    Eigenvalues count as tied within 5%, or within the sampling error sqrt(2 / n) if that is more.
    """
    spectrum = fit.spectrum
    s = spectrum.singular_values
    beyond = np.asarray(spectrum.next_singular_value)[..., None]
    following = np.concatenate([s[..., 1:], beyond], axis=-1)
    size = np.asarray(getattr(fit, "sample_size", fit.active_rows))
    margin = np.clip(np.sqrt(2 / size), 0.05, 0.25)[..., None]
    return ~spectrum.null & (following > np.sqrt(1 - margin) * s)


def space_name(rank: int) -> str:
    return {1: "axis", 2: "plane"}.get(rank, "fitted space")


def cautions(fit: Biplot, shown: Sequence[int], tied: np.ndarray | None = None) -> list[str]:
    """What a reader of one table's axes `shown` should know, by default from its `near_ties`."""
    found = [f"Axis {i + 1} is zero to rounding error." for i in shown if fit.spectrum.null[i]]
    found += ["The fit did not converge."] * (not fit.converged)
    # Rotated axes mix all the fitted ones, so only the boundary of those matters.
    inside = set(shown if fit.rotation is None else range(fit.rank))
    space = space_name(len(inside))
    for i in np.flatnonzero(fit.near_ties() if tied is None else tied):
        if (i in inside) != (i + 1 in inside):
            found.append(
                f"Axes {i + 1} and {i + 2} are not separated, so the {space} is not determined."
            )
    return found


def one_line(fit: Biplot) -> str:
    overall = fit.quality.overall
    share = f"median {np.median(overall):.1%}" if fit.is_stack else f"{np.sum(overall):.1%}"
    return f"<Biplot: {subject(fit)}, rank {fit.rank}, {share} explained>"


class Sheet(NamedTuple):
    """What a result says of itself, at a prompt or in a notebook."""

    heading: str
    tables: Sequence[Rows]
    remarks: Sequence[str]

    def as_text(self) -> Text:
        blocks = [self.heading, *map(aligned, self.tables), "\n".join(self.remarks)]
        return Text("\n\n".join(filter(None, blocks)))

    def as_html(self) -> str:
        def table(rows: Rows) -> str:
            cells = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in rows[1:])
            head = "".join(f"<th>{html.escape(cell)}</th>" for cell in rows[0])
            return f"<table><tr>{head}</tr>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"

        remarks = "<br>".join(map(html.escape, self.remarks))
        body = f"<p><b>{html.escape(self.heading)}</b></p>{''.join(map(table, self.tables))}"
        # The classes keep MathJax from reading dollar signs in names as formulas.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}<p>{remarks}</p></div>'


class Summarised:
    """A result that is shown as its `sheet`."""

    def sheet(self) -> Sheet:
        raise NotImplementedError

    def summary(self) -> Text:
        """The result in words and small tables."""
        return self.sheet().as_text()

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.sheet().as_html()


def sheet_of(fit: Biplot) -> Sheet:
    return Sheet(_heading(fit), _tables(fit), _remarks(fit))


def cells(values: Iterable[Any], form: str = ".4g") -> list[str]:
    """Numbers for a table, in which NaN is blank."""
    return ["" if np.isnan(x) else format(x, "z" + form) for x in values]


def p_text(p: float) -> str:
    return "" if np.isnan(p) else f"{p:.3g}" if p > 1e-300 else "< 1e-300"


def subject(fit: Biplot) -> str:
    size = counted(len(fit.row_names), "row")
    if len(fit.column_names):
        size += f" x {counted(len(fit.column_names), 'column')}"
    if fit.is_stack:
        size = f"{counted(len(fit), 'table')}, each {size}"
    return f"{fit.words.title} of {size}"


def _heading(fit: Biplot) -> str:
    details = fit.details()
    details += [f"{fit.rotation_name} rotation"] * (fit.rotation is not None)
    return f"{subject(fit)} ({', '.join(details)})"


def _tables(fit: Biplot) -> list[Rows]:
    axes = axis_names(fit)[:MOST_LINES]
    if fit.is_stack:
        spread = np.quantile(fit.explained, [0, 0.25, 0.5, 0.75, 1], axis=0).T
        head = ["Explained", "least", "lower quartile", "median", "upper quartile", "most"]
        return [[head, *([name, *(f"{x:.1%}" for x in spread[i])] for i, name in enumerate(axes))]]

    cumulative = fit.explained.cumsum()
    spectrum = [["Axis", fit.words.eigenvalue, "Explained", "Cumulative"]]
    for i, name in enumerate(axes):
        spectrum.append(
            [name, f"{fit.eigenvalues[i]:.5g}", f"{fit.explained[i]:.1%}", f"{cumulative[i]:.1%}"]
        )

    predictivity, p = fit.quality.axis_predictivity, len(fit.column_names)
    best = range(p) if p <= MOST_LINES else np.argsort(-predictivity, kind="stable")[:MOST_LINES]
    title = "Loadings" if p <= MOST_LINES else f"Loadings (best {MOST_LINES} of {p:,})"
    columns = [[title, *axes[:6], "Predictivity"]]
    shown = fit.columns.coordinates @ fit.marker_maps(fit.tabled_scaling)[1]
    for j in best:
        loadings = (f"{x:z.3f}" for x in shown[j, :6])
        columns.append([str(fit.column_names[j]), *loadings, f"{predictivity[j]:.1%}"])
    return [spectrum, *[columns] * bool(p), *fit.report().tables]


def _remarks(fit: Biplot) -> list[str]:
    remarks, spectrum = [*fit.notes, *data_notes(fit)], fit.spectrum
    for noun, extra in ("rows", fit.supplementary_rows), ("columns", fit.supplementary_columns):
        if extra is not None:
            remarks.append(f"Supplementary {noun}: {listing(extra.names)}.")
    if not fit.is_stack:
        remarks += [*fit.report().remarks]
        remarks += cautions(fit, range(fit.rank))
    elif tied := int(near_ties(fit)[:, -1].sum()):
        tables = counted(tied, "table")
        remarks.append(f"Axes {fit.rank} and {fit.rank + 1} are not separated in {tables}.")
    if fit.weighting is not None:
        return remarks + search_remarks(fit)
    if fit.is_terminal:
        return remarks
    names, counts = np.unique(spectrum.route, return_counts=True)
    routes = (
        f"{name} ({count:,})" if fit.is_stack else name
        for name, count in zip(names, counts, strict=True)
    )
    return [
        *remarks,
        f"Route: {', '.join(routes)}; relative residual {np.max(spectrum.residual):.0e}.",
    ]


def aligned(rows: Rows) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=False)] for row in rows)
    return "\n".join("  ".join(line).rstrip() for line in lines)
