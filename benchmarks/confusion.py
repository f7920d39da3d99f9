"""How often `jb.diagnose` names the model that made a table. Prints a Markdown table.

python benchmarks/confusion.py [TABLES [NOISE [SHARE OF GAPS]]]
"""

import sys
import warnings

import numpy as np

import jbiplot as jb

KINDS = "additive", "multiplicative", "concurrent", "rows regression", "columns regression", "none"
SHAPES = (6, 5), (10, 8), (8, 20), (20, 10), (50, 30)


def tables(kind, count, n, p, noise=0.1, gaps=0.0, seed=0):
    """Effects have SD 1 and are uncorrelated, so every table is clearly of its kind.

    Half of the tables have factors about 0, whose products have no main effects.
    """
    rng = np.random.default_rng([seed, n, p, KINDS.index(kind)])

    def effects(size):
        columns = np.concatenate([np.ones((count, size, 1)), rng.normal(size=(count, size, 2))], 2)
        return np.moveaxis(np.linalg.qr(columns)[0][..., 1:] * np.sqrt(size), 2, 0)

    (a, c), (b, d) = effects(n)[..., None], effects(p)[:, :, None]
    shift = 2.0 * (np.arange(count) % 2)[:, None, None]
    y = {
        "additive": 5 * shift + a + b,
        "multiplicative": (a + shift) * (b + shift),
        "concurrent": 10 + (a + shift) * (b + shift),
        "rows regression": 10 + a + (c + shift) * b,
        "columns regression": 10 + b + a * (d + shift),
        "none": (a + shift) * (b + shift) + c * d,
    }[kind] + noise * rng.normal(size=(count, n, p))
    if gaps:
        # Scattered along diagonals, so that every row and column keeps enough cells.
        i, j = (rng.permuted(np.tile(np.arange(x), (count, 1)), axis=1) for x in (n, p))
        y[(i[:, :, None] + 3 * j[:, None]) % round(1 / gaps) == 0] = np.nan
    return y


def confusion(count, n, p, *options):
    found = (jb.diagnose(tables(kind, count, n, p, *options)).model for kind in KINDS)
    return np.array([[np.mean(models == kind) for kind in KINDS] for models in found])


if __name__ == "__main__":
    warnings.simplefilter("ignore", jb.DataWarning)
    count, *options = map(float, sys.argv[1:] or ["2000"])
    each = np.array([confusion(int(count), n, p, *options) for n, p in SHAPES])
    print(f"| Made by | {' | '.join(KINDS)} | Least right |\n|---|{'--:|' * 7}")
    for i, kind in enumerate(KINDS):
        worst = each[:, i, i].argmin()
        n, p = SHAPES[worst]
        shares = " | ".join(f"{100 * x:.1f}" for x in each[:, i].mean(axis=0))
        print(f"| {kind} | {shares} | {100 * each[worst, i, i]:.1f} at {n} × {p} |")
