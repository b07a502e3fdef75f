"""`python -m docs.make_pictures` remakes the README's GIF and screenshot."""

import base64
import io
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from em.figures.assets import read_player_css
from em.figures.embed import render_assets_html, serialize_animation
from em.figures.gif import encode_gif
from em.figures.lessons.welcome import animate_penguins
from tests.browser.driver import get_player, launch_chromium, serve_app, wait_until_idle

OUTPUT_DIRECTORY = Path(__file__).parent
RECORD_FRAMES = """async data => {
    const player = await emPlayer;
    return new Promise(resolve => player.mount(document.querySelector("main"), data, resolve));
}"""


def save_gif(browser: Browser) -> None:
    """Record the Start page's animation, which has no GIF button."""
    page = browser.new_page()
    page.set_content(f"<!doctype html>{render_assets_html()}<main></main>")
    data = serialize_animation(animate_penguins()) | {"kind": "recorder", "css": read_player_css()}
    recording = page.evaluate(RECORD_FRAMES, data)
    png_files = [base64.b64decode(image) for image in recording["images"]]
    (OUTPUT_DIRECTORY / "demo.gif").write_bytes(encode_gif(png_files, recording["seconds"]))


def save_screenshot(browser: Browser) -> None:
    # With reduced motion the player opens on its last frame.
    page = browser.new_page(viewport={"width": 1366, "height": 768}, reduced_motion="reduce")
    with serve_app() as url:
        page.goto(f"{url}/clusters?example=penguins")
        page.get_by_role("tab", name="Numbers").wait_for(timeout=180_000)
        get_player(page)
        wait_until_idle(page)
        screenshot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    screenshot.save(OUTPUT_DIRECTORY / "screenshot.png", optimize=True)


with sync_playwright() as playwright, launch_chromium(playwright) as chromium:
    save_gif(chromium)
    save_screenshot(chromium)
