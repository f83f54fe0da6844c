"""Works out how a call's tensors fix the rank of each `A...` and the value of each size."""

from dataclasses import dataclass

from ..errors import SpecError
from .arguments import Dim, Position, SizeArgument, Tensor
from .interface import Interface
from .sizes import extent_of, sizes_in


@dataclass(frozen=True)
class RankRule:
    """The rank of `size` is what the first `dims` dims of `tensor` leave of a total.

    The total is the value of `position` if there is one, else the tensor's rank. A rule with no size
    checks a position that the ranks already imply.
    """

    size: str | None
    tensor: str
    dims: int
    position: str | None


def anchor(op: Interface, position: Position) -> tuple[Tensor, int]:
    """The tensor whose axes a position counts, and the dim that it points at."""
    for tensor in op.args_of(Tensor).values():
        if tensor.fixes_sizes and Dim(position.size) in tensor.dims:
            return tensor, tensor.dims.index(Dim(position.size))
    raise SpecError(position.location, f"no tensor has an axis {position.size}", "Name a size of a tensor.")


def rank_rules(op: Interface) -> tuple[RankRule, ...]:
    tensors = op.args_of(Tensor).values()
    fixed = {dim.size for tensor in tensors if tensor.fixes_sizes for dim in tensor.dims}
    fixed |= {None, *(arg.size for arg in op.args_of(SizeArgument).values())}
    spans: list[tuple[Tensor, int, str | None]] = [(t, len(t.dims), None) for t in tensors if t.fixes_sizes]
    spans += [(*anchor(op, arg), name) for name, arg in op.args_of(Position).items()]
    rules: dict[str, RankRule] = {}
    for _ in op.sizes:
        for tensor, dims, position in spans:
            unknown = [d.size for d in tensor.dims[:dims] if d.size and d.variadic and d.size not in rules]
            if len(unknown) == 1:
                rules[unknown[0]] = RankRule(unknown[0], tensor.name, dims, position)
    for tensor in tensors:
        for dim in tensor.dims:
            for size in sizes_in(extent_of(dim, op.rules)):
                if size not in fixed:
                    remedy = (
                        "Use it alone in a tensor, neither broadcast nor an optional output; or add a size()."
                    )
                    raise SpecError(tensor.location, f"nothing fixes the size {size}", remedy)
            if dim.variadic and dim.size not in rules:
                remedy = "Add an argument like 'axis: position(V)', or drop a '...'."
                raise SpecError(tensor.location, f"nothing tells how many axes {dim} has", remedy)
    used = {rule.position for rule in rules.values()}
    checks = [RankRule(None, t.name, dims, name) for t, dims, name in spans if name and name not in used]
    return (*rules.values(), *checks)
