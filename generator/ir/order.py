"""Which of the two orders of docs/numerics.md a reduction with no key has. The formula alone decides."""

from .expressions import Expr, Line, Load, Reduce, axes_of, children, walk
from .interning import post_order


def largest_loads(reduce: Reduce) -> list[Load]:
    """Of the loads that run along the terms and are no part of a subscript, those with the most axes."""

    def operands(node: Expr) -> tuple[Expr, ...]:
        return () if isinstance(node, Load) else children(node)

    nodes = (node for part in (reduce.term, *reduce.filters) for node in post_order(part, operands))
    loads = [node for node in nodes if isinstance(node, Load) and reduce.axis in axes_of(node)]
    most = max((len(axes_of(load)) for load in loads), default=0)
    return [load for load in loads if len(axes_of(load)) == most]


def is_row_reduce(line: Line) -> bool:
    """Otherwise the terms of its reducer are folded in leaves, as a bag's are."""
    reduce = line.reduce
    if not reduce or reduce.key:
        return False
    lasts = [load.subscripts[-1] for load in largest_loads(reduce)]
    return bool(line.loop or not lasts) or any(
        reduce.axis in axes_of(s) and not any(isinstance(n, Load) for n in walk(s)) for s in lasts
    )
