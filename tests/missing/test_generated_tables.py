"""Small random tables of every kind of column, through the answer, the animation and the report."""

import io

import numpy as np
import pandas as pd
import pytest

import em
from em.figures.animations.registry import build_animation
from em.figures.embed import serialize_animation
from em.reports.sections import get_report

TABLE_COUNT, MIN_SUCCESS_COUNT = 40, 32
GENERATORS = {
    "normal": lambda z, rng: z * 10.0 ** rng.integers(-6, 7),
    "skewed": lambda z, rng: np.exp(z * rng.uniform(0.5, 3)),
    "zeros": lambda z, rng: np.expm1(z.clip(0)),
    "capped": lambda z, rng: (80 + 20 * z).round().clip(0, 100),
    "count": lambda z, rng: rng.poisson(np.exp(z + 1)),
    "rating": lambda z, rng: (3 + z).round().clip(1, 5),
    "rare": lambda z, rng: np.where(z > 1.8, "yes", "no"),
    "category": lambda z, rng: np.array(list("abcd"))[(z + 2).clip(0, 3).astype(int)],
    "censored": lambda z, rng: np.where(
        z < rng.uniform(-1, 0.5), "<0.5", np.exp(z + 1).round(3).astype(str)
    ),
    "constant": lambda z, rng: np.full(len(z), 7),
}


def generate_table(seed):
    rng = np.random.default_rng(seed)
    row_count, factor = rng.choice([12, 30, 150]), rng.choice([0, 0.7, 0.99])
    shared = factor * rng.normal(size=row_count)
    columns = {
        name: GENERATORS[name](shared + np.sqrt(1 - factor**2) * rng.normal(size=row_count), rng)
        for name in rng.choice(list(GENERATORS), rng.integers(1, 6), replace=False)
    }
    frame = pd.DataFrame(columns).astype(object)
    frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0.1, 0.5]))
    return em.read_table(io.BytesIO(frame.to_csv(index=False, na_rep="NA").encode()))


def check_table(seed):
    table = generate_table(seed)
    roles = dict.fromkeys(table.frame, "indicator")
    analysis = em.run_analysis(table, em.AnalysisSpec(mode="missing", roles=roles, seed=seed))
    assert "nan" not in analysis.summary and "–" not in analysis.summary
    columns = list(analysis.fit.columns)
    filled, known = analysis.filled[columns], table.frame[columns]
    assert filled.notna().all(axis=None) and np.isfinite(analysis.means).all()
    assert ((filled == known) | known.isna()).all(axis=None)
    assert serialize_animation(build_animation(analysis, None))
    report = get_report(analysis)
    assert report.build_numbers() and report.write_methods() and analysis.notices is not None
    assert len(report.annotate_rows()) == len(table.frame)
    report.build_charts()
    return report


@pytest.mark.slow
def test_generated_tables_give_an_answer_or_a_message():
    success_count = 0
    for seed in range(TABLE_COUNT):
        try:
            check_table(seed)
            success_count += 1
        except em.DataError:
            continue
    assert success_count >= MIN_SUCCESS_COUNT
