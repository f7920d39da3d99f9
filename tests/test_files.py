"""Reading text files, workbooks and binary files as people save them."""

import datetime
import decimal
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jbiplot as jb
from jbiplot.cli import main
from oracle import DATA, reference

CLEAN = "name,a,b\nNA,1.5,-2\nx y,2.25,1000\nz,4,7\n"
TABLE = {
    "index": ["NA", "x y", "z"],
    "columns": ["a", "b"],
    "data": [[1.5, -2], [2.25, 1000], [4, 7]],
}
ROWS = [["name", "a", "b"], ["NA", 1.5, -2], ["x y", 2.25, 1000], ["z", 4, 7]]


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
        CLEAN.replace("name,", "Unnamed: 0,"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("z,", "name,a,b\nz,"),
        CLEAN.replace("1000", "1\u00a0000").replace("z,", " z\u00a0,"),
        "Title\n" + "".join(f",,{line}\n" for line in CLEAN.splitlines()),
        ",A centred title,\n" + CLEAN,
        "Site:,Oslo\nDate:,2020-01-31\n\n" + CLEAN,
        'name a b\nNA 1.5  -2\n"x y" 2.25 1000\nz 4 7\n',
    ],
)
def test_files_as_people_save_them(text, write):
    assert jb.read_csv(write(text)).to_dict("split") == TABLE


@pytest.mark.parametrize(
    "line", ["Total,7.75,1005", "Total,7.75,335", "Mean ,2.58,335", "Source: a survey", "# old,1,2"]
)
def test_lines_under_the_table_are_left_out_and_named(line, write):
    with pytest.warns(jb.DataWarning, match=line[:4]):
        assert len(jb.read_csv(write(f"{CLEAN}{line}\n"))) == 3


def test_which_first_column_names_the_rows(write):
    assert list(jb.read_csv(write("id,a\n001,1\n002,5\n010,2\n")).index) == ["001", "002", "010"]
    assert list(jb.read_csv(write("g,a\nx,1\nx,5\ny,2\n"))) == ["g", "a"]
    assert list(jb.read_csv(write("day,a\n01.02.2020,1\n02.02.2020,5\n"))) == ["a"]
    with pytest.warns(jb.DataWarning, match="'2o' in data row 2"):
        assert list(jb.read_csv(write("g,a\n1,1\n2o,5\n3,2\n"))) == ["g", "a"]
    with pytest.warns(jb.DataWarning, match="--row-names none"):
        assert list(jb.read_csv(write(",a\n0.5,1\n0.25,5\n")).index) == [0.5, 0.25]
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
        ("a;b\n1.234;5\n2.500;6\n", "'1.234' may mark decimals or thousands"),
        ("a;b\n" + "1;2\n" * 200 + "1.250;2\n", "'1.250' may mark"),
        ("a,a\n1,2\n3,5\n", "Duplicate column name 'a'"),
        ('a,b\n"1,2\n3,4\n', "quotation mark is never closed"),
        ("é,b\n1,2\n", "not UTF-8"),
    ],
)
def test_doubtful_files_are_explained(text, message, write):
    with pytest.raises(jb.InputError, match=message):
        jb.pca(jb.read_csv(write(text, "cp1252")))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_its_mark_asks_for_the_encoding(encoding, write):
    path = write("a,b\r\n1,2\r\n3,5\r\n", encoding)
    with pytest.raises(jb.InputError, match="not UTF-8"):
        jb.read_csv(path)
    assert jb.read_csv(path, encoding=encoding).to_numpy().tolist() == [[1, 2], [3, 5]]


@pytest.mark.parametrize("cell", ["4x", "<0.5", "45%", "$3"])
def test_numbers_are_never_silently_text(cell, write):
    with pytest.warns(jb.DataWarning, match="Read column 'b' as text") as caught:
        frame = jb.read_csv(write(f"a,b\n1,2\n3,{cell}\n5,6\n7,8\n"))
    assert f"{cell!r} in data row 2" in str(caught[0].message)
    with pytest.raises(jb.InputError, match="Non-numeric column 'b'"):
        jb.pca(frame)


