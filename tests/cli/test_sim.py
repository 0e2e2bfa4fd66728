"""pimcc sim and disasm, on programs that no compiler of ours made."""

import gzip
import json
import random
import shutil
import subprocess
import sys

import numpy as np

from harness import DATA, CliTest

EXAMPLE = DATA / "example"


class Timing(CliTest):
    def test_agrees_with_pimsim_nn(self):
        subprocess.run([sys.executable, DATA / "timing" / "timing_cases.py", self.folder], check=True)
        for name, expected in json.loads((DATA / "timing" / "expected.json").read_text()).items():
            chip, case = name.split("/")
            # pimsim-nn ran with the energies of its own chip files, which version 1 of the presets has.
            target = self.write("chip.json", {"format_version": 1, "preset": chip})
            result = self.json("sim", case, "--target", target, "--timing-rules", "pimsim")
            for key, value in expected.items():
                self.assertAlmostEqual(result[key] / value, 1, delta=0.001, msg=f"{name} {key}")

    def test_reads_the_single_file_plain_or_gzipped(self):
        whole_crossbars = ["--set", "rules.skip_unused_lines=false"]  # that file does not say what a tile uses
        expected = self.json("sim", EXAMPLE, *whole_crossbars)
        self.pimcc("disasm", EXAMPLE, "--pimsim", "single.gz")
        self.write("single.json", gzip.decompress((self.folder / "single.gz").read_bytes()))
        for name in "single.gz", "single.json":
            self.assertEqual(self.json("sim", name, *whole_crossbars)["energy_pj"], expected["energy_pj"])
        self.refused("sim", "single.gz", "--data", EXAMPLE, saying="can only be timed")

    def test_samples_take_as_long_as_the_code_repeated(self):
        self.pimcc("disasm", EXAMPLE, "--pimsim", "once.gz")
        program = json.loads(gzip.decompress((self.folder / "once.gz").read_bytes()))
        self.write("four.json", {key: part * 4 if key.startswith("core") else part for key, part in program.items()})
        once = self.json("sim", "once.gz")["latency_ns"]
        stream = self.json("sim", "once.gz", "--samples", 4)
        self.assertEqual(stream["total_ns"], self.json("sim", "four.json")["latency_ns"])
        self.assertLess(stream["interval_ns"], once, "core 0 begins a sample while core 1 ends the one before")

    def test_breakdown_and_trace(self):
        done = self.pimcc("sim", EXAMPLE, "--timing-only", "--target", "mesh64", "--breakdown", "--trace", "trace.json",
                          "--trace-cores", "1", "--trace-window", "0:1us")
        self.assertIn("Cores: busy / stalled", done.stdout)
        self.assertEqual(done.stderr, "")
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        self.assertEqual([event["name"] for event in events if event["ph"] == "X"], ["ld", "mvmul"])
        self.refused("sim", EXAMPLE, "--trace-window", "2us:1us", saying="ends before it begins")
        self.refused("sim", EXAMPLE, "--trace-cores", "2", saying="from 0 to 1")


class Values(CliTest):
    def test_matches_and_writes_outputs(self):
        result = self.json("sim", EXAMPLE, "--data", EXAMPLE, "--output-dir", "out")
        self.assertTrue(result["match"])
        self.assertEqual((result["instructions"], result["timing_rules"]), (22, "strict"))
        np.testing.assert_allclose(np.load(self.folder / "out/output_0.npy"), np.load(EXAMPLE / "output_0.npy"), 1e-5)

    def test_inputs_as_numpy_saves_them(self):
        x = np.load(EXAMPLE / "input_0.npy")
        for variant in x.astype(">f4"), x.astype("f8"), np.asfortranarray(x), x.astype("f2"):
            np.save(self.folder / "é x.npy", variant)
            self.assertTrue(self.json("sim", EXAMPLE, "--data", EXAMPLE, "--input", "x=é x.npy",
                                      "--no-timing")["match"])

    def test_a_mismatch_is_status_1(self):
        np.save(self.folder / "input_0.npy", np.load(EXAMPLE / "input_0.npy"))
        np.save(self.folder / "output_0.npy", np.load(EXAMPLE / "output_0.npy") + [0, 0, 0, 0.25, 0, 0])
        self.assertIn("'y' differs in 1 of 6 elements; worst at [0, 3]",
                      self.pimcc("sim", EXAMPLE, "--data", ".", status=1).stderr)
        self.assertTrue(self.json("sim", EXAMPLE, "--data", ".", "--atol", 0.3)["match"])

    def test_wrong_data_is_refused(self):
        np.save(self.folder / "small.npy", np.zeros(3))
        self.refused("sim", EXAMPLE, "--input", "x=small.npy", saying="compiled for 1x200")
        self.refused("sim", EXAMPLE, "--input", "z=small.npy", saying="there is no input 'z'")
        self.refused("sim", EXAMPLE, "--no-timing", saying="the input 'x' is missing")
        self.refused("sim", EXAMPLE, "--data", ".", saying="holds no input_<i>")
        self.refused("sim", EXAMPLE, "--data", "gone", saying="not a folder")
        self.refused("sim", EXAMPLE, "--no-timing", "--timing-only", saying="nothing to simulate")
        self.refused("sim", EXAMPLE, "--timing-only", "--dump", "0:0:1", saying="need values")
        self.refused("sim", EXAMPLE, "--data", EXAMPLE, "--no-timing", "--samples", 2, saying="need timing")
        self.refused("sim", EXAMPLE, "--data", EXAMPLE, "--dump", "0:1048576:1", saying="cannot dump")
        self.refused("sim", "model.onnx", saying="is a model, not a program")

    def test_text_trace_dump_and_listing(self):
        result = self.json("sim", EXAMPLE, "--data", EXAMPLE, "--text-trace", "trace.txt", "--trace-cores", "0",
                           "--dump", "global:6:2", "--dump", "0:127:2")
        x = np.load(EXAMPLE / "input_0.npy")[0]
        self.assertEqual(result["dumps"], {"global:6:2": list(x[:2]), "0:127:2": [x[127], None]})
        lines = (self.folder / "trace.txt").read_text().splitlines()
        self.assertEqual(len(lines), 7)
        self.assertIn("r0 = 6", lines[1])
        self.assertIn(f"global @6  writes @0 [{x[0]:.6g} ", lines[4])
        self.assertEqual(self.json("disasm", EXAMPLE, "--cores", 1, "--from", 7, "--count", 1),
                         {"core1": ["vvadd rd=r3 rs1=r3 rs2=r2 len=6"]})

    def test_damaged_programs_never_crash(self):
        shutil.copytree(EXAMPLE, self.folder / "program")
        rng = random.Random(1)
        for _ in range(100):
            file = self.folder / "program" / rng.choice(["config.json", "core_0.json", "core_1.json"])
            intact = file.read_bytes()
            at = rng.choice([i for i, byte in enumerate(intact) if chr(byte).isdigit()])
            file.write_bytes(intact[:at] + rng.choice([b"-1", b"9", b"99999", b"2147483647", b"[",
                                                       b""]) + intact[at + 1:])
            self.pimcc("sim", "program", "--data", EXAMPLE, status=(0, 1, 2))
            file.write_bytes(intact)
