"""What all sections share: running and measuring a command, and printing a table."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable

ROOT = Path(__file__).resolve().parents[2]
# PIMCOMP-NN 2ed10c8 (balance replication, element pipeline), timed by pimsim-nn f7446df.
PIMCOMP_MS = {("resnet18", "mesh64"): 147.9, ("resnet18", "isaac168"): 41.2, ("squeezenet", "isaac168"): 31.1}
MAPPINGS = [*PIMCOMP_MS, ("resnet18", "mesh256")]
# Every section but `formats` leaves conversions free, as the tools that it compares with do.
FREE_CONVERSIONS = "--set=rules.number_formats=false"
MESH256 = ["--target", "mesh256", FREE_CONVERSIONS]


@dataclass
class Run:
    seconds: float
    megabytes: float
    output: str
    cpu_seconds: float = 0

    def __getitem__(self, key: str) -> Any:
        return json.loads(self.output)[key]

    def cost(self) -> list[str]:
        return [f"{self.seconds:.2f} s", f"{self.megabytes:.0f} MB"]


def measure(command: Iterable[object], statuses: tuple[int, ...] = (0,)) -> Run:
    words = list(map(str, command))
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(words, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode not in statuses:
            raise RuntimeError(f"{' '.join(words)} ended with {process.returncode}:\n{errors.read()}")
        return Run(seconds, usage.ru_maxrss * 1024 / 1e6, output.read(), usage.ru_utime + usage.ru_stime)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def ms(ns: float) -> str:
    return f"{ns / 1e6:.3g} ms"


class Benchmark:
    def __init__(self, options: argparse.Namespace, scratch: Path):
        self.options, self.scratch = options, scratch
        self.program = scratch / "program"
        source = options.models or ROOT / "tests/data/models"
        self.names = sorted(path.parent.name for path in source.glob("*/model.onnx"))

    def data(self, name: str) -> Path:
        if self.options.models:
            return self.options.models / name
        if not (self.scratch / name).exists():
            measure([sys.executable, ROOT / "tools/fill_models.py", self.scratch, name])
        return self.scratch / name

    def model(self, name: str) -> Path:
        return self.data(name) / "model.onnx"

    def pimcc(self, *arguments: object, statuses: tuple[int, ...] = (0,)) -> Run:
        return measure([self.options.pimcc, arguments[0], "--json", "--threads", self.options.threads, *arguments[1:]],
                       statuses)

    def median(self, *arguments: object, times: int = 1) -> Run:
        runs = [self.pimcc(*arguments) for _ in range(times * self.options.repeats)]
        return Run(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs), runs[0].output)

    def searching(self, name: str, chip: str, *options: object) -> list[object]:
        return ["compile", self.model(name), "-o", self.program, "--target", chip, FREE_CONVERSIONS, "--format",
                "binary", *options]

    def command(self, pimcc: Path, arguments: list[object]) -> list[object]:
        """An earlier release has no number formats to switch off."""
        return [pimcc, *(word for word in arguments if word != FREE_CONVERSIONS or pimcc == self.options.pimcc)]

    def compiling(self, name: str, chip: str, *options: object) -> list[object]:
        return self.searching(name, chip, "--effort", 0, *options)

    def timed(self, *options: object) -> Run:
        return self.pimcc("sim", self.program, "--timing-only", FREE_CONVERSIONS, *options)

    def checked(self, name: str, *options: object) -> Run:
        return self.pimcc("run", self.model(name), "--data", self.data(name), *MESH256, "--numerics", "ideal",
                          "--effort", 0, *options)

    def swept(self, name: str, *options: object) -> list[dict]:
        with tempfile.TemporaryDirectory() as folder:
            return self.pimcc("sweep", self.model(name), "-o", folder, "--samples", 1, *MESH256, *options)["rows"]

    def compile_for_pimsim(self, name: str, chip: str) -> Path:
        """Returns the chip's file."""
        file = self.scratch / "chip.json"
        self.pimcc("chip", chip, "--format", "pimsim", "-o", file)
        self.pimcc(*self.compiling(name, str(file)))
        return file

    def written(self, name: str, text: str) -> Path:
        (self.scratch / name).write_text(text)
        return self.scratch / name
