"""Assertions on the player's keyboard shortcuts."""

from playwright.sync_api import expect

from tests.browser.driver import get_player


def assert_shortcuts_work(page):
    """Press each shortcut without moving the focus first."""
    player = get_player(page)
    for key, frame in (("Home", 0), ("ArrowRight", 1), ("PageDown", 2), ("ArrowLeft", 1)):
        page.keyboard.press(key)
        expect(player).to_have_attribute("data-frame", str(frame))
    for expected in ("true", "false"):
        page.keyboard.press("Space")
        expect(player).to_have_attribute("data-playing", expected)
    for expected_count in (1, 0):
        page.keyboard.press("f")
        expect(page.locator(".em-player[data-fullscreen]")).to_have_count(expected_count)
