"""The section on pimcc.torch, which needs PyTorch and Fashion-MNIST."""

import copy
import importlib
import statistics
import sys
import time
from typing import Any

from .base import ROOT, Benchmark, row, table

CHIPS_SIMULATED = 10
CHIPS_IN_TORCH = 40
STEPS_TIMED = 20


class Training(Benchmark):
    def training(self) -> None:
        sys.path[:0] = [str(self.options.pimcc.parent / "python"), str(ROOT / "examples/training")]
        self.example: Any = importlib.import_module("train_for_chip")
        self.example.torch.manual_seed(2)
        self.data_set = self.example.read("train", 20_000)
        net = self.example.small_cnn()
        self.example.train(net, self.data_set, 1)
        chips = {"the example's": self.example.CHIP, "hermes64": "hermes64", "neurram48": "neurram48"}
        self.agreement(net, chips)
        self.steps(chips)

    def agreement(self, net: Any, chips: dict[str, Any]) -> None:
        pimcc, torch = self.example.pimcc, self.example.torch
        images, labels = self.example.read("t10k", 1000)
        table("The module against pimcc accuracy", "chip", "epochs for it", "pimcc", "module", "worst layer's ratio")
        for name, chip in chips.items():
            noisy = pimcc.torch.on_chip(copy.deepcopy(net), images[:32], chip)
            for epochs in 0, 1:
                if epochs > 0:
                    self.example.train(noisy, self.data_set, epochs)
                pimcc.torch.export(noisy, self.scratch / "net.onnx")
                simulated = pimcc.accuracy(self.scratch / "net.onnx", chip, images.numpy(), labels.numpy(),
                                           seeds=CHIPS_SIMULATED)
                with torch.no_grad():
                    right = sum((noisy(images).argmax(1) == labels).float().mean() for _ in range(CHIPS_IN_TORCH))
                ratios = noisy.signal_to_error(images[:30])
                misses = [ratios[layer["name"]] - layer["signal_to_error_db"] for layer in simulated["layers"]]
                row(name, epochs, f"{simulated.device_accuracy:.1%}", f"{right / CHIPS_IN_TORCH:.1%}",
                    f"{max(misses, key=abs):+.1f} dB")

    def steps(self, chips: dict[str, Any]) -> None:
        nn = self.example.nn
        data = tuple(part[:STEPS_TIMED * self.example.BATCH] for part in self.data_set)
        nets = {"the example's": self.example.small_cnn(),
                "3×3 filters and pools": nn.Sequential(
                    nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 32, 3, padding=1),
                    nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(32 * 7 * 7, 10)),
                "784-256-10": nn.Sequential(nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))}

        def step_seconds(net: Any) -> float:
            start = time.perf_counter()
            self.example.train(net, data, 1)
            return (time.perf_counter() - start) / STEPS_TIMED

        table("A training step, against a plain one", "network", "plain", *chips)
        for name, net in nets.items():
            on_chips = [self.example.pimcc.torch.on_chip(net, data[0][:32], chip) for chip in chips.values()]
            # In turns, since the machine's speed drifts.
            rounds = [[step_seconds(each) for each in (net, *on_chips)] for _ in range(self.options.repeats)]
            plain, *noisy = (float(statistics.median(times)) for times in zip(*rounds))
            row(name, f"{plain * 1e3:.1f} ms", *(f"{seconds / plain:.1f}×" for seconds in noisy))
