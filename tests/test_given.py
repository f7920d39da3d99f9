import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.decomposition import NMF, PCA, IncrementalPCA, TruncatedSVD
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jbiplot as jb
from oracle import DATA

IRIS = jb.datasets.iris().rename(index="r{}".format)
SPECIES = IRIS.pop("Species")
X = IRIS.to_numpy()
ROWS, COLUMNS = np.split(np.random.default_rng(0).random((36, 3)) * [1, 5, 2], [30])


@pytest.mark.parametrize(
    ("axes", "scaling"),
    [("given", None), ("given", "covariance"), ("principal", "sqrt"), ("principal", (0.2, 0.8))],
)
def test_inner_products_are_those_of_the_factors(axes, scaling):
    fit = jb.from_factors(ROWS, COLUMNS, axes)
    for own in fit, fit.varimax():
        rows, columns = own.markers(scaling)
        assert_allclose(rows @ columns.T, ROWS @ COLUMNS.T)
    shown = jb.from_factors(ROWS[:, :2], COLUMNS[:, :2], axes).plot(scaling=scaling)
    assert_allclose(shown.row_markers @ shown.column_markers.T, ROWS[:, :2] @ COLUMNS[:, :2].T)


def test_given_axes_are_kept_and_copied():
    rows = ROWS.copy()
    fit = jb.from_factors(rows, COLUMNS)
    rows[:] = 0
    assert_array_equal(fit.markers()[0], ROWS)
    assert_array_equal(fit.markers()[1], COLUMNS)
    assert_allclose(*(np.linalg.norm(x, axis=0) for x in fit.markers("sqrt")))


def test_principal_axes_are_the_svd_of_the_product():
    fit = jb.from_factors(ROWS, COLUMNS, "principal")
    u, s, vt = np.linalg.svd(ROWS @ COLUMNS.T)
    assert_allclose(fit.singular_values, s[:3])
    assert_allclose(fit.scores[:, :2] @ fit.loadings[:, :2].T, u[:, :2] * s[:2] @ vt[:2])
    wide = jb.from_factors(ROWS[:2], COLUMNS, "principal")
    assert wide.rank == 2
    assert_allclose(wide.reconstruct(), ROWS[:2] @ COLUMNS.T)


def test_an_empty_factor_stays_finite():
    fit = jb.from_factors(ROWS * [1, 0, 1], COLUMNS * [1, 1, 0])
    rows, columns = fit.markers("covariance")
    assert_allclose(rows @ columns.T, np.outer(ROWS[:, 0], COLUMNS[:, 0]))


def test_names_and_units_come_along(tmp_path):
    columns = pd.DataFrame(COLUMNS, [*"uvwxyz"], [*"abc"])
    rows = pd.DataFrame(ROWS, columns=[*"abc"]).rename(index="r{}".format)
    center = pd.Series(np.arange(6.0), columns.index)
    given = jb.from_factors(rows, columns[[*"cab"]], center=center[::-1], scale=np.full(6, 2))
    given.save(tmp_path / "fit")
    fit = jb.load(tmp_path / "fit")
    assert_allclose(fit.reconstruct(), 2 * ROWS @ COLUMNS.T + np.arange(6))
    assert_array_equal(fit.to_frame("columns"), COLUMNS)
    assert (fit.row_names[-1], fit.column_names[-1]) == ("r29", "z")
    assert json.loads(json.dumps(fit.to_dict()))["scores"] == ROWS.tolist()
    assert fit.summary() == given.summary()
    assert jb.from_factors(ROWS[:, 0], [1, 2], column_names=["p", "q"]).column_names == ("p", "q")


