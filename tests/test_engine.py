"""The executor: layouts, compilation, memory, progress and interruption."""

import os
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import jbiplot as jb
from jbiplot.engine import Runtime, blocks, host, progress, routes, single, transfers
from jbiplot.tables.arrays import OnDevice
from oracle import assert_is_svd, noisy, transformed


def shifted(x, skip):
    """A copy of x that starts `skip` cells after an alignment boundary."""
    copy = blocks.aligned_empty((x.size + skip,), x.dtype)[skip:].reshape(x.shape)
    copy[:] = x
    return copy


LAYOUTS = {
    "aligned": lambda x: shifted(x, 0),
    "off by 3": lambda x: shifted(x, 3),
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "big-endian": lambda x: x.astype(">f8"),
    "float32": lambda x: shifted(x.astype(np.float32), 5),
    "int16": lambda x: x.astype(np.int16),
    "jax": lambda x: jnp.asarray(x.astype(np.float32)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(70_001, 7), (7, 70_001)])
def test_every_layout_gives_the_same_fit_and_is_left_unchanged(shape, layout):
    x = np.round(10 * noisy(*shape))
    data = LAYOUTS[layout](x)
    assert_is_svd(jb.pca(data), transformed(x))
    assert np.array_equal(data, x)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="an accelerator has several sizes")
def test_no_compilation_when_only_the_length_changes(compilations, compiled):
    jb.pca(noisy(50, 7))
    jb.pca(noisy(4, 12, 5))
    assert compilations
    compilations.clear()
    for n in (8, 51, 1000, 200_000):
        jb.pca(noisy(n, 7))
    for count in (1, 5, 20_000):
        jb.pca(noisy(count, 12, 5))
    assert not compilations


@pytest.mark.parametrize(
    "wrap",
    [
        np.asarray,
        lambda x: x.astype(np.float32),
        np.transpose,
        pd.DataFrame,
        lambda x: pd.DataFrame({j: x[:, j].copy() for j in range(x.shape[1])}, copy=False),
        pl.DataFrame,
    ],
    ids=["array", "float32", "wide", "pandas", "pandas by column", "polars"],
)
def test_a_large_table_is_never_copied(wrap):
    x = np.random.default_rng(0).random((300_000, 100)) * np.linspace(3, 1, 100) ** 4
    data = wrap(x)
    tracemalloc.start()
    fit = jb.pca(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Each core reserves one block's buffer, and touches only the part that it needs.
    reserved = min(os.cpu_count(), 115) * blocks.CPU_BLOCK_BYTES
    assert peak < x.nbytes / 8 + reserved
    assert fit.check_data().shape == data.shape


@pytest.mark.parametrize("resident", [False, True])
@pytest.mark.parametrize("shape", [(3000, 7), (7, 3000), (300, 12, 5)])
def test_the_accelerator_plan_gives_the_same_fit(shape, resident, monkeypatch, compiled):
    monkeypatch.setattr(Runtime, "on_cpu", False)
    monkeypatch.setattr(blocks, "DEVICE_BLOCK_BYTES", 2**16)
    monkeypatch.setattr(transfers, "PIECE_BYTES", 2**13)
    x = noisy(*shape).astype(np.float32)
    fit = jb.pca(OnDevice(jnp.asarray(x)) if resident else x)
    assert_is_svd(fit[-1] if fit.is_stack else fit, transformed(x[-1] if fit.is_stack else x))


@pytest.mark.parametrize("workers", [1, 5])
def test_any_number_of_cores(workers, monkeypatch):
    monkeypatch.setattr(Runtime, "workers", workers)
    x = noisy(70_001, 7)
    assert_is_svd(jb.pca(x), transformed(x))


@pytest.mark.parametrize("shape", [(900, 20), (20, 900), (90, 40)])
def test_numpy_takes_passes_tile_by_tile(shape, monkeypatch):
    monkeypatch.setattr(host, "MOST_CELLS", 1)
    monkeypatch.setattr(host, "_TILE_BYTES", 2**12)
    x, w = noisy(*shape) + 1e6, np.arange(shape[0]) % 3
    fit = jb.pca(x, 3, "both", True, row_weights=w)
    assert_is_svd(fit, transformed(x, "both", True, w), w, tol=1e-8)
    z, y = (a - a.mean(axis=0) for a in (x[:, 1:], x[:, 0]))
    z /= z.std(axis=0)
    hat = 1 / len(z) + z @ np.linalg.solve(z.T @ z + 3 * np.eye(z.shape[1]), z.T)
    expected = np.mean(((y - hat @ y) / (1 - hat.diagonal())) ** 2)
    assert_allclose(jb.ridge(x[:, 1:], x[:, 0], [3]).loo, [expected], rtol=1e-7)


@pytest.mark.parametrize("strength", [0, 2])
def test_a_float32_gram_matrix_is_refined_to_lapacks_axes(strength, monkeypatch):
    monkeypatch.setattr(routes, "_is_long_gram", lambda *_: True)
    monkeypatch.setattr(routes, "starts_with_gram", lambda *_: True)
    monkeypatch.setattr(single, "starts_with_gram", lambda *_: False)
    monkeypatch.delattr(routes, "_from_gram")
    x = np.random.default_rng(0).standard_normal((3000, 90))
    x += strength * x[:, :1] + 50
    assert_is_svd(jb.pca(x), transformed(x))


def test_calls_from_several_threads():
    tables = [noisy(20_000, 7, seed=seed) for seed in range(6)]
    with ThreadPoolExecutor(6) as pool:
        for fit, x in zip(pool.map(jb.pca, tables), tables, strict=True):
            assert_is_svd(fit, transformed(x))


def test_the_callers_jax_settings_are_neither_used_nor_changed():
    x = noisy(50, 7)
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        fit = jb.pca(x, scale=True)
    assert_allclose(fit.scores, transformed(x, scale=True) @ fit.loadings, atol=1e-13)
    assert type(fit.scores) is np.ndarray
    assert jnp.ones(1).dtype == np.float32


def test_progress_shows_when_asked_or_on_long_work_at_a_terminal(capsys, monkeypatch):
    x = noisy(50, 7)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    for delay, asked, shown in [
        (99, None, False),
        (0, None, True),
        (0, False, False),
        (99, True, True),
    ]:
        monkeypatch.setattr(progress, "DELAY", delay)
        jb.pca(x, progress=asked)
        assert ("scores" in capsys.readouterr().err) == shown


def test_ctrl_c_stops_every_core_within_a_block(monkeypatch):
    fetch, fetched = blocks.Blocks.fetch, []

    def interrupted(self, start, stop, lane, tile):
        fetched.append(start)
        if lane == 0:
            raise KeyboardInterrupt
        time.sleep(0.05)
        return fetch(self, start, stop, lane, tile)

    x = np.broadcast_to(noisy(1, 12, 5), (5_000_000, 12, 5))
    with monkeypatch.context() as patch:
        patch.setattr(blocks.Blocks, "fetch", interrupted)
        with pytest.raises(KeyboardInterrupt):
            jb.pca(x)
    assert len(fetched) <= 2 * os.cpu_count()
    assert_is_svd(jb.pca(x[:3])[2], transformed(x[0]))


def test_fitting_loads_neither_matplotlib_nor_pandas():
    code = (
        "import sys, jbiplot as jb; jb.pca([[1, 2], [3, 5], [4, 4]]).summary();"
        "assert not {'matplotlib', 'pandas', 'tqdm'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
