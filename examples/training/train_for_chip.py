"""Train a small CNN on Fashion-MNIST, lose its accuracy on a noisy chip, and win it back in three ways."""

import argparse
import copy
import gzip
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

import pimcc
import pimcc.torch

PROGRAMMING_NOISE = 0.12
CHIP = pimcc.Chip("isaac168", {"precision.weight": 4, "crossbar.cell_bits": 4, "device.differential": True,
                               "precision.partial_sum": 16, "device.programming_noise": PROGRAMMING_NOISE})
BATCH = 128
LEARNING_RATE = 0.003
# A pair of cells has two errors.
PLAIN_NOISE = PROGRAMMING_NOISE * 2 ** 0.5

Data = tuple[torch.Tensor, torch.Tensor]


def read(part: str, count: int) -> Data:
    """From Debian's dataset-fashion-mnist."""
    def content(name: str, header_bytes: int) -> np.ndarray:
        with gzip.open(f"/usr/share/datasets/fashion-mnist/{part}-{name}-ubyte.gz") as file:
            return np.frombuffer(file.read(), np.uint8, offset=header_bytes)

    images = content("images-idx3", 16).reshape(-1, 1, 28, 28)[:count] / np.float32(255)
    return torch.tensor(images), torch.tensor(content("labels-idx1", 8)[:count].astype(np.int64))


def small_cnn() -> nn.Module:
    def block(channels: int, filters: int) -> list[nn.Module]:
        return [nn.Conv2d(channels, filters, 3, stride=2, padding=1), nn.BatchNorm2d(filters), nn.ReLU()]

    return nn.Sequential(*block(1, 8), *block(8, 16), *block(16, 32), nn.Flatten(), nn.Linear(32 * 4 * 4, 10))


def train(net: nn.Module, data: Data, epochs: int, before_step: Callable[[], None] = lambda: None,
          after_gradients: Callable[[], None] = lambda: None) -> None:
    images, labels = data
    batches = [batch for _ in range(epochs) for batch in torch.randperm(len(images)).split(BATCH)]
    optimiser = torch.optim.Adam(net.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, len(batches))
    net.train()
    for batch in batches:
        optimiser.zero_grad()
        before_step()
        nn.functional.cross_entropy(net(images[batch]), labels[batch]).backward()
        after_gradients()
        optimiser.step()
        schedule.step()
    net.eval()


def train_with_plain_noise(net: nn.Module, data: Data, epochs: int) -> None:
    """The usual recipe: each step sees the weights with noise in proportion to their filter's largest."""
    weights = [layer.weight.data.flatten(1) for layer in net.modules() if isinstance(layer, (nn.Conv2d, nn.Linear))]
    noises: list[torch.Tensor] = []

    def add() -> None:
        for matrix in weights:
            noises.append(torch.randn_like(matrix) * PLAIN_NOISE * matrix.abs().amax(1, keepdim=True))
            matrix += noises[-1]

    def remove() -> None:
        for matrix in reversed(weights):
            matrix -= noises.pop()

    train(net, data, epochs, add, remove)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--training-images", type=int, default=60_000)
    parser.add_argument("--test-images", type=int, default=2_000)
    parser.add_argument("--chips", type=int, default=5, help="to simulate; each has other errors")
    parser.add_argument("--epochs", type=int, default=4, help="for the chip, after two without it")
    parser.add_argument("--without-protect", action="store_true")
    arguments = parser.parse_args()
    torch.manual_seed(1)
    data = read("train", arguments.training_images)
    images, labels = read("t10k", arguments.test_images)
    test: dict[str, Any] = {"images": images.numpy(), "labels": labels.numpy(), "seeds": arguments.chips}

    def show(what: str, file: str, **options: Any) -> None:
        result = pimcc.accuracy(file, CHIP, **test, **options)
        print(f"{what:28} {result.ideal_accuracy:6.1%} ideal {result.device_accuracy:6.1%} on the chip "
              f"{result.energy_pj / 1e6:6.2f} uJ {result.latency_ns / 1e3:6.1f} us", flush=True)

    net = small_cnn()
    train(net, data, 2)
    torch.onnx.export(net, (images[:1],), "float.onnx")
    show("trained without the chip", "float.onnx")

    plain = copy.deepcopy(net)
    train_with_plain_noise(plain, data, arguments.epochs)
    torch.onnx.export(plain, (images[:1],), "plain.onnx")
    show("with plain weight noise", "plain.onnx")

    noisy = pimcc.torch.on_chip(net, data[0][:BATCH], CHIP)
    train(noisy, data, arguments.epochs)
    pimcc.torch.export(noisy, "trained.onnx")
    show("trained for the chip", "trained.onnx")

    if arguments.without_protect:
        return
    protected = pimcc.protect("float.onnx", CHIP, data[0][:300].numpy(), data[1][:300].numpy(), max_loss=0.03, effort=0)
    show("not trained, but protected", "float.onnx", layers=protected["layers"])


if __name__ == "__main__":
    main()
