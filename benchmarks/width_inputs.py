"""The inputs of the width timings. Each takes its shape, and has a few factors in noise."""

import numpy as np
import pandas as pd


def _rng(*shape):
    return np.random.default_rng(shape)


def numbers(n, p):
    rng = _rng(n, p)
    factors = rng.standard_normal((n, 4)) * [3, 2, 1.2, 0.7]
    return factors @ rng.standard_normal((4, p)) + rng.standard_normal((n, p)) + rng.normal(0, 5, p)


def with_gaps(n, p):
    x = numbers(n, p)
    x[:, 3:][_rng(p).random((n, p - 3)) < 0.12] = np.nan
    return x


def with_weights(n, p):
    return numbers(n, p), _rng(p).lognormal(0, 0.7, (n, p))


def positive(n, p):
    return np.exp(numbers(n, p) / 12)


def counts(n, p):
    return _rng(p).poisson(9 * positive(n, p)) + 1


def categories(n, p):
    names = ["low", "fair", "good", "high"]
    return pd.DataFrame({f"x{j}": pd.qcut(x, 4, names) for j, x in enumerate(numbers(n, p).T)})


def grouped(n, p):
    groups = np.arange(n) % 4
    return numbers(n, p) + 2 * _rng(p).standard_normal((4, p))[groups], groups


def two_sets(n, p):
    x = numbers(n, p + 3)
    return x[:, 3:], x[:, :3]


def counts_and_covariates(n, p):
    y, x = two_sets(n, p)
    return _rng(p).poisson(9 * np.exp(y / 12)) + 1, x


def regression(n, p):
    x = numbers(n, p + 1)
    return x[:, 1:], x[:, 0]


def experiment(n, p):
    x, groups = grouped(n, p)
    frame = pd.DataFrame(x).add_prefix("x")
    formula = " + ".join(frame) + " ~ group"
    return formula, frame.assign(group=pd.Categorical.from_codes(groups, list("abcd")))


def two_way(n, p):
    rng = _rng(n, p)
    rows, slopes = rng.standard_normal((2, n, 1))
    return 30 + 3 * rows + (2 + slopes / 2) * rng.standard_normal(p) + rng.normal(0, 0.2, (n, p))


def cube(*shape):
    rng = _rng(*shape)
    sides = (rng.standard_normal((2, size)) for size in shape)
    return 3 * np.einsum("ri,rj,rk->ijk", *sides) + rng.normal(0, 0.2, shape)


def square(n):
    rng = _rng(n)
    left, right = rng.standard_normal((2, n, 6))
    return left * 0.7 ** np.arange(6) @ right.T + rng.normal(0, 0.3, (n, n))


def symmetric(n):
    x = square(n)
    return x + x.T


def distances(n):
    from scipy.spatial.distance import cdist

    return cdist(x := numbers(n, 7), x, "cityblock")


def network(n):
    """A ring with short cuts."""
    edges = np.zeros((n, n))
    edges[np.arange(n), np.arange(n) - 1] = 1
    edges[np.arange(n), (np.arange(n) + _rng(n).integers(2, 9, n)) % n] = 1
    return np.maximum(edges, edges.T)
