"""Models larger than the chip: rewritten crossbars, and several chips."""
import json
import subprocess
import sys

import numpy as np
from harness import DATA, ROOT
from onnx_models import ModelTest, node, port, reals

FASHION = ROOT / "examples" / "fashion_cnn"
MODEL = FASHION / "model.onnx"
MESH = ["--target", "mesh256"]  # a weight takes one cell
TINY = [*MESH, "--core-count", 2, "--crossbar-count", 2]
REWRITABLE = ["--set", "crossbar.rewritable=true", "--set", "crossbar.write_time=2ns"]


class RewritingTest(ModelTest):
    searches = False  # it would take too long

    def run_fashion(self, *options):
        result = self.json("run", MODEL, "--data", FASHION, "-o", "program", *options)
        self.assertTrue(result["match"])
        return result

    def second_opinion(self, *options, data=FASHION):
        script = ROOT / "tests" / "cli" / "run_program.py"
        done = subprocess.run([sys.executable, script, self.folder / "program", data, *options], capture_output=True,
                              text=True)
        self.assertTrue(done.stdout.startswith("match"), done.stdout + done.stderr)

    def test_an_interpreter_written_from_the_manual_agrees(self):
        for options in (["--core-count", 1, "--crossbar-count", 1, *REWRITABLE], [*TINY, "--chips", "auto"],
                        [*TINY, "--chips", 2, *REWRITABLE, "--set", "precision.weight=12"],
                        ["--core-count", 8, "--objective", "throughput"]):
            with self.subTest(options):
                self.run_fashion(*options)
                self.second_opinion()

    def test_a_model_that_fits_uses_nothing_new(self):
        result = self.run_fashion("--core-count", 8, "--timing-rules", "pimsim", *REWRITABLE)
        self.assertEqual((result["cell_writes"], result["lifetime_runs"], result["chips"]), (0, None, 1))
        self.second_opinion("--base-isa")

    def test_a_layer_that_exceeds_the_chip_writes_each_weight_once_and_pays_for_it(self):
        model = self.model([node("MatMul", "x w")], [port("x", [3, 500])], w=reals(500, 300) / 20)
        result = self.json("run", model, *MESH, "--core-count", 1, "--crossbar-count", 1, *REWRITABLE,
                           "--set", "crossbar.write_energy=2pJ", "--set", "crossbar.endurance=1200")
        self.assertTrue(result["match"])
        self.assertEqual(result["cell_writes"], 500 * 300)
        self.assertEqual(result["lifetime_runs"], 1200 // 12)
        self.assertEqual(result["energy_by_component_pj"]["crossbar_write"], 2 * 500 * 300)
        self.assertEqual(result["traffic"]["load_bytes"], 500 * 300 + 3 * 500 * 2)  # the inputs are floats
        self.assertTrue(0 < result["critical_by_cause_ns"]["crossbar_write"] <= 3 * 500 * 2)

    def test_a_run_leaves_the_crossbars_ready_for_the_next(self):
        self.assertTrue(self.json("run", MODEL, *TINY, *REWRITABLE, "--samples", 3)["match"])

    def test_recurrent_layers_take_turns(self):
        case = DATA / "cases" / "lstm"
        result = self.json("run", case / "model.onnx", "--data", case, "--core-count", 1, "--crossbar-count", 1,
                           "--crossbar-size", 8, *REWRITABLE)
        self.assertTrue(result["match"])

    def test_one_write_serves_a_batch_and_a_sweep_varies_it(self):
        rows = self.json("sweep", MODEL, *TINY, *REWRITABLE, "--vary", "batch=1,8", "--vary", "chips=1,auto", "--check",
                         "--samples", 1, "-o", "sweep")["rows"]
        self.assertEqual([(row["status"], row["chips"]) for row in rows], [("ok", 1), ("ok", 4)] * 2)
        self.assertEqual(rows[2]["macs"], 8 * rows[0]["macs"])
        self.assertLessEqual(rows[2]["cell_writes"], 2 * rows[0]["cell_writes"])
        self.assertAlmostEqual(rows[1]["area_mm2"], 4 * rows[0]["area_mm2"])

    def test_a_batch_that_cannot_apply_is_refused(self):
        self.refused("run", self.model([node("Relu", "x")]), "--batch", 4, saying=["--batch 4", "--shape"])
        self.refused("run", MODEL, "--batch", 4, "--data", FASHION, saying=["--batch 4", "'image'"])

    def test_fetching_ahead_and_sharing_phases_pay(self):
        chip = [*MESH, "--core-count", 4, "--crossbar-count", 2, *REWRITABLE, "--set", "global_memory.width=8"]
        plain = self.run_fashion(*chip, "--disable", "prefetch,shared-phases")
        self.assertLess(self.run_fashion(*chip)["latency_ns"], 0.9 * plain["latency_ns"])

    def test_each_write_programs_the_cells_anew(self):
        model = self.model([node("MatMul", "x w", "h"), node("MatMul", "h v", "g"), node("MatMul", "x2 w", "z"),
                            node("Mul", "g zero", "none"), node("Add", "x none", "x2")], [port("x", [1, 64])], "h z",
                           w=reals(64, 64), v=reals(64, 64).T.copy(), zero=np.full(64, 1e-30, "f4"))

        def twice(crossbars):
            self.pimcc("run", model, "--core-count", 1, "--crossbar-count", crossbars, *REWRITABLE, "--numerics",
                       "device", "--set", "device.programming_noise=0.05", "--disable", "replication", "--output-dir",
                       "out", status=[0, 1])
            return [np.load(self.folder / "out" / f"output_{i}.npy") for i in range(2)]

        self.assertTrue(np.array_equal(*twice(2)))
        self.assertFalse(np.array_equal(*twice(1)))

    def test_inspect_and_the_refusal_give_both_remedies(self):
        remedies = ["--chips 4", "--set crossbar.rewritable=true"]
        self.refused("run", MODEL, *TINY, saying=remedies)
        for remedy in remedies:
            self.assertIn(remedy, self.pimcc("inspect", MODEL, *TINY).stdout)
            self.run_fashion(*TINY, *remedy.split())

    def test_links_show_in_every_account(self):
        result = self.run_fashion(*TINY, "--chips", "auto", "--set", "link.bandwidth=100MB/s")
        self.assertGreater(result["traffic"]["link_bytes"], 0)
        self.assertGreater(result["energy_by_component_pj"]["chip_link"], 8 * 6.6 * result["traffic"]["link_bytes"])
        self.assertGreater(result["critical_by_cause_ns"]["chip_link"], 0)
        self.assertTrue(result["busiest_links"][0]["between_chips"])
        bounds = json.loads((self.folder / "program" / "compile.json").read_text())["program_loads"]
        self.assertAlmostEqual({term["name"]: term["ns"] for term in bounds}["links between chips"],
                               result["busiest_links"][0]["busy_ns"], delta=1)
        self.assertEqual(self.json("sim", "program")["latency_ns"], result["latency_ns"])

    def test_a_model_is_cut_where_little_data_crosses(self):
        widths = [128, 128, 4, 128, 128, 128, 128]
        nodes = [node("MatMul", f"{'x' if i == 0 else f'h{i}'} w{i}", f"h{i + 1}") for i in range(6)]
        weights = {f"w{i}": np.roll(reals(*widths[i:i + 2]), i) / 10 for i in range(6)}
        model = self.model(nodes, [port("x", [50, 128])], "h6", **weights)
        result = self.json("run", model, *MESH, "--core-count", 4, "--crossbar-count", 1, "--chips", 2, "--disable",
                           "replication,packing")
        self.assertEqual((result["match"], result["traffic"]["link_bytes"]), (True, 50 * 4))

    def test_a_program_that_writes_needs_a_chip_that_can(self):
        self.run_fashion(*TINY, *REWRITABLE)
        self.refused("sim", "program", "--set", "crossbar.rewritable=false", saying="crossbar.rewritable=true")
        self.refused("run", MODEL, "--chips", "some", saying="'chips' must be auto or")
