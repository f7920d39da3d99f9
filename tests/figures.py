"""Every kind of figure, on the bundled tables with names that are long and look like markup."""

from functools import cache

import networkx as nx
import numpy as np
import pandas as pd

import jbiplot as jb

MARKUP = [r"$\bad{$", "$x$", "_a", "=1+1", "<b>", r"a\b"]


def names(count, start=0):
    """The markup, and then long names that start with it."""
    return [
        MARKUP[i % 6] + f" of a much longer name, as in a survey, no. {i}" * (i >= 6)
        for i in range(start, start + count)
    ]


def named(table, rows=True):
    table = table.set_axis(names(table.shape[1], 3 * (table.shape[1] < 6) * 2), axis=1)
    return table.set_axis(names(len(table))) if rows else table


def levels(column, title=r"$\bad{$ title"):
    codes, found = pd.factorize(column)
    return pd.Series(np.take(names(len(found), 5), codes), column.index, name=title)


def square(table):
    return table.set_axis(names(len(table))).set_axis(names(len(table)), axis=1)


data = jb.datasets
ARRESTS = named(data.usarrests())
FLOWERS, SPECIES = named(data.iris().iloc[:, :4], False), levels(data.iris().Species)
WINE, CULTIVAR = named(data.wine().iloc[:, 1:], False), levels(data.wine().cultivar)


@cache
def arrests():
    return jb.pca(ARRESTS, scale=True)


@cache
def wine():
    return jb.pca(WINE, scale=True)


@cache
def robust():
    return jb.pca(WINE.mask(np.eye(*WINE.shape, dtype=bool), 10 * WINE), scale=True, robust=True)


@cache
def model(robust=False):
    pots = data.pottery()
    table = named(pots.iloc[:, 1:], False)
    responses = " + ".join(f"y{j}" for j in range(5))
    table = table.set_axis([f"y{j}" for j in range(5)], axis=1).assign(Site=levels(pots.Site))
    contrast = {r"$\bad{$ contrast": dict(zip(names(2, 5), (1, -1), strict=True))}
    table.index = names(len(table))
    return jb.mlm(f"{responses} ~ Site", table, contrasts={"Site": contrast}, robust=robust)


@cache
def ridge():
    table = data.longley()
    penalties = [0, 0.005, 0.01, 0.02, 0.04, 0.08]
    return jb.ridge(named(table.drop(columns="Employed"), False), table.Employed, penalties)


@cache
def limens():
    table = data.finger_limens()
    factors = {name: levels(table[x]) for name, x in zip(names(3, 5), table, strict=False)}
    return pd.DataFrame(factors).assign(limen=np.log(table.limen))


@cache
def three_way():
    return jb.three_way(limens())


@cache
def triadditive():
    return jb.triadditive(limens(), 2, center="main")


@cache
def graph():
    novel = nx.les_miserables_graph()
    return jb.graph(nx.relabel_nodes(novel, dict(zip(novel, names(77), strict=True))))


@cache
def cancor():
    table = named(data.lifecyclesavings())
    return jb.cancor(table.iloc[:, 1:3], table.iloc[:, [0, 3, 4]])


def farms():
    return named(data.farms().apply(levels), False)


def supplemented():
    extra = ARRESTS.iloc[:, 0].rename(r"$\bad{$ extra")
    return arrests().supplement(rows=ARRESTS[:2] / 2, columns=extra)


def stack():
    return jb.pca([FLOWERS[i::3].reset_index(drop=True) for i in range(3)], scale=True)


def constrained():
    soil = named(data.varechem()[["Al", "P", "K"]])
    return jb.cca(named(data.varespec()), soil)


FIGURES = {
    "biplot": lambda: wine().plot(groups=CULTIVAR, ellipses=0.68),
    "supplementary": lambda: supplemented().plot().target(ARRESTS[:1], r"$\bad{$ target"),
    "calibrated": lambda: arrests().plot(labels=False).calibrated_axes(shift="auto"),
    "one axis": lambda: jb.cva(FLOWERS, SPECIES, 1).plot().calibrated_axes(),
    "classes": lambda: jb.cva(FLOWERS, SPECIES).plot().prediction_regions(),
    "bimodel": lambda: jb.pca(WINE, 3, scale=True).plot(dims=(0, 1, 2), groups=CULTIVAR),
    "stack": lambda: stack().plot(groups=SPECIES[::3].to_numpy()),
    "regions": lambda: jb.bootstrap(wine(), 2000, groups=CULTIVAR).plot(),
    "weights": lambda: robust().plot_weights(),
    "ca": lambda: jb.ca(named(data.smoke())).plot(),
    "mca": lambda: jb.mca(farms()).plot().prediction_regions(farms().columns[1]),
    "categories": lambda: jb.nonlinear_pca(farms()).plot().calibrated_axes(),
    "cca": lambda: constrained().plot(),
    "areas": lambda: jb.biadditive(named(data.barley())).plot(area=True).areas("$x$"),
    "he": lambda: model().plot(),
    "he in space": lambda: model().plot(dims=[0, 1, 2]),
    "he pairs": lambda: model().pairs(),
    "row weights": lambda: model(True).plot_weights(),
    "canonical": lambda: model().canonical().plot(),
    "canonical axis": lambda: model().canonical().plot(dims=0),
    "canonical he": lambda: model().canonical().plot_he(),
    "canonical he axis": lambda: model().canonical().plot_he(dims=0),
    "covariances": lambda: jb.box_m(FLOWERS, SPECIES).plot(),
    "covariance pairs": lambda: jb.box_m(FLOWERS, SPECIES).pairs(),
    "circle": lambda: cancor().plot(),
    "cloud": lambda: jb.data_ellipsoid(named(data.stars()), robust=True).plot(),
    "cloud pairs": lambda: jb.data_ellipsoid(FLOWERS, groups=SPECIES).pairs(),
    "ellipsoid": lambda: jb.Ellipsoid([0, 0, 0], np.eye(3), names=names(3, 5)).plot(),
    "diagnosis": lambda: jb.diagnose(named(data.temperatures())).plot(),
    "re-expressions": lambda: jb.reexpress(named(data.temperatures())).plot(),
    "crossing": lambda: three_way().plot(names(1, 6)[0]),
    "crossings": lambda: three_way().plot(),
    "lattice": lambda: three_way().plot_lattice(),
    "triplot": lambda: triadditive().plot(),
    "flat triplot": lambda: triadditive().plot_flat(),
    "symmetric": lambda: jb.symmetric(square(data.ports()), center="grand").plot(),
    "skew": lambda: jb.skew(square(data.occupational_status())).plot(),
    "map": lambda: jb.mds(square(data.eurodist())).plot(),
    "trajectories": lambda: jb.mds(ARRESTS, distance="clark").plot_trajectories(row="$x$"),
    "graph": lambda: graph().plot(r"$\bad{$"),
    "dendrograms": lambda: graph().plot_dendrograms(),
    "tour": lambda: jb.tour(WINE, frames=3).animate(CULTIVAR),
    "ridge": lambda: ridge().plot(dims=[0, 1]),
    "ridge in space": lambda: ridge().plot(dims=[0, 1, 2]),
    "ridge pairs": lambda: ridge().pairs(),
    "ridge biplot": lambda: ridge().biplot(),
    "ridge trace": lambda: ridge().plot_trace(),
}
