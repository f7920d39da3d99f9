"""Symmetric, skew and Hermitian displays against R, LAPACK and Saito's identities."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import jbiplot as jb
from oracle import DATA, assert_same_axes, reference

PORTS, STATUS = jb.datasets.ports(), jb.datasets.occupational_status()
MATRICES = st.sampled_from([3, 6]).flatmap(
    lambda n: arrays(float, (n, n), elements=st.integers(-9, 9))
)


def by_size(values):
    return values[np.argsort(-abs(values), kind="stable")]


def test_ports():
    values, found = reference("cox_gabriel_ports"), jb.symmetric(PORTS, center="grand")
    assert_same_axes(found.markers, values["markers"])
    assert_allclose(found.gof, values["rank2_gof"])
    assert_allclose(found.reconstruct(), values["mean"] - found.markers @ found.markers.T)
    assert "Imaginary axes" in found.plot().labels.caption.get_text()
    every = jb.symmetric(PORTS, 9, "grand")
    assert_allclose(every.eigenvalues, values["eigenvalues"])
    assert "x₁x₂ − y₁y₂" in every.plot(dims=[2, 0]).labels.caption.get_text()
    for center in False, "both":
        assert_allclose(jb.symmetric(PORTS, 8, center).reconstruct(), PORTS, atol=1e-9)
    triangle = PORTS.where(np.tri(8, dtype=bool))
    assert_allclose(jb.symmetric(triangle, center="grand").markers, found.markers)
    assert_allclose(jb.load(DATA / "format-2-symmetric.jbiplot").markers, found.markers)


def test_occupational_status():
    values, skew = reference("asymmetric_occupational_status"), jb.skew(STATUS)
    assert_allclose(skew.singular_values, values["skew_singular_values"])
    assert_allclose(skew.explained, values["skew_plane_proportion"])
    assert_allclose(
        [skew.symmetric_squares, skew.skew_squares], [values["symmetric_ss"], values["skew_ss"]]
    )
    x, y = skew.markers().T
    assert_allclose(np.outer(x, y) - np.outer(y, x), values["skew_plane1_fitted"], atol=1e-11)
    assert_allclose(skew.distances(), values["skew_plane1_distances"])
    assert_allclose(jb.skew(STATUS.mask(np.eye(8, dtype=bool))).markers(), skew.markers())
    found = jb.hermitian(STATUS)
    assert_allclose(found.eigenvalues, values["hermitian_eigenvalues"])
    assert_allclose(found.distances(), values["hermitian_plane1_distances"])
    for name, own in ("skew", skew), ("hermitian", found):
        assert_allclose(
            jb.load(DATA / f"format-2-{name}.jbiplot").markers(), own.markers(), atol=1e-12
        )


@settings(max_examples=25)
@given(MATRICES)
def test_saitos_identities(o):
    o[0, 1] = o[1, 0] + 1
    skew, hermitian = jb.skew(o), jb.hermitian(o)
    c = np.square(o[:, :, None] - o[:, None] + o.T[:, None] - o.T[:, :, None]).sum(axis=0) / 4
    assert_allclose(skew.saito(), c, atol=1e-9)
    assert_allclose(
        hermitian.saito(), np.add.outer(o.diagonal(), o.diagonal()) - o - o.T, atol=1e-9
    )
    assert_allclose(skew.reconstruct(), skew.skew_part, atol=1e-10)
    assert_allclose(hermitian.reconstruct(), o, atol=1e-10)
    planes = [hermitian.markers(i) @ [1, 1j] for i in range(len(hermitian.eigenvalues))]
    assert_allclose(sum(np.outer(z.conj(), z).imag for z in planes), skew.skew_part, atol=1e-10)


@pytest.mark.parametrize("values", [[5, -5, 5, 1], [3, -3, 0, 0], [-9, 1e-5, -1e-6, 0]])
@pytest.mark.parametrize("rank", [1, 2])
def test_eigenvalues_of_one_size_and_opposite_signs(values, rank):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(8, 4)))[0]
    s = basis * values @ basis.T
    found = jb.symmetric(s, rank)
    assert_allclose(abs(found.eigenvalues), abs(np.array(values[:rank])))
    assert_allclose(s @ found.vectors, found.vectors * found.eigenvalues, atol=1e-11)


def test_large_matrices():
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(2, 700, 3))
    o = np.asfortranarray(left * [1, -0.6, 0.3] @ (left + right).T + rng.normal(size=(700, 700)))
    s, a = (o + o.T) / 2, (o - o.T) / 2
    assert_allclose(jb.symmetric(s).eigenvalues, by_size(np.linalg.eigvalsh(s))[:2], rtol=1e-11)
    assert_allclose(
        jb.skew(o, 2).singular_values, np.linalg.svd(a, compute_uv=False)[:4:2], rtol=1e-11
    )
    for cells in o, o.copy():
        found = jb.hermitian(cells, 2)
        assert_allclose(found.eigenvalues, by_size(np.linalg.eigvalsh(s + 1j * a))[:2], rtol=1e-11)
        assert_allclose((s + 1j * a) @ found.vectors, found.vectors * found.eigenvalues, atol=1e-7)


@pytest.mark.parametrize(
    "leading", [(9, 9, 9), (9, -9, 4), (9, 4, 4), (9, 9 - 1e-7, 4), (1e6, 3, 2.9), (1.3, 1.2, 1.1)]
)
def test_a_search_that_narrows_misses_no_repeated_eigenvalue(leading):
    rng = np.random.default_rng(0)
    axes, values = np.linalg.qr(rng.standard_normal((400, 400)))[0], rng.uniform(-1, 1, 400)
    values[:3] = leading
    matrix = axes * values @ axes.T
    found = jb.symmetric((matrix + matrix.T) / 2)
    assert_allclose(np.sort(found.eigenvalues), np.sort(leading[:2]), rtol=1e-9)
    assert_allclose(found.following, leading[2], rtol=1e-3)
    errors = matrix @ found.vectors - found.vectors * found.eigenvalues
    assert abs(errors).max() < 1e-10 * leading[0]


@pytest.mark.parametrize("n", [300, 1000])
def test_a_flood_of_equal_eigenvalues_hides_no_larger_one(n):
    complete = 1 - np.eye(n)
    assert_allclose(jb.symmetric(complete).eigenvalues, [n - 1, -1])
    assert_allclose(jb.symmetric(complete, 1).eigenvalues, [n - 1])
    assert_allclose(jb.hermitian(complete, 1).eigenvalues, [n - 1])
    for count in range(1, 9):
        axes = np.linalg.qr(np.random.default_rng(count).standard_normal((n, count)))[0]
        matrix = np.eye(n) - axes * np.linspace(2.1, 0.5, count) @ axes.T
        assert_allclose(jb.symmetric((matrix + matrix.T) / 2).eigenvalues, [-1.1, 1])


@pytest.mark.parametrize("unit", [1e-120, 1e-44, 1e37, 1e135])
def test_float32_eigenvalues_may_lie_beyond_its_range(unit):
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((300, 300)) + 1
    matrix += matrix.T
    found = jb.symmetric(unit * matrix, 1, dtype="float32").eigenvalues
    assert_allclose(found / unit, np.linalg.eigvalsh(matrix)[-1:], rtol=1e-5)


def test_bad_matrices():
    with pytest.warns(jb.DataWarning, match="another order"):
        assert_allclose(jb.skew(STATUS.iloc[:, ::-1]).markers(), jb.skew(STATUS).markers())
    large = np.add.outer(np.arange(2100.0), np.arange(2100))
    large[5, 1900] += 1
    for call, words in [
        (lambda: jb.symmetric(STATUS), "not symmetric: the cell at row '[1-8]', column"),
        (lambda: jb.symmetric(large), "row 5, column 1900"),
        (lambda: jb.skew(STATUS.iloc[1:]), "square"),
        (lambda: jb.skew(PORTS), "no skew part"),
        (lambda: jb.skew(STATUS.replace(19, np.nan)), "row '1', column '2' is missing"),
        (
            lambda: jb.hermitian(STATUS.mask(np.eye(8, dtype=bool))),
            "row '1', column '1' is missing",
        ),
        (lambda: jb.symmetric(PORTS.rename({"PA": "Lima"})), "rows have 'Lima' .* columns 'PA'"),
    ]:
        with pytest.raises(jb.InputError, match=words):
            call()
