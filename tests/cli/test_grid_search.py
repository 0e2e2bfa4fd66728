"""pimcc sweep --minimize"""

import json

from harness import CliTest
from onnx_models import ModelTest, node, port, reals
from small_models import save_dense

GRID = ["--vary", "core-count=1..8:x2", "--vary", "crossbar-count=1,4,16", "--vary", "adc.count=1..32:x2",
        "--samples", 1]


class Search(CliTest):
    searches = False  # it would take too long

    def setUp(self):
        super().setUp()
        save_dense(self.folder / "a.onnx", rows=300, columns=140)

    def sweep(self, *options, output="found"):
        return self.json("sweep", "a.onnx", *GRID, "-o", output, *options)

    def test_it_finds_nearly_the_best_of_the_whole_grid_with_a_part_of_it(self):
        rows = [row for row in self.sweep(output="all")["rows"] if row["status"] == "ok"]
        for index, (key, limited) in enumerate([("latency_ns", "area_mm2"), ("latency_ns", "power_w"),
                                                ("energy_pj", "latency_ns")]):
            limit = sorted(row[limited] for row in rows)[len(rows) // 2]
            goal = ["--minimize", key, "--require", f"{limited}<={limit}"]
            least = min(row[key] for row in rows if row[limited] <= limit)
            found = self.sweep(*goal, "--budget", 20, output=f"part{index}")
            self.assertEqual(found["points_measured"], len(found["rows"]))
            self.assertLessEqual(found["points_measured"], 20)
            self.assertLessEqual(found["best"][limited], limit)
            self.assertLessEqual(found["best"][key], 1.05 * least)
            self.assertEqual(self.sweep(*goal, output=f"part{index}")["best"][key], least)

    def test_what_cannot_win_is_not_compiled(self):
        found = self.sweep("--minimize", "area_mm2", "--require", "area_mm2 <= 2")
        self.assertEqual(found["points_measured"] + found["points_ruled_out"], found["points"])
        self.assertTrue(all(row["status"] == "ok" and row["area_mm2"] <= 2 for row in found["rows"]))
        done = self.pimcc("sweep", "a.onnx", *GRID, "-o", "none", "--minimize", "energy_pj", "--require",
                          "latency_ns<=1", "--json")
        self.assertEqual([json.loads(done.stdout)[key] for key in ("best", "points_measured")], [None, 0])
        self.assertIn("no point was found", done.stderr)

    def test_it_resumes_and_repeats(self):
        goal = ["--maximize", "tops_per_mm2"]
        self.sweep(*goal, "--budget", 9)
        resumed = self.sweep(*goal, "--budget", 15)
        self.assertEqual((resumed["reused"], resumed["measured"], resumed["points_measured"]), (9, 6, 15))
        self.assertEqual(resumed["best"]["tops_per_mm2"], max(row["tops_per_mm2"] for row in resumed["rows"]))
        self.assertEqual(resumed["rows"], self.sweep(*goal, "--budget", 15, "--threads", 1, output="fresh")["rows"])
        self.assertEqual(json.loads((self.folder / "found/results.json").read_text())["best"], resumed["best"])

    def test_models_share_the_budget(self):
        save_dense(self.folder / "b.onnx")
        self.write("goal.json", {"minimize": "latency_ns", "require": ["cores_used>=1"], "budget": 7})
        found = self.sweep("b.onnx", "--file", "goal.json")
        self.assertEqual([row["model"] for row in found["rows"]], ["a"] * 4 + ["b"] * 3)
        self.assertEqual(found["best"], min(found["best_by_model"].values(), key=lambda row: row["latency_ns"]))

    def test_refusals(self):
        for options, saying in [(["--minimize", "latency"], "latency_ns"), (["--budget", 3], "add --minimize"),
                                (["--minimize", "status"], "no number 'status'"),
                                (["--minimize", "tops", "--require", "area_mm2<5"], "KEY<=X"),
                                (["--minimize", "tops", "--require", "power_w<=5mW"], "'5mW'"),
                                (["--minimize", "tops", "--shard", "1/2"], "no shards"),
                                (["--maximize", "device_accuracy"], "--images")]:
            self.refused("sweep", "a.onnx", *GRID, "-o", "found", *options, saying=saying)


class Bound(ModelTest):
    searches = False  # it would take too long

    def test_work_that_no_output_needs_does_not_rule_a_point_out(self):
        self.model([node("MatMul", "x w", "all"), node("Slice", "all first last")], [port("x", [4000, 128])],
                   w=reals(128, 128), first=[0], last=[1])
        options = ["sweep", "model.onnx", "--target", "mesh256", "--core-count", 1, "--crossbar-count", 1,
                   "--samples", 1]
        row, = self.json(*options, "-o", "all")["rows"]
        found = self.json(*options, "-o", "found", "--minimize", "tops", "--require",
                          f"latency_ns<={row['latency_ns']}")
        self.assertEqual(found["best"], row)
