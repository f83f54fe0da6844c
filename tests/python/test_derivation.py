"""Derived formulas, by the Python reference: their values, their refusals, and how they print."""

import math
import random
from dataclasses import replace

import pytest

from builds import ROOT, write_spec
from finite_differences import array_of, count_slopes, family_in_f64, run_derivative
from generator.errors import STRICT, SpecError, UserError
from generator.frontend.checks import check_spec
from generator.frontend.spec import read_spec
from generator.ir.expressions import Apply, Index, SegmentOf, Size, rewrite
from generator.ir.formula_printer import print_line
from generator.ir.needs import needs_of
from generator.ir.printer import print_spec
from generator.project.catalog import read_catalog, select_ops
from generator.project.lowered import try_lowering
from generator.reference.evaluate import Array, Call
from random_specs import write_random_spec
from spec_texts import op_of, spec_file

SHIPPED = read_catalog([])
FORWARD = [name for name, op in SHIPPED.ops.items() if op.differentiable and not op.gradient_of]
OWN = sorted([*ROOT.glob("bench/specs/*.yaml"), *ROOT.glob("examples/recipes/*.yaml")])
KEYED = "x: f64[N]; ids: i64[N]; out: f64[S]"


def check_two_orders(op, folder):
    family = family_in_f64(op, folder)
    for suffix in ("backward", "jvp", "backward_backward"):
        assert try_lowering(family.find(f"{op.name}_{suffix}"), STRICT)
    assert count_slopes(family, op.name, rounds=6)
    count_slopes(family, f"{op.name}_backward", rounds=1)


def test_every_shipped_op_with_floats_has_a_gradient():
    lacking = {name for name, op in SHIPPED.ops.items() if not op.gradient_of} - {
        op.gradient_of for op in SHIPPED.ops.values()
    }
    with_loops = {name for name, op in SHIPPED.ops.items() if any(line.heads for line in op.lines)}
    assert lacking - with_loops == {"one_hot", "scatter_argmax", "segment_argmax"}
    assert all("grad_out" in SHIPPED.ops[name].args for name in with_loops)  # They are backward passes.


@pytest.mark.parametrize("name", FORWARD)
def test_shipped_ops(name, tmp_path):
    check_two_orders(SHIPPED.ops[name], tmp_path)


@pytest.mark.parametrize(
    "path", [path for path in OWN if "bitmask" not in path.name], ids=lambda path: path.stem
)
def test_recipes_and_benchmarks(path, tmp_path):
    check_two_orders(check_spec(read_spec(path)), tmp_path)


@pytest.mark.parametrize(
    ("args", "formula"),
    [
        ("x: f64[N]; to: i64[N]; out: f64[N]", "out[n] = x[n] * x[to[n]]"),
        ("x: f64[N, N]; out: f64[N]", "out[n] = x[n, n] * x[n, 0] + sum(x[j, n] ** 3 for j in N)"),
        ("x: f64[N + 1]; out: f64[N]", "out[n] = exp(x[n + 1] - x[n]) * x[n - 1] * x[N - n]"),
        ("x: f64[U, V]; a: i64[N]; b: i64[N]; out: f64[N]", "out[n] = tanh(x[a[n], b[n]])"),
        ("x: f64[V, D]; ids: i64[N..., K]; out: f64[N..., D]", "out[n, d] = max(x[ids[n, k], d] for k in K)"),
        (
            "x: f64[N]; k: f64; out: f64[N]; total: f64[]",
            ["out[n] = k * x[n]", "total[()] = sum(out[n] ** 2 for n in N)"],
        ),
        (
            "x: f64[N, D]; at: i64[N]; out: f64[N]",
            ["at[n] = argmax(x[n, d] for d in D)", "out[n] = x[n, at[n]]"],
        ),
        ("x: f64[N]; at: i64[N]; out: f64[N, D] inout", "out[n, at[n]] = x[n] * out[n, at[n]]"),
        ("x: f64[N]; a: i64[N]; b: i64[N]; out: f64[U, V] inout", "out[a[n], b[n]] -= sigmoid(x[n])"),
        (
            "x: f64[N]; y: f64[S]; ids: i64[N]; out: f64[S]",
            "out[s] = y[s] * min((x[n] for n in N if ids[n] == s), default=y[s])",
        ),
        (
            "x: f64[N]; y: f64[S]; ids: i64[N]; out: f64[S] inout",
            "out[s] += y[s] + mean(x[n] for n in N if ids[n] == s)",
        ),
        (
            "x: f64[N]; t: f64[V]; out: f64[N]",
            ["at[n] = i64(floor(x[n]))", "out[n] = (x[n] - at[n]) * t[at[n]]"],
        ),
        (
            "x: f64[N]; a: i64[N]; b: i64[W]; t: f64[V]; out: f64[N]",
            ["at[n] = b[a[n]]", "out[n] = x[n] * t[at[n]]"],
        ),
        (
            "x: f64[N, D]; bias: f64[N, D] broadcast; out: f64[N, D]",
            "out[n, d] = log1p(abs(x[n, d] * bias[n, d]))",
        ),
        (
            "x: f64[N]; y: f64[C]; inner: i64[B + 1] sorted; outer: i64[C + 1] sorted; out: f64[B]",
            "out[b] = sum(x[n] * y[segment_of(outer, b)] for n in N if inner[b] <= n < inner[b + 1])",
        ),
    ],
)
def test_awkward_formulas(args, formula, tmp_path):
    check_two_orders(
        op_of(tmp_path, args, formula, bad_index="drop" if " for " in str(formula) else "keep"), tmp_path
    )


