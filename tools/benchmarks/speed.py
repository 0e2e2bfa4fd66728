"""The time and memory of commands."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import crossbar_layer

from .base import FREE_CONVERSIONS, MESH256, ROOT, Benchmark, measure, ms, row, table

# A model, what is minimised, what is limited, and the grid.
GRIDS = [("resnet18", "latency_ns", "area_mm2",
          "core-count=32,48,64,96,128,192 crossbar-size=64,128,256 adc.count=2..32:x2 core.rob_size=1,4,16"),
         ("squeezenet", "latency_ns", "power_w",
          "core-count=16..256:x2 crossbar-count=16..128:x2 adc.count=2..16:x2 local_memory.bytes=32KiB..256KiB:x2"),
         ("mobilenet_v2", "energy_pj", "area_mm2",
          "core-count=16..128:x2 crossbar-size=64,128,256 adc.count=2,8,32 vector.width=8..64:x2 scheduler=peft,dcp")]
TIME_ONNXRUNTIME = """
import statistics, sys, timeit, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[2])
session = onnxruntime.InferenceSession(sys.argv[1] + "/model.onnx", options)
feed = {session.get_inputs()[0].name: numpy.load(sys.argv[1] + "/input_0.npy")}
print(statistics.median(timeit.repeat(lambda: session.run(None, feed), number=1, repeat=12)[3:]))
"""


class Speed(Benchmark):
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
