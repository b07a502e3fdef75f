"""Starting the app and a browser, and waiting on what they show."""

import hashlib
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_SECONDS = 60  # Generous, for a busy machine.


@contextmanager
def serve_app(*options, script=None):
    """Run the app, or `script`, with Streamlit `options` on a free loopback port; yield its URL."""
    port = find_free_port()
    command = ["streamlit", "run", str(script)] if script else ["em.ui.launch"]
    options = [f"--server.port={port}", "--server.headless=true", *options]
    process = subprocess.Popen(
        [sys.executable, "-m", *command, *options], cwd=ROOT, stdout=subprocess.DEVNULL
    )
    try:
        wait_for_port(port, process)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for_port(port, process):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise RuntimeError(f"The server did not listen on port {port}.")


def launch_chromium(playwright):
    """Launch the Chromium on PATH, or else the one that `playwright install chromium` fetched."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    return playwright.chromium.launch(executable_path=path)


def wait_until_idle(page):
    """Wait until the script has stayed idle long enough for a pending rerun to have begun."""
    page.wait_for_function(
        """() => {
            const app = document.querySelector('[data-testid="stApp"]');
            const idle = app?.dataset.testScriptState === "notRunning"
                && app.dataset.testConnectionState === "CONNECTED";
            window.idleSince = idle ? window.idleSince ?? performance.now() : null;
            if (!idle || performance.now() - window.idleSince < 400) return false;
            window.idleSince = null;
            return true;
        }""",
        timeout=TIMEOUT_SECONDS * 1000,
    )


def get_player(page):
    """Return the page's first player, once it has drawn a frame."""
    player = page.locator(".em-player[data-frame]").first
    player.wait_for(timeout=TIMEOUT_SECONDS * 1000)
    return player


def hash_drawing(page):
    """Return a digest of the Plotly traces and canvas pixels that the player now shows."""
    content = get_player(page).evaluate(
        """root => [...root.querySelectorAll(".scatterlayer")].map(layer => layer.innerHTML)
            + root.querySelector("canvas").toDataURL()"""
    )
    return hashlib.sha256(content.encode()).hexdigest()


def seek_frame(page, frame):
    """Pause on a frame, by the slider, and wait until it is drawn."""
    get_player(page).get_by_role("slider", name="Step").fill(str(frame))
    expect(get_player(page)).to_have_attribute("data-frame", str(frame))


def assert_plays(page):
    """Assert that the player advances, and that its first three frames all differ."""
    seek_frame(page, 0)
    get_player(page).get_by_role("button", name="Play", exact=True).click()
    expect(get_player(page)).not_to_have_attribute("data-frame", "0")
    drawings = set()
    for frame in range(3):
        seek_frame(page, frame)
        drawings.add(hash_drawing(page))
    assert len(drawings) == 3


def get_screen_position(page, x, y, panel=1):
    """Return the screen position of a point given in a panel's data units. Panels count from 1."""
    return (
        get_player(page)
        .locator(".em-plot")
        .evaluate(
            """(plot, [x, y, n]) => {
            const { left, top } = plot.getBoundingClientRect();
            const [xAxis, yAxis] = ["x", "y"].map(name => plot._fullLayout[`${name}axis${n}`]);
            return [left + xAxis._offset + xAxis.l2p(x), top + yAxis._offset + yAxis.l2p(y)];
        }""",
            [float(x), float(y), panel if panel > 1 else ""],
        )
    )


def drag_mouse(page, start, end, steps=8):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=steps)
    page.mouse.up()


def get_centre(locator):
    box = locator.bounding_box()
    return [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]


@contextmanager
def expect_new_animation(page):
    """Wait, on leaving, until the player shows another animation."""
    before = get_player(page).get_attribute("data-animation")
    yield
    expect(get_player(page)).not_to_have_attribute(
        "data-animation", before, timeout=TIMEOUT_SECONDS * 1000
    )
