"""Finds an op by its name, and derives it if no spec states it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from ..errors import Report, SpecError, choose_from
from ..frontend.spec import Spec
from ..ir.arguments import Tensor
from ..ir.op import Op
from ..ir.printer import print_spec
from .names import chosen, parts_of
from .ops import (
    Request,
    backward,
    check_differentiable,
    has_effect,
    inputs_of,
    jvp,
    old_name,
    real_inputs,
    real_outputs,
    with_formula,
)


class Family:
    def __init__(self) -> None:
        self.ops: dict[str, Op] = {}
        self.derived_from: dict[str, str] = {}  # The backward ops that `differentiable` alone gives.
        self._without_formula: dict[str, Spec] = {}
        self._overridden: set[str] = set()

    def add(self, new: Mapping[str, Op | Spec], report: Report) -> None:
        """They replace ops of the same names. A Spec is a gradient op that only chooses its arguments."""
        for name, op in self.ops.items():
            if op.gradient_of in new:  # It is not the gradient of the new op.
                self.ops[name] = replace(op, gradient_of=None, pairs={}, differentiable=())
            if f"{name}_backward" in new and name not in new:  # That may be another op than its gradient.
                self._overridden.add(name)
        self._without_formula = {name: s for name, s in self._without_formula.items() if name not in new}
        for name, each in sorted(new.items(), key=lambda pair: isinstance(pair[1], Spec)):
            with report.part():
                if isinstance(each, Spec):
                    self.ops[name], self._without_formula[name] = self._with_formula(each, 0), each
                else:
                    self.ops[name] = each
                    check_differentiable(each)

    def _with_formula(self, spec: Spec, later_orders: int) -> Op:
        forward = self.ops.get(str(spec.gradient_of))
        if not forward:
            cause = f"there is no op '{spec.gradient_of}' to derive the formula from"
            raise SpecError(spec.location("gradient_of"), cause, choose_from(str(spec.gradient_of), self.ops))
        op = with_formula(forward, spec, later_orders)
        return replace(op, specs=(*_specs_of(forward), print_spec(op, _UNDERIVED)))

    def link(self, report: Report) -> None:
        """Pairs each gradient op with its forward op, and derives those that no spec overrides."""
        listing = [name for name, op in self.ops.items() if op.differentiable and not op.is_derived]
        for name, op in self.ops.items():
            if op.gradient_of and not op.is_derived:
                self.ops[name] = replace(op, pairs=_pairs(op, self.ops.get(op.gradient_of)))
        for name, op in self.ops.items():
            written = [g.pairs.get(output) for g in self.gradients_of(name) for output in g.outputs]
            names = (*op.differentiable, *written, *(real_inputs(op) if op.gradient_of else ()))
            listed = replace(op, differentiable=tuple(x for x in inputs_of(op) if x in names))
            self.ops[name] = replace(listed, specs=_specs_of(listed))
        for name in (
            name for name in listing if name not in self._overridden and not self.gradients_of(name)
        ):
            with report.part():
                if taken := self.ops.get(f"{name}_backward"):
                    cause = f"'differentiable' gives {name} a gradient op of this name"
                    raise SpecError(taken.location("op"), cause, f"Add 'gradient_of: {name}', or rename it.")
                if not report.errors and (derived := self.find(f"{name}_backward")):
                    self.ops[derived.name], self.derived_from[derived.name] = derived, name

    def gradients_of(self, name: str) -> list[Op]:
        return [op for op in self.ops.values() if op.gradient_of == name and op.name != name]

    def derived_twin(self, gradient: Op) -> Op | None:
        """What would have been derived in place of a gradient op. None if nothing would, or can be."""
        forward = self.ops[str(gradient.gradient_of)]
        with suppress(SpecError):
            owners = (gradient.pairs.get(name, "") for name in gradient.outputs)
            wanted = tuple(x for x in owners if x in real_inputs(forward) and has_effect(forward, x))
            request = Request(gradient.name, wanted, real_outputs(forward), is_whole=False)
            return backward(forward, request) if wanted else None
        return None

    def find(self, name: str, later_orders: int = 0) -> Op | None:
        if later_orders and name in self._without_formula and self.ops[name].gradient_of:
            return self._with_formula(self._without_formula[name], later_orders)
        if name in self.ops and not (later_orders and name in self.derived_from):
            return self.ops[name]
        parts = parts_of(name)
        forward = self.find(parts.forward, later_orders + 1) if parts else None
        if not parts or not forward:
            return None
        given = chosen(list(forward.args), real_outputs(forward), parts.outputs)
        wanted = chosen(list(forward.args), forward.differentiable, parts.inputs)
        if not given or not wanted:
            return None
        request = Request(name, wanted, given, later_orders, is_whole=not parts.outputs)
        return replace((jvp if parts.kind == "jvp" else backward)(forward, request), specs=forward.specs)


_UNDERIVED = ("formula", "bad_index", "differentiable", "examples")


def _specs_of(op: Op) -> tuple[str, ...]:
    """A gradient op is differentiable in all its float inputs, and need not say so."""
    left_out = ["examples", *["differentiable"] * bool(op.gradient_of)]
    return op.specs if op.is_derived else (print_spec(op, left_out),)


def _pairs(op: Op, forward: Op | None) -> dict[str, str]:
    pairs = {name: name.removeprefix("grad_") for name in op.args_of(Tensor) if name.startswith("grad_")}
    if not forward:
        return pairs
    olds = {old_name(name): name for name in forward.outputs if old_name(name) not in forward.args}
    return {name: olds.get(own, own) for name, own in pairs.items() if olds.get(own, own) in forward.args}
