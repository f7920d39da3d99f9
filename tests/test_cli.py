"""The command line: its examples, outputs, exit statuses, saved results and compilation cache."""

import csv
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
import warnings
import zlib
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from jax.experimental.compilation_cache import compilation_cache
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import jbiplot as jb
from jbiplot import methods
from jbiplot.cli import COMMANDS, formats, main
from jbiplot.cli.commands import drawing_of, examples_of, name_of
from jbiplot.cli.frames import tables_of
from jbiplot.cli.outcome import Outcome
from jbiplot.engine import cache
from jbiplot.results import storage
from oracle import DATA, reference

ROOT = Path(__file__).parents[1]
ARRESTS = jb.datasets.path("usarrests")
posix = pytest.mark.skipif(os.name != "posix", reason="needs owners, modes and links")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    monkeypatch.setenv("HOME", str(tmp_path))

    def run(*words, status=0):
        words = shlex.split(words[0]) + [str(x) for x in words[1:]]
        with pytest.raises(SystemExit) as stop:
            main(words)
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        assert not plt.get_fignums()
        return err if status else out

    return run


@pytest.fixture
def drafts(monkeypatch):
    """Figures at a low resolution, which is quicker."""
    savefig = Figure.savefig

    def draft(figure, file, **options):
        return savefig(
            figure, file, **options | {"dpi": 40} if options["format"] == "png" else options
        )

    monkeypatch.setattr(Figure, "savefig", draft)


def strict(text):
    return json.loads(text, parse_constant=lambda token: pytest.fail(f"{token} is not JSON"))


def python(code, *arguments, **variables):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [ROOT, ROOT / "kernels"]))}
    environment = {k: str(x) for k, x in (environment | variables).items() if x is not None}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize("command", COMMANDS, ids=name_of)
def test_the_examples_in_the_help_work_and_their_results_can_be_saved(command, run, drafts):
    shown, examples = run(name_of(command), "--help"), examples_of(command)
    assert any(line.split()[1] == name_of(command) for line in examples)
    for line in examples:
        assert f"  {line}\n" in shown
        words = shlex.split(line)[1:]
        is_analysis = words[0] == name_of(command) and drawing_of(command)
        printed = run(*words, *["--save", "saved"] * bool(is_analysis))
        figure = Path(words[words.index("-o") + 1]) if "-o" in words else None
        assert figure is None or figure.stat().st_size > 1000
        if not is_analysis:
            continue
        # A data ellipsoid is saved without the rows that its figure and its summary show.
        is_whole = "stars.csv" not in words
        if is_whole and "-" not in words:
            assert run("show saved") == printed
        assert strict(run("show saved --json"))
        for part in tables_of(type(jb.load("saved"))) if is_whole else ["ellipsoids"]:
            assert len(pd.read_csv(io.StringIO(run("show saved --csv - --part", part))).columns) > 1
        if figure and figure.suffix == ".png":
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "A saved ellipsoid has no rows")
                run("plot saved -o again.png")
            assert not is_whole or Path("again.png").read_bytes() == figure.read_bytes()


def test_the_manual_names_every_command_and_only_real_options(run):
    manual = (ROOT / "docs" / "command-line.md").read_text()
    helps = run("--help") + "".join(run(name_of(x), "--help") for x in COMMANDS)
    assert all(f"`{x}`" in manual or f"jbiplot {x}" in manual for x in map(name_of, COMMANDS))
    words = {word.strip("`,;.:") for word in manual.replace("`", " ").split()}
    assert not [x for x in words if x.startswith("--") and x[2:3].isalpha() and x not in helps]


def test_json_and_csv_agree_with_r(run):
    found = strict(run("pca --scale --json --csv rows.csv", ARRESTS))
    expected = reference("pca_usarrests_scaled")
    assert_allclose(found["singular_values"], expected["singular_values"][:2])
    assert_allclose(found["quality"]["adequacy"], expected["fit_rank2"]["adequacy"])
    rows = pd.read_csv("rows.csv", index_col=0)
    assert list(rows.index) == found["row_names"] == list(jb.datasets.usarrests().index)
    assert_allclose(rows[["PC1", "PC2"]], found["scores"], rtol=1e-13)


