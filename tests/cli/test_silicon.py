"""The presets against the published figures of docs/validation.md."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from harness import ROOT, CliTest

FASHION = ROOT / "examples" / "fashion_cnn"
# TOPS and TOPS/W for inputs of 1 to 8 bits.
NEURRAM = [(2.122, 43.08), (1.793, 40.33), (1.165, 23.09), (0.744, 15.95), (0.525, 11.03), (0.418, 8.26), (0.344, 7.75),
           (0.264, 6.44)]


class Silicon(CliTest):
    searches = False  # it would take too long

    def peak(self, *chip):
        result = self.json("chip", *chip, "--peak")
        return np.array([result["peak_tops"], result["peak_tops_per_w"]])

    def test_peaks(self):
        np.testing.assert_allclose(self.peak("hermes64"), [63.1, 9.76], rtol=0.1)
        np.testing.assert_allclose(self.peak("princeton16"), [3, 30], rtol=0.1)
        self.assertAlmostEqual(self.json("chip", "hermes64", "--peak")["area_mm2"], 144)
        self.assertIn("TOPS/W", self.pimcc("chip", "--peak").stdout)

    def test_isaac(self):
        units_w = 168 * 12 * 24.08e-3
        np.testing.assert_allclose(self.peak("isaac"), [41.3, 41.3 / units_w], rtol=0.01)
        np.testing.assert_allclose(self.json("chip", "isaac", "--peak")["area_mm2"], 85.4, rtol=0.01)

    def test_neurram_at_every_input_width(self):
        ours = np.array([self.peak("neurram48", "--set", f"precision.activation={bits}") for bits in range(1, 9)])
        np.testing.assert_array_less(np.abs(ours / NEURRAM - 1).mean(axis=0), 0.15)

    def filling_model(self, name, vectors):
        """A product that fills every crossbar of the chip, and its operations."""
        chip = self.json("chip", name)
        rows = chip["crossbar"]["rows"]
        columns = self.json("chip", name, "--peak")["weights"] // rows
        weights = np.random.default_rng(1).standard_normal((rows, columns), np.float32)
        graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "full",
                                  [helper.make_tensor_value_info("x", TensorProto.FLOAT, [vectors, rows])],
                                  [helper.make_tensor_value_info("y", TensorProto.FLOAT, [vectors, columns])],
                                  [numpy_helper.from_array(weights, "w")])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
        return self.write("full.onnx", model.SerializeToString()), 2 * vectors * rows * columns

    def test_no_run_exceeds_the_peak(self):
        for name in "hermes64", "neurram48", "princeton16":
            model, operations = self.filling_model(name, 32)
            tops, tops_per_w = self.peak(name)
            result = self.json("run", model, "--target", name, "--timing-only", "--samples", 4)
            self.assertLess(result["tops"], tops, name)
            self.assertLess(result["tops_per_w"], tops_per_w, name)
            parts = result["energy_by_component_pj"]
            arrays = sum(parts[part] for part in ("crossbar", "dac", "adc", "array_periphery"))
            self.assertAlmostEqual(operations / arrays, tops_per_w, msg=name)

    def test_a_network_runs_on_each(self):
        for name in "hermes64", "neurram48", "princeton16":
            result = self.json("run", FASHION / "model.onnx", "--data", FASHION, "--target", name)
            self.assertTrue(result["match"], name)

    def test_static_energy_is_the_smaller_part_and_is_split(self):
        result = self.json("run", FASHION / "model.onnx", "--timing-only", "--samples", 1)
        static = result["energy_by_component_pj"]["static"]
        self.assertLess(static, result["energy_pj"] / 2)
        self.assertAlmostEqual(sum(result["static_by_component_pj"].values()) / static, 1)
        self.assertAlmostEqual(sum(result["area_by_component_mm2"].values()), self.json("chip", "--peak")["area_mm2"])

    def test_arrays_that_pimsim_cannot_describe_get_a_warning(self):
        self.assertIn("dac.pulse_width", self.pimcc("chip", "hermes64", "--format", "pimsim").stderr)
        self.assertNotIn("no place", self.pimcc("chip", "mesh64", "--format", "pimsim").stderr)
