"""Figures are checked through their artists, not their pixels."""

import itertools

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import jbiplot as jb
from oracle import noisy, with_spectrum

IRIS, ARRESTS = jb.datasets.iris(), jb.datasets.usarrests()
FLOWERS = IRIS.iloc[:, :4]


def small_axes(cm=5):
    figure = Figure((4, 4))
    FigureCanvasAgg(figure)
    return figure.add_axes((0.2, 0.3, cm / 2.54 / 4, cm / 2.54 / 4))


def caption(display):
    return " ".join(display.artists["caption"].get_text().split())


def legend(display):
    return [" ".join(text.get_text().split()) for text in display.artists["legend"].get_texts()]


def label_boxes(display):
    """The visible labels' boxes, after checking that they are apart and inside the axes."""
    display.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in display.artists["labels"] if text.get_visible()]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(display.ax.bbox.contains(*corner) for box in boxes for corner in box.get_points())
    return np.array([box.extents for box in boxes])


@pytest.mark.parametrize("scaling", ["form", "covariance", "sqrt"])
def test_drawn_markers_give_the_fit_at_equal_aspect(scaling):
    fit = jb.pca(with_spectrum(30, 4, [10, 1, 0.1]))
    display = fit.plot(scaling=scaling, ellipses=0.999)
    display.figure.canvas.draw()
    points, arrows = display.artists["points"][0].get_offsets(), display.artists["arrows"]
    tips = np.column_stack([arrows.U, arrows.V])
    assert_allclose(np.asarray(points) @ tips.T, fit.scores @ fit.loadings.T, atol=1e-12)
    assert_allclose(points, fit.markers(scaling)[0] * display.factor)
    assert f"Points × {display.factor:g}, arrows ÷ {display.factor:g}" in caption(display)
    assert "\n" not in display.artists["caption"].get_text()
    units = np.diff(display.ax.transData.transform([[0, 0], [1, 1]]), axis=0)[0]
    assert units[0] == pytest.approx(units[1])
    everything = np.concatenate([points, tips, display.artists["ellipses"][0].get_xy()])
    assert all(display.ax.viewLim.contains(*xy) for xy in everything)


def test_crowded_labels_are_apart_repeatable_and_placed_again_on_resize():
    x = noisy(40, 2) @ np.random.default_rng(0).uniform(0.9, 1, (2, 8))
    x[:, 1] = x[:, 0]
    fit = jb.pca(pd.DataFrame(x).add_prefix("variable "))
    first, second = fit.plot(small_axes()), fit.plot(small_axes())
    assert len(label_boxes(first)) == 8
    assert np.array_equal(label_boxes(first), label_boxes(second))
    first.figure.set_size_inches(9, 9)
    assert len(label_boxes(first)) == 8


def test_omitted_labels_are_counted():
    display = jb.pca(ARRESTS, scale=True).plot(small_axes(4))
    omitted = 54 - len(label_boxes(display))
    assert omitted > 1
    assert display.artists["omitted"].get_text() == f"{omitted} labels omitted"
    display.figure.set_size_inches(14, 14)
    assert len(label_boxes(display)) == 54
    assert not display.artists["omitted"].get_visible()


def test_many_columns_show_the_best_represented():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((30, 5000))
    x[:, -25:] += 30 * rng.standard_normal((30, 1))
    display = jb.pca(x).plot()
    assert {text.get_text() for text in display.artists["labels"]} == {
        f"x{j}" for j in range(4975, 5000)
    }
    assert "25 of 5,000" in caption(display)


def test_other_dimensions():
    fit = jb.pca(FLOWERS, 3)
    display = fit.plot(dims=(0, 2), groups=IRIS.Species, ellipses=0.68)
    assert display.ax.get_ylabel() == "PC3 (1.7%)"
    setosa = display.factor * fit.markers()[0][:50, [0, 2]]
    assert_allclose(display.artists["ellipses"][0].get_xy()[:-1].mean(axis=0), setosa.mean(axis=0))
    with pytest.raises(jb.InputError, match="from 0 to 2"):
        fit.plot(dims=(0, 3))


@pytest.mark.parametrize("n", [10, 1000])
def test_ellipse_sizes_and_names(n):
    display = jb.pca(noisy(n, 4)).plot(ellipses=0.9).ellipses(0.95, kind="confidence")
    points = display.row_markers
    hotelling = 2 * (n - 1) / (n - 2) * stats.f.ppf(0.95, 2, n - 2) / n
    for patch, expected in zip(
        display.artists["ellipses"], [stats.chi2.ppf(0.9, 2), hotelling], strict=True
    ):
        offsets = patch.get_xy() - points.mean(axis=0)
        assert_allclose((offsets @ np.linalg.inv(np.cov(points.T)) * offsets).sum(axis=1), expected)
    assert legend(display) == ["90% data ellipse", "95% confidence ellipse of the mean"]


def test_groups_too_small_for_an_ellipse_are_named():
    with pytest.warns(jb.DataWarning, match="No ellipse for 'b', 'c'"):
        display = jb.pca(noisy(8, 4)).plot(groups=list("aaaaabbc"), ellipses=0.68)
    assert len(display.artists["ellipses"]) == 1
    assert "No ellipse for 'b', 'c'" in caption(display)


