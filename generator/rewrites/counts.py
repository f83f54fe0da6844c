"""Finds the temporaries that only count the terms of a later reduction, which knows that count itself.

Such a temporary is as large as the output, however few the terms, so it is never stored.
"""

from ..ir.expressions import Integer, Line, Load, Reduce, names_read, walk
from ..ir.op import Op


def known_counts(op: Op) -> set[Load]:
    return {line.target for line in op.lines if _is_known_count(op, line)}


def _is_known_count(op: Op, line: Line) -> bool:
    count, name = line.value, line.target.tensor
    if not isinstance(count, Reduce) or name in op.args or line.is_checked:
        return False
    is_plain = count == Reduce("sum", Integer(1), count.axis, count.key, (), None, False)
    readers = [other for other in op.lines if name in names_read(other.value)]
    has_fixed_key = count.key and not names_read(count).intersection(op.outputs)
    return bool(is_plain and has_fixed_key and readers) and all(
        _knows(r, line.target, count) for r in readers
    )


def _knows(reader: Line, target: Load, count: Reduce) -> bool:
    """Whether the line reduces the same terms, and reads only its own count, once they are folded."""
    reduce = reader.reduce
    if not reduce or (reduce.axis, reduce.key) != (count.axis, count.key) or reader.is_checked:
        return False
    reads = {node for node in walk(reader.value) if isinstance(node, Load) and node.tensor == target.tensor}
    return reads == {target} and target.tensor not in names_read(reduce) and not _indexes_by(reader, target)


def _indexes_by(reader: Line, target: Load) -> bool:
    loads = (node for node in walk(reader.value) if isinstance(node, Load))
    return any(target.tensor in names_read(index) for load in loads for index in load.indices)
