"""Energy against data and supply on Sinangil's macro, and Metis from its array to a whole network."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

from .comparison import Comparison, Kind, Runner, settings
from .networks import resnet50

SINANGIL = Path(__file__).resolve().parents[2] / "examples" / "chips" / "sinangil.json"
# Sinangil et al., JSSC 2021, figure 13, as CiMLoop reads it.
PJ_BY_OUTPUT = {0: 3.36, 1: 4.56, 4: 5.44, 8: 6.29, 15: 7.80}
PJ_BY_VOLTS = {0.65: 5.11, 1: 13.1}
LARGEST_OUTPUT = 15
METIS_LINES = 512


def array_pj(pimcc: Runner, inputs: np.ndarray, weights: np.ndarray, *options: object, key: str) -> float:
    """Of the arrays with their converters, for one of the rows of `inputs`."""
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, len(inputs), size])
            for name, size in zip("xy", weights.shape))
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "product", [x], [y],
                              [numpy_helper.from_array(weights.astype("f4"), "w")])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(pimcc.folder / "product.onnx"))
    np.save(pimcc.folder / "x.npy", inputs[None].astype("f4"))
    parts = pimcc("run", "product.onnx", "--input", "x=x.npy", "--effort", 0, *options)[key]
    return float(sum(parts[part] for part in ("crossbar", "dac", "adc", "array_periphery"))) / len(inputs)


def sinangil(pimcc: Runner) -> list[Comparison]:
    np.save(pimcc.folder / "full.npy", np.full((1, 1, 64), LARGEST_OUTPUT, "f4"))

    def pj(output: int, *options: str) -> float:
        """Every weight is the largest, so an output's code is that of the inputs."""
        return array_pj(pimcc, np.full((1, 64), output), np.ones((64, 16)), "--target", SINANGIL,
                        "--calibrate", "full.npy", *options, key="energy_on_data_by_component_pj")

    found = [Comparison("Sinangil", f"a product with outputs of {output}, pJ", published, pj(output),
                        "fitted" if output in (0, LARGEST_OUTPUT) else "predicted", "measured")
             for output, published in PJ_BY_OUTPUT.items()]
    return found + [Comparison("Sinangil", f"a product at {volts} V, pJ", published,
                               pj(LARGEST_OUTPUT, *settings({"technology.voltage": volts})), "predicted", "measured")
                    for volts, published in PJ_BY_VOLTS.items()]


def metis_row(figure: str, published: float, ours: float, kind: Kind, is_whole: bool = False) -> Comparison:
    return Comparison("metis", figure, published, ours, kind, "measured", is_whole)


def metis_array(pimcc: Runner) -> list[Comparison]:
    random = np.random.default_rng(1)

    def tops_per_w(lines: int, zero_inputs: float = 0, zero_weights: float = 0, volts: float = 0.68) -> float:
        inputs = random.integers(-128, 128, (16, lines)) * (random.random((16, lines)) >= zero_inputs)
        weights = random.integers(-127, 128, (lines, lines)) * (random.random((lines, lines)) >= zero_weights)
        weights[0] = 127  # so that every column keeps its scale
        key = "energy_on_data_by_component_pj" if zero_inputs else "energy_by_component_pj"
        # The paper's figures are for the array alone.
        keys: dict[str, object] = {"technology.voltage": volts, "line_buffer.energy": 0, "accumulator.energy": 0,
                                   "scaler.energy": 0, "core.count": 1}
        return 2 * lines ** 2 / array_pj(pimcc, inputs, weights, "--target", "metis", *settings(keys), key=key)

    def peak(*options: str) -> dict[str, Any]:
        return pimcc("chip", "metis", "--peak", *options)

    low = peak(*settings({"technology.voltage": 0.5}))
    return [
        metis_row("peak, TOPS", 209.6, peak()["peak_tops"], "input"),
        metis_row("peak, TOPS/W", 15, peak()["peak_tops_per_w"], "fitted"),
        metis_row("peak at 0.5 V, TOPS/W", 26, low["peak_tops_per_w"], "predicted"),
        metis_row("25% of an array, TOPS/W", 12.6, tops_per_w(METIS_LINES // 2), "predicted"),
        metis_row("6% of an array, TOPS/W", 8.8, tops_per_w(METIS_LINES // 4), "fitted"),
        metis_row("2% of an array, TOPS/W", 4.2, tops_per_w(METIS_LINES // 8), "predicted"),
        metis_row("0.5 V, half of the inputs 0, TOPS/W", 39, tops_per_w(METIS_LINES, 0.5, 0, 0.5), "fitted"),
        metis_row("and 90% of the weights 0, TOPS/W", 82, tops_per_w(METIS_LINES, 0.5, 0.9, 0.5), "fitted"),
    ]


def metis_network(pimcc: Runner) -> list[Comparison]:
    run = pimcc("run", resnet50(pimcc.folder), "--target", "metis", "--timing-only")
    return [metis_row("ResNet-50, images/s", 2502, run["inputs_per_s"], "predicted", True),
            metis_row("ResNet-50, W", 7.1, run["power_w"], "predicted", True)]


def rows(pimcc: Runner) -> list[Comparison]:
    return sinangil(pimcc) + metis_array(pimcc) + metis_network(pimcc)
