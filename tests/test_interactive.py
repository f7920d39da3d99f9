"""Pages, as plotly figures and in headless Chromium with the network off."""

import base64
import importlib.util
import io
import json
import re
import shutil
from importlib import resources

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.stats import chi2

import jbiplot as jb
from jbiplot.plot.interactive import rows as page_rows

WINE = jb.datasets.wine()
CULTIVAR = WINE.pop("cultivar")
WINE.index = CULTIVAR.index = [f"wine {i}" for i in range(len(WINE))]
ARRESTS = jb.datasets.usarrests()
ODD = ["<b>bold</b>", "</script><!--", "$x$ &amp; $y$", "%{x} \"q\" 'é' Ж", "<img src=a.png>"]
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    # WebGL without a graphics card.
    "--enable-unsafe-swiftshader",
]


@pytest.fixture(scope="module")
def wine():
    return jb.pca(WINE, 3, scale=True)


@pytest.fixture(scope="module")
def crowd():
    rng = np.random.default_rng(0)
    groups = np.arange(100_000) % 3
    cells = rng.normal(size=(100_000, 13)) * np.linspace(2, 1, 13)
    cells[:, 0] += 6 * groups
    cells[77, 1] = 14
    return jb.pca(cells, 3, scale=False), groups


def rows_of(figure):
    return [trace for trace in figure.data if trace.meta and "kind" in trace.meta]


def points_of(trace):
    return np.array([trace[axis] for axis in "xyz" if axis in trace], float).T


def contents_of(page):
    def unpacked(value):
        if "bdata" not in value:
            return value
        return np.frombuffer(base64.b64decode(value["bdata"]), value["dtype"])

    text = re.search(r'id="contents">(.*?)</script>', page.to_html())[1]
    return json.loads(text, object_hook=unpacked)


def test_the_figure_has_the_geometry_of_the_still_one(wine):
    display = wine.plot(dims=(2, 0), groups=CULTIVAR, ellipses=0.68, rotate=30).hulls()
    display.ax.set_title("Wines")
    figure = display.interactive().figure
    for label, trace in zip([1, 2, 3], rows_of(figure), strict=True):
        assert_allclose(points_of(trace), display.row_markers[label == CULTIVAR], atol=1e-12)
        assert list(trace.hovertext) == list(WINE.index[label == CULTIVAR])
    outlines = [points_of(trace) for trace in figure.data if trace.fill]
    for patch in display.artists["ellipses"] + display.artists["hulls"]:
        assert any(np.array_equal(patch.get_xy(), outline) for outline in outlines)
    (heads,) = (trace for trace in figure.data if trace.marker.symbol == "arrow")
    assert_allclose(points_of(heads), display.column_markers)
    assert (figure.layout.yaxis.scaleanchor, figure.layout.yaxis.scaleratio) == ("x", 1)
    assert figure.layout.xaxis.title.text == display.ax.get_xlabel()
    assert figure.layout.title.text == "Wines"
    assert f"÷ {display.factor:g}" in figure.layout.annotations[-1].text.replace("<br>", " ")


@pytest.mark.parametrize("chosen", [None, ["G10", "G1", "G2"]])
def test_legends_count_as_people_do_unless_an_order_was_chosen(wine, chosen):
    display = wine.plot(groups=pd.Categorical(CULTIVAR.map({1: "G1", 2: "G2", 3: "G10"}), chosen))
    legend, figure = display.ax.get_legend(), display.interactive(axes=0).figure
    keys = [trace for trace in figure.data if trace.showlegend]
    assert [x.get_text() for x in legend.texts] == (chosen or ["G1", "G2", "G10"])
    assert [x.name for x in keys] == (chosen or ["G1", "G2", "G10"])
    for key in keys:
        (own,) = (x for x in rows_of(figure) if x.name == key.name)
        assert (own.legendgroup, own.marker.color) == (key.legendgroup, key.marker.color)


def test_rows_that_masses_moved_are_where_the_figure_has_them():
    display = jb.ca(jb.datasets.smoke()).plot(scaling="pearson")
    (trace,) = rows_of(display.interactive().figure)
    assert_allclose(points_of(trace), display.row_markers)


