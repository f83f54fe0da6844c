"""Reads the values of a formula against a closed grammar. Nothing is evaluated."""

import ast
from abc import ABC, abstractmethod
from itertools import pairwise

from ..errors import choose_from
from ..ir.arguments import Dim, Scalar, SizeArgument, Tensor
from ..ir.bounds import make_index
from ..ir.expressions import (
    Apply,
    Axis,
    Cast,
    Distinct,
    Expr,
    Index,
    Integer,
    Load,
    Real,
    Reduce,
    ScalarValue,
    SegmentOf,
    Size,
)
from ..ir.operators import REDUCERS, Form, operators_of
from ..ir.sizes import extent_of
from .dtype_names import find_dtype, is_ambiguous, suggest_dtype
from .scope import Scope
from .subscripts import never_good
from .syntax import BINARY, COMPARISONS, GRAMMAR, subscripts_of

_INDEX_FUNCTIONS = {"valid": 2, "segment_of": 2}  # With their arities. They become nodes of their own.


class ValueReader(Scope, ABC):
    @abstractmethod
    def reduce(self, node: ast.Call, reducer: str) -> Reduce: ...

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
                return self.load(node, name, subscripts_of(node))
            case ast.Subscript(value=ast.Tuple(elts=[_, *_] as items) | ast.List(elts=[_, *_] as items)):
                return self.table(node.slice, items)
            case ast.UnaryOp(op=ast.Invert()):
                return Apply("invert", (self.value(node.operand),))
            case ast.BinOp() if type(node.op) in BINARY:
                return Apply(BINARY[type(node.op)], (self.value(node.left), self.value(node.right)))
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
            case ast.Compare() if all(type(op) in COMPARISONS for op in node.ops):
                sides = pairwise(map(self.value, [node.left, *node.comparators]))
                tests = [self.compare(COMPARISONS[type(o)], *s) for o, s in zip(node.ops, sides, strict=True)]
                return tests[0] if len(tests) == 1 else Apply("and", tuple(tests))
            case ast.Call(ast.Name("len"), [ast.Call(ast.Name("unique"), [ast.Name() as ids], [])], []):
                return self.count_of(ids)
            case ast.Call(func=ast.Name(id=name)):
                return self.reduce(node, name) if name in REDUCERS else self.call(node, name)
        raise self.error(node, f"'{ast.unparse(node)[:80]}' is outside the formula grammar", GRAMMAR)

    def name(self, node: ast.expr, name: str) -> Expr:
        arg = self.spec.args.get(name)
        in_scope = [size.lower() for size in (*self.output_axes, *self.term_axes)]
        if name == "inf":
            return Real("inf")
        if name in in_scope:
            return Axis(self.sizes[name])
        if self.loop and self.is_counter(name):
            return Distinct(self.loop, is_counter=True)
        if isinstance(arg, Scalar):
            return ScalarValue(name)
        if isinstance(arg, SizeArgument) or (name in self.spec.sizes and name not in self.spec.rules):
            return Size(self.spec.sizes[arg.size if isinstance(arg, SizeArgument) else name])
        if name in self.tensors:
            return self.load(node, name, [])
        if name in self.sizes:
            remedy = f"Put it left of '=', or reduce over it with 'for {name} in {self.sizes[name]}'."
            raise self.error(node, f"the axis '{name}' has no value here", remedy)
        known = [*in_scope, *self.spec.args_of(Scalar), *self.spec.sizes, *self.tensors]
        raise self.error(node, f"unknown name '{name}'", choose_from(name, known))

    def count_of(self, ids: ast.Name) -> Distinct:
        loop, axis = self.formula.latest_loop.get(ids.id), self.formula.axes_of_ids.get(ids.id)
        if not loop and (not axis or self.loop):
            remedy = f"It takes the ids' bound from a loop. Put it after 'for v in unique({ids.id}):'."
            raise self.error(ids, f"no loop has run over '{ids.id}'", remedy)
        return Distinct(loop or self.new_loop(ids, axis or ids), is_counter=False)

    def load(self, node: ast.expr, name: str, items: list[ast.expr]) -> Load:
        tensor = self.tensor(node, name)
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
            else:
                subscripts.append(self.subscript(item, value, dim))
        return Load(name, tuple(subscripts))

    def table(self, subscript: ast.expr, items: list[ast.expr]) -> Expr:
        numbers = list(map(self.value, items))
        for item, number in zip(items, numbers, strict=True):
            if not isinstance(number, Integer | Real):
                raise self.error(
                    item, "a table holds plain numbers", "Choose among other values with x if c else y."
                )
        return Apply(
            "pick", (self.subscript(subscript, self.value(subscript), Dim(None, len(items))), *numbers)
        )

    def subscript(self, node: ast.expr, value: Expr, dim: Dim) -> Index:
        if remedy := never_good(value, dim, self.spec.rules):
            cause = f"'{ast.unparse(node)[:80]}' is never a position along an axis of size {dim}"
            raise self.error(node, cause, remedy)
        return make_index(value, dim, self.spec.rules, self.index(value, dim).wraps)

    def index(self, value: Expr, bound: Dim) -> Index:
        return Index(value, bound, wraps=not isinstance(value, SegmentOf | Axis | Reduce | Distinct))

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
        return integer and axis.size in self.output_axes and axis.size not in self.term_axes

    def call(self, node: ast.Call, name: str) -> Expr:
        operators = {row.symbol or row.name: row for row in operators_of(Form.CALL).values()}
        arities = {known: row.arity for known, row in operators.items()} | _INDEX_FUNCTIONS
        dtype = find_dtype(name)
        cast = name if name in self.spec.types else dtype.name if dtype else ""
        arities |= {name: 1} if cast else {}
        if name not in arities:
            known = [*arities, *REDUCERS, *self.spec.types]
            remedy = suggest_dtype(name) if is_ambiguous(name) else choose_from(name, known)
            raise self.error(node, f"unknown function '{name}'", remedy)
        if len(node.args) != arities[name] or node.keywords:
            raise self.error(node, f"wrong arguments for {name}", f"It takes {arities[name]}, unnamed.")
        if name == "segment_of":
            offsets, term = self.offsets(node.args[0]), self.value(node.args[1])
            if not isinstance(term, Axis):
                raise self.error(node, "segment_of takes an axis second", "Write segment_of(offsets, n).")
            return SegmentOf(offsets.name, term, Dim(offsets.dims[0].size))
        args = tuple(map(self.value, node.args))
        if name != "valid":
            return Cast(cast, args[0]) if cast else Apply(operators[name].name, args)
        dims = (*self.spec.sizes.values(), *(dim for t in self.tensors.values() for dim in t.dims))
        bound = next((dim for dim in dims if extent_of(dim, self.spec.rules) == args[1]), None)
        if not bound:
            raise self.error(node, "valid takes a size second", "Write valid(indices[n], V).")
        return Apply("valid", (self.index(args[0], bound),))

    def offsets(self, node: ast.expr) -> Tensor:
        self.require_sound(node)
        tensor = self.tensors.get(node.id) if isinstance(node, ast.Name) else None
        if not tensor or [d.extra for d in tensor.dims if d.size] != [1] or len(tensor.dims) != 1:
            raise self.error(
                node, "these are not offsets", "Declare them like I[B + 1] sorted, or I[F * B + 1]."
            )
        if tensor.words != ("sorted",):
            raise self.error(node, "offsets are marked 'sorted', and only that", "Declare I[B + 1] sorted.")
        return tensor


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
