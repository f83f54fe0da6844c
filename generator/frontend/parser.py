"""Reads a formula's Python syntax against a closed grammar. Nothing is evaluated."""

import ast
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

from ..errors import Report, SourceLocation, SpecError, choose_from
from ..ir.arguments import Dim, Scalar, SizeArgument, Tensor
from ..ir.expressions import (
    Apply,
    Axis,
    Expr,
    IdKey,
    Index,
    Integer,
    Line,
    Load,
    OffsetKey,
    Real,
    Reduce,
    ScalarValue,
    SegmentOf,
    Size,
    axes_of,
    walk,
)
from ..ir.limits import check_limit
from ..ir.operators import REDUCERS, Form, operators_of
from .document import Node
from .names import check_name
from .spec import Spec
from .subscripts import never_good

MAX_SYNTAX_NODES = 600  # Of one line.
MAX_NESTING = 40
_INDEX_FUNCTIONS = {"valid": 2, "segment_of": 2}  # With their arities. They become nodes of their own.
_MINUS = "\u2212"  # As pasted from a page.
_GRAMMAR = "A formula has loads, + - * /, comparisons, and/or/not, x if c else y, builtins and reducers."


def _by_syntax(*forms: Form) -> dict[type, str]:
    """The names of binary operators, by the class that Python's parser gives their symbols."""
    names: dict[type, str] = {}
    for name, operator in operators_of(*forms).items():
        _, symbol, _ = ast.iter_child_nodes(ast.parse(f"a {operator.symbol} b", mode="eval").body)
        names[type(symbol)] = name
    return names


_ARITHMETIC, _COMPARISONS = _by_syntax(Form.SUM, Form.PRODUCT), _by_syntax(Form.COMPARISON)


class _Reported(Exception):
    """Something that this part of the formula depends on had an error."""


def read_formula(spec: Spec, report: Report) -> tuple[tuple[Line | None, ...], dict[str, Tensor]]:
    """The lines, with None for a bad one, and the tensors that they can name: arguments, then temporaries."""
    tensors = spec.args_of(Tensor)
    damaged = set(spec.damaged)
    lines: list[Line | None] = []
    for node in spec.formula:
        try:
            text = textwrap.dedent(node.text("'formula'").replace(_MINUS, "-")).strip()
            statements = _statements(spec, node, text)
            check_limit("lines", len(lines) + len(statements), spec.location("formula"))
            for statement in statements:
                lines.append(_LineReader(spec, tensors, node, text, report, damaged).line(statement))
        except SpecError as error:
            report.add(error)
            return (*lines, None), tensors
    if not lines:
        report.add(
            SpecError(spec.location("formula"), "the formula is empty", "Write a line like out[n] = x[n].")
        )
    return tuple(lines) or (None,), tensors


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
        raise SpecError(node.location, "cannot read the formula", _GRAMMAR) from None


def _depth(node: ast.AST) -> int:
    level, depth = [node], 0
    while level:
        level, depth = [child for parent in level for child in ast.iter_child_nodes(parent)], depth + 1
    return depth