@pytest.mark.parametrize("cells", [("<0.1", "< 0.2", "3"), ("(12)", "13-", "3")])
def test_numbers_that_are_mostly_bounds_or_losses_name_no_rows(cells, write):
    with pytest.warns(jb.DataWarning, match="Read column 'a' as text"):
        assert list(jb.read_csv(write("a,b\n" + "".join(f"{x},1\n" for x in cells)))) == ["a", "b"]
    assert list(jb.read_csv(write("age,b\n<20,1\n20-40,2\n>40,3\n"))) == ["b"]


def test_a_point_is_not_silently_taken_for_the_wrong_mark(write):
    path = write("a\tb\n1.366\t2\n845\t3\n")
    with pytest.warns(jb.DataWarning, match="'1.366'.*--decimal"):
        assert list(jb.read_csv(path).a) == [1.366, 845]
    assert list(jb.read_csv(path, decimal=",").a) == [1366, 845]
    assert list(jb.read_csv(write("a\tb\n1.366\t2.5\n845\t3\n")).a) == [1.366, 845]
    assert list(jb.read_csv(write("a;b\n1,5;2.5\n3;4.125\n")).b) == [2.5, 4.125]
    assert list(jb.read_csv(write('a,b\n"1,23,456",2\n"4,500",3\n')).a) == [123456, 4500]


def test_rows_that_end_in_gaps_are_kept(write):
    assert list(jb.read_csv(write("a\tb\nx\t1\t\ny\t2\t3\nz\t4\t5\n")).index) == list("xyz")
    assert list(jb.read_csv(write("pet,hue\ncat,red\ndog,tan\ncat,\n")).pet) == [
        "cat",
        "dog",
        "cat",
    ]


def test_two_levels_of_headings_as_pandas_writes_them(tmp_path):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0]).set_index("name")
    both = pd.concat({"u": frame, "v": frame}, axis=1)
    both.to_csv(tmp_path / "t.csv")
    both.to_excel(tmp_path / "t.xlsx")
    for path in tmp_path.iterdir():
        found = jb.read_table(path)
        assert (found.index.name, list(found)) == ("name", ["u a", "u b", "v a", "v b"])
        assert_allclose(found, both)


@pytest.mark.parametrize("cell", ["", "NA", " n/a ", "NaN", "NULL", "#N/A", "-", "..", "?", "n.a."])
def test_spellings_of_a_missing_number(cell, write):
    frame = jb.read_csv(write("a,b\n" + "1,2\n" * 150 + f"3,{cell}\n"))
    assert_allclose(frame.iloc[-2:], [[1, 2], [3, np.nan]])


def test_categories_that_look_missing_are_kept(write):
    text = "land,pet,kids,n\nNA,None,1,1\nDE,cat,None,2\nNA,None,many,3\n,cat,few,4\n"
    frame = jb.read_csv(write(text)).fillna("gap")
    assert list(frame.land) == ["NA", "DE", "NA", "gap"]
    assert list(frame.pet) == ["None", "cat", "None", "cat"]
    assert list(frame.kids) == ["1", "None", "many", "few"]
    assert list(jb.read_csv(write(text), False, missing="NA").land.isna()) == [1, 0, 1, 1]


def test_none_among_numbers_is_named_and_can_be_kept(write):
    path = write("dose,y\nNone,1\n10,-999\nNone,3\n")
    with pytest.warns(jb.DataWarning, match="'None' as missing in column 'dose'.*--missing"):
        assert_allclose(jb.read_csv(path).dose, [np.nan, 10, np.nan])
    with pytest.warns(jb.DataWarning, match="'dose' as text"):
        frame = jb.read_csv(path, missing=-999)
    assert list(frame.dose) == ["None", "10", "None"]
    assert_allclose(frame.y, [1, np.nan, 3])


