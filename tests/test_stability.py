"""Regions, intervals, words and figures of a bootstrap."""

import json

import numpy as np
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose
from scipy import linalg, stats

import jbiplot as jb
from command_line import json_of, run
from jbiplot.inference.resampling.regions import directions
from oracle import noisy

X = noisy(60, 6)
GROUPS = np.arange(60) % 3
INDICES = np.random.default_rng(0).integers(0, 60, (800, 60))
TIED = [9, 4, 3.9, 1, 1, 1]


@pytest.fixture(scope="module")
def boot():
    return jb.bootstrap(jb.pca(X, 3), indices=INDICES, groups=GROUPS)


def aligned(fit, indices, scaling=None, x=X):
    target = fit.markers(scaling)[1]
    markers = jb.pca(x[indices], fit.rank).markers(scaling)[1]
    return np.array([m @ linalg.orthogonal_procrustes(m, target)[0] for m in markers])


def population(values, n, seed):
    rng = np.random.default_rng(seed)
    root = np.linalg.qr(rng.standard_normal((len(values),) * 2))[0] * np.sqrt(values)
    return rng.standard_normal((n, len(values))) @ root.T, root[:, :2]


@pytest.mark.parametrize(("scaling", "dims"), [(None, [0, 1, 2]), ("form", [2, 0]), ("sqrt", [1])])
def test_regions_follow_the_scaling_and_dimensions(boot, scaling, dims):
    center = boot.fit.markers(scaling)[1][:, dims]
    moves = aligned(boot.fit, INDICES, scaling)[..., dims] - center
    regions = boot.column_regions(0.9, scaling, dims)
    assert_allclose(regions.center, center, atol=1e-12)
    assert_allclose(regions.matrix, np.einsum("rja,rjb->jab", moves, moves) / 800, atol=1e-11)


def test_the_radius_is_hotelling_s_with_the_influence_values_degrees_of_freedom(boot):
    left_out = aligned(boot.fit, [np.delete(np.arange(60), i) for i in range(60)])[..., :2]
    for values, radius in zip(left_out.swapaxes(0, 1), boot.column_regions(dims=(0, 1)).radius):  # noqa: B905
        values = values - values.mean(axis=0)
        products = values @ np.linalg.solve(values.T @ values / 60, values.T)
        excess = max(np.mean(products.diagonal() ** 2) - 2, 2 * np.mean(products**3))
        v = 1 / (excess / (6 * 60) + 1 / 800)
        assert radius**2 == pytest.approx(2 * v / (v - 1) * stats.f.ppf(0.95, 2, v - 1), rel=1e-6)


@pytest.mark.parametrize("count", [25, 200])
def test_a_wide_table_s_regions_need_no_markers(count):
    x, indices = noisy(20, 300), INDICES[:count, :20] % 20
    fit = jb.pca(x)
    reduced, direct = (jb.bootstrap(fit, indices=indices, memory=size) for size in (2**30, 40_000))
    assert reduced.reference.basis is not None
    assert direct.reference.basis is None
    ours, theirs = reduced.column_regions(), direct.column_regions()
    assert_allclose(ours.radius, theirs.radius, rtol=1e-7)
    assert_allclose(ours.matrix[:, 0, 1], theirs.matrix[:, 0, 1], atol=1e-8)
    expected = np.quantile(aligned(fit, indices, x=x), [0.05, 0.95], axis=0)
    assert_allclose(reduced.interval("column_markers", 0.9), expected, atol=1e-9)


def test_percentile_intervals(boot):
    markers = aligned(boot.fit, INDICES)
    lengths = np.linalg.norm(markers, axis=2)
    cosines = (markers[:, 0] * markers[:, 3]).sum(axis=1) / (lengths[:, 0] * lengths[:, 3])
    for found, values in [
        (boot.interval("shares", 0.9), jb.pca(X[INDICES], 3).explained),
        (boot.interval("loadings", 0.9), aligned(boot.fit, INDICES, "form")),
        (boot.interval("lengths", 0.9), lengths),
        (np.array(boot.interval("angles", 0.9))[:, 0, 3], np.degrees(np.arccos(cosines))),
    ]:
        assert_allclose(found, np.quantile(values, [0.05, 0.95], axis=0), atol=1e-8)


