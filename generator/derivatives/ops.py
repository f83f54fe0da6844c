"""Makes an op of a derivative: its arguments, their types, and the checks that every op gets."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count

from ..errors import STRICT, SpecError, choose_from
from ..frontend.checks import check_lines
from ..frontend.spec import Spec
from ..ir.arguments import Argument, Dim, Position, Scalar, SizeArgument, Tensor
from ..ir.dtypes import DType
from ..ir.expressions import Cast, Expr, Index, Line, Reduce, Size, axes_of, names_read, rewrite, walk
from ..ir.limits import check_limit
from ..ir.needs import needs_of
from ..ir.op import Op
from ..ir.sizes import sizes_in
from .equations import Equations
from .reverse import Reverse


@dataclass(frozen=True)
class Request:
    """Which derivative to take. The names are those of the forward op's arguments."""

    name: str
    wanted: tuple[str, ...]  # The inputs that get a gradient, or that have a tangent.
    given: tuple[str, ...]  # The outputs that have a gradient, or that get a tangent.
    later_orders: int = 0  # How many more derivatives will be taken of the result.
    is_whole: bool = True  # Otherwise it lacks the arguments that it has no use for.


def is_real(op: Op, name: str) -> bool:
    arg = op.args[name]
    return isinstance(arg, Tensor | Scalar) and bool(_plain_floats(op.dtypes_of(arg.type)))


def inputs_of(op: Op) -> list[str]:
    return [name for name in op.args if name not in op.outputs or name in op.inouts]


def real_inputs(op: Op) -> tuple[str, ...]:
    return tuple(name for name in inputs_of(op) if name in op.tensors and is_real(op, name))


def real_outputs(op: Op) -> tuple[str, ...]:
    return tuple(name for name in op.outputs if is_real(op, name))


def old_name(inout: str) -> str:
    return f"old_{inout}"


def _plain_floats(dtypes: Collection[DType]) -> tuple[DType, ...]:
    """A gradient is kept in fp8 only where nothing wider is allowed."""
    floats = tuple(dtype for dtype in dtypes if dtype.is_float and not dtype.is_packed)
    return tuple(dtype for dtype in floats if dtype.bits > 8) or floats


def _olds(op: Op) -> dict[str, str]:
    olds = {name: old_name(name) for name in op.inouts}
    for name in (name for name in olds.values() if name in op.args):
        cause = f"'{name}' is what a derivative calls the old contents of an inout tensor"
        raise SpecError(op.args[name].location, cause, "Rename it.")
    return olds


def _derivative_names(op: Op, word: str) -> tuple[dict[str, str], dict[str, str]]:
    """For the inputs and for the outputs. A number keeps them apart from the op's own arguments."""
    olds = _olds(op)
    inputs = {name: olds.get(name, name) for name in inputs_of(op)}
    prefixes = (f"{word}{number if number > 1 else ''}_" for number in count(1))
    prefix = next(p for p in prefixes if not any(p + name in op.args for name in (*op.args, *olds.values())))
    return {k: prefix + name for k, name in inputs.items()}, {name: prefix + name for name in op.outputs}


def check_differentiable(op: Op) -> None:
    location, inputs = op.location("differentiable"), inputs_of(op)
    for name in op.differentiable:
        if name not in inputs:
            raise SpecError(location.at(name), f"'{name}' is not an input", choose_from(name, inputs))
        if not is_real(op, name):
            cause = f"'{name}' holds integers, bools or packed values, so it has no gradient"
            raise SpecError(location.at(name), cause, "List only the float inputs.")
        if not has_effect(op, name):
            line = next(line for line in op.written if name in {line.target.tensor, *names_read(line.value)})
            cause = f"no float output has a derivative with respect to '{name}'"
            remedy = "Indices, tests, floor, round and casts to integers pass none on. Take it off the list."
            raise SpecError(line.location, cause, remedy)


def has_effect(op: Op, name: str) -> bool:
    olds = _olds(op)
    equations = Equations(op, [*op.args, *olds.values()], olds, ())
    own = olds.get(name, name)
    return any(map(Reverse(op, equations, {own: equations.whole(own, ())}, 0).reaches, real_outputs(op)))


def backward(op: Op, request: Request) -> Op:
    of_inputs, of_outputs = _derivative_names(op, "grad")
    seeds, targets = {y: of_outputs[y] for y in request.given}, {x: of_inputs[x] for x in request.wanted}
    # Whoever calls a gradient op has no reason to keep its results.
    has_outputs = request.is_whole and not op.gradient_of and not op.is_derived
    spec = _interface(op, request, seeds, targets, has_outputs, ("accumulable", "optional"))
    spec = replace(spec, doc=f"The gradient of {op.name}.", gradient_of=op.name)
    return _with_fewest_needs(op, spec, request, seeds, targets)


