"""The simulations behind the weighted fit's defaults. Prints Markdown tables.

python benchmarks/studies.py [starts] [penalty] [robust]
"""

import sys
import warnings

import numpy as np
from scipy.linalg import subspace_angles

import jbiplot as jb
from jbiplot_kernels import penalty


def factors(rng, n, p, sizes, noise, batch=()):
    scores = rng.standard_normal((*batch, n, len(sizes))) * sizes
    return scores @ rng.standard_normal((*batch, len(sizes), p)) + noise * rng.standard_normal(
        (*batch, n, p)
    )


def observed(rng, shape, share, least, blocks=False):
    """A mask with about `share` missing and at least `least` cells in each row and column."""
    while True:
        if blocks:
            # Runs of five rows lose runs of three columns together.
            coarse = rng.random((shape[0] // 5 + 1, shape[1] // 3 + 1))
            chance = np.kron(coarse, np.ones((5, 3)))[: shape[0], : shape[1]] + 1e-9 * rng.random(
                shape
            )
        else:
            chance = rng.random(shape)
        mask = (chance > share) | (chance >= np.sort(chance, axis=1)[:, [-least]])
        linked = np.linalg.matrix_power(1.0 * mask.T @ mask / mask.size, shape[1])
        if (mask.sum(axis=0) > least).all() and (linked > 0).all():
            return mask


def best_of_random_starts(rng, x, w, rank, starts=50, sweeps=400):
    """An independent ALS, with column means, on all starts of all tables (tables, n, p) at once."""

    def regress(w, z, f):
        pairs = (f[..., None] * f[..., None, :]).reshape(*f.shape[:-1], -1)
        normal = (w @ pairs).reshape(*f.shape[:2], -1, f.shape[-1], f.shape[-1])
        ridge = 1e-13 * np.trace(normal, axis1=-2, axis2=-1)[..., None, None] * np.eye(f.shape[-1])
        return np.linalg.solve(normal + ridge, ((w * z) @ f)[..., None])[..., 0]

    x, w = x[:, None], w[:, None]
    b, m = rng.standard_normal((len(x), starts, x.shape[-1], rank)), 0
    for _ in range(sweeps):
        a = regress(w, x - m, b)
        both = regress(w.mT, x.mT, np.concatenate([a, np.ones_like(a[..., :1])], -1))
        b, m = both[..., :rank], both[..., rank:].mT
    return (w * (x - m - a @ b.mT) ** 2).sum(axis=(-2, -1)).min(axis=1)


def starts():
    print("| Problems | Best loss reached | Lower than it | Said to diverge |\n|---|--:|--:|--:|")
    rng = np.random.default_rng(0)
    for n, p, rank in [(20, 8, 2), (30, 12, 3)]:
        for kind in ("40% to 60% missing", "log-normal weights, sigma 2"):
            x = factors(rng, n, p, np.linspace(1.5, 1, rank), 1, (50,))
            if "missing" in kind:
                w = np.array(
                    [observed(rng, (n, p), rng.uniform(0.4, 0.6), rank + 1) for _ in x], float
                )
            else:
                w = rng.lognormal(0, 2, x.shape)
            with warnings.catch_warnings(action="ignore"):
                fits = jb.pca(x, rank, weights=w, penalty=0)
            excess = fits.loss / best_of_random_starts(rng, x, w, rank) - 1
            counts = (excess < 1e-6).sum(), (excess < -1e-6).sum(), (~fits.converged).sum()
            print(
                f"| 50 of {n} x {p}, rank {rank}, {kind} | {' | '.join(map(str, counts))} |",
                flush=True,
            )


def held_out():
    """Root mean squared error on the hidden cells, relative to that of the best fixed penalty."""
    rng = np.random.default_rng(0)
    wine = jb.datasets.wine().iloc[:, 1:]
    tables = [
        (((wine - wine.mean()) / wine.std()).to_numpy(), 2),
        (factors(rng, 178, 13, [2, 1], 0.2), 2),
        (factors(rng, 178, 13, [1, 0.6], 1), 2),
        (factors(rng, 100, 30, [3, 1, 0.5], 0.7), 3),
        (factors(rng, 100, 30, [2, 1], 0.7), 3),
    ]
    fixed, strengths = (1e-4, 1e-3, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 1), (0.3, 1, 2, 4)
    names = ["Column means", "Penalty 0.0001", "0.01", "0.1", *(f"Rule x {x:g}" for x in strengths)]
    print(f"| Missing | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    default = penalty.STRENGTH
    for blocks in (False, True):
        for share in (0.1, 0.3, 0.5, 0.8):
            ratios = []
            for x, rank in tables:
                mask = np.array([observed(rng, x.shape, share, rank, blocks) for _ in range(4)])
                hidden = np.where(mask, x, np.nan)
                fills = [np.nanmean(hidden, axis=1, keepdims=True)]
                with warnings.catch_warnings(action="ignore"):
                    fills += [jb.pca(hidden, rank, penalty=value).impute() for value in fixed]
                for penalty.STRENGTH in strengths:
                    fills.append(jb.pca(hidden, rank).impute())
                errors = np.array([np.sqrt(np.square(fill - x)[~mask].mean()) for fill in fills])
                ratios.append(errors[[0, 1, 4, 6, *range(10, 14)]] / errors[1:10].min())
            cells = (f"{x:.2f}" for x in np.exp(np.log(ratios).mean(axis=0)))
            print(
                f"| {share:.0%}, {'blocks' if blocks else 'random'} | {' | '.join(cells)} |",
                flush=True,
            )
    penalty.STRENGTH = default


def robust():
    print("| 50 tables | Errors | Plain, median | Robust, median | Robust, worst |")
    print("|---|--:|--:|--:|--:|")
    rng = np.random.default_rng(0)
    for n, p in [(60, 6), (100, 10), (200, 30), (30, 100)]:
        for size in (10, 1000):
            axes = np.linalg.qr(rng.standard_normal((50, p, 2)))[0].mT * np.sqrt(p)
            x = rng.standard_normal((50, n, 2)) * [3, 2] @ axes + 0.5 * rng.standard_normal(
                (50, n, p)
            )
            errors = size * x.std() * rng.uniform(-1, 1, x.shape)
            spoilt = np.where(rng.random(x.shape) < 0.05, errors, x)
            plain, adaptive = (
                [
                    np.degrees(subspace_angles(*pair).max())
                    for pair in zip(fit.loadings, jb.pca(x).loadings, strict=True)
                ]
                for fit in (jb.pca(spoilt), jb.pca(spoilt, robust=True))
            )
            angles = (f"{x:.1f}°" for x in (np.median(plain), np.median(adaptive), max(adaptive)))
            print(f"| {n} x {p} | up to {size:,} SD | {' | '.join(angles)} |", flush=True)


if __name__ == "__main__":
    for name, study in {"starts": starts, "penalty": held_out, "robust": robust}.items():
        if name in sys.argv[1:] or len(sys.argv) == 1:
            study()
            print()
