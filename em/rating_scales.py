"""Answers in words that have an order."""

import re
from collections.abc import Iterable

_RATING_SCALES = (
    "strongly disagree/disagree/moderately disagree/somewhat disagree/slightly disagree"
    "/neither agree nor disagree/neutral/undecided"
    "/slightly agree/somewhat agree/moderately agree/agree/strongly agree",
    "extremely dissatisfied/very dissatisfied/dissatisfied/somewhat dissatisfied"
    "/neither satisfied nor dissatisfied/neutral"
    "/somewhat satisfied/satisfied/very satisfied/extremely satisfied",
    "extremely unlikely/very unlikely/unlikely/somewhat unlikely/neither likely nor unlikely"
    "/neutral/somewhat likely/likely/very likely/extremely likely",
    "never/almost never/rarely/seldom/occasionally/sometimes/about half the time/fairly often"
    "/often/usually/most of the time/very often/almost always/always",
    "very poor/poor/fair/average/good/very good/excellent",
    "very low/low/medium/moderate/high/very high",
    "none/minimal/slight/mild/moderate/severe/very severe/extreme",
    "not at all/a little/slightly/somewhat/moderately/quite a bit/very/very much/extremely",
    "not at all/several days/more than half the days/nearly every day",
    "no/maybe/yes",
    "n/y",
    "false/true",
)
"""Each from low to high."""
OPT_OUT_PATTERN = re.compile(
    r"(?i)prefer not.*|do(n.t| not) know|not (applicable|sure)|no opinion|other"
)


def rank_answers(answers: Iterable[str]) -> list[str]:
    """Return `answers` from low to high, without opt-outs such as “Don’t know”.

    The result is empty unless they all belong to one known scale.
    """
    rated = [answer for answer in answers if not OPT_OUT_PATTERN.fullmatch(answer)]
    for levels in (scale.split("/") for scale in _RATING_SCALES):
        if {answer.lower() for answer in rated} <= set(levels):
            return sorted(rated, key=lambda answer: levels.index(answer.lower()))
    return []