def test_json_has_null_for_what_is_not_finite():
    data = {"a": [1.5, float("nan")], "b": np.array([[np.inf, 2]]), "c": (np.int8(1), -np.inf)}
    assert strict(formats.json_text(data)) == {"a": [1.5, None], "b": [[None, 2]], "c": [1, None]}


def test_every_output_at_once(run, drafts):
    roles = "--groups CULTIVAR --drop ash --supplementary hue --row-weights alcohol"
    looks = "--dims 1 3 --ellipses 0.9 --varimax --scale"
    files = "-o f.png --scree s.pdf --save fit --csv axes.csv --part axes"
    assert "178 rows x 10 columns" in run(f"pca {roles} {looks} {files}", jb.datasets.path("wine"))
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")
    assert Path("s.pdf").read_bytes().startswith(b"%PDF")
    assert jb.load("fit").supplementary_columns.names == ("hue",)
    assert_allclose(pd.read_csv("axes.csv")["explained"], jb.load("fit").explained)


def test_ellipsoids_and_box_m_agree_with_numpy(run):
    iris = jb.datasets.iris()
    covariances = iris.groupby("Species", observed=True).cov()
    for command in "ellipsoid", "box-m --part covariances":
        out = run(f"{command} --groups Species --csv -", jb.datasets.path("iris"))
        table = pd.read_csv(io.StringIO(out), index_col=[0, 1])
        assert list(table.index) == list(covariances.index)
        assert_allclose(table[covariances.columns], covariances)
    found = strict(run("ellipsoid --robust --json", jb.datasets.path("stars")))
    giants = np.argsort(jb.datasets.stars()["log.Te"].to_numpy())[:4]
    assert np.array(found["outliers"])[giants].all()


def test_labels_stay_text(run):
    labels = ["=1+1", "+cmd", "-a", "@SUM(A1)", "-5", "$x$", "<b>", "Århus", "a\x1b[2Jb"]
    names = ["=A1", "$y$", "<i>z", "\x1b]0;t"]
    frame = pd.DataFrame(jb.datasets.usarrests().to_numpy()[:9], labels, names)
    frame.rename_axis("name").to_csv("odd.csv")
    assert "\x1b" not in run("pca odd.csv --csv rows.csv -o f.svg --save fit")
    assert Path("rows.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with open("rows.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))[1:]
    assert [row[0] for row in rows] == ["'=1+1", "'+cmd", "'-a", "'@SUM(A1)", *labels[4:]]
    assert_allclose([row[1:3] for row in rows], jb.load("fit").scores)
    assert all(f">{x}<" in Path("f.svg").read_text() for x in ("=1+1", "$x$", "&lt;b&gt;"))
    assert strict(run("show fit --json"))["row_names"] == labels
    assert '"\'=A1"' in run("median-polish odd.csv --csv -").splitlines()[0]


@pytest.mark.parametrize("label", [" =1", "\t1", "\r=1", "\uff1d1+1", "-1+1", "-"])
def test_disguised_formulas_stay_text(label):
    written = formats.csv_bytes(pd.DataFrame({"x": [-1.5]}, [label]), mark=False).decode()
    assert written == f'"name","x"\n"\'{label}",-1.5\n'


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("pca iris.csv", 1, "Non-numeric column 'Species'"),
        ("pca iris.csv --groups kind", 1, "no column 'kind'"),
        ("pca iris.csv --rank two", 1, "whole number"),
        ("pca iris.csv --part axes", 1, "needs --csv"),
        ("pca iris.csv --json --csv -", 1, "both print"),
        ("pca iris.csv --depth 3 --hulls", 1, "no --hulls"),
        ("plot iris.csv -o f.png", 1, "not a saved jbiplot result"),
        ("example iris nothing", 1, "'wine'"),
        ("pca absent.csv", 3, "There is no file absent.csv"),
        ("show absent", 3, "There is no file absent"),
    ],
)
def test_errors_are_one_line(line, status, message, run):
    run("example iris")
    error = run(line, status=status)
    assert error.startswith("error: ")
    assert error.count("\n") == 1
    assert message in error


