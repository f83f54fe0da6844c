"""What each output needs of the other arguments. A call may leave out an optional input that none needs."""

from dataclasses import dataclass

from .arguments import Position, SizeArgument, Tensor
from .expressions import Index, Line, Size, axes_of, names_read, walk
from .op import Op
from .shapes import anchor
from .sizes import sizes_in


@dataclass(frozen=True)
class Needs:
    contents: frozenset[str] = frozenset()  # The arguments whose values it depends on.
    tensors: frozenset[str] = frozenset()  # The tensors among those, and those that only tell it a size.


def needs_of(op: Op) -> dict[str, Needs]:
    return {output: _needs(op, output) for output in op.outputs}


def _needs(op: Op, output: str) -> Needs:
    read: set[str] = set()
    sizes: set[str | None] = set()
    for line in reversed(op.lines):
        if line.target.tensor == output or line.target.tensor in read:
            read |= names_read(line.value) | names_read(line.when)
            sizes |= _sizes_used(line)
    tensors = op.args_of(Tensor)
    needed = read & tensors.keys()
    given = {output, *needed, *(name for name in tensors if "optional" not in tensors[name].words)}
    while missing := _unknown_sizes(op, given, sizes):
        candidates = (tensors[name] for name in op.optional_inputs if name not in given)
        source = next((t for t in candidates if t.fixes_sizes and missing & {d.size for d in t.dims}), None)
        if not source:  # Its rank follows from tensors that have none of those sizes.
            return Needs(frozenset(read & op.args.keys()), frozenset({*needed, *op.optional_inputs}))
        needed.add(source.name)
        given.add(source.name)
    return Needs(frozenset(read & op.args.keys()), frozenset(needed - {output}))


def _sizes_used(line: Line) -> set[str | None]:
    sizes: set[str | None] = {*axes_of(line.target), *axes_of(line.value)}
    sizes.update(line.reduce.axes if line.reduce else ())
    for node in (*walk(line.value), *walk(line.target)):
        if isinstance(node, Index | Size):
            sizes.add((node.bound if isinstance(node, Index) else node.dim).size)
    return sizes


def _unknown_sizes(op: Op, given: set[str], used: set[str | None]) -> set[str]:
    """Of those that are used, or that the given tensors have: those that these tensors do not tell."""
    tensors = [op.tensors[name] for name in given]
    wanted = {size for size in used.union(dim.size for t in tensors for dim in t.dims) if size}
    wanted = {base for size in wanted for base in (sizes_in(op.rules[size]) if size in op.rules else [size])}
    spans = [t.dims for t in tensors if "broadcast" not in t.words]
    told = {dim.size for dims in spans for dim in dims} | {a.size for a in op.args_of(SizeArgument).values()}
    spans += [tensor.dims[:at] for tensor, at in (anchor(op, p) for p in op.args_of(Position).values())]
    open_ranks = {size for size, dim in op.sizes.items() if dim.variadic}
    for dims in spans * len(spans):
        if len(unknown := [dim.size for dim in dims if dim.size in open_ranks]) == 1:
            open_ranks -= set(unknown)
    return (wanted - told) | (wanted & open_ranks)
