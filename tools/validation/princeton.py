"""Princeton's two SRAM chips: their peaks, a change of supply and of node, and a whole network on each."""

from . import networks
from .comparison import Comparison, Kind, Runner, settings

ONE_BIT = settings({"precision.activation": 1, "precision.weight": 1})
FOUR_BITS = settings({"precision.activation": 4, "precision.weight": 4})


def parts_65(pimcc: Runner) -> list[Comparison]:
    def row(figure: str, published: float, ours: float, kind: Kind) -> Comparison:
        return Comparison("princeton65", figure, published, ours, kind, "measured")

    high_supply = settings({"technology.voltage": 1.2})
    low = pimcc("chip", "princeton65", "--peak", *ONE_BIT)
    high = pimcc("chip", "princeton65", "--peak", *ONE_BIT, *high_supply)
    costs = pimcc("chip", "princeton65", *high_supply)
    isaac_moved = pimcc("chip", "mesh256", *settings({"technology.node": 65, "technology.voltage": 1.2}))
    return [
        row("0.85 V, TOPS", 0.874, low["peak_tops"], "input"),
        row("0.85 V, TOPS/W", 400, low["peak_tops_per_w"], "input"),
        row("1.2 V, TOPS", 2.185, high["peak_tops"], "fitted"),
        row("1.2 V, TOPS/W", 192, high["peak_tops_per_w"], "fitted"),
        row("1.2 V, a result in the digital path, pJ", 14.7, costs["scaler"]["energy"], "predicted"),
        row("1.2 V, an instruction, pJ", 52, costs["core"]["instruction_energy"], "predicted"),
        row("1.2 V, 32 bits of memory and DMA, pJ", 96 + 13.5, costs["local_memory"]["read_energy"], "predicted"),
        row("1.2 V, a conversion, from ISAAC's of 32 nm, pJ", 3.56, isaac_moved["adc"]["energy"], "predicted"),
    ]


def network_65(pimcc: Runner) -> list[Comparison]:
    run = pimcc("run", networks.princeton_cnn(pimcc.folder), "--target", "princeton65", "--resident-weights",
                "--timing-only")
    return [Comparison("princeton65", "its CNN, images/s", 23, run["inputs_per_s"], "predicted", "measured", True),
            Comparison("princeton65", "its CNN, µJ", 105.2, run["energy_pj"] / 1e6, "predicted", "measured", True)]


def peak_16(pimcc: Runner) -> list[Comparison]:
    peak = pimcc("chip", "princeton16", "--peak")
    return [Comparison("princeton16", "8 bits, TOPS", 3, peak["peak_tops"], "input", "measured"),
            Comparison("princeton16", "8 bits, TOPS/W", 30, peak["peak_tops_per_w"], "input", "measured"),
            Comparison("princeton16", "area, mm²", 25, peak["area_mm2"], "input", "measured")]


def network_16(pimcc: Runner) -> list[Comparison]:
    run = pimcc("run", networks.resnet50(pimcc.folder), "--target", "princeton16", *FOUR_BITS, "--resident-weights",
                "--timing-only")
    return [
        Comparison("princeton16", "ResNet-50, images/s", 581, run["inputs_per_s"], "predicted", "measured", True),
        Comparison("princeton16", "ResNet-50, images/s/W", 3000, 1e12 / run["energy_pj"], "predicted", "measured",
                   True),
    ]


def rows(pimcc: Runner) -> list[Comparison]:
    return parts_65(pimcc) + network_65(pimcc) + peak_16(pimcc) + network_16(pimcc)
