"""The settings that say how a table holds its successes or counts, and how their rate behaves."""

from dataclasses import replace
from typing import Any

from em.analysis.modes.coins import mentions_coins
from em.data import LAYOUT_TITLES, CoinLayout, Selection, list_candidate_columns
from em.ui.settings import Settings

COUNTS_LAYOUT = "counts"
# For each layout, the label and the candidate role of each column that it needs.
LAYOUT_COLUMNS: dict[str, tuple[tuple[str, Any], ...]] = {
    "heads_tosses": (("Heads (successes)", "numeric"), ("Tosses (trials)", "numeric")),
    "successes_failures": (("Successes", "numeric"), ("Failures", "numeric")),
    "strings": (("Tosses", "tosses"),),
    "wide": (("Columns", "toss"),),
    "long": (("Toss", "toss"), ("Batch", "sequence")),
    "fixed": (("Heads (successes)", "numeric"),),
    COUNTS_LAYOUT: (("Counts", "numeric"),),
}
PLAIN_WORDING = {
    LAYOUT_TITLES["heads_tosses"]: "Counts out of a total",
    LAYOUT_TITLES["fixed"]: "Counts out of a fixed total",
    "Heads (successes)": "Count",
    "Tosses (trials)": "Out of",
    "Tosses in every row": "Total in every row",
}
OVERDISPERSION_TITLES = {"auto": "Automatic", False: "Is the same", True: "Varies"}
DEFAULT_TOSS_COUNT, MAX_TOSS_COUNT = 10, 10**9


def choose_coin_columns(settings: Settings) -> Selection:
    """Return the layout of the table and its columns. Plain counts have no `coins`."""
    default = settings.get_default_selection(settings.mode)
    default_kind = default.coins.kind if default.coins else COUNTS_LAYOUT
    roles = {role for needs in LAYOUT_COLUMNS.values() for _, role in needs}
    offered = {role: list_candidate_columns(settings.table, role) for role in roles}
    # Other tables are asked for successes and trials, not for heads and tosses.
    wording = {} if mentions_coins(settings.table.frame.columns) else PLAIN_WORDING
    titles = {
        kind: wording.get(title, title)
        for kind, title in [*LAYOUT_TITLES.items(), (COUNTS_LAYOUT, "Counts with no total")]
        if kind == default_kind or all(offered[role] for _, role in LAYOUT_COLUMNS[kind])
    }
    help = "Successes out of a known total are a binomial mixture; bare counts a Poisson mixture."
    kind = settings.choose_option("The table holds", "layout", titles, default_kind, help)
    detected = default.columns if kind == default_kind else ()

    if kind == "wide":
        columns = settings.choose_columns(
            "Columns", "wide", offered["toss"], detected or offered["toss"]
        )
    else:
        columns = ()
        for index, (label, role) in enumerate(LAYOUT_COLUMNS[kind]):
            options = {name: name for name in (*offered[role], *detected[index : index + 1])}
            unused = [c for c in (*default.columns, *options) if c in options and c not in columns]
            first_choice = next(iter([*detected[index:], *unused, *options]))
            columns = (
                *columns,
                settings.choose_option(
                    wording.get(label, label), f"{kind}{index + 1}", options, first_choice
                ),
            )

    if kind == COUNTS_LAYOUT:
        exposure = _choose_exposure(settings, offered["numeric"], columns[0])
        return replace(default, columns=columns, coins=None, exposure=exposure)
    layout = CoinLayout(kind, columns)
    if kind == "fixed":
        label = "Tosses in every row"
        toss_count = settings.choose_integer(
            wording.get(label, label), "tosses", DEFAULT_TOSS_COUNT, 1, MAX_TOSS_COUNT
        )
        layout = CoinLayout(kind, columns, tosses=toss_count)
    return replace(default, columns=columns, coins=layout, exposure=None)


def choose_overdispersion(settings: Settings) -> bool | None:
    """Return the spec's `overdispersed`."""
    help = (
        "A varying rate makes the groups beta-binomial or negative binomial. Automatic tries both, "
        "so that one uneven population is not mistaken for several groups."
    )
    label = "Within a group, the rate"
    choice = settings.choose_option(label, "overdispersed", OVERDISPERSION_TITLES, "auto", help)
    return None if choice == "auto" else bool(choice)


def _choose_exposure(settings: Settings, numeric_columns: list[str], counts: str) -> str | None:
    if not (offered := [name for name in numeric_columns if name != counts]):
        return None
    default = settings.get_default_selection("counts").exposure
    help = "The exposure: a size that the counts grow with, such as people or hours at risk."
    return settings.choose_column(
        "Per", "exposure", offered, default if default != counts else None, help
    )