def test_factors_state_no_share():
    fit = jb.from_factors(COLUMNS, ROWS)
    shown = fit.plot().calibrated_axes()
    shown.figure.canvas.draw()
    drawn = [text.get_text() for text in shown.figure.findobj(lambda x: hasattr(x, "get_text"))]
    assert not any("%" in text for text in [*drawn, fit.summary(), repr(fit), fit._repr_html_()])
    assert shown.ax.get_xlabel() == "Factor1"
    longest = np.sort(np.argsort(-np.hypot(*ROWS.T[:2]))[:25])
    shown = fit.plot()
    assert_allclose(shown.column_markers * shown.factor, ROWS[longest, :2])
    for unknown in "explained", "quality", "loss":
        with pytest.raises(jb.InputError, match="takes the table"):
            getattr(fit, unknown)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: jb.from_factors(ROWS, COLUMNS.T), "columns.T"),
        (lambda: jb.from_factors(ROWS * [1, np.nan, 1], COLUMNS), "row 0, column 1 is nan"),
        (lambda: jb.from_factors(ROWS * 0, COLUMNS), "nothing to draw"),
        (lambda: jb.from_factors(ROWS[None], COLUMNS), "one matrix"),
        (lambda: jb.from_factors([[1, 2], [3]], COLUMNS), "unequal length"),
        (lambda: jb.from_factors(ROWS, COLUMNS, row_names=["a"]), "1 name for 30 rows"),
        (lambda: jb.from_factors(ROWS, COLUMNS, column_names=[*"aabcde"]), "Duplicate"),
        (lambda: jb.from_factors(ROWS, COLUMNS, scale=np.arange(6)), "column 0 is not positive"),
        (lambda: jb.from_factors(ROWS, COLUMNS).project(COLUMNS.T), "Only the model"),
        (lambda: jb.from_factors(ROWS, COLUMNS).supplement(columns=ROWS), "Further columns"),
        (lambda: jb.from_factors(ROWS, COLUMNS).scree(), "no scree plot"),
        (lambda: jb.bootstrap(jb.from_factors(ROWS, COLUMNS)), "not available"),
        (lambda: jb.bootstrap(jb.from_sklearn(PCA(2).fit(X), X)), "not available"),
        (lambda: jb.from_sklearn(PCA(), X), "not fitted"),
        (lambda: jb.from_sklearn(NMF(), X), "from_factors"),
        (lambda: jb.from_sklearn(jb.sklearn.PCA(), X), "biplot_"),
        (lambda: jb.from_sklearn(X, PCA()), "fitted scikit-learn estimator"),
        (lambda: jb.from_sklearn(PCA(2).fit(X), X[:, :3]), "4 columns"),
        (lambda: jb.from_sklearn(PCA(2).fit(IRIS), IRIS.add_prefix("x")), "lacks"),
        (lambda: jb.from_sklearn(PCA(2).fit(X), X * [1, np.nan, 1, 1]), "complete table"),
    ],
)
def test_what_cannot_work_is_named(call, words):
    with pytest.raises(jb.InputError, match=words):
        call()


@pytest.mark.parametrize(
    "model",
    [
        PCA(2),
        PCA(2, whiten=True),
        IncrementalPCA(2, batch_size=10),
        TruncatedSVD(2, random_state=0),
        make_pipeline(StandardScaler(), PCA(2, whiten=True)),
        make_pipeline(StandardScaler(with_mean=False), TruncatedSVD(2, random_state=0)),
        make_pipeline(StandardScaler(with_std=False), "passthrough", TruncatedSVD(2)),
    ],
)
@pytest.mark.parametrize("shown", [slice(None), slice(100, None)])
def test_the_points_are_the_models_output(model, shown):
    rows = IRIS[shown]
    last = model.fit(IRIS)[-1] if hasattr(model, "steps") else model.fit(IRIS)
    last.components_[1] *= -1
    fit = jb.from_sklearn(model, rows.iloc[:, ::-1])
    assert_allclose(fit.markers()[0], scores := model.transform(rows), atol=1e-10)
    assert_allclose(fit.reconstruct(), fitted := model.inverse_transform(scores))
    assert_allclose(fit.project(rows[:3]), fit.scores[:3])
    assert (fit.row_names, fit.column_names) == (tuple(rows.index), tuple(IRIS))

    origin, scale = model.inverse_transform(np.zeros((1, 2))), fit.transform.scale
    squares, residuals = (np.square((rows.to_numpy() - x) / scale) for x in (origin, fitted))
    assert_allclose(fit.loss, residuals.sum())
    assert_allclose(fit.quality.overall, 1 - residuals.sum() / squares.sum())
    assert_allclose(fit.quality.sample_predictivity, 1 - residuals.sum(1) / squares.sum(1))
    assert_allclose(fit.quality.axis_predictivity, (1 - residuals.sum(0) / squares.sum(0)).clip(0))


def test_a_whole_pipeline_is_drawn_and_saved(tmp_path):
    gappy = IRIS.mask(IRIS > 7.5)
    steps = SimpleImputer(), StandardScaler(), PCA(2), LogisticRegression()
    model = make_pipeline(*steps).fit(gappy, SPECIES)
    jb.from_sklearn(model, gappy).save(tmp_path / "fit")
    fit = jb.load(tmp_path / "fit")
    assert_allclose(fit.explained, model[2].explained_variance_ratio_)
    assert_allclose(fit.eigenvalues, model[2].explained_variance_)
    assert (fit.row_names, fit.column_names) == (tuple(IRIS.index), tuple(IRIS))
    assert "scikit-learn's PCA of 150 rows" in fit.summary()
    shown = fit.plot(groups=SPECIES)
    assert_allclose(shown.row_markers / shown.factor, model[:3].transform(gappy), atol=1e-10)
    assert_allclose(fit.scree().explained, fit.explained)


def test_a_sparse_table_is_projected():
    table = sparse.csr_array(X * (X > 2))
    model = TruncatedSVD(2, algorithm="arpack", random_state=0).fit(table)
    fit = jb.from_sklearn(model, table)
    assert_allclose(fit.scores, model.transform(table), atol=1e-10)
    assert_allclose(fit.explained, model.singular_values_**2 / table.power(2).sum())


def test_stored_files_open():
    factors, model = (jb.load(DATA / f"format-2-{x}.jbiplot") for x in ("given-factors", "sklearn"))
    assert_allclose(factors.reconstruct(), ROWS @ COLUMNS.T)
    assert_allclose(model.markers()[0], PCA(2, whiten=True).fit_transform(X), atol=1e-10)
