"""Files and arrays that are read block by block."""

import os
import pickle
import threading
import time
import tracemalloc

import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jbiplot as jb
from command_line import json_of
from jbiplot.engine import Runtime, blocks
from jbiplot.engine.resample import Segmented, resampler
from jbiplot.inference.resampling import data, schemes
from jbiplot.tables import as_table
from jbiplot.tables.arrays import Chunked, OnDevice
from oracle import Logged, assert_is_svd, noisy, transformed

X = noisy(40_003, 7)
NAMES = list("abcdefg")


def npy(x, folder):
    np.save(folder / "x.npy", x)
    return folder / "x.npy"


def in_zarr(x, folder):
    zarr.create_array(folder / "x.zarr", data=x, chunks=[3000 if n > 100 else 4 for n in x.shape])
    return folder / "x.zarr"


def hdf5(x, folder):
    with h5py.File(folder / "x.h5", "w") as file:
        file.create_dataset("study/x", data=x, chunks=True, compression="gzip")
    return folder / "x.h5"


def parquet(x, folder):
    pd.DataFrame(x).rename(columns=str).to_parquet(folder / "x.parquet", row_group_size=25_000)
    return folder / "x.parquet"


def parquet_parts(x, folder):
    (folder / "x.parquet").mkdir()
    for i, part in enumerate(np.array_split(x, 12)):
        pd.DataFrame(part).rename(columns=str).to_parquet(folder / f"x.parquet/part.{i}.parquet")
    return folder / "x.parquet"


FILES = [npy, in_zarr, hdf5, parquet]
SOURCES = {write.__name__: write for write in [*FILES, parquet_parts]} | {
    "fortran": lambda x, folder: npy(np.asfortranarray(x), folder),
    "memmap": lambda x, folder: np.load(npy(x, folder), mmap_mode="r"),
    "zarr array": lambda x, folder: zarr.open(in_zarr(x, folder)),
    "h5py dataset": lambda x, folder: h5py.File(hdf5(x, folder))["study/x"],
    "dask": lambda x, _: da.from_array(x / 2, ((5, 20_000, len(x) - 20_005), 3)) * 2,
    "dlpack": lambda x, _: OnDevice(x),
}


@pytest.fixture
def large(monkeypatch):
    """Every source counts as too large to copy."""
    for module in data, resampler:
        monkeypatch.setattr(module, "is_large", lambda cells: not isinstance(cells, np.ndarray))


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_exact_fit(kind, tmp_path):
    fit = jb.pca(SOURCES[kind](X, tmp_path), scale=True)
    assert_is_svd(fit, transformed(X, scale=True))
    assert fit.check_data().shape == X.shape


@pytest.mark.parametrize("write", [npy, in_zarr, hdf5])
def test_wide_tables_and_stacks(write, tmp_path):
    wide, stack = X[:20_000].T.copy(), noisy(300, 12, 5)
    for x, folder in (wide, tmp_path / "wide"), (stack, tmp_path / "stack"):
        folder.mkdir()
        fit = jb.pca(write(x, folder))
        assert_is_svd(fit[-1] if fit.is_stack else fit, transformed(x[-1] if fit.is_stack else x))


KEYS = st.one_of(st.slices(30), st.integers(-30, 29), st.lists(st.integers(-30, 29), max_size=9))


@given(rows=KEYS, columns=KEYS, again=st.slices(30))
def test_selections_read_what_numpy_indexes(rows, columns, again):
    x = np.arange(900.0).reshape(30, 30)
    expected, chosen = x[:, columns][rows], Chunked(x).select(rows, columns)
    assert_array_equal(chosen[()], expected)
    if expected.ndim:
        assert_array_equal(chosen[again], expected[again])


def test_scattered_rows_do_not_read_what_lies_between():
    x = Logged(np.arange(4e6).reshape(-1, 40), 1000)
    assert_array_equal(Chunked(x)[[99_999, 3, 5, 3], :][:, 0], [3_999_960, 120, 200, 120])
    assert x.rows_read() == 4


def test_a_fit_makes_two_passes_and_reads_each_chunk_once_in_each():
    x = Logged(noisy(30_000, 130), 7000)
    assert_is_svd(jb.pca(x), transformed(x.cells))
    assert 2 * 30_000 <= x.rows_read() < 2 * 30_000 + 100
    assert all(start % 7000 == 0 for start, _ in x.reads)


def test_reading_runs_ahead_of_the_only_core(monkeypatch):
    monkeypatch.setattr(Runtime, "workers", 1)
    x, second, waited = Logged(X, 2**14), threading.Event(), []
    x.on_read = lambda start: start and second.set()
    padded = blocks.aligned_empty

    def slow_block(*arguments):
        # The executor pads the row weights just before it computes a block.
        if threading.current_thread() is threading.main_thread():
            waited.append(second.wait(5))
        return padded(*arguments)

    monkeypatch.setattr("jbiplot.engine.executor.aligned_empty", slow_block)
    jb.pca(x, row_weights=np.ones(len(X)))
    assert waited
    assert all(waited)


