"""Work survives a reload and a dropped connection, and stays with its own tab and browser."""

import re

import pytest
from playwright.sync_api import expect

from em.data import example
from tests.browser.driver import get_player, wait_until_idle
from tests.browser.mode_pages import (
    choose_option,
    get_answer,
    get_data_line,
    open_tab,
    upload_table,
)

RECORD_WEBSOCKETS = """window.WebSocket = class extends WebSocket {
    constructor(...args) { super(...args); (window.webSockets ??= []).push(this); }
}"""


@pytest.fixture
def page(visit):
    return visit(reduced_motion="reduce")


def upload_faithful(page, name="mine.csv"):
    upload_table(page, name, example("faithful").frame.to_csv(index=False), "clusters")
    expect(get_data_line(page)).to_contain_text(name)


def set_group_count(page, count):
    choose_option(page, "Number of groups", str(count))
    expect_group_count(page, count)


def expect_group_count(page, count):
    word = {2: "two", 3: "three", 4: "four"}[count]
    expect(get_answer(page)).to_contain_text(f"{word} groups")
    expect(page.get_by_role("combobox", name="Number of groups")).to_have_value(str(count))
    wait_until_idle(page)


def rename_group(page, default_name, name):
    page.get_by_text("Rename the groups").click()
    page.get_by_label(f"Name for {default_name}").fill(name)
    page.keyboard.press("Enter")
    expect(get_answer(page)).to_contain_text(name)
    wait_until_idle(page)


def drop_connection(page):
    count = page.evaluate("webSockets.length")
    page.evaluate("webSockets.at(-1).close()")
    page.wait_for_function(f"webSockets.length > {count} && webSockets.at(-1).readyState === 1")
    wait_until_idle(page)


def get_token(page):
    return page.evaluate("sessionStorage.getItem('em-lab-token')")


def test_reload_and_dropped_connection_keep_table_settings_names_and_results(page):
    page.add_init_script(RECORD_WEBSOCKETS)
    upload_faithful(page)
    set_group_count(page, 2)
    rename_group(page, "Group 1", "Short")
    open_tab(page, "Checks")
    page.get_by_role("button", name="Bootstrap the intervals").click()
    page.get_by_role("button", name="Bootstrap the intervals").wait_for(state="detached")
    drop_connection(page)
    bootstrap = page.get_by_text("The bootstrap’s intervals")
    expect(bootstrap).to_be_visible()
    answer = get_answer(page).inner_text()

    page.reload()
    expect(get_answer(page)).to_have_text(answer)
    expect(get_data_line(page)).to_contain_text("mine.csv")
    expect(bootstrap).to_be_visible()
    expect(page.get_by_text("links never hold")).to_have_count(0)

    wait_until_idle(page)
    drop_connection(page)
    set_group_count(page, 3)
    expect(get_data_line(page)).to_contain_text("mine.csv")


def test_tabs_start_from_a_copy_and_do_not_overwrite_each_other(page):
    upload_faithful(page, "first.csv")
    set_group_count(page, 3)
    # window.open copies sessionStorage, as the browser's "Duplicate tab" does.
    with page.expect_popup() as popup:
        page.evaluate("window.open(location.href)")
    new_tab = page.context.new_page()
    new_tab.goto(page.url)
    for tab in popup.value, new_tab:
        expect(get_data_line(tab)).to_contain_text("first.csv")
        expect_group_count(tab, 3)
    set_group_count(popup.value, 4)
    upload_faithful(new_tab, "second.csv")
    set_group_count(new_tab, 2)
    for tab, name, count in (page, "first", 3), (popup.value, "first", 4), (new_tab, "second", 2):
        tab.reload()
        expect(get_data_line(tab)).to_contain_text(name)
        expect_group_count(tab, count)


def test_other_visitor_cannot_reach_the_workspace_through_its_link(page, visit):
    upload_faithful(page, "secret.csv")
    set_group_count(page, 3)
    page.get_by_role("button", name="Link").click()
    token = get_token(page)
    assert len(token) >= 43
    assert token not in page.url + page.content() + str(page.context.cookies())
    other = visit()
    for _ in range(2):
        other.goto(page.url)
        expect(other.get_by_text("links never hold")).to_be_visible()
        expect(get_data_line(other)).to_contain_text("Example")
        assert "secret" not in other.content() and get_token(other) != token


def test_new_browser_session_does_not_get_the_previous_users_table(page):
    upload_faithful(page, "secret.csv")
    page.context.clear_cookies()
    next_user = page.context.new_page()
    next_user.goto("/clusters")
    expect(get_data_line(next_user)).to_contain_text("Example")


def test_forget_removes_the_data_of_every_tab(page):
    upload_faithful(page, "secret.csv")
    second_tab = page.context.new_page()
    second_tab.goto(page.url)
    expect(get_data_line(second_tab)).to_contain_text("secret.csv")
    page.get_by_role("button", name="Forget my data").click()
    page.get_by_role("button", name="Forget it all").click()
    page.wait_for_url(re.compile(r":\d+/$"))
    get_player(page)
    for tab in page, second_tab:
        tab.goto("/clusters")
        expect(get_data_line(tab)).to_contain_text("Example")


def test_back_and_forward_step_through_settings_that_links_do_not_hold(page):
    upload_faithful(page)
    set_group_count(page, 3)
    both_columns = get_answer(page).inner_text()
    page.get_by_role("button", name=re.compile("Remove waiting")).click()
    expect(get_answer(page)).not_to_have_text(both_columns)
    set_group_count(page, 4)
    page.go_back()
    expect_group_count(page, 3)
    expect(get_answer(page)).not_to_contain_text("waiting")
    page.go_back()
    expect(get_answer(page)).to_have_text(both_columns)
    page.go_back()
    expect(page.get_by_role("combobox", name="Number of groups")).to_have_value("Automatic")
    wait_until_idle(page)
    page.go_back()
    page.wait_for_url("**/data*")
    wait_until_idle(page)
    for _ in range(2):
        page.go_forward()
        wait_until_idle(page)
    expect(get_answer(page)).to_have_text(both_columns)


def test_widgets_that_load_after_a_rerun_show_the_links_settings(page):
    held_routes = []
    page.route(re.compile(r"/(Selectbox|Multiselect)\.[\w-]+\.js"), lambda r: held_routes.append(r))
    page.goto("/clusters?example=iris&k=3&shape=tied")
    expect(get_answer(page)).to_contain_text("three groups")
    open_tab(page, "Charts")
    assert len(held_routes) >= 2
    for route in held_routes:
        route.continue_()
    page.unroute_all()
    expect_group_count(page, 3)
    expect(page.get_by_test_id("stMultiSelect").first).to_contain_text("petal")
    open_tab(page, "Numbers")
    expect_group_count(page, 3)
    expect(page).to_have_url(re.compile("shape=tied"))


def test_names_and_colours_follow_their_rows_and_a_lost_name_is_announced(page):
    page.goto("/clusters?example=iris&k=3&shape=full")
    expect_group_count(page, 3)
    rename_group(page, "Group 3", "Largest")
    set_group_count(page, 2)
    notice = page.locator(".st-key-headline-block").get_by_text("so that name is not used")
    expect(notice).to_contain_text("Largest")
    expect(get_answer(page)).not_to_contain_text("Largest")
    set_group_count(page, 3)
    expect(get_answer(page)).to_contain_text("Largest")
    expect(notice).to_have_count(0)