class _LineReader:
    def __init__(
        self, spec: Spec, tensors: dict[str, Tensor], node: Node, text: str, report: Report, damaged: set[str]
    ) -> None:
        self.spec, self.tensors, self.node, self.text = spec, tensors, node, text
        self.report, self.damaged = report, damaged
        self.failures = 0
        self.sizes = {size.lower(): size for size in spec.sizes}
        self.output_axes: list[str] = []
        self.term_axis: str | None = None
        self.has_reducer = False

    def location(self, at: ast.expr | ast.stmt) -> SourceLocation:
        return _location(self.spec, self.node, self.text, at.lineno, at.col_offset)

    def error(self, at: ast.expr | ast.stmt, cause: str, remedy: str) -> SpecError:
        return SpecError(self.location(at), cause, remedy)

    @contextmanager
    def part(self) -> Iterator[None]:
        """Goes on after an error, and reports it unless it may follow from one within this part."""
        before = self.failures
        try:
            yield
        except (SpecError, _Reported) as error:
            if self.failures == before and isinstance(error, SpecError):
                self.report.add(error)
            self.failures += 1

    def require_sound(self, node: ast.expr) -> None:
        if isinstance(node, ast.Name) and node.id in self.damaged:
            raise _Reported

    def line(self, statement: ast.stmt) -> Line | None:
        with self.part():
            line = self._line(statement)
        if not self.failures:
            return line
        targets = getattr(statement, "targets", [getattr(statement, "target", statement)])
        self.damaged |= {n.id for n in ast.walk(targets[0]) if isinstance(n, ast.Name)} - {
            *self.tensors,
            *self.sizes,
        }
        return None

    def _line(self, statement: ast.stmt) -> Line:
        if len(list(ast.walk(statement))) > MAX_SYNTAX_NODES or _depth(statement) > MAX_NESTING:
            raise self.error(statement, "this line is too long or too deep", "Split it with a temporary.")
        match statement:
            case ast.Assign(targets=[ast.Subscript(value=ast.Name(id=name)) as left], value=source):
                adds = False
            case ast.AugAssign(ast.Subscript(value=ast.Name(id=name)) as left, ast.Add(), source):
                adds = True
            case _:
                raise self.error(statement, "this is not an assignment", "Write out[n, d] = ... or += ....")
        for item in _subscripts(left):
            size = self.sizes.get(item.id) if isinstance(item, ast.Name) else None
            self.require_sound(item)
            if size is None or size in self.output_axes:
                remedy = "Use each of its sizes in lower case; to scatter, reduce with 'if ids[n] == s'."
                raise self.error(item, "what is written takes distinct axes as subscripts", remedy)
            self.output_axes.append(size)
        value = self.value(source)
        self.require_sound(left.value)
        if name not in self.spec.args and name not in self.tensors:
            check_name(name, self.location(left))
            if name == "accumulate":
                raise self.error(left, "'accumulate' cannot name a temporary", "Choose another name.")
            dims = tuple(self.spec.sizes[size] for size in self.output_axes)
            self.tensors[name] = Tensor(name, self.location(left), "", dims)
        with self.part():
            target = self.load(left, name, _subscripts(left))
            if target.indices:
                remedy = f"It is declared {self.tensors[name]}: use those sizes in lower case."
                raise self.error(left, f"these are not the axes of '{name}'", remedy)
        if self.failures:
            raise _Reported
        return Line(target, adds, value, self.location(statement))

    def value(self, node: ast.expr) -> Expr:
        with self.part():
            self.require_sound(node.value if isinstance(node, ast.Subscript) else node)
            return self._value(node)
        return Integer(0)  # It stands in for what had an error.

    def test(self, node: ast.expr) -> Expr:
        """An expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp):
            return Apply("and" if isinstance(node.op, ast.And) else "or", tuple(map(self.test, node.values)))
        return self.value(node)

    def _value(self, node: ast.expr) -> Expr:
        match node:
            case ast.Constant(value=int(number)):
                if number >= 1 << 63:
                    raise self.error(node, "this integer does not fit in 64 bits", "Write it as a float.")
                return Integer(int(number))
            case ast.Constant(value=float(real)):
                return Real(repr(real))
            case ast.Name(id=name):
                return self.name(node, name)
            case ast.Subscript(value=ast.Name(id=name)):
                return self.load(node, name, _subscripts(node))
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                return Apply(_ARITHMETIC[type(node.op)], (self.value(node.left), self.value(node.right)))
            case ast.UnaryOp(op=ast.USub()):
                return _negative(self.value(node.operand))
            case ast.UnaryOp(op=ast.UAdd()):
                return self.value(node.operand)
            case ast.UnaryOp(op=ast.Not()):
                return Apply("not", (self.test(node.operand),))
            case ast.BoolOp():  # As in Python, the result is one of the operands.
                return _one_of(isinstance(node.op, ast.And), list(map(self.value, node.values)))
            case ast.IfExp():
                return Apply("select", (self.test(node.test), self.value(node.body), self.value(node.orelse)))
            case ast.Compare() if all(type(op) in _COMPARISONS for op in node.ops):
                sides = pairwise(map(self.value, [node.left, *node.comparators]))
                tests = [
                    self.compare(_COMPARISONS[type(o)], *s) for o, s in zip(node.ops, sides, strict=True)
                ]
                return tests[0] if len(tests) == 1 else Apply("and", tuple(tests))
            case ast.Call(func=ast.Name(id=name)):
                return self.reduce(node, name) if name in REDUCERS else self.call(node, name)
        raise self.error(node, f"'{ast.unparse(node)[:80]}' is outside the formula grammar", _GRAMMAR)

    def name(self, node: ast.expr, name: str) -> Expr:
        arg = self.spec.args.get(name)
        in_scope = [size.lower() for size in (*self.output_axes, self.term_axis) if size]
        if name == "inf":
            return Real("inf")
        if name in in_scope:
            return Axis(self.sizes[name])
        if isinstance(arg, Scalar):
            return ScalarValue(name)
        if isinstance(arg, SizeArgument) or name in self.spec.sizes:
            return Size(self.spec.sizes[arg.size if isinstance(arg, SizeArgument) else name])
        if name in self.tensors:
            return self.load(node, name, [])
        if name in self.sizes:
            remedy = f"Put it left of '=', or reduce over it with 'for {name} in {self.sizes[name]}'."
            raise self.error(node, f"the axis '{name}' has no value here", remedy)
        known = [*in_scope, *self.spec.args_of(Scalar), *self.spec.sizes, *self.tensors]
        raise self.error(node, f"unknown name '{name}'", choose_from(name, known))

    def load(self, node: ast.expr, name: str, items: list[ast.expr]) -> Load:
        tensor = self.tensors.get(name)
        if tensor is None:
            raise self.error(node, f"'{name}' is not a tensor", choose_from(name, self.tensors))
        if len(items) != len(tensor.dims):
            cause = (
                f"'{name}' has rank {len(tensor.dims)}, but {len(items)} subscript{'s' * (len(items) != 1)}"
            )
            raise self.error(node, cause, f"Give one for each of [{', '.join(map(str, tensor.dims))}].")
        subscripts: list[Axis | Index] = []
        for item, dim in zip(items, tensor.dims, strict=True):
            value = self.value(item)
            if isinstance(value, Axis) and value.size == dim.size:
                subscripts.append(value)
            elif dim.variadic:
                remedy = f"Use '{str(dim.size).lower()}' here, or declare {dim.size} without '...'."
                raise self.error(item, f"{dim} takes only its own axis as a subscript", remedy)
            elif remedy := never_good(value, dim):
                cause = f"'{ast.unparse(item)[:80]}' is never a position along an axis of size {dim}"
                raise self.error(item, cause, remedy)
            else:
                subscripts.append(self.index(value, dim))
        return Load(name, tuple(subscripts))

    def index(self, value: Expr, bound: Dim) -> Index:
        return Index(value, bound, wraps=not isinstance(value, SegmentOf | Axis | Reduce))

    def compare(self, op: str, left: Expr, right: Expr) -> Expr:
        for ids, axis in ((left, right), (right, left)):
            if op in ("eq", "ne") and isinstance(axis, Axis) and self.is_key(ids, axis):
                test = Apply("matches", (self.index(ids, self.spec.sizes[axis.size]), axis))
                return test if op == "eq" else Apply("not", (test,))
        return Apply(op, (left, right))

    def is_key(self, ids: Expr, axis: Axis) -> bool:
        """Whether `ids == axis` picks an output position, as an index picks an input's."""
        if not isinstance(ids, Load) or ids.indices or axis in ids.subscripts:
            return False
        type_name = self.tensors[ids.tensor].type
        integer = not type_name or all(dtype.is_integer for dtype in self.spec.dtypes_of(type_name))
        return integer and axis.size in self.output_axes

    def call(self, node: ast.Call, name: str) -> Expr:
        arities = {known: row.arity for known, row in operators_of(Form.CALL).items()} | _INDEX_FUNCTIONS
        if name not in arities:
            raise self.error(node, f"unknown function '{name}'", choose_from(name, [*arities, *REDUCERS]))
        if len(node.args) != arities[name] or node.keywords:
            raise self.error(node, f"wrong arguments for {name}", f"It takes {arities[name]}, unnamed.")
        if name == "segment_of":
            offsets, term = self.offsets(node.args[0]), self.value(node.args[1])
            if not isinstance(term, Axis):
                raise self.error(node, "segment_of takes an axis second", "Write segment_of(offsets, n).")
            return SegmentOf(offsets.name, term, Dim(offsets.dims[0].size))
        args = tuple(map(self.value, node.args))
        if name != "valid":
            return Apply(name, args)
        if not isinstance(args[1], Size):
            raise self.error(node, "valid takes a size second", "Write valid(indices[n], V).")
        return Apply("valid", (self.index(args[0], args[1].dim),))

    def offsets(self, node: ast.expr) -> Tensor:
        self.require_sound(node)
        tensor = self.tensors.get(node.id) if isinstance(node, ast.Name) else None
        if not tensor or [d.extra for d in tensor.dims if d.size] != [1] or len(tensor.dims) != 1:
            raise self.error(node, "these are not offsets", "Declare them like I[B + 1] sorted.")
        if tensor.words != ("sorted",):
            raise self.error(node, "offsets are marked 'sorted', and only that", "Declare I[B + 1] sorted.")
        return tensor

    def reduce(self, node: ast.Call, reducer: str) -> Reduce:
        match node.args:
            case [ast.GeneratorExp(term, [loop]) | ast.ListComp(term, [loop])] if not loop.is_async:
                axis = ast.unparse(loop.iter)
            case _:
                remedy = f"Write {reducer}(x[n] for n in N if ...); for two values use minimum or maximum."
                raise self.error(node, f"{reducer} takes one comprehension with one 'for'", remedy)
        self.require_sound(loop.iter)
        if self.has_reducer:
            raise self.error(node, "a line has one reducer at most", "Give this one a line and a temporary.")
        if (
            axis not in self.spec.sizes
            or ast.unparse(loop.target) != axis.lower()
            or axis in self.output_axes
        ):
            remedy = "Write 'for n in N', with a size that is not an axis of what is written."
            raise self.error(loop.iter, f"cannot reduce 'for {ast.unparse(loop.target)} in {axis}'", remedy)
        if [keyword.arg for keyword in node.keywords] not in ([], ["default"]):
            raise self.error(node, f"{reducer} takes no keyword but 'default'", "Remove the others.")
        self.has_reducer, self.term_axis = True, axis
        result = Reduce(reducer, self.value(term), axis, None, (), None, False)
        for condition in (part for test in loop.ifs for part in _conjuncts(test)):
            if not result.key and (key := self.key(condition)):
                result = replace(result, key=key)
            else:
                result = replace(result, filters=(*result.filters, self.test(condition)))
        if not result.key:
            self.check_row_reduce(node, result)
        self.term_axis = None
        for keyword in node.keywords:
            if ast.unparse(keyword.value) == "keep":
                return replace(result, keeps=True)
            return replace(result, default=self.value(keyword.value))
        return result

    def key(self, condition: ast.expr) -> IdKey | OffsetKey | None:
        match condition:
            case ast.Compare(ast.Subscript(ast.Name(name) as tensor), [ast.LtE(), ast.Lt()], [_, _]):
                for size in self.output_axes:
                    b, n = size.lower(), str(self.term_axis).lower()
                    if ast.unparse(condition) == f"{name}[{b}] <= {n} < {name}[{b} + 1]":
                        if self.offsets(tensor).dims[0].size != size:
                            raise self.error(tensor, "these offsets have another size", f"Use I[{size} + 1].")
                        return OffsetKey(name, size)
        match self.test(condition):
            case Apply("matches", (Index(value=Load() as ids) as index, Axis(size))):
                if self.term_axis in axes_of(ids) and not index.bound.variadic:
                    return IdKey(index, ids, size)
        return None

    def check_row_reduce(self, node: ast.Call, reduce: Reduce) -> None:
        """A condition that pairs terms with outputs but is no key would test every pair."""
        loads = [n for n in walk(reduce.term) if isinstance(n, Load) and reduce.axis in axes_of(n)]
        spanned = {reduce.axis, *(size for load in loads for size in axes_of(load))}
        for test in reduce.filters:
            tested = [n for n in walk(test) if isinstance(n, Load) and reduce.axis in axes_of(n)]
            if set(axes_of(test)) - spanned.union(*map(axes_of, tested)):
                remedy = (
                    "Key it with exactly 'ids[n] == s' or 'offsets[b] <= n < offsets[b + 1]'; "
                    "compute other ids on a line of their own."
                )
                raise self.error(node, "this reduction fits no schedule: it has no key", remedy)


def _subscripts(node: ast.Subscript) -> list[ast.expr]:
    return list(node.slice.elts) if isinstance(node.slice, ast.Tuple) else [node.slice]


def _conjuncts(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return [part for value in node.values for part in _conjuncts(value)]
    return [node]


def _one_of(is_and: bool, operands: list[Expr]) -> Expr:
    """`and` and `or` are associative, and halving keeps the tree of a long list shallow."""
    if len(operands) == 1:
        return operands[0]
    half = len(operands) // 2
    first, rest = _one_of(is_and, operands[:half]), _one_of(is_and, operands[half:])
    return Apply("select", (first, rest, first) if is_and else (first, first, rest))


def _negative(value: Expr) -> Expr:
    if isinstance(value, Integer):
        return Integer(-value.number)
    return Real(repr(-value.number)) if isinstance(value, Real) else Apply("neg", (value,))
