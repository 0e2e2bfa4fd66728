"""The presets against the published figures of docs/validation.md."""

import sys

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from harness import PIMCC, ROOT, CliTest

sys.path.append(str(ROOT / "tools"))
from validation import other_chips, princeton  # noqa: E402
from validation.comparison import Runner  # noqa: E402

FASHION = ROOT / "examples" / "fashion_cnn"
FABRICATED = "hermes64", "metis", "neurram48", "princeton16", "princeton65"


class Silicon(CliTest):
    searches = False  # it would take too long

    def assert_within(self, share, *comparisons):
        for compare in comparisons:
            for row in compare(Runner(PIMCC, self.folder)):
                self.assertAlmostEqual(row.ratio, 1, delta=share, msg=row)

    def peak(self, *chip):
        result = self.json("chip", *chip, "--peak")
        return np.array([result["peak_tops"], result["peak_tops_per_w"]])

    def test_peaks(self):
        self.assert_within(0.01, other_chips.isaac)
        self.assert_within(0.05, princeton.peak_16, other_chips.diana)
        self.assertIn("TOPS/W", self.pimcc("chip", "--peak").stdout)

    def test_princetons_first_chip_at_both_supplies_and_on_its_network(self):
        self.assert_within(0.3, princeton.parts_65, princeton.network_65)

    def test_neurram_at_every_input_width(self):
        rows = other_chips.neurram(Runner(PIMCC, self.folder))
        for figures in rows[::2], rows[1::2]:
            self.assertLess(np.mean([abs(row.ratio - 1) for row in figures]), 0.15)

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

    def array_energy(self, name, model):
        """Without the buffers around the arrays, which the peak leaves out."""
        result = self.json("run", model, "--target", name, "--timing-only", "--samples", 4,
                           "--set", "line_buffer.energy=0", "--set", "accumulator.energy=0", "--set", "scaler.energy=0")
        parts = result["energy_by_component_pj"]
        return result, {part: parts[part] for part in ("crossbar", "dac", "adc", "array_periphery")}

    def test_no_run_exceeds_the_peak(self):
        for name in "hermes64", "neurram48", "princeton16":
            model, operations = self.filling_model(name, 32)
            tops, tops_per_w = self.peak(name)
            result, parts = self.array_energy(name, model)
            self.assertLess(result["tops"], tops, name)
            self.assertLess(result["tops_per_w"], tops_per_w, name)
            self.assertAlmostEqual(operations / sum(parts.values()), tops_per_w, msg=name)

    def test_neurram_splits_its_energy_as_published(self):
        _, parts = self.array_energy("neurram48", self.filling_model("neurram48", 1)[0])
        word_lines, pulses, conversion, sampling = np.array(list(parts.values())) / sum(parts.values())
        self.assertTrue(0.33 < word_lines < 0.39 and 0.15 < pulses < 0.18 and 0.46 < conversion + sampling < 0.5, parts)

    def test_a_network_runs_on_each(self):
        for name in FABRICATED:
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

    def test_the_best_chip_for_an_area_lies_inside_the_grid(self):
        axes = {"local_memory.width": [16, 256, 1024], "network.bus_width": [2, 32, 512], "adc.cycles": [20, 2.5, 0.5]}
        varied = [word for key, values in axes.items() for word in ("--vary", f"{key}={','.join(map(str, values))}")]
        rows = self.json("sweep", FASHION / "model.onnx", *varied, "--effort", 0, "-o", "results")["rows"]
        best = min((row for row in rows if row["area_mm2"] <= 300), key=lambda row: row["latency_ns"])
        self.assertEqual([float(best[key]) for key in axes], [256, 32, 2.5])
