"""Adaptive fits, and the choice of rank."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles

import jbiplot as jb


def planar(n, p, seed=0, rank=2, noise=0.3):
    rng = np.random.default_rng(seed)
    scores = rng.standard_normal((n, rank)) * np.linspace(3, 2, rank)
    return scores @ rng.standard_normal((rank, p)) + noise * rng.standard_normal((n, p)) + 10


def degrees_between(fit, other):
    return np.degrees(subspace_angles(fit.loadings, other.loadings).max())


@pytest.mark.parametrize(
    ("shape", "scale", "size"),
    [
        ((120, 12), False, 1e6),
        ((120, 12), True, 15),
        ((120, 12), True, 1e6),
        ((30, 120), False, 15),
        ((9000, 40), False, 1e6),
    ],
)
def test_gross_errors_do_not_bend_the_plane(shape, scale, size):
    x, rng = planar(*shape), np.random.default_rng(1)
    bad = rng.random(shape) < 0.05
    spoilt = x + bad * size * rng.choice([-1, 1], shape) * rng.uniform(1, 3, shape)
    clean, fit = jb.pca(x, scale=scale), jb.pca(spoilt, scale=scale, robust=True)
    assert degrees_between(fit, clean) < 2
    assert_allclose(fit.eigenvalues, clean.eigenvalues, rtol=0.15)
    flagged = fit.robust_weights < 0.5
    assert flagged[bad].mean() > 0.97
    assert flagged[~bad].mean() < 0.02


def test_a_cluster_of_outlying_rows_is_found_and_shown(tmp_path):
    x = planar(120, 12)
    clean = jb.pca(x[12:])
    x[:12] += 8 * np.resize([1, -1], 12)
    x[50, 3], x[60, 4] = 500, np.nan
    fit = jb.pca(x, robust=True)
    assert degrees_between(jb.pca(x), clean) > 20
    assert degrees_between(fit, clean) < 1
    listed = fit.downweighted()
    assert listed.row[listed.column.isna()].tolist() == list(range(12))
    assert ((listed.row == 50) & (listed.column == 3)).any()
    assert "Least trusted cells: (50, 3)" in fit.summary()
    display = fit.plot()
    assert_allclose(display.artists["points"][1].get_offsets(), display.row_markers[:12])
    assert fit.plot_weights().ax.images[0].get_array()[50, 3] < 1e-6
    fit.save(tmp_path / "fit")
    assert jb.load(tmp_path / "fit").to_dict() == fit.to_dict()


def test_clean_data_is_left_nearly_alone():
    x = planar(120, 12)
    fit = jb.pca(x, robust=True)
    assert degrees_between(fit, jb.pca(x)) < 0.1
    assert (fit.robust_weights == 1).mean() > 0.98
    with pytest.raises(jb.InputError, match="robust=True"):
        jb.pca(x).downweighted()


def test_a_robust_fit_is_the_weighted_fit_of_its_own_weights():
    x, given = planar(120, 12), np.random.default_rng(0).uniform(1, 2, (120, 12))
    x[::9, ::5] += 40
    fit = jb.pca(x, weights=given, robust=True)
    again = jb.pca(x, weights=given * fit.robust_weights, row_weights=fit.robust_row_weights)
    assert_allclose(again.scores, fit.scores, atol=1e-5)
    assert_allclose(again.loss, fit.loss, rtol=1e-7)


@pytest.mark.parametrize("rank", [0, 3])
def test_cross_validation_finds_the_rank(rank):
    x = planar(120, 12, rank=rank, noise=1)
    x[np.random.default_rng(0).random(x.shape) < 0.1] = np.nan
    choice = jb.choose_rank(x, 4)
    assert choice.rank == rank
    assert_allclose(choice.errors[0], np.nanvar(x, axis=0).mean(), rtol=0.05)
    assert_allclose(choice.plot().ax.lines[0].get_ydata(), choice.errors)
    assert "chosen" in repr(choice).splitlines()[rank + 1]


def test_held_out_errors_are_those_of_ordinary_fits():
    x = planar(120, 12, noise=1)
    dealt = np.random.default_rng(4).permuted(np.resize(np.arange(10), x.shape), axis=1) == 6
    filled = jb.pca(np.where(dealt, np.nan, x), 2).impute()
    assert_allclose(
        jb.choose_rank(x, 2, seed=4).fold_errors[2, 6],
        np.square(filled - x)[dealt].mean(),
        rtol=2e-3,
    )


def test_cross_validation_of_a_large_weighted_table():
    x = planar(9000, 40)
    assert (
        jb.choose_rank(x, 3, weights=np.random.default_rng(0).uniform(1, 2, x.shape), folds=2).rank
        == 2
    )


def test_rows_without_weight_have_no_say():
    x = planar(120, 12)
    x[::7, ::5] += 20
    x[:70] *= 30
    fit, alone = (
        jb.pca(x, row_weights=np.arange(120) >= 70, robust=True),
        jb.pca(x[70:], robust=True),
    )
    assert_allclose(fit.scores[70:], alone.scores, atol=1e-4)
