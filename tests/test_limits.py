"""A request that cannot fit is refused from its size alone, with the limit named."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import eye_array

import jbiplot as jb
from jbiplot.tables import limits, sources
from method_cases import GROUPS, OTHERS, RESPONSE, TABLE, cube, distances

MILLION = 10**6


def view(*shape):
    """It takes no memory, but a pass over it would take minutes."""
    return np.broadcast_to(1.5, shape)


HUGE = {
    "million": view(MILLION, MILLION),
    "hundred thousand": view(10**5, 10**5),
    "sparse": eye_array(MILLION, format="csr"),
}
LONG = view(MILLION, 3)


def labels(x):
    return np.arange(x.shape[0]) % 3


def column(x):
    return labels(x)[:, None] + 0.5


OF_HUGE = {
    **{
        name: getattr(jb, name)
        for name in (
            *("mds", "kernel_pca", "symmetric", "skew", "hermitian", "graph", "som", "ics"),
            *("pursuit", "tour", "diagnose", "diagnose_subtable", "diagnose_bimodel", "reexpress"),
            *("median_polish", "factor_analysis", "data_ellipsoid", "mca", "nonlinear_pca"),
        )
    },
    "mds of data": lambda x: jb.mds(x, distance="euclidean"),
    "mds by Gower": lambda x: jb.mds(x, distance="gower"),
    "precomputed kernel": lambda x: jb.kernel_pca(x, kernel="precomputed"),
    "pca of high rank": lambda x: jb.pca(x, MILLION),
    "robust pca": lambda x: jb.pca(x, robust=True),
    "biadditive of high rank": lambda x: jb.biadditive(x, 50_000),
    "cva": lambda x: jb.cva(x, labels(x)),
    "box_m": lambda x: jb.box_m(x, labels(x)),
    "ridge": lambda x: jb.ridge(x, labels(x)),
    "ridge's responses": lambda x: jb.ridge(column(x), x),
    "confidence_ellipsoid": lambda x: jb.confidence_ellipsoid(x, labels(x)),
    "cancor": lambda x: jb.cancor(x, column(x)),
    "rda's constraints": lambda x: jb.rda(column(x), x),
    "cca's constraints": lambda x: jb.cca(column(x), x),
    "mlm": lambda x: jb.mlm("y ~ g", {"y": x, "g": labels(x)}),
    "residual_biplot": lambda x: jb.residual_biplot(x, x),
}
WIDE_FRAME = pd.DataFrame(np.ones((3, 300))).add_prefix("x")
SUM = "(" + " + ".join(WIDE_FRAME.columns[1:60]) + ")"
MANY_LEVELS = np.arange(60_000) // 2
REQUESTS = {
    "condensed distances": lambda: jb.mds(view(5 * 10**9)),
    "pairs of many rows": lambda: jb.mds(LONG, distance="bray-curtis"),
    "kernel of many rows": lambda: jb.kernel_pca(LONG),
    "stress of many rows": lambda: jb.mds(LONG, distance="euclidean", method="smacof"),
    "spectrum of many rows": lambda: jb.mds(LONG, distance="euclidean", spectrum=True),
    "correction": lambda: jb.mds(LONG[:50_000], distance="clark", correction="cailliez"),
    "rank of a kernel": lambda: jb.kernel_pca(LONG[:50_000], 10_000),
    "rank of a matrix": lambda: jb.symmetric(view(20_000, 20_000), 10_000),
    "skew part": lambda: jb.skew(view(60_000, 60_000)),
    "rank of a sparse table": lambda: jb.pca(HUGE["sparse"], 5000),
    "rank of counts": lambda: jb.ca(HUGE["sparse"], MILLION),
    "weights of a sparse table": lambda: jb.pca(HUGE["sparse"], weights=HUGE["sparse"]),
    "dense cells": lambda: jb.ca(HUGE["million"]),
    "stack": lambda: jb.pca(view(10**9, 18, 5)),
    "stack of diagnoses": lambda: jb.diagnose(view(10**9, 18, 5)),
    "stack of ellipsoids": lambda: jb.data_ellipsoid(view(MILLION, 10, 1000)),
    "three ways": lambda: jb.three_way(view(5000, 5000, 5000)),
    "triadditive starts": lambda: jb.triadditive(cube(TABLE), starts=10**9),
    "stress starts": lambda: jb.mds(distances(TABLE), method="smacof", starts=10**9),
    "pursuit starts": lambda: jb.pursuit(TABLE, starts=10**9),
    "frames": lambda: jb.tour(TABLE, frames=10**9),
    "grid": lambda: jb.som(distances(TABLE), (MILLION, MILLION)),
    "epochs": lambda: jb.som(distances(TABLE), epochs=10**9),
    "degree": lambda: jb.kernel_pca(TABLE, kernel="polynomial", degree=10**9),
    "penalties": lambda: jb.ridge(TABLE, RESPONSE, view(10**10)),
    "range of penalties": lambda: jb.ridge(TABLE, RESPONSE, range(10**12)),
    "powers": lambda: jb.reexpress(TABLE, view(10**10)),
    "levels of a factor": lambda: jb.mlm("y ~ C(g)", {"y": view(60_000), "g": MANY_LEVELS}),
    "levels of a predictor": lambda: jb.ridge("y ~ C(g)", {"y": view(60_000), "g": MANY_LEVELS}),
    "levels of a constraint": lambda: jb.rda(view(60_000, 2), MANY_LEVELS.astype(str)),
    "categories to scale": lambda: jb.nonlinear_pca({"a": MANY_LEVELS}, nominal="a"),
    "power of a dot": lambda: jb.mlm("x0 ~ .^3", WIDE_FRAME),
    "product of sums": lambda: jb.ridge(f"x0 ~ {SUM} * {SUM} * {SUM} * {SUM}", WIDE_FRAME),
    "power of one term": lambda: jb.mlm("x0 ~ x1 ** 1000000000", WIDE_FRAME),
    "long product": lambda: jb.mlm("x0 ~ " + SUM.replace("+", "*"), WIDE_FRAME),
    "polynomial": lambda: jb.ridge("x0 ~ poly(x1, 1000000000)", WIDE_FRAME),
}


@pytest.fixture(autouse=True)
def _machine_of_16_gb(monkeypatch):
    for module in limits, sources:
        monkeypatch.setattr(module, "machine_memory", lambda: 16e9)


def assert_refused(request, *arguments):
    tracemalloc.start()
    try:
        with pytest.raises(jb.InputError, match=r"limit|up to|list of 1 to"):
            request(*arguments)
        assert tracemalloc.get_traced_memory()[1] < 2**27
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", OF_HUGE)
def test_huge_tables_are_refused(name):
    for table in HUGE.values():
        assert_refused(OF_HUGE[name], table)


@pytest.mark.parametrize("name", REQUESTS)
def test_absurd_requests_are_refused(name):
    assert_refused(REQUESTS[name])


def test_other_huge_requests_fail_at_their_first_fault():
    with pytest.raises(jb.InputError, match="no logarithm"):
        jb.log_ratio(HUGE["sparse"])
    with pytest.raises(jb.InputError, match="no row 18"):
        jb.pca(TABLE, supplementary_rows=range(10**12))
    with pytest.raises(jb.InputError, match="each of the table's 18 rows"):
        jb.cva(TABLE, range(10**12))


def test_a_rank_beyond_the_table_is_lowered():
    assert jb.pca(TABLE, 10**400).rank == 5
    assert jb.cva(TABLE, GROUPS, 10**400).rank == jb.rda(TABLE, OTHERS, 10**400).rank == 2
