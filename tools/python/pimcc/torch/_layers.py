"""Linear layers and convolutions that compute through their tiles."""

from collections.abc import Iterable
from typing import Optional, Union

from torch import Tensor, nn

from ..errors import UserError
from ._tiles import Tiles


class Die:
    """The draw that all layers of one simulated chip share."""

    normal = 0.0


class ChipLinear(nn.Linear):
    tiles: Tiles
    die: Die

    def product(self, inputs: Tensor, weight: Tensor, bias: Optional[Tensor]) -> Tensor:
        return nn.functional.linear(inputs, weight, bias)

    def forward(self, input: Tensor) -> Tensor:
        return self.tiles.forward(self.product, input, self.weight, self.bias, self.die.normal)


class ChipConv1d(nn.Conv1d):
    tiles: Tiles
    die: Die
    product = nn.Conv1d._conv_forward

    def forward(self, input: Tensor) -> Tensor:
        return self.tiles.forward(self.product, input, self.weight, self.bias, self.die.normal)


class ChipConv2d(nn.Conv2d):
    tiles: Tiles
    die: Die
    product = nn.Conv2d._conv_forward

    def forward(self, input: Tensor) -> Tensor:
        return self.tiles.forward(self.product, input, self.weight, self.bias, self.die.normal)


ChipLayer = Union[ChipLinear, ChipConv1d, ChipConv2d]
CHIP_CLASSES: dict[type[nn.Module], type[nn.Module]] = {
    nn.Linear: ChipLinear, nn.Conv1d: ChipConv1d, nn.Conv2d: ChipConv2d}
# These multiply with their weights without calling a layer that could be replaced.
CLOSED_CLASSES = (nn.MultiheadAttention, nn.TransformerEncoderLayer, nn.RNNBase, nn.RNNCellBase, nn.Bilinear, nn.Conv3d,
                  nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)


def plain_class(layer: nn.Module) -> Optional[type[nn.Module]]:
    return next((plain for plain in CHIP_CLASSES if isinstance(layer, plain)), None)


def _is_within(name: str, outer: Iterable[str]) -> bool:
    return any(not own or name == own or name.startswith(own + ".") for own in outer)


def _cannot_be_replaced(layer: nn.Module) -> bool:
    plain = plain_class(layer)
    if plain is None:
        return isinstance(layer, CLOSED_CLASSES)
    return type(layer).forward is not plain.forward or not isinstance(layer.weight, nn.Parameter)


def replaceable_layers(module: nn.Module, exact: Iterable[str]) -> list[str]:
    """Their names. Refuses a layer whose products cannot be made noisy, unless it is within `exact`."""
    layers = dict(module.named_modules())
    exact = list(exact)
    for name in exact:
        if name not in layers:
            raise UserError(f"'exact' names '{name}', but the module has no such layer; named_modules() lists them")
    refused: list[str] = []
    for name, layer in layers.items():
        if _cannot_be_replaced(layer) and not _is_within(name, exact + refused):
            refused.append(name)
    if refused:
        listed = ", ".join(f"'{name}' ({type(layers[name]).__name__})" for name in refused)
        raise UserError(f"the chip's errors cannot be put into {listed}; build it from plain nn.Linear, nn.Conv1d or "
                        f"nn.Conv2d layers, or train it without them by exact={refused}")
    return [name for name, layer in layers.items() if plain_class(layer) and not _is_within(name, exact)]
