"""From a customer table to segments with a churn rate, and on to the report."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.browser.driver import TIMEOUT_SECONDS, assert_plays, wait_until_idle
from tests.browser.mode_pages import download_file, get_answer, open_tab, send_file
from tests.browser.test_data_page import edit_cell
from tests.references import SHARED

TELCO = SHARED / "applied" / "telco.csv"
CHURN_ROW = 20
FIT_TIMEOUT_MS = 2000 * TIMEOUT_SECONDS


def read_column(scope, title, heading):
    table = scope.get_by_role("region", name=title, exact=True, include_hidden=True).first
    index = table.locator("th").all_text_contents().index(heading)
    return table.locator(f"tbody td:nth-child({index + 1})").all_text_contents()


@pytest.mark.skipif(not TELCO.exists(), reason="telco.csv is in ../shared, which is absent")
def test_telco_segments_have_distinct_descriptions_and_churn_rates(page, tmp_path):
    page.goto("/data")
    wait_until_idle(page)
    send_file(page.get_by_test_id("stFileUploader").first, "telco.csv", TELCO.read_bytes())
    expect(page.get_by_text("2,000 rows").first).to_be_visible()
    page.get_by_role("button", name="Open in Clusters").click()
    expect(get_answer(page)).to_contain_text("sum up the rows", timeout=FIT_TIMEOUT_MS)
    page.locator(".st-key-column-summary").get_by_role("button").click()
    # The dialog must outlast the reruns that draw the rest of the page.
    page.get_by_role("button", name="Copy table", include_hidden=True).first.wait_for(
        state="attached"
    )
    expect(page.get_by_role("dialog")).to_contain_text("Columns and rows")
    edit_cell(page, CHURN_ROW, "Role", "Outcome")
    page.get_by_role("button", name="Done").click()
    expect(get_answer(page)).to_contain_text(
        re.compile(r"Churn = Yes in \d+% of its rows, against"), timeout=FIT_TIMEOUT_MS
    )
    wait_until_idle(page)
    assert_plays(page)

    open_tab(page, "Numbers")
    expect(page.get_by_role("region", name="Churn = Yes in each group")).to_be_visible()
    descriptions = read_column(page, "Descriptions", "What sets it apart")
    rates = read_column(page, "Churn = Yes in each group", "Rate")
    assert 3 <= len(set(descriptions)) == len(descriptions) == len(rates) <= 7
    percents = [float(rate.rstrip("%")) for rate in rates]
    assert min(percents) < 12 < 40 < max(percents)

    open_tab(page, "Download")
    report = shutil.copy(download_file(page, "Report (HTML)"), tmp_path / "report.html")
    page.goto(report.as_uri())
    assert read_column(page, "Churn = Yes in each group", "Rate") == rates
    expect(page.locator("body")).to_contain_text("three-step BCH method")
