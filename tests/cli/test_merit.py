"""The figures that papers compare, and what narrow widths save."""

import csv
import json

from harness import DATA, ROOT
from onnx_models import ModelTest, node, port, reals

FASHION = ROOT / "examples" / "fashion_cnn"
KEYS = ["macs", "tops", "power_w", "tops_per_w", "area_mm2", "tops_per_mm2", "cell_occupancy"]


class ProductTest(ModelTest):
    def product(self, rows, columns):
        return self.model([node("MatMul", "x w")], inputs=[port("x", [1, rows])], w=reals(rows, columns))


class MeritTest(ProductTest):
    def check_figures(self, result, sample_ns):
        tops = 2 * result["macs"] / (sample_ns * 1e-9) / 1e12
        watts = result["energy_pj"] * 1e-12 / (sample_ns * 1e-9)
        expected = {"tops": tops, "power_w": watts, "tops_per_w": tops / watts,
                    "tops_per_mm2": tops / result["area_mm2"]}
        for key, value in expected.items():
            self.assertAlmostEqual(result[key] / value, 1, msg=key)

    def test_a_run_counts_the_models_work_and_the_program_keeps_it(self):
        result = self.json("run", FASHION / "model.onnx", "--data", FASHION, "-o", "program")
        self.assertEqual(result["macs"], self.json("inspect", FASHION / "model.onnx")["macs"])
        self.check_figures(result, result["latency_ns"])
        alone = self.json("sim", "program")
        self.assertEqual([alone[key] for key in KEYS], [result[key] for key in KEYS])
        streamed = self.json("sim", "program", "--samples", 4)
        self.check_figures(streamed, streamed["interval_ns"])
        text = self.pimcc("sim", "program", "--data", FASHION).stdout
        for part in f"{result['macs']:,} MACs", "TOPS/W", "TOPS/mm2", "filled", "float32":
            self.assertIn(part, text)

    def test_ir_text_keeps_the_count(self):
        for level in "graph", "spatial", "core":
            self.pimcc("compile", self.product(64, 32), "--stop-after", level, "-o", level + ".ir")
            self.assertEqual(self.json("run", level + ".ir")["macs"], 64 * 32)

    def test_the_share_of_cells(self):
        for settings, share in [([], 1 / 8), (["crossbar.cell_bits=3"], 3 / 8), (["device.differential=true"], 1 / 4)]:
            result = self.json("run", self.product(64, 32), "--target", "mesh64", "--core-count", 1,
                               "--crossbar-count", 1, *(f"--set={setting}" for setting in settings))
            self.assertEqual(result["cell_occupancy"], share, settings)

    def test_a_program_without_a_count_has_no_figure_that_needs_it(self):
        result = self.json("sim", DATA / "released" / "0.1.0" / "program")
        self.assertEqual([key for key in KEYS if key in result], ["power_w", "area_mm2", "cell_occupancy"])
        self.write("foreign.json", {"config": {"core_cnt": 1}, "core0": [{"op": "lldi", "rd": 0, "imm": 0, "len": 8}]})
        self.assertEqual([key for key in KEYS if key in self.json("sim", "foreign.json")], ["power_w", "area_mm2"])

    def test_a_negative_count_is_refused(self):
        self.pimcc("compile", self.product(4, 4), "-o", "program")
        manifest = json.loads((self.folder / "program" / "config.json").read_text())
        self.write("program/config.json", {**manifest, "macs": -1})
        self.refused("sim", "program", saying="'macs' is -1")

    def test_a_sweep_has_the_figures_of_a_run(self):
        model = self.product(64, 32)
        for samples in 1, 4:
            self.pimcc("sweep", model, "--vary", "core-count=2", "--samples", samples, "-o", samples)
            row, = csv.DictReader((self.folder / str(samples) / "results.csv").read_text().splitlines())
            result = self.json("run", model, "--core-count", 2, "--samples", samples)
            self.assertEqual([float(row[key]) for key in KEYS], [result[key] for key in KEYS])


class NarrowWidthsTest(ProductTest):
    def traffic(self, sum_bits, *options):
        """Each core has half of the rows. It loads its own inputs or is sent them; one sends 64 sums to the other."""
        result = self.json("run", self.product(256, 64), "--target", "mesh64", "--core-count", 2, "--crossbar-count", 1,
                           "--set", "precision.activation=2", "--set", f"precision.partial_sum={sum_bits}", *options)
        self.assertTrue(result["match"])
        return [result["traffic"][key] for key in ("load_bytes", "store_bytes", "message_bytes")]

    def test_floats_codes_and_sums_each_travel_at_their_width(self):
        for sum_bits, sum_bytes in (6, 48), (8, 64), (16, 128):
            self.assertEqual(self.traffic(sum_bits), [256 * 2, 64 * 2, sum_bytes + 128 // 4])

    def test_without_number_formats_inputs_and_outputs_are_narrow_too(self):
        for sum_bits, sum_bytes in (6, 48), (8, 64), (16, 128):
            self.assertEqual(self.traffic(sum_bits, "--set", "rules.number_formats=false"),
                             [256 // 4, 64 // 4, sum_bytes + 128 // 4])

    def test_the_rule_saves_traffic_time_and_energy(self):
        # With number formats, the model's inputs and outputs are floats.
        for formats, saved in ("true", []), ("false", ["load_bytes", "store_bytes"]):
            packed = self.json("run", FASHION / "model.onnx", "--data", FASHION, "--set", "precision.activation=4",
                               "--set", f"rules.number_formats={formats}", "-o", "program")
            whole = self.json("sim", "program", "--set", "rules.packed_elements=false")
            self.assertTrue(packed["match"])
            for key in "latency_ns", "energy_pj":
                self.assertLess(packed[key], whole[key], key)
            for key in "message_bytes", "local_bytes", *saved:
                self.assertLess(packed["traffic"][key], whole["traffic"][key], key)
