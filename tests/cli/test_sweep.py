"""pimcc sweep."""

import csv
import signal
import subprocess
import time

import numpy as np

from harness import PIMCC, ROOT, CliTest, without_search
from small_models import save_dense

GRID = ["--target", "mesh64", "--vary", "core-count=1,2,4", "--vary", "adc.bits=6..8:2", "--vary", "scheduler=peft,dcp"]


class Sweep(CliTest):
    searches = False  # it would take too long

    def setUp(self):
        super().setUp()
        self.weights = save_dense(self.folder / "dense.onnx")

    def table(self, folder):
        with open(self.folder / folder / "results.csv", newline="") as file:
            return list(csv.DictReader(file))

    def test_a_row_equals_compile_and_sim(self):
        self.pimcc("sweep", "dense.onnx", *GRID, "--check", "-o", "out")
        rows = self.table("out")
        self.assertEqual(len(rows), 12)
        row = rows[5]
        self.assertEqual([row[key] for key in ("core-count", "adc.bits", "scheduler", "match", "timing_rules")],
                         ["2", "6", "dcp", "true", "strict"])
        self.assertEqual("pimcc " + row["version"], self.pimcc("--version").stdout.strip())
        compiled = self.json("compile", "dense.onnx", "-o", "p", "--target", "mesh64", "--core-count", 2, "--set",
                             "adc.bits=6", "--scheduler", "dcp")
        expected = {**compiled, **self.json("sim", "p"),
                    "interval_ns": self.json("sim", "p", "--samples", 4)["interval_ns"]}
        for key in ("cores_used crossbars_used instructions peak_local_bytes predicted_latency_ns latency_ns energy_pj "
                    "interval_ns").split():
            self.assertEqual(float(row[key]), expected[key], key)

    def test_the_pareto_front_is_exactly_the_undominated_rows(self):
        rows = self.json("sweep", "dense.onnx", *GRID, "-o", "out")["rows"]
        costs = np.array([[row["latency_ns"], row["energy_pj"], row["area_mm2"]] for row in rows])
        front = [not any((other <= own).all() and (other < own).any() for other in costs) for own in costs]
        self.assertEqual([row["pareto"] for row in rows], front)
        self.assertEqual(set(front), {True, False})

    def test_a_point_that_does_not_fit_is_a_row_with_the_reason(self):
        self.pimcc("sweep", "dense.onnx", "--core-count", 1, "--vary", "crossbar-count=1,2", "--vary",
                   "crossbar.columns=2,128", "--vary", "crossbar.cell_bits=2,8", "-o", "out")
        rows = self.table("out")
        self.assertIn("holds no 8-bit weight", rows[0]["reason"])
        self.assertIn("does not fit", rows[3]["reason"])
        self.assertEqual([rows[3]["status"], rows[3]["latency_ns"], rows[7]["status"]], ["refused", "", "ok"])

    def test_killed_and_resumed_or_sharded_it_gives_the_same_rows(self):
        grid = ["dense.onnx", "--target", "mesh64", "--vary", "core-count=1..6", "--vary", "adc.count=1..6"]
        self.pimcc("sweep", *grid, "-o", "whole")
        whole = self.table("whole")

        process = subprocess.Popen([PIMCC, *without_search(["sweep", *grid, "-o", "killed"])], cwd=self.folder,
                                   stdout=subprocess.DEVNULL)
        while process.poll() is None and len(list(self.folder.glob("killed/rows/*.json"))) < 5:
            time.sleep(0.001)
        process.kill()
        process.wait()
        done = list(self.folder.glob("killed/rows/*.json"))
        done[0].write_text("")  # as a power cut might leave it
        resumed = self.json("sweep", *grid, "-o", "killed", "--memory", "1MiB")
        self.assertEqual((resumed["reused"], resumed["measured"]), (len(done) - 1, 37 - len(done)))
        self.assertEqual(self.table("killed"), whole)

        for shard in 1, 2, 3:
            self.assertEqual(self.json("sweep", *grid, "--shard", f"{shard}/3", "-o", f"part{shard}")["measured"], 12)
            self.pimcc("sweep", *grid, "--shard", f"{shard - 1}/3", "-o", "shared")
        self.assertIn("some points are missing", self.pimcc("sweep", "--merge", "part1", "part2", "-o", "all").stderr)
        self.pimcc("sweep", "--merge", "part1", "part2", "part3", "-o", "all")
        self.assertEqual(self.table("all"), whole)
        self.assertEqual(self.table("shared"), whole)

    def test_a_changed_model_is_noticed(self):
        self.pimcc("sweep", "dense.onnx", "--core-count", 2, "-o", "old")
        self.pimcc("sweep", "dense.onnx", "--core-count", 2, "-o", "out")
        save_dense(self.folder / "dense.onnx", seed=1)
        message = self.pimcc("sweep", "dense.onnx", "--core-count", 2, "-o", "out").stderr
        self.assertIn("has changed", message)
        self.assertNotIn("done already", message)
        self.refused("sweep", "--merge", "old", "out", "-o", "all", saying="not shards of one sweep")

    def test_mistakes_are_refused_before_any_point_runs(self):
        for vary, saying in [("core-cuont=1,2", "did you mean 'core-count'"), ("adc.bits=", "empty"),
                             ("adc.bits=8..4", "is empty"), ("adc.bits=4,0", "'adc.bits' is 0"),
                             ("adc.bits=4,4", "same value twice"), ("scheduler=peft,heft", "peft, dcp"),
                             ("target=mesh64,gone.json", "gone.json"), ("device.seed=0..999999", "split the sweep")]:
            self.refused("sweep", "dense.onnx", "--vary", vary, "-o", "out", saying=saying)
        self.refused("sweep", "dense.onnx", "--vary", "core-count=1", "--vary", "core.count=2", "-o", "out",
                     saying="varied twice")
        self.refused("sweep", "dense.onnx", "--shard", "4/3", "-o", "out", saying="from 0 to 3")
        self.refused("sweep", "dense.onnx", "gone.onnx", "-o", "out", saying="gone.onnx")
        self.refused("sweep", "dense.onnx", "--dump-ir", "ir", "-o", "out", saying="concern one compilation")
        self.refused("sweep", "dense.onnx", saying="needs -o DIR")
        self.refused("sweep", "-o", "out", saying="at least one model")
        self.refused("sweep", "--merge", ".", "-o", "out", saying="holds no sweep")
        self.assertFalse((self.folder / "out").exists())

    def test_other_files_are_never_replaced(self):
        self.write("mine/results.csv", "a,b")
        self.refused("sweep", "dense.onnx", "-o", "mine", saying="was not written by pimcc")
        self.write("newer/plan.json", {"sweep_format_version": 2})
        self.refused("sweep", "dense.onnx", "-o", "newer", saying="use a newer pimcc")

    def test_another_sweep_keeps_the_earlier_results(self):
        def sweep(values):
            return self.pimcc("sweep", "dense.onnx", "--vary", f"core-count={values}", "-o", "out").stderr
        sweep("1,2")
        self.assertNotIn("kept", sweep("1,2,3"))
        first = self.table("out")
        message = sweep("3,4")
        kept, = (self.folder / "out").glob("earlier_*")
        self.assertIn(f"2 of its rows are not this one's; its results are kept in 'out/{kept.name}'", message)
        self.assertEqual(self.table(kept), first)
        self.assertEqual([row["core-count"] for row in self.table("out")], ["3", "4"])
        self.assertIn("are kept in", self.pimcc("sweep", "--merge", kept, "-o", "out").stderr)
        self.assertEqual(self.table("out"), first)

    def test_a_running_sweep_admits_only_its_shards(self):
        grid = ["sweep", "dense.onnx", "--core-count", "2", "--vary", "device.seed=1..2000", "-o", "out"]
        process = subprocess.Popen([PIMCC, *without_search([*grid, "--threads", 1])], cwd=self.folder)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        while process.poll() is None and not (self.folder / "out/results.csv").exists():
            time.sleep(0.001)
        process.send_signal(signal.SIGSTOP)
        self.refused("sweep", "dense.onnx", "-o", "out", saying="another sweep is running")
        self.pimcc(*grid, "--shard", "2000/2000")
        self.assertEqual(self.table("out")[-1]["device.seed"], "2000")

    def test_the_version_follows_the_sources(self):
        def version():
            header = self.folder / "version.h"
            subprocess.run(["cmake", f"-DSOURCE={self.folder}/tree", "-DRELEASE=1.2.3", f"-DOUTPUT={header}", "-P",
                            ROOT / "cmake/version.cmake"], check=True)
            return header.read_text(), header.stat().st_mtime_ns
        self.write("tree/CMakeLists.txt", "")
        self.write("tree/sim/timing/units.cpp", "int a;")
        first = version()
        self.write("tree/docs/notes.md", "no source")
        self.assertEqual(version(), first)
        self.write("tree/sim/timing/units.cpp", "int b;")
        self.assertNotEqual(version()[0], first[0])

    def test_values_that_hold_commas_or_dots(self):
        self.write("a.json", {"layers": {"*": {"weight": 4}}})
        self.write("deep/sweep.json", {"vary": {"disable": ["fusion,relays", "none"], "layers": ["../a.json"],
                                                "layer": ["* weight=4,activation=4"], "adc.bits": ["4,5", 6]}})
        rows = self.json("sweep", "dense.onnx", "--core-count", 2, "--file", "deep/sweep.json", "-o", "out")["rows"]
        self.assertEqual([(row["disable"], row["adc.bits"], row["status"]) for row in rows],
                         [(names, bits, "ok") for names in ("fusion,relays", "none") for bits in "456"])
        rows = self.json("sweep", "dense.onnx", "--vary", "layers=deep/../a.json", "-o", "dots")["rows"]
        self.assertEqual([(row["layers"], row["status"]) for row in rows], [("deep/../a.json", "ok")])

    def test_a_misspelt_layer_is_refused(self):
        for options in (["--layer", "dnese", "weight=4"], ["--vary", "layer=* weight=4,dnese weight=4"],
                        ["--replicas", "dnese=2"], ["--lowering", "dnese=rows"]):
            self.refused("sweep", "dense.onnx", *options, "-o", "out", saying="'dnese'")
        self.assertFalse((self.folder / "out").exists())

    def test_a_key_without_a_cost_gives_a_warning(self):
        def warning(*arguments):
            return self.pimcc("sweep", "dense.onnx", "--core-count", 1, *arguments, "-o", "out").stderr
        self.assertNotIn("not modelled", warning("--vary", "adc.bits=4,8"))
        self.assertIn("'core.rob_size' is not modelled", warning("--vary", "core.rob_size=1,8"))
        self.pimcc("chip", "--format", "pimsim", "--core-count", 1, "-o", "chip.json")
        self.assertIn("scaling.enabled=true", warning("--target", "chip.json", "--vary", "adc.bits=4,8"))

    def test_a_sweep_file_is_relative_to_its_folder(self):
        self.write("deep/chip.json", {"preset": "mesh64", "core": {"count": 2}})
        self.write("deep/sweep.json",
                   '\ufeff// mine\r\n{"models": ["../dense.onnx"], "target": "chip.json", "check": true,'
                   '"set": {"adc.count": 4}, "vary": {"crossbar-size": [64, "128x32"], "adc.bits": "7..8"}}')
        rows = self.json("sweep", "--file", "deep/sweep.json", "-o", "out")["rows"]
        self.assertEqual([(row["crossbar-size"], row["adc.bits"], row["match"]) for row in rows],
                         [(size, bits, True) for size in ("64", "128x32") for bits in "78"])
        self.write("bad.json", {"vray": {}})
        self.refused("sweep", "--file", "bad.json", saying=["bad.json", "did you mean 'vary'"])

    def test_the_example_files_run(self):
        for file in sorted((ROOT / "examples" / "sweeps").glob("*.json")):
            rows = self.json("sweep", "dense.onnx", "--file", file, "--shard", "1/1000", "-o", file.stem)["rows"]
            self.assertEqual(rows[0]["status"], "ok", file.name)

    def test_a_failed_check_is_status_1(self):
        result = self.json("sweep", "dense.onnx", "--core-count", 2, "--check", "--rtol", 0, "--atol", 0, "-o", "out",
                           status=1)
        self.assertEqual(result["rows"][0]["status"], "mismatch")

    def test_accuracy_is_a_column(self):
        images = np.random.default_rng(1).normal(size=(50, 200)).astype("f4")
        np.save(self.folder / "x.npy", images)
        np.save(self.folder / "y.npy", (images @ self.weights).argmax(1))
        self.pimcc("sweep", "dense.onnx", "--core-count", 2, "--vary", "adc.bits=1,16", "--images", "x.npy", "--labels",
                   "y.npy", "-o", "out")
        coarse, fine = self.table("out")
        self.assertEqual((coarse["ideal_accuracy"], coarse["samples"]), ("1", "50"))
        self.assertLess(float(coarse["device_accuracy"]), 0.5)
        self.assertGreater(float(fine["device_accuracy"]), 0.9)
        self.assertEqual(fine["pareto"], "true")

    def test_names_stay_text_in_the_csv(self):
        for name in "=1+1", 'a,"b"':
            save_dense(self.folder / f"{name}.onnx")
        self.pimcc("sweep", "=1+1.onnx", 'a,"b".onnx', "--core-count", 2, "-o", "out")
        self.assertEqual([row["model"] for row in self.table("out")], ["'=1+1", 'a,"b"'])
