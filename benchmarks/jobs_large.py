"""Files, sparse matrices, several processes, and growth with the number of rows.

Files are written to the temporary folder (set TMPDIR), and are in the page cache when timed.
Run as a script, this fits and bootstraps one file and reports the process's own memory:

    python benchmarks/jobs_large.py ROWS COLUMNS REPLICATES [npy | zarr | h5 | parquet]
"""

import functools
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from measure import Job, once, peak_growth, race, warm


def pieces(n, p, rows):
    """Five factors of falling strength, plus noise and column means."""
    rng = np.random.default_rng(0)
    axes = rng.standard_normal((5, p)) * np.array([3, 2, 1.5, 1, 0.7])[:, None]
    noise = rng.standard_normal((rows + 997, p)) + rng.standard_normal(p)
    for i, start in enumerate(range(0, n, rows)):
        count = min(rows, n - start)
        yield start, rng.standard_normal((count, 5)) @ axes + noise[i % 997 :][:count]


def write(folder, n, p, kind):
    path, rows = Path(folder, f"table.{kind}"), 2**21 // p
    if kind == "parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        schema = pa.schema([(f"x{j}", pa.float64()) for j in range(p)])
        with pq.ParquetWriter(path, schema, use_dictionary=False) as file:
            for _, part in pieces(n, p, 8 * rows):
                file.write_table(pa.table(list(part.T.copy()), schema=schema))
        return path
    if kind == "zarr":
        import zarr

        array = zarr.create_array(path, shape=(n, p), chunks=(rows, p), dtype="f8")
    elif kind == "h5":
        import h5py

        array = h5py.File(path, "w").create_dataset("x", (n, p), "f8", chunks=(rows, p))
    else:
        array = np.lib.format.open_memmap(path, "w+", np.float64, (n, p))
    for start, part in pieces(n, p, rows):
        array[start : start + len(part)] = part
    return path


