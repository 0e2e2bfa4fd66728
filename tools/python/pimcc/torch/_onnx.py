"""Traces a network, with a mark before each layer."""

import copy
import inspect
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from ..errors import UserError
from ._layers import plain_class
from ._marks import MARK_DOMAIN, Exported, Range, resolve_marks

OPSET = 14


class Mark(torch.autograd.Function):
    """Leaves a node before a layer, since exporters name the layer's own in their own ways."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: int) -> Tensor:  # type: ignore[override]
        return inputs.clone()

    @staticmethod
    def symbolic(graph: Any, inputs: Any, layer: int) -> Any:
        return graph.op(f"{MARK_DOMAIN}::Mark", inputs, layer_i=layer).setType(inputs.type())


def _marked_copy(network: nn.Module, names: Sequence[str]) -> nn.Module:
    marked = copy.deepcopy(network).cpu().eval()
    for number, name in enumerate(names):
        layer = marked.get_submodule(name)
        layer.__class__ = plain_class(layer) or type(layer)
        del layer.tiles
        layer.register_forward_pre_hook(lambda _, inputs, number=number: Mark.apply(inputs[0], number))
    return marked


def _traced(module: nn.Module, inputs: Sequence[Any], **names: Any) -> onnx.ModelProto:
    file = io.BytesIO()
    # Newer releases default to an exporter that takes no `symbolic`.
    tracer = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    with warnings.catch_warnings():
        # The others speak of the exporter itself, and this one of a trace that may be wrong.
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", torch.jit.TracerWarning)
        warnings.filterwarnings("ignore", module=r"torch\.")
        torch.onnx.export(module, tuple(inputs), file, opset_version=OPSET, custom_opsets={MARK_DOMAIN: 1}, **tracer,
                          **names)
    return onnx.load_from_string(file.getvalue())


def _at_fault(network: nn.Module, inputs: Sequence[Tensor]) -> str:
    """The innermost module that cannot be exported by itself."""
    calls: dict[str, Sequence[Any]] = {}  # in the order in which they return

    def record(name: str, given: Sequence[Any]) -> None:
        calls.setdefault(name, given)

    hooks = [module.register_forward_hook(lambda _, given, __, name=name: record(name, given))
             for name, module in network.named_modules() if name]
    network(*inputs)
    for hook in hooks:
        hook.remove()
    for name, given in calls.items():
        module = network.get_submodule(name)
        try:
            _traced(module, given)
        except Exception:  # the exporter raises many kinds
            return f"'{name}' ({type(module).__name__})"
    return f"the module ({type(network).__name__})"


def to_onnx(network: nn.Module, ranges: Mapping[str, Range], inputs: Sequence[Tensor], **names: Any) -> Exported:
    """`ranges` are those of the layers that have tiles. `names` are the exporter's `input_names` and `output_names`."""
    marked = _marked_copy(network, list(ranges))
    try:
        model = _traced(marked, inputs, **names)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"{_at_fault(marked, inputs)} cannot be exported to ONNX; write it with other operations. "
                        f"PyTorch says: {cause}") from error
    return resolve_marks(model, ranges)
