"""What each release stored still opens, whole. tests/data/released/VERSION holds its files for one small model."""

import json
import shutil

from harness import DATA, CliTest

CASE = DATA / "cases" / "flatten_after_conv"
RELEASES = sorted((DATA / "released").iterdir())


def known_part(result, stored):
    """Later releases may add keys."""
    return {key: known_part(result[key], stored[key]) for key in stored} if isinstance(stored, dict) else result


class ReleasedTest(CliTest):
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
                    ["run", release / "ir" / "18-coalesce.ir", "--timing-only"]]
            for command in runs:
                result = self.json(*command)
                self.assertEqual(known_part(result, stored), stored, command)

    def test_only_a_chip_file_of_version_1_keeps_its_presets_and_rules(self):
        old = self.json("chip", self.write("old.json", {"format_version": 1, "preset": "mesh64"}))
        self.assertEqual((old["format_version"], old["rules"]["pipelined_links"], old["adc"]["static_power"]),
                         (1, False, 0.322))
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
            for section, stored in json.loads((release / "chip.json").read_text()).items():
                self.assertEqual(chip[section], {**chip[section], **stored} if isinstance(stored, dict) else stored)

    def test_resuming_a_sweep_keeps_its_rows_apart(self):
        sweep = shutil.copytree(RELEASES[0] / "sweep", self.folder / "sweep")
        stored = json.loads((sweep / "results.json").read_text())["rows"]
        again = ["sweep", CASE / "model.onnx", "--target", "mesh64", "--vary", "core-count=1,2", "-o", sweep]
        self.assertIn("chip_format_1", self.pimcc(*again).stderr)
        self.assertNotIn("chip_format_1", self.pimcc(*again).stderr)
        self.assertEqual(json.loads((sweep / "chip_format_1" / "results.json").read_text())["rows"], stored)
        rows = json.loads((sweep / "results.json").read_text())["rows"]
        self.assertEqual(len(rows), len(stored))
        self.assertFalse({row["energy_pj"] for row in rows} & {row["energy_pj"] for row in stored})
        self.refused("sweep", "--merge", RELEASES[0] / "sweep", "-o", sweep, saying="choose another folder")

    def test_sweeps(self):
        for release in RELEASES:
            merged = self.json("sweep", "--merge", release / "sweep", "-o", release.name)
            stored = json.loads((release / "sweep" / "results.json").read_text())
            self.assertEqual(merged["rows"], stored["rows"])
            self.pimcc("report", release / "sweep", "-o", "page.html")
