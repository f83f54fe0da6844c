"""Draws valid specs, for every schedule, from the whole grammar."""

import json
import math
from dataclasses import dataclass, field

import yaml

from generator.derivatives.ops import has_effect, real_inputs
from generator.errors import Report
from generator.frontend.checks import check_spec
from generator.frontend.spec import read_spec
from generator.ir.arguments import Position, Scalar, Tensor
from generator.ir.dtypes import DTYPES
from generator.project.lowered import try_lowering
from generator.reference.evaluate import Array, Call, Evaluator
from generator.reference.sizes import position_of, shape_of, with_derived

REALS = ("f16", "bf16", "f32", "f32", "f32", "f64", "f8e4m3", "f8e5m2")
WHOLES = ("i8", "u8", "i16", "u16", "i32", "u32", "i64")
REDUCERS = ("sum", "sum", "sum", "mean", "max", "min", "prod", "argmax", "argmin", "last")
KINDS = (
    "map",
    "sorted",
    "unsorted",
    "row",
    "left",
    "offsets",
    "batched",
    "column",
    "map",
    "clauses",
    "computed",
)
CLAUSES = {"row": "d in D", "column": "n in N", "clauses": "n in N for d in D"}  # Of reducers with no key.
# A subscript along an axis, and the length of its dim.
SUBSCRIPTS = (
    ("{a} + 1", "{A} + 1"),
    ("{a} - 1", "{A}"),
    ("{A} - 1 - {a}", "{A}"),
    ("2 * {a}", "2 * {A}"),
    ("{a} // 4", "({A} + 3) // 4"),
    ("{a} // 8", "{A} // 8"),
    ("{a} % 3", "3"),
)


