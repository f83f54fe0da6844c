"""What makes an index bad, and that it stays so on its way through the lines of a formula."""

import pytest

from generator.derivatives.family import Family
from generator.errors import STRICT, SpecError, UserError
from generator.ir.dtypes import F32
from generator.project.catalog import Catalog, select_ops
from generator.project.lowered import try_lowering
from generator.reference.draw import draw_calls
from generator.reference.evaluate import Array, Call, Evaluator
from generator.reference.roles import find_roles
from spec_texts import op_of

PAGED = "table: i64[P]; blk: i64[N]; x: f32[V]; out: f32[N]"
BAGS = "table: i64[P]; blk: i64[N]; ends: i64[B + 1] sorted; x: f32[V]; out: f32[B]"
IN_BAG = "for n in N if ends[b] <= n < ends[b + 1]"


@pytest.mark.parametrize(
    ("args", "rule", "steps", "use"),
    [
        (PAGED, "zero", ["table[blk[n]]"], "out[n] = x[@] + 1"),
        (PAGED, "keep", ["table[blk[n]]"], "out[n] = x[@ * 2 + 1]"),
        (PAGED, "zero", ["table[blk[n]]", "@ - 1", "table[@] * 0"], "out[n] = x[@]"),
        (PAGED, "zero", ["table[blk[n]] > 0"], "out[n] = x[1 if @ else 0]"),
        (PAGED, "zero", ["x[blk[n]] * 2"], "out[n] = x[@ > table[0]]"),
        (PAGED, "keep", ["table[blk[n]]"], "out[n] = x[0] if valid(@, V) else -1"),
        (PAGED, "zero", ["table[blk[n]] if n > 1 else 0"], "out[n] = x[@]"),
        (
            "ends: i64[B + 1] sorted; x: f32[B]; out: f32[N]",
            "keep",
            ["segment_of(ends, n)"],
            "out[n] = x[@]",
        ),
        (BAGS, "drop", ["table[blk[n]]"], f"out[b] = mean(x[@] {IN_BAG})"),
        (BAGS, "drop", ["table[blk[n]]"], f"out[b] = x[argmax(@ {IN_BAG})]"),
    ],
)
def test_an_index_means_the_same_in_temporaries_as_on_one_line(tmp_path, args, rule, steps, use):
    """Each step is a line of its own, and `@` stands for the step before."""
    lines, inlined, name = [], "", ""
    for number, step in enumerate(steps):
        lines.append(f"t{number}[n] = {step.replace('@', name)}")
        inlined, name = f"({step.replace('@', inlined)})", f"t{number}[n]"
    split = op_of(tmp_path, args, [*lines, use.replace("@", name)], bad_index=rule)
    whole = op_of(tmp_path, args, use.replace("@", inlined), bad_index=rule)
    calls = draw_calls(whole, find_roles(whole), whole.signatures[0])
    assert {call.wrap_negative for call in calls} == {False, True}
    for call in calls:
        again = Call(call.name, split.signatures[0], call.sizes, call.arrays, call.wrap_negative)
        assert Evaluator(split)(again) == Evaluator(whole)(call)


def test_the_position_of_no_term_does_not_wrap_in_a_temporary(tmp_path):
    lines = [f"top[b] = argmax(x[n] {IN_BAG})", "at[b] = top[b]", "out[b] = x[at[b]]"]
    op = op_of(tmp_path, "x: f32[N]; ends: i64[B + 1] sorted; out: f32[B]", lines, bad_index="zero")
    two, three = F32.encode(2), F32.encode(3)
    arrays = {"x": Array((2,), (two, three)), "ends": Array((3,), (0, 1, 1)), "out": Array((2,), (1, 1))}
    call = Call("", op.signatures[0], {"N": (2,), "B": (2,)}, arrays, wrap_negative=True)
    assert Evaluator(op)(call) == {"out": (two, 0)}


@pytest.mark.parametrize(
    ("size", "subscript", "remedy"),
    [
        ("N", "-1", "write N - 1."),
        ("N", "-2", "write N - 2."),
        ("N", "1 - 2 * 2", "write N - 3."),
        ("N", "-N", "write 0."),
        ("N", "-1 - m", "write N - 1 - m."),
        ("N + 1", "-1", "write N."),
        ("3", "-1", "write 2."),
        ("N", "N", "from 0 to N - 1."),
        ("N", "N + m", "from 0 to N - 1."),
        ("N + 1", "N + 1", "from 0 to N."),
        ("3", "3", "from 0 to 2."),
        ("3", "-4", "from 0 to 2."),
        ("M", "m + M", "from 0 to M - 1."),
    ],
)
def test_a_subscript_that_is_never_good_is_refused(tmp_path, size, subscript, remedy):
    with pytest.raises(SpecError, match="is never a position") as error:
        op_of(tmp_path, f"x: f32[{size}]; out: f32[M]", f"out[m] = x[{subscript}]", bad_index="zero")
    assert error.value.remedy.endswith(remedy)


@pytest.mark.parametrize(
    ("size", "subscript", "out"),
    [
        ("N", "N - 1", [7, 7]),
        ("N", "N - 1 - m", [7, 6]),
        ("N + 1", "N", [7, 7]),
        ("3", "2", [7, 7]),
        ("N", "m - 1", [0, 5]),
        ("N", "M", [7, 7]),
        ("N", "9", [0, 0]),
        ("N", "-1 if m else 1", [6, 0]),
    ],
)
def test_the_remedies_and_their_neighbours_work(tmp_path, size, subscript, out):
    args, example = f"x: f32[{size}]; out: f32[M]", {"x": [5, 6, 7], "out": out}
    op = op_of(tmp_path, args, f"out[m] = x[{subscript}]", bad_index="zero", examples=[example])
    assert try_lowering(op, STRICT)


def narrowed(folder, args, formula):
    types = {"T": ["f16", "f32"], "I": ["i32", "i64"]}
    op = op_of(folder, f"x: T[V]; {args}; out: T[B]", formula, types=types, bad_index="zero")
    family = Family()
    family.add({op.name: op}, STRICT)
    (chosen,) = select_ops(Catalog({op.name: op}, (), (), {}, family), [op.name], ["f32"])
    return [signature.name for signature in chosen.signatures]


@pytest.mark.parametrize(
    ("args", "formula"),
    [
        ("ends: I[B + 1] sorted", "out[b] = x[ends[b + 1] - 1]"),
        ("ends: I[B]; shift: I", "out[b] = x[minimum(ends[b], V - 1) + shift]"),
        ("ends: I[B]", ["end[b] = ends[b] * 2", "at[b] = end[b] - 1", "out[b] = x[at[b]]"]),
        ("ids: I[V]", ["id[v] = ids[v] + 1", "out[b] = sum(x[v] for v in V if id[v] == b)"]),
    ],
)
def test_a_list_of_float_dtypes_keeps_the_types_of_all_that_feeds_an_index(tmp_path, args, formula):
    assert narrowed(tmp_path, args, formula) == ["f32_i32", "f32_i64"]


def test_a_list_of_float_dtypes_leaves_out_integers_that_are_values(tmp_path):
    with pytest.raises(UserError, match="with no types"):
        narrowed(tmp_path, "scale: I[B]", "out[b] = x[0] * scale[b]")
