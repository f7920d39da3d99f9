"""Run the tests and then the timings on whatever device JAX finds, and print Markdown tables.

    python benchmarks/run.py [--no-tests] [--quick] [--list] [WORD ...]

Only jobs whose names contain one of the words are run. Each job has a process of its own, so that
its first call includes compilation and its peak memory is its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import jobs_bootstrap
import jobs_diagnosis
import jobs_family
import jobs_figures
import jobs_large
import jobs_linear
import jobs_maps
import jobs_pca
import jobs_ridge
import jobs_weighted
import measure
from measure import ENVIRONMENT, ROOT

MODULES = (
    jobs_diagnosis,
    jobs_maps,
    jobs_linear,
    jobs_family,
    jobs_large,
    jobs_ridge,
    jobs_bootstrap,
    jobs_figures,
    jobs_weighted,
    jobs_pca,
)
JOBS = {job.name: job for module in MODULES for job in module.JOBS}


def in_own_process(*arguments):
    done = subprocess.run(
        [sys.executable, __file__, *arguments], env=ENVIRONMENT, capture_output=True, text=True
    )
    if done.returncode:
        print(done.stderr[-2000:], file=sys.stderr)
        return None
    return json.loads(done.stdout.splitlines()[-1])


def describe_machine():
    import jax

    device = jax.devices()[0]
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("jax", "numpy"))
    return {
        "platform": device.platform,
        "text": f"{device.device_kind}, {os.cpu_count()} cores; {versions}",
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("words", nargs="*")
    parser.add_argument("--no-tests", action="store_true")
    parser.add_argument("--quick", action="store_true", help="only the jobs that have a target")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        if measure.TURNS:
            measure.take_turn(alone=False)
        print(
            json.dumps(
                describe_machine() if options.inside == "machine" else JOBS[options.inside].run()
            )
        )
        return 0

    machine = in_own_process("--inside", "machine")
    chosen = [
        job
        for job in JOBS.values()
        if machine["platform"] in job.platforms
        and (job.target or not options.quick)
        and (not options.words or any(word in job.name for word in options.words))
    ]
    if options.list:
        print(*(job.name for job in chosen), sep="\n")
        return 0
    failed, on_cpu = False, machine["platform"] == "cpu"
    if not options.no_tests:
        tests = [sys.executable, "-m", "pytest", "-q", "--compiled", "--optimized", "-n", "auto"]
        failed = subprocess.run(tests, env=ENVIRONMENT, cwd=ROOT).returncode != 0
    print(f"{machine['text']}\n\n{measure.HEADING}", flush=True)
    at_once = 1 if on_cpu else max(1, os.cpu_count() - 2)
    with tempfile.NamedTemporaryFile() as turns, ThreadPoolExecutor(at_once) as pool:
        if not on_cpu:
            ENVIRONMENT["BENCHMARK_TURNS"] = turns.name
        for start in range(0, len(chosen), at_once):
            jobs = chosen[start : start + at_once]
            results = pool.map(lambda job: in_own_process("--inside", job.name), jobs)
            for job, result in zip(jobs, results, strict=True):
                failed |= result is None
                print(measure.table_row(job, result), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
