"""Distances, kernels and graphs, against R, SciPy, LAPACK and PCA."""

import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import scipy.sparse.linalg
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist, squareform

import jbiplot as jb
from command_line import json_of, run
from oracle import DATA, assert_same_axes, noisy, reference

ARRESTS, CITIES = jb.datasets.usarrests(), jb.datasets.eurodist()
DISTANCES = {
    "euclidean": cdist,
    "clark": lambda x, y: np.linalg.norm((x[:, None] - y) / (x[:, None] + y), axis=2),
    "sqrt-manhattan": lambda x, y: np.sqrt(cdist(x, y, "cityblock")),
    "bray-curtis": lambda x, y: cdist(x, y, "braycurtis"),
    "gower": lambda x, y: (
        cdist(x / np.ptp(y, axis=0), y / np.ptp(y, axis=0), "cityblock") / y.shape[1]
    ),
}


def centred_eigh(products):
    centre = np.eye(len(products)) - 1 / len(products)
    values, vectors = np.linalg.eigh(centre @ products @ centre)
    return values[::-1], vectors[:, :-3:-1] * np.sqrt(values[:-3:-1])


@pytest.mark.parametrize("name", ["eurodist", "ports"])
def test_r(name):
    values, distances = reference(f"mds_{name}"), getattr(jb.datasets, name)()
    fit = jb.mds(distances)
    assert_same_axes(fit.scores, values["points"])
    assert_allclose(fit.all_eigenvalues, values["eigenvalues"], atol=1e-7)
    assert_allclose(fit.explained, np.array(values["eigenvalues"][:2]) / sum(values["eigenvalues"]))
    assert_allclose(fit.gof, [values["gof_abs"], values["gof_positive"]])
    assert len(fit.negative_eigenvalues) == values["n_negative"]
    assert ("negative" in fit.summary()) == bool(values["n_negative"])
    assert_allclose(fit.project(distances.iloc[:3, ::-1]), fit.scores[:3], atol=1e-8)
    off = 1 - np.eye(len(distances))
    for kind, changed in (
        ("cailliez", lambda d, c: (d + c) ** 2),
        ("lingoes", lambda d, c: d**2 + 2 * c),
    ):
        found = jb.mds(distances, correction=kind)
        assert_allclose(found.constant, values[f"{kind}_constant"], atol=1e-6)
        every, points = centred_eigh(-changed(distances.to_numpy(), found.constant) * off / 2)
        assert_allclose(found.all_eigenvalues, every, atol=1e-5)
        assert_allclose(found.explained, every[:2] / every.sum())
        assert_same_axes(found.scores, points)
        assert_allclose(found.project(distances), found.scores, atol=1e-7)
    assert_allclose(jb.mds(np.tril(distances)).scores, fit.scores, atol=1e-7)


def test_kernlab():
    values, z = reference("kpca_usarrests"), (ARRESTS - ARRESTS.mean()) / ARRESTS.std()
    fit = jb.kernel_pca(z[:45], 4, gamma=0.2)
    assert_allclose(fit.eigenvalues, values["eigenvalues"])
    assert_same_axes(
        np.vstack([fit.scores, fit.project(z[45:])]), values["scores"] + values["new_scores"]
    )
    assert_allclose(jb.load(DATA / "format-2-map.jbiplot").project(z[45:]), fit.project(z[45:]))


@pytest.mark.parametrize(
    ("kind", "n"), [*((x, 40) for x in DISTANCES), ("clark", 700), ("gower", 700)]
)
def test_distances_from_data(kind, n):
    x = np.exp(noisy(n + 3, 4) / 5)
    distances = DISTANCES[kind](x, x[:n])
    values, points = centred_eigh(-(distances[:n] ** 2) / 2)
    fit, given = jb.mds(x[:n], distance=kind), jb.mds(distances[:n])
    for found in fit, given:
        assert_allclose([*found.eigenvalues, found.total], [*values[:2], values.sum()], rtol=1e-10)
        assert_same_axes(found.scores, points)
        assert values[-1] - 1e-9 <= found.lowest_eigenvalue <= 0
    assert_same_axes(fit.project(x), given.project(distances))
    assert_allclose(fit.project(x[:3]), fit.scores[:3], atol=1e-8)


