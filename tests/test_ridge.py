"""Ridge traces against R, direct solves and leaving each row out."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jbiplot as jb
from command_line import json_of, run
from jbiplot.tables.errors import quietly
from oracle import noisy, reference

PENALTIES = np.array([0, 0.3, 20])
LONGLEY = jb.datasets.longley()


def problem(n, p, seed=0):
    rng, x = np.random.default_rng(seed), noisy(n, p, seed=seed)
    return x, x @ rng.standard_normal(p) + 3 * rng.standard_normal(n) + 7


def direct(x, y, penalty, w, scales):
    """The intercept and the coefficients, from the augmented least-squares problem."""
    mean, level = np.average(x, axis=0, weights=w), np.average(y, weights=w)
    z = np.vstack(
        [np.sqrt(w)[:, None] * (x - mean) / scales, np.sqrt(penalty) * np.eye(x.shape[1])]
    )
    coef = np.linalg.lstsq(z, np.r_[np.sqrt(w) * (y - level), 0 * scales], 1e-12)[0] / scales
    return level - mean @ coef, coef


def scales_of(x, w, scale=True):
    spread = np.sqrt(np.average((x - np.average(x, axis=0, weights=w)) ** 2, axis=0, weights=w))
    return spread if scale else spread**0


def assert_close(found, expected, tolerance=1e-9):
    assert_allclose(found, expected, rtol=0, atol=tolerance * abs(np.array(expected)).max())


def assert_is_ridge(fit, x, y, w=None, scale=True, tolerance=1e-9, loo=True):
    w = np.ones(len(y)) if w is None else w
    scales = scales_of(x, w, scale)
    for i, penalty in enumerate(fit.penalties):
        intercept, coef = direct(x, y, penalty, w, scales)
        assert_close(fit.coef[i], coef, tolerance)
        assert_close(fit.predict(x)[i], intercept + x @ coef, tolerance)
        assert fit.rss[i] == pytest.approx(w @ (y - intercept - x @ coef) ** 2, rel=1e-7, abs=1e-12)
        if loo:
            fits = (
                direct(x, y, penalty, w * (np.arange(len(y)) != r), scales) for r in range(len(y))
            )
            errors = y - [a + row @ b for row, (a, b) in zip(x, fits, strict=True)]
            assert fit.loo[i] == pytest.approx(
                np.average(errors**2, weights=w), rel=100 * tolerance
            )


def test_longley():
    expected = reference("ridge_longley")
    fit = jb.ridge(LONGLEY.drop(columns="Employed"), LONGLEY.Employed, expected["lambda"])
    signs = np.sign((fit.loadings * expected["svd_V"]).sum(axis=0))
    found = {
        "coef": fit.scaled_coef,
        "coef_original_units": np.c_[fit.intercept, fit.coef],
        "cov": fit.scaled_cov,
        "df": fit.df,
        "rss": fit.rss,
        "GCV": fit.gcv,
        "sigma2": fit.noise_variance,
        "kHKB": fit.hkb,
        "kLW": fit.lw,
        "kGCV": fit.penalties[fit.best()],
        "vif_marquardt": fit.vif(),
        "vif_genridge": fit.vif("genridge"),
        "svd_d": fit.singular_values,
        "pca_coef": fit.principal_coef * signs,
        "pca_cov_diagonal": fit.principal_variances,
    }
    for name, values in found.items():
        assert_close(values, expected[name])
    for name, values in fit.precision._asdict().items():
        assert_close(values, expected["precision"][name])
    scales = np.array(expected["x_scales"])
    assert_allclose(fit.cov * scales * scales[:, None], expected["cov"], rtol=1e-8)


@settings(max_examples=12)
@given(
    st.sampled_from([(25, 4), (9, 8), (8, 30)]), st.booleans(), st.booleans(), st.integers(0, 10**6)
)
def test_against_direct_solves(shape, scale, weighted, seed):
    x, y = problem(*shape, seed)
    w = np.random.default_rng(seed).uniform(0.2, 3, len(y)) if weighted else None
    if weighted:
        w[1] = 0
    assert_is_ridge(jb.ridge(x, y, PENALTIES, scale, row_weights=w), x, y, w, scale, 1e-8)


@pytest.mark.parametrize(("gap", "tolerance"), [(1, 1e-10), (1e-5, 1e-8), (0, 1e-10)])
def test_a_tall_table_however_collinear(gap, tolerance):
    x, y = problem(5000, 8)
    x[:, 1] = x[:, 0] - x[:, 2] + gap * x[:, 1]
    w = np.random.default_rng(1).uniform(0, 2, 5000)
    fit = jb.ridge(x, y, PENALTIES, row_weights=w)
    assert_is_ridge(fit, x, y, w, tolerance=tolerance, loo=False)
    assert fit.df[0] == pytest.approx(8 if gap else 7)
    z = np.sqrt(w)[:, None] * np.c_[np.ones(5000), x[:, 1 - bool(gap) :]]
    leverages = np.square(np.linalg.qr(z)[0]).sum(axis=1)
    errors = (y - fit.predict(x)[0]) / (1 - leverages)
    assert fit.loo[0] == pytest.approx(np.average(errors**2, weights=w), rel=1e-8)
    assert_array_equal(np.isinf(fit.vif()[0]), (np.arange(8) < 3) & (gap == 0))


@pytest.mark.parametrize(
    ("shape", "offset"), [((25, 4), 1e3), ((25, 4), 1e6), ((5000, 8), 1e6), ((300, 25, 4), 1e6)]
)
def test_an_offset_does_not_spoil_an_exact_dependence(shape, offset):
    x = noisy(*shape)
    y, x[..., 2] = np.sin(x[..., 2]) + x[..., 0], x[..., 0] + x[..., 1]
    moved, plain = jb.ridge(x + offset, y, PENALTIES), jb.ridge(x, y, PENALTIES)
    assert_close(moved.coef, plain.coef, 1e-13 * offset)
    assert_close(moved.loo, plain.loo, 1e-13 * offset)


def test_a_nearly_exact_fit_keeps_its_residuals():
    x, y = problem(5000, 8)
    y = x.sum(axis=1) + 1e-7 * y * np.cos(np.arange(5000))
    expected = np.linalg.lstsq(np.c_[np.ones(5000), x], y)[1][0]
    assert jb.ridge(x, y, [0]).rss[0] == pytest.approx(expected, rel=1e-6)


def test_a_row_with_its_own_dummy_is_left_out_exactly():
    x, y = problem(25, 4)
    x[:, 3] = np.arange(25) == 5
    assert_is_ridge(jb.ridge(x, y, [1e-3, 1]), x, y)


def test_orthonormal_predictors_give_the_sandwich_and_a_free_intercept():
    x = np.linalg.qr(np.c_[np.ones(25), noisy(25, 4)])[0][:, 1:]
    y = problem(25, 4)[1]
    fit = jb.ridge(x, y, [0, 1], scale=False)
    assert_allclose(fit.cov[1], fit.noise_variance / 4 * np.eye(4), atol=1e-12)
    assert_allclose(fit.intercept, y.mean())


def test_stacks_and_several_responses_equal_their_members():
    x, w = noisy(300, 25, 4), np.random.default_rng(0).uniform(1, 2, (300, 25))
    x[2, :, 1], y = x[2, :, 0], np.stack([x[..., 0] ** 2, np.sin(x[..., 3])], axis=-1)
    fits = jb.ridge(x, y, PENALTIES, row_weights=w)
    assert fits.coef.shape == (300, 2, 3, 4)
    for b, m in (0, 0), (2, 1), (299, 1):
        assert_is_ridge(fits[b][m], x[b], y[b, :, m], w[b])
        alone = jb.ridge(x[b], y[b], PENALTIES, row_weights=w[b])[f"y{m}"]
        for name in "coef", "cov", "gcv", "loo", "hkb", "intercept":
            assert_close(getattr(fits, name)[b, m], getattr(alone, name))
    assert fits.to_frame().shape == (1800, 8)


def test_penalties_from_degrees_of_freedom_or_the_default_grid():
    x, y = problem(25, 4)
    assert_allclose(jb.ridge(x, y, df=[4, 3.5, 0.01]).df, [4, 3.5, 0.01], rtol=1e-11)
    grid = jb.ridge(x, y)
    assert grid.penalties[0] == 0
    assert grid.df[1] > 3.9
    assert grid.df[-1] < 0.3


def test_the_noise_of_a_wide_table_is_estimated():
    rng = np.random.default_rng(0)
    x = noisy(40, 60, 90)
    fits = jb.ridge(x, x[..., :45].mean(axis=-1) + 2 * rng.standard_normal((40, 60)))
    assert np.median(fits.noise_variance) == pytest.approx(4, rel=0.2)
    assert np.median(np.take_along_axis(fits.df, fits.best()[:, None], 1)) < 20


def test_covariances_are_formed_on_demand():
    x, y = problem(30, 1200)
    fit = jb.ridge(x, y, np.geomspace(1, 1e4, 200))
    tracemalloc.start()
    one, entries, _ = fit.cov[7], fit.cov[:, 3, 5], (fit.summary(), fit.precision, fit.plot())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.cov.shape == (200, 1200, 1200)
    assert peak < 3 * one.nbytes
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    gain = np.linalg.solve(z @ z.T + fit.penalties[7] * np.eye(30), z) / x.std(axis=0)
    assert_close(one, fit.noise_variance * gain.T @ gain)
    assert entries[7] == pytest.approx(one[3, 5])


def test_formulas_names_and_shuffled_series():
    frame = pd.DataFrame(abs(noisy(25, 3)), columns=list("yab")).assign(g=list("uvwuv") * 5)
    coded = np.c_[np.log(frame.a), frame.b, frame.g == "v", frame.g == "w"]
    fit = jb.ridge("y ~ log(a) + b + g", frame, PENALTIES)
    assert_close(fit.coef, jb.ridge(coded, frame.y.to_numpy(), PENALTIES).coef)
    assert_close(fit.predict(frame[:2]), fit.intercept[:, None] + fit.coef @ coded[:2].T)
    coded_as_numbers = jb.ridge("y ~ g", frame.assign(g=pd.Categorical([1, 2, 3, 1, 2] * 5)), [0])
    assert_close(coded_as_numbers.predict({"g": [1, 2, 3]})[0], frame.groupby("g").y.mean())
    with pytest.raises(jb.InputError, match="column 'g' are missing in rows 2, 7"):
        jb.ridge("y ~ g", frame.replace("w", None))
    with pytest.raises(jb.InputError, match="'z'"):
        fit.predict(frame.assign(g="z"))
    frame.index = [f"row {i}" for i in range(25)]
    shuffled = jb.ridge(frame[["a", "b"]], frame.y.sample(frac=1, random_state=0), PENALTIES)
    assert_close(shuffled.coef, jb.ridge(frame[list("ayb")], "y", PENALTIES).coef)


@pytest.mark.parametrize(
    "terms",
    [
        "a * g + np.log(b)",
        "poly(a, 2) + g / b",
        "C(g, contr.sum):a + bs(b, df=4)",
        "(a + b + g)**2",
    ],
)
def test_formulas_give_the_columns_of_formulaic(terms):
    frame = pd.DataFrame(abs(noisy(25, 3)), columns=list("yab")).assign(g=list("uvwuv") * 5)
    coded = pd.DataFrame(model_matrix(terms, frame)).drop(columns="Intercept")
    fit, theirs = jb.ridge(f"y ~ {terms}", frame, [1]), jb.ridge(coded, frame.y, [1])
    assert fit.column_names == theirs.column_names
    assert_close(fit.coef, theirs.coef)
    assert_close(fit.predict(frame[:3]), theirs.predict(coded[:3]))


def test_an_exact_dependence_is_never_taken_for_an_axis():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(18, 5)), rng.normal(size=18)
        x[:, 1] = 0.1 if seed % 2 else x[:, 2] + x[:, 3]
        with quietly():
            fit = jb.ridge(x, y, [0], scale=False)
        assert_close(fit.coef[0], np.linalg.lstsq(x - x.mean(axis=0), y, 1e-10)[0])


X, Y = problem(25, 4)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y, [1, -2]), {}, r"penalties\[1\] is -2"),
        ((X, Y, [np.nan]), {}, r"penalties\[0\] is nan"),
        ((X, Y), {"df": [5]}, "at most 4"),
        ((X, Y, [1]), {"df": [2]}, "not both"),
        ((X, Y[1:]), {}, "25 rows, but its shape is \\(24,\\)"),
        ((np.where(np.eye(25, 4, -3), np.nan, X), Y), {}, "row 3, column 0 is missing"),
        ((X, np.where(np.arange(25) == 6, np.nan, Y)), {}, "response is nan at row 6"),
        ((0 * X, Y), {}, "Nothing varies"),
        (("Employed ~ GDP", LONGLEY), {}, "GDP"),
        (("Employed ~ I(open(GNP))", LONGLEY), {}, "cannot call open"),
        (("Employed ~ GNP - 1", LONGLEY), {}, "needs its intercept"),
        ((LONGLEY, "employment"), {}, "no column 'employment'"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(jb.InputError, match=message):
        jb.ridge(*arguments, **options)


def test_a_constant_predictor_is_named_and_left_out():
    with pytest.warns(jb.DataWarning, match="Constant predictor 'k'"):
        fit = jb.ridge(LONGLEY.assign(k=0.1), "Employed", PENALTIES)
    plain = jb.ridge(LONGLEY, "Employed", PENALTIES)
    assert_close(fit.coef, np.c_[plain.coef, 0 * PENALTIES])
    assert_close(fit.loo, plain.loo)


def test_changed_data_is_refused_and_a_saved_trace_is_whole(tmp_path):
    x = X.copy()
    fit, lazy = jb.ridge(x, Y, PENALTIES), jb.ridge(x, Y, PENALTIES)
    fit.save(tmp_path / "fit")
    x[3, 1] += 1e-3
    for call in (lambda: lazy.loo), (lambda: jb.bootstrap(lazy)):
        with pytest.raises(jb.InputError, match="not what was fitted"):
            call()
    loaded = jb.load(tmp_path / "fit")
    assert loaded.to_dict() == fit.to_dict()
    boot = jb.bootstrap(loaded, 20, data=(X, Y))
    boot.save(tmp_path / "boot")
    assert jb.load(tmp_path / "boot").summary() == boot.summary()


def test_each_replicate_is_the_trace_of_its_rows():
    indices = np.random.default_rng(0).integers(0, 25, (5, 25))
    boot = jb.bootstrap(jb.ridge(X, Y, PENALTIES), indices=indices)
    for rows, coef in zip(indices, boot.coef, strict=True):
        ones = np.ones(25)
        assert_close(
            coef, [direct(X[rows], Y[rows], k, ones, X[rows].std(0))[1] for k in PENALTIES]
        )
    assert_allclose(boot.ellipsoids([0, 2], space="data").matrix[1], np.cov(boot.coef[:, 1, ::2].T))
    assert_allclose(boot.interval("coef", 0.8), np.quantile(boot.coef, [0.1, 0.9], axis=0))


@pytest.mark.parametrize("scheme", ["residual", "parametric"])
def test_new_errors_reproduce_the_sandwich(scheme, tmp_path):
    fit = jb.ridge(X, Y, PENALTIES, row_weights=1 + np.arange(25) % 3)
    boot = jb.bootstrap(fit, 20_000, scheme=scheme, checkpoint=tmp_path / "job")
    for space in "scaled", "principal":
        ours, theirs = boot.ellipsoids(space=space), fit.ellipsoids(space=space)
        assert_close(ours.matrix, theirs.matrix, 0.04)
        errors = (theirs.bounds().high - theirs.center) / np.sqrt(20_000)
        assert (abs(ours.center - theirs.center) < 4 * errors).all()


def test_figures_show_the_trace_s_own_ellipses():
    fit = jb.ridge(LONGLEY, "Employed", [0.02, 0, 0.005])
    boot = jb.bootstrap(fit, 200)
    drawn = boot.plot(dims=["Year", "GNP"], level=0.9).shapes
    for patches, result in (drawn[::2], fit), (drawn[1::2], boot):
        expected = result.ellipsoids(["Year", "GNP"], 0.9)[[1, 2, 0]]
        assert_allclose([patch.get_xy() for patch in patches], expected.boundary(361))
    assert len(fit.pairs(space="principal").shapes) == 15 * 3
    display = fit.biplot()
    smallest = fit.ellipsoids([4, 5], radius=0.5, space="principal")[1]
    assert_allclose(display.shapes[0].get_xy(), smallest.boundary(361))
    arrows = display.ax.collections[1]
    assert np.ptp(np.c_[arrows.U, arrows.V] / fit.loadings[:, 4:]) < 1e-9
    assert_allclose(
        fit.plot_trace(against="df").ax.lines[1].get_xydata().T,
        [fit.df[[1, 2, 0]], fit.scaled_coef[[1, 2, 0], 0]],
    )
    assert_allclose(fit.plot_precision().ax.lines[0].get_ydata(), fit.precision.log_det[[1, 2, 0]])


def test_the_command_line(tmp_path):
    command, expected = ("ridge", jb.datasets.path("longley")), reference("ridge_longley")
    penalties = "--penalties", ",".join(map(str, expected["lambda"]))
    result = json_of(*command, "-y", "employed", *penalties, "--bootstrap", 50)
    assert_close(result["scaled_coef"], expected["coef"])
    assert result["bootstrap"]["replicates"] == 50
    figure = tmp_path / "trace.svg"
    shown = run(*command, "--formula", "Employed ~ GNP + Year", "-o", figure, "--dims", "pc1,pc2")
    assert (shown.status, figure.exists(), "2 predictors" in shown.out) == (0, True, True)
    # Their constants are defined only for more than two predictors.
    assert "HKB" not in shown.out
    assert "HKB 0.004275" in run(*command, "-y", "Employed").out
    assert "--response" in run(*command).errors
    assert "penalties[0] is -1" in run(*command, "-y", "Employed", "--penalties=-1").errors
