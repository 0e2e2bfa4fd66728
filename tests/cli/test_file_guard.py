"""No output replaces an input, another output, a program's file or someone else's file."""

import os
import shutil

import numpy as np
import onnx

from harness import DATA, CliTest
from small_models import save_dense

CHIP = ["--core-count", 2]
COMPILE = ["compile", "m.onnx", *CHIP, "-o", "p"]
RUN = ["run", "m.onnx", *CHIP]
SAMPLES = ["--images", "x.npy", "--labels", "y.npy"]
# Each ends with an option that takes a file.
WRITERS = [
    [*COMPILE, "--export-plan"], [*COMPILE, "--export-tasks"], [*RUN, "--trace"], [*RUN, "--text-trace"],
    ["opt", "m.onnx", "-o"], ["opt", "m.onnx", "--dot", "-o"], ["report", "old", "-o"], ["disasm", "old", "--pimsim"],
    ["sim", "old", "--trace"], ["chip", "-o"], ["chip", *CHIP, "--format", "pimsim", "-o"],
    ["protect", "m.onnx", *CHIP, *SAMPLES, "--max-loss", 0.9, "-o"],
]
# The same for a folder, with a name that it gets.
FOLDER_WRITERS = [
    ([*COMPILE, "--dot"], "schedule.dot"), ([*RUN, "--output-dir"], "output_0.npy"),
    (["compile", "m.onnx", "--stop-after", "graph", "-o"], "graph.ir"), ([*RUN, "-o"], "layers.json"),
    (["accuracy", "m.onnx", *CHIP, *SAMPLES, "-o"], "calibration.json"),
    (["sweep", "m.onnx", *CHIP, "-o"], "results.csv"),
]


