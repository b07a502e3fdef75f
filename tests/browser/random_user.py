"""A visitor who clicks at random and never waits, and whose right answer is known."""

import contextlib
import random
import re

import numpy as np
import pandas as pd
from playwright.sync_api import Error, expect

from em.ui.shell import CRASH_MESSAGE
from tests.browser.driver import wait_until_idle
from tests.browser.mode_pages import (
    PAGE_TITLES,
    choose_option,
    get_answer,
    navigate_to,
    upload_table,
)

CLICK_TIMEOUT_MS = 2000
BUTTON_PATTERN = re.compile(
    "Cancel|Start again|random guess|Back to the best|^Test|Bootstrap|Make the|Put back|anyway"
)


class RandomUser:
    """Visitor `number` has a unique table, with `number` in its column names."""

    def __init__(self, page, number, row_count=400):
        self.page, self.number, self.random = page, number, random.Random(number)
        self.errors, self.click_count = [], 0
        centres = 1000 * (number + 1) + np.resize([0, 50], row_count)
        values = np.random.default_rng(number).normal(centres[:, None], 3, (row_count, 3)).round(2)
        frame = pd.DataFrame(values, columns=[f"visitor{number}{letter}" for letter in "abc"])
        frame.iloc[::7, 1] = np.nan
        self.content = frame.to_csv(index=False)

    def upload_table(self, name="mine.csv"):
        upload_table(self.page, name, self.content, "clusters")

    def act_randomly(self):
        actions = [
            self._click_button,
            self._click_tab,
            self._choose_option,
            self._choose_option,
            self._click_toggle,
        ]
        if self.page.get_by_role("button", name="Cancel").count():
            actions += [self._click_cancel] * 3
        with contextlib.suppress(Error):
            self.random.choice([*actions, self._change_page])()
            self.click_count += 1
        self.page.keyboard.press("Escape")
        page_text = self.page.get_by_test_id("stApp").inner_text()
        if CRASH_MESSAGE in page_text or "Traceback" in page_text:
            self.errors.append(f"Visitor {self.number} met a crash at {self.page.url}")
        if foreign := set(re.findall(r"visitor(\d+)", page_text)) - {str(self.number)}:
            self.errors.append(f"Visitor {self.number} saw the data of {foreign}")

    def assert_own_answer(self):
        """Assert that a new upload gets this visitor's answer, whatever the earlier actions."""
        self.upload_table("again.csv")
        choose_option(self.page, "Number of groups", "2")
        low = 1000 * (self.number + 1)
        expected = rf"EM fitted two groups.*low visitor{self.number}. \(({low:,}|{low - 1:,})\."
        expect(get_answer(self.page)).to_contain_text(re.compile(expected), timeout=120_000)
        wait_until_idle(self.page)
        navigate_to(self.page, "data")

    def _click_any(self, locator):
        locator = locator.filter(visible=True)
        if not (count := locator.count()):
            raise Error("Nothing to click.")
        locator.nth(self.random.randrange(count)).click(timeout=CLICK_TIMEOUT_MS, force=True)

    def _click_cancel(self):
        self._click_any(self.page.get_by_role("button", name="Cancel"))

    def _click_button(self):
        self._click_any(self.page.get_by_role("button", name=BUTTON_PATTERN))

    def _click_tab(self):
        self._click_any(self.page.get_by_role("tab"))

    def _choose_option(self):
        self._click_any(self.page.get_by_test_id("stSidebar").get_by_role("combobox"))
        self.page.get_by_role("option").first.wait_for(timeout=CLICK_TIMEOUT_MS)
        self._click_any(self.page.get_by_role("option"))

    def _click_toggle(self):
        self._click_any(
            self.page.locator("[data-testid=stSidebar] :is(summary, .stCheckbox label)")
        )

    def _change_page(self):
        title = self.random.choice([*PAGE_TITLES.values(), PAGE_TITLES["clusters"]])
        self._click_any(self.page.get_by_test_id("stHeader").get_by_role("link", name=title))
