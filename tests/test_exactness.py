"""Properties of one table's fit against LAPACK. Shapes come from short lists to limit compiling."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jbiplot as jb
from oracle import CENTERS, assert_is_svd, noisy, transformed, with_spectrum

SEEDS = st.integers(0, 2**32 - 1)
AWKWARD = st.sampled_from([1.0, 1 - 1e-13, 1 - 1e-7, 0.5, 1e-2, 1e-5, 1e-9, 1e-14, 0.0])
UNITS = st.integers(-100, 100).map(lambda power: 10.0**power)
TOLERANCE = {"float64": 1e-11, "float32": 3e-5}


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(("rows", "p", "rank"), [((2, 9), 1, 1), ((6, 700), 5, 3), ((4, 4), 9, 3)])
@given(data=st.data(), unit=UNITS, seed=SEEDS)
def test_tied_tiny_and_zero_values_in_any_unit(rows, p, rank, dtype, data, unit, seed):
    n = data.draw(st.integers(*rows))
    rest = data.draw(st.lists(AWKWARD, max_size=min(n - 1, p) - 1))
    x = unit * with_spectrum(n, p, [1.0, *rest], seed)
    assert_is_svd(jb.pca(x, rank, dtype=dtype), transformed(x), tol=TOLERANCE[dtype])


@pytest.mark.parametrize("shape", [(40, 5), (5, 40)])
@settings(max_examples=40)
@given(center=st.sampled_from(CENTERS), scale=st.booleans(), weighted=st.booleans(), seed=SEEDS)
def test_every_centring_with_scales_and_weights(shape, center, scale, weighted, seed):
    x, weights = noisy(*shape, seed=seed), None
    if weighted:
        weights = np.random.default_rng(seed).lognormal(0, 2, len(x))
        weights[seed % len(x)] = 0
    fit = jb.pca(x, 2, center, scale, row_weights=weights)
    z = transformed(x, center, scale, weights)
    assert_is_svd(fit, z, weights)
    assert_allclose(fit.rows.squares, (z * z).sum(axis=1), rtol=1e-10)
    assert_allclose(fit.project(x), fit.scores, atol=1e-9)
    assert_allclose(fit.project_columns(x), fit.loadings, atol=1e-9)


@pytest.mark.parametrize("dtype", TOLERANCE)
@given(units=st.lists(UNITS, min_size=5, max_size=5), seed=SEEDS)
def test_scaling_removes_each_columns_unit(dtype, units, seed):
    x = noisy(40, 5, seed=seed)
    fit = jb.pca(x * units, 3, scale=True, dtype=dtype)
    assert_is_svd(fit, transformed(x, scale=True), tol=TOLERANCE[dtype])


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(("stored", "offset"), [(np.float64, 1e9), (np.float32, 3e4)])
@settings(max_examples=10)
@given(n=st.integers(6, 3000), seed=SEEDS)
def test_large_offsets_cost_only_the_datas_own_precision(dtype, stored, offset, n, seed):
    x = (noisy(n, 5, seed=seed) + offset).astype(stored)
    fit = jb.pca(x, 3, dtype=dtype)
    expected = np.linalg.svd(transformed(x), compute_uv=False)[:3]
    assert_allclose(fit.singular_values, expected, atol=TOLERANCE[dtype] * expected[0])


@pytest.mark.parametrize("shape", [(2, 1), (2, 2), (3, 2), (2, 3), (40, 5)])
def test_full_rank_reconstructs_the_table(shape):
    x = noisy(*shape)
    fit = jb.pca(x, rank=99)
    assert fit.rank == min(shape[0] - 1, shape[1])
    assert f"lowered from 99 to {fit.rank}" in fit.summary()
    assert_allclose(fit.reconstruct(), x, atol=1e-12)


@pytest.mark.parametrize("center", CENTERS)
def test_reconstruction_is_in_the_datas_units(center):
    x = noisy(40, 5) * [1, 10, 100, 1000, 0.1]
    assert_allclose(jb.pca(x, 5, center, scale=True).reconstruct(), x, atol=1e-9)


SPECTRA = {
    "separated": ([9, 5, 3, 1, 0.5], "krylov"),
    "repeated": ([9, 9, 9, 1, 0.5], "krylov"),
    "graded": ([1, 1e-5, 1e-10, 1e-11], "krylov"),
    "deficient": ([3], "krylov"),
    "flat": (np.linspace(1, 0.9, 600), "gram"),
}


@pytest.mark.parametrize(
    ("shape", "spectrum"),
    [*(((1100, 800), x) for x in SPECTRA), ((800, 1100), "graded"), ((800, 1100), "flat")],
)
def test_large_tables(shape, spectrum):
    values, route = SPECTRA[spectrum]
    x = with_spectrum(*shape, values)
    fit = jb.pca(x, 3)
    assert fit.spectrum.route == route
    assert_is_svd(fit, transformed(x))


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_large_table_with_every_option(dtype):
    x, weights = noisy(1100, 1300), np.random.default_rng(0).uniform(0, 2, 1100)
    fit = jb.pca(x, 3, "both", True, row_weights=weights, dtype=dtype)
    assert fit.spectrum.route == "krylov"
    assert_is_svd(fit, transformed(x, "both", True, weights), weights, TOLERANCE[dtype])


def test_pure_noise_gets_its_exact_axes_on_every_run():
    x = np.random.default_rng(1).standard_normal((100, 5000))
    fit = jb.pca(x)
    assert_is_svd(fit, transformed(x))
    assert np.array_equal(fit.loadings, jb.pca(x).loadings)


def test_a_value_that_squaring_hides_takes_the_exact_route():
    fit = jb.pca(with_spectrum(50_000, 5, [1, 1e-9, 1e-11]), 3)
    assert fit.spectrum.route == "exact"
    assert_allclose(fit.singular_values, [1, 1e-9, 1e-11], rtol=1e-4)


def test_a_tiny_loss_keeps_its_digits():
    x = with_spectrum(40, 5, [2, 1, 1e-9])
    assert_allclose([jb.pca(x).loss, *jb.pca(x[None]).loss], 1e-18, rtol=1e-5)


def test_an_outlying_first_row_does_not_spoil_the_mean():
    x = noisy(50_000, 5)
    x[:: len(x) // 16] += 1e7
    assert_is_svd(jb.pca(x, 3), transformed(x))


def test_millions_of_float32_rows_have_their_mean():
    """A float32 sum of these would start to round after 84,000 rows."""
    x = np.full((3_000_000, 2), 201, np.float32)
    x[::2, 1] = 99
    fit = jb.pca(x, 1)
    assert fit.transform.offset[0] == 201
    assert_allclose(fit.transform.offset[1], 150, rtol=1e-14)


@given(seed=SEEDS)
def test_signs_ignore_row_order_and_route(seed):
    # Two scaled columns have loadings of equal size, so only the tie-break fixes their signs.
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((30, 2))
    loadings = jb.pca(x, scale=True).loadings
    assert (loadings[0] > 0).all()
    assert_allclose(jb.pca(rng.permutation(x), scale=True).loadings, loadings, atol=1e-9)
    assert_allclose(jb.pca(x[None], scale=True).loadings[0], loadings, atol=1e-9)
