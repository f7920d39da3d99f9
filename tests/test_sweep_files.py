"""Every call that takes a file, a folder or an address ends in a right answer or a clear error."""

import contextlib
import inspect
import warnings

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import jbiplot as jb
from oracle import noisy
from test_sweep_methods import JUNK

X = noisy(6, 3).round(3)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
WRITERS = {
    "t.csv": lambda path: FRAME.to_csv(path, index=False),
    "t.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "t.parquet": FRAME.to_parquet,
    "t.npy": lambda path: np.save(path, X),
    "t.jbiplot": lambda path: jb.pca(X).save(path),
}
READERS = [
    (jb.read_csv, "t.csv"),
    *((jb.read_table, name) for name in list(WRITERS)[:4]),
    (jb.open_table, "t.parquet"),
    (jb.open_table, "t.npy"),
    (jb.load, "t.jbiplot"),
]
each_reader = pytest.mark.parametrize(
    ("read", "name"), READERS, ids=[f"{read.__name__} {name}" for read, name in READERS]
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, write in WRITERS.items():
        write(name)


@contextlib.contextmanager
def may_refuse(*others):
    with warnings.catch_warnings(), contextlib.suppress(jb.InputError, *others):
        warnings.simplefilter("ignore", jb.DataWarning)
        yield


def faults(call, arguments, *allowed):
    """The junk in each named parameter that ends in another kind of error."""
    found = []
    for name, parameter in inspect.signature(call).parameters.items():
        for label, junk in JUNK.items() if parameter.kind != parameter.VAR_KEYWORD else ():
            try:
                with may_refuse(*allowed):
                    call(**arguments | {name: junk})
            except Exception as error:
                found.append(f"{name}={label}: {error!r:.80}")
    return found


@each_reader
def test_junk_arguments_of_readers(read, name):
    path = next(iter(inspect.signature(read).parameters))
    assert faults(read, {path: name}, FileNotFoundError) == []


@each_reader
@settings(max_examples=25)
@given(place=st.floats(0, 1), length=st.integers(0, 40), new=st.binary(max_size=6))
def test_damaged_files(read, name, place, length, new):
    with open(name, "rb") as file:
        whole = file.read()
    start, path = int(place * len(whole)), f"damaged.{name}"
    with open(path, "wb") as file:
        file.write(whole[:start] + new + whole[start + length :])
    with may_refuse():
        found = read(path)
        if read is jb.load:
            assert_array_equal(found.scores, read(name).scores)
        else:
            assert np.isfinite(jb.pca(found).scores).all()


def test_junk_folders_for_the_cache(monkeypatch):
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    assert faults(jb.cache_compilations, {}) == []


def test_junk_for_a_cluster_is_refused_before_any_connection(monkeypatch):
    def initialize(coordinator, processes, process, **_):
        assert isinstance(coordinator, str | None)
        assert all(x is None or type(x) is int for x in (processes, process))

    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    arguments = {"coordinator": "localhost:1", "processes": 2, "process": 0}
    assert faults(jb.join_cluster, arguments) == []
