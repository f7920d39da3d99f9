"""What holds for every figure: text stays text and on the page, and bad options are named."""

import io
import warnings
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import figures
import jbiplot as jb
from jbiplot.plot.wrapping import fold, width_of, wrap


def saved(display, kind, **options):
    display.save(file := io.BytesIO(), format=kind, **options)
    return file.getvalue()


def svg_lines(svg):
    texts = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return ["".join(text.itertext()) for text in texts]


@pytest.fixture
def drawn_texts(monkeypatch):
    """Gains each text that is drawn: its words, whether they may be a formula, and its box."""
    found, draw = [], Text.draw

    def recording(text, renderer):
        draw(text, renderer)
        if (
            text.get_visible()
            and text.get_text()
            and getattr(text, "get_position_3d", None) is None
        ):
            box = text.get_window_extent(renderer).transformed(text.figure.transFigure.inverted())
            found.append((text.get_text(), text.get_parse_math(), box))

    monkeypatch.setattr(Text, "draw", recording)
    return found


@pytest.mark.parametrize("name", figures.FIGURES)
def test_names_stay_text_and_on_the_page(name, drawn_texts):
    with warnings.catch_warnings(action="error", category=UserWarning):
        display = figures.FIGURES[name]()
        lines = svg_lines(saved(display, "svg"))
        drawn_texts.clear()
        display.figure.set_layout_engine("none")
        display.figure.draw_without_rendering()
    assert any(markup in line for markup in figures.MARKUP for line in lines)
    assert not any("a\\\\b" in line for line in lines)
    for words, is_math, box in drawn_texts:
        assert not is_math or not any(markup in words for markup in figures.MARKUP), words
        assert (box.extents > -0.005).all(), words
        assert (box.extents < 1.005).all(), words


@pytest.mark.parametrize("name", ["supplementary", "graph"])
def test_the_other_formats_parse_no_name_either(name):
    display = figures.FIGURES[name]()
    assert saved(display, "png", dpi=60).startswith(b"\x89PNG")
    assert b"/FontFile2" in saved(display, "pdf")


def test_control_characters_leave_an_svg_valid():
    fit = jb.pca(figures.FLOWERS.set_axis(["a\x00", "b\x1b", "c\n", "d"], axis=1))
    assert {"a\ufffd", "b\ufffd", "c"} <= set(svg_lines(saved(fit.plot(), "svg")))


def test_captions_break_between_sentences_and_not_at_operators():
    text = "Arrows are regressions on the axes. Points × 0.63, arrows ÷ 0.63."
    assert wrap(text, 0.9 * width_of(text)).split("\n")[1] == "Points × 0.63, arrows ÷ 0.63."
    for width in range(8, 40):
        lines = wrap(text, width).split("\n")
        assert " ".join(lines) == text
        assert all(width_of(x) <= width and not {x[0], x[-1]} & set("×÷") for x in lines)


def test_long_names_fold_into_two_lines():
    assert fold("od280_od315_of_diluted_wines") == "od280_od315_of_\ndiluted_wines"
    assert [fold(x) for x in ("Sepal.Length", "x" * 30)] == ["Sepal.Length", "x" * 30]


def test_in_a_crowd_names_are_omitted_rather_than_laid_over_markers():
    display = jb.cca(jb.datasets.varespec(), jb.datasets.varechem()[["Al", "P", "K"]]).plot()
    display.figure.draw_without_rendering()
    species, pixels = jb.datasets.varespec().columns, display.ax.transData.transform
    shown = [x for x in display.ax.texts if x.get_visible() and x.get_text() in species]
    assert 25 < len(shown) < len(species)
    markers = pixels(np.vstack([display.row_markers, display.column_markers]))
    assert not any(x.get_window_extent().count_contains(markers) for x in shown)
    assert any("labels omitted" in x.get_text() for x in display.ax.texts)


def test_long_row_names_are_given_to_the_outermost_rows_only():
    display = figures.arrests().plot()
    count = len(display.artists["labels"]) - 4
    assert f"the outermost {count} of 50 rows" in " ".join(display.artists["caption"].paragraphs)
    outermost = np.argsort(-np.hypot(*display.row_markers.T))[:count]
    assert 10 < count < 50
    assert [x.get_text() for x in display.artists["labels"][4:]] == [
        fold(name) for name in figures.ARRESTS.index[outermost]
    ]
    assert len(figures.arrests().plot(labels=True).artists["labels"]) == 54


