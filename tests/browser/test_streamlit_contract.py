"""The behaviour that em/ui/streamlit_internals.py and workspace.js need from Streamlit."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.driver import ROOT, serve_app, wait_until_idle
from tests.browser.mode_pages import send_file


@pytest.fixture(scope="module")
def contract_url():
    with serve_app(script=Path(__file__).with_name("contract_app.py")) as url:
        yield url


@pytest.fixture
def contract_page(browser, contract_url):
    with browser.new_page() as page:
        page.goto(contract_url)
        wait_until_idle(page)
        yield page


def test_only_one_module_imports_the_private_api():
    pattern = re.compile(r"streamlit\.(runtime|proto|elements)|from streamlit import .*runtime")
    paths = [ROOT / "app.py", *ROOT.glob("em/**/*.py"), *ROOT.glob("pages/*.py")]
    importers = [path.name for path in paths if pattern.search(path.read_text("utf-8"))]
    assert importers == ["streamlit_internals.py"]


def test_history_navigation_is_told_from_a_click(contract_page):
    contract_page.get_by_role("button", name="Set query").click()
    contract_page.wait_for_url("**step=1")
    expect(contract_page.get_by_text("history: False")).to_be_visible()
    wait_until_idle(contract_page)
    contract_page.go_back()
    expect(contract_page.get_by_text("history: True")).to_be_visible()


def test_release_upload_frees_the_file(contract_page):
    send_file(contract_page.get_by_test_id("stFileUploader"), "a.csv", "x\n1\n")
    expect(contract_page.get_by_text("stored files: 1 then 0")).to_be_visible()


def test_disconnection_frees_what_callbacks_refer_to(contract_page, browser, contract_url):
    with browser.new_page() as other:
        other.goto(contract_url)
        expect(other.get_by_text("live payloads: 2")).to_be_visible()
    wait_until_idle(contract_page)
    contract_page.get_by_role("button", name="Rerun").click()
    expect(contract_page.get_by_text("live payloads: 1")).to_be_visible()


def test_reconnection_is_announced_to_the_window(browser, contract_url):
    with browser.new_page() as page:
        page.add_init_script(
            "addEventListener('message', ({ data }) => (window.types ??= []).push(data?.type))"
        )
        page.goto(contract_url)
        page.wait_for_function("window.types?.includes('WEBSOCKET_CONNECTED')")
