"""One process of the jobs in test_cluster.py: python worker.py JOB FOLDER [PORT COUNT NUMBER]"""

import os
import pickle
import signal
import sys
from pathlib import Path

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

import jbiplot as jb
from jbiplot.engine import executor
from jbiplot.engine.resample import resampler
from jbiplot.inference.resampling import job, refitters
from oracle import Logged, noisy, with_spectrum

X = noisy(80_000, 7)
SMALL = X[:200]


def outcome(call):
    try:
        return call()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def answers(source=None):
    """Arrays that must not depend on the devices or processes."""
    source = source or Logged(X, 5000)
    fit, gappy = jb.pca(source, scale=True), np.where(noisy(80_000, 7, seed=1) > 9, np.nan, X)
    ridge = jb.ridge(X[:, 1:].repeat(2, axis=0), X[:, 0].repeat(2), [0, 9])
    found = {
        "scores": fit.scores,
        "stack": jb.pca(noisy(9000, 12, 5)).scores,
        "krylov": jb.pca(noisy(1000, 900)).scores,
        "exact": jb.pca(with_spectrum(80_000, 7, [1, 1e-8, 1e-9])).singular_values,
        "gaps": jb.pca(gappy).scores,
        "ridge": np.concatenate([ridge.coef.ravel(), ridge.loo]),
        "replicates": jb.bootstrap(jb.pca(SMALL), 3000).column_markers,
    }
    most, resampler._MOST_ROWS = resampler._MOST_ROWS, 1000
    resampler.is_large, is_large = (lambda cells: True), resampler.is_large
    found["shared rows"] = jb.bootstrap(fit, 20).column_markers
    resampler._MOST_ROWS, resampler.is_large = most, is_large
    return found


def sharded(x):
    mesh = Mesh(np.array(jax.devices()), ("rows",), axis_types=(AxisType.Explicit,))
    own = np.split(x, jax.process_count())[jax.process_index()]
    with jax.enable_x64(True):
        return jax.make_array_from_process_local_data(
            NamedSharding(mesh, PartitionSpec("rows")), own
        )


def agree(folder):
    used, padded, source = set(), executor._Results.store, Logged(X, 5000)

    def store(*arguments):
        used.add(jax.default_device.value.id)
        return padded(*arguments)

    executor._Results.store = store
    found = {"answers": answers(source), "reads": source.reads, "devices": used}
    fit, gappy = jb.pca(sharded(X), scale=True), X.copy()
    gappy[70_000, 2] = np.nan
    gaps = jb.pca(sharded(gappy)).weighting.gaps
    found["sharded"] = fit.scores, jb.bootstrap(fit, 20).column_markers, gaps
    found["unseeded"] = jb.bootstrap(jb.pca(SMALL), 3000, seed=None).singular_values
    own = X + jax.process_index()
    found["other tables"] = outcome(lambda: jb.pca(own).rank)
    found["other sources"] = outcome(lambda: jb.pca(Logged(own, 5000)).rank)
    weights = np.roll(np.arange(len(X)) % 2, jax.process_index())
    found["other weights"] = outcome(lambda: jb.pca(X, row_weights=weights).rank)
    found["local"] = jb.pca(own, device="local").transform.offset
    source.on_read = lambda start: start < 60_000 or 1 / 0
    found["unreadable"] = outcome(lambda: jb.pca(source))
    return found


def die(folder):
    run = refitters.Shared.run

    def fatal(self, batches):
        if jax.process_index() and (folder / "progress").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        return run(self, batches)

    refitters.Shared.run = fatal
    return resume(folder)


def resume(folder):
    job.SAVE_EVERY = 0
    return jb.bootstrap(jb.pca(SMALL), 150_000, checkpoint=folder / "progress").singular_values


if __name__ == "__main__":
    name, folder, *cluster = sys.argv[1:]
    if cluster:
        jb.join_cluster(f"127.0.0.1:{cluster[0]}", int(cluster[1]), int(cluster[2]), patience=10)
    found = globals()[name](Path(folder))
    Path(folder, f"{name}{jax.process_index()}").write_bytes(pickle.dumps(found))