def test_every_view_repeats_the_layers_and_leaves_pyplot_alone(wine):
    before = plt.get_fignums()
    assert "Page" in repr(wine.interactive(groups=CULTIVAR))
    assert plt.get_fignums() == before

    page = wine.plot(groups=CULTIVAR).bags(0.8).projections("wine 3").interactive()
    views = contents_of(page)["views"]
    assert [view["name"] for view in views] == ["PC1 × PC2", "PC1 × PC3", "PC2 × PC3"]
    still = wine.plot(dims=(1, 2), groups=CULTIVAR).bags(0.8)
    bags = [trace for trace in views[2]["traces"] if "fill" in trace and not trace["showlegend"]]
    for trace, patch in zip(bags, still.artists["hulls"], strict=True):
        assert_allclose([trace["x"], trace["y"]], patch.get_xy().T)
    assert views[2]["caption"][0].startswith("Project a point")
    assert len(contents_of(still.interactive(axes=0))["views"]) == 1


def test_a_bootstraps_regions_follow_the_axes(wine):
    boot = jb.bootstrap(wine, 100)
    view = contents_of(boot.interactive())["views"][1]
    regions = [trace for trace in view["traces"] if "fill" in trace and not trace["showlegend"]]
    for trace, patch in zip(regions, boot.plot(dims=(0, 2)).artists["regions"], strict=True):
        assert_allclose([trace["x"], trace["y"]], patch.get_xy().T)


def test_a_bimodels_ellipsoids_have_their_level(wine):
    display = wine.plot(dims=(0, 1, 2), groups=CULTIVAR, ellipses=0.9)
    skins = [trace for trace in display.interactive().figure.data if trace.type == "mesh3d"]
    for label, skin in zip([1, 2, 3], skins, strict=True):
        own = display.row_markers[label == CULTIVAR]
        moves = points_of(skin) - own.mean(axis=0)
        squares = (moves @ np.linalg.inv(np.cov(own.T)) * moves).sum(axis=1)
        assert_allclose(squares, chi2.ppf(0.9, 3))
    with pytest.warns(jb.DataWarning, match="No ellipsoid for 'few'"):
        wine.plot(dims=(0, 1, 2), groups=["few"] * 3 + ["many"] * 175, ellipses=True)


def test_what_has_no_form_is_refused_or_stated(wine, tmp_path):
    with pytest.raises(jb.InputError, match="several panels"):
        jb.data_ellipsoid(ARRESTS).pairs().save(tmp_path / "pairs.html")
    assert not list(tmp_path.iterdir())
    display = wine.plot()
    display.ax.imshow(np.eye(2))
    assert (
        "not on this page: 1 AxesImage"
        in contents_of(display.interactive())["views"][0]["caption"][-1]
    )
    with pytest.raises(jb.InputError):
        display.interactive(axes=[0, 7])
    with pytest.raises(jb.InputError, match="offers no others"):
        jb.Ellipsoid(np.zeros(2), np.eye(2)).interactive(axes=2)


def test_without_plotly_the_extra_is_named_and_a_tour_still_saves(wine, monkeypatch, tmp_path):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda x: None if x == "plotly" else find(x))
    with pytest.raises(jb.InputError, match="'interactive' extra"):
        wine.plot().save(tmp_path / "page.html")
    jb.tour(WINE, frames=2).animate().save(tmp_path / "tour.html", dpi=20)
    assert "image/gif" in (tmp_path / "tour.html").read_text()


def test_a_page_holds_only_what_it_shows(crowd):
    cloud = jb.data_ellipsoid(ARRESTS).plot(dims=["Murder", "Rape"])
    assert contents_of(cloud.interactive())["rows"]["shares"].size == 2 * len(ARRESTS)
    assert "UrbanPop" not in cloud.interactive().to_html()
    assert len(contents_of(cloud.interactive(axes=3))["views"]) == 6

    fit, groups = crowd
    plotly = resources.files("plotly").joinpath("package_data", "plotly.min.js").read_bytes()
    size = len(fit.interactive(groups=groups).to_html()) - len(plotly)
    assert size < 100_000 * (3 + 1) * 4 * 4 / 3 + 100_000


def test_a_sample_keeps_the_outermost_rows_and_rare_groups():
    coordinates = np.random.default_rng(0).normal(size=(50_000, 2))
    codes = np.zeros(50_000, int)
    codes[[5, 40_001]] = 1
    kinds = page_rows.kinds_of("ab")
    rows = page_rows.Rows(coordinates, codes, kinds, [range(50_000)], most=2000)
    assert len(rows) == 2000
    assert {5, 40_001, *coordinates.argmax(axis=0), *coordinates.argmin(axis=0)} <= {*rows.names}
    assert_allclose(rows.coordinates, coordinates[rows.names])
    assert "2,000 of 50,000" in rows.notes[0]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        context = browser.new_context(offline=True, viewport={"width": 900, "height": 700})
        context.set_default_timeout(30_000)
        yield context
        browser.close()


