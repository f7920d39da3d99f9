"""How often the 95% regions of a correspondence analysis cover the population's points.

    python benchmarks/count_coverage.py [TRIALS]

Tables are multinomial. The target is turned onto the fit by Procrustes rotation under the masses.
"""

import sys
import warnings

import numpy as np
from scipy.linalg import orthogonal_procrustes

import jbiplot as jb

CASES = [
    (8, 5, 5000, (0.3, 0.2, 0.1)),
    (6, 5, 3000, (0.25, 0.15, 0.05)),
    (20, 10, 20_000, (0.25, 0.17, 0.05)),
    (8, 6, 5000, (0.2, 0.2, 0.05)),
    (8, 6, 5000, (0.25, 0.15, 0.15)),
    (8, 6, 2000, (0.25, 0.001)),
    (5, 4, 193, (0.27, 0.1, 0.02)),
    (8, 5, 500, (0.3, 0.2, 0.05)),
    (20, 10, 3000, (0.25, 0.17, 0.05)),
]


def population(n, p, singular_values, rng):
    def standard(masses):
        shape = len(masses), len(singular_values)
        start = rng.choice([-1, 1], shape) * rng.uniform(0.6, 1, shape)
        roots = np.sqrt(masses)[:, None]
        return np.linalg.qr(np.hstack([roots, start]))[0][:, 1:] / roots

    while True:
        r, c = rng.dirichlet(np.full(n, 8)), rng.dirichlet(np.full(p, 8))
        shares = r[:, None] * c * (1 + standard(r) * singular_values @ standard(c).T)
        if shares.min() > 0:
            return shares


def trial(shares, truth, total, rng):
    fit = jb.ca(rng.multinomial(total, shares.ravel()).reshape(shares.shape))
    boot = jb.bootstrap(fit, 500, int(rng.integers(2**32)))
    roots = np.sqrt(fit.column_masses)[:, None]
    turn = orthogonal_procrustes(truth[1] * roots, fit.markers()[1] * roots)[0]
    regions = boot.row_regions(), boot.column_regions()
    return [own.contains(x @ turn).mean() for own, x in zip(regions, truth, strict=True)]


def main(trials="1000"):
    print("| Table | Total | Singular values | Rows | Columns |\n|---|--:|---|--:|--:|")
    for n, p, total, values in CASES:
        rng = np.random.default_rng(n + p)
        truth = jb.ca(shares := population(n, p, values, rng)).markers()
        rows, columns = np.mean([trial(shares, truth, total, rng) for _ in range(int(trials))], 0)
        shown = ", ".join(map(str, values))
        print(f"| {n} x {p} | {total:,} | {shown} | {rows:.1%} | {columns:.1%} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", jb.DataWarning)
    main(*sys.argv[1:])
