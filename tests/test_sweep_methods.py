"""Awkward input to every fitting call ends in a right result or an `InputError`.

With JBIPLOT_WIDE_SWEEP=1 every call meets every kind of awkwardness, and many more pairs of them.
"""

import copy
import inspect
import json
import os
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jbiplot as jb
from jbiplot import methods
from method_cases import CASES, GROUPS, TABLE, VARIANTS, N

WIDE = bool(os.environ.get("JBIPLOT_WIDE_SWEEP"))
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
each_variant = pytest.mark.parametrize("case", CASES + VARIANTS, ids=lambda case: case.name)


def put(where, value):
    def changed(x):
        x = x.copy()
        x[where] = value(x) if callable(value) else value
        return x

    return changed


def times(factor, where=...):
    return put(where, lambda x: x[where] * factor)


COLUMN = np.s_[..., 1]
GAPS = {
    "NaN": put((2, 1), np.nan),
    "NaN row": put(2, np.nan),
    "NaN column": put(COLUMN, np.nan),
    "all NaN": put(..., np.nan),
}
VALUES = {
    "Inf": put((2, 1), np.inf),
    "-Inf": put((1, 1), -np.inf),
    "constant column": put(COLUMN, 0.1),
    "constant row": put(2, 0.1),
    "constant": put(..., 0.1),
    "zero column": put(COLUMN, 0),
    "zero row": put(2, 0),
    "zeros": put(..., 0),
    "one cell": lambda x: x * (np.arange(x.size) == 7).reshape(x.shape),
    "duplicate column": put(COLUMN, lambda x: x[..., 2]),
    "duplicate row": put(2, lambda x: x[1]),
    "equal rows": put(..., lambda x: x[0].copy()),
    "collinear": put(COLUMN, lambda x: x[..., 2] + x[..., 3]),
    "rank one": put(..., lambda x: x[..., 1:2] * x[0]),
    "additive": put(..., lambda x: x[..., 1:2] + x[0]),
    "ties": lambda x: np.ceil(x / 16),
    "negative": times(-1),
    "offset": lambda x: x + 1e9,
    "outlier": put((2, 1), 1e6),
    **{f"column times 1e{k}": times(10.0**k, COLUMN) for k in (-200, -12, 12, 200)},
    **{f"times 1e{k}": times(10.0**k) for k in (-300, -160, -100, -30, 30, 100, 160, 300, 306)},
}
NEARLY_REPEATS = {
    *("-Inf", "all NaN", "zeros", "duplicate column", "column times 1e-12"),
    *(f"times 1e{k}" for k in (-100, 100, 300)),
}
"""Others take the same paths, so only the wide sweep tries these on every call."""
HARMLESS_VALUES = "duplicate row", "times 1e-30", "times 1e30"


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def frame(x, dtype=float):
    return pd.DataFrame(x).astype(dtype) if x.ndim == 2 else x


def whole(x):
    return np.ceil(x * 4)


