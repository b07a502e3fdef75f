"""One analysis of each kind, for the tests of what is said about them."""

from dataclasses import replace
from functools import cache

import em
from em.analysis.roles import make_roles
from em.data import Recipe, example, generate
from em.reports.blocks import TableBlock, flatten_blocks


def analyse(table, mode, selection=None, **fields):
    if selection:
        fields |= {"roles": make_roles(table, selection), "coin_layout": selection.coins}
    return em.run_analysis(table, em.AnalysisSpec(mode=mode, **fields))


def analyse_clusters(table, group_count, shape="full", **fields):
    return analyse(table, "clusters", group_count=group_count, shape=shape, try_log=False, **fields)


def analyse_series(emission, **recipe):
    table = generate(Recipe("sequences", rows=150, groups=2, emission=emission, **recipe))
    return analyse(table, "sequences", group_count=2, emission=emission)


CASES = {
    "two coins": lambda: analyse(example("two_coins"), "coins"),
    "uneven tosses": lambda: analyse(example("betablocker"), "coins", group_count=3),
    "one coin": lambda: analyse(
        example("two_coins"), "coins", group_count="auto", equal_weights=False
    ),
    "counts": lambda: analyse(example("london_deaths"), "counts", group_count=2),
    "gaps": lambda: analyse(example("airquality"), "missing", copula=False),
    "faithful": lambda: analyse_clusters(example("faithful"), "auto"),
    "iris": lambda: analyse_clusters(example("iris"), 3),
    "one column": lambda: analyse_clusters(example("galaxies"), 3),
    "groups with gaps": lambda: analyse_clusters(
        generate(Recipe("clusters", gaps=0.15)), 3, "diag"
    ),
    "outliers": lambda: analyse_clusters(
        generate(Recipe("clusters", groups=2, outliers=0.05)), 2, heavy_tails=True
    ),
    "survey": lambda: analyse(example("carcinoma"), "survey", group_count=3),
    "states": lambda: analyse_series("gaussian", gaps=0.1),
    "count states": lambda: analyse_series("poisson"),
    "category states": lambda: analyse_series("categorical"),
}


def find_table(blocks, title):
    tables = (block for block in flatten_blocks(blocks) if isinstance(block, TableBlock))
    return next(table.frame for table in tables if table.title == title)


def with_intervals(analysis):
    return replace(analysis, intervals=em.intervals(analysis.fit))


@cache
def run_case(case):
    return with_intervals(CASES[case]())