class Visit:
    """A tab that notes every request and error."""

    def __init__(self, browser, folder):
        self.tab, self.path = browser.new_page(), folder / "page.html"
        self.requests, self.errors = [], []
        self.tab.on("request", lambda request: self.requests.append(request.url))
        self.tab.on("pageerror", self.errors.append)
        self.tab.on("console", lambda x: self.errors.append(x.text) if x.type == "error" else None)

    def open(self, page):
        page.save(self.path)
        self.tab.goto(self.path.as_uri())
        self.tab.wait_for_selector("body[data-ready]")
        return self.tab

    def points(self, kind):
        """Those that plotly was given for one kind of rows, (m, dims), or None if hidden."""
        script = """kind => {
            const trace = plot.data.find(x => x.meta?.kind === kind);
            return trace.visible === false ? null : [trace.x, trace.y, trace.z].flatMap(
                values => values ? [[...values]] : []);
        }"""
        found = self.tab.evaluate(script, kind)
        return found and np.transpose(found)

    def pixel(self, point):
        script = """([x, y]) => {
            const {xaxis, yaxis} = plot._fullLayout, box = plot.getBoundingClientRect();
            return [box.x + xaxis._offset + xaxis.l2p(x), box.y + yaxis._offset + yaxis.l2p(y)];
        }"""
        return self.tab.evaluate(script, [float(x) for x in point])

    def hover(self, point):
        self.tab.mouse.move(*self.pixel(point))
        return self.tooltip()

    def tooltip(self):
        """Its name, its group and its readings."""
        self.tab.wait_for_selector("#tooltip")
        names, values, (name,), (group,) = (
            self.tab.locator(f"#tooltip {x}").all_text_contents()
            for x in ("dt", "dd", ".name", ".group")
        )
        return name, group, dict(zip(names, values, strict=True))

    def click_key(self, index):
        self.tab.locator(".legendtoggle").nth(index).click()

    def until(self, condition):
        self.tab.wait_for_function(f"() => {condition}")

    def picture(self):
        return np.asarray(Image.open(io.BytesIO(self.tab.screenshot())).convert("RGB"), int)


@pytest.fixture
def visit(browser, tmp_path):
    found = Visit(browser, tmp_path)
    yield found
    found.tab.close()
    assert found.errors == []
    assert {url for url in found.requests if not url.startswith("data:")} == {found.path.as_uri()}


def numbers(readings):
    return [float(x) for x in readings.values()]


