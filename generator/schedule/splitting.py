"""Splits a last axis that a subscript divides, as in `scale[n, d // 32]`, so that it can run in vectors."""

import math
from dataclasses import replace

from ..ir.arguments import MAX_RANK
from ..ir.expressions import (
    Apply,
    Axis,
    Expr,
    IdKey,
    Integer,
    axes_of,
    loads_in,
    rewrite,
    substitute,
    walk,
)
from ..ir.op import Op
from ..rewrites.strides import with_strides
from .stage import Split, Stage


def split_last_axis(op: Op, stage: Stage) -> Stage:
    if not _may_split(op, stage):
        return stage
    size = stage.axes[-1]
    indices = (index for load in loads_in(*stage.parts) for index in load.indices)
    divisor = math.gcd(*(_divisor(node, size) for index in indices for node in walk(index)))
    if divisor < 2:
        return stage
    split = Split(size, divisor)
    axes = (*stage.axes[:-1], split.outer, split.inner)
    new = replace(stage, axes=axes, split=split).changed(lambda root: _in_two(root, split))
    loads = loads_in(*(with_strides(part, op.sizes) for part in new.parts))
    return stage if any(split.inner in axes_of(index) for load in loads for index in load.indices) else new


def _may_split(op: Op, stage: Stage) -> bool:
    """A sort or a row reduce could not share its work between two passes."""
    fold = stage.fold
    if not stage.target or not stage.axes or stage.route != "either" or op.sizes[stage.axes[-1]].variadic:
        return False
    if stage.loop or not stage.has_kernels:
        return False
    if not fold:
        return len(stage.axes) < MAX_RANK
    has_room = len(stage.axes) < MAX_RANK - 1 and not any(op.sizes[axis].variadic for axis in stage.axes)
    return (
        has_room and bool(fold.key) and not isinstance(fold.key, IdKey) and stage.axes[-1] not in fold.groups
    )


def _divisor(node: Expr, size: str) -> int:
    """By what the node divides the axis, for its quotient or its remainder; or 0."""
    match node:
        case Apply("floordiv" | "mod", (Axis(own), Integer(number))) if own == size and 0 < number < 1 << 31:
            return number
        case Apply("rshift", (Axis(own), Integer(bits))) if own == size and 0 <= bits < 31:
            return 1 << bits
        case Apply("bit_and", (Axis(own), Integer(mask))) if own == size and 0 < mask < 1 << 30:
            return mask + 1 if not mask & (mask + 1) else 0
    return 0


def _in_two(root: Expr, split: Split) -> Expr:
    outer, inner = Axis(split.outer), Axis(split.inner)

    def joined(high: Expr) -> Expr:
        return Apply("add", (Apply("mul", (high, Integer(split.divisor))), inner))

    def change(node: Expr) -> Expr:
        times, rest = divmod(_divisor(node, split.size), split.divisor)
        if not isinstance(node, Apply) or not times or rest:
            return node
        if node.op in ("floordiv", "rshift"):
            return outer if times == 1 else Apply("floordiv", (outer, Integer(times)))
        return inner if times == 1 else joined(Apply("mod", (outer, Integer(times))))

    return substitute(rewrite(root, change), {split.size: joined(outer)})