def jvp(op: Op, request: Request) -> Op:
    """The gradient is linear in those of the outputs, and its own gradient by them is the tangent."""
    gradient = backward(op, replace(request, name=f"{op.name}_backward", is_whole=False))
    of_inputs, of_outputs = _derivative_names(op, "tangent")
    seeds = {name: of_inputs[x] for name, x in gradient.pairs.items() if name in gradient.outputs}
    targets = {name: of_outputs[y] for name, y in gradient.pairs.items() if name not in gradient.outputs}
    tangents = {x: of_inputs[x] for x in request.wanted}, {y: of_outputs[y] for y in request.given}
    spec = _interface(op, request, *tangents, has_outputs=False, words=())
    spec = replace(spec, doc=f"The derivative of {op.name} along the tangents of its inputs.")
    result = _with_fewest_needs(gradient, spec, request, seeds, targets)
    return replace(result, pairs={name: own for names in tangents for own, name in names.items()})


def with_formula(op: Op, spec: Spec, later_orders: int = 0) -> Op:
    """Derives the formula for a gradient spec that has none."""
    of_inputs, of_outputs = _derivative_names(op, "grad")
    seeds, targets = ({k: v for k, v in names.items() if v in spec.args} for names in (of_outputs, of_inputs))
    if not seeds or not targets:
        remedy = f"Give it a formula, or grad_y for an output y of {op.name} and grad_x for an input x."
        raise SpecError(spec.location("gradient_of"), "there is no gradient to derive", remedy)
    owners = {name: own for names in (seeds, targets, _olds(op)) for own, name in names.items()}
    for name, arg in spec.args.items():
        own = op.args.get(owners.get(name, name))
        if isinstance(own, Tensor) and getattr(arg, "dims", None) != own.dims:
            raise SpecError(
                arg.location, f"'{name}' has other sizes than in {op.name}", f"There it is {own}."
            )
    lines, tensors, spec = _derive(op, spec, seeds, targets, later_orders)
    for name in sorted({name for line in lines for name in names_read(line.value)} - {*tensors, *spec.args}):
        raise SpecError(spec.location("args"), f"the derived formula needs '{name}'", "Add that argument.")
    return _checked(op, spec, lines, tensors, seeds, targets)


def _interface(
    op: Op,
    request: Request,
    read: Mapping[str, str],
    written: Mapping[str, str],
    has_outputs: bool,
    words: tuple[str, ...],
) -> Spec:
    """The op's own arguments, then the derivatives that are read, then those that are written."""

    def like(own: str, name: str, *more: str) -> Tensor:
        arg = op.args[own]
        assert isinstance(arg, Tensor | Scalar)
        kept = [
            word
            for word in getattr(arg, "words", ())
            if word == "broadcast" or (word, own) == ("sorted", name)
        ]
        return Tensor(name, arg.location, arg.type, getattr(arg, "dims", ()), (*kept, *more))

    args: dict[str, Argument] = {}
    for name, arg in op.args.items():
        if not isinstance(arg, Tensor):
            args[name] = arg
        elif name not in op.outputs or (has_outputs and "broadcast" not in arg.words):
            args[name] = like(name, name)
    args |= {name: like(own, name) for own, name in (*_olds(op).items(), *read.items())}
    args |= {name: like(own, name, *words) for own, name in written.items()}
    reals = {getattr(op.args[name], "type", "") for name in (*read, *written)}
    reals |= {node.type for line in op.written for node in walk(line.value) if isinstance(node, Cast)}
    types = {
        name: (name in reals and _plain_floats(choices)) or choices for name, choices in op.types.items()
    }
    return Spec(
        name=request.name,
        doc="",
        types=types,
        args=args,
        sizes={},
        rules={},
        bad_index=None,
        properties=(),
        gradient_of=None,
        packed=op.packed,
        locations=op.locations,
        source=(),
        formula=(),
        examples=(),
        damaged=frozenset(),
    )


def _with_fewest_needs(
    op: Op, spec: Spec, request: Request, seeds: Mapping[str, str], targets: Mapping[str, str]
) -> Op:
    """An input is optional unless every output reads it."""
    lines, tensors, spec = _derive(op, spec, seeds, targets, request.later_orders)
    read = {name for line in lines for name in names_read(line.value)}
    inputs = [t for t in spec.args_of(Tensor).values() if t.name not in targets.values()]
    args = dict(spec.args)
    shapes = [t.name for t in inputs if t.name in targets and "broadcast" in t.words]  # For their gradients.
    for tensor in () if request.is_whole else inputs:
        others = (args[t.name] for t in inputs if t.name in args and t != tensor and t.fixes_sizes)
        is_spare = "broadcast" in tensor.words or any(
            t.dims == tensor.dims for t in others if isinstance(t, Tensor)
        )
        if is_spare and tensor.name not in (*read, *seeds.values(), *shapes):
            del args[tensor.name]
    for scalar in spec.args_of(Scalar).values():
        if scalar.name not in read and scalar.type in spec.types and scalar.default is None:
            args[scalar.name] = replace(scalar, optional=True)
    required = _checked(op, replace(spec, args=args), lines, tensors, seeds, targets)
    always = frozenset.intersection(*(needs.contents for needs in needs_of(required).values()))
    for tensor in (t for t in inputs if t.name in args and t.name not in always and "sorted" not in t.words):
        args[tensor.name] = replace(tensor, words=(*tensor.words, "optional"))
    return _checked(op, replace(spec, args=args), lines, tensors, seeds, targets)


