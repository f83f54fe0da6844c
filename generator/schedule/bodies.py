"""The C text of a formula at one place, in two parts: what a whole row shares, and what each lane does.

The lanes see nothing of the row but its shared values, so a kernel can work a row out in one thread and
hand it to others.
"""

import re
from dataclasses import dataclass

from ..ir.dtypes import INDEX_DTYPES, DType
from ..ir.expressions import (
    TRUE,
    Apply,
    Axis,
    Expr,
    Folded,
    Index,
    Integer,
    Load,
    SegmentOf,
    all_of,
    axes_of,
    conjuncts,
    negate,
    walk,
)
from ..ir.op import Op
from ..ir.signature import Signature
from .accesses import Accesses, Step
from .c_expression import C_TYPES, Speller, bare, call, word_type

# Where a GPU row keeps its tests: beside an address, and in further words. See has_bit in place.cuh.
_JOINED_BITS = range(5)
_WORD_BITS = (*_JOINED_BITS, *range(6, 31))


@dataclass(frozen=True)
class Read:
    """Done once for a row."""

    kind: str  # A load (id, single), an axis (counter), a search or an index.
    name: str
    phase: int
    operand: int = 0
    element: str = ""
    guard: str = ""
    expression: str = ""  # A load's offset; the value of an index; the arguments of a search.

    @property
    def is_load(self) -> bool:
        return self.kind in ("id", "single")


@dataclass(frozen=True)
class LaneRead:
    name: str
    operand: int
    element: str  # Empty for an axis.
    offset: str
    guard: str
    mask: str  # A test of lane v. A vector may be skipped if it fails in all lanes.
    streams: bool  # No other place reads the same bytes.


@dataclass(frozen=True)
class Shared:
    name: str
    type: str  # Empty for a test.
    text: str


