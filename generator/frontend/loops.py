"""Reads the head of a loop over distinct ids, and checks that its turns are independent."""

import ast
from collections.abc import Mapping, Sequence

from ..errors import SpecError
from ..ir.arguments import Tensor
from ..ir.bounds import covering_axis
from ..ir.expressions import (
    Axis,
    Distinct,
    IdKey,
    Index,
    Line,
    Load,
    Loop,
    Reduce,
    SegmentOf,
    Subscript,
    loads_in,
    walk,
)
from .names import check_name
from .scope import Scope
from .spec import Spec

_FORMS = "Write 'for v in unique(ids):' or 'for u, v in enumerate(unique(ids)):', where ids is a name."


def head_of(statement: ast.stmt) -> tuple[ast.Name, ast.Name, ast.Name | None] | None:
    """The ids, the axis and the counter of a loop that has one of the two forms."""
    match statement:
        case ast.For(ast.Name() as axis, ast.Call(ast.Name("unique"), [ast.Name() as ids], []), orelse=[]):
            return ids, axis, None
        case ast.For(
            ast.Tuple([ast.Name() as counter, ast.Name() as axis]),
            ast.Call(ast.Name("enumerate"), [ast.Call(ast.Name("unique"), [ast.Name() as ids], [])], []),
            orelse=[],
        ):
            return ids, axis, counter
    return None


def read_head(scope: Scope, statement: ast.stmt) -> Loop:
    head = head_of(statement)
    if not head:
        raise scope.error(statement, "a loop runs over distinct ids", _FORMS)
    ids, axis, counter = head
    if counter:
        check_name(counter.id, scope.location(counter))
        if counter.id in (*scope.spec.args, *scope.tensors, axis.id):
            raise scope.error(counter, f"'{counter.id}' has another meaning", "Give the counter a new name.")
    return scope.new_loop(ids, axis, counter.id if counter else "")


def own_subscript(loop: Loop, target: Load) -> tuple[int, Subscript] | None:
    """The one that picks the turn's row, and its place."""
    own = [(at, s) for at, s in enumerate(target.subscripts) if s == Axis(loop.segment) or _is_counter(s)]
    return own[0] if len(own) == 1 else None


def _is_counter(subscript: Subscript) -> bool:
    return isinstance(subscript, Index) and isinstance(subscript.value, Distinct)


def check_body(spec: Spec, loop: Loop, lines: Sequence[Line], tensors: Mapping[str, Tensor]) -> None:
    rows = {line.target.tensor: own_subscript(loop, line.target) for line in lines}
    v = loop.segment.lower()
    for line in lines:
        name = line.target.tensor
        if name in spec.args and not rows[name]:
            remedy = f"Give it '{v}', or the loop's counter, as exactly one of its subscripts."
            raise SpecError(line.location, f"several turns would write the same part of '{name}'", remedy)
        if "broadcast" in tensors[name].words:
            raise SpecError(line.location, f"'{name}' is broadcast", "Sum it on a line after the loop.")
        for load in loads_in(line.value):
            if (row := rows.get(load.tensor)) and load.subscripts[row[0]] != row[1]:
                cause = f"the loop writes '{load.tensor}', so a turn may read only its own row of it"
                raise SpecError(line.location, cause, "Read the others on a line before the loop.")
        for node in walk(line.value):
            if isinstance(node, SegmentOf) and node.term == Axis(loop.segment):
                raise SpecError(line.location, f"segment_of takes '{v}'", "Search before the loop.")
            if isinstance(node, Reduce) and not _is_within_turn(spec, loop, node):
                remedy = f"Key it with '{loop.ids}[...] == {v}', with one clause for each axis, in order."
                raise SpecError(line.location, "this reducer does not run along the turn's own terms", remedy)


def _is_within_turn(spec: Spec, loop: Loop, reduce: Reduce) -> bool:
    match reduce.key:
        case None:
            return loop.segment not in reduce.axes
        case IdKey(ids=Load(loop.ids, subscripts), segment=loop.segment):
            return tuple(covering_axis(subscript, spec.rules) for subscript in subscripts) == reduce.axes
    return False