# Each gives the input, and the numbers that it stands for. No call may refuse these.
FORMS = {
    "list": lambda x: (x.tolist(), x),
    "object": lambda x: (x.astype(object), x),
    "masked": lambda x: (np.ma.masked_invalid(x), x),
    "read-only": lambda x: (read_only(x), x),
    "frame": lambda x: (frame(x), x),
    "nullable": lambda x: (frame(x, "Float64"), x),
    "nullable integers": lambda x: (frame(whole(x), "Int16"), whole(x)),
}
# These compile anew, as their cells are read in place.
LAYOUTS = {
    "strided": lambda x: (np.repeat(x[::-1], 2, axis=-1)[::-1, ..., ::2], x),
    "by column": lambda x: (np.asfortranarray(x), x),
    "big-endian": lambda x: (x.astype(">f8"), x),
    "long double": lambda x: (x.astype(np.longdouble), x),
    "float32": lambda x: (x.astype("f4"), x.astype("f4").astype(float)),
    "float16": lambda x: (x.astype("f2"), x.astype("f2").astype(float)),
    "int64": lambda x: (whole(x).astype("i8") * 2**53, whole(x) * 2**53),
    "uint8": lambda x: (whole(x).clip(0, 255).astype("u1"), whole(x).clip(0, 255)),
    "matrix": lambda x: (x.view(np.matrix) if x.ndim == 2 else x, x),
}
DOUBTFUL = {
    "bool": lambda x: (x > np.median(x), (x > np.median(x)) * 1.0),
    "masked cell": lambda x: (np.ma.masked_invalid(GAPS["NaN"](x)), GAPS["NaN"](x)),
    "one column": lambda x: (x[..., :1], x[..., :1]),
    "one row": lambda x: (x[:1], x[:1]),
    "two by two": lambda x: (x[:2, :2], x[:2, :2]),
}
NOT_TABLES = {
    "None": lambda x: None,
    "number": lambda x: 3.0,
    "no file": lambda x: "no such table",
    "object": lambda x: object(),
    "generator": lambda x: (row for row in x),
    "set": lambda x: {1.0, 2.0},
    "empty list": lambda x: [],
    "empty dict": lambda x: {},
    "empty frame": lambda x: pd.DataFrame(),
    "no rows": lambda x: x[:0],
    "no columns": lambda x: x[..., :0],
    "no axes": lambda x: np.array(1.0),
    "four axes": lambda x: np.ones((N, 3, 3, 3)),
    "ragged": lambda x: [*x.tolist()[:-1], x.tolist()[-1][:-1]],
    "complex": lambda x: x + 1j,
    "duplicate names": lambda x: frame(x.reshape(len(x), -1)).rename(columns={1: 0}),
    "lists in cells": lambda x: frame(x.reshape(len(x), -1)).map(lambda cell: [cell]),
}
# These hold categories, for the calls that take them.
NOT_NUMBERS = {
    "vector": lambda x: x.ravel()[:17],
    "text": lambda x: x.astype(str),
    "bytes": lambda x: x.astype(bytes),
    "dates": lambda x: x.astype(int).astype("datetime64[D]"),
    "records": lambda x: x.view([("a", float)]),
    "text in a frame": lambda x: frame(x.reshape(len(x), -1)).astype({1: str}),
    "categories in a frame": lambda x: frame(x.reshape(len(x), -1)).astype({1: "category"}),
    "dates in a frame": lambda x: frame(x.reshape(len(x), -1)).astype({1: "datetime64[ns]"}),
}


