"""Reads a formula's text into lines, as they are written."""

import ast
import textwrap
import warnings
from functools import partial

from ..errors import Report, SourceLocation, SpecError
from ..ir.arguments import Dim, Tensor
from ..ir.bounds import covering_axis
from ..ir.expressions import (
    Distinct,
    Expr,
    Line,
    Load,
    free_axes,
)
from ..ir.limits import check_limit
from ..ir.sizes import extent_of
from .document import Node
from .loops import check_body, head_of, read_head
from .names import check_name
from .reductions import ReductionReader
from .scope import Formula, Locator, Reported, Scope
from .spec import Spec
from .steps import inline_steps
from .syntax import GRAMMAR, depth_of, subscripts_of

MAX_SYNTAX_NODES = 600  # Of one line.
MAX_NESTING = 40
_MINUS = "\u2212"  # As pasted from a page.


def read_formula(spec: Spec, report: Report) -> tuple[tuple[Line | None, ...], dict[str, Tensor]]:
    """The lines, with None for a bad one, and the tensors that they can name: arguments, then temporaries."""
    statements: list[tuple[ast.stmt, Locator]] = []
    errors = []
    try:
        for node in spec.formula:
            text = textwrap.dedent(node.text("'formula'").replace(_MINUS, "-")).strip()
            own, locate = _statements(spec, node, text), partial(_locate, spec, node, text)
            if spec.is_decoder and own:
                own = [inline_steps(own, spec.args, locate)]
            every = (*own, *(statement for statement, _ in statements))
            check_limit("lines", sum(len(_body_of(each)) for each in every), spec.location("formula"))
            statements += [(statement, locate) for statement in own]
    except SpecError as error:
        errors.append(error)
    axes = {head[0].id: head[1] for each, _ in reversed(statements) if (head := head_of(each))}
    formula = Formula(spec, report, spec.args_of(Tensor), set(spec.damaged), axes)
    lines = [line for statement, locate in statements for line in _read(formula, statement, locate)]
    if not lines and not errors:
        remedy = "Write a line like out[n] = x[n]."
        errors.append(SpecError(spec.location("formula"), "the formula is empty", remedy))
    for each in errors:
        report.add(each)
    return (*lines, *[None] * len(errors)), formula.tensors


def _body_of(statement: ast.stmt) -> list[ast.stmt]:
    return statement.body if isinstance(statement, ast.For) else [statement]


def _read(formula: Formula, statement: ast.stmt, locate: Locator) -> list[Line | None]:
    if not isinstance(statement, ast.For):
        return [_LineReader(formula, locate).line(statement)]
    scope, before = Scope(formula, locate), set(formula.tensors)
    with scope.part():
        loop = read_head(scope, statement)
        lines = [_LineReader(formula, locate, loop).line(each) for each in statement.body]
        formula.ended |= formula.tensors.keys() - before
        check_body(formula.spec, loop, [line for line in lines if line], formula.tensors)
        return lines
    return [None]


def _location(spec: Spec, node: Node, text: str, line: int, column: int) -> SourceLocation:
    """Where a position within the formula's text stands in the file."""
    wanted = [*text.split("\n"), ""][line - 1]
    rest = "\n".join(spec.source[node.location.line - 1 :]).replace(_MINUS, "-")
    if not wanted or (start := rest.find(wanted)) < 0:
        return node.location
    number = node.location.line + rest.count("\n", 0, start)
    return SourceLocation(
        node.location.file, number, start - rest.rfind("\n", 0, start) + column, spec.source[number - 1]
    )


def _locate(spec: Spec, node: Node, text: str, at: ast.expr | ast.stmt) -> SourceLocation:
    return _location(spec, node, text, at.lineno, at.col_offset)


def _statements(spec: Spec, node: Node, text: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text).body
    except SyntaxError as error:
        location = _location(spec, node, text, error.lineno or 1, max((error.offset or 1) - 1, 0))
        remedy = "Formulas are Python syntax. For several lines, start with 'formula: |'."
        raise SpecError(location, f"cannot read the formula: {error.msg}", remedy) from None
    except (ValueError, RecursionError, MemoryError):
        raise SpecError(node.location, "cannot read the formula", GRAMMAR) from None


