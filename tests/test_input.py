"""Frames, names, and what bad input is told."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import jbiplot as jb
from oracle import noisy

ARRESTS = jb.datasets.usarrests()
COLUMNS = {name: column.to_numpy() for name, column in ARRESTS.items()}


def changed(row, column, value):
    frame = ARRESTS.astype(float)
    frame.loc[row, column] = value
    return frame


@pytest.mark.parametrize(
    "frame", [ARRESTS, ARRESTS.convert_dtypes(), pl.DataFrame(COLUMNS), pa.table(COLUMNS)]
)
def test_frames_of_every_kind(frame):
    fit = jb.pca(frame)
    assert fit.column_names == ("Murder", "Assault", "UrbanPop", "Rape")
    assert_allclose(fit.scores, jb.pca(ARRESTS.to_numpy()).scores, atol=1e-10)


def test_a_list_of_frames_is_a_stack():
    fits = jb.pca([ARRESTS, 2 * ARRESTS])
    assert fits[1].row_names[0] == "Alabama"
    assert_allclose(fits.eigenvalues[1], 4 * fits.eigenvalues[0])


@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_new_rows_are_matched_by_column_name(wrap):
    fit = jb.pca(ARRESTS)
    shuffled = {"note": ["x"] * 50, **dict(reversed(COLUMNS.items()))}
    assert_allclose(fit.project(wrap(shuffled)), fit.scores, atol=1e-10)
    del shuffled["Rape"]
    with pytest.raises(jb.InputError, match="lacks column 'Rape'"):
        fit.project(wrap(shuffled))


def test_one_new_row():
    fit = jb.pca(ARRESTS)
    for row in (ARRESTS.iloc[3, ::-1], ARRESTS.iloc[3].tolist()):
        assert_allclose(fit.project(row), fit.scores[3:4], atol=1e-10)


@pytest.mark.parametrize("frame", [ARRESTS, ARRESTS.set_axis(range(1, 51))])
def test_a_series_is_matched_by_its_index(frame):
    weights = pd.Series(np.arange(1.0, 51), frame.index)
    expected = jb.pca(frame, row_weights=weights.to_numpy())
    assert_allclose(jb.pca(frame, row_weights=weights[::-1]).scores, expected.scores)
    assert_allclose(expected.project_columns(frame[::-1]), expected.loadings, atol=1e-12)
    assert jb.pca(frame[1:], row_weights=weights).row_weights[0] == 2
    with pytest.raises(jb.InputError, match="row_weights"):
        jb.pca(frame, row_weights=weights[1:])


def test_whole_weights_act_as_repeated_rows():
    x, counts = noisy(12, 4), np.arange(12) % 4
    fit, repeated = jb.pca(x, row_weights=counts), jb.pca(x.repeat(counts, axis=0))
    assert_allclose(fit.singular_values, repeated.singular_values)
    assert_allclose(fit.scores.repeat(counts, axis=0), repeated.scores, atol=1e-12)
    assert_allclose(jb.pca(x, row_weights=counts / 1e6).eigenvalues, fit.eigenvalues)


@pytest.mark.parametrize("value", [5.0, 0.1, 0.0])
@pytest.mark.parametrize("stacked", [False, True])
def test_a_constant_column_is_left_out(value, stacked):
    frame = ARRESTS.assign(flat=value)
    with pytest.warns(jb.DataWarning, match="Constant column 'flat'"):
        fit = jb.pca([frame], scale=True)[0] if stacked else jb.pca(frame, scale=True)
    without = jb.pca(ARRESTS, scale=True)
    assert_allclose(fit.scores, without.scores, atol=1e-12)
    assert_allclose(fit.explained, without.explained)
    assert_allclose(fit.markers()[1][-1], 0, atol=1e-14)
    assert_allclose(fit.reconstruct()[:, -1], value)


def test_constancy_is_judged_on_weighted_rows():
    frame = ARRESTS.assign(flat=[9.0] + [0.1] * 49)
    with pytest.warns(jb.DataWarning, match="'flat'"):
        fit = jb.pca(frame, rank=5, scale=True, row_weights=[0] + [1] * 49)
    assert_allclose(fit.scores[1:], jb.pca(ARRESTS[1:], 4, scale=True).scores, atol=1e-12)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (changed("Ohio", "Rape", np.inf), {}, "row 'Ohio', column 'Rape' is inf"),
        (changed("Ohio", "Rape", 1e200), {}, "row 'Ohio', column 'Rape' is 1e\\+200, too large"),
        (1e-200 * ARRESTS, {}, "floating-point range"),
        (ARRESTS * [1, 1, 1e-200, 1], {"scale": True}, "column 'UrbanPop'"),
        (ARRESTS.assign(id="001"), {}, "Non-numeric column 'id'"),
        (ARRESTS.assign(kind=pd.Categorical([1, 2] * 25)), {}, "Non-numeric column 'kind'"),
        (pl.DataFrame({"a": [1, 2], "b": ["1", "x"]}), {}, r"'b' \('x' in data row 2\)"),
        (ARRESTS.set_axis(list("abca"), axis=1), {}, "Duplicate column name 'a'"),
        (pl.DataFrame(COLUMNS).lazy(), {}, "lazy"),
        (np.array([["1", "2"], ["3", "4"]]), {}, "real numbers"),
        (np.array([[1, "2"], [3, 4]], object), {}, r"holds '2' at \[0, 1\]"),
        (np.eye(3) * 1j, {}, "complex"),
        ([[1, 2], [3]], {}, "unequal length"),
        (np.ones(5), {}, r"X\[:, None\]"),
        (np.ones((0, 3)), {}, "empty"),
        (np.ones((1, 3)), {}, "at least 2 rows"),
        (np.full((5, 3), 0.1), {}, "does not vary"),
        ("wine.csv", {}, "read_table"),
        ([ARRESTS, ARRESTS[1:]], {}, "Table 1 of the stack differs"),
        (ARRESTS, {"rank": 0}, "rank must be"),
        (ARRESTS, {"rank": 1.5}, "rank must be"),
        (ARRESTS, {"center": "cols"}, "center must be one of"),
        (ARRESTS, {"scale": "no"}, "scale must be True or False"),
        (ARRESTS, {"dtype": "float16"}, "dtype must be"),
        (ARRESTS, {"device": "abacus"}, "no device 'abacus'"),
        (ARRESTS, {"row_weights": [1] * 49}, "50 rows"),
        (ARRESTS, {"row_weights": [1, -1] * 25}, "row 'Alaska' is -1"),
        (ARRESTS, {"row_weights": [np.nan] * 50}, "row 'Alabama' is nan"),
        (ARRESTS, {"row_weights": [1] + [0] * 49}, "At least 2 rows"),
        (ARRESTS, {"supplementary_rows": ["Atlantis"]}, "no row 'Atlantis'"),
        (ARRESTS, {"supplementary_columns": range(4)}, "Nothing is left"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(jb.InputError, match=message):
        jb.pca(data, **options)


def test_a_reordered_default_index_is_ambiguous():
    shuffled = pd.Series(np.arange(1.0, 51)).sample(frac=1, random_state=0)
    with pytest.raises(jb.InputError, match="by label or by position"):
        jb.pca(ARRESTS.to_numpy(), row_weights=shuffled)


def test_choosing_rows_and_columns():
    violent = jb.pca(ARRESTS, supplementary_rows=(ARRESTS.Murder > 16)[::-1])
    assert violent.supplementary_rows.names == ("Georgia", "Mississippi")
    assert violent.check_data(ARRESTS).shape == (48, 4)
    years = jb.pca(ARRESTS.set_axis(range(2019, 2023), axis=1), supplementary_columns=2022)
    assert years.column_names == (2019, 2020, 2021)
    with pytest.raises(jb.InputError, match="50 rows"):
        jb.pca(ARRESTS, supplementary_rows=[True, False])


def test_members_in_another_order_follow_the_first():
    fits = jb.pca([ARRESTS, ARRESTS.iloc[::-1, ::-1]], row_weights=ARRESTS.Murder)
    assert_allclose(fits.scores[0], fits.scores[1], atol=1e-10)


def test_an_arrow_tables_pandas_index_names_its_rows():
    assert jb.pca(pa.Table.from_pandas(ARRESTS.set_axis(np.arange(50) ** 2))).loadings.shape == (
        4,
        2,
    )


def test_rounding_error_is_never_taken_for_a_variable():
    with pytest.warns(jb.DataWarning, match="Constant column 219"):
        jb.pca(np.eye(220)[np.arange(440) % 219], center="both", scale=True)
    x = np.random.default_rng(0).standard_normal(30)
    assert jb.pca(np.c_[x, 1.8 * x + 32, x + 273.15]).spectrum.null.tolist() == [False, True]
    with pytest.raises(jb.InputError, match="does not vary"):
        jb.pca(np.add.outer(x, x[:5]) + 100, center="both")
