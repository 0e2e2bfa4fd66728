"""What each release stored still opens, whole. tests/data/released/VERSION holds what tools/store_release.py made."""

import json
import shutil
import tarfile

from harness import DATA, CliTest

CASE = DATA / "cases" / "flatten_after_conv"
RELEASES = sorted((DATA / "released").iterdir())

# By a word of the command: the figures that CHANGELOG.md lists as corrected since a release.
CORRECTED = {"0.2.0": {
    "--samples": {"energy_pj", "power_w", "tops_per_w", "energy_by_component_pj", "static_by_component_pj"},
    "run": {"lower_bound_ns"},
    "--layers": {"area_mm2", "tops_per_mm2", "area_by_component_mm2"},
}}
FOLLOWS_PLACEMENT = {
    "instructions", "predicted_latency_ns", "latency_ns", "energy_pj", "tops", "power_w", "tops_per_w",
    "crossbar_utilisation", "energy_by_component_pj", "static_by_component_pj", "critical_by_cause_ns", "traffic",
    "busiest_links", "layers", "cores"}
# The last bits of a value differ between processors.
FLOAT32_ERROR = 1e-4


class ReleasedTest(CliTest):
    def assert_holds(self, result, stored, where):
        """Later releases may add keys, and add up in another order."""
        if isinstance(stored, dict):
            self.assertLessEqual(stored.keys(), result.keys(), where)
            for key in stored:
                self.assert_holds(result[key], stored[key], f"{where}: {key}")
        elif isinstance(stored, list):
            self.assertEqual(len(result), len(stored), where)
            for index, item in enumerate(stored):
                self.assert_holds(result[index], item, f"{where}[{index}]")
        elif isinstance(stored, float):
            delta = FLOAT32_ERROR if where.endswith("max_abs_error") else 1e-12 * abs(stored)
            self.assertAlmostEqual(result, stored, delta=delta, msg=where)
        else:
            self.assertEqual(result, stored, where)

    def unpack_features(self, release):
        """Returns what the release printed, by command."""
        with tarfile.open(release / "features.tar.xz") as archive:
            archive.extractall(self.folder)
        return json.loads((self.folder / "results.json").read_text())

    def test_files_of_every_feature_give_all_that_they_gave(self):
        for release in RELEASES[1:]:  # the first had none of the features
            for command, stored in self.unpack_features(release).items():
                words = command.split()
                corrected = {key for word in words for key in CORRECTED.get(release.name, {}).get(word, ())}
                kept = {key: value for key, value in stored.items() if key not in corrected}
                with self.subTest(release=release.name, command=command):
                    result = self.json(*words)
                    if words[0] == "run" and "--plan" not in words:
                        # Today's compiler places the parts, and may do so otherwise.
                        self.assertAlmostEqual(result["latency_ns"] / stored["latency_ns"], 1, delta=0.01)
                        kept = {key: value for key, value in kept.items() if key not in FOLLOWS_PLACEMENT}
                    self.assert_holds(result, kept, command)

    def test_the_stored_programs_use_their_features(self):
        stored = self.unpack_features(DATA / "released" / "0.2.0")
        self.assertGreater(stored["sim rewriting --data case"]["cell_writes"], 0)
        self.assertGreater(stored["sim several_chips --data case"]["traffic"]["link_bytes"], 0)
        self.assertIn("slag", self.pimcc("disasm", "overlap").stdout)
        self.assertTrue(json.loads((self.folder / "language" / "config.json").read_text())["prefill"])
        on_device = "sim calibrated --data case --numerics device --atol 100"
        (self.folder / "calibrated" / "calibration.json").unlink()
        self.assertLess(self.json(*on_device.split())["max_abs_error"], stored[on_device]["max_abs_error"] / 2)

    def test_programs_in_either_form(self):
        for release in RELEASES:
            for other_form in "core_*.json", "core_*.pim":
                program = shutil.copytree(release / "program", self.folder / (release.name + other_form[6:]),
                                          ignore=shutil.ignore_patterns(other_form))
                result = self.json("sim", program, "--data", CASE)
                self.assertTrue(result["match"])
                self.assertEqual(result["instructions"],
                                 json.loads((program / "compile.json").read_text())["instructions"])
                self.pimcc("report", program, "-o", "page.html")

    def test_programs_and_ir_give_the_figures_that_they_gave(self):
        for release in RELEASES:
            stored = json.loads((release / "figures.json").read_text())
            runs = [["sim", release / "program"], ["sim", release / "program", "--timing-rules", "strict"],
                    ["run", *release.glob("ir/*-coalesce.ir"), "--timing-only"]]
            for command in runs:
                self.assert_holds(self.json(*command), stored, str(command))

    def test_only_a_chip_file_of_version_1_keeps_its_presets_and_rules(self):
        old = self.json("chip", self.write("old.json", {"format_version": 1, "preset": "mesh64"}))
        self.assertEqual((old["format_version"], old["rules"]["pipelined_links"], old["adc"]["static_power"]),
                         (3, False, 0.322))
        for chip in "mesh64", self.write("new.json", {"preset": "mesh64"}):
            new = self.json("chip", chip)
            self.assertEqual((new["format_version"], new["rules"]["pipelined_links"]), (3, True))
        self.pimcc("compile", CASE / "model.onnx", "-o", "p", "--target", "old.json")
        self.assertEqual(json.loads((self.folder / "p" / "config.json").read_text())["chip"], old)
        self.assertEqual(self.json("sim", "p")["timing_rules"], "strict")

    def test_ir_text_of_every_level(self):
        for release in RELEASES:
            dumps = sorted((release / "ir").iterdir())
            self.assertEqual({dump.read_text().split()[1] for dump in dumps}, {"graph", "spatial", "core"})
            for dump in dumps:
                self.assertTrue(self.json("run", dump, "--data", CASE, "--target", release / "chip.json")["match"])

    def test_chips(self):
        for release in RELEASES:
            chip = self.json("chip", release / "chip.json")
            stored = json.loads((release / "chip.json").read_text())
            del stored["format_version"]
            self.assert_holds(chip, stored, release.name)

    def test_resuming_a_sweep_keeps_its_rows_apart(self):
        for release in RELEASES:
            sweep = shutil.copytree(release / "sweep", self.folder / release.name)
            stored = json.loads((sweep / "results.json").read_text())["rows"]
            again = ["sweep", CASE / "model.onnx", "--target", "mesh64", "--vary", "core-count=1,2", "-o", sweep]
            note = self.pimcc(*again).stderr
            earlier, = sweep.glob("earlier_*")
            self.assertIn(earlier.name, note)
            self.assertNotIn(earlier.name, self.pimcc(*again).stderr)
            self.assertEqual(json.loads((earlier / "results.json").read_text())["rows"], stored)
            rows = json.loads((sweep / "results.json").read_text())["rows"]
            self.assertEqual(len(rows), len(stored))
            self.assertFalse({row["version"] for row in rows} & {row["version"] for row in stored})
            self.assertEqual(self.json("sweep", "--merge", earlier, "-o", sweep)["rows"], stored)
            self.assertIn(rows, [json.loads(file.read_text())["rows"] for file in sweep.glob("earlier_*/results.json")])

    def test_sweeps(self):
        for release in RELEASES:
            merged = self.json("sweep", "--merge", release / "sweep", "-o", release.name)
            stored = json.loads((release / "sweep" / "results.json").read_text())
            self.assertEqual(merged["rows"], stored["rows"])
            self.pimcc("report", release / "sweep", "-o", "page.html")
