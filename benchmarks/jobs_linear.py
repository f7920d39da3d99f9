"""MANOVA, its permutation test and canonical correlation."""

import numpy as np

from jobs_family import job
from measure import race


def study(n, p, levels):
    import pandas as pd

    rng = np.random.default_rng(0)
    codes = rng.integers(levels, size=n)
    y = rng.standard_normal((n, p)) + rng.standard_normal((levels, p))[codes] / np.sqrt(n)
    data = pd.DataFrame(y, columns=[f"y{j}" for j in range(p)])
    left = " + ".join(data.columns)
    groups = pd.Categorical.from_codes(codes, [f"level {i}" for i in range(levels)])
    return data.assign(group=groups, x=rng.standard_normal(n)), left, y, codes


def manova(n, p, levels, right, formula=True):
    from statsmodels.multivariate.manova import MANOVA

    import jbiplot as jb

    data, left, y, codes = study(n, p, levels)
    design = np.column_stack([np.ones(n), np.eye(levels)[codes, 1:]])

    def pillai(test):
        return test["group"]["stat"].loc["Pillai's trace", "Value"]

    if formula:
        peer = {
            "statsmodels": lambda: pillai(MANOVA.from_formula(f"{left} ~ {right}", data).mv_test())
        }
    else:
        tested = [("group", np.eye(levels)[1:])]
        peer = {"statsmodels, given its design": lambda: pillai(MANOVA(y, design).mv_test(tested))}
        data, left = {"y": y, "group": data.group}, "y"
    return race(
        lambda: jb.mlm(f"{left} ~ {right}", data, 3).to_frame(),
        peer,
        lambda table, value: np.isclose(table.value["group"], value, rtol=1e-6),
    )


def permutations(n, p, levels, count, statistic):
    import jbiplot as jb

    data, left, y, codes = study(n, p, levels)
    model = jb.mlm(f"{left} ~ group", data)

    def loop():
        """Both sides are made orthonormal once, which leaves one small product for each order."""
        rng, x = np.random.default_rng(0), np.eye(levels)[codes, 1:]
        basis, white = (np.linalg.qr(z - z.mean(axis=0))[0] for z in (x, y))

        def value(rows):
            effects = rows.T @ white
            if statistic == "pillai":
                return np.vdot(effects, effects)
            return np.linalg.eigvalsh(effects @ effects.T)[-1]

        null = np.array([value(basis.take(rng.permutation(n), axis=0)) for _ in range(count)])
        return (1 + (null >= value(basis)).sum()) / (1 + count)

    return race(
        lambda: jb.permutation_test(model, count, statistic=statistic),
        {"NumPy loop": loop},
        lambda test, p: abs(test.p_value - p) < 3 / np.sqrt(count),
    )


def cancor(n, q, p):
    from statsmodels.multivariate.cancorr import CanCorr

    import jbiplot as jb

    rng = np.random.default_rng(0)
    x = rng.standard_normal((n, q))
    y = rng.standard_normal((n, p)) + x @ rng.standard_normal((q, p)) / q
    return race(
        lambda: jb.cancor(x, y),
        {"statsmodels": lambda: CanCorr(y, x).cancorr},
        lambda fit, values: np.allclose(fit.correlations, values),
    )


JOBS = [
    job("MANOVA 1,000,000 x 20, 5 groups", 3, manova, 10**6, 20, 5, "group"),
    job("MANOVA 1,000,000 x 20, from arrays", 3, manova, 10**6, 20, 5, "group", False),
    job(
        "MANOVA 200,000 x 50, 30 groups and a covariate", None, manova, 200_000, 50, 30, "group + x"
    ),
    job("MANOVA 150 x 4", None, manova, 150, 4, 3, "group"),
    job("MANOVA 500 x 6, 10,000 permutations", 10, permutations, 500, 6, 3, 10_000, "pillai"),
    job("MANOVA 500 x 6, 10,000 permutations, Roy", 10, permutations, 500, 6, 3, 10_000, "roy"),
    job("MANOVA 20,000 x 12, 999 permutations", None, permutations, 20_000, 12, 6, 999, "pillai"),
    job("canonical correlation 500,000 x 20 and 30", None, cancor, 500_000, 20, 30),
]
