import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from sklearn import decomposition
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import jbiplot as jb
from jbiplot.sklearn import CA, CVA, ICS, MCA, PCA

KINDS = PCA, CA, MCA, CVA, ICS
IRIS = jb.datasets.iris()
SPECIES = IRIS.pop("Species")
X = IRIS.to_numpy()
FARMS = jb.datasets.farms()


def assert_same_axes(found, expected):
    assert_allclose(found * np.sign((found * expected).sum(axis=0)), expected, atol=1e-9)


def with_gaps(cells, share=0.1):
    return np.where(np.random.default_rng(0).random(cells.shape) < share, np.nan, cells)


def data_for(kind):
    return (IRIS.round().astype(int) if kind is MCA else IRIS).rename(index="r{}".format)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [*(x() for x in KINDS), PCA(scale=True, whiten=True)], ids=repr)
def test_every_check_of_scikit_learn_passes(model):
    results = estimator_checks.check_estimator(model)
    # That one is skipped unless SciPy was started with its array API.
    assert {x["check_name"] for x in results if x["status"] != "passed"} <= {
        "check_array_api_input"
    }
    for check in (
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ):
        check(type(model).__name__, model)


@pytest.mark.parametrize("whiten", [False, True])
def test_pca_is_scikit_learns(whiten):
    own, theirs = PCA(whiten=whiten).fit(X), decomposition.PCA(2, whiten=whiten).fit(X)
    names = "components_ explained_variance_ explained_variance_ratio_ singular_values_ mean_"
    for name in names.split():
        assert_allclose(getattr(own, name), getattr(theirs, name), atol=1e-10)
    assert_allclose(scores := own.transform(X[::3]), theirs.transform(X[::3]), atol=1e-10)
    assert_allclose(own.inverse_transform(scores), theirs.inverse_transform(scores))
    assert_allclose(own.fit_transform(X), theirs.transform(X), atol=1e-10)


@pytest.mark.parametrize("options", [{}, {"scale": True}, {"scale": True, "whiten": True}])
def test_whole_weights_are_repeated_rows(options):
    counts = np.arange(150) % 4
    weighted = PCA(**options).fit(X, sample_weight=counts)
    repeated = PCA(**options).fit(X.repeat(counts, axis=0))
    for name in "components_", "scale_", "explained_variance_", "singular_values_":
        assert_allclose(getattr(weighted, name), getattr(repeated, name), atol=1e-10)
    assert_allclose(weighted.transform(X), repeated.transform(X), atol=1e-10)


def test_other_weights_have_no_unit():
    weights = np.linspace(0.5, 2, 150)
    one, other = (PCA(whiten=True).fit_transform(X, sample_weight=weights / x) for x in (1, 999))
    assert_allclose(one, other, atol=1e-10)


def test_pca_fits_around_gaps():
    gappy = with_gaps(X, 0.05)
    model, expected = PCA(scale=True), jb.pca(gappy, scale=True).scores
    assert_allclose(model.fit_transform(gappy), expected, atol=1e-6)
    gappy[3], gappy[5, 1:] = np.nan, np.nan
    with pytest.warns(jb.DataWarning, match="2 rows have fewer observed cells"):
        scores = model.fit_transform(gappy)
    assert_allclose(scores[3], 0, atol=1e-10)
    assert_allclose(scores[6:], expected[6:], atol=0.1)
    assert len(model.biplot_.row_names) == 150


@pytest.mark.parametrize("rank", [2, 4])
def test_new_gaps_get_their_expectations(rank):
    gappy, model = with_gaps(X, 0.4), PCA(rank).fit(X)
    covariance, filled = decomposition.PCA(rank).fit(X).get_covariance(), gappy - X.mean(axis=0)
    for row in filled:
        seen = ~np.isnan(row)
        row[~seen] = covariance[~seen][:, seen] @ np.linalg.solve(
            covariance[seen][:, seen], row[seen]
        )
    assert_allclose(model.transform(gappy), filled @ model.components_.T, atol=1e-9)
    gappy[7, 2] = np.inf
    with pytest.raises(jb.InputError, match="row 7, column 2 is inf"):
        model.transform(gappy)


