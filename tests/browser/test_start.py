"""The Start page, and what is done by hand: dragging a start, clicking one, drawing a table."""

import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect

from em.data import example
from tests.browser.driver import (
    ROOT,
    TIMEOUT_SECONDS,
    assert_plays,
    drag_mouse,
    expect_new_animation,
    get_centre,
    get_player,
    get_screen_position,
    seek_frame,
    serve_app,
    wait_until_idle,
)


def test_it_opens_playing_and_playing_never_reruns_python(page):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    page.goto("/")
    expect(get_player(page)).to_have_attribute("data-playing", "true")
    wait_until_idle(page)
    before = len(sent)
    assert_plays(page)
    assert len(sent) == before > 0


def test_a_card_leads_to_its_mode(page):
    page.goto("/")
    get_player(page)
    page.mouse.click(*get_centre(page.get_by_text("What groups are in my measurements")))
    page.wait_for_url("**/clusters*")


def test_a_dropped_file_leads_to_the_data_page(page):
    page.goto("/")
    content = example("faithful").frame.to_csv(index=False).encode()
    file = {"name": "geyser log.csv", "mimeType": "text/csv", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)
    page.wait_for_url("**/data*")
    expect(page.get_by_text("geyser log.csv").first).to_be_visible()


def test_the_start_page_imports_nothing_slow():
    script = (
        "from em.engine import compilation; compilation.interpret_until_loaded(); "
        "import sys; from em.figures.lessons.welcome import animate_penguins; animate_penguins(); "
        "import em.ui.player, em.ui.sources; "
        "sys.exit(' '.join({'numba', 'scipy.stats'} & set(sys.modules)) or None)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("address", "position"), [("/", (215, 42)), ("/clusters", (2.2, 80)), ("/missing", (3, 2.5))]
)
def test_a_dragged_centre_restarts_the_run_from_there(page, address, position):
    page.goto(address)
    get_player(page)
    wait_until_idle(page)
    ring = page.locator(".em-ring").last  # the one on top, where rings overlap
    with expect_new_animation(page):
        drag_mouse(page, get_centre(ring), get_screen_position(page, *position))
    assert get_centre(ring) == pytest.approx(get_screen_position(page, *position), abs=3)
    expect(get_player(page)).to_have_attribute("data-playing", "true")


def test_a_ring_moves_by_keyboard_and_keeps_the_focus(page):
    page.goto("/")
    get_player(page)
    ring = page.locator(".em-ring").first
    with expect_new_animation(page):
        for key in ("ArrowDown", "ArrowDown", "Enter"):
            ring.press(key)
    expect(ring).to_be_focused()


def test_a_click_on_the_likelihood_map_starts_the_coins_there(page):
    page.goto("/coins")
    get_player(page)
    wait_until_idle(page)
    with expect_new_animation(page):
        page.mouse.click(*get_screen_position(page, 0.4, 0.7, panel=4))
    seek_frame(page, 0)
    expect(page.locator(".em-caption")).to_contain_text("0.40 and 0.70")


@pytest.mark.parametrize(
    "address", ["/", "/coins", "/missing", "/clusters", "/sequences", "/learn"]
)
def test_the_whole_player_fits_a_laptop_screen(page, address):
    page.goto(address)
    if address not in ("/", "/learn"):
        page.get_by_role("tab", name="Numbers").wait_for()  # A provisional player may come first.
    box = get_player(page).bounding_box()
    assert box["y"] + box["height"] <= 768


def test_a_table_can_be_drawn_by_keyboard(page):
    page.goto("/data")
    page.get_by_text("Draw", exact=True).click()
    pad = page.get_by_role("application")
    for key in [" ", " ", *["ArrowRight"] * 5, " "]:
        pad.press(key)
    expect(page.locator(".em-pad")).to_contain_text("30 points")
    page.get_by_role("button", name="Use these points").click()
    expect(page.get_by_text("Your drawing").first).to_be_visible()


def test_a_first_launch_answers_before_the_kernels_are_compiled(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with serve_app() as url, browser.new_page() as page:
        page.goto(url)
        get_player(page)
        assert not list(tmp_path.rglob("posterior*"))
        page.goto(f"{url}/clusters?example=faithful")
        expect(page.locator(".st-key-answer")).to_contain_text("two groups")
        deadline = time.monotonic() + 10 * TIMEOUT_SECONDS
        while not list(tmp_path.rglob("posterior*")):
            assert time.monotonic() < deadline
            time.sleep(0.5)
