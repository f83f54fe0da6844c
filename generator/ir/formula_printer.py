"""Prints a formula's tree in the spec language, so that the parser gives the same tree again."""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import groupby

from .arguments import Dim
from .expressions import (
    Affine,
    Apply,
    Axis,
    Cast,
    Distinct,
    Expr,
    Held,
    IdKey,
    Index,
    Integer,
    Line,
    Load,
    Loop,
    OffsetKey,
    Real,
    Reduce,
    ScalarValue,
    SegmentOf,
    Size,
    unmarked,
)
from .operators import OPERATORS, Form
from .sizes import ravel

_Link = tuple[Expr, str, Expr]  # A comparison: its left side, its symbol and its right side.


def print_statements(lines: Iterable[Line]) -> list[str]:
    """A loop is one statement, with its body."""
    statements = []
    for loop, own in groupby(lines, key=lambda line: line.loop):
        texts = list(map(print_line, own))
        statements += ["\n    ".join([print_head(loop), *texts])] if loop else texts
    return statements


def print_formula(lines: Iterable[Line]) -> str:
    return "\n".join(print_statements(lines))


def print_head(loop: Loop) -> str:
    axis, ids = loop.segment.lower(), f"unique({loop.ids})"
    return f"for {loop.counter}, {axis} in enumerate({ids}):" if loop.counter else f"for {axis} in {ids}:"


def print_line(line: Line) -> str:
    line = line.written or line
    symbol = "-=" if line.subtracts else "+=" if line.adds else "="
    return f"{print_value(line.target)} {symbol} {print_value(line.value)}"


def print_value(node: Expr, tighter_than: int = 0) -> str:
    """The text is in parentheses unless it binds more tightly than the form `tighter_than`."""
    text, form = _value(node)
    return text if form > tighter_than else f"({text})"


def _test(node: Expr, tighter_than: int) -> str:
    """Where only the truth matters, the parser takes `a or b` as a test, and no longer as a select."""
    if isinstance(node, Apply) and node.op in ("and", "or") and not _chain(node):
        form = OPERATORS[node.op].form
        text = f" {node.op} ".join(_test(arg, form) for arg in node.args)
        return text if form > tighter_than else f"({text})"
    return f"+{print_value(node, Form.SIGN)}" if _choice(node) else print_value(node, tighter_than)


def _value(node: Expr) -> tuple[str, Form]:
    match node:
        case Integer(number):
            return str(number), Form.POWER if number < 0 else Form.CALL  # Only ** binds a sign more tightly.
        case Real(text) | ScalarValue(text):
            return text, Form.POWER if text.startswith("-") else Form.CALL
        case Axis(size):
            return size.lower(), Form.CALL
        case Size(dim):
            return str(dim.size), Form.CALL
        case Index(value) | Held(value=value) | Apply("checked" | "position", (value,)):
            return _value(value)
        case Cast():
            return f"{node.type}({print_value(node.value)})", Form.CALL
        case Affine():
            terms = (
                a if s == Integer(1) else Apply("mul", (s, a))
                for a, s in zip(node.axes, node.steps, strict=True)
            )
            parts = [*terms, *[node.start] * (node.start != Integer(0) or not node.axes)]
            return _value(reduce(lambda a, b: Apply("add", (a, b)), parts))
        case Load(tensor, subscripts):
            return f"{tensor}[{', '.join(map(print_value, subscripts)) or '()'}]", Form.CALL
        case Distinct(loop, is_counter):
            return loop.counter if is_counter else f"len(unique({loop.ids}))", Form.CALL
        case SegmentOf(offsets, term):
            return f"segment_of({offsets}, {print_value(term)})", Form.CALL
        case Reduce():
            return _reduction(node), Form.CALL
        case Apply():
            return _application(node)
    raise ValueError(f"no spec can say {node}")


