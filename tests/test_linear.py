"""Multivariate linear models against R's car, heplots and candisc, and plain projections."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jbiplot as jb
from command_line import json_of, run
from oracle import DATA, SHARED, assert_same_axes, reference, signs_towards

STATISTICS = "pillai", "wilks", "hotelling_lawley", "roy"
POTTERY, OXIDES = jb.datasets.pottery(), "Al + Fe + Mg + Ca + Na ~ Site"


def case(name):
    """The values, the data with its levels in R's order, and the formula."""
    if name in jb.datasets.NAMES:
        values, data = reference(f"mlm_{name}"), getattr(jb.datasets, name)()
    elif not SHARED.exists():
        pytest.skip("These data may not be copied into the project.")
    else:
        values = json.loads((SHARED / f"mlm_{name}.json").read_text())["values"]
        data = pd.read_csv(SHARED / "data" / f"{name}.csv")
    for factor, levels in values["levels"].items():
        data[factor] = pd.Categorical(data[factor].astype(str), levels)
    return values, data, f"{' + '.join(values['responses'])} ~ {values['formula']}"


def assert_tests(model, term, expected):
    assert model[term].df == expected["df"]
    assert_allclose(model[term].H, expected["H"], atol=1e-10 * np.abs(expected["H"]).max())
    assert_allclose(model[term].eigenvalues, expected["eigenvalues"], rtol=1e-9)
    for name in STATISTICS:
        test, theirs = model.test(term, name), expected[name]
        found = test.value, test.F, *test.df, test.p_value
        assert_allclose(found, [theirs["statistic"], theirs["F"], *theirs["df"], theirs["p"]], 1e-8)


@pytest.mark.parametrize(
    "name", ["iris", "pottery", "salaries", "mathscore", "neurocog", "socialcog"]
)
def test_r(name):
    values, data, formula = case(name)
    named = {"Dx": {"Dx1": [-1, -1, 2], "Dx2": {"Schizophrenia": 1, "schizoaffective": -1}}}
    model = jb.mlm(formula, data, contrasts=named if "hypotheses" in values else None)
    third = jb.mlm(formula, data, ss_type=3)
    assert model.error_df == values["error_df"]
    assert_allclose(model.E, values["E"], rtol=1e-10)
    for term, expected in (values["type2"] | values.get("hypotheses", {})).items():
        assert_tests(model, term, expected)
    for term, expected in values["type3"].items():
        assert_tests(third, term.strip("()"), expected)

    he = values["heplot"]
    error = model.ellipsoid(dims=he["variables"])
    assert_allclose([*error.center, error.radius], [*he["center"], he["radius"]])
    assert_allclose(error.matrix, he["E_shape"])
    for term, expected in he["terms"].items():
        assert_allclose(model[term].critical_root(), expected["roy_critical"])
        assert_allclose(model.ellipsoid(term, [0, 1]).matrix, expected["evidence_shape"])
        assert_allclose(
            model.ellipsoid(term, [0, 1], size="effect").matrix, expected["effect_shape"]
        )

    for term, expected in values["candisc"].items():
        found = model.canonical(term)
        assert_allclose(found.correlations**2, expected["canrsq"])
        assert_allclose(100 * found.explained, expected["percent"])
        signs = signs_towards(found.structure, expected["structure"])
        assert_allclose(found.structure * signs, expected["structure"])
        assert_allclose(found.coefficients * signs, expected["coeffs_raw"])
        assert_allclose(found.standardized_coefficients * signs, expected["coeffs_std"])
        order = [found.group_names.index(x) for x in expected["levels"]]
        assert_allclose(found.means[order] * signs, expected["means"])
        means = pd.DataFrame(found.scores).groupby(found.groups.codes).mean()
        assert_allclose(means, found.means, atol=1e-10)

    if expected := values.get("box_m"):
        box = jb.box_m(model)
        found = box.M, box.chi_square, box.df, box.p_value, box.pooled_log_det
        assert_allclose(
            found, [expected[x] for x in ("M", "chi_square", "df", "p", "log_det_pooled")]
        )
        order = [box.group_names.index(x) for x in expected["levels"]]
        assert_allclose(box.log_dets[order], expected["log_det"])

    coded = values["formula"]
    for factor, matrix in values["contrasts"].items():
        coded = coded.replace(factor, f"C({factor}, {matrix})")
    own = jb.mlm(f"{formula.split('~')[0]} ~ {coded}", data, 3)
    assert_allclose(own.coef, values["coefficients"], rtol=1e-9)
    for term, expected in values["type3"].items():
        assert_allclose(own.test(term.strip("()")).value, expected["pillai"]["statistic"])
    for j, expected in enumerate(values.get("hypotheses", {}).values(), 1):
        assert_tests(own, own.hypothesis(np.eye(3)[j]), expected)


