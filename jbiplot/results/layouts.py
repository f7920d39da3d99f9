"""The shapes and choices that the fields of each saved record must agree on.

A field's pattern names the sizes of its axes, and "*" stands for a stack's. It holds real numbers
unless the pattern starts with another kind, such as "bool:". A nested record counts as having the
shape that its own layout starts with. Classes inherit their bases' layouts.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .scaling import NAMED
from .words import WORDS


class Layout:
    def __init__(
        self, shape: str = "", rule: Callable[[Any], Any] | None = None, /, **fields: Any
    ) -> None:
        """`rule` tests what patterns cannot. A field has a pattern, or a collection of choices."""
        self.shape, self.rule, self.fields = shape, rule, fields


def _below(codes: Any, count: Any, least: int = 0) -> bool:
    return codes is None or bool(np.all((codes >= least) & (codes < count)))


def _biplot(fit: Any) -> bool:
    return (
        fit.rank > 0
        and len(fit.row_names) > 0
        and fit.singular_values.ndim < 3
        and _below(np.array(fit.rows_aside), len(fit.row_names) + len(fit.rows_aside))
        and (not hasattr(fit.coding, "owners") or len(fit.coding.owners) == len(fit.column_names))
    )


def _design(design: Any) -> bool:
    return (
        _below(design.owners, len(design.terms))
        and _below(design.slopes, len(design.products))
        and len(design.codings) == sum(map(len, design.levels))
    )


def _linear_model(model: Any) -> bool:
    sizes = np.array([len(levels) for levels in model.design.levels])
    return (
        model.reduced.y.shape[1] == len(model.response_names)
        and _below(model.cells.levels, sizes)
        and len(model.reduced.rows) >= len(model.response_names)
        and min(model.count, model.inflation) > 0
        and (model.contrast_rows is not None or not model.contrast_names)
    )


def _three_way(found: Any) -> bool:
    sizes = tuple(map(len, found.levels))
    return (
        found.along in found.factors
        and len(set(found.factors)) == 3
        and found.fits.shape[1:] == sizes
        and len(found.diagnoses) == sum(size > 2 for size in sizes)
    )


def _triadditive(fit: Any) -> bool:
    sizes = tuple(map(len, fit.levels))
    shapes = [x.shape for x in fit.vectors]
    fits = np.broadcast_shapes(np.shape(fit.offsets), sizes) == sizes
    are_real = all(np.asarray(x).dtype.kind == "f" for x in (fit.offsets, *fit.vectors))
    return fit.total > 0 and are_real and fits and shapes == [(size, fit.rank) for size in sizes]


def _bootstrap(boot: Any) -> bool:
    basis, p = boot.reference.basis, len(boot.fit.column_names)
    whole = (
        boot.reference.own,
        boot.jackknife,
        boot.thinned,
        boot.draws if boot.running is None else None,
    )
    width = boot.reference.own.loadings.shape[-1]
    return (
        boot.replicates > 0
        and (width == p if basis is None else len(basis) == p)
        and (boot.grouping is None) == (boot.draws.means is None)
        and (boot.grouping is None) == (boot.reference.own.means is None)
        and all(len(x.loadings) == len(x) for x in whole if x is not None)
        and (boot.left_out is None or len(boot.left_out) == len(boot.scheme.part_strata))
    )


def _has(*names: str) -> Callable[[Any], bool]:
    return lambda record: all(getattr(record, name) is not None for name in names)


_PRECISIONS = "float32", "float64"

LAYOUTS = {
    # A biplot has n rows, p columns and k axes.
    "Approximation": Layout(
        "* n p k",
        _biplot,
        method=WORDS,
        default_scaling=NAMED,
        transform="* n p",
        spectrum="* k",
        rows="* n k",
        columns="* p k",
        row_weights="* n",
        weighting="* n p",
        supplementary_rows="* more_rows k",
        supplementary_columns="* more_columns k",
        rotation="* k k",
        coding="record: * n p",
        column_weights="* p",
        projector="* p k",
    ),
    "Points": Layout(
        "* m k", names="names: m", coordinates="* m k", squares="* m", residuals="* m"
    ),
    "Spectrum": Layout(
        "* k",
        singular_values="* k",
        next_singular_value="*",
        loss="*",
        residual="*",
        route="text: *",
        null="bool: * k",
        dtype=_PRECISIONS,
    ),
    "Standardization": Layout(
        "* n p",
        center=("columns", "none", "grand", "rows", "both"),
        offset="* p",
        scale="* p",
        row_offset="* n",
        chi_square="names: 2",
    ),
    "Weighting": Layout(
        "* n p",
        lambda own: (own.robust_cells is None) == (own.robust_rows is None),
        baseline="* n p",
        mean_weight="*",
        gaps="*",
        penalty="*",
        iterations="int: *",
        converged="bool: *",
        starts="int: *",
        recurrences="int: *",
        fingerprint="* lines",
        robust_cells="* n p",
        robust_rows="* n",
        given_row_weights="* n",
        line_weights="* lines",
    ),
    "Profiles": Layout("* n p", totals="* n"),
    "LogRatios": Layout("* n p", roots="* p", levels="* n"),
    "Categories": Layout(
        "* n p", variables="names: v", levels="names: v", positions="names: v", values="names: v"
    ),
    "Quantified": Layout(
        "* n p",
        lambda own: (
            len(own.categories.levels) == len(own.ordered)
            and max(map(len, own.categories.levels)) <= own.values.shape[-1]
        ),
        values="* p most",
        ordered="names: p",
    ),
    "WithMasses": Layout("", _has("row_weights", "column_weights", "coding")),
    "Correspondence": Layout("", lambda fit: hasattr(fit.coding, "totals")),
    "LogRatio": Layout("", lambda fit: hasattr(fit.coding, "roots")),
    "MultipleCorrespondence": Layout(
        "", lambda fit: hasattr(fit.coding, "owners"), adjusted_totals="* 2"
    ),
    "NonlinearComponents": Layout("", lambda fit: hasattr(fit.coding, "ordered")),
    "CanonicalVariates": Layout("", _has("projector"), classes="* n p", sample_shares="* n"),
    "Classes": Layout(
        "* n p",
        lambda own: _below(own.codes, len(own.labels) + 1),
        labels="names: g",
        codes="int: * n",
        sizes="* g",
        whitening="* p r",
        means="* g r",
        freedom="*",
        total="*",
    ),
    "Constrained": Layout(constraints="* k", averages="* n k"),
    "Constraints": Layout(
        "* k",
        lambda own: len(own.coding.owners) == own.offset.shape[-1],
        offset="* q",
        coefficients="* q k",
        correlations="* q k",
        rank="*",
        held="*",
    ),
    "CommonFactors": Layout(uniquenesses="* p", discrepancy="*"),
    "Map": Layout(similarity="n", row_means="n", all_eigenvalues="all", stresses="starts"),
    "Similarity": Layout(
        "n",
        lambda own: all(np.isfinite(x).ndim < 2 for x in (own.offset, own.factor)),
        names="names: p",
        features="n p",
        given="parameters",
    ),
    "ModelComponents": Layout(deviations="k"),
    "Projection": Layout(values="k"),
    "InvariantCoordinates": Layout(kurtoses="all", unmixing="all p", components="names: k"),
    "Sphering": Layout(
        "r", transform="n p", whitening="p r", row_names="names: n", column_names="names: p"
    ),
    "Pursuit": Layout(
        sphering="r",
        bases="starts k r",
        values="starts",
        traces="starts steps",
        converged="bool: starts",
    ),
    "Tour": Layout(
        cells="n p", row_names="names: n", column_names="names: p", bases="t p 2", values="t"
    ),
    "Graph": Layout(
        "",
        lambda own: _below(own.edges, len(own.names)),
        names="names: n",
        edges="int: m 2",
        layout="n 2",
        kinds="names: kinds",
        matrices="kinds n n",
        fits="names: kinds",
    ),
    "SelfOrganisingMap": Layout(
        "",
        lambda own: math.prod(own.shape) == len(own.squares) and _below(own.edges, len(own.names)),
        names="names: n",
        shape="names: 2",
        history="stages units n",
        epochs="stages",
        squares="units n",
        prototype_distances="units units",
        layout="n k",
        edges="int: m 2",
    ),
    "Symmetric": Layout(
        names="names: n",
        eigenvalues="k",
        vectors="n k",
        center=("none", "grand", "both"),
        offsets="n",
    ),
    "Planes": Layout(names="names: n", values="k", vectors="complex: n k"),
    # Diagnoses compare 5 models, and 10 of a three-way table.
    "Diagnosis": Layout(
        "* n p",
        lambda own: own.evidence.shape == (own.rows.shape[-1], own.columns.shape[-1]),
        evidence="*",
        biplot="* n p k",
        offsets="* 5",
        rows="* 5 2 n",
        columns="* 5 2 p",
        settled="bool: * 5",
    ),
    "Evidence": Layout(
        "*",
        lambda own: all(isinstance(x, np.ndarray) for x in (own.gaps, own.slack)),
        gaps="*",
        loss="* 5",
        left="* 4",
        uncentred="* 2",
        second="* 5",
        slack="*",
    ),
    "Subtable": Layout(whole="n p", rest="m q", kept_rows="bool: n", kept_columns="bool: p"),
    "Reexpressions": Layout(
        "",
        lambda own: _below(own.chosen, len(own.powers)),
        powers="m",
        diagnoses="m n p",
        likelihoods="m",
    ),
    "Bimodel": Layout(biplot="n p k", rows="n p", columns="p n"),
    "Plane": Layout(
        "m others",
        lambda own: (own.phases is None) == (own.parameters is None),
        side=("rows", "columns"),
        markers="m 2",
        phases="m",
        parameters="3 others",
    ),
    "MedianPolish": Layout(
        row_names="names: n",
        column_names="names: p",
        overall="*",
        row_effects="* n",
        column_effects="* p",
        residuals="* n p",
        converged="bool: *",
    ),
    "ThreeWay": Layout(
        "", _three_way, factors="names: 3", levels="names: 3", loss="10", df="10", fits="10 i j k"
    ),
    "Triadditive": Layout("", _triadditive, factors="names: 3", levels="names: 3", sizes="k"),
    # A linear model has q coefficients for each of p responses.
    "LinearModel": Layout(
        "",
        _linear_model,
        response_names="names: p",
        design="q factors products",
        reduced="q",
        cells="p factors products",
        ss_type=(1, 2, 3),
        contrast_names="names: h",
        contrast_rows="h q",
        robust_weights="n",
        row_names="names: n",
    ),
    "Design": Layout(
        "q f products",
        _design,
        factors="names: f",
        levels="names: f",
        products="names: products",
        owners="int: q",
        slopes="int: q",
        codings="levels q",
        coefficient_names="names: q",
        reported="q q",
    ),
    "Reduced": Layout(
        "q", lambda own: own.x[0, own.constant].all(), rows="m width", constant="bool: q"
    ),
    "Cells": Layout("p f products", levels="int: g f", mass="g", means="g p", products="products"),
    "BoxM": Layout(
        names="names: p",
        group_names="names: g",
        counts="g",
        freedom="g",
        means="g p",
        covariances="g p p",
    ),
    "CanonicalCorrelation": Layout(
        eigenvalues="k",
        x_names="names: p",
        y_names="names: q",
        x_center="p",
        y_center="q",
        x_coef="p k",
        y_coef="q k",
        x_structure="p k",
        y_structure="q k",
        tests="k 5",
    ),
    "Ellipsoid": Layout(
        center="* k", matrix="* k k", radius="*", unbounded="* k directions", names="names: k"
    ),
    "DataEllipsoid": Layout(
        "",
        lambda own: own.codes is None or _below(own.codes, len(own.group_names), -1),
        counts="*",
        codes="int: n",
    ),
    "Ridge": Layout(
        "* m p",
        lambda fit: fit.penalties.size and fit.penalties.ndim > fit.is_stack,
        parts="* p",
        penalties="* m",
        column_names="names: p",
        saved_loo="* m",
    ),
    "Decomposition": Layout(
        "* p",
        offset="* p",
        factor="* p",
        squares="* p",
        singular_values="* r",
        axes="* p r",
        rows="*",
        mass="*",
        mean="*",
        effects="* r",
        residual="*",
        dtype=_PRECISIONS,
    ),
    # Resampling makes b replicates, with loadings of length d and the means of g groups.
    "Bootstrap": Layout(
        "",
        _bootstrap,
        fit="n p k",
        reference="k d g",
        draws="b k d g",
        jackknife="parts k d g",
        thinned="thinnings k d g",
        running="p k k",
        grouping="n g",
    ),
    "Replicates": Layout(
        "b k d g",
        lambda own: len(own.loadings) <= len(own),
        singular_values="b k",
        explained="b k",
        divisor="b",
        loadings="kept k d",
        means="b k g",
        constant="bool: b",
        overlap="b k k",
    ),
    "Reference": Layout("k d g", own="1 k d g", basis="p d", align=("procrustes", "axes", "none")),
    "Grouping": Layout(
        "n g",
        lambda own: _below(own.codes, len(own.labels)),
        codes="int: n",
        labels="names: g",
        units="g",
    ),
    "Scheme": Layout("", lambda own: own.units > 0, part_strata="int: parts"),
    "RidgeBootstrap": Layout(
        "",
        lambda own: own.jackknife is None or len(own.jackknife.coef) == len(own.scheme.part_strata),
        fit="m p",
        draws="b m p",
        jackknife="parts m p",
    ),
    "Traces": Layout("b m p", coef="b m p", intercept="b m", constant="bool: b"),
    "AxisTest": Layout(explained="k", null="b k"),
    "RankChoice": Layout(fold_errors="ranks folds"),
    "ConstraintTest": Layout(names="names: m", table="m 4"),
    "PursuitTest": Layout(null="b", views="panels n k"),
    "TermTest": Layout(
        terms="names: m",
        statistic=("pillai", "wilks", "hotelling_lawley", "roy"),
        scheme=("permutation", "bootstrap", "wild"),
        values="m",
        null="b m",
        p_values="m",
        normal_p_values="m",
    ),
}
