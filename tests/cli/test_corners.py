"""Corners of the ONNX standard: narrow types, masks, and values that float32 would get wrong."""

import numpy as np
from onnx import SequenceProto, TensorProto, helper, numpy_helper
from onnx_models import FLOAT, INT64, ModelTest, graph, node, port, reals

INT4, UINT2 = 22, 25
X = reals(2, 3)


class TypesTest(ModelTest):
    def test_four_bits_saturate_after_any_operator(self):
        nodes = [node("Identity", "zero", "z"), node("QuantizeLinear", "x s z")]
        zero = TensorProto(name="zero", data_type=INT4, raw_data=b"\0")
        self.matches(self.model(nodes, opset=21, zero=zero, s=np.float32(0.0625)), [X],
                     [np.clip(np.round(X * 16), -8, 7)])

    def test_casts_wrap_and_round(self):
        for code, x, y in [(INT4, [-20, -3, 7, 8], [-4, -3, 7, -8]), (UINT2, [-1, 3, 4, 6], [3, 3, 0, 2]),
                           (TensorProto.BFLOAT16, [257, 259, -1.0039, np.inf], [256, 260, -1, np.inf])]:
            like = TensorProto(name="like", data_type=code, int32_data=[0])
            for cast in node("Cast", "x", to=code, round_mode="up"), node("CastLike", "x like"):
                self.matches(self.model([cast], [port("x", [4])], opset=24, like=like), [np.float32(x)], [y])

    def test_bfloat16_at_the_ports(self):
        model = self.model([node("Neg", "x")], [port("x", [2], TensorProto.BFLOAT16)])
        self.matches(model, [np.float32([1.5, -3])], [[-1.5, 3]])
        self.assertEqual(self.json("inspect", model)["outputs"][0]["dtype"], "bfloat16")

    def test_refusals_name_the_type(self):
        self.not_compiled(self.model([node("Cast", "x", to=17)]), saying="FLOAT8E4M3FN")
        for tensors in [], [numpy_helper.from_array(X)]:
            sequence = SequenceProto(name="x", elem_type=SequenceProto.TENSOR, tensor_values=tensors)
            self.write("data/input_0.pb", sequence.SerializeToString())
            self.refused("run", self.model([node("Neg", "x")]), "--data", "data", saying="it holds a sequence")


class ValuesTest(ModelTest):
    def test_attention_with_a_hidden_row_and_a_short_mask(self):
        x, mask = reals(1, 1, 3, 4), np.array([[True], [False], [True]])
        model = self.model([node("Attention", "x x x mask")], [port("x", x.shape), port("mask", [3, 1], 9)], opset=24)
        self.matches(model, [x, mask], [x[:, :, :1] * mask])

    def test_a_cache_is_written_at_run_time(self):
        cache, fresh = np.float32([[0, 1, 2, 3]]), np.float32([[8, 9]])
        ports = [port("cache", [1, 4]), port("fresh", [1, 2]), port("at", [1], INT64)]
        for mode, at, expected in ("linear", 1, [0, 8, 9, 3]), ("circular", 7, [9, 1, 2, 8]):
            model = self.model([node("TensorScatter", "cache fresh at", axis=1, mode=mode)], ports, opset=24)
            self.matches(model, [cache, fresh, [at]], [[expected]])

    def test_the_highest_opset_counts(self):
        body = graph([node("Softmax", "x")], [port("x", [1, 2, 3])])
        model = helper.make_model(body, opset_imports=[helper.make_opsetid("", n) for n in (11, 13)])
        self.matches(self.write("m.onnx", model.SerializeToString()), [X[None]],
                     [np.exp(X[None]) / np.exp(X).sum(1, keepdims=True)])

    def test_float64_ranges(self):
        for bounds in (0.0, 1.0, 0.01), (1.0, 1.3, 0.1), (0.0, 1.0, 1 / 7), (2.0, -1.0, -0.3):
            model = self.model([node("Range", "a b c", "r"), node("Mul", "r x")], [port("x", [1])],
                               **dict(zip("abc", bounds)))
            self.matches(model, [np.float32([1])], [np.arange(*bounds)])

    def test_fmod(self):
        a, b = np.float32([[5, -5, 1, 1e10, -7.5, 3e12], [np.inf, -np.inf, 0.1, 3, 2, 0.7]])
        model = self.model([node("Mod", "a b", fmod=1)], [port("a", [6]), port("b", [6])])
        self.matches(model, [a, b], [np.fmod(a, b)])

    def test_a_loop_that_never_runs(self):
        body = graph([node("Neg", "h", "next")], [port("i", [], INT64), port("go", []), port("h", [2, 3])], "go next h")
        model = self.model([node("Loop", "n - x", "y all", body=body)], outputs="y all", n=0)
        self.matches(model, [X], [X, np.zeros((0, 2, 3))])

    def test_external_data_without_a_length(self):
        self.write("w.bin", X.tobytes() + b"more")
        w = TensorProto(name="w", dims=[2, 3], data_type=FLOAT, data_location=TensorProto.EXTERNAL)
        w.external_data.add(key="location", value="w.bin")
        self.matches(self.model([node("Add", "x w")], w=w), [X], [X + X])

    def test_a_zipmap_gives_its_values(self):
        body = graph([node("ZipMap", "x", domain="ai.onnx.ml", classlabels_int64s=[4, 5, 6])], [port("x", [2, 3])])
        body.output[0].type.sequence_type.elem_type.map_type.key_type = INT64
        self.matches(self.write("m.onnx", helper.make_model(body).SerializeToString()), [X], [X])