def study(n=60, seed=0, effect=0.4):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {"x": rng.normal(3, 1, n), "z": rng.normal(size=n), "w": rng.uniform(0.3, 3, n)}
    )
    data["a"] = np.r_[list("pqrpqr" * 2), rng.choice(list("pqr"), n - 12, p=[0.5, 0.3, 0.2])]
    data["b"] = np.r_[list("uuuvvv" * 2), rng.choice(list("uv"), n - 12, p=[0.7, 0.3])]
    signal = np.column_stack([data.a == "p", data.b == "u", data.x]) @ rng.normal(size=(3, 3))
    data[["y1", "y2", "y3"]] = rng.normal(size=(n, 3)) + effect * signal
    return data


def left_by(data, right, weights=1):
    """E, the coefficients and their names, from formulaic's matrix and LAPACK."""
    from formulaic import model_matrix

    x, roots = (
        model_matrix(right, data, context={"np": np}),
        np.sqrt(weights * np.ones(len(data)))[:, None],
    )
    y = data[["y1", "y2", "y3"]].to_numpy() * roots
    coef = np.linalg.lstsq(x.to_numpy(float) * roots, y, rcond=1e-10)[0]
    residuals = y - x.to_numpy(float) * roots @ coef
    return residuals.T @ residuals, coef, [name.replace(" ** ", "**") for name in x.columns]


@pytest.mark.parametrize(
    "right",
    [
        "a * b + x",
        "a * x + np.log(w) + I(z**2)",
        "0 + a + b",
        "0 + x + z",
        "a / b + x:a",
        "1",
        "poly(x, 2) * b + bs(z, df=4)",
        "C(a, contr.treatment('q')) * C(b, contr.helmert) + center(x):z",
    ],
)
def test_weighted_coefficients(right):
    data = study()
    model = jb.mlm(f"cbind(y1, y2, y3) ~ {right}", data, weights="w")
    error, coef, names = left_by(data, right, data.w.to_numpy())
    assert_allclose(model.E, error, rtol=1e-10)
    assert sorted(model.coefficient_names) == sorted(names)
    assert_allclose(model.coef, coef[[names.index(x) for x in model.coefficient_names]], atol=1e-9)
    assert_allclose(model.residuals.T * data.w.to_numpy() @ model.residuals, error, rtol=1e-10)
    assert_allclose(model.predict(data.iloc[7:9]), model.fitted[7:9])


def test_types_with_covariates():
    data = study()
    first, second = (jb.mlm("y1 + y2 + y3 ~ a * x + b", data, k) for k in (1, 2))
    assert_allclose(first.H["a"], left_by(data, "1")[0] - left_by(data, "a")[0])
    assert_allclose(second.H["x"], left_by(data, "a + b")[0] - left_by(data, "a + b + x")[0])
    assert_allclose(second.H["b"], left_by(data, "a * x")[0] - second.E)
    assert second["x:a"] is second["a:x"]