def test_large_kernels_and_corrections():
    x = noisy(700, 4) / 3
    for options, products in [
        ({"kernel": "rbf"}, np.exp(-0.3 * cdist(x, x, "sqeuclidean"))),
        ({"kernel": "laplacian"}, np.exp(-0.3 * cdist(x, x, "cityblock"))),
        ({"kernel": "poly", "degree": 2}, (0.3 * x @ x.T + 1) ** 2),
    ]:
        values, points = centred_eigh(products)
        for fit in (
            jb.kernel_pca(x, gamma=0.3, **options),
            jb.kernel_pca(products, kernel="precomputed"),
        ):
            assert_allclose(fit.explained, values[:2] / values.sum())
            assert_same_axes(fit.scores, points)
    distances = pdist(x, "cityblock")
    constant = jb.mds(distances, correction="cailliez").constant
    lowest = [
        centred_eigh(-squareform((distances + c) ** 2) / 2)[0][-1]
        for c in (constant, 0.999 * constant)
    ]
    assert lowest[1] < -1e-3 < -1e-6 < lowest[0]


def test_a_start_from_a_sample_does_not_hide_what_the_sample_lacks():
    x = np.abs(noisy(5200, 3)) / 50
    x[1, 0] = 1e4
    d = cdist(x, x, "cityblock")
    d -= d.mean(axis=0)
    d -= d.mean(axis=1, keepdims=True)
    values = scipy.sparse.linalg.eigsh(d, 2)[0][::-1] / -2
    assert_allclose(jb.mds(x, distance="sqrt-manhattan").eigenvalues, values[::-1])


def test_gowers_distance_of_mixed_rows_with_gaps():
    iris = jb.datasets.iris()[::5].copy()
    iris.iloc[3, 0], iris.iloc[4, 4] = np.nan, None
    numbers, kinds = iris.iloc[:, :4], iris.Species.factorize()[0]
    z = ((numbers - numbers.min()) / (numbers.max() - numbers.min())).to_numpy()
    differs = np.where((kinds[:, None] < 0) | (kinds < 0), np.nan, kinds[:, None] != kinds)
    squares = np.nanmean(np.dstack([abs(z[:, None] - z), differs]), axis=2)
    fit = jb.mds(iris, distance="sqrt-gower")
    assert_same_axes(fit.scores, centred_eigh(-squares / 2)[1])
    assert_allclose(fit.project(iris.iloc[-2:, ::-1]), fit.scores[-2:], atol=1e-12)
    assert len(fit.plot_trajectories().markers) == 30


def test_with_euclidean_distance_both_kinds_of_axes_are_those_of_pca():
    fit, pca = jb.mds(ARRESTS, distance="euclidean", scale=True), jb.pca(ARRESTS, scale=True)
    assert_allclose(fit.markers("form")[0], pca.scores, atol=1e-10)
    assert_allclose(fit.loadings, pca.loadings)
    assert_allclose(fit.reconstruct(), pca.reconstruct())
    for j, curve in enumerate(fit.trajectories().values()):
        z, axis = (
            (curve.values[:, None] - ARRESTS.mean().iloc[j]) / ARRESTS.std().iloc[j],
            pca.loadings[j],
        )
        assert_allclose(curve.points, z * axis, atol=1e-10)
        assert_allclose(curve.feet[1:-1], z[1:-1] * axis / (axis @ axis), atol=1e-9)
        assert_allclose(curve.predict(fit.scores), pca.reconstruct()[:, j])


def test_circular_prediction_is_where_the_circle_cuts_the_curve():
    fit = jb.mds(ARRESTS, distance="clark")
    point = fit.scores[ARRESTS.index.get_loc("Ohio")]
    readings = fit.plot_trajectories(row="Ohio").readings
    for name, curve in fit.trajectories().items():
        foot = np.array([np.interp(readings[name], curve.values, x) for x in curve.feet.T])
        assert_allclose(np.hypot(*(foot - point / 2)), np.hypot(*point) / 2, atol=1e-3)


def test_single_precision_distances_have_no_axes_of_rounding():
    fit = jb.mds(squareform(pdist(noisy(100, 3))).astype(np.float32), 5)
    assert (fit.rank, len(fit.negative_eigenvalues)) == (3, 0)


def test_smacof():
    distances, fit = squareform(CITIES.to_numpy()), jb.mds(CITIES, method="smacof")

    def errors(x):
        return pdist(x.reshape(-1, 2)) - distances

    best = scipy.optimize.least_squares(errors, jb.mds(CITIES).scores.ravel(), ftol=1e-14)
    assert_allclose(fit.stress, np.sqrt(2 * best.cost / (distances @ distances)), rtol=1e-7)
    assert_allclose(fit.loss, np.square(errors(fit.scores)).sum(), rtol=1e-7)
    assert_allclose(fit.project(CITIES), fit.scores, atol=0.1)
    flat = np.random.default_rng(0).normal(size=(21, 2))
    assert_allclose(pdist(jb.mds(flat, distance="euclidean", method="smacof").scores), pdist(flat))