def test_bca_intervals_equal_scipy_s(boot):
    def second(rows):
        return np.linalg.eigvalsh(np.cov(X[rows].T))[-2]

    known = stats.bootstrap((np.arange(60),), second, n_resamples=2, method="basic")
    known.bootstrap_distribution = np.array([second(rows) for rows in INDICES])
    options = {"n_resamples": 0, "bootstrap_result": known, "method": "BCa"}
    expected = stats.bootstrap((np.arange(60),), second, **options).confidence_interval
    assert_allclose(np.array(boot.interval("eigenvalues", method="BCa"))[:, 1], expected, rtol=1e-8)


def test_monte_carlo_errors_are_the_spread_over_seeds():
    fit = jb.pca(X, 3)
    boots = [jb.bootstrap(fit, 1000, seed) for seed in range(60)]
    for method in "percentile", "bca":
        spread = np.std([b.interval("eigenvalues", 0.9, method) for b in boots], axis=0)
        stated = np.mean([b.monte_carlo_error("eigenvalues", 0.9, method) for b in boots], axis=0)
        assert_allclose(stated, spread, rtol=0.35)


def test_plane_angles(boot):
    loadings = jb.pca(X[INDICES[:5]], 3).loadings
    expected = [linalg.subspace_angles(v, boot.fit.loadings)[0] for v in loadings]
    assert_allclose(boot.plane_angles[:5], np.degrees(expected), rtol=1e-7)


def test_single_axes_are_matched_by_order_and_sign():
    x = population([5, 4.9, 1, 1, 1, 1], 60, 0)[0]
    fit, fits = jb.pca(x), jb.pca(x[INDICES])
    boot = jb.bootstrap(fit, indices=INDICES, align="axes")
    cosines = fits.loadings.mT @ fit.loadings
    swapped = abs(cosines[:, ::-1]).trace(axis1=1, axis2=2) > abs(cosines).trace(axis1=1, axis2=2)
    expected = np.where(swapped[:, None, None], fits.loadings[..., ::-1], fits.loadings)
    expected *= np.sign((expected * fit.loadings).sum(axis=1, keepdims=True))
    assert_allclose(boot.values("loadings"), expected, atol=1e-8)
    assert boot.swap_rate == pytest.approx(swapped.mean(), abs=0.005)
    assert not boot.determined
    assert "matching the order and signs" in boot.summary()
    assert jb.bootstrap(fit, indices=INDICES).determined


def test_a_rotated_fit_s_replicates_turn_with_it(boot):
    fit = boot.fit.varimax()
    turned = jb.bootstrap(fit, indices=INDICES)
    assert_allclose(turned.column_markers, boot.column_markers @ fit.rotation, atol=1e-10)
    assert_allclose(turned.eigenvalues, np.square(turned.column_markers).sum(axis=1), rtol=1e-10)
    assert_allclose(turned.column_regions().center, fit.markers()[1], atol=1e-12)


@pytest.mark.parametrize(
    ("values", "n", "count", "low", "high"),
    [([8, 4, 1, 0.8, 0.6, 0.5], 60, 500, 0.935, 0.965), (TIED, 200, 80, 0.93, 1)],
)
def test_regions_cover_the_population_s_markers(values, n, count, low, high):
    covered = []
    for seed in range(count):
        x, markers = population(values, n, seed)
        fit = jb.pca(x)
        target = markers @ linalg.orthogonal_procrustes(markers, fit.markers()[1])[0]
        covered.append(jb.bootstrap(fit, 400, seed).column_regions().contains(target))
    assert low < np.mean(covered) < high


def test_a_tie_is_stated_in_the_summary_and_on_the_figure():
    words = "Axes 2 and 3 are not separated, so the plane is not determined"
    for values, tied in (TIED, True), ([9, 4, 1, 1, 1, 1], False):
        boot = jb.bootstrap(jb.pca(population(values, 200, 1)[0]), 400)
        caption = " ".join(boot.plot().artists["caption"].paragraphs)
        assert (boot.summary().count(words), caption.count(words)) == (tied, tied)


def test_the_summary_tells_stable_arrows_from_noise():
    x = population([9, 4, 0.1, 0.1, 0.1], 200, 3)[0]
    boot = jb.bootstrap(jb.pca(np.column_stack([x, 0.3 * np.cos(np.arange(200))])), 400)
    assert "since their region holds the origin: 5." in boot.summary()
    regions = boot.column_regions()[:5]
    outlines, centers = regions.boundary(20_000) @ [1, 1j], regions.center @ [1, 1j]
    spans = np.ptp(np.angle(outlines / centers[:, None], deg=True), axis=1) / 2
    assert_allclose(directions(regions), spans, rtol=1e-5)


