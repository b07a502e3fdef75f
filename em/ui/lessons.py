"""Each lesson's text and controls. Its animation goes in the container `figure`."""

from collections.abc import Hashable
from functools import partial

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from em import DataError
from em.figures.animation import Animation, StartValues
from em.figures.lessons import (
    failures,
    gaps,
    group_count,
    lower_bound,
    race,
    soft_groups,
    two_coins,
)
from em.reports.methods import describe_source
from em.ui import jobs
from em.ui.player import show_animation, show_drawing_pad, show_gif_button
from em.ui.text import escape_markdown
from em.ui.workspace import get_state

# The workspace holds the user's starts, by the lesson and settings that they were made for.
STARTS_KEY = "learn.starts"
DRAWING_KEY = "learn.drawing"


def _show_introduction(heading: str, text: str) -> None:
    st.subheader(heading, anchor=False)
    st.markdown(text)


def _show_exercise(text: str) -> None:
    st.info(f"**Try it.** {text}")


def _choose_part(label: str, options: list[str], key: str) -> str:
    return st.radio(label, options, key=key, bind="query-params", label_visibility="collapsed")


def _get_starts() -> dict[Hashable, StartValues]:
    return get_state().setdefault(STARTS_KEY, {})


def _show_reset_button(label: str, start_key: Hashable) -> None:
    def discard_start() -> None:
        _get_starts().pop(start_key, None)

    if start_key in _get_starts():
        st.button(label, icon=":material/undo:", on_click=discard_start)


def _show_figure(
    figure: DeltaGenerator, animation: Animation, start_key: Hashable = None, autoplay: bool = True
) -> None:
    """Play a lesson. With `start_key`, the user can choose a start, which is stored under it."""

    def store_start(start: StartValues) -> None:
        _get_starts()[start_key] = start

    with figure:
        show_animation(animation, "lesson", store_start if start_key else None, autoplay=autoplay)
    with st.container(horizontal=True, vertical_alignment="center"):
        show_gif_button(animation, "em-lab-lesson.gif", "GIF for slides", type="tertiary")


def show_two_coins(figure: DeltaGenerator) -> None:
    _show_introduction(
        "Which coin was it?",
        "Two coins land heads at different rates. If you know which coin made each row, you just "
        "count. If you don’t, EM splits every row between the coins (the **E-step**), counts as "
        "before (the **M-step**), and repeats.",
    )
    part = _choose_part("Part", ["With labels", "Labels hidden", "EM by hand"], "coins")
    if part == "EM by hand":
        _show_exercise(
            "Press **Step forward** and check the table. Then click the map to start elsewhere."
        )
        start = _get_starts().get("coins")
        _show_reset_button("Back to the textbook start", "coins")
        biases = tuple(start["p"]) if start else two_coins.TEXTBOOK_START
        _show_figure(figure, two_coins.animate_em_by_hand(biases), "coins", autoplay=bool(start))
    elif part == "With labels":
        _show_exercise("Work out coin A’s bias before the table does. Then hide the labels.")
        _show_figure(figure, two_coins.animate_known_labels())
    else:
        _show_exercise("Which rows would you give to the same coin? Then see how EM decides.")
        _show_figure(figure, two_coins.animate_guessed_labels())


def show_lower_bound(figure: DeltaGenerator) -> None:
    _show_introduction(
        "Why EM never goes downhill",
        "The likelihood is a hill that is hard to climb directly. Each **E-step** builds a simpler "
        "curve that stays below the hill and touches it at the current guess. Each **M-step** "
        "goes to the top of that curve. So the fit can only rise.",
    )
    _show_exercise(
        "Start at 0.05, where the hill is almost flat. The first step is still a long one. "
        "The steps shrink toward the top, and none goes down."
    )
    initial_bias = st.slider(
        "Starting bias", 0.05, 0.95, 0.45, 0.05, key="bias", bind="query-params"
    )
    _show_figure(figure, lower_bound.animate_lower_bound(initial_bias))


def show_missing_values(figure: DeltaGenerator) -> None:
    _show_introduction(
        "What belongs in a gap?",
        "A missing weight is not a total mystery if you know the height. Slicing the ellipse at "
        "that height gives the weights that are plausible. EM fills each gap with that whole "
        "slice, not with one number.",
    )
    part = _choose_part("Part", ["The slice", "Why not the mean?", "Few draws or many"], "gaps")
    if part == "The slice":
        _show_exercise("Drag the slice. Its centre moves with the height. Does its width?")
        animation = gaps.animate_conditional_slice()
    elif part == "Why not the mean?":
        _show_exercise("Step through the three fillings. Which one matches the dashed ellipse?")
        animation = gaps.animate_imputation_methods()
    else:
        _show_exercise("Add draws until the upper path is as calm as the lower one.")
        animation = gaps.animate_draw_counts(st.select_slider("Draws per gap", [1, 3, 10, 30, 100]))
    _show_figure(figure, animation)


