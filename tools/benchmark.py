#!/usr/bin/python3
"""Measure pimcc, and print the tables of docs/benchmarks.md as Markdown.

    tools/benchmark.py                          every section, on the models of tests/data/models
    tools/benchmark.py compile values --onnxruntime venv/bin/python
    tools/benchmark.py agreement speed --pimsim path/to/ChipTest
    tools/benchmark.py network --booksim path/to/booksim

Sections that report wall time need an otherwise idle machine: compile, values, timing, run, limits, sweep, accuracy.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterable

import crossbar_layer
import network_batches as batches

ROOT = Path(__file__).resolve().parents[1]
# PIMCOMP-NN 2ed10c8 (balance replication, element pipeline), timed by pimsim-nn f7446df.
PIMCOMP_MS = {("resnet18", "mesh64"): 147.9, ("resnet18", "isaac168"): 41.2, ("squeezenet", "isaac168"): 31.1}
MAPPINGS = [*PIMCOMP_MS, ("resnet18", "mesh256")]
CURVES = ["core-count=16,64,256,1024,4096", "crossbar-count=32,128,512", "local_memory.bytes=32KiB,128KiB,512KiB",
          "adc.count=2,8,32", "core.rob_size=1,4,16"]
# Every section but `formats` leaves conversions free, as the tools that it compares with do.
FREE_CONVERSIONS = "--set=rules.number_formats=false"
MESH256 = ["--target", "mesh256", FREE_CONVERSIONS]
# A model, what is minimised, what is limited, and the grid.
GRIDS = [("resnet18", "latency_ns", "area_mm2",
          "core-count=32,48,64,96,128,192 crossbar-size=64,128,256 adc.count=2..32:x2 core.rob_size=1,4,16"),
         ("squeezenet", "latency_ns", "power_w",
          "core-count=16..256:x2 crossbar-count=16..128:x2 adc.count=2..16:x2 local_memory.bytes=32KiB..256KiB:x2"),
         ("mobilenet_v2", "energy_pj", "area_mm2",
          "core-count=16..128:x2 crossbar-size=64,128,256 adc.count=2,8,32 vector.width=8..64:x2 scheduler=peft,dcp")]
SMALL_SRAM = {"preset": "mesh256", "core.count": 16, "local_memory.bytes": "256 KiB", "rules.number_formats": False,
              "crossbar": {"count": 8, "rewritable": True, "write_time": "2 ns", "write_energy": "0.2 pJ"}}
TIME_ONNXRUNTIME = """
import statistics, sys, timeit, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[2])
session = onnxruntime.InferenceSession(sys.argv[1] + "/model.onnx", options)
feed = {session.get_inputs()[0].name: numpy.load(sys.argv[1] + "/input_0.npy")}
print(statistics.median(timeit.repeat(lambda: session.run(None, feed), number=1, repeat=12)[3:]))
"""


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

    def latency(self) -> None:
        table("Latency of one program, compiled for `pimsim` rules", "model", "chip", "PIMCOMP-NN", "`pimsim`",
              "`strict`",
              "gain", "lower bound", "16-bit sums, `pimsim`", "16-bit sums, `strict`", "outputs")
        for name, chip in MAPPINGS:
            latencies, bounds, matches = [], [], []
            for bits in 8, 16:
                options = ["--timing-rules", "pimsim", "--set", f"precision.partial_sum={bits}"]
                bounds.append(self.pimcc(*self.searching(name, chip, *options))["lower_bound_ns"])
                checked = self.pimcc("sim", self.program, "--data", self.data(name), statuses=(0, 1))
                latencies += [checked["latency_ns"], self.timed("--timing-rules", "strict")["latency_ns"]]
                matches.append(checked["match"])
            peer = PIMCOMP_MS.get((name, chip))
            row(name, chip, f"{peer} ms" if peer else "", *map(ms, latencies[:2]),
                f"{peer * 1e6 / latencies[0]:.0f}×" if peer else "", ms(bounds[0]), *map(ms, latencies[2:]),
                "match" if all(matches) else "DIFFER")

    def bounds(self) -> None:
        chips: dict[str, list[str]] = {"reference": [], "isaac168": ["--chips", "auto"]}
        table("Distance from the bound", "model",
              *(f"{chip}: {column}" for chip in chips for column in ("latency", "bound", "ratio", "loads / bound")))
        ratios: dict[str, list[float]] = {chip: [] for chip in chips}
        for name in self.names:
            cells = []
            for chip, options in chips.items():
                run = self.pimcc("run", self.model(name), "--target", chip, *options, "--timing-only", "--format",
                                 "binary", "-o", self.program)
                loads = json.loads((self.program / "compile.json").read_text())["program_loads"]
                bound = run["lower_bound_ns"]
                ratios[chip].append(run["latency_ns"] / bound)
                cells += [ms(run["latency_ns"]), f"{ms(bound)}, by {run['lower_bound_limit']}",
                          f"{ratios[chip][-1]:.1f}", f"{max(load['ns'] for load in loads) / bound:.1f}"]
            row(name, *cells)
        row("geometric mean", *(cell for chip in chips
                                for cell in ("", "", f"{statistics.geometric_mean(ratios[chip]):.1f}", "")))

    def advice(self) -> None:
        table("Advice for mobilenet_v2 on isaac168", "change", "gain", "area", "latency / that of a run")
        arguments = [self.model("mobilenet_v2"), "--target", "isaac168"]
        advice = self.pimcc("advise", *arguments)
        for change in advice["changes"]:
            run = self.pimcc("run", *arguments, "--timing-only", *(f"--set={text}" for text in change["set"]))
            row(" ".join(change["set"]), f"{change['gain']:.2f}", f"{change['area_growth'] - 1:+.1%}",
                f"{change['latency_ns'] / run['latency_ns']:.3f}")
        row(f"{advice.seconds:.0f} s, {advice.megabytes:.0f} MB", "", "", "")

    def plans(self) -> None:
        table("Time on mesh256, with one thread", "model", "compile", "time", "`evaluate`", "of compile and time",
              "without the critical path")
        chip = self.written("free.json", json.dumps({"preset": "mesh256", "rules.number_formats": False}))
        for name in self.names:
            commands = [[self.options.pimcc, *arguments, "--threads", 1] for arguments in
                        (self.compiling(name, "mesh256"), ["sim", self.program, "--timing-only"])]
            # In turns, so that a slow minute of the machine falls on both.
            rounds = [[measure(command).seconds for command in commands] for _ in range(self.options.repeats)]
            seconds = [statistics.median(column) for column in zip(*rounds)]
            evaluated = measure([self.options.pimcc.with_name("time_evaluate"), self.model(name), chip])
            whole = seconds[0] + seconds[1]
            row(name, *(f"{each:.2f} s" for each in [*seconds, evaluated["seconds"]]),
                *(f"{evaluated[key] / whole:.0%}" for key in ("seconds", "seconds_without_path")))

    def throughput(self) -> None:
        table("Interval between 8 samples of resnet18 on isaac168", "objective", "`pimsim`", "`strict`", "latency")
        for objective in "latency", "throughput":
            self.pimcc(*self.searching("resnet18", "isaac168", "--timing-rules", "pimsim", "--objective", objective))
            runs = [self.timed("--samples", 8, "--timing-rules", rules) for rules in ("pimsim", "strict")]
            row(objective, *(ms(run["interval_ns"]) for run in runs), ms(self.timed()["latency_ns"]))

    def schedulers(self) -> None:
        table("Prediction and schedulers on mesh256", "model", "PEFT", "predicted / simulated", "DCP", "DCP / PEFT")
        for name in self.names:
            peft, dcp = self.swept(name, "--vary", "scheduler=peft,dcp", "--effort", 0)
            row(name, ms(peft["latency_ns"]), f"{peft['predicted_latency_ns'] / peft['latency_ns']:.2f}",
                ms(dcp["latency_ns"]), f"{dcp['latency_ns'] / peft['latency_ns']:.2f}")

    def curves(self) -> None:
        table("Latencies in µs along each axis of mesh256", "model", *CURVES, "worst point")
        for name in self.names:
            sweeps = [self.swept(name, "--vary", axis, "--effort", self.options.effort) for axis in CURVES]
            curves = [[point["latency_ns"] for point in sweep if point["status"] == "ok"] for sweep in sweeps]
            worst = max(latency / min(curve[:index + 1]) - 1 for curve in curves for index, latency in enumerate(curve))
            row(name, *(", ".join(f"{latency / 1e3:.1f}" for latency in curve) for curve in curves), f"{worst:+.0%}")

    def effort(self) -> None:
        ours = self.options.pimcc
        compilers: dict[str, tuple[Path, list[str]]] = {"`--effort 0`": (ours, ["--effort", "0"]),
                                                        "default": (ours, [])}
        self.efforts_on("reference", [], compilers)
        if self.options.earlier:
            compilers["earlier"] = self.options.earlier, []
        self.efforts_on("mesh256", [FREE_CONVERSIONS], compilers)

    def efforts_on(self, chip: str, rules: list[str], compilers: dict[str, tuple[Path, list[str]]]) -> None:
        table(f"Time to compile for {chip}, and the program's latency", "model", *compilers, *compilers)
        totals = [0.0] * len(compilers)
        for name in self.names:
            seconds, latencies = [], []
            for pimcc, options in compilers.values():
                command = self.command(pimcc, ["compile", self.model(name), "-o", self.program, "--target", chip,
                                               "--format", "binary", *rules, *options])
                seconds.append(statistics.median(measure(command).seconds for _ in range(self.options.repeats)))
                latencies.append(self.pimcc("sim", self.program, "--timing-only", "--target", chip,
                                            *rules)["latency_ns"])
            row(name, *(f"{each:.2f} s" for each in seconds), *map(ms, latencies))
            totals = [total + each for total, each in zip(totals, seconds)]
        row("all", *(f"{total:.2f} s" for total in totals), *[""] * len(compilers))

    def rewriting(self) -> None:
        chip = self.written("small_sram.json", json.dumps(SMALL_SRAM))
        table("On a chip of 2 M weights", "model", "latency", "layer by layer", "gain", "cells written",
              "a sample of 8", "cells written for 8")
        for name in self.names:
            def timed(*options: object) -> Run:
                return self.pimcc("run", self.model(name), "--target", chip, "--timing-only", "--effort",
                                  self.options.effort, *options, statuses=(0, 2))
            one, plain, batch = timed(), timed("--disable", "prefetch,shared-phases"), timed("--batch", 8)
            has_batch = "error" not in json.loads(batch.output)
            row(name, ms(one["latency_ns"]), ms(plain["latency_ns"]), f"{plain['latency_ns'] / one['latency_ns']:.2f}",
                f"{one['cell_writes'] / 1e6:.1f} M",
                *([ms(batch["latency_ns"] / 8), f"{batch['cell_writes'] / 1e6:.1f} M"] if has_batch else ["", ""]))

    def agreement(self) -> None:
        if not self.options.pimsim:
            print("\nThe agreement with pimsim-nn needs --pimsim.")
            return
        table("Against pimsim-nn", "model", "chip", "its latency", "ours differs by", "energy by", "its time", "ours")
        for name, chip in PIMCOMP_MS:
            file = self.compile_for_pimsim(name, chip)
            ours, peer = self.timed(), measure([self.options.pimsim, self.program, file])
            latency, energy = (float(re.findall(label + r": +(\S+)", peer.output)[-1])
                               for label in ("- latency", "average energy"))
            row(name, chip, ms(latency * 1e6), f"{ours['latency_ns'] / latency / 1e6 - 1:+.2%}",
                f"{ours['energy_pj'] / energy - 1:+.3%}", f"{peer.seconds:.1f} s", f"{ours.seconds:.3f} s")

    def speed(self) -> None:
        if not self.options.pimsim:
            print("\nThe speed beside pimsim-nn needs --pimsim.")
            return
        table("CPU time to load and time one program", "model", "chip", "pimsim-nn", "`pimsim`", "`strict`",
              "`pimsim` is faster by", "`strict` by")
        for name, chip in MAPPINGS:
            file = self.compile_for_pimsim(name, chip)
            # In turns, so that a slow minute of the machine falls on all.
            rounds = [[measure([self.options.pimsim, self.program, file]).cpu_seconds,
                       *(statistics.median(self.timed("--timing-rules", rules, "--threads", 1).cpu_seconds
                                           for _ in range(5))
                         for rules in ("pimsim", "strict"))] for _ in range(self.options.repeats)]
            peer, *ours = (statistics.median(column) for column in zip(*rounds))
            row(name, chip, f"{peer:.1f} s", *(f"{each:.3f} s" for each in ours),
                *(f"{peer / each:.0f}×" for each in ours))

    def network(self) -> None:
        if not self.options.booksim:
            print("\nThe comparison with BookSim needs --booksim.")
            return

        def booksim(settings: str) -> str:
            file = self.written("booksim.cfg", settings)
            return measure([self.options.booksim, file], statuses=(0, 255)).output  # it ends with -1 on success

        def ours(batch: batches.Batch, block: int) -> float:
            chip = self.written("mesh.json", json.dumps(batches.chip(block)))
            program = self.written("batch.json", json.dumps(batches.program(batch)))
            return self.pimcc("sim", program, "--target", chip)["latency_ns"]

        table("Cycles to deliver a batch on an 8×8 mesh, and by how much ours differ from BookSim's", "pattern", "ours",
              *batches.ROUTERS, "ours, one core a node")
        for pattern in batches.PATTERNS:
            batch = batches.listed_batch(booksim(batches.listing_settings(pattern)))
            own = ours(batches.in_blocks(batch), batches.BLOCK)
            peers = [batches.batch_cycles(booksim(batches.timing_settings(pattern, name))) for name in batches.ROUTERS]
            row(pattern, f"{own:,.0f}", *(f"{peer:,} ({own / peer - 1:+.0%})" for peer in peers),
                f"{ours(batch, 1):,.0f}")

    def compile(self) -> None:
        table("Compiling resnet18", "chip", "output", "time", "memory", "instructions")
        for chip, label, options in [("mesh64", "binary", ""), ("mesh64", "JSON", "--format json"),
                                     ("mesh64", "binary, ten times the pixels", "--shape input=1x3x708x708"),
                                     ("mesh256", "binary", "")]:
            run = self.median(*self.compiling("resnet18", chip, *options.split()))
            row(chip, label, *run.cost(), f"{run['instructions']:,}")

    def values(self) -> None:
        table("`sim --no-timing`, loading included", "model", "chip", "time", "memory", "one thread", "speed-up",
              "onnxruntime", "ratio")
        for name, chip in ("resnet18", "mesh64"), ("resnet50", "mesh64"), ("resnet18", "mesh256"):
            self.pimcc(*self.compiling(name, chip))
            command = ["sim", self.program, "--no-timing", "--data", self.data(name)]
            run, alone = self.median(*command, times=3), self.median(*command, "--threads", 1, times=3)
            peer = ["", ""]
            if self.options.onnxruntime:
                seconds = float(measure([self.options.onnxruntime, "-c", TIME_ONNXRUNTIME, self.data(name),
                                         self.options.threads]).output)
                peer = [f"{seconds:.3f} s", f"{run.seconds / seconds:.1f}×"]
            row(name, chip, *run.cost(), f"{alone.seconds:.2f} s", f"{alone.seconds / run.seconds:.2f}×", *peer)

    def timing(self) -> None:
        table("`sim --timing-only`, loading included", "model", "chip", "instructions", "time", "memory", "a second")
        for name, chip in [*(("resnet18", chip) for chip in ("mesh64", "isaac168", "mesh256")), ("yolo11n", "mesh256")]:
            count = self.pimcc(*self.compiling(name, chip))["instructions"]
            run = self.median("sim", self.program, "--timing-only", times=3)
            row(name, chip, f"{count:,}", f"{run.seconds:.3f} s", run.cost()[1], f"{count / run.seconds / 1e6:.1f} M")

    def streams(self) -> None:
        table("`sim --timing-only --samples N` of resnet18 on mesh256", "samples", "time", "memory", "interval")
        self.pimcc(*self.compiling("resnet18", "mesh256"))
        for samples in 1, 4, 10, 300:
            run = self.timed("--samples", samples)
            row(str(samples), *run.cost(), ms(run["interval_ns"]) if samples > 1 else "")

    def run(self) -> None:
        table("`run --data` on mesh256", "model", "time", "memory", "instructions", "latency", "largest error")
        for name in self.names:
            run = self.checked(name)
            row(name, *run.cost(), f"{run['instructions']:,}", ms(run["latency_ns"]), f"{run['max_abs_error']:.1e}")

    def formats(self) -> None:
        import numpy

        table("Number formats on `reference`", "model", "latency", "energy", "signal to error", "without streams",
              "its energy", "and with free conversions", "its energy")
        for name in self.names:
            shape = numpy.load(self.data(name) / "input_0.npy").shape
            samples = self.scratch / "samples.npy"
            numpy.save(samples, numpy.random.RandomState(7).uniform(-1, 1, (2, *shape[1:])).astype("f4"))
            run = ["run", self.model(name), "--data", self.data(name), "--effort", 0]
            true = self.pimcc(*run, "--calibrate", samples)
            # Rules without formats have no streams either, so the pair goes without them.
            plain = [*run, "--timing-only", "--set=core.loops=false", "--set=network.multicast=false"]
            costs = [(ms(each["latency_ns"]), f"{each['energy_pj'] / 1e9:.3g} mJ")
                     for each in (true, self.pimcc(*plain), self.pimcc(*plain, FREE_CONVERSIONS))]
            row(name, *costs[0], f"{true['chip_signal_to_error_db']:.1f} dB", *costs[1], *costs[2])
        table("`run --data` of resnet18, at the default effort", "`--numerics`", "time", "memory")
        for numerics in "ideal", "both":
            run = ["run", self.model("resnet18"), "--data", self.data("resnet18"), "--numerics", numerics]
            row(numerics, *self.median(*run).cost())

    def loops(self) -> None:
        table("resnet18, and `sim --timing-only` of it", "chip", "input", "stored instructions", "latency", "time",
              "each further sample")
        for chip, side in ("mesh256", 224), ("reference", 224), ("reference", 708):
            compiled = self.pimcc("compile", self.model("resnet18"), "-o", self.program, "--format", "binary",
                                  "--target", chip, "--effort", 0, "--shape", f"input=1x3x{side}x{side}")
            run = self.median("sim", self.program, "--timing-only", times=5)
            few, many = (self.median("sim", self.program, "--timing-only", "--samples", count) for count in (12, 32))
            row(chip, f"{side}×{side}", f"{compiled['instructions']:,}", ms(run["latency_ns"]), f"{run.seconds:.3f} s",
                f"{(many.seconds - few.seconds) / 20:.4f} s")

    def limits(self) -> None:
        from onnx import TensorProto, helper, save

        def compiled(nodes: list, shape: list[int], *options: object, status: int) -> list[str]:
            x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
                    for name in ("v0", nodes[-1].output[0]))
            graph = helper.make_graph(nodes, "graph", [x], [y])
            save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(self.scratch / "made.onnx"))
            return self.pimcc("compile", self.scratch / "made.onnx", "-o", self.program, *MESH256, "--effort", 0,
                              *options, statuses=(status,)).cost()

        def chain(length: int) -> list:
            return [helper.make_node(("Tanh", "Sigmoid")[i % 2], [f"v{i}"], [f"v{i + 1}"]) for i in range(length)]

        table("At the limits", "input", "time", "memory")
        row("refusing 10¹² elements", *compiled(chain(1), [10**6, 10**6], status=2))
        row("refusing 10⁹ cores", *compiled(chain(1), [8], "--core-count", 10**9, status=2))
        cycle = [helper.make_node("Add", ["v0", "b"], ["a"]), helper.make_node("Relu", ["a"], ["b"])]
        row("refusing a cycle", *compiled(cycle, [8], status=2))
        rows = [helper.make_node("Softmax", ["v0"], ["v1"])]
        row("refusing 5·10⁸ instructions", *compiled(rows, [2**28, 2], status=2))
        for length in 5000, 10000, 20000:
            row(f"compiling a chain of {length:,} nodes", *compiled(chain(length), [1, 16], status=0))
        for name, chip in [("yolo11n", "--set local_memory.bytes=64KiB"),
                           ("resnet18", "--core-count 1 --crossbar-count 1024")]:
            run = self.checked(name, *chip.split())
            row(f"running {name} with `{chip}`", *run.cost())

    def sweep(self) -> None:
        table("A sweep of resnet18 over cores, crossbars and ADCs", "points", "refused", "time", "memory")
        run = self.pimcc("sweep", self.model("resnet18"), "-o", self.scratch / "sweep", "--target", "mesh64", "--vary",
                         "core-count=48,64,128,256", "--vary", "crossbar-size=64,128,256", "--vary",
                         "adc.count=2..16:x2", "--effort", 0, FREE_CONVERSIONS)
        row(run["points"], sum(point["status"] != "ok" for point in run["rows"]), *run.cost())

    def grids(self) -> None:
        table("A search with a fifth of the grid, under the median as a limit", "model", "least", "limit", "points",
              "within it", "measured", "ruled out", "behind the best", "with a tenth")
        for name, objective, limited, axes in GRIDS:
            grid = ["--effort", 0, "--set", "scaling.converters_follow_size=false",
                    *(word for axis in axes.split() for word in ("--vary", axis))]
            rows = self.swept(name, *grid)
            working = [point for point in rows if point["status"] == "ok"]
            limit = sorted(point[limited] for point in working)[min(len(rows) // 2, len(working) - 1)]
            allowed = [point[objective] for point in working if point[limited] <= limit]
            with tempfile.TemporaryDirectory() as folder:
                tenth, fifth = (self.pimcc("sweep", self.model(name), "-o", folder, "--samples", 1, *MESH256, *grid,
                                           "--minimize", objective, "--require", f"{limited}<={limit}", "--budget",
                                           len(rows) // part)
                                for part in (10, 5))
            row(name, f"`{objective}`", f"`{limited}` ≤ {limit:.3g}", len(rows), len(allowed), fifth["points_measured"],
                fifth["points_ruled_out"],
                *(f"{run['best'][objective] / min(allowed) - 1:.1%}" for run in (fifth, tenth)))

    def accuracy(self) -> None:
        measure([sys.executable, ROOT / "examples/adc_bits/export_data.py", self.scratch])
        table("fashion_cnn on mesh64, on Fashion-MNIST's test images", "numerics", "images", "top-1", "time", "memory")
        wide = ["--set", "precision.partial_sum=16"]
        noise = ["--set", "device.read_noise=0.005", "--set", "device.programming_noise=0.005", "--limit", "1000"]
        for label, key, options in [
                ("ideal", "ideal_accuracy", ["--numerics", "ideal"]),
                ("lossless ADC, 16-bit sums", "device_accuracy", [*wide, "--set", "device.lossless_adc=true"]),
                ("8-bit ADC, 16-bit sums, 0.5% noise, 3 seeds", "device_accuracy", [*wide, *noise])]:
            run = self.pimcc("accuracy", ROOT / "examples/fashion_cnn/model.onnx", "--target", "mesh64", "--images",
                             self.scratch / "images.npy", "--labels", self.scratch / "labels.npy", "--effort", 0,
                             FREE_CONVERSIONS, *options)
            row(label, f"{run['samples']:,}", f"{run[key]:.2%}", *run.cost())

    def device(self) -> None:
        import numpy

        table("resnet18 on isaac168, with bit slices and noise", "simulator", "images a second")
        images = numpy.load(self.data("resnet18") / "input_0.npy")
        noise = ["--set", "device.read_noise=0.01", "--set", "device.programming_noise=0.01", "--seeds", 1]
        for label, pimcc in ("earlier", self.options.earlier), ("pimcc", self.options.pimcc):
            if not pimcc:
                continue
            options = ["--effort", 0] if pimcc == self.options.pimcc else []
            measure(self.command(pimcc, self.searching("resnet18", "isaac168", "--disable", "replication", *options)))
            row(label, f"{self.images_a_second(pimcc, images, (2, 14), *noise):.3g}")

        table("Products a second of one layer on isaac168, on one thread", "read noise", "pimcc", "CrossSim")
        layer = crossbar_layer.save_model(self.scratch)
        self.pimcc("compile", layer, "-o", self.program, "--target", "isaac168", FREE_CONVERSIONS, "--disable",
                   "replication")
        for size in 0, 0.01:
            rate = self.images_a_second(self.options.pimcc, crossbar_layer.inputs(), (1, 201), *noise,
                                        "--set", f"device.read_noise={size}", "--threads", 1)
            peer = ["env", "OPENBLAS_NUM_THREADS=1", self.options.crosssim, crossbar_layer.__file__, size]
            row(str(size), f"{rate * crossbar_layer.PRODUCTS:,.0f}",
                f"{float(measure(peer).output):,.1f}" if self.options.crosssim else "")

    def images_a_second(self, pimcc: Path, image: Any, counts: tuple[int, int], *options: object) -> float:
        """From the difference of two runs, so that loading and calibrating do not count."""
        import numpy

        seconds = []
        for count in counts:
            numpy.save(self.scratch / "stack.npy", image.repeat(count, 0))
            seconds.append(measure([pimcc, "accuracy", self.program, "--images", self.scratch / "stack.npy",
                                    "--calibration-samples", 1, *options]).seconds)
        return (counts[1] - counts[0]) / (seconds[1] - seconds[0])

    def language(self) -> None:
        """Needs --decoders."""
        if not self.options.decoders:
            return
        table("Language models on mesh256", "model", "options", "first token", "a token", "global memory", "time",
              "memory")
        for name, options in [
                ("stories260k", f"--prompt {self.options.decoders}/stories260k/prompt.npy --tokens 200 "
                                "--numerics ideal"),
                ("gpt2", "--timing-only --no-prefill --context 16 --tokens 2"),
                ("gpt2", "--timing-only --no-prefill --context 1024 --tokens 2"),
                ("gpt2", "--timing-only --prompt-length 512 --tokens 2"),
                ("llama_7b", "--timing-only --no-prefill --context 2048 --chips auto")]:
            run = self.pimcc("generate", self.options.decoders / name / "model.onnx", *MESH256, *options.split())
            row(name, f"`{options}`", ms(run["first_token_ns"]), ms(1e9 / run["tokens_per_s"]),
                f"{run['global_bytes_per_token'] / 1e3:.3g} kB", *run.cost())

    def attention(self) -> None:
        table("vit_tiny on mesh256", "vector unit", "fixed crossbars", "rewritable", "cells written")
        rewritable = ["--set", "crossbar.rewritable=true", "--set", "crossbar.write_time=2ns"]
        units: dict[str, list[str]] = {"the preset's": [], "8 wide": ["--set", "vector.width=8"]}
        for name, unit in units.items():
            fixed = self.pimcc("run", self.model("vit_tiny"), "--timing-only", *MESH256, *unit)
            written = self.pimcc("run", self.model("vit_tiny"), "--timing-only", *MESH256, *unit, *rewritable)
            row(name, ms(fixed["latency_ns"]), ms(written["latency_ns"]),
                f"{written['cell_writes'] / 1e6:.1f} M")


SECTIONS: dict[str, Callable[[Benchmark], None]] = {section.__name__: section for section in (
    Benchmark.latency, Benchmark.throughput, Benchmark.schedulers, Benchmark.curves, Benchmark.effort,
    Benchmark.rewriting, Benchmark.agreement, Benchmark.network, Benchmark.compile, Benchmark.plans,
    Benchmark.values, Benchmark.timing, Benchmark.speed, Benchmark.streams, Benchmark.run, Benchmark.formats,
    Benchmark.loops, Benchmark.limits, Benchmark.sweep, Benchmark.grids, Benchmark.accuracy, Benchmark.device,
    Benchmark.language, Benchmark.attention, Benchmark.bounds, Benchmark.advice)}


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
        benchmark = Benchmark(options, Path(scratch))
        for name in options.sections or SECTIONS:
            try:
                SECTIONS[name](benchmark)
            except RuntimeError as error:
                print(f"the section {name} failed: {error}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
