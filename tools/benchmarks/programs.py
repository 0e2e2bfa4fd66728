"""The quality of programs, and agreement with other simulators."""

import json
import re
import statistics
from pathlib import Path

import network_batches as batches

from .base import FREE_CONVERSIONS, MAPPINGS, PIMCOMP_MS, Benchmark, Run, measure, ms, row, table

CURVES = ["core-count=16,64,256,1024,4096", "crossbar-count=32,128,512", "local_memory.bytes=32KiB,128KiB,512KiB",
          "adc.count=2,8,32", "core.rob_size=1,4,16"]
SMALL_SRAM = {"preset": "mesh256", "core.count": 16, "local_memory.bytes": "256 KiB", "rules.number_formats": False,
              "crossbar": {"count": 8, "rewritable": True, "write_time": "2 ns", "write_energy": "0.2 pJ"}}


class Programs(Benchmark):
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