def test_random_specs(tmp_path):
    rng, with_slopes = random.Random("gradients"), 0
    for number in range(120):
        name = write_random_spec(tmp_path, rng, number)
        op = check_spec(read_spec(tmp_path / f"{name}.yaml"))
        if len(op.args) <= 11 and (
            family := family_in_f64(op, tmp_path / "wide")
        ):  # Its gradient has twice as many.
            with_slopes += count_slopes(family, name) > 0
    assert with_slopes >= 50


def gradient_at(folder, args, formula, seed, **values):
    """That of `x`, for vectors."""
    family = family_in_f64(op_of(folder, args, formula), folder)
    op = family.ops["trial"]
    arrays = {"out": array_of((len(seed),), seed)}
    for name, own in values.items():
        arrays[name] = Array((len(own),), tuple(map(op.signatures[0].dtypes[name].encode, own)))
    sizes = {"N": (len(values["x"]),), "S": (len(seed),)}
    call = Call("given", op.signatures[0], sizes, arrays)
    return run_derivative(family.ops["trial_backward"], op, call, {"out": seed})["x"]


@pytest.mark.parametrize(
    ("formula", "x", "wanted"),
    [
        ("out[s] = max(x[n] for n in N if ids[n] == s)", [2, 2, 1, 2], [4, 4, 0, 4]),
        ("out[s] = minimum(1, min(x[n] for n in N if ids[n] == s))", [1, 1, 1, 2], [3, 3, 3, 0]),
        ("out[s] = prod(x[n] for n in N if ids[n] == s)", [2, 0, 3, 1], [0, 72, 0, 0]),
        ("out[s] = prod(x[n] for n in N if ids[n] == s)", [2, 0, 3, 0], [0, 0, 0, 0]),
        (
            "out[s] = sum(log(x[n]) if x[n] > 0 else 0 for n in N if ids[n] == s)",
            [0, math.nan, -1, 2],
            [0, 0, 0, 6],
        ),
        ("out[s] = sqrt(sum(x[n] ** 2 for n in N if ids[n] == s))", [0, 0, 0, 0], [0, 0, 0, 0]),
        (
            [
                "t[n] = sqrt(x[n])",
                "u[n] = (t[n] if x[n] > 1 else 0) + (t[n] if x[n] > 8 else 0)",
                "out[s] = sum(u[n] for n in N if ids[n] == s)",
            ],
            [0, -1, 4, 9],
            [0, 0, 3, 4],
        ),
    ],
)
def test_ties_zeros_and_branches_not_taken(formula, x, wanted, tmp_path):
    assert gradient_at(tmp_path, KEYED, formula, [12], x=x, ids=[0] * 4) == wanted


def formula_of(name):
    return list(map(print_line, SHIPPED.ops[name].written))


def test_a_softmax_reads_its_output_and_skips_its_maximum():
    assert formula_of("segment_softmax_backward") == [
        "grad_total[s, d] = sum(grad_out[n, d] * out[n, d] for n in N if ids[n] == s)",
        "grad_input[n, d] = out[n, d] * (grad_out[n, d] - grad_total[ids[n], d])",
    ]


def test_a_maximum_that_matters_keeps_its_gradient(tmp_path):
    lines = [
        "top[n] = max(x[n, d] for d in D)",
        "total[n] = 1 + sum(exp(x[n, d] - top[n]) for d in D)",
        "out[n, d] = exp(x[n, d] - top[n]) / total[n]",
    ]
    check_two_orders(op_of(tmp_path, "x: f64[N, D]; out: f64[N, D]", lines), tmp_path)


@pytest.mark.parametrize("name", [name for name, op in SHIPPED.ops.items() if op.is_derived])
def test_a_derived_op_prints_as_a_spec(name, tmp_path):
    op = SHIPPED.ops[name]
    again = check_spec(read_spec(write_spec(tmp_path, print_spec(op)), STRICT, SHIPPED.dtypes, False))

    def wrapping(node):
        """A quotient or remainder of a segment's number is never negative, so it may as well wrap."""
        match node:
            case Index(Apply("floordiv" | "mod", (SegmentOf(), Size()))):
                return replace(node, wraps=True)
        return node

    lines = tuple(replace(line, value=rewrite(line.value, wrapping)) for line in op.written)
    assert (again.args, again.written) == (op.args, lines)