def test_general_hypotheses():
    data = study()
    model = jb.mlm("y1 + y2 + y3 ~ a + x", data)
    x = np.column_stack([np.ones(60), data.a == "q", data.a == "r", data.x])
    L, M, C = (
        np.array([[0, 1, -1, 0], [0, 0, 0, 2]]),
        np.array([[1, 0], [-1, 1], [0, -1]]),
        np.eye(2),
    )
    off = L @ model.coef @ M - C
    found = model.hypothesis(L, M, C)
    assert_allclose(found.H, off.T @ np.linalg.solve(L @ np.linalg.inv(x.T @ x) @ L.T, off))
    assert_allclose(found.E, M.T @ model.E @ M)
    written = model.hypothesis("a[T.q] = a[T.r], 2 * x = 1")
    assert_allclose(written.H, model.hypothesis(L, rhs=[[0], [1]]).H)
    assert_allclose(model.contrast("a", [[1, -1, 0], [0, 1, -1], [1, 0, -1]]).H, model.H["a"])
    assert_allclose(model.contrast("a", {"q": 1, "p": -1}).estimate[0], model.coef[1])
    for call, words in [
        (lambda: model.contrast("a", [1, 1, 0]), "sum to 0"),
        (lambda: model.contrast("a", {"s": 1}), "no level 's'"),
        (lambda: model.hypothesis("x = 1, x = 2"), "contradict"),
        (lambda: model.hypothesis("v = 0"), "coefficients are"),
        (lambda: model.test("b"), "no term 'b'"),
        (lambda: model.test(), "Name one"),
    ]:
        with pytest.raises(jb.InputError, match=words):
            call()


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.floats(0, 0.6), st.floats(0.01, 0.6), st.sampled_from([2, 3]))
def test_h_protrudes_exactly_when_roy_rejects(seed, effect, alpha, ss_type):
    model = jb.mlm("y1 + y2 + y3 ~ a * b + x", study(40, seed, effect), ss_type)
    error = model.ellipsoid()
    for term in model.terms:
        p = model.test(term, "roy").p_value
        shape = model.ellipsoid(term, alpha=alpha)
        values, vectors = scipy.linalg.eigh(shape.matrix, error.matrix)
        farthest = shape.matrix @ vectors[:, -1] / np.sqrt(values[-1]) * shape.radius
        assert shape.contains(shape.center + farthest * (1 - 1e-6))
        assert error.contains(shape.center + farthest) == (p >= alpha)


def test_columns_far_from_zero_or_nearly_dependent_keep_their_digits():
    data = (study().select_dtypes(float) * 1024).round() / 1024
    data["a"] = study().a
    plain = jb.mlm("y1 + y2 + y3 ~ a + x", data)
    moved = data.assign(x=data.x + 2.0**30, y1=data.y1 + 2.0**30, y3=data.y2 + data.y3 / 2**16)
    found = jb.mlm("y1 + y2 + y3 ~ a + x", moved)
    assert_allclose(found.to_frame(), plain.to_frame(), rtol=1e-8)


def test_aliased_terms_and_empty_cells():
    data = study().assign(twice=lambda d: 2 * d.x + 1)
    with pytest.warns(jb.DataWarning, match=r"set to 0: coefficient 'twice'.*x \(0 of 1\)"):
        model = jb.mlm("y1 + y2 + y3 ~ a + x + twice", data)
    assert_allclose(model.coef, np.vstack([left_by(data, "a + x")[1], np.zeros(3)]), atol=1e-12)
    with pytest.raises(jb.InputError, match="wholly aliased"):
        model.test("x")
    assert model.to_frame().df.tolist() == [2, 0, 0]

    data = data[(data.a != "r") | (data.b != "v")]
    with pytest.warns(jb.DataWarning) as caught:
        model = jb.mlm("y1 + y2 + y3 ~ a * b", data)
    assert "1 empty cell ('r:v')" in str(caught[0].message)
    assert (model.aliased, model["a:b"].df) == (("a[T.r]:b[T.v]",), 1)
    assert_allclose(model.H["a:b"], left_by(data, "a + b")[0] - left_by(data, "a * b")[0])
    assert model.contrast("a", [1, -1, 0]).df == 1
    with pytest.raises(jb.InputError, match="cannot be estimated"):
        model.contrast("a", [1, 0, -1])


