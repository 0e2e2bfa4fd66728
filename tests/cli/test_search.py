"""The search over plans: it gains, it is repeatable, and it keeps what the user fixed."""

import json

from harness import ROOT, CliTest

MODEL = ROOT / "examples" / "fashion_cnn" / "model.onnx"


class SearchTest(CliTest):
    searches = True

    def run_model(self, *options):
        result = self.json("run", MODEL, "--target", "mesh64", "--export-plan", "plan.json", *options)
        self.assertTrue(result["match"])
        return result, json.loads((self.folder / "plan.json").read_text())

    def test_the_default_beats_the_estimate_and_the_options_that_it_tries(self):
        searched, _ = self.run_model()
        for options in [], ["--disable", "pipelining"], ["--disable", "kn2row"], ["--core-count", 16]:
            with self.subTest(options):
                estimated, _ = self.run_model("--effort", 0, *options)
                self.assertLess(searched["latency_ns"], estimated["latency_ns"])

    def test_the_plan_is_the_same_on_any_number_of_threads_and_gives_the_program_again(self):
        result, plan = self.run_model("--threads", 1)
        self.assertEqual(self.run_model("--threads", 3)[1], plan)
        again, _ = self.run_model("--plan", self.write("kept.json", plan))
        self.assertEqual(again["latency_ns"], result["latency_ns"])

    def test_the_best_trial_is_the_program_that_lowering_its_plan_gives(self):
        def compiled(folder, *options):
            self.json("compile", MODEL, "-o", folder, "--target", "mesh64", *options)
            return {file.name: file.read_bytes() for file in (self.folder / folder).iterdir()}

        kept, again = compiled("kept"), compiled("again", "--time-passes")
        self.assertEqual([name for name in {*kept, *again} if kept.get(name) != again.get(name)], [])

    def test_each_objective_wins_its_own_figure(self):
        figures = {"latency": "latency_ns", "throughput": "interval_ns", "energy": "energy_pj"}
        results = {name: self.run_model("--objective", name, "--samples", 8)[0] for name in figures}
        for name, key in figures.items():
            self.assertEqual(min(results, key=lambda other: results[other][key]), name)

    def test_what_the_user_fixed_stays(self):
        layer = self.run_model("--effort", 0)[1]["layers"][1]["layer"]
        _, plan = self.run_model("--scheduler", "peft", "--lowering", f"{layer}=im2col:1x1", "--disable", "replication")
        self.assertEqual(plan["scheduler"], "peft")
        self.assertEqual(plan["layers"][1]["lowering"], "im2col:1x1")
        self.assertEqual({(*entry["lanes"], entry["copies"]) for entry in plan["layers"]}, {(1, 1, 1)})

    def test_a_region_bounds_the_cores_that_work(self):
        _, plan = self.run_model("--effort", 0)
        for entry in plan["layers"]:
            entry.update(lanes=[1, 1], copies=1)
            del entry["cores"]
        del plan["loaders"]
        small = self.write("small.json", {**plan, "region_cores": 4})
        report = self.json("compile", MODEL, "-o", "program", "--target", "mesh64", "--plan", small)
        self.assertLessEqual(report["cores_used"], 4)

    def test_an_unknown_effort_is_refused(self):
        self.refused("run", MODEL, "--effort", 3, saying="--effort")
