"""What only a real card can show. These tests are skipped without one."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jbiplot as jb
from jbiplot.engine import blocks
from oracle import assert_is_svd, noisy, transformed

pytestmark = pytest.mark.skipif(jax.default_backend() != "gpu", reason="needs a GPU")
X = noisy(70_001, 60)


def as_jax(x):
    with jax.enable_x64(True):
        return jax.device_put(x)


def as_torch(x):
    return pytest.importorskip("torch").from_numpy(x).cuda()


def as_cupy(x):
    return pytest.importorskip("cupy").asarray(x)


@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, pd.DataFrame])
def test_a_table_that_travels_in_pieces_gives_lapacks_fit(wrap):
    assert_is_svd(jb.pca(wrap(X)), transformed(X))
    assert_is_svd(jb.pca(wrap(X.T)), transformed(X.T))


@pytest.mark.parametrize("wrap", [as_jax, as_torch, as_cupy])
def test_an_array_on_the_card_is_not_sent_again(wrap, monkeypatch):
    monkeypatch.delattr(blocks, "upload")
    assert_is_svd(jb.pca(wrap(X)), transformed(X))
    stack = X[:70_000].reshape(700, 100, 60)
    assert_is_svd(jb.pca(wrap(stack))[-1], transformed(stack[-1]))


def test_a_stack_that_fills_only_part_of_its_block():
    x = noisy(5001, 100, 20)
    expected = np.linalg.svd(x - x.mean(axis=1, keepdims=True), compute_uv=False)
    assert_allclose(jb.pca(x).singular_values, expected[:, :2], rtol=1e-11)


def test_float32_products_keep_all_their_digits():
    """A card's default products would be off by 3e-4."""
    fit, exact = jb.pca(X, dtype="float32"), np.linalg.svd(transformed(X), compute_uv=False)
    assert_allclose(fit.singular_values, exact[:2], rtol=3e-6)


def test_a_seed_gives_the_cpus_resamples():
    fit = jb.pca(X[:3000, :12])
    here, there = (jb.bootstrap(fit, 5000, device=x) for x in ("gpu", "cpu"))
    assert_allclose(here.column_markers, there.column_markers, atol=1e-9)