class _LineReader(ReductionReader):
    def line(self, statement: ast.stmt) -> Line | None:
        with self.part():
            line = self._line(statement)
        if not self.failures:
            self.formula.latest_loop.pop(line.target.tensor, None)
            return line
        targets = getattr(statement, "targets", [getattr(statement, "target", statement)])
        self.damaged |= {n.id for n in ast.walk(targets[0]) if isinstance(n, ast.Name)} - {
            *self.tensors,
            *self.sizes,
        }
        return None

    def _line(self, statement: ast.stmt) -> Line:
        is_large = len(list(ast.walk(statement))) > MAX_SYNTAX_NODES or depth_of(statement) > MAX_NESTING
        if is_large and not self.spec.is_decoder:  # Its steps have limits of their own.
            raise self.error(statement, "this line is too long or too deep", "Split it with a temporary.")
        match statement:
            case ast.Assign([target_text], source):
                adds = subtracts = False
            case ast.AugAssign(target_text, ast.Add() | ast.Sub() as op, source):
                adds, subtracts = True, isinstance(op, ast.Sub)
            case ast.For():
                remedy = (
                    "A line runs along its axes with no 'for'. Otherwise use a reducer, or a further loop."
                )
                raise self.error(statement, "a loop cannot hold another", remedy)
            case ast.AugAssign():
                raise self.error(statement, "a line has '=', '+=' or '-='", "Write it out, as in x = x * y.")
            case ast.If():
                raise self.error(statement, "a formula has no 'if' statement", "Write 'x if test else y'.")
            case _:
                raise self._no_assignment(statement)
        left, name = self._left_side(statement, target_text)
        items = subscripts_of(left)
        axes = [item for item in items if not self.is_counter(ast.unparse(item))]
        names = [item.id for item in axes if isinstance(item, ast.Name)]
        scatters = len({n for n in names if n in self.sizes or self.is_new(n)}) < len(axes)
        if self.loop and (scatters or (name not in self.spec.args and axes != items)):
            remedy = "A turn writes its own row: use the loop's axis or its counter, and plain axes."
            raise self.error(left, f"'{name}' has a computed subscript in a loop", remedy)
        for item in items:
            self.require_sound(item)
        self._declare_free_axes(statement, None if scatters else names, left)
        self.output_axes = list(self.sizes.values()) if scatters else list(map(self._axis, axes))
        dims = tuple(self.spec.sizes[size] for size in self.output_axes)
        self.output_axes += [self.loop.segment] if self.loop else []
        if (
            scatters
            and name in self.spec.args
            and "inout" not in getattr(self.tensors.get(name), "words", "")
        ):
            self.require_sound(left.value)
            remedy = "Declare it 'inout'. To write every element, reduce with 'if ids[n] == s' instead."
            raise self.error(
                left, f"'{name}' has a computed subscript, so it keeps some old contents", remedy
            )
        value = self.value(source)
        self.require_sound(left.value)
        if name not in self.spec.args and name not in self.tensors:
            self._declare_temporary(left, name, dims, scatters)
        with self.part():
            target = self.load(left, name, items)
            indices = (index for index in target.indices if not isinstance(index.value, Distinct))
            if not scatters and not all(covering_axis(index, self.spec.rules) for index in indices):
                remedy = f"It is declared {self.tensors[name]}: use those sizes in lower case."
                raise self.error(left, f"these are not the axes of '{name}'", remedy)
        if self.failures:
            raise Reported
        terms = self._scattered_axes(statement, target, value) if scatters else None
        return Line(target, adds, value, self.location(statement), subtracts, terms, loop=self.loop)

    def _left_side(self, statement: ast.stmt, text: ast.expr) -> tuple[ast.Subscript, str]:
        """A bare name has no axes."""
        match text:
            case ast.Subscript(ast.Name(name)):
                return text, name
            case ast.Name(name):
                return ast.copy_location(
                    ast.Subscript(text, ast.Tuple([], ast.Load()), ast.Store()), text
                ), name
        raise self._no_assignment(statement)

    def _no_assignment(self, statement: ast.stmt) -> SpecError:
        return self.error(statement, "this is not an assignment", "Write out[n, d] = ..., += ... or -= ....")

    def _axis(self, item: ast.expr) -> str:
        name = ast.unparse(item)
        if name not in self.sizes:
            remedy = "Use each size in lower case. Only a fixed or derived size takes a free name."
            raise self.error(item, f"'{name}' is not an axis", remedy)
        return self.sizes[name]

    def _declare_free_axes(self, statement: ast.stmt, wanted: list[str] | None, left: ast.Subscript) -> None:
        """A new name takes the length of the first dim at which it stands, if that has no axis to offer."""
        nodes = list(ast.walk(statement))
        bound = {ast.unparse(node.target) for node in nodes if isinstance(node, ast.comprehension)}
        for node in (left, *(node for node in nodes if isinstance(node, ast.Subscript))):
            tensor, items = self.tensors.get(ast.unparse(node.value)), subscripts_of(node)
            for item, dim in zip(items, tensor.dims if tensor else (), strict=False):
                if not isinstance(item, ast.Name) or not self.is_new(item.id):
                    continue
                is_taken = str(dim).lower() in map(ast.unparse, items)
                has_no_axis = dim.size is None or dim.extra or dim.size in self.spec.rules or is_taken
                if has_no_axis and (item.id in wanted if wanted is not None else item.id not in bound):
                    self.declare_axis(item, item.id, extent_of(dim, self.spec.rules))

    def _declare_temporary(
        self, left: ast.Subscript, name: str, dims: tuple[Dim, ...], scatters: bool
    ) -> None:
        check_name(name, self.location(left))
        if name == "accumulate" or self.is_counter(name) or (not dims and name in self.sizes):
            cause = f"is the axis of {self.sizes[name]}" if name in self.sizes else "has another meaning"
            raise self.error(
                left, f"'{name}' {cause}, so it cannot name this temporary", "Choose another name."
            )
        if scatters:
            remedy = f"Reduce into it, as in {name}[s] = sum(x[n] for n in N if ids[n] == s)."
            raise self.error(left, f"the temporary '{name}' takes distinct axes as subscripts", remedy)
        self.tensors[name] = Tensor(name, self.location(left), "", dims)

    def _scattered_axes(self, statement: ast.stmt, target: Load, value: Expr) -> tuple[str, ...]:
        """In the order in which they first appear."""
        own = {covering_axis(subscript, self.spec.rules) for subscript in target.subscripts}
        terms = {*free_axes(target), *free_axes(value)} - own
        names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        in_order = (self.sizes.get(node.id) for node in sorted(names, key=lambda n: (n.lineno, n.col_offset)))
        return tuple(dict.fromkeys(size for size in in_order if size and size in terms))