def _derive(
    op: Op, spec: Spec, seeds: Mapping[str, str], targets: Mapping[str, str], later_orders: int
) -> tuple[list[Line], dict[str, Tensor], Spec]:
    """Gives the lines, their temporaries, and the spec with all sizes that they may use."""
    olds = _olds(op)
    kept = [name for name in op.outputs if name in spec.args and "optional" not in op.tensors[name].words]
    equations = Equations(op, [*op.args, *olds.values(), *spec.args], olds, kept)
    elements = {}
    for own, name in targets.items():
        dims = spec.args_of(Tensor)[name].dims
        if sum(dim.variadic for dim in dims) > len({dim for dim in dims if dim.variadic}):
            raise SpecError(op.args[own].location, f"'{own}' has one '...' twice", "It can have no gradient.")
        elements[olds.get(own, own)] = equations.whole(name, dims)
    lines = Reverse(op, equations, elements, later_orders).lines(seeds)

    def with_ranges(node: Expr) -> Expr:
        if not isinstance(node, Reduce):
            return node
        return replace(node, ranges=tuple((a, equations.rules[a]) for a in node.axes if a in equations.rules))

    lines = [replace(line, value=rewrite(line.value, with_ranges)) for line in lines]
    tensors = {
        x.target.tensor: equations.tensors[x.target.tensor] for x in lines if x.target.tensor not in spec.args
    }
    return (
        lines,
        tensors,
        replace(spec, sizes=spec.sizes | equations.sizes, rules=spec.rules | equations.rules),
    )


def _checked(
    op: Op,
    spec: Spec,
    lines: list[Line],
    temporaries: dict[str, Tensor],
    seeds: Mapping[str, str],
    targets: Mapping[str, str],
) -> Op:
    tensors = spec.args_of(Tensor) | temporaries
    sizes = {size: spec.sizes[size] for size in _sizes_used(spec, tensors, lines)}
    nodes = [node for line in lines for node in walk(line.value)]
    variables = {getattr(arg, "type", "") for arg in (*spec.args.values(), *nodes)}
    has_reducer = any(isinstance(node, Reduce) for node in nodes)
    spec = replace(
        spec,
        sizes=sizes,
        rules={size: rule for size, rule in spec.rules.items() if size in sizes},
        types={name: choices for name, choices in spec.types.items() if name in variables},
        bad_index=("drop" if has_reducer else "zero") if any(isinstance(n, Index) for n in nodes) else None,
    )
    with _blamed_on(spec):
        for name in variables & (op.types.keys() - spec.types.keys()):
            raise SpecError(
                spec.location("op"), f"it has no type variable {name}", f"Declare it as {op.name} does."
            )
        check_limit("arguments", len(spec.args), op.location("differentiable"))
        check_limit("sizes", len(sizes), op.location("differentiable"))
        result = check_lines(spec, tuple(lines), tensors, STRICT)
    assert result
    pairs = {name: own for names in (seeds, targets) for own, name in names.items()}
    return replace(result, pairs=pairs, differentiable=real_inputs(result), is_derived=True)


@contextmanager
def _blamed_on(spec: Spec) -> Iterator[None]:
    """Derived lines have the places of the forward op's, but a gradient spec has a file of its own."""
    try:
        yield
    except SpecError as error:
        args = spec.location("args")
        location = error.location if error.location.file == args.file else args
        raise SpecError(location, f"{spec.name} cannot be derived: {error.cause}", error.remedy) from None


def _sizes_used(spec: Spec, tensors: Mapping[str, Tensor], lines: list[Line]) -> list[str]:
    """In the order in which a spec would mention them."""
    dims = [dim for name, tensor in tensors.items() if name in spec.args for dim in tensor.dims]
    dims += [Dim(arg.size) for arg in spec.args.values() if isinstance(arg, Position | SizeArgument)]
    for line in lines:
        dims += map(
            Dim, (*axes_of(line.target), *axes_of(line.value), *(line.reduce.axes if line.reduce else ()))
        )
        dims += [
            n.bound if isinstance(n, Index) else n.dim
            for n in walk(line.value)
            if isinstance(n, Index | Size)
        ]
    dims += [dim for tensor in tensors.values() for dim in tensor.dims]
    sizes = (dim.size for dim in dims if dim.size)
    bases = ((*(sizes_in(spec.rules[size]) if size in spec.rules else ()), size) for size in sizes)
    return list(dict.fromkeys(size for group in bases for size in group))
