"""A mode page's fit: its background job, and the provisional run that plays until it ends."""

from collections.abc import Hashable
from functools import partial

import streamlit as st

from em import Analysis, AnalysisSpec, run_analysis
from em.analysis.provisional import run_provisional_analysis
from em.analysis.role_changes import apply_unfitted_roles, make_fit_key
from em.data import Table
from em.engine.progress import Progress
from em.figures.animation import Animation
from em.figures.animations.registry import build_animation
from em.formatting import format_count
from em.io.project_file import Project, restore_analysis
from em.limits import MAX_GROUPS
from em.ui import jobs
from em.ui.job import Job
from em.ui.job_manager import FIT_SLOT
from em.ui.kernel_loader import load_if_cached
from em.ui.player import show_animation
from em.ui.projects import find_unchanged_project
from em.ui.settings import Settings
from em.ui.text import escape_markdown

MIN_LARGE_TABLE_CELLS = 50_000
"""From this many fitted cells, the provisional run starts at once, and nothing is prefetched."""
MAX_LISTED_CANDIDATES = 6
PREFETCHED_COUNT_OFFSETS = (1, -1, 2, -2, 0)
MAX_PREFETCHED_SECONDS = 10  # of the fit that is shown


def get_analysis(
    settings: Settings, spec: AnalysisSpec, view: tuple[str, ...] | None
) -> Analysis | None:
    """Return the answer for `spec`, or None after drawing its progress or its error."""
    runner, table = jobs.JobRunner(settings.page), settings.table
    if project := find_unchanged_project(settings):
        return runner.run(FIT_SLOT, project, partial(_open_project, project), "Opening")

    key = make_fit_key(table, spec)
    fit_job, is_new = runner.manager.submit(FIT_SLOT, key, partial(_run_analysis, table, spec))
    if is_new and not _is_large(table, spec):
        fit_job.done.wait(jobs.PROGRESS_DELAY_SECONDS)
    if not (fit_job.done.is_set() or fit_job.cancelled):
        function = partial(_animate_provisional_run, table, spec, view)
        provisional_job, is_new = runner.manager.submit("provisional", (key, view), function)
        if is_new:
            provisional_job.done.wait(jobs.PROGRESS_DELAY_SECONDS)
        if not fit_job.done.is_set():
            _show_unfinished_fit(settings.page, runner, fit_job, provisional_job)
            return None
    if (analysis := runner.show_job(fit_job, FIT_SLOT, "Fitting")) is None:
        return None
    return runner.run(
        "roles", (table, spec), lambda _: apply_unfitted_roles(analysis, table, spec), "Working"
    )


def prefetch_group_counts(settings: Settings, spec: AnalysisSpec, analysis: Analysis) -> None:
    """Fit the numbers of groups around that of `analysis` while the visitor watches it."""
    table, manager = settings.table, jobs.JobRunner(settings.page).manager
    fit_job = manager.find_job(FIT_SLOT, make_fit_key(table, spec))
    is_quick = fit_job and fit_job.cpu_seconds < MAX_PREFETCHED_SECONDS
    if spec.start or spec.group_count is None or _is_large(table, spec) or not is_quick:
        return
    counts = [analysis.group_count + offset for offset in PREFETCHED_COUNT_OFFSETS]
    specs = [spec.replace(group_count=count) for count in counts if 1 <= count <= MAX_GROUPS]
    manager.prefetch(
        {make_fit_key(table, each): partial(_run_analysis, table, each) for each in specs}
    )


def get_fit_key(analysis: Analysis) -> Hashable:
    """Return a cache key for results that depend on the fit alone, such as its intervals."""
    return analysis.estimate


def _is_large(table: Table, spec: AnalysisSpec) -> bool:
    return len(table.frame) * list(spec.roles.values()).count("indicator") >= MIN_LARGE_TABLE_CELLS


def _run_analysis(table: Table, spec: AnalysisSpec, progress: Progress) -> Analysis:
    load_if_cached()
    return run_analysis(table, spec, progress=progress)


def _open_project(project: Project, progress: Progress) -> Analysis:
    load_if_cached()
    return restore_analysis(project, progress)


def _animate_provisional_run(
    table: Table, spec: AnalysisSpec, view: tuple[str, ...] | None, progress: Progress
) -> tuple[str, Animation] | None:
    """Return the caption and the animation of a provisional run, if one succeeds."""
    if (analysis := run_provisional_analysis(table, spec, progress)) is None:
        return None
    caption = "This is one quick run"
    if analysis.has_groups:
        caption += f" with {format_count(analysis.group_count, analysis.noun)}"
    if (sample_size := len(analysis.table.frame)) < len(table.frame):
        caption += f" on {sample_size:,} of the {len(table.frame):,} rows"
    caption += ". The answer may differ; it will appear here, with its downloads."
    return caption, build_animation(analysis, view)


def _show_unfinished_fit(
    page: str,
    runner: jobs.JobRunner,
    fit_job: Job[Analysis],
    provisional_job: Job[tuple[str, Animation] | None],
) -> None:
    """Draw the fit's progress, beside the provisional run as soon as there is one."""
    provisional = provisional_job.value

    def show_details(job: Job[Analysis]) -> None:
        if provisional_job.value is not provisional:
            st.rerun()
        _show_candidates(job)

    with st.container(key="provisional"):
        if provisional:
            caption, animation = provisional
            st.markdown(f":orange-badge[Provisional] {escape_markdown(caption)}")
            player_column, progress_area = st.columns([3.6, 1])
            with player_column:
                show_animation(animation, f"provisional-{page}", loop=True)
        else:
            progress_area = st.container()
        with progress_area:
            if runner.show_job(fit_job, FIT_SLOT, "Fitting", show_details):
                st.rerun()


def _show_candidates(job: Job[Analysis]) -> None:
    """Draw the comparison so far: each number of groups' BIC above the lowest."""
    if not (bics := job.bic_by_group_count.copy()):
        return
    lowest = min(bics.values())
    lines = ["| Groups | Behind by |", "| --- | --: |"]
    for group_count in sorted(sorted(bics, key=bics.__getitem__)[:MAX_LISTED_CANDIDATES]):
        excess = bics[group_count] - lowest
        score = f"{excess:,.0f}" if excess else "**leading**"
        lines.append(f"| {group_count} | {score} |")
    st.caption("The best models so far, by BIC")
    st.markdown("\n".join(lines))
