import dataclasses
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jbiplot as jb
from oracle import DATA, noisy, reference, transformed, with_spectrum

ARRESTS = jb.datasets.usarrests()


def test_shares_are_of_the_whole_table():
    assert_allclose(jb.pca(with_spectrum(9, 4, [3, 2, 1])).explained, [9 / 14, 4 / 14])


@pytest.mark.parametrize("scaling", ["form", "covariance", "sqrt", (0.3, 0.7)])
@pytest.mark.parametrize("balance", [None, 3, "gower"])
def test_inner_products_give_the_fit(scaling, balance):
    for fit in (jb.pca(ARRESTS, 4), jb.pca(ARRESTS, 4).varimax()):
        rows, columns = fit.markers(scaling, balance=balance)
        assert_allclose(rows @ columns.T, transformed(ARRESTS), atol=1e-9)
        if balance == "gower":
            assert_allclose(np.square(rows).mean(), np.square(columns).mean())


def test_what_each_scaling_preserves():
    fit, z = jb.pca(ARRESTS, 4), transformed(ARRESTS)
    columns = fit.markers("covariance")[1]
    assert_allclose(columns @ columns.T, ARRESTS.cov())
    rows, columns = fit.markers("principal")
    assert_allclose(rows @ rows.T, z @ z.T, atol=1e-8)
    assert_allclose(columns @ columns.T, z.T @ z)
    with pytest.raises(jb.InputError, match="scaling must be"):
        fit.markers("jk")


def test_a_null_axis_is_not_blown_up():
    fit = jb.pca(with_spectrum(9, 4, [3]))
    assert not fit.markers()[0][:, 1].any()
    assert "Axis 2 is zero" in fit.summary()


@pytest.mark.parametrize(("third", "tied"), [(3.9, True), (2, False)])
def test_a_near_tie_is_reported(third, tied):
    fit = jb.pca(with_spectrum(100, 4, np.sqrt([9, 4, third, 1])))
    assert ("Axes 2 and 3 are not separated, so the plane" in fit.summary()) == tied


@pytest.mark.parametrize("normalize", [True, False])
def test_varimax_finds_the_best_angle(normalize):
    def criterion(markers):
        lengths = np.linalg.norm(markers, axis=-1, keepdims=True) if normalize else 1
        return np.square(markers / lengths).var(axis=-2).sum(axis=-1)

    fit = jb.pca(ARRESTS, scale=True)
    turned = fit.varimax(normalize)
    c, s = np.cos(angles := np.linspace(0, np.pi / 2, 20_001)), np.sin(angles)
    searched = criterion(fit.markers()[1] @ np.array([[c, -s], [s, c]]).T).max()
    assert searched <= criterion(turned.markers()[1]) < searched + 1e-7
    assert_allclose(turned.eigenvalues, turned.scores.var(axis=0, ddof=1))
    assert_allclose(turned.explained.sum(), fit.explained.sum())
    assert_allclose(turned.reconstruct(), fit.reconstruct())
    assert_allclose(turned.project(ARRESTS), turned.scores, atol=1e-12)


def test_varimax_recovers_simple_structure_in_a_stack():
    factors = np.stack([with_spectrum(30, 3, [1, 1, 1], seed) for seed in range(3)])
    simple = np.kron(np.diag([3.0, 2, 1]), [[1], [0.5]])
    fits = jb.pca(factors @ simple.T, 3)
    mixed = fits.align(jb.pca(noisy(30, 6), 3))
    assert_allclose(mixed.varimax().markers((0, 1))[1], [simple] * 3, atol=1e-9)


def test_procrustes_alignment_matches_scipy_and_names():
    from scipy.linalg import orthogonal_procrustes

    fit, target = jb.pca(ARRESTS[:25], scale=True), jb.pca(ARRESTS[25:], scale=True)
    turn = orthogonal_procrustes(fit.markers()[1], target.markers()[1])[0]
    backwards = jb.pca(ARRESTS.iloc[25:, ::-1], scale=True)
    assert_allclose(fit.align(backwards).scores, fit.scores @ turn, atol=1e-10)
    assert_allclose(fit.align(fit.varimax(), on="rows").loadings, fit.varimax().loadings)
    with pytest.raises(jb.InputError, match="ranks"):
        fit.align(jb.pca(ARRESTS, 3))


