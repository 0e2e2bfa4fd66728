#!/usr/bin/env python3
"""Writes echo.onnx, a language model with a key-value cache, and prompt.npy. Needs numpy and onnx.

Its weights are set by hand. Each token attends to the one three places before it, and predicts that token, so the model
repeats the last four digits of its prompt.
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

DIGITS, POSITIONS, LOOK_BACK, SHARPNESS = 10, 64, 3, 100

# A token's vector has its digit and then its position, both one-hot.
DIGIT_ROWS, POSITION_ROWS = np.split(np.eye(DIGITS + POSITIONS), [DIGITS])

WEIGHTS = {
    "digits": DIGIT_ROWS,
    "positions": POSITION_ROWS,
    "to_query": POSITION_ROWS.T @ (SHARPNESS * np.eye(POSITIONS, k=-LOOK_BACK)),
    "to_key": POSITION_ROWS.T,
    "to_value": DIGIT_ROWS.T,
    "head": 10 * np.eye(DIGITS),
}
NODES = [
    helper.make_node("Gather", ["digits", "input_ids"], ["digit"]),
    helper.make_node("Gather", ["positions", "position_ids"], ["position"]),
    helper.make_node("Add", ["digit", "position"], ["token"]),
    *(helper.make_node("MatMul", ["token", f"to_{name}"], [name]) for name in ("query", "key", "value")),
    helper.make_node("Attention", ["query", "key", "value", "", "past_key_values.0.key", "past_key_values.0.value"],
                     ["recalled", "present.0.key", "present.0.value"], is_causal=1, q_num_heads=1, kv_num_heads=1),
    helper.make_node("MatMul", ["recalled", "head"], ["logits"]),
]


def main() -> None:
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"])
              for name in ("input_ids", "position_ids")]
    outputs = [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", "tokens", DIGITS])]
    for kind, size in ("key", POSITIONS), ("value", DIGITS):
        for ports, name, length in (inputs, "past_key_values", "past"), (outputs, "present", "total"):
            shape = ["batch", 1, length, size]
            ports.append(helper.make_tensor_value_info(f"{name}.0.{kind}", TensorProto.FLOAT, shape))
    weights = [numpy_helper.from_array(matrix.astype("f4"), name) for name, matrix in WEIGHTS.items()]
    graph = helper.make_graph(NODES, "echo", inputs, outputs, weights)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)]), "echo.onnx")
    np.save("prompt.npy", [9, 9, 3, 1, 4, 1])


if __name__ == "__main__":
    main()
