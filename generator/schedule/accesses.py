"""Classes a stage's loads, and orders them so that independent ones are in flight together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from ..errors import SpecError
from ..ir.bad_indices import Guards, reached
from ..ir.expressions import (
    TRUE,
    WRAPS,
    Affine,
    Apply,
    Axis,
    Expr,
    Folded,
    IdKey,
    Index,
    Load,
    SegmentOf,
    all_of,
    axes_of,
    children,
    conjuncts,
    folded_in,
    loads_in,
    names_read,
    walk,
)
from ..ir.op import Op
from . import turns
from .stage import COUNT, LENGTH, Stage

MAX_OPERANDS = 24  # As in runtime/core/nest.h.


@dataclass(frozen=True)
class Step:
    """Something that is read or worked out once, and then has a name."""

    node: Load | Axis | SegmentOf | Index
    guard: Expr  # Unless this holds, a load is skipped and gives 0, and a search gives -1.
    mask: Expr  # The same, for tests that vary with the lane but read only bytes of bool.
    phase: int  # How many of the row's loads it waits for, one after the other.


@dataclass(frozen=True)
class Lanes:
    """Lanes run along the output's last axis, or a row that is reduced.

    Where an index or a key has that axis too, they serve only the calls in which it has a stride of 0 there.
    """

    axis: str | None
    in_count: bool
    in_folded: bool = True
    in_rows: frozenset[Load] = frozenset()  # The loads of such an index, which a row does for its lanes.
    is_outer: bool = False  # An index runs along the last axis, so a map's lanes take an earlier one.

    def vary(self, node: Expr) -> bool:
        if self.axis is None:
            return False
        return _moves(node, self.axis, self.in_rows) or any(
            self.in_folded and (self.in_count if part == COUNT else part != LENGTH)
            for part in folded_in(node)
        )


@cache
def _moves(node: Expr, axis: str, fixed: frozenset[Load]) -> bool:
    if not fixed or isinstance(node, Axis) or axis not in axes_of(node):
        return axis in axes_of(node)
    return node not in fixed and any(_moves(child, axis, fixed) for child in children(node))


@dataclass(frozen=True)
class Accesses:
    lanes: Lanes
    operands: tuple[
        Load | Axis | SegmentOf | None, ...
    ]  # The target first; for an audit, None: the position.
    key: Load | None
    term_steps: tuple[Step, ...]
    store_steps: tuple[Step, ...]


def find_accesses(op: Op, stage: Stage) -> Accesses:
    fold = stage.fold
    store = [(stage.writes, ()), (stage.value, conjuncts(stage.writes) if stage.target else ())]
    store += [(index, ()) for index in (stage.target.indices if stage.target else ())]
    terms = [(fold.counts, ()), (fold.term, conjuncts(fold.counts))] if fold else []
    if fold and fold.tags_position:
        terms.append((Axis(fold.axis), ()))
    lanes = _lanes(stage)
    masks = {name for name, tensor in op.tensors.items() if tensor.type == "bool"}
    term_steps, store_steps = _steps(terms, lanes, masks), _steps(store, lanes, masks)
    read = [step.node for step in (*term_steps, *store_steps) if not isinstance(step.node, Index)]
    # Loops follow the first operand's strides, and the target of atomics has none along the terms.
    operands = tuple(dict.fromkeys([*([None] if stage.is_atomic else []), stage.target, *read]))
    most = turns.MOST_OPERANDS if stage.loop else MAX_OPERANDS - 1
    if len(operands) > most:
        cause = f"a line has over {most - 1} loads"
        raise SpecError(op.location("formula"), cause, "Split it with a temporary.")
    return Accesses(lanes, operands, fold.key_load if fold else None, term_steps, store_steps)


def _lanes(stage: Stage) -> Lanes:
    fold, target = stage.fold, stage.target
    if not target or stage.is_atomic:
        return Lanes(None, in_count=False)
    roots = [*stage.parts, *target.indices]
    indices: list[Expr] = [index for load in loads_in(target, *roots) for index in load.indices]
    indices += [node for root in roots for node in walk(root) if isinstance(node, SegmentOf)]
    if not fold and stage.loop:
        choices = [Lanes(axis, in_count=False) for axis in stage.axes[1:][-1:]]
    elif not fold:
        choices = [
            Lanes(a, in_count=False, in_rows=_expandable(Axis(a), roots, indices)) for a in stage.axes[-1:]
        ]
        choices += [Lanes(axis, in_count=False, is_outer=True) for axis in reversed(stage.axes[:-1])]
    elif fold.key:
        columns = [axis for axis in stage.axes if axis not in fold.groups]
        if not columns and isinstance(fold.key, IdKey):
            columns = [axis for axis in stage.axes[-1:] if axis != fold.segment]
        axis = columns[-1] if columns else None
        choices = [Lanes(axis, fold.tags_position or Lanes(axis, in_count=False).vary(fold.counts))]
    else:
        choices = [Lanes(fold.axis, in_count=True, in_folded=False)]
    return next((lanes for lanes in choices if not any(map(lanes.vary, indices))), Lanes(None, in_count=True))


def _expandable(axis: Axis, roots: list[Expr], indices: Sequence[Expr]) -> frozenset[Load]:
    """The loads of indices that would pick whole rows of a table, if they stood still along the axis."""

    def loads_along(nodes: Sequence[Expr]) -> set[Load]:
        return {n for node in nodes for n in walk(node) if isinstance(n, Load) and axis in n.subscripts}

    in_indices = loads_along(indices)
    return frozenset(in_indices if any(load.indices for load in loads_along(roots) - in_indices) else ())


def _is_always_good(index: Index) -> bool:
    return index.is_proved and not names_read(index)


def _steps(roots: list[tuple[Expr, Guards]], lanes: Lanes, masks: set[str]) -> tuple[Step, ...]:
    """Formulas are evaluated with no branches, so a load is skipped only by tests that all its uses share."""
    shared: dict[Load | Axis | SegmentOf | Index, Guards] = {}
    for root, outer in roots:
        if isinstance(root, Axis):
            shared[root] = ()
        for node, guards in reached(root, outer):
            if not isinstance(node, Load | Affine):  # An axis as a subscript is a stride, not a value.
                shared |= {child: () for child in children(node) if isinstance(child, Axis)}
            # An index that no load follows may differ from lane to lane, and is then a plain value.
            if isinstance(node, Load | SegmentOf) or (isinstance(node, Index) and not lanes.vary(node)):
                shared[node] = tuple(test for test in shared.get(node, guards) if test in guards)

    def is_mask(test: Expr) -> bool:
        parts = [part for part in walk(test) if isinstance(part, Load | Folded) and lanes.vary(part)]
        return bool(parts) and all(isinstance(part, Load) and part.tensor in masks for part in parts)

    steps: dict[Expr, Step] = {}
    for node, guards in shared.items():
        guard: Expr = WRAPS if WRAPS in guards else TRUE
        mask: Expr = TRUE
        # One element that is read anyway costs less than waiting for a test.
        if isinstance(node, Load) and (lanes.vary(node) or not all(map(_is_always_good, node.indices))):
            in_range = (Apply("valid", (index,)) for index in node.indices if not index.is_proved)
            guard = all_of(*(test for test in guards if not lanes.vary(test)), *in_range)
            mask = TRUE if node.tensor in masks else all_of(*filter(is_mask, guards))
        elif isinstance(node, SegmentOf):
            guard = all_of(*guards)
        needs = [steps[part] for source in (guard, *children(node)) for part in walk(source) if part in steps]
        phase = max((step.phase + isinstance(step.node, Load) for step in needs), default=0)
        steps[node] = Step(node, guard, mask, phase)
    return tuple(steps.values())
