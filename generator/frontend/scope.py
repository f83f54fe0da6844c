"""What the names of a formula stand for, and where its errors go."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..errors import Report, SourceLocation, SpecError, choose_from
from ..ir.arguments import Dim, Tensor
from ..ir.expressions import Expr, Loop
from ..ir.formula_printer import print_value
from ..ir.limits import check_limit
from .names import check_name
from .spec import Spec

Locator = Callable[[ast.expr | ast.stmt], SourceLocation]


class Reported(Exception):
    """Something that this part of the formula depends on had an error."""


@dataclass
class Formula:
    """What its lines share. Each adds its temporary to `tensors`, and its free axes to the spec's sizes."""

    spec: Spec
    report: Report
    tensors: dict[str, Tensor]
    damaged: set[str]
    axes_of_ids: dict[str, ast.Name]  # For each tensor that some loop runs over.
    loops: list[Loop] = field(default_factory=list)
    latest_loop: dict[str, Loop] = field(default_factory=dict)  # Over each tensor's present contents.
    ended: set[str] = field(default_factory=set)  # The temporaries of the loops so far.


class Scope:
    """The names of one line."""

    def __init__(self, formula: Formula, location: Locator, loop: Loop | None = None) -> None:
        self.formula, self.location, self.loop = formula, location, loop
        self.spec, self.tensors = formula.spec, formula.tensors
        self.report, self.damaged = formula.report, formula.damaged
        self.failures = 0
        self.output_axes: list[str] = []
        self.term_axes: list[str] = []  # Of the reducers around what is being read.

    @property
    def sizes(self) -> dict[str, str]:
        """By the names of their axes."""
        return {size.lower(): size for size in self.spec.sizes if size.isidentifier()}

    def error(self, at: ast.expr | ast.stmt, cause: str, remedy: str) -> SpecError:
        return SpecError(self.location(at), cause, remedy)

    @contextmanager
    def part(self) -> Iterator[None]:
        """Goes on after an error, and reports it unless it may follow from one within this part."""
        before = self.failures
        try:
            yield
        except (SpecError, Reported) as error:
            if self.failures == before and isinstance(error, SpecError):
                self.report.add(error)
            self.failures += 1

    def require_sound(self, node: ast.expr) -> None:
        if isinstance(node, ast.Name) and node.id in self.damaged:
            raise Reported

    def is_new(self, name: str) -> bool:
        is_known = any(name in known for known in (self.spec.args, self.tensors, self.sizes, self.spec.sizes))
        return not is_known and not self.is_counter(name)

    def is_counter(self, name: str) -> bool:
        return bool(self.loop and name == self.loop.counter)

    def tensor(self, node: ast.expr, name: str) -> Tensor:
        if name not in self.tensors:
            raise self.error(node, f"'{name}' is not a tensor", choose_from(name, self.tensors))
        if name in self.formula.ended:
            raise self.error(node, f"'{name}' belongs to the turns of a loop", "Store it in an output there.")
        return self.tensors[name]

    def new_loop(self, ids: ast.Name, axis: ast.Name, counter: str = "") -> Loop:
        self.require_sound(ids)
        self.require_sound(axis)
        dims, size = self.tensor(ids, ids.id).dims, self.sizes.get(axis.id, "")
        if not size or self.spec.sizes[size].variadic or size in (dim.size for dim in dims):
            remedy = "Name the rows that the ids pick: 'v' for a table that is declared T[V, D]."
            raise self.error(axis, f"'{axis.id}' is not the axis of a table's rows", remedy)
        if len(dims) > 1 and any(dim.variadic for dim in dims):
            raise self.error(ids, f"'{ids.id}' has '...' beside another axis", "Declare it like I[N...].")
        loop = self.formula.latest_loop[ids.id] = Loop(len(self.formula.loops) + 1, ids.id, size, counter)
        self.formula.loops.append(loop)
        return loop

    def declare_axis(self, node: ast.expr, name: str, extent: Expr) -> str:
        """A free name stands for one length throughout a formula. Gives its size."""
        size = name.upper()
        if self.is_new(name):
            check_name(name, self.location(node))
            check_limit("sizes", len(self.spec.sizes) + 1, self.location(node))
            self.spec.sizes[size], self.spec.rules[size] = Dim(size), extent
        elif self.spec.rules.get(self.sizes.get(name, "")) != extent:
            cause = f"'{name}' has another meaning, so it cannot run along {print_value(extent)}"
            raise self.error(node, cause, "Give this axis a new name.")
        return size
