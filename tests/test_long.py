"""Long tables, and that every command is given the same data from every kind of file."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jbiplot as jb
from jbiplot.cli import COMMANDS, main
from jbiplot.tables import as_table
from jbiplot.tables.cubes import as_cube

printing_warnings = pytest.mark.filterwarnings("always::jbiplot.DataWarning")
ROLES = "site", "kind", "n"
LONG = "site,kind,n,soil\nz,oak,3,clay\nz,ash,1,clay\nb,elm,4,sand\nb,oak,2,\n"


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "long.csv").write_text(text, "utf-8")
        return tmp_path / "long.csv"

    return write


def test_cells_come_in_the_order_of_first_appearance(write):
    frame = jb.read_table(write(LONG), long=("SITE", "kind", "n"), keep="soil")
    assert (list(frame.index), list(frame)) == (["z", "b"], ["oak", "ash", "elm", "soil"])
    assert_allclose(frame.iloc[:, :3], [[3, 1, np.nan], [2, np.nan, 4]])
    assert list(frame.soil) == ["clay", "sand"]
    assert_allclose(jb.read_table(write(LONG), long=ROLES, absent=0, drop="ash"), [[3, 0], [2, 4]])


def test_counted_lines_match_pandas(tmp_path):
    farms = jb.datasets.farms()
    farms.to_csv(tmp_path / "farms.csv")
    found = jb.read_table(tmp_path / "farms.csv", long=("Mois", "Use"))
    expected = pd.crosstab(farms.Mois, farms.Use)
    assert found.to_dict() == expected.to_dict()


def test_repeated_cells_are_named_or_combined(write):
    path = write(LONG + "z,oak,6,clay\n")
    with pytest.raises(jb.InputError, match=r"'z', 'oak' comes more .*rows 1, 5.*--combine"):
        jb.read_table(path, long=ROLES)
    assert jb.read_table(path, long=ROLES, combine="mean").oak["z"] == 4.5
    assert jb.read_table(path, long=ROLES, combine="sum").oak["z"] == 9


def test_each_variable_of_a_long_table_has_its_own_type(write):
    path = write("id;q;a\n1;age;31,5\n1;pet;None\n1;pay;1.200\n2;age;NA\n2;pet;cat\n2;pay;900\n")
    frame = jb.read_table(path, long=("id", "q", "a"))
    assert_allclose(frame[["age", "pay"]], [[31.5, 1200], [np.nan, 900]])
    assert list(frame.pet) == ["None", "cat"]


def test_one_triangle_of_pairs_gives_the_map(write):
    path = write("from,to,km\na,b,3\na,c,4\nb,c,5\n")
    frame = jb.read_table(path, long=("from", "to", "km"), square=True)
    assert list(frame.index) == list(frame) == ["a", "b", "c"]
    points = jb.mds(frame).scores
    assert_allclose(np.linalg.norm(points[[0, 0, 1]] - points[[1, 2, 2]], axis=1), [3, 4, 5])


def test_a_column_of_numbers_is_not_silently_left_out(write):
    path = write("site,kind,n,year\nz,oak,3,1990\nb,ash,1,1991\n")
    with pytest.warns(jb.DataWarning, match="column 'year'.*--keep or --drop"):
        jb.read_table(path, long=ROLES)
    assert list(jb.read_table(path, long=ROLES, drop="year")) == ["oak", "ash"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LONG + "b,ash,1,loam\n", {"keep": "soil"}, "'b' has 'sand', 'loam'"),
        (LONG + ",ash,1,loam\n", {}, "row 5 has no 'site'"),
        (LONG + "b,soil,1,\n", {"keep": "soil"}, "both a column to keep and a level"),
        (LONG, {"long": ("site", "site", "n")}, "different columns"),
        (LONG, {"long": None, "absent": 0}, "long="),
        (LONG, {"combine": "median"}, "'mean', 'sum'"),
        ("site,kind,n\n" + "".join(f"s{i},k{i},1\n" for i in range(17_000)), {}, r"limit of 2\^28"),
    ],
    ids=range(7),
)
def test_faults_of_long_tables_are_named(text, options, message, write):
    with pytest.raises(jb.InputError, match=message):
        jb.read_table(write(text), **{"long": ROLES} | options)


@printing_warnings
def test_a_long_file_read_as_wide_names_the_option(write, given, capsys):
    with pytest.raises(jb.InputError, match="--long site kind n"):
        jb.pca(jb.read_table(write(LONG), drop="soil"))
    with pytest.raises(jb.InputError, match="--crosstab site kind"):
        jb.ca(jb.read_table(write(LONG), drop=["soil", "n"]))
    lines = "".join(f"{i},{year},{i * year % 7}.5\n" for i in (1, 2, 3) for year in (1990, 1991))
    given("pca", write("id,year,y\n" + lines))
    assert "--long id year y" in capsys.readouterr().err


class Called(BaseException):
    pass


@pytest.fixture
def given(monkeypatch, capsys):
    """What a command passes to its method, which is not run."""

    def stop(*arguments, **options):
        raise Called(arguments, options)

    for name in jb.methods.__all__:
        monkeypatch.setattr(jb.methods, name, stop)

    def given(*arguments):
        try:
            main(list(map(str, arguments)))
        except Called as call:
            return call.args
        except SystemExit:
            pytest.fail(capsys.readouterr().err)

    return given


NAMES = list("pqrstu")
CELLS = np.random.default_rng(0).integers(1, 99, (6, 6))
SQUARE = pd.DataFrame(np.triu(CELLS, 1) + np.triu(CELLS, 1).T, pd.Index(NAMES, name="row"), NAMES)
WIDE = pd.DataFrame(CELLS[:, :4] + 0.5, SQUARE.index, ["x0", "x1", "x2", "x3"])
FORMATS = "csv", "tsv", "xlsx", "parquet", "npy"


def saved(frame, path):
    match path.suffix:
        case ".csv" | ".tsv":
            frame.to_csv(path, sep=";" if path.suffix == ".csv" else "\t", decimal=",", index=False)
        case ".xlsx":
            frame.to_excel(path, index=False, startrow=2, startcol=1)
        case ".parquet":
            frame.to_parquet(path)
        case ".npy":
            texts = dict.fromkeys(frame.select_dtypes(exclude="number"), "U8")
            np.save(path, frame.to_records(index=False, column_dtypes=texts))
    return path


def melted(frame):
    return frame.reset_index().melt("row", var_name="column")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """For each table, the arguments that read it from each kind of file."""
    folder = tmp_path_factory.mktemp("files")

    def kinds(name, frame):
        np.save(folder / f"{name}-plain.npy", frame.to_numpy())
        found = [[folder / f"{name}-plain.npy"]]
        for suffix in FORMATS:
            found.append([saved(frame.reset_index(), folder / f"{name}.{suffix}")])
            long = saved(melted(frame), folder / f"{name}-long.{suffix}")
            found.append([long, "--long", "row", "column", "value"])
        return found

    return {"wide": kinds("wide", WIDE), "square": kinds("square", SQUARE)}


ON_WIDE = {
    **dict.fromkeys(("pca", "ca", "mca", "nonlinear-pca", "biadditive", "log-ratio", "ics"), ()),
    **dict.fromkeys(("factor-analysis", "diagnose", "median-polish", "kernel-pca", "pursuit"), ()),
    "ellipsoid": (),
    "tour": ("-o", "tour.gif"),
    "mlm": ("x0 + x1 ~ x2",),
    "ridge": ("--formula", "x0 ~ x1 + x2"),
}
ON_SQUARE = "mds", "symmetric", "skew", "hermitian", "som", "graph"
WITH_A_COLUMN = {"cva": "--groups", "box-m": "--groups", "rda": "-x", "cca": "-x", "cancor": "-x"}


def cells_of(data):
    if isinstance(data, nx.Graph):
        return nx.to_numpy_array(data, NAMES)
    return np.asarray(as_table(data).cells)


def test_no_command_is_left_untested():
    tested = {*ON_WIDE, *ON_SQUARE, *WITH_A_COLUMN, "three-way", "triadditive", "project"}
    names = {command.__name__.replace("_", "-") for command in COMMANDS}
    assert names - tested == {"plot", "show", "example", "info", "cache"}


@pytest.mark.parametrize("command", [*ON_WIDE, *ON_SQUARE])
def test_every_command_reads_every_format(command, files, given):
    expected = WIDE if command in ON_WIDE else SQUARE
    for file, *options in files["wide" if command in ON_WIDE else "square"]:
        if command == "graph" and options:
            file = saved(melted(SQUARE).query("row < column"), file.with_stem("edges"))
        arguments, _ = given(command, file, *ON_WIDE.get(command, ()), *options)
        assert_allclose(
            cells_of(arguments[command in ("mlm", "ridge")]), expected, err_msg=str(file)
        )


def test_new_rows_come_from_every_format(files, tmp_path):
    for file, *options in files["wide"]:
        fit = jb.pca(WIDE.to_numpy() if "plain" in file.name else WIDE)
        fit.save(saved_fit := tmp_path / "fit")
        with pytest.raises(SystemExit, match="0"):
            main(["project", str(saved_fit), str(file), *options, "--save", str(tmp_path / "new")])
        assert_allclose(jb.load(tmp_path / "new").supplementary_rows.coordinates, fit.scores)


@printing_warnings
def test_nodes_that_look_alike_are_named(write, given, capsys):
    given("graph", write("from,to\nO'Neil,Ann\nAnn,O\u2019Neil\nAnn,Bo\n"))
    assert "look alike" in capsys.readouterr().err


@pytest.mark.parametrize("command", WITH_A_COLUMN)
def test_named_columns_come_from_every_format(command, files, given):
    for file, *options in files["wide"]:
        name = "0" if "plain" in file.name else "X0"
        (table, column), _ = given(command, file, WITH_A_COLUMN[command], name, *options)
        table, column = (column, table) if command == "cancor" else (table, column)
        assert_allclose(cells_of(table), WIDE.iloc[:, 1:])
        assert_allclose(np.ravel(column), WIDE.x0)


@pytest.mark.parametrize("command", ["three-way", "triadditive"])
def test_three_way_tables_come_long_wide_or_as_arrays(command, given, tmp_path):
    cells = np.arange(24.0).reshape(2, 3, 4)
    index = pd.MultiIndex.from_product([["b", "a"], ["u", "v", "w"]], names=["f", "g"])
    wide = pd.DataFrame(cells.reshape(6, 4), index, list("wxyz")).reset_index()
    np.save(tmp_path / "cube.npy", cells)
    paths = [tmp_path / "cube.npy"]
    for suffix in FORMATS:
        paths.append(saved(wide, tmp_path / f"wide.{suffix}"))
        paths.append(saved(wide.melt(["f", "g"]), tmp_path / f"long.{suffix}"))
    for path in paths:
        assert_allclose(given(command, path)[0][0].cells, cells)
    assert as_cube(wide, None, None).levels == (("b", "a"), ("u", "v", "w"), tuple("wxyz"))


def test_second_files_have_formats_of_their_own(files, given):
    for first in files["wide"][1:3]:
        for second, *is_long in files["wide"]:
            if first[1:] or not is_long:
                weights = given("pca", *first, "--weights", second)[1]["weights"]
                constraints = given("rda", *first, "--constraints", second)[0][1]
                assert_allclose([cells_of(weights), cells_of(constraints)], [WIDE, WIDE])


def test_two_tables_in_one_file(given, tmp_path):
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        WIDE.to_excel(writer, sheet_name="plants")
        (2 * WIDE).to_excel(writer, sheet_name="soil")
    found, _ = given("rda", book, "--sheet", "plants", "--constraints", book, "--sheet", "soil")
    assert_allclose(found, [WIDE, 2 * WIDE])
    long = saved(melted(WIDE).assign(w=lambda x: 2 * x.value), tmp_path / "long.csv")
    options = "--long", "row", "column", "value", "--drop", "w", "--weights", long
    assert_allclose(given("pca", long, *options)[1]["weights"], 2 * WIDE)


@printing_warnings
def test_counts_and_groups_of_a_long_file(write, given, capsys):
    (table,), _ = given("ca", write(LONG + "z,oak,6,clay\n"), "--long", *ROLES)
    assert "'z', 'oak' comes more than once" in capsys.readouterr().err
    assert_allclose(table, [[9, 1, 0], [2, 0, 4]])
    (table, groups), _ = given("cva", write(LONG), "--long", *ROLES, "--groups", "soil")
    assert (list(table), groups.to_dict()) == (["oak", "ash", "elm"], {"z": "clay", "b": "sand"})
    frame = given("mlm", write(LONG), "oak ~ soil", "--long", *ROLES)[0][1]
    assert list(frame) == ["oak", "ash", "elm", "soil"]


@printing_warnings
def test_na_in_a_factor_is_not_silently_lost(write, given, capsys):
    path = write("land,y\nNA,1\nDE,2\nNA,4\n")
    assert list(given("mlm", path, "y ~ land")[0][1].land.isna()) == [True, False, True]
    assert "--keep-na" in capsys.readouterr().err
    assert list(given("mlm", path, "y ~ land", "--keep-na")[0][1].land) == ["NA", "DE", "NA"]
