"""Writes random networks of many operators, and onnxruntime's outputs, for run_cases.py.

A network grows one step at a time, and onnxruntime gives the shape and the values of each step.
Needs onnx and onnxruntime. tests/data/networks.tar.xz is `make_networks.py DIR --count 80`, packed.
"""

import argparse
import math
import multiprocessing
import random
from pathlib import Path

import numpy as np
from make_dialects import FINN, MICROSOFT, QONNX
from make_variants import Model, between, extents, pick, reals, reference_outputs, save_case, sometimes, window
from onnx import TensorProto

MOST_ELEMENTS = 20000
STEPS = []


def step(function):
    STEPS.append(function)
    return function


def one_in(count):
    return between(1, count) == 1


def channels():
    return between(13, 70) if one_in(6) else between(1, 12)


class Network(Model):
    def __init__(self):
        super().__init__()
        self.opset, self.values, self.weights = pick([11, 12, 13, 14, 17, 18, 20, 21]), {}, {}

    def shape(self, x):
        return list(self.values[x].shape)

    def axis(self, x):
        rank = self.values[x].ndim
        return between(-rank, rank - 1)

    def real(self, number):
        return self.constant(np.float32(number))

    def weight(self, shape, depth):
        if tuple(shape) not in self.weights or one_in(2):
            self.weights[tuple(shape)] = self.constant(reals(*shape) / 2 ** round(math.log2(depth) / 2))
        return self.weights[tuple(shape)]

    def partner(self, x):
        """An operand that broadcasts with x: an earlier value where one fits, so that branches rejoin."""
        shape = self.shape(x)
        fitting = [name for name, value in self.values.items()
                   if all(a == b or 1 in (a, b) for a, b in zip(value.shape[::-1], shape[::-1]))]
        if not one_in(3):
            return pick(fitting)
        return self.either(reals(*[pick([n, n, 1]) for n in shape[between(0, len(shape)):]]))

    def with_list(self, op, x, name, values, since, **attributes):
        """The list was an attribute before that opset, and is an input from it."""
        if self.opset < since:
            return self.node(op, x, **{name: values}, **attributes)
        return self.node(op, x, self.integers(values), **attributes)

    def image(self, x, ranks=(4, 4, 4, 4, 3, 5)):
        """x, reshaped unless it has one of these ranks, and its shape."""
        shape = self.shape(x)
        if len(shape) in ranks:
            return x, shape
        shape = factored(math.prod(shape), pick(ranks))
        return self.node("Reshape", x, self.integers(shape)), shape

    def grow(self, make, x):
        """Keeps the step if onnxruntime takes it, and its result is of a moderate size."""
        before = len(self.nodes), len(self.initializers), dict(self.feeds), dict(self.weights)
        y = make(self, x)
        results = reference_outputs(self.build([y]), self.feeds)
        if results and 0 < results[0].size <= MOST_ELEMENTS and np.all(np.abs(results[0]) < 30):
            self.values[y] = results[0]
            return
        del self.nodes[before[0]:], self.initializers[before[1]:]
        self.feeds, self.weights = before[2:]
        self.stand_ins.pop(y, None)


def factored(size, rank):
    shape, factor = [1] * rank, 2
    while size > 1:
        while size % factor == 0:
            shape[between(0, rank - 1)] *= factor
            size //= factor
        factor += 1
    return shape


