"""Coins: do these success counts come from one rate or several?"""

from typing import Any

from em.analysis.modes.coins import mentions_coins
from em.data import Mode
from em.ui import controls
from em.ui.coin_controls import choose_coin_columns, choose_overdispersion
from em.ui.mode_page import open_page, show_analysis

settings = open_page("coins", ("coins", "counts"), example="two_coins")

with settings.basic:
    selection = choose_coin_columns(settings)
    mode: Mode = "coins" if selection.coins else "counts"
    defaults = settings.get_defaults(mode, selection)
    is_written_out = selection.coins and selection.coins.kind == "strings"
    is_about_coins = selection.coins and (is_written_out or mentions_coins(selection.columns))
    noun = "coins" if is_about_coins else "groups"
    fields: dict[str, Any] = {"group_count": controls.choose_group_count(settings, noun, defaults)}

if selection.coins:
    with settings.basic if is_about_coins else settings.advanced:
        help = "Hold the mixing weights equal, as textbooks do. Otherwise they are learned."
        label = "Coins are used equally often" if is_about_coins else "Groups are of equal size"
        is_equal = settings.choose_flag(label, "equal", bool(defaults.equal_weights), help)
        fields["equal_weights"] = is_equal

with settings.advanced:
    fields["overdispersed"] = choose_overdispersion(settings)
    selection = controls.choose_label(settings, controls.choose_frequency(settings, selection))
    fields |= controls.choose_run_options(settings)

show_analysis(settings, settings.make_spec(mode, selection, **fields))
