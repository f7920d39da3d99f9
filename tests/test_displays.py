"""Calibrated axes, regions and the other layers, read back from what is drawn."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import gaussian_kde

import jbiplot as jb
from oracle import assert_same_axes, reference

ARRESTS, IRIS, FARMS = jb.datasets.usarrests(), jb.datasets.iris(), jb.datasets.farms()
SMOKE, POTS, BARLEY = jb.datasets.smoke(), jb.datasets.pottery(), jb.datasets.barley()


def read_off(display, logs=False):
    """As a reader would: between the first and last drawn ticks of each axis, by their labels."""
    segments, columns = iter(display.artists["axes"].get_segments()), []
    for axis in display.axes.values():
        next(segments)
        ticks = np.array([next(segments)[0] for _ in axis.labels])
        values = [float(x.replace("−", "-").replace(",", "")) for x in axis.labels]
        low, high = np.log([values[0], values[-1]]) if logs else (values[0], values[-1])
        points = np.vstack([x.get_offsets() for x in display.artists["points"][:1]])
        along = ticks[-1] - ticks[0]
        columns.append(low + (high - low) * ((points - ticks[0]) @ along) / (along @ along))
    return np.exp(columns).T if logs else np.transpose(columns)


@pytest.mark.parametrize(
    ("options", "shift"),
    [
        ({}, None),
        ({"scaling": "form", "rotate": 30, "reflect": "x"}, "auto"),
        ({"scaling": "principal", "rotate": "Rape"}, {"Murder": 1.5}),
    ],
)
@pytest.mark.parametrize("rotated", [False, True])
def test_values_read_off_the_axes_are_the_fit(options, shift, rotated):
    fit = jb.pca(ARRESTS, scale=True)
    fit = fit.varimax() if rotated else fit
    assert_allclose(
        read_off(fit.plot(**options).calibrated_axes(shift=shift)), fit.reconstruct(), atol=1e-9
    )


def test_every_method_reads_in_its_own_units():
    one = np.zeros(150)
    for fit, groups in [
        (jb.cva(IRIS, "Species"), one),
        (jb.pca(ARRESTS, 1), None),
        (jb.rda(ARRESTS.iloc[:, :2], ARRESTS.iloc[:, 2:]), None),
        (jb.factor_analysis(jb.datasets.wine().iloc[:, 1:]), None),
    ]:
        assert_allclose(read_off(fit.plot(groups=groups).calibrated_axes()), fit.reconstruct())
    fit = jb.ca(SMOKE)
    assert_allclose(
        read_off(fit.plot().calibrated_axes()) * SMOKE.sum(axis=1).to_numpy()[:, None],
        fit.reconstruct(),
    )
    fit = jb.log_ratio(POTS.iloc[:, 1:])
    means = np.exp(np.log(POTS.iloc[:, 1:]).mean(axis=1)).to_numpy()[:, None]
    assert_allclose(read_off(fit.plot().calibrated_axes(), True) * means, fit.reconstruct())
    fit = jb.pca(np.log10(ARRESTS))
    assert_allclose(
        read_off(fit.plot().calibrated_axes(log=True, base=10), True), 10 ** fit.reconstruct()
    )


def test_ticks_are_round_and_one_unit_lies_where_biplotez_puts_it():
    display = jb.pca(IRIS.iloc[:, :4]).plot(scaling="form", balance=1).calibrated_axes()
    units = np.array([x.at(x.level + 1) for x in display.axes.values()])
    assert_same_axes(units, reference("pca_iris_biplotez")["unscaled"]["rank2"]["axis_one_unit"])
    for axis in display.axes.values():
        steps = np.diff(axis.values)
        assert_allclose(steps, steps[0])
        assert f"{steps[0]:.3e}"[:5] in ("1.000", "2.000", "5.000")


def test_interpolation_adds_up_to_the_point():
    for fit, data in (jb.pca(ARRESTS, scale=True), ARRESTS), (jb.cva(IRIS, "Species"), IRIS):
        display = fit.plot(rotate=10).calibrated_axes(kind="interpolation")
        total = sum(axis.at(data[name].to_numpy()) for name, axis in display.axes.items())
        assert_allclose(total, display.row_markers, atol=1e-12)


def test_shifted_axes_clear_the_points_and_poor_ones_are_hidden():
    fit = jb.pca(ARRESTS, scale=True)
    display = fit.plot().calibrated_axes(shift="auto", predictivity=True, at_least=0.8)
    assert list(display.axes) == ["Murder", "Assault", "UrbanPop"]
    for axis in display.axes.values():
        assert (display.row_markers @ axis.normal / axis.shift < 1).all()
    assert f"Murder ({fit.quality.axis_predictivity[0]:.2f})" in [
        x.get_text() for x in display.artists["labels"]
    ]
    assert "No axis for 'Rape'" in display.artists["caption"].get_text()


def test_projection_lines_and_a_target():
    fit = jb.pca(ARRESTS, scale=True)
    display = fit.plot().calibrated_axes(shift="auto").projections("Ohio")
    assert_allclose(
        list(display.readings.values()), fit.reconstruct()[ARRESTS.index.get_loc("Ohio")]
    )
    for (point, foot), axis in zip(
        display.artists["projections"][0].get_segments(), display.axes.values(), strict=True
    ):
        assert_allclose(
            [(point - foot) @ axis.direction, foot @ axis.normal], [0, axis.shift], atol=1e-12
        )
    display.target(ARRESTS.loc["Utah"].to_dict())
    assert_allclose(display.artists["points"][-1].get_offsets()[0], display.row_markers[43])


def test_readings_and_names_cover_no_tick_label():
    display = jb.pca(ARRESTS, scale=True).plot().calibrated_axes(shift="auto").projections("Ohio")
    display.figure.canvas.draw()
    ticks = [text.get_window_extent() for text in display.artists["tick_labels"]]
    shown = [text for text in display.artists["labels"] if text.get_visible()]
    assert len(shown) > 50
    assert not any(text.get_window_extent().count_overlaps(ticks) for text in shown)


def test_a_category_without_a_region_in_view_is_named():
    fit = jb.mca(FARMS)
    caption = fit.plot().prediction_regions("Manag").artists["caption"]
    assert set(FARMS.Manag) - set(fit.predicted().Manag) == {"BF"}
    assert "Never predicted: 'BF'." in caption.paragraphs[1]


def test_ordered_categories_are_ticks():
    sizes = pd.cut(IRIS["Petal.Length"], 3, labels=["small", "medium", "big"])
    display = jb.nonlinear_pca(IRIS.iloc[:, :2].assign(size=sizes)).plot().calibrated_axes()
    axis = display.axes["size"]
    assert axis.labels == ["small", "medium", "big"]
    assert (np.diff(axis.ticks @ axis.direction) > 0).all()


@pytest.mark.parametrize("make", [jb.mca, lambda x: jb.mca(x, metric="emc"), jb.nonlinear_pca])
def test_each_row_lies_in_the_region_of_its_predicted_category(make):
    fit = make(FARMS)
    display = fit.plot(rotate=20).prediction_regions("Manag")
    for point, label in zip(display.row_markers, fit.predicted().Manag, strict=True):
        assert Path(display.artists["prediction_regions"][label].get_xy()).contains_point(point)
    assert (
        display.accuracy == fit.accuracy()["Manag"] == (fit.predicted().Manag == FARMS.Manag).mean()
    )


def test_class_regions_are_of_the_nearest_mean_and_circles_are_round():
    fit = jb.cva(POTS, "Site", 3)
    display = fit.plot(scaling="form", balance=1).prediction_regions().confidence_circles()
    points = np.random.default_rng(0).uniform(-9, 9, (200, 2))
    nearest = cdist(points, fit.class_means[:, :2]).argmin(axis=1)
    for i, region in enumerate(display.artists["prediction_regions"].values()):
        assert np.array_equal(Path(region.get_xy()).contains_points(points), nearest == i)
        radii = cdist(display.artists["regions"][i].get_xy(), fit.class_means[[i], :2])
        assert_allclose(radii, np.sqrt(5.991465 / fit.classes.sizes[i]), rtol=1e-6)


def test_hulls_and_bags_hold_their_share():
    display = jb.pca(IRIS.iloc[:, :4]).plot(groups=IRIS.Species).hulls().bags(0.5)
    for i, patch in enumerate(display.artists["hulls"]):
        inside = Path(patch.get_xy()).contains_points(
            display.row_markers[50 * (i % 3) :][:50], radius=1e-9
        )
        assert inside.all() if i < 3 else 0.5 <= inside.mean() < 0.6


def test_areas_give_the_interactions():
    fit = jb.biadditive(BARLEY)
    display = fit.plot(area=True).areas("Morris", slice(None))
    areas = [np.linalg.det(x.get_xy()[1:3]) for x in display.artists["triangles"]]
    assert_allclose(areas, fit.scores @ fit.loadings[3])


def test_the_adequacy_circle():
    fit = jb.pca(ARRESTS, scale=True)
    for scaling, measure in ("form", fit.quality.adequacy), (None, fit.quality.axis_predictivity):
        display = fit.plot(scaling=scaling).adequacy_circle()
        radius = np.hypot(*display.artists["circle"].get_xy()[0])
        assert_allclose(np.square(display.column_markers / radius).sum(axis=1), measure)
    with pytest.raises(jb.InputError, match="scaling='form'"):
        jb.pca(ARRESTS).plot().adequacy_circle()


def test_maps_are_drawn_without_a_factor_and_turn_with_their_regions():
    boot = jb.bootstrap(fit := jb.ca(SMOKE), 50)
    display = boot.plot(rotate=90)
    assert_allclose(
        np.vstack([display.row_markers, display.column_markers]),
        np.vstack(fit.markers()) @ [[0, 1], [-1, 0]],
        atol=1e-15,
    )
    centres = [
        (x.get_xy().max(axis=0) + x.get_xy().min(axis=0)) / 2 for x in display.artists["regions"]
    ]
    assert_allclose(centres, np.vstack([display.column_markers, display.row_markers]), atol=1e-3)


def test_a_bimodel_keeps_inner_products(tmp_path):
    fit = jb.pca(ARRESTS.rename(columns={"Rape": "$x_{$"}), 3)
    display = fit.plot(dims=(0, 1, 2)).save(tmp_path / "a.png")
    assert_allclose(display.row_markers @ display.column_markers.T, fit.scores @ fit.loadings.T)
    spans = np.ptp([display.ax.get_xlim(), display.ax.get_ylim(), display.ax.get_zlim()], axis=1)
    assert_allclose(display.ax.get_box_aspect() / spans, display.ax.get_box_aspect()[0] / spans[0])


def test_densities_are_those_of_a_gaussian_kernel():
    display = jb.pca(IRIS.iloc[:, :4], 1).plot(groups=IRIS.Species).densities()
    curves = [patch.get_xy()[1:-2] for patch in display.artists["hulls"]]
    expected = [
        gaussian_kde(x, len(x) ** -0.2)(curve[:, 0])
        for x, curve in zip(np.split(display.row_markers[:, 0], 3), curves, strict=True)
    ]
    found, expected = np.vstack(curves)[:, 1], np.concatenate(expected)
    assert_allclose(found / found.max(), expected / expected.max(), atol=0.03)