def convolution(m, x):
    x, shape = m.image(x)
    groups = pick([1, 1, 1, shape[1], math.gcd(shape[1], 6)])
    filters = pick([shape[1], channels() if groups == 1 else groups * between(1, 3)])
    kernel = [pick([1, 1, 2, 3, 3, 5, 7 if len(shape) < 5 else 1]) for _ in shape[2:]]
    depth = shape[1] // groups * math.prod(kernel)
    if depth * filters > MOST_ELEMENTS:
        return m.node("Identity", x)
    attributes = pick([{"auto_pad": "SAME_UPPER"}, window(len(kernel), kernel)])
    bias = pick([[], [m.constant(reals(filters))]])
    if one_in(6) and depth * filters * 3 ** len(kernel) < MOST_ELEMENTS:
        return m.node("ConvTranspose", x, m.weight([shape[1], filters // groups, *kernel], depth), *bias, group=groups,
                      **sometimes(strides=extents(len(kernel), 3), pads=[k // 2 for k in kernel * 2]))
    return m.node("Conv", x, m.weight([filters, shape[1] // groups, *kernel], depth), *bias, group=groups, **attributes)


STEPS += [convolution] * 4


@step
def product(m, x):
    x, shape = m.image(x, (1, 2, 3, 4, 5))
    columns = pick([shape[-1], channels()])
    if shape[-1] * columns > MOST_ELEMENTS:
        return m.node("Identity", x)
    if len(shape) > 1 and one_in(4):
        return m.node("MatMul", m.weight([channels(), shape[-2]], shape[-2]), x)
    batch = shape[:-2] if one_in(5) and math.prod(shape) * columns < MOST_ELEMENTS else []
    return m.node("MatMul", x, m.weight([*batch, shape[-1], columns], shape[-1]))


@step
def classifier(m, x):
    x, shape = m.image(x)
    axis, columns, turned = between(0, len(shape)), between(1, 5), between(0, 1)
    depth = math.prod(shape[axis:])
    return m.node("Gemm", m.node("Flatten", x, axis=axis), m.weight([depth, columns][::1 - 2 * turned], depth),
                  m.constant(reals(*pick([[], [columns], [1, columns]]))), transB=turned,
                  **sometimes(alpha=0.5, beta=-2.0))


@step
def attention(m, x):
    x, shape = m.image(x, (2, 3, 4))
    if math.prod(shape[:-1]) * shape[-2] > MOST_ELEMENTS:
        return m.node("Identity", x)
    keys = m.node("Transpose", x, perm=[*range(len(shape) - 2), len(shape) - 1, len(shape) - 2])
    scores = m.node("Div", m.node("MatMul", x, keys), m.real(shape[-1]))
    if one_in(2):
        scores = m.node("Where", m.either(np.tri(shape[-2], dtype=bool)), scores, m.real(pick([-np.inf, -1e9])))
    return m.node("MatMul", m.node("Softmax", scores, axis=-1), x)


@step
def pool(m, x):
    x, shape = m.image(x)
    if one_in(4):
        return m.node(pick(["GlobalAveragePool", "GlobalMaxPool"]), x)
    kernel = [between(1, min(n, 5)) for n in shape[2:]]
    op, attributes = pick(["MaxPool", "AveragePool"]), window(len(kernel), kernel, False)
    if "auto_pad" in attributes:
        # onnxruntime lets the padding go negative when a stride passes the kernel.
        attributes["strides"] = [between(1, k) for k in kernel]
    elif one_in(2):
        attributes["ceil_mode" if op == "MaxPool" or one_in(2) else "count_include_pad"] = 1
    return m.node(op, x, kernel_shape=kernel, **attributes)


@step
def activation(m, x):
    op = pick(["Relu", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "Elu", "Selu", "HardSigmoid", "HardSwish", "Gelu", "Erf",
               "Softplus", "Softsign", "Mish", "Abs", "Neg", "Sin", "Cos", "Atan", "Sinh", "Asinh", "Exp", "Dropout",
               "Clip", "Pow", "Softmax", "Softmax", "LogSoftmax"])
    if op == "Clip":
        return m.node(op, x, *(pick(["", m.either(np.float32(bound))]) for bound in (pick([0, -0.5]), pick([1, 0.3]))))
    if op == "Pow":
        return m.node(op, x, m.real(pick([0, 1, 2, 3])))
    return m.node(op, x, **({"axis": m.axis(x)} if op.endswith("max") else {}))


def arithmetic(m, x):
    op, operands = pick(["Add", "Add", "Sub", "Mul", "Mul", "Max", "Min", "Mean", "Div", "PRelu"]), [x, m.partner(x)]
    random.shuffle(operands)
    if op == "Div":
        operands[1] = m.node("Add", m.node("Abs", operands[1]), m.real(0.5))
    return m.node(op, *operands)


STEPS += [activation, arithmetic, arithmetic, arithmetic]


@step
def normalization(m, x):
    x, shape = m.image(x, (2, 3, 4, 5))
    scale, bias, axis = m.constant(reals(shape[1])), m.constant(reals(shape[1])), between(1, len(shape) - 1)

    def batch():
        return m.node("BatchNormalization", x, scale, bias, bias, m.constant(reals(shape[1]) + 2))
    return pick([
        batch, batch, lambda: m.node("InstanceNormalization", x, scale, bias, epsilon=0.1),
        lambda: m.node("GroupNormalization", x, scale, bias, num_groups=math.gcd(shape[1], 6), epsilon=0.1),
        lambda: m.node("LayerNormalization", x, m.either(reals(*shape[axis:])), axis=axis, epsilon=0.1),
        lambda: m.node("LRN", x, size=3, alpha=0.5)])()


@step
def reduction(m, x):
    rank, op = len(m.shape(x)), pick(["Sum", "Mean", "Mean", "Max", "Min", "L2", "LogSumExp"])
    if one_in(8):
        return m.node("CumSum", x, m.integers(m.axis(x)), **sometimes(exclusive=1, reverse=1))
    return m.with_list("Reduce" + op, x, "axes", random.sample(range(-rank, 0), between(1, min(rank, 2))),
                       13 if op == "Sum" else 18, **sometimes(keepdims=0))


@step
def reshape(m, x):
    shape = m.shape(x)
    if one_in(4):
        return m.with_list("Unsqueeze", x, "axes", [m.axis(x)], 13) if len(shape) < 5 else m.node("Squeeze", x)
    kept = between(0, len(shape))
    rest = factored(math.prod(shape[kept:]), between(1, 3))
    rest[between(0, len(rest) - 1)] = -1
    leading = m.node("Slice", m.node("Shape", x), m.integers([0]), m.integers([kept]))
    return m.node("Reshape", x, m.node("Concat", leading, m.integers(rest), axis=0))


def transpose(m, x):
    return m.node("Transpose", x, perm=np.random.permutation(len(m.shape(x))).tolist())


STEPS += [transpose] * 2


@step
def blocks(m, x):
    x, _ = m.image(x, (4,))
    return pick([lambda: m.node("DepthToSpace", x, blocksize=2, mode=pick(["DCR", "CRD"])),
                 lambda: m.node("SpaceToDepth", x, blocksize=2)])()


@step
def piece(m, x):
    axis = m.axis(x)
    size = m.shape(x)[axis]
    if one_in(2):
        first = between(0, size)  # either part may be empty
        parts = m.with_list("Split", x, "split", [first, size - first], 13, outputs=2, axis=axis)
        return m.node("Concat", m.node("Tanh", parts[1]), parts[0], axis=axis) if one_in(2) else pick(parts)
    start, stride = between(0, size // 2), pick([1, 1, 2, 3, -1, -2])
    bounds = (start, pick([2 ** 62, -1])) if stride > 0 else (-1 - start, -2 ** 62)
    return m.node("Slice", x, *(m.integers([n]) for n in (*bounds, axis, stride)))


@step
def concat(m, x):
    shape, axis = m.shape(x), m.axis(x)
    others = [name for name, value in m.values.items()
              if value.ndim == len(shape) and list(np.delete(value.shape, axis)) == list(np.delete(shape, axis))]
    shape[axis] = between(0, 3)
    parts = [x] + [m.either(reals(*shape)) if one_in(4) else pick(others) for _ in range(between(1, 3))]
    return m.node("Concat", *random.sample(parts, len(parts)), axis=axis)


@step
def pad(m, x):
    shape, mode = m.shape(x), pick(["constant", "constant", "reflect", "edge"])
    pads = [between(0, min(2, n - (mode == "reflect"))) if axis >= 2 or one_in(4) else 0
            for axis, n in list(enumerate(shape)) * 2]
    return m.node("Pad", x, m.integers(pads), m.real(pick([0, 0, 0.5, -3])), mode=mode)


@step
def repeat(m, x):
    if one_in(2):
        return m.node("Tile", x, m.integers([pick([1, 1, 2]) for _ in m.shape(x)]))
    return m.node("Expand", x, m.integers([between(1, 3) if n == 1 else 1 for n in [1] * one_in(3) + m.shape(x)]))


@step
def resize(m, x):
    x, shape = m.image(x, (4,))
    nothing, sizes = m.constant(np.float32([])), [pick([2 * n, n + 3, n // 2 + 1]) for n in shape[2:]]
    return m.node("Resize", x, nothing, nothing, m.integers(shape[:2] + sizes), mode=pick(["nearest", "linear"]),
                  coordinate_transformation_mode="asymmetric", nearest_mode="floor")


@step
def lookup(m, x):
    shape, axis = m.shape(x), m.axis(x)
    op = pick(["Gather", "Gather", "GatherElements"])
    indices = np.random.randint(-shape[axis], shape[axis], extents(between(0, 2), 4) if op == "Gather" else shape)
    return m.node(op, x, m.either(np.asarray(indices, pick([np.int32, np.int64]))), axis=axis)


@step
def decision(m, x):
    """Through booleans or integers, and back to real numbers."""
    axis, other = m.axis(x), m.partner(x)
    below = m.node(pick(["Less", "Greater", "LessOrEqual"]), x, m.real(0.1))
    whole = m.node("Cast", m.node("Add", x, m.real(0.01)), to=pick([TensorProto.INT32, TensorProto.INT64]))
    scale, zero = m.real(0.3), m.constant(pick([np.int8, np.uint8])(between(0, 20)))
    result = pick([
        lambda: m.node("Where", below, x, other),
        lambda: m.node(pick(["And", "Or", "Xor"]), m.node("Not", below), m.node("Less", other, m.real(-0.2))),
        lambda: m.node(pick(["Add", "Mul", "Max", "Equal"]), whole, m.node("Abs", whole)),
        lambda: m.node("Pad", pick([whole, below]), m.integers([between(0, 1) for _ in m.shape(x) * 2])),
        lambda: m.node("GatherElements", x, m.node(pick(["ArgMax", "ArgMin"]), x, axis=axis), axis=axis),
        lambda: m.node("TopK", x, m.integers([between(1, 3)]), outputs=2, axis=axis)[0],
        lambda: m.node("DequantizeLinear", m.node("QuantizeLinear", x, scale, zero), scale, zero)])()
    return m.node("Cast", result, to=TensorProto.FLOAT)


@step
def recurrent(m, x):
    x, (steps, _, size) = m.image(x, (3,))
    (op, gates), hidden, sides = pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)]), between(1, 6), between(1, 2)
    if steps > 12 or size > 200:
        return m.node("Identity", x)
    return pick(m.node(op, x, m.weight([sides, gates * hidden, size], size),
                       m.weight([sides, gates * hidden, hidden], hidden), outputs=2, hidden_size=hidden,
                       direction=["forward", "bidirectional"][sides - 1]))


@step
def fused(m, x):
    x, shape = m.image(x, (3,))
    row, other = m.constant(reals(shape[-1])), m.node("Tanh", x)
    return pick([
        lambda: m.node(pick(["BiasGelu", "FastGelu"]), x, row, **MICROSOFT),
        lambda: m.node("QuickGelu", x, **MICROSOFT),
        lambda: m.node(pick(["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"]), x, other, row, row,
                       epsilon=0.1, **MICROSOFT),
        lambda: m.node("FusedMatMul", x, m.weight([channels(), shape[-1]], shape[-1]), transB=1, alpha=0.5,
                       **MICROSOFT),
        lambda: m.node("DFT", m.node("Reshape", x, m.integers(shape + [1])), **sometimes(onesided=1))])()


def quantized(m, x):
    """A rounding, and what may meet its levels."""
    scale, kind = m.real(pick([0.0313, 0.1171])), pick([np.int8, np.uint8])
    zero = m.constant(kind(between(0, 127)))

    def rounded(y):
        return m.node("DequantizeLinear", m.node("QuantizeLinear", y, scale, zero), scale, zero)

    def qlinear(op, count):
        operands = [m.node("QuantizeLinear", x, scale, zero), scale, zero] * count
        return m.node("DequantizeLinear", m.node(op, *operands, m.real(0.0771), zero, **MICROSOFT), scale, zero)

    def quant():
        levels = m.node("Clip", m.node("Round", m.node("Div", x, scale)), m.real(-7), m.real(7))
        return m.stands_for(m.node("Mul", levels, scale), "Quant", x, scale, m.real(0), m.real(4), signed=1, narrow=1,
                            **QONNX)

    def thresholds():
        steps = [m.node("Cast", m.node("GreaterOrEqual", x, m.real(t)), to=TensorProto.FLOAT) for t in (-0.3, 0.2)]
        return m.stands_for(m.node("Add", *steps), "MultiThreshold", x, m.constant(np.float32([[-0.3, 0.2]])), **FINN)
    return pick([lambda: rounded(x), lambda: rounded(m.node("Relu", x)), lambda: rounded(rounded(x)), quant, thresholds,
                 lambda: qlinear(pick(["QLinearAdd", "QLinearMul"]), 2), lambda: qlinear("QLinearSigmoid", 1)])()


STEPS += [quantized] * 3


def is_well_conditioned(model, feeds, results):
    """False where a rounding or a comparison is on a knife's edge, so that correct tools may disagree."""
    for _ in range(3):
        shaken = {name: np.asarray(array + np.random.uniform(-4e-6, 4e-6, array.shape), np.float32)
                  if array.dtype == np.float32 else array for name, array in feeds.items()}
        if not all(np.allclose(a, b, 1e-3, 1e-4) for a, b in zip(reference_outputs(model, shaken), results)):
            return False
    return True


def write_network(seed, folder):
    random.seed(seed)
    np.random.seed(seed)
    m = Network()
    image = [pick([1, 1, 1, 2, 3]), channels(), *extents(2, pick([6, 12, 30]))]
    shape = pick([image, image, image, extents(between(1, 5), 6), extents(2, 80)])
    first = reals(*shape) + np.float32(np.random.randint(0, 64, shape) / 4096)
    m.values[m.input(first)] = first
    for _ in range(between(3, 16)):
        tensors = [name for name, value in m.values.items() if value.ndim > 0]
        m.grow(pick(STEPS), pick(tensors) if one_in(5) else tensors[-1])
    names = list(m.values)
    outputs = list(dict.fromkeys([names[-1], *random.sample(names, between(0, min(3, len(names))))]))
    model = m.build(outputs)
    results = reference_outputs(model, m.feeds)
    if m.nodes and results and is_well_conditioned(model, m.feeds, results):
        save_case(folder, m.build(outputs, to_save=True), m.feeds, results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000)
    arguments = parser.parse_args()
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
        # In a process of its own, since onnxruntime crashes on a few.
        writer = multiprocessing.get_context("fork").Process(target=write_network,
                                                             args=(seed, arguments.folder / f"network_{seed}"))
        writer.start()
        writer.join()
    print(len(list(arguments.folder.glob("network_*"))), "networks")


if __name__ == "__main__":
    main()
