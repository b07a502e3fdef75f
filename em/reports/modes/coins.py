"""What the report adds for coins and counts: cut-offs by size, and each row's shrunken rate."""

from typing import Any

import numpy as np
import pandas as pd

from em.analysis.modes.coins import CoinAnalysis, RateAnalysis
from em.formatting import quote_name
from em.inference.baselines import compute_rates_by_label
from em.inference.diagnostics import find_cutoffs
from em.inference.rate_selection import compute_shrunken_rates, split_rate_columns
from em.reports.blocks import Block, TableBlock
from em.reports.group_table import build_group_blocks
from em.reports.modes.base import ModeReport
from em.reports.numbers import build_cutoff_blocks
from em.reports.rows import build_excerpt

MAX_LISTED_SIZES = 20
QUANTILE_SIZE_COUNT = 9
EXTREME_ROW_COUNT = 5  # at each end


class RateReport[A: RateAnalysis](ModeReport[A]):
    def list_findings(self) -> list[Block]:
        cutoffs = self._build_cutoffs_by_size() or build_cutoff_blocks(self.analysis)
        return [*build_group_blocks(self.analysis), *cutoffs, *self._build_extreme_rows()]

    def build_row_columns(self) -> dict[str, Any]:
        columns = super().build_row_columns()
        if not self._rates_differ:
            return columns
        return {**columns, "shrunken rate": self.analysis.shrunken_rates}

    def describe_selection(self) -> list[str]:
        sentences = super().describe_selection()
        if self.analysis.fit.component_groups:
            sentences.append("Components with no valley between their rates form one group.")
        if self._rates_differ:
            sentences.append("Shrunken rates are each row's posterior mean rate.")
        return sentences

    @property
    def _rates_differ(self) -> bool:
        return self.analysis.group_count > 1 or self.analysis.has_varying_rates

    def _build_cutoffs_by_size(self) -> list[Block]:
        """Return the counts that point to each group, where the rows differ in size."""
        analysis, fit = self.analysis, self.analysis.fit
        denominators = split_rate_columns(fit)[1][fit.row_weights > 0]
        sizes = np.unique(denominators)
        if analysis.group_count == 1 or len(sizes) == 1:
            return []
        counts_name = quote_name(fit.columns[0])
        note = f"The values of {counts_name} at which each {analysis.noun} is likeliest."
        if len(sizes) > MAX_LISTED_SIZES:
            levels = np.linspace(0, 1, QUANTILE_SIZE_COUNT)
            sizes = np.unique(np.quantile(denominators, levels, method="nearest"))
            note += " The sizes shown span those in the table."
        ranges = [self._format_ranges(size) for size in sizes.tolist()]
        frame = pd.DataFrame(ranges, columns=analysis.names)
        frame.insert(
            0, str(fit.columns[1]), [f"{size:,.10g}" for size in sizes], allow_duplicates=True
        )
        return [TableBlock("Cut-offs by size", frame, note)]

    def _format_ranges(self, size: float) -> list[str]:
        """Return for each group the counts, out of `size`, at which it is the most likely."""
        fit = self.analysis.fit
        cutoffs = find_cutoffs(fit, size)
        zero_row = pd.DataFrame([[0, size]], columns=list(fit.columns))
        first_group = cutoffs[0].below if cutoffs else int(fit.predict(zero_row).argmax())
        begins = [0, *(cutoff.value for cutoff in cutoffs)]
        groups = [first_group, *(cutoff.above for cutoff in cutoffs)]
        ranges: list[list[str]] = [[] for _ in range(fit.group_count)]
        for group, begin, end in zip(groups, begins, [*begins[1:], None], strict=True):
            if end is None:
                ranges[group].append(f"{begin:,.0f} or more" if begin else "any")
            else:
                last = "" if end == begin + 1 else f" to {end - 1:,.0f}"
                ranges[group].append(f"{begin:,.0f}{last}")
        return [", ".join(texts) or "never" for texts in ranges]

    def _build_extreme_rows(self) -> list[Block]:
        """Return the rows with the most extreme shrunken rates, where rates and sizes vary."""
        analysis, fit = self.analysis, self.analysis.fit
        counts, denominators = split_rate_columns(fit)
        rows = np.flatnonzero(fit.row_weights)
        if not analysis.has_varying_rates or not np.ptp(denominators[rows]):
            return []
        rates = compute_shrunken_rates(fit)
        rows = rows[np.argsort(-rates[rows], kind="stable")]
        if len(rows) > 2 * EXTREME_ROW_COUNT:
            rows = np.concatenate([rows[:EXTREME_ROW_COUNT], rows[-EXTREME_ROW_COUNT:]])
        added = {"Own rate": counts[rows] / denominators[rows], "Shrunken rate": rates[rows]}
        note = (
            "A small row's own rate is mostly luck, so its shrunken rate is pulled toward its "
            "group's. The downloaded table has it for every row."
        )
        frame = build_excerpt(analysis, rows, added)
        spread = np.full(len(rows), analysis.shares @ analysis.rates / 10)
        return [TableBlock("Highest and lowest rates", frame, note, spread)]


class CoinReport(RateReport[CoinAnalysis]):
    def list_findings(self) -> list[Block]:
        return [*super().list_findings(), *self._compare_with_counting()]

    def _compare_with_counting(self) -> list[Block]:
        """Where the group of each row is known, the rates need no EM."""
        analysis, label = self.analysis, self.analysis.selection.label
        if not label:
            return []
        labels, fit = analysis.inputs.get_column(label), analysis.fit
        counted = compute_rates_by_label(fit.data, labels, fit.row_weights)
        rates = counted.to_numpy()
        frame = pd.DataFrame({"Label": counted.index.astype(str), "Rate by counting": rates})
        if len(rates) == analysis.group_count:
            # Labels and groups are paired in the order of their rates.
            groups = analysis.rates.argsort()[rates.argsort().argsort()]
            frame["Rate by EM"] = analysis.rates[groups]
            frame[f"EM's {analysis.noun}"] = [analysis.names[group] for group in groups]
        note = f"Plain counting uses the column “{label}”. EM never sees it."
        return [TableBlock("With the labels known", frame, note, spread=rates)]
