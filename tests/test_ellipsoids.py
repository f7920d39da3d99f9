"""The geometry of ellipsoids, and those of data and of coefficients."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import jbiplot as jb
from jbiplot import Ellipsoid
from oracle import SHARED, noisy, reference

FAT = np.array([[6.0, 2, 1], [2, 3, 2], [1, 2, 2]])
THIN = np.array([[6.0, 2, 0], [2, 3, 0], [0, 0, 0]])
SEEDS = st.integers(0, 10**6)


def proper(seed, k=4):
    rng = np.random.default_rng(seed)
    root = rng.standard_normal((k, k + 2))
    return Ellipsoid(rng.standard_normal(k), root @ root.T, rng.uniform(0.5, 3)), rng


def improper(seed):
    """Two proper dimensions, a flat and an unbounded one, turned at random; inner points."""
    rng = np.random.default_rng(seed)
    turn, center = np.linalg.qr(rng.standard_normal((4, 4)))[0], rng.standard_normal(4)
    shape = Ellipsoid(center, turn * [4, 1, 0, 0] @ turn.T, 1, turn[:, 3])
    return shape, center + rng.uniform(-1, 1, (50, 4)) * [1.4, 0.7, 0, 100] @ turn.T, turn


@given(SEEDS)
def test_a_proper_ellipsoid_agrees_with_its_matrices(seed):
    shape, rng = proper(seed)
    m, r, c, inverse = shape.matrix, shape.radius, shape.center, np.linalg.inv(shape.matrix)
    points = 3 * rng.standard_normal((20, 4))
    assert_allclose(shape.squared_distances(points), ((points - c) @ inverse * (points - c)).sum(1))
    assert shape.volume == pytest.approx(np.pi**2 / 2 * r**4 * np.sqrt(np.linalg.det(m)))
    assert_allclose(shape.dual().matrix, inverse, rtol=1e-8, atol=1e-10)
    assert_allclose(shape.shadow([2, 0]).matrix, m[np.ix_([2, 0], [2, 0])])
    assert_allclose(shape.slice([0, 1]).matrix, np.linalg.inv(inverse[:2, :2]), atol=1e-9)
    lengths, directions = shape.principal_axes()
    assert_allclose(directions.T * lengths**2 @ directions, r * r * m, atol=1e-10)
    assert_allclose(shape.dual().principal_axes().lengths, 1 / lengths[::-1], rtol=1e-8)
    assert_allclose(shape.conjugate_axes(), r * np.linalg.cholesky(m).T, atol=1e-9)
    axes = shape.conjugate_axes(points[0])
    assert_allclose(axes @ inverse @ axes.T, r * r * np.eye(4), atol=1e-8)
    assert_allclose(axes[0] / np.linalg.norm(axes[0]), points[0] / np.linalg.norm(points[0]))
    linear = rng.standard_normal((4, 4))
    moved = shape.image(linear, 5).squared_distances(points @ linear.T + 5)
    assert_allclose(moved, shape.squared_distances(points), rtol=1e-5)


@given(SEEDS)
def test_a_slice_off_the_centre_ends_on_the_surface(seed):
    shape, _ = proper(seed)
    at = shape.center[2:] + 0.5 * shape.shadow([2, 3]).conjugate_axes()[0]
    outline = shape.slice([0, 1], at).boundary(9)
    assert_allclose(shape.squared_distances(np.c_[outline, np.tile(at, (9, 1))]), shape.radius**2)
    empty = shape.slice([0, 1], at + 100)
    assert (empty.volume, empty.contains(empty.center)) == (0, False)


@given(SEEDS)
def test_flat_and_unbounded_dimensions_in_any_direction(seed):
    shape, inside, turn = improper(seed)
    assert_array_equal(shape.signature, [2, 1, 1])
    assert shape.contains(inside).all()
    assert not shape.contains(inside + 1e-3 * turn[:, 2]).any()
    assert_allclose(shape.principal_axes().lengths, [np.inf, 2, 1, 0], atol=1e-7)
    assert_allclose(shape.dual().principal_axes().lengths, [np.inf, 1, 0.5, 0], atol=1e-7)
    assert shape.dual().contains(shape.center + 1e3 * turn[:, 2])
    assert_array_equal(shape.dual().dual().contains(inside), True)
    assert shape.shadow([0, 1]).contains(inside[:, :2]).all()
    assert shape.slice([0, 1, 2], inside[0, 3]).contains(inside[0, :3])


def test_the_talk_s_thin_ellipsoid_and_its_dual_cylinder():
    disc, cylinder = Ellipsoid(np.zeros(3), THIN), Ellipsoid.from_precision(np.zeros(3), THIN)
    assert (disc.volume, cylinder.volume) == (0, np.inf)
    assert_array_equal(cylinder.contains([[0.4, 0, 1e9], [0.41, 0, 0]]), [True, False])
    assert_allclose(cylinder.bounds().high, [np.sqrt(3 / 14), np.sqrt(6 / 14), np.inf])
    assert disc.slice([0, 1]).volume == pytest.approx(np.pi * np.sqrt(14))
    assert repr(cylinder).startswith("<Ellipsoid: 3 dimensions, 1 unbounded")


def test_units_make_nothing_flat():
    units = np.array([1e9, 1, 1e-9])
    shape = Ellipsoid(np.zeros(3), FAT * units * units[:, None])
    assert_array_equal(shape.signature, [3, 0, 0])
    assert shape.squared_distances(units) == pytest.approx(np.linalg.inv(FAT).sum())
    assert_allclose(shape.dual().matrix * units * units[:, None], np.linalg.inv(FAT))


@pytest.mark.parametrize("u", [1, 1e4, 1e12])
def test_flat_and_unbounded_dimensions_do_not_depend_on_units(u):
    units, axes = np.array([u, 1, 1 / u]), np.array([[1, 2, 3], [2, -1, 1.0]])
    disc = Ellipsoid(np.zeros(3), (axes * units).T @ (axes * units))
    assert_array_equal(
        [disc.dual().signature, disc.dual().dual().signature], [[2, 0, 1], [2, 1, 0]]
    )
    # The section is the line through the disc whose third coordinate is 0.
    assert_allclose(disc.slice([0, 1]).bounds().high / units[:2], 5 / np.sqrt(10))
    order = [1, 2, 0]
    solid = Ellipsoid(np.zeros(3), (FAT * units * units[:, None])[order][:, order])
    assert solid.principal_axes().lengths.prod() == pytest.approx(np.sqrt(np.linalg.det(FAT)))
    assert_array_equal(disc.image([np.cross(*axes) / units]).signature, [0, 1, 0])


def test_many_at_once_and_saving(tmp_path):
    many = Ellipsoid(np.arange(6.0).reshape(2, 3), [FAT, THIN], [1, 2], names=list("abc"))
    points = np.array([[0, 1, 2.5], [3, 4, 5], [9, 9, 9]])
    assert_array_equal(many.contains(points[:, None]), [[True, False], [False, True], [0, 0]])
    assert_array_equal(many.dual().signature, [one.dual().signature for one in many])
    many.dual().save(tmp_path / "shape")
    loaded = jb.load(tmp_path / "shape")
    assert_allclose(loaded.shadow(["c"]).bounds(), many.dual().shadow([2]).bounds())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Ellipsoid([0, 0], FAT), "shapes are"),
        (lambda: Ellipsoid([0, 0], np.eye(2), -1), "not negative"),
        (lambda: Ellipsoid([0, 0], [[1, 2], [2, 1]]).volume, "positive semi-definite"),
        (lambda: Ellipsoid([0, 0], [[1, 0.5], [0, 1]]).volume, "symmetric"),
        (lambda: Ellipsoid([0, 0], np.eye(2)).contains([1, 2, 3]), "needs 2 coordinates"),
        (lambda: jb.data_ellipsoid([[1, 2], [np.nan, 3], [2, 2]]), "row 1, column 0 is missing"),
        (lambda: jb.data_ellipsoid(noisy(5, 3), robust=True), "5 rows.*at least 6"),
        (lambda: jb.data_ellipsoid(noisy(5, 3), groups=[0, 0, 0, 0, 1]), "Group '1' has 1 row"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(jb.InputError, match=message):
        call()


@given(SEEDS)
def test_on_the_locus_of_osculation_the_normals_are_opposed(seed):
    pair = proper(seed)[0], proper(seed + 1)[0]
    locus = jb.osculation(*pair, 7)
    assert_allclose(locus.points[[0, -1]], [x.center for x in pair], atol=1e-9)
    a, b = (np.linalg.solve(x.matrix, (locus.points[1:-1] - x.center).T) for x in pair)
    assert_allclose(a / np.linalg.norm(a, axis=0), -b / np.linalg.norm(b, axis=0), atol=1e-7)
    assert_allclose(np.diff(locus.first.radius, 2), 0, atol=1e-9)


def test_the_ridge_path_is_a_locus_of_osculation():
    fit = jb.ridge(jb.datasets.longley(), "Employed", [0, 0.01, 1, 50])
    sphere, radii = Ellipsoid(np.zeros(6), np.eye(6)), np.linalg.norm(fit.scaled_coef[1:], axis=1)
    locus = jb.osculation(sphere, fit.ellipsoids()[0], radii=radii)
    assert_allclose(locus.points, fit.scaled_coef[1:], atol=1e-8)


def test_galton():
    expected, shape = reference("galton"), jb.data_ellipsoid(jb.datasets.galton())
    assert_allclose(shape.center, expected["mean"], rtol=1e-13)
    assert_allclose(shape.matrix, expected["cov"], rtol=1e-12)
    lengths = shape.resized(1).principal_axes().lengths
    assert_allclose(lengths**2, expected["cov_eigenvalues"], rtol=1e-12)
    run, rise = shape.conjugate_axes()[0]
    assert rise / run == pytest.approx(expected["slope_child_on_parent"], rel=1e-12)


@pytest.mark.skipif(not SHARED.exists(), reason="the coffee data may not be copied")
def test_coffee():
    coffee = pd.read_csv(SHARED / "data" / "coffee.csv")
    expected = json.loads((SHARED / "ellipses_coffee.json").read_text())["values"]
    data, region = expected["data_ellipse"], expected["confidence_ellipse"]
    for level, radius in zip(data["levels"], data["radius"], strict=True):
        shape = jb.data_ellipsoid(coffee[["Coffee", "Stress"]], level)
        assert_allclose([*shape.center, shape.radius], [*data["center"], radius], rtol=1e-9)
        assert_allclose(shape.matrix, data["shape"], rtol=1e-12)
    for kind in "joint", "scheffe", "interval":
        shape = jb.confidence_ellipsoid("Heart ~ Coffee + Stress", coffee, kind=kind)
        assert shape.radius == pytest.approx(region[f"radius_{kind}"], rel=1e-9)
        assert_allclose(shape.matrix, region["shape"], rtol=1e-10)
    whole = jb.confidence_ellipsoid(
        "Heart ~ Coffee + Stress", coffee, kind="interval", intercept=True
    )
    assert_allclose(np.transpose(whole.bounds()), expected["confint_95"], rtol=1e-9)


def test_collinear_coefficients_have_an_unbounded_region():
    for kind in lambda z: z * [1e12, 1, 1, 1], np.float32, lambda z: z + 1e8:
        z = noisy(30, 4)
        region = jb.confidence_ellipsoid(kind(np.c_[z[:, :3], z[:, 0] + z[:, 1]]), z[:, 3])
        assert_array_equal(region.signature, [3, 0, 1])
        assert_array_equal(np.isinf(region.bounds().high), [True, True, False, True])
    x = noisy(30, 4)
    x, y = np.c_[x[:, :3], 2 * x[:, 0] - x[:, 1]], x[:, 3]
    region, plain = (jb.confidence_ellipsoid(z, y, kind="interval") for z in (x, x[:, :3]))
    assert_array_equal(np.isinf(region.bounds().high), [True, True, False, True])
    assert_allclose(region.shadow([2]).bounds(), plain.shadow([2]).bounds())
    assert region.contains(np.r_[plain.center, 0] + 1e3 * np.array([2, -1, 0, -1]))


def test_groups_stacks_and_weights():
    x, w = noisy(3, 30, 4) + 1e8, np.arange(30) % 3
    stack, groups = (
        jb.data_ellipsoid(x),
        jb.data_ellipsoid(x.reshape(90, 4), groups=np.arange(90) // 30),
    )
    for shape in stack, groups:
        assert_allclose(shape.matrix, [np.cov(one.T) for one in x], rtol=1e-7)
        assert_allclose(np.square(shape.distances).reshape(3, 30).sum(axis=1), 29 * 4, rtol=1e-6)
    weighted = jb.data_ellipsoid(x[0], row_weights=w)
    assert_allclose(weighted.matrix, np.cov(x[0].T, aweights=w, ddof=0) * 20 / 19, rtol=1e-7)


def test_the_stars_minimum_covariance_determinant():
    expected, shape = reference("mcd_stars"), jb.data_ellipsoid(jb.datasets.stars(), robust=True)
    assert np.flatnonzero(shape.support).tolist() == expected["best_subset"]
    assert np.flatnonzero(~shape.kept).tolist() == expected["raw_outliers"]
    assert_allclose(shape.center, expected["center"], rtol=1e-12)
    # The reference makes its matrix consistent for keeping 41 of 47 rows, and we for 97.5%.
    ours = 0.975 / stats.chi2.cdf(expected["cutoff"], 4)
    assert_allclose(
        shape.matrix / ours * expected["reweighted_factors"][0], expected["cov"], rtol=1e-9
    )
    assert shape.outliers()[expected["outliers"]].all()
    classical = jb.data_ellipsoid(jb.datasets.stars())
    assert np.flatnonzero(classical.outliers()).tolist() == expected["classical_outliers"]


@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_least_determinant_of_all_subsets(seed):
    x = np.random.default_rng(seed).standard_t(2, (13, 2))
    subsets = np.array(list(itertools.combinations(range(13), 8)))
    centred = x[subsets] - x[subsets].mean(axis=1, keepdims=True)
    best = subsets[np.linalg.det(centred.mT @ centred).argmin()]
    assert_array_equal(np.flatnonzero(jb.data_ellipsoid(x, robust=True).support), best)


def test_a_large_contaminated_table_in_odd_units():
    rng, units = np.random.default_rng(0), np.array([1e6, 1, 1e-6])
    x = rng.multivariate_normal(np.zeros(3), FAT, 4000)
    x[:1000], x[0] = 30 + 0.5 * x[:1000], 1e100
    shape = jb.data_ellipsoid(x * units, robust=True)
    assert_allclose(shape.matrix / units / units[:, None], np.cov(x[1000:].T), rtol=0.1)
    assert shape.outliers()[:1000].all()
    assert shape.outliers()[1000:].mean() < 0.04


def test_rows_in_a_line_give_a_flat_robust_ellipsoid():
    x = noisy(47, 2)
    x[:30, 1] = 2 * x[:30, 0] + 1
    with pytest.warns(jb.DataWarning, match="space of 1 dimension"):
        shape = jb.data_ellipsoid(x, robust=True)
    assert np.isinf(shape.distances[30:]).all()
    assert np.isfinite(shape.distances[:30]).all()


def test_figures_draw_the_ellipse_of_the_dimensions_shown():
    x = noisy(40, 4)
    shape, pair = jb.data_ellipsoid(x, 0.68), jb.data_ellipsoid(x[:, [1, 3]], 0.68)
    for display, patch in (shape.plot(dims=[1, 3]), 0), (shape.pairs(), 4):
        assert pair.squared_distances(display.shapes[patch].get_xy()) == pytest.approx(
            pair.radius**2
        )
    scores = shape.plot_smallest(outliers=False).ax.collections[0].get_offsets()
    assert_allclose(
        np.cov(scores.T), np.diag(np.linalg.eigvalsh(np.corrcoef(x.T))[1::-1]), atol=1e-9
    )
    assert_allclose(shape.plot_distances().ax.lines[0].get_ydata(), stats.chi2.ppf(0.975, 4) ** 0.5)
    assert shape.plot(dims=[0, 1, 2]).ax.name == "3d"
    strip = Ellipsoid([0, 0], np.eye(2), unbounded=[1, 0]).plot()
    assert abs(strip.shapes[0].get_xy()).max() > 100 * max(strip.ax.get_xlim())
