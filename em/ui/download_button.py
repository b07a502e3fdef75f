"""A download button for a file that may be slow to build."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import streamlit as st

from em.engine.progress import Progress, ignore_progress
from em.ui.jobs import JobRunner

MAX_INSTANT_CELLS = 200_000
"""A larger file is built in the background, with progress, before it is offered."""


@dataclass(frozen=True)
class DownloadOffer:
    """What the download buttons of one result share.

    Attributes:
        source_name: The name of the table, which begins each file's name.
        key: The cache key of a file that is built in the background.
        cell_count: The size of the table in the files.
    """

    runner: JobRunner
    source_name: str
    key: Hashable
    cell_count: int = 0

    def make_file_name(self, suffix: str) -> str:
        return f"{PurePath(self.source_name).stem}-{suffix}"

    def show_button(self, label: str, suffix: str, build: Callable[[Progress], bytes]) -> None:
        """Offer the content that `build` returns, in a file whose name ends with `suffix`."""
        options: dict[str, Any] = {
            "file_name": self.make_file_name(suffix),
            "icon": ":material/download:",
            "on_click": "ignore",
            "key": suffix,
        }
        if self.cell_count <= MAX_INSTANT_CELLS:
            st.download_button(label, lambda: build(ignore_progress), **options)
        elif content := self.runner.run_on_request(
            f"Prepare: {label}", f"file-{suffix}", self.key, build
        ):
            st.download_button(label, lambda: content, type="primary", **options)
