"""What each scheme draws, what is refused, and long jobs."""

import subprocess
import sys
import time
import tracemalloc

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import jbiplot as jb
from jbiplot.engine import Runtime
from jbiplot.engine.resample import Resampler
from jbiplot.inference.resampling import checkpoint
from jbiplot.inference.resampling.data import Data
from jbiplot.inference.resampling.schemes import Request, make_design
from jbiplot_kernels.draws import split_mix
from oracle import noisy, transformed

X = noisy(24, 5)
FIT = jb.pca(X)


def counts_of(fit=FIT, count=4000, **options):
    request = Request(**dict.fromkeys(Request._fields) | {"seed": 0} | options)
    source = make_design(Data.of(fit, None, None, None, ""), request, None).runs["draws"][0]
    return source.on_host(np.arange(count), Runtime.choose(X, None, None, False))


def test_the_generator_is_splitmix64():
    with jax.enable_x64(True):
        found = split_mix(jax.numpy.uint64(1234567), jax.numpy.arange(3)).tolist()
    assert found == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_rows_are_multinomial_and_replicates_independent():
    counts = counts_of()
    assert (counts.sum(axis=1) == 24).all()
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 0.001
    assert_allclose(np.cov(counts.T), np.eye(24) - 1 / 24, atol=0.1)
    assert abs(np.corrcoef(counts[1:].ravel(), counts[:-1].ravel())[0, 1]) < 0.012


def test_the_seed_s_resamples_are_those_that_are_fitted():
    indices = [np.repeat(np.arange(24), counts) for counts in counts_of(count=5)]
    expected = jb.pca(X[indices]).singular_values
    assert_allclose(jb.bootstrap(FIT, 5).singular_values, expected, rtol=1e-11)


def test_strata_keep_their_sizes_and_clusters_stay_whole():
    strata, clusters = np.arange(24) % 3, np.arange(24) % 9
    counts = counts_of(strata=strata)
    assert all((counts[:, strata == s].sum(axis=1) == 8).all() for s in range(3))
    counts = counts_of(strata=strata, clusters=clusters)
    assert_array_equal(counts, counts[:, clusters])
    assert all((counts[:, s:9:3].sum(axis=1) == 3).all() for s in range(3))
    assert_allclose(counts.mean(axis=0), 1, atol=0.06)


