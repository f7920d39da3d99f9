"""Running the command line inside the tests' own process."""

import contextlib
import io
import json
from typing import NamedTuple

import pytest

from jbiplot.cli import main


class Ended(NamedTuple):
    status: int
    out: str
    errors: str


def run(*arguments):
    out, errors = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(errors),
        pytest.raises(SystemExit) as end,
    ):
        main(list(map(str, arguments)))
    return Ended(end.value.code, out.getvalue(), errors.getvalue())


def json_of(*arguments):
    """What a command prints with --json. It must succeed."""
    ended = run(*arguments, "--json")
    assert ended.status == 0, ended.errors
    return json.loads(ended.out)
