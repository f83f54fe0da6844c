"""Lowers a stage's fold: its terms, its identity, and how two partial results merge.

A partial result is a value and an i64 *tag*. The tag counts the terms. Where the reducer picks a term by its
position, it is one past that position, or 0 for none. For a mean of wide integers, its high half also counts
the times that the sum has wrapped.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

from ..ir.dtypes import BOOL, I64, DType
from ..ir.expressions import (
    FALSE,
    TRUE,
    Apply,
    Axis,
    Folded,
    IdKey,
    Integer,
    axes_of,
    folded_in,
    names_read,
    negate,
)
from .bodies import Body
from .body_builder import BodyBuilder
from .kernel_ir import ZERO, Lane, Value, Variable, constant, intrinsic, is_nonzero, operation, word
from .stage import CARRIES, COUNT, LENGTH, STORED, EvenKey, Fold, Stage, TurnKey

_COMBINERS = {"sum": "add", "mean": "add", "prod": "mul", "max": "maximum", "min": "minimum"}
_A_TAG, _B_TAG = Variable(I64, "a_tag"), Variable(I64, "b_tag")


@dataclass(frozen=True)
class Reduction:
    term: Body
    identity: Value
    tags: Literal["none", "shared", "each"]  # The lanes of a row may share one tag.
    merge_value: Value  # It merges the variables `a` and `b`, whose tags are `a_tag` and `b_tag`.
    merge_tag: Value
    has_one_default: bool  # Unless they are skipped, all elements with no terms get the same value.
    key: Literal["ids", "offsets", "even"]
    was_sorted: bool
    has_batches: bool
    may_skip_empty: bool  # In some calls, elements with no terms are left as they are,
    may_visit_empty: bool  # and in some they are written.
    may_update: bool  # In some calls, the result depends on what the output held.
    reads_group: bool  # A term depends on the output that it goes to, and not only on its column.
    has_carries: bool  # The tag needs all of its 64 bits.
    is_associative: bool  # Exactly so. Leaves then make no difference.
    overwrites: bool  # By unsorted ids, each term simply replaces the one before it.

    @property
    def has_ids(self) -> bool:
        return self.key == "ids"

    @property
    def accumulator(self) -> DType:
        return self.identity.dtype

    @property
    def accumulator_bytes(self) -> int:
        return self.accumulator.size

    @property
    def shares_rows(self) -> bool:
        """Whether a term's row takes a load to work out, so that threads should share that work."""
        return any(read.is_load for read in self.term.reads)

    @property
    def may_sort(self) -> bool:
        """Whether its ids are declared sorted, so that a sort is only the fallback."""
        return self.has_ids and not self.was_sorted

    @property
    def jumps(self) -> bool:
        """Whether one term's row says nothing of where the next one lies."""
        return self.shares_rows or self.was_sorted