def test_memory_does_not_grow_with_a_source():
    row = np.random.default_rng(0).random((1000, 100))

    class Endless(Logged):
        shape = 1_000_000, 100

        def __getitem__(self, key):
            return row[np.arange(key[0].start, key[0].stop) % 1000]

    tracemalloc.start()
    fit = jb.pca(Endless(row, 5000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6 + min(2**30, 3 * os.cpu_count() * blocks.CPU_BLOCK_BYTES)
    assert_allclose(fit.eigenvalues, jb.pca(row).eigenvalues * 999_000 / 999_999, rtol=1e-9)


def test_gaps_weights_and_ridge_from_a_source(tmp_path):
    rng = np.random.default_rng(1)
    x, weights = noisy(9000, 40), rng.uniform(1, 2, (9000, 40))
    x[rng.random(x.shape) < 0.05] = np.nan
    ours = jb.pca(in_zarr(x, tmp_path), weights=npy(weights, tmp_path))
    assert_allclose(ours.scores, jb.pca(x, weights=weights).scores, atol=1e-9)
    fit = jb.ridge(parquet(X, tmp_path), "3", [0])
    others = np.delete(X, 3, axis=1)
    slopes = np.linalg.lstsq(others - others.mean(axis=0), X[:, 3] - X[:, 3].mean())[0]
    assert_allclose(fit.coef[0], slopes, rtol=1e-10)
    assert_allclose(fit.loo, jb.ridge(others, X[:, 3], [0]).loo, rtol=1e-10)


def test_supplementary_rows_leave_the_source_unread():
    x = Logged(X, 5000)
    fit = jb.pca(x, supplementary_rows=[3, 20_000])
    assert_is_svd(fit, transformed(np.delete(X, [3, 20_000], axis=0)))
    assert max(stop - start for start, stop in x.reads) < len(X) / 2


@pytest.mark.parametrize(("width", "options"), [(7, {}), (7, {"block_length": 9}), (130, {})])
def test_sharing_the_rows_gives_the_same_replicates(width, options, large):
    x = noisy(3000, width)
    groups = np.arange(len(x)) % 3
    ours, theirs = (
        jb.bootstrap(jb.pca(cells, scale=True), 30, groups=groups, **options)
        for cells in (Logged(x, 700), x)
    )
    assert_allclose(ours.singular_values, theirs.singular_values, rtol=1e-10)
    assert_allclose(ours.column_markers, theirs.column_markers, atol=1e-9)
    assert_allclose(ours.draws.means**2, theirs.draws.means**2, atol=1e-8)


def test_resamples_of_a_large_table_are_never_written_out(large):
    x = X[:300]
    indices = np.random.default_rng(0).integers(300, size=(2, 300))
    boot = jb.bootstrap(jb.ridge(Logged(x[:, 1:], 100), x[:, 0], [0, 5]), indices=indices)
    for coef, rows in zip(boot.coef, indices, strict=True):
        assert_allclose(coef, jb.ridge(x[rows, 1:], x[rows, 0], [0, 5]).coef, rtol=1e-9)
    gappy = np.where(np.random.default_rng(1).random(x.shape) < 0.03, np.nan, x)
    boot = jb.bootstrap(jb.pca(Logged(gappy, 100)), indices=indices)
    for values, rows in zip(boot.singular_values, indices, strict=True):
        assert_allclose(values, jb.pca(gappy[rows]).singular_values, rtol=1e-6)
    assert np.isfinite(boot.column_regions().matrix).all()


def test_segments_give_multinomial_counts_whatever_the_batch():
    source, runtime = Segmented(2500, 3), Runtime.choose(X, None, None, False)
    counts = source.on_host(np.arange(400), runtime)
    assert (counts.sum(axis=1) == 2500).all()
    assert abs(counts.var() - 1) < 0.01
    assert abs(counts.mean(axis=0) - 1).max() < 5 / 20
    assert_allclose(counts[:, :1024].sum(axis=1).var(), 1024 * (1 - 1024 / 2500), rtol=0.25)
    assert abs(np.corrcoef(counts[:, :1024].ravel(), counts[:, 1024:2048].ravel())[0, 1]) < 0.01
    with runtime.running():
        assert_array_equal(
            source.by_row(np.array([7, 399]), runtime)[1000:2100].T, counts[[7, 399], 1000:2100]
        )


def test_replicates_of_a_long_table_equal_lapack(large, monkeypatch):
    monkeypatch.setattr(schemes, "_LONG", 1000)
    x = X[:3000]
    boot = jb.bootstrap(jb.pca(Logged(x, 700), scale=True), 5, seed=4, groups=x[:, 0] > 0)
    counts = Segmented(3000, 4).on_host(np.arange(5), Runtime.choose(x, None, None, False))
    for values, own in zip(boot.singular_values, counts, strict=True):
        z = transformed(x.repeat(own, axis=0), scale=True)
        assert_allclose(values, np.linalg.svd(z, compute_uv=False)[:2], rtol=1e-11)


def test_work_that_needs_the_whole_table_is_refused_before_reading(monkeypatch):
    monkeypatch.setattr(Chunked, "most_cells", lambda self: 1000)
    fit = jb.pca(Logged(X, 5000))
    with pytest.raises(jb.InputError, match=r"needs all of .* in memory"):
        jb.permutation_test(fit, 20)


@pytest.mark.parametrize("write", FILES)
def test_a_truncated_file_is_named(write, tmp_path):
    path = write(X, tmp_path)
    victim = next(x for x in sorted(path.rglob("*")) if x.is_file()) if path.is_dir() else path
    os.truncate(victim, victim.stat().st_size // 2)
    with pytest.raises(jb.InputError, match=f"{path.name}.* truncated"):
        jb.pca(path)


def test_a_memory_map_that_shrinks_after_the_fit(tmp_path):
    fit = jb.pca(npy(X, tmp_path))
    os.truncate(tmp_path / "x.npy", 5000)
    with pytest.raises(jb.InputError, match="truncated since it was opened"):
        jb.bootstrap(fit, 10)
    assert np.isfinite(fit.scores).all()


def test_a_read_that_fails_midway_stops_the_readers():
    x = Logged(noisy(200_000, 7), 10_000)
    x.on_read = lambda start: start < 100_000 or 1 / 0
    with pytest.raises(jb.InputError, match="Cannot read rows 100,000 to"):
        jb.pca(x)
    count = len(x.reads)
    time.sleep(0.05)
    assert len(x.reads) == count < 20


def test_a_full_disk_names_the_file_and_keeps_the_old_one(tmp_path):
    resource, path = pytest.importorskip("resource"), tmp_path / "fit"
    jb.pca(X[:20]).save(path)
    fit, limits = jb.pca(X), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"Cannot write .*fit: .* earlier file is unchanged"):
            fit.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.listdir(tmp_path) == ["fit"]
    assert len(jb.load(path).scores) == 20


def test_files_with_several_tables_or_with_text(tmp_path):
    with h5py.File(tmp_path / "two.H5", "w") as file:
        file["a"], file["deep/b"], file["names"] = X[:9], X[:8], np.arange(4)
    with pytest.raises(jb.InputError, match=r"tables 'a', 'deep/b'. Name one with dataset="):
        jb.pca(tmp_path / "two.H5")
    assert jb.open_table(tmp_path / "two.H5", "/deep/b", drop=[0]).shape == (8, 6)
    wine = jb.datasets.usarrests().assign(kind="x", Murder=lambda x: x.Murder.astype("Float64"))
    wine.iloc[2, 0] = None
    wine.to_parquet(tmp_path / "w.parquet")
    with pytest.raises(jb.InputError, match="Non-numeric column 'kind'"):
        jb.pca(tmp_path / "w.parquet")
    table, expected = jb.open_table(tmp_path / "w.parquet", drop="KIND"), as_table(wine.iloc[:, :4])
    assert (table.row_names, table.column_names) == (expected.row_names, expected.column_names)
    assert_array_equal(table.cells[:], expected.cells)


def test_the_command_line_reads_binary_files(tmp_path):
    x = X[:200]
    frame = pd.DataFrame(x, columns=NAMES).assign(site=["p", "q"] * 100)
    frame.to_parquet(tmp_path / "x.parquet")
    expected = np.linalg.svd(transformed(x[:, 1:]), compute_uv=False)[:2]
    options = "--groups", "Site", "--supplementary", "a", "-o", tmp_path / "x.svg"
    assert_allclose(json_of("pca", tmp_path / "x.parquet", *options)["singular_values"], expected)
    found = json_of("pca", hdf5(x, tmp_path), "--dataset", "study/x", "--drop", "0")
    assert_allclose(found["singular_values"], expected)
    found = json_of("ridge", npy(x, tmp_path), "-y", "0", "--penalties", "2")
    assert_allclose(found["coef"], jb.ridge(x[:, 1:], x[:, 0], [2]).coef)


@pytest.mark.parametrize("write", FILES)
def test_a_fit_from_a_file_can_be_pickled(write, tmp_path):
    fit = pickle.loads(pickle.dumps(jb.pca(write(X[:50], tmp_path))))
    assert_array_equal(fit.check_data().cells[:], X[:50])


def test_parquet_rows_keep_pandas_order_and_labels(tmp_path):
    frame = pd.DataFrame(X[:30], columns=NAMES)
    frame[::-1].to_parquet(tmp_path / "x.pq")
    assert jb.open_table(tmp_path / "x.pq").row_names == range(29, -1, -1)
    frame.assign(site=np.repeat(["Aberdeen", "Bath", "York"], 10)).to_parquet(
        tmp_path / "parts", partition_cols=["site"]
    )
    assert_array_equal(jb.open_table(tmp_path / "parts").cells[:], frame)
