"""Every public computing call, with its inputs, its peers and its command."""

import tempfile
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import jbiplot as jb
import width_inputs as make
import width_peers as peers


class Call(NamedTuple):
    name: str
    run: Callable
    inputs: Callable
    shapes: tuple
    """Small, large, and ten times the large one's cells."""
    peers: Callable | None = None
    compared: Callable | None = None
    """What of the result a peer's numbers must equal."""
    tolerance: float = 1e-7
    command: str = ""
    stacks: bool = False
    prepare: Callable | None = None
    """Turns the inputs into the arguments, outside the timing."""
    draw: Callable | None = lambda result: result.plot()


def tables(small, n, p):
    return small, (n, p), (10 * n, p)


def squares(small, n):
    return (small,), (n,), (round(n * 10**0.5),)


SMALL = 93, 11
USUAL, LONG, SHORT = tables(SMALL, 61_000, 47), tables(SMALL, 83_000, 17), tables(SMALL, 4100, 19)
TWO_WAY = tables((14, 9), 430, 37)
CUBES = (7, 6, 5), (41, 23, 13), (410, 23, 13)
PENALTIES = np.geomspace(0.01, 1000, 30)

eigenvalues, explained = attrgetter("eigenvalues"), attrgetter("explained")


def ratio(values):
    """Packages differ in their divisors."""
    return np.asarray(values)[1] / np.asarray(values)[0]


def in_ratio(make_peers):
    def scaled(*inputs):
        return {k: lambda peer=peer: ratio(peer()) for k, peer in make_peers(*inputs).items()}

    return {"peers": scaled, "compared": lambda fit: ratio(fit.eigenvalues)}


def sizes(fit):
    return np.sort(abs(fit.eigenvalues))[:-3:-1]


def fitted(x):
    return (jb.pca(x),)


def with_errors(fit):
    assert fit.loo is not None
    return fit


def with_regions(boot):
    boot.column_regions()
    return boot


def with_test(model):
    model.test("group")
    return model


def two_ellipsoids(x):
    return jb.data_ellipsoid(x[::2]), jb.data_ellipsoid(x[1::2] + 1)


_FOLDER = tempfile.TemporaryDirectory()


def csv_file(n, p):
    path = Path(_FOLDER.name) / f"{n}.csv"
    pd.DataFrame(make.numbers(n, p).round(5)).add_prefix("x").to_csv(path, index=False)
    return path


def saved_and_loaded(fit):
    fit.save(path := Path(_FOLDER.name) / "fit")
    return jb.load(path)


def transformer(x):
    from jbiplot.sklearn import PCA

    return PCA(2).fit_transform(x)


def with_model(x):
    from sklearn.decomposition import PCA

    return PCA(2).fit(x), x


def page(fit):
    return fit.plot().save(Path(_FOLDER.name) / "page.html")


def call(name: str, *arguments: Any, run: Callable | None = None, **options: Any) -> Call:
    return Call(name, run or getattr(jb, name, None), *arguments, **options)


