"""A checked op. It does not depend on a source file, and printer.py prints it as a spec."""

from dataclasses import dataclass, field

from .arguments import Tensor
from .dtypes import INDEX_DTYPES
from .examples import Example
from .expressions import Apply, Expr, Line, Load, Reduce, names_read, walk
from .interface import Interface
from .shapes import RankRule
from .signature import Signature


@dataclass(frozen=True, kw_only=True)
class Op(Interface):
    written: tuple[Line, ...]  # As the author wrote them.
    lines: tuple[Line, ...]  # The same, with at most one reducer and one `for` on each, and no scatter.
    tensors: dict[str, Tensor]  # Arguments, then temporaries.
    rank_rules: tuple[RankRule, ...]
    signatures: tuple[Signature, ...]
    examples: tuple[Example, ...] = ()
    # These follow from the ops around it; see derivatives/family.py.
    pairs: dict[str, str] = field(default_factory=dict, compare=False)  # Each derivative, and its tensor.
    specs: tuple[str, ...] = field(default=(), compare=False)  # All that its derivatives are derived from.
    is_derived: bool = field(default=False, compare=False)  # No spec states its formula.

    @property
    def outputs(self) -> tuple[str, ...]:
        written = {line.target.tensor for line in self.lines}
        return tuple(name for name in self.args if name in written)

    @property
    def inouts(self) -> list[str]:
        return [tensor.name for tensor in self.args_of(Tensor).values() if "inout" in tensor.words]

    @property
    def optional_inputs(self) -> list[str]:
        tensors = self.args_of(Tensor).values()
        return [t.name for t in tensors if "optional" in t.words and t.name not in self.outputs]

    @property
    def offsets(self) -> set[str]:
        """The arguments that are declared like `I[B + 1] sorted`, however the formula reads them."""
        return {
            name
            for name, tensor in self.args_of(Tensor).items()
            if "sorted" in tensor.words
            and [dim.extra if dim.size else 0 for dim in tensor.dims] == [1]
            and INDEX_DTYPES.issuperset(self.dtypes_of(tensor.type))
        }

    def may_overwrite(self, output: str) -> tuple[str, ...]:
        """The inputs that may be the very same view as `output`."""
        number, line = next((i, x) for i, x in enumerate(self.lines) if x.target.tensor == output)
        if line.loop:
            return ()
        loads = [n for n in walk(line.value) if isinstance(n, Load)]
        own = {n.tensor for n in loads if n.subscripts == line.target.subscripts}
        unsafe = {n.tensor for n in loads if n.subscripts != line.target.subscripts}
        for node in (*([line.reduce] if line.reduce else []), *(x.value for x in self.lines[number + 1 :])):
            unsafe |= names_read(node)
        return tuple(name for name in self.args if name in own - unsafe and name not in self.outputs)

    def moves_term(self, line: Line) -> bool:
        """Whether the line's reducer is a `last` whose term goes to the store through nothing but selects."""
        reduce, may_add = line.reduce, line.adds or "accumulable" in self.tensors[line.target.tensor].words
        return bool(
            reduce and reduce.reducer == "last" and not may_add and _is_only_stored(reduce, line.value)
        )


def _is_only_stored(reduce: Reduce, node: Expr) -> bool:
    if isinstance(node, Apply) and node.op == "select":
        test, *branches = node.args
        return reduce not in walk(test) and all(b == test or _is_only_stored(reduce, b) for b in branches)
    return node == reduce or reduce not in walk(node)