@dataclass
class Draft:
    rng: object
    real: str
    variadic: set  # Sizes that are written with '...'.
    args: dict = field(default_factory=dict)
    lines: list = field(default_factory=list)
    temporaries: list = field(default_factory=list)  # The text of a load, and the axes that it needs.
    indices: list = field(default_factory=list)  # Loads of temporaries that run along n and may be bad.
    gathers_terms: bool = False

    def chance(self, share):
        return self.rng.random() < share

    def one_of(self, words):
        return self.rng.choice(words.split(", "))

    def declare(self, prefix, declaration):
        """Now and then it gives one that was declared before."""
        alike = [name for name, old in self.args.items() if old == declaration and name.startswith(prefix)]
        if alike and (self.chance(0.4) or len(self.args) > 8):
            return self.rng.choice(alike)
        self.args[name := f"{prefix}{len(self.args)}"] = declaration
        return name

    def dims(self, axes):
        return ", ".join(axis.upper() + "..." * (axis in self.variadic) for axis in axes)

    def load(self, dtype, axes, prefix="x"):
        own = [axis for axis in axes if self.chance(0.8)] or [self.rng.choice(axes)]
        if self.chance(0.1):
            own.reverse()
        word = " broadcast" * self.chance(0.1)
        return f"{self.declare(prefix, f'{dtype}[{self.dims(own)}]{word}')}[{', '.join(own)}]"

    def shifted_load(self, dtype, axes):
        self.gathers_terms = True
        *outer, last = axes
        subscript, size = (text.format(a=last, A=last.upper()) for text in self.rng.choice(SUBSCRIPTS))
        name = self.declare("y", f"{dtype}[{', '.join([*map(self.dims, outer), size])}]")
        return f"{name}[{', '.join([*outer, subscript])}]"

    def short_reduction(self, dtype, axes):
        name = self.declare("triples", f"{dtype}[{self.dims(axes[:1])}, 3]")
        return f"{self.one_of('sum, max, min')}({name}[{axes[0]}, c] for c in range(3))"

    def constant(self, axes, is_real):
        self.gathers_terms = True
        return f"(3, -1, 0, {'0.1' if is_real else 100})[{self.index(axes)}{self.rng.choice(['', ' & 3'])}]"

    def index(self, axes):
        index = self.load(
            self.rng.choice(["i32", "i64", "i64", "u32", "i16"]),
            axes if self.chance(0.2) else axes[:1],
            "pick",
        )
        if self.indices and "n" in axes and self.chance(0.7):
            index = self.rng.choice(self.indices)
        return (
            f"({index} {self.one_of('+ 1, - 2, * 2, // 2, % 3, >> 1, ^ 1')})" if self.chance(0.2) else index
        )

    def gather(self, dtype, axes):
        self.gathers_terms = True
        table = self.declare("table", f"{dtype}[V, {self.dims(axes[-1:])}]")
        return f"{table}[{self.index(axes)}, {axes[-1]}]"

    def leaf(self, axes, is_real):
        dtype = self.real if is_real and self.chance(0.8) else self.rng.choice(WHOLES + REALS * is_real)
        usable = [text for text, needed in self.temporaries if set(needed) <= set(axes) and is_real]
        return self.rng.choices(
            [
                lambda: self.load(dtype, axes),
                lambda: self.gather(dtype, axes),
                lambda: self.declare(
                    "k", self.rng.choice(["f32", "f32 = 0.25"] if is_real else ["i64", "i32 = 3"])
                ),
                lambda: self.rng.choice(
                    ["0", "1", "-3", *(["0.1", "-0.0", "1e-3", "inf"] if is_real else [])]
                ),
                lambda: self.rng.choice([*axes, axes[0].upper()]),
                lambda: self.rng.choice(usable),
                lambda: self.shifted_load(dtype, axes),
                lambda: self.short_reduction(dtype, axes),
                lambda: self.constant(axes, is_real),
            ],
            [10, 4, 2, 2, 1, 8 * bool(usable), 3 * (axes[-1] not in self.variadic), 1, 1],
        )[0]()

    def test(self, axes, depth):
        match self.rng.randrange(6):
            case 0:
                return self.load("bool", axes, "mask")
            case 1:
                return f"{self.index(axes)} != {self.declare('pad', 'optional i64')}"
            case 2 if depth:
                return f"({self.test(axes, 0)} {self.one_of('and, or, and not')} {self.test(axes, 0)})"
        is_real = self.chance(0.7)
        return f"{self.leaf(axes, is_real)} {self.one_of('<, <=, ==, !=, >, >=')} {self.leaf(axes, is_real)}"

    def value(self, axes, is_real, depth):
        def part():
            return self.value(axes, is_real, depth - 1)

        match self.rng.randrange(10) if depth else None:
            case 0 | 1 | 2:
                return f"({part()} {self.rng.choice('+-*' + '/' * is_real)} {part()})"
            case 3:
                return f"({part()} if {self.test(axes, depth - 1)} else {part()})"
            case 4 if self.chance(0.3):
                return f"({part()} {self.one_of('and, or')} {part()})"
            case 4:
                return f"{self.rng.choice(['minimum', 'maximum'])}({part()}, {part()})"
            case 5:
                functions = "abs, -, floor, round" + ", sqrt, exp, log, log1p, tanh, sigmoid" * is_real
                return f"{self.one_of(functions)}({part()})"
            case 6:
                left, right = (self.value(axes, False, depth - 1) for _ in range(2))
                return f"({self.rng.choice(['', '~'])}{left} {self.one_of('//, %, &, |, ^, <<, >>')} {right})"
            case 7 if self.chance(0.4):
                return f"fma({part()}, {part()}, {part()})"
            case 7:
                return f"({part()} ** {self.rng.choice(['2', '3', part()])})"
            case 8:
                dtype = self.rng.choice(WHOLES + REALS * is_real)
                return f"{dtype}({self.value(axes, True, depth - 1)})"
        return self.leaf(axes, is_real)

    def key(self, kind):
        ids = self.rng.choice(["i32", "i64", "u32"])
        if kind == "offsets":
            name = self.declare("ends", f"{ids}[S + 1] sorted")
            return f"{name}[s] <= n < {name}[s + 1]"
        if kind == "unsorted" and self.indices:
            return f"{self.indices[-1]} == s"
        if kind == "computed":
            return f"{self.index('n')} // 2 == s"
        if kind == "batched":
            return self.declare("ids", f"{ids}[N, {self.dims('d')}]") + "[n, d] == s"
        return f"{self.declare('ids', f'{ids}[N]' + ' sorted' * (kind == 'sorted'))}[n] == s"

    def reduction(self, kind, is_real, may_keep):
        reducer = self.rng.choice([name for name in REDUCERS if is_real or name != "mean"])
        term = self.value("nd", is_real, self.rng.randrange(3))
        tests = [self.key(kind)] if kind not in CLAUSES else []
        tests += [self.test("nd", 1) for _ in range(self.chance(0.4))]
        loop = f"{term} for {CLAUSES.get(kind, 'n in N')}{''.join(f' if {test}' for test in tests)}"
        default = self.rng.choice(["", "", "", ", default=7", ", default=keep" * may_keep])
        return f"{reducer}(({loop}){default})"


def add_scatter(draft, dtype, is_real):
    """With its index on the left."""
    index, columns = draft.index("n"), draft.dims("d")
    dims, subscripts = draft.rng.choice(
        [
            (f"S, {columns}", f"{index}, d"),
            (f"S, {columns}, O", f"{index} // O, d, {index} % O"),
            ("S, O", f"{index}, {draft.index('d')}"),
        ]
    )
    text = draft.value("nd", is_real, 2)
    draft.args["out"] = f"{dtype}[{dims}] inout"
    draft.lines.append(f"out[{subscripts}] {draft.one_of('=, +=, -=')} {text}")


