"""PCA of stacks and of large tables. Every peer returns singular values, loadings and scores."""

from functools import partial

import numpy as np

from measure import Job, race


def table(shape, kind="factors"):
    """Noise and means. "factors" adds ten of falling strength; "power" has variances 1/j."""
    rng = np.random.default_rng(0)
    *batch, n, p = shape
    x = rng.standard_normal(shape)
    if kind == "factors":
        x += (
            rng.standard_normal((*batch, n, 10))
            * 0.7 ** np.arange(10)
            @ rng.standard_normal((*batch, 10, p))
        )
    elif kind == "power":
        x /= np.sqrt(1 + np.arange(p))
    x += rng.standard_normal(p)
    return x


def gram_eigh(xp, x, rank):
    z = x - x.mean(-2)[..., None, :]
    wide = z.shape[-2] < z.shape[-1]
    values, vectors = xp.linalg.eigh(z @ z.mT if wide else z.mT @ z)
    s, vectors = xp.flip(values, (-1,))[..., :rank] ** 0.5, xp.flip(vectors, (-1,))[..., :rank]
    if wide:
        return s, z.mT @ vectors / s[..., None, :], vectors * s[..., None, :]
    return s, vectors, z @ (vectors * 1)


def full_svd(xp, x, rank):
    u, s, vt = xp.linalg.svd(x - x.mean(-2)[..., None, :], full_matrices=False)
    return s[..., :rank], vt[..., :rank, :].mT, u[..., :rank] * s[..., None, :rank]


def scikit_learn(x, rank, solver):
    from sklearn.decomposition import PCA

    model = PCA(rank, svd_solver=solver, random_state=0, tol=1e-9)
    scores = model.fit_transform(x)
    return model.singular_values_, model.components_.T, scores


def lowrank(torch, x, rank, niter):
    u, s, v = torch.pca_lowrank(x, q=rank + 10, niter=niter)
    return s[:rank], v[:, :rank], u[:, :rank] * s[:rank]


def agrees(fit, theirs):
    """Singular values to 1e-9 and every axis to an angle of 1e-7."""
    s, v, _ = theirs
    apart = np.linalg.norm(
        fit.loadings - v * np.sign((v * fit.loadings).sum(-2, keepdims=True)), axis=-2
    )
    return abs(s / fit.singular_values - 1).max() < 1e-9 and apart.max() < 1e-7


def result_bytes(fit):
    sides = fit.rows, fit.columns
    return (
        sum(side.coordinates.nbytes + side.squares.nbytes for side in sides)
        + 2 * fit.transform.scale.nbytes
    )


def on_cpu(shape, rank, kind, svd=False, frame=False):
    import jbiplot as jb

    x = table(shape, kind)
    if frame:
        import pandas as pd

        x = pd.DataFrame(x)
    if svd:
        peers = {"np.linalg.svd": partial(full_svd, np, x, rank)}
    elif len(shape) == 3:
        peers = {"NumPy Gram + eigh": partial(gram_eigh, np, x, rank)}
    else:
        solvers = ["covariance_eigh"] * (shape[1] <= 3000) + ["arpack", "randomized"]
        solvers += ["full"] * (x.size < 10**6)
        peers = {f"scikit-learn {name}": partial(scikit_learn, x, rank, name) for name in solvers}
    return race(partial(jb.pca, x, rank), peers, agrees, result_bytes)


def on_gpu(shape, peer, resident, device="cuda"):
    """Both sides end with NumPy results; with `resident`, both start from data on the card."""
    import jax
    import torch

    import jbiplot as jb

    x = table(shape)
    with jax.enable_x64(True):
        ours = jax.device_put(x).block_until_ready() if resident else x
    theirs = torch.from_numpy(x).to(device if resident else "cpu")

    def through_torch(method, **options):
        return [part.cpu().numpy() for part in method(torch, theirs.to(device), 2, **options)]

    peers = {
        "svd": {"torch.linalg.svd": partial(through_torch, full_svd)},
        "gram": {"torch Gram + eigh": partial(through_torch, gram_eigh)},
        "lowrank": {
            f"torch.pca_lowrank, niter={n}": partial(through_torch, lowrank, niter=n)
            for n in (1, 2, 3, 4, 6, 9)
        },
    }[peer]
    return race(partial(jb.pca, ours), peers, agrees, result_bytes)


def size(shape):
    return ("stack " if len(shape) == 3 else "table ") + " x ".join(f"{n:,}" for n in shape)


def cpu_job(shape, target=None, rank=2, kind="factors", **options):
    details = [f"rank {rank}"] * (rank != 2) + [kind] * (kind != "factors") + list(options)
    return Job(
        ", ".join([size(shape), *details]), partial(on_cpu, shape, rank, kind, **options), target
    )


STACKS = [(10_000, 100, 20), (50_000, 16, 6), (1_000, 500, 64)]
LARGE = [(100_000, 1_000), (10_000, 10_000), (500, 200_000)]
TALL = (1_000_000, 50)
BETWEEN = [(20_000, 40, 11), (3_000, 200, 37), (5_000, 24, 150), (200, 700, 130), (30, 2_000, 300)]
BETWEEN += [
    (178, 13),
    (20_000, 100),
    (2_000, 2_000),
    (300_000, 200),
    (5_000, 20_000),
    (5_000_000, 8),
]

JOBS = [
    *(cpu_job(shape, 4) for shape in STACKS),
    *(cpu_job(shape, svd=True) for shape in STACKS),
    *(cpu_job(shape, 2) for shape in LARGE),
    cpu_job(TALL, 1.5),
    *(
        cpu_job(shape, rank=rank)
        for rank in (3, 10)
        for shape in [*STACKS, *LARGE, TALL]
        if rank < shape[-1]
    ),
    *(cpu_job(shape) for shape in BETWEEN),
    *(cpu_job(shape, kind="noise") for shape in [STACKS[0], STACKS[2], LARGE[0]]),
    cpu_job(LARGE[0], kind="power"),
    *(cpu_job(shape, frame=True) for shape in [(178, 13), LARGE[0]]),
    *(
        Job(
            f"{size(shape)}, {where}, {peer}",
            partial(on_gpu, shape, peer, where == "resident"),
            target,
            ("gpu",),
        )
        for shapes, peer, target in [
            (STACKS, "svd", 10),
            (STACKS, "gram", 2),
            (LARGE, "lowrank", 2),
        ]
        for shape in shapes
        for where in ("resident", "host")
    ),
]