class FileGuard(CliTest):
    def setUp(self):
        super().setUp()
        weights = save_dense(self.folder / "m.onnx", 20, 10)
        images = np.random.default_rng(1).normal(size=(12, 20)).astype("f4")
        np.save(self.folder / "x.npy", images)
        np.save(self.folder / "y.npy", (images @ weights).argmax(1))
        self.pimcc("compile", "m.onnx", *CHIP, "--set", "core.loops=false", "-o", "old")  # for `disasm --pimsim`

    def snapshot(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def spares(self, *arguments, saying):
        with self.subTest(arguments=arguments):
            before = self.snapshot()
            self.refused(*arguments, saying=saying)
            self.assertEqual(self.snapshot(), before)

    def test_every_output_spares_other_files_and_replaces_its_own(self):
        self.write("notes.json", {"format_version": 1, "mine": True})
        for index, writer in enumerate(WRITERS):
            self.spares(*writer, "notes.json", saying=["'notes.json', which is not", "choose another name"])
            self.spares(*writer, "m.onnx", saying="would overwrite 'm.onnx'")
            self.spares(*writer, "old", saying="is a folder")
            self.spares(*writer, "x.npy/out", saying="is a file")
            self.write(f"out{index}", "")
            for _ in range(2):
                self.pimcc(*writer, f"out{index}")
            self.assertTrue((self.folder / f"out{index}").read_bytes())

    def test_every_output_folder_does_too(self):
        self.pimcc(*COMPILE, "--dump-ir", "dumps")
        dumps = ([*COMPILE, "--dump-ir"], max(os.listdir(self.folder / "dumps")))
        for index, (writer, name) in enumerate([dumps, *FOLDER_WRITERS]):
            self.write(f"mine{index}/{name}", {"mine": True})
            self.spares(*writer, f"mine{index}", saying=[name, "pimcc", "another"])
            other = self.write(f"out{index}/notes.txt", "mine")
            for _ in range(2):
                self.pimcc(*writer, f"out{index}")
            self.assertEqual(other.read_text(), "mine")
            self.assertTrue((self.folder / f"out{index}" / name).exists())

    def test_an_input_of_the_outputs_own_kind_is_spared_under_any_name(self):
        self.pimcc(*COMPILE, "--export-plan", "plan.json")
        (self.folder / "link").symlink_to("plan.json")
        (self.folder / "here").symlink_to(".")
        os.link(self.folder / "plan.json", self.folder / "twin")
        for name in "plan.json", "./plan.json", "gone/../link", "here/plan.json", "twin", self.folder / "plan.json":
            self.spares(*COMPILE, "--plan", "plan.json", "--export-plan", name, saying="which is read as --plan")

    def test_every_kind_of_input_is_spared(self):
        self.pimcc(*COMPILE, "--export-tasks", "tasks.json", "--dump-ir", "ir")
        self.pimcc("chip", *CHIP, "-o", "chip.json")
        self.pimcc("chip", *CHIP, "--format", "pimsim", "-o", "theirs.json")
        self.pimcc(*RUN, "--output-dir", "out")
        self.write("layers.json", {"format_version": 1, "layers": {"*": {"weight": 8}}})
        shutil.copy(self.folder / "layers.json", self.folder / "old")
        shutil.copy(self.folder / "out/output_0.npy", self.folder / "tokens.npy")
        dump = min((self.folder / "ir").iterdir())
        for arguments in [
                [*COMPILE, "--schedule", "tasks.json", "--export-tasks", "tasks.json"],
                ["opt", dump, "-o", dump], ["compile", dump, "-o", "p", "--dump-ir", "ir"],
                ["chip", "chip.json", "--set", "adc.bits=4", "-o", "chip.json"],
                ["chip", "theirs.json", "--format", "pimsim", "-o", "theirs.cfg"],
                ["protect", "m.onnx", *SAMPLES, "--layers", "layers.json", "-o", "layers.json"],
                ["protect", "m.onnx", *SAMPLES, "-o", "y.npy"],
                ["compile", "m.onnx", "--layers", "old/layers.json", "-o", "old"],
                [*RUN, "--input", "x=out/output_0.npy", "--output-dir", "out"],
                [*RUN, "--input", "out/output_0.npy", "--output-dir", "out"],
                [*RUN, "--constant", "x=out/output_0.npy", "--output-dir", "out"],
                [*RUN, "--data", "out", "--output-dir", "out"],
                ["generate", "m.onnx", "--prompt", "tokens.npy", "--output-dir", "."]]:
            self.spares(*arguments, saying="which is read as")

    def test_external_weights_are_spared(self):
        onnx.save(onnx.load(str(self.folder / "m.onnx")), str(self.folder / "big.onnx"), save_as_external_data=True,
                  location="weights.bin", size_threshold=0)
        self.spares("run", "big.onnx", "--trace", "weights.bin", saying="weights.bin")
        self.spares("run", "big.onnx", "-o", ".", saying="weights.bin")

    def test_a_programs_names_are_spared(self):
        for writer in WRITERS:
            for name in "layers.json", "calibration.json", "core_99.json":
                self.spares(*writer, f"old/{name}", saying="belongs to the program")
        self.pimcc("report", "old", "-o", "old/report.html")

    def test_two_outputs_do_not_meet(self):
        (self.folder / "link").symlink_to("t")
        for arguments in [[*RUN, "--trace", "t", "--text-trace", "./t"],
                          [*RUN, "--trace", "t", "--export-plan", "link"],
                          [*RUN, "--trace", "t", "-o", "t"], [*RUN, "--trace", "t", "--output-dir", "t/values"],
                          [*RUN, "--trace", "d/output_0.npy", "--output-dir", "d"],
                          [*COMPILE, "--export-plan", "p/compile.json"], [*COMPILE, "--dot", "p/config.json"]]:
            self.spares(*arguments, saying="would both write")
        self.pimcc(*RUN, "-o", "all", "--output-dir", "all", "--dump-ir", "all", "--export-plan", "all/plan.json",
                   "--trace", "/dev/null", "--text-trace", "/dev/null")

    def test_files_in_another_tools_format_are_spared(self):
        self.write("x_noc.json", {"latency": {"0": {"1": 2}}, "energy": {"0": {"1": 3}}})
        self.spares("chip", "--format", "pimsim", "-o", "x.json", saying="x_noc.json")
        self.write("mine.json", {"chip_config": {"core_cnt": 4}})
        self.spares("chip", "-o", "mine.json", saying="mine.json")
        np.save(self.folder / "output_0.npy", np.ones(3))
        self.spares(*RUN, "--output-dir", ".", saying="output_0.npy")

    def test_someone_elses_calibration_stays(self):
        mine = self.write("old/calibration.json", {"mine": True})
        self.spares("accuracy", "old", *SAMPLES, saying="calibration.json")
        self.spares("sim", "old", "--numerics", "device", "--calibrate", "x.npy", saying="calibration.json")
        self.pimcc("compile", "m.onnx", *CHIP, "-o", "old")
        self.assertTrue(mine.exists())

    def test_released_programs_are_replaced(self):
        for release in (DATA / "released").iterdir():
            if release.is_dir():
                self.pimcc(*RUN, "-o", shutil.copytree(release / "program", self.folder / release.name))