@pytest.mark.parametrize("line", ["pca", "pac x.csv", "pca x.csv --colour", "--no-cache"])
def test_what_is_not_understood_exits_with_2(line, run):
    assert "Usage:" in run(line, status=2)


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (jb.ConvergenceError("No route."), 4),
        (MemoryError(), 5),
        (RuntimeError("RESOURCE_EXHAUSTED"), 5),
        (KeyError("x"), 70),
        (KeyboardInterrupt(), 130),
    ],
)
def test_failures_have_their_own_status(error, status, run, monkeypatch):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(methods, "pca", fail)
    assert "Traceback" not in run("pca --save fit", ARRESTS, status=status)
    assert not Path("fit").exists()


@pytest.mark.filterwarnings("ignore::jbiplot.DataWarning")
def test_a_fit_that_has_not_converged_is_written_and_exits_with_4(run):
    assert "not converge" in run("median-polish --sweeps 1 --save fit", ARRESTS, status=4)
    assert not jb.load("fit").converged


@posix
@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--save data.csv", 1, "already the input"),
        ("--csv ./sub/../data.csv", 1, "already the input"),
        ("--csv ~/data.csv", 1, "already the input"),
        ("--csv soft.csv", 1, "already the input"),
        ("-o hard.png", 1, "already the input"),
        ("--bootstrap 9 --checkpoint data.csv", 1, "already the input"),
        ("--weights weights.csv --csv weights.csv", 1, "already the input"),
        ("--weights sub --save sub/zarr.json", 1, "already the input"),
        ("-o f.png --scree f.png", 1, "another output"),
        ("-o f.docx", 1, "Cannot tell the format"),
        ("--scree f", 1, "Cannot tell the format"),
        ("--save -", 1, "name of a file"),
        ("--csv t.csv --part loadings", 1, "'columns'"),
        ("-o nowhere/f.png", 3, "folder does not exist"),
        ("--save sub", 3, "is a folder"),
    ],
)
def test_outputs_are_checked_before_the_input_is_read(options, status, message, run):
    for name in "data.csv", "weights.csv":
        Path(name).write_text("\n")
    Path("sub").mkdir()
    os.symlink("data.csv", "soft.csv")
    os.link("data.csv", "hard.png")
    assert message in run(f"pca data.csv {options}", status=status)
    assert Path("data.csv").read_text() == Path("weights.csv").read_text() == "\n"


def test_an_example_never_replaces_another_file(run):
    Path("wine.csv").write_text("mine")
    assert "already here" in run("example wine", status=1)
    assert Path("wine.csv").read_text() == "mine"


@posix
def test_a_pipe_is_written_to_and_not_replaced(run):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    run(f"pca --scale --csv pipe --part axes --save {os.devnull}", ARRESTS)
    assert os.read(reader, 6) == b'"axis"'
    os.close(reader)
    assert Path("pipe").is_fifo()


def test_plot_keeps_the_groups_and_options_unless_told_otherwise(run):
    def drawn(options=""):
        run(f"plot fit -o f.svg {options}")
        return Path("f.svg").read_text()

    run("example iris")
    run("pca iris.csv --groups Species --ellipses 0.68 --save fit")
    jb.datasets.iris().assign(half=["early"] * 75 + ["late"] * 75).to_csv("more.csv", index=False)
    Path("iris.csv").unlink()
    assert isinstance(jb.load("fit"), jb.Biplot)
    assert all(text in drawn("--rotate -30") for text in ("versicolor", "Species", "68%"))
    assert not any(text in drawn("--plain --groups none") for text in ("versicolor", "68%"))
    assert "early" in drawn("--data more.csv --groups half")
    assert "only 2" in run("plot fit --dims 1 3 -o f.png", status=1)
    assert "--data" in run("plot fit --groups half -o f.png", status=1)
    assert "No such option" in run("plot fit --lattice -o f.png", status=2)
    assert "before --dims" in run("plot --dims 2 1 fit -o f.png", status=2)
    shutil.copy("fit", "fit.png")
    assert "already the input" in run("plot fit.png --scree fit.png", status=1)


