import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jbiplot as jb
from oracle import assert_is_svd, noisy, transformed, with_spectrum
from test_exactness import AWKWARD, SEEDS, TOLERANCE, UNITS


@pytest.mark.parametrize(
    ("n", "p", "rank", "dtype"),
    [(2, 1, 1, "float64"), (12, 5, 3, "float64"), (12, 5, 3, "float32"), (5, 12, 3, "float64")],
)
@given(data=st.data(), seed=SEEDS)
def test_awkward_members_match_lapack(n, p, rank, dtype, data, seed):
    spectrum = st.lists(AWKWARD, max_size=min(n - 1, p) - 1)
    members = data.draw(st.lists(st.tuples(UNITS, spectrum), min_size=1, max_size=5))
    x = np.stack([unit * with_spectrum(n, p, [1.0, *rest], seed) for unit, rest in members])
    for fit, member in zip(jb.pca(x, rank, dtype=dtype), x, strict=True):
        assert_is_svd(fit, transformed(member), tol=TOLERANCE[dtype])


@pytest.mark.parametrize(
    ("shape", "center", "scale", "weighted"),
    [
        ((7, 12, 5), True, False, False),
        ((7, 12, 5), "both", True, True),
        ((7, 5, 12), "grand", True, False),
        ((7, 5, 12), "rows", False, True),
        ((7, 12, 5), False, True, False),
        ((2, 600, 530), True, False, True),
    ],
)
def test_a_stack_equals_its_members(shape, center, scale, weighted):
    x = noisy(*shape) + 1e4 * (center is True)
    weights = np.arange(shape[0] * shape[1]).reshape(shape[:2]) % 9 if weighted else [None] * len(x)
    fits = jb.pca(x, 3, center, scale, row_weights=weights if weighted else None)
    assert len(fits) == len(x)
    for i, member in enumerate(x):
        alone = jb.pca(member, 3, center, scale, row_weights=weights[i])
        for name in ("singular_values", "eigenvalues", "explained", "scores", "loadings", "loss"):
            assert_allclose(getattr(fits[i], name), getattr(alone, name), rtol=1e-9, atol=1e-9)
            assert_allclose(getattr(fits, name)[i], getattr(alone, name), rtol=1e-9, atol=1e-9)
        assert_allclose(fits.reconstruct()[i], alone.reconstruct(), atol=1e-8)
        assert_allclose(fits.markers()[1][i], alone.markers()[1], atol=1e-8)
        assert_allclose(fits.quality.row_cos2[i], alone.quality.row_cos2, atol=1e-8)


def test_only_the_members_that_need_it_take_the_exact_route():
    x = noisy(3000, 12, 5)
    x[5], x[2900] = with_spectrum(12, 5, [2, 2, 1]), with_spectrum(12, 5, [1, 1e-8, 1e-9])
    fits = jb.pca(x, 3)
    assert np.flatnonzero(fits.spectrum.route == "exact").tolist() == [5, 2900]
    expected = np.linalg.svd(x - x.mean(axis=1, keepdims=True), compute_uv=False)[:, :3]
    assert_allclose(fits.singular_values, expected, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize(
    "values",
    [[9, 4, 1, 0.1], [9, 9, 4, 1], [9, 4, 4, 1], np.linspace(1, 0.5, 64), 0.5 ** np.arange(64)],
    ids=["separated", "repeated first", "repeated second", "flat", "falling"],
)
def test_stopping_the_reduction_early_misses_no_axis(values):
    x = np.stack([with_spectrum(80, 64, values, seed) for seed in range(8)])
    for fit, member in zip(jb.pca(x), x, strict=True):
        assert_is_svd(fit, transformed(member))


def test_rank_deficient_members_stay_on_the_fast_route():
    fits = jb.pca(np.stack([with_spectrum(12, 5, [3, 2, 1], seed) for seed in range(200)]), 3)
    assert (fits.spectrum.route == "gram").all()


def test_new_rows_and_columns_for_each_member():
    x = noisy(7, 12, 5)
    fits = jb.pca(x, 3)
    assert_allclose(fits.project(x), fits.scores, atol=1e-10)
    assert_allclose(fits.project(x[0])[3], fits[3].project(x[0]), atol=1e-10)
    assert_allclose(fits.project_columns(x), fits.loadings, atol=1e-10)
    with pytest.raises(jb.InputError, match="stack of 2, but the fit is of a stack of 7"):
        fits.project(x[:2])


def test_indexing():
    fits = jb.pca(noisy(7, 12, 5), 3)
    assert_allclose(fits[-1].scores, fits.scores[6])
    assert_allclose(fits[2:5].loadings, fits.loadings[2:5])
    assert_allclose(fits[fits.loss > 20].loss, fits.loss[fits.loss > 20])
    assert fits.to_frame("columns").loc[(3, 4), "PC2"] == fits.loadings[3, 4, 1]
    with pytest.raises(IndexError):
        fits[7]
    with pytest.raises(TypeError, match="one table"):
        fits[0][0]


def test_bad_members_are_named():
    x = noisy(7, 12, 5)
    x[4] = 0.1
    with pytest.warns(jb.DataWarning, match="Nothing varies in table 4"):
        fits = jb.pca(x, 3)
    assert not fits.markers()[0][4].any()
    assert_is_svd(fits[5], transformed(x[5]))
    x[6, 2, 1] = np.inf
    with pytest.raises(jb.InputError, match="table 6 of the stack, row 2, column 1 is inf"):
        jb.pca(x, 3)
