"""Every setting of the mode pages, and mangled links, without a browser."""

import json
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

import em
from em.data import example
from em.engine.progress import CandidateMessage
from em.io.project_file import serialize_project
from em.ui import fitting, jobs
from em.ui.job import THREAD_NAME, cancel_speculation
from em.ui.table import MODE_PAGES
from em.ui.tabs import TABS
from em.ui.workspace_store import Workspace

PAGES = Path(__file__).resolve().parents[2] / "pages"


@pytest.fixture(autouse=True)
def wait_for_jobs(monkeypatch):
    monkeypatch.setattr(jobs, "PROGRESS_DELAY_SECONDS", 60)


def run_page(page, tab="Numbers", **query):
    app = AppTest.from_file(PAGES / f"{page}.py", default_timeout=90)
    app.query_params.update(
        {name: v if isinstance(v, str) else json.dumps(v) for name, v in query.items()}
    )
    app.session_state["workspace"] = Workspace(state={f"tabs-{page}": tab})
    assert not app.run().exception
    return app


def get_page_text(app):
    """Return the page's text without Markdown's escapes."""
    return " ".join(e.value for e in [*app.markdown, *app.error]).replace("\\", "")


def find_widget(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def click_button(app, label):
    next(button for button in app.button if button.label.startswith(label)).click().run()
    assert not app.exception and not app.error


LINKS = [
    ("coins", {"example": "saxony", "k": 2, "speed": "squarem"}, "0.48 for Group 1"),
    ("coins", {"example": "two_coins", "layout": "counts", "k": 1}, "average of heads is 6.6"),
    ("coins", {"example": "two_coins", "layout": "fixed", "tosses": 20, "k": 1}, "is 0.33"),
    ("missing", {"example": "bivariate", "draws": 1}, "mean of x"),
    ("missing", {"example": "airquality", "exact": True, "columns": ["ozone"]}, "is 42.1"),
    ("missing", {"example": "airquality", "scales": {"ozone": "log"}}, "median of ozone"),
    ("clusters", {"example": "iris", "k": 2, "outliers": True, "speed": "px"}, "two groups"),
    ("clusters", {"example": "iris", "k": 2, "shape": "tied_spherical"}, "two groups"),
    ("clusters", {"generate": "clusters", "gen_rows": 60, "gen_columns": 9}, "three groups"),
    ("clusters", {"generate": "survey", "gen_gaps": 0.1, "k": 2}, "two classes"),
    ("sequences", {"generate": "sequences", "gen_emission": "poisson", "k": 2}, "two states"),
    ("sequences", {"generate": "sequences", "gen_columns": 3, "k": 2}, "two states"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("page", "query", "expected_text"), LINKS)
def test_link_gives_its_answer_in_every_tab(page, query, expected_text):
    app = run_page(page, **query)
    for tab in [tab.label for tab in app.tabs if tab.label in TABS]:
        app.session_state[f"tabs-{page}"] = tab
        assert not app.run().exception
        assert expected_text in get_page_text(app) and not app.error
    click_button(app, "Start from a random guess")
    assert "one run from a random guess" in get_page_text(app)


@pytest.mark.slow
@pytest.mark.parametrize(("page", "query", "expected_text"), LINKS[::2])
def test_hypothesis_test_and_bootstrap_run_on_request(page, query, expected_text):
    app = run_page(page, "Checks", **query)
    expander_count = len(app.expander)
    labels = [b.label for b in app.button if b.label in ("Test", "Bootstrap the intervals")]
    for label in labels:
        next(button for button in app.button if button.label == label).click().run()
    assert not app.exception and not app.error
    assert len(app.expander) == expander_count + len(labels) > expander_count


def test_column_dialog_stays_open_across_a_rerun():
    app = run_page("clusters", example="faithful")
    app.button(key="column-summary").click().run()
    assert "Done" in [button.label for button in app.run().button]
    click_button(app, "Done")
    assert "Done" not in [button.label for button in app.button]


INVALID_VALUES = [-1, 10**30, 2.5, True, None, "x", "{", [], [[]], ["x", "x"], {"a": {}}]


@pytest.mark.parametrize("invalid_value", INVALID_VALUES, ids=repr)
def test_invalid_link_values_fall_back_to_defaults(invalid_value):
    names = ["k", "seed", "shape", "view", "speed", "label", "start", "scales", "mode", "frequency"]
    names += ["roles", "coin_layout", "preparation", "wild"]
    query = dict.fromkeys(names, invalid_value) | {
        "k": 2 if invalid_value is True else invalid_value
    }
    assert "two groups" in get_page_text(run_page("clusters", example="faithful", **query))


@pytest.mark.parametrize("values", [{"means": [1, 2, 3]}, {"colour": 1}, {"weights": [2, -1]}])
def test_invalid_start_shows_an_error_and_a_reset_button(values):
    app = run_page("clusters", example="faithful", start={"values": values, "k": 2})
    assert app.error
    click_button(app, "Back to the best answer")
    assert "two groups" in get_page_text(app)


@pytest.mark.parametrize(
    ("page", "query", "expected_text"),
    [
        ("clusters", {"example": "faithful", "columns": []}, "Choose at least one column"),
        ("clusters", {"example": "faithful", "frequency": "waiting"}, "both as data and as"),
        ("coins", {"example": "two_coins", "k": 6}, "(?i)tosses|rows"),
        ("missing", {"example": "bivariate", "matrix": "1 2"}, "2 lines of 2 numbers"),
        ("missing", {"example": "bivariate", "matrix": "1 2\n2 1"}, "symmetric"),
    ],
)
def test_invalid_setting_shows_an_error_and_is_kept(page, query, expected_text):
    app = run_page(page, **query)
    assert re.search(expected_text, app.error[0].value.replace("\\", ""))
    assert set(query) <= set(app.query_params)


def test_view_name_and_label_changes_do_not_refit(monkeypatch):
    fitted_specs = []

    def record_fit(table, spec, progress):
        fitted_specs.append(spec)
        return em.run_analysis(table, spec)

    cancel_speculation()  # An earlier test's prefetch would be recorded too.
    monkeypatch.setattr(fitting, "PREFETCHED_COUNT_OFFSETS", ())
    monkeypatch.setattr(fitting, "run_analysis", record_fit)
    app = run_page("clusters", example="penguins", k=3, shape="full")
    columns = find_widget(app.multiselect, "Columns").value
    find_widget(app.multiselect, "Picture shows").set_value(columns[1:3]).run()
    find_widget(app.text_input, "Name for Group 1").set_value("Small").run()
    find_widget(app.selectbox, "Compare with").set_value("island").run()
    assert not app.exception and "Small" in get_page_text(app)
    assert app.session_state["workspace"].state["latest_analysis"].selection.label == "island"
    assert len(fitted_specs) == 1
    find_widget(app.selectbox, "Number of groups").set_value(2).run()
    assert len(fitted_specs) == 2


def test_names_and_colours_follow_rows_when_the_group_order_changes():
    app = run_page("clusters", example="penguins", k=3, shape="full")
    for group, name in enumerate("ABC", 1):
        find_widget(app.text_input, f"Name for Group {group}").set_value(name).run()
    before = app.session_state["workspace"].state["latest_analysis"]
    columns = find_widget(app.multiselect, "Columns")
    columns.set_value(columns.value[::-1]).run()
    after = app.session_state["workspace"].state["latest_analysis"]
    assert after.names != before.names
    for attribute in "names", "colour_indices":
        old, new = (np.array(getattr(each, attribute))[each.labels] for each in (before, after))
        assert (old == new).mean() > 0.98


def test_downloads_wait_while_a_provisional_run_plays(monkeypatch):
    release = threading.Event()

    def fit_when_released(table, spec, progress):
        progress(0.5, CandidateMessage("", "", 2, 100.0))
        progress(0.5, CandidateMessage("", "", 3, 112.0))
        assert release.wait(60)
        return em.run_analysis(table, spec)

    monkeypatch.setattr(fitting, "run_analysis", fit_when_released)
    monkeypatch.setattr(fitting, "MIN_LARGE_TABLE_CELLS", 0)
    app = run_page("clusters", "Download", generate="clusters", gen_rows=3000, k=2, shape="full")
    text = get_page_text(app)
    assert "Provisional" in text and "1,000 of the 3,000 rows" in text and "| 3 | 12 |" in text
    assert not app.get("download_button")
    release.set()
    for thread in threading.enumerate():
        if thread.name == THREAD_NAME:
            thread.join(60)
    assert "Provisional" not in get_page_text(app.run()) and app.get("download_button")


PROJECT_SPECS = [
    ("iris", {"group_count": 3, "shape": "tied", "seed": 4, "roles": {"sepal_width": "ignored"}}),
    ("faithful", {"group_count": 2, "heavy_tails": True, "scales": {"waiting": "log"}}),
    ("faithful", {"group_count": 2, "shape": "full", "start": {"values": {"weights": [0.4, 0.6]}}}),
    ("carcinoma", {"group_count": 2}),
    ("betablocker", {"group_count": 2, "equal_weights": True}),
    ("bivariate", {"monte_carlo": False, "known_covariance": [[2, 0.5], [0.5, 1]]}),
    ("geyser", {"mode": "sequences", "group_count": 2}),
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "fields"), PROJECT_SPECS)
def test_widgets_of_an_opened_project_reproduce_its_answer(name, fields):
    saved = em.run_analysis(example(name), em.AnalysisSpec(**fields))

    def open_project_script(content):
        from em.io.project_file import parse_project
        from em.ui.projects import open_project

        open_project(parse_project(content))

    opener = AppTest.from_function(open_project_script, args=(serialize_project(saved),)).run()
    workspace = opener.session_state["workspace"]
    app = AppTest.from_file(PAGES / f"{MODE_PAGES[saved.mode]}.py", default_timeout=90)
    app.session_state["workspace"] = workspace
    for _ in "from the saved model", "from the widgets":
        assert not app.run().exception and not app.error
        assert workspace.state.pop("latest_analysis").summary == saved.summary
        workspace.state.pop("project", None)
