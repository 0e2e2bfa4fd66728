"""One layer for benchmark.py to give to pimcc. As a script, it takes a read noise and times CrossSim."""

import sys
import time
from pathlib import Path

import numpy as np

SIZE = 512
PRODUCTS = 64  # of one sample


def weights() -> np.ndarray:
    return np.random.default_rng(1).uniform(-1, 1, (SIZE, SIZE)).astype("f4")


def inputs() -> np.ndarray:
    return np.random.default_rng(2).uniform(0, 1, (1, PRODUCTS, SIZE)).astype("f4")


def save_model(folder: Path) -> Path:
    from onnx import TensorProto, helper, numpy_helper, save

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, PRODUCTS, SIZE]) for name in "xy")
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "layer", [x], [y],
                              [numpy_helper.from_array(weights(), "w")])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(folder / "layer.onnx"))
    return folder / "layer.onnx"


def crosssim_rate(read_noise: float) -> float:
    """As on isaac168: 128 rows, four slices of 2 bits with an offset, inputs bit by bit, and 8-bit ADCs."""
    from simulator import AnalogCore, CrossSimParameters

    settings = CrossSimParameters()
    settings.core.style = "BITSLICED"
    settings.core.rows_max = 128
    settings.core.weight_bits = 8
    settings.core.bit_sliced.style = "OFFSET"
    settings.core.bit_sliced.num_slices = 4
    settings.core.mapping.inputs.mvm.percentile = None
    settings.core.mapping.inputs.mvm.min, settings.core.mapping.inputs.mvm.max = 0, 1
    settings.xbar.device.cell_bits = 2
    device = settings.xbar.device
    for error, size in (device.programming_error, 0.01), (device.read_noise, read_noise):
        error.enable, error.model, error.magnitude = size > 0, "NormalIndependentDevice", size
    dac, adc = settings.xbar.dac.mvm, settings.xbar.adc.mvm
    dac.model, dac.bits, dac.signed, dac.input_bitslicing = "QuantizerDAC", 8, False, True
    adc.model, adc.bits, adc.signed, adc.adc_per_ibit, adc.adc_range_option = "QuantizerADC", 8, False, True, "MAX"
    core = AnalogCore(weights().T, settings)
    start = time.perf_counter()
    core @ inputs()[0].T
    return PRODUCTS / (time.perf_counter() - start)


if __name__ == "__main__":
    print(crosssim_rate(float(sys.argv[1])))
