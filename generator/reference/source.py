"""Compiles a line's own Python source, changed only where Python and the library differ.

Names that start with an underscore, which no spec can use, are supplied by `evaluate`.
"""

import ast
from dataclasses import dataclass
from itertools import pairwise, takewhile
from types import CodeType

from ..frontend.parser import REDUCERS
from ..ir.expressions import Apply, Expr, Line, Load, Reduce, is_literal


@dataclass(frozen=True)
class Program:
    line: Line
    reduce: Reduce | None
    terms: CodeType | None  # Gives the reducer's terms for one output element.
    value: CodeType
    keeps: CodeType | None  # With default=keep: whether evaluation reaches the reducer.
    choices: tuple[Expr, ...]  # What the first argument of each `_promote` stands for.


def compile_line(line: Line) -> Program:
    rewriter = _Rewriter(line)
    value = rewriter.rewrite(line.source, in_index=False)
    terms = _compile(rewriter.terms) if rewriter.terms else None
    keeps = _compile(_all(_tests_before_reducer(value))) if line.reduce and line.reduce.keeps else None
    return Program(line, line.reduce, terms, _compile(value), keeps, tuple(rewriter.choices))


def _tests_before_reducer(node: ast.AST) -> list[ast.expr]:
    for part in ast.iter_child_nodes(node):
        if any(isinstance(inner, ast.Name) and inner.id == "_reduction" for inner in ast.walk(part)):
            return _tests_before(part, node) + _tests_before_reducer(part)
    return []


def _tests_before(part: ast.AST, whole: ast.AST) -> list[ast.expr]:
    """What must hold for Python to evaluate `part`."""
    match whole:
        case ast.IfExp(test, body) if part is not test:
            return [test if part is body else ast.UnaryOp(ast.Not(), test)]
        case ast.BoolOp(op, values):
            earlier = takewhile(lambda value: value is not part, values)
            return [test if isinstance(op, ast.And) else ast.UnaryOp(ast.Not(), test) for test in earlier]
        case ast.Compare(left, ops, sides) if part in sides[1:]:
            links = list(takewhile(lambda side: side is not part, sides))
            return [ast.Compare(left, ops[: len(links)], links)]
    return []


def _compile(node: ast.expr) -> CodeType:
    return compile(ast.unparse(node), "<formula>", "eval")


def _call(name: str, *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name), list(args), [])


def _later(body: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), body)


def _all(tests: list[ast.expr]) -> ast.expr:
    return ast.BoolOp(ast.And(), tests) if tests else ast.Constant(True)


def _conjuncts(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return [part for value in node.values for part in _conjuncts(value)]
    return [node]


def _is_key(meaning: Expr) -> bool:
    match meaning:
        case Apply("matches") | Apply("not", (Apply("matches"),)):
            return True
    return False


class _Rewriter:
    """`in_index` tells that a node's value goes into an index, where a bad element is not just 0."""

    def __init__(self, line: Line) -> None:
        self.line = line
        self.terms: ast.expr | None = None
        self.choices: list[Expr] = []

    def rewrite(self, node: ast.expr, in_index: bool) -> ast.expr:
        def rewrite(part: ast.expr) -> ast.expr:
            return self.rewrite(part, in_index)

        load = "_load_index" if in_index else "_load"
        match node:
            case ast.Constant():
                return _call("_number", node)
            case ast.Name(id=name) if isinstance(self.line.meanings.get(node), Load):
                return _call(load, ast.Constant(name))
            case ast.Subscript(ast.Name(id=name), items):
                subscripts = items.elts if isinstance(items, ast.Tuple) else [items]
                return _call(load, ast.Constant(name), *(self.rewrite(item, True) for item in subscripts))
            case ast.BinOp(left, op, right):
                return ast.BinOp(rewrite(left), op, rewrite(right))
            case ast.UnaryOp(op, operand):
                result = ast.UnaryOp(op, rewrite(operand))
                return _call("_number", result) if isinstance(op, ast.Not) else result
            case ast.BoolOp(op, values):
                return self.promote(node, ast.BoolOp(op, list(map(rewrite, values))))
            case ast.IfExp(test, body, orelse):
                return self.promote(node, ast.IfExp(rewrite(test), rewrite(body), rewrite(orelse)))
            case ast.Compare():
                return self.compare(node, in_index)
            case ast.Call(ast.Name(id="segment_of"), [ast.Name(id=name), term]):
                return _call("_segment_of", ast.Constant(name), rewrite(term))
            case ast.Call(ast.Name(id="valid"), [index, size]):
                return _call("_valid", self.rewrite(index, True), size)
            case ast.Call(ast.Name(id=name)) if name in REDUCERS:
                return self.reducer(node, in_index)
            case ast.Call(ast.Name(id=name), args):
                return _call(f"_{name}", *map(rewrite, args))
        return node

    def promote(self, node: ast.expr, result: ast.expr) -> ast.expr:
        if node not in self.line.meanings:  # Only its truth matters.
            return result
        self.choices.append(self.line.meanings[node])
        return _call("_promote", ast.Constant(len(self.choices) - 1), result)

    def compare(self, node: ast.Compare, in_index: bool) -> ast.expr:
        """The ids of a key wrap as a subscript does; other comparisons see values as they are."""

        def side(part: ast.expr) -> ast.expr:
            value, meant = self.rewrite(part, in_index), self.line.meanings.get(part)
            return _call("_literal", value) if meant and is_literal(meant) else value

        meaning = self.line.meanings.get(node)
        parts = (
            meaning.args if isinstance(meaning, Apply) and len(node.ops) > 1 else (meaning,) * len(node.ops)
        )
        tests: list[ast.expr] = []
        chain: ast.Compare | None = None
        for part, op, (left, right) in zip(
            parts, node.ops, pairwise([node.left, *node.comparators]), strict=True
        ):
            if part and _is_key(part):
                ids, axis = (left, right) if isinstance(self.line.meanings[left], Load) else (right, left)
                size = ast.Name(ast.unparse(axis).lstrip("+").upper())
                tests.append(ast.Compare(_call("_wrap", self.rewrite(ids, True), size), [op], [axis]))
                chain = None
                continue
            if chain is None:
                tests.append(chain := ast.Compare(side(left), [], []))
            chain.ops.append(op)
            chain.comparators.append(side(right))
        return _all(tests)

    def reducer(self, node: ast.Call, in_index: bool) -> ast.expr:
        """The key stays in the comprehension. The other conditions leave a gap, so they move to the term."""
        comprehension, meaning = node.args[0], self.line.meanings[node]
        assert isinstance(comprehension, ast.GeneratorExp | ast.ListComp) and isinstance(meaning, Reduce)
        loop, checks_terms = comprehension.generators[0], in_index or self.line.checks_terms
        tests = [part for test in loop.ifs for part in _conjuncts(test)]
        key = [
            _call("_holds", _later(self.rewrite(test, True))) for test in tests if test is meaning.key_source
        ]
        filters = [self.rewrite(test, checks_terms) for test in tests if test is not meaning.key_source]
        value = self.rewrite(comprehension.elt, checks_terms)
        term = _call("_term", loop.target, _later(_all(filters)), _later(value))
        self.terms = ast.ListComp(term, [ast.comprehension(loop.target, _call("_axis", loop.iter), key, 0)])
        result: ast.expr = ast.Name("_reduction")
        if meaning.default:
            result = ast.IfExp(ast.Name("_has_terms"), result, self.rewrite(node.keywords[0].value, in_index))
        return self.promote(node, result)
