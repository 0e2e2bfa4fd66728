"""What the vector unit computes, as "The chip's arithmetic" in docs/program.md defines it."""

import math
from dataclasses import dataclass
from typing import Callable

import numpy as np

WIDEST_WHOLE_NUMBER = 24
ACCUMULATORS = 8
LARGEST = {"float16": 65504.0, "bfloat16": float.fromhex("0x1.fep127")}
KEEP_WIDTH = {"vvadd", "vvsub", "vvmax", "vrelu", "vmv", "vvsum"}
WHOLE_SOURCES = {"vdecode", "vvsum"}
WHOLE_RESULTS = {"vencode", "vvsum"}


@dataclass
class Scale:
    step: float
    lowest: int
    highest: int

    def clip(self, whole: np.ndarray) -> np.ndarray:
        """Adding 0 takes the sign from -0."""
        return np.clip(whole, self.lowest, self.highest) + 0.0


def in_order(terms: np.ndarray, axis: int = 0) -> np.ndarray:
    """The sum from 0 and the first term to the last. numpy's own sum adds in pairs."""
    return np.cumsum(terms, axis).take(-1, axis) + 0.0


def accumulated(terms: np.ndarray) -> np.ndarray:
    """The sums along the last axis, by way of the accumulators."""
    *others, count = terms.shape
    padded = np.concatenate([terms, np.zeros((*others, -count % ACCUMULATORS))], -1)
    return in_order(in_order(padded.reshape(*others, -1, ACCUMULATORS), -2), -1)


def softmax(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x - x.max())
    return powers / in_order(powers)


def log_sum_exp(x: np.ndarray) -> np.ndarray:
    m = x[0] if np.isnan(x[0]) else np.fmax.reduce(x)
    return m if np.isinf(m) else m + np.log(in_order(np.exp(x - m)))


def larger(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(a) | (a > b), a, b)


def smaller(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(a) | (a < b), a, b)


# These take float64. For + - × / and the root, rounding that to float32 gives IEEE 754's float32 result.
FORMULAS: dict[str, Callable] = {
    "vvadd": np.add, "vvsub": np.subtract, "vvmul": np.multiply, "vvdiv": np.divide, "vrecip": np.reciprocal,
    "vsqrt": np.sqrt, "vvmax": larger, "vrsl": larger, "vrsu": smaller, "vrelu": lambda a: np.where(a < 0, 0, a),
    "vvlt": np.less, "vvsel": lambda a, b, old: np.where(a != 0, b, old), "vround": np.rint,
    "vvsll": lambda a, b: a * np.exp2(b).astype("f4"), "vvsra": lambda a, b: a / np.exp2(b).astype("f4"),
    "vexp": np.exp, "vlog": np.log, "vtanh": np.tanh, "verf": np.vectorize(math.erf),
    "vsigm": lambda a: 1 / (1 + np.exp(-a)), "vsoftmax": softmax, "vlse": log_sum_exp,
    "vvdmul": lambda a, b: accumulated(a * b), "vdots": lambda a, matrix: accumulated(matrix * a),
    "vavg": lambda a: accumulated(a) / len(a), "vmix": lambda a, matrix: in_order(matrix * a[:, None]),
    "vvsum": np.add, "vencode": np.copy, "vdecode": np.copy}


def narrowed(x: np.ndarray, float_format: str) -> np.ndarray:
    if float_format == "float32":
        return x
    within = np.clip(x, -LARGEST[float_format], LARGEST[float_format]).astype("f4")
    if float_format == "float16":
        rounded = within.astype("f2").astype("f4")
    else:
        bits = within.view("u4")
        rounded = ((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000).astype("u4").view("f4")
    return np.where(np.isfinite(x), rounded, x)


class IdealVectorUnit:
    def compute(self, op: str, sources: list[np.ndarray], ibiw: int, result_bits: int, rs2: int) -> np.ndarray:
        """rs2 is the register's value. The result is flat, and float32."""
        return np.asarray(FORMULAS[op](*(source.astype("f8") for source in sources)), "f4").reshape(-1)


class ChipVectorUnit(IdealVectorUnit):
    def __init__(self, float_format: str, scales: list[Scale]):
        self.float_format, self.scales = float_format, scales

    def compute(self, op: str, sources: list[np.ndarray], ibiw: int, result_bits: int, rs2: int) -> np.ndarray:
        if ibiw == 16 and op not in WHOLE_SOURCES:
            sources = [narrowed(source, self.float_format) for source in sources[:2]] + sources[2:]
        y = super().compute(op, sources, ibiw, result_bits, rs2)
        if op == "vencode":
            scale = self.scales[rs2]
            y = scale.clip(np.where(np.isnan(y), -np.inf, np.rint(y * np.float32(1 / scale.step))))
        elif op == "vdecode":
            y = y * np.float32(self.scales[rs2].step)
        elif op == "vvsum":
            largest = max(2 ** (min(ibiw, WIDEST_WHOLE_NUMBER) - 1) - 1, 1)
            y = Scale(1, -largest, largest).clip(y)
        return narrowed(y, self.float_format) if result_bits == 16 and op not in WHOLE_RESULTS else y
