"""Small jobs run the kernels through NumPy: they compile nothing, and give the compiled answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jbiplot as jb
from jbiplot.engine import host
from jbiplot_kernels import factors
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
}


@pytest.mark.parametrize("name", JOBS)
def test_the_host_compiles_nothing_and_agrees_with_compiled_code(name, compilations, monkeypatch):
    monkeypatch.setattr(host, "MOST_CELLS", 2**17)
    compilations.clear()
    found = JOBS[name]()
    assert not compilations
    monkeypatch.setattr(host, "MOST_CELLS", 0)
    assert_allclose(found, JOBS[name](), rtol=1e-7, atol=1e-7)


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
