"""Checks a spec as a whole, and freezes it as an op."""

import re
from dataclasses import fields, replace
from functools import cache
from itertools import product

from ..errors import STRICT, Report, SpecError, choose_from, near_match
from ..ir.arguments import MAX_RANK, Argument, Scalar, Tensor
from ..ir.dtypes import BOOL, INDEX_DTYPES, U64
from ..ir.expressions import (
    Apply,
    Cast,
    Expr,
    IdKey,
    Index,
    Line,
    Load,
    OffsetKey,
    Reduce,
    ScalarValue,
    SegmentOf,
    children,
    indices_used,
    names_read,
    walk,
)
from ..ir.index_flow import check_index_flow
from ..ir.interface import Interface
from ..ir.limits import check_limit
from ..ir.op import Op
from ..ir.operators import OPERATORS, Result
from ..ir.packed import PackedDType
from ..ir.shapes import RankRule, rank_rules
from ..ir.signature import Signature, make_signature
from .desugar import Desugarer
from .examples import read_examples
from .parser import MAX_SYNTAX_NODES, read_formula
from .spec import Spec


def check_spec(spec: Spec, report: Report = STRICT) -> Op | None:
    """None if its errors leave too little for the later steps to check."""
    if spec.damaged & {"args:", "formula:"}:
        return None
    before = len(report)
    spec = replace(spec, sizes=dict(spec.sizes), rules=dict(spec.rules))  # The formula adds to them.
    return check_lines(spec, *read_formula(spec, report), report, before)


def check_lines(
    spec: Spec, read: tuple[Line | None, ...], tensors: dict[str, Tensor], report: Report, before: int = 0
) -> Op | None:
    """`read` has None for a bad line. The report's errors from `before` on are this spec's."""
    written = tuple(line for line in read if line)
    for name in {line.target.tensor for line in written} & spec.args.keys():
        tensors[name] = replace(tensors[name], is_written=True)
    spec = replace(spec, args={name: tensors.get(name, arg) for name, arg in spec.args.items()})
    is_whole = len(written) == len(read) and not spec.damaged & {"types:", "declaration:"}
    lines = _desugared(spec, written, tensors, is_whole, report)
    is_whole &= sum(line.written in written for line in lines) == len(written)
    rules: tuple[RankRule, ...] = ()
    if "declaration:" not in spec.damaged:
        with report.part():
            rules = rank_rules(spec)
    choices = product(*spec.types.values()) if is_whole else ()
    signatures = tuple(make_signature(spec, lines, choice) for choice in choices)
    interface = {field.name: getattr(spec, field.name) for field in fields(Interface)}
    op = Op(
        **interface, written=written, lines=lines, tensors=tensors, rank_rules=rules, signatures=signatures
    )
    for check in (_check_limits, _check_data_flow) if is_whole else ():
        with report.part():
            check(op)
    if "bad_index:" not in spec.damaged:
        with report.part():
            _check_bad_index(op, is_whole)
    for line in lines:
        with report.part():
            _check_optional_scalars(op, line)
            for signature in signatures:
                _check_types(line, signature)
    has_sound_flow = is_whole and len(report) == before
    for arg in spec.args.values() if is_whole else ():
        with report.part():
            _check_argument(op, arg)
    is_sound = is_whole and len(report) == before and "bad_index:" not in spec.damaged
    if spec.formula and not spec.is_decoder:
        _report_unused(spec, op, has_sound_flow, report)
    return replace(op, examples=read_examples(op, spec.examples, report)) if is_sound else None


def _desugared(
    spec: Spec, written: tuple[Line, ...], tensors: dict[str, Tensor], is_whole: bool, report: Report
) -> tuple[Line, ...]:
    def is_real(node: Expr) -> bool:
        lines = (*desugarer.lines, Line(Load("", ()), False, node))
        choices = product(*spec.types.values()) if is_sound else ()
        return all(make_signature(spec, lines, choice).type_of(node).is_float for choice in choices)

    desugarer = Desugarer(spec, tensors, is_real)
    before = len(report)
    for line in written:
        is_sound = is_whole and len(report) == before
        with report.part():
            desugarer.add(line)
    return check_index_flow(tuple(desugarer.lines))


def _report_unused(spec: Spec, op: Op, is_whole: bool, report: Report) -> None:
    used = {name for line in op.lines for name in (line.target.tensor, *names_read(line.value))}
    if not is_whole:  # Then a name that is only mentioned, or mistyped, counts too.
        words = {word for node in spec.formula for word in re.findall(r"\w+", str(node.value))}
        if len(words) > MAX_SYNTAX_NODES:  # Matching them all would hold up the errors that matter.
            return
        used |= {near_match(word, op.args) or word for word in words}
    if op.gradient_of:  # It may take all arguments of the forward op.
        used.update(op.optional_inputs, op.args_of(Scalar))
    for arg in op.args.values():
        if isinstance(arg, Tensor | Scalar) and arg.name not in used:
            report.add(
                SpecError(arg.location, f"the formula does not use '{arg.name}'", "Use it, or remove it.")
            )


