"""A GIF's frames are drawn by the player, in the browser."""

import numpy as np
import pytest
from PIL import Image, ImageSequence
from playwright.sync_api import expect

from em.figures.style import get_colour
from tests.browser.driver import get_player

pytestmark = pytest.mark.slow


def download_gif(page):
    with page.expect_download(timeout=180_000) as download:
        page.get_by_role("button", name="GIF for slides").click()
    assert download.value.suggested_filename == "em-lab-lesson.gif"
    return download.value.path()


def count_pixels(image, colour):
    difference = np.asarray(image, int) - list(bytes.fromhex(colour[1:]))
    return (abs(difference).max(axis=-1) < 50).sum()


def test_gif_goes_from_grey_to_group_colours_on_white_in_dark_mode(visit):
    page = visit(color_scheme="dark", reduced_motion="reduce")
    page.goto("/learn?lesson=5. When it fails&failure=Identical starts")
    get_player(page)
    page.get_by_text("Use EM Lab’s defaults").click()
    expect(page.locator(".em-caption")).to_contain_text("kept the best")
    path = download_gif(page)
    frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(path))]
    assert len({frame.tobytes() for frame in frames}) > 8
    assert path.stat().st_size < 2_000_000
    assert frames[0].getpixel((0, 0)) == (255, 255, 255)
    assert count_pixels(frames[-1], get_colour(1)) > count_pixels(frames[0], get_colour(1)) + 500
    expect(page.locator(".em-recording, .em-download")).to_have_count(0)


def test_recording_can_be_cancelled_and_restarted(visit):
    page = visit(reduced_motion="reduce")
    page.goto("/learn?lesson=2. Why it climbs")
    page.get_by_role("button", name="GIF for slides").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".em-recording")).to_have_count(0)
    assert Image.open(download_gif(page)).n_frames > 15
