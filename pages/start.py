"""What is this? An animation already playing, a place to drop a file, and a card for each mode."""

import streamlit as st

from em.figures.animation import StartValues
from em.figures.lessons.welcome import INITIAL_MEANS, animate_penguins
from em.ui.player import show_animation
from em.ui.sources import show_uploader
from em.ui.workspace import get_state

START_KEY = "start.means"
CARDS = (
    ("coins", "Coins", "toll", "Do my success counts come from one rate or several?"),
    ("missing", "Missing values", "format_color_fill", "What belongs in the gaps of my table?"),
    ("clusters", "Clusters", "bubble_chart", "What groups are in my measurements or answers?"),
    ("sequences", "Sequences", "timeline", "When did my series switch between states?"),
    ("learn", "Learn", "school", "How does EM work, and when does it fail?"),
)


def store_start(start: StartValues) -> None:
    get_state()[START_KEY] = tuple(map(tuple, start["means"]))


text_column, figure_column = st.columns([1, 2], gap="large")
with text_column, st.container(key="headline"):
    st.title("EM Lab", anchor=False)
    st.subheader("Find what your table hides, and watch it being found.", anchor=False)
    st.markdown(
        "The EM algorithm takes turns. It guesses what is hidden (the **E-step**), then refits "
        "as if the guess were right (the **M-step**), until nothing changes. Here it sorts "
        "penguins into groups without being told their species."
    )
    if show_uploader("start-upload", "Try it on your own spreadsheet"):
        st.switch_page("pages/data.py")

with figure_column:
    animation = animate_penguins(get_state().get(START_KEY, INITIAL_MEANS))
    show_animation(animation, "welcome", on_start=store_start, loop=True)

for column, (page, title, icon, question) in zip(st.columns(len(CARDS)), CARDS, strict=True):
    with column.container(border=True, height="stretch", gap="xxsmall", key=f"card-{page}"):
        st.page_link(f"pages/{page}.py", label=f"**{title}**", icon=f":material/{icon}:")
        st.markdown(question)
