"""The default bootstrap with its regions, against loops that end with each marker's covariance.

A peer must first give jbiplot's markers for a few given resamples. Its loop is then timed with its
own random draws, on as many replicates as take about two seconds, and scaled up to the job.
"""

from functools import partial

import numpy as np

from jobs_pca import size, table
from jobs_weighted import problem
from measure import Job, once, race


def resamples(n, count, indices):
    rng = np.random.default_rng(0)
    return (rng.integers(0, n, n) for _ in range(count)) if indices is None else indices


def aligned(xp, markers, target):
    u, _, vt = xp.linalg.svd(markers.mT @ target)
    return markers @ (u @ vt)


def with_spread(markers):
    deviations = (markers - markers.mean(axis=0)).transpose(1, 2, 0).copy()
    return markers, deviations @ deviations.mT


def lapack_loop(x, fit, count, indices=None):
    """Counts, a symmetric product of the rows drawn, only the wanted eigenpairs, Procrustes."""
    from scipy.linalg import blas, lapack

    (n, p), k, z, target = x.shape, fit.rank, x - x.mean(axis=0), fit.markers()[1]
    markers = np.empty((count, p, k))
    for r, rows in enumerate(resamples(n, count, indices)):
        counts = np.bincount(rows, minlength=n)
        roots = np.sqrt(counts[drawn := np.flatnonzero(counts)])
        y = z.take(drawn, axis=0)
        y *= roots[:, None]
        gram = blas.dsyr(-1 / n, blas.dgemv(1, y.T, roots), a=blas.dsyrk(1, y.T), overwrite_a=1)
        if fit.transform.scaled:
            factors = np.sqrt((n - 1) / gram.diagonal())
            gram *= factors * factors[:, None]
        values, vectors, *_ = lapack.dsyevr(gram, range="I", il=p - k + 1, iu=p, overwrite_a=1)
        own = vectors * np.sqrt(values[:k] / (n - 1))
        u, _, vt, _ = lapack.dgesdd(own.T @ target)
        markers[r] = own @ (u @ vt)
    return with_spread(markers)


