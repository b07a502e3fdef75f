"""Zeros that mean "closed", such as a shop's Sundays and holidays. They are not a state."""

import calendar
from typing import NamedTuple

import numpy as np
import pandas as pd

from em.data.ordering import Timeline
from em.engine.params import Array

SCHEDULE_PERIODS = {"day": 7, "hour": 168}  # one week, by time unit
MIN_CLOSED_FRACTION = 0.9  # of a series' steps at one time of the week
MAX_CHANCE_PROBABILITY = 1e-4  # of that many zeros at the series' usual frequency of zeros
MAX_HOLIDAY_DAYS = 4
MIN_ZERO_DISTANCE = 4.0  # from the low values to zero, in units of the typical daily change
EPOCH_WEEKDAY = calendar.Day.THURSDAY


class Closures(NamedTuple):
    """`mask` (steps,) marks the closed steps. `weekdays` names the regular ones, in daily data."""

    mask: Array
    weekdays: tuple[str, ...] = ()


def find_closures(values: Array, timeline: Timeline) -> Closures:
    """Find the steps at which all of `values` (steps, d) are zero, either on a weekly schedule or
    for a few days in a series that never otherwise comes near zero."""
    is_zero = (values == 0).all(axis=1)
    if timeline.unit not in SCHEDULE_PERIODS or not is_zero.any() or (values < 0).any():
        return Closures(np.zeros(len(values), bool))
    phases = np.floor(timeline.times).astype(int) % SCHEDULE_PERIODS[timeline.unit]
    is_scheduled = _find_scheduled_zeros(is_zero, phases, timeline.series_codes)
    if timeline.unit != "day":
        return Closures(is_scheduled)
    weekdays = np.unique((phases[is_scheduled] + EPOCH_WEEKDAY) % len(calendar.Day))
    is_holiday = _find_isolated_zeros(values[:, 0], is_zero, timeline)
    return Closures(is_scheduled | is_holiday, tuple(calendar.day_name[day] for day in weekdays))


def _find_scheduled_zeros(is_zero: Array, phases: Array, series_codes: Array) -> Array:
    by_phase = pd.Series(is_zero).groupby([series_codes, phases])
    is_regular = by_phase.transform("mean") >= MIN_CLOSED_FRACTION
    usual_fraction = pd.Series(is_zero).mask(is_regular).groupby(series_codes).transform("mean")
    is_unlikely = usual_fraction ** by_phase.transform("sum") < MAX_CHANCE_PROBABILITY
    return is_zero & (is_regular & is_unlikely & (by_phase.transform("size") > 2)).to_numpy()


def _find_isolated_zeros(values: Array, is_zero: Array, timeline: Timeline) -> Array:
    run_numbers = ((np.diff(is_zero, prepend=False) != 0) | timeline.is_first).cumsum()
    is_brief = np.bincount(run_numbers)[run_numbers] <= MAX_HOLIDAY_DAYS
    open_values, codes = pd.Series(values).mask(is_zero), timeline.series_codes
    low_values = open_values.groupby(codes).transform("quantile", 0.02)
    changes = open_values.groupby(codes).diff().abs().groupby(codes).transform("median")
    is_far = (low_values > MIN_ZERO_DISTANCE * changes) & (changes > 0)
    return is_zero & is_brief & is_far.to_numpy()