def _application(node: Apply) -> tuple[str, Form]:
    operator = OPERATORS[node.op]
    form = operator.form
    if links := _chain(node):
        sides = (f" {symbol} {print_value(right, Form.COMPARISON)}" for _, symbol, right in links)
        return print_value(links[0][0], Form.COMPARISON) + "".join(sides), Form.COMPARISON
    if word := _choice(node):
        form = OPERATORS[word].form
        return f" {word} ".join(print_value(operand, form) for operand in _operands(node, word)), form
    match node.args:
        case (Index(value, bound),) if node.op == "valid":
            return f"valid({print_value(value)}, {bound})", Form.CALL
        case (test, then, otherwise) if form == Form.CONDITIONAL:
            return f"{print_value(then, form)} if {_test(test, form)} else {print_value(otherwise)}", form
        case (operand,) if form == Form.NOT:
            return f"not {_test(operand, form - 1)}", form
        case (operand,) if form == Form.SIGN:
            return operator.symbol + print_value(operand, form), form
        case (left, right) if Form.COMPARISON < form < Form.SIGN:
            return f"{print_value(left, form - 1)} {operator.symbol} {print_value(right, form)}", form
        case (base, exponent) if form == Form.POWER:
            return f"{print_value(base, form)} ** {print_value(exponent, Form.PRODUCT)}", form
        case (index, *numbers) if form == Form.TABLE:
            return (
                f"({', '.join(map(print_value, numbers))}{',' * (len(numbers) == 1)})[{print_value(index)}]",
                Form.CALL,
            )
        case args if form == Form.CALL:
            return f"{operator.symbol or node.op}({', '.join(map(print_value, args))})", form
    raise ValueError(f"no spec can say '{node.op}' as a value")


def _reduction(node: Reduce) -> str:
    term = node.axis.lower()
    conditions = [_test(test, Form.AND) for test in node.filters]
    match node.key:
        case IdKey(ids=ids, segment=segment):
            conditions.insert(0, f"{print_value(ids, Form.COMPARISON)} == {segment.lower()}")
        case OffsetKey(offsets, segment, joined):
            axes = joined or (segment,)
            bag = print_value(ravel(list(map(Axis, axes)), [Size(Dim(axis)) for axis in axes]))
            conditions.insert(0, f"{offsets}[{bag}] <= {term} < {offsets}[{bag} + 1]")
    ranges = {axis: f"range({print_value(extent)})" for axis, extent in node.ranges}
    clauses = (f" for {axis.lower()} in {ranges.get(axis, axis)}" for axis in node.axes)
    loop = print_value(node.term) + "".join(clauses)
    loop += f" if {' and '.join(conditions)}" if conditions else ""
    default = "keep" if node.keeps else print_value(node.default) if node.default else ""
    return f"{node.reducer}(({loop}), default={default})" if default else f"{node.reducer}({loop})"


def _chain(node: Apply) -> list[_Link]:
    """The node as comparisons that share their sides, like `a < b < c`. It is empty if it is no chain."""
    first, *rest = node.args if node.op == "and" else (node,)
    for start in _links(first):
        links = [start]
        for test in rest:
            links += [link for link in _links(test) if link[0] == links[-1][2]][:1]
        if len(links) == 1 + len(rest):
            return links
    return []


def _links(test: Expr) -> Iterator[_Link]:
    """The ways to write a test as one comparison."""
    match test:
        case Apply("matches", (Index(ids), axis)) | Apply("not", (Apply("matches", (Index(ids), axis)),)):
            symbol = "==" if test.op == "matches" else "!="
            yield from ((unmarked(ids), symbol, axis), (axis, symbol, unmarked(ids)))
        case Apply(op, (left, right)) if OPERATORS[op].form == Form.COMPARISON:
            yield unmarked(left), OPERATORS[op].symbol, unmarked(right)


def _choice(node: Expr) -> str:
    """Tells whether a select is `a or b` or `a and b`, which give one of their operands."""
    match node:
        case Apply("select", (test, then, otherwise)):
            return "or" if test == then else "and" if test == otherwise else ""
    return ""


def _operands(node: Expr, word: str) -> list[Expr]:
    """Undoes the parser's halving of a list of operands."""
    if not isinstance(node, Apply) or _choice(node) != word:
        return [node]
    first, rest = node.args[0], node.args[2 if word == "or" else 1]
    before, after = _operands(first, word), _operands(rest, word)
    return before + after if len(before) == (len(before) + len(after)) // 2 else [first, rest]