def test_hover_legend_and_choice_of_axes(visit, wine):
    display = wine.plot(groups=CULTIVAR, ellipses=0.68, labels=["wine 3", "wine 59"])
    tab = visit.open(display)
    z = (WINE - WINE.mean()) / WINE.std()
    axes = np.linalg.svd(z, full_matrices=False)[2]

    def predicted(row, dims):
        return z.iloc[row] @ axes[dims].T @ axes[dims] * WINE.std() + WINE.mean()

    name, group, readings = visit.hover(display.row_markers[115])
    assert (name, group, list(readings)) == ("wine 115", "cultivar: 2", list(WINE.columns))
    assert_allclose(numbers(readings), predicted(115, [0, 1]), rtol=6e-4)
    tab.mouse.move(*visit.pixel(display.column_markers[9]))
    tab.wait_for_selector(".hovertext:has-text('color_intensity')")
    titles = tab.locator(".modebar-btn").evaluate_all("all => all.map(x => x.dataset.title)")
    assert len(titles) == 4
    assert not any("Share" in title for title in titles)

    tab.mouse.move(*visit.pixel([0, 0]))
    tab.mouse.wheel(0, -200)
    visit.until(f"plot.layout.yaxis.range[1] < {display.ax.get_ylim()[1] - 0.01}")
    zoomed = tab.evaluate("plot.layout.yaxis.range")
    visit.click_key(0)
    visit.until("document.querySelectorAll('.scatterlayer .js-fill').length === 2")
    assert tab.evaluate("plot.layout.yaxis.range") == pytest.approx(zoomed)
    assert visit.points(0) is None
    labels = tab.locator(".annotation-text").all_text_contents()
    assert "wine 59" in labels
    assert "wine 3" not in labels

    tab.select_option("#axes", label="PC1 × PC3")
    other = wine.plot(dims=(0, 2), groups=CULTIVAR, ellipses=0.68)
    tab.wait_for_selector(".ytitle:has-text('PC3 (11.1%)')")
    assert visit.points(0) is None
    assert_allclose(visit.points(1), other.row_markers[CULTIVAR == 2], atol=1e-6)
    shown = tab.evaluate("plot.data.filter(x => x.fill && x.visible !== false).map(x => [...x.y])")
    assert_allclose(shown, [patch.get_xy()[:, 1] for patch in other.artists["ellipses"][1:]])
    tips = tab.evaluate("[...plot.data.find(x => x.marker?.symbol === 'arrow').y]")
    assert_allclose(tips, other.column_markers[:, 1])
    assert f"÷ {other.factor:g}" in tab.inner_text("#caption")
    name, _, readings = visit.hover(other.row_markers[121])
    assert name == "wine 121"
    assert_allclose(numbers(readings), predicted(121, [0, 2]), rtol=6e-4)
    (left, low), (right, high) = visit.pixel([0, 0]), visit.pixel([1, 1])
    assert right - left == pytest.approx(low - high, rel=1e-3)
    whole = tab.evaluate("plot.layout.yaxis.range[1]")
    tab.mouse.move(left, low)
    tab.mouse.wheel(0, -200)
    visit.until(f"plot.layout.yaxis.range[1] < {whole - 0.01}")
    tab.click("[data-title='Reset axes']")
    visit.until(f"Math.abs(plot.layout.yaxis.range[1] - {whole}) < 0.01")

    visit.click_key(0)
    visit.until("document.querySelectorAll('.scatterlayer .js-fill').length === 3")
    tab.locator(".legendtoggle").nth(1).dblclick()
    visit.until("state.hidden.size === 2")
    assert [visit.points(kind) is None for kind in range(3)] == [True, False, True]


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (jb.ca, {"scaling": "pearson"}),
        (jb.log_ratio, {"rotate": 40, "reflect": "x"}),
        (jb.biadditive, {"area": True}),
        (lambda x: jb.pca(x + 1e9, scale=True).varimax(), {}),
    ],
    ids=["ca", "log_ratio", "biadditive", "far_from_zero"],
)
def test_predicted_values_are_in_the_datas_units(visit, method, options):
    fit = method(ARRESTS)
    display = fit.plot(labels=False, **options)
    visit.open(display)
    row = np.hypot(*display.row_markers.T).argmax()
    name, _, readings = visit.hover(display.row_markers[row])
    assert name == ARRESTS.index[row]
    errors = abs(numbers(readings) - fit.reconstruct()[row])
    assert (errors < 0.01 * ARRESTS.std()).all()


def test_categories_are_predicted_for_supplementary_rows_too(visit):
    farms = jb.datasets.farms()
    fit = jb.mca(farms[1:]).supplement(rows=farms[:1])
    visit.open(fit.plot())
    _, group, readings = visit.hover(fit.markers(supplementary=True)[0][0])
    assert group == "supplementary row"
    assert readings == fit.predicted(farms[:1]).iloc[0].astype(str).to_dict()


def test_users_text_stays_text(visit):
    table = ARRESTS.set_axis(ODD[:4], axis=1).rename(index={"Florida": ODD[4]})
    groups = pd.Series(ODD * 10, table.index, name=ODD[0])
    display = jb.pca(table, scale=True).plot(groups=groups, labels=[ODD[4]])
    display.ax.set_title(ODD[3])
    tab = visit.open(display)
    assert sorted(tab.locator(".legendtext").all_text_contents()) == sorted(ODD)
    assert sorted(tab.locator(".annotation-text").all_text_contents()) == sorted(ODD)
    assert tab.text_content(".legendtitletext") == ODD[0]
    assert tab.text_content(".gtitle") == ODD[3]
    name, group, readings = visit.hover(display.row_markers[8])
    assert (name, group, list(readings)) == (ODD[4], f"{ODD[0]}: {ODD[3]}", ODD[:4])
    assert tab.locator("b, img").count() == 0
    tab.mouse.move(*visit.pixel(display.column_markers[2]))
    assert tab.text_content(".hovertext text").startswith(ODD[2])