@st.dialog("Draw your own groups", width="medium")
def _open_drawing_dialog() -> None:
    def store_drawing(points: pd.DataFrame) -> None:
        get_state()[DRAWING_KEY] = points
        _get_starts().clear()
        st.session_state["learn.close_dialog"] = True

    show_drawing_pad("lesson-pad", store_drawing)
    if st.session_state.pop("learn.close_dialog", False):
        st.rerun()


def show_soft_groups(figure: DeltaGenerator) -> None:
    _show_introduction(
        "Hard groups and soft groups",
        "k-means is EM with the doubt taken out: each row goes wholly to the nearest centre, so "
        "groups must be round. A Gaussian mixture lets a row be partly in several groups, and "
        "learns each group’s shape.",
    )
    if (data := get_state().get(DRAWING_KEY)) is None:
        _show_exercise("Reduce the stretch until k-means gets it right too.")
        stretch = st.slider("Stretch", 1, 6, 5)
        data, k = soft_groups.generate_stretched_groups(stretch), 2
        start_key, default_start = ("stretch", stretch), soft_groups.make_default_start(stretch)
    else:
        _show_exercise("Drag the rings. Can you make either method fail?")
        k = st.slider("Number of groups", 2, 6, 2)
        start_key, default_start = ("drawing", k), None
        st.button("Back to the example", on_click=lambda: get_state().pop(DRAWING_KEY, None))
    _show_reset_button("Put the rings back", start_key)
    if st.button("Draw your own data", icon=":material/draw:"):
        _open_drawing_dialog()
    try:
        animation = soft_groups.animate_comparison(
            data, k, _get_starts().get(start_key, default_start)
        )
    except DataError as error:
        figure.warning(escape_markdown(error))
        return
    _show_figure(figure, animation, start_key)


def show_failures(figure: DeltaGenerator) -> None:
    _show_introduction(
        "Uphill is not always the top",
        "EM climbs the nearest hill and believes whatever it finds there. These rows hold three "
        "plain groups, and textbook EM can still get them wrong in four ways.",
    )
    failure = _choose_part("Failure", list(failures.STARTS), "failure")
    _show_exercise("Watch it fail to the end, then switch on the defaults.")
    use_defaults = st.toggle("Use EM Lab’s defaults", key=f"learn.defaults.{failure}")
    animate = failures.animate_defaults if use_defaults else failures.animate_failure
    _show_figure(figure, animate(failure))


def show_race(figure: DeltaGenerator) -> None:
    _show_introduction(
        "Can EM go faster?",
        "When groups overlap, EM creeps. Accelerated methods watch its last few steps and jump to "
        "where they lead, falling back if the fit gets worse. PX-EM instead gives a heavy-tailed "
        "model one spare parameter to move along.",
    )
    examples = {
        "Overlapping counts": race.set_up_counts_race,
        "Heavy tails": race.set_up_heavy_tails_race,
    }
    part = _choose_part("Data", [*examples, "My latest fit"], "race")
    _show_exercise(
        "Is the winner in E-steps also the winner in seconds? Then race on a fit of your own."
    )
    key: Hashable
    with figure:
        if part in examples:
            key, make_setup = part, examples[part]
        elif latest := jobs.get_latest_analysis():
            st.caption(escape_markdown(describe_source(latest.table)))
            key, make_setup = latest.fit_key, partial(race.set_up_race_from_fit, latest.run)
        else:
            st.markdown("Fit something on one of the other pages first, then come back.")
            st.page_link(
                "pages/clusters.py", label="Go to Clusters", icon=":material/bubble_chart:"
            )
            return
        animation = jobs.JobRunner("learn").run(
            "race", key, lambda progress: race.animate_race(make_setup(), progress), "Racing"
        )
    if animation:
        _show_figure(figure, animation)


def show_group_count(figure: DeltaGenerator) -> None:
    _show_introduction(
        "How many groups?",
        "A mixture is built from bells, and BIC picks how many the rows can pay for. That is the "
        "number of groups only if each group is a bell, and they stand apart. Here there are "
        "always two groups.",
    )
    _show_exercise("Move the groups together until BIC sees one. Then part them, and skew one.")
    distance = st.slider(
        "Distance between the groups",
        0.0,
        6.0,
        5.0,
        0.5,
        "%.1f",
        key="distance",
        bind="query-params",
    )
    skew = st.slider(
        "Skew of the right-hand group", 0.0, 0.8, 0.0, 0.1, "%.1f", key="skew", bind="query-params"
    )
    with st.spinner("Fitting…"):
        animation = group_count.animate_bic_choice(distance, skew)
    _show_figure(figure, animation)


LESSONS = {
    "1. Two coins": show_two_coins,
    "2. Why it climbs": show_lower_bound,
    "3. Filling gaps": show_missing_values,
    "4. Soft groups": show_soft_groups,
    "5. When it fails": show_failures,
    "6. The race": show_race,
    "7. How many groups?": show_group_count,
}
