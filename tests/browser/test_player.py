"""The player, in a self-contained page like the report's. The app runs the same script."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import plotly.graph_objects as go
import pytest
from PIL import Image
from playwright.sync_api import expect

import em
from em.figures.animation import Animation, Axis, Frame, GroupLabel, Line, Panel
from em.figures.animations.clusters import animate_clusters
from em.figures.embed import (
    render_animation_html,
    render_assets_html,
    render_chart_html,
)
from em.figures.style import get_colour
from tests.browser.driver import (
    assert_plays,
    get_player,
    get_screen_position,
    hash_drawing,
    seek_frame,
)
from tests.browser.presenting import assert_shortcuts_work
from tests.figures.cases import KINDS, build_case


@pytest.fixture
def open_html(visit, tmp_path):
    def open_page(content, **options):
        body = content if isinstance(content, str) else render_animation_html(content)
        path = tmp_path / "page.html"
        path.write_text(f'<meta charset="utf-8">{render_assets_html()}<body>{body}</body>', "utf-8")
        page = visit(offline=True, **options)
        page.goto(path.as_uri())
        return page

    return open_page


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def download_image(page, kind):
    with page.expect_download() as download:
        click_button(page, f"Download as {kind}")
    return download.value.path()


def test_every_kind_plays_and_keeps_its_axes_and_traces(open_html):
    page = open_html("")
    layout = """root => [
        [...root.querySelectorAll(".xtick, .ytick")].map(tick => tick.outerHTML),
        root.querySelectorAll(".scatterlayer .trace").length]"""
    for kind in KINDS:
        page.evaluate(
            "html => document.body.replaceChildren(new Range().createContextualFragment(html))",
            render_animation_html(build_case(kind)[1]),
        )
        before = get_player(page).evaluate(layout)
        assert_plays(page)
        assert get_player(page).evaluate(layout) == before, kind


def test_it_plays_by_itself_to_the_end_and_can_play_again(open_html):
    animation = build_case("two coins")[1]
    page = open_html(animation)
    page.get_by_label("Speed").select_option("4")
    expect(get_player(page)).to_have_attribute("data-playing", "false")
    expect(get_player(page)).to_have_attribute("data-frame", str(len(animation.frames) - 1))
    page.get_by_label("Speed").select_option("0.25")
    click_button(page, "Play")
    expect(get_player(page)).to_have_attribute("data-frame", "0")


def test_half_steps_by_button_and_keyboard_move_the_caption_table_and_formula(open_html):
    page = open_html(build_case("two coins")[1])
    seek_frame(page, 0)
    click_button(page, "Step forward")
    expect(page.locator(".em-phase")).to_have_text("E-step")
    expect(page.locator("tfoot")).to_contain_text("21.3 H, 8.6 T")
    expect(page.locator("tfoot")).not_to_contain_text("0.71")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".em-phase")).to_have_text("M-step")
    expect(page.locator("tfoot")).to_contain_text("0.71")
    click_button(page, "Formula")
    expect(page.locator(".em-formula")).to_contain_text("21.3 ÷ (21.3 + 8.6) = 0.71")
    for key, frame in (("ArrowLeft", 1), ("End", 21), ("Home", 0)):
        page.keyboard.press(key)
        expect(get_player(page)).to_have_attribute("data-frame", str(frame))
    get_player(page).press(" ")
    expect(get_player(page)).to_have_attribute("data-playing", "true")


def test_reduced_motion_opens_paused_on_the_last_frame(open_html):
    animation = build_case("faithful")[1]
    last_frame = len(animation.frames) - 1
    page = open_html(animation, reduced_motion="reduce")
    expect(get_player(page)).to_have_attribute("data-playing", "false")
    expect(get_player(page)).to_have_attribute("data-frame", str(last_frame))
    click_button(page, "Step back")
    expect(get_player(page)).to_have_attribute("data-frame", str(last_frame - 1))


def test_group_labels_appear_on_the_last_frame_without_overlap(open_html):
    animation = build_case("faithful")[1]
    panel = animation.panels[0]
    labels = [GroupLabel(panel.x.range[1], 70, f"Label {index}") for index in range(5)]
    page = open_html(replace(animation, panels=[replace(panel, group_labels=labels)]))
    seek_frame(page, 1)
    expect(page.get_by_text("Label 0")).to_be_hidden()
    click_button(page, "Skip to the end")
    expect(page.get_by_text("Label 0")).to_be_visible()
    boxes = [page.get_by_text(label.text).bounding_box() for label in labels]
    right_edge = get_screen_position(page, panel.x.range[1], 70)[0]
    assert max(box["x"] + box["width"] for box in boxes) <= right_edge + 1
    for first, second in combinations(boxes, 2):
        dx, dy = abs(first["x"] - second["x"]), abs(first["y"] - second["y"])
        assert dx >= first["width"] - 1 or dy >= first["height"] - 1
    assert "Label 4" in download_image(page, "SVG").read_text("utf-8")


def test_log_axis_shows_values_in_table_units(open_html):
    x_axis = Axis((np.log(5), np.log(20_000)), "income", scale="log")
    panel = Panel(x_axis, Axis((0, 1)), [Line([2, 9], [0, 1])])
    page = open_html(Animation("Log", [Frame("Start", "A line.")], [panel]))
    expect(page.locator(".xtick")).to_have_text(["10", "100", "1,000", "10,000"])


@pytest.mark.parametrize("control", ["Formula", "Speed", "Download as SVG"])
def test_shortcuts_work_after_using_a_control(open_html, control):
    page = open_html(build_case("two coins")[1])
    seek_frame(page, 0)
    if control == "Speed":
        page.get_by_label(control).focus()
        page.get_by_label(control).select_option("0.25")
    else:
        click_button(page, control)
    assert_shortcuts_work(page)


@pytest.mark.parametrize(("width", "height"), [(844, 390), (667, 375), (932, 430)])
def test_coin_table_fits_a_phone_in_landscape(open_html, width, height):
    page = open_html(build_case("two coins")[1], viewport={"width": width, "height": height})
    seek_frame(page, 2)
    overflow = page.locator(".em-table").evaluate(
        "table => [table.scrollWidth - table.clientWidth, table.scrollHeight - table.clientHeight]"
    )
    assert overflow == [0, 0]


def test_notebook_output_plays_beside_a_module_loader(visit, tmp_path):
    path = tmp_path / "notebook.html"
    path.write_text("<script>window.define = () => {}; define.amd = {};</script><body></body>")
    page = visit(offline=True)
    page.goto(path.as_uri())
    html = em.run_analysis(build_case("faithful")[0].data)._repr_html_()
    page.evaluate("html => { document.body.innerHTML = html; }", html)
    assert_plays(page.frame_locator("iframe"))


def test_hover_gives_memberships(open_html):
    fit, animation = build_case("faithful")
    page = open_html(animation)
    seek_frame(page, len(animation.frames) - 1)
    row = int(fit.data["waiting"].argmax())
    page.mouse.move(*get_screen_position(page, *fit.data.iloc[row]))
    expect(page.get_by_role("tooltip")).to_contain_text(f"Row {row + 1}")
    expect(page.get_by_role("tooltip")).to_contain_text("Group 2: 100%")


def test_hover_gives_a_gaps_conditional_distribution(open_html):
    fit, animation = build_case("airquality")
    page = open_html(animation)
    seek_frame(page, len(animation.frames) - 1)
    row = fit.data[fit.data["ozone"].isna()].nlargest(1, "temp")
    mean, sd = (part[0, 0] for part in fit.conditional(row))
    page.mouse.move(*get_screen_position(page, row["temp"].iloc[0], mean))
    expect(page.get_by_role("tooltip")).to_contain_text(f"missing: about {mean:.0f}, SD {sd:.0f}")


def test_the_truth_switch_overlays_the_truth(open_html):
    page = open_html(build_case("gaps")[1])
    seek_frame(page, 2)
    traces = page.locator(".scatterlayer .trace")
    hidden = traces.count()
    click_button(page, "Truth")
    expect(traces).to_have_count(hidden + 6)  # each group's ellipse, share and mean


def test_images_hold_every_point_and_the_table(open_html):
    fit, animation = build_case("faithful")
    page = open_html(animation)
    seek_frame(page, len(animation.frames) - 1)
    svg = download_image(page, "SVG").read_text("utf-8")
    assert svg.count('class="point"') >= len(fit.data)
    assert animation.table.cells[-1][0][-1] in svg
    pixels = np.asarray(Image.open(download_image(page, "PNG")).convert("RGB"), int)
    assert (abs(pixels - list(bytes.fromhex(get_colour(1)[1:]))).max(axis=-1) < 45).sum() > 15_000


def test_full_screen_has_larger_type(open_html):
    page = open_html(build_case("faithful")[1], viewport={"width": 1920, "height": 1080})
    size = "caption => parseFloat(getComputedStyle(caption).fontSize)"
    small = page.locator(".em-caption").evaluate(size)
    click_button(page, "Full screen")
    expect(get_player(page)).to_have_attribute("data-fullscreen", "")
    assert page.locator(".em-caption").evaluate(size) > 1.6 * small


def test_a_phone_stacks_the_panels_and_a_resize_while_playing_is_safe(open_html):
    page = open_html(build_case("two coins")[1])
    expect(get_player(page)).to_have_attribute("data-frame", "1")
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.querySelector('.main-svg').clientWidth < 390")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert_plays(page)


def test_a_change_of_theme_redraws_in_the_pages_colours(open_html):
    style = "<style>@media (prefers-color-scheme: dark) { body { color: #eee } }</style>"
    page = open_html(style + render_animation_html(build_case("faithful")[1]))
    seek_frame(page, 2)
    page.emulate_media(color_scheme="dark")
    expect(page.locator(".xtick text").first).to_have_css("fill", "rgb(238, 238, 238)")
    expect(get_player(page)).to_have_attribute("data-frame", "2")


def test_names_stay_text(open_html):
    fit, _ = build_case("faithful")
    names = ["<img src=//a.invalid/x>", "</script>&amp;"]
    columns = ["<b>%{y}</b>", "$x$ <a href='y'>"]
    renamed = em.fit(fit.model, fit.data.set_axis(columns, axis=1))
    page = open_html(animate_clusters(renamed, names))
    for name in names:
        expect(page.locator(".em-legend")).to_contain_text(name)
    for column in columns:
        expect(page.locator(".annotation-text").get_by_text(column, exact=True)).to_be_visible()
    assert get_player(page).locator("img, a").count() == 0


def test_a_paused_frame_is_the_same_however_it_was_reached(open_html):
    page = open_html(build_case("gaps")[1])
    seek_frame(page, 3)
    direct = hash_drawing(page)
    for frame in (8, 0, 4, 3):
        seek_frame(page, frame)
    assert hash_drawing(page) == direct


def test_a_still_chart_downloads_and_never_offers_the_cloud(open_html):
    page = open_html(render_chart_html(go.Figure(go.Scatter(x=[1, 2, 3], y=[3, 1, 2])), "profile"))
    expect(page.locator(".scatterlayer .point")).to_have_count(3)
    assert download_image(page, "SVG").read_text("utf-8").count('class="point"') == 3
    assert Image.open(download_image(page, "PNG")).height == 720
    expect(page.get_by_label(re.compile("share|cloud", re.I))).to_have_count(0)
