"""The mode pages in a real browser, from upload to download."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from em.data import Recipe, example, generate
from tests.browser.driver import assert_plays, get_player, wait_until_idle
from tests.browser.mode_pages import (
    choose_option,
    download_file,
    get_answer,
    get_data_line,
    navigate_to,
    open_tab,
    send_file,
    toggle_setting,
    upload_table,
)

SLOW_FIT_URL = (
    "/clusters?generate=clusters&gen_rows=200000&gen_columns=12&gen_groups=8&gen_gaps=0.2"
)


def make_example_csv(key):
    return example(key).frame.to_csv(index=False)


def generate_csv(mode, **settings):
    frame = generate(Recipe(mode, rows=200, groups=2, **settings)).frame
    return frame.drop(columns="true_group").to_csv(index=False)


@pytest.mark.parametrize(
    ("address", "content", "expected_pattern"),
    [
        ("coins", "run\n" + "HHHHHHHHHT\nTTTTTTTTHT\n" * 6, "two coins.*0.10.*0.90"),
        ("coins", generate_csv("counts", overlap=0.1), "two groups"),
        ("missing", make_example_csv("airquality"), "44 gaps.*ozone is 41.9"),
        ("clusters", make_example_csv("faithful"), "two groups.*54.5"),
        ("clusters", make_example_csv("carcinoma"), "three classes"),
        ("sequences", generate_csv("sequences", overlap=0.1), "between two states"),
    ],
    ids=["coins", "counts", "missing", "clusters", "survey", "sequences"],
)
def test_uploaded_file_gets_an_answer_and_an_animation(page, address, content, expected_pattern):
    upload_table(page, "mine.csv", content, address)
    expect(get_answer(page)).to_contain_text(re.compile(expected_pattern))
    expect(get_data_line(page)).to_contain_text("Your data: mine.csv")
    assert_plays(page)
    box = get_player(page).bounding_box()
    assert box["y"] + box["height"] <= 768
    chart_title = "Observed and imputed" if address == "missing" else "Observed against fitted"
    check_text = "completely random" if address == "missing" else "fitted distribution"
    for tab, expected_text in ("Charts", chart_title), ("Checks", check_text):
        open_tab(page, tab)
        expect(page.get_by_text(expected_text).first).to_be_visible()


def test_outlier_switch_fits_student_components(page):
    upload_table(page, "mine.csv", generate_csv("clusters", outliers=0.05), "clusters")
    choose_option(page, "Number of groups", "2")
    toggle_setting(page, "Allow for outliers")
    expect(page).to_have_url(re.compile("outliers=true"))
    wait_until_idle(page)
    page.get_by_text("All parameters").click()
    expect(page.get_by_text("Degrees of freedom").first).to_be_visible()
    assert_plays(page)
    open_tab(page, "Checks")
    expect(page.get_by_text("The fit discounts")).to_be_visible()


def test_workbook_of_a_european_file_has_results_on_the_right_rows(page):
    rng = np.random.default_rng(0)
    is_large = rng.random(120) < 0.4
    frame = pd.DataFrame(rng.normal(8 * is_large[:, None] - 3, 1, (120, 2)).round(2))
    frame = frame.set_axis(["Länge", "Breite"], axis=1)
    frame.loc[5::9, "Breite"] = np.nan
    frame.insert(0, "ID", [f"P-{number:03}" for number in rng.permutation(120)])
    text = "Messungen 2026;;\n\n" + frame.to_csv(sep=";", decimal=",", index=False)
    upload_table(page, "messungen.csv", text.encode("cp1252"), "clusters")
    page.get_by_text("Rename the groups").click()
    page.get_by_label("Name for Group 2").fill("=Groß")
    page.keyboard.press("Enter")
    expect(get_answer(page)).to_contain_text("=Groß (")
    open_tab(page, "Download")
    rows = pd.read_excel(download_file(page, "Excel workbook"), "Rows", engine="openpyxl")
    pd.testing.assert_frame_equal(rows[frame.columns], frame)
    assert set(rows["ID"][rows["group"] == "=Groß"]) == set(frame["ID"][is_large])
    assert set(rows["ID"][rows["Breite was a gap"]]) == set(frame["ID"][5::9])
    assert ((rows["Breite filled"] > 1) == is_large).all()


def test_report_plays_offline_and_includes_requested_tests(visit, tmp_path):
    page = visit(reduced_motion="reduce")
    page.goto("/coins?example=betablocker&k=1&overdispersed=false")
    open_tab(page, "Checks")
    page.get_by_role("button", name="Test 1 against 2").click()
    expect(page.get_by_text("Two groups fit better")).to_be_visible()
    page.get_by_role("button", name="Test", exact=True).click()
    expect(page.get_by_text("The rate differs from 0.5")).to_be_visible()
    open_tab(page, "Download")
    report = shutil.copy(download_file(page, "Report (HTML)"), tmp_path / "report.html")
    assert download_file(page, "Animation (GIF)").read_bytes().startswith(b"GIF89a")

    offline = visit(offline=True)
    offline.goto(report.as_uri())
    assert_plays(offline)
    for expected_text in "Two groups fit better", "The rate differs from 0.5", "with seed 0":
        expect(offline.get_by_text(expected_text)).to_be_visible()
    expect(offline.locator(".barlayer .point").first).to_be_visible()


def test_saved_model_assigns_new_rows_after_a_change_of_tab(page):
    page.goto("/clusters?example=faithful&k=2")
    open_tab(page, "Download")
    model = download_file(page, "Model (JSON)").read_bytes()
    navigate_to(page, "coins")
    open_tab(page, "Download")
    page.get_by_text("Apply a model to new rows").click()
    uploaders = page.get_by_test_id("stFileUploader").filter(has_text="leave empty")
    send_file(uploaders.first, "model.json", model)
    wait_until_idle(page)
    send_file(uploaders.last, "new.csv", "waiting,who,eruptions\n85,a,4.5\n50,b,1.9\n")
    wait_until_idle(page)
    open_tab(page, "Numbers")
    open_tab(page, "Download")
    assigned = pd.read_csv(download_file(page, "New rows with results (CSV)"))
    assert assigned[["who", "group"]].to_numpy().tolist() == [["a", "Group 2"], ["b", "Group 1"]]


def test_imputations_are_made_on_request(page):
    page.goto("/missing?example=airquality")
    open_tab(page, "Download")
    page.get_by_role("button", name="Make the tables").click()
    long = pd.read_csv(download_file(page, "Long CSV for R’s mice"))
    assert long[".imp"].max() == 20 and long["ozone"].isna().sum() == 37


def test_link_restores_a_dragged_start_and_its_settings(page, visit, cold_server):
    page.goto("/clusters?generate=clusters&gen_seed=7&gen_rows=150")
    choose_option(page, "Group shape", "Round")
    expect(page).to_have_url(re.compile("shape=spherical"))
    wait_until_idle(page)
    ring = get_player(page).locator(".em-ring").first
    ring.drag_to(get_player(page), target_position={"x": 300, "y": 200})
    expect(page.get_by_text("one run from your start")).to_be_visible()
    wait_until_idle(page)
    page.get_by_role("button", name="Link").click()
    link = page.get_by_test_id("stCode").inner_text()

    other = visit()
    other.goto(f"{cold_server}/{link.split('/', 3)[3]}")
    expect(get_answer(other)).to_have_text(get_answer(page).inner_text())
    animation_id = get_player(page).get_attribute("data-animation")
    expect(get_player(other)).to_have_attribute("data-animation", animation_id)
    other.get_by_role("button", name="Back to the best answer").click()
    expect(get_player(other)).not_to_have_attribute("data-animation", animation_id)


def test_link_holds_nothing_from_an_upload(visit):
    page = visit(reduced_motion="reduce")
    upload_table(page, "secret.csv", make_example_csv("faithful"), "clusters")
    choose_option(page, "Number of groups", "3")
    expect(get_answer(page)).to_contain_text("three groups")
    page.get_by_role("button", name="Start from a random guess").click()
    expect(page.get_by_text("one run from a random guess")).to_be_visible()
    assert re.fullmatch(r"seed=1&own_data=\d+&k=3", page.url.split("?")[1])
    other = visit()
    other.goto(page.url)
    expect(other.get_by_text("links never hold")).to_be_visible()
    expect(get_data_line(other)).to_contain_text("Example")


def test_outlier_can_be_restored_and_invalid_input_shows_an_error(page):
    upload_table(
        page, "typo.csv", make_example_csv("faithful").replace("3.6,79", "3.6,790", 1), "clusters"
    )
    choose_option(page, "Number of groups", "2")
    expect(page.get_by_text(re.compile("Set aside.*row 1 .*790"))).to_be_visible()
    page.get_by_role("button", name="Put back").click()
    expect(get_data_line(page)).to_contain_text("272 rows used")
    navigate_to(page, "coins")
    expect(page.get_by_text("“typo.csv” does not look like data for this page")).to_be_visible()
    navigate_to(page, "clusters")
    expect(get_answer(page)).to_contain_text("EM fitted two groups")
    upload_table(page, "bad.csv", "heads,tosses\n5,10\n12,10\n4,10\n", "coins")
    expect(page.get_by_test_id("stAlert")).to_contain_text("Row 2 has 12 heads")
    expect(get_answer(page)).to_have_count(0)


def test_long_fit_plays_a_provisional_run_and_can_be_cancelled(page):
    page.goto(SLOW_FIT_URL)
    cancel = page.get_by_role("button", name="Cancel")
    expect(page.get_by_text("on 1,000 of the 200,000 rows")).to_be_visible()
    expect(get_player(page)).to_have_attribute("data-playing", "true")
    expect(page.get_by_role("tab", name="Download")).to_have_count(0)
    navigate_to(page, "coins")
    expect(get_answer(page)).to_contain_text("Coin A")
    navigate_to(page, "clusters")
    expect(get_answer(page)).to_have_count(0)
    cancel.click()
    expect(page.get_by_role("button", name="Start again")).to_be_visible()
    choose_option(page, "Number of groups", "1")
    choose_option(page, "Group shape", "No tilt")
    expect(get_answer(page)).to_contain_text("EM fitted one group")


def test_project_restores_its_answer_on_a_cold_server(visit, cold_server):
    page = visit(reduced_motion="reduce")
    upload_table(page, "iris.csv", make_example_csv("iris"), "clusters")
    choose_option(page, "Number of groups", "3")
    expect(get_answer(page)).to_contain_text("three groups")
    choose_option(page, "Group shape", "Same shape for all")
    expect(page).to_have_url(re.compile("shape=tied"))
    wait_until_idle(page)
    page.get_by_text("Rename the groups").click()
    page.get_by_label("Name for Group 1").fill("Tiny")
    page.keyboard.press("Enter")
    expect(get_answer(page)).to_contain_text("Tiny")
    open_tab(page, "Download")
    project = download_file(page, "Save project").read_bytes()
    expected_rows = download_file(page, "CSV").read_bytes()

    other = visit(reduced_motion="reduce")
    other.goto(cold_server)
    send_file(other.get_by_test_id("stFileUploader"), "iris-project.emlab", project)
    expect(get_answer(other)).to_have_text(get_answer(page).inner_text())
    expect(other.get_by_role("combobox", name="Group shape")).to_have_value("Same shape for all")
    open_tab(other, "Download")
    assert download_file(other, "CSV").read_bytes() == expected_rows


def test_important_notice_is_between_the_headline_and_a_player_that_fits(page):
    page.goto("/clusters?example=faithful&k=2")
    page.get_by_role("button", name="Start from a random guess").click()
    notice = page.get_by_text("one run from a random guess")
    expect(notice).to_be_visible()
    wait_until_idle(page)
    boxes = [each.bounding_box() for each in (get_answer(page), notice, get_player(page))]
    assert boxes[0]["y"] < boxes[1]["y"] < boxes[2]["y"] <= 768 - boxes[2]["height"]


def test_copy_button_puts_the_group_table_on_the_clipboard(visit):
    page = visit(permissions=["clipboard-read", "clipboard-write"])
    page.goto("/clusters?example=faithful&k=2")
    page.get_by_role("button", name="Copy table").first.click()
    text = page.evaluate("navigator.clipboard.readText()")
    assert "waiting" in text and "Group 2\t" in text


def test_each_tab_opens_on_its_first_click_and_stays_open_after_a_refit(page):
    page.goto("/clusters?example=faithful&k=2")
    for name in "Numbers", "Charts", "Checks", "Numbers", "Download":
        open_tab(page, name)
        expect(page.get_by_role("tab", name=name, exact=True)).to_have_attribute(
            "aria-selected", "true"
        )
    choose_option(page, "Number of groups", "3")
    expect(get_answer(page)).to_contain_text("three groups")
    expect(page.get_by_role("button", name="Save project")).to_be_visible()