@pytest.mark.filterwarnings("always::jbiplot.DataWarning")
def test_plot_says_when_the_rows_are_not_there_to_draw(run, drafts, capsys):
    run("ellipsoid --save fit", ARRESTS)
    with pytest.raises(SystemExit, match="0"):
        main(["plot", "fit", "-o", "f.png"])
    assert "no rows to draw" in capsys.readouterr().err


def test_projected_copies_of_rows_land_on_them(run):
    run("pca --scale --save fit", ARRESTS)
    jb.datasets.usarrests().iloc[:3, ::-1].assign(note="x").to_csv("new.csv")
    rows = pd.read_csv(io.StringIO(run("project fit new.csv --csv -")))
    assert_allclose(rows[rows.supplementary][["PC1", "PC2"]], jb.load("fit").scores[:3])
    assert "already the input" in run("project fit new.csv --save fit", status=1)


def test_a_saved_fit_keeps_the_colours_of_its_regions(run):
    run("mca --regions manag --save fit", jb.datasets.path("farms"))
    groups = Outcome.load(Path("fit")).groups
    assert [groups.labels[i] for i in groups.codes] == list(jb.datasets.farms()["Manag"])


def test_plot_writes_a_page_or_names_the_extra(run, monkeypatch):
    run("pca --scale --save fit", ARRESTS)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "plotly", None)
        assert "interactive" in run("pca absent.csv -o page.html", status=1)
    run("plot fit -o page.html")
    assert "Alabama" in Path("page.html").read_text()


@pytest.mark.parametrize("saved", sorted(DATA.glob("*.jbiplot")), ids=lambda path: path.stem)
def test_results_saved_in_python_by_earlier_releases_are_shown(saved, run):
    if "checkpoint" in saved.name:
        assert "checkpoint" in run("show", saved, status=1)
        return
    assert strict(run("show --json --csv table.csv", saved))
    assert len(pd.read_csv("table.csv")) > 0
    assert Outcome.load(saved).summary()


@pytest.mark.parametrize(
    "extras",
    [
        {"groups": {"codes": np.array([7] * 50), "labels": ["a"]}},
        {"groups": {"codes": np.array([0]), "labels": ["a"]}},
        {"drawn_with": 3},
        {"further": {"test": 3}},
        {"level": "high"},
    ],
)
def test_damaged_extras_are_refused(extras, run):
    storage.save(jb.pca(jb.datasets.usarrests(), scale=True), "fit", {"command": extras})
    assert "damaged" in run("plot fit -o f.png", status=1)


def test_help_is_light_and_a_closed_pipe_is_quiet(tmp_path):
    code = """if True:
        import contextlib, io, sys
        from jbiplot.cli import main, run
        for words in ["--version"], ["--help"], ["pca", "--help"]:
            with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
                main(words)
        assert not {"pandas", "matplotlib", "scipy", "plotly"} & set(sys.modules)
        run()
    """
    with python(code, "show", DATA / "format-1.jbiplot", JBIPLOT_CACHE="off") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


