"""CA, MCA, nonlinear PCA and log-ratio analysis."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats

import jbiplot as jb
from jbiplot.engine import Runtime
from jbiplot.engine.resample.poisson import redrawn
from jbiplot.inference.resampling import data
from jbiplot.results.rotation import procrustes
from jbiplot.tables import derived
from jbiplot.transforms import codings
from jbiplot_kernels.scaling import isotonic
from oracle import Logged, assert_same_axes, reference

SMOKE, FARMS = jb.datasets.smoke(), jb.datasets.farms()
POTS = jb.datasets.pottery().drop(columns="Site")


def by_definition(counts):
    """Singular values, and principal coordinates of rows and columns."""
    p = np.asarray(counts) / np.sum(np.asarray(counts))
    r, c = p.sum(axis=1, keepdims=True), p.sum(axis=0, keepdims=True)
    u, s, vt = np.linalg.svd((p - r * c) / np.sqrt(r * c), full_matrices=False)
    return s, u * s / np.sqrt(r), vt.T * s / np.sqrt(c.T)


def table_of(n, p, total, seed=0, strengths=(0.45, 0.25)):
    rng = np.random.default_rng(seed)
    pattern = rng.standard_normal((n, 2)) * strengths @ rng.standard_normal((2, p))
    means = np.exp(pattern + rng.normal(0, 0.3, (n, 1)) + rng.normal(0, 0.3, p))
    return means * total / means.sum()


@pytest.fixture(params=["copied", "derived"])
def either(request, monkeypatch):
    if request.param == "derived":
        monkeypatch.setattr(derived, "_SMALL", 0)


def test_ca_agrees_with_r(either):
    fit, r = jb.ca(SMOKE, 9), reference("ca_smoke")
    assert "lowered from 9 to 3" in fit.summary()
    assert_allclose(fit.eigenvalues, r["inertias"])
    assert_allclose(fit.explained, np.divide(r["inertias"], r["total_inertia"]))
    assert_allclose(fit.chi_square, r["chi_square"])
    assert_same_axes(fit.scores, r["row_principal"])
    assert_same_axes(fit.loadings, r["col_standard"])
    assert_same_axes(fit.markers()[1], r["col_principal"])
    assert_same_axes(fit.markers("colprincipal")[0], r["row_standard"])
    for ours, name in [
        (fit.row_distances, "row_chi_distance"),
        (fit.column_distances, "col_chi_distance"),
        (fit.column_masses, "col_mass"),
        (fit.quality.row_cos2, "row_cos2"),
        (fit.quality.column_cos2, "col_cos2"),
        (100 * fit.quality.row_contributions, "row_contrib"),
        (100 * fit.quality.column_contributions, "col_contrib"),
    ]:
        assert_allclose(ours, r[name], rtol=1e-8)
    assert_allclose(fit.reconstruct(), SMOKE)
    expected = stats.chi2_contingency(SMOKE)
    pearson = (SMOKE - expected.expected_freq) / np.sqrt(expected.expected_freq)
    assert_allclose(fit.residuals(), pearson)
    assert_allclose(np.inner(*fit.markers("pearson")) * np.sqrt(193), pearson)
    assert_allclose(fit.p_value, expected.pvalue)


def test_supplementary_points_agree_with_r():
    fit, r = (
        jb.ca(SMOKE, supplementary_rows="SC", supplementary_columns="none"),
        reference("ca_smoke"),
    )
    ours, r = np.vstack([*fit.markers(), *fit.markers(supplementary=True)]), r["supplementary"]
    names = "row_principal", "col_principal", "sup_row_principal", "sup_col_principal"
    assert_same_axes(ours, np.vstack([r[name] for name in names]))
    assert_allclose(fit.project_columns(SMOKE.iloc[:4, 1:]), fit.loadings)
    assert_allclose(fit.project(7 * SMOKE.iloc[:4, ::-1]), fit.scores)


@pytest.mark.parametrize(
    ("shape", "wrap"),
    [
        ((400, 30), pd.DataFrame),
        ((400, 30), sparse.csr_array),
        ((30, 400), np.asarray),
        ((30, 400), sparse.csr_array),
        ((30, 400), lambda x: Logged(x, 7)),
    ],
)
def test_ca_of_any_source(shape, wrap, monkeypatch):
    monkeypatch.setattr(derived, "_SMALL", 0)
    counts = np.random.default_rng(0).poisson(table_of(*shape, 20_000))
    fit, (s, rows, columns) = jb.ca(wrap(counts)), by_definition(counts)
    assert_allclose(fit.singular_values, s[:2], rtol=1e-11)
    assert_same_axes(np.vstack(fit.markers()), np.vstack([rows, columns]))


def test_empty_margins_are_named_and_left_out():
    with pytest.warns(jb.DataWarning) as caught:
        fit = jb.ca([[3, 0, 1], [0, 0, 0], [1, 0, 4]])
    assert [str(x.message) for x in caught] == [
        "Empty row 1: left out.",
        "Empty column 1: left out.",
    ]
    assert_allclose(fit.singular_values, by_definition([[3, 1], [1, 4]])[0][:1])
    assert_allclose(fit.reconstruct(), [[3, 0, 1], [0, 0, 0], [1, 0, 4]], atol=1e-14)
    assert_allclose([fit.scores[1], fit.loadings[1]], 0, atol=1e-15)


@pytest.mark.parametrize(
    ("method", "table", "message"),
    [
        (jb.ca, [[1, 2], [3, -1]], "row 1, column 1 is -1. Counts must"),
        (jb.ca, sparse.csr_array([[1, -2], [3, 1]]), "row 0, column 1 is -2"),
        (jb.ca, [[1, 2], [np.nan, 1]], "row 1, column 0 is missing"),
        (jb.ca, [[1, 2], [2, 4]], "all rows have one profile"),
        (jb.ca, [[1, 2], [0, 0]], "needs 2 rows and 2 columns"),
        (jb.log_ratio, [[1, 2, 3], [3, 0, 1], [1, 1, 2]], "row 1, column 1 is 0, which has no log"),
        (
            jb.log_ratio,
            [[1, 2, 3], [3, 1, 1], [-1, 1, 2]],
            "row 2, column 0 is -1, which has no log",
        ),
        (jb.mca, [["a", "b"], ["a", "b"]], "each variable has just one category"),
    ],
)
def test_bad_input(method, table, message):
    with pytest.raises(jb.InputError, match=message):
        method(table)


def test_stacks_equal_their_members(either):
    counts = np.random.default_rng(0).poisson(table_of(6, 4, 900), (5, 6, 4)) + 1
    for method in jb.ca, jb.log_ratio, lambda x: jb.log_ratio(x, weighted=True):
        fits, one = method(counts), method(counts[3])
        assert_allclose(np.vstack(fits[3].markers()), np.vstack(one.markers()), atol=1e-10)
        assert_allclose(fits.reconstruct()[3], one.reconstruct())
        assert_allclose(fits[3].project(counts[3]), one.scores, atol=1e-10)
    fits = jb.mca([FARMS, FARMS[::-1].reset_index(drop=True)])
    assert_allclose(fits.eigenvalues, [jb.mca(FARMS).eigenvalues] * 2)


@pytest.mark.parametrize("mean", [0, 1, 37, 900, 5000])
def test_redrawn_counts_are_poisson(mean):
    runtime, means = Runtime.choose(SMOKE, None, None, False), np.full(50, float(mean))
    drawn = redrawn(means, 0, 1, np.arange(2000), runtime)
    values = np.arange(drawn.max() + 1)
    found = np.bincount(drawn.astype(int).ravel()).cumsum() / drawn.size
    assert abs(found - stats.poisson.cdf(values, mean)).max() < 1.6 / np.sqrt(drawn.size)
    assert np.array_equal(redrawn(means[10:], 10, 1, np.array([7]), runtime)[0], drawn[7, 10:])


def test_the_bootstrap_fits_redrawn_counts(monkeypatch):
    boot, runtime = jb.bootstrap(jb.ca(SMOKE), 6, seed=2), Runtime.choose(SMOKE, None, None, False)
    tables = redrawn(SMOKE.to_numpy(float).ravel(), 0, 2, np.arange(6), runtime).reshape(6, 5, 4)
    for values, markers, table in zip(
        boot.singular_values, boot.column_markers, tables, strict=True
    ):
        s, _, columns = by_definition(table)
        assert_allclose(values, s[:2])
        assert_allclose(markers @ markers.T, columns[:, :2] @ columns[:, :2].T, atol=1e-12)
    assert_allclose(boot.row_regions().center, boot.fit.scores)
    assert_allclose(
        jb.bootstrap(jb.ca(sparse.csr_array(SMOKE)), 6, seed=2).singular_values,
        boot.singular_values,
    )
    monkeypatch.setattr(data, "is_large", lambda cells: True)
    monkeypatch.setattr("jbiplot.inference.resampling.refitters._STACK_CELLS", 1)
    assert_allclose(jb.bootstrap(jb.ca(SMOKE), 6, seed=2).singular_values, boot.singular_values)


def test_empty_margins_in_a_replicate_do_no_harm():
    boot = jb.bootstrap(jb.ca([[30, 5, 1, 0], [5, 30, 9, 1], [9, 9, 40, 0], [0, 1, 0, 0]]), 200)
    assert boot.degenerate["constant_column"] > 40 < boot.degenerate["vanished_group"]
    assert np.isfinite(boot.column_markers).all()
    assert not boot.failed.any()
    assert "a column was empty" in boot.summary()
    with pytest.raises(jb.InputError, match="Only whole counts"):
        jb.bootstrap(jb.ca(SMOKE / 2), 10)


def test_ca_regions_cover_the_populations_points():
    means, rng, hits = table_of(6, 4, 3000, 1, (0.5, 0.5)), np.random.default_rng(1), []
    truth = jb.ca(means)
    for seed in range(60):
        fit = jb.ca(rng.multinomial(3000, means.ravel() / 3000).reshape(6, 4))
        boot = jb.bootstrap(fit, 300, seed)
        turn = procrustes(*(x.markers()[1] * fit.root_weights for x in (truth, fit)))
        regions = boot.row_regions(), boot.column_regions()
        hits.append(
            [x.contains(y @ turn).mean() for x, y in zip(regions, truth.markers(), strict=True)]
        )
    assert_allclose(np.mean(hits, axis=0), 0.95, atol=0.025)


@pytest.mark.parametrize("form", ["copied", "derived", "sparse"])
def test_mca_agrees_with_r(form, monkeypatch):
    monkeypatch.setattr(derived, "_SMALL", 2**20 * (form == "copied"))
    monkeypatch.setattr(codings, "_MOST_DENSE_LEVELS", 400 * (form != "sparse"))
    fit, r = jb.mca(FARMS, 3), reference("mca_farms")
    order = [fit.column_names.index(name) for name in r["categories"]]
    assert_allclose(fit.eigenvalues, r["eigenvalues"][:3])
    assert_allclose(fit.explained, np.divide(r["eigenvalues"][:3], r["total_inertia"]))
    assert_same_axes(
        np.vstack([fit.scores, fit.markers()[1][order]]),
        r["row_principal"] + r["category_principal"],
    )
    assert_allclose(fit.quality.column_cos2[order], r["category_cos2"], atol=1e-10)
    assert_allclose(100 * fit.quality.column_contributions[order], r["category_contrib"], atol=1e-9)
    assert_allclose(fit.discrimination, r["eta2"])
    assert_allclose(fit.adjusted_inertias, r["adjusted_inertias"][:3])
    assert_allclose(fit.adjusted_explained(), r["greenacre_proportion"][:3])
    assert_allclose(fit.adjusted_explained("benzecri"), r["benzecri_proportion"][:3])
    assert_allclose(
        pd.get_dummies(FARMS).to_numpy(float) @ fit.category_points, fit.scores, atol=1e-12
    )


def test_mca_keeps_its_coding():
    fit = jb.mca(pl.from_pandas(FARMS))
    assert_allclose(fit.project(FARMS.iloc[[7], ::-1]), fit.scores[[7]])
    assert_allclose(fit.project(FARMS.iloc[7]), fit.scores[[7]])
    assert_allclose(fit.project_columns(FARMS["Use"]), fit.loadings[8:11])
    with pytest.raises(
        jb.InputError, match=r"'Use' has categories that the fit has not seen, 'U9'"
    ):
        fit.project(FARMS.assign(Use="U9"))
    gappy = jb.mca(FARMS.assign(Use=FARMS.Use.where(FARMS.index > 2)))
    with pytest.warns(jb.DataWarning, match="'U1' and 'u1' of 'Use' look alike"):
        jb.mca(FARMS.assign(Use=FARMS.Use.replace("U3", "u1")))
    assert "Use:(missing)" in gappy.column_names
    with pytest.warns(jb.DataWarning, match="'id' has 20 levels for 20 rows"):
        jb.mca(FARMS.assign(id=[f"n{i}" for i in range(20)]))


@pytest.mark.parametrize("metric", ["emc", "chi-square"])
def test_all_axes_predict_every_category(metric):
    fit = jb.mca(FARMS, 12, metric)
    assert set(fit.accuracy().values()) == {1}
    if metric == "emc":
        cells, distances = FARMS.to_numpy(), np.square(fit.scores[:, None] - fit.scores).sum(axis=2)
        assert_allclose(distances, 2 * (cells[:, None] != cells).sum(axis=2), atol=1e-10)


def test_mixed_axes_maximise_squared_correlations_and_ratios():
    iris = jb.datasets.iris()
    fit, numbers = jb.mca(iris), iris.iloc[:, :4]
    dummies = pd.get_dummies(iris.Species).to_numpy(float)
    z = np.hstack([stats.zscore(numbers), (dummies - 1 / 3) * np.sqrt(3)])
    assert_allclose(5 * fit.eigenvalues, np.linalg.svd(z)[1][:2] ** 2 / 150)
    assert_allclose(fit.discrimination[:4], np.corrcoef(numbers.T, fit.scores.T)[:4, 4:] ** 2)
    assert_allclose(fit.discrimination.mean(axis=0), fit.eigenvalues)
    iris.iloc[3, 0] = np.nan
    assert_allclose(jb.mca(iris).eigenvalues, fit.eigenvalues, rtol=0.01)


@pytest.mark.parametrize(
    ("method", "table"),
    [
        (jb.mca, FARMS),
        (lambda x: jb.mca(x, metric="emc"), FARMS),
        (jb.log_ratio, POTS),
        (jb.nonlinear_pca, jb.datasets.iris()),
    ],
)
def test_replicates_equal_fits_of_the_rows_drawn(method, table):
    indices = np.random.default_rng(0).integers(len(table), size=(3, len(table)))
    indices[:, : len(table) - 4] = np.arange(len(table) - 4)
    boot = jb.bootstrap(fit := method(table), indices=indices)
    for values, markers, rows in zip(boot.eigenvalues, boot.column_markers, indices, strict=True):
        own = method(table.iloc[rows])
        kept = [fit.column_names.index(name) for name in own.column_names]
        assert_allclose(values, own.eigenvalues, rtol=1e-7)
        assert_allclose(
            abs(markers[kept] @ markers[kept].T), abs(np.inner(*[own.markers()[1]] * 2)), atol=1e-6
        )


@settings(max_examples=15)
@given(seed=st.integers(0, 999))
def test_isotonic_regression_equals_scipys(seed):
    values, weights = np.random.default_rng(seed).random((2, 7))
    expected = optimize.isotonic_regression(values, weights=weights).x
    assert_allclose(isotonic(values, weights), expected, atol=1e-5)


def test_one_nominal_axis_is_the_first_of_mca():
    fit = jb.nonlinear_pca(FARMS, 1)
    assert_allclose(fit.eigenvalues, 4 * reference("mca_farms")["eigenvalues"][0])
    assert_allclose(jb.nonlinear_pca(POTS).scores, jb.pca(POTS, scale=True).scores)


def test_ordered_values_rise_and_no_other_order_keeping_values_do_better():
    rng = np.random.default_rng(0)
    latent = rng.standard_normal((300, 2)) @ rng.standard_normal((2, 5)) + rng.standard_normal(
        (300, 5)
    )
    codes = pd.DataFrame(np.digitize(latent, [-2, -0.2, 0.3, 2.5]), columns=list("abcde"))
    codes["e"] = codes.e.replace({0: 4})
    fit = jb.nonlinear_pca(codes, ordered=list("abcde"))
    values = [np.array(list(x.values())) for x in fit.quantifications.values()]
    assert all((np.diff(x) > -1e-12).all() for x in values)
    places = [np.unique(codes[x], return_inverse=True)[1] for x in codes]

    def held(values):
        table = [x[i] for x, i in zip(values, places, strict=True)]
        return np.linalg.eigvalsh(np.corrcoef(table))[-2:].sum()

    assert_allclose(held(values), fit.eigenvalues.sum())
    for size, _ in itertools.product((0.003, 0.3), range(50)):
        others = [np.maximum.accumulate(x + size * rng.standard_normal(len(x))) for x in values]
        assert held(others) <= fit.eigenvalues.sum() + 1e-12
    assert_allclose(fit.project(codes[:5]), fit.scores[:5])


@pytest.mark.parametrize("kind", ["unweighted", "weighted"])
def test_log_ratios_agree_with_r(kind, either):
    fit, r = jb.log_ratio(POTS, 4, kind == "weighted"), reference("logratio_pottery")[kind]
    assert_allclose(fit.singular_values, r["singular_values"])
    assert_allclose(fit.total, r["total_variance"])
    assert_same_axes(
        np.vstack([fit.scores, fit.loadings])[:, :2], r["row_principal"] + r["col_standard"]
    )
    assert_allclose(fit.reconstruct(), POTS)
    assert_allclose(fit.project(3 * POTS), fit.scores, atol=1e-12)
    assert_allclose(fit.project_columns(POTS), fit.loadings)


def test_log_ratios_with_gaps():
    rng = np.random.default_rng(0)
    whole = np.exp(
        rng.standard_normal((40, 2)) @ rng.standard_normal((2, 8)) + rng.standard_normal((40, 1))
    )
    gappy = np.where(rng.random(whole.shape) < 0.05, np.nan, whole)
    assert_allclose(jb.log_ratio(gappy).impute(), whole, rtol=1e-3)
    with pytest.raises(jb.InputError, match="needs a complete table"):
        jb.log_ratio(gappy, weighted=True)
    with pytest.raises(jb.InputError, match="needs a complete table"):
        jb.log_ratio(whole, weighted=True).project(gappy)


def test_margins_saved_with_the_table_are_left_out():
    margins = SMOKE.assign(Total=SMOKE.sum(axis=1))
    margins.loc["All"] = margins.sum()
    with pytest.warns(jb.DataWarning, match="holds the (rows|columns)' totals"):
        assert_allclose(jb.ca(margins).chi_square, reference("ca_smoke")["chi_square"])


def test_a_count_in_a_column_that_was_empty_is_named():
    with pytest.warns(jb.DataWarning, match="Empty column 'z'"):
        fit = jb.ca(SMOKE.assign(z=0))
    assert_allclose(fit.project(SMOKE.assign(z=0)), fit.scores)
    with pytest.raises(jb.InputError, match="column 'z', but that column was empty"):
        fit.project(SMOKE.assign(z=11))


def test_predicted_labels_keep_their_type():
    codes = FARMS.apply(lambda x: pd.factorize(x)[0] * 10).to_numpy()
    fit = jb.mca(codes, 12)
    assert np.array_equal(fit.predicted(), codes)
    assert np.array_equal(fit.predicted(codes[3]), codes[[3]])
    iris, classes = jb.datasets.iris().iloc[:, :4], np.repeat([1, 2, 3], 50)
    assert (jb.cva(iris, classes).classify() == classes).sum() == 147
