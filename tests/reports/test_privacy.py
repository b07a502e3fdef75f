"""Reports and animations hold no cell of a column that the analysis did not use."""

import io
import json
import re

import numpy as np
import pytest

import em
from em.data import MODES, Recipe, generate
from em.figures.animations.registry import build_animation
from em.figures.embed import serialize_animation
from em.reports.report import render_report

SECRET = "Zq-Private"
ROW_COUNT = 200


def read_table_with_private_columns(mode):
    """The file has the faults that make the reader quote cells: stray text, a title and a note."""
    gaps = 0.1 if mode == "missing" else 0
    table = generate(Recipe(mode, rows=ROW_COUNT, groups=2, gaps=gaps))
    frame = table.frame.drop(columns="true_group", errors="ignore")
    used_columns = set(frame.columns)
    frame.insert(0, "patient_name", [f"{SECRET} Person{index}" for index in range(ROW_COUNT)])
    frame["doctor"] = np.resize([f"Dr {SECRET}a", f"dr {SECRET}A", f"Dr {SECRET}b"], ROW_COUNT)
    frame["dose"] = np.linspace(1, 9, ROW_COUNT).round(3).astype(object)
    frame.loc[7, "dose"] = f"ask {SECRET}"
    text = f"Ward of {SECRET}\n\n{frame.to_csv(index=False)}\nChecked by {SECRET}\n"
    roles = {name: "ignored" for name in frame.columns if name not in used_columns}
    return em.read_table(io.BytesIO(text.encode())), roles


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_report_and_animation_hold_no_unused_cell(mode):
    table, roles = read_table_with_private_columns(mode)
    del roles["patient_name"]  # Left to the defaults.
    analysis = em.run_analysis(table, em.AnalysisSpec(mode=mode, roles=roles, group_count=2))
    animation = build_animation(analysis)
    report = render_report(analysis, animation)
    body = report[report.index("<body>") :] + json.dumps(serialize_animation(animation))
    assert SECRET in table.frame["patient_name"][0] and "Methods" in body
    leaks = re.findall(rf".{{0,80}}{SECRET}.{{0,20}}", body)
    assert not leaks