def batched(xp, x, target, count, indices=None, draw=None):
    """All Gram matrices of a batch from one product with the counts, then a batched `eigh`."""
    (n, p), k, z, found = x.shape, target.shape[1], x - x.mean(0), []
    products = (z[:, :, None] * z[:, None]).reshape(n, -1) if n * p * p <= 2**27 else None
    step = max(1, min(2**24 // max(n, p * p), count if products is not None else 2**27 // (n * p)))
    for start in range(0, count, step):
        counts = draw(min(step, count - start), None if indices is None else indices[start:][:step])
        sums = counts @ z
        if products is None:
            gram = (z.T * counts[:, None]) @ z
        else:
            gram = (counts @ products).reshape(-1, p, p)
        values, vectors = xp.linalg.eigh(gram - sums[:, None] * sums[..., None] / n)
        found.append(
            aligned(xp, vectors[..., -k:] * (values[:, None, -k:] / (n - 1)) ** 0.5, target)
        )
    return xp.concatenate(found)


def numpy_batches(x, fit, count, indices=None):
    n, rng = len(x), np.random.default_rng(0)

    def draw(b, rows):
        rows = rng.integers(0, n, (b, n)) if rows is None else rows
        cells = (rows + n * np.arange(b)[:, None]).ravel()
        return np.bincount(cells, minlength=b * n).reshape(b, n).astype(float)

    return with_spread(batched(np, x, fit.markers()[1], count, indices, draw))


def torch_batches(x, fit, count, indices=None, device="cuda"):
    import torch

    def draw(b, rows):
        shape = b, len(x)
        rows = torch.randint(len(x), shape, device=device) if rows is None else on_card(rows)
        ones = torch.ones(shape, dtype=torch.float64, device=device)
        return torch.zeros_like(ones).scatter_add_(1, rows, ones)

    on_card = partial(torch.as_tensor, device=device)
    markers = batched(torch, on_card(x), on_card(fit.markers()[1]), count, indices, draw)
    return with_spread(markers.cpu().numpy())


def scikit_learn_loop(x, fit, count, indices=None):
    from sklearn.decomposition import PCA

    markers, target = [], fit.markers()[1]
    for rows in resamples(len(x), count, indices):
        model = PCA(fit.rank, svd_solver="covariance_eigh").fit(x[rows])
        markers.append(
            aligned(np, model.components_.T * np.sqrt(model.explained_variance_), target)
        )
    return with_spread(np.array(markers))


def boot_svd(x, fit, count, indices=None):
    """Fisher and others' method: resample the scores, and expand only the moments."""
    n, k, z = len(x), fit.rank, x - x.mean(axis=0)
    values, u = np.linalg.eigh(z @ z.T)
    s, u = np.sqrt(values[1:]), u[:, 1:]
    scores, basis = u * s, z.T @ (u / s)
    target, small = basis.T @ fit.markers()[1], np.empty((count, n - 1, k))
    for r, rows in enumerate(resamples(n, count, indices)):
        drawn, counts = np.unique(rows, return_counts=True)
        y = np.sqrt(counts)[:, None] * (scores[drawn] - counts @ scores[drawn] / n)
        small[r] = aligned(np, y.T @ np.linalg.eigh(y @ y.T)[1][:, -k:] / np.sqrt(n - 1), target)
    moves = small - small.mean(axis=0)
    pairs = [(a, b) for a in range(k) for b in range(a + 1)]
    spread = [
        np.einsum("pd,pd->p", basis @ (moves[..., a].T @ moves[..., b]), basis) for a, b in pairs
    ]
    return None if indices is None else basis @ small, spread


def als_loop(x, fit, count, indices=None):
    """Vectorised ALS on the rows drawn, started from the fit, with the fit's own penalty."""
    n, k, target, markers = len(x), fit.rank, fit.markers()[1], []
    seen, filled = ~np.isnan(x), np.nan_to_num(x)

    def normal(w, f):
        return (w @ (f[:, :, None] * f[:, None]).reshape(len(f), -1)).reshape(
            len(w), -1, f.shape[1]
        )

    for rows in resamples(n, count, indices):
        drawn, counts = np.unique(rows, return_counts=True)
        o, c = seen[drawn], counts[:, None].astype(float)
        z = o * (filled[drawn] - counts @ filled[drawn] / (counts @ o))
        w, axes = np.where(o, 1, fit.penalty), np.column_stack([fit.loadings, 0 * z[0]])
        a, old = np.ones((len(z), k + 1)), 0
        for _ in range(500):
            left = normal(w, axes)
            right = (z @ axes[:, :k])[..., None] - left[:, :k, k:]
            a[:, :k] = np.linalg.solve(left[:, :k, :k], right)[..., 0]
            axes = np.linalg.solve(normal((w * c).T, a), (z.T @ (a * c))[..., None])[..., 0]
            if abs(axes - old).max() < 1e-7 * abs(axes).max():
                break
            old = axes
        scores = np.sqrt(c) * (a[:, :k] - counts @ a[:, :k] / n)
        own = axes[:, :k] @ np.linalg.cholesky(scores.T @ scores / (n - 1))
        markers.append(aligned(np, own, target))
    return with_spread(np.array(markers))


PEERS = {
    "NumPy": {"NumPy and LAPACK loop": lapack_loop},
    "batches": {"NumPy in batches": numpy_batches},
    "scikit-learn": {"scikit-learn loop": scikit_learn_loop},
    "bootSVD": {"bootSVD in NumPy": boot_svd},
    "ALS": {"NumPy ALS loop": als_loop},
    "torch": {"torch in batches": torch_batches},
}


def run(shape, replicates, peer, kind, rank, scale, held):
    import jbiplot as jb

    x = problem(shape, rank, kind)[0] if peer == "ALS" else table(shape, kind)
    if peer == "ALS":
        x = x[np.count_nonzero(x == x, axis=1) > rank]
    fit = jb.pca(x, rank, scale=scale)
    # The ALS peer does not choose a penalty for each resample, as jbiplot does by default.
    fixed = jb.pca(x, rank, penalty=fit.penalty) if peer == "ALS" else fit
    fit = fixed if held else fit
    ((name, loop),) = PEERS[peer].items()

    def ours():
        boot = jb.bootstrap(fit, replicates)
        return boot.draws.loadings, boot.column_regions()

    first, _ = once(ours)
    indices = np.random.default_rng(2).integers(0, len(x), (4, len(x)))
    expected = jb.bootstrap(fixed, indices=indices).column_markers
    seconds, (markers, _) = once(partial(loop, x, fit, 4, indices))
    if abs(markers - expected).max() > (1e-5 if peer == "ALS" else 1e-8) * abs(expected).max():
        raise AssertionError("The peer's replicates differ from jbiplot's.")
    whole = peer in ("bootSVD", "batches", "torch")
    seconds = seconds if whole else once(partial(loop, x, fit, 8))[0]
    count = replicates if whole else int(np.clip(16 / seconds, 8, replicates))
    report = race(
        ours, {name: partial(loop, x, fit, count)}, lambda *_: True, lambda x: x[0].nbytes
    )
    return report | {"first": first, "theirs": report["theirs"] * replicates / count}


def job(shape, replicates, peer, target=None, kind="factors", rank=2, scale=False, held=False):
    details = [kind] * (kind != "factors") + [f"rank {rank}"] * (rank != 2) + ["scaled"] * scale
    details += ["given penalty"] * held
    name = ", ".join([f"bootstrap {size(shape)[6:]}", f"{replicates:,} times", *details, peer])
    platforms = ("gpu",) if peer == "torch" else ("cpu",)
    return Job(
        name, partial(run, shape, replicates, peer, kind, rank, scale, held), target, platforms
    )


CASES = [((178, 13), 10_000), ((10_000, 50), 2_000), ((20_000, 500), 500)]
GAPPY = [((200, 12), 2_000), ((1_000, 20), 1_000), ((5_000, 60), 500)]
JOBS = [
    *(job(*case, "NumPy", 5) for case in CASES),
    *(job(*case, "scikit-learn", 10) for case in CASES),
    *(job(*case, "batches") for case in CASES[:2]),
    job((200, 50_000), 1_000, "bootSVD", 3),
    *(job(*case, "ALS", 10, "10% missing", held=held) for case in GAPPY for held in (True, False)),
    job((150, 8), 1_000, "ALS", kind="30% missing"),
    job((50, 8), 2_000, "NumPy"),
    job((1_000, 20), 100_000, "NumPy"),
    job((3_000, 90), 1_000, "NumPy", scale=True),
    job((5_000, 200), 1_000, "NumPy", rank=4),
    job((500_000, 10), 200, "NumPy"),
    job((20_000, 500), 500, "NumPy", kind="power"),
    job((2_000, 300), 500, "NumPy", kind="noise"),
    job((60, 200_000), 1_000, "bootSVD"),
    job((600, 10_000), 500, "bootSVD"),
    *(job(*case, "torch", 5) for case in CASES),
    job((1_000, 20), 1_000_000, "torch", 5),
]
