#!/usr/bin/python3
"""Measure pimcc, and print the tables of docs/benchmarks.md as Markdown.

    tools/benchmark.py                          every section, on the models of tests/data/models
    tools/benchmark.py compile values --onnxruntime venv/bin/python
    tools/benchmark.py agreement speed --pimsim path/to/ChipTest
    tools/benchmark.py network --booksim path/to/booksim

Sections that report wall time need an otherwise idle machine: compile, values, timing, run, limits, sweep, accuracy.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.base import ROOT, Benchmark
from benchmarks.language import Language
from benchmarks.pages import Pages
from benchmarks.programs import Programs
from benchmarks.speed import Speed
from benchmarks.training import Training

# By the method that prints it.
SECTIONS: dict[str, type[Benchmark]] = {
    **dict.fromkeys("latency throughput bounds advice schedulers curves effort rewriting agreement network plans "
                    "speed".split(), Programs),
    **dict.fromkeys("compile values timing streams run formats loops limits sweep grids accuracy device".split(),
                    Speed),
    **dict.fromkeys("language attention serving".split(), Language),
    "training": Training, "pages": Pages}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--pimcc", type=Path, default=ROOT / "build/pimcc")
    parser.add_argument("--earlier", type=Path, help="an earlier release's pimcc, to stand beside this one")
    parser.add_argument("--models", type=Path, help="a folder that tools/fill_models.py has filled")
    parser.add_argument("--decoders", type=Path, help="a folder with stories260k, gpt2 and llama_7b, each a folder")
    parser.add_argument("--pimsim", type=Path, help="pimsim-nn's executable")
    parser.add_argument("--booksim", type=Path, help="BookSim 2's executable")
    parser.add_argument("--onnxruntime", type=Path, help="a Python that has onnxruntime")
    parser.add_argument("--crosssim", type=Path, help="a Python that can import CrossSim")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3, help="a time is the median of so many runs; thrice for sim")
    parser.add_argument("--effort", type=int, default=1, help="of the curves and of rewriting")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(unknown)}; the sections are {', '.join(SECTIONS)}")

    status = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.sections or SECTIONS:
            try:
                getattr(SECTIONS[name](options, Path(scratch)), name)()
            except RuntimeError as error:
                print(f"the section {name} failed: {error}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