# fmt: off
CALLS = [
    call("pca", make.numbers, USUAL, peers.pca, eigenvalues, command="pca", stacks=True),
    call("pca, gaps", make.with_gaps, tables(SMALL, 9100, 47), peers.pca_with_gaps, run=jb.pca,
         command="pca", stacks=True),
    call("pca, cell weights", make.with_weights, tables(SMALL, 9100, 47),
         run=lambda x, w: jb.pca(x, weights=w), stacks=True),
    call("pca, robust", make.numbers, SHORT, run=partial(jb.pca, robust=True),
         command="pca --robust", stacks=True),
    call("ca", make.counts, USUAL, peers.ca, eigenvalues, 1e-2, "ca", True),
    call("mca", make.categories, tables((93, 7), 43_000, 13), peers.mca, eigenvalues, 1e-2, "mca"),
    call("nonlinear_pca", make.categories, tables((93, 7), 43_000, 13), command="nonlinear-pca"),
    call("log_ratio", make.positive, USUAL, **in_ratio(peers.log_ratio), command="log-ratio",
         stacks=True),
    call("cva", make.grouped, USUAL, peers.cva, explained, command="cva --groups extra0",
         stacks=True),
    call("biadditive", make.numbers, USUAL, **in_ratio(peers.biadditive), command="biadditive",
         stacks=True),
    call("rda", make.two_sets, LONG, **in_ratio(partial(peers.constrained, "rda")),
         command="rda -x extra0 -x extra1 -x extra2", stacks=True),
    call("cca", make.counts_and_covariates, LONG, partial(peers.constrained, "cca"), eigenvalues,
         command="cca -x extra0 -x extra1 -x extra2", stacks=True),
    call("factor_analysis", make.numbers, LONG, peers.factor_analysis, attrgetter("uniquenesses"),
         1e-2, "factor-analysis", True),
    call("ics", make.numbers, LONG, peers.ics, attrgetter("kurtoses"), command="ics"),
    call("mlm", make.experiment, LONG, peers.mlm, lambda model: model.test("group").value,
         run=lambda *inputs: with_test(jb.mlm(*inputs)), command="mlm x0+x1+x2~group"),
    call("cancor", make.two_sets, LONG, peers.cancor, attrgetter("correlations"),
         command="cancor -x extra0 -x extra1 -x extra2"),
    call("box_m", make.grouped, LONG, command="box-m --groups extra0"),
    call("ridge", make.regression, USUAL, partial(peers.ridge, penalties=PENALTIES),
         attrgetter("loo"), run=lambda x, y: with_errors(jb.ridge(x, y, PENALTIES)),
         command="ridge -y extra0", stacks=True),
    call("data_ellipsoid", make.numbers, USUAL, peers.covariance, attrgetter("center"),
         command="ellipsoid", stacks=True),
    call("data_ellipsoid, robust", make.numbers, tables((93, 5), 4100, 7), peers.mcd,
         run=partial(jb.data_ellipsoid, robust=True), command="ellipsoid --robust"),
    call("confidence_ellipsoid", make.regression, LONG, peers.least_squares, attrgetter("center"),
         command="ellipsoid -y extra0"),
    call("osculation", make.numbers, LONG, prepare=two_ellipsoids, draw=None),
    call("diagnose", make.two_way, TWO_WAY, command="diagnose", stacks=True),
    call("diagnose_subtable", make.two_way, tables((14, 9), 130, 17),
         command="diagnose --subtable"),
    call("diagnose_bimodel", make.two_way, TWO_WAY, command="diagnose --bimodel"),
    call("reexpress", make.two_way, TWO_WAY, command="diagnose --reexpress"),
    call("median_polish", make.two_way, TWO_WAY, command="median-polish"),
    call("residual_biplot", make.two_way, TWO_WAY, prepare=lambda y: (jb.median_polish(y),)),
    call("three_way", make.cube, CUBES, command="three-way"),
    call("triadditive", make.cube, CUBES, command="triadditive"),
    call("triadditive, one start", make.cube, CUBES, peers.parafac,
         run=partial(jb.triadditive, starts=1), draw=None),
    call("symmetric", make.symmetric, squares(43, 1700), partial(peers.eigenvalues, lambda x: x),
         sizes, command="symmetric"),
    call("skew", make.square, squares(43, 1700),
         partial(peers.eigenvalues, lambda x: 0.5j * (x - x.T)),
         lambda fit: fit.singular_values[[0, 0]], run=partial(jb.skew, rank=1), command="skew"),
    call("hermitian", make.square, squares(43, 1700),
         partial(peers.eigenvalues, lambda x: (0.5 + 0.5j) * x + (0.5 - 0.5j) * x.T), sizes,
         run=partial(jb.hermitian, rank=2), command="hermitian"),
    call("mds", make.distances, squares(43, 1700), peers.classical_scaling, eigenvalues,
         command="mds"),
    call("mds, SMACOF, one start", make.distances, squares(43, 430), peers.smacof,
         attrgetter("stress"), 1e-2, "mds --smacof",
         run=partial(jb.mds, method="smacof", starts=1)),
    call("kernel_pca", make.numbers, (SMALL, (2300, 13), (7270, 13)), peers.kernel_pca,
         eigenvalues, command="kernel-pca"),
    call("graph", make.network, squares(43, 430), command="graph"),
    call("som", make.distances, squares(63, 730), command="som"),
    call("pursuit", make.numbers, tables(SMALL, 2300, 11), command="pursuit"),
    call("pursuit_test", make.numbers, tables((93, 5), 430, 5), prepare=lambda x: (jb.pursuit(x),)),
    call("tour", make.numbers, LONG, draw=None),
    call("bootstrap", make.numbers, SHORT, partial(peers.bootstrap, replicates=500),
         run=lambda fit: with_regions(jb.bootstrap(fit, 500)), prepare=fitted,
         command="pca --bootstrap 500"),
    call("permutation_test", make.numbers, SHORT, partial(peers.shuffles, replicates=199),
         run=partial(jb.permutation_test, replicates=199), prepare=fitted,
         command="pca --permutations 199"),
    call("parallel_analysis", make.numbers, SHORT, partial(peers.shuffles, replicates=199),
         run=partial(jb.parallel_analysis, replicates=199), prepare=fitted),
    call("choose_rank", make.numbers, tables(SMALL, 1300, 19), command="pca --rank auto"),
    call("bootstrap_test", make.experiment, tables((93, 5), 4100, 7),
         prepare=lambda *inputs: (jb.mlm(*inputs),), draw=None),
    call("project", make.numbers, USUAL, peers.transform, run=jb.Biplot.project,
         prepare=lambda x: (jb.pca(x), x), command="project", draw=None),
    call("save and load", make.numbers, USUAL, run=saved_and_loaded, prepare=fitted,
         command="plot", draw=None),
    call("summary", make.numbers, USUAL, run=lambda fit: str(fit.summary()), prepare=fitted,
         command="show", draw=None),
    call("read_table", csv_file, tables(SMALL, 13_000, 19), peers.read_csv, np.asarray, draw=None),
    call("sklearn.PCA", make.numbers, USUAL, peers.transformer, run=transformer, draw=None),
    call("from_sklearn", make.numbers, USUAL, prepare=with_model),
    call("from_factors", make.numbers, USUAL, prepare=lambda x: jb.pca(x).markers()),
    call("interactive page", make.numbers, tables(SMALL, 11_000, 17), run=page, prepare=fitted,
         draw=None),
]
# fmt: on
