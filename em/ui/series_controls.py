"""The settings that put a table's rows in time order, and choose which series is drawn."""

from dataclasses import replace

from em.analysis.modes.sequences import make_series_key
from em.data import Selection, list_candidate_columns
from em.data.ordering import list_series_names
from em.data.series_layout import find_series_layout
from em.text import format_list
from em.ui.settings import Settings

MAX_OFFERED_SERIES = 5000


def choose_order(settings: Settings, selection: Selection) -> Selection:
    """Return `selection` with its time and series columns. The first of several detected columns,
    such as a date beside a clock time, stands for them all."""
    table, layout = settings.table, find_series_layout(settings.table)

    def choose_column(
        label: str,
        name: str,
        offered: list[str],
        default: str | None,
        detected: tuple[str, ...],
        help: str,
    ) -> str | None:
        titles = {column: column for column in (*offered, *detected[:1], default) if column}
        titles |= {column: format_list(detected) for column in detected[:1]}
        return (
            settings.choose_option(label, name, {"": "None"} | titles, default or "", help) or None
        )

    help = "A date or time to sort the rows by. With none, they are taken in the order they stand."
    offered = list_candidate_columns(table, "time")
    time = choose_column("In order of", "time", offered, selection.time, layout.time, help)
    help = "An ID column, where the table holds a series for each person, machine or place."
    offered, label = list_candidate_columns(table, "sequence"), "A separate series for each"
    sequence = choose_column(label, "sequence", offered, selection.sequence, layout.sequence, help)
    return replace(selection, time=time, sequence=sequence)


def choose_series_view(settings: Settings, selection: Selection) -> tuple[str, ...] | None:
    """Return the column and the series that the animation is to draw, where the user chose any."""
    view = []
    if len(selection.columns) > 1:
        options = {"": "The most telling"} | {name: name for name in selection.columns}
        help = "The fit always uses every chosen column."
        view.append(settings.choose_option("Column drawn", "drawn_column", options, "", help))
    if selection.sequence:
        detected = find_series_layout(settings.table).sequence
        columns = detected if selection.sequence in detected[:1] else (selection.sequence,)
        names = list_series_names(settings.table, columns)[:MAX_OFFERED_SERIES]
        # Links carry the series' number, so that they hold nothing from the table.
        series = settings.choose_option(
            "Series drawn", "drawn_series", {-1: "All"} | dict(enumerate(names)), -1
        )
        view.append(make_series_key(names[series]) if series >= 0 else "")
    return tuple(filter(None, view)) or None
