"""An update op as the optimiser of some tables. Its arguments' names and sizes tell what they are."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor

from .._frameworks import own_dtype
from .._function import Function, shipped_function
from .._registry import Parameter

_SHIPPED = ("sgd", "adagrad", "rowwise_adagrad", "adam")
_REQUIRED = ("weight", "first_rows", "row_counts", "indices", "offsets", "grad_out")
_OFFERED = (*_REQUIRED, "scale", "step")


class Optimizer:
    def __init__(self, update: str | Function) -> None:
        if not isinstance(update, Function) and update not in _SHIPPED:
            raise ValueError(f"optimizer must be an op, or one of {', '.join(_SHIPPED)}, not {update!r}")
        self._update = update if isinstance(update, Function) else shipped_function(f"tables_{update}")
        self.name, parameters = self._update.__name__, self._update._load().parameters
        self._checked: tuple[object, ...] = ()
        self._ones: dict[torch.device, Tensor] = {}
        for name in (name for name in _REQUIRED if name not in parameters):
            raise ValueError(
                f"{self.name} has no argument '{name}'; an optimizer needs {', '.join(_REQUIRED)}"
            )
        scalars = {n: p for n, p in parameters.items() if n not in _OFFERED and p.kind != "tensor"}
        self._options = list(scalars)
        self._needed = [name for name, scalar in scalars.items() if "optional" not in scalar.flags]

    def check(self, options: Collection[str], has_scale: bool) -> None:
        if (call := (*options, has_scale)) == self._checked:
            return
        for name in (name for name in options if name not in self._options):
            raise TypeError(
                f"{self.name} has no option '{name}'; it takes {', '.join(self._options) or 'none'}"
            )
        for name in (name for name in self._needed if name not in options):
            raise TypeError(f"{self.name} needs the option '{name}'")
        if has_scale and "scale" not in self._update._load().parameters:
            raise ValueError(f"{self.name} has no argument 'scale', so it cannot take per_sample_weights")
        self._checked = call

    def make_state(self, weight: Tensor) -> dict[str, Tensor]:
        """Each further tensor is state, and has the sizes of `weight`, or fixed ones."""
        op = self._update._load()
        table = op.parameters["weight"]
        sizes = {str(dim.size): (length,) for dim, length in zip(table.dims, weight.shape, strict=True)}

        def make(state: Parameter) -> Tensor:
            is_typed = state.dtype or state.type_variable == table.type_variable
            if "output" not in state.flags or not is_typed or not _sizes_of(state) <= sizes.keys():
                remedy = "so it must be written, and take its sizes and any type variable from weight"
                raise ValueError(f"{self.name}: '{state.name}' is taken as the optimizer's state, {remedy}")
            dtype = own_dtype(weight, state.dtype) if state.dtype else weight.dtype
            return weight.new_empty(op._signature.shapes.shape_of(state, sizes), dtype=dtype)

        return {
            name: make(p) for name, p in op.parameters.items() if p.kind == "tensor" and name not in _OFFERED
        }

    def complete(self, values: dict[str, Any], scale: Tensor | None, step: Tensor) -> dict[str, Any]:
        """Adds those of `scale` and `step` that the op takes."""
        op = self._update._load()
        if "step" in op.parameters:
            values["step"] = step
        if "scale" in op.parameters:
            if step.device not in self._ones:
                self._ones[step.device] = step.new_ones((), dtype=torch.float32)
            values["scale"] = self._ones[step.device].expand_as(values["indices"]) if scale is None else scale
        return values

    def run(self, values: dict[str, Any]) -> None:
        op = self._update._load()
        op._run_unchecked(values)
        torch.autograd.graph.increment_version([values[output.name] for output in op._signature.outputs])


def _sizes_of(tensor: Parameter) -> set[str]:
    steps = (step for dim in tensor.dims for step in dim.rule or [dim.size])
    return {step for step in steps if isinstance(step, str)}
