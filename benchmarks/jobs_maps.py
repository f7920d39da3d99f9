"""Scaling, kernel PCA, invariant coordinates and projection pursuit."""

import functools

import numpy as np

from jobs_family import job
from measure import race


def table(n, p):
    rng = np.random.default_rng(0)
    return (
        rng.standard_normal((n, p)) + 2 * rng.standard_normal((6, p))[rng.integers(6, size=n)]
    ) * 0.9 ** np.arange(p)


def scaling(n, p, kind):
    """scikit-learn's classical scaling decomposes the whole matrix; its kernel PCA is quicker."""
    from scipy.spatial.distance import cdist
    from sklearn.decomposition import KernelPCA

    import jbiplot as jb

    x = table(n, p)
    if kind == "rbf":
        ours, gamma = functools.partial(jb.kernel_pca, x), 1 / x.var(axis=0, ddof=1).sum()
    elif kind == "matrix":
        distances = np.sqrt(cdist(x, x, "cityblock"))
        ours = functools.partial(jb.mds, distances)
    else:
        ours = functools.partial(jb.mds, x, distance="sqrt-manhattan")

    def peer(solver):
        options = {"eigen_solver": solver, "random_state": 0, "copy_X": False}
        if kind == "rbf":
            return KernelPCA(2, kernel="rbf", gamma=gamma, **options).fit(x).eigenvalues_
        products = np.square(distances) if kind == "matrix" else cdist(x, x, "cityblock")
        products *= -0.5
        return KernelPCA(2, kernel="precomputed", **options).fit(products).eigenvalues_

    peers = {f"scikit-learn, {x}": functools.partial(peer, x) for x in ("arpack", "randomized")}
    return race(ours, peers, lambda fit, values: np.allclose(values, fit.eigenvalues, rtol=1e-8))


def smacof(n, p):
    from scipy.spatial.distance import cdist
    from sklearn.manifold import smacof

    import jbiplot as jb

    distances = cdist(x := table(n, p), x)

    def peers(fit):
        """From the same start, for just as many steps as come within 0.01% of the same stress."""
        start, steps, total = jb.mds(distances).scores, 0, np.square(distances).sum() / 2
        points, loss = start, np.inf
        while loss > (1.0001 * fit.stress) ** 2 * total and steps < 1000:
            points, loss = smacof(distances, init=points, n_init=1, max_iter=5, eps=0)
            steps += 5
        run = functools.partial(smacof, distances, init=start, n_init=1, max_iter=steps, eps=0)
        return {f"scikit-learn, {steps} steps": lambda: np.sqrt(run()[1] / total)}

    return race(
        lambda: jb.mds(distances, method="smacof"),
        peers,
        lambda fit, stress: fit.stress <= 1.0001 * stress,
    )


def ics(n, p):
    from icspylab import ICS

    import jbiplot as jb

    x = table(n, p)
    peers = {
        f"icspylab, {name}": lambda name=name: ICS(algorithm=name).fit(x).kurtosis_
        for name in ("eigh", "QR")[n > 20_000 :]
    }
    return race(
        lambda: jb.ics(x),
        peers,
        lambda fit, values: np.allclose(values, fit.kurtoses),
        lambda fit: 3 * fit.rows.squares.nbytes,
    )


def pursuit(n, p):
    from scipy.optimize import minimize

    import jbiplot as jb

    x = jb.datasets.wine().drop(columns="cultivar").to_numpy() if n == 178 else table(n, p)

    def loop(method):
        z = np.linalg.qr(x - x.mean(axis=0))[0] * np.sqrt(n)

        def kurtosis(a):
            y, size = z @ a, a @ a
            cubes = y * y * y
            value = cubes @ y / n / size**2
            return value, 4 * (cubes @ z / n / size**2 - value * a / size)

        starts = np.random.default_rng(0).standard_normal((100, p))
        return min(
            minimize(kurtosis, a / np.linalg.norm(a), jac=True, method=method).fun for a in starts
        )

    peers = {
        f"scipy.optimize, {name}": functools.partial(loop, name) for name in ("L-BFGS-B", "BFGS")
    }
    return race(lambda: jb.pursuit(x), peers, lambda found, best: found.values[0] <= best + 1e-6)


JOBS = [
    job("classical scaling of a 10,000 x 10,000 matrix", 2, scaling, 10_000, 10, "matrix"),
    job("classical scaling of 10,000 x 10, square-root Manhattan", 2, scaling, 10_000, 10, "data"),
    job("kernel PCA of 10,000 x 20", 2, scaling, 10_000, 20, "rbf"),
    job("SMACOF of 2,000 objects", 3, smacof, 2000, 10),
    job("invariant coordinates of 1,000,000 x 20", 3, ics, 10**6, 20),
    job("pursuit of 178 x 13, 100 starts", 10, pursuit, 178, 13),
    job("pursuit of 5,000 x 20, 100 starts", 10, pursuit, 5000, 20),
]
