"""The code that the docs show, and the tree that they describe."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import em
from em.figures.animations.registry import build_animation
from em.models.registry import MODELS
from em.reports import files
from em.reports.parameters import build_parameter_table
from em.reports.report import render_report
from em.reports.sections import get_report
from tests.figures.cases import assert_well_formed

ROOT = Path(__file__).parents[1]


def read_page(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def run_examples(page):
    namespace = {"__name__": "__main__"}
    for code in re.findall(r"```python\n(.*?)```", read_page(page), re.DOTALL):
        exec(code, namespace)
    return namespace


@pytest.fixture(scope="module")
def exponential():
    analysis = run_examples("architecture.md")["analysis"]
    yield replace(analysis, intervals=em.intervals(analysis.fit))
    del MODELS["ExponentialMixture"]


def test_the_example_model_recovers_its_parameters(exponential):
    fit = exponential.fit
    assert exponential.group_count == 2 and "two groups" in exponential.summary
    assert (abs(fit.params.hazards - [0.05, 1]) < 3 * exponential.intervals.se.hazards).all()
    assert em.another_group_test(fit, replicates=19).p > 0.05


def test_the_example_model_is_animated_and_reported(exponential):
    animation = build_animation(exponential)
    assert_well_formed(animation)
    assert "an exponential mixture with two groups" in render_report(exponential, animation)
    table = build_parameter_table(exponential).frame
    hazards = table[table["Quantity"] == "Hazard"]
    assert hazards["Estimate"].tolist() == exponential.fit.params.hazards.tolist()
    checks = {check.line: check.passed for check in get_report(exponential).run_checks()}
    assert checks["The fitted distribution follows the data."]
    assert "Parameters" in openpyxl.load_workbook(io.BytesIO(files.build_workbook(exponential)))


def test_the_example_model_is_saved_and_loaded(exponential):
    loaded = em.load(io.BytesIO(files.encode_model(exponential)))
    np.testing.assert_allclose(loaded.predict(exponential.table.frame), exponential.memberships)


def test_the_architecture_page_lists_the_tree():
    tree = re.search(r"```text\n(.*?)```", read_page("architecture.md"), re.DOTALL)[1]
    listed = set(re.findall(r"^  (\w+(?:/|\.py))", tree, re.MULTILINE))
    packages = {f"{path.parent.name}/" for path in ROOT.glob("em/*/__init__.py")}
    modules = {path.name for path in ROOT.glob("em/[a-z]*.py")}
    assert listed == packages | modules


@pytest.mark.slow
def test_the_package_examples_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert run_examples("python.md")["fit"].memberships.shape == (344, 3)


def test_only_models_and_their_animations_branch_on_parameter_names():
    """A test such as `"p" in params` guesses the model, where its description should be read."""
    pattern = re.compile(r'"\w+" (?:not )?in [\w.]*params\b|getattr\([\w.]*model, "')
    exempt = ("em/models/", "em/figures/animations/")
    paths = [path.relative_to(ROOT).as_posix() for path in ROOT.glob("[ep]*/**/*.py")]
    offenders = [
        path
        for path in paths
        if not path.startswith(exempt) and pattern.search((ROOT / path).read_text(encoding="utf-8"))
    ]
    assert len(paths) > 100 and offenders == []


def test_every_link_in_the_docs_has_a_target():
    def list_anchors(path):
        headings = re.findall(r"^#+ (.+)", path.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = [
        (page.parent / (file or page.name), anchor)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8"))
    ]
    broken = [
        (path.name, anchor)
        for path, anchor in links
        if not path.exists() or (anchor and anchor not in list_anchors(path))
    ]
    assert len(links) > 20 and broken == []
