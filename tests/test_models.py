"""CVA, constrained biplots, biadditive models and factor analysis; and what all methods share."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, sparse

import jbiplot as jb
from command_line import json_of
from oracle import DATA, Logged, assert_same_axes, noisy, reference

IRIS, POTS, BARLEY = jb.datasets.iris(), jb.datasets.pottery(), jb.datasets.barley()
SPECIES, SOIL = jb.datasets.varespec(), jb.datasets.varechem()[["Al", "P", "K"]]
WINE = jb.datasets.wine().drop(columns="cultivar")
MEASURES = "adequacy", "axis_predictivity", "within_axis_predictivity", "within_sample_predictivity"


@pytest.mark.parametrize("rank", [1, 2])
def test_cva_agrees_with_lda(rank):
    fit, r = jb.cva(IRIS, "Species", rank), reference("cva_iris")
    assert_allclose(fit.eigenvalues, r["eigenvalues"][:rank])
    assert_allclose(fit.explained, r["proportion"][:rank])
    ours = np.vstack([fit.scores, fit.coefficients, fit.class_means])
    assert_same_axes(ours, r["scores"] + r["scaling"] + r["class_means"])
    for name in *MEASURES, "class_predictivity":
        assert_allclose(getattr(fit.quality, name), r[f"fit_rank{rank}"][name])
    assert_allclose(fit.quality.original, r[f"fit_rank{rank}"]["quality_original"])
    if rank == 2:
        assert (fit.classify(IRIS) != IRIS.Species).sum() == r["nearest_mean_errors_rank2"]
        assert fit.confusion().to_numpy().trace() == 147 == round(150 * fit.accuracy)
        assert_allclose(
            fit.class_regions().radius[0] ** 2 * fit.class_regions().matrix[0],
            np.eye(2) * 5.991465 / 50,
        )


@pytest.mark.parametrize(
    ("weighted", "name"),
    [(True, "weighted"), (False, "unweightedCent"), ("uncentred", "unweightedI")],
)
def test_cva_agrees_with_biplotez(weighted, name):
    fit, r = jb.cva(POTS, "Site", 2, weighted), reference("cva_pottery_biplotez")
    order, r = [fit.class_names.index(x) for x in r["classes"]], r[name]
    assert_allclose(fit.eigenvalues, r["eigenvalues"][:2])
    assert_allclose(fit.quality.overall, r["quality_canonical"])
    assert_allclose(fit.quality.original, r["quality_original"])
    assert_same_axes(
        np.vstack([fit.coefficients, fit.class_means[order]]) / np.sqrt(22),
        r["M"] + r["class_means"],
    )
    for measure in MEASURES:
        assert_allclose(getattr(fit.quality, measure), r[measure])


def test_cva_keeps_its_digits_when_classes_lie_far_apart():
    x, codes = noisy(3000, 4), np.arange(3000) % 3
    means = np.array([[0, 0, 0, 0], [1e6, 0, 0, 1], [0, 2e6, 1, 0]])
    fit = jb.cva(Logged(1e9 + x + means[codes], 500), codes)
    left = x - np.array([x[codes == i].mean(axis=0) for i in range(3)])[codes]
    between = 3000 * np.cov((x - left + means[codes]).T, bias=True)
    assert_allclose(fit.eigenvalues, linalg.eigvalsh(between, left.T @ left)[:1:-1], rtol=1e-7)


@pytest.mark.parametrize("p", [30, 600])
def test_a_singular_within_matrix_is_reduced_to_its_range(p):
    x, codes = noisy(21, p), np.arange(21) % 3
    with pytest.warns(jb.DataWarning, match="singular: only the 18 directions"):
        fit = jb.cva(x, codes)
    left = x - (means := np.array([x[codes == i].mean(axis=0) for i in range(3)]))[codes]
    scale = np.linalg.norm(left, axis=0)
    white = (means - x.mean(axis=0)) / scale @ np.linalg.pinv(left / scale, 1e-10)
    assert_allclose(fit.eigenvalues, 7 * np.linalg.svd(white)[1][:2] ** 2)
    assert_allclose(np.cov((fit.scores - fit.class_means[codes]).T) * 20 / 18, np.eye(2), atol=1e-9)


def test_cva_names_what_it_cannot_use():
    x = IRIS.iloc[:, :4]
    with pytest.raises(jb.InputError, match="2 classes are needed, but there is 'a'"):
        jb.cva(x, ["a"] * 150)
    with pytest.raises(jb.InputError, match=r"needs a complete table.*row 3"):
        jb.cva(x.mask(x == 4.6), IRIS.Species)
    with pytest.warns(jb.DataWarning, match="No spread within the classes in column 'code'"):
        fit = jb.cva(x.assign(code=np.arange(150) // 50 * 0.1), IRIS.Species)
    assert_allclose(fit.eigenvalues, reference("cva_iris")["eigenvalues"])
    with pytest.warns(jb.DataWarning, match="5 rows have no class"):
        fit = jb.cva(x, IRIS.Species.where(x.index > 4))
    assert_allclose(fit.scores, jb.cva(IRIS[5:], "Species").project(x))


@pytest.mark.parametrize("method", [jb.rda, jb.cca])
def test_constrained_fits_agree_with_vegan(method):
    fit, r = method(SPECIES, SOIL[::-1], 5), reference(f"{method.__name__}_varespec")
    assert_allclose(fit.eigenvalues, r["constrained_eigenvalues"])
    assert_allclose(fit.explained, np.divide(r["constrained_eigenvalues"], r["total_inertia"]))
    assert_allclose([fit.r_squared, fit.F], [r["r_squared"], r["pseudo_F"]])
    ours = np.vstack([fit.scores / fit.singular_values, fit.loadings, fit.constraint_correlations])
    assert_same_axes(ours[:, :2], r["u"] + r["v"] + r["env_correlations"])
    theirs = np.array(r["scaling_2"]["sites_wa"]) * (
        fit.scores[0, :2] / r["scaling_2"]["sites_lc"][0]
    )
    assert_allclose(fit.project(SPECIES)[:, :2], theirs)
    assert_allclose(fit.project(SOIL), fit.scores)
    assert_allclose(fit.project(SOIL.iloc[2].to_dict()), fit.scores[[2]])
    fit.check_data((SPECIES, SOIL[::-1]))
    assert_allclose(method(sparse.csr_array(SPECIES), SOIL.to_numpy(), 3).scores, fit.scores)


def test_rda_at_full_rank_is_regression_with_factors():
    x = SOIL.assign(kind=list("abc") * 8)
    design = pd.get_dummies(x).to_numpy(float)
    assert_allclose(
        jb.rda(SPECIES, x, 5).reconstruct(), design @ np.linalg.lstsq(design, SPECIES)[0], atol=1e-9
    )
    with pytest.warns(jb.DataWarning, match="aliased: 1 direction"):
        assert_allclose(jb.rda(SPECIES, SOIL.assign(both=SOIL.P + SOIL.K)).F, 4.03424044872427)


def test_permutation_tests_of_constraints():
    fit = jb.rda(SPECIES, SOIL)
    test = jb.permutation_test(fit, 499)
    frame, z = test.to_frame(), SPECIES - SPECIES.mean()
    assert_allclose(test.F, fit.F)
    assert_allclose(frame.inertia[["RDA1", "RDA2"]], fit.eigenvalues)

    def held(x):
        x = x - x.mean(axis=0)
        return np.square(x @ np.linalg.lstsq(x, z)[0]).sum() / 23

    x, rng = SOIL.to_numpy(), np.random.default_rng(5)
    assert_allclose(frame.inertia["K"], held(x) - held(x[:, :2]))
    assert (
        abs(test.p_value - np.mean([held(rng.permutation(x)) >= held(x) for _ in range(500)]))
        < 0.015
    )
    nulls = (jb.cca(SPECIES, rng.standard_normal((24, 1))) for _ in range(60))
    assert 0.4 < np.mean([jb.permutation_test(null, 39).p_value for null in nulls]) < 0.62


def test_ammi_agrees_with_r():
    fit, r = jb.biadditive(BARLEY), reference("twoway_barley")
    assert_same_axes(np.vstack(fit.markers()), r["ammi"]["row_scores"] + r["ammi"]["col_scores"])
    for name, key in ("grand_mean",) * 2, ("row_effects",) * 2, ("column_effects", "col_effects"):
        assert_allclose(getattr(fit, name), r[key])
    table = fit.anova()
    assert_allclose(
        table.SS[["IPC1", "IPC2", "interaction"]], [*r["ammi"]["ss"][:2], r["additive"]["rss"]]
    )
    assert table.df.tolist() == [9, 5, 45, 13, 11, 21]
    assert_allclose(table.SS[:3].sum(), r["total_ss"])
    assert_allclose(fit.anova(2, 10.0).F["IPC1"], 2 * r["ammi"]["ss"][0] / 13 / 10)
    gge = jb.biadditive(BARLEY, model="GGE")
    assert_allclose(gge.singular_values, np.linalg.svd(BARLEY - BARLEY.mean())[1][:2])
    assert_allclose(gge.anova().SS[:2].sum(), r["total_ss"])
    assert jb.biadditive(BARLEY.mask(BARLEY == 23.15)).anova().df["residual"] == 20


def test_factors_maximise_the_likelihood():
    fit, correlation = jb.factor_analysis(WINE), np.corrcoef(WINE.T)

    def discrepancy(x):
        loadings = x[13:].reshape(13, 2)
        ratio = np.linalg.solve(loadings @ loadings.T + np.diag(x[:13] ** 2), correlation)
        return ratio.trace() - np.linalg.slogdet(ratio)[1] - 13

    ours = np.concatenate([np.sqrt(fit.uniquenesses), fit.factor_loadings.ravel()])
    assert_allclose(discrepancy(ours), fit.discrepancy)
    assert_allclose(fit.to_frame("columns").iloc[:, :2], fit.factor_loadings)
    start = np.concatenate([np.full(13, 0.7), jb.pca(WINE, scale=True).markers()[1].ravel()])
    assert_allclose(optimize.minimize(discrepancy, start).fun, fit.discrepancy, rtol=1e-7)
    assert_allclose(fit.quality.axis_predictivity + fit.uniquenesses, 1, atol=1e-7)
    root, z = np.sqrt(fit.uniquenesses)[:, None], (WINE - WINE.mean()) / WINE.std()
    assert_allclose(fit.factor_scores.T, np.linalg.lstsq(fit.factor_loadings / root, z.T / root)[0])
    with pytest.raises(jb.InputError, match="4 columns can identify 1 factor, not 2"):
        jb.factor_analysis(IRIS.iloc[:, :4])
    with pytest.warns(jb.DataWarning, match=r"Heywood.*'Petal.Length'"):
        jb.factor_analysis(IRIS.iloc[:, :4], 1)


X, SIDE = noisy(60, 7), noisy(60, 3, seed=1)
CLASSES = np.digitize(X[:, 0] + SIDE[:, 0], [-2, 2])
BY_ROWS = {
    "cva": lambda rows: jb.cva(X[rows], CLASSES[rows]),
    "rda": lambda rows: jb.rda(X[rows], SIDE[rows], scale=True),
    "cca": lambda rows: jb.cca(abs(X[rows]), SIDE[rows]),
    "factors": lambda rows: jb.factor_analysis(WINE.to_numpy()[::3][rows], 2),
    "ammi": lambda rows: jb.biadditive(X[rows]),
}


@pytest.mark.filterwarnings("ignore:A Heywood case")
@pytest.mark.parametrize("name", BY_ROWS)
def test_stacks_and_replicates_equal_single_fits(name):
    method, indices = BY_ROWS[name], np.random.default_rng(0).integers(60, size=(2, 60))
    boot, fits = jb.bootstrap(method(slice(None)), indices=indices), method(indices)
    for i, rows in enumerate(indices):
        own = method(rows)
        assert_allclose(
            [boot.eigenvalues[i], fits[i].eigenvalues], [own.eigenvalues] * 2, rtol=1e-7
        )
        assert_allclose(np.vstack(fits[i].markers()), np.vstack(own.markers()), atol=1e-7)
        assert_allclose(
            np.inner(*[boot.column_markers[i]] * 2), np.inner(*[own.markers()[1]] * 2), atol=1e-7
        )
    assert fits[1].summary()
    assert fits.summary()


FITS = {
    "ca": (jb.ca, jb.datasets.smoke()),
    "mca": (jb.mca, jb.datasets.farms()),
    "nonlinear": (jb.nonlinear_pca, IRIS),
    "log_ratio": (lambda x: jb.log_ratio(x, weighted=True), POTS.iloc[:, 1:]),
    "cva": (lambda x: jb.cva(x, IRIS.Species), IRIS.iloc[:, :4]),
    "cca": (lambda x: jb.cca(*x), (SPECIES, SOIL)),
    "ammi": (jb.biadditive, BARLEY),
    "factors": (jb.factor_analysis, WINE),
}


@pytest.mark.parametrize("name", FITS)
def test_saved_fits_open_whole_and_resample(name, tmp_path):
    method, data = FITS[name]
    (fit := method(data)).save(tmp_path / "fit")
    loaded = jb.load(tmp_path / "fit")
    assert loaded.summary() == fit.summary()
    stored = jb.load(DATA / f"format-2-{name}.jbiplot")
    stored = getattr(stored, "fit", stored)
    assert_allclose(stored.reconstruct(), fit.reconstruct(), rtol=1e-6, atol=1e-8)
    assert stored.to_dict().keys() == fit.to_dict().keys()
    assert json.dumps(loaded.to_dict()) == json.dumps(fit.to_dict())
    assert loaded.to_frame().equals(fit.to_frame())
    jb.bootstrap(loaded, 12, data=data).save(tmp_path / "boot")
    assert jb.load(tmp_path / "boot").summary() == jb.bootstrap(fit, 12).summary()
    assert len(fit.scree().explained) >= fit.rank


@pytest.mark.parametrize(
    ("command", "table", "options", "case", "key"),
    [
        ("ca", "smoke", "--bootstrap 20", "ca_smoke", "inertias"),
        ("mca", "farms", "--regions use", "mca_farms", "eigenvalues"),
        (
            "cva",
            "iris",
            "--groups species --regions species --shift --bags 0.9",
            "cva_iris",
            "eigenvalues",
        ),
        (
            "rda",
            "varespec",
            "-x al -x p -x k --permutations 19",
            "rda_varespec",
            "constrained_eigenvalues",
        ),
        ("cca", "varespec", "-x al -x p -x k --depth 3", "cca_varespec", "constrained_eigenvalues"),
        ("biadditive", "barley", "--hide-below 0.5", None, jb.biadditive),
        (
            "log-ratio",
            "pottery",
            "--groups site --axes --hulls",
            None,
            lambda x: jb.log_ratio(x.iloc[:, 1:]),
        ),
        (
            "factor-analysis",
            "wine",
            "--drop cultivar --rotate 30",
            None,
            lambda _: jb.factor_analysis(WINE),
        ),
        (
            "nonlinear-pca",
            "iris",
            "--ordered species=setosa,versicolor,virginica --axes",
            None,
            lambda x: jb.nonlinear_pca(x, ordered="Species"),
        ),
    ],
)
def test_commands(command, table, options, case, key, tmp_path):
    arguments = [command, jb.datasets.path(table), *options.split(), "-o", tmp_path / "a.svg"]
    if table == "varespec":
        arguments += ["--constraints", jb.datasets.path("varechem"), "--row-names", "site"]
    expected = reference(case)[key][:2] if case else key(getattr(jb.datasets, table)()).eigenvalues
    assert_allclose(json_of(*arguments)["eigenvalues"][:2], expected)
    assert (tmp_path / "a.svg").stat().st_size > 10_000
