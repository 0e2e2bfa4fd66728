"""Input past a limit is refused in little memory, and input at the edge of one gives the right answer."""

import os

import numpy as np
from decoders import Decoder
from harness import cap_memory
from onnx import TensorProto
from onnx_models import INT64, ModelTest, graph, node, port, reals


class SizeTest(ModelTest):
    searches = False  # it would take too long

    def refusal(self, model, *options):
        return self.pimcc("compile", model, "-o", "program", "--threads", 1, *options, status=2,
                          preexec_fn=cap_memory(0.25)).stderr

    def test_too_many_instructions_are_foreseen(self):
        for op, inputs, shape, attributes in [("Conv", "x w", [4096, 3, 256, 256], {}),
                                              ("MatMul", "x m", [1 << 28, 3], {}),
                                              ("MatMul", "x x", [1 << 27, 2, 2], {}),
                                              ("Softmax", "x", [1 << 28, 2], {}),
                                              ("ReduceMax", "x", [1 << 28, 2], {"axes": [1]}),
                                              ("MaxPool", "x", [1, 1, 20000, 20000], {"kernel_shape": [9000, 9000]})]:
            with self.subTest(op):
                model = self.model([node(op, inputs, name="big", **attributes)], [port("x", shape)],
                                   w=reals(4, 3, 21, 21), m=reals(3, 3))
                # With loops, those two layers stay below the limit.
                options = ["--target", "mesh256"] if inputs in ("x w", "x m") else []
                self.assertRegex(self.refusal(model, *options),
                                 "limit of 100000000 instructions.*largest layer is 'big'")

    def test_a_remedy_for_a_language_model_with_open_shapes(self):
        self.assertIn("--shape input_ids=", self.refusal(self.write("decoder.onnx", Decoder().model())))

    def test_a_tensor_in_too_many_pieces(self):
        model = self.model([node("Expand", "x s", name="big")], [port("x", [1, 2])], s=[1 << 28, 2])
        self.assertRegex(self.refusal(model), "layer 'big'.*limit of 33554432 pieces")

    def test_loops_around_an_empty_body(self):
        ports = [port("step", [], INT64), port("go", [], TensorProto.BOOL), port("v", [2, 3])]
        outer = graph([node("Loop", "n - v", "w", body=graph([], ports, "go v"))], ports, "go w")
        self.not_compiled(self.model([node("Loop", "n - x", body=outer)], n=99999), saying="limit of 1000000 nodes")

    def test_the_passes_of_top_k_share_their_tables(self):
        model = self.model([node("TopK", "x k", "y i")], [port("x", [400000])], "y i", k=[300])
        self.pimcc("inspect", model, "--threads", 1, preexec_fn=cap_memory(0.5))

    def test_a_chain_of_20000_nodes(self):
        nodes = [node(("Sin", "Neg")[i > 0], f"t{i}", f"t{i + 1}") for i in range(20000)]
        x = reals(2, 3)
        self.matches(self.model(nodes, [port("t0", [2, 3])], "t20000"), [x], [-np.sin(x)])

    def test_a_gathered_row_longer_than_local_memory(self):
        table, rows = reals(5, 4099), np.int64([4, -5, 0, -1])
        small = ["--core-count", 3, "--set", "local_memory.bytes=1024"]
        stored = self.model([node("Gather", "w i")], [port("i", [4], INT64)], w=table)
        self.matches(stored, [rows], [table[rows]], *small)
        for outside in 5, -6:
            self.pimcc("run", stored, "--data", self.data([np.int64([0, 0, outside, 0])]), *small, status=2)
        given = self.model([node("Gather", "w i")], [port("i", [4], INT64), port("w", table.shape)])
        self.matches(given, [rows, table], [table[rows]], *small)

    def test_a_remedy_never_asks_for_more_cores_than_the_limit(self):
        x, w = reals(1, 520), reals(520, 520) / 23
        model = self.model([node("MatMul", "x w")], [port("x", x.shape)], w=w)
        chip = ["--target", "mesh256", "--crossbar-size", 4]
        self.not_compiled(model, *chip, "--core-count", 2, "--crossbar-count", 1, saying="--crossbar-count 8450")
        self.matches(model, [x], [x @ w], *chip, "--core-count", 2, "--crossbar-count", 8450)

    def test_a_pipe_is_not_taken_for_an_empty_file(self):
        reader, writer = os.pipe()
        os.close(writer)
        self.addCleanup(os.close, reader)
        self.assertIn("is a pipe", self.pimcc("inspect", "/dev/stdin", status=2, stdin=reader).stderr)


class IntegerTest(ModelTest):
    searches = False  # it would take too long

    def test_an_input_must_lie_in_its_type(self):
        for dtype, value in (TensorProto.UINT8, 256), (TensorProto.INT8, -129), (TensorProto.BOOL, 2):
            model = self.model([node("Identity", "x")], [port("x", [2], dtype)])
            data = self.data([np.int64([1, value])])
            self.refused("run", model, "--data", data, saying=f"its element 1 is {value}")
            self.pimcc("compile", model, "-o", "program")
            self.refused("sim", "program", "--data", data, saying=f"its element 1 is {value}")

    def test_arithmetic_with_a_constant_that_the_chip_would_round(self):
        inputs, x = [port("x", [2], INT64)], np.int64([3, -4])
        for op in "Add", "Sub", "Mul":
            self.not_compiled(self.model([node(op, "x c", name="hash")], inputs, c=2654435761),
                              saying=["'hash'", "integer 2654435761", "2^24"])
        self.matches(self.model([node("Min", "x c")], inputs, c=2 ** 63 - 1), [x], [x])

    def test_a_whole_result_is_not_cut_to_the_integer_below(self):
        row = np.arange(1, 100)
        for count in 41, 47, 55, 61:
            x = np.tile(row, (count, 1))
            self.matches(self.model([node("ReduceMean", "x", axes=[0])], [port("x", x.shape, INT64)]), [x], [x[:1]],
                         "--rtol", 0)
        x = np.tile(row, (1, 1, 3, 1))
        model = self.model([node("Resize", "x - s", mode="linear")], [port("x", x.shape, INT64)],
                           s=np.float32([1, 1, 7, 1]))
        self.matches(model, [x], [np.tile(row, (1, 1, 21, 1))], "--rtol", 0)

    def test_an_output_that_may_differ_from_the_frameworks_gets_a_note(self):
        for dtype, value, note in [(INT64, 5001, "exact only up to 2^24"), (TensorProto.UINT8, 16, "do not wrap")]:
            model = self.model([node("Mul", "x x")], [port("x", [1], dtype)])
            self.assertIn(note, self.pimcc("run", model, "--data", self.data([np.int64([value])])).stderr)
            self.assertEqual(self.pimcc("run", model, "--data", self.data([np.int64([15])])).stderr, "")
