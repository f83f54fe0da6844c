"""Splits a formula into the row's part and the lanes' part, and names what passes between them.

A name from the spec is followed by its operand's number, as in `weight_2`, and then perhaps by one word,
as in `weight_2_guard`. No name in a template has that form, so none can clash with it.
"""

from collections.abc import Iterable
from itertools import count

from ..ir.dtypes import I64, INDEX_DTYPES, DType
from ..ir.expressions import (
    TRUE,
    Apply,
    Axis,
    Expr,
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
from ..ir.packed import PackedDType
from ..ir.signature import Signature
from .accesses import Accesses, Step
from .bodies import Body, LaneRead, Read, Shared
from .kernel_ir import Lane, Offset, Value, Variable, word
from .values import ValueLowering


class BodyBuilder(ValueLowering):
    """Lowers expressions for the lanes. Each largest part that a row shares becomes a variable."""

    def __init__(self, op: Op, signature: Signature, accesses: Accesses, steps: tuple[Step, ...]) -> None:
        super().__init__(op, signature, {})
        self.accesses, self.steps, self.vary = accesses, steps, accesses.lanes.vary
        self.row = ValueLowering(op, signature, self.known)
        self._labels: dict[Expr, str] = {}
        self._names: set[str] = set()
        self._shared: dict[Value, Variable] = {}
        self._read_as = {step.node: self._declare(step.node) for step in steps}
        self.known |= self._read_as.items()

    def _declare(self, node: Load | Axis | SegmentOf | Index) -> Variable:
        if isinstance(node, Index):
            return Variable(I64, self._name(self._label_in(node), "index"))
        stem = (
            node.tensor if isinstance(node, Load) else node.size if isinstance(node, Axis) else node.offsets
        )
        label = stem.lower().partition("__")[0] if stem.isidentifier() else "position"
        self._labels[node] = f"{label}_{self.accesses.operands.index(node)}"
        dtype = word(self.signature.dtypes[stem]) if isinstance(node, Load) and not self._is_id(node) else I64
        return Variable(dtype, self._labels[node], Lane.OWN if self.vary(node) else Lane.NONE)

    def _is_id(self, load: Load) -> bool:
        """One kernel serves all index dtypes where a row reads one index, since the test is nearly free."""
        if load.tensor not in self.op.args or self.vary(load):
            return False
        dtypes = self.op.dtypes_of(self.op.tensors[load.tensor].type)
        return len(dtypes) > 1 and INDEX_DTYPES.issuperset(dtypes)

    def _label_in(self, node: Expr) -> str:
        """The label of the last thing that the node reads."""
        labels = [self._labels[part] for part in walk(node) if part in self._labels]
        return labels[-1] if labels else "row"

    def _name(self, label: str, role: str) -> str:
        names = (f"{label}_{role}{number if number > 1 else ''}" for number in count(1))
        name = next(name for name in names if name not in self._names)
        self._names.add(name)
        return name

    def _is_shared(self, node: Expr) -> bool:
        return not self.vary(node) and any(part in self.known for part in walk(node))

    def _share(self, value: Value, label: str, role: str) -> Variable:
        if value not in self._shared:
            self._shared[value] = Variable(value.dtype, self._name(label, role))
        return self._shared[value]

    def test(self, node: Expr) -> Value:
        if not self._is_shared(node):
            return super().test(node)
        return self._share(self.row.test(node), self._label_in(node), "test")

    def value(self, node: Expr, dtype: DType) -> Value:
        if not self._is_shared(node):
            return super().value(node, dtype)
        return self._share(self.row.value(node, dtype), self._label_in(node), "value")

    def stored(self, node: Expr, dtype: DType) -> Value:
        node = self._without_zeroing(node, dtype)
        if not self._is_shared(node):
            return super().stored(node, dtype)
        shared = self._share(self.row.stored(node, dtype), self._label_in(node), "bits")
        self.computes |= self.row.computes
        return shared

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
        """Gives what the row decides, and what each lane does."""
        tests = conjuncts(test)
        return all_of(*(t for t in tests if not self.vary(t))), all_of(*filter(self.vary, tests))

    def offset(self, load: Load) -> Value | None:
        indices = tuple(self.known[index] for index in load.indices)
        return Offset(I64, self.accesses.operands.index(load), args=indices) if indices else None

    def shared_offset(self, target: Load) -> Value | None:
        offset = self.offset(target)
        return offset and self._share(offset, "target", "offset")

    def body(self, when: Expr, value: Value, streamed_axes: Iterable[str] = ()) -> Body:
        """A direct load streams if it has all of `streamed_axes`, and there are some."""
        for_row, for_lane = self.split(when)
        # A row's tests are always variables, since they are also false for a position past the end.
        row_test, lane_test = self._share(self.row.test(for_row), "row", "wanted"), self.test(for_lane)
        reads = tuple(self._read(step) for step in self.steps if not self.vary(step.node))
        lane_reads = tuple(self._lane_read(s, set(streamed_axes)) for s in self.steps if self.vary(s.node))
        shared = tuple(Shared(variable.name, value) for value, variable in self._shared.items())
        return Body(reads, shared, lane_reads, row_test, lane_test, value)

    def _read(self, step: Step) -> Read:
        node, row = step.node, self.row
        variable = self._read_as[node]
        if isinstance(node, Index):
            return Read("index", variable.name, step.phase, value=row.position(node))
        common = (variable.name, step.phase, self.accesses.operands.index(node))
        if isinstance(node, Axis):
            return Read("counter", *common)
        guard = row.test(step.guard)
        if isinstance(node, SegmentOf):
            return Read(
                "search", *common, guard=guard, value=self.known[node.term], bound=row.size(node.segments)
            )
        if self._is_id(node):
            return Read("id", *common, guard=guard, offset=self.offset(node))
        return Read("single", *common, variable.dtype, guard, self.offset(node), packed=self._packed(node))

    def _lane_read(self, step: Step, streamed_axes: set[str]) -> LaneRead:
        node = step.node
        variable, operand = self._read_as[node], self.accesses.operands.index(node)
        if not isinstance(node, Load):
            return LaneRead(variable.name, operand)
        mask = None if step.mask == TRUE else self.test(step.mask)
        guard = self._share(self.row.test(step.guard), variable.name, "guard")
        streams = bool(streamed_axes) and not node.indices and streamed_axes <= set(axes_of(node))
        return LaneRead(
            variable.name,
            operand,
            variable.dtype,
            self.offset(node),
            guard,
            mask,
            streams,
            self._packed(node),
        )

    def _packed(self, load: Load) -> PackedDType | None:
        dtype = self.signature.dtypes[load.tensor]
        return dtype if isinstance(dtype, PackedDType) else None
