"""Reading CSV files, and the command line."""

import json
import runpy
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import jbiplot as jb
from jbiplot.cli import main
from oracle import DATA, reference

CLEAN = "name,a,b\nNA,1.5,-2\nx y,2.25,1000\nz,4,7\n"


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
        CLEAN.replace("1000", '"1,000"').replace("-", "−"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("name,", ","),
        CLEAN.replace("name,", ""),
        "My table,,\n\n" + CLEAN,
        "Measured in Oslo, 1991\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "# a comment\n" + CLEAN.replace("z,", "# another\nz,"),
        'name a b\nNA 1.5  -2\n"x y" 2.25 1000\nz 4 7\n',
    ],
)
def test_files_as_people_save_them(text, write):
    frame = jb.read_csv(write(text))
    assert frame.to_dict("split") == {
        "index": ["NA", "x y", "z"],
        "columns": ["a", "b"],
        "data": [[1.5, -2], [2.25, 1000], [4, 7]],
    }


@pytest.mark.parametrize(
    "line", ["Total,7.75,1005", "Total,7.75,335", "Mean ,2.58,335", "Source: a survey", "# old,1,2"]
)
def test_lines_under_the_table_are_left_out_and_named(line, write):
    with pytest.warns(jb.DataWarning, match=line[:4]):
        assert len(jb.read_csv(write(f"{CLEAN}{line}\n"))) == 3


def test_which_first_column_names_the_rows(write):
    assert list(jb.read_csv(write("id,a\n001,1\n002,5\n010,2\n")).index) == ["001", "002", "010"]
    assert list(jb.read_csv(write("g,a\nx,1\nx,5\ny,2\n"))) == ["g", "a"]
    assert list(jb.read_csv(write("g,a\n1,1\n2o,5\n3,2\n"))) == ["g", "a"]
    assert list(jb.read_csv(write(CLEAN), row_names=False)) == ["name", "a", "b"]
    assert list(jb.read_csv(write(CLEAN), row_names="B").index) == [-2, 1000, 7]


def test_a_file_without_headings_loses_no_row(write):
    with pytest.warns(jb.DataWarning, match="no headings"):
        assert jb.read_csv(write("1.5,0.2,3\n2,3,4\n")).shape == (2, 3)
    for text in ("# a b c\n1 2 3\n6 5 4\n", "# a,b,c\n1,2,3\n6,5,4\n"):
        assert jb.read_csv(write(text)).to_numpy().tolist() == [[1, 2, 3], [6, 5, 4]]
    assert list(jb.read_csv(write("x,1990,1991\ny,3,4\n"), header=True)) == ["1990", "1991"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a;b\n1,234;5\n2,500;6\n", "'1,234' may mark decimals or thousands"),
        ("x,1990,1991\ny,3,4\nz,5,1\n", "line 1 holds numbers"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "column 3 holds 5.* no heading"),
        ("a,b\n" + "1,2\n" * 200 + "3,4,5\n", "line 202"),
        ("a,b\n1,2\n3,4x\n", r"'b' \('4x' in data row 2\)"),
        ("gene,0,6,0,6\nx,1,2,3,4\ny,2,2,1,7\n", "line 1 holds numbers"),
        ("a,b,c\n1,2,3,\n4,5,6,9\n1,0,2,\n", "column 4 holds 9"),
        ("a;b\n" + "1;2\n" * 200 + "1,250;2\n", "'1,250' may mark"),
        ("a,b\n10%,1\n45%,2\n12%,7\n", "Non-numeric column 'a'"),
        ("a,a\n1,2\n3,5\n", "Duplicate column name 'a'"),
        ("é,b\n1,2\n", "not UTF-8"),
    ],
)
def test_doubtful_files_are_explained(text, message, write):
    with pytest.raises(jb.InputError, match=message):
        jb.pca(jb.read_csv(write(text, "cp1252")))


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["pca", *map(str, arguments)])
    return stop.value.code, *capsys.readouterr()


def test_json(capsys):
    code, out, _ = run(capsys, jb.datasets.path("usarrests"), "--scale", "--json")
    result, r = json.loads(out), reference("pca_usarrests_scaled")
    assert code == 0
    assert result["row_names"][0] == "Alabama"
    assert_allclose(result["singular_values"], r["singular_values"][:2])
    assert_allclose(result["quality"]["adequacy"], r["fit_rank2"]["adequacy"])


def test_every_output(capsys, tmp_path):
    figure, scree, saved = (tmp_path / name for name in ("f.png", "s.pdf", "fit"))
    options = ["--groups", "CULTIVAR", "--dims", 1, 3, "--ellipses", 0.9, "--drop", "ash"]
    options += ["--supplementary", "hue", "--row-weights", "alcohol", "--varimax", "--scale"]
    outputs = ["-o", figure, "--scree", scree, "--save", saved]
    code, out, _ = run(capsys, jb.datasets.path("wine"), *options, *outputs)
    assert code == 0
    assert "178 rows x 10 columns" in out
    assert figure.read_bytes().startswith(b"\x89PNG")
    assert scree.read_bytes().startswith(b"%PDF")
    assert jb.load(saved).supplementary_columns.names == ("hue",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Non-numeric column 'Species'"),
        (["--groups", "kind"], "no column 'kind'"),
        (["--groups", "species", "--save", jb.datasets.path("iris")], "already the input"),
        (["--groups", "species", "-o", "nowhere/f.png"], "folder does not exist"),
    ],
)
def test_errors_are_one_line(options, message, capsys):
    code, out, err = run(capsys, jb.datasets.path("iris"), *options)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert message in err


@pytest.mark.parametrize(
    "script",
    sorted((Path(__file__).parents[1] / "examples").glob("*.py")),
    ids=lambda path: path.stem,
)
def test_examples(script, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(script), str(tmp_path)])
    runpy.run_path(str(script))
    assert list(tmp_path.glob("*.png"))


def test_weights_gaps_and_the_rank_on_the_command_line(capsys, tmp_path):
    weights = DATA / "usarrests_weights.csv"
    out = run(capsys, jb.datasets.path("usarrests"), "--scale", "--weights", weights, "--json")[1]
    assert_allclose(json.loads(out)["loss"], reference("weighted_usarrests")["rank2"]["loss"])
    air = jb.datasets.path("airquality")
    out = run(capsys, air, "--scale", "--penalty", 0, "--json")[1]
    assert_allclose(json.loads(out)["loss"], reference("missing_airquality")["rank2"]["loss"])
    code, out, _ = run(
        capsys, air, "--scale", "--rank", "auto", "--robust", "-o", tmp_path / "f.png"
    )
    assert code == 0
    assert all(words in out for words in ("chosen", "44 missing cells", "Robust fit"))
