"""Every replicate is the plain fit of its rows, on every route."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import orthogonal_procrustes

import jbiplot as jb
from jbiplot.engine.resample import Resampler, WeightedResampler
from jbiplot.inference.resampling import refitters
from oracle import noisy, transformed


def draws(count, n, seed=0):
    return np.random.default_rng(seed).integers(0, n, (count, n))


def assert_replicates_are_svds(x, indices, rank=2, center=True, scale=False, w=None, tol=1e-9):
    codes = np.arange(len(x)) % 2
    fit = jb.pca(x, rank, center, scale, row_weights=w)
    boot = jb.bootstrap(fit, indices=indices, groups=codes)
    target = fit.markers()[1]
    for r, rows in enumerate(indices):
        own = np.ones(len(rows)) if w is None else w[rows]
        z = transformed(x[rows], center, scale, own)
        _, s, vt = np.linalg.svd(np.sqrt(own)[:, None] * z, full_matrices=False)
        root = np.sqrt(own.sum() * (1 - 1 / np.count_nonzero(own)))
        markers = vt[:rank].T * s[:rank] / root
        turn = orthogonal_procrustes(markers, target)[0]
        assert_allclose(boot.singular_values[r], s[:rank], rtol=tol)
        assert_allclose(boot.explained[r], s[:rank] ** 2 / (s @ s), rtol=tol)
        assert_allclose(boot.column_markers[r], markers @ turn, atol=tol * s[0] / root)
        member = own * (codes[rows] == np.arange(2)[:, None])
        means = member @ z @ vt[:rank].T / member.sum(axis=1)[:, None] * root / s[:rank]
        assert_allclose(boot.group_markers[r], means @ turn, atol=100 * tol)
    return boot


@pytest.fixture
def routes(monkeypatch):
    """The routes taken, with "alone" for resamples that needed a fit of their own."""
    taken = set()

    def watch(owner, name, label):
        method = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda self, *args: (taken.add(label(self)), method(self, *args))[1]
        )

    watch(Resampler, "run", lambda x: x.route + " in scores" * (x.basis is not None))
    watch(WeightedResampler, "run", lambda _: "weighted")
    watch(refitters.Stacked, "fit_some", lambda _: "alone")
    return taken


@pytest.mark.parametrize(
    ("shape", "center", "scale", "weighted"),
    [
        ((24, 5), True, True, True),
        ((24, 5), "grand", False, True),
        ((24, 5), "rows", True, False),
        ((18, 40), False, True, False),
        ((18, 40), "both", False, True),
    ],
)
def test_replicates_equal_lapack(shape, center, scale, weighted):
    x, n = noisy(*shape), shape[0]
    w = np.random.default_rng(0).uniform(0.2, 3, n) if weighted else None
    assert_replicates_are_svds(x, draws(5, n), 2, center, scale, w)


@pytest.mark.parametrize(
    ("shape", "options", "route"),
    [
        ((60, 7), {"rank": 3}, "products"),
        ((400, 130), {}, "iteration"),
        ((400, 130), {"scale": True, "center": "both"}, "iteration"),
        ((400, 140), {"rank": 4}, "each"),
        ((30, 900), {}, "products in scores"),
        ((150, 400), {"rank": 1, "center": False}, "iteration in scores"),
    ],
)
def test_each_route_equals_lapack(shape, options, route, monkeypatch):
    taken, run = [], Resampler.run

    def watched(self, batches):
        found = run(self, batches)
        taken.append(self.route + " in scores" * (self.basis is not None))
        assert all(fits.certified.all() for fits in found)
        return found

    monkeypatch.setattr(Resampler, "run", watched)
    assert_replicates_are_svds(noisy(*shape), draws(10, shape[0]), **options)
    assert set(taken) == {route}


def test_a_flat_spectrum_with_weights_and_scales_is_fitted_one_by_one(routes):
    x, w = np.random.default_rng(0).standard_normal((400, 140)), np.minimum(np.arange(400) % 9, 2)
    assert_replicates_are_svds(x, draws(5, 400), center="both", scale=True, w=w / 2)
    assert routes == {"each"}


def test_large_offsets_and_a_dropped_outlier_cost_no_digits(routes):
    x, indices = noisy(24, 5) + 1e9, draws(8, 24)
    x[3] += 1e7
    assert {3 in rows for rows in indices} == {True, False}
    assert_replicates_are_svds(x, indices, tol=1e-7)
    assert routes == {"products", "alone"}


def test_a_wide_table_with_repeated_rows_and_an_outlier():
    x = noisy(18, 40)
    x[1], x[2] = x[0], 1e6 * x[2]
    assert_replicates_are_svds(x, draws(8, 18), tol=1e-7)


def test_a_flat_spectrum_is_exact():
    x = np.random.default_rng(0).standard_normal((400, 130))
    assert_replicates_are_svds(x, draws(3, 400), tol=1e-7)


def test_an_axis_hidden_outside_the_leading_ones_is_found():
    x = np.zeros((400, 130))
    x[:399, :129] = noisy(399, 129) + 3 * np.random.default_rng(1).standard_normal((399, 129))
    x[399, 129] = 40
    indices = draws(10, 400)
    indices[:, :150] = 399
    found = jb.bootstrap(jb.pca(x, center=False), indices=indices).singular_values
    assert_allclose(found, np.linalg.svd(x[indices], compute_uv=False)[:, :2], rtol=1e-10)


@pytest.mark.parametrize("layout", ["frame", "float32", "dtype"])
def test_other_inputs_and_precisions(layout):
    import pandas as pd

    x, indices = noisy(24, 5).astype(np.float32), draws(5, 24)
    expected = jb.bootstrap(jb.pca(x.astype(float)), indices=indices).column_markers
    data = pd.DataFrame(x.astype(float)) if layout == "frame" else x
    dtype = "float32" if layout == "dtype" else None
    found = jb.bootstrap(jb.pca(data, dtype=dtype), indices=indices, dtype=dtype).column_markers
    assert_allclose(found, expected, atol=2e-4 if dtype else 1e-11)


def gappy(n, p, share=0.1, seed=0):
    x, rng = noisy(n, p, seed=seed), np.random.default_rng(seed)
    gaps = rng.random(x.shape) < share
    gaps[gaps.sum(axis=1) > p - 4] = False
    return np.where(gaps, np.nan, x)


RNG = np.random.default_rng(5)


@pytest.mark.parametrize(
    ("options", "route"),
    [
        ({}, "weighted"),
        ({"penalty": 0}, "weighted"),
        ({"scale": True, "weights": RNG.uniform(1, 2, (90, 12))}, "weighted"),
        ({"row_weights": RNG.uniform(0.5, 2, 90), "center": False}, "weighted"),
        ({"center": "both"}, "alone"),
    ],
)
def test_incomplete_replicates_equal_their_own_fits(options, route, routes, monkeypatch):
    monkeypatch.setattr(refitters, "_FEW_SEARCHES", 0)
    x, indices, codes = gappy(90, 12), draws(6, 90), np.arange(90) % 3
    options = {"rank": 3} | options
    x += 0 if options.get("center", True) else 5
    fit = jb.pca(x, **options)
    boot = jb.bootstrap(fit, indices=indices, groups=codes)
    assert route in routes
    own = {name: v[indices] if np.ndim(v) else v for name, v in options.items()}
    fits = jb.pca(x[indices], **own)
    assert_allclose(boot.singular_values, fits.singular_values, rtol=1e-7)
    assert_allclose(boot.explained, fits.explained, rtol=1e-7)
    for r, member in enumerate(fits):
        rows, columns = member.markers()
        turn = orthogonal_procrustes(columns, fit.markers()[1])[0]
        assert_allclose(boot.column_markers[r], columns @ turn, atol=1e-6)
        w = (codes[indices[r]] == 1) * (1 if member.row_weights is None else member.row_weights)
        assert_allclose(boot.group_markers[r, 1], w @ rows @ turn / w.sum(), atol=1e-6)


def test_a_hard_table_s_replicates_are_searched_from_further_starts(routes, monkeypatch):
    monkeypatch.setattr(refitters, "_FEW_SEARCHES", 0)
    x = jb.datasets.airquality().to_numpy()
    indices, fit = draws(60, len(x)), jb.pca(x, scale=True)
    assert fit.weighting.starts > 1
    found = jb.bootstrap(fit, indices=indices).singular_values
    assert "weighted" in routes
    assert_allclose(found, jb.pca(x[indices], scale=True).singular_values, rtol=1e-6)


def test_robust_replicates_find_their_own_weights():
    x, indices = noisy(90, 12), draws(3, 90)
    x[5, 2] = 300
    boot = jb.bootstrap(jb.pca(x, robust=True), indices=indices)
    expected = [jb.pca(x[rows], robust=True).singular_values for rows in indices]
    assert_allclose(boot.singular_values, expected, rtol=2e-3)


def test_resamples_do_not_depend_on_batches_or_their_number(monkeypatch):
    fit = jb.pca(noisy(24, 5))
    many = jb.bootstrap(fit, 1500, seed=4).singular_values
    monkeypatch.setattr(Resampler, "_batch_size", lambda *_: 8)
    assert_allclose(jb.bootstrap(fit, 30, seed=4).singular_values, many[:30], rtol=1e-12)
    assert abs(jb.bootstrap(fit, 30, seed=5).singular_values - many[:30]).min() > 0


def test_a_column_that_turns_constant_is_left_out_and_counted():
    x, indices = noisy(24, 5), draws(40, 24)
    x[:, 2] = np.where(np.arange(24) == 7, 0.7, 0.1)
    fit, lost = jb.pca(x, scale=True), ~(indices == 7).any(axis=1)
    with pytest.warns(jb.DataWarning, match=f"In {lost.sum()} of 40 replicates a column turned"):
        boot = jb.bootstrap(fit, indices=indices)
    assert boot.degenerate["constant_column"] == lost.sum() > 0
    assert_allclose(boot.column_markers[lost, 2], 0, atol=1e-13)
    z = transformed(np.delete(x, 2, axis=1)[indices[lost][0]], scale=True)
    assert_allclose(boot.singular_values[lost][0], np.linalg.svd(z)[1][:2], rtol=1e-10)


def test_a_resample_of_one_or_two_rows_loses_its_axes():
    x, indices = noisy(24, 5), draws(9, 24)
    indices[0], indices[1] = 3, np.arange(24) % 2
    boot = jb.bootstrap(jb.pca(x), indices=indices)
    expected = [[0, 0], [np.linalg.norm(x[0] - x[1]) * np.sqrt(6), 0]]
    assert_allclose(boot.singular_values[:2], expected, rtol=1e-12)
    assert boot.degenerate["lost_axis"] == 2
    assert "In 2 of 9 replicates the rows drawn span fewer axes" in boot.summary()
    assert np.isfinite(boot.column_regions().matrix).all()


def test_a_vanished_group_is_counted_and_leaves_the_others_alone():
    indices, groups = draws(40, 24), np.where(np.arange(24) < 2, "rare", "usual")
    boot = jb.bootstrap(jb.pca(noisy(24, 5)), indices=indices, groups=groups)
    gone = (indices >= 2).all(axis=1)
    assert boot.degenerate["vanished_group"] == gone.sum() > 0
    assert_array_equal(np.isnan(boot.group_markers[:, :, 0]), np.c_[gone, 0 * gone])
    assert_array_equal(np.isnan(boot.group_regions().radius), [True, False])


def test_a_resample_that_cannot_be_fitted_is_nan_counted_and_named():
    x, indices = gappy(90, 12), draws(6, 90)
    x[20:, 4] = np.nan
    indices[2] = 20 + indices[2] % 70
    with pytest.warns(jb.DataWarning, match="In 1 of 6 replicates no fit exists.*column 4"):
        boot = jb.bootstrap(jb.pca(x, 3), indices=indices)
    assert_array_equal(np.flatnonzero(boot.failed), [2])
    assert_array_equal(np.isnan(boot.column_markers).any(axis=(1, 2)), boot.failed)
    assert np.isfinite([*boot.interval("loadings")]).all()
    assert np.isfinite(boot.column_regions().radius).all()
    with warnings.catch_warnings(), pytest.raises(jb.InputError, match="6 of 6 resamples"):
        jb.bootstrap(jb.pca(x, 3), indices=20 + indices % 70)


def test_strong_rank_one_replicates_are_aligned():
    rng = np.random.default_rng(0)
    x = np.outer(rng.standard_normal(24), [1, -1, 1, -1, 1]) + 0.01 * rng.standard_normal((24, 5))
    fit = jb.pca(x, 1)
    markers = jb.bootstrap(fit, 200).column_markers
    assert (np.sign(markers) == np.sign(fit.loadings)).all()


def test_the_partial_bootstrap_projects_columns_on_the_fit_s_scores():
    x, indices = noisy(24, 5), draws(4, 24)
    fit = jb.pca(x, scale=True)
    boot = jb.bootstrap(fit, indices=indices, partial=True)
    for rows, markers in zip(indices, boot.column_markers, strict=True):
        assert_allclose(markers, np.corrcoef(x[rows].T, fit.scores[rows].T)[:5, 5:], atol=1e-12)
    assert "axes are held fixed" in boot.summary()


def test_the_partial_bootstrap_of_all_rows_once_gives_an_incomplete_fit_back():
    fit = jb.pca(gappy(90, 12), 3)
    boot = jb.bootstrap(fit, indices=[np.arange(90)] * 2, partial=True)
    assert_allclose(boot.column_markers[0], fit.markers()[1], atol=1e-6)
