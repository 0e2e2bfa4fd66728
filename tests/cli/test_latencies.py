"""The simulated times of real networks are pinned in tests/golden/latencies.json.

They are the same on any machine. tools/update_goldens.sh rewrites them.
"""

import json
import subprocess
import sys

from harness import ROOT, CliTest

# The model, the chip, the timing rules and the objective. The first three are the README's figures.
CASES = [
    ("resnet18", "mesh64", "pimsim", "latency"),
    ("resnet18", "isaac168", "pimsim", "latency"),
    ("squeezenet", "isaac168", "pimsim", "latency"),
    ("mobilenet_v2", "mesh256", "strict", "latency"),
    ("vit_tiny", "mesh64", "strict", "latency"),
    ("fashion_cnn", "mesh256", "strict", "latency"),
    ("fashion_cnn", "mesh64", "strict", "throughput"),
    ("squeezenet", "mesh64", "strict", "throughput"),
]
STREAM_SAMPLES = 8


class LatencyTest(CliTest):
    searches = True

    def model(self, name):
        if name == "fashion_cnn":
            return ROOT / "examples" / name / "model.onnx"
        if not (self.folder / name).exists():
            subprocess.run([sys.executable, ROOT / "tools" / "fill_models.py", self.folder, name], check=True,
                           stdout=subprocess.DEVNULL)
        return self.folder / name / "model.onnx"

    def times(self, name, chip, rules, objective):
        self.pimcc("compile", self.model(name), "-o", "program", "--format", "binary", "--target", chip,
                   "--timing-rules", rules, "--objective", objective)
        samples = STREAM_SAMPLES if objective == "throughput" else 1
        result = self.json("sim", "program", "--timing-only", "--samples", samples)
        keys = ["latency_ns", "interval_ns"] if samples > 1 else ["latency_ns"]
        return {key: round(result[key]) for key in keys}

    def test_real_networks_take_their_pinned_times(self):
        times = {" ".join(case): self.times(*case) for case in CASES}
        self.matches_golden(ROOT / "tests" / "golden" / "latencies.json", json.dumps(times, indent=2) + "\n")

    def test_layers_that_cannot_overlap_get_a_phase_each(self):
        command = ["run", self.model("vit_tiny"), "--timing-only", "--effort", 0, "--core-count", 16,
                   "--crossbar-count", 8, "--set", "crossbar.rewritable=true", "--set", "crossbar.write_time=2ns"]
        one_each = self.json(*command, "--disable", "shared-phases")
        self.assertLessEqual(self.json(*command)["latency_ns"], one_each["latency_ns"])
