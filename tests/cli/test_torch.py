"""pimcc.torch, beside `pimcc accuracy`."""

import copy
import importlib.util
import json
import os
import re
import subprocess
import sys
import unittest

import numpy as np
import onnx
import pimcc
from harness import ROOT, CliTest

HAS_TORCH = importlib.util.find_spec("torch") and os.path.isdir("/usr/share/datasets/fashion-mnist")
EXAMPLE = ROOT / "examples/training"
if HAS_TORCH:
    import pimcc.torch
    import torch
    from torch import nn
    sys.path.insert(0, str(EXAMPLE))
    import train_for_chip as example

NOISY = {"device.programming_noise": 0.05}


class WithoutTorch(unittest.TestCase):
    def test_the_package_does_not_import_it(self):
        subprocess.run([sys.executable, "-c", "import pimcc, sys; assert 'torch' not in sys.modules"], check=True)


@unittest.skipUnless(HAS_TORCH, "needs the packages of .ci/packages.txt")
class Torch(CliTest):
    def setUp(self):
        super().setUp()
        torch.manual_seed(0)
        self.file = self.folder / "net.onnx"

    def assert_ratios_agree(self, noisy, chip, samples, **options):
        pimcc.torch.export(noisy, self.file)
        simulated = pimcc.accuracy(self.file, chip, samples.numpy(), seeds=32, effort=0, **options)["layers"]
        ratios = noisy.signal_to_error(samples[:30])
        self.assertEqual(len(simulated), len(ratios))
        for layer in simulated:
            self.assertAlmostEqual(ratios[layer["name"]], layer["signal_to_error_db"], delta=1, msg=(chip, layer))

    def test_the_module_agrees_with_the_simulator(self):
        # In float32, each processor would train another network.
        net = example.small_cnn().double()
        images, labels = example.read("train", 8000)
        example.train(net, (images.double(), labels), 1)
        net.float()
        images, labels = example.read("t10k", 500)
        for chip in example.CHIP, "hermes64", "neurram48":
            noisy = pimcc.torch.on_chip(net, images[:32], chip, effort=0)
            self.assert_ratios_agree(noisy, chip, images[:32])
            simulated = pimcc.accuracy(self.file, chip, images.numpy(), labels.numpy(), seeds=12, effort=0)
            with torch.no_grad():
                own = np.mean([(noisy(images).argmax(1) == labels).float().mean() for _ in range(24)])
            self.assertAlmostEqual(own, simulated.device_accuracy, delta=0.02)

    def test_other_layers_and_chips_agree_too(self):
        net = nn.Sequential(nn.Conv1d(6, 40, 5, padding=2, padding_mode="reflect"), nn.BatchNorm1d(40), nn.Tanh(),
                            nn.Conv1d(40, 48, 3, dilation=2), nn.ReLU(), nn.Flatten(),
                            nn.Linear(48 * 8, 64, bias=False))
        samples = torch.randn(32, 6, 12)
        for preset, settings in (("reference", NOISY), ("isaac168", {**NOISY, "precision.partial_sum": 16}),
                                 ("reference", {"adc.bits": 5}), ("reference", {"precision.weight": 1}),
                                 ("reference", {"device.dac_noise": 0.03, "device.adc_noise": 0.01}),
                                 ("reference", {"device.model": "pcm", "device.drift_time": "1d"}),
                                 ("neurram48", {"device.stuck_off": 0.05, "device.wire_resistance": 1})):
            chip = pimcc.Chip(preset, {**settings, "core.count": 16})
            with self.subTest(preset=preset, settings=settings):
                self.assert_ratios_agree(pimcc.torch.on_chip(net.eval(), samples, chip, effort=0), chip, samples)

    def test_training_moves_the_modules_own_parameters_and_the_ranges(self):
        net = example.small_cnn()
        data = example.read("train", 1024)
        before = copy.deepcopy(net.state_dict())
        noisy = pimcc.torch.on_chip(net, data[0][:32], example.CHIP, effort=0)
        first_ranges = noisy.input_ranges()
        self.assertTrue(all(torch.equal(value, before[key]) for key, value in net.state_dict().items()))
        example.train(noisy, data, 1)
        self.assertEqual(list(net.state_dict()), list(before))
        self.assertFalse(any(torch.equal(value, before[key]) for key, value in net.state_dict().items()))
        weights = net[-1].weight
        self.assertLess((weights.abs().amax(1) / weights.square().mean(1).sqrt()).max(), 2.2)
        self.assertEqual([name for name, ends in noisy.input_ranges().items() if ends == first_ranges[name]], ["0"])

        pimcc.torch.export(noisy, self.file)
        onnx.checker.check_model(onnx.load(self.file))
        pimcc.compile(self.file, example.CHIP, calibrate=data[0][:2].numpy() / 100, effort=0).save(self.folder / "p")
        steps = [scale["step"] for scale in json.loads((self.folder / "p/calibration.json").read_text())["scales"]]
        for _, most in noisy.input_ranges().values():
            self.assertTrue(np.isclose(steps, most / 255).any())

    def test_the_ranges_cost_the_chip_little(self):
        net, samples = example.small_cnn().eval(), example.read("t10k", 4)[0]
        torch.onnx.export(net, (samples[:1],), self.folder / "plain.onnx")
        for chip in example.CHIP, "reference":
            pimcc.torch.export(pimcc.torch.on_chip(net, samples, chip, effort=0), self.file)
            plain, clipped = (pimcc.compile(file, chip, effort=0).run()
                              for file in (self.folder / "plain.onnx", self.file))
            self.assertLess(clipped.latency_ns, 1.25 * plain.latency_ns)

    def test_the_export_computes_what_the_module_does(self):
        class Twice(nn.Module):
            def __init__(self):
                super().__init__()
                self.query, self.key, self.unused = nn.Linear(8, 8), nn.Linear(8, 8), nn.Linear(8, 8)

            def forward(self, x, y):
                return (self.query(x) @ self.key(y).transpose(1, 2)).softmax(2) @ self.query(y)

        net, samples = Twice().eval(), (torch.randn(8, 5, 8), torch.randn(8, 5, 8))
        noisy = pimcc.torch.on_chip(net, samples, effort=0)
        pimcc.torch.export(noisy, self.file, input_names=["x", "y"], output_names=["z"])
        result = pimcc.run(self.file, inputs={"x": samples[0][:1].numpy(), "y": samples[1][:1].numpy()}, effort=0)
        wanted = net(*samples).detach()
        np.testing.assert_allclose(result.outputs["z"], wanted[:1], atol=1e-4)
        np.testing.assert_allclose(noisy(*samples).detach(), wanted, atol=0.05)

    def test_digital_layers_are_named(self):
        net = nn.Sequential(nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 4))
        with self.assertWarnsRegex(pimcc.PimccWarning, "digital.*: 2$"):
            noisy = pimcc.torch.on_chip(net, torch.rand(4, 16), layer={"2": {"unit": "digital"}}, effort=0)
        self.assertEqual(noisy.digital, ["2"])
        noisy(torch.rand(3, 16)).sum().backward()
        self.assertGreater(net[2].weight.grad.abs().sum(), 0)

    def test_refusals_name_the_layer(self):
        class Recurrent(nn.Module):
            def __init__(self):
                super().__init__()
                self.memory, self.head = nn.LSTM(4, 8, batch_first=True), nn.Linear(8, 2)

            def forward(self, x):
                return self.head(self.memory(x)[0][:, -1])

        class Odd(nn.Module):
            def forward(self, x):
                return torch.special.zeta(x + 2, x + 1)

        samples = torch.rand(2, 3, 4)
        for net, saying in ((Recurrent(), r"'memory' \(LSTM\).*exact="), (nn.ReLU(), "no nn.Linear"),
                            (nn.Sequential(nn.TransformerEncoderLayer(4, 2, 8)), r"'0' \(TransformerEncoderLayer\)"),
                            (nn.Sequential(nn.Linear(4, 4), nn.Sequential(Odd())),
                             r"'1.0' \(Odd\) cannot be exported")):
            with self.assertRaisesRegex(pimcc.UserError, saying):
                pimcc.torch.on_chip(net, samples, effort=0)
        noisy = pimcc.torch.on_chip(Recurrent(), samples, exact=["memory"], effort=0)
        self.assertEqual(list(noisy.input_ranges()), ["head"])

    def test_the_example_wins_accuracy_back(self):
        sizes = "--training-images 16000 --test-images 300 --chips 20 --epochs 2 --without-protect".split()
        printed = subprocess.run([sys.executable, EXAMPLE / "train_for_chip.py", *sizes], cwd=self.folder, text=True,
                                 capture_output=True, check=True).stdout
        untrained, _, trained = map(float, re.findall(r"([\d.]+)% on the chip", printed))
        self.assertGreater(trained, untrained + 2)
