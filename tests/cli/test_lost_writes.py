"""A full disk or an interrupt leaves the earlier program intact; a kill or a rival leaves one whole program."""

import os
import random
import resource
import shutil
import signal
import subprocess
import time

from harness import DATA, PIMCC, ROOT, CliTest, without_search
from small_models import save_dense

COMPILE = ["compile", str(ROOT / "examples/fashion_cnn/model.onnx"), "-o", "program"]
ROUNDS = int(os.environ.get("PIMCC_ROUNDS", "6"))


class LostWrites(CliTest):
    searches = False  # it would take too long

    def snapshot(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def test_a_full_disk(self):
        def small_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        for _ in "new folder", "earlier program":
            before = self.snapshot()
            message = self.pimcc(*COMPILE, "--core-count", 2, status=2, preexec_fn=small_files).stderr
            self.assertIn("the program was not written to 'program'", message)
            self.assertEqual(self.snapshot(), before)
            self.pimcc(*COMPILE, "--core-count", 4)

    def test_an_interrupt(self):
        self.pimcc(*COMPILE)
        finished = self.snapshot()
        self.pimcc(*COMPILE, "--core-count", 2)
        before = self.snapshot()
        process = subprocess.Popen([PIMCC, *without_search(COMPILE)], cwd=self.folder,
                                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None and not any(self.folder.glob("program/.pimcc-aside-*")):
            pass
        process.send_signal(signal.SIGTERM)
        self.assertIn(process.wait(), (0, 128 + signal.SIGTERM))
        self.assertTrue(self.snapshot() in (before, finished))  # the signal may come too late to stop the swap

    def test_expected_outputs_are_not_overwritten(self):
        shutil.copytree(DATA / "cases/gemm_transposed", self.folder / "d")
        (self.folder / "link").symlink_to("d")
        before = self.snapshot()
        run = ["run", "d/model.onnx", "--data", "d"]
        for folder in "d", "./d/", "link":
            self.refused(*run, "--output-dir", folder, saying="which is read as --data")
        self.refused(*run, "--trace", "d/input_0.npy", saying="would overwrite")
        self.assertEqual(self.snapshot(), before)


class OneWholeProgram(CliTest):
    """Two programs that differ in their weights, their cores and the form of their code."""

    searches = False  # it would take too long

    def setUp(self):
        super().setUp()
        self.commands = []
        self.whole = []
        for seed, options in enumerate([["--core-count", "64"], ["--core-count", "100", "--format", "binary"]]):
            save_dense(self.folder / f"{seed}.onnx", 300, 200, seed=seed)
            self.commands.append([PIMCC, *without_search(["compile", f"{seed}.onnx", "-o", "p", *options])])
            began = time.monotonic()
            self.assertEqual(self.start(seed).wait(), 0)
            self.seconds = time.monotonic() - began
            self.whole.append(self.program())
        self.mine = {"p/notes.txt": b"mine", "p/plots/a.csv": b"1,2"}

    def start(self, which):
        return subprocess.Popen(self.commands[which], cwd=self.folder, stdout=subprocess.DEVNULL)

    def program(self):
        return {path.name: path.read_bytes() for path in self.folder.glob("p/[!.]*")
                if path.is_file() and path.name not in ("notes.txt", "compile.json")}

    def prepare(self, existing):
        if not existing:
            return shutil.rmtree(self.folder / "p", ignore_errors=True)
        self.assertEqual(self.start(0).wait(), 0)
        self.assertEqual(list(self.folder.rglob(".pimcc-*")), [])
        for name, content in self.mine.items():
            self.write(name, content)

    def check(self, existing):
        self.assertTrue((self.folder / "p/config.json").exists())
        self.pimcc("sim", "p", "--timing-only")
        self.assertTrue(self.program() in self.whole)
        for name, content in self.mine.items() if existing else ():
            self.assertEqual((self.folder / name).read_bytes(), content)

    def test_racing_compiles(self):
        for existing in [False, True] * ROUNDS:
            self.prepare(existing)
            self.assertEqual([process.wait() for process in [self.start(0), self.start(1)]], [0, 0])
            self.check(existing)
            self.assertEqual(list(self.folder.rglob(".pimcc-*")), [])

    def test_killed_compiles(self):
        rng = random.Random(1)
        for existing in [False, True] * ROUNDS:
            self.prepare(existing)
            process = self.start(1)
            time.sleep(rng.uniform(0, self.seconds))
            process.kill()
            process.wait()
            if existing or (self.folder / "p").exists():
                self.check(existing)

    def test_a_kill_during_the_swap(self):
        for _ in range(ROUNDS):
            self.prepare(True)
            process = self.start(1)
            while process.poll() is None and not os.path.exists(self.folder / "p/.pimcc-incoming"):
                pass
            process.kill()
            process.wait()
            self.check(True)
            self.assertTrue(self.program() == self.whole[1])

    def test_leftovers_are_swept_up_unless_another_machine_may_be_writing(self):
        for name in "p/.pimcc-aside-1-0/core_0.json", ".pimcc-aside-2-0/weights.bin", "p/.pimcc-aside-3-0@elsewhere":
            self.write(name, "")
        self.assertEqual(self.start(0).wait(), 0)
        self.assertEqual([path.name for path in self.folder.rglob(".pimcc-*")], [".pimcc-aside-3-0@elsewhere"])
