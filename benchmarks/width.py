"""Time every public call through Python, a stack, its figure and its command.

    python benchmarks/width.py [--parts python,stack,figure,command] [--most SIZES] [NAME ...]

Each call has a process of its own and no compilation cache. The result is printed as Markdown.
"""

import argparse
import io
import json
import statistics
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from measure import ENVIRONMENT, duration, once, warm
from width_calls import CALLS

PARTS = "python", "stack", "figure", "command"
MEMBERS = 700
ON_SAVED = {"project": ["saved.fit", "table.csv"], "plot": ["saved.fit"], "show": ["saved.fit"]}
timed = partial(warm, seconds=0.25, pause=0.15)


def inputs_of(call, shape):
    inputs = call.inputs(*shape)
    return inputs if isinstance(inputs, tuple) else (inputs,)


def job_of(call, inputs):
    return partial(call.run, *(call.prepare(*inputs) if call.prepare else inputs))


def beside_fastest_peer(call, inputs, result, job):
    """Its name, and its time over ours. The two take turns, since a machine's speed drifts."""
    times, peers = {}, call.peers(*inputs)
    for name, peer in peers.items():
        theirs = peer()
        if call.compared:
            np.testing.assert_allclose(call.compared(result), theirs, call.tolerance, err_msg=name)
        for threads in (None, 1):
            with threadpool_limits(threads):
                times[name, threads] = timed(peer, seconds=0.1)
    name, threads = min(times, key=times.get)
    is_brief, ratios = times[name, threads] < 0.01, []
    turn = partial(warm, seconds=0.02, pause=0 if is_brief else 0.12)
    for _ in range(9 if is_brief else 3):
        ours = turn(job)
        with threadpool_limits(threads):
            ratios.append(turn(peers[name]) / ours)
    return name, statistics.median(ratios)


def figure_of(call, result):
    call.draw(result).figure.savefig(io.BytesIO(), dpi=150)


def in_python(call, parts, most):
    """Peers come last, so that their imports do not shorten the first calls."""
    report, done = {}, {}
    for size, shape in list(zip(("small", "large", "tenfold"), call.shapes, strict=True))[:most]:
        job = job_of(call, inputs := inputs_of(call, shape))
        first, result = once(job)
        report[size] = first, timed(job)
        if size != "tenfold":
            done[size] = inputs, result, job
    if "stack" in parts and call.stacks:
        stacked = (np.repeat(x[None], MEMBERS, axis=0) for x in done["small"][0])
        job = job_of(call, tuple(stacked))
        report["stack"] = once(job)[0], timed(job)
    for size, (_, result, _) in done.items() if "figure" in parts and call.draw else ():
        job = partial(figure_of, call, result)
        report[f"figure {size}"] = once(job)[0], once(job)[0]
    for size, own in done.items() if "python" in parts and call.peers else ():
        report[f"peer {size}"] = beside_fastest_peer(call, *own)
    return report


def as_frame(first, *others):
    """The inputs as one table, in which the further ones' columns are extra0, extra1, ..."""
    if isinstance(first, str):
        return others[0]
    if isinstance(first, pd.DataFrame):
        return first
    if first.ndim == 3:
        levels = [
            [f"{name}{i}" for i in range(n)] for name, n in zip("abc", first.shape, strict=True)
        ]
        index = pd.MultiIndex.from_product(levels, names=list("abc"))
        return pd.Series(first.ravel(), index, name="value").reset_index()
    extras = (pd.DataFrame(x).add_prefix("extra") for x in others)
    return pd.concat([pd.DataFrame(first).add_prefix("x"), *extras], axis=1).round(6)


def on_command_line(call, most):
    """From a CSV file to a PNG in a new process: with an empty cache, and then again."""
    report, (name, *options) = {}, call.command.split()
    with tempfile.TemporaryDirectory() as folder:
        environment = ENVIRONMENT | {"JBIPLOT_CACHE": str(Path(folder, "cache"))}

        def run(*words):
            command = [sys.executable, "-m", "jbiplot", *words]
            subprocess.run(command, env=environment, cwd=folder, check=True, stdout=subprocess.PIPE)

        files = ON_SAVED.get(name, ["table.csv"])
        job = partial(run, name, *files, *options, *["-o", "figure.png"] * (name != "show"))
        for size, shape in list(zip(("small", "large"), call.shapes, strict=False))[:most]:
            as_frame(*inputs_of(call, shape)).to_csv(Path(folder, "table.csv"), index=False)
            if name in ON_SAVED:
                run("--no-cache", "pca", "table.csv", "--save", "saved.fit")
            report[f"command {size}"] = once(job)[0], once(job)[0]
    return report


def pair(report, key):
    return " / ".join(map(duration, report[key])) if key in report else ""


def shape_text(shape):
    return " x ".join(f"{n:,}" for n in (shape * 2 if len(shape) == 1 else shape))


def python_row(call, report):
    cells = [call.name]
    for size, shape in zip(("small", "large"), call.shapes, strict=False):
        peer = report.get(f"peer {size}")
        beside = peer and f"**{peer[1]:.2f}** {peer[0]}"
        cells += [shape_text(shape), pair(report, size), beside or ""]
    tenfold = report.get("tenfold")
    return [*cells, f"{tenfold[1] / report['large'][1]:.1f}" if tenfold else ""]


def interface_row(call, report):
    keys = "stack", "figure small", "figure large", "command small", "command large"
    return [call.name, *(pair(report, key) for key in keys)]


def print_row(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(*titles):
    print_row(titles)
    print("|---" * len(titles) + "|")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*")
    parser.add_argument("--parts", default=",".join(PARTS))
    parser.add_argument("--most", type=int, default=3, help="1 for only the small inputs")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    calls = [call for call in CALLS if call.name in options.names or not options.names]
    parts = options.parts.split(",")
    if options.inside:
        warnings.simplefilter("ignore")
        report = in_python(calls[0], parts, options.most)
        if "command" in parts and calls[0].command:
            report |= on_command_line(calls[0], options.most)
        print(json.dumps(report))
        return 0

    reports = []
    sides = ("First / warm", "Times the fastest peer")
    print_heading("Call", "Small", *sides, "Large", *sides, "Tenfold")
    for call in calls:
        own = [call.name, "--inside", "--parts", options.parts, "--most", str(options.most)]
        done = subprocess.run(
            [sys.executable, __file__, *own], env=ENVIRONMENT, stdout=subprocess.PIPE, text=True
        )
        if not done.returncode:
            reports.append((call, json.loads(done.stdout.splitlines()[-1])))
        print_row([call.name, "failed"] if done.returncode else python_row(*reports[-1]))
    print()
    stack = f"Stack of {MEMBERS} small"
    print_heading(
        "Call", stack, "Figure, small", "Figure, large", "Command, small", "Command, large"
    )
    for row in (interface_row(*report) for report in reports):
        if any(row[1:]):
            print_row(row)
    return int(len(reports) < len(calls))


if __name__ == "__main__":
    sys.exit(main())