def test_graphs():
    novel = nx.les_miserables_graph()
    found, adjacency = jb.graph(novel), nx.to_scipy_sparse_array(novel, weight=None)
    assert_allclose(found.distances["shortest-path"], nx.floyd_warshall_numpy(novel, weight=None))
    laplacian = nx.laplacian_matrix(novel, weight=None).toarray()
    heat = scipy.linalg.expm(-laplacian)
    assert_allclose(
        found.distances["heat"] ** 2, np.add.outer(*[heat.diagonal()] * 2) - 2 * heat, atol=1e-12
    )
    assert_allclose(
        found.distances["laplacian"],
        squareform(pdist(np.linalg.eigh(laplacian)[1][:, :8])),
        atol=1e-10,
    )
    assert_same_axes(found.maps["laplacian"].scores, np.linalg.eigh(laplacian)[1][:, 1:3], 1e-5)
    assert jb.graph(nx.complete_graph(400), "heat").matrices.max() > 0.1
    assert_allclose(jb.graph(adjacency).matrices, found.matrices)
    assert jb.load(DATA / "format-2-graph.jbiplot").matrices[0].max() == 5
    novel.add_edge("Hugo", "Victor")
    with pytest.raises(jb.InputError, match=r"disconnected.*'Hugo', 'Victor'"):
        jb.graph(novel)


def test_the_relational_map_of_euclidean_distances_has_ordinary_prototypes():
    x = np.random.default_rng(0).uniform(size=(150, 2)) * [1.5, 1]
    found = jb.som(pdist(x), (3, 4))
    assert found.prototypes.min() >= 0
    assert_allclose(found.prototypes.sum(axis=1), 1)
    prototypes = found.prototypes @ x
    assert_allclose(found.squares, cdist(prototypes, x, "sqeuclidean"), atol=1e-12)
    assert_allclose(found.prototype_distances, cdist(prototypes, prototypes), atol=1e-7)
    assert (found.topographic_error < 0.05, found.occupancy.min() > 0) == (True, True)
    assert jb.load(DATA / "format-2-som.jbiplot").occupancy.sum() == 21


def test_bad_distances():
    for call, words in [
        (lambda: jb.mds(CITIES + np.tri(21, k=-1)), "not symmetric"),
        (lambda: jb.mds(CITIES.replace(3313, -1)), "'Athens', column 'Barcelona' is -1"),
        (lambda: jb.mds(ARRESTS.corr()), "similarities"),
        (lambda: jb.mds([[0, 1], [1]]), "unequal length"),
        (lambda: jb.mds(CITIES.replace(3313, np.inf)), "is inf"),
        (lambda: jb.mds(CITIES).plot().calibrated_axes(), "no variables"),
        (lambda: jb.mds(ARRESTS), "name a distance"),
        (lambda: jb.mds(ARRESTS - 5, distance="clark"), "negative"),
        (lambda: jb.mds(np.zeros((4, 4))), "All distances are 0"),
        (lambda: jb.kernel_pca(ARRESTS, gamma=0), "gamma"),
        (lambda: jb.bootstrap(jb.mds(CITIES)), "not available"),
    ]:
        with pytest.raises(jb.InputError, match=words):
            call()


def test_commands(tmp_path):
    path, figure = jb.datasets.path, tmp_path / "a.svg"
    found = json_of("mds", path("eurodist"), "-o", figure)
    assert_allclose(found["eigenvalues"], reference("mds_eurodist")["eigenvalues"][:2])
    assert_allclose(
        json_of("kernel-pca", path("usarrests"), "--scale")["scores"],
        jb.kernel_pca(ARRESTS, scale=True).scores,
    )
    assert np.sum(json_of("som", path("eurodist"), "--shape", 2, 3)["occupancy"]) == 21
    (edges := tmp_path / "edges.csv").write_text("from,to\na,b\nb,c\nc,d\nd,a\nd,e\n")
    assert json_of("graph", edges)["names"] == list("abcde")
    (matrix := tmp_path / "matrix.csv").write_text(",a,b,c\na,0,1,0\nb,1,0,2\nc,0,2,0\n")
    assert json_of("graph", matrix)["names"] == list("abc")
    found = json_of("ics", path("iris"), "--groups", "Species")
    assert_allclose(found["kurtoses"], reference("ics_iris")["kurtosis"])
    assert len(json_of("pursuit", path("usarrests"), "--starts", 7, "--rank", 2)["values"]) == 7


@pytest.mark.parametrize("command", ["mds", "kernel-pca"])
def test_trajectories_do_not_share_a_file_with_another_figure(command, tmp_path):
    source, figure = jb.datasets.path("usarrests"), tmp_path / "same.png"
    ended = run(command, source, "--trajectories", figure, "--scree", figure)
    assert "another output" in ended.errors
