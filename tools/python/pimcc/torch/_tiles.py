"""One layer's product as the chip's tiles compute it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Optional

import torch
from torch import Tensor, nn

# A layer's own operation, on inputs, weights and a bias.
Product = Callable[[Tensor, Tensor, Optional[Tensor]], Tensor]

TINY = 1e-20
# Weights or a range that have moved by this share since the library measured them are measured again.
NOTABLE_CHANGE = 0.05


def _norms(matrix: Tensor) -> Tensor:
    return ((matrix * matrix).sum(1, keepdim=True) + TINY).sqrt()


def _as_one(value: Tensor) -> Tensor:
    """1, with the gradient of a factor that is proportional to `value`."""
    return value / value.detach()


class Programmed(NamedTuple):
    weights: Tensor  # as the cells hold them
    errors: Tensor  # of the cells alone, which the DACs' code for 0 drives too
    variances: Optional[Tensor]  # of the weights, from copy to copy


class Tiles(nn.Module):
    """The range of a layer's inputs, which is learnt, and its errors, which `adopt` takes from the library."""

    first_range: Tensor
    column_of: Tensor  # by input of a filter: the column whose scale its weight shares
    members: Tensor  # by column: its inputs, of which the first is repeated to fill the row
    crowding: Tensor  # by input of a filter: the factor by which its column's empty cells raise its error
    folded: Tensor  # by filter: the factor that the compiler folds in, as that of a batch norm
    cell_errors: Tensor
    cell_deviations: Tensor
    output_deviations: Tensor  # by filter, over its norm and the inputs' step
    measured_weights: Tensor

    def __init__(self, least: float, most: float, pixel_axes: int, clip: Optional[float]) -> None:
        super().__init__()
        self.register_buffer("first_range", torch.tensor([least, most]))
        self.log_scale = nn.Parameter(torch.zeros(()))
        self.pixel_axes = pixel_axes
        self.clip = clip
        self.figures: Optional[Mapping[str, Any]] = None  # without them the product is exact
        self.measured_log_scale = 0.0
        self.codes = (0.0, 1.0)
        self.usual_power: Optional[Tensor] = None

    def input_range(self) -> tuple[float, float]:
        least, most = (self.first_range * self.log_scale.exp()).tolist()
        return least, most

    def is_stale(self, weight: Tensor) -> bool:
        if self.figures is None:
            return False
        moved = (weight.flatten(1) - self.measured_weights).norm() > NOTABLE_CHANGE * self.measured_weights.norm()
        return bool(moved) or abs(self.log_scale.item() - self.measured_log_scale) > NOTABLE_CHANGE

    @torch.no_grad()
    def adopt(self, figures: Mapping[str, Any], weight: Tensor) -> None:
        def keep(name: str, value: Tensor) -> None:
            self.register_buffer(name, value.to(weight.device), persistent=False)

        def listed(key: str) -> Tensor:
            return torch.tensor(figures[key], dtype=weight.dtype, device=weight.device)

        matrix = weight.flatten(1)
        norms = _norms(matrix)
        # The compiler orders a filter's inputs in its own way. Their shares of the weights tell which is which.
        ranks = (matrix.abs() / norms).sum(0).argsort().argsort()
        places = listed("input_shares").argsort()[ranks]
        column_of = torch.tensor(figures["columns"], device=weight.device).unique(return_inverse=True)[1][places]
        keep("crowding", listed("cells_per_weight")[places].sqrt())
        sizes = column_of.bincount().tolist()
        members = [torch.cat([own, own[:1].expand(max(sizes) - len(own))]) for own in column_of.argsort().split(sizes)]
        keep("column_of", column_of)
        keep("members", torch.stack(members))
        keep("folded", listed("filter_norms") / norms[:, 0])
        keep("cell_errors", listed("cell_errors"))
        keep("cell_deviations", listed("cell_deviations"))
        keep("measured_weights", matrix.clone())
        self.figures = figures
        self.measured_log_scale = self.log_scale.item()
        least, most = self.input_range()
        step = figures["input_step"]
        self.codes = (least / step, most / step)
        self.usual_power = None

        of_converters = figures["product_variance"] * self._bounds(matrix).square().sum(1)
        of_sums = figures["sum_variance"] * len(sizes) / ((self.folded * step).square() + TINY)
        variances = of_converters + torch.where(self.folded > 0, of_sums, torch.zeros_like(of_sums))
        keep("output_deviations", variances.sqrt() / norms[:, 0])

    def _figure(self, key: str) -> float:
        assert self.figures is not None
        return float(self.figures[key])

    def _step(self) -> Tensor:
        return self._figure("input_step") * (self.log_scale - self.measured_log_scale).exp()

    def _bounds(self, matrix: Tensor) -> Tensor:
        """By filter and column: the weight that the largest level stands for."""
        magnitudes = matrix.abs()
        if self._figure("largest_level") == 0:
            sums = magnitudes.new_zeros(len(matrix), len(self.members)).index_add_(1, self.column_of, magnitudes)
            return sums / self.column_of.bincount()
        return magnitudes.index_select(1, self.members.flatten()).view(len(matrix), *self.members.shape).amax(2)

    @torch.no_grad()
    def _programmed(self, matrix: Tensor, die: float, copies: int = 1) -> Programmed:
        """The mean of so many newly programmed copies."""
        bounds = self._bounds(matrix).clamp_(min=TINY).index_select(1, self.column_of)
        largest = self._figure("largest_level")
        levels = (matrix / bounds).mul_(largest).round_().div_(largest) if largest > 0 else matrix.sign()
        steps = len(self.cell_errors) // 2
        rows = (levels * steps).add_(steps + 0.5).int().flatten()
        deviations = self.cell_deviations.index_select(0, rows).view_as(levels).mul_(self.crowding)
        errors = self.cell_errors.index_select(0, rows).view_as(levels)
        errors.addcmul_(torch.randn_like(levels), deviations, value=copies ** -0.5)
        gain = self._figure("cell_gain") * max(1 + self._figure("die_spread") * die, 0)
        errors.mul_(gain).add_(levels, alpha=gain - 1).add_((gain - 1) * self._figure("cell_offset"))
        if self._figure("wire_variance") > 0:
            errors.add_(torch.randn_like(errors), alpha=self._figure("wire_variance") ** 0.5)
        kept = self._figure("error_gain")
        errors.mul_(bounds).mul_(kept)
        spread = (deviations * bounds * gain * kept).square() * (1 - 1 / copies) if copies > 1 else None
        return Programmed(errors.addcmul(levels, bounds, value=self._figure("product_gain")), errors, spread)

    @torch.no_grad()
    def _clip(self, weight: Tensor, deviations: float) -> None:
        """A column's errors grow with its largest weight, so none may stand far out."""
        matrix = weight.flatten(1)
        used = matrix.sign().square_().sum(1, keepdim=True).clamp_(min=1)
        bound = (deviations * _norms(matrix) / used.sqrt()).view(-1, *[1] * (weight.dim() - 1))
        # Through `data`, since an earlier pass may still need its gradient.
        torch.maximum(torch.minimum(weight, bound), -bound, out=weight.data)

    def _by_filter(self, values: Tensor) -> Tensor:
        return values.view(-1, *[1] * self.pixel_axes)

    def _codes(self, inputs: Tensor) -> Tensor:
        clipped = nn.functional.hardtanh(inputs / self._step(), *self.codes)
        return clipped + (clipped.detach().round() - clipped.detach())

    def _growth(self, outputs: Tensor, units: Tensor) -> Tensor:
        """Of the outputs in training. Calibration will widen the ADCs and the sums by as much."""
        power = (outputs.detach() / self._by_filter(units.detach())).square_().mean()
        if self.usual_power is None:
            self.usual_power = power
        return ((power + TINY) / (self.usual_power + TINY)).sqrt()

    @torch.no_grad()
    def _between_copies(self, product: Product, codes: Tensor, variances: Tensor) -> Tensor:
        """Replicas compute other pixels, each with errors of its own."""
        zero = self._figure("input_zero")
        by_output = product(codes * (codes + 2 * zero), variances, variances.flatten(1).sum(1) * zero ** 2)
        return by_output.clamp_(min=0).sqrt_().mul_(torch.randn_like(by_output))

    def forward(self, product: Product, inputs: Tensor, weight: Tensor, bias: Optional[Tensor], die: float) -> Tensor:
        """`die` is the chip's draw from the normal distribution of `device.die_spread`."""
        if self.figures is None:
            return product(torch.clamp(inputs, *(self.first_range * self.log_scale.exp())), weight, bias)
        if self.training and self.clip is not None and self.figures["is_analog"]:
            self._clip(weight, self.clip)
        matrix = weight.flatten(1)
        norms = _norms(matrix)
        step = self._step()
        # Training takes the worst case, which is also the quickest: one copy for all pixels.
        held, errors, variances = self._programmed(matrix, die, 1 if self.training else self.figures["replicas"])
        # The errors follow the weights' size, so that training cannot outgrow them.
        effective = torch.addcmul(matrix, held.sub_(matrix.detach()), _as_one(norms)) * step
        shift = errors.sum(1) * self._figure("input_zero") * step * _as_one(norms[:, 0])
        codes = self._codes(inputs)
        outputs = product(codes, effective.view_as(weight), shift if bias is None else bias + shift)
        if variances is not None:
            outputs = outputs + self._between_copies(product, codes, variances.view_as(weight)) * step
        if self._figure("product_variance") == 0 and self._figure("sum_variance") == 0:
            return outputs
        units = norms[:, 0] * step
        deviations = self.output_deviations * units
        if self.training:
            deviations = deviations * self._growth(outputs, units)
        return torch.addcmul(outputs, torch.randn_like(outputs), self._by_filter(deviations))

    @torch.no_grad()
    def powers(self, product: Product, inputs: Tensor, weight: Tensor, die: float) -> tuple[float, float]:
        """The mean squares of the columns' exact products and of their errors, summed as `pimcc accuracy` does."""
        step = self._step()
        clipped = inputs.clamp(*self.input_range())
        rounded = self._codes(inputs) * step
        matrix = weight.flatten(1)
        held, errors, _ = self._programmed(matrix, die)

        def power(part: Tensor, shift: Optional[Tensor] = None) -> float:
            return float((product(rounded, part.view_as(weight), shift) * self._by_filter(self.folded)).square().mean())

        zero = self._figure("input_zero") * step
        columns = [self.column_of == column for column in range(len(self.members))]
        signal = sum(power(matrix * own) for own in columns)
        of_weights = sum(power((held - matrix) * own, (errors * own).sum(1) * zero) for own in columns)
        of_inputs = signal * float((rounded - clipped).square().sum() / (clipped.square().sum() + TINY))
        of_outputs = float((self.output_deviations * _norms(matrix)[:, 0] * step * self.folded).square().mean())
        return signal, of_weights + of_inputs + of_outputs