@dataclass(frozen=True)
class Body:
    reads: tuple[Read, ...]
    shared: tuple[Shared, ...]
    lane_reads: tuple[LaneRead, ...]
    row_test: str  # A store happens, or a term counts, where both hold.
    lane_test: str
    value: str
    tag: str  # Of a term; for an audit, the bound; for atomics, the offset of the target.

    @property
    def phases(self) -> list[tuple[list[Read], list[Read]]]:
        """For each phase of the row, the loads that have arrived and the reads that start."""
        count = 1 + max((read.phase + read.is_load for read in self.reads), default=0)
        arrived = [
            [read for read in self.reads if read.is_load and read.phase == n - 1] for n in range(count)
        ]
        return [(arrived[n], [read for read in self.reads if read.phase == n]) for n in range(count)]

    @property
    def tests(self) -> list[Shared]:
        return [shared for shared in self.shared if not shared.type]

    @property
    def values(self) -> list[Shared]:
        return [shared for shared in self.shared if shared.type]

    @property
    def first_load(self) -> LaneRead | None:
        return next((read for read in self.lane_reads if read.element), None)

    @property
    def test_words(self) -> dict[str, dict[str, int]]:
        """The words of a GPU row that hold tests, with the bit of each test."""
        names = [test.name for test in self.tests]
        words = {"high": dict(zip(names, _JOINED_BITS, strict=False))} if self.first_load else {}
        for first in range(len(words) * len(_JOINED_BITS), len(names), len(_WORD_BITS)):
            words[f"tests{first}"] = dict(zip(names[first:], _WORD_BITS, strict=False))
        return words

    def masks_of(self, read: LaneRead) -> list[LaneRead]:
        """The loads that its mask tests; none if the mask also depends on the lane's number."""
        used = [other for other in self.lane_reads if re.search(rf"\b{other.name}\[v\]", read.mask)]
        return used if all(other.element for other in used) else []

    @property
    def row_bytes(self) -> int:
        """At most, but for a word more of tests where there are over 60."""
        return 8 * (len(self.lane_reads) + len(self.values) + (len(self.tests) + 63) // 64)


class BodyWriter(Speller):
    """Spells expressions for the lanes: each largest part that a row shares gets a name."""

    def __init__(self, op: Op, signature: Signature, accesses: Accesses, steps: tuple[Step, ...]) -> None:
        self.accesses, self.steps, self.vary = accesses, steps, accesses.lanes.vary
        self.labels = _labels(accesses, steps)
        names = {node: label + "[v]" * self.vary(node) for node, label in self.labels.items()}
        ids = {node for node in self.labels if not self.vary(node) and _is_id(op, node)}
        super().__init__(op, signature, names, ids)
        self.row = Speller(op, signature, names, ids)
        self.shared: dict[tuple[str, str], str] = {}

    def name_folded(self, node: Folded, has_carries: bool) -> None:
        """With carries, a tag holds both them and the tally."""
        lane = "[v]" if self.vary(node) else "[0]"
        self.names[node] = {
            "length": "length",
            "tally": f"ixsi_terms_of(tally{lane})" if has_carries else f"tally{lane}",
            "carries": f"ixsi_carries_of(tally{lane})" if has_carries else "0",
        }.get(node.part, f"folded{lane}")

    def _is_shared(self, node: Expr) -> bool:
        return not self.vary(node) and any(part in self.names for part in walk(node))

    def _share(self, c_type: str, text: str) -> str:
        name = f"{'shared' if c_type else 'test'}{len(self.shared)}"
        return self.shared.setdefault((c_type, bare(self.row.bound(text))), name)

    def row_test(self, node: Expr) -> str:
        """Always named, since it is also false for a place past the end."""
        return self._share("", self.row.test(node))

    def test(self, node: Expr) -> str:
        return self.row_test(node) if self._is_shared(node) else super().test(node)

    def value(self, node: Expr, dtype: DType) -> str:
        if self._is_shared(node):
            return self._share(C_TYPES[dtype], self.row.value(node, dtype))
        return super().value(node, dtype)

    def stored(self, node: Expr, dtype: DType) -> str:
        node = self._without_zeroing(node, dtype)
        if not self._is_shared(node):
            return super().stored(node, dtype)
        name = self._share(word_type(dtype), self.row.stored(node, dtype))
        self.computes |= self.row.computes
        return name

    def _without_zeroing(self, node: Expr, dtype: DType) -> Expr:
        """Drops selects of 0 around a moved load that is skipped, and so gives 0, in just those cases."""
        match node:
            case Apply("select", (test, Integer(0), rest)):
                needed: tuple[Expr, ...] = (negate(test),)
            case Apply("select", (test, rest, Integer(0))):
                needed = conjuncts(test)
            case _:
                return node
        load = self._without_zeroing(rest, dtype)
        if not isinstance(load, Load) or self.signature.dtypes[load.tensor] != dtype:
            return node
        guard = next(step.guard for step in self.steps if step.node == load)
        return load if set(needed) <= set(conjuncts(guard)) else node

    def split(self, test: Expr) -> tuple[Expr, Expr]:
        """What the row decides, and what each lane does."""
        tests = conjuncts(test)
        return all_of(*(t for t in tests if not self.vary(t))), all_of(*filter(self.vary, tests))

    def offset(self, load: Load) -> str:
        operand = f"operand[{self.accesses.operands.index(load)}]"
        moves = [f"{self.labels[i]} * {operand}.index_stride[{k}]" for k, i in enumerate(load.indices)]
        return " + ".join(moves) or "0"

    def body(self, when: Expr, value: str, tag: str = "", once: tuple[str, ...] = ()) -> Body:
        """A direct load that has all the axes in `once`, if there are any, streams."""
        for_row, for_lane = self.split(when)
        row_test, lane_test = self.row_test(for_row), bare(self.bound(self.test(for_lane)))
        reads = tuple(self._read(step) for step in self.steps if not self.vary(step.node))
        lane_reads = tuple(self._lane_read(step, once) for step in self.steps if self.vary(step.node))
        shared = tuple(Shared(name, c_type, text) for (c_type, text), name in self.shared.items())
        return Body(reads, shared, lane_reads, row_test, lane_test, bare(self.bound(value)), self.bound(tag))

    def _read(self, step: Step) -> Read:
        node, name, row = step.node, self.labels[step.node], self.row
        if isinstance(node, Index):
            value = row.bound(row.value(node.value, self.signature.type_of(node)))
            wraps = "frame->wraps" if node.wraps else "false"
            return Read(
                "index", name, step.phase, expression=call("ixsi_index", value, row.size(node.bound), wraps)
            )
        number = self.accesses.operands.index(node)
        if isinstance(node, Axis):
            return Read("counter", name, step.phase, number)
        guard = bare(row.bound(row.test(step.guard)))
        if isinstance(node, SegmentOf):
            arguments = f"&operand[{number}], {row.size(node.segments)}, {self.labels[node.term]}"
            return Read("search", name, step.phase, number, "", guard, arguments)
        kind, element = ("id", "") if node in self.ids else ("single", self._element_type(node))
        return Read(kind, name, step.phase, number, element, guard, self.offset(node))

    def _lane_read(self, step: Step, once: tuple[str, ...]) -> LaneRead:
        node = step.node
        name, number = self.labels[node], self.accesses.operands.index(node)
        if not isinstance(node, Load):
            return LaneRead(name, number, "", "0", "", "", streams=False)
        mask = "" if step.mask == TRUE else bare(self.bound(self.test(step.mask)))
        streams = bool(once) and not node.indices and set(once) <= set(axes_of(node))
        element, guard = self._element_type(node), self.row_test(step.guard)
        return LaneRead(name, number, element, self.offset(node), guard, mask, streams)

    def _element_type(self, load: Load) -> str:
        return word_type(self.signature.dtypes[load.tensor])


def _labels(accesses: Accesses, steps: tuple[Step, ...]) -> dict[Expr, str]:
    """Names from the spec end in an underscore and a number, which no other name in a kernel does."""
    labels: dict[Expr, str] = {}
    for node in (step.node for step in steps):
        match node:
            case Index():
                labels[node] = f"index{sum(isinstance(known, Index) for known in labels)}"
            case Load(tensor=stem) | Axis(size=stem) | SegmentOf(offsets=stem):
                labels[node] = f"{stem.lower().split('__')[0]}_{accesses.operands.index(node)}"
    return labels


def _is_id(op: Op, node: Expr) -> bool:
    """One kernel serves all index dtypes where a row reads one index, since the test is then nearly free."""
    if not isinstance(node, Load) or node.tensor not in op.args:
        return False
    dtypes = op.dtypes_of(op.tensors[node.tensor].type)
    return len(dtypes) > 1 and INDEX_DTYPES.issuperset(dtypes)
