"""States a loop over distinct ids as plain lines over the whole axis, which is what it means.

The references run these lines. A schedule knows them by `Line.heads`, and visits only the rows that are hit.
"""

from collections.abc import Collection

from ..ir.arguments import Dim
from ..ir.expressions import (
    FALSE,
    TRUE,
    Apply,
    Axis,
    Cast,
    Distinct,
    Expr,
    IdKey,
    Index,
    Line,
    Load,
    Loop,
    Reduce,
    axes_of,
    free_axes,
    loads_in,
    rewrite,
    select,
)


def hits_line(loop: Loop, ids: Load, axis: str) -> Line:
    key = IdKey(Index(ids, Dim(loop.segment), wraps=True), loop.segment)
    return Line(loop.hits, False, Reduce("sum", TRUE, axis, key, (), None, False), heads=loop)


def line_of(node: Distinct) -> Line:
    """The count of the rows that are hit: in all, or before each. A line takes its elements in order."""
    loop, v = node.loop, Axis(node.loop.segment)
    if not node.is_counter:
        total = Reduce("sum", Apply("ne", (loop.hits, FALSE)), loop.segment, None, (), None, False)
        return Line(loop.count, False, total, heads=loop)
    before = (Index(Apply("sub", (v, TRUE)), Dim(loop.segment), wraps=False, is_proved=True),)
    step = Apply("ne", (Load(loop.hits.tensor, before), FALSE))
    rank = select(v, Apply("add", (Load(loop.rank.tensor, before), step)), FALSE)
    return Line(loop.rank, False, Cast("i64", rank), heads=loop)


def along_rows(root: Expr, segment: str, temporaries: Collection[str]) -> Expr:
    """Makes the loop's axis the first of each of its temporaries."""

    def change(node: Expr) -> Expr:
        if not isinstance(node, Load) or node.tensor not in temporaries:
            return node
        return Load(node.tensor, (Axis(segment), *(s for s in node.subscripts if s != Axis(segment))))

    return rewrite(root, change)


def stays_on_line(loop: Loop, line: Line, reduce: Reduce, adds: bool) -> bool:
    """A turn's terms are folded into a plain store, since nothing hides the wait for a load there."""
    if not set(axes_of(line.target)) <= {loop.segment, *free_axes(reduce)}:
        return False
    rest = rewrite(line.value, lambda node: (reduce.default or FALSE) if node == reduce else node)
    return not reduce.key or reduce.keeps or not (adds or loads_in(rest))
