"""Whatever can be fitted can also be described, drawn and written out."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import em
from em.data import CoinLayout, Selection, Table
from em.figures.animations.registry import build_animation
from em.reports import files
from em.reports.parameters import compute_intervals
from em.reports.report import render_report
from tests.reports.cases import analyse

SETTINGS = {
    "coins": ("coins", {}),
    "counts": ("counts", {}),
    "exact normal": ("missing", {"monte_carlo": False}),
    "missing": ("missing", {}),
    "gaussian": ("clusters", {}),
    "student": ("clusters", {"heavy_tails": True}),
    "survey": ("survey", {}),
    "gaussian chain": ("sequences", {"emission": "gaussian"}),
    "poisson chain": ("sequences", {"emission": "poisson"}),
    "categorical chain": ("sequences", {"emission": "categorical"}),
}
TABLE_COUNT, MIN_SUCCESS_COUNT = 8, 3


def analyse_awkward_table(mode, fields, rng):
    """Few rows, ties, gaps, extreme units, zero frequencies and names that the results also use."""
    row_count = int(rng.choice([3, 12, 60, 60]))
    column_count = {"coins": 2, "counts": 1, "survey": 4}.get(mode, int(rng.integers(1, 4)))
    if fields.get("emission") == "poisson":
        column_count = 1
    rates = rng.choice([0.3, 3]) * rng.choice([1, 4], (row_count, 1))
    values = rng.poisson(rates, (row_count, column_count)).astype(float)
    if mode == "coins":
        values[:, 1] += values[:, 0]
    elif mode in ("missing", "clusters") or fields.get("emission") == "gaussian":
        values += rng.choice([0, 1, 1]) * rng.normal(size=values.shape)
        values = (values + rng.choice([0, 1e9])) * rng.choice([1e-12, 1, 1e15])
    values[rng.random(values.shape) < rng.choice([0, 0.2])] = np.nan
    names = rng.permutation(["Row", "group", "Column", "Group 1"])
    columns = tuple(map(str, names[:column_count]))
    frame = pd.DataFrame(values, columns=columns)
    frame["often"] = rng.integers(0, 4, row_count)
    frame["State 1"] = rng.choice(["a", "b", None], row_count)
    selection = Selection(
        columns,
        frequency="often" if mode != "sequences" and rng.random() < 0.4 else None,
        label="State 1",
        sequence="often" if mode == "sequences" and rng.random() < 0.5 else None,
        coins=CoinLayout("heads_tosses", columns) if mode == "coins" else None,
    )
    group_count = [None, 1, 2, 3][rng.integers(4)]
    return analyse(Table.of(frame, "t"), mode, selection, group_count=group_count, **fields)


@pytest.mark.slow
@pytest.mark.parametrize("name", SETTINGS)
def test_a_table_is_refused_or_reported_in_full(name):
    success_count = 0
    for seed in range(TABLE_COUNT):
        rng = np.random.default_rng([seed, list(SETTINGS).index(name)])
        try:
            analysis = analyse_awkward_table(*SETTINGS[name], rng)
        except em.DataError as error:
            assert str(error).endswith((".", "?"))
            continue
        analysis = replace(analysis, intervals=compute_intervals(analysis.fit))
        assert not re.search(r"\bnan\b|\binf\b|–", analysis.summary)
        assert "Methods" in render_report(analysis, build_animation(analysis))
        assert files.build_workbook(analysis).startswith(b"PK")
        success_count += 1
    assert success_count >= MIN_SUCCESS_COUNT
