"""Weighted and incomplete fits: references, identities, and the ways in which they can fail."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jbiplot as jb
from jbiplot.engine.weighted import attempts
from oracle import CENTERS, DATA, noisy, reference, transformed
from test_exactness import SEEDS, UNITS

ARRESTS, AIR = jb.datasets.usarrests(), jb.datasets.airquality()
WEIGHTS = jb.read_csv(DATA / "usarrests_weights.csv")
NAN = np.nan


def with_gaps(x, share, seed=0):
    """Gaps at random, but none in the first four rows and columns."""
    gaps = np.random.default_rng(seed).random(x.shape) < share
    gaps[..., :4, :] = gaps[..., :4] = False
    return np.where(gaps, NAN, x)


def assert_stationary(fit, x, weights, tol):
    """The gradient of the weighted loss, computed from scratch, vanishes for every unknown."""
    scale, center = fit.transform.scale, fit.transform.center
    residuals = np.nan_to_num(x - fit.reconstruct()) / scale
    pull = weights * residuals
    assert_allclose(fit.loss, (pull * residuals).sum(), rtol=1e-9)
    w = weights * ~np.isnan(x)

    def is_level(pull, w, factors):
        return (abs(pull @ factors) <= tol * np.sqrt(fit.loss * (w @ factors**2))).all()

    unit = scale.min() / scale[:, None]
    assert is_level(pull, w, fit.loadings)
    assert is_level(pull.T, w.T, fit.scores / fit.singular_values)
    assert center not in ("columns", "both") or is_level(pull.T, w.T, np.ones((len(x), 1)))
    assert center not in ("rows", "both") or is_level(pull, w, unit)
    assert center != "grand" or is_level(pull.sum(0), w.sum(0), unit)


@pytest.mark.parametrize(("center", "case"), [(True, "rank2"), (False, "rank2_no_means")])
def test_gabriel_and_zamir_in_r(center, case):
    r = reference("weighted_usarrests")[case]
    fit = jb.pca(transformed(ARRESTS, scale=True), center=center, weights=WEIGHTS.to_numpy())
    assert_allclose(fit.loss, r["loss"], rtol=1e-11)
    assert_allclose(fit.reconstruct(), r["fitted"], atol=1e-7)
    assert fit.converged
    assert fit.penalty == 0
    assert fit.iterations > 0


def test_weights_are_matched_by_label_and_stay_out_of_the_scales():
    fit = jb.pca(ARRESTS, scale=True, weights=WEIGHTS.iloc[::-1, ::-1])
    assert_allclose(fit.loss, reference("weighted_usarrests")["rank2"]["loss"], rtol=1e-11)


def test_missing_cells_in_r():
    r, z = reference("missing_airquality"), (AIR - AIR.mean()) / AIR.std()
    fit = jb.pca(z, penalty=0)
    assert_allclose(fit.reconstruct(), r["rank2"]["fitted"], atol=1e-7)
    assert_allclose(fit.singular_values, r["rank2"]["singular_values"], rtol=1e-8)
    assert_allclose(fit.transform.offset, r["rank2"]["column_means"], atol=1e-8)
    assert_allclose(fit.quality.overall, 1 - r["rank2"]["loss"] / r["observed_ss"])
    assert_allclose(
        fit.quality.axis_predictivity, 1 - ((z - fit.reconstruct()) ** 2).sum() / (z**2).sum()
    )
    assert_allclose(jb.pca(AIR, 1, scale=True, penalty=0).loss, r["rank1"]["loss"], rtol=1e-11)
    assert_allclose(
        jb.pca(z, center=False, penalty=0).loss, r["rank2_no_means"]["loss"], rtol=1e-11
    )
    assert f"from {fit.weighting.recurrences} of {attempts.STARTS + 1} starts" in fit.summary()
    assert fit.weighting.recurrences > 1


def test_a_stored_incomplete_fit_opens():
    fit = jb.load(DATA / "format-1-incomplete.jbiplot")
    fitted = (
        reference("missing_airquality")["rank2"]["fitted"] * AIR.std().to_numpy()
        + AIR.mean().to_numpy()
    )
    assert_allclose(fit.impute(AIR), np.where(AIR.isna(), fitted, AIR), atol=1e-5)
    with pytest.raises(jb.InputError, match="row 7 differs"):
        fit.impute(AIR.assign(Wind=AIR.Wind.where(AIR.index != 7, 0)))


@pytest.mark.parametrize(
    ("shape", "center"), [*(((24, 7), c) for c in CENTERS), ((7, 24), "both"), ((7, 24), "grand")]
)
@settings(max_examples=6)
@given(spread=st.sampled_from([0.3, 1, 3]), scale=st.booleans(), unit=UNITS, seed=SEEDS)
def test_the_gradient_vanishes_and_the_axes_are_canonical(shape, center, spread, scale, unit, seed):
    x = unit * noisy(*shape, seed=seed)
    weights = np.random.default_rng(seed).lognormal(5, spread, shape)
    fit = jb.pca(x, 2, center, scale, weights)
    assert_stationary(fit, x, weights, 1e-7)
    assert_allclose(fit.project(x, weights), fit.scores, atol=1e-6 * fit.singular_values[0])
    if center != "grand":
        z = transformed(fit.reconstruct(), center) / fit.transform.scale
        _, s, vt = np.linalg.svd(z)
        assert_allclose(fit.singular_values, s[:2], rtol=1e-8)
        assert_allclose(abs(vt[:2] @ fit.loadings), np.eye(2), atol=1e-6)
        assert_allclose(fit.scores, z @ fit.loadings, atol=1e-8 * s[0])


@pytest.mark.parametrize("center", CENTERS)
def test_equal_weights_give_the_svd(center):
    x = noisy(24, 7)
    plain, fit = jb.pca(x, center=center), jb.pca(x, center=center, weights=np.full(x.shape, 3))
    assert_allclose(fit.scores, plain.scores)
    assert_allclose(fit.loss, 3 * plain.loss)
    if center != "grand":
        nearly = jb.pca(x, center=center, weights=1 + 1e-12 * np.eye(24, 7))
        assert nearly.spectrum.route == "als"
        for name in ("scores", "loadings", "eigenvalues", "explained"):
            assert_allclose(getattr(nearly, name), getattr(plain, name), atol=1e-6)


@settings(max_examples=8)
@given(seed=SEEDS)
def test_products_of_row_and_column_weights_give_the_generalised_svd(seed):
    rng = np.random.default_rng(seed)
    x, rows, columns = rng.standard_normal((24, 7)), rng.lognormal(size=24), rng.lognormal(size=7)
    mean, roots = np.average(x, axis=0, weights=rows), np.sqrt(np.outer(rows, columns))
    u, s, vt = np.linalg.svd(roots * (x - mean))
    for fit in (
        jb.pca(x, weights=roots**2),
        jb.pca(x, weights=np.tile(columns, (24, 1)), row_weights=rows),
    ):
        assert_allclose(fit.loss, s[2:] @ s[2:], rtol=1e-10)
        assert_allclose(fit.reconstruct(), mean + u[:, :2] * s[:2] @ vt[:2] / roots, atol=1e-5)


@pytest.mark.parametrize(("shape", "weighted"), [((9000, 40), False), ((40, 9000), True)])
def test_large_tables_pass_by_pass(shape, weighted):
    x = with_gaps(noisy(*shape) + 1e6, 0.3)
    weights = np.random.default_rng(1).lognormal(size=shape) if weighted else None
    fit = jb.pca(x, scale=True, weights=weights, penalty=0)
    assert_stationary(fit, x, np.ones(shape) if weights is None else weights, 1e-6)
    assert_allclose(fit.transform.scale, np.nanstd(x, axis=0, ddof=1), rtol=1e-9)


def test_a_mask_is_never_expanded():
    x = with_gaps(noisy(30_000, 200), 0.3)
    tracemalloc.start()
    fit = jb.pca(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * x.nbytes
    assert fit.converged


@pytest.mark.parametrize("options", [{}, {"penalty": 0}, {"robust": True}])
def test_a_stack_equals_its_members(options):
    x = with_gaps(noisy(5, 24, 7), 0.3)
    x[2] = noisy(24, 7)
    fits = jb.pca(x, **options)
    for fit, member in zip(fits, x, strict=True):
        alone = jb.pca(member, **options)
        assert fit.penalty == alone.penalty
        assert_allclose(fit.scores, alone.scores, atol=1e-2 if "robust" in options else 1e-6)
        assert_allclose(fit.impute(), alone.impute(), atol=1e-2 if "robust" in options else 1e-6)
    assert fits.penalty[2] == 0
    assert "missing cells" in fits.summary()


def test_float32():
    x = with_gaps(noisy(24, 7), 0.3)
    assert_allclose(jb.pca(x * 1e60, dtype="float32").loadings, jb.pca(x).loadings, atol=1e-3)


def test_weight_zero_is_a_gap_whatever_the_cell_holds():
    x = with_gaps(noisy(24, 7), 0.3)
    expected = jb.pca(x, scale=True).impute()
    assert np.array_equal(expected[~np.isnan(x)], x[~np.isnan(x)])
    junk = np.nan_to_num(x, nan=np.inf)
    assert_allclose(
        jb.pca(junk, scale=True, weights=7 * ~np.isnan(x)).impute(), expected, atol=1e-7
    )
    assert_allclose(jb.pca(np.ma.masked_invalid(junk), scale=True).impute(), expected, atol=1e-7)


def test_a_gap_late_in_the_table_is_found():
    x = noisy(9000, 40)
    x[-1, -1] = NAN
    assert jb.pca(x).weighting.gaps == 1


def test_the_penalty_is_a_weight_on_the_gaps_at_the_observed_means():
    x = with_gaps(noisy(24, 7), 0.4)
    filled, weights = np.where(np.isnan(x), np.nanmean(x, axis=0), x), np.where(np.isnan(x), 0.3, 1)
    assert_allclose(
        jb.pca(x, penalty=0.3).reconstruct(),
        jb.pca(filled, weights=weights).reconstruct(),
        atol=1e-7,
    )


def test_the_default_penalty_vanishes_with_the_noise_and_tames_it_otherwise():
    rng = np.random.default_rng(0)
    exact = rng.standard_normal((24, 2)) @ rng.standard_normal((2, 7)) + 5
    assert_allclose(jb.pca(with_gaps(exact, 0.4)).impute(), exact, atol=1e-7)
    wine = transformed(WINE, scale=True)
    hidden = np.where(rng.permuted(np.arange(13) < np.full((178, 1), 8), axis=1), NAN, wine)
    default, plain, means = (
        np.square(x - wine).sum()
        for x in (
            jb.pca(hidden).impute(),
            jb.pca(hidden, penalty=1e-4).impute(),
            np.nan_to_num(hidden),
        )
    )
    assert default < 0.85 * min(plain, means)


@pytest.mark.parametrize("center", CENTERS)
def test_copies_of_incomplete_rows_and_columns_get_their_coordinates(center):
    x = with_gaps(noisy(24, 7), 0.3)
    fit = jb.pca(x, center=center, scale=True, row_weights=np.arange(24))
    assert_allclose(fit.project(x), fit.scores, atol=1e-7)
    assert_allclose(fit.project_columns(x), fit.loadings, atol=1e-7)


def test_a_plain_fit_projects_incomplete_rows_by_least_squares():
    fit, row = jb.pca(ARRESTS, scale=True), np.array([5, NAN, 90, 15])
    z, seen = (row - fit.transform.offset) / fit.transform.scale, [0, 2, 3]
    assert_allclose(fit.project(row)[0], np.linalg.lstsq(fit.loadings[seen], z[seen])[0])
    with pytest.raises(jb.InputError, match="row 0: 1, and this rank-2 fit needs 2"):
        fit.project([5, NAN, NAN, NAN])


WINE = jb.datasets.wine().to_numpy()[:, 1:]
HIDDEN = np.random.default_rng(0).permuted(np.arange(13) < np.full((178, 1), 3), axis=1)


@pytest.mark.parametrize("rank", [2, 5, 9])
@pytest.mark.parametrize(
    "options", [{}, {"center": "both"}, {"weights": 1e6 + 1e5 * HIDDEN[::-1]}], ids=len
)
def test_new_gaps_are_predicted_better_than_by_the_means_at_any_rank(rank, options):
    z = transformed(WINE, scale=True)
    fit = jb.pca(z, rank, **options)
    scores, means = fit.project(np.where(HIDDEN, NAN, z)), fit.project(z * ~HIDDEN)
    assert np.linalg.norm(scores - fit.scores) < 0.9 * np.linalg.norm(means - fit.scores)


def test_rows_that_a_regression_cannot_place_get_their_expectations():
    fit, gappy = jb.pca(WINE, 10, scale=True), np.where(HIDDEN, NAN, WINE)
    z, v, noise = transformed(WINE, scale=True), fit.loadings, fit.loss / 177 / 3
    covariance = v * (fit.eigenvalues - noise) @ v.T + noise * np.eye(13)
    for row, gaps in zip(z, HIDDEN, strict=True):
        seen = covariance[~gaps]
        row[gaps] = np.linalg.solve(seen[:, ~gaps], row[~gaps]) @ seen[:, gaps]
    points = fit.supplement(gappy).supplementary_rows
    assert_allclose(points.coordinates, z @ v, atol=1e-10)
    assert_allclose(points.residuals, (np.square(z - z @ v @ v.T) * ~HIDDEN).sum(axis=1))
    assert_allclose(fit.project(np.where(HIDDEN, np.inf, WINE), 5 * ~HIDDEN), z @ v, atol=1e-10)
    assert_allclose(fit.varimax().project(gappy), z @ v @ fit.varimax().rotation, atol=1e-10)


def test_each_member_of_a_stack_places_rows_with_gaps_as_it_would_alone():
    x = noisy(5, 24, 7)
    rows = with_gaps(x, 0.5)
    x[1] = rows[1]
    for fits in jb.pca(x, 4), jb.pca(x[2:], 4):
        for i, scores in enumerate(fits.project(rows[0])):
            assert_allclose(scores, fits[i].project(rows[0]), atol=1e-9)


def test_supplementary_parts_keep_their_weights():
    fit = jb.pca(
        ARRESTS, weights=WEIGHTS, supplementary_rows=["Ohio"], supplementary_columns=["Rape"]
    )
    expected = fit.project(ARRESTS.loc[["Ohio"]], WEIGHTS.loc[["Ohio"]])
    assert_allclose(fit.supplementary_rows.coordinates, expected)
    assert fit.to_frame("columns").predictivity.between(0, 1).all()


def test_a_problem_without_a_minimum():
    x = [[1, NAN], [0, 1]]
    fit = jb.pca(x, 1, center=False)
    assert fit.converged
    assert abs(fit.impute()).max() <= 2
    assert "penalty" in fit.summary()
    with pytest.warns(jb.DataWarning, match="diverges"):
        assert not jb.pca(x, 1, center=False, penalty=0).converged


def test_the_global_minimum_not_the_local_one():
    assert jb.pca(np.eye(2), 1, False, weights=[[1, 100], [100, 1.5]]).loss == pytest.approx(1.0)


def test_a_stalled_fit_is_no_answer_under_the_defaults(monkeypatch):
    for limit in ("SWEEPS", "NEWTON_STEPS"):
        monkeypatch.setattr(attempts, limit, 1)
    with pytest.raises(jb.ConvergenceError, match=r"Try weights .* of magnitude or a lower rank"):
        jb.pca(ARRESTS, weights=WEIGHTS)
    with pytest.raises(jb.ConvergenceError, match="Try a larger penalty"):
        jb.pca(AIR, scale=True)


def test_constancy_is_judged_on_observed_cells():
    frame = pd.DataFrame(noisy(4, 3)).assign(flat=[0.1, NAN, 0.1, NAN])
    with pytest.warns(jb.DataWarning, match="Constant column 'flat'"):
        fit = jb.pca(frame, scale=True)
    assert_allclose(fit.impute()[:, -1], 0.1)
    assert_allclose(fit.loadings[-1], 0, atol=1e-12)


def set_cells(frame, rows, columns, value):
    frame = frame.astype(float)
    frame.loc[rows, columns] = value
    return frame


BLOCKS = np.where(np.kron(np.eye(2), np.ones((4, 3))), noisy(8, 6), NAN)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (
            ARRESTS,
            {"weights": set_cells(WEIGHTS, "Ohio", "Rape", -1)},
            "row 'Ohio', column 'Rape' is -1",
        ),
        (
            ARRESTS,
            {"weights": set_cells(WEIGHTS, "Ohio", "Rape", NAN)},
            "row 'Ohio', column 'Rape' is nan",
        ),
        (ARRESTS, {"weights": set_cells(WEIGHTS, "Ohio", "Rape", np.inf)}, "weight at row 'Ohio'"),
        (ARRESTS, {"weights": np.ones((4, 50))}, r"shape \(4, 50\)"),
        (ARRESTS, {"weights": np.ones(50)}, "use row_weights"),
        (ARRESTS, {"weights": WEIGHTS[1:]}, "lacks row 'Alabama'"),
        (ARRESTS, {"weights": 0 * WEIGHTS}, "columns 'Murder'"),
        (ARRESTS, {"penalty": -1}, "penalty must be"),
        (set_cells(ARRESTS, "Ohio", slice(None), NAN), {}, "row 'Ohio': 0"),
        (
            set_cells(ARRESTS, "Ohio", slice("Assault", None), NAN),
            {},
            "row 'Ohio': 1.*lower the rank",
        ),
        (ARRESTS.assign(empty=NAN), {}, "column 'empty': 0"),
        (set_cells(AIR, 100, "Wind", np.inf), {}, "row 100, column 'Wind' is inf"),
        (BLOCKS, {}, r"disconnected blocks: columns 3, 4, 5 and 4 rows \(4, 5, 6, 7\)"),
        (np.stack([noisy(8, 6), BLOCKS]), {}, "table 1 in the stack fall into disconnected"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(jb.InputError, match=message):
        jb.pca(data, **options)


def test_hard_problems_reach_the_best_loss_of_many_random_starts():
    rng = np.random.default_rng(0)
    x, w = rng.standard_normal((12, 1, 24, 7)), rng.lognormal(0, 2, (12, 1, 24, 7))
    b = rng.standard_normal((12, 30, 7, 2))
    for _ in range(100):
        for _ in range(2):
            normal = np.einsum("...ij,...jk,...jl->...ikl", w, b, b, optimize=True)
            a, b = b, np.linalg.solve(normal, ((w * x) @ b)[..., None])[..., 0]
            x, w = x.mT, w.mT
    losses = (w * (x - a @ b.mT) ** 2).sum(axis=(2, 3))
    assert (losses.max(axis=1) > 1.01 * losses.min(axis=1)).sum() > 6
    assert (
        jb.pca(x[:, 0], center=False, weights=w[:, 0]).loss <= losses.min(axis=1) * (1 + 1e-9)
    ).all()


@pytest.mark.parametrize(("shape", "seed"), [((200, 40), 3), ((1500, 200), 5)])
def test_banded_gaps_do_not_trap_the_search(shape, seed):
    """With these seeds, few of the starts reach the best loss."""
    band = abs(np.linspace(0, 1, shape[0])[:, None] - np.linspace(0, 1, shape[1])) < 0.15
    rng = np.random.default_rng(seed)
    exact = rng.standard_normal((shape[0], 2)) @ rng.standard_normal((2, shape[1]))
    assert_allclose(jb.pca(np.where(band, exact, NAN)).impute(), exact, atol=1e-3)


def test_a_dominant_column_is_not_imputed_wildly():
    wine = jb.datasets.wine().to_numpy()[:, 1:]
    hidden = np.where(np.random.default_rng(1).random(wine.shape) < 0.1, NAN, wine)
    means = np.where(np.isnan(hidden), np.nanmean(hidden, axis=0), wine)
    assert np.linalg.norm(jb.pca(hidden, 1).impute() - wine) < np.linalg.norm(means - wine)


def test_a_loaded_fit_asks_for_weights_that_made_gaps(tmp_path):
    jb.pca(AIR.fillna(-999), scale=True, weights=AIR.notna()).save(tmp_path / "fit")
    fit = jb.load(tmp_path / "fit")
    assert fit.impute(AIR.fillna(-999), AIR.notna()).min() > -99
    with pytest.raises(jb.InputError, match="Pass its weights"):
        fit.impute(AIR.fillna(-999))


def test_a_stack_of_large_members_equals_them():
    x = with_gaps(noisy(2, 9000, 40), 0.3)
    fits = jb.pca(x)
    assert_allclose(fits.scores[1], jb.pca(x[1]).scores, atol=1e-9)
    assert_allclose(fits.project(x), fits.scores, atol=1e-6)
