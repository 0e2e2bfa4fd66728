"""Small models that several tests share."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def save_dense(path, rows=200, columns=10, name="dense", seed=0):
    weights = np.random.default_rng(seed).normal(size=(rows, columns)).astype("f4") / rows ** 0.5
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"], name)], "dense",
                              [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [4, rows])],
                              [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [4, columns])],
                              [numpy_helper.from_array(weights, "w")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(path))
    return weights


def save_chain(path, names, width=8):
    """Dense layers of those names, one after the other."""
    dice = np.random.default_rng(0)
    nodes = [helper.make_node("MatMul", [f"t{at}", f"w{at}"], [f"t{at + 1}"], name) for at, name in enumerate(names)]
    weights = [numpy_helper.from_array(np.linalg.qr(dice.normal(size=(width, width)))[0].astype("f4"), f"w{at}")
               for at in range(len(names))]
    ends = [[helper.make_tensor_value_info(f"t{at}", onnx.TensorProto.FLOAT, [1, width])] for at in (0, len(names))]
    graph = helper.make_graph(nodes, "chain", *ends, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(path))


def save_cnn(path, side=8, channels=4):
    """Two convolutions, `first` and `second`, with a bias, a ReLU and a pool between them, and a dense `head`."""
    dice = np.random.default_rng(0)
    shapes = {"w1": (8, channels, 3, 3), "b1": (8,), "w2": (24, 8, 3, 3), "w3": (24, 5)}
    nodes = [helper.make_node("Conv", ["x", "w1", "b1"], ["a"], "first", pads=[1] * 4),
             helper.make_node("Relu", ["a"], ["b"], "relu"),
             helper.make_node("MaxPool", ["b"], ["c"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
             helper.make_node("Conv", ["c", "w2"], ["d"], "second", pads=[1] * 4),
             helper.make_node("ReduceMean", ["d"], ["e"], "mean", axes=[2, 3], keepdims=0),
             helper.make_node("MatMul", ["e", "w3"], ["y"], "head")]
    graph = helper.make_graph(nodes, "cnn",
                              [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, channels, side, side])],
                              [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, 5])],
                              [numpy_helper.from_array(dice.normal(size=shape).astype("f4") / 4, name)
                               for name, shape in shapes.items()])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(path))
