"""The Data page, from a dropped file to a fit of it."""

import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from playwright.sync_api import expect

from tests.browser.driver import get_player, wait_until_idle
from tests.data.helpers import FILES, build_workbook
from tests.references import SHARED

EXPORTS = FILES.parent / "exports"
BFI = SHARED / "applied" / "bfi.csv"


def drop_file(page, content, name):
    data = content.encode() if isinstance(content, str) else content
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
    page.locator("input[type=file]").set_input_files(file)


def upload_file(page, content, name="table.csv"):
    if not page.url.endswith("/data"):
        page.goto("/data")
    wait_until_idle(page)
    drop_file(page, content, name)
    expect(page.get_by_test_id("stMain")).to_contain_text(re.compile(f"{name}|Is |does "))
    wait_until_idle(page)


def upload_sample(page, name):
    upload_file(page, (FILES / name).read_bytes(), name)


def get_heading(page):
    return page.locator(".st-key-answer")


def get_column_table(page):
    """Return the accessible copy of the grid, which itself is a canvas."""
    return page.get_by_test_id("stDataFrame").filter(visible=True).first.locator("table")


def navigate_to(page, title):
    page.get_by_role("link", name=title).first.click()
    wait_until_idle(page)


def choose_option(page, label, option):
    wait_until_idle(page)
    combobox = page.get_by_role("combobox", name=re.compile(label))
    # Scrolling can close an open list, so it must end before the list opens.
    combobox.evaluate("element => element.scrollIntoView({block: 'center'})")
    wait_until_idle(page)
    combobox.fill(option)
    page.get_by_role("option", name=option, exact=True).click()
    wait_until_idle(page)


def edit_cell(page, row, field, value):
    """Type `value` into the column table, moving to the cell with the keyboard."""
    wait_until_idle(page)
    grid = page.get_by_test_id("stDataFrame").filter(visible=True).last
    grid.scroll_into_view_if_needed()
    fields = ["Column", "Shape", "Values", "Gaps", "Type", "Role", "Gap codes", "Scale"]
    grid.click(position={"x": 20, "y": 52})
    for key in ["ArrowDown"] * row + ["ArrowRight"] * fields.index(field) + ["Enter"]:
        page.wait_for_timeout(80)
        page.keyboard.press(key)
    editor = page.locator("#portal").locator("input, textarea").first
    editor.fill(value)
    page.wait_for_timeout(200)
    page.keyboard.press("Enter")
    wait_until_idle(page)


