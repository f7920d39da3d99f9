"""CA, MCA, CVA and the bootstrap of counts."""

import functools

import numpy as np

from measure import Job, peak_growth, race


def counts(n, p, mean, strength):
    rng = np.random.default_rng(0)
    pattern = (
        rng.standard_normal((n, 5)) * strength * 0.7 ** np.arange(5) @ rng.standard_normal((5, p))
    )
    return rng.poisson(mean * np.exp(pattern + rng.normal(0, 0.3, p)))


def with_memory(ours, peer):
    """The peer is approximate, so two digits count. Its name carries its own extra memory."""
    name = f"prince ({(peak_growth(peer)[0] or 0) / 1e6:.0f} MB)"
    return race(ours, {name: peer}, lambda fit, x: np.allclose(x, fit.eigenvalues, rtol=5e-2))


def ca(n, p, strength, in_frame=True):
    import pandas as pd
    import prince

    import jbiplot as jb

    frame = pd.DataFrame(table := counts(n, p, 3, strength))
    return with_memory(
        lambda: jb.ca(frame if in_frame else table), lambda: prince.CA(2).fit(frame).eigenvalues_
    )


def mca(n, q, levels, kind):
    import pandas as pd
    import prince

    import jbiplot as jb

    rng = np.random.default_rng(0)
    latent, names = rng.standard_normal((n, 2)) * [1, 0.7], [f"level {i}" for i in range(levels)]
    columns = (latent @ rng.standard_normal(2) + rng.standard_normal(n) for _ in range(q))
    frame = pd.DataFrame({f"v{j}": pd.qcut(x, levels, names) for j, x in enumerate(columns)})
    frame = frame.astype(kind)
    return with_memory(lambda: jb.mca(frame), lambda: prince.MCA(2).fit(frame).eigenvalues_)


def cva(n, p, g):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    import jbiplot as jb

    rng = np.random.default_rng(0)
    codes = rng.integers(g, size=n)
    x = rng.standard_normal((n, p)) + 0.3 * rng.standard_normal((g, p))[codes]

    def peer(solver):
        model = LinearDiscriminantAnalysis(solver, n_components=2).fit(x, codes)
        if solver == "lsqr":
            return None
        model.transform(x)
        return model.explained_variance_ratio_

    # The lsqr solver gives no axes, and is timed all the same.
    peers = {f"scikit-learn, {x}": functools.partial(peer, x) for x in ("lsqr", "eigen", "svd")}
    return race(
        lambda: jb.cva(x, codes),
        peers,
        lambda fit, shares: shares is None or np.allclose(shares, fit.explained),
        lambda fit: 3 * fit.rows.squares.nbytes,
    )


def ca_bootstrap(n, p, mean, replicates):
    import jbiplot as jb

    table = counts(n, p, mean, 0.4)
    fit, total = jb.ca(table), table.sum()
    target = fit.markers()[1]

    def loop():
        rng, values, markers = np.random.default_rng(0), [], []
        for _ in range(replicates):
            shares = rng.multinomial(total, table.ravel() / total).reshape(n, p) / total
            r, c = np.sqrt(shares.sum(axis=1))[:, None], np.sqrt(shares.sum(axis=0))
            u, s, vt = np.linalg.svd(shares / r / c - r * c, full_matrices=False)
            columns = (vt[:2] / c).T * s[:2]
            a, _, b = np.linalg.svd(columns.T @ target)
            markers.append((u[:, :2] * s[:2] / r @ a @ b, columns @ a @ b))
            values.append(s[:2])
        return np.mean(values, axis=0)

    def ours():
        boot = jb.bootstrap(fit, replicates)
        assert boot.column_markers.shape == (replicates, p, 2)
        return boot

    return race(
        ours,
        {"NumPy SVD loop": loop},
        lambda boot, s: np.allclose(s, boot.singular_values.mean(axis=0), rtol=0.02),
    )


def job(name, target, function, *arguments):
    return Job(name, functools.partial(function, *arguments), target)


JOBS = [
    job("CA 20,000 x 2,000", 5, ca, 20_000, 2000, 0.3, False),
    job("CA 20,000 x 2,000, frame", 5, ca, 20_000, 2000, 0.3),
    job("MCA 1,000,000 x 20 factors of 5 levels", 5, mca, 10**6, 20, 5, "category"),
    job("MCA 1,000,000 x 20 factors of 10 levels, as text", 5, mca, 10**6, 20, 10, "str"),
    job("CVA 1,000,000 x 100, 5 classes", 3, cva, 10**6, 100, 5),
    job("CVA 200,000 x 300, 50 classes", None, cva, 200_000, 300, 50),
    job("counts bootstrap 8 x 5, 2,000 replicates", 10, ca_bootstrap, 8, 5, 30, 2000),
    job("counts bootstrap 30 x 12, 2,000 replicates", 10, ca_bootstrap, 30, 12, 20, 2000),
    job("counts bootstrap 200 x 40, 1,000 replicates", 10, ca_bootstrap, 200, 40, 5, 1000),
]