def test_tables_of_text_keep_their_header_and_first_row(write):
    body = "ann,cat,red\nbob,dog,blue\neve,dog,blue\n"
    for top in (",pet,hue\n", "pet,hue\n", "Pets, 2020\nwho,pet,hue\n", "Pets\n\n,pet,hue\n"):
        frame = jb.read_csv(write(top + body), skip=0 if top == "pet,hue\n" else None)
        assert (list(frame.index), list(frame)) == (["ann", "bob", "eve"], ["pet", "hue"])
    assert jb.read_csv(write("pet,n\nZoe\u0308,1\nZoë,2\n")).pet.nunique() == 1


def test_two_lines_of_headings(write):
    body = "x,1,2,3,4\ny,5,6,7,9\n"
    frame = jb.read_csv(write(f",2019,,2020,\nname,mean,sd,mean,sd\n{body}"))
    assert list(frame) == ["2019 mean", "2019 sd", "2020 mean", "2020 sd"]
    frame = jb.read_csv(write(f"age,young,young,old,old\nname,mean,sd,mean,sd\n{body}"))
    assert list(frame) == ["young mean", "young sd", "old mean", "old sd"]
    path = write(f"name,a,b,c,d\n,cm,kg,s,m\n{body}")
    with pytest.warns(jb.DataWarning, match="line 2 under the header.*--skip 1"):
        assert list(jb.read_csv(path)) == ["a", "b", "c", "d"]
    assert list(jb.read_csv(path, skip=1)) == ["cm", "kg", "s", "m"]


@pytest.mark.parametrize("body", ["a,,,\nb,1,,\nc,2,3,\n", "a,,1,2\nb,,,3\nc,,,\n"])
def test_a_triangle_loses_no_row(body, write):
    frame = jb.read_csv(write(f",a,b,c\n{body}"))
    assert (frame.shape, frame.sum().sum()) == ((3, 3), 6)


def test_very_long_lines(write):
    names = [f"gene {j}" for j in range(4000)]
    line = ";".join(["0,1234567890123456789012345678901234"] * len(names))
    frame = jb.read_csv(write("\n".join([";".join(names), *[line] * 8])))
    assert list(frame) == names
    assert_allclose(frame, np.full((8, 4000), 0.123456789012))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.zip", "T.CSV", "t.xls"])
def test_compressed_and_oddly_named_text(name, tmp_path):
    pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_csv(tmp_path / name, sep="\t", index=False)
    assert jb.read_table(tmp_path / name).to_dict("split") == TABLE


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.xz", "t.zip", "t.xlsx", "t.parquet", "t.npy"])
def test_damaged_files_are_named(name, tmp_path):
    (tmp_path / name).write_bytes(b"PK\3\4 and no more")
    with pytest.raises(jb.InputError, match=name):
        jb.read_table(tmp_path / name)


@pytest.fixture
def book(tmp_path):
    def book(*merged, hidden=(), **sheets):
        workbook = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
        workbook.save(tmp_path / "Book.XLSX")
        return tmp_path / "Book.XLSX"

    return book


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["My table"], [], *ROWS[:2], [], *ROWS[2:]],
        [["My table"], *([None, None, *row] for row in ROWS)],
        [[row[0], row[1], None, row[2]] for row in ROWS],
        [[f" {cell} " for cell in row] for row in ROWS],
        [*ROWS[:2], ["x y", "2,25", "1.000"], ROWS[3]],
        [[None, "a", "b"], *ROWS[1:]],
        [[None, "Sizes"], *ROWS],
    ],
)
def test_sheets_as_people_make_them(rows, book):
    assert jb.read_table(book(data=rows)).to_dict("split") == TABLE


