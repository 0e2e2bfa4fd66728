"""HERMES: Le Gallo et al., arXiv 2212.02872, table I. Its energies are measured, and its times come from its RTL."""

from .comparison import Comparison, Kind, Runner, settings
from .networks import Network

CHIP = "hermes64"
# By the number of phases.
PEAK_TOPS = {1: 63.1, 4: 16.1}
PEAK_TOPS_PER_W = {1: 9.76, 4: 2.48}
LAYER_NS = {1: 1131, 4: 1518}
LAYER_UJ = {1: 0.97, 4: 1.51}
PJ_PER_UJ = 1e6


def rows(pimcc: Runner) -> list[Comparison]:
    net = Network([1, 2016])
    net.add("Relu", net.dense("x", 2016, 224))
    model = net.save(pimcc.folder / "hermes_layer.onnx")
    found = []
    for phases, mode in (1, "1 phase"), (4, "4 phases"):
        keys = settings({"crossbar.phases": phases})
        peak = pimcc("chip", CHIP, "--peak", *keys)
        layer = pimcc("run", model, "--target", CHIP, "--core-count", 8, "--resident-io", "--timing-only", *keys)
        peak_kind: Kind = "input" if phases == 1 else "predicted"
        time_kind: Kind = "fitted" if phases == 1 else "predicted"
        found += [
            Comparison(CHIP, f"peak in {mode}, TOPS", PEAK_TOPS[phases], peak["peak_tops"], peak_kind, "simulated"),
            Comparison(CHIP, f"peak in {mode}, TOPS/W", PEAK_TOPS_PER_W[phases], peak["peak_tops_per_w"], peak_kind,
                       "measured"),
            Comparison(CHIP, f"a layer on 8 cores in {mode}, ns", LAYER_NS[phases], layer["latency_ns"], time_kind,
                       "simulated", is_whole=True),
            Comparison(CHIP, f"a layer on 8 cores in {mode}, µJ", LAYER_UJ[phases], layer["energy_pj"] / PJ_PER_UJ,
                       "fitted", "measured", is_whole=True)]
    return found
