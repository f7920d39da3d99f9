"""Every public call on a result ends in a finite, right answer or in an InputError."""

import dataclasses
import inspect
import json
import pickle
import re
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import f
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_info

import jbiplot as jb
from jbiplot.results import storage
from jbiplot.tables import limits
from method_cases import CASES
from oracle import DATA, transformed
from result_kinds import FACTORS, FRAME, GAPS, GROUPS, MAKERS, NOISIER, OTHERS, N, P, X, result

pytestmark = pytest.mark.filterwarnings("ignore::jbiplot.DataWarning")

NONSENSE = [object(), "no such thing", 1j, b"\xff", {"x": object()}, [object()], len, np.nan]
"""No argument accepts these."""
ODD = [None, True, 0, -1, 2, 0.5, 1e-300, 1 - 1e-16, 1e300, np.inf, 10**12, 10**400, "", [], {}]
ODD += [[0, 0], [None], [[0], [0, 1]], (1e3, -1e3), np.array(1), np.arange(2), np.ones((2, 2))]
ODD += [np.zeros((0, 3)), slice(0), slice("a"), range(10**12), pd.Series(["a", "b"]), X.iloc[:0]]

FOR_OTHER_MODULES = """axis_note cautions cells columns_of coordinates decoded detached details
    encoded fitted_or_placed marker_maps mass_factors near_ties place_rows positions radius_for read
    report scaling_of share_of sheet single statistic turned within_sample_shares"""
DRAWING = "plot", "pairs", "biplot", "scree", "animate", "interactive"
NEW_IN_FORMAT_3 = "axis_test", "constraint_test", "pursuit_test", "rank_choice", "term_test", "tour"
WHERE = {"scaling": None, "dims": None, "columns": None}
HOW = {"device": None, "dtype": None, "progress": None}
FURTHER = {"where": WHERE, "options": HOW, "arguments": {}}


def usual_arguments(kind):
    """Values for the arguments that have no default."""
    own = result(kind)
    rows = FACTORS if hasattr(own, "categories") else X
    point = np.ones(getattr(own, "dimension", 1))
    return {
        "new_rows": rows,
        "new_columns": OTHERS.abs(),
        "constraints": OTHERS,
        "target": own,
        "variable": "a",
        "name": "lengths",
        "data": FRAME,
        "term": "g",
        "factor": "g",
        "weights": [1, -1, 0],
        "L": "s",
        "X": X,
        "Y": OTHERS,
        "points": point,
        "linear": point,
        "center": point,
        "precision": np.diag(point),
        "radius": 2,
        "dims": [0, 1],
    }


def calls_of(kind):
    """Each public method with arguments that it accepts, and the names of all its arguments."""
    own = result(kind)
    for name, _ in inspect.getmembers(type(own), inspect.isfunction):
        if not name.startswith(("_", "save", *DRAWING)) and name not in FOR_OTHER_MODULES.split():
            method = getattr(own, name)
            if name == "supplement":
                method = partial(method, rows=usual_arguments(kind)["new_rows"])
            yield name, with_arguments(method, usual_arguments(kind))


def with_arguments(function, usual):
    arguments = {}
    for name, own in inspect.signature(function).parameters.items():
        if own.kind in (own.VAR_KEYWORD, own.VAR_POSITIONAL):
            arguments |= FURTHER[name]
        else:
            arguments[name] = usual[name] if own.default is own.empty else own.default
    return partial(function, **arguments)


def numbers_in(value):
    if isinstance(value, pd.DataFrame):
        value = value.select_dtypes("number").to_numpy(float)
    if dataclasses.is_dataclass(value):
        value = [
            getattr(value, x.name)
            for x in dataclasses.fields(value)
            if x.metadata.get("stored", True)
        ]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return np.concatenate([[], *map(numbers_in, value)])
    is_real = isinstance(value, float) or (
        isinstance(value, np.ndarray) and value.dtype.kind == "f"
    )
    return np.ravel(value) if is_real else np.zeros(0)


def outcome(call, **changes):
    """The numbers in the answer, or None if the call is refused."""
    try:
        found = call(**changes)
    except jb.InputError:
        return None
    repr(found)
    return numbers_in(found)


