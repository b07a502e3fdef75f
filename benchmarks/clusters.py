"""Accuracy of the default Clusters answer.

python -m benchmarks.clusters labelled [DIRECTORY]   tables with a `true_group` column
python -m benchmarks.clusters shapes                 generated tables, beside mclust
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import em
from benchmarks.cluster_tables import draw_shaped_tables
from em.engine.params import Array

LABELLED_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "labelled"
MCLUST_SCRIPT = """suppressMessages(library(mclust)); set.seed(1)
cat(Mclust(read.csv(commandArgs(TRUE)), verbose = FALSE)$classification)"""


def find_groups(values: Array | pd.DataFrame) -> em.Analysis:
    frame = values
    if not isinstance(frame, pd.DataFrame):
        frame = pd.DataFrame(values).add_prefix("x")
    return em.run_analysis(frame, em.AnalysisSpec(mode="clusters"))


def run_mclust(values: Array) -> Array:
    """Return the labels of default `Mclust()`."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        pd.DataFrame(values).to_csv(path, index=False)
        output = subprocess.check_output(["Rscript", "-e", MCLUST_SCRIPT, path], text=True)
    return np.array(output.split(), int)


def score_labelled_tables(directory: Path) -> Iterator[dict[str, object]]:
    for reference in json.loads((directory / "reference.json").read_text()):
        frame = pd.read_csv(directory / reference["file"])
        truth = frame.pop("true_group")
        analysis = find_groups(frame)
        yield {
            "table": reference["file"],
            "real": reference["real"],
            "groups": reference["group_count"],
            "found": analysis.group_count,
            "ari": adjusted_rand_score(truth, analysis.labels),
            "mclust_found": reference["mclust"]["group_count"],
            "mclust_ari": reference["mclust"]["ari"],
        }


def score_shaped_tables(seed: int = 200) -> Iterator[dict[str, object]]:
    for name, parts in draw_shaped_tables(np.random.default_rng(seed)).items():
        values = np.vstack(parts)
        truth = np.repeat(range(len(parts)), [len(part) for part in parts])
        analysis, mclust_labels = find_groups(values), run_mclust(values)
        yield {
            "table": name,
            "real": False,
            "groups": len(parts),
            "found": analysis.group_count,
            "ari": adjusted_rand_score(truth, analysis.labels),
            "mclust_found": len(set(mclust_labels)),
            "mclust_ari": adjusted_rand_score(truth, mclust_labels),
        }


def print_scores(scores: pd.DataFrame) -> None:
    print(scores.round(2).to_string(index=False))
    for prefix, title in ("", "EM Lab"), ("mclust_", "mclust"):
        ari, correct_count = scores[f"{prefix}ari"], sum(scores[f"{prefix}found"] == scores.groups)
        real = f", on real tables {ari[scores.real].mean():.3f}" if scores.real.any() else ""
        print(f"{title}: mean ARI {ari.mean():.3f}{real}; right count on {correct_count}")


def main(command: str = "labelled", argument: str = "") -> None:
    if command == "shapes":
        print_scores(pd.DataFrame(score_shaped_tables()))
    elif (directory := Path(argument or LABELLED_DIRECTORY)).is_dir():
        print_scores(pd.DataFrame(score_labelled_tables(directory)))
    else:
        print(f"Skipped: {directory} is absent.")


if __name__ == "__main__":
    main(*sys.argv[1:])