def test_ca_gives_principal_coordinates_and_profiles():
    counts = jb.datasets.smoke().to_numpy()
    shares = counts / counts.sum()
    expected = np.outer(rows := shares.sum(axis=1), shares.sum(axis=0))
    u, s, _ = np.linalg.svd((shares - expected) / np.sqrt(expected), full_matrices=False)
    model = CA(3)
    scores = model.fit_transform(counts)
    assert_same_axes(scores, (u * s / np.sqrt(rows)[:, None])[:, :3])
    assert_allclose(profiles := model.inverse_transform(scores), shares / rows[:, None])
    assert_allclose((profiles - model.mean_) @ model.components_.T, scores, atol=1e-12)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_ca_leaves_out_counts_in_a_column_that_was_empty(container):
    seen = X * [1, 1, 1, 0]
    with pytest.warns(jb.DataWarning, match="Empty column"):
        model = CA().fit(container(seen))
    with pytest.warns(jb.DataWarning, match="counts in column 3"):
        assert_allclose(model.transform(container(X)), model.biplot_.scores, atol=1e-12)
    with pytest.raises(jb.InputError, match="column 3"):
        model.set_params(handle_unknown="error").transform(container(X))


def test_ca_keeps_the_shape_of_a_table_with_margins():
    smoke = jb.datasets.smoke()
    whole = smoke.assign(Total=smoke.sum(axis=1))
    whole.loc["Total"] = whole.sum()
    with pytest.warns(jb.DataWarning, match="totals"):
        scores = CA().fit_transform(whole)
    assert_allclose(scores, [*jb.ca(smoke).scores, [0, 0]], atol=1e-12)


def test_mca_is_the_ca_of_the_indicators():
    model = MCA()
    scores = model.fit_transform(FARMS)
    indicators = pd.get_dummies(FARMS, dtype=float).to_numpy()
    assert_same_axes(scores, jb.ca(indicators).scores)
    assert_allclose((indicators - model.mean_) @ model.components_.T, scores, atol=1e-12)
    assert_array_equal(model.inverse_transform(scores), model.biplot_.predicted())
    for other in FARMS.to_numpy(), FARMS.to_numpy().tolist(), pl.from_pandas(FARMS):
        assert_allclose(MCA().fit(other).transform(other), scores, atol=1e-12)


def test_an_unseen_category_counts_as_the_average_one():
    model = MCA().fit(FARMS)
    new = FARMS[:3].assign(Use=["other", None, FARMS.Use.iloc[2]])
    with pytest.warns(jb.DataWarning, match=r"'other', '\(missing\)' in column 'Use'"):
        scores = model.transform(new)
    average = sum(
        share * model.transform(new.assign(Use=level))
        for level, share in FARMS.Use.value_counts(normalize=True).items()
    )
    assert_allclose(scores, [*average[:2], model.biplot_.scores[2]], atol=1e-12)
    with pytest.raises(jb.InputError, match="'other'"):
        model.set_params(handle_unknown="error").transform(new)


def test_mca_of_a_mixed_table_is_inverted_and_cross_validated():
    mixed = pd.DataFrame({"kind": [*"aabbc" * 3, "rare"], "size": np.sin(np.arange(16.0))})
    model = MCA(4, handle_unknown="ignore")
    back = model.inverse_transform(model.fit_transform(mixed))
    assert_array_equal(back[:, 0], mixed.kind)
    assert_allclose(back[:, 1].astype(float), mixed["size"], atol=1e-12)
    nothing = pd.DataFrame({"kind": ["new"], "size": [np.nan]})
    assert_allclose(model.transform(nothing), 0, atol=1e-12)
    pipeline = make_pipeline(model, LogisticRegression(alpha=1e-4))
    predicted = cross_val_predict(pipeline, mixed, mixed.kind == "a", cv=2)
    assert_array_equal(predicted[:-1], mixed.kind[:-1] == "a")


def test_cva_is_scikit_learns_discriminant_analysis():
    model, theirs = CVA(3).fit(IRIS, SPECIES), LinearDiscriminantAnalysis().fit(X, SPECIES)
    scores, expected = model.transform(IRIS), theirs.transform(X)
    assert_same_axes(scores / scores.std(axis=0), expected / expected.std(axis=0))
    assert_allclose(pd.DataFrame(scores).groupby(SPECIES.to_numpy()).var().mean(), 1)
    assert_allclose(model.explained_variance_ratio_, theirs.explained_variance_ratio_)
    assert_allclose((X - model.mean_) @ model.components_.T, scores, atol=1e-10)
    assert_allclose(model.transform(IRIS * 0 + model.inverse_transform(scores)), scores, atol=1e-10)
    assert (model.n_components_, model.biplot_.groups.title) == (2, "Species")
    assert_array_equal(model.classes_, theirs.classes_)
    with pytest.raises(ValueError, match="continuous"):
        CVA().fit(X, X[:, 0])


