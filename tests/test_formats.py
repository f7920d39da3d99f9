"""Results stored by every release open in this one, and damaged files are refused."""

import io
import json
import shutil
import tracemalloc
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jbiplot as jb
from jbiplot.inference.resampling import checkpoint
from jbiplot.results import archive, storage
from oracle import DATA

ARRESTS, LONGLEY = jb.datasets.usarrests(), jb.datasets.longley()


def stored(name):
    return jb.load(DATA / f"format-1-{name}.jbiplot")


def test_bootstraps():
    old, new = stored("bootstrap"), jb.bootstrap(jb.pca(ARRESTS, scale=True), 40)
    assert_allclose(old.column_regions().matrix, new.column_regions().matrix, atol=1e-12)
    assert "Bootstrap" in old.summary()
    new = jb.bootstrap(jb.ridge(LONGLEY, "Employed", [0, 0.01]), 30)
    assert_allclose(stored("ridge-bootstrap").coef[:, 1], new.coef[:, 1], rtol=1e-7)


def test_ridge_traces_and_ellipsoids():
    assert_allclose(stored("ridge").loo, jb.ridge(LONGLEY, "Employed", [0, 0.01]).loo)
    assert_allclose(stored("data-ellipsoid").matrix, ARRESTS.cov())
    assert_allclose(stored("ellipsoid").center, stored("ridge").coef[0])


def test_checkpoints_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_MOST_DIGESTED", 2**20)
    i = np.arange(2**20 + 5)
    long = np.column_stack([i % 7, i % 11 + i % 7, i % 3]).astype(float)
    for name, fit, count in [
        ("checkpoint", jb.pca(ARRESTS, scale=True), 40),
        ("long-checkpoint", jb.pca(long), 4),
    ]:
        path = shutil.copy(DATA / f"format-1-{name}.jbiplot", tmp_path)
        boot = jb.bootstrap(fit, count, checkpoint=path)
        assert np.array_equal(boot.singular_values, stored(name).found.singular_values[-count:])


FILES = sorted(DATA.glob("*.jbiplot"))
PLAIN = DATA / "format-1.jbiplot"


def unpacked(path):
    with np.load(path) as arrays:
        arrays = dict(arrays)
    return json.loads(arrays.pop("header").tobytes()), arrays


def packed(header, arrays, write=np.savez):
    file, text = io.BytesIO(), header if isinstance(header, str) else json.dumps(header)
    write(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)
    return file.getvalue()


def said(content):
    """What a file's result says of itself, or None if the file is refused."""
    try:
        found = storage.read(io.BytesIO(content), "file")
    except jb.InputError:
        return None
    return repr([getattr(found, x, list)() for x in ("summary", "to_dict")])


def test_a_cut_or_a_flipped_bit_is_refused_or_harmless():
    whole, rng = PLAIN.read_bytes(), np.random.default_rng(0)
    expected = said(whole)
    assert not any(said(whole[:end]) for end in range(0, len(whole), 37))
    for place in range(0, len(whole), 13):
        content = bytearray(whole)
        content[place] ^= 1 << rng.integers(8)
        assert said(content) in (None, expected), place


def fields_in(node):
    """Each field of a header, as its record's dict and its name."""
    if isinstance(node, list):
        for part in node:
            yield from fields_in(part)
    elif isinstance(node, dict):
        for key, value in node.get("fields", {}).items():
            yield node["fields"], key
            yield from fields_in(value)


WRONG_VALUES = None, "text", 1.5, [], [[1]], {"range": [0, 10**12, 1]}, {"dict": {}}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_wrong_field_is_refused_or_harmless(path):
    header, arrays = unpacked(path)
    fields, rng = list(fields_in(header["result"])), np.random.default_rng(0)
    assert said(packed(header, arrays)) == said(path.read_bytes())
    for record, key in rng.choice(np.array(fields, object), 8):
        kept, record[key] = record[key], WRONG_VALUES[rng.integers(len(WRONG_VALUES))]
        said(packed(header, arrays))
        record[key] = kept
    name = max(arrays, key=lambda name: arrays[name].size)
    assert said(packed(header, arrays | {name: arrays[name][None, 1:]})) is None
    assert said(packed(header, arrays | {name: arrays[name].astype(str)})) is None


def with_entry(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(PLAIN) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for own in old.namelist():
            new.writestr(own, content if own == f"{name}.npy" else old.read(own))
    return file.getvalue()


def claiming(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    return with_entry("result.rows.squares", file.getvalue())


def changed(old, new):
    header, arrays = unpacked(PLAIN)
    return packed(json.dumps(header).replace(old, new, 1), arrays)


REFUSED = {
    "claims the shape": lambda: claiming((10**6, 10**6)),
    "holds 0 bytes": lambda: claiming((10**12, 0)),
    "limit is 64 MiB more": lambda: with_entry("result.rows.squares", bytes(2**26 + 2**20)),
    "limit of 32 levels": lambda: packed("[" * 10**5 + "]" * 10**5, {}),
    "nested beyond": lambda: changed('"pca"', "[" * 40 + "]" * 40),
    "another program's": lambda: packed({"format": "other"}, {}),
    "no entry 'header'": lambda: with_entry("", b"").replace(b"header.npy", b"h3ader.npy"),
    "no entry 'result.rows.squares'": lambda: changed(
        "result.columns.squares", "result.rows.squares"
    ),
    "holds no result": lambda: packed({"format": "jbiplot", "version": 2, "result": 1}, {}),
    "'Later', which this jbiplot does not know": lambda: changed('"Biplot"', '"Later"'),
    "method, 'other', does not fit": lambda: changed('"pca"', '"other"'),
    "array of object": lambda: packed(
        unpacked(PLAIN)[0], dict.fromkeys(unpacked(PLAIN)[1], np.array([len]))
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_the_cause_is_named_and_nothing_large_is_allocated(cause, tmp_path):
    (tmp_path / "file").write_bytes(REFUSED[cause]())
    tracemalloc.start()
    try:
        with pytest.raises(jb.InputError, match=cause):
            jb.load(tmp_path / "file")
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def test_a_file_beyond_the_memory_and_a_wrong_path_are_refused(monkeypatch):
    for path in None, 3, "", "a\0":
        with pytest.raises(jb.InputError, match="must be the path of a file"):
            jb.load(path)
    monkeypatch.setattr(archive, "machine_memory", lambda: 1000)
    with pytest.raises(jb.InputError, match="limit is the 1,000 of memory"):
        jb.load(PLAIN)


def test_a_checkpoint_of_other_shapes_is_refused(tmp_path):
    header, arrays = unpacked(DATA / "format-1-checkpoint.jbiplot")
    longer = {name: np.concatenate([x, x]) for name, x in arrays.items()}
    (tmp_path / "file").write_bytes(packed(header, longer))
    with pytest.raises(jb.InputError, match="is damaged"):
        jb.bootstrap(jb.pca(ARRESTS, scale=True), 40, checkpoint=tmp_path / "file")


def test_extras_lie_beside_the_result(tmp_path):
    fit, path = jb.load(PLAIN), tmp_path / "file"
    storage.save(fit, path, {"labels": ["a", None], "codes": np.arange(3), "more": {"fit": fit}})
    extras = storage.load_extras(path)
    assert (extras["labels"], extras["codes"].tolist()) == (("a", None), [0, 1, 2])
    assert jb.load(path).to_dict() == extras["more"]["fit"].to_dict() == fit.to_dict()
    assert storage.load_extras(PLAIN) == {}