def add_line(draft, kind, dtype, is_real):
    axes = {"map": "nd", "row": "n", "column": "d", "clauses": "s"}.get(kind, "sd")
    text = draft.value("nd", is_real, 3) if kind == "map" else draft.reduction(kind, is_real, True)
    if kind != "map" and draft.chance(0.3):
        text = f"{text} {draft.rng.choice('+*')} {draft.leaf(axes, is_real)}"
    word = draft.rng.choice(["", "", "", " inout", " accumulable"])
    if not word and draft.chance(0.15):
        text = f"stochastic({text}, {draft.declare('seed', 'i64')})"
    draft.args["out"] = f"{dtype}[{draft.dims(axes)}]{word}"
    draft.lines.append(f"out[{', '.join(axes)}] {draft.one_of('+=, -=') if word == ' inout' else '='} {text}")


def draft_spec(rng, name, kind):
    draft = Draft(rng, rng.choice(REALS), {"d"} if kind != "row" and rng.random() < 0.3 else set())
    is_real = draft.chance(0.8)
    while len(draft.indices) < 2 and draft.chance(0.25):
        remap, step = draft.declare("remap", "i64[W]"), f"step{len(draft.indices)}[n]"
        draft.lines.append(f"{step} = {remap}[{draft.index('n')}]{rng.choice(['', ' + 1'])}")
        draft.indices.append(step)
        draft.gathers_terms = True
    if draft.chance(0.25):
        inner = rng.choice(["row", "map"]) if not draft.variadic else "map"
        text = draft.reduction(inner, True, False) if inner == "row" else draft.value("nd", True, 1)
        draft.temporaries.append(("first[n]", "n") if inner == "row" else ("first[n, d]", "nd"))
        draft.lines.append(f"{draft.temporaries[0][0]} = {text}")
    dtype = draft.real if is_real else rng.choice(WHOLES)
    if kind == "left":
        add_scatter(draft, dtype, is_real)
    else:
        add_line(draft, kind, dtype, is_real)
    spec = {"op": name, "args": draft.args, "formula": draft.lines, "examples": [{"out": 0}]}
    has_reducer = any(" for " in line for line in draft.lines)
    return spec | (
        {"bad_index": "drop" if has_reducer else rng.choice(["zero", "keep"])} if draft.gathers_terms else {}
    )


def example_for(op, rng):
    """CPython works it out. The generated tests then hold every kernel to it."""
    (signature,) = op.signatures
    sizes = with_derived(op, {size: (2,) for size in op.sizes})
    example, arrays = {}, {}
    for name, arg in op.args.items():
        if isinstance(arg, Position):
            example[name] = position_of(op, arg, sizes)
        elif isinstance(arg, Tensor | Scalar):
            shape = shape_of(arg.dims, sizes) if isinstance(arg, Tensor) else ()
            values = sorted(rng.randrange(2) for _ in range(math.prod(shape)))
            arrays[name] = Array(shape, tuple(map(signature.dtypes[name].encode, values)))
            example[name] = nested(values, shape)
    bits = Evaluator(op)(Call("example", signature, sizes, arrays))["out"]
    results = [str(DTYPES[op.tensors["out"].type].decode(element)) for element in bits]
    return example | {"before": {"out": example["out"]}, "out": nested(results, arrays["out"].shape)}


def nested(values, shape):
    step = math.prod(shape[1:])
    return [nested(values[n * step :][:step], shape[1:]) for n in range(shape[0])] if shape else values[0]


def write_random_spec(folder, rng, number, has_gradient=False):
    """Draws again for as long as the generator refuses. Gives the op's name."""
    name, path = f"random{number}", folder / f"random{number}.yaml"
    for _ in range(200):
        spec, report = draft_spec(rng, name, KINDS[number % len(KINDS)]), Report()
        path.write_text(json.dumps(spec))
        op = check_spec(read_spec(path, report), report)
        if op and not report.errors:
            # A gradient has about twice as many arguments.
            names = (
                [x for x in real_inputs(op) if has_effect(op, x)]
                if has_gradient and len(op.args) <= 11
                else []
            )
            spec |= {"differentiable": names} if names else {}
            path.write_text(
                yaml.safe_dump(spec | {"examples": [example_for(op, rng)]}, sort_keys=False, width=999)
            )
            if try_lowering(check_spec(read_spec(path), report), report):
                return name
    report.raise_any()
