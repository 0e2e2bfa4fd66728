"""Turns the marks of a traced model into the layers' names and ranges."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import onnx

Range = tuple[float, float]

MARK_DOMAIN = "pimcc"
RANGES_KEY = "pimcc.input_ranges"
PRODUCTS = ("Conv", "Gemm", "MatMul")
# A Clip may come before these as well as after.
KEEPING_VALUES = ("Dropout", "Flatten", "Identity", "MaxPool", "Reshape", "Squeeze", "Transpose", "Unsqueeze")


class Exported(NamedTuple):
    model: onnx.ModelProto
    unclipped: set[str]  # the layers that read an input of the model


def _name_products(graph: onnx.GraphProto, layer_of: dict[str, str]) -> dict[str, str]:
    """`layer_of` begins with the marks' outputs. Gives the layers by node; one that runs again has a number."""
    uses: Counter[str] = Counter()
    by_node = {}
    for node in graph.node:
        layer = layer_of.get(node.input[0]) if node.input else None
        if layer is not None and node.op_type not in PRODUCTS:
            layer_of[node.output[0]] = layer
        elif layer is not None:
            uses[layer] += 1
            node.name = layer if uses[layer] == 1 else f"{layer}#{uses[layer]}"
            by_node[node.name] = layer
    return by_node


class _Clipper:
    """Clips values as near as it can to where they are made, since the chip then does so on their way out."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph = graph
        self.makers = {node.output[0]: node for node in graph.node if node.output}
        self.readers = Counter(name for node in graph.node if node.op_type != "Shape" for name in node.input)
        self.readers.update(output.name for output in graph.output)
        self.before: dict[str, onnx.NodeProto] = {}  # by the first output of the node that a Clip comes before

    def _keeps_values(self, tensor: str) -> bool:
        return tensor in self.makers and self.makers[tensor].op_type in KEEPING_VALUES

    def shows_input(self, tensor: str) -> bool:
        while self._keeps_values(tensor):
            tensor = self.makers[tensor].input[0]
        return tensor not in self.makers

    def _constant(self, name: str, value: float) -> str:
        self.graph.initializer.append(onnx.helper.make_tensor(name, onnx.TensorProto.FLOAT, [], [value]))
        return name

    def clip(self, mark: onnx.NodeProto, name: str, ends: Range) -> None:
        reader = mark
        while self._keeps_values(reader.input[0]) and self.readers[reader.input[0]] == 1:
            reader = self.makers[reader.input[0]]
        source = reader.input[0]
        follows_relu = source in self.makers and self.makers[source].op_type == "Relu"
        least = "" if follows_relu else self._constant(f"{name}.least", ends[0])
        inputs = [source, least, self._constant(f"{name}.most", ends[1])]
        self.before[reader.output[0]] = onnx.helper.make_node("Clip", inputs, [name], name)
        reader.input[0] = name

    def nodes(self) -> list[onnx.NodeProto]:
        ordered = []
        for node in self.graph.node:
            if node.output and node.output[0] in self.before:
                ordered.append(self.before[node.output[0]])
            ordered.append(node)
        return ordered


def resolve_marks(traced: onnx.ModelProto, ranges: Mapping[str, Range]) -> Exported:
    """A mark's attribute numbers its layer among the ranges."""
    graph = traced.graph
    layers = list(ranges)
    marks = [(node, layers[node.attribute.pop().i]) for node in graph.node if node.domain == MARK_DOMAIN]
    by_node = _name_products(graph, {mark.output[0]: layer for mark, layer in marks})
    clipper = _Clipper(graph)
    unclipped = {layer for mark, layer in marks if clipper.shows_input(mark.input[0])}
    uses: Counter[str] = Counter()
    for mark, layer in marks:
        uses[layer] += 1
        if not clipper.shows_input(mark.input[0]):
            clipper.clip(mark, f"{layer}/range{uses[layer] if uses[layer] > 1 else ''}", ranges[layer])
    for mark, _ in marks:
        mark.op_type, mark.domain = "Identity", ""

    model = onnx.ModelProto()
    model.CopyFrom(traced)
    del model.graph.node[:], model.opset_import[:]
    model.graph.node.extend(clipper.nodes())
    model.opset_import.extend(entry for entry in traced.opset_import if entry.domain != MARK_DOMAIN)
    model.metadata_props.add(key=RANGES_KEY, value=json.dumps({node: ranges[layer] for node, layer in by_node.items()}))
    return Exported(model, unclipped)
