"""Runs the built pimcc as a user would. ctest names the executable in PIMCC."""

import json
import os
import resource
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
PIMCC = os.environ.get("PIMCC", str(ROOT / "build" / "pimcc"))


def cap_memory(gigabytes):
    """For a subprocess's preexec_fn."""
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (int(gigabytes * 2 ** 30),) * 2)


def without_search(arguments):
    """The arguments as text. A search compiles many times, so this leaves it out unless they set an effort or plan."""
    words = [str(argument) for argument in arguments]
    has_model = any(word.endswith((".onnx", ".ir")) for word in words)
    compiles = has_model and words[0] in ("compile", "run", "sweep", "accuracy", "generate", "protect",
                                          "advise")
    if compiles and not any(word.startswith(("--effort", "effort=", "--plan")) for word in words):
        words[1:1] = ["--effort", "0"]
    return words


class CliTest(unittest.TestCase):
    """Each test runs in a fresh folder, self.folder."""

    # At the default effort, as for a user. A class turns this off if it pins the mapper's own choice or would be slow.
    searches = "PIMCC_TEST_WITHOUT_SEARCH" not in os.environ

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def pimcc(self, *arguments, status=0, **options):
        words = map(str, arguments) if self.searches else without_search(arguments)
        done = subprocess.run([PIMCC, *words], cwd=self.folder, capture_output=True, text=True,
                              errors="replace", timeout=300, **options)
        self.assertIn(done.returncode, [status] if isinstance(status, int) else status, done.stdout + done.stderr)
        return done

    def json(self, *arguments, status=0):
        return json.loads(self.pimcc(*arguments, "--json", status=status).stdout)

    def refused(self, *arguments, saying):
        """Exit status 2, with `saying`, a string or several, on standard error."""
        message = self.pimcc(*arguments, status=2).stderr
        for part in [saying] if isinstance(saying, str) else saying:
            self.assertIn(part, message)

    def matches_golden(self, file, text):
        """The file holds the text; tools/update_goldens.sh makes it so."""
        if os.environ.get("PIMCC_UPDATE_GOLDENS"):
            file.write_text(text)
        self.maxDiff = None
        self.assertEqual(file.read_text(), text, "if the change is intended, run tools/update_goldens.sh")

    def write(self, name, content):
        """A file of bytes, text, or anything else as JSON."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, (bytes, str)):
            content = json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path