FUNCTIONS = {
    "bootstrap": lambda: partial(jb.bootstrap, fit=result("pca"), replicates=40),
    "ridge bootstrap": lambda: partial(jb.bootstrap, fit=result("ridge"), replicates=40),
    "permutation_test": lambda: partial(jb.permutation_test, fit=result("pca"), replicates=19),
    "test of constraints": lambda: partial(jb.permutation_test, fit=result("rda"), replicates=19),
    "test of terms": lambda: partial(jb.permutation_test, fit=result("mlm"), replicates=19),
    "parallel_analysis": lambda: partial(jb.parallel_analysis, fit=result("pca"), replicates=19),
    "bootstrap_test": lambda: partial(jb.bootstrap_test, model=result("mlm"), replicates=19),
    "pursuit_test": lambda: partial(jb.pursuit_test, found=result("pursuit"), replicates=3),
    "choose_rank": lambda: partial(jb.choose_rank, X=X, max_rank=2, folds=2),
    "Ellipsoid": lambda: partial(jb.Ellipsoid, center=[0, 0], matrix=np.eye(2)),
    "osculation": lambda: partial(
        jb.osculation, first=result("ellipsoid"), second=jb.Ellipsoid([0, 0, 0], np.eye(3))
    ),
    "from_factors": lambda: partial(jb.from_factors, rows=OTHERS, columns=OTHERS[:P]),
    "from_sklearn": lambda: partial(jb.from_sklearn, model=PCA(2).fit(X), X=X),
}
OF_FILES_AND_PROCESSES = "cache_compilations join_cluster load open_table read_csv read_table"
"""These have tests of their own, with the files and the processes that they need."""


def test_no_public_function_is_left_out():
    swept = {make().func.__name__ for make in FUNCTIONS.values()} | {x.name for x in CASES}
    public = {name for name in jb.__all__ if inspect.isfunction(getattr(jb, name))}
    assert public - swept == set(OF_FILES_AND_PROCESSES.split())


BLANKS = {"ammi.anova", "three-way.to_frame", "stress.to_frame", "gaps.check_data"}
"""Tables in which NaN marks a test or a share that does not exist, or a gap of the data."""
TAKE_NONSENSE = {
    "checkpoint": ["no such thing"],
    "name": ["no such thing"],
    "points": [np.nan],
    "radius": [np.nan],
}
"""A file's or a hypothesis's name, a point that is missing, and an ellipsoid that is empty."""
MAY_BE_INFINITE = "points", "radius", "at"
"""Distances can be, and an empty slice has no radius."""


def check_every_argument(label, call):
    for name, default in call.keywords.items():
        for value in NONSENSE:
            if value not in TAKE_NONSENSE.get(name, []):
                assert outcome(call, **{name: value}) is None, (label, name, value)
        for value in ODD:
            if (found := outcome(call, **{name: value})) is not None:
                assert isinstance(value, bool) or not isinstance(default, bool), (label, name)
                is_excused = label in BLANKS or name in MAY_BE_INFINITE
                assert is_excused or np.isfinite(found).all(), (label, name, value)


def test_every_argument_of_every_method():
    """A method that several kinds inherit is tried on all, and swept on the first."""
    swept = set()
    for kind in MAKERS:
        for name, call in calls_of(kind):
            label, function = f"{kind}.{name}", getattr(type(result(kind)), name)
            usual = outcome(call)
            assert usual is None or label in BLANKS or np.isfinite(usual).all(), label
            if usual is not None and function not in swept:
                check_every_argument(label, call)
                swept.add(function)
    assert len(swept) > 100


def test_every_property_is_finite_or_refused():
    for kind in MAKERS:
        own = result(kind)
        for name, member in inspect.getmembers(type(own)):
            if isinstance(member, property | cached_property) and not name.startswith("_"):
                found, label = outcome(partial(getattr, own, name)), f"{kind}.{name}"
                assert found is None or label in BLANKS or not np.isnan(found).any(), label


