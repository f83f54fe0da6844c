"""The generator's work and output grow in step with a spec, and one that is past a limit costs little."""

import sys

import pytest

from generator.errors import STRICT, Report, UserError
from generator.frontend.checks import check_spec
from generator.frontend.spec import read_spec
from generator.project.explain import explain
from generator.project.lowered import try_lowering
from generator.reference.suite import describe_suite
from spec_texts import spec_file

ARGS = "x: f32[N]; i: i64[N]; out: f32[N]"
EXAMPLE = {"x": [0], "i": [0], "out": [0]}


def counted(work, most):
    """The result, and how many Python calls it took. Past `most` it fails, so that no test can hang."""
    calls = 0

    def count(frame, event, arg):
        nonlocal calls
        calls += 1
        assert calls <= most

    tracer = sys.gettrace()
    sys.settrace(count)
    try:
        return work(), calls
    finally:
        sys.settrace(tracer)


def generate(path):
    """The size of all that is made of a spec."""
    lowered = try_lowering(check_spec(read_spec(path)), STRICT)
    return len(repr(lowered.programs) + explain(lowered) + repr(describe_suite(lowered.op).lines))


@pytest.mark.parametrize(
    "level",
    [
        "({} or x[n] * {k})",
        "({} and x[i[n]] + {k})",
        "({k} < {} < x[i[n]])",
        "(x[n] * {k} if {} else x[i[n]])",
        "(0 if not ({} or x[i[n]] > {k}) else x[n])",
    ],
)
def test_twice_the_nesting_takes_about_twice_the_work_and_text(tmp_path, level):
    def measure(depth):
        value = "x[i[n]]"
        for k in range(1, depth + 1):
            value = level.format(value, k=k)
        path = spec_file(tmp_path, ARGS, f"out[n] = {value}", bad_index="zero", examples=[EXAMPLE])
        return counted(lambda: generate(path), most=3_000_000)

    (size, work), (double_size, double_work) = measure(5), measure(10)
    assert double_size < 2.5 * size
    assert double_work < 2.5 * work


@pytest.mark.parametrize("word", ["or", "and"])
def test_the_longest_list_of_operands_is_not_too_deep(tmp_path, word):
    value = f" {word} ".join(["x[n]", *["0"] * 560, "x[i[n]]"])
    formula = [f"first[n] = {value}", f"out[n] = first[n] if {value} else 0"]
    assert generate(spec_file(tmp_path, ARGS, formula, bad_index="zero", examples=[EXAMPLE])) < 500_000


def many(pattern, count=3000):
    return [pattern.format(number) for number in range(count)]


@pytest.mark.parametrize(
    ("args", "formula", "keys", "cause"),
    [
        (ARGS, "\n".join(many("t{}[n] = x[n]", 20_000)), {}, "more than 64 lines"),
        (ARGS, many("t{}[n] = x[n]"), {}, "more than 64 lines"),
        ("; ".join(many("x{0}: f32[N{0}...]")), "out[n] = x[n]", {}, "more than 24 arguments"),
        ("; ".join(many("x{0}: f32[M{0}, N{0}]", 7)), "out[n] = x[n]", {}, "more than 12 sizes"),
        ("; ".join(many("x{}: f32", 9)), "out[n] = x[n]", {}, "more than 8 scalars"),
        (ARGS, "out[n] = x[n]", {"types": dict.fromkeys(many("T{}"), "f32")}, "more than 24 type variables"),
        (ARGS, "out[n] = x[n]", {"types": {"T": many("float{}x")}}, "stopped looking after 200 errors"),
        (ARGS, f"out[n] = {' or '.join(many('x{}', 20_000))}", {}, "too long or too deep"),
    ],
    ids=["lines", "listed lines", "arguments", "sizes", "scalars", "variables", "mistakes", "operands"],
)
def test_what_is_past_a_limit_is_refused_before_it_is_worked_on(tmp_path, args, formula, keys, cause):
    path, report = spec_file(tmp_path, args, formula, **keys), Report()

    def check():
        with pytest.raises(UserError, match=cause):
            check_spec(read_spec(path, report), report)
            report.raise_any()

    counted(check, most=400_000)