def _check_limits(op: Op) -> None:
    loads = [n for line in op.lines for n in (line.target, *walk(line.value)) if isinstance(n, Load)]
    most = max((len(load.indices) for load in loads), default=0)
    check_limit("indirect subscripts", most, op.location("formula"))
    for tensor in (tensor for tensor in op.tensors.values() if len(tensor.dims) > MAX_RANK):
        cause = f"a temporary would have over {MAX_RANK} axes"
        raise SpecError(tensor.location, cause, "Join some as one size, like A....")
    check_limit("outputs", len(op.outputs), op.location("formula"))
    used = {t.type for t in op.args_of(Tensor).values() if not ("optional" in t.words and t.is_written)}
    for variable in op.types:
        if variable not in used:
            cause = f"no required tensor has the type {variable}"
            raise SpecError(op.location("types"), cause, "Use it in one, or remove it.")


def _check_data_flow(op: Op) -> None:
    written: set[str] = set()
    for number, line in enumerate(op.lines):
        name = line.target.tensor
        if name in written:
            remedy = "Give the first of the two another name, which makes it a temporary."
            raise SpecError(line.location, f"'{name}' is written twice", remedy)
        for source in sorted(names_read(line.value) & set(op.outputs)):
            words = op.tensors[source].words
            if ("optional" in words and source != name) or "broadcast" in words:
                cause = f"'{source}' may be {'summed' if 'broadcast' in words else 'left out'}"
                remedy = "Compute it into a temporary, and copy that on a line of its own."
                raise SpecError(line.location, f"{cause}, so it cannot be read", remedy)
            if source not in written:
                _check_old_value(line, source, words)
        reduce = line.reduce
        if name in op.args and line.loop and line.is_checked:
            cause = f"the loop may meet a bad index for '{name}', which is then used as an index"
            raise SpecError(line.location, cause, "Split the op in two.")
        if name not in op.args and not line.heads:
            if not any(name in names_read(later.value) for later in op.lines[number + 1 :]):
                remedy = "Declare it under 'args' if it is an output; else use it or remove the line."
                if unused := near_match(name, set(op.args) - {x.target.tensor for x in op.lines}):
                    remedy = choose_from(name, [unused])
                raise SpecError(line.location, f"the temporary '{name}' is never read", remedy)
            if line.adds or (reduce and reduce.keeps):
                cause = f"the temporary '{name}' has no old value to add to or keep"
                raise SpecError(line.location, cause, "Write every element of it with '='.")
        if line.adds and reduce and reduce.default:
            raise SpecError(line.location, "'+=' skips elements that have no terms", "Remove the default.")
        written.add(name)


def _check_old_value(line: Line, name: str, words: tuple[str, ...]) -> None:
    if "inout" not in words:
        raise SpecError(line.location, f"'{name}' is read before it is written", "Declare it 'inout'.")
    loads = [node for node in walk(line.value) if isinstance(node, Load) and node.tensor == name]
    if name == line.target.tensor and any(load != line.target for load in loads):
        cause = f"'{name}' is read at another element than the one being written"
        raise SpecError(
            line.location, cause, "Read from a separate input, or into a temporary on an earlier line."
        )


def _check_argument(op: Op, arg: Argument) -> None:
    if not isinstance(arg, Tensor) and arg.name.upper() in op.sizes:
        raise SpecError(arg.location, f"'{arg.name}' is also the axis of {arg.name.upper()}", "Rename one.")
    if arg.name == "accumulate" and op.accumulates:
        raise SpecError(arg.location, "'accumulable' adds an argument of this name", "Choose another name.")
    is_output = arg.name in op.outputs
    if isinstance(arg, Tensor | Scalar):
        _check_packed(op, arg)
    if isinstance(arg, Tensor):
        for word in arg.words:
            if word in (("sorted",) if is_output else ("inout", "accumulable")):
                role = "writes" if is_output else "does not write"
                raise SpecError(
                    arg.location, f"'{word}' does not apply: the formula {role} it", "Remove the word."
                )
        if {"sorted", "optional"} <= set(arg.words):
            raise SpecError(arg.location, "a 'sorted' input cannot be optional", "Remove one of the words.")
    if isinstance(arg, Scalar) and arg.default is not None:
        for dtype in op.dtypes_of(arg.type):
            whole = isinstance(arg.default, int) and dtype.decode(dtype.encode(arg.default)) == arg.default
            if not dtype.is_float and not whole:
                raise SpecError(
                    arg.location, f"{dtype.name} cannot hold {arg.default}", "Change the default."
                )