def test_incomplete_rows_and_zero_weights():
    data = study()
    gaps = data.assign(y2=data.y2.mask(data.index == 20), a=data.a.mask(data.index == 30), z=np.nan)
    with pytest.warns(jb.DataWarning, match=r"2 incomplete rows \(20, 30\).*'y2', 'a'"):
        model = jb.mlm("y1 + y2 ~ a + scale(x)", gaps)
    clean = jb.mlm("y1 + y2 ~ a + x", data.drop([20, 30]))
    assert_allclose(model.to_frame(), clean.to_frame())
    zeros = jb.mlm("y1 + y2 ~ a + x", data, weights=~data.index.isin([20, 30]))
    assert_allclose(zeros.to_frame(), clean.to_frame())


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y1 + y2 + I(y1 + y2) ~ a", "'y1', 'y2', 'I.y1.y2.' are linearly dependent"),
        ("y1 + I(a == 'p') ~ a", "fits response .* exactly"),
        ("y1 + y2 + y3 ~ poly(x, 19) + poly(z, 19) + poly(w, 19)", "3 responses but only 2"),
        ("y1 + a ~ b", "'a' must hold numbers"),
        ("y1 + y2 ~ c", "no column 'c'"),
        ("y1 + y2 ~ . - c", "no column 'c'"),
        ("y1 ~ C(a, levels=3)", "each of its categories"),
        ("y1 - y2 ~ a", "inside I"),
        ("y1 + y2 ~ y1", "both sides"),
        ("y1 + log(z) ~ a", "column 'log.z.' is nan"),
        ("y1 + y2 ~ a +", "cannot be read"),
        ("y1 + y2", "A formula is text"),
        ("y1 ~ (a + b + x)**99", "too many terms"),
        ("y1 ~ poly(x, 10000000)", "limit is 100"),
        ("y1 ~ I(open(a))", "cannot call open"),
        ("y1 ~ np.load(a)", "cannot call np.load"),
        ("y1 ~ I(x.__class__)", "no column"),
        ("y1 ~ I(x[0])", "cannot contain"),
        ("y1 ~ C(a, print(1))", "no coding print"),
    ],
)
def test_bad_formulas(formula, words):
    with pytest.raises(jb.InputError, match=words):
        jb.mlm(formula, study())


def test_names_as_users_write_them():
    data = study().rename(columns={"y1": "my y", "x": "x.1"})
    model = jb.mlm("`my y` + abs(`my y`) + Y2 ~ A + I(x.1^2)".replace("x.1", "`x.1`"), data)
    other = {
        "y": np.column_stack([data["my y"], abs(data["my y"]), data.y2]),
        "a": data.a,
        "s": data["x.1"] ** 2,
    }
    assert_allclose(model.E, jb.mlm("y ~ .", other).E)


def test_terms_are_the_same_in_any_letter_case_and_any_name_can_be_quoted():
    data = study().rename(columns={"b": "class", "w": "µ g"}).assign(k=lambda d: d.x.astype(object))
    assert jb.mlm("y1 + y2 ~ A * x - a:X", data).terms == ("a", "x")
    found = jb.mlm("y1 + y2 ~ C(`class`) + log(`µ g`) + k", data)
    assert_allclose(found.E, jb.mlm("y1 + y2 ~ b + log(w) + x", study()).E)
    assert_allclose(found.hypothesis("k = -1e-3").estimate, found.coef[-1:] + 1e-3)


def test_figures_do_not_depend_on_the_scale_of_the_weights():
    plain, heavy = (jb.mlm("y1 + y2 ~ a", study(), weights=np.full(60, x)) for x in (1, 100))
    assert_allclose(heavy.ellipsoid("a").matrix, plain.ellipsoid("a").matrix)
    assert_allclose(heavy.canonical().scores, plain.canonical().scores)


def test_box_m_counts_the_freedom_that_covariates_use():
    data = study()
    box = jb.box_m(jb.mlm("y1 + y2 + y3 ~ b * (x + z)", data))
    for i, (_, own) in enumerate(data.groupby("b")):
        assert_allclose(box.covariances[i], left_by(own, "x + z")[0] / (len(own) - 3))


def test_robust():
    values = reference("robmlm_pottery")
    data = POTTERY.assign(Site=pd.Categorical(POTTERY.Site, values["levels"]))
    model = jb.mlm(OXIDES, data, robust=True)
    # R stops its inner iteration early, which moves its weights by up to 0.013.
    assert_allclose(model.robust_weights, values["weights"], atol=0.014)
    assert_allclose(
        jb.mlm(OXIDES, data, weights=values["weights"]).coef, values["coefficients"], 1e-5
    )
    r, scatter = model.residuals, np.eye(5)
    for _ in range(500):
        squares = (r @ np.linalg.inv(scatter) * r).sum(axis=1)
        scatter = r.T * 10 / (5 + squares) @ r / 26
    bisquare = (1 - np.minimum(squares / values["tune"], 1) ** 2) ** 2
    assert_allclose(model.robust_weights, bisquare, atol=1e-4)
    assert_allclose(model.E, jb.mlm(OXIDES, data, weights=model.robust_weights).E)


