"""What a visitor waits for, timed in a headless Chromium against a real server."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from time import perf_counter
from unittest.mock import patch

import pyarrow as pa
import pyarrow.csv
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.harness import Measurement, compare_speed, compare_with_limit, format_duration
from benchmarks.tables import generate_groups
from tests.browser.driver import ROOT, get_player, launch_chromium, serve_app, wait_until_idle

BARE_PAGE = Path(__file__).with_name("bare_page.py")
MAX_RATIO_TO_BARE_PAGE = 1.5
LAUNCH_COUNT = 3
PAUSES = (0, 4)  # seconds for which the visitor watches an answer before changing a setting
# Each expression identifies what is drawn, and is undefined until something is.
ANIMATION_ID = "document.querySelector('.em-player[data-frame]')?.dataset.animation"
CHART_ID = "document.querySelector('.scatterlayer .point')?.getAttribute('transform')"
# Sets `window.changed` to the seconds from the last click until DRAWING_ID has another value.
WATCH_FOR_CHANGE = """() => {
    const before = DRAWING_ID;
    let clickTime;
    document.addEventListener("pointerup", () => (clickTime = performance.now()), true);
    window.changed = new Promise(resolve => new MutationObserver(() => {
        const now = DRAWING_ID;
        if (now && now !== before && !document.querySelector(".st-key-provisional")) {
            resolve((performance.now() - clickTime) / 1000);
        }
    }).observe(document.body, { subtree: true, attributes: true, childList: true }));
}"""
# Seconds per frame, while all the frames play as fast as they can.
TIME_PLAYER = """root => new Promise(resolve => {
    const startTime = performance.now(), last = root.dataset.frames - 1;
    new MutationObserver(() => {
        if (root.dataset.frame == last) resolve((performance.now() - startTime) / 1000 / last);
    }).observe(root, { attributeFilter: ["data-frame"] });
    root.querySelector(".em-main").click();
})"""
TIME_PEER = """plot => new Promise(resolve => {
    const startTime = performance.now(), count = plot._transitionData._frames.length;
    plot.on("plotly_animated", () => resolve((performance.now() - startTime) / 1000 / count));
    plot.querySelector(".updatemenu-button").dispatchEvent(new MouseEvent("click"));
})"""
SETTING_CHANGES = (
    ("/coins?example=betablocker", "Number of", ("2", "3", "4")),
    ("/missing?example=bivariate", "Draws for each gap", ("5", "20", "100")),
    ("/clusters?example=faithful&shape=full", "Number of groups", ("3", "4", "5")),
    ("/clusters?example=penguins", "Number of groups", ("2", "4", "5")),
    ("/sequences?example=geyser", "Number of states", ("2", "4", "5")),
)


def run() -> Iterator[Measurement]:
    with sync_playwright() as playwright, launch_chromium(playwright) as browser:
        yield measure_launch(browser, "Launch to a playing animation")
        with tempfile.TemporaryDirectory() as directory, patch.dict(os.environ):
            os.environ["NUMBA_CACHE_DIR"] = directory
            yield measure_launch(browser, "The same with no kernel compiled yet")
        yield from measure_playback(browser)
        with serve_app(script=BARE_PAGE) as url:
            bare_seconds = time_changes(browser, url, CHART_ID, "Seed", tuple("1234567"))
        with serve_app() as url:
            for path, label, options in SETTING_CHANGES:
                for pause in PAUSES:
                    seconds = time_changes(browser, url + path, ANIMATION_ID, label, options, pause)
                    work = f"A setting changed after {pause} s, to the new animation, {path}"
                    yield compare_with_bare_page(work, seconds, bare_seconds)
            yield from measure_upload(browser, url)


def open_page(browser: Browser) -> Page:
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(300_000)
    return page


def compare_with_bare_page(work: str, seconds: float, bare_seconds: float) -> Measurement:
    ratio = seconds / bare_seconds
    return Measurement(
        work,
        format_duration(seconds),
        f"bare Streamlit page {format_duration(bare_seconds)}",
        f"{ratio:.2f} of its time",
        f"{MAX_RATIO_TO_BARE_PAGE}",
        ratio <= MAX_RATIO_TO_BARE_PAGE,
    )


def time_launch(browser: Browser, script: Path, drawing_id: str) -> float:
    """Return the seconds from `streamlit run` to the first drawing, with an empty browser cache."""
    with open_page(browser) as page:
        start_time = perf_counter()
        with serve_app(script=script) as url:
            page.goto(url, wait_until="commit")
            page.wait_for_function(drawing_id)
            return perf_counter() - start_time


def measure_launch(browser: Browser, work: str) -> Measurement:
    pairs = [
        (
            time_launch(browser, ROOT / "app.py", ANIMATION_ID),
            time_launch(browser, BARE_PAGE, CHART_ID),
        )
        for _ in range(LAUNCH_COUNT)
    ]
    seconds, bare_seconds = map(median, zip(*pairs, strict=True))
    return compare_with_bare_page(work, seconds, bare_seconds)


def time_changes(
    browser: Browser,
    url: str,
    drawing_id: str,
    label: str,
    options: Sequence[str],
    pause: float = 0,
) -> float:
    """Return the median seconds from choosing each of `options` to the new drawing."""
    durations = []
    with open_page(browser) as page:
        page.goto(url)
        page.wait_for_function(drawing_id)
        page.get_by_role("progressbar").wait_for(state="detached")
        for option in options:
            wait_until_idle(page)
            page.wait_for_timeout(1000 * pause)
            page.get_by_role("combobox", name=label).click()
            page.evaluate(WATCH_FOR_CHANGE.replace("DRAWING_ID", drawing_id))
            page.get_by_role("option", name=option, exact=True).click()
            durations.append(page.evaluate("window.changed"))
    return median(durations)


def measure_upload(browser: Browser, url: str) -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as directory, open_page(browser) as page:
        path, values = Path(directory) / "large.csv", generate_groups(1_000_000, 10, 4).round(4)
        pyarrow.csv.write_csv(pa.table({f"x{j}": values[:, j] for j in range(10)}), path)
        page.goto(f"{url}/clusters")
        get_player(page)
        page.get_by_role("button", name="Change data").click()
        page.get_by_role("tab", name="Your file").click()
        start_time = perf_counter()
        page.locator("input[type=file]").set_input_files(path)
        page.get_by_text("Your data: large.csv").wait_for()
        read_time = perf_counter()
        page.locator(".st-key-provisional .em-player[data-frame]").wait_for()
        provisional_seconds = perf_counter() - read_time
        page.locator(".st-key-answer").wait_for()
        get_player(page).get_by_text("of the 1,000,000 rows").wait_for()
        answer_seconds = perf_counter() - start_time
    yield compare_with_limit("1M×10 read, to a provisional run", provisional_seconds, 1)
    yield compare_with_limit("Upload of 1M×10 to the answer's animation", answer_seconds, 15)


def measure_playback(browser: Browser) -> Iterator[Measurement]:
    script = Path(__file__).with_name("playback.py")
    with serve_app(script=script) as url, open_page(browser) as page:
        page.goto(url)
        seconds = get_player(page).evaluate(TIME_PLAYER)
        page.goto(f"{url}?peer=1")
        page.locator(".updatemenu-button").wait_for()
        wait_until_idle(page)
        peer_seconds = page.locator(".js-plotly-plot").evaluate(TIME_PEER)
    rate = f"{1 / seconds:.0f} frames/s"
    yield Measurement("Playback at 5,000 points", rate, "", "", "30 frames/s", 1 / seconds >= 30)
    yield compare_speed("One frame at 5,000 points", seconds, "st.plotly_chart", peer_seconds, 3)
