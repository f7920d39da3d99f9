"""SciPy sparse matrices against LAPACK on their dense forms."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import jbiplot as jb
from oracle import CENTERS, assert_is_svd, transformed


def scattered(n, p, density=0.02, seed=0):
    """Rows and columns of very uneven density, among them empty and full ones."""
    rng = np.random.default_rng(seed)
    chance = density * rng.lognormal(0, 1, (n, 1)) * rng.lognormal(0, 1, p)
    x = (rng.random((n, p)) < chance) * rng.poisson(3, (n, p)).astype(float)
    x[3], x[5] = rng.random(p), 0
    return x


TALL = scattered(1500, 400)


@pytest.mark.parametrize(
    ("center", "wide", "scale"),
    [
        (True, False, False),
        *((x, False, True) for x in CENTERS),
        (True, True, False),
        ("both", True, False),
    ],
)
def test_implicit_centring_is_exact(center, wide, scale, monkeypatch):
    monkeypatch.setattr("jbiplot.engine.sparse._ENTRY_COST", 0.1)
    x = TALL.T + (np.arange(400) == 0)[:, None] if wide else TALL
    fit = jb.pca(sparse.csr_array(x), 2, center, scale)
    assert_is_svd(fit, z := transformed(x, center, scale))
    assert_allclose(fit.rows.squares, np.square(z).sum(axis=1), rtol=1e-11, atol=1e-10)
    assert_allclose(fit.project(sparse.csr_array(x[:40])), fit.scores[:40], atol=1e-11)
    assert scale or fit.spectrum.route == "krylov"


@pytest.mark.parametrize("form", ["csc", "coo", "lil", "bsr"])
def test_every_format_and_integer_counts(form):
    x = TALL.round()
    assert_is_svd(jb.pca(sparse.csr_matrix(x.astype(np.int32)).asformat(form)), transformed(x))


def test_stored_zeros_are_zeros_and_repeats_add_up():
    x = sparse.csr_array(([1.0, 2, 0, 4, 0, 7], [1, 1, 0, 0, 2, 2], [0, 3, 5, 5, 6]), shape=(4, 3))
    before = x.data.copy()
    fit = jb.pca(x)
    assert_is_svd(fit, transformed([[0, 3, 0], [4, 0, 0], [0, 0, 0], [0, 0, 7]]))
    assert fit.weighting is None
    assert np.array_equal(x.data, before)


def test_a_column_far_from_zero_keeps_its_digits():
    x = TALL.copy()
    x[:, 7] = 1e9 + 5 * np.random.default_rng(0).standard_normal(len(x))
    fit = jb.pca(sparse.csr_array(x))
    assert_allclose(fit.singular_values, np.linalg.svd(transformed(x))[1][:2], rtol=1e-10)
    assert_allclose(fit.scores, transformed(x) @ fit.loadings, atol=1e-6)
    fit.check_data(x)


def test_row_weights_and_a_column_that_is_constant_where_they_are_positive():
    weights = np.random.default_rng(0).random(len(TALL)) * (np.arange(len(TALL)) % 3 == 0)
    x = np.column_stack([TALL[:, :-1], 0.1 * (weights > 0)])
    with pytest.warns(jb.DataWarning, match="Constant column 399"):
        fit = jb.pca(sparse.csr_array(x), scale=True, row_weights=weights)
    z = transformed(x[:, :-1], True, True, weights)
    assert_is_svd(fit, np.column_stack([z, 0 * weights]), weights)
    assert_allclose(fit.project_columns(sparse.csr_array(x)), fit.loadings, atol=1e-12)


def test_a_stored_infinity_is_named():
    x = sparse.lil_array(TALL)
    x[9, 30] = np.inf
    with pytest.raises(jb.InputError, match="row 9, column 30 is inf"):
        jb.pca(x)


def test_bootstrap_and_ridge():
    x, indices = TALL[:300, :7], np.random.default_rng(0).integers(300, size=(4, 300))
    boot = jb.bootstrap(jb.pca(sparse.csr_array(x)), indices=indices)
    expected = [np.linalg.svd(transformed(x[rows]))[1][:2] for rows in indices]
    assert_allclose(boot.singular_values, expected, rtol=1e-11)
    fit = jb.ridge(sparse.csr_array(x), TALL[:300, 8], [1])
    assert_allclose(fit.coef, jb.ridge(x, TALL[:300, 8], [1]).coef, rtol=1e-10)


def test_a_huge_matrix_is_never_dense():
    x = sparse.random_array((100_000, 30_000), density=1e-4, format="csr", rng=0)
    x = x @ sparse.diags_array(1 + 30 / np.arange(1, 30_001))
    tracemalloc.start()
    fit = jb.pca(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6
    mean = x.mean(axis=0)
    assert_allclose(fit.scores, x @ fit.loadings - mean @ fit.loadings, atol=1e-12)
    assert_allclose(x.T @ fit.scores, fit.loadings * fit.singular_values**2, atol=1e-7)
    with pytest.raises(jb.InputError, match="needs all of the sparse matrix"):
        jb.choose_rank(x)
