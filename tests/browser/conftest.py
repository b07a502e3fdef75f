"""A real server and a real browser. Every page is watched for errors and outside requests."""

import pytest
from playwright.sync_api import expect, sync_playwright

from em.ui.shell import CRASH_MESSAGE
from tests.browser.driver import TIMEOUT_SECONDS, launch_chromium, serve_app

expect.set_options(timeout=TIMEOUT_SECONDS * 500)


@pytest.fixture(scope="session")
def server():
    with serve_app() as url:
        yield url


@pytest.fixture
def cold_server():
    with serve_app() as url:
        yield url


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        chromium = launch_chromium(playwright)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser, server, request):
    """Open a page as a new visitor; the arguments are those of Playwright's `new_context`."""
    allowed_prefixes = [f"{server}/", "data:", "blob:", "file:"]
    if "cold_server" in request.fixturenames:
        allowed_prefixes.append(f"{request.getfixturevalue('cold_server')}/")
    contexts, errors = [], []

    def check_request(sent):
        if not sent.url.startswith(tuple(allowed_prefixes)):
            errors.append(f"Request off the server: {sent.url}")

    def open_page(**options):
        defaults = {"base_url": server, "viewport": {"width": 1366, "height": 768}}
        context = browser.new_context(**defaults | options)
        context.set_default_timeout(TIMEOUT_SECONDS * 1000)
        context.on("request", check_request)
        context.on("weberror", lambda event: errors.append(f"Page error: {event.error}"))
        contexts.append(context)
        return context.new_page()

    yield open_page
    for context in contexts:
        for page in context.pages:
            crashes = page.get_by_test_id("stException").or_(page.get_by_text(CRASH_MESSAGE))
            errors += crashes.all_inner_texts()
        context.close()
    assert not errors


@pytest.fixture
def page(visit):
    return visit()
