"""The Download tab."""

from dataclasses import replace
from functools import partial

import streamlit as st

import em
from em.analysis.base import Analysis
from em.engine.progress import Progress
from em.figures.animation import Animation
from em.io.project_file import serialize_project
from em.reports import files
from em.reports.imputation import build_pooled_table, stack_imputations
from em.reports.report import render_report
from em.reports.sections import get_report
from em.ui.apply_model import show_apply_model
from em.ui.blocks import show_blocks
from em.ui.download_button import DownloadOffer
from em.ui.fitting import get_fit_key
from em.ui.jobs import JobRunner
from em.ui.player import show_gif_button
from em.ui.text import show_heading
from em.ui.workspace import get_state

DEFAULT_IMPUTATION_COUNT = 20
MAX_IMPUTATION_COUNT = 100
MAX_IMPUTED_CELLS = 100_000_000
_IMPUTATION_COUNT_KEY = "imputation_count"


def show_downloads(runner: JobRunner, analysis: Analysis, animation: Animation) -> None:
    table = analysis.table
    offer = DownloadOffer(runner, table.name, analysis.key, table.frame.size)
    small_offer = replace(offer, cell_count=0)

    added = "its gaps filled"
    if analysis.has_groups:
        added = f"each row’s {analysis.noun} and probabilities"
    show_heading(
        "Your table with the results",
        f"Every row and column in order, with {added}. A project holds the whole table and your "
        "settings: drop it on any upload box to go on.",
    )
    with st.container(horizontal=True):
        offer.show_button("Excel workbook", "results.xlsx", partial(files.build_workbook, analysis))
        offer.show_button("CSV", "results.csv", partial(files.build_results_csv, analysis))
        offer.show_button("Save project", "project.emlab", partial(_encode_project, analysis))

    show_heading(
        "To hand in or present",
        "These hold only the columns that were used. The report opens offline, and each chart "
        "has PNG and SVG buttons.",
    )
    with st.container(horizontal=True):
        encode_report = partial(_encode_report, analysis, animation)
        offer.show_button("Report (HTML)", "report.html", encode_report)
        show_gif_button(animation, offer.make_file_name("animation.gif"))
        encode_parameters = partial(_encode_parameters, analysis)
        small_offer.show_button("Parameters (CSV)", "parameters.csv", encode_parameters)
        small_offer.show_button(
            "Model (JSON)", "model.json", lambda _: files.encode_model(analysis)
        )
    if analysis.has_fillable_cells:
        _show_imputations(offer, analysis)
    show_apply_model(runner, analysis)


def _encode_parameters(analysis: Analysis, progress: Progress) -> bytes:
    frame = get_report(analysis).build_parameter_table().frame
    return files.encode_csv(frame, progress, like=analysis.table.reading)


def _encode_project(analysis: Analysis, progress: Progress) -> bytes:
    return serialize_project(analysis)


def _encode_report(analysis: Analysis, animation: Animation, progress: Progress) -> bytes:
    return render_report(analysis, animation, progress).encode()


def _show_imputations(table_offer: DownloadOffer, analysis: Analysis) -> None:
    show_heading(
        "Several completed tables, for further analysis",
        "Multiple imputation. Each table fills the gaps differently, so that later tests allow "
        "for what is unknown.",
    )
    max_count = max(2, min(MAX_IMPUTATION_COUNT, MAX_IMPUTED_CELLS // table_offer.cell_count))
    count = min(get_state().get(_IMPUTATION_COUNT_KEY, DEFAULT_IMPUTATION_COUNT), max_count)
    key = f"imputation-count-{max_count}"
    count = st.number_input("Number of tables", 2, max_count, count, key=key, width=170)
    get_state()[_IMPUTATION_COUNT_KEY] = count
    seed = analysis.inputs.spec.seed
    imputations = table_offer.runner.run_on_request(
        "Make the tables",
        "imputations",
        (get_fit_key(analysis), count),
        lambda progress: em.impute(analysis.fit, m=count, seed=seed, progress=progress),
    )
    if imputations is None:
        return
    offer = replace(
        table_offer, key=(analysis.key, count), cell_count=count * table_offer.cell_count
    )
    with st.container(horizontal=True):
        build_workbook = partial(files.build_imputation_workbook, analysis, imputations)
        offer.show_button("Imputations (Excel)", "imputations.xlsx", build_workbook)
        offer.show_button(
            "Long CSV for R’s mice",
            "imputations.csv",
            lambda progress: files.encode_csv(
                stack_imputations(analysis, imputations), progress, for_r=True
            ),
        )
    show_blocks([build_pooled_table(imputations)])