def test_a_wild_row_does_not_take_its_group_along():
    data = study()
    data.loc[2, "y1"] = 1e4
    model = jb.mlm("y1 + y2 + y3 ~ a * b", data, robust=True)
    assert np.flatnonzero(model.robust_weights < 0.1).tolist() == [2]
    assert_allclose(model.coef, jb.mlm("y1 + y2 + y3 ~ a * b", data.drop(2)).coef, atol=0.15)


def test_cancor():
    values, data = reference("cancor_lifecyclesavings"), jb.datasets.lifecyclesavings()
    found = jb.cancor(data[values["x"]], data[values["y"]].iloc[::-1])
    assert_allclose(found.correlations, values["correlations"])
    for name in "x_coef", "y_coef", "x_structure", "y_structure":
        assert_same_axes(getattr(found, name), values[name])
    assert_allclose(found.tests.T, [values[x] for x in ("wilks", "F", "df1", "df2", "p")])
    assert_allclose(found.x_scores.T @ found.y_scores / 49, np.diag(found.correlations), atol=1e-12)
    with pytest.warns(jb.DataWarning, match="dependent column 'one'"):
        again = jb.cancor(data[values["x"]].assign(one=0.1), data[values["y"]])
    assert_allclose(again.tests, found.tests)
    with pytest.raises(jb.InputError, match="too few"):
        jb.cancor(data[values["x"]][:5], data[values["y"]][:5])


def test_box_m_names_groups_that_are_too_small():
    iris = jb.datasets.iris()
    assert_allclose(jb.box_m(iris, "Species").M, reference("mlm_iris")["box_m"]["M"])
    with pytest.warns(jb.DataWarning, match="Left out group 'virginica'"):
        assert_allclose(jb.box_m(iris[:103], "Species").M, jb.box_m(iris[:100], "Species").M)
    with pytest.raises(jb.InputError, match="'Caldicot'"):
        jb.box_m(POTTERY, "Site")


@pytest.mark.parametrize("statistic", STATISTICS)
def test_resampled_statistics_follow_the_exact_law(statistic):
    """With normal errors, 1 df and many rows, each scheme's null distribution is close to F's."""
    data = study(300, 1, 0.04)
    data[["y1", "y2", "y3"]] /= np.sqrt(data[["w"]].to_numpy())
    model = jb.mlm("y1 + y2 + y3 ~ a + b + x", data, weights="w")
    options = {"term": ["b", "a"], "statistic": statistic}
    tests = [jb.permutation_test(model, 4000, **options)]
    if statistic == "pillai":
        tests += [jb.bootstrap_test(model, 4000, wild=x, **options) for x in (False, True)]
    for test in tests:
        exact = slice(1 if statistic == "roy" else 2)
        assert_allclose(test.p_values[exact], test.normal_p_values[exact], atol=0.05)


@pytest.mark.parametrize("right", ["a", "a + x"])
def test_permutations_are_those_of_freedman_and_lane(right):
    """Six rows have 720 orders, so every statistic can be listed."""
    data = study().iloc[:6]
    model, y = jb.mlm(f"y1 + y2 ~ {right}", data), data[["y1", "y2"]].to_numpy()
    given = np.column_stack([np.ones(6), data.x])[:, : 1 + ("x" in right)]
    full = np.column_stack([given, data.a == "p", data.a == "q"])
    without, within = (np.eye(6) - x @ np.linalg.pinv(x) for x in (given, full))
    shuffled = (without @ y)[np.array(list(itertools.permutations(range(6))))]
    every = np.linalg.eigvals(
        np.linalg.solve(
            shuffled.mT @ without @ shuffled, shuffled.mT @ (without - within) @ shuffled
        )
    ).real
    for statistic, exact in ("pillai", every.sum(axis=1)), ("wilks", (1 - every).prod(axis=1)):
        null = jb.permutation_test(model, 20_000, term="a", statistic=statistic).null[:, 0]
        assert abs(null[:500, None] - exact).min(axis=1).max() < 1e-9
        cuts = np.quantile(exact, [0.1, 0.5, 0.9]) + 1e-7
        assert_allclose((null[:, None] < cuts).mean(0), (exact[:, None] < cuts).mean(0), atol=0.012)


