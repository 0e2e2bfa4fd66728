"""Runs the commands of docs/tutorial.md, and compares what they print."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from harness import PIMCC, ROOT, CliTest

PAGE = ROOT / "docs/tutorial.md"
BLOCK = re.compile(r"(?s)```console\n\$ (.*?[^\\])\n(.*?)```")
NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e-\d+)?")
UNSTEADY = r"largest error \S+|\.html \(.*\)"  # the last bits of the outputs, and the size of a page
# Training differs a little between processors, and with it these commands' percentages and decibels.
OF_TRAINED_WEIGHTS = ("python3 train.py", "pimcc accuracy")
TRAINING_SPREAD = 5


@unittest.skipUnless(all(map(importlib.util.find_spec, ["torch", "matplotlib"]))
                     and os.path.isdir("/usr/share/datasets/fashion-mnist"), "needs the packages of .ci/packages.txt")
class Tutorial(CliTest):
    def output_of(self, command):
        path = os.pathsep.join([str(Path(PIMCC).parent), str(Path(sys.executable).parent), os.environ["PATH"]])
        done = subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=self.folder, text=True,
                              env={**os.environ, "PATH": path}, capture_output=True, timeout=600)
        self.assertEqual(done.returncode, 0, command + "\n" + done.stderr)
        return done.stdout

    def compare(self, command, shown, printed):
        if not command.startswith(OF_TRAINED_WEIGHTS):
            return self.assertEqual(*(re.sub(UNSTEADY, "", text) for text in (shown, printed)))
        self.assertEqual(*(NUMBER.sub("", text).replace("lowest", "").split() for text in (shown, printed)))
        for expected, found in zip(NUMBER.findall(shown), NUMBER.findall(printed)):
            self.assertAlmostEqual(float(expected), float(found), delta=TRAINING_SPREAD, msg=printed)

    def test_the_commands_print_what_the_page_shows(self):
        shutil.copytree(ROOT / "examples/tutorial", self.folder, dirs_exist_ok=True)
        self.maxDiff = None
        page = PAGE.read_text()
        if os.environ.get("PIMCC_UPDATE_GOLDENS"):
            PAGE.write_text(BLOCK.sub(lambda block: f"```console\n$ {block[1]}\n{self.output_of(block[1])}```", page))
            shutil.copy(self.folder / "figure.png", ROOT / "docs/images/tutorial.png")
            return
        for command, shown in BLOCK.findall(page):
            self.compare(command, shown, self.output_of(command))
        self.assertLessEqual({"table.csv", "figure.png", "report.html"}, set(os.listdir(self.folder)))