def test_figures_refuse_nonsense_in_every_argument():
    methods = {
        function: getattr(result(kind), name)
        for kind in reversed(MAKERS)
        for name, function in inspect.getmembers(type(result(kind)), inspect.isfunction)
        if name.startswith(DRAWING)
    }
    for method in methods.values():
        for name in inspect.signature(method).parameters.keys() - FURTHER.keys():
            for value in object(), np.full(3, np.nan), [[0], [0, 1]]:
                with pytest.raises(jb.InputError):
                    method(**{name: value})


@pytest.mark.parametrize("kind", ["PCA", "CA", "MCA", "CVA", "ICS"])
def test_transformers_refuse_nonsense_in_every_parameter(kind):
    make = getattr(jb.sklearn, kind)
    for name in make().get_params():
        for value in NONSENSE:
            with pytest.raises(jb.InputError):
                make(**{name: value}).fit(X.round(), GROUPS)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_argument_of_the_functions(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call = with_arguments(FUNCTIONS[name](), {})
    assert np.isfinite(outcome(call)).all()
    check_every_argument(name, call)
    if "replicates" in call.keywords:
        with pytest.raises(jb.InputError, match="at most 100,000,000"):
            call(replicates=10**12)


@pytest.mark.parametrize("name", ["bootstrap", "permutation_test", "bootstrap_test"])
def test_replicates_that_pass_the_memory_are_refused(name, monkeypatch):
    monkeypatch.setattr(limits, "machine_memory", lambda: 10**9)
    with pytest.raises(jb.InputError, match=r"100,000,000 replicates .* limit .* 1 GB"):
        FUNCTIONS[name]()(replicates=10**8)


@pytest.mark.parametrize("kind", MAKERS)
def test_saving_and_pickling_change_nothing(kind, tmp_path):
    def said(found):
        return [repr(getattr(found, x, list)()) for x in ("__repr__", "summary", "to_dict")]

    own = result(kind)
    assert said(pickle.loads(pickle.dumps(own))) == said(own)
    if kind not in ("hypothesis", "test", "canonical"):  # these are parts of a model
        own.save(tmp_path / "file")
        loaded = jb.load(tmp_path / "file")
        assert said(loaded) == said(own)
        assert_array_equal(numbers_in(loaded), numbers_in(own.detached()))


def header_of(path):
    with np.load(path) as arrays:
        return arrays["header"].tobytes().decode()


def test_every_savable_record_has_a_stored_file():
    headers = "".join(map(header_of, DATA.glob("*.jbiplot")))
    assert set(re.findall(r'"type": "(\w+)"', headers)) == set(storage._TYPES)


@pytest.mark.parametrize("kind", [*NEW_IN_FORMAT_3, "view"])
def test_stored_results_say_what_new_ones_do(kind, tmp_path):
    version = 3 if kind in NEW_IN_FORMAT_3 else 2
    stored = jb.load(DATA / f"format-{version}-{kind.replace('_', '-')}.jbiplot")
    assert repr(stored) == repr(result(kind))
    stored.save(tmp_path / "file")
    assert json.loads(header_of(tmp_path / "file"))["version"] == version


def test_a_pickle_keeps_the_data_where_it_can():
    assert pickle.loads(pickle.dumps(result("pca"))).check_data().shape == X.shape
    fit = jb.pca(X, scale=True, device=jax.devices()[0])
    assert pickle.loads(pickle.dumps(fit)).to_dict() == fit.to_dict()


PLACING = {
    kind: lambda rows, kind=kind: (result(kind).project(rows), result(kind).scores)
    for kind in ("pca", "gaps", "ca", "log_ratio", "cva", "ammi", "factor_analysis", "ics")
} | {
    "kernel_pca": lambda rows: (result("kernel_pca").project(rows), result("kernel_pca").scores),
    "mds": lambda rows: (result("mds").project(rows), result("mds").scores),
    "rda": lambda rows: (result("rda").project(rows), result("rda").response_scores),
    "cancor": lambda rows: (result("cancor").project(rows, OTHERS)[0], result("cancor").x_scores),
    "ridge": lambda rows: (
        result("ridge").predict(rows).T,
        X.to_numpy() @ result("ridge").coef.T + result("ridge").intercept,
    ),
}
"""What a result makes of new rows, and what it should make of the rows that it was fitted to."""
FITTED = {"gaps": GAPS, "ca": X.round(), "factor_analysis": NOISIER}
CELLS = [np.nan, np.inf, -np.inf, 0.0, -1.0, 5e-324, 1e-300, 1e100, -1e100, 1e200, 1.7e308]


@pytest.mark.parametrize("kind", PLACING)
@settings(max_examples=15)
@given(
    cells=st.dictionaries(st.integers(0, P - 1), st.sampled_from(CELLS), min_size=1),
    order=st.permutations(list(X)),
)
@example(cells=dict.fromkeys(range(P), np.nan), order=list(X))
@example(cells=dict.fromkeys(range(P), 0.0), order=list(X))
@example(cells=dict.fromkeys(range(P), 1.7e308), order=list(X))
def test_an_awkward_new_row_is_named_or_leaves_the_others_in_place(kind, cells, order):
    rows = FITTED.get(kind, X).copy()
    rows.iloc[0, list(cells)] = list(cells.values())
    try:
        found, expected = PLACING[kind](rows[order])
    except jb.InputError as error:
        found = str(error)
    if isinstance(found, str):
        assert "'r0'" in found
    else:
        assert np.isfinite(found).all()
        assert_allclose(found[1:], expected[1:], atol=1e-6 * abs(expected).max())


@pytest.mark.parametrize("kind", PLACING)
def test_new_rows_of_the_wrong_form_are_refused(kind):
    renamed, twice = X.rename(columns={"a": "z"}), X.set_axis(list("abcdd"), axis=1)
    cells = X.to_numpy()
    for rows in X[:0], renamed, twice, X.astype(str), cells.T, cells * 1j, np.stack([cells] * 3):
        with pytest.raises(jb.InputError):
            PLACING[kind](rows)


@given(
    column=st.sampled_from([X["a"], X["b"].round(-1), 0 * X["a"], 0 * X["a"] + 0.1]),
    unit=st.sampled_from([1, 1e-100, 1e100]),
    level=st.sampled_from([0, 1e6]),
)
@settings(max_examples=15)
def test_awkward_further_columns_are_regressions_on_the_scores(column, unit, level):
    fit, values = result("pca"), ((column + level) * unit).to_numpy()
    z = transformed(values[:, None], scale=True) if np.ptp(values) else np.zeros((N, 1))
    assert_allclose(fit.project_columns(values), np.linalg.lstsq(fit.scores, z)[0].T, atol=1e-8)


AWKWARD_TABLES = {
    "huge": X * 1e100,
    "tiny": X * 1e-100,
    "far from 0": X + 1e8,
    "ties": (X / 20).round(),
    "repeated column": X.assign(e=X["a"]),
    "one value apart": X.assign(e=np.eye(N)[0]),
    "one outlier": X.assign(e=X["e"] + 1e9 * np.eye(N)[0]),
}


@pytest.mark.parametrize("name", AWKWARD_TABLES)
def test_resampling_awkward_tables(name):
    cells = AWKWARD_TABLES[name].to_numpy()
    fit, indices = jb.pca(cells, scale=True), np.random.default_rng(0).integers(N, size=(40, N))
    boot = jb.bootstrap(fit, indices=indices, groups=GROUPS.to_numpy())
    for found, rows in zip(boot.singular_values, cells[indices], strict=True):
        z = transformed(rows[:, np.ptp(rows, axis=0) > 0], scale=True)
        assert_allclose(found, np.linalg.svd(z, compute_uv=False)[:2], rtol=1e-7)
    assert np.isfinite(numbers_in([boot.column_regions(), boot.group_regions()])).all()
    assert "nan" not in boot.summary()

    test = jb.permutation_test(fit, 19)
    shares = np.linalg.eigvalsh(np.corrcoef(transformed(cells, scale=True).T))[::-1] / P
    assert_allclose(test.explained, shares, atol=1e-9)
    assert_allclose(test.null.sum(axis=1), 1)


@given(
    units=st.lists(st.sampled_from([1, 1e-100, 1e-8, 1e8, 1e100]), min_size=3, max_size=3),
    seed=st.integers(0, 99),
)
def test_ellipsoids_in_any_units(units, seed):
    own, units = result("ellipsoid"), np.array(units)
    points = own.center + np.random.default_rng(seed).normal(0, 5, (4, 3))
    scaled = own.image(np.diag(units))
    moves = points - own.center
    expected = (moves * np.linalg.solve(own.matrix, moves.T).T).sum(axis=1)
    assert_allclose(scaled.squared_distances(points * units), expected)
    assert_allclose(scaled.volume / units.prod(), 32 / 3 * np.pi * np.linalg.det(own.matrix) ** 0.5)
    axes = scaled.conjugate_axes(moves[0] * units) / units
    assert_allclose(axes.T @ axes, 4 * own.matrix, atol=1e-8)
    assert_allclose(np.cross(axes[0], moves[0]), 0, atol=1e-8)
    assert not scaled.contains(1e300)


def test_the_jackknife_needs_all_its_fits_whatever_the_memory():
    fit = jb.pca(np.tile(X, (5, 1)))
    small, whole = (jb.bootstrap(fit, scheme="jackknife", memory=x) for x in (0, np.inf))
    assert small.to_dict() == whole.to_dict()


def test_a_prediction_that_overflows_is_refused():
    with pytest.raises(jb.InputError, match="limit of 1e308"):
        jb.ridge(X, OTHERS["s"] * 1e10, [0, 1, 10]).predict(0 * X + 1e308)


def test_a_constant_column_has_an_interval_at_zero():
    boot = jb.bootstrap(jb.pca(X.assign(c=5.0), scale=True), 40)
    assert_allclose(boot.interval("lengths", method="bca").high[2], 0, atol=1e-12)


def test_roys_critical_root_far_in_the_tail():
    own = result("hypothesis")
    first, second = own.test("roy").df
    assert_allclose(f.sf(own.critical_root(1e-200) * second / first, first, second), 1e-200)


UNSEEN = FACTORS.assign(a=["new", "New"] * (N // 2))


def test_calls_from_eight_threads():
    """A width that nothing else uses, so that the threads also compile at once."""
    fresh, strata = np.tile(X.to_numpy(), 5)[:, :23], np.arange(N) // 2
    calls = [
        lambda: jb.pca(fresh),
        lambda: jb.pca([X, X * 2 + 1]),
        lambda: jb.bootstrap(jb.pca(X, scale=True), 40, groups=GROUPS).column_regions(),
        lambda: jb.bootstrap(result("pca"), 40, clusters=strata, groups=GROUPS).to_dict(),
        lambda: jb.permutation_test(jb.pca(X, scale=True), 19),
        lambda: jb.sklearn.MCA(handle_unknown="ignore").fit(FACTORS).transform(UNSEEN),
        *(MAKERS[x] for x in ("gaps", "mca", "cva", "mlm", "ridge", "term_test", "ca_bootstrap")),
    ]

    def settings_now():
        pools = {x["filepath"]: x["num_threads"] for x in threadpool_info()}
        return pools, list(warnings.filters), dict(jax.config.values), np.geterr()

    serial = [numbers_in(call()) for call in calls[1:]]
    before, start, interval = settings_now(), threading.Barrier(8), sys.getswitchinterval()

    def work(thread):
        start.wait()
        order = [0, *np.random.default_rng(thread).permutation(len(calls) - 1) + 1]
        return {i: numbers_in(calls[i]()) for i in order}

    pool = ThreadPoolExecutor(8)
    sys.setswitchinterval(1e-4)
    try:
        found = list(pool.map(work, range(8), timeout=300))
    finally:
        sys.setswitchinterval(interval)
        pool.shutdown(wait=False)
    assert settings_now() == before
    for i, expected in enumerate([numbers_in(calls[0]()), *serial]):
        for own in found:
            assert_allclose(own[i], expected, rtol=1e-9, atol=1e-9)
