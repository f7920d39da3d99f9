"""Small jobs run the kernels through NumPy: they compile nothing, and give the compiled answer."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import jbiplot as jb
from jbiplot.engine import host
from jbiplot.engine.lapack import one_blas_thread
from jbiplot.engine.weighted import sheet
from jbiplot.tables import derived
from jbiplot_kernels import factors
from jbiplot_kernels.elimination import solve
from jbiplot_kernels.lapack import top_eigenpairs
from jbiplot_kernels.portable import on_host
from oracle import noisy

X = noisy(60, 7)
GAPS = np.where(np.arange(X.size).reshape(X.shape) % 17 == 3, np.nan, X)
SQUARE = noisy(320, 320)
JOBS = {
    "pca": lambda: jb.pca(X, scale=True).scores,
    "wide": lambda: jb.pca(X.T, center="both").loadings,
    "stack": lambda: jb.pca(X.reshape(4, 15, 7)).scores,
    "gaps": lambda: jb.pca(GAPS).reconstruct(),
    "cva": lambda: jb.cva(X, np.arange(60) % 3).scores,
    "ridge": lambda: jb.ridge(X[:, 1:], X[:, 0], [0, 1, 30]).loo,
    "factors": lambda: jb.factor_analysis(X).uniquenesses,
    "kernel": lambda: jb.kernel_pca(X).scores,
    "smacof": lambda: jb.mds(X, distance="euclidean", method="smacof", starts=1).stress,
    "diagnosis": lambda: jb.diagnose(X[:8, :6]).evidence.loss,
    "krylov": lambda: jb.symmetric(SQUARE + SQUARE.T).eigenvalues,
    "permutations": lambda: jb.permutation_test(jb.pca(X), 99).null,
}
LONG, POSITIVE = noisy(700, 40), np.exp(noisy(700, 40) / 20)
HIDDEN = np.arange(LONG.size).reshape(LONG.shape) % 17 == 3
DISTANCES = abs(SQUARE[:, None, :3] - SQUARE[:, :3]).sum(axis=2)
TILED_JOBS = {
    "pca": lambda: jb.pca(LONG, 3, "both", True).scores,
    "wide": lambda: jb.pca(LONG.T.copy()).loadings,
    "frame": lambda: jb.pca(pd.DataFrame(LONG)).rows.squares,
    "gaps": lambda: jb.pca(np.where(HIDDEN, np.nan, LONG), 3).reconstruct(),
    "weights": lambda: jb.pca(LONG, 3, weights=POSITIVE).reconstruct(),
    "ca": lambda: jb.ca(POSITIVE).scores,
    "log_ratio": lambda: jb.log_ratio(POSITIVE).scores,
    "cva": lambda: jb.cva(LONG, np.arange(700) % 3).scores,
    "cancor": lambda: jb.cancor(LONG[:, :4], LONG[:, 4:]).x_coef,
    "skew": lambda: jb.skew(SQUARE).singular_values,
    "hermitian": lambda: jb.hermitian(SQUARE.T, 2).reconstruct(),
    "mds": lambda: jb.mds(DISTANCES).scores,
    "large members": lambda: jb.pca(SQUARE[:200].reshape(2, 200, 160).repeat(2, axis=2)).scores,
}


@pytest.mark.parametrize("name", JOBS)
def test_the_host_compiles_nothing_and_agrees_with_compiled_code(name, compilations, monkeypatch):
    monkeypatch.setattr(host, "MOST_CELLS", 2**17)
    compilations.clear()
    found = JOBS[name]()
    assert not compilations
    monkeypatch.setattr(host, "MOST_CELLS", 0)
    assert_allclose(found, JOBS[name](), rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("name", TILED_JOBS)
def test_middling_jobs_run_in_tiles_and_agree_with_compiled_code(name, compilations, monkeypatch):
    monkeypatch.setattr(host, "MOST_CELLS", 2**16 if name in ("gaps", "weights") else 1)
    monkeypatch.setattr(host, "_TILE_BYTES", 2**13)
    monkeypatch.setattr(sheet, "WHOLE_CELLS", 0)
    monkeypatch.setattr(derived, "_SMALL", 0)
    with monkeypatch.context() as inner:
        inner.setattr(host, "takes", lambda sources, _: sources[0].count == 1)
        compilations.clear()
        found = TILED_JOBS[name]()
        assert not compilations
    monkeypatch.setattr(host, "MOST_CELLS", 0)
    assert_allclose(found, TILED_JOBS[name](), rtol=1e-6, atol=1e-7)


def test_two_long_tables_are_correlated_without_a_copy():
    x, y = noisy(600_000, 4), noisy(600_000, 3, seed=1)
    y += x[:, 1:]
    bases = [np.linalg.qr(z - z.mean(axis=0))[0] for z in (x, y)]
    expected = np.linalg.svd(bases[0].T @ bases[1], compute_uv=False)
    assert_allclose(jb.cancor(x, y).correlations, expected, rtol=1e-10)
    y[500_000, 1] = np.inf
    with pytest.raises(jb.InputError, match="row 500000, column 'y1'"):
        jb.cancor(x, y)


def test_row_totals_of_counts_are_taken_without_a_copy(monkeypatch):
    monkeypatch.setattr(host, "_TILE_BYTES", 2**16)
    host._keep_freed_memory()
    counts = np.random.default_rng(0).poisson(5, (20_000, 100))
    jb.ca(counts)
    tracemalloc.start()
    try:
        jb.ca(counts)
        assert tracemalloc.get_traced_memory()[1] < counts.nbytes / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-4)])
def test_lapacks_partial_solver_is_called_rightly(dtype, tolerance):
    matrix = np.corrcoef(SQUARE[:150]).astype(dtype)
    values, vectors = top_eigenpairs(matrix, 3)
    assert_allclose(values, np.linalg.eigvalsh(matrix)[:-4:-1], rtol=tolerance)
    assert_allclose(vectors @ matrix @ vectors.T, np.diag(values), atol=tolerance * values[0])


def test_shrinking_elimination_solves_and_leaves_determined_unknowns_at_zero():
    design = np.random.default_rng(0).standard_normal((5, 9, 6))
    design[0, :, 4] = design[0, :, 1]
    normal, right = design.mT @ design, design.sum(axis=1)
    found = on_host(solve, normal.T, right.T).T
    assert found[0, 4] == 0
    assert_allclose(np.matvec(normal, found), right, atol=1e-12)


def test_blas_gets_its_threads_back_from_the_last_caller():
    def counts():
        return {x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"}

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        with one_blas_thread():
            pool.submit(jb.pca, noisy(9000, 40)).result(timeout=60)
            assert counts() == {1}
        assert counts() == {2}


def test_the_factor_models_curvature_is_the_derivative_of_its_slope():
    correlation, left = np.corrcoef(X.T), np.arange(7) < 5

    def eigenpairs(logs):
        return np.linalg.eigh(correlation * np.exp(-(logs + logs[:, None]) / 2))

    def slope(logs):
        values, axes = eigenpairs(logs)
        return axes**2 @ (left * (1 - values))

    logs, steps = np.log(np.linspace(0.2, 0.7, 7)), 1e-5 * np.eye(7)
    expected = [(slope(logs + step) - slope(logs - step)) / 2e-5 for step in steps]
    assert_allclose(on_host(factors._hessian, *eigenpairs(logs), left, 2), expected, atol=1e-8)
