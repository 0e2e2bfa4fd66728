"""The networks that papers timed on their chips. They have the shapes of their weights, but no values."""

from pathlib import Path
from typing import Any

from onnx import TensorProto, helper, save


class Network:
    def __init__(self, shape: list[int]) -> None:
        self.input = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
        self.nodes: list[Any] = []
        self.weights: list[TensorProto] = []

    def weight(self, *shape: int) -> str:
        self.weights.append(TensorProto(name=f"w{len(self.weights)}", data_type=TensorProto.FLOAT, dims=shape))
        return self.weights[-1].name

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name=name, **attributes))
        return name

    def conv(self, x: str, inputs: int, outputs: int, size: int, stride: int = 1) -> str:
        return self.add("Conv", x, self.weight(outputs, inputs, size, size), self.weight(outputs),
                        pads=[size // 2] * 4, strides=[stride] * 2)

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        return self.add("Gemm", x, self.weight(inputs, outputs), self.weight(outputs))

    def save(self, file: Path) -> Path:
        output = helper.make_tensor_value_info(self.nodes[-1].name, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, file.stem, [self.input], [output], self.weights)
        save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(file))
        return file


def resnet50(folder: Path) -> Path:
    """With the stride in each block's 3x3 layer, and the batch norms folded."""
    net = Network([1, 3, 224, 224])
    x = net.add("Relu", net.conv("x", 3, 64, 7, 2))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for width, blocks, first_stride in (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2):
        for block in range(blocks):
            stride = first_stride if block == 0 else 1
            y = net.add("Relu", net.conv(x, channels, width, 1))
            y = net.add("Relu", net.conv(y, width, width, 3, stride))
            y = net.conv(y, width, 4 * width, 1)
            skip = net.conv(x, channels, 4 * width, 1, stride) if block == 0 else x
            x = net.add("Relu", net.add("Add", y, skip))
            channels = 4 * width
    net.dense(net.add("Flatten", net.add("GlobalAveragePool", x)), channels, 1000)
    return net.save(folder / "resnet50.onnx")


def princeton_cnn(folder: Path) -> Path:
    """The network for CIFAR-10 of Jia et al. Its padding is our assumption."""
    net = Network([1, 3, 32, 32])
    x, channels = "x", 3
    for width in 128, 256, 256:
        x = net.add("Relu", net.conv(x, channels, width, 3))
        x = net.add("Relu", net.conv(x, width, width, 3))
        x = net.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
        channels = width
    x = net.add("Relu", net.dense(net.add("Flatten", x), 4096, 1024))
    net.dense(net.add("Relu", net.dense(x, 1024, 1024)), 1024, 10)
    return net.save(folder / "princeton_cnn.onnx")
