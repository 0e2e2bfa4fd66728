"""A module on a chip."""

import copy
import itertools
import math
import os
import tempfile
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Optional, Union, cast

import numpy
import torch
from torch import Tensor, nn

from .._call import call
from ..chip import ChipLike, chip_options
from ..errors import PimccWarning, UserError
from ..results import Path
from ._layers import CHIP_CLASSES, ChipLayer, Die, plain_class, replaceable_layers
from ._marks import Exported
from ._onnx import to_onnx
from ._tiles import Tiles

Samples = Union[Tensor, Sequence[Tensor]]

# Weights are clipped at so many times their filter's root mean square. A guess.
USUAL_CLIP = 2.0
SAMPLES_KEPT = 32
CHIPS_FOR_RATIOS = 128


def _as_inputs(samples: Samples) -> tuple[Tensor, ...]:
    inputs = tuple(torch.as_tensor(part) for part in (samples if isinstance(samples, (tuple, list)) else [samples]))
    if not inputs or any(part.dim() == 0 or len(part) == 0 or not part.isfinite().all() for part in inputs):
        raise UserError("'samples' must be a batch of finite inputs, or a tuple with one for each argument of forward")
    return inputs


def _sharing_copy(module: nn.Module) -> nn.Module:
    """Its layers can be replaced, and its parameters and buffers are still the module's."""
    return copy.deepcopy(module, {id(own): own for own in itertools.chain(module.parameters(), module.buffers())})


@contextmanager
def _watching(network: nn.Module, names: Iterable[str], see: Callable[[str, Tensor], None]) -> Iterator[None]:
    """Within it, the network is evaluated, and shows the inputs of those layers."""
    modes = {module: module.training for module in network.modules()}
    hooks = [network.get_submodule(name).register_forward_pre_hook(lambda _, inputs, name=name: see(name, inputs[0]))
             for name in names]
    network.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for hook in hooks:
            hook.remove()
        for module, is_training in modes.items():
            module.training = is_training


def _input_ranges(network: nn.Module, names: Iterable[str], inputs: Sequence[Tensor]) -> dict[str, tuple[float, float]]:
    """Of the layers that the inputs reach."""
    ranges: dict[str, tuple[float, float]] = {}

    def widen(name: str, values: Tensor) -> None:
        least, most = ranges.get(name, (0.0, 0.0))
        ranges[name] = (min(least, values.min().item()), max(most, values.max().item()))

    with _watching(network, names, widen):
        network(*inputs)
    return {name: (least, most if most > least else 1.0) for name, (least, most) in ranges.items()}


