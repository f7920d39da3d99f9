"""Timing one job beside its peers."""

import fcntl
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[1]
# Without these, OpenBLAS picks the processor's own kernel, which is the peers' best.
ENVIRONMENT = {
    k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}
# Test workers and torch share the accelerator with JAX.
ENVIRONMENT["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
ENVIRONMENT["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(ROOT), str(ROOT / "kernels"), os.environ.get("PYTHONPATH")])
)
TURNS = "BENCHMARK_TURNS" in os.environ and os.open(os.environ["BENCHMARK_TURNS"], os.O_RDONLY)
HEADING = (
    "| Job | jbiplot | First call | Extra memory | Fastest accurate peer | Ratio | Target |\n"
    "|---|--:|--:|--:|---|--:|--:|"
)


class Job(NamedTuple):
    name: str
    run: Callable[[], dict]
    target: float | None = None
    platforms: tuple[str, ...] = ("cpu",)


def once(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def warm(call, seconds=2.0, pause=0.3):
    """The median of at least three calls, after idle BLAS threads have stopped spinning."""
    time.sleep(pause)
    times = []
    while len(times) < 3 or (sum(times) < seconds and len(times) < 500):
        times.append(once(call)[0])
    return statistics.median(times)


def peak_growth(call):
    """Bytes by which one call lifts the resident memory (Linux only), and its result."""

    def status(field):
        lines = Path("/proc/self/status").read_text().splitlines()
        return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])

    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None, call()
    before, result = status("VmRSS"), call()
    return status("VmHWM") - before, result


def take_turn(alone):
    """Jobs that share an accelerator prepare and compile side by side, and are then timed alone."""
    fcntl.flock(TURNS, fcntl.LOCK_UN)
    fcntl.flock(TURNS, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)


def _race_on_accelerator(ours, peers, agrees, first, answer):
    peers = peers(answer) if callable(peers) else peers
    accurate = {name: peer for name, peer in peers.items() if agrees(answer, peer())}
    if not accurate:
        raise AssertionError("No peer gave the same answer.")
    take_turn(alone=True)
    trials = {name: once(peer)[0] for name, peer in accurate.items()}
    best = min(trials, key=trials.get)
    theirs = trials[best] if trials[best] > 1 else warm(accurate[best], 0.3, 0)
    return {"first": first, "ours": warm(ours, 0.5, 0), "peer": best, "theirs": theirs}


def race(ours, peers, agrees, result_bytes=lambda result: 0):
    """Time `ours`, and the fastest of the `peers` whose answer `agrees` with it.

    `peers` maps names to calls, or makes that mapping from our answer.
    """
    first, answer = once(ours)
    if TURNS:
        return _race_on_accelerator(ours, peers, agrees, first, answer)
    del answer
    growth, answer = peak_growth(ours)
    report = {"first": first, "ours": warm(ours)}
    report["memory"] = None if growth is None else max(0, growth - result_bytes(answer))
    peers, trials = peers(answer) if callable(peers) else peers, {}
    for name, peer in peers.items():
        for threads in (None, 1):
            with threadpool_limits(threads):
                seconds, theirs = once(peer)
            if not agrees(answer, theirs):
                break
            trials[name, threads] = seconds
            if seconds > 1.4 * min(trials.values()) + 0.1:
                break
    if not trials:
        raise AssertionError("No peer gave the same answer.")
    close = [key for key, seconds in trials.items() if seconds < 1.3 * min(trials.values()) + 0.05]
    for name, threads in close:
        with threadpool_limits(threads):
            trials[name, threads] = warm(peers[name], 1.0)
    best = min(close, key=trials.get)
    return report | {"peer": best[0], "theirs": trials[best]}


def duration(seconds):
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def table_row(job, result):
    if result is None:
        return f"| {job.name} | failed | | | | | |"
    memory = "" if result.get("memory") is None else f"{result['memory'] / 1e6:.0f} MB"
    cells = [
        job.name,
        duration(result["ours"]),
        duration(result["first"]) if "first" in result else "",
        memory,
        f"{result['peer']}, {duration(result['theirs'])}",
        f"{result['theirs'] / result['ours']:.2f}",
        f"{job.target:.3g}" if job.target else "",
    ]
    return f"| {' | '.join(cells)} |"
