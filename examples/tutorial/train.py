"""Train a small classifier on Fashion-MNIST, and write net.onnx with images to calibrate it on and to test it on."""

import gzip

import numpy as np
import torch
from torch import nn

TRAINING_IMAGES, CALIBRATION_IMAGES, TEST_IMAGES, BATCH = 20_000, 32, 300, 50


def read(part: str, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """From Debian's dataset-fashion-mnist."""
    def content(name: str, header_bytes: int) -> np.ndarray:
        with gzip.open(f"/usr/share/datasets/fashion-mnist/{part}-{name}-ubyte.gz") as file:
            return np.frombuffer(file.read(), np.uint8, offset=header_bytes)

    images = content("images-idx3", 16).reshape(-1, 1, 28, 28)[:count] / np.float32(255)
    return torch.tensor(images), torch.tensor(content("labels-idx1", 8)[:count].astype(np.int64))


torch.manual_seed(1)
torch.set_num_threads(1)
net = nn.Sequential(nn.Conv2d(1, 16, 5, stride=2, padding=2), nn.ReLU(),
                    nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.ReLU(),
                    nn.Flatten(), nn.Linear(32 * 7 * 7, 10))
optimiser = torch.optim.Adam(net.parameters(), lr=0.003)
images, labels = read("train", TRAINING_IMAGES)
for batch, classes in zip(images.split(BATCH), labels.split(BATCH)):
    optimiser.zero_grad()
    nn.functional.cross_entropy(net(batch), classes).backward()
    optimiser.step()
np.save("samples.npy", images[:CALIBRATION_IMAGES].numpy())

images, labels = read("t10k", TEST_IMAGES)
print(f"top-1 in PyTorch: {(net(images).argmax(1) == labels).float().mean():.1%}")
torch.onnx.export(net.eval(), (images[:1],), "net.onnx", input_names=["image"], output_names=["logits"])
np.save("image.npy", images[:1].numpy())
np.save("images.npy", images.numpy())
np.save("labels.npy", labels.numpy())
