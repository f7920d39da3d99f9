"""Invariant coordinates, projection pursuit and tours."""

import numpy as np
import pytest
import scipy.optimize
import scipy.stats
from numpy.polynomial.legendre import Legendre
from numpy.testing import assert_allclose
from PIL import Image

import jbiplot as jb
from oracle import DATA, assert_same_axes, reference


def clusters(seed=0):
    """Two groups that differ along the first of five variables, before those are mixed."""
    rng = np.random.default_rng(seed)
    x, groups = rng.normal(size=(200, 5)), np.arange(200) % 2
    x[:, 0] += 6 * groups
    return x @ rng.normal(size=(5, 5)), groups


@pytest.mark.parametrize("name", ["iris", "wine"])
def test_r(name):
    values = reference(f"ics_{name}")
    x = getattr(jb.datasets, name)()[values["variables"]]
    fit = jb.ics(x, components=[0, -1])
    assert_allclose(fit.kurtoses, values["kurtosis"])
    assert_allclose(jb.ics(x).eigenvalues, values["kurtosis"][:2])
    assert_same_axes(fit.unmixing.T, np.transpose(values["unmixing"]))
    assert_same_axes(fit.scores, values["scores_first_last"])
    assert_allclose(jb.ics(x, scatters=(x.cov().iloc[::-1, ::-1], "cov4")).kurtoses, fit.kurtoses)
    turned = fit.varimax()
    weights = np.square(fit.all_scores()).sum(axis=1) / (x.shape[1] + 2) / len(x)
    assert_allclose(turned.eigenvalues, weights @ turned.scores**2)
    assert_allclose(fit.project(x[:4]), fit.all_scores([0, -1])[:4])
    assert_allclose(fit.loadings, np.corrcoef(x.T, fit.scores.T)[:-2, -2:], atol=1e-12)
    assert_allclose(jb.ics(x, scatters=("cov", values["cov4"])).kurtoses, values["kurtosis"])
    assert_allclose(
        jb.load(DATA / "format-2-ics.jbiplot").kurtoses, reference("ics_iris")["kurtosis"]
    )


@pytest.mark.parametrize(
    "scatters", [("cov", "cov4"), ("axis", "cov"), ("cauchy", "cov"), ("mcd", "cov")]
)
def test_affine_invariance(scatters):
    rng = np.random.default_rng(0)
    x = rng.standard_t(4, (200, 5))
    moved = x @ (rng.normal(size=(5, 5)) * 10 ** rng.uniform(-4, 4, 5)) + rng.normal(size=5)
    first, second = (jb.ics(own, 5, scatters) for own in (x, moved))
    assert_allclose(first.eigenvalues, second.eigenvalues, rtol=1e-6)
    assert_same_axes(first.scores, second.scores, 1e-5)


def test_components_and_outliers():
    x, groups = clusters()
    fit = jb.ics(x, 1, components="extreme")
    assert (fit.components, 4 in fit.nonnormal()) == ((4,), True)
    assert abs(np.corrcoef(fit.scores[:, 0], groups)[0, 1]) > 0.85
    x = np.random.default_rng(1).normal(size=(200, 5))
    x[:4, 2] += 9
    fit = jb.ics(x, 1, ("mcd", "cov"))
    assert (
        set(np.argsort(-fit.outlier_distances())[:4])
        == set(np.flatnonzero(fit.outliers(0.9999)))
        == {0, 1, 2, 3}
    )
    x[:, 4] = x[:, 0] - x[:, 1]
    with pytest.raises(jb.InputError, match="singular, through columns 0, 1, 4"):
        jb.ics(x)


def index_of(name, y):
    """Of whitened projections (n, d), from the definitions."""
    d, r = y.shape[1], 2 * scipy.stats.norm.cdf(y) - 1
    if name == "friedman":
        terms = [x for x in np.ndindex(*[5] * d) if 0 < sum(x) <= 4]
        means = (
            np.prod(
                [(2 * j + 1) ** 0.5 * Legendre.basis(j)(z) for j, z in zip(x, r.T, strict=True)],
                axis=0,
            ).mean()
            for x in terms
        )
        return sum(x**2 for x in means) / 2**d
    squares = np.square(y).sum(axis=1)
    return {
        "kurtosis-min": -np.mean(squares**2),
        "kurtosis-max": np.mean(squares**2),
        "skewness": np.mean((y @ y.T) ** 3),
        "holes": (1 - np.exp(-squares / 2).mean()) / (1 - np.exp(-d / 2)),
    }[name]


@pytest.mark.parametrize(
    ("index", "d"),
    [
        ("kurtosis-min", 1),
        ("kurtosis-max", 2),
        ("skewness", 2),
        ("friedman", 2),
        ("holes", 2),
    ],
)
def test_solutions_are_optima(index, d):
    x = clusters()[0]
    found, z = jb.pursuit(x, index, d, 16), x - x.mean(axis=0)

    def loss(a):
        return -index_of(index, np.linalg.qr(z @ a.reshape(5, d))[0] * np.sqrt(200))

    start = np.array(found.to_dict()["directions"][0]).T.ravel()
    assert found.converged.all()
    assert_allclose(abs(loss(start)), found.values[0], rtol=1e-9)
    assert_allclose(scipy.optimize.minimize(loss, start).fun, loss(start), rtol=1e-7)


def test_averages_tests_and_tours(tmp_path):
    x, groups = clusters()
    found = jb.pursuit(x, starts=16)
    average = found.average()
    assert average.rank == 1
    assert abs(np.corrcoef(average.scores[:, 0], groups)[0, 1]) > 0.9
    assert_allclose(np.cov(found.view().scores.T), 1)
    test = jb.pursuit_test(found, 19)
    assert test.p_value == 0.05
    assert_allclose(np.mean(test.views[test.position - 1] ** 4), found.values[0])
    noise = [
        jb.pursuit(np.random.default_rng(i).normal(size=(200, 5)), starts=16) for i in range(12)
    ]
    assert (
        0.3
        < np.mean([jb.pursuit_test(own, 19, i + 50).p_value for i, own in enumerate(noise)])
        < 0.75
    )
    assert jb.load(DATA / "format-2-pursuit.jbiplot").values.shape == (4,)

    grand, guided = jb.tour(x, frames=90), jb.tour(x, "holes", 6)
    assert_allclose(grand.bases.mT @ grand.bases, np.broadcast_to(np.eye(2), (90, 2, 2)), atol=1e-9)
    assert np.linalg.norm(np.diff(grand.bases, axis=0), axis=(1, 2)).max() < 0.1
    assert_allclose(guided.values[-1], jb.pursuit(x, "holes", 2, 16).values[0], rtol=1e-6)
    guided.animate(groups).save(tmp_path / "tour.gif", dpi=30)
    with Image.open(tmp_path / "tour.gif") as image:
        assert image.n_frames == 6
