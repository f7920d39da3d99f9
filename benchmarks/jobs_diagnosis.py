"""Stacks of diagnoses, and the leading plane of large square matrices."""

import numpy as np

from confusion import KINDS, tables
from jobs_family import job
from measure import race


def losses(y):
    """The five models and the rank-2 fit of one table, from its small Gram matrices."""
    (n, p), mean = y.shape, y.mean()
    z = y - mean
    a, b = z.mean(axis=1), z.mean(axis=0)
    by_rows, by_columns = z - a[:, None], z - b
    w = by_rows - b
    grams = np.stack([x.T @ x for x in (y, by_rows, by_columns, z, w)])
    values, axes = np.linalg.eigh(grams)
    left = values[:, :-1].sum(axis=1)

    # The concurrent fit alternates between its two vectors, from the better regression's.
    a, b = a * np.sqrt(p), b * np.sqrt(n)
    v, held = axes[1, :, -1], 0
    if left[2] < left[1]:
        v = axes[2, :, -1] - axes[2, :, -1].mean()
    for _ in range(200):
        v = v / np.sqrt(v @ v)
        u = leading(a, w @ v)
        v = leading(b, back := u @ w)
        before, held = held, (a @ u) ** 2 + (b @ v) ** 2 + (back @ v) ** 2
        if held - before < 1e-13 * held:
            break
    return values[4].sum(), left[0], values[3].sum() - held, left[1], left[2], values[3, :-2].sum()


def leading(x, y):
    angle = 0.5 * np.arctan2(2 * (x @ y), x @ x - y @ y)
    mix = np.cos(angle) * x + np.sin(angle) * y
    return mix / np.sqrt(mix @ mix)


def stack(count, n, p):
    from scipy.special import fdtrc

    import jbiplot as jb

    y = np.concatenate([tables(kind, count // 5, n, p) for kind in KINDS[:5]])

    def loop():
        found = np.array([losses(table) for table in y])
        freedom = (n - 2) * (p - 2)
        first = (
            n * p - np.array([n + p - 1, n + p - 1, n + p, 2 * n + p - 2, n + 2 * p - 2]) - freedom
        )
        kept = fdtrc(first, freedom, (found[:, :5] / found[:, 5:] - 1) * freedom / first) > 0.01
        return found, kept.argmax(axis=1)

    def ours():
        found = jb.diagnose(y)
        assert len(found.model) == len(y)
        return found

    def agrees(found, theirs):
        return np.isclose(found.evidence.loss, theirs[0][:, :5], rtol=1e-6).mean() > 0.98

    return race(ours, {"NumPy loop": loop}, agrees, lambda x: x.rows.nbytes + x.columns.nbytes)


def plane(kind, n, noise):
    from scipy.sparse.linalg import eigsh, svds

    import jbiplot as jb

    rng = np.random.default_rng(0)
    left, right = rng.standard_normal((2, n, 12))
    o = left * (-0.8) ** np.arange(12) @ (left + right).T + noise * rng.standard_normal((n, n))
    if kind == "symmetric":
        o = (o + o.T) / 2
    peers = {
        "symmetric": lambda: eigsh(o, 2, tol=1e-10)[0],
        "skew": lambda: svds(o - o.T, 2, tol=1e-6)[1][:1] / 2,
        "hermitian": lambda: eigsh((0.5 + 0.5j) * o + (0.5 - 0.5j) * o.T, 1, tol=1e-10)[0],
    }

    def agrees(found, values):
        own = found.singular_values if kind == "skew" else found.eigenvalues
        return np.allclose(np.sort(own), np.sort(values), rtol=1e-9)

    return race(lambda: getattr(jb, kind)(o), {"SciPy's ARPACK": peers[kind]}, agrees)


JOBS = [
    job("diagnoses of 10,000 x 20 x 10", 10, stack, 10_000, 20, 10),
    job("diagnoses of 2,000 x 50 x 30", None, stack, 2000, 50, 30),
    *(
        job(f"{x} plane of 5,000 x 5,000", 2, plane, x, 5000, 1)
        for x in ("symmetric", "skew", "hermitian")
    ),
    job("symmetric plane of 3,000 x 3,000, in strong noise", None, plane, "symmetric", 3000, 30),
]