def test_each_gradient_needs_only_what_it_reads():
    needs = needs_of(SHIPPED.ops["edge_sum_backward"])
    assert needs["grad_x"].tensors == {"grad_out", "gain", "source", "target"}
    assert needs["grad_gain"].tensors == {"grad_out", "x", "source", "target"}
    of_weight = needs_of(SHIPPED.ops["embedding_with_position_backward"])["grad_weight"]
    assert of_weight.tensors - of_weight.contents == {
        "position_weight"
    }  # Its length tells the bad positions.


@pytest.mark.parametrize(
    ("order", "wanted"),
    [(0, []), (1, ["_backward"]), (2, ["_backward", "_backward_backward", "_jvp"])],
)
def test_an_op_brings_its_derivatives(order, wanted):
    names = [op.name for op in select_ops(SHIPPED, ["edge_dot"], None, order)]
    assert names == ["edge_dot" + suffix for suffix in ("", *wanted)]


@pytest.mark.parametrize(
    ("names", "formula", "line", "message"),
    [
        (["y"], "out[n] = x[n]", "- y", "'y' is not an input"),
        (["out"], "out[n] = x[n]", "- out", "'out' is not an input"),
        (["ids"], "out[n] = x[n]", "- ids", "holds integers"),
        (["x"], "out[n] = floor(x[n])", "floor", "no float output has a derivative with respect to 'x'"),
    ],
)
def test_what_cannot_be_differentiated(names, formula, line, message, tmp_path):
    path = spec_file(
        tmp_path, "x: f32[N]; ids: i32[N]; out: f32[N]", f"{formula} * ids[n]", differentiable=names
    )
    with pytest.raises(SpecError, match=message) as caught:
        read_catalog([path])
    assert line in caught.value.location.text


FORWARD_SPEC = """
op: scaled_max
args: {x: "f32[N]", ids: "i32[N]", alpha: f32 = 1, out: "f32[S]"}
formula: out[s] = alpha * max(x[n] for n in N if ids[n] == s)
examples: [{x: [2, 2, 5], ids: [0, 0, 1], out: [2, 5]}]
"""
GRADIENT_SPEC = """
op: scaled_max_backward
args: {grad_out: "f32[S]", x: "f32[N]", ids: "i32[N]", alpha: f32 = 1, grad_x: "f32[N]"}
gradient_of: scaled_max
examples: [{grad_out: [0], x: [1], ids: [0], grad_x: [0]}]
"""
TO_THE_FIRST = """
bad_index: zero
formula: |
  first[s] = argmax(x[n] for n in N if ids[n] == s)
  grad_x[n] = {} * grad_out[ids[n]] if first[ids[n]] == n else 0
"""


def catalog_with(folder, gradient):
    write_spec(folder, FORWARD_SPEC, "forward.yaml")
    write_spec(folder, gradient, "gradient.yaml")
    return read_catalog([folder])


@pytest.mark.parametrize("factor", ["2 * alpha", "1.01 * alpha", "alpha * alpha", "-alpha"])
def test_a_gradient_that_is_off_by_a_factor(factor, tmp_path):
    with pytest.raises(UserError, match=r"gradient.yaml:10.*grad_x is .* but the derivative is"):
        catalog_with(tmp_path, GRADIENT_SPEC + TO_THE_FIRST.format(factor))


def test_a_written_gradient_may_break_ties_its_own_way(tmp_path):
    catalog = catalog_with(tmp_path, GRADIENT_SPEC + TO_THE_FIRST.format("alpha"))
    assert not catalog.ops["scaled_max_backward"].is_derived


def test_a_gradient_spec_may_leave_its_formula_out(tmp_path):
    op = catalog_with(tmp_path, GRADIENT_SPEC).ops["scaled_max_backward"]
    assert op.is_derived and list(op.args) == ["grad_out", "x", "ids", "alpha", "grad_x"]
    assert try_lowering(op, STRICT)
    assert catalog_with(tmp_path, GRADIENT_SPEC.partition("examples")[0]).ops[op.name].lines == op.lines
    with pytest.raises(SpecError, match="the derived formula needs 'x'"):
        catalog_with(tmp_path, GRADIENT_SPEC.replace(' x: "f32[N]",', ""))


def test_the_shipped_gradient_that_is_written_by_hand(tmp_path):
    for path in ROOT.glob("specs/embedding-bag-max*.yaml"):
        write_spec(tmp_path, path.read_text(), path.name)
    assert not read_catalog([tmp_path]).ops["embedding_bag_max_backward"].is_derived