class OnChip(nn.Module):
    """What `on_chip` returns. Each call programs a new chip, from torch's random numbers.

    `digital` names the layers that the plan keeps off analog cells.
    """

    def __init__(self, module: nn.Module, samples: Samples, chip: ChipLike, clip: Optional[float],
                 exact: Iterable[str], options: dict[str, Any]) -> None:
        super().__init__()
        if plain_class(module):
            module = nn.Sequential(OrderedDict(layer=module)).train(module.training)
        names = replaceable_layers(module, exact)
        inputs = _as_inputs(samples)
        self.network = _sharing_copy(module)
        self.training = module.training
        self.digital: list[str] = []
        self._chip = chip
        self._options = options
        self._samples = tuple(part[:SAMPLES_KEPT].detach().cpu().clone() for part in inputs)
        self._die = Die()
        self._layers: dict[str, ChipLayer] = {}
        for name, (least, most) in _input_ranges(self.network, names, inputs).items():
            self._replace(name, least, most, clip)
        if not self._layers:
            raise UserError("the samples reach no nn.Linear, nn.Conv1d or nn.Conv2d, so there is nothing to train for")
        self._warn_of_exact_products(self.calibrate(), bool(exact))

    def _replace(self, name: str, least: float, most: float, clip: Optional[float]) -> None:
        layer = cast(ChipLayer, self.network.get_submodule(name))
        layer.__class__ = cast(type, CHIP_CLASSES[plain_class(layer) or nn.Linear])
        layer.tiles = Tiles(least, most, layer.weight.dim() - 2, clip).to(layer.weight.device).train(layer.training)
        layer.die = self._die
        self._layers[name] = layer

    def _warn_of_exact_products(self, foreign: list[str], is_intended: bool) -> None:
        if self.digital:
            warnings.warn(f"the plan leaves these layers digital, so they get no noise: {', '.join(self.digital)}",
                          PimccWarning, stacklevel=4)
        if foreign and not is_intended:
            warnings.warn("these products lie in analog cells, but belong to no nn.Linear or convolution, so they are "
                          f"trained without errors: {', '.join(foreign)}", PimccWarning, stacklevel=4)

    def _input_names(self) -> list[str]:
        return ["input"] if len(self._samples) == 1 else [f"input_{index}" for index in range(len(self._samples))]

    def input_ranges(self) -> dict[str, tuple[float, float]]:
        """By layer: the least and the most that its inputs are clipped to."""
        return {name: layer.tiles.input_range() for name, layer in self._layers.items()}

    def to_onnx(self, **names: Any) -> Exported:
        names = {"input_names": self._input_names(), **names}
        return to_onnx(self.network, self.input_ranges(), [part[:1] for part in self._samples], **names)

    def calibrate(self) -> list[str]:
        """Compiles the module as it is now, and takes the tiles and their errors from that program.

        Evaluation does so by itself once training has moved the weights. Returns the analog products that are no layer.
        """
        model, unclipped = self.to_onnx()
        # Clipping the model's own inputs would take a pass of the chip over them.
        for name in unclipped:
            self._layers[name].tiles.log_scale.requires_grad_(False)
        with tempfile.TemporaryDirectory(prefix="pimcc-") as folder:
            samples = os.path.join(folder, "samples.npz")
            numpy.savez(samples, **{name: part.numpy() for name, part in zip(self._input_names(), self._samples)})
            keywords = {"model": model, "calibrate": samples, **self._options}
            described = call("layer_models", chip_options(self._chip), keywords)
        rows = {row["layer"]: row for row in described.figures["layers"]}
        self.digital = [name for name in self._layers if name not in rows or not rows[name]["is_analog"]]
        for name, layer in self._layers.items():
            if name not in rows:
                continue
            if (len(rows[name]["filter_norms"]), len(rows[name]["columns"])) != layer.weight.flatten(1).shape:
                raise UserError(f"the compiler gives '{name}' other weights than its own, so its tiles cannot be "
                                f"imitated; train it without errors by exact=['{name}']")
            layer.tiles.adopt(rows[name], layer.weight)
        return [name for name, row in rows.items() if row["is_analog"] and name.partition("#")[0] not in self._layers]

    def _calibrate_if_stale(self) -> None:
        if any(layer.tiles.is_stale(layer.weight) for layer in self._layers.values()):
            self.calibrate()

    def _program_new_chip(self) -> None:
        self._die.normal = torch.randn(()).item()

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        if not self.training:
            self._calibrate_if_stale()
        self._program_new_chip()
        return self.network(*inputs, **keywords)

    def signal_to_error(self, samples: Samples) -> dict[str, float]:
        """By layer, in dB, as `pimcc accuracy` defines it."""
        self._calibrate_if_stale()
        powers = {name: [0.0, 0.0] for name, layer in self._layers.items() if layer.tiles.figures is not None}

        def add(name: str, inputs: Tensor) -> None:
            layer = self._layers[name]
            signal, error = layer.tiles.powers(layer.product, inputs, layer.weight, self._die.normal)
            powers[name] = [powers[name][0] + signal, powers[name][1] + error]

        with _watching(self.network, powers, add):
            for _ in range(CHIPS_FOR_RATIOS):
                self._program_new_chip()
                self.network(*_as_inputs(samples))
        return {name: 10 * math.log10(signal / error) if signal > 0 and error > 0 else math.inf
                for name, (signal, error) in powers.items()}


def on_chip(module: nn.Module, samples: Samples, chip: ChipLike = None, *, clip: Optional[float] = USUAL_CLIP,
            exact: Iterable[str] = (), **options: Any) -> OnChip:
    """A module that computes as `module` would on the chip, and trains `module`'s own parameters.

    `samples` is a batch of inputs, which sets the first ranges. Training clips each filter's weights at `clip` times
    their root mean square. The layers in `exact` get no errors. The other keywords are the compiler's, such as `layer`.
    """
    if clip is not None and not clip > 1:
        raise UserError(f"'clip' is {clip}, but must be above 1, or None to leave the weights alone")
    return OnChip(module, samples, chip, clip, [exact] if isinstance(exact, str) else list(exact), options)


def export(noisy: OnChip, file: Path, **names: Any) -> None:
    """Writes ONNX for one sample, without the errors and with the learnt ranges.

    `names` are `torch.onnx.export`'s `input_names` and `output_names`.
    """
    if not isinstance(noisy, OnChip):
        raise UserError(f"export takes what on_chip returned, not a {type(noisy).__name__}")
    content = noisy.to_onnx(**names).model.SerializeToString()
    try:
        with tempfile.TemporaryDirectory(prefix=".pimcc-", dir=os.path.dirname(os.path.abspath(file))) as folder:
            aside = os.path.join(folder, "model.onnx")
            with open(aside, "wb") as written:
                written.write(content)
            os.replace(aside, file)
    except OSError as error:
        raise UserError(f"'{os.fspath(file)}' was not written: {error.strerror}") from error
