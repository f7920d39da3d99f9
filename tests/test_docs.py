"""The manual's code and the examples run, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import networkx as nx
import pandas as pd
import pytest
from matplotlib.figure import Figure

import jbiplot as jb
from jbiplot.cli import COMMANDS, main
from jbiplot.cli.commands import examples_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
IN_THE_HELP = {line for command in COMMANDS for line in examples_of(command)}
RUN_ELSEWHERE = {"cox_gabriel.py": "test_diagnosis.py"}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the files that the manual reads. Figures are drafts, for speed."""
    monkeypatch.chdir(tmp_path)
    for variable in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(variable, str(tmp_path))
    for place in tmp_path, tmp_path / "jbiplot" / "datasets":
        place.mkdir(parents=True, exist_ok=True)
        for name in jb.datasets.NAMES:
            shutil.copy(jb.datasets.path(name), place)
    nx.to_pandas_edgelist(nx.les_miserables_graph()).to_csv("edges.csv", index=False)
    savefig = Figure.savefig

    def draft(figure, file, **options):
        is_png = options.get("format", "png") == "png"
        return savefig(figure, file, **options | {"dpi": 40} if is_png else options)

    monkeypatch.setattr(Figure, "savefig", draft)
    return tmp_path


def write_users_files():
    """What the commands of files.md suppose that their reader has, from the bundled tables."""
    data = jb.datasets

    def long(table, *names):
        return table.stack().rename_axis(list(names[:2])).reset_index(name=names[2])

    long(data.barley(), "variety", "site", "yield").to_csv("trial.csv", index=False)
    long(data.eurodist(), "from", "to", "km").to_csv("roads.csv", index=False)
    cells = long(data.usarrests(), "row", "column", "value")
    cells.assign(weight=1 + cells.index % 3).to_csv("cells.csv", index=False)
    samples = long(data.usarrests(), "sample", "element", "ppm")
    samples.assign(region=samples["sample"].str[0] < "N").to_excel("samples.xlsx", index=False)
    answers = long(data.smoke(), "age", "opinion", "count")
    answers.loc[answers.index.repeat(answers.pop("count"))].to_csv("survey.csv", index=False)
    with pd.ExcelWriter("study.xlsx") as book:
        data.varespec().to_excel(book, sheet_name="plants", index=False)
        data.varechem()[["Al", "P", "K"]].to_excel(book, sheet_name="soil", index=False)


def command_lines(script):
    lines = script.replace("\\\n", " ").splitlines()
    return [line for line in lines if re.search(r"(^|\| |^srun .*)jbiplot ", line)]


def run(line):
    words = shlex.split(line, comments=True)
    if {"|", "<", ">", "&&"} & set(words):
        program = f'jbiplot() {{ {shlex.quote(sys.executable)} -P -m jbiplot "$@"; }}'
        subprocess.run(["bash", "-o", "pipefail", "-c", f"{program}; {line}"], check=True)
        return
    with pytest.raises(SystemExit) as stop:
        main(words[1:])
    assert stop.value.code == 0, line
    if "-o" in words:
        assert Path(words[words.index("-o") + 1]).stat().st_size


def blocks(page, *languages):
    return [x for x in BLOCK.findall(page.read_text(encoding="utf-8")) if x[0] in languages]


@pytest.mark.parametrize(
    "page", [x for x in PAGES if blocks(x, "python", "sh")], ids=lambda page: page.name
)
def test_a_pages_code_runs(page, folder):
    names = {}
    if page.name == "files.md":
        write_users_files()
    for language, code in blocks(page, "python", "sh"):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            plt.close("all")  # as a notebook does after each cell
            continue
        for line in command_lines(code):
            # test_cli.py runs the help's examples, but a later line may need what one saves.
            if line not in IN_THE_HELP or "--save" in line or " example " in line:
                run(line)
    if page.name == "gallery.md":
        shown = re.findall(r'src="gallery/(.*?)"', page.read_text(encoding="utf-8"))
        assert sorted(shown) == sorted(x.name for x in folder.glob("*.png"))
        assert sorted(shown) == sorted(x.name for x in (page.parent / "gallery").iterdir())


def test_the_cluster_program_and_job_run_as_one_process(folder, monkeypatch):
    import zarr

    zarr.save("table.zarr", jb.datasets.usarrests().to_numpy())
    monkeypatch.setattr(jb, "join_cluster", lambda: 0)
    ((_, program),) = [block for page in PAGES for block in blocks(page, "py")]
    exec(program, {})
    Path("study.jbiplot").unlink()
    for line in command_lines((ROOT / "examples" / "bootstrap.slurm").read_text()):
        alone = line[line.index("jbiplot ") :].replace("--cluster", "").replace("gpu", "cpu")
        run(alone.replace("$1", "table.zarr"))
    assert jb.load("study.jbiplot").replicates == 2000


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_runs(script, folder, monkeypatch):
    if other := RUN_ELSEWHERE.get(script.name):
        assert script.name in Path(__file__).with_name(other).read_text(encoding="utf-8")
        return
    monkeypatch.setattr(sys, "argv", [str(script), str(folder)])
    runpy.run_path(str(script))
    assert list(folder.glob("*.png"))


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", x.lower()).replace(" ", "-") for x in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_images_resolve(page):
    text = prose(page)
    for link in re.findall(r'(?:\]\(|src=")([\w./#-]+)[)"]', text):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    for example in re.findall(r"examples/[\w.]+\w", text):
        assert (ROOT / example).exists()
    assert all(re.search(r'alt="[^"]', tag) for tag in re.findall(r"<img [^>]*>", text))
