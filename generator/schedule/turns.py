"""Restates the stages of a loop over distinct ids along its turns, and joins them into passes.

A pass takes a few turns through all of its stages at a time, so its temporaries stay in fast memory.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..ir.arguments import Dim
from ..ir.expressions import FALSE, Axis, Expr, Index, Load, Loop, Size, rewrite, substitute
from .stage import Stage, TurnKey

# A GPU kernel's parameter has room for so many. runtime/core/nest.h has the same numbers.
MOST_STAGES, MOST_OPERANDS = 6, 20


def rows_of(loop: Loop) -> Load:
    """Each turn's id. The count of turns is in a further element, after room for all."""
    return Load(f"unique__{loop.number}", (Axis(loop.turns),))


def with_counts(root: Expr, loops: Collection[Loop]) -> Expr:
    def count_of(loop: Loop) -> Load:
        last = Index(Size(Dim(loop.turns)), Dim(loop.turns, 1), wraps=False, is_proved=True)
        return Load(rows_of(loop).tensor, (last,))

    counts: dict[Expr, Expr] = {loop.count: count_of(loop) for loop in loops}
    return rewrite(root, lambda node: counts.get(node, node))


def in_turns(stage: Stage, loop: Loop, temporaries: Collection[str]) -> Stage:
    """The first axis of each of `temporaries` is the loop's."""
    turn, row = Axis(loop.turns), Index(rows_of(loop), Dim(loop.segment), wraps=False, is_proved=True)

    def by_turn(node: Expr) -> Expr:
        if isinstance(node, Load) and node.tensor in temporaries:
            return Load(node.tensor, (turn, *node.subscripts[1:]))
        return turn if node == loop.rank else node

    fold = stage.fold
    stage = replace(
        stage,
        schedule="turn_reduce" if fold and fold.key else "row_reduce" if fold else "map",
        axes=(loop.turns, *(axis for axis in stage.axes if axis != loop.segment)),
        fold=replace(fold, key=TurnKey(loop.turns)) if fold and fold.key else fold,
        skips_empty=FALSE,
        updates=bool(stage.target and stage.target.tensor not in temporaries),
        loop=loop,
    )
    return stage.changed(lambda root: substitute(rewrite(root, by_turn), {loop.segment: row}))


def in_passes(stages: Sequence[Stage], operands: Sequence[int]) -> list[Stage]:
    """Only its first stage may fold the turn's terms, since other threads may share those."""
    result, first = list(stages), 0
    for at, stage in enumerate(stages):
        is_full = at - first == MOST_STAGES or sum(operands[first : at + 1]) > MOST_OPERANDS
        if not stage.loop or stage.loop != stages[first].loop or stage.schedule == "turn_reduce" or is_full:
            first = at
        result[at] = replace(stage, place=at - first)
    return result


def local_temporaries(stages: Sequence[Stage], args: Collection[str]) -> set[str]:
    """Those that are read only in the pass that writes them."""

    def is_local(writer: int, name: str) -> bool:
        readers = (at for at, stage in enumerate(stages) if name in stage.names_read)
        return all(at - stages[at].place <= writer for at in readers)

    written = ((at, stage.target.tensor) for at, stage in enumerate(stages) if stage.loop and stage.target)
    return {name for at, name in written if name not in args and is_local(at, name)}
