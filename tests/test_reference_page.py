import re
import runpy
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
SCRIPT = runpy.run_path(str(DOCS / "reference.py"))


def test_every_public_name_is_listed_once():
    assert sorted(SCRIPT["listed_names"]()) == sorted(SCRIPT["public_names"]())


def test_the_page_is_in_step_with_the_code():
    page = (DOCS / "reference.md").read_text(encoding="utf-8")
    assert page == SCRIPT["text"](), "Run python docs/reference.py"


def test_each_call_appears_on_the_page_that_it_links_to():
    links = re.findall(r"\[`(?:sklearn\.)?(\w+)`\]\(([\w.-]+)\)`", SCRIPT["text"]())
    assert links
    assert [x for x, page in links if x not in (DOCS / page).read_text(encoding="utf-8")] == []
