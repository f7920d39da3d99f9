"""Ridge paths, with and without the leave-one-out error, and the minimum covariance determinant."""

from functools import partial

import numpy as np

from jobs_pca import size, table
from measure import Job, race


def numpy_path(x, y, penalties, loo, solver):
    n = x.shape[-2]
    z = x - x.mean(axis=-2, keepdims=True)
    y = y - y.mean(axis=-1, keepdims=True)
    if solver == "svd":
        z /= (scales := np.sqrt(np.einsum("...ij,...ij->...j", z, z) / n))[..., None, :]
        u, s, axes = np.linalg.svd(z, full_matrices=False)
        axes, effects = axes.mT / scales[..., None], y[..., None, :] @ u
    else:
        gram = z.mT @ z
        scales = np.sqrt(gram.diagonal(axis1=-2, axis2=-1) / n)
        values, axes = np.linalg.eigh(gram / scales[..., None] / scales[..., None, :])
        s, axes = np.sqrt(values), axes / scales[..., None]
        effects = y[..., None, :] @ z @ axes / s[..., None, :]
        u = z @ (axes / s[..., None, :]) if loo else None
    s = s[..., None, :]
    kept = s * s / (s * s + penalties[:, None])
    coef = (kept / s * effects) @ axes.mT
    rss = (y * y).sum(axis=-1, keepdims=True) - (kept * (2 - kept) * effects**2).sum(axis=-1)
    found = [coef, rss / (n - kept.sum(axis=-1)) ** 2]
    if loo:
        errors = u @ (kept * effects).mT
        errors -= y[..., None]
        u *= u
        slack = u @ kept.mT
        slack -= 1 - 1 / n
        errors /= slack
        found.append(np.einsum("...il,...il->...l", errors, errors) / n)
    return found


def scikit_learn_loop(x, y, penalties):
    from sklearn.linear_model import Ridge

    scales = x.std(axis=0)
    z = x / scales
    return [np.array([Ridge(k, solver="cholesky").fit(z, y).coef_ / scales for k in penalties])]


def agrees(ours, theirs):
    return all(abs(a - b).max() <= 1e-8 * abs(a).max() for a, b in zip(ours, theirs, strict=False))


def path(shape, count, loo, peer, kind):
    import jbiplot as jb

    x, rng = table(shape), np.random.default_rng(1)
    if kind == "collinear":
        x[..., 1] = x[..., 0] + 1e-4 * x[..., 1]
    y = x @ rng.standard_normal(shape[-1]) + 5 * rng.standard_normal(shape[:-1])
    penalties = np.geomspace(1e-2, 1e2 * shape[-2], count)

    def ours():
        fit = jb.ridge(x, y, penalties)
        return [fit.coef, fit.gcv] + ([fit.loo] if loo else [])

    if peer == "scikit-learn":
        # Each penalty costs the same, so a twentieth of them is timed.
        loop = {"scikit-learn Ridge loop": partial(scikit_learn_loop, x, y, penalties[::20])}
        report = race(ours, loop, lambda found, theirs: agrees([found[0][::20]], theirs))
        return report | {"theirs": 20 * report["theirs"]}
    solvers = ["eigh"] * (shape[-2] > shape[-1] and kind != "collinear") + ["svd"]
    peers = {f"NumPy {name}": partial(numpy_path, x, y, penalties, loo, name) for name in solvers}
    return race(ours, peers, agrees, lambda found: sum(part.nbytes for part in found))


def mcd(shape):
    from sklearn.covariance import MinCovDet

    import jbiplot as jb

    x = table(shape)
    x[: len(x) // 10] += 10

    def log_det(support):
        return np.linalg.slogdet(np.cov(x[support].T))[1]

    return race(
        lambda: jb.data_ellipsoid(x, robust=True).support,
        {"scikit-learn MinCovDet": lambda: MinCovDet(random_state=0).fit(x).raw_support_},
        lambda ours, theirs: log_det(ours) <= log_det(theirs) + 1e-10,
    )


def job(shape, count, loo, target=None, peer="numpy", kind=""):
    details = [f"{count} penalties", "with loo" * loo, kind, peer * (peer != "numpy")]
    name = ", ".join(filter(None, [f"ridge {size(shape)}", *details]))
    return Job(name, partial(path, shape, count, loo, peer, kind), target)


TALL, STACK = (100_000, 200), (5_000, 100, 10)
JOBS = [
    job(TALL, 200, True, 2),
    job(TALL, 200, False),
    job(STACK, 50, True, 5),
    job(STACK, 50, False),
    job(TALL, 200, False, 20, "scikit-learn"),
    job(TALL, 200, True, kind="collinear"),
    job((1_000_000, 20), 50, True),
    job((10_000, 2_000), 200, True),
    job((300, 20_000), 50, True),
    job((500, 400, 40), 20, True),
    job((100, 10), 50, True),
    *(
        Job(f"mcd {size(shape)}", partial(mcd, shape), target)
        for shape, target in [((20_000, 10), 10), ((200, 3), None), ((5_000, 40), None)]
    ),
]
