"""Differences that rounding explains are told apart from faults."""

import numpy as np
from harness import ROOT
from onnx import TensorProto
from onnx_models import ModelTest, node, port, reals

EXPLAINED = "rounding alone explains"
CASES = ROOT / "tests/data/rounding"


class Rounding(ModelTest):
    searches = False  # it would take too long

    def test_sums_that_cancel(self):
        half = reals(150, 40) * 1e5
        weights = np.concatenate([half, -half]) + reals(300, 40)
        model = self.model([node("Concat", "x x", "twice", axis=1), node("MatMul", "twice w")], [port("x", [8, 150])],
                           w=weights)
        result = self.json("run", model, "--find-wrong-layer")
        self.assertEqual((result["match"], len(result["rounding_differences"])), (True, 1))
        self.pimcc("run", model, "--atol", 0, status=1)
        self.pimcc("sweep", model, "--check", "-o", "out")

        x = reals(8, 150)
        exact = (np.tile(x, 2).astype("f8") @ weights).astype("f4")
        self.assertIn(EXPLAINED, self.pimcc("run", model, "--data", self.data([x], [exact]), status=1).stderr)
        exact[3, 4] += 100
        self.assertNotIn(EXPLAINED, self.pimcc("run", model, "--data", self.data([x], [exact]), status=1).stderr)

    def test_codes_that_all_fall_one_way_are_a_fault(self):
        model = self.model([node("Mul", "x s", "m"), node("Round", "m")], [port("x", [4000])], s=np.float32(0.5))
        x = np.full(4000, 21, "f4")
        alternating = np.tile(np.float32([10, 10, 11, 10]), 1000)
        for expected, explained in (alternating, True), (np.full(4000, 9, "f4"), False):
            message = self.pimcc("run", model, "--data", self.data([x], [expected]), status=1).stderr
            self.assertEqual(EXPLAINED in message, explained, message)

    def test_a_code_that_falls_the_other_way(self):
        scale = np.float32(0.1)
        model = self.model([node("QuantizeLinear", "x s z", "q"), node("DequantizeLinear", "q s z")], [port("x", [50])],
                           s=scale, z=np.uint8(0))
        x = np.arange(50, dtype="f4") * scale
        x[7] = 7.5 * scale
        for wrong, step, explained in (7, 1, True), (20, 3, False):
            codes = np.round(x / scale)
            codes[wrong] += step if codes[wrong] == wrong else -step
            message = self.pimcc("run", model, "--data", self.data([x], [codes * scale]), status=1).stderr
            self.assertEqual(EXPLAINED in message, explained, message)

    def test_an_interpolated_code_that_falls_short(self):
        case = CASES / "int8_resize"
        self.assertIn(EXPLAINED, self.pimcc("run", case / "model.onnx", "--data", case, status=1).stderr)
        x, right = np.load(case / "input_0.npy"), np.load(case / "output_0.npy")
        # Its codes are negative, so falling short raises one by 0.03, and only where it is whole.
        for place, error in ((0, 0, 1, 13), 0.03), ((0, 0, 1, 13), -0.06), (0, 0.03), (right > 0.5, 0.03):
            wrong = right.copy()
            wrong[place] += error
            message = self.pimcc("run", case / "model.onnx", "--data", self.data([x], [wrong]), status=1).stderr
            self.assertNotIn(EXPLAINED, message)

    def test_a_scale_that_is_not_finite_is_refused(self):
        self.refused("run", CASES / "quantize_nan/model.onnx", saying="(QuantizeLinear): its scale is infinite")
        model = self.model([node("DequantizeLinear", "x s")], [port("x", [4], TensorProto.INT8)], s=np.float32("nan"))
        self.refused("run", model, saying="its scale is NaN")

    def test_the_search_for_a_wrong_layer_passes_a_code_that_is_nan(self):
        nodes = [node("Sqrt", "x", "root"), node("QuantizeLinear", "root s", "q"), node("DequantizeLinear", "q s")]
        model = self.model(nodes, [port("x", [2])], s=np.float32(0.5))
        data = self.data([np.float32([-1, 4])], [np.float32([7, 2])])
        done = self.pimcc("run", model, "--data", data, "--find-wrong-layer", status=1)
        self.assertIn("layer", done.stdout)