def test_a_sheet_is_never_guessed(book):
    path = book(notes=[["Read me"]], Data=ROWS)
    with pytest.raises(jb.InputError, match=r"sheets 'notes', 'Data'.*--sheet"):
        jb.read_table(path)
    with pytest.raises(jb.InputError, match="no sheet 'date'"):
        jb.read_table(path, sheet="date")
    for sheet in ("data", 3, "3"):
        assert jb.read_table(path, sheet=sheet).to_dict("split") == TABLE
    path = book(notes=[["Read me"]], Data=ROWS, hidden=["notes"])
    assert jb.read_table(path).to_dict("split") == TABLE


def test_dates_errors_and_codes_in_a_sheet(book):
    rows = [["day", "x", "code", "ok", "y"]]
    rows += [[datetime.date(2020, 1, 2), "#DIV/0!", "007", True, 0.1 + 0.7]]
    rows += [[datetime.date(2020, 1, 3), 2.5, "012", False, "#N/A"]]
    with pytest.warns(jb.DataWarning, match="'#DIV/0!' as missing in column 'x'"):
        frame = jb.read_table(book(data=rows))
    assert list(frame.index) == ["2020-01-02", "2020-01-03"]
    assert (list(frame.code), list(frame.ok)) == (["007", "012"], ["TRUE", "FALSE"])
    assert_allclose(frame[["x", "y"]], [[np.nan, 0.1 + 0.7], [2.5, np.nan]], rtol=0)


def test_merged_cells(book):
    rows = [["Yields"], ["site", 2019, None, 2020], [None, "mean", "sd", "mean", "sd"]]
    rows += [["north", 1, 2, 3, 4], [None, 5, 6, 7, 8], ["south", 9, 1, 2, 3]]
    frame = jb.read_table(book("A1:E1", "A2:A3", "B2:C2", "D2:E2", "A4:A5", data=rows))
    assert list(frame) == ["site", "2019 mean", "2019 sd", "2020 mean", "2020 sd"]
    assert list(frame.site) == ["north", "north", "south"]


def test_an_opendocument_sheet(tmp_path):
    def cell(x):
        if isinstance(x, str):
            text = f"<text:p>{x}</text:p>"
            return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{x}"/>'

    rows = "".join(f"<table:table-row>{''.join(map(cell, x))}</table:table-row>" for x in ROWS)
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr("content.xml", f'<table:table table:name="s">{rows}</table:table>')
    assert jb.read_table(tmp_path / "t.ods").to_dict("split") == TABLE


def test_parquet_is_read_as_its_csv_would_be(tmp_path):
    path, frame = tmp_path / "t.parquet", pd.DataFrame(ROWS[1:], columns=ROWS[0])
    exact = frame.assign(a=[decimal.Decimal(x) for x in frame.a])
    for own in (frame, frame.set_index("name"), frame.astype(str), exact):
        own.to_parquet(path)
        assert jb.read_table(path).to_dict("split") == TABLE
        assert jb.read_table(path, "NAME").to_dict("split") == TABLE
    levels = pd.Categorical(["None", "low", None], ["low", "None"], ordered=True)
    frame.assign(dose=levels).to_parquet(path)
    assert jb.read_table(path, drop="a").dose.array.equals(levels)


def test_numpy_files_of_numbers_text_and_records(tmp_path):
    path, frame = tmp_path / "t.npy", pd.DataFrame(ROWS[1:], columns=ROWS[0])
    np.save(path, np.array(TABLE["data"], ">f4"))
    assert jb.read_table(path).to_numpy().tolist() == TABLE["data"]
    np.save(path, np.array(ROWS[1:]))
    assert jb.read_table(path).to_dict("split") == TABLE | {"columns": [1, 2]}
    for text in ("U3", "S3"):
        np.save(path, frame.to_records(index=False, column_dtypes={"name": text}))
        assert jb.read_table(path).to_dict("split") == TABLE
    np.save(path, frame.to_numpy())
    with pytest.raises(jb.InputError, match="pickled"):
        jb.read_table(path)


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["pca", *map(str, arguments)])
    return stop.value.code, *capsys.readouterr()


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
