"""Weighted and incomplete fits by plain least squares, each to the same loss within 1e-9."""

from functools import partial

import numpy as np

from jobs_pca import size
from measure import Job, race


def problem(shape, rank, kind):
    """`rank` factors and unit noise, with a share of the cells missing or log-normal weights."""
    rng = np.random.default_rng(0)
    *batch, n, p = shape
    scores = rng.standard_normal((*batch, n, rank)) * np.linspace(2, 1, rank)
    x = (
        scores @ rng.standard_normal((*batch, rank, p))
        + rng.standard_normal(shape)
        + rng.standard_normal(p)
    )
    if kind == "log-normal":
        return x, rng.lognormal(size=shape)
    x[rng.random(shape) < int(kind.split("%")[0]) / 100] = np.nan
    return x, None


def vectorised_als(xp, x, w, rank, goal, start=None, limit=500):
    """ALS whose normal equations are matrix products, until every loss is down to `goal`.

    In its favour, the goal spares it a stopping rule, and it may leave one table in 500 behind.
    """
    if w is None:
        w, x = xp.asarray(~xp.isnan(x), dtype=x.dtype), xp.nan_to_num(x)
    z = x - ((w * x).sum(-2) / w.sum(-2))[..., None, :]
    wz = w * z
    total = (wz * z).sum((-2, -1))
    if (b := start) is None:
        wide = x.shape[-2] < x.shape[-1]
        b = xp.linalg.eigh(wz @ wz.mT if wide else wz.mT @ wz)[1][..., -rank:]
        b = wz.mT @ b if wide else b
    stragglers = len(x) // 500 if x.ndim == 3 else 0
    m = xp.zeros_like(b[..., :1])

    def products(w, f):
        pairs = (f[..., :, None] * f[..., None, :]).reshape(*f.shape[:-1], -1)
        return (w @ pairs).reshape(*w.shape[:-1], f.shape[-1], -1)

    for _ in range(limit):
        normal = products(w, xp.concatenate([b, m], -1))
        right = (wz @ b)[..., None] - normal[..., :rank, rank:]
        a = xp.linalg.solve(normal[..., :rank, :rank], right)[..., 0]
        a = xp.concatenate([a, xp.ones_like(a[..., :1])], -1)
        right = wz.mT @ a
        both = xp.linalg.solve(products(w.mT, a), right[..., None])[..., 0]
        b, m = both[..., :rank], both[..., rank:]
        loss = total - (both * right).sum((-2, -1))
        if (loss > goal).sum() <= stragglers:
            break
    return loss


def fill_em(x, rank, goal):
    """statsmodels takes no goal, so this takes the loosest of a few tolerances that reaches it."""
    from statsmodels.multivariate.pca import PCA

    def run(tolerance):
        options = {"standardize": False, "method": "eig", "missing": "fill-em", "max_em_iter": 500}
        return PCA(x, rank, tol_em=tolerance, **options)

    for tolerance in (1e-3, 1e-4, 1e-5, 1e-6):
        if (loss := np.nansum((x - run(tolerance).projection) ** 2)) <= goal:
            break
    return lambda: run(tolerance) and loss


def weighted(shape, rank, kind, peer):
    import jbiplot as jb

    x, w = problem(shape, rank, kind)
    ours = partial(jb.pca, x, rank, weights=w, penalty=0)

    def peers(fit):
        goal = fit.loss * (1 + 1e-9)
        if peer == "fill-em":
            return {"statsmodels fill-em": fill_em(x, rank, goal)}
        if peer == "torch":
            import torch

            def through_torch():
                data = (
                    None if part is None else torch.as_tensor(np.asarray(part), device=DEVICE)
                    for part in (x, w, goal)
                )
                cells, weights, limit = data
                return vectorised_als(torch, cells, weights, rank, limit).cpu().numpy()

            return {"torch ALS": through_torch}
        random = np.random.default_rng(0).standard_normal((*shape[:-2], shape[-1], rank))
        als = partial(vectorised_als, np, x, w, rank, goal)
        return {"NumPy ALS, SVD start": als, "NumPy ALS, random start": partial(als, random, 60)}

    # statsmodels fixes the means before it iterates, so its loss stays a little higher.
    within = 1e-3 if peer == "fill-em" else 1e-9
    return race(ours, peers, lambda fit, loss: np.mean(abs(loss / fit.loss - 1) <= within) >= 0.998)


def job(shape, rank, kind, target=None, peer="numpy"):
    name = f"weighted {size(shape)}, rank {rank}, {kind}" + f", {peer}" * (peer != "numpy")
    platforms = ("gpu",) if peer == "torch" else ("cpu",)
    return Job(name, partial(weighted, shape, rank, kind, peer), target, platforms)


DEVICE = "cuda"
CASES = [
    ((20_000, 500), 2, "30% missing"),
    ((20_000, 500), 5, "log-normal"),
    ((2_000, 100, 20), 2, "30% missing"),
]
JOBS = [
    *(job(*case, 5) for case in CASES),
    job(*CASES[0], 30, "fill-em"),
    job((2_000, 100, 20), 2, "log-normal"),
    job((300_000, 30), 3, "30% missing"),
    job((3_000, 3_000), 3, "30% missing"),
    job((200, 30_000), 2, "log-normal"),
    *(job(*case, 3, "torch") for case in CASES),
]
