"""`python -m benchmarks [module ...]`: run benchmarks and print a Markdown table.

With no argument it runs every module that has a `run` function, except the simulations, whose
names end in "simulation".
"""

import sys
from importlib import import_module
from pathlib import Path


def list_timing_modules() -> list[str]:
    names = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
    timings = [name for name in names if not name.endswith("simulation")]
    return [name for name in timings if hasattr(import_module(f"benchmarks.{name}"), "run")]


if __name__ == "__main__":
    print("| Work | EM Lab | Peer | Figure | Target | |\n" + "| --- " * 6 + "|")
    for name in sys.argv[1:] or list_timing_modules():
        for *cells, is_met in import_module(f"benchmarks.{name}").run():
            outcome = "" if is_met is None else "met" if is_met else "**missed**"
            print("|", " | ".join([*cells, outcome]), "|", flush=True)