class FoldLowering:
    def __init__(self, stage: Stage, fold: Fold, terms: BodyBuilder, output: DType) -> None:
        self.stage, self.fold, self.terms, self.output = stage, fold, terms, output
        self.folded = folded_in(stage.writes) | folded_in(stage.value)
        # It would take 2^31 terms of 32 bits for a sum to wrap.
        self.has_carries = CARRIES in self.folded and terms.signature.may_exceed(fold.term, 32)
        self.moves = STORED in self.folded  # Then the accumulator is the output's word.
        self.accumulator = word(output) if self.moves else terms.signature.promoted(fold.term)

    def result(self, node: Folded) -> Value:
        """What the store reads for one part of the fold's result."""
        lane = Lane.OWN if self.terms.vary(node) else Lane.FIRST
        tag = Variable(I64, "folded_tag", lane)
        if node == LENGTH:
            return Variable(I64, "length")
        if node == COUNT:
            return intrinsic("terms_of", I64, tag) if self.has_carries else tag
        if node == CARRIES:
            return intrinsic("carries_of", I64, tag) if self.has_carries else ZERO
        return Variable(self.accumulator, "folded", lane)

    def reduction(self, has_one_default: bool) -> Reduction:
        fold, accesses = self.fold, self.terms.accesses
        identity = constant(0 if self.moves else _identity(fold.reducer, self.accumulator), self.accumulator)
        merge_value, merge_tag = self._merge()
        has_tags = COUNT in self.folded or fold.reducer == "last" or self.has_carries
        tags_vary = accesses.lanes.in_count or self.has_carries
        groups, sizes = set(fold.groups), self.terms.op.sizes
        return Reduction(
            term=self._term(identity),
            identity=identity,
            tags="none" if not has_tags else "each" if tags_vary else "shared",
            merge_value=merge_value,
            merge_tag=merge_tag,
            has_one_default=has_one_default,
            key="ids"
            if isinstance(fold.key, IdKey)
            else "even"
            if isinstance(fold.key, EvenKey)
            else "offsets",
            was_sorted=fold.sort is not None or isinstance(fold.key, TurnKey),
            has_batches=len(groups) > 1 or any(sizes[axis].variadic for axis in groups),
            may_skip_empty=self.stage.skips_empty != FALSE,
            may_visit_empty=self.stage.skips_empty != TRUE,
            may_update=self.stage.updates or self.stage.skips_empty != FALSE,
            reads_group=any(groups.intersection(axes_of(step.node)) for step in accesses.term_steps),
            has_carries=self.has_carries,
            is_associative=fold.reducer not in ("sum", "mean", "prod") or not self.accumulator.is_float,
            overwrites=self._overwrites(),
        )

    def _overwrites(self) -> bool:
        stage, counted = self.stage, Apply("ne", (COUNT, Integer(0)))
        # Elements with no terms are skipped, and nothing else depends on how many there are.
        is_plain = stage.skips_empty == TRUE and stage.writes in (counted, negate(Apply("eq", counted.args)))
        takes_any = self.fold.reducer == "last" and self.fold.counts == TRUE and self.fold.sort is not None
        sees_stores = stage.target and stage.target.tensor in names_read(self.fold.term)
        return takes_any and not sees_stores and is_plain and stage.value == STORED

    def _term(self, identity: Value) -> Body:
        fold, terms = self.fold, self.terms
        value = (
            terms.stored(fold.term, self.output) if self.moves else terms.value(fold.term, self.accumulator)
        )
        tag: Value = constant(not self.has_carries or COUNT in self.folded, I64)
        if fold.tags_position:
            tag = operation("add", terms.value(Axis(fold.axis), I64), tag)
        # A row that does not count is skipped. A lane that does not gives the identity, to the same effect.
        _, lane_counts = terms.split(fold.counts)
        if lane_counts != TRUE:
            counts = terms.test(lane_counts)
            value, tag = operation("select", counts, value, identity), operation("select", counts, tag, ZERO)
        columns = (axis for axis in self.stage.axes if axis != fold.segment)
        return replace(terms.body(fold.counts, value, streamed_axes=(fold.axis, *columns)), tag=tag)

    def _merge(self) -> tuple[Value, Value]:
        a, b = Variable(self.accumulator, "a"), Variable(self.accumulator, "b")
        # The sum wraps: before a GPU has seen that ids are out of order, a tag may hold any number.
        tag: Value = operation("add", _A_TAG, _B_TAG)
        if self.has_carries:
            tag = intrinsic("merge_carries", I64, a, _A_TAG, b, _B_TAG)
        if self.fold.reducer in _COMBINERS:
            return operation(_COMBINERS[self.fold.reducer], a, b), tag
        if not self.fold.tags_position:
            return operation("select", is_nonzero(_B_TAG), b, a), tag
        takes = self._takes(a, b)
        return operation("select", takes, b, a), operation("select", takes, _B_TAG, _A_TAG)

    def _takes(self, a: Value, b: Value) -> Value:
        """Whether `b` is picked over `a`. Only a keyed fold merges in order, so that `a` comes first."""
        if self.fold.reducer == "last":
            return operation("gt", _B_TAG, _A_TAG)
        beats = f"{'above' if self.fold.reducer == 'argmax' else 'below'}_{a.dtype.name}"
        reasons = [operation("eq", _A_TAG, ZERO), intrinsic(beats, BOOL, b, a)]
        if not self.fold.key:
            is_no_worse = operation("not", intrinsic(beats, BOOL, a, b))
            reasons.append(operation("and", is_no_worse, operation("lt", _B_TAG, _A_TAG)))
        return operation("and", is_nonzero(_B_TAG), operation("or", *reasons))


def _identity(reducer: str, dtype: DType) -> float:
    if reducer in ("max", "argmax"):
        return -math.inf if dtype.is_float else -(1 << 63)
    if reducer in ("min", "argmin"):
        return math.inf if dtype.is_float else (1 << 63) - 1
    return int(reducer == "prod")
