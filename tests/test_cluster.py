"""Several devices, several real processes on loopback, and running out of memory."""

import json
import os
import pickle
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jbiplot as jb
import worker
from jbiplot.cli import main
from jbiplot.engine import Runtime, blocks, devices, executor
from oracle import assert_is_svd, transformed
from worker import SMALL, X

ROOT = Path(__file__).parents[1]


def start(commands, devices=1):
    settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    settings["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(ROOT / "kernels")])
    options = {"env": os.environ | settings, "text": True}
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return [subprocess.Popen([sys.executable, *map(str, x)], **options) for x in commands]


def finish(processes):
    try:
        return [(*process.communicate(timeout=240), process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def workers(name, folder, count, devices=1):
    port = free_port()
    return start([[worker.__file__, name, folder, port, count, i] for i in range(count)], devices)


def results(name, folder, count, devices=1):
    for _, errors, code in finish(workers(name, folder, count, devices)):
        assert code == 0, errors
    return [pickle.loads((folder / f"{name}{i}").read_bytes()) for i in range(count)]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Two processes with two devices each."""
    return results("agree", tmp_path_factory.mktemp("pair"), 2, 2)


def test_processes_and_devices_give_one_devices_answers(pair):
    for name, expected in worker.answers().items():
        assert_allclose(
            pair[0]["answers"][name],
            expected,
            1e-9,
            1e-13 if name == "exact" else 1e-9,
            err_msg=name,
        )
        assert_array_equal(pair[0]["answers"][name], pair[1]["answers"][name])
    assert [len(own["devices"]) for own in pair] == [2, 2]
    assert_array_equal(pair[0]["unseeded"], pair[1]["unseeded"])


def test_each_process_reads_only_its_own_rows(pair):
    assert max(stop for _, stop in pair[0]["reads"]) == 40_000
    assert min(start for start, stop in pair[1]["reads"] if stop > 1) == 40_000


def test_an_array_that_spans_the_processes(pair):
    scores, markers, with_gap = pair[1]["sharded"]
    assert_allclose(scores, pair[0]["answers"]["scores"], atol=1e-11)
    assert_allclose(markers, pair[0]["answers"]["shared rows"], atol=1e-10)
    assert with_gap == 1


def test_different_tables_are_refused_unless_the_fits_are_local(pair):
    for number, own in enumerate(pair):
        assert "ClusterError: The processes were given different tables" in own["other tables"]
        assert own["other sources"] == own["other weights"] == own["other tables"]
        assert_allclose(own["local"], X.mean(axis=0) + number)


def test_a_failure_in_one_process_is_raised_in_all(pair):
    assert pair[0]["unreadable"].startswith("InputError: Process 1 failed: Cannot read rows")
    assert pair[1]["unreadable"].startswith("InputError: Cannot read rows")


def test_a_death_stops_the_other_process_and_the_checkpoint_resumes_on_any_number(tmp_path):
    survivor, victim = processes = workers("die", tmp_path, 2)
    victim.wait(240)
    died = time.monotonic()
    errors = finish(processes)[0][1]
    assert time.monotonic() - died < 60
    assert survivor.returncode
    assert "Another process has died" in errors
    progress = (tmp_path / "progress").read_bytes()
    assert 0 < len(jb.load(tmp_path / "progress").found) < 150_000

    expected = jb.bootstrap(jb.pca(SMALL), 150_000).singular_values
    assert_allclose(results("resume", tmp_path, 3)[2], expected, rtol=1e-12)
    (tmp_path / "progress").write_bytes(progress)
    resumed = jb.bootstrap(jb.pca(SMALL), 150_000, checkpoint=tmp_path / "progress")
    assert_allclose(resumed.singular_values, expected, rtol=1e-12)


def test_only_the_first_process_of_a_command_writes(tmp_path):
    np.save(tmp_path / "x.npy", X)
    cluster = "-m", "jbiplot", "--coordinator", f"127.0.0.1:{free_port()}", "--processes", 2
    done = finish(
        start(
            [
                *cluster,
                "--process",
                i,
                "pca",
                tmp_path / "x.npy",
                "--json",
                "--save",
                tmp_path / f"fit{i}",
            ]
            for i in range(2)
        )
    )
    assert [code for *_, code in done] == [0, 0], done
    assert_allclose(json.loads(done[0][0])["singular_values"], jb.pca(X).singular_values)
    assert done[1][0] == ""
    assert sorted(os.listdir(tmp_path)) == ["fit0", "x.npy"]
    assert_is_svd(jb.load(tmp_path / "fit0"), transformed(X))


def test_a_process_that_cannot_start_its_work_stops_the_other(tmp_path):
    np.save(tmp_path / "0.npy", SMALL)
    cluster = "-m", "jbiplot", "--coordinator", f"127.0.0.1:{free_port()}", "--processes", 2
    began = time.monotonic()
    done = finish(start([*cluster, "--process", i, "pca", tmp_path / f"{i}.npy"] for i in range(2)))
    assert time.monotonic() - began < 100
    assert "Another process has died" in done[0][1]
    assert "There is no file" in done[1][1]


def test_a_kill_during_a_save_leaves_the_earlier_result(tmp_path):
    jb.pca(SMALL).save(path := tmp_path / "fit")
    code = (
        "import os, jbiplot as jb; os.fsync = lambda _: os.kill(os.getpid(), 9);"
        f"jb.load({str(path)!r}).varimax().save({str(path)!r})"
    )
    assert finish(start([["-c", code]]))[0][2] == -9
    assert jb.load(path).rotation is None


@pytest.fixture
def small_device(monkeypatch):
    """A device on which blocks of more than `most` items run out of memory."""
    compile_block, limit = executor._compile, {"most": 2**10, "refused": 0}

    def limited(step, static, layouts, *rest):
        def refuse(*_):
            limit["refused"] += 1
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory for 9 GiB.")

        fits = layouts[0].capacity <= limit["most"]
        return compile_block(step, static, layouts, *rest) if fits else refuse

    monkeypatch.setattr(executor, "_compile", limited)
    return limit


def test_running_out_of_memory_is_retried_with_smaller_blocks(small_device, compiled):
    fit = jb.pca(X[:5000])
    assert_is_svd(fit, transformed(X[:5000]))
    indices = np.random.default_rng(0).integers(5000, size=(3, 5000))
    expected = [np.linalg.svd(transformed(X[rows]), compute_uv=False)[:2] for rows in indices]
    assert_allclose(jb.bootstrap(fit, indices=indices).singular_values, expected, rtol=1e-11)
    assert small_device["refused"] >= 4
    small_device["most"] = 0
    with pytest.raises(MemoryError, match="Even the smallest blocks"):
        jb.pca(X)


def test_blocks_follow_the_devices_memory(monkeypatch):
    monkeypatch.setattr(Runtime, "on_cpu", False)
    cells, sizes = np.broadcast_to(0.0, (10**8, 64)), []
    for memory in 2**30, 2**33, 2**37:
        monkeypatch.setattr(blocks, "memory_of", lambda device, own=memory: (own, own))
        found = blocks.Blocks(cells, Runtime.choose(cells, None, None, False))
        sizes.append(found.layout.capacity * found.item_bytes)
    assert sizes == [2**25, 2**28, 2**30]


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="needs a machine without a GPU")
def test_an_absent_or_unusable_gpu_is_explained(monkeypatch, capsys):
    with pytest.raises(jb.InputError, match=r"no device 'gpu'.*'cuda' extra"):
        jb.pca(SMALL, device="gpu")
    monkeypatch.setattr(devices, "_nvidia_cards", lambda: ["NVIDIA X1"])
    with pytest.raises(SystemExit):
        main(["info"])
    shown = capsys.readouterr().out
    for part in "cpu:0", "float64", jax.__version__, "cannot use this machine's NVIDIA X1":
        assert part in shown