def test_a_notebook_shows_the_page_with_changes_to_its_figure(visit, wine):
    page = wine.interactive(groups=CULTIVAR, axes=0)
    page.figure.update_layout(title_text="Mine")
    visit.path.write_text(
        f'<meta charset="utf-8"><link rel="icon" href="data:,">{page._repr_html_()}', "utf-8"
    )
    visit.tab.goto(visit.path.as_uri())
    frame = visit.tab.frame_locator("iframe")
    frame.locator("body[data-ready]").wait_for()
    assert frame.locator(".gtitle").text_content() == "Mine"
    assert frame.locator(".scatterlayer .point").count() == 178 + 2 * 13
    assert frame.locator(".annotation-text").count() == 13


def test_a_bimodel_turns_and_names_rows_inside_its_ellipsoids(visit, wine):
    display = wine.plot(dims=(0, 1, 2), groups=CULTIVAR, arrows=["hue"], labels=["wine 20"])
    tab = visit.open(display.ellipses(0.99))
    assert_allclose(visit.points(2), display.row_markers[CULTIVAR == 3], atol=1e-6)

    def place_of_label():
        script = """() => {
            const note = plot._fullLayout.scene.annotations.find(x => x.text === "wine 20");
            const box = [...document.querySelectorAll(".annotation-text")]
                .find(x => x.textContent === "wine 20").getBoundingClientRect();
            return [box.x + box.width / 2 - note.xshift, box.y + box.height / 2 + note.yshift];
        }"""
        return np.array(tab.evaluate(script))

    before = place_of_label()
    tab.mouse.move(*before, steps=2)
    name, _, readings = visit.tooltip()
    assert_allclose(numbers(readings), wine.reconstruct()[WINE.index.get_loc(name), 10], rtol=6e-4)

    start = tab.evaluate("plot.layout.scene.camera.eye.y")
    tab.mouse.move(300, 560)
    tab.mouse.down()
    tab.mouse.move(400, 560, steps=3)
    # The camera follows the pointer only as frames are drawn.
    visit.until(f"Math.abs(plot._fullLayout.scene._scene.getCamera().eye.y - {start}) > 0.1")
    tab.mouse.up()
    visit.until(f"Math.abs(plot.layout.scene.camera.eye.y - {start}) > 0.1")
    eye = tab.evaluate("plot.layout.scene.camera.eye")
    assert np.hypot(*(place_of_label() - before)) > 10
    visit.click_key(1)
    visit.until("plot._fullData.filter(x => x.type === 'mesh3d' && x.visible).length === 2")
    assert tab.evaluate("plot._fullLayout.scene.camera.eye") == pytest.approx(eye, abs=0.05)


def test_a_tour_plays_pauses_and_slides(visit):
    tour = jb.tour(WINE, frames=400)
    tab = visit.open(tour.animate(CULTIVAR).show(3))
    assert tab.inner_text("#status") == "Grand tour; frame 4 of 400"
    tab.click("#play")
    visit.until("document.getElementById('frame').value > 6")
    tab.click("text=Pause")
    frame = int(tab.input_value("#frame"))
    tab.wait_for_timeout(200)
    assert tab.inner_text("#status") == f"Grand tour; frame {frame + 1} of 400"
    assert_allclose(visit.points(0), tour.cells[CULTIVAR == 1] @ tour.bases[frame], atol=1e-5)
    tab.fill("#frame", "250")
    points = tour.cells @ tour.bases[250]
    assert_allclose(visit.points(2), points[CULTIVAR == 3], atol=1e-5)
    assert visit.hover(points[row := points[:, 0].argmax()])[0] == WINE.index[row]
    longest = WINE.columns[np.hypot(*tour.bases[250].T).argmax()]
    assert tab.locator(".textpoint").first.text_content()[:6] == longest[:6]


def test_a_hundred_thousand_points_are_all_drawn(visit, crowd):
    fit, groups = crowd
    display = fit.plot(groups=groups, arrows=2)
    tab = visit.open(display)
    drawn = tab.evaluate("plot.data.filter(x => x.meta).map(x => [x.type, x.x.length])")
    assert {kind for kind, _ in drawn} == {"scattergl"}
    assert sum(count for _, count in drawn) == 100_000
    assert "density" not in tab.inner_text("#caption")
    picture = visit.picture()
    for group, color in enumerate([(0, 114, 178), (230, 159, 0), (0, 158, 115)]):
        x, y = np.int32(visit.pixel(display.row_markers[groups == group].mean(axis=0) - 0.1))
        assert_allclose(np.median(picture[y : y + 5, x : x + 5], axis=(0, 1)), color, atol=40)
    assert visit.hover(display.row_markers[77])[:2] == ("Row 77", "2")
