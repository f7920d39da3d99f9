"""Diagnoses of two-way and three-way tables: Cox and Gabriel's findings, R, and simulations."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import jbiplot as jb
from benchmarks.confusion import KINDS, tables
from command_line import json_of
from jbiplot.results.evidence import axis_p_value
from oracle import DATA, reference

TABLES = {
    "temperatures": jb.datasets.temperatures(),
    "telephones": np.log(jb.datasets.telephones()),
    "barley": jb.datasets.barley(),
}
LIMENS = jb.datasets.finger_limens().assign(limen=lambda d: np.log(d.limen))


def test_the_example_finds_what_the_paper_does(monkeypatch):
    monkeypatch.setattr("jbiplot.plot.Display.save", lambda *_, **__: None)
    paper = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "cox_gabriel.py"))
    assert [jb.diagnose(TABLES[x]).model for x in ("temperatures", "telephones")] == [
        "concurrent",
        "rows regression",
    ]
    values, fit = reference("cox_gabriel_telephones"), paper["table_3a"]
    assert_allclose(
        [paper["gof_3a"], paper["gof_3b"]], [values[x]["gof"] for x in ("table_3a", "table_3b")]
    )
    coef = dict(zip(fit.coefficient_names, fit.coef[:, 0], strict=True))
    continents = paper["logs"].index
    assert_allclose([coef[f"continent[{x}]"] for x in continents], values["table_3a"]["intercept"])
    slopes = [coef[f"slope[{paper['slopes'].get(x, 'others')}]:t"] for x in continents]
    assert_allclose(slopes, values["table_3a"]["slope"])
    three = paper["three"]
    assert_allclose(
        three.gof[[0, 5, 6, 7, 9]], list(reference("cox_gabriel_finger_limens")["gof"].values())
    )
    assert three.model == "a[rate] + u[person] + x[person] z[weight]"
    assert paper["ports"].imaginary.tolist() == [True, True, False]
    assert (paper["years"].model, round(paper["years"].rows.period, 1)) == ("harmonic rows", 12)


@pytest.mark.parametrize("name", TABLES)
def test_r(name):
    values, found = reference(f"twoway_{name}"), jb.diagnose(TABLES[name])
    theirs = [values[x] for x in ("additive", "ls_rows_regression", "ls_columns_regression")]
    ours = found.to_frame().loc[["additive", "rows regression", "columns regression"]]
    assert_allclose(ours[["loss", "gof"]], [[x["rss"], x["gof"]] for x in theirs], rtol=1e-10)
    assert_allclose(
        found.fits["multiplicative"].loss, np.square(values["singular_values_raw"][1:]).sum()
    )
    assert_allclose(
        found.evidence.plane, np.square(values["singular_values_mean_centred"][2:]).sum()
    )
    assert found.fits["concurrent"].loss < values["tukey"]["rss"]
    assert_allclose(found.fits["additive"].parameters["rows"], values["row_effects"], atol=1e-12)
    polish, expected = jb.median_polish(TABLES[name]), values["medpolish"]
    own = polish.overall, polish.row_effects, polish.column_effects, polish.residuals
    for x, key in zip(own, ("overall", "row", "col", "residuals"), strict=True):
        assert_allclose(x, expected[key], atol=1e-12)


def formula(model, x):
    if model == "additive":
        return x["mean"] + x["rows"][:, None] + x["columns"]
    if model.endswith("regression"):
        fit = x["intercepts"][:, None] + np.outer(x["slopes"], x["scores"])
        return fit if model.startswith("rows") else fit.T
    return x.get("point", 0) + np.outer(x["rows"], x["columns"])


@pytest.mark.parametrize(("shape", "gaps"), [((7, 7), 0), ((7, 3), 0), ((3, 7), 0), ((6, 8), 0.15)])
def test_every_fit_is_a_least_squares_one(shape, gaps):
    y = tables("concurrent", 2, *shape, 0.4, gaps)[1]
    for model, fit in jb.diagnose(y).fits.items():
        given = fit.parameters
        assert_allclose(formula(model, given), fit.fitted, atol=1e-9)
        assert_allclose(np.nansum(fit.residuals**2), fit.loss)
        cuts = np.cumsum([np.size(x) for x in given.values()])

        def errors(x, model=model, given=given, cuts=cuts):
            return np.nan_to_num(
                y - formula(model, dict(zip(given, np.split(x, cuts), strict=False)))
            ).ravel()

        start = np.hstack(list(given.values()))
        start += 0.2 * np.random.default_rng(0).normal(size=len(start))
        assert_allclose(
            fit.loss, 2 * least_squares(errors, start, ftol=1e-14, gtol=1e-12).cost, 1e-8
        )


@pytest.mark.parametrize(
    ("shape", "gaps", "count"), [((6, 5), 0, 400), ((50, 30), 0, 200), ((6, 8), 0.15, 20)]
)
def test_simulated_tables_get_their_own_model(shape, gaps, count):
    for kind in KINDS:
        assert np.mean(jb.diagnose(tables(kind, count, *shape, 0.1, gaps)).model == kind) >= 0.95


def test_exact_tables_noise_and_interactions_outside_the_plane():
    for kind in KINDS:
        y = tables(kind, 400, 6, 5, 0)
        assert set(jb.diagnose(y).model) == set(jb.diagnose(y * 1e-30).model) == {kind}
    far = jb.diagnose(1e9 + tables("rows regression", 400, 6, 5))
    assert np.mean(far.model == "rows regression") > 0.95
    square = jb.diagnose(np.add.outer(np.arange(7), np.arange(7)))
    assert (square.model, round(square.angle, 6), square.row_collinearity) == (
        "additive",
        90,
        pytest.approx(1),
    )
    assert (
        np.mean(jb.diagnose(np.random.default_rng(0).normal(size=(400, 6, 5))).model == "none")
        > 0.95
    )
    y = 3 * tables("additive", 40, 50, 30) + tables("multiplicative", 80, 50, 30)[::2]
    assert set(jb.diagnose(y).model) == {"none"}


def test_rank_three_large_main_effects_and_single_precision():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(400, 6, 3)) @ rng.normal(size=(400, 3, 5)) + rng.normal(
        0, 0.01, (400, 6, 5)
    )
    assert np.mean(jb.diagnose(y).model == "none") >= 0.95
    y = 100 * tables("additive", 40, 50, 30, 0) + tables("multiplicative", 80, 50, 30)[::2]
    assert np.mean(jb.diagnose(y).model == "none") >= 0.95
    y = (1e5 + tables("rows regression", 400, 6, 5)).astype(np.float32)
    assert np.mean(jb.diagnose(y)[:300].model == "rows regression") >= 0.95
    assert jb.three_way(rng.normal(size=(3, 3, 4))).model == "none"


def test_the_bound_for_a_noise_axis():
    squares = (
        np.linalg.svd(np.random.default_rng(0).normal(size=(40_000, 5, 3)), compute_uv=False) ** 2
    )
    p = axis_p_value(squares[:, 0], squares[:, 1:].sum(axis=1), 5, 3)
    assert 0.008 < np.mean(p < 0.01) < 0.0115


def test_members_of_a_stack_and_saved_results(tmp_path):
    y = tables("columns regression", 3, 7, 7)
    stack, alone = jb.diagnose(y), jb.diagnose(y[2])
    stack[2].save(tmp_path / "one")
    for found in stack[2], jb.load(tmp_path / "one"):
        assert found.summary() == alone.summary()
    assert len(stack.to_frame()) == 3
    json.dumps(stack.to_dict())
    for name, model in [
        ("diagnosis", "concurrent"),
        ("subtable", "concurrent"),
        ("bimodel", "harmonic rows"),
    ]:
        assert jb.load(DATA / f"format-2-{name}.jbiplot").model == model
    assert round(jb.load(DATA / "format-2-three-way.jbiplot").gof[0], 4) == 0.9937
    assert jb.load(DATA / "format-2-reexpressions.jbiplot").power == 1
    assert jb.load(DATA / "format-2-median-polish.jbiplot").overall == pytest.approx(54.4)
    assert jb.load(DATA / "format-2-triadditive.jbiplot").fitted.shape == (3, 3, 4)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (np.eye(3), "too small"),
        (np.ones((2, 9)), "too small"),
        (np.ones((7, 3)), "equal|constant|nothing|varies|vary"),
        (np.where(np.eye(7, 3), np.inf, 1), "row 0, column 0 is inf"),
        (np.where(np.arange(7)[:, None], np.eye(7), np.nan), "row 0"),
    ],
)
def test_bad_tables(table, words):
    with pytest.raises(jb.InputError, match=words):
        jb.diagnose(table)


@pytest.mark.parametrize("kind", ["additive", "concurrent"])
def test_subtables(kind):
    rng, y = np.random.default_rng(0), tables(kind, 2, 8, 8)[1]
    clean = jb.diagnose_subtable(y)
    assert (clean.model, clean.off_rows, clean.off_columns) == (kind, [], [])
    y[3] += 3 * rng.normal(size=8)
    y[:, 2] += 2 * rng.normal(size=8)
    found = jb.diagnose_subtable(y)
    assert (found.model, found.off_rows, found.off_columns) == (kind, [3], [2])
    assert (len(found.plot().row_markers), found.rest.biplot.supplementary_rows.names) == (7, (3,))


def test_bimodels():
    rng = np.random.default_rng(0)
    phases, parts = np.sort(rng.uniform(0, 4, 12)), rng.normal(size=(3, 8))
    noise = 0.01 * rng.normal(size=(12, 8))
    found = jb.diagnose_bimodel(
        parts[0] + (2 + abs(parts[1])) * np.cos(phases[:, None] - parts[2]) + noise
    )
    assert found.model == "harmonic rows"
    assert_allclose(found.rows.phases, phases - phases[0], atol=0.03)
    assert_allclose(found.rows.parameters[1], 2 + abs(parts[1]), atol=0.05)
    trend = parts[0] + np.column_stack([phases, phases**2]) @ parts[1:] + noise
    assert jb.diagnose_bimodel(trend).model == "coplanar rows"
    flat = parts[0] + rng.normal(size=(12, 2)) @ parts[1:] + noise
    assert [jb.diagnose_bimodel(x).model for x in (flat, flat.T)] == [
        "coplanar rows",
        "coplanar columns",
    ]
    assert jb.diagnose_bimodel(flat + np.outer(phases, rng.normal(size=8))).model == "none"


def test_reexpressions_and_residuals():
    y = 20 + 3 * tables("additive", 1, 7, 7, 0.01)[0]
    assert jb.reexpress(np.exp(y / 5)).power == 0
    assert jb.reexpress(y**2).power == 0.5
    assert jb.median_polish(y**2).power == pytest.approx(0.5, abs=0.08)
    with pytest.raises(jb.InputError, match="positive cells"):
        jb.reexpress(y - 20)
    fit = jb.diagnose(TABLES["telephones"]).fits["additive"]
    expected = reference("twoway_telephones")["ammi"]["singular_values"][:2]
    assert_allclose(jb.residual_biplot(fit).singular_values, expected)
    assert_allclose(
        jb.residual_biplot(fit, TABLES["telephones"].iloc[::-1]).singular_values, expected
    )
    pca = jb.pca(y, 3)
    assert_allclose(jb.residual_biplot(jb.pca(y, 1)).singular_values, pca.singular_values[1:])


def test_the_figure_draws_what_it_states():
    found = jb.diagnose(TABLES["telephones"])
    display = found.plot()
    fitted = display.row_markers @ display.column_markers.T + found.biplot.transform.offset
    assert_allclose(fitted, TABLES["telephones"], atol=0.1)
    feet = np.array(display.artists["projections"][0].get_segments())[:-1, 1]
    slopes = found.fit.parameters["slopes"]
    assert abs(np.corrcoef(feet @ found.lines[1].direction, slopes)[0, 1]) > 0.9999


def test_lattices_with_gaps_and_from_arrays():
    shuffled = jb.three_way(LIMENS.iloc[:-1].sample(frac=1, random_state=0), along="rate")
    for i, right in (5, "rate + person:weight"), (9, "rate + person + weight"):
        model = jb.mlm(f"limen ~ {right}", LIMENS.iloc[:-1])
        assert_allclose([shuffled.loss[i], shuffled.df[i]], [model.E[0, 0], model.error_df])
    cube = LIMENS.limen.to_numpy().reshape(3, 3, 4)
    assert_allclose(np.sort(jb.three_way(cube).loss), np.sort(jb.three_way(LIMENS).loss))
    with pytest.raises(jb.InputError, match="'K', 'W1', 'a' comes more than once"):
        jb.three_way(LIMENS.iloc[[0, *range(36)]])


@pytest.mark.parametrize("rank", [2, 3])
def test_triadditive(rank):
    rng = np.random.default_rng(0)
    y = np.einsum("ir,jr,kr->ijk", *(rng.normal(size=(x, rank)) for x in (6, 5, 4)))
    found = jb.triadditive(np.where(rng.random(y.shape) < 0.1, np.nan, y), rank)
    assert_allclose(found.fitted, y, atol=1e-7)
    assert_allclose(np.einsum("ir,jr,kr->ijk", *found.markers), y, atol=1e-7)
    caption = found.plot(["A1", "B2", "C3"]).figure.get_supxlabel()
    assert f"{y[1, 2, 3]:.3g} for A1, B2, C3" in caption
    assert len(found.plot_flat().markers) == 6


def test_commands(tmp_path):
    def run(command, name, *options):
        return json_of(command, jb.datasets.path(name), *options)

    assert run("diagnose", "telephones", "--header", "--power", 0)["model"] == "rows regression"
    assert run("diagnose", "temperatures", "--subtable")["off_rows"] == []
    assert run("median-polish", "temperatures")["overall"] == pytest.approx(54.4)
    assert round(run("three-way", "finger_limens", "--power", 0)["gof"][6], 4) == 0.9921
    assert run("triadditive", "finger_limens", "--rank", 1)["gof"] > 0.99
    assert run("symmetric", "ports", "--center", "grand")["imaginary"] == [True, True]
    values = reference("asymmetric_occupational_status")
    found = run("skew", "occupational_status", "--pair", 2, 5, "-o", tmp_path / "a.svg")
    assert_allclose(found["singular_values"], values["skew_singular_values"])
    assert_allclose(
        run("hermitian", "occupational_status")["eigenvalues"], values["hermitian_eigenvalues"]
    )
