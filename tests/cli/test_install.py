"""cmake --install, and a program that uses the installed library."""

import re
import subprocess
from pathlib import Path

from harness import PIMCC, ROOT, CliTest


class Install(CliTest):
    def call(self, *command):
        done = subprocess.run(list(map(str, command)), cwd=self.folder, capture_output=True, text=True, timeout=600)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def test_the_program_and_the_library_work_from_the_prefix(self):
        build, prefix = Path(PIMCC).parent, self.folder / "prefix"
        self.call("cmake", "--install", build, "--prefix", prefix)
        examples = prefix / "share/doc/pimcc/examples"
        model = examples / "fashion_cnn"
        self.assertIn("match",
                      self.call(prefix / "bin/pimcc", "run", model / "model.onnx", "--data", model, "--core-count", 4,
                                "--effort", 0))
        for file in prefix.rglob("*.cmake"):
            self.assertNotIn(str(ROOT), file.read_text().replace(str(prefix), ""), file)

        # The same compiler and flags, which may hold sanitizers.
        settings = re.findall(r"^(?:CMAKE_CXX_COMPILER|CMAKE_CXX_FLAGS|CMAKE_GENERATOR):.*",
                              (build / "CMakeCache.txt").read_text(), re.M)
        self.call("cmake", "-S", examples / "library", "-B", "example", f"-DCMAKE_PREFIX_PATH={prefix}",
                  *("-D" + line for line in settings))
        self.call("cmake", "--build", "example")
        lines = self.call("example/core_scaling", model / "model.onnx", model / "input_0.npy", model / "output_0.npy")
        self.assertEqual(lines.count("outputs match"), 3)
