"""Each lesson plays, and its thing to try works."""

import pytest
from playwright.sync_api import expect

from tests.browser.driver import (
    assert_plays,
    drag_mouse,
    expect_new_animation,
    get_centre,
    get_player,
    get_screen_position,
    seek_frame,
    wait_until_idle,
)


@pytest.fixture
def lesson(page):
    def open_lesson(title):
        page.goto(f"/learn?lesson={title}")
        assert_plays(page)
        return page

    return open_lesson


def choose_part(page, text):
    with expect_new_animation(page):
        page.get_by_text(text, exact=True).click()


def move_slider(page, slider, key):
    with expect_new_animation(page):
        page.get_by_role("slider", name=slider).press(key)


def get_final_caption(page):
    seek_frame(page, int(get_player(page).get_attribute("data-frames")) - 1)
    return page.locator(".em-caption")


def test_two_coins(lesson):
    page = lesson("1. Two coins")
    expect(get_final_caption(page)).to_contain_text("0.80 for coin A and 0.45 for coin B")
    choose_part(page, "Labels hidden")
    expect(get_final_caption(page)).to_contain_text("we have neither")
    choose_part(page, "EM by hand")
    expect(get_player(page)).to_have_attribute("data-playing", "false")
    page.get_by_role("button", name="Step forward").click()
    expect(page.locator("tfoot")).to_contain_text("21.3 H, 8.6 T")


def test_why_it_climbs(lesson):
    page = lesson("2. Why it climbs")
    move_slider(page, "Starting bias", "ArrowLeft")
    assert_plays(page)


def test_filling_gaps(lesson):
    page = lesson("3. Filling gaps")
    drag_mouse(page, get_screen_position(page, 160, 60), get_screen_position(page, 181, 60))
    expect(page.locator(".em-status")).to_have_text("181 cm")
    choose_part(page, "Why not the mean?")
    assert_plays(page)
    choose_part(page, "Few draws or many")
    move_slider(page, "Draws per gap", "ArrowRight")
    expect(page.get_by_text("with three draws per gap")).to_be_visible()


def test_soft_groups_on_a_drawn_data_set(lesson):
    page = lesson("4. Soft groups")
    move_slider(page, "Stretch", "ArrowLeft")
    page.get_by_role("button", name="Draw your own data").click()
    use = page.get_by_role("button", name="Use these points")
    expect(use).to_be_disabled()
    wait_until_idle(page)
    x, y = get_centre(page.locator(".em-pad canvas"))
    for rise in (-80, 0, 80):
        drag_mouse(page, (x - 150, y + rise), (x + 150, y + rise), steps=30)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".em-pad")).to_contain_text("130 points")
    with expect_new_animation(page):
        use.click()
    expect(page.get_by_role("button", name="Back to the example")).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert_plays(page)


def test_when_it_fails(lesson):
    page = lesson("5. When it fails")
    expect(get_final_caption(page)).to_contain_text("foothill")
    choose_part(page, "The wrong number")
    expect(get_final_caption(page)).to_contain_text("EM finds 6")
    choose_part(page, "Use EM Lab’s defaults")
    expect(get_final_caption(page)).to_contain_text("3 groups won")


def test_the_race_runs_on_examples_and_on_the_visitors_fit(lesson):
    page = lesson("6. The race")
    expect(get_final_caption(page)).to_contain_text("needed the fewest E-steps")
    choose_part(page, "Heavy tails")
    expect(get_final_caption(page)).to_contain_text("PX-EM needed the fewest")
    page.get_by_text("My latest fit").click()
    page.get_by_role("link", name="Go to Clusters").click()
    page.locator(".st-key-answer").wait_for()
    page.get_by_role("link", name="Learn").click()
    page.get_by_text("6. The race").click()
    page.get_by_text("My latest fit").click()
    expect(page.get_by_text("Old Faithful")).to_be_visible()
    wait_until_idle(page)
    expect(get_final_caption(page)).to_contain_text("needed the fewest E-steps")


def test_the_textbook_start_can_be_restored(page):
    page.goto("/learn?coins=EM by hand")
    get_player(page)
    with expect_new_animation(page):
        page.mouse.click(*get_screen_position(page, 0.4, 0.7, panel=4))
    page.reload()
    seek_frame(page, 0)
    expect(page.locator(".em-caption")).to_contain_text("0.40 and 0.70")
    page.get_by_role("button", name="Back to the textbook start").click()
    expect(page.locator(".em-caption")).to_contain_text("0.60 and 0.50")


def test_how_many_groups(lesson):
    page = lesson("7. How many groups%3F")
    expect(get_final_caption(page)).to_contain_text("bells and groups agree")
    move_slider(page, "Distance between the groups", "Home")
    expect(get_final_caption(page)).to_contain_text("BIC chooses one bell")
