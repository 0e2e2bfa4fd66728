"""NeuRRAM, DIANA and ISAAC at their peaks, and the systolic array beside SCALE-Sim."""

from .comparison import Comparison, Kind, Runner, settings
from .networks import Network

# TOPS and TOPS/W for inputs of 1 to 8 bits.
NEURRAM = [(2.122, 43.08), (1.793, 40.33), (1.165, 23.09), (0.744, 15.95), (0.525, 11.03), (0.418, 8.26), (0.344, 7.75),
           (0.264, 6.44)]
# The layers of resnet18, as the input's side, the kernel's, channels, filters and stride. The cycles are those of
# SCALE-Sim 3.0.0 (commit 1d62b68) for a weight-stationary array of 64 x 64, whose memories never stalled it.
SCALE_SIM_CYCLES = {
    (224, 7, 3, 64, 2): 38_201, (56, 3, 64, 64, 1): 29_933, (56, 3, 64, 128, 2): 17_531, (28, 3, 128, 128, 1): 35_063,
    (56, 1, 64, 128, 2): 1_947, (28, 3, 128, 256, 2): 27_791, (14, 3, 256, 256, 1): 55_583, (28, 1, 128, 256, 2): 3_087,
    (14, 3, 256, 512, 2): 68_831, (7, 3, 512, 512, 1): 137_663, (14, 1, 256, 512, 2): 7_647,
    (1, 1, 512, 1000, 1): 24_447,
}
AS_SCALE_SIM = {"crossbar.second_set": "false", "local_memory.bytes": "4MiB", "local_memory.banks": 64}


def neurram(pimcc: Runner) -> list[Comparison]:
    rows = []
    for bits, (tops, tops_per_w) in enumerate(NEURRAM, 1):
        peak = pimcc("chip", "neurram48", "--peak", *settings({"precision.activation": bits}))
        kind: Kind = "fitted" if bits in (2, 8) else "predicted"
        rows += [Comparison("neurram48", f"{bits}-bit inputs, TOPS", tops, peak["peak_tops"], kind, "measured"),
                 Comparison("neurram48", f"{bits}-bit inputs, TOPS/W", tops_per_w, peak["peak_tops_per_w"], kind,
                            "measured")]
    return rows


def diana(pimcc: Runner) -> list[Comparison]:
    both = pimcc("chip", "diana", "--peak")
    analog = pimcc("chip", "diana", "--peak", *settings({"kinds.digital.core.count": 0}))
    return [Comparison("diana", "the analog core, TOPS/W", 600, analog["peak_tops_per_w"], "input", "measured"),
            Comparison("diana", "the digital core, TOPS", 0.14, both["peak_tops"] - analog["peak_tops"], "input",
                       "measured")]


def isaac(pimcc: Runner) -> list[Comparison]:
    peak = pimcc("chip", "isaac", "--peak")
    return [Comparison("isaac", "TOPS", 41.3, peak["peak_tops"], "input", "simulated"),
            Comparison("isaac", "area, mm²", 85.4, peak["area_mm2"], "input", "simulated"),
            Comparison("isaac", "all units at the peak, W", 48.5, peak["peak_tops"] / peak["peak_tops_per_w"], "input",
                       "simulated")]


def systolic(pimcc: Runner) -> list[Comparison]:
    rows = []
    for (side, kernel, channels, filters, stride), cycles in SCALE_SIM_CYCLES.items():
        net = Network([1, channels, side, side])
        net.add("Conv", "x", net.weight(filters, channels, kernel, kernel), pads=[kernel // 2] * 4,
                strides=[stride] * 2)
        run = pimcc("run", net.save(pimcc.folder / "layer.onnx"), "--target", "systolic", "--core-count", 1,
                    "--resident-io", "--effort", 0, "--timing-only", *settings(dict(AS_SCALE_SIM)))
        figure = f"{kernel}×{kernel}, {channels} to {filters} on {side}×{side}, cycles"
        rows.append(Comparison("systolic", figure, cycles, run["latency_ns"], "predicted", "simulated", is_whole=True))
    return rows


def rows(pimcc: Runner) -> list[Comparison]:
    return neurram(pimcc) + diana(pimcc) + isaac(pimcc) + systolic(pimcc)