@pytest.mark.parametrize("dpi", [72, 90, 110])
def test_a_long_caption_stays_under_our_own_frame(dpi):
    display = figures.FIGURES["mca"]()
    display.figure.set_dpi(dpi)
    display.figure.canvas.draw()
    assert 0 <= display.artists["caption"].get_window_extent().y0 < display.ax.bbox.y0


def test_many_groups_take_no_room_from_the_frame():
    groups = [figures.names(30)[i % 30] for i in range(150)]
    few, many = (
        jb.data_ellipsoid(figures.FLOWERS, groups=x).plot() for x in (np.arange(150) % 3, groups)
    )
    for display in few, many:
        display.figure.draw_without_rendering()
    assert many.ax.bbox.width > 0.8 * few.ax.bbox.width
    assert many.ax.get_legend().get_window_extent().y0 > 0


def test_a_very_strong_effect_runs_off_the_he_plot():
    rng = np.random.default_rng(0)
    level = np.arange(6000) % 3
    table = pd.DataFrame(rng.normal(size=(6000, 2)) + np.eye(3)[level, :2], columns=["u", "v"])
    model = jb.mlm("u + v ~ level", table.assign(level=level.astype(str)))
    cropped, whole = model.plot(), model.plot(crop=False)
    error, effect = (np.ptp(x.get_xy(), axis=0) for x in cropped.shapes)
    assert (error / cropped.ax.viewLim.size > 0.3).all()
    assert (whole.ax.viewLim.size > effect).all()
    caption = " ".join(cropped.ax.get_title("left").split())
    assert f"level reaches {(effect / error).max():.0f} × E" in caption
    miniature = np.ptp(cropped.ax.patches[-1].get_xy(), axis=0)
    assert (miniature < cropped.ax.viewLim.size).all()
    assert cropped.ax.get_legend().get_texts()[-1].get_text() == (
        f"level ÷ {(effect / miniature).mean():.0f}"
    )
    assert "reaches" not in whole.ax.get_title("left")


def test_trajectories_have_no_ticks_at_their_crossing():
    display = jb.mds(jb.datasets.usarrests(), distance="clark").plot_trajectories()
    curves = [line.get_xydata() for line in display.ax.lines[2:]]
    strokes = [x.get_segments() for x in display.ax.collections[-len(curves) :]]
    for i, own in enumerate(strokes):
        others = np.vstack(curves[:i] + curves[i + 1 :])
        gaps = np.linalg.norm(np.mean(own, axis=1)[:, None] - others, axis=2)
        assert len(own) >= 3
        assert gaps.min() > 0.04 * np.hypot(*display.markers.T).max()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: figures.arrests().plot(colour="red"), "no option 'colour'. It takes ax, dims"),
        (lambda: figures.stack().plot(area=True), "no option 'area'"),
        (lambda: figures.stack().plot(titles=["one"]), "each of 3 tables"),
        (lambda: figures.model().plot(levl=0.5), "no option 'levl'"),
        (lambda: figures.ridge().plot(levl=0.5), "no option 'levl'"),
        (lambda: figures.triadditive().plot(view="top"), "elevation, azimuth"),
        (lambda: jb.Ellipsoid([0, 0], np.eye(2)).plot(color="nope"), "color must be"),
        (lambda: jb.Ellipsoid([0, 0], np.eye(2)).plot(dashed=True), "matplotlib patch"),
    ],
)
def test_bad_options_are_named(draw, message):
    with pytest.raises(jb.InputError, match=message):
        draw()


def test_threads_draw_what_one_thread_draws():
    import matplotlib.pyplot

    fit, trace = figures.wine(), jb.ridge("Employed ~ .", jb.datasets.longley())

    def draw(i):
        display = trace.plot_trace() if i % 2 else fit.plot(groups=figures.CULTIVAR)
        return svg_lines(saved(display, "svg"))

    settings, expected = dict(matplotlib.rcParams), [draw(0), draw(1)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(draw, range(8))) == 4 * expected
    assert dict(matplotlib.rcParams) == settings