def outcome(call, *arguments, **options):
    """The result, or None if it was refused. The only warnings may be jbiplot's own."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", jb.DataWarning)
        try:
            fit = call(*arguments, **options)
        except jb.InputError:
            return None
        assert repr(fit)
        if hasattr(fit, "summary"):
            assert "nan" not in str(fit.summary()).lower().split()
            json.dumps(fit.to_dict(), allow_nan=False)
    return fit


def swept(case, data, x):
    """Whether the call took `data`, in which case its result is right for the numbers `x`."""
    before = copy.deepcopy(data)
    try:
        fit = outcome(case.fit, data)
    except jb.ConvergenceError:
        # As documented, for cell weights that span many orders of magnitude.
        if case.name == "pca_of_weighted_cells" and x.max() > 1e9 * x[x > 0].min():
            return False
        raise
    if isinstance(data, pd.DataFrame):
        assert data.equals(before)
    else:
        np.testing.assert_array_equal(data, before)
    if fit is not None:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            # An offset takes that many digits from the cells.
            lost = np.fmax.reduce(abs(x)) / (np.fmax.reduce(x) - np.fmin.reduce(x))
            lost = np.max(np.nan_to_num(lost, posinf=1))
            case.check(fit, x, 1e-7 + 1e-13 * lost)
    return fit is not None


def for_each(trials, test):
    """All the failures of one call, so that they can be read together."""
    failures = []
    for name, trial in trials.items():
        try:
            test(name, trial)
        except Exception as error:
            error.add_note(f"With {name}")
            failures.append(error)
    if failures:
        raise ExceptionGroup("Awkward input", failures)


def test_no_fitting_call_is_left_out():
    public = set(methods.__all__) & set(jb.__all__)
    assert {case.name for case in CASES} == {x for x in public if not x.startswith("from_")}


@each_variant
def test_awkward_values(case):
    def test(name, change):
        with np.errstate(all="ignore"):
            inputs = [case.made(change(TABLE))]
            if hasattr(jb, case.name) and case.made is not np.asarray:
                inputs.append(change(case.made(TABLE)))
        taken = swept(case, inputs[0], inputs[0])
        assert taken or name not in HARMLESS_VALUES
        for x in inputs[1:]:
            swept(case, x, x)

    trials = (VALUES | GAPS).items()
    for_each({name: x for name, x in trials if WIDE or name not in NEARLY_REPEATS}, test)


@settings(max_examples=3000 if WIDE else 60)
@given(
    st.sampled_from(CASES + VARIANTS),
    st.lists(st.sampled_from(sorted(VALUES | GAPS)), min_size=2, max_size=3),
    st.integers(0, 99),
)
def test_awkward_values_together(case, names, seed):
    x = np.random.default_rng(seed).permuted(TABLE, axis=0)
    with np.errstate(all="ignore"):
        for name in names:
            x = (VALUES | GAPS)[name](x)
        x = case.made(x)
    swept(case, x, x)


@each_case
def test_other_forms_of_the_same_numbers(case):
    def test(name, form):
        assert swept(case, *form(case.made(TABLE))) or name in DOUBTFUL

    for_each(FORMS | LAYOUTS | DOUBTFUL if WIDE else FORMS, test)


@each_case
def test_what_is_no_table_is_refused(case):
    def test(name, form):
        assert outcome(case.fit, form(case.made(TABLE))) is None

    takes_labels = case.name in ("mca", "nonlinear_pca")
    for_each(NOT_TABLES if takes_labels else NOT_TABLES | NOT_NUMBERS, test)


JUNK = {
    "None": None,
    "True": True,
    "0": 0,
    "-1": -1,
    "1.5": 1.5,
    "NaN": np.nan,
    "Inf": np.inf,
    "1e30": 10**30,
    "1e400": 10**400,
    "complex": 1j,
    "text": "junk",
    "no text": "",
    "bytes": b"junk",
    "NA": pd.NA,
    "object": object(),
    "empty list": [],
    "texts": ["junk", "junk"],
    "nested": [[None], [1, "junk"]],
    "dict": {"junk": 1},
    "vector": np.array([-1.5, np.nan]),
    "matrix": np.full((2, 2), -1.5),
    "series": pd.Series([-1.5, 2.5]),
}
FLAG, ANY_SIZE, POSITIVE = ["True"], ["1e30", "1e400"], ["1.5", "1e30"]
COLUMNS = ["0", "-1", "empty list"]
MEANINGFUL = {
    **dict.fromkeys(("center", "intercept", "progress", "robust", "scale", "spectrum"), FLAG),
    **dict.fromkeys(("beta", "gamma", "noise_variance"), POSITIVE),
    **dict.fromkeys(("nominal", "numeric", "ordered", "components", "dims"), COLUMNS),
    **dict.fromkeys(("supplementary_columns", "supplementary_rows"), COLUMNS),
    **dict.fromkeys(("penalties", "penalty", "tolerance"), ("0", *POSITIVE)),
    **dict.fromkeys(("eigenvectors", "rank", "sweeps"), ANY_SIZE),
    "constant": ["0", "-1", *POSITIVE],
    "df": ["1.5"],
    "dtype": ["series"],
    "powers": ["0", "-1", "1.5", "series"],
    "seed": ["0", *ANY_SIZE],
    "weighted": FLAG,
}
"""The junk that is a possible value of an argument, beside its default."""
HOW = ["device", "dtype", "progress"]
PASSED_ON = {
    "biadditive": ["scale", "weights", "penalty", "robust", *HOW],
    "confidence_ellipsoid": ["data", "row_weights", "noise_variance", *HOW],
    "residual_biplot": ["center", "scale", "weights", "row_weights", *HOW],
}


def keywords(case):
    """Each argument but the table, with its default."""
    parameters = dict(inspect.signature(getattr(jb, case.name)).parameters)
    del parameters["data" if case.name in ("mlm", "residual_biplot") else next(iter(parameters))]
    found = {name: parameter.default for name, parameter in parameters.items()}
    if found.pop("options", None):
        found |= dict.fromkeys(PASSED_ON.get(case.name, HOW))
    return found


@each_case
def test_junk_in_every_argument(case):
    x, defaults = case.made(TABLE), keywords(case)

    def test(_, trial):
        keyword, name = trial
        if name in MEANINGFUL.get(keyword, ()) or JUNK[name] is defaults[keyword]:
            if WIDE:
                outcome(case.fit, x, **{keyword: JUNK[name]})
        else:
            assert outcome(case.fit, x, **{keyword: JUNK[name]}) is None

    for_each({f"{key}={name}": (key, name) for key in defaults for name in JUNK}, test)


ODD_GROUPS = {
    "one group": np.zeros(N, int),
    "singletons": np.arange(N),
    "no labels": [None] * N,
    "all NaN": np.full(N, np.nan),
    "one too few": GROUPS[1:],
    "a column": GROUPS[:, None],
    "lists": [[1], [1, 2]] * (N // 2),
    "numbers and text alike": [1, "1", 2] * (N // 3),
}


@pytest.mark.parametrize("name", ["cva", "box_m", "mlm"])
def test_groups_that_cannot_be_compared_are_refused(name):
    def test(_, groups):
        if name == "mlm":
            assert outcome(jb.mlm, "y ~ C(g)", {"y": TABLE, "g": groups}) is None
        else:
            assert outcome(getattr(jb, name), TABLE, groups) is None

    for_each(ODD_GROUPS, test)
