"""pimcc compile and pimcc opt."""

import json
import re

from harness import ROOT, CliTest

FOLDER = ROOT / "examples" / "fashion_cnn"
MODEL = FOLDER / "model.onnx"
CHIP = ["--target", "isaac168", "--core-count", 16]
PREDICTION_ERROR = 0.03  # as docs/benchmarks.md says of PEFT


class CompileTest(CliTest):
    searches = False  # it would take too long

    def compile(self, *options, folder="program", source=MODEL):
        return self.json("compile", source, "-o", folder, "--format", "binary", *CHIP, *options)

    def simulate(self, *options, folder="program"):
        result = self.json("sim", folder, "--data", FOLDER, *options)
        self.assertTrue(result["match"])
        return result

    def code(self, folder):
        return {path.name: path.read_bytes() for path in (self.folder / folder).glob("core_*")}

    def test_the_report_agrees_with_the_simulator(self):
        report = self.compile("--report")
        result = self.simulate()
        self.assertEqual(report["instructions"], result["instructions"])
        self.assertAlmostEqual(report["predicted_latency_ns"] / result["latency_ns"], 1, delta=PREDICTION_ERROR)
        self.assertLess(report["lower_bound_ns"], result["latency_ns"])
        self.assertEqual(report["crossbars_used"], sum(layer["crossbars"] for layer in report["mapping"]))
        memory = report["local_memory"]
        self.assertLessEqual(max(memory["peak_live"]), report["peak_local_bytes"])
        self.assertLess(sum(memory["after_coalescing"]), sum(memory["before_coalescing"]))

    def test_the_prediction_holds_on_each_mesh(self):
        for chip in "mesh64", "mesh256", "isaac168":
            report = self.json("compile", MODEL, "-o", "program", "--target", chip, "--scheduler", "peft", "--report")
            latency_ns = self.json("sim", "program", "--timing-only")["latency_ns"]
            self.assertAlmostEqual(report["predicted_latency_ns"] / latency_ns, 1, delta=PREDICTION_ERROR, msg=chip)

    def test_every_dump_resumes_to_the_same_program(self):
        self.compile("--dump-ir", "dumps")
        dumps = sorted((self.folder / "dumps").iterdir())
        self.assertEqual(len(dumps), len(self.json("opt", "--list")["passes"]))
        for dump in dumps:
            with self.subTest(dump.name):
                self.compile(folder="resumed", source=dump)
                self.assertEqual(self.code("resumed"), self.code("program"))

    def test_tiled_ir_keeps_its_chip(self):
        file = self.compile("--stop-after", "spatial")["file"]
        self.refused("compile", file, "-o", "other", "--core-count", 32, saying="already tiled for another chip")
        self.refused("compile", file, "-o", "other", "--stop-after", "graph", saying="already past")
        self.refused("compile", file, "-o", "other", "--shape", "image=2x1x28x28", saying="already tiled")

    def test_a_model_that_does_not_fit_names_a_core_count_that_does(self):
        self.compile()
        before = self.code("program")
        small = ["--target", "mesh64", "--crossbar-count", 2]
        message = self.pimcc("compile", MODEL, "-o", "program", *small, "--core-count", 1, status=2).stderr
        self.assertEqual(self.code("program"), before)
        cores = int(re.search(r"need \d+ crossbars.*--core-count (\d+)", message).group(1))
        self.refused("compile", MODEL, "-o", "program", *small, "--core-count", cores - 1, saying="does not fit")
        self.pimcc("compile", MODEL, "-o", "program", *small, "--core-count", cores)
        self.simulate()

    def test_overrides_are_obeyed_and_explained(self):
        layer = self.compile("--report")["mapping"][1]["layer"]
        for lowering in ["im2col:1x1", "rows:1x2", "kn2row:2x2"]:
            report = self.compile("--report", "--lowering", f"{layer}={lowering}", "--replicas", f"{layer}=2",
                                  "--explain", layer)
            self.assertEqual((report["mapping"][1]["lowering"], report["mapping"][1]["replicas"]), (lowering, 2))
            self.assertEqual(sum(candidate["chosen"] for candidate in report["candidates"]), 1)
            self.simulate()
        start = ["compile", MODEL, "-o", "program"]
        self.refused(*start, "--explain", layer + "x", saying=f"did you mean '{layer}'")
        self.refused(*start, "--lowering", f"{layer}=im2row", saying="must be one of")
        self.refused(*start, "--lowering", f"{layer}=vector", saying="has no mapping")
        self.refused(*start, "--target", "mesh256", "--core-count", 1, "--replicas", f"{layer}=196",
                     saying="fewer replicas")

    def test_each_switch_changes_the_program_but_not_its_outputs(self):
        self.compile(folder="plain")
        for switch in ["fusion", "packing", "replication", "pipelining", "placement", "halo-sharing", "relays",
                       "overlap", "register-reuse"]:
            with self.subTest(switch):
                self.compile("--disable", switch)
                self.assertNotEqual(self.code("program"), self.code("plain"))
                self.simulate()

    def test_a_core_takes_a_declined_parcel_from_itself_without_a_message(self):
        self.compile("--disable", "halo-sharing", "--set", "local_memory.bytes=4096")
        self.simulate()

    def test_a_schedule_is_exported_verified_and_imported(self):
        self.compile("--scheduler", "dcp", "--export-tasks", "tasks.json", folder="dcp")
        self.compile("--schedule", "tasks.json")
        self.assertEqual(self.code("program"), self.code("dcp"))
        tasks = json.loads((self.folder / "tasks.json").read_text())
        self.write("reversed.json", {"schedule": [order[::-1] for order in tasks["schedule"]]})
        self.refused("compile", MODEL, "-o", "program", *CHIP, "--schedule", "reversed.json",
                     saying=["reversed.json", "deadlocks"])

    def test_a_faulty_schedule_in_ir_text_is_the_users_fault(self):
        text = (self.folder / self.compile("--stop-after", "spatial")["file"]).read_text()
        self.write("cut.ir", text[:text.rindex("schedule ")])
        self.refused("compile", "cut.ir", "-o", "program", saying="leaves out task")
        self.refused("opt", "cut.ir", "--passes", "place", saying="leaves out task")

    def test_throughput_shortens_the_interval(self):
        intervals = []
        for objective in ["latency", "throughput"]:
            self.pimcc("compile", MODEL, "-o", "program", "--target", "isaac168", "--objective", objective)
            intervals.append(self.simulate("--samples", 8)["interval_ns"])
        self.assertLess(intervals[1], intervals[0])

    def test_throughput_gives_one_program_by_every_way(self):
        for cores in 1, 168:  # stages lose on the first, and win on the second
            options = ["--objective", "throughput", "--core-count", cores]
            self.compile(*options)
            self.compile(*options, "--export-tasks", "tasks.json", folder="exported")
            self.compile(*options, "--schedule", "tasks.json", folder="imported")
            dump = self.folder / self.compile(*options, "--stop-after", "spatial", folder="spatial.ir")["file"]
            self.assertTrue(cores == 1 or re.search("^(staged|samples_in_flight)", dump.read_text(), re.M))
            self.compile("--core-count", cores, folder="resumed", source=dump)
            for folder in "exported", "imported", "resumed":
                self.assertEqual(self.code(folder), self.code("program"), folder)

    def test_names_stay_text_in_graphviz(self):
        self.write("graph.ir", 'pimcc graph 1 layer 0 "a\\"]; b" %0 = input : float32[4] @0\n'
                               '%1 = relu %0 : float32[4] @0 input "x" %0 output "y" %1')
        self.compile("--dot", "pictures", source="graph.ir")
        for name in ["graph.dot", "schedule.dot"]:
            self.assertIn('a\\"]; b', (self.folder / "pictures" / name).read_text())

    def test_opt_refuses_unknown_and_misplaced_passes(self):
        self.refused("opt", MODEL, "--passes", "tiles", saying="did you mean 'tile'")
        self.refused("opt", MODEL, "--passes", "coalesce", saying="works on the core level")
        self.refused("opt", MODEL, "--passes", "tile,insert-channels", saying="needs a schedule")
