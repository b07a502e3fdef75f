"""Many visitors in a row and at once, and what the server holds after they leave.

The app runs in a child process on loopback. That process is this module again, with a thread
that answers each line of its standard input with statistics of the server.
"""

import gc
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, expect, sync_playwright
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from benchmarks.harness import Measurement, make_skipped
from tests.browser.driver import ROOT, find_free_port, launch_chromium, wait_for_port
from tests.browser.random_user import RandomUser

SEQUENTIAL_VISITOR_COUNT = 200
WARM_UP_VISITOR_COUNT = 3
CONCURRENT_VISITOR_COUNT = 10
ACTIONS_PER_VISITOR = 15
STORE_MEGABYTES = 200
RESIDENT_TOLERANCE = 1.5
"""The allocator keeps freed pages, and new work arrives between evictions."""
STATM_PATH = Path("/proc/self/statm")
EXPIRE_COMMAND = "expire"


class Server(NamedTuple):
    """`get_statistics` takes "", or `EXPIRE_COMMAND` to expire disconnected workspaces first."""

    port: int
    get_statistics: Callable[[str], dict[str, float]]
    log_path: Path


def run() -> Iterator[Measurement]:
    if not STATM_PATH.exists():
        yield make_skipped("Memory after many visitors", "reads Linux's /proc")
        return
    expect.set_options(timeout=120_000)
    with start_server() as server:
        yield from measure_sequential_visitors(server)
        with sync_playwright() as playwright, launch_chromium(playwright) as browser:
            yield from measure_concurrent_visitors(browser, server)
        yield from measure_leftovers(server)


def expect_zero(work: str, count: float, context: str = "") -> Measurement:
    return Measurement(work, f"{count:.0f}", context, "", "0", count == 0)


def visit_without_browser(port: int, seed: int) -> None:
    """Open Clusters on a new table of 30,000 × 4, wait for its answer, and disconnect."""
    request = BackMsg()
    request.rerun_script.page_name = "clusters"
    request.rerun_script.query_string = (
        f"generate=clusters&gen_rows=30000&gen_columns=4&gen_groups=2&gen_seed={seed}"
        "&k=2&shape=diag&log=false"
    )
    with connect(f"ws://127.0.0.1:{port}/_stcore/stream", max_size=None, proxy=None) as socket:
        has_tabs = False
        while not has_tabs:
            socket.send(request.SerializeToString())
            message = ForwardMsg()
            while not message.HasField("script_finished"):
                message.ParseFromString(socket.recv(timeout=120))
                has_tabs |= message.delta.add_block.tab.label == "Numbers"
            if not has_tabs:
                time.sleep(0.1)


def measure_sequential_visitors(server: Server) -> Iterator[Measurement]:
    for seed in range(WARM_UP_VISITOR_COUNT):
        visit_without_browser(server.port, seed)
    before = server.get_statistics(EXPIRE_COMMAND)
    for seed in range(SEQUENTIAL_VISITOR_COUNT):
        visit_without_browser(server.port, WARM_UP_VISITOR_COUNT + seed)
    after = server.get_statistics("")
    stored, growth = after["stored"], after["resident"] - before["resident"]
    yield Measurement(
        f"Workspace store after {SEQUENTIAL_VISITOR_COUNT} visitors with 30k×4 tables",
        f"{stored:.0f} MB",
        f"{after['workspaces']} workspaces kept",
        "",
        f"{STORE_MEGABYTES} MB",
        STORE_MEGABYTES / 2 < stored <= STORE_MEGABYTES,
    )
    limit = RESIDENT_TOLERANCE * STORE_MEGABYTES
    yield Measurement(
        "Growth of the server's resident memory over those visitors",
        f"{growth:.0f} MB",
        f"{before['resident']:.0f} MB before",
        f"{growth / STORE_MEGABYTES:.2f} of the store's limit",
        f"{limit:.0f} MB",
        growth <= limit,
    )


def measure_concurrent_visitors(browser: Browser, server: Server) -> Iterator[Measurement]:
    visitors = []
    for number in range(CONCURRENT_VISITOR_COUNT):
        page = browser.new_page(
            base_url=f"http://127.0.0.1:{server.port}",
            viewport={"width": 1366, "height": 768},
            reduced_motion="reduce",
        )
        page.set_default_timeout(60_000)
        visitors.append(RandomUser(page, number, 400 if number % 3 else 50_000))
        visitors[-1].upload_table()
    for _ in range(ACTIONS_PER_VISITOR):
        for visitor in visitors:
            visitor.act_randomly()
    # Half leave in the middle of their work; the rest must get their own answer.
    for visitor in visitors[::2]:
        visitor.page.context.close()
    for visitor in visitors[1::2]:
        visitor.assert_own_answer()
    yield expect_zero(
        f"Crashes and foreign results, {len(visitors)} visitors at once",
        sum(len(visitor.errors) for visitor in visitors),
        f"{sum(visitor.click_count for visitor in visitors)} random clicks",
    )


def measure_leftovers(server: Server) -> Iterator[Measurement]:
    before, deadline = server.get_statistics(""), time.monotonic() + 30
    while True:
        after = server.get_statistics(EXPIRE_COMMAND)
        if not (after["jobs"] or after["fits"] or after["tables"]) or time.monotonic() > deadline:
            break
        time.sleep(0.5)
    for name in "jobs", "fits", "tables":
        work = f"Visitors' {name} in memory after the idle time"
        yield expect_zero(work, after[name], f"{before[name]} before")
    traceback_count = server.log_path.read_text().count("Traceback")
    yield expect_zero("Tracebacks in the server's log", traceback_count)


@contextmanager
def start_server() -> Iterator[Server]:
    port = find_free_port()
    options = [f"--server.port={port}", "--server.headless=true"]
    with tempfile.NamedTemporaryFile("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.visitors", *options],
            cwd=ROOT,
            env=os.environ | {"EM_LAB_MAX_MEGABYTES": str(STORE_MEGABYTES)},
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
        )

        def get_statistics(command: str) -> dict[str, float]:
            print(command, file=process.stdin, flush=True)
            return json.loads(next(line for line in process.stdout if line.startswith("{")))

        try:
            wait_for_port(port, process)
            yield Server(port, get_statistics, Path(log.name))
        finally:
            process.kill()
            process.wait()


def report_statistics() -> None:
    for command in sys.stdin:
        from em import Fit
        from em.data import Table
        from em.ui.job import THREAD_NAME
        from em.ui.workspace import STORE

        idle_seconds = STORE.idle_seconds
        if command.strip() == EXPIRE_COMMAND:
            STORE.idle_seconds = 0
        STORE.evict()
        STORE.idle_seconds = idle_seconds
        gc.collect()
        resident_pages = int(STATM_PATH.read_text().split()[1])
        objects = gc.get_objects()
        statistics = {
            "resident": resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6,
            "stored": sum(workspace.byte_count for workspace in STORE.list_workspaces()) / 1e6,
            "workspaces": len(STORE.list_workspaces()),
            "jobs": sum(thread.name == THREAD_NAME for thread in threading.enumerate()),
            "fits": sum(type(item) is Fit for item in objects),
            "tables": sum(type(item) is Table and item.origin == "upload" for item in objects),
        }
        del objects
        print(json.dumps(statistics), flush=True)


if __name__ == "__main__":
    from em.ui.launch import main

    threading.Thread(target=report_statistics, daemon=True).start()
    main()
