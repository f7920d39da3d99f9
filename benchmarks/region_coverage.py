"""How often the bootstrap's 95% regions and intervals cover the truth. Prints a Markdown table.

python benchmarks/region_coverage.py [TRIALS] [WORD ...]

The target is the population's markers, turned onto the fit's by orthogonal Procrustes rotation.
Each trial has new, randomly directed principal axes.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.signal import lfilter

import jbiplot as jb

REPLICATES = 500


class Case(NamedTuple):
    leading: tuple
    """Eigenvalues; the rest are 1."""
    n: int
    law: str = "normal"
    p: int = 8
    rank: int = 2
    scale: bool = False
    missing: float = 0
    design: str = ""

    def __str__(self):
        details = [self.law] + [f"{self.p} columns"] * (self.p != 8) + ["scaled"] * self.scale
        details += [f"rank {self.rank}"] * (self.rank != 2) + [self.design] * bool(self.design)
        details += [f"{self.missing:.0%} missing"] * (self.missing > 0)
        return f"{', '.join(map(str, self.leading))} | {self.n:,} | {', '.join(details)}"


APART, EVEN, TIED, STRONG = (9, 4), (5, 4.9), (9, 4, 3.9), (60, 30)
CASES = [
    *(Case(values, n) for values in (APART, EVEN, STRONG) for n in (50, 200)),
    *(Case(values, 200, "exponential") for values in (APART, EVEN, STRONG)),
    Case(APART, 50, "exponential"),
    Case((20, 10), 50, scale=True),
    Case((20, 10), 200, "exponential", scale=True),
    Case((16, 9, 5), 100, rank=3),
    Case(APART, 50, missing=0.1),
    Case(APART, 200, missing=0.2),
    Case(APART, 200, "exponential", missing=0.1),
    Case(APART, 1000, missing=0.1),
    Case(APART, 1000, missing=0.3),
    *(Case(TIED, n) for n in (50, 200, 1000)),
    Case(TIED, 200, "exponential"),
    Case((9, 4, 3), 200),
    Case((9,), 200),
    Case((4, 4, 4), 200),
    Case(APART, 150, design="means of 3 groups"),
    Case(APART, 300, design="50 clusters"),
    Case(APART, 300, design="10 clusters"),
    Case(APART, 1000, design="AR(1) in blocks"),
    Case(APART, 200, design="jackknife"),
    Case(APART, 200, design="partial"),
    *(Case(values, 50, p=p) for values, p in [(APART, 50), (APART, 500), (STRONG, 500)]),
]


def trial(case, rng):
    n, p, k = case.n, case.p, case.rank
    values = np.concatenate([case.leading, np.ones(p - len(case.leading))])
    root = np.linalg.qr(rng.standard_normal((p, p)))[0] * np.sqrt(values)
    e = rng.standard_normal((n, p)) if case.law == "normal" else rng.exponential(size=(n, p)) - 1
    options, means = {"replicates": REPLICATES}, None
    if "clusters" in case.design:
        count = int(case.design.split()[0])
        options["clusters"] = clusters = np.arange(n) % count
        e = np.sqrt(0.5) * (e + rng.standard_normal((count, p))[clusters])
    elif "blocks" in case.design:
        e, options["scheme"] = lfilter([np.sqrt(0.75)], [1, -0.5], e, axis=0), "blocks"
    elif "groups" in case.design:
        # Half of the variance in the plane lies between the groups.
        options["groups"] = groups = rng.integers(0, 3, n)
        angles = 2 * np.pi * np.arange(3) / 3
        means = np.column_stack([np.cos(angles), np.sin(angles)])
        e[:, :2] = np.sqrt(0.5) * e[:, :2] + means[groups]
    elif case.design:
        options = {"scheme": "jackknife"} if case.design == "jackknife" else {"partial": True}
    x, gaps = e @ root.T, rng.random((n, p)) < case.missing
    x[gaps & (gaps.sum(axis=1, keepdims=True) < p - k)] = np.nan
    if case.scale:
        u, s, _ = np.linalg.svd(root / np.linalg.norm(root, axis=1, keepdims=True))
        root, values = u * s, s * s

    fit = jb.pca(x, k, scale=case.scale)
    boot = jb.bootstrap(fit, seed=int(rng.integers(2**32)), **options)
    turn = orthogonal_procrustes(root[:, :k], fit.markers()[1])[0]
    if means is None:
        covered = boot.column_regions().contains(root[:, :k] @ turn).mean()
    else:
        covered = boot.group_regions().contains(means @ turn).mean()
    low, high = boot.interval("eigenvalues")
    return covered, boot.determined is False, ((low <= values[:k]) & (values[:k] <= high)).mean()


def main(trials="1000", *words):
    print("| Eigenvalues | n | Data | Regions | Called a tie | Eigenvalue intervals |")
    print("|---|--:|---|--:|--:|--:|")
    for case in CASES:
        if words and not any(word in str(case) for word in words):
            continue
        rng = np.random.default_rng(0)
        count = int(trials) // (4 if case.missing or case.p > 8 else 1)
        found = np.array([trial(case, rng) for _ in range(count)], float)
        (covered, tied, held), error = found.mean(axis=0), found[:, 0].std() / np.sqrt(count)
        print(
            f"| {case} | {covered:.1%} ± {100 * error:.1f} | {tied:.0%} | {held:.0%} |", flush=True
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", jb.DataWarning)
    main(*sys.argv[1:])