def test_groups_follow_their_index():
    fit = jb.pca(FLOWERS[1:])
    display = fit.plot(groups=IRIS.Species.sample(frac=1, random_state=0))
    assert_allclose(display.artists["points"][0].get_offsets(), display.row_markers[:49])
    with pytest.raises(jb.InputError, match="149 rows"):
        fit.plot(groups=IRIS.Species.to_numpy())
    with pytest.raises(jb.InputError, match="lacks row 149"):
        fit.plot(groups=IRIS.Species[1:].reset_index(drop=True))


def test_missing_and_near_unique_groups():
    fit = jb.pca(noisy(12, 4))
    assert legend(fit.plot(groups=[2.0, np.nan, 10.0] * 4)) == ["2", "10", "(missing)"]
    with pytest.warns(jb.DataWarning, match="'id' has 12 levels"):
        fit.plot(groups=pd.Series(range(12), name="id"))


def test_the_figure_says_when_its_plane_is_not_determined():
    fit = jb.pca(with_spectrum(100, 4, np.sqrt([9, 4, 3.9, 1])), 3)
    assert "Axes 2 and 3 are not separated" in caption(fit.plot())
    assert "not separated" not in caption(fit.plot(dims=(1, 2)))


def test_users_text_stays_text_and_settings_stay_as_they_were(tmp_path):
    before = dict(matplotlib.rcParams)
    frame = FLOWERS.set_axis([r"$\bad{$", "a<b", "c", "d"], axis=1)
    display = jb.pca(frame).plot(groups=pd.Series(["_x", "$y$"] * 75, name="$g^$"))
    svg = display.save(tmp_path / "f.svg") and (tmp_path / "f.svg").read_text()
    assert all(f">{text}<" in svg for text in [r"$\bad{$", "a&lt;b", "_x", "$y$", "$g^$"])
    assert dict(matplotlib.rcParams) == before
    with pytest.raises(jb.InputError, match="format"):
        display.save(tmp_path / "figure")


def test_nothing_falls_off_the_page():
    extra = ARRESTS.Rape.rename("rate")
    fit = jb.pca(ARRESTS * 1e3, supplementary_rows=[0]).supplement(columns=extra)
    own = fit.plot(scaling="form", groups=["a long group name", "b"] * 24 + ["b"], ellipses=0.68)
    own.ax.set_title("Title")
    users = fit.plot(Figure().add_subplot())
    for display in (own, users):
        FigureCanvasAgg(display.figure).draw()
        parts = display.artists["caption"], display.artists["legend"], display.ax.yaxis.label
        for artist in (*parts, display.ax.title):
            assert all(
                display.figure.bbox.contains(*xy) for xy in artist.get_window_extent().corners()
            )


def test_a_million_rows_make_a_small_density_image(tmp_path):
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 2, 10**6)
    display = jb.pca(rng.standard_normal((10**6, 4)) + 9 * groups[:, None]).plot(groups=groups)
    pixels = np.asarray(display.artists["density"].get_array())
    left, right = (half[half[..., 3] > 0, :3] for half in np.array_split(pixels, 2, axis=1))
    assert (left == [0x00, 0x72, 0xB2]).all()
    assert (right == [0xE6, 0x9F, 0x00]).all()
    display.save(tmp_path / "million.pdf")
    assert (tmp_path / "million.pdf").stat().st_size < 10**6


def test_one_axis():
    display = jb.pca(FLOWERS, 1).plot()
    assert not display.row_markers[:, 1].any()
    assert len(label_boxes(display)) == 4


def test_scree_reaches_past_the_fitted_rank(tmp_path):
    fit = jb.pca(with_spectrum(30, 4, [4, 3, 2, 1]))
    assert_allclose([bar.get_height() for bar in fit.scree().bars], np.array([16, 9, 4, 1]) / 30)
    fit.save(tmp_path / "fit")
    assert_allclose(jb.load(tmp_path / "fit").scree().explained, np.array([16, 9, 4]) / 30)


def test_small_multiples_share_their_limits():
    display = jb.pca(noisy(20, 12, 5)).plot(members=[3, 9, 19], groups=list("ab") * 6, ellipses=0.5)
    display.figure.canvas.draw()
    assert [ax.get_title()[:8].strip() for ax in display.ax] == ["Table 3", "Table 9", "Table 19"]
    assert len({(*ax.get_xlim(), *ax.get_ylim()) for ax in display.ax}) == 1
    assert "3 of 20 tables" in display.figure.get_supxlabel()


def test_shared_axes_go_on_holding_the_earlier_plot():
    left, right = Figure().subplots(1, 2, sharex=True, sharey=True)
    first = jb.pca(ARRESTS).plot(left)
    jb.pca(FLOWERS, scale=True).plot(right)
    assert all(left.viewLim.contains(*xy) for xy in first.row_markers)


def test_captions_stay_clear_of_other_axes():
    figure = Figure()
    FigureCanvasAgg(figure)
    displays = [jb.pca(FLOWERS).plot(ax) for ax in figure.subplots(3, 1)]
    figure.canvas.draw()
    for display, other in itertools.permutations(displays, 2):
        assert not display.artists["caption"].get_window_extent().overlaps(other.ax.bbox)


def test_groups_may_include_the_supplementary_rows():
    display = jb.pca(FLOWERS, supplementary_rows=[0, 1]).plot(groups=IRIS.Species.to_numpy())
    assert [len(points.get_offsets()) for points in display.artists["points"]] == [48, 50, 50, 2]