def from_file(n, p, kind):
    import dask.array as da
    import zarr
    from dask_ml.decomposition import PCA
    from sklearn.decomposition import IncrementalPCA

    import jbiplot as jb

    def incremental():
        model, rows = IncrementalPCA(2), max(5 * p, 2**21 // p)
        for start in range(0, n, rows):
            model.partial_fit(x[start : start + rows])
        for start in range(0, n, rows):
            model.transform(x[start : start + rows])
        return model.singular_values_

    def in_dask(**options):
        model = PCA(2, random_state=0, **options)
        model.fit_transform(lazy).compute()
        return model.singular_values_

    with tempfile.TemporaryDirectory() as folder:
        path = write(folder, n, p, kind)
        x = zarr.open(path) if kind == "zarr" else np.load(path, mmap_mode="r")
        lazy = da.from_zarr(x) if kind == "zarr" else da.from_array(x, (2**21 // p, p), name=False)
        peers = {
            "dask-ml, randomised": functools.partial(in_dask, svd_solver="randomized"),
            "dask-ml, 2 power steps": lambda: in_dask(svd_solver="randomized", iterated_power=2),
            "dask-ml, exact": functools.partial(in_dask, svd_solver="full"),
            "IncrementalPCA": incremental,
        }
        # The peers may be approximate: three digits count.
        return race(
            lambda: jb.pca(path),
            peers,
            lambda fit, s: np.allclose(s, fit.singular_values, rtol=1e-3),
            lambda fit: 3 * fit.rows.squares.nbytes,
        )


def of_sparse(n, p, density, structured):
    from scipy import sparse
    from sklearn.decomposition import PCA

    import jbiplot as jb

    rng = np.random.default_rng(0)
    x = sparse.random_array((n, p), density=density, format="csr", rng=rng)
    if structured:
        rows, columns = rng.integers(6, size=n), rng.integers(6, size=p)
        own = np.repeat(rows, np.diff(x.indptr))
        x.data *= 1 + (own == columns[x.indices]) * (1 + own)

    def peer():
        model = PCA(2, svd_solver="arpack", random_state=0)
        model.fit_transform(x)
        return model.singular_values_

    return race(
        lambda: jb.pca(x),
        {"scikit-learn, ARPACK": peer},
        lambda fit, s: np.allclose(s, fit.singular_values, rtol=1e-10),
    )


def in_processes(n, p, replicates):
    def run(count):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        command = [sys.executable, __file__, "--member", *map(str, (n, p, replicates, port, count))]
        members = [
            subprocess.Popen([*command, str(i)], stdout=subprocess.PIPE) for i in range(count)
        ]
        printed = [member.communicate()[0] for member in members]
        return json.loads(printed[0])

    (_, alone), (first, together) = run(1), run(2)
    return {"first": first, "ours": together, "peer": "One such process", "theirs": alone}


def member(n, p, replicates, port, count, number):
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[number]])
    import jbiplot as jb

    jb.join_cluster(f"127.0.0.1:{port}", count, number)
    fit = jb.pca(next(pieces(n, p, n))[1])
    first, *times = (once(lambda: jb.bootstrap(fit, replicates))[0] for _ in range(6))
    print(json.dumps([first, float(np.median(times))]))


def tenfold(n, p, replicates):
    """Against ten times the time for a tenth of the rows, so that 1 is linear."""
    import jbiplot as jb

    def study(x):
        fit = jb.pca(x)
        return jb.bootstrap(fit, replicates) if replicates else fit

    with tempfile.TemporaryDirectory() as folder:
        x = np.load(write(folder, 10 * n, p, "npy"), mmap_mode="r")
        times = []
        for call in (functools.partial(study, x[:n]), functools.partial(study, x)):
            call()
            times.append(warm(call))
        memory = peak_growth(call)[0]
    return {
        "ours": times[1],
        "memory": memory,
        "peer": "A tenth, 10 times",
        "theirs": 10 * times[0],
    }


def own_memory(n, p, replicates, kind="npy"):
    def field(name):
        lines = Path("/proc/self/status").read_text().splitlines()
        return 1024 * int(next(line for line in lines if line.startswith(name)).split()[1])

    def watch():
        while True:
            peak[0] = max(peak[0], field("RssAnon"))
            time.sleep(0.005)

    with tempfile.TemporaryDirectory() as folder:
        writer = f"import jobs_large; jobs_large.write({folder!r}, {n}, {p}, {kind!r})"
        subprocess.run([sys.executable, "-c", writer], cwd=Path(__file__).parent, check=True)
        import jbiplot as jb

        peak = [0]
        threading.Thread(target=watch, daemon=True).start()
        seconds, fit = once(lambda: jb.pca(Path(folder, f"table.{kind}")))
        print(f"{8e-9 * n * p:.1f} GB: fit in {seconds:.1f} s, {peak[0] / 1e9:.2f} GB", flush=True)
        seconds = once(lambda: jb.bootstrap(fit, replicates).column_regions())[0]
        print(f"{replicates} replicates in {seconds:.1f} s, {peak[0] / 1e9:.2f} GB")
        print(f"With the file's mapped pages: {field('VmHWM') / 1e9:.2f} GB")


def job(name, target, function, *arguments):
    return Job(name, functools.partial(function, *arguments), target)


JOBS = [
    job("memory map 1,000,000 x 100", 3, from_file, 10**6, 100, "npy"),
    job("memory map 100,000 x 1,000", 3, from_file, 10**5, 1000, "npy"),
    job("Zarr 1,000,000 x 100", 3, from_file, 10**6, 100, "zarr"),
    job("Zarr 100,000 x 1,000", 3, from_file, 10**5, 1000, "zarr"),
    job("sparse 200,000 x 20,000 at 1%, six groups", 1.5, of_sparse, 200_000, 20_000, 0.01, True),
    job("sparse 200,000 x 20,000 at 1%, noise", 1.5, of_sparse, 200_000, 20_000, 0.01, False),
    job("sparse 1,000,000 x 2,000 at 0.3%, six groups", None, of_sparse, 10**6, 2000, 0.003, True),
    job("sparse 5,000 x 100,000 at 1%, six groups", None, of_sparse, 5000, 10**5, 0.01, True),
    job(
        "two one-core processes, 10,000 x 50, 10,000 replicates",
        1.8,
        in_processes,
        10**4,
        50,
        10**4,
    ),
    job(
        "two one-core processes, 10,000 x 50, 2,000 replicates", 1.8, in_processes, 10**4, 50, 2000
    ),
    job(
        "two one-core processes, 20,000 x 500, 500 replicates", 1.8, in_processes, 20_000, 500, 500
    ),
    job("tenfold: fit of 1,000,000 x 1,000", None, tenfold, 10**5, 1000, 0),
    job("tenfold: fit of 10,000,000 x 50", None, tenfold, 10**6, 50, 0),
    job("tenfold: 2,000 replicates of 100,000 x 50", None, tenfold, 10**4, 50, 2000),
    job("tenfold: 200 replicates of 200,000 x 500", None, tenfold, 20_000, 500, 200),
    job("tenfold: 200 replicates of 2,000,000 x 50", None, tenfold, 200_000, 50, 200),
]

if __name__ == "__main__":
    if sys.argv[1] == "--member":
        member(*map(int, sys.argv[2:]))
    else:
        own_memory(*map(int, sys.argv[1:4]), *sys.argv[4:])
