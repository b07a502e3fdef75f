"""The focus, full screen and Formula survive a refit in the app."""

import pytest
from playwright.sync_api import expect

from tests.browser.driver import drag_mouse, expect_new_animation, get_centre, get_player
from tests.browser.presenting import assert_shortcuts_work

pytestmark = pytest.mark.slow


@pytest.fixture
def clusters_page(visit):
    page = visit(reduced_motion="reduce")
    page.goto("/clusters?example=faithful")
    page.locator(".em-player[data-frame] .em-ring").first.wait_for()  # A provisional run has none.
    return page


def drag_ring(page):
    x, y = get_centre(page.locator(".em-ring").last)
    with expect_new_animation(page):
        drag_mouse(page, (x, y), (x - 40, y + 30))


def test_shortcuts_work_after_dragging_a_ring(clusters_page):
    drag_ring(clusters_page)
    assert_shortcuts_work(clusters_page)


def test_full_screen_and_formula_survive_a_refit(clusters_page):
    page = clusters_page
    page.get_by_role("button", name="Formula").click()
    page.keyboard.press("f")
    page.wait_for_function("document.querySelector('.main-svg').clientWidth > 1250")
    drag_ring(page)
    assert page.evaluate("Boolean(document.fullscreenElement)")
    assert get_player(page).bounding_box() == {"x": 0, "y": 0} | page.viewport_size
    expect(page.locator(".em-formula")).to_be_visible()
    page.keyboard.press("f")
    expect(page.get_by_test_id("stMain").locator(".em-player")).to_be_visible()


def test_full_screen_outlasts_an_unmount_and_uncovers_the_page_meanwhile(clusters_page):
    page = clusters_page
    page.get_by_role("button", name="Formula").click()
    page.keyboard.press("f")
    # Leaving the page unmounts the player for as long as a slow refit would.
    page.get_by_role("link", name="Data", exact=True).dispatch_event("click")
    expect(page.locator(".em-player")).to_have_count(0)
    page.get_by_role("link", name="Clusters (GMM)").first.dispatch_event("click")
    expect(get_player(page)).to_have_attribute("data-fullscreen", "")
    expect(page.locator(".em-formula")).to_be_visible()
    page.keyboard.press("Home")
    expect(get_player(page)).to_have_attribute("data-frame", "0")
