"""Runs the commands of docs/tutorial.md, and compares what they print."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

import pimcc
from harness import PIMCC, ROOT, CliTest

PAGE = ROOT / "docs/tutorial.md"
BLOCK = re.compile(r"(?s)```console\n\$ (.*?[^\\])\n(.*?)```")
NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e-\d+)?")
UNSTEADY = r"largest error \S+|\.html \(.*\)"  # the last bits of the outputs, and the size of a page
# Each processor trains another network. So the page's later commands get this one, which `train.py` wrote once.
TRAINING, NETWORK = "python3 train.py", ROOT / "tests/data/tutorial/net.onnx"
TRAINING_SPREAD = 5
# Processors also differ in the last bit of a float, which may tip a rounding in these figures.
OF_VALUES = re.compile(r"on this data|on the chip|^  device|^Over \d|\d dB")
ROUNDING_SPREAD = 0.5
PICTURES = {"figure.png": "tutorial.png", "figures/energy_by_component.svg": "tutorial_energy.svg"}


@unittest.skipUnless(all(map(importlib.util.find_spec, ["torch", "matplotlib"]))
                     and os.path.isdir("/usr/share/datasets/fashion-mnist"), "needs the packages of .ci/packages.txt")
class Tutorial(CliTest):
    def output_of(self, command):
        path = os.pathsep.join([str(Path(PIMCC).parent), str(Path(sys.executable).parent), os.environ["PATH"]])
        done = subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=self.folder, text=True,
                              env={**os.environ, "PATH": path}, capture_output=True, timeout=600)
        self.assertEqual(done.returncode, 0, command + "\n" + done.stderr)
        if command == TRAINING:
            self.assertTrue(self.json("inspect", "net.onnx")["layers"])
            shutil.copy(NETWORK, self.folder)
        return done.stdout

    def compare(self, command, shown, printed):
        expected, found = (re.sub(UNSTEADY, "", text).splitlines() for text in (shown, printed))
        self.assertEqual(len(expected), len(found), printed)
        for lines in zip(expected, found):
            if command != TRAINING and not OF_VALUES.search(lines[0]):
                self.assertEqual(*lines)
            self.assertEqual(*(NUMBER.sub("", line).split() for line in lines))
            spread = TRAINING_SPREAD if command == TRAINING else ROUNDING_SPREAD
            for numbers in zip(*map(NUMBER.findall, lines)):
                self.assertAlmostEqual(*map(float, numbers), delta=spread, msg=printed)

    def test_the_commands_print_what_the_page_shows(self):
        shutil.copytree(Path(pimcc.__path__[0], "tutorial"), self.folder, dirs_exist_ok=True)
        self.maxDiff = None
        page = PAGE.read_text()
        if os.environ.get("PIMCC_UPDATE_GOLDENS"):
            PAGE.write_text(BLOCK.sub(lambda block: f"```console\n$ {block[1]}\n{self.output_of(block[1])}```", page))
            for made, kept in PICTURES.items():
                shutil.copy(self.folder / made, ROOT / "docs/images" / kept)
            return
        for command, shown in BLOCK.findall(page):
            self.compare(command, shown, self.output_of(command))
        for name in "table.csv", "report.html", "comparison.html", *PICTURES:
            self.assertTrue((self.folder / name).is_file(), name)
