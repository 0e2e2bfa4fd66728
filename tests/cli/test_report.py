"""pimcc report, and the figures by layer and by point that it draws. test_browser.py opens its pages."""

import csv
import json
import re

import numpy as np
from decoders import Decoder
from harness import DATA, CliTest
from small_models import save_chain, save_cnn, save_dense


class Page(CliTest):
    searches = False  # the mapping does not matter

    def contents(self, *arguments):
        self.pimcc("report", *arguments, "-o", "page.html")
        return json.loads(re.search(r'type="application/json">(.*)</script>',
                                    (self.folder / "page.html").read_text())[1])

    def test_it_is_one_file_without_references(self):
        self.pimcc("report", DATA / "example", "-o", "page.html")
        page = (self.folder / "page.html").read_text()
        self.assertEqual(re.findall(r'(?:src|href)="([^"]*)"', page), ["data:,"])

    def test_wrong_input_is_refused(self):
        self.refused("report", ".", "-o", "page.html", saying="is not a program")
        self.refused("report", DATA / "example", saying=["-o FILE", "--figures DIR"])
        self.write("results.json", {"sweep_format_version": 2})
        self.refused("report", ".", "-o", "page.html", saying="use a newer pimcc")
        self.refused("report", ".", "-o", "page.html", "--core-count", 2, saying="leave out the chip options")
        self.refused("report", DATA / "example", ".", "-o", "page.html", saying="'.' is a sweep")

    def test_accuracy_is_shown_only_for_the_program_and_chip_that_it_was_measured_on(self):
        save_dense(self.folder / "net.onnx")
        np.save(self.folder / "x.npy", np.random.default_rng(0).normal(size=(8, 200)).astype("f4"))
        run = self.json("run", "net.onnx", "-o", "program", "--core-count", 2)
        self.assertEqual(self.contents("program")["measured"],
                         {"chip_signal_to_error_db": run["chip_signal_to_error_db"]})
        scores = self.json("accuracy", "program", "--images", "x.npy")
        self.assertEqual(self.contents("program")["measured"]["device_accuracy"], scores["device_accuracy"])
        self.assertEqual(self.contents("program", "--set", "adc.bits=3")["measured"], {})
        self.pimcc("compile", "net.onnx", "-o", "program", "--core-count", 2)
        self.assertEqual(self.contents("program")["measured"], {})

        own = self.write("program/measured.json", {"mine": 1})
        self.assertIn("not stored", self.pimcc("run", "net.onnx", "-o", "program", "--core-count", 2).stderr)
        self.assertEqual((json.loads(own.read_text()), self.contents("program")["measured"]), ({"mine": 1}, {}))

    def test_a_generation_leaves_its_agreement(self):
        self.write("decoder.onnx", Decoder().model())
        np.save(self.folder / "ids.npy", [3, 7])
        tokens = self.json("generate", "decoder.onnx", "--prompt", "ids.npy", "--tokens", 2, "--core-count", 4, "-o",
                           "p")
        self.assertEqual(self.contents("p")["measured"], {"chip_agreement": tokens["chip_agreement"]})

    def test_one_is_never_plural(self):
        save_dense(self.folder / "net.onnx", rows=8)
        chip = ["--core-count", 1, "--crossbar-count", 1]
        for command in (["run", "net.onnx", "-o", "program", *chip], ["inspect", "net.onnx", *chip], ["chip", *chip],
                        ["disasm", "program"], ["compile", "net.onnx", "-o", "program", "--report", *chip],
                        ["sweep", "net.onnx", "-o", "results", "--vary", "adc.bits=8", *chip]):
            self.assertNotRegex(self.pimcc(*command).stdout, r"(?<![\d.,x])1 (core|crossbar|chip|point|message)s")


class Parts(CliTest):
    searches = False

    def test_a_layers_figures_add_up_to_the_runs(self):
        save_cnn(self.folder / "net.onnx")
        run = self.json("run", "net.onnx", "--core-count", 4, "--timing-only", "--samples", 3, "-o", "program")
        layers = {layer["name"]: layer for layer in run["layers"]}
        self.assertEqual([layers[name]["macs"] for name in ("first", "pool", "second", "head")],
                         [64 * 8 * 36, 0, 16 * 24 * 72, 24 * 5])
        for part, energy in run["energy_by_component_pj"].items():
            of_layers = sum(layer["energy_by_component_pj"][part] for layer in run["layers"])
            self.assertAlmostEqual(of_layers, 0 if part == "static" else energy, delta=1e-6 * energy)
        mapping = json.loads((self.folder / "program/compile.json").read_text())["mapping"]
        weighted = sum(layers[entry["layer"]]["utilisation"] * entry["crossbars"] for entry in mapping)
        self.assertAlmostEqual(weighted / run["crossbars_used"], run["crossbar_utilisation"])
        stored = self.json("sim", "program", "--timing-only", "--samples", 3)
        self.assertEqual(stored["layers"], run["layers"])

    def test_a_layer_names_its_chips(self):
        save_chain(self.folder / "net.onnx", ["a", "b", "c"], width=128)
        run = self.json("run", "net.onnx", "--target", "mesh64", "--core-count", 1, "--crossbar-count", 1, "--chips", 3,
                        "--timing-only")
        self.assertEqual([layer["chips"] for layer in run["layers"] if layer["mvmuls"]], [[0], [1], [2]])

    def test_a_points_parts_add_up(self):
        save_cnn(self.folder / "net.onnx")
        self.write("decoder.onnx", Decoder().model())
        for model in (["net.onnx", "--vary", "objective=latency,throughput"],
                      ["decoder.onnx", "--tokens", 3, "--context", 8, "--vary", "batch=1,2"]):
            self.pimcc("sweep", *model, "--core-count", 8, "-o", "results")
            rows = list(csv.DictReader((self.folder / "results/results.csv").read_text().splitlines()))
            self.assertEqual([row["status"] for row in rows], ["ok"] * 2)
            for row in rows:
                for total, parts in (("energy_pj", r"energy_\w+_pj"), ("area_mm2", r"area_\w+_mm2"),
                                     ("latency_ns", r"critical_\w+_ns")):
                    values = [float(value) for name, value in row.items() if re.fullmatch(parts, name)]
                    self.assertAlmostEqual(sum(values) / float(row[total]), 1)

    def test_a_search_may_minimise_a_part(self):
        save_dense(self.folder / "net.onnx")
        found = self.json("sweep", "net.onnx", "--core-count", 2, "--vary", "adc.bits=8,4,6", "--minimize",
                          "energy_adc_pj", "-o", "results")
        self.assertEqual(found["best"]["adc.bits"], "4")
