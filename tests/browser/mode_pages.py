"""Locators and actions for the mode pages."""

from playwright.sync_api import expect

from tests.browser.driver import wait_until_idle

PAGE_TITLES = {
    "coins": "Coins",
    "missing": "Missing values (MCEM)",
    "clusters": "Clusters (GMM)",
    "sequences": "Sequences (HMM)",
    "data": "Data",
}


def get_answer(page):
    return page.locator(".st-key-answer")


def get_data_line(page):
    return page.locator(".st-key-data-line")


def navigate_to(page, address):
    """Change page by the navigation bar, which keeps the visitor's session."""
    page.get_by_test_id("stHeader").get_by_role(
        "link", name=PAGE_TITLES[address], exact=True
    ).click()
    page.wait_for_url(f"**/{address}*")
    wait_until_idle(page)


def send_file(uploader, name, content):
    data = content if isinstance(content, bytes) else content.encode()
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
    uploader.locator("input[type=file]").set_input_files(file)


def upload_table(page, name, content, address):
    """Load a file on the Data page, then open a mode page."""
    if page.url == "about:blank":
        page.goto("/data")
    else:
        navigate_to(page, "data")
    wait_until_idle(page)
    send_file(page.get_by_test_id("stFileUploader").first, name, content)
    expect(page.get_by_text(name).first).to_be_visible()
    wait_until_idle(page)
    navigate_to(page, address)


def choose_option(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def toggle_setting(page, label):
    page.get_by_test_id("stSidebar").get_by_text(label, exact=True).click()


def open_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()
    wait_until_idle(page)


def download_file(page, label):
    """Click the download button with `label`, and return the path of its file."""
    with page.expect_download() as download:
        page.get_by_role("button").get_by_text(label, exact=True).click()
    return download.value.path()
