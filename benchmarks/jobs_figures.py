"""From a file to a figure in a new process, and the figure of a million rows."""

import io
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from measure import Job, once, warm

SCRIPT = """
import sys
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

frame = pd.read_csv(sys.argv[1])
groups = frame.pop("cultivar")
model = PCA(2)
scores = model.fit_transform(StandardScaler().fit_transform(frame))
figure, ax = plt.subplots()
for name in groups.unique():
    ax.scatter(*scores[groups == name].T, label=name)
for name, (x, y) in zip(frame, 6 * model.components_.T):
    ax.arrow(0, 0, x, y, head_width=0.1)
    ax.text(x, y, name)
ax.set(xlabel="PC1", ylabel="PC2", aspect="equal")
ax.legend()
figure.savefig(sys.argv[2], dpi=300)
"""


def new_process():
    wine = Path(__file__).parents[1] / "jbiplot" / "datasets" / "wine.csv"
    with tempfile.TemporaryDirectory() as folder:
        figure = Path(folder) / "wine.png"
        ours = ["-m", "jbiplot", "pca", wine, "--scale", "--groups", "cultivar", "-o", figure]
        commands = [ours, ["-c", SCRIPT, wine, figure]]
        run = partial(subprocess.run, check=True, capture_output=True)
        rounds = [[once(partial(run, [sys.executable, *c]))[0] for c in commands] for _ in range(8)]
    ours, theirs = map(statistics.median, zip(*rounds[1:], strict=True))
    return {"ours": ours, "peer": "scikit-learn + matplotlib script", "theirs": theirs}


def million_rows():
    """Against an empty figure of the same size plus one binning pass, both as 300 dpi PNG."""
    from matplotlib.figure import Figure

    import jbiplot as jb

    rng = np.random.default_rng(0)
    groups = rng.integers(0, 3, 10**6)
    fit = jb.pca(rng.standard_normal((10**6, 8)) + 2 * rng.standard_normal((3, 8))[groups])

    def ours():
        figure = fit.plot(groups=groups).figure
        figure.savefig(io.BytesIO(), dpi=300)
        return figure

    def empty():
        figure = Figure(size)
        figure.add_subplot()
        figure.savefig(io.BytesIO(), dpi=300)
        np.histogram2d(*fit.scores.T, bins=256)

    first, figure = once(ours)
    size = figure.get_size_inches()
    return {
        "first": first,
        "ours": warm(ours),
        "peer": "empty figure + histogram2d",
        "theirs": warm(empty),
    }


JOBS = [
    Job("figure: new process, CSV to PNG", new_process, 1 / 1.3),
    Job("figure: 1,000,000 rows by group", million_rows, 1 / 2),
]