def test_ics_solves_its_eigenproblem_with_or_without_dependent_columns():
    z, covariance = X - X.mean(axis=0), np.cov(X.T)
    distances = (z @ np.linalg.inv(covariance) * z).sum(axis=1)
    kurtoses, vectors = linalg.eigh(z.T * distances @ z / (150 * 6), covariance)
    assert_same_axes(ICS(components="last").fit_transform(X), z @ vectors[:, [1, 0]])
    wider = np.column_stack([np.full(150, 0.1), X, X[:, 0] - 2 * X[:, 3] + 7])
    with pytest.warns(jb.DataWarning, match="dependent columns 0, "):
        model = ICS(4).fit(wider)
    assert_allclose(model.kurtoses_, kurtoses[::-1])
    assert_same_axes(scores := model.transform(wider), z @ vectors[:, ::-1])
    assert_allclose((wider - model.mean_) @ model.components_.T, scores, atol=1e-9)
    assert_allclose(model.inverse_transform(scores), wider)


@pytest.mark.parametrize("kind", [PCA, CA, CVA, ICS])
def test_sparse_input_gives_the_dense_result(kind):
    model = kind().fit(sparse.coo_array(X), SPECIES)
    assert_allclose(model.transform(sparse.csc_matrix(X)), kind().fit_transform(X, SPECIES))


@pytest.mark.parametrize("kind", KINDS)
def test_frames_keep_their_names_through_a_pipeline(kind):
    frame, names = data_for(kind), [f"{kind.__name__.lower()}{i}" for i in range(2)]
    pipeline = make_pipeline(kind()).set_output(transform="pandas")
    scores = pipeline.fit_transform(frame, SPECIES)
    expected = pd.DataFrame(pipeline[0].biplot_.scores, frame.index, names)
    pd.testing.assert_frame_equal(scores, expected, check_column_type=False)
    assert pipeline[0].biplot_.row_names == tuple(frame.index)
    other = clone(pipeline).set_output(transform="polars").fit(pl.from_pandas(frame), SPECIES)
    assert_allclose(other.transform(pl.from_pandas(frame))[names], scores, atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_leaves_the_table_behind(kind):
    frame = data_for(kind)
    model = kind().fit(frame, SPECIES)
    stored = pickle.dumps(model)
    for cells in frame.to_numpy(float)[0], frame.to_numpy(float)[:4, 0]:
        assert cells.tobytes() not in stored
    loaded = pickle.loads(stored)
    assert loaded.biplot_.source is None
    assert getattr(loaded.biplot_, "table", None) is None
    assert_array_equal(loaded.transform(frame), model.transform(frame))
    assert loaded.biplot_.summary() == model.biplot_.summary()
    assert (model.biplot_.table if kind is ICS else model.biplot_.source) is not None


def test_a_search_over_methods_in_two_threads():
    pipeline = make_pipeline(PCA(), LogisticRegression())
    search = GridSearchCV(pipeline, {"pca": [PCA(), CVA()]}, cv=2, n_jobs=2, error_score="raise")
    with joblib.parallel_config(backend="threading"):
        search.fit(IRIS, SPECIES)
    assert isinstance(search.best_estimator_[0], CVA)
    assert search.best_score_ > 0.95


def test_bad_input_is_named_and_leaves_no_stale_fit():
    model = PCA().fit(IRIS)
    with pytest.raises(jb.InputError, match="3 columns, but this PCA has 2"):
        model.inverse_transform(X[:, :3])
    with pytest.raises(jb.InputError, match="Non-numeric column 'id'"):
        model.fit(IRIS.assign(id="001"))
    with pytest.raises(NotFittedError):
        model.transform(IRIS)
    with pytest.raises(jb.InputError, match="n_components must be a whole number"):
        PCA(0.9).fit(X)
    with pytest.raises(jb.InputError, match="handle_unknown"):
        MCA(handle_unknown="drop").fit(FARMS)


def test_scikit_learn_is_optional():
    program = (
        "import sys, jbiplot; assert 'sklearn' not in sys.modules; "
        "sys.modules['sklearn'] = None; jbiplot.sklearn"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.endswith("pip install 'jbiplot[sklearn]'\n")