def test_permutations_are_as_precise_as_independent_ones():
    model = jb.mlm("y1 + y2 + y3 ~ a", study(30, effect=0))
    p = np.array([jb.permutation_test(model, 399, seed).p_value for seed in range(150)])
    assert_allclose(p.var(), p.mean() * (1 - p.mean()) / 399, rtol=0.25)


def test_figures(tmp_path):
    model = jb.mlm(OXIDES, POTTERY, contrasts={"Site": {"$a$": [1, -1, 0, 0]}})
    robust, found = jb.mlm(OXIDES, POTTERY, robust=True), model.canonical()
    display = model.plot(dims=["Fe", "Al"])
    error, site, line = display.shapes
    for artist, term in (error, None), (site, "Site"):
        shape = model.ellipsoid(term, ["Fe", "Al"])
        assert_allclose(shape.squared_distances(artist.get_xy()), shape.radius**2)
    assert_allclose(
        np.sort(line.get_xydata(), axis=0), model.ellipsoid("$a$", ["Fe", "Al"]).bounds()
    )
    circle = found.plot_he().shapes[0].get_xy()
    assert_allclose(np.hypot(*circle.T), model.ellipsoid(dims=[0, 1]).radius)
    box, savings = jb.box_m(jb.datasets.iris(), "Species"), jb.datasets.lifecyclesavings()
    pairs = jb.cancor(savings.iloc[:, :2], savings.iloc[:, 2:])
    for each in [
        display,
        model.plot(dims=[0, 1, 2]),
        model.pairs([0, 1, 2], terms="Site", compare=robust),
        robust.plot_weights(),
        found.plot(),
        model.canonical("$a$").plot(),
        found.plot_he(dims=[0]),
        box.plot(),
        pairs.plot(),
        pairs.plot_scores(),
    ]:
        each.save(tmp_path / "figure.png", dpi=40)


def test_saving(tmp_path):
    model = jb.mlm(OXIDES, POTTERY, contrasts={"Site": {"first": [3, -1, -1, -1]}})
    model.save(tmp_path / "model")
    for loaded in jb.load(tmp_path / "model"), jb.load(DATA / "format-2-mlm.jbiplot"):
        assert loaded.summary() == model.summary()
        assert_allclose(loaded.canonical().means, model.canonical().means)
        with pytest.raises(jb.InputError, match="without its rows"):
            jb.permutation_test(loaded)
    assert_allclose(jb.load(DATA / "format-2-box-m.jbiplot").M, reference("mlm_iris")["box_m"]["M"])
    expected = reference("cancor_lifecyclesavings")["correlations"]
    assert_allclose(jb.load(DATA / "format-2-cancor.jbiplot").correlations, expected)


def test_commands(tmp_path):
    file, contrast = jb.datasets.path("pottery"), "site:caldicot=1,Llanedyrn=-1"
    options = "--contrast", contrast, "--permutations", 99, "--canonical", "-o", tmp_path / "a.svg"
    found = json_of("mlm", file, OXIDES, *options)
    expected = reference("mlm_pottery")["type2"]["Site"]["wilks"]["statistic"]
    assert_allclose(found["tests"]["Site"]["wilks"]["value"], expected)
    assert found["permutation_test"]["terms"] == ["Site", "caldicot vs Llanedyrn"]
    code, _, error = run("mlm", file, f"Al ~ I(open('{tmp_path / 'made'}', 'w'))")
    assert (code, "cannot call open" in error, (tmp_path / "made").exists()) == (1, True, False)
    file = jb.datasets.path("lifecyclesavings")
    assert "0.8248" in run("cancor", file, "-x", "pop15", "-x", "pop75").out
