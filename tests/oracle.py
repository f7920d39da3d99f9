"""Independent answers from LAPACK and R, and tables with a chosen spectrum."""

import json
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

DATA = Path(__file__).with_name("data")
SHARED = Path(__file__).parents[2] / "shared" / "reference"
"""Reference data that may not be copied. Tests that need it are skipped without it."""
CENTERS = [True, False, "grand", "rows", "both"]


def reference(case):
    return json.loads((DATA / f"{case}.json").read_text())["values"]


def with_spectrum(n, p, values, seed=0):
    """A column-centred table whose singular values are `values`, then zeros."""
    rng = np.random.default_rng(seed)
    k = len(values)
    u = np.linalg.qr(np.column_stack([np.ones(n), rng.standard_normal((n, k))]))[0][:, 1:]
    v = np.linalg.qr(rng.standard_normal((p, k)))[0]
    return u * values @ v.T


def noisy(*shape, seed=0):
    """Three factors of falling strength, plus noise and column means."""
    rng = np.random.default_rng(seed)
    *batch, n, p = shape
    signal = rng.standard_normal((*batch, n, 3)) * [4, 2, 1] @ rng.standard_normal((*batch, 3, p))
    return signal + rng.standard_normal(shape) + rng.standard_normal(p)


def transformed(x, center=True, scale=False, weights=None):
    """The centred and scaled table, unweighted, computed in extended precision."""
    z = np.asarray(x, np.longdouble)
    w = np.ones(len(z)) if weights is None else np.asarray(weights, float)
    if center in ("rows", "both"):
        z = z - z.mean(axis=1, keepdims=True)
    if center in (True, "both"):
        z = z - z[w.argmax()]
        z = z - np.average(z, axis=0, weights=w)
    if center == "grand":
        z = z - np.average(z, axis=0, weights=w).mean()
    if scale:
        n = np.count_nonzero(w)
        z = z / np.sqrt(np.average(z * z, axis=0, weights=w) * n / (n - 1))
    return z.astype(float)


def assert_is_svd(fit, z, weights=None, tol=1e-11):
    """Whether `fit` is a leading part of an SVD of z, in a form that holds for tied values too."""
    root = np.ones((len(z), 1)) if weights is None else np.sqrt(weights)[:, None]
    _, s, vt = np.linalg.svd(root * z, full_matrices=False)
    top, k, v = s[0], fit.rank, fit.loadings
    z, s, scores = z / top, s / top, fit.scores / top
    assert_allclose(fit.singular_values / top, s[:k], atol=tol, rtol=0)
    assert_allclose(v.T @ v, np.eye(k), atol=100 * tol)
    assert_allclose(scores, z @ v, atol=30 * tol * max(1, abs(z).max()), rtol=0)
    assert_allclose((root * z).T @ (root * scores), v * s[:k] ** 2, atol=30 * tol, rtol=0)
    assert_allclose(np.sqrt(fit.loss) / top, np.linalg.norm(s[k:]), atol=100 * tol, rtol=0)
    assert_allclose(fit.explained, s[:k] ** 2 / (s @ s), atol=10 * tol, rtol=0)
    gaps = abs(np.diff(np.concatenate([[np.inf], s, [0]])))
    for j, gap in enumerate(np.minimum(gaps[:-1], gaps[1:])[:k]):
        assert gap * np.linalg.norm(v[:, j] - (v[:, j] @ vt[j]) * vt[j]) < 30 * tol


def signs_towards(ours, theirs):
    return np.sign((ours * np.asarray(theirs)).sum(axis=0))


class Logged:
    """An array stored in chunks of rows, which notes every read."""

    def __init__(self, cells, rows):
        self.cells, self.dtype, self.chunks, self.reads = (
            cells,
            cells.dtype,
            (rows, cells.shape[1]),
            [],
        )
        self.on_read = lambda start: None

    @property
    def shape(self):
        return self.cells.shape

    def __getitem__(self, key):
        self.reads.append((key[0].start, key[0].stop))
        self.on_read(key[0].start)
        return self.cells[key]

    def rows_read(self):
        return sum(stop - start for start, stop in self.reads)


def assert_same_axes(ours, theirs, tol=1e-9):
    """Up to the sign of each."""
    theirs = np.asarray(theirs)[:, : ours.shape[1]]
    assert_allclose(
        ours * signs_towards(ours, theirs), theirs, atol=tol * abs(theirs).max(), rtol=0
    )
