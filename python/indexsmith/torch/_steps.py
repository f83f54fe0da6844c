"""One call of an op that gives derivatives. The registry pairs its `grad_x` with the forward op's `x`."""

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from .._extension import native
from .._op import Op
from .._registry import Parameter


class Role(enum.IntEnum):
    ARGUMENT = 0  # As the forward op was given it.
    RESULT = 1  # As the forward op left it.
    DERIVATIVE = 2  # The gradient of a result, or the tangent of an argument.


class Source(NamedTuple):
    name: str
    role: Role


Layouts = Mapping[Source, tuple[Any, Any]]  # The shape and dtype of some tensors.


def _source_of(parameter: Parameter, forward: Op) -> Source:
    name, olds = parameter.name, {f"old_{inout}": inout for inout in forward._signature.inouts}
    if parameter.gradient_of:
        return Source(parameter.gradient_of, Role.DERIVATIVE)
    if name not in forward.parameters and name in olds:
        return Source(olds[name], Role.ARGUMENT)
    is_result = name in forward.parameters and "output" in forward.parameters[name].flags
    return Source(name, Role.RESULT if is_result else Role.ARGUMENT)


class Step:
    def __init__(self, op: Op, forward: Op, wanted: Mapping[str, int], is_tangent: bool = False) -> None:
        """`wanted` has the place, among the results of the pass, of each tensor that needs a derivative."""
        self._name = op.name
        self._signature = signature = op._signature
        self._form = None if signature.inouts else op._form  # Those are copied by the custom op.
        self._place = place = {name: at for at, name in enumerate(signature.names)}
        self._sources = {p.name: _source_of(p, forward) for p in signature.inputs}
        self._sources |= {name: Source(name, Role.ARGUMENT) for name in signature.formats.choices}
        role = Role.RESULT if is_tangent else Role.ARGUMENT
        owner_of = {p.name: Source(p.gradient_of or p.name, role) for p in signature.outputs}
        seeds = {name for name, source in self._sources.items() if source.role == Role.DERIVATIVE}
        self.gives = {p.gradient_of for p in signature.outputs if p.gradient_of in wanted}
        # A gradient that reads no other is 0, for which autograd takes None.
        kept = [
            p
            for p in signature.outputs
            if p.gradient_of in wanted and (is_tangent or seeds & {p.name, *p.reads})
        ]
        written = [p for p in signature.outputs if p in kept or p.name not in signature.switches]
        self._defaults = list(signature.defaults)
        for output, switch in signature.switches.items():
            self._defaults[place[switch]] = op.parameters[output] in kept

        # Required ids may be checked whatever is read, and bytes that hold blocks must lie as they did.
        read = {name for output in written for name in output.reads}
        read |= {p.name for p in signature.inputs if _may_be_checked(op, p)}
        tensors = [name for name in signature.shapes.tensors if name in self._sources and name not in seeds]
        self.reads = {self._sources[name] for name in tensors if name in read}
        self._unread = [(place[name], self._sources[name]) for name in tensors if name not in read]
        self._seeds = {name: Source(self._sources[name].name, Role.RESULT) for name in seeds}
        self.measures = {*owner_of.values(), *(source for _, source in self._unread)}
        self.measures.update(self._seeds.values() if len(forward._signature.outputs) > 1 else ())

        self._owner_of = owner_of
        self._typed = [
            (place[name], owner_of[p.name])
            for name, variable in signature.types.items()
            for p in signature.outputs
            if p.type_variable == variable
        ]
        self._sized = [(place[size], size, is_variadic) for size, is_variadic in signature.sizes.items()]
        # The derivative of a broadcast tensor may be larger than that, so its shape tells no size.
        is_broadcast = {
            name: "broadcast" in forward.parameters[owner.name].flags for name, owner in owner_of.items()
        }
        self._shaped_outputs = [(name, owner) for name, owner in owner_of.items() if not is_broadcast[name]]
        self._shaped_inputs = [
            (name, place[name]) for name in signature.shapes.tensors if name not in owner_of
        ]
        self._positions = [(p.name, place[p.name]) for p in signature.inputs if p.kind == "position"]
        self._results = [
            (at, wanted[owner_of[p.name].name], owner_of[p.name] if is_broadcast[p.name] else None)
            for at, p in enumerate(signature.outputs)
            if p in kept
        ]

    def locate(self, known: Sequence[Source]) -> None:
        """`known` names the values that each run will be given."""
        found = {name: known.index(source) for name, source in self._sources.items() if source in known}
        self._copied = [(self._place[name], at) for name, at in found.items()]
        self._unread = [(at, source) for at, source in self._unread if source not in known]
        # An inout gradient that is no output's starts from zeros, as does that of an output that is not used.
        self._zeroed = [
            (self._place[name], result if name in found else self._owner_of[name])
            for name, result in self._seeds.items()
        ]

    def run(
        self, call: Callable[..., Any], known: Sequence[Any], layouts: Layouts, device: Any, found: list[Any]
    ) -> None:
        """Adds each derivative that it gives to its place in `found`."""
        if not self._results:
            return
        args: list[Any] = self._defaults.copy()
        for at, source in self._copied:
            args[at] = known[source]
        for at, owner in self._typed:
            args[at] = layouts[owner][1]
        for at, own in self._zeroed:
            if args[at] is None:
                args[at] = torch.zeros(layouts[own][0], dtype=layouts[own][1], device=device)
        for at, own in self._unread:  # One element stands in for a tensor that only tells a shape.
            if own in layouts:
                args[at] = torch.empty((), dtype=layouts[own][1], device=device).expand(layouts[own][0])
        if self._sized:
            self._find_sizes(args, layouts)
        results = NotImplemented
        if self._form and not torch.compiler.is_dynamo_compiling():
            results = native().attempt(self._form, tuple(args), {})
        if results is NotImplemented:
            results = call(self._name, *args)
        for at, place, broadcast in self._results:
            result = results[at] if isinstance(results, tuple) else results
            result = result.sum_to_size(layouts[broadcast][0]) if broadcast else result
            found[place] = result if found[place] is None else found[place] + result

    def _find_sizes(self, args: list[Any], layouts: Layouts) -> None:
        shapes, positions = {}, {}
        for name, at in self._shaped_inputs:
            if args[at] is not None:
                shapes[name] = args[at].shape
        for name, owner in self._shaped_outputs:
            if owner in layouts:
                shapes[name] = layouts[owner][0]
        for name, at in self._positions:
            positions[name] = args[at]
        for at, size, is_variadic in self._sized:
            lengths = self._signature.shapes.size(size, shapes, positions)
            args[at] = lengths if is_variadic else lengths[0]


def _may_be_checked(op: Op, parameter: Parameter) -> bool:
    """Whether it may hold ids, offsets or blocks."""
    variable = parameter.type_variable
    dtypes = (
        {cell.types[op.type_variables.index(variable)] for cell in op.cells}
        if variable
        else {parameter.dtype}
    )
    return not dtypes <= {"f16", "bf16", "f32", "f64"} and (
        "optional" not in parameter.flags or "packed" in parameter.flags
    )