def _check_packed(op: Op, arg: Tensor | Scalar) -> None:
    for dtype in (dtype for dtype in op.dtypes_of(arg.type) if isinstance(dtype, PackedDType)):
        start = f"'{arg.name}' may be {dtype.name}, which is packed"
        if arg.name in op.outputs:
            raise SpecError(
                arg.location, f"{start}, and cannot be written", "Give it a plain type of its own."
            )
        if isinstance(arg, Scalar) or not arg.dims or "sorted" in arg.words:
            remedy = "Only an input with an axis, and no 'sorted', can be. Give this one a plain type."
            raise SpecError(arg.location, start, remedy)
        if not arg.dims[-1].size and arg.dims[-1].extra % dtype.block:
            remedy = f"Make its last axis a multiple of {dtype.block}."
            raise SpecError(arg.location, f"{start} in blocks of {dtype.block} values", remedy)


@cache
def _loads_indirectly(node: Expr) -> bool:
    """Outside any reducer's terms."""
    parts = ([node.default] if node.default else []) if isinstance(node, Reduce) else children(node)
    return any(not index.is_proved for index in indices_used(node)) or any(map(_loads_indirectly, parts))


def _check_bad_index(op: Op, is_whole: bool) -> None:
    reduces = [line.reduce for line in op.lines if line.reduce]
    in_terms = any(_loads_indirectly(part) for reduce in reduces for part in (reduce.term, *reduce.filters))
    outside = any(_loads_indirectly(line.value) for line in op.lines)
    given, location = op.bad_index, op.locations.get("bad_index", op.location("formula"))
    if in_terms and given != "drop":
        raise SpecError(location, "a reducer's term has an indirect load", "Say 'bad_index: drop'.")
    if outside and (given is None or (given == "drop" and not reduces and is_whole)):
        remedy = "Say 'bad_index: zero' to write 0 there, or 'bad_index: keep' to write nothing."
        raise SpecError(location, "a load is indirect, so the spec must say what a bad index gives", remedy)


def _check_optional_scalars(op: Op, line: Line) -> None:
    optional = {ScalarValue(name) for name, arg in op.args_of(Scalar).items() if arg.optional}
    users = (node for node in walk(line.value) if not (isinstance(node, Apply) and node.op in ("eq", "ne")))
    if line.value in optional or any(optional.intersection(children(node)) for node in users):
        remedy = "Compare it with == or !=, or give it a default in place of 'optional'."
        raise SpecError(line.location, "an optional scalar has no value when it is unset", remedy)


def _check_types(line: Line, signature: Signature) -> None:
    def error(cause: str, remedy: str) -> SpecError:
        return SpecError(line.location, f"{cause} (with types {signature.name or 'as declared'})", remedy)

    target = signature.dtypes[line.target.tensor]
    if target.is_integer and not target.is_packed and signature.type_of(line.value).is_float:
        raise error(
            f"a real number is stored in {target.name}",
            f"Round it with {target.name}(x) or T(x), or take that dtype out of 'types'.",
        )
    for node in walk(line.value):
        match node:
            case Index() if signature.type_of(node.value).is_float:
                raise error("an index is a real number", "Index with integers, as in i64(floor(x)).")
            case Apply(op, args) if (
                OPERATORS[op].result == Result.INTEGER and signature.promoted(*args).is_float
            ):
                remedy = "Write floor(a / b) for reals, or cast with i64(x). A seed is an integer."
                raise error(f"'{OPERATORS[op].symbol}' takes integers, and is given a real number", remedy)
            case Cast() if signature.named[node.type].is_packed:
                raise error(
                    f"nothing can be rounded to {signature.named[node.type].name}", "Use a plain dtype."
                )
            case Cast() if signature.named[node.type] == U64 or (
                node.noise and signature.named[node.type] == BOOL
            ):
                raise error(f"nothing can be rounded to {signature.named[node.type].name}", "Use i64.")
            case SegmentOf(offsets=name) | Reduce(key=OffsetKey(offsets=name)):
                if signature.dtypes[name] not in INDEX_DTYPES:
                    raise error(f"'{name}' is {signature.dtypes[name].name}", "Offsets are i32, i64 or u32.")
    for node in _computed(line.value, moved=target == U64 and not line.adds):
        match node:
            case Load(tensor=name) | ScalarValue(name=name) if signature.dtypes[name] == U64:
                raise error(f"'{name}' is u64, which can only be moved", "Integers compute as i64: use that.")


def _computed(node: Expr, moved: bool) -> list[Expr]:
    """The nodes whose numeric value matters, as opposed to bits that go straight to the output."""
    passed: tuple[Expr | None, ...] = ()
    used = children(node)
    match node:
        case _ if not moved:
            return list(walk(node))
        case Apply("select", (test, *branches)):
            used, passed = (test,), tuple(branch for branch in branches if branch != test)
        case Reduce(reducer="last", key=key):
            used = (*([key.index] if isinstance(key, IdKey) else []), *node.filters)
            passed = (node.term, node.default)
    inner = [n for part in passed if part for n in _computed(part, moved=True)]
    return [*(n for part in used for n in walk(part)), *inner]