@posix
def test_a_second_run_compiles_nothing_and_a_damaged_entry_is_replaced(tmp_path):
    code = """if True:
        import atexit, sys, jax
        from jbiplot.cli import run
        from jbiplot.engine import host
        host.MOST_CELLS, events = 0, []
        jax.monitoring.register_event_listener(lambda name, **_: events.append(name.split("/")[-1]))
        count = lambda: events.count("compile_requests_use_cache") - events.count("cache_hits")
        atexit.register(lambda: print(count(), file=sys.stderr))
        run()
    """
    variables = dict.fromkeys(["JBIPLOT_CACHE", "XDG_CACHE_HOME", "JAX_COMPILATION_CACHE_DIR"])
    variables |= {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": None, "HOME": tmp_path}

    def compilations():
        out, err = python(code, "pca", ARRESTS, "--scale", "--json", **variables).communicate()
        expected = reference("pca_usarrests_scaled")["singular_values"][:2]
        assert_allclose(strict(out)["singular_values"], expected)
        return int(err)

    assert compilations() > 0
    entry = max(tmp_path.rglob("*-cache"), key=os.path.getsize)
    assert (entry.parent.name, entry.parent.stat().st_mode & 0o777) == ("jbiplot", 0o700)
    entry.write_bytes(entry.read_bytes()[:100])
    assert compilations() == 1
    assert compilations() == 0


@pytest.fixture
def uncached(tmp_path, monkeypatch):
    """A process that has been given no cache, with a home of its own."""
    names = "jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"
    before = {name: getattr(jax.config, name) for name in names}
    for name in "JBIPLOT_CACHE", "XDG_CACHE_HOME":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    jax.config.update(names[0], None)
    compilation_cache.reset_cache()
    yield
    for name, value in before.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()


def test_the_library_caches_only_once_asked_even_after_a_first_compile(uncached, tmp_path):
    jax.jit(lambda x: x + 1)(1)
    assert not list(tmp_path.iterdir())
    for folder in None, tmp_path / "other":
        found = jb.cache_compilations(folder)
        assert found.is_relative_to(tmp_path)
        jax.jit(lambda x: x + 2)(1)
        assert len(cache.entries(found)) == 1


def test_the_users_settings_are_respected(uncached, run, tmp_path, monkeypatch):
    line = f"show {shlex.quote(str(DATA / 'format-1.jbiplot'))}"
    run(f"--no-cache {line}")
    with monkeypatch.context() as patch:
        patch.setenv("JBIPLOT_CACHE", "off")
        assert jb.cache_compilations() is None
        run(line)
    assert jax.config.jax_compilation_cache_dir is None
    jax.config.update("jax_compilation_cache_dir", str(tmp_path / "own"))
    assert jb.cache_compilations() == tmp_path / "own"
    assert not list(tmp_path.iterdir())


@posix
@pytest.mark.parametrize("trouble", ["writable", "parent", "owner", "shared", "file", "no home"])
def test_a_folder_that_is_not_safe_or_not_there_is_not_used(
    trouble, uncached, tmp_path, monkeypatch
):
    folder = tmp_path / "parent" / "kernels"
    folder.mkdir(0o700, parents=True)
    match trouble:
        case "writable":
            folder.chmod(0o770)
        case "parent":
            folder.parent.chmod(0o777)
        case "owner":
            monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
        case "shared":
            folder.chmod(0o755)
            (folder / "paper.pdf").touch()
        case "file":
            (folder := folder / "file").touch()
        case "no home":
            monkeypatch.setenv("HOME", str(tmp_path / "absent"))
            folder = None
    with pytest.warns(UserWarning, match="not kept"):
        assert jb.cache_compilations(folder) is None
    assert jax.config.jax_compilation_cache_dir is None
    assert not (tmp_path / "absent").exists()


def test_the_cache_is_bounded_and_can_be_cleared(uncached, run, tmp_path, monkeypatch):
    monkeypatch.setenv("JBIPLOT_CACHE", str(folder := tmp_path / "kernels"))
    jb.cache_compilations()
    (folder / "notes-cache").write_text("mine")
    files = [folder / f"jit_f-{i:064x}-cache" for i in range(5)]
    for age, file in enumerate(files):
        file.write_bytes(zlib.compress(b"code"))
        os.utime(file, (1e9 - age, 1e9 - age))
    monkeypatch.setattr(cache, "MOST_BYTES", 3 * files[0].stat().st_size)
    monkeypatch.setattr(cache, "_is_damaged", lambda _: False)
    jb.cache_compilations()
    assert [file.exists() for file in files] == [True, True, True, False, False]
    assert strict(run("cache --json"))["entries"] == 3
    assert "0 kernels" in run("cache --clear")
    assert (folder / "notes-cache").read_text() == "mine"
