"""Small random networks in which most steps have weights. Unlike tests/conformance, they need no onnxruntime."""

import math
import random

import numpy as np
from onnx import ModelProto, helper
from onnx_models import graph, node, port


class Chain:
    """A model that grows at its end, `last`, which has the shape [1, channels, height, width]."""

    def __init__(self, dice: random.Random):
        self.dice, self.random = dice, np.random.default_rng(dice.getrandbits(32))
        self.nodes, self.constants = [], {}
        self.last, self.shape = "x", [1, self.channels(), dice.randint(1, 5), dice.randint(1, 5)]
        if self.shape[1] <= 4:
            self.shape[2:] = dice.randint(1, 12), dice.randint(1, 12)

    def channels(self):
        return self.dice.randint(1, self.dice.choice([4, 12, 40]))

    def constant(self, value):
        name = f"c{len(self.constants)}"
        self.constants[name] = value
        return name

    def weights(self, *shape, depth=1):
        """Some are pruned, so that there are columns of zeros, and of few weights."""
        kept = self.random.random(shape) < self.dice.choice([1, 1, 1, 0.3])
        return self.constant((self.random.standard_normal(shape) * kept / math.sqrt(depth)).astype("f4"))

    def add(self, op, *inputs, **attributes):
        self.last = f"t{len(self.nodes)}"
        self.nodes.append(node(op, " ".join(inputs), self.last, name=f"{op}{len(self.nodes)}", **attributes))
        return self.last

    def slide(self, kernel, dilation=1):
        """The attributes of a window that moves over the image, which may shrink it."""
        reach, strides = (kernel - 1) * dilation, [self.dice.choice([1, 1, 1, 2]) for _ in range(2)]
        pad = self.dice.choice([0, reach // 2, reach // 2]) if min(self.shape[2:]) > reach else -(-reach // 2)
        self.shape[2:] = [(size + 2 * pad - reach - 1) // stride + 1 for size, stride in zip(self.shape[2:], strides)]
        return {"kernel_shape": [kernel] * 2, "strides": strides, "pads": [pad] * 4}

    def window(self):
        """A convolution's weights' shape, and its attributes."""
        channels, kernel = self.shape[1], self.dice.choice([1, 3])
        groups = self.dice.choice([1, 1, 1, channels, math.gcd(channels, 2)])
        self.shape[1] = self.channels() if groups == 1 else groups * self.dice.randint(1, 2)
        dilation = self.dice.choice([1, 1, 1, 2])
        attributes = {"group": groups, "dilations": [dilation] * 2, **self.slide(kernel, dilation)}
        return [self.shape[1], channels // groups, kernel, kernel], attributes

    def convolution(self):
        shape, attributes = self.window()
        bias = [self.weights(shape[0])] * self.dice.randint(0, 1)
        self.add("Conv", self.last, self.weights(*shape, depth=math.prod(shape[1:])), *bias, **attributes)

    def quantized_convolution(self):
        def grid(step):
            kind = np.iinfo(code_type)
            zero = self.dice.choice([0, self.dice.randint(kind.min, kind.max)])
            return self.constant(np.float32(step * self.dice.uniform(0.5, 2))), self.constant(code_type(zero))

        shape, attributes = self.window()
        code_type, largest = self.dice.choice([np.int8, np.uint8]), self.dice.choice([1, 7, 127])
        levels = self.constant(self.random.integers(-largest - self.dice.randint(0, 1), largest + 1, shape, "i1"))
        steps = self.random.uniform(1, 2, shape[0]) / largest / math.sqrt(math.prod(shape[1:]))
        weights = levels, self.constant(steps.astype("f4")), self.constant(np.zeros(shape[0], "i1"))
        before, after = grid(0.02), grid(0.02)
        codes = self.add("QuantizeLinear", self.last, *before)
        if self.dice.randint(0, 1):
            self.add("QLinearConv", codes, *before, *weights, *after, **attributes)
        else:
            operands = self.add("DequantizeLinear", codes, *before), self.add("DequantizeLinear", *weights, axis=0)
            self.add("QuantizeLinear", self.add("Conv", *operands, **attributes), *after)
        self.add("DequantizeLinear", self.last, *after)

    def dense(self):
        depth, columns = math.prod(self.shape), self.channels()
        self.add("Gemm", self.add("Flatten", self.last), self.weights(depth, columns, depth=depth),
                 self.weights(columns))
        self.reshape(1, columns, 1, 1)

    def reshape(self, *shape):
        self.shape = list(shape)
        return self.add("Reshape", self.last, self.constant(np.array(shape, "i8")))

    def attention(self):
        _, tokens, height, width = self.shape
        x, depth, size = self.reshape(1, 1, tokens, height * width), height * width, self.dice.randint(1, 12)
        q, k, v = (self.add("MatMul", x, self.weights(depth, size, depth=depth)) for _ in range(3))
        scores = self.add("MatMul", q, self.add("Transpose", k, perm=[0, 1, 3, 2]))
        if self.dice.randint(0, 1):
            self.add("Where", self.constant(np.tri(tokens, dtype=bool)), scores, self.constant(np.float32(-np.inf)))
        self.add("MatMul", self.add(self.dice.choice(["Softmax"] * 3 + ["Sigmoid"]), self.last), v)
        self.reshape(1, tokens, size, 1)

    def experts(self):
        _, tokens, height, width = self.shape
        depth, size, count = height * width, self.dice.randint(2, 12), self.dice.randint(2, 4)
        x = self.reshape(tokens, depth)
        best = self.add("ArgMax", self.add("MatMul", x, self.weights(depth, count, depth=depth)), axis=1, keepdims=0)
        picked = self.add("Gather", self.weights(count, depth, size, depth=depth), best)
        self.add("Einsum", x, picked, equation="ti,tio->to")
        self.reshape(1, tokens, size, 1)

    def activation(self):
        self.add(self.dice.choice(["Relu"] * 4 + ["Tanh", "Sigmoid", "Erf", "Softplus", "Elu", "HardSwish", "Round",
                                                  "Softmax", "LogSoftmax"]), self.last)

    def normalization(self):
        self.add("LayerNormalization", self.last, self.weights(*self.shape[1:]), self.weights(*self.shape[1:]), axis=1)

    def pool(self):
        self.add(self.dice.choice(["MaxPool", "AveragePool"]), self.last, **self.slide(self.dice.randint(2, 3)))

    def residual(self):
        before, channels = self.last, self.shape[1]
        branch = self.add("Conv", before, self.weights(channels, channels, 1, 1, depth=channels))
        self.add(self.dice.choice(["Add", "Sub", "Mul", "Max"]), before, branch)


def random_model(dice: random.Random) -> tuple[ModelProto, np.ndarray]:
    """A model and an input. Each step's result is an output, so that no later rounding hides a difference."""
    chain = Chain(dice)
    x, outputs = chain.random.standard_normal(chain.shape).astype("f4"), []
    layers = [chain.convolution, chain.convolution, chain.quantized_convolution, chain.dense, chain.attention,
              chain.residual, chain.experts]
    for _ in range(dice.randint(1, 3)):
        dice.choice(layers)()
        for _ in range(dice.randint(0, 2)):
            dice.choice([chain.activation, chain.activation, chain.normalization, chain.pool])()
        outputs.append(chain.last)
    body = graph(chain.nodes, [port("x", x.shape)], " ".join(outputs), **chain.constants)
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)]), x
