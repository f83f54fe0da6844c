"""Chooses the ops that give an op's gradients and tangents, and keeps what they read.

A library may have gradient ops, which name the op in `gradient_of`. All else is derived on demand.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import is_fake
from torch.autograd import forward_ad

from .._on_demand import derivative_name
from .._op import Op
from ._steps import Role, Source, Step


def scalar_error(op: str, name: str) -> Exception:
    cause = f"{op}: the scalar '{name}' has only a first derivative, in eager reverse mode"
    return NotImplementedError(f"{cause}. For any other, declare it as a tensor with no axes, like f32[]")


class _Plan(NamedTuple):
    """The backward pass, for one choice of the gradients that are wanted and the outputs that are made."""

    saved: list[int]  # These are places among the custom op's arguments and then its outputs.
    measured: list[tuple[Source, int]]  # Only their shapes and dtypes are kept.
    known: tuple[Source, ...]  # The values of the pass: numbers, saved tensors and the outputs' gradients.
    steps: list[Step]
    passed: list[tuple[int, int]]  # The outputs whose gradients go straight to an argument.
    unread: list[int]  # Those whose gradients no step reads.
    late: dict[str, int]  # The arguments whose gradient op has yet to be derived.
    scalars: list[str]  # Those that need a gradient.
    made: frozenset[str]
    error: Exception | None  # It is raised only if there is a backward pass.


class Derivatives:
    """Serves a custom op that takes the op's arguments, after `extras` of its own that have no derivative.

    A small op takes less time than a few dicts do, so all that can be is worked out once, as positions.
    """

    def __init__(
        self, op: Op, find: Callable[[str], Op | None], call: Callable[..., Any], extras: int = 0
    ) -> None:
        """`find` gives an op of the same namespace by its name, and `call` runs one."""
        self.name, self._op, self._find, self._call = op.name, op, find, call
        signature = op._signature
        self._arguments = {name: extras + at for at, name in enumerate(signature.names)}
        self._outputs = [output.name for output in signature.outputs]
        first_output = extras + len(signature.names)
        tensors = signature.shapes.tensors
        self._tensors = {
            Source(name, Role.ARGUMENT): at for name, at in self._arguments.items() if name in tensors
        }
        self._tensors |= {
            Source(name, Role.RESULT): first_output + at for at, name in enumerate(self._outputs)
        }
        self._numbers = {
            Source(name, Role.ARGUMENT): at for name, at in self._arguments.items() if name not in tensors
        }
        self._switches = [self._arguments[switch] for switch in signature.switches.values()]
        self._plan_for, self._derived_step = cache(self._make_plan), cache(self._derive_step)

    # ---- Reverse mode ----

    def remember(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        values = inputs + output if isinstance(output, tuple) else (*inputs, output)
        plan = self._plan_for(ctx.needs_input_grad, *[values[at] for at in self._switches])
        if isinstance(output, tuple):
            ctx.set_materialize_grads(False)  # None then tells of an output that the loss does not use.
        ctx.save_for_backward(*map(values.__getitem__, plan.saved))
        layouts = {
            own: (values[at].shape, values[at].dtype) for own, at in plan.measured if values[at] is not None
        }
        ctx.kept = plan, self._numbers_in(values), layouts

    def _numbers_in(self, values: Sequence[Any]) -> list[Any]:
        """A scalar may have come as an array, which could change before the backward pass."""
        return [
            n.item() if hasattr(n, "item") else n for n in map(values.__getitem__, self._numbers.values())
        ]

    def backward(self, ctx: Any, *incoming: Any) -> tuple[Any, ...]:
        plan, numbers, layouts = ctx.kept
        if plan.error:
            raise type(plan.error)(*plan.error.args)
        if plan.scalars and torch.is_grad_enabled():
            raise scalar_error(self.name, plan.scalars[0])
        found: list[Any] = [None] * len(ctx.needs_input_grad)
        like = incoming[0] if incoming[0] is not None else next((g for g in incoming if g is not None), None)
        if like is None:
            return tuple(found)
        for at in plan.unread:
            if incoming[at] is not None:
                self._refuse_unread(self._outputs[at], incoming[at])
        for output, argument in plan.passed:
            found[argument] = incoming[output]
        known = [*numbers, *ctx.saved_tensors, *incoming]
        for step in plan.steps:
            step.run(self._call, known, layouts, like.device, found)
        if plan.late:
            given = tuple(
                y for y, g in zip(self._outputs, incoming, strict=True) if g is not None and y in plan.made
            )
            step = self._derived_step("backward", given, tuple(plan.late.items()), plan.known)
            step.run(self._call, known, layouts, like.device, found)
        return tuple(found)

    def _make_plan(self, needs: tuple[bool, ...], *switches: bool) -> _Plan:
        op = self._op
        wanted = {name: at for name, at in self._arguments.items() if needs[at]}
        made = self._made(switches)
        built = (other for other in op._siblings.values() if other.gradient_of == op.name)
        gradients = [g for g in built if all(p.gradient_of in (None, *made) for p in _plain_inputs(g))]
        steps = [step for step in (Step(g, op, wanted) for g in gradients) if step.gives]
        given = {name for step in steps for name in step.gives}
        added = {p.name for p in op._signature.outputs if "added_to" in p.flags}
        late = {name: at for name, at in wanted.items() if name not in given | added}
        read = {source for step in steps for source in step.reads}
        # A derived op reads no output, but may read any argument.
        saved = [s for s in self._tensors if s in read or (late and s.role == Role.ARGUMENT)]
        measured = {source for step in steps for source in step.measures}
        known = (*self._numbers, *saved, *(Source(name, Role.DERIVATIVE) for name in self._outputs))
        for step in steps:
            step.locate(known)
        taken = {p.gradient_of for gradient in gradients for p in gradient._signature.inputs}
        return _Plan(
            saved=[self._tensors[source] for source in saved],
            measured=[(source, at) for source, at in self._tensors.items() if late or source in measured],
            known=known,
            steps=steps,
            passed=[(self._outputs.index(name), wanted[name]) for name in added & wanted.keys() - given],
            unread=[at for at, name in enumerate(self._outputs) if name not in taken and given - added],
            late=late,
            scalars=[source.name for source in self._numbers if source.name in wanted],
            made=made,
            error=self._error_of(late, {s.name for s in read if s.role == Role.RESULT} - made),
        )

    def _made(self, switches: Sequence[bool]) -> frozenset[str]:
        pairs = zip(self._op._signature.switches, switches, strict=True)
        return frozenset(self._outputs) - {name for name, is_on in pairs if not is_on}

    def _error_of(self, inputs: Collection[str], lacking: Collection[str] = ()) -> Exception | None:
        for name in lacking:
            return RuntimeError(f"{self.name} was called without '{name}', which its gradient needs")
        for name in (name for name in inputs if "differentiable" not in self._op.parameters[name].flags):
            remedy = f"its spec must list it, as in 'differentiable: [{name}]'"
            return NotImplementedError(f"{self.name} has no gradient for '{name}': {remedy}")
        return None

    def _refuse_unread(self, name: str, grad: Any) -> None:
        message = f"{self.name} has no gradient through '{name}': none of its gradient ops reads grad_{name}"
        if not is_fake(grad):
            raise NotImplementedError(message)
        # A compiler traces a gradient for every output, and passes zeros for those that are not used.
        torch._assert_async((grad == 0).all(), message)

    def _derive_step(
        self,
        kind: str,
        given: tuple[str, ...],
        wanted: tuple[tuple[str, int], ...],
        known: tuple[Source, ...],
    ) -> Step:
        """`given` are the tensors whose derivatives are known. A library may have the op for all of them."""
        places = dict(wanted)
        outputs, inputs = (places, given) if kind == "jvp" else (given, places)
        whole = self._op._siblings.get(f"{self.name}_{kind}")
        is_whole = whole and {p.gradient_of for p in whole.parameters.values()} == {None, *outputs, *inputs}
        op = (
            whole
            if kind == "jvp" and is_whole
            else self._find(derivative_name(self._op, kind, outputs, inputs))
        )
        assert op
        step = Step(op, self._op, places, is_tangent=kind == "jvp")
        step.locate(known)
        return step

    # ---- Forward mode ----

    def remember_for_jvp(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        values = inputs + output if isinstance(output, tuple) else (*inputs, output)
        ctx.set_materialize_grads(False)  # None then tells of an argument that has no tangent.
        left_out = (name for name in self._outputs if name not in ctx.kept[0].made)
        ctx.mark_non_differentiable(*[values[self._tensors[Source(name, Role.RESULT)]] for name in left_out])
        ctx.save_for_forward(
            *[inputs[at] for source, at in self._tensors.items() if source.role == Role.ARGUMENT]
        )
        ctx.layouts = {
            s: (values[at].shape, values[at].dtype)
            for s, at in self._tensors.items()
            if values[at] is not None
        }

    def jvp(self, ctx: Any, *tangents: Any) -> Any:
        (plan, numbers, _), layouts = ctx.kept, ctx.layouts
        given = {name: tangents[at] for name, at in self._arguments.items() if tangents[at] is not None}
        if error := self._error_of(given):
            raise error
        floats = (y for y in self._outputs if layouts[Source(y, Role.RESULT)][1].is_floating_point)
        wanted = tuple((name, self._outputs.index(name)) for name in floats if name in plan.made)
        found: list[Any] = [None] * len(self._outputs)
        if given and wanted:
            saved = (source for source in self._tensors if source.role == Role.ARGUMENT)
            sources = (*self._numbers, *saved, *(Source(name, Role.DERIVATIVE) for name in given))
            step = self._derived_step("jvp", tuple(given), wanted, sources)
            # A Function turns forward mode off. An outer level of torch.func needs it, but this one must not.
            with forward_ad._set_fwd_grad_enabled(True):
                tensors = (*ctx.saved_tensors, *given.values())
                primals = [
                    tensor if tensor is None else forward_ad.unpack_dual(tensor).primal for tensor in tensors
                ]
                step.run(self._call, [*numbers, *primals], layouts, tensors[-1].device, found)
        return tuple(found) if len(found) > 1 else found[0]


def _plain_inputs(op: Op) -> list[Any]:
    return [parameter for parameter in op._signature.inputs if "output" not in parameter.flags]
