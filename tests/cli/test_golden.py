"""Each tests/golden/NAME.ir begins with `# pimcc opt ARGUMENTS`, which must print NAME.expected.

tools/update_goldens.sh rewrites the expected files.
"""

import re
import shlex

import numpy as np
from harness import ROOT, CliTest

SOURCES = sorted((ROOT / "tests" / "golden").glob("*.ir"))


def arguments_of(source):
    return shlex.split(source.read_text().splitlines()[0].removeprefix("# pimcc opt"))


class GoldenTest(CliTest):
    def test_passes_print_their_snapshots(self):
        for source in SOURCES:
            with self.subTest(source.name):
                printed = self.pimcc("opt", source, *arguments_of(source)).stdout
                self.matches_golden(source.with_suffix(".expected"), printed)

    def test_snapshots_compute_what_their_sources_do(self):
        for source in SOURCES:
            with self.subTest(source.name):
                outputs = []
                for index, file in enumerate([source, source.with_suffix(".expected")]):
                    result = self.json("run", file, "--no-timing", "--output-dir", f"{source.stem}{index}")
                    # Only a graph has an evaluator to be checked against.
                    self.assertEqual("match" in result, "pimcc graph" in file.read_text())
                    outputs.append([np.load(path) for path in sorted(self.folder.glob(f"{source.stem}{index}/*"))])
                self.assertTrue(outputs[0])
                for before, after in zip(*outputs, strict=True):
                    np.testing.assert_allclose(after, before, rtol=1e-3, atol=1e-4)

    def test_the_operator_tables_are_the_registrys(self):
        page = ROOT / "docs" / "operators.md"
        tables = self.pimcc("inspect", "--operators").stdout
        generated = r"(?s)(?<=<!-- generated -->\n).*(?=<!-- end -->)"
        self.matches_golden(page, re.sub(generated, lambda _: tables, page.read_text()))