def test_the_figure_draws_the_regions_of_its_own_scaling_and_plane(boot):
    display = boot.plot(dims=(0, 2), scaling="form", level=0.9, clouds=True, arrows=[1, 4])
    drawn = [patch.get_xy() for patch in display.artists["regions"]]
    columns = boot.column_regions(0.9, "form", (0, 2))[[1, 4]].boundary() / display.factor
    groups = boot.group_regions(0.9, "form", (0, 2)).boundary() * display.factor
    assert_allclose(drawn, [*columns, *groups])
    for g, outline in enumerate(drawn[2:]):
        assert Path(outline).contains_point(display.row_markers[g == GROUPS].mean(axis=0))
    cloud = display.artists["clouds"].get_offsets()
    assert_allclose(
        cloud[:2] * display.factor, aligned(boot.fit, INDICES[:1], "form")[0, 1::3, ::2]
    )
    assert all(display.ax.viewLim.contains(*xy) for xy in np.concatenate([*drawn, cloud])[::7])


def test_scree_plots_show_intervals_and_thresholds(boot):
    whiskers = np.array(boot.scree(level=0.8).marks.lines[2][0].get_segments())
    assert_allclose(whiskers[..., 1].T, boot.interval("explained", 0.8))
    test = jb.permutation_test(boot.fit, 99)
    assert_allclose(test.plot().marks.get_ydata(), np.quantile(test.null, 0.95, axis=0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b: b.interval("scores"), "name must be one of"),
        (lambda b: b.interval("lengths", 95), "level must lie between"),
        (lambda b: b.interval("lengths", method="t"), "method must be"),
        (lambda b: b.interval("angles", columns=["x"]), "no column 'x'"),
        (lambda b: b.column_regions(dims=(0, 3)), "dims must be"),
    ],
)
def test_bad_questions_are_named(boot, call, message):
    with pytest.raises(jb.InputError, match=message):
        call(boot)


def test_the_command_line(tmp_path):
    iris, path, figure = jb.datasets.iris(), tmp_path / "iris.csv", tmp_path / "iris.png"
    iris.to_csv(path, index=False)
    species = iris.pop("Species")
    command = "pca", path, "--groups", "Species"
    options = "--bootstrap", 300, "--seed", 3, "--strata", "species", "--permutations", 99
    result = json_of(*command, *options, "--level", 0.9)
    boot = jb.bootstrap(jb.pca(iris), 300, 3, strata=species, groups=species)
    assert result["bootstrap"] == json.loads(json.dumps(boot.to_dict(0.9)))
    assert result["permutation_test"]["rank"] == 1
    assert (
        boot.summary() in run(*command, *options, "-o", figure, "--scree", tmp_path / "s.pdf").out
    )
    assert figure.stat().st_size > 20_000
    assert run(*command, "--clouds") == (1, "", "error: --clouds needs --bootstrap N.\n")


def test_a_small_group_s_region_covers_its_mean():
    groups, covered = np.arange(60) >= 4, []
    for seed in range(100):
        boot = jb.bootstrap(
            jb.pca(population([16, 8, 1, 1, 1, 1], 60, seed)[0]), 300, groups=groups
        )
        covered.append(boot.group_regions()[0].contains([0, 0]))
    assert np.mean(covered) > 0.92


def test_what_the_replicates_cannot_tell_is_not_claimed():
    fit = jb.pca(population(TIED, 200, 1)[0])
    for options in {"partial": True, "replicates": 50}, {"scheme": "jackknife"}:
        boot = jb.bootstrap(fit, **options)
        assert np.isnan(boot.swap_rate).all()
        assert "plane is determined" not in boot.summary()
        assert boot.to_dict()["determined"] is (None if "partial" in options else False)
    wide = jb.bootstrap(jb.pca(np.random.default_rng(0).standard_normal((20, 300))), 25)
    assert "outside its own interval" in wide.summary()
    assert "too few replicates" in wide.summary()
    with pytest.warns(jb.DataWarning, match="BCa intervals are NaN"):
        assert np.isnan(wide.interval("eigenvalues", method="bca").low[0])


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_results_scale_with_the_data(boot, unit):
    scaled = jb.bootstrap(jb.pca(X * unit, 3), indices=INDICES)
    assert_allclose(scaled.standard_error("eigenvalues") / unit**2, boot.eigenvalues.std(0, ddof=1))
    assert_allclose(scaled.column_regions().radius, boot.column_regions().radius, rtol=1e-6)
