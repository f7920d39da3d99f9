"""Results stored by every release open in this one."""

import shutil

import numpy as np
from numpy.testing import assert_allclose

import jbiplot as jb
from jbiplot.inference.resampling import checkpoint
from oracle import DATA

ARRESTS, LONGLEY = jb.datasets.usarrests(), jb.datasets.longley()


def stored(name):
    return jb.load(DATA / f"format-1-{name}.jbiplot")


def test_bootstraps():
    old, new = stored("bootstrap"), jb.bootstrap(jb.pca(ARRESTS, scale=True), 40)
    assert_allclose(old.column_regions().matrix, new.column_regions().matrix, atol=1e-12)
    assert "Bootstrap" in old.summary()
    new = jb.bootstrap(jb.ridge(LONGLEY, "Employed", [0, 0.01]), 30)
    assert_allclose(stored("ridge-bootstrap").coef[:, 1], new.coef[:, 1], rtol=1e-7)


def test_ridge_traces_and_ellipsoids():
    assert_allclose(stored("ridge").loo, jb.ridge(LONGLEY, "Employed", [0, 0.01]).loo)
    assert_allclose(stored("data-ellipsoid").matrix, ARRESTS.cov())
    assert_allclose(stored("ellipsoid").center, stored("ridge").coef[0])


def test_checkpoints_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_MOST_DIGESTED", 2**20)
    i = np.arange(2**20 + 5)
    long = np.column_stack([i % 7, i % 11 + i % 7, i % 3]).astype(float)
    for name, fit, count in [
        ("checkpoint", jb.pca(ARRESTS, scale=True), 40),
        ("long-checkpoint", jb.pca(long), 4),
    ]:
        path = shutil.copy(DATA / f"format-1-{name}.jbiplot", tmp_path)
        boot = jb.bootstrap(fit, count, checkpoint=path)
        assert np.array_equal(boot.singular_values, stored(name).found.singular_values[-count:])