@pytest.mark.parametrize("cell", [0, np.nan])
def test_unequal_clusters_are_fitted_as_the_rows_drawn(cell):
    clusters, x = np.minimum(np.arange(24) // 2, 8), X.copy()
    x[0, 0] = cell
    found = jb.bootstrap(jb.pca(x), 2, clusters=clusters).eigenvalues
    for counts, values in zip(counts_of(count=2, clusters=clusters), found, strict=True):
        assert_allclose(values, jb.pca(np.repeat(x, counts, axis=0)).eigenvalues, rtol=1e-6)


def test_moving_blocks_are_runs_of_rows():
    counts = counts_of(block_length=6)
    starts = np.linalg.lstsq(sum(np.eye(24, 19, -i) for i in range(6)), counts.T)[0]
    assert_allclose(starts, starts.round(), atol=1e-9)
    assert starts.min() > -0.5
    assert_allclose(starts.mean(axis=1), 4 / 19, atol=0.03)


def test_rows_without_weight_are_never_drawn():
    weights = np.arange(24) % 4
    counts = counts_of(jb.pca(X, row_weights=weights))
    assert not counts[:, weights == 0].any()
    assert (counts.sum(axis=1) == 18).all()


def test_the_jackknife_leaves_out_each_row():
    boot = jb.bootstrap(FIT, scheme="jackknife")
    values = np.array([np.linalg.eigvalsh(np.cov(np.delete(X, i, 0).T))[:-3:-1] for i in range(24)])
    error = np.sqrt(23 * values.var(axis=0))
    assert_allclose(boot.eigenvalues, values, rtol=1e-10)
    assert_allclose(boot.standard_error("eigenvalues"), error, rtol=1e-8)
    expected = stats.t.interval(0.9, 23, FIT.eigenvalues, error)
    assert_allclose(boot.interval("eigenvalues", 0.9), expected, rtol=1e-8)


@pytest.mark.parametrize("scheme", ["residual", "parametric"])
def test_simulated_errors_give_a_fixed_table_s_own_variability(scheme):
    rng = np.random.default_rng(0)
    signal = 3 * rng.standard_normal((24, 2)) @ rng.standard_normal((2, 5))
    fits = jb.pca(signal + 0.3 * rng.standard_normal((2000, 24, 5)))
    found = [jb.bootstrap(fit, 300, scheme=scheme).singular_values.std(axis=0) for fit in fits[:20]]
    assert_allclose(np.mean(found, axis=0), fits.singular_values.std(axis=0), rtol=0.08)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": 0}, "replicates must be a whole number"),
        ({"replicates": 10**9}, "at most 100,000,000"),
        ({"seed": -1}, "seed must be"),
        ({"indices": np.zeros((3, 23), int)}, r"shape \(replicates, 24\)"),
        ({"indices": np.zeros((3, 24))}, "whole row numbers"),
        ({"indices": np.full((3, 24), 24)}, r"indices\[0, 0\] is 24"),
        ({"indices": np.zeros((3, 24), int), "replicates": 4}, "holds 3 resamples"),
        ({"scheme": "wild"}, "scheme must be one of"),
        ({"scheme": "cluster"}, "needs clusters="),
        ({"scheme": "residual", "strata": [0] * 24}, "cannot be combined with strata"),
        ({"scheme": "jackknife", "replicates": 9}, "takes no number of replicates"),
        ({"strata": [0] * 23}, "strata needs one value for each"),
        ({"strata": [None] + [1] * 23}, "no label for row 0"),
        ({"strata": range(24)}, "at least 2 rows in a stratum"),
        ({"clusters": [1] * 24}, "at least 2 clusters"),
        ({"clusters": [0, 1] * 12, "strata": [0] * 12 + [1] * 12}, "lies in several strata"),
        ({"block_length": 13}, "at most 12"),
        ({"align": "signs"}, "align must be"),
        ({"memory": "1 GB"}, "memory must be"),
        ({"data": X + np.eye(24, 5, -3) * 1e-5}, "not what was fitted: row 3"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(jb.InputError, match=message):
        jb.bootstrap(FIT, **options)


def test_only_the_fit_of_one_table_is_taken():
    with pytest.raises(jb.InputError, match=r"needs a fit, such as jb.pca\(X\)"):
        jb.bootstrap(X)
    with pytest.raises(jb.InputError, match=r"fits\[0\]"):
        jb.bootstrap(jb.pca(np.stack([X, X])))


def test_data_or_weights_changed_after_the_fit_are_refused():
    x, w = X.copy(), np.random.default_rng(0).uniform(1, 2, X.shape)
    plain, weighted = jb.pca(x), jb.pca(x, weights=w)
    w[4, 1] = 5
    with pytest.raises(jb.InputError, match=r"weights or missing cells are not .* row 4"):
        jb.bootstrap(weighted)
    x[[2, 9]] = x[[9, 2]]
    for fit in plain, weighted:
        with pytest.raises(jb.InputError, match="data is not what was fitted: row 2"):
            jb.bootstrap(fit)


def test_a_loaded_fit_is_resampled_with_its_data_and_a_result_is_saved_whole(tmp_path):
    frame, w = (
        pd.DataFrame(X, columns=list("abcde")),
        np.random.default_rng(0).uniform(1, 2, (24, 5)),
    )
    fit, path = jb.pca(frame, scale=True, weights=w), tmp_path / "saved"
    fit.save(path)
    with pytest.raises(jb.InputError, match="data="):
        jb.bootstrap(jb.load(path))
    with pytest.raises(jb.InputError, match="weights="):
        jb.bootstrap(jb.load(path), data=frame)
    options = {"replicates": 20, "groups": np.arange(24) % 2}
    boot = jb.bootstrap(jb.load(path), data=frame[list("edcba")], weights=w, **options)
    assert_allclose(boot.column_markers, jb.bootstrap(fit, **options).column_markers, atol=1e-12)
    boot.save(path)
    assert jb.load(path).summary() == boot.summary()
    assert jb.load(path).to_dict() == boot.to_dict()


def test_running_sums_stand_in_for_replicates_that_do_not_fit():
    whole, small = jb.bootstrap(FIT, 3000), jb.bootstrap(FIT, 3000, memory=80 * 2000)
    assert len(small.draws.loadings) == 2000
    assert_allclose(small.column_regions().matrix, whole.column_regions().matrix, rtol=1e-10)
    assert_array_equal(small.interval("eigenvalues"), whole.interval("eigenvalues"))
    assert "2,000 whose loadings were kept" in small.summary()
    with pytest.raises(jb.InputError, match="memory=240_000"):
        _ = small.column_markers


def test_memory_does_not_grow_with_replicates_times_rows():
    fit = jb.pca(noisy(20_000, 5))
    jb.bootstrap(fit, 300)
    tracemalloc.start()
    jb.bootstrap(fit, 5000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * 5000 * 20_000


@pytest.mark.parametrize("memory", [2**30, 0])
def test_an_interrupted_job_resumes_to_the_identical_result(tmp_path, monkeypatch, memory):
    monkeypatch.setattr(Resampler, "_batch_size", lambda *_: 8)
    monkeypatch.setattr(Runtime, "workers", 2)
    options = {"replicates": 900, "memory": memory, "groups": np.arange(24) % 2}
    expected, path = jb.bootstrap(FIT, **options), tmp_path / "job"
    run, rounds = Resampler.run, []

    def dying(self, batches):
        rounds.append(len(batches))
        if len(rounds) == 2:
            raise KeyboardInterrupt
        return run(self, batches)

    monkeypatch.setattr(Resampler, "run", dying)
    with pytest.raises(KeyboardInterrupt):
        jb.bootstrap(FIT, checkpoint=path, **options)
    found = jb.bootstrap(FIT, checkpoint=path, **options)
    assert sum(rounds) - rounds[1] == 3 + 113
    assert_array_equal(found.draws.loadings, expected.draws.loadings)
    assert found.to_dict() == expected.to_dict()


def test_a_killed_process_leaves_a_checkpoint_that_resumes(tmp_path):
    path, data = tmp_path / "job", tmp_path / "x.npy"
    np.save(data, X)
    script = "import sys, numpy, jbiplot as jb; from jbiplot.inference.resampling import job; "
    script += "job.SAVE_EVERY = 99; "
    script += "jb.bootstrap(jb.pca(numpy.load(sys.argv[1])), 100_000, checkpoint=sys.argv[2])"
    with subprocess.Popen([sys.executable, "-c", script, data, path]) as process:
        while not path.exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert isinstance(jb.load(path), checkpoint.Checkpoint)
    found = jb.bootstrap(FIT, 100_000, checkpoint=path)
    assert_array_equal(found.singular_values, jb.bootstrap(FIT, 100_000).singular_values)


def test_a_checkpoint_from_other_data_or_settings_is_refused_and_kept(tmp_path):
    path = tmp_path / "job"
    jb.bootstrap(FIT, 20, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(jb.InputError, match="other data"):
        jb.bootstrap(jb.pca(X[::-1]), 20, checkpoint=path)
    scaled = jb.pca(X, scale=True)
    for fit, changes in (FIT, {"seed": 1}), (FIT, {"block_length": 2}), (scaled, {}):
        with pytest.raises(jb.InputError, match="other settings"):
            jb.bootstrap(fit, 20, checkpoint=path, **changes)
    assert path.read_bytes() == before
    FIT.save(path)
    with pytest.raises(jb.InputError, match="not a checkpoint"):
        jb.bootstrap(FIT, 20, checkpoint=path)


def test_progress_counts_replicates(capsys):
    jb.bootstrap(FIT, 100, progress=True)
    assert "resampling" in capsys.readouterr().err


@pytest.mark.parametrize("test", [jb.permutation_test, jb.parallel_analysis])
def test_the_axes_that_stand_out_are_the_factors(test):
    rng = np.random.default_rng(0)
    x = np.repeat(rng.standard_normal((120, 2)), 3, axis=1) + 0.6 * rng.standard_normal((120, 6))
    found = test(jb.pca(x, scale=True), 399)
    assert (found.rank, found.p_values[0]) == (2, 1 / 400)
    assert_allclose(found.explained, np.linalg.eigvalsh(np.corrcoef(x.T))[::-1] / 6, atol=1e-12)
    noise = [transformed(rng.standard_normal(x.shape), scale=True) for _ in range(399)]
    shares = np.linalg.svd(noise, compute_uv=False) ** 2 / (6 * 119)
    assert min(stats.ks_2samp(found.null[:, j], shares[:, j]).pvalue for j in (0, 5)) > 0.001
    x[rng.random(x.shape) < 0.05] = np.nan
    assert test(jb.pca(x, scale=True), 99).rank == 2
    with pytest.raises(jb.InputError, match="at least 19 replicates"):
        test(FIT, 18)


def test_the_permutation_test_keeps_its_level():
    tables = np.random.default_rng(0).exponential(size=(150, 24, 5))
    p = [jb.permutation_test(jb.pca(x), 39, seed=i).p_values[0] for i, x in enumerate(tables)]
    assert stats.kstest(np.subtract(p, 1 / 80), "uniform").pvalue > 0.001


@pytest.mark.parametrize("kind", ["weights", "robust"])
def test_uneven_or_robust_weights_make_no_axes_out_of_noise(kind):
    rng, found = np.random.default_rng(0), 0
    for seed in range(20):
        weights = rng.exponential(size=(24, 1)) ** 2 * rng.uniform(0.9, 1.1, (24, 5))
        options = {"robust": True} if kind == "robust" else {"weights": weights}
        fit = jb.pca(rng.standard_normal((24, 5)), 1, scale=True, **options)
        found += jb.permutation_test(fit, 39, seed).rank > 0
    assert found <= stats.binom.ppf(0.99, 20, 0.05)


def test_a_change_in_a_minor_or_constant_column_is_noticed():
    x = X * [1e9, 1, 1, 1, 0]
    with pytest.warns(jb.DataWarning):
        plain, scaled = jb.pca(x), jb.pca(x, scale=True)
    with pytest.raises(jb.InputError, match="not what was fitted"):
        jb.bootstrap(plain, data=x * [1, 0, 1, 1, 1])
    with pytest.raises(jb.InputError, match="row 3 differs"):
        jb.bootstrap(scaled, data=x + np.eye(24, 5, 1) * (np.arange(5) == 4) * 1e4)


def test_simulated_replicates_are_centred_on_the_fit():
    fit = jb.pca(jb.datasets.wine().drop(columns="cultivar"), scale=True)
    boot = jb.bootstrap(fit, 200, scheme="residual")
    for name in "eigenvalues", "lengths":
        moved = boot.values(name).mean(axis=0) - boot.estimate(name)
        assert (abs(moved) < boot.standard_error(name)).all()
