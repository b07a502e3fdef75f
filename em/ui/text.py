"""Text on a page, kept literal where Streamlit would read it as Markdown."""

import re

import streamlit as st

from em.reports.markup import render_heading, render_note

# Streamlit turns these into links, arrows, emoji or icons even when they are escaped.
_SURVIVES_ESCAPING = re.compile(r"://|www\.|\w@\w|:[\w+-]+:|^(<-|->|<->|--|>=|<=|~=)$", re.I)
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def escape_markdown(text: object) -> str:
    """Return Markdown that renders `text` literally, on one line."""
    return " ".join(_escape_word(word) for word in str(text).split())


def _escape_word(word: str) -> str:
    if not _SURVIVES_ESCAPING.search(word):
        return _PUNCTUATION.sub(r"\\\g<0>", word)
    fence = "`" * (max(map(len, re.findall("`+", word)), default=0) + 1)
    return f"{fence} {word} {fence}"


def show_heading(title: str, note: str) -> None:
    st.html(render_heading(title) + render_note(note))
