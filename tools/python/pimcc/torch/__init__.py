"""Trains a PyTorch module for a chip. docs/training.md has an example.

    noisy = pimcc.torch.on_chip(module, samples, chip)
    ...  # any training loop
    pimcc.torch.export(noisy, "trained.onnx")
"""

from ._network import OnChip, export, on_chip

__all__ = ["OnChip", "export", "on_chip"]
