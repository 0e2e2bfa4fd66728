"""Writes small models with random shapes and attributes, and onnxruntime's outputs, for run_cases.py.

Needs onnx and onnxruntime. tests/data/variants.tar.xz is `make_variants.py DIR --each 16`, packed.
"""

import argparse
import random
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

FAMILIES = []
pick, between = random.choice, random.randint


def family(function):
    FAMILIES.append(function)
    return function


def reals(*shape):
    """Multiples of 1/64, which pack well."""
    return np.asarray(np.random.randint(-96, 97, shape) / 64, np.float32)


def extents(count, most=5, least=1):
    return [between(least, most) for _ in range(count)]


def sometimes(**attributes):
    return {name: value for name, value in attributes.items() if pick([True, False])}


class Model:
    def __init__(self):
        self.opset, self.nodes, self.feeds, self.initializers = 17, [], {}, []
        self.stand_ins = {}
        self.inner_nodes = 0  # that have moved into subgraphs

    def input(self, array):
        self.feeds[f"x{len(self.feeds)}"] = array
        return list(self.feeds)[-1]

    def constant(self, array):
        self.initializers.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.initializers)}"))
        return self.initializers[-1].name

    def either(self, array):
        return pick([self.input, self.constant])(array)

    def integers(self, values):
        return self.constant(np.array(values, np.int64))

    def node(self, op, *inputs, outputs=1, **attributes):
        names = [f"t{len(self.nodes) + self.inner_nodes}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def stands_for(self, twin, op, *inputs, **attributes):
        """The saved model has this node, which onnxruntime lacks, in place of the one that computes `twin`."""
        self.stand_ins[twin] = helper.make_node(op, inputs, [twin], **attributes)
        return twin

    def conv(self, x, channels, filters, kernel=3, **attributes):
        return self.node("Conv", x, self.constant(reals(filters, channels, kernel, kernel) / 4),
                         self.constant(reals(filters)), pads=[kernel // 2] * 4, **attributes)

    def build(self, outputs, to_save=False):
        nodes = [self.stand_ins.get(node.output[0], node) if to_save else node for node in self.nodes]
        inputs = [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
                  for name, array in self.feeds.items()]
        graph = helper.make_graph(nodes, "variant", inputs, [onnx.ValueInfoProto(name=name) for name in outputs],
                                  self.initializers)
        opsets = {**{node.domain: 1 for node in nodes}, "": self.opset}
        return helper.make_model(graph, opset_imports=[helper.make_opsetid(*item) for item in opsets.items()],
                                 ir_version=10)


def window(rank, kernel, dilates=True):
    attributes = sometimes(strides=extents(rank, 3))
    if pick([True, False, False]):
        return {**attributes, "auto_pad": pick(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    pads = [between(0, k - 1) for k in kernel * 2]
    return {**attributes, **sometimes(pads=pads), **(sometimes(dilations=extents(rank, 2)) if dilates else {})}


def modulated(m, array):
    """A kernel that the model computes."""
    return m.node("Mul", m.constant(array), m.input(reals(array.shape[0], *[1] * (array.ndim - 1))))


@family
def conv(m, kernels=Model.constant):
    rank, groups, depth, width = between(1, 3), pick([1, 1, 2, 3]), between(1, 3), between(1, 3)
    kernel = extents(rank, 3)
    x = m.input(reals(between(1, 2), groups * depth, *extents(rank, 7, 5)))
    return m.node("Conv", x, kernels(m, reals(groups * width, depth, *kernel)), m.either(reals(groups * width)),
                  group=groups, **window(rank, kernel))


@family
def conv_transpose(m, kernels=Model.constant):
    rank, groups, depth, width = between(1, 3), pick([1, 1, 2]), between(1, 3), between(1, 2)
    kernel, size = extents(rank, 4), extents(rank, 4, 2)
    attributes = window(rank, kernel)
    strides = attributes.get("strides", [1] * rank)
    if attributes.get("auto_pad", "").startswith("SAME"):
        kernel = [max(k, s) for k, s in zip(kernel, strides)]
    elif pick([True, False]):
        attributes["output_padding"] = [between(0, s - 1) for s in strides]
    elif set(attributes) <= {"strides"}:
        attributes["output_shape"] = [(n - 1) * s + between(1, k) for n, s, k in zip(size, strides, kernel)]
    return m.node("ConvTranspose", m.input(reals(between(1, 2), groups * depth, *size)),
                  kernels(m, reals(groups * depth, width, *kernel)), m.constant(reals(groups * width)), group=groups,
                  **attributes)


@family
def computed_kernel(m):
    return pick([conv, conv_transpose])(m, modulated)


@family
def pool(m):
    m.opset, rank, op = pick([10, 12, 19, 22]), between(1, 3), pick(["MaxPool", "AveragePool", "AveragePool"])
    kernel = extents(rank, 3)
    attributes = window(rank, kernel, op == "MaxPool" or m.opset >= 19)
    if "auto_pad" not in attributes:
        attributes.update(sometimes(ceil_mode=1))
    if op == "AveragePool" and pick([True, False]):
        # onnxruntime miscounts the far end: before opset 19 under ceil_mode, and from it under auto_pad or in 3-D.
        miscounts = "ceil_mode" in attributes if m.opset < 19 else rank == 3 or "auto_pad" in attributes
        attributes["count_include_pad"] = int(not miscounts)
    return m.node(op, m.input(reals(between(1, 2), 2, *extents(rank, 8, 5))), kernel_shape=kernel, **attributes)


@family
def quantized_pool(m):
    rank = between(1, 3)
    kernel = extents(rank, 3)
    attributes = {**window(rank, kernel, False), **sometimes(count_include_pad=1, channels_last=1)}
    if "auto_pad" not in attributes:
        attributes.update(sometimes(ceil_mode=1))
    elif any(stride > k + 1 for stride, k in zip(attributes.get("strides", []), kernel)):
        attributes["auto_pad"] = "VALID"  # onnxruntime would pad by less than nothing
    # These scales keep a mean off the middle between two levels.
    grids = [m.constant(value) for value in (np.float32(1), np.uint8(9), np.float32(1.0007), np.uint8(20))]
    x = m.input(np.random.randint(0, 40, [between(1, 2), *extents(rank + 1, 8, 5)]).astype(np.uint8))
    return m.node("QLinearAveragePool", x, *grids, kernel_shape=kernel, domain="com.microsoft", **attributes)


@family
def unpool(m):
    m.opset, rank = 22, between(1, 3)
    kernel, shape = extents(rank, 3), [between(1, 2), between(1, 3), *extents(rank, 8, 5)]
    x = m.node("Round", m.input(reals(*shape) * pick([2, 64])))
    form = pick(["indices", "shaped", "shaped", "plain", "given"])
    if form == "indices":
        return m.node("MaxPool", x, outputs=2, kernel_shape=kernel, **window(rank, kernel),
                      **sometimes(storage_order=1))
    strides = extents(rank, 3)
    if form == "given":
        size = np.prod(shape[:2] + [(n - 1) * s + k for n, s, k in zip(shape[2:], strides, kernel)])
        if rank == 3 or size > 1000:
            shape, strides, size = [1, 2] + [2] * rank, [1] * rank, 2 * np.prod(np.add(kernel, 1))
        return m.node("MaxUnpool", m.input(reals(*shape)), m.either(np.random.randint(0, size, shape)),
                      kernel_shape=kernel, strides=strides)
    pads = sometimes(pads=[between(0, k - 1) for k in kernel * 2])
    if form == "plain":
        # No pixel may be left over, or the indices would count in another image.
        ends = np.reshape(pads.get("pads", [0] * 2 * rank), (2, rank)).sum(0)
        size = [int(between(4, 5) * s + k - p) for s, k, p in zip(strides, kernel, ends)]
        x = m.input(reals(*shape[:2], *size))
    more = sometimes(ceil_mode=1, **({"dilations": extents(rank, 2)} if rank < 3 else {})) if form == "shaped" else {}
    largest, indices = m.node("MaxPool", x, outputs=2, kernel_shape=kernel, strides=strides, **pads, **more)
    # Windows that overlap and share their largest element then write different values to it.
    changed = m.node("CumSum", largest, m.integers(-1))
    return m.node("MaxUnpool", changed, indices, *[m.integers(shape)] * (form == "shaped"), kernel_shape=kernel,
                  strides=strides, **pads)


@family
def columns_to_image(m):
    m.opset, rank = 18, 2  # in other ranks, onnxruntime leaves part of its output unwritten
    image, block, strides, dilations = extents(rank, 7, 5), extents(rank, 3), extents(rank, 3), extents(rank, 2)
    pads = extents(2 * rank, 2, 0)
    windows = [(image[i] + pads[i] + pads[rank + i] - dilations[i] * (block[i] - 1) - 1) // strides[i] + 1
               for i in range(rank)]
    batch, channels = extents(2, 3)
    x = m.input(reals(batch, channels * np.prod(block), np.prod(windows)))
    return m.node("Col2Im", x, m.integers(image), m.integers(block), strides=strides, dilations=dilations, pads=pads)


@family
def resize(m):
    m.opset, size, mode = pick([9, 10, 11, 13, 19]), extents(2, 7, 2), pick(["nearest", "linear"])
    x = m.input(reals(1, 2, *size))
    scales = m.constant(np.float32([1, 1] + [pick([0.5, 0.75, 1, 1.5, 1.7, 2, 3][2 * (m.opset == 9):]) for _ in size]))
    if m.opset < 11:
        return m.node("Upsample" if m.opset == 9 else "Resize", x, scales, mode=mode)
    coordinates = pick(["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize",
                        "half_pixel_symmetric" if m.opset == 19 else "half_pixel"])
    attributes = dict(mode=pick([mode, mode, "cubic"]), coordinate_transformation_mode=coordinates,
                      **sometimes(nearest_mode=pick(["round_prefer_ceil", "floor", "ceil"])))
    if attributes["mode"] == "cubic":
        attributes.update(sometimes(exclude_outside=1, cubic_coeff_a=-0.5))
    region = m.constant(np.float32([0, 0, 0.1, 0.3, 1, 1, 0.8, 1.2] if coordinates == "tf_crop_and_resize" else []))
    if coordinates in ("align_corners", "tf_crop_and_resize") or pick([True, False]):
        sizes = [pick([n for n in range(1, 12) if n != old]) for old in size]
        return m.node("Resize", x, region, m.constant(np.float32([])), m.integers([1, 2] + sizes), **attributes)
    return m.node("Resize", x, region, scales, **attributes)


@family
def grid_sample(m):
    m.opset, batch = 20, between(1, 2)
    # A third of a step keeps the grid off the points where two pixels are equally near.
    return m.node("GridSample", m.input(reals(batch, 2, *extents(2, 5, 2))), m.either(reals(batch, 3, 2, 2) + 1 / 192),
                  mode=pick(["linear", "nearest"]), padding_mode=pick(["zeros", "border", "reflection"]),
                  align_corners=between(0, 1))


@family
def affine_grid(m):
    m.opset, rank, batch = 20, between(2, 3), between(1, 2)
    return m.node("AffineGrid", m.input(reals(batch, rank, rank + 1)), m.integers([batch, 3, *extents(rank, 5, 2)]),
                  align_corners=between(0, 1))


@family
def roi_align(m):
    m.opset, batch, regions = pick([10, 16, 16]), between(1, 2), between(1, 3)
    attributes = sometimes(mode="max", output_height=between(2, 3), output_width=between(2, 3), spatial_scale=0.5,
                           sampling_ratio=between(1, 3))
    if m.opset == 16:
        attributes.update(sometimes(coordinate_transformation_mode="output_half_pixel"))
    # Some are far larger than the image, and lie partly outside it.
    corners = np.random.uniform(-2, 8, (regions, 2, 2)) * pick([1, 1, 9])
    boxes = np.float32(np.sort(corners, 1).reshape(regions, 4))
    return m.node("RoiAlign", m.input(reals(batch, 2, *extents(2, 6))), m.either(boxes),
                  m.either(np.random.randint(0, batch, regions)), **attributes)


@family
def branches(m):
    """The branch that is not taken divides by zero, or reads outside its table."""
    x, index = m.input(reals(3, 4)), m.input(np.array(pick([-2, 1, 7])))

    def choose(condition, then, otherwise):
        bodies = {}
        for name, make in ("then_branch", then), ("else_branch", otherwise):
            first = len(m.nodes)
            result = make()
            bodies[name] = helper.make_graph(m.nodes[first:], name, [], [onnx.ValueInfoProto(name=result)])
            m.inner_nodes += len(m.nodes) - first
            del m.nodes[first:]
        return m.node("If", condition, **bodies)
    total = m.node("Relu", m.node("ReduceSum", x, keepdims=between(0, 1)))
    return choose(m.node("Less", index, m.integers(3)),
                  lambda: m.node("Mul", x, m.node("Gather", x, index)),
                  lambda: choose(m.node("Cast", total, to=TensorProto.BOOL),
                                 lambda: m.node("Div", x, total),
                                 lambda: m.node("MatMul", x, m.constant(reals(4, 4)))))


@family
def scatter(m):
    m.opset, shape = pick([9, 11, 18, 18, 18]), extents(between(1, 3), 5, 2)
    attributes = sometimes(reduction=pick(["add", "mul", "max", "min"])) if m.opset == 18 else {}
    values = pick([reals, lambda *size: np.random.randint(-3, 4, size)])
    if m.opset > 9 and pick([True, False]):
        depth, count = between(1, len(shape)), extents(between(0, 2), 3)
        shape += pick([[], [], [400]])
        indices = np.stack([np.random.randint(-n, n, count) for n in shape[:depth]], -1)
        return m.node("ScatterND", m.either(values(*shape)), m.input(indices), m.either(values(*count, *shape[depth:])),
                      **attributes)
    axis = between(-len(shape), len(shape) - 1)
    size = [between(1, n) for n in shape]
    size[axis] = between(1, 7)
    indices = np.random.randint(-shape[axis] * (m.opset > 9), shape[axis], size)
    return m.node("Scatter" if m.opset == 9 else "ScatterElements", m.either(values(*shape)), m.input(indices),
                  m.either(values(*size)), axis=axis, **attributes)


@family
def top_k(m):
    shape = extents(between(1, 3), 3)
    axis = between(-len(shape), len(shape) - 1)
    shape[axis] = between(1, 90)
    infinities = np.float32(np.random.choice([-np.inf, 0, np.inf], shape))
    x = m.input(pick([reals(*shape), np.random.randint(-3, 4, shape), infinities]))
    return m.node("TopK", x, m.integers([between(1, shape[axis])]), outputs=2, axis=axis, largest=between(0, 1))


@family
def sequence(m):
    x, axis = m.input(reals(4, 4, 4)), between(-3, 2)
    sizes = pick([[], [m.integers(3)], [m.integers([1, 2, 1])]])
    parts = m.node("SplitToSequence", x, *sizes, axis=axis, keepdims=between(0, 1) if not sizes else 1)
    chosen = m.node("Relu", m.node("SequenceAt", parts, m.integers(between(-2, 1))))
    parts = m.node("SequenceInsert", parts, chosen, *pick([[], [m.integers(between(-2, 2))]]))
    parts = m.node("SequenceErase", parts, *pick([[], [m.integers(between(-2, 2))]]))
    return m.node("ConcatFromSequence", parts, axis=axis, new_axis=int(not sizes))


@family
def pad(m):
    m.opset, shape = 19, extents(between(2, 4), 5, 3)
    mode = pick(["constant", "reflect", "edge", "wrap"])
    pads = [between(-1 if mode == "constant" else 0, 2) for _ in shape * 2]
    return m.node("Pad", m.input(reals(*shape)), m.integers(pads), m.either(reals()), mode=mode)


@family
def slices(m):
    shape = extents(between(1, 4), 6)
    axes = random.sample(range(-len(shape), 0), between(1, len(shape)))
    bounds = [[pick([between(-7, 7), 0, 2 ** 62, -2 ** 63]) for _ in axes] for _ in range(2)]
    steps = [pick([1, 2, 3]) * (1 if start <= end else -1) for start, end in zip(*bounds)]
    return m.node("Slice", m.input(reals(*shape)), *map(m.integers, bounds + [axes, steps]))


@family
def matmul(m):
    batch, (rows, depth, columns) = extents(between(0, 3), 3), extents(3)

    def operand(matrix):
        return [depth] if between(0, 6) == 0 else [pick([n, n, 1]) for n in batch[between(0, len(batch)):]] + matrix
    left, right = pick([(m.input, m.input), (m.input, m.constant), (m.constant, m.input)])
    return m.node("MatMul", left(reals(*operand([rows, depth]))), right(reals(*operand([depth, columns]))))


@family
def einsum(m):
    equation = pick(["bij,bjk->bik", "bhid,bhjd->bhij", "ij,kj", "bmchw,bnmc->bmhwn", "...ij,...jk->...ki", "i,j->ij",
                     "bchw,bkc->bkhw", "ij,jk,kl->li", "abc->ca", "iij->j", "bi,bi->b", "nctv,tvw->nctw"])
    sizes = {label: between(2, 4) for label in sorted(set(equation))}
    shapes = [[sizes[label] for label in term.replace("...", "..")] for term in equation.split("->")[0].split(",")]
    operands = [m.input(reals(*shapes[0]))] + [m.either(reals(*shape)) for shape in shapes[1:]]
    return m.node("Einsum", *operands, equation=equation)


@family
def reduction(m):
    m.opset, shape = pick([11, 18]), extents(between(1, 4))
    op = "Reduce" + pick(["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"])
    x, axes = m.input(reals(*shape)), random.sample(range(-len(shape), 0), between(1, len(shape)))
    if pick([True, False, False]):
        return m.node(pick(["ArgMax", "ArgMin"]), m.node("Round", x), axis=axes[0], **sometimes(keepdims=0))
    if m.opset == 11:
        return m.node(op, x, **sometimes(axes=axes, keepdims=0))
    return m.node(op, x, m.integers(pick([axes, axes, []])), **sometimes(keepdims=0))


@family
def normalization(m):
    m.opset, shape = 21, [between(1, 2), 6, *extents(between(1, 3), 4, 2)]
    x, axis = m.input(reals(*shape)), between(1, len(shape) - 1)
    scale, bias = m.either(reals(6)), m.either(reals(6))
    return pick([
        lambda: m.node("InstanceNormalization", x, scale, bias),
        lambda: m.node("GroupNormalization", x, scale, bias, num_groups=pick([1, 2, 3, 6])),
        lambda: m.node("BatchNormalization", x, scale, bias, m.constant(reals(6)), m.constant(reals(6) + 2)),
        lambda: m.node("LayerNormalization", x, m.constant(reals(*shape[axis:])), axis=axis, epsilon=0.01),
        lambda: m.node("LRN", x, size=pick([3, 5]), alpha=0.5, **sometimes(beta=0.5, bias=2.0)),
        lambda: m.node("LpNormalization", x, axis=axis, p=between(1, 2))])()


@family
def activation(m):
    m.opset = pick([11, 20])
    x = m.input(reals(2, 3, 4) * pick([1, 8, 70]))
    op = pick(["Softmax", "LogSoftmax", "Hardmax", "Elu", "Selu", "LeakyRelu", "HardSigmoid", "Softplus", "Softsign",
               "Floor", "Ceil", "Round", "Sign", "Sin", "Cos", "Atan"] + ["Gelu", "Mish", "HardSwish"] * (m.opset > 11))
    if op.endswith("max"):
        return m.node(op, x, **sometimes(axis=between(-3, 2)))
    if op in ("Elu", "LeakyRelu"):
        return m.node(op, x, alpha=pick([-0.5, 0.3, 2.0]))
    return m.node(op, x, **(sometimes(approximate="tanh") if op == "Gelu" else {}))


@family
def integer_arithmetic(m):
    a = np.random.randint(-50, 50, (3, 5))
    b = np.random.choice([-7, -3, -1, 1, 2, 7, 49], (5,))
    op = pick(["Div", "Mod", "Equal", "GreaterOrEqual", "Min", "Pow"])
    result = m.node(op, m.either(a), m.either(np.abs(b) % 4 if op == "Pow" else b))
    quotient = m.node("Div", m.input(np.float32(a * 49)), m.constant(np.float32(49)))
    return [result, m.node("Cast", quotient, to=TensorProto.INT32)]


@family
def recurrent(m):
    op, gates = pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    (steps, batch, size, hidden), direction = extents(4, 4), pick(["forward", "reverse", "bidirectional"])
    sides, states = 1 + (direction == "bidirectional"), 1 + (op == "LSTM")
    inputs = [
        m.input(reals(steps, batch, size)),
        m.constant(reals(sides, gates * hidden, size)),
        m.constant(reals(sides, gates * hidden, hidden)),
        pick(["", m.constant(reals(sides, 2 * gates * hidden))]),
        m.either(np.int32(extents(batch, steps))) if pick([True, False]) else ""
    ]
    inputs += [m.either(reals(sides, batch, hidden)) if pick([True, False]) else "" for _ in range(states)]
    attributes = sometimes(clip=0.8, **{"GRU": {"linear_before_reset": 1}, "LSTM": {"input_forget": 1}}.get(op, {}))
    if op == "LSTM" and pick([True, False]):
        inputs.append(m.constant(reals(sides, 3 * hidden)))
    if op == "GRU" and pick([True, False]):
        attributes.update(activations=["HardSigmoid", "Softsign"] * sides, activation_alpha=[0.3] * sides,
                          activation_beta=[0.4] * sides)
    return m.node(op, *inputs, outputs=1 + states, hidden_size=hidden, direction=direction, **attributes)


@family
def indexing(m):
    shape = extents(between(2, 4), 4, 2)
    x, axis = m.input(reals(*shape)), between(-len(shape), len(shape) - 1)
    rows = np.random.permutation(shape[0])[:2, None]
    return pick([
        lambda: m.node("Gather", x, m.either(np.random.randint(-2, 2, extents(between(0, 2), 3))), axis=axis),
        lambda: m.node("GatherElements", x, m.either(np.random.randint(-2, 2, shape)), axis=axis),
        lambda: m.node("GatherND", x, m.either(np.random.randint(-2, 2, (3, 2)))),
        lambda: m.node("ScatterND", x, m.constant(rows), m.input(reals(2, *shape[1:]))),
        lambda: m.node("Trilu", x, m.integers(between(-2, 2)), upper=between(0, 1)),
        lambda: m.node("Tile", x, m.integers(extents(len(shape), 2))),
        lambda: m.node("CumSum", x, m.integers(axis), **sometimes(exclusive=1, reverse=1)),
        lambda: m.node("TopK", x, m.integers([2]), outputs=2, axis=axis, largest=between(0, 1))])()


@family
def quantization(m):
    m.opset, dtype, axis = 21, pick([np.int8, np.uint8, np.int16]), between(-3, 2)
    shape, attributes = pick([((), {}), ((4,), {"axis": axis}), ((4, 2, 4), {"axis": 1, "block_size": 2})])
    scale = m.constant(np.asarray(np.abs(reals(*shape)) / 32 + 1 / 128, np.float32))
    zero = m.constant(np.random.randint(0, 100, shape).astype(dtype))
    levels = m.node("QuantizeLinear", m.input(reals(4, 4, 4)), scale, zero, **attributes)
    return [levels, m.node("DequantizeLinear", levels, scale, zero, **attributes)]


@family
def attention(m):
    m.opset, shared, length = 23, between(1, 2), between(2, 4)
    q, k, v = (m.input(reals(2, length, heads * 4)) for heads in (2, shared, shared))
    tables = [m.constant(reals(2, length, 2)) for _ in range(2)]
    q = m.node("RMSNormalization", m.node("RotaryEmbedding", q, *tables, num_heads=2, interleaved=between(0, 1)),
               m.constant(reals(8)))
    mask = [m.either(pick([reals(length, length), (reals(length, length) > 0) | np.eye(length, dtype=bool)]))]
    return m.node("Attention", q, k, v, *mask[:between(0, 1)], q_num_heads=2, kv_num_heads=shared,
                  **sometimes(is_causal=1, scale=0.3))


@family
def layout(m):
    """Between two convolutions, where the channels-last pass has to carry its order through."""
    n = between(1, 2)
    x = m.conv(m.input(reals(n, 3, 4, 4)), 3, 8)

    def shuffle(shape, order):
        moved = m.node("Transpose", m.node("Reshape", x, m.integers(shape)), perm=order)
        return m.node("Reshape", moved, m.integers([n, 8, 4, 4]))
    for _ in range(between(1, 3)):
        x = pick([
            lambda: shuffle([n, 2, 4, 4, 4], [0, 2, 1, 3, 4]),
            lambda: shuffle([n, 8, 2, 2, 2, 2], np.random.permutation(6).tolist()),
            lambda: m.node("SpaceToDepth", m.node("DepthToSpace", x, blocksize=2, mode=pick(["DCR", "CRD"])),
                           blocksize=2),
            lambda: m.node("Mul", x, m.node("Sigmoid", m.conv(m.node("GlobalMaxPool", x), 8, 8, 1))),
            lambda: m.node("Add", x, m.either(reals(*pick([[4], [4, 1], [8, 1, 1], [8, 4, 4]])))),
            lambda: m.node("Softmax", x, axis=between(0, 3)),
            lambda: m.node("MatMul", x, m.constant(reals(4, 4) / 2)),
            lambda: m.node("Concat", *m.node("Split", x, outputs=2, axis=between(1, 3))[::-1], axis=between(1, 3)),
            lambda: m.node("BatchNormalization", x, *(m.constant(reals(8) + i) for i in (0, 0, 0, 2))),
            lambda: m.node("PRelu", x, m.constant(reals(8, 1, 1)))])()
        x = m.node("Reshape", x, m.integers([n, 8, 4, 4]))
    if pick([True, False]):
        return m.conv(x, 8, 2)
    axis = between(1, 3)
    return m.node("MatMul", m.node("Flatten", x, axis=axis), m.constant(reals([128, 16, 4][axis - 1], 3) / 8))


def reference_outputs(model, feeds):
    """None if onnxruntime refuses the model, as it does some of the random ones."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    except Exception:
        return None


def save_case(folder, model, feeds, results):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    for kind, arrays in ("input", feeds.values()), ("output", results):
        for index, array in enumerate(arrays):
            np.save(folder / f"{kind}_{index}.npy", array)


def write_case(make, seed, folder):
    random.seed(f"{make.__name__} {seed}")
    np.random.seed(seed)
    m = Model()
    outputs = make(m)
    outputs = [outputs] if isinstance(outputs, str) else outputs
    results = reference_outputs(m.build(outputs), m.feeds)
    if results is not None:
        save_case(folder, m.build(outputs, to_save=True), m.feeds, results)
    return results is not None


def main(families, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--each", type=int, default=100, help="seeds for each family")
    arguments = parser.parse_args()
    for make in families:
        written = sum(write_case(make, seed, arguments.folder / f"{make.__name__}_{seed}")
                      for seed in range(arguments.each))
        print(make.__name__, written)


if __name__ == "__main__":
    main(FAMILIES, __doc__)
