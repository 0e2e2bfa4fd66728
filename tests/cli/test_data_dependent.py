"""Operators whose work depends on run-time values: nothing is frozen, and the user hears what it costs."""

import numpy as np
from harness import DATA
from onnx import TensorProto
from onnx_models import INT64, ModelTest, graph, node, port, reals

CASES = DATA / "cases"
X = reals(2, 3)


class DataDependent(ModelTest):
    searches = False  # it would take too long

    def simulates(self, inputs, outputs):
        done = self.pimcc("sim", "p", "--data", self.data(inputs, outputs))
        self.assertIn("match the expected outputs", done.stdout)

    def test_the_cases_compile_without_their_data(self):
        for name, note in [("scatter_position", ""), ("roi_align", ""), ("if_on_data", "both branches are computed"),
                           ("conv_correlation", "uses no crossbar"), ("conv_modulated", "uses no crossbar")]:
            self.assertIn(note, self.pimcc("compile", CASES / name / "model.onnx", "-o", "p").stderr)
            self.assertIn("match the expected outputs", self.pimcc("sim", "p", "--data", CASES / name).stdout)

    def test_a_scatter_follows_its_index_and_reports_one_out_of_range(self):
        for op, shape in ("ScatterND", [1, 1]), ("ScatterElements", [1, 3]):
            model = self.model([node(op, "x i u", name="write")], [port("x", [2, 3]), port("i", shape, INT64)],
                               u=np.float32([[7, 8, 9]]))
            self.pimcc("compile", model, "-o", "p")
            for index in 0, 1, -1:
                expected = X.copy()
                expected[index] = 7, 8, 9
                self.simulates([X, np.full(shape, index)], [expected])
            for index in 2, -3:
                self.refused("sim", "p", "--data", self.data([X, np.full(shape, index)]), saying="write")

    def branching(self, then, otherwise):
        branches = dict(then_branch=graph([then], outputs="z"), else_branch=graph([otherwise], outputs="z"))
        return self.model([node("If", "c", **branches)], [port("x", [2, 3]), port("c", [], TensorProto.BOOL)])

    def test_a_nan_in_the_other_branch_stays_there(self):
        self.pimcc("compile", self.branching(node("Log", "x", "z"), node("Neg", "x", "z")), "-o", "p")
        self.simulates([abs(X), np.array(True)], [np.log(abs(X))])
        mixed = np.float32([[-1, 0, 2], [3, -4, 0]])
        self.simulates([mixed, np.array(False)], [-mixed])

    def test_branches_that_cannot_be_joined_need_their_condition(self):
        for other, saying in (node("Transpose", "x", "z"), "different shapes"), (node("Det", "x", "z"), "a branch"):
            model = self.branching(node("Neg", "x", "z"), other)
            self.not_compiled(model, saying=[saying, "--constant c=NUMBER"])
            self.matches(model, [X, np.array(True)], [-X])

    def test_a_kernel_among_the_inputs_of_a_model_with_weights_stays_an_input(self):
        nodes = [node("Conv", "x w", "t"), node("Conv", "t k")]
        model = self.model(nodes, [port("x", [1, 2, 4]), port("k", [1, 2, 1])], w=np.eye(2, dtype="f4")[:, :, None])
        self.assertIn("--weights k", self.pimcc("compile", model, "-o", "p").stderr)
        x = reals(1, 2, 4)
        self.simulates([x, np.float32([[[2], [3]]])], [2 * x[:, :1] + 3 * x[:, 1:]])

    def test_an_index_outside_its_pools_window_is_reported(self):
        window = dict(kernel_shape=[2], strides=[2])
        nodes = [node("MaxPool", "x", "t i", **window), node("Sub", "last i", "j"),
                 node("MaxUnpool", "t j", name="unpool", **window)]
        self.pimcc("compile", self.model(nodes, [port("x", [1, 1, 4])], last=3), "-o", "p")
        self.refused("sim", "p", "--data", self.data([reals(1, 1, 4)]), saying="unpool")

    def test_columns_add_up_to_an_image_of_any_rank(self):
        for image, block in ([9], [3]), ([5, 4, 6], [2, 1, 3]):
            rank = len(image)
            windows = [(extent + 1 - 2 * (taps - 1) - 1) // 2 + 1 for extent, taps in zip(image, block)]
            columns = reals(2, 3, *block, *windows)
            padded = np.zeros([2, 3, *np.add(image, 1)], "f4")
            for tap in np.ndindex(*block):
                places = [slice(2 * at, 2 * (at + count) - 1, 2) for at, count in zip(tap, windows)]
                padded[(..., *places)] += columns[(slice(None), slice(None), *tap)]
            x = columns.reshape(2, -1, np.prod(windows))
            spread = node("Col2Im", "x image block", strides=[2] * rank, dilations=[2] * rank,
                          pads=[1] * rank + [0] * rank)
            model = self.model([spread], [port("x", x.shape)], opset=18, image=image, block=block)
            self.matches(model, [x], [padded[(..., *[slice(1, None)] * rank)]])

    def test_top_k_does_not_take_a_pass_for_each_result(self):
        def latency(count):
            model = self.model([node("TopK", "x k", "y i")], [port("x", [2048])], "y i", k=[count])
            return self.json("run", model, "--timing-only")["latency_ns"]
        self.assertLess(latency(128), 128 * latency(1) / 4)

    def test_the_prediction_holds_for_many_small_loads(self):
        nodes = [node("Tanh", "g", "t"), node("GridSample", "x t")]
        model = self.model(nodes, [port("x", [1, 3, 24, 24]), port("g", [1, 40, 40, 2])])
        for options in [], ["--timing-rules", "pimsim"], ["--set", "core.rob_size=1"], ["--core-count", 1]:
            result = self.json("run", model, "--timing-only", *options)
            self.assertAlmostEqual(result["predicted_latency_ns"] / result["latency_ns"], 1, delta=0.25)

    def test_matrices_that_an_id_picks_are_noted(self):
        nodes = [node("Gather", "stack ids", "picked"), node("MatMul", "x picked")]
        model = self.model(nodes, [port("x", [2, 1, 3]), port("ids", [2], INT64)], stack=reals(5, 3, 4))
        self.assertRegex(self.pimcc("inspect", model).stderr, "60 weights.*use no crossbar")
        self.assertNotIn("crossbar", self.pimcc("inspect", CASES / "gathered_experts/model.onnx").stderr)
        self.assertNotIn("crossbar", self.pimcc("inspect", CASES / "embedding/model.onnx").stderr)
