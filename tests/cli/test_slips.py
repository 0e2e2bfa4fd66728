"""Ordinary slips give the right figure, a warning or a refusal, and never a wrong figure in silence."""

import json

import numpy as np
from harness import DATA, CliTest
from small_models import save_dense


class Slips(CliTest):
    def setUp(self):
        super().setUp()
        save_dense(self.folder / "dense.onnx")
        self.images = np.random.default_rng(1).normal(size=(40, 200)).astype("f4")
        np.save(self.folder / "x.npy", self.images)
        self.pimcc("compile", "dense.onnx", "-o", "p", "--core-count", 4, "--set", "precision.partial_sum=16")
        self.accuracy = ["accuracy", "p", "--images", "x.npy"]

    def test_what_the_code_has_fixed_is_refused(self):
        for setting in ("precision.weight=2", "precision.activation=4", "precision.partial_sum=8", "crossbar.rows=256",
                        "device.differential=true", "crossbar.cell_bits=2"):
            self.write("chip.json", dict([setting.split("=")]))
            for command in self.accuracy, ["sim", "p"], ["report", "p", "-o", "page.html"]:
                self.refused(*command, "--set", setting, saying=["cannot honour", setting])
                self.refused(*command, "--target", "chip.json", saying=["cannot honour", setting])
        self.refused("sim", "p", "--set", "vector.format=float32", saying="cannot honour vector.format")
        self.refused("sim", "p", "--crossbar-size", 256, saying="crossbar.columns=256 (it has 128)")
        self.refused("sim", DATA / "example", "--set", "precision.weight=2", saying="cannot honour precision.weight=2")
        for option in ["--scheduler", "peft"], ["--shape", "x=4x200"], ["--replicas", "dense=2"], ["--time-passes"]:
            self.refused(*self.accuracy, *option, saying=["compiled already", option[0]])

    def test_other_settings_are_honoured(self):
        chip = ["--target", "mesh256", "--set", "precision.partial_sum=16", "--core-count", 4]
        self.pimcc("compile", "dense.onnx", "-o", "p", *chip, "--export-plan", "plan.json")
        settings = [*chip, "--set", "adc.bits=4"]
        self.assertEqual(self.json(*self.accuracy, *settings),
                         self.json("accuracy", "dense.onnx", "--images", "x.npy", "--plan", "plan.json", *settings))
        done = self.pimcc("sim", "p", "--target", "mesh64", "--json")
        self.assertIn("precision.partial_sum=16", done.stderr)
        self.assertGreater(json.loads(done.stdout)["latency_ns"], self.json("sim", "p")["latency_ns"])

    def test_earlier_images_do_not_set_the_ranges(self):
        np.save(self.folder / "unscaled.npy", self.images * 255)
        np.save(self.folder / "four.npy", self.images[:4] * 255)
        self.pimcc("sim", "p", "--input", "four.npy", "--numerics", "device")
        self.assertFalse((self.folder / "p/calibration.json").exists())
        first = self.json(*self.accuracy)
        self.pimcc("accuracy", "p", "--images", "unscaled.npy")
        self.assertEqual(self.json(*self.accuracy), first)

    def test_every_energy_is_for_one_sample(self):
        result = self.json("sim", "p", "--samples", 8)
        dynamic = result["energy_pj"] - result["energy_by_component_pj"]["static"]
        for table in "layers", "cores":
            self.assertAlmostEqual(sum(row["energy_pj"] for row in result[table]) / dynamic, 1)
        self.assertIn("energy for one sample", self.pimcc("sim", "p", "--samples", 8, "--breakdown").stdout)

    def test_a_cost_that_is_set_does_not_scale(self):
        sweep = ["sweep", "dense.onnx", "--core-count", 1, "-o", "out", "--vary"]
        for vary, cost in ("adc.bits=4,8", "adc.dynamic_power"), ("crossbar-size=64,128", "crossbar.read_time"):
            self.assertIn(f"{cost} holds at every", self.pimcc(*sweep, vary, "--set", cost + "=2").stderr)
        self.write("chip.json", {"adc.dynamic_power": 2})
        self.assertEqual(self.pimcc(*sweep, "adc.bits=4,8", "--target", "chip.json", "-o", "other").stderr, "")

    def test_powers_that_are_not_modelled_are_named(self):
        powers = {f"{part}_dynamic_power": 1 for part in ("inst_fetch", "inst_decode", "scalar", "reg_file_read")}
        others = {"inst_fetch_static_power": 1, "reg_file_write_dynamic_power": 0}
        self.write("chip.json", {"chip_config": {"core_cnt": 4, "core_config": {
            **powers, **others, "matrix_config": {"xbar_array_count": 64}}}})
        for command in ["chip"], ["sim", DATA / "example"], ["run", "dense.onnx"], ["sweep", "dense.onnx", "-o", "out"]:
            message = self.pimcc(*command, "--target", "chip.json").stderr
            self.assertEqual([key for key in {**powers, **others} if key in message], list(powers))

    def test_a_trace_as_perfetto_reads_it(self):
        """It keeps whole ns, cut off or rounded, and points an arrow at the slice that starts later."""
        save_dense(self.folder / "wide.onnx", 600, 300)
        for clock in "1GHz", "2GHz", "1.7GHz":
            self.pimcc("run", "wide.onnx", "--crossbar-count", 2, "--core-count", 16, "--set", f"core.period={clock}",
                       "--timing-only", "--samples", 2, "--trace", "trace.json")
            events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
            for whole in int, round:
                tracks = {}
                for event in (event for event in events if event["ph"] == "X"):
                    start = whole(event["ts"] * 1000)
                    end = start + whole(event["dur"] * 1000)
                    tracks.setdefault(event["tid"], []).append((start, end, event["cat"]))
                for slices in map(sorted, tracks.values()):
                    self.assertTrue(all(a[1] <= b[0] for a, b in zip(slices, slices[1:])))
                flows = {}
                for event in (event for event in events if event["ph"] in "sf"):
                    at = whole(event["ts"] * 1000)
                    [(start, _, kind)] = [span for span in tracks[event["tid"]] if span[0] <= at < span[1]]
                    flows.setdefault(event["id"], []).append((start, at, kind))
                self.assertGreater(len(flows), 10)
                for send, receive in flows.values():
                    self.assertEqual((send[2], receive[2]), ("send", "recv"))
                    self.assertTrue(send[0] <= receive[0] and send[1] <= receive[1])
