"""tools/dev/check_includes.py passes the project, and finds each kind of fault."""

import subprocess
import sys

from harness import ROOT, CliTest


class IncludesTest(CliTest):
    def check(self, root):
        done = subprocess.run([sys.executable, ROOT / "tools" / "dev" / "check_includes.py", root], capture_output=True,
                              text=True)
        return done.returncode, done.stderr.splitlines()

    def test_the_project_passes(self):
        self.assertEqual(self.check(ROOT), (0, []))

    def test_only_includes_of_earlier_folders_pass(self):
        self.write("ir/graph/fine.h", '#include "ir/base/error.h"\n#include "ir/graph/graph.h"\n')
        self.assertEqual(self.check(self.folder), (0, []))
        wrong = {"ir/base/right.h": "ir/graph/graph.h", "ir/plan/down.cpp": "passes/lower/view.h",
                 "sim/values/compiler.cpp": "scheduler/cost/costs.h", "tools/cli/unknown.cpp": "tests/random/dice.h"}
        for file, header in wrong.items():
            self.write(file, f'#include "{header}"\n')
        self.write("ir/stray.cpp", "")
        status, faults = self.check(self.folder)
        self.assertEqual(status, 1)
        self.assertCountEqual(faults, [*(f"{file} may not include {header}" for file, header in wrong.items()),
                                       "ir/stray.cpp is in none of the folders of check_includes.py"])