def make_two_groups(low, high, rows=200):
    values = np.random.default_rng(0).normal(np.tile([low, high], rows // 2), 1)
    return pd.DataFrame({"size": values.round(2)}).to_csv(index=False)


def test_notes_are_listed_and_table_survives_navigation(page):
    upload_sample(page, "title_and_total.csv")
    expect(get_heading(page)).to_contain_text("6 rows, 2 columns, no gaps")
    expect(page.locator(".st-key-notes")).to_contain_text("Total 418.3")
    navigate_to(page, "Learn")
    navigate_to(page, "Data")
    expect(get_column_table(page)).to_contain_text("158.25 to 190.3")


def test_ambiguity_shows_both_readings(page):
    upload_sample(page, "ambiguous_mark.csv")
    expect(page.get_by_test_id("stDataFrame")).to_have_count(2)
    page.get_by_role("button", name="The point marks thousands").click()
    expect(get_column_table(page)).to_contain_text("3125 to 5000")


def test_suspected_code_is_accepted_in_one_click(page):
    upload_sample(page, "gap_spellings.csv")
    expect(get_heading(page)).to_contain_text("5 gaps")
    page.get_by_role("button", name="Treat as gaps").click()
    expect(get_heading(page)).to_contain_text("7 gaps")
    page.get_by_role("tab", name="Gaps").click()
    expect(page.locator(".heatmaplayer image")).to_be_visible()


def test_the_code_page_follows_the_browser_and_can_be_changed(visit):
    page = visit(locale="ru-RU")
    upload_sample(page, "russian_excel.csv")
    expect(get_column_table(page)).to_contain_text("Рост")
    page.get_by_text("Read the file differently").click()
    choose_option(page, "Code page", "Western European")
    expect(get_column_table(page)).to_contain_text("Ðîñò")


def test_another_sheet_can_be_chosen(page):
    data = build_workbook({"First": [["a"], [1], [5], [2]], "Second": [["b", "c"], [1, 2]]})
    upload_file(page, data, "book.xlsx")
    expect(get_heading(page)).to_contain_text("3 rows, 1 column")
    page.get_by_text("Read the file differently").click()
    choose_option(page, "Sheet", "Second")
    expect(get_heading(page)).to_contain_text("1 row, 2 columns")


def test_names_are_escaped_and_invalid_file_shows_error(page):
    upload_file(page, "![a](http://127.0.0.1:9/a.png),**b**\n1,2\n3,<b>x</b>\n4,6\n5,NA\n")
    expect(page.locator(".st-key-notes")).to_contain_text("“**b**”")
    expect(page.locator(".st-key-notes")).to_contain_text("“<b>x</b>” in row 2")
    upload_file(page, "\n", "empty.csv")
    expect(page.get_by_role("alert")).to_contain_text("The file is empty")


def test_pasted_tosses_lead_to_the_coins_page(page):
    page.goto("/data")
    page.get_by_role("radio", name="Paste").click()
    page.get_by_role("textbox").fill("heads\ttosses\n" + "2\t20\n3\t20\n17\t20\n18\t20\n" * 5)
    page.get_by_role("button", name="Read the cells").click()
    page.get_by_role("button", name="Open in Coins").click()
    get_player(page)
    expect(page.get_by_test_id("stMain")).to_contain_text("Pasted cells")


def test_generated_data_follows_its_settings_and_downloads(page):
    page.goto("/data")
    page.get_by_role("radio", name="Generate").click()
    page.get_by_role("button", name="Generate").click()
    expect(get_heading(page)).to_contain_text("300 rows")
    page.get_by_role("spinbutton", name="Rows").fill("120")
    page.keyboard.press("Enter")
    expect(get_heading(page)).to_contain_text("120 rows")
    wait_until_idle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the table").click()
    assert pd.read_csv(download.value.path()).shape == (120, 3)


def test_a_scale_chosen_here_is_used_by_the_fit(page):
    page.goto("/data")
    page.get_by_role("radio", name="Example").click()
    page.get_by_role("radio", name="Galaxy speeds").click()
    edit_cell(page, 0, "Scale", "Log")
    page.get_by_role("button", name="Open in Clusters").click()
    expect(get_player(page)).to_contain_text(re.compile("log.*velocity|velocity.*log"))


def test_sessions_are_isolated(visit):
    first, second = visit(), visit()
    upload_file(first, make_two_groups(120, 140))
    upload_file(second, make_two_groups(720, 740))
    for page in (first, second):
        page.get_by_role("button", name="Open in Clusters").click()
    for page, own, other in ((first, "140", "740"), (second, "740", "140")):
        get_player(page)
        expect(page.get_by_test_id("stMain")).to_contain_text(own)
        expect(page.get_by_test_id("stMain")).not_to_contain_text(other)


def test_one_changed_cell_in_a_large_file_changes_the_answer(page):
    rows = ["1,1000\n", "999,1000\n"] * 30_000
    shares = []
    for cell in ("1,1000\n", "9000000,10000000\n"):
        rows[31_234] = cell
        if shares:
            navigate_to(page, "Data")
        upload_file(page, "heads,tosses\n" + "".join(rows))
        page.get_by_role("button", name="Open in Coins").click()
        get_player(page)
        wait_until_idle(page)
        shares.append(get_heading(page).inner_text())
    assert shares[0] != shares[1]


def test_upload_survives_an_unsuitable_page(page):
    upload_file(page, make_two_groups(120, 140), "mine.csv")
    navigate_to(page, "Coins")
    expect(page.get_by_test_id("stMain")).to_contain_text("Two coins")
    navigate_to(page, "Clusters")
    get_player(page)
    expect(page.get_by_test_id("stMain")).to_contain_text("140")
    page.get_by_role("button", name="Change data").click()
    page.get_by_role("radio", name="Iris flowers").click()
    expect(page.get_by_test_id("stMain")).to_contain_text("150 rows")
    page.get_by_role("tab", name="Your file").click()
    page.get_by_role("button", name="Back to mine.csv").click()
    expect(page.get_by_test_id("stMain")).to_contain_text("200 rows")


def test_a_file_dropped_on_a_mode_page_is_fitted_there_unless_it_has_notes(page):
    page.goto("/clusters")
    get_player(page)
    page.get_by_role("button", name="Change data").click()
    for content, shown in (
        (make_two_groups(120, 140), "200 rows"),
        ("My title\n\n" + make_two_groups(120, 140), "How it was read"),
    ):
        page.get_by_role("tab", name="Your file").click()
        drop_file(page, content, "mine.csv")
        expect(page.get_by_test_id("stMain")).to_contain_text(shown)
        wait_until_idle(page)


def upload_export(page, name):
    upload_file(page, (EXPORTS / name).read_bytes(), name)


def open_recommended_mode(page, title):
    page.get_by_role("button", name=f"Open in {title}").click()
    get_player(page)
    wait_until_idle(page)


@pytest.mark.skipif(not BFI.exists(), reason="bfi.csv is not distributed with the project")
def test_five_scale_scores_and_their_profiles(page):
    upload_file(page, BFI.read_bytes(), "bfi.csv")
    page.get_by_role("tab", name="Scale scores").click()
    page.get_by_role("button", name="Make 5 suggested scores").click()
    main = page.get_by_test_id("stMain")
    expect(main).to_contain_text("is the mean of C1, C2, C3, C4 and C5, with C4 and C5 reversed")
    expect(main).to_contain_text(re.compile(r"N4 and N5\. The items agree \(Cronbach’s α 0\.81\)"))
    open_recommended_mode(page, "Clusters")
    expect(page.locator(".st-key-column-summary")).to_contain_text("5 of 33 columns")
    expect(get_heading(page)).to_contain_text(re.compile("[ACENO] score"))
    page.get_by_role("tab", name="Numbers", exact=True).click()
    for stem in "ACENO":
        expect(page.get_by_role("tabpanel", name="Numbers")).to_contain_text(f"{stem} score")


def test_labelled_spss_file_gives_a_result(page, tmp_path):
    frame = pd.read_csv(EXPORTS / "ratings_with_9.csv")
    labels = {1: "Never", 2: "Rarely", 3: "Sometimes", 4: "Often", 5: "Always", 9: "Refused"}
    pyreadstat.write_sav(
        frame,
        tmp_path / "survey.sav",
        variable_value_labels=dict.fromkeys(frame, labels),
        missing_ranges={name: [9] for name in frame},
    )
    upload_file(page, (tmp_path / "survey.sav").read_bytes(), "survey.sav")
    expect(get_heading(page)).to_contain_text("300 rows, 6 columns, 150 gaps")
    open_recommended_mode(page, "Survey answers")
    expect(get_heading(page)).to_contain_text("two classes")
    expect(get_heading(page)).to_contain_text(re.compile("Often|Rarely"))


def test_detected_codes_can_be_undone_and_edited(page):
    upload_export(page, "ratings_with_98_and_99.csv")
    expect(get_heading(page)).to_contain_text("158 gaps")
    page.get_by_role("button", name="Keep as values").click()
    expect(get_heading(page)).to_contain_text("no gaps")
    edit_cell(page, 0, "Gap codes", "98, 99")
    expected = pd.read_csv(EXPORTS / "ratings_with_98_and_99.csv")["q1"].isin([98, 99]).sum()
    expect(get_heading(page)).to_contain_text(f"{expected} gaps")


def test_row_filter_and_role_reach_the_fit(page):
    upload_export(page, "numeric_id_columns.csv")
    page.get_by_role("tab", name="Filter rows").click()
    choose_option(page, "Keep only rows where", "height")
    page.get_by_role("textbox", name="Value").fill("170")
    page.keyboard.press("Enter")
    wait_until_idle(page)
    page.get_by_role("button", name="Keep these rows").click()
    expected = (pd.read_csv(EXPORTS / "numeric_id_columns.csv")["height"] >= 170).sum()
    expect(get_heading(page)).to_contain_text(f"{expected} of 240 rows")
    open_recommended_mode(page, "Clusters")
    summary = page.locator(".st-key-column-summary button")
    expect(summary).to_contain_text(f"2 of 4 columns, {expected} of 240 rows used")
    summary.click()
    expect(page.get_by_role("dialog")).to_contain_text("Not fitted: “userid” and “uniqueid”")
    edit_cell(page, 2, "Role", "Not used")
    page.get_by_role("button", name="Done").click()
    expect(summary).to_contain_text("1 of 4 columns")


def test_excluded_row_can_be_put_back(page):
    upload_sample(page, "title_and_total.csv")
    page.get_by_text("Rows that were left out").click()
    page.get_by_role("button", name="Put back").last.click()
    expect(get_heading(page)).to_contain_text("7 rows")


def test_column_table_with_300_columns(page):
    values = np.random.default_rng(0).normal(size=(50, 300)).round(2)
    upload_file(page, pd.DataFrame(values).add_prefix("v").to_csv(index=False))
    expect(get_heading(page)).to_contain_text("300 columns")
    edit_cell(page, 3, "Type", "Text")
    expect(get_column_table(page)).to_contain_text("Not used")
