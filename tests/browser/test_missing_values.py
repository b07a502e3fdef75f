from pathlib import Path

import pandas as pd
from playwright.sync_api import expect

from tests.browser.driver import assert_plays, wait_until_idle
from tests.browser.mode_pages import download_file, get_answer, open_tab, upload_table

MIXED_TYPES = Path(__file__).parents[1] / "missing" / "inputs" / "mixed_types.csv"


def test_a_mixed_table_is_imputed_analysed_and_exported(page):
    upload_table(page, MIXED_TYPES.name, MIXED_TYPES.read_bytes(), "missing")
    expect(get_answer(page)).to_contain_text("Allowing for 314 gaps")
    expect(page.get_by_text("a Gaussian copula")).to_be_visible()
    assert_plays(page)

    open_tab(page, "Analyse")
    page.get_by_text("Means by group", exact=True).click()
    expect(page.get_by_text("Mean of salary by remote")).to_be_visible()
    page.get_by_text("Regression", exact=True).click()
    expect(page.get_by_text("Linear regression of salary")).to_be_visible()
    page.get_by_role("slider", name="Missing values are lower or higher").press("ArrowRight")
    expect(page.get_by_text("higher, it would be")).to_be_visible()

    open_tab(page, "Download")
    page.get_by_role("button", name="Make the tables").click()
    expect(page.get_by_text("Long CSV for R’s mice")).to_be_visible()
    wait_until_idle(page)
    exported = pd.read_csv(download_file(page, "Long CSV for R’s mice"))
    missing_counts = exported.isna().sum(axis=1).groupby(exported[".imp"]).sum()
    assert missing_counts.tolist() == [314] + [0] * 20