def test_results_are_frozen_and_can_be_sent_to_other_processes():
    fit = jb.pca(ARRESTS)
    with pytest.raises(ValueError, match="read-only"):
        fit.scores[0] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.notes = ()
    assert_allclose(pickle.loads(pickle.dumps(fit)).scores, fit.scores)


def test_frames_and_views():
    fit = jb.pca(ARRESTS.rename(columns={"Rape": "<b>x</b>"}), scale=True)
    assert fit.to_frame().loc["Alaska", "PC2"] == fit.scores[1, 1]
    assert fit.to_frame("axes").cumulative.iloc[-1] == pytest.approx(0.867501682922334)
    assert repr(fit) == "<Biplot: PCA of 50 rows x 4 columns, rank 2, 86.8% explained>"
    assert "&lt;b&gt;x" in fit._repr_html_()
    assert "<b>x" not in fit._repr_html_()


def test_a_change_to_the_data_is_noticed():
    x = noisy(40, 5)
    fit = jb.pca(x)
    assert np.shares_memory(fit.check_data().cells, x)
    x[[3, 7]] = x[[7, 3]]
    with pytest.raises(jb.InputError, match="row 3 differs"):
        fit.check_data()


def rich_fit():
    weights = np.arange(1, 51)
    fit = jb.pca(ARRESTS, 3, "both", True, row_weights=weights, supplementary_rows=["Ohio"])
    return fit.supplement(columns=ARRESTS.Rape.rename("ü")).varimax()


@pytest.mark.parametrize("make", [rich_fit, lambda: jb.pca(noisy(7, 12, 5), 3)])
def test_saving_keeps_everything_but_the_data(make, tmp_path):
    fit = make()
    fit.save(tmp_path / "fit")
    loaded = jb.load(tmp_path / "fit")
    assert loaded.to_dict() == fit.to_dict()
    assert loaded.summary() == fit.summary()
    assert np.array_equal(loaded.reconstruct(), fit.reconstruct())
    assert loaded.check_data(fit.source.table).shape == fit.source.table.shape
    with pytest.raises(jb.InputError, match="holds no data"):
        loaded.check_data()


def test_format_version_1_opens():
    fit = jb.load(DATA / "format-1.jbiplot")
    assert_allclose(fit.reconstruct(), reference("pca_usarrests_scaled")["fitted_rank2"])
    assert_allclose(fit.project(ARRESTS), fit.scores, atol=1e-12)
    assert fit.supplementary_rows.names == ("Alabama",)
    assert "varimax" in fit.summary()


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "fit"
    path.write_text("old")

    def fail(file, **arrays):
        file.write(b"half")
        raise OSError("disk full")

    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="disk full"):
        jb.pca(ARRESTS).save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("fit", "old")]


def test_foreign_damaged_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "fit.npz"
    whole = (DATA / "format-1.jbiplot").read_bytes()
    for content in (b"", whole[: len(whole) // 2], pickle.dumps([1])):
        path.write_bytes(content)
        with pytest.raises(jb.InputError, match="not a saved jbiplot result"):
            jb.load(path)
    header = json.dumps({"format": "jbiplot", "version": 99}).encode()
    np.savez(path, header=np.frombuffer(header, np.uint8))
    with pytest.raises(jb.InputError, match="format version 99"):
        jb.load(path)


def test_varimax_ignores_a_constant_column():
    expected = jb.pca(ARRESTS, scale=True).varimax().explained
    for data in (ARRESTS.assign(flat=5.0), [ARRESTS.assign(flat=5.0)]):
        with pytest.warns(jb.DataWarning):
            assert_allclose(np.ravel(jb.pca(data, scale=True).varimax().explained), expected)
