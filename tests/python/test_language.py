"""The formula language beyond what the shipped ops use: what it refuses, and the specs in tests/specs."""

import numpy as np
import pytest
import yaml

import indexsmith
from builds import ROOT, Build, has_gpu, run, without_criterion, write_spec
from generator.errors import SpecError
from generator.frontend.checks import check_spec
from generator.frontend.spec import read_spec
from generator.schedule.stages import schedule_op

SPECS = ROOT / "tests/specs"
OPS = sorted(yaml.safe_load(path.read_text())["op"] for path in SPECS.glob("*.yaml"))

BY_IDS = "x: T[N, D]; ids: i64[N]; out: T[S, D]"
BY_OFFSETS = "x: T[N, D]; ends: i64[S + 1] sorted; out: T[S, D]"
ROWS = "x: T[N, D]; out: T[N]"
NO_KEY = ("fits no schedule: it has no key", "Key it with 'ids[n] == s'")


def sum_if(condition):
    return f"out[s, d] = sum(x[n, d] for n in N if {condition})"


def spec_text(args, formula):
    """The formula is the last line. The example is never reached."""
    declarations = "".join(f"  {arg}\n" for arg in args.split("; "))
    return (
        f"op: trial\ntypes: {{T: [f32]}}\nexamples: [{{out: 0}}]\nargs:\n{declarations}formula: {formula}\n"
    )


def schedule(folder, text):
    return schedule_op(check_spec(read_spec(write_spec(folder, text, "trial-v1.yaml"))))


@pytest.mark.parametrize(
    ("args", "formula", "name"),
    [
        (BY_IDS, sum_if("ids[n] == s"), "scatter_reduce"),
        (BY_IDS, sum_if("x[n, d] > 0 and s == ids[n]"), "scatter_reduce"),
        (BY_IDS.replace("i64[N]", "i64[N] sorted"), sum_if("ids[n] == s"), "segment_reduce"),
        (BY_OFFSETS, sum_if("ends[s] <= n < ends[s + 1]"), "segment_reduce"),
        (BY_IDS, sum_if("ids[n] + 1 == s"), "scatter_reduce"),
        (BY_IDS.replace("i64", "u8"), sum_if("ids[n] == s"), "scatter_reduce"),
        (f"{BY_IDS} inout", "out[ids[n], d] = x[n, d]", "scatter_reduce"),
        (ROWS, "out[n] = sum(x[n, d] for d in D if d < n)", "row_reduce"),
        (ROWS, "out[n] = max(x[n, d] for d in D) - min(x[n, d] for d in D)", "row_reduce+row_reduce"),
        (ROWS, "|\n  square[n, d] = x[n, d] ** 2\n  out[n] = sum(square[n, d] for d in D)", "row_reduce"),
        (ROWS, "|\n  total[n] = sum(x[n, d] for d in D)\n  out[n] = sqrt(total[n])", "row_reduce"),
        ("x: T[N, D]; out: T[D]", "out[d] = sum(x[n, d] for n in N)", "column_reduce"),
        ("x: T[N, D]; out: T[]", "out[()] = sum(x[n, d] for n in N for d in D)", "row_reduce+row_reduce"),
    ],
)
def test_the_neighbours_of_the_refused_formulas_have_a_schedule(tmp_path, args, formula, name):
    assert schedule(tmp_path, spec_text(args, formula)).name == name


@pytest.mark.parametrize(
    ("args", "formula", "cause", "remedy"),
    [
        (BY_IDS, sum_if("ids[n] <= s"), *NO_KEY),
        (BY_IDS, sum_if("ids[n] != s"), *NO_KEY),
        (BY_IDS, sum_if("ids[n] == s or x[n, d] > 0"), *NO_KEY),
        (BY_IDS.replace("i64", "T"), sum_if("ids[n] == s"), "an index is a real number", "i64(floor(x))"),
        (BY_OFFSETS, sum_if("ends[s] < n <= ends[s + 1]"), *NO_KEY),
        (BY_OFFSETS, sum_if("ends[s] <= n"), *NO_KEY),
        (
            BY_OFFSETS.replace(" sorted", ""),
            sum_if("ends[s] <= n < ends[s + 1]"),
            "marked 'sorted'",
            "Declare",
        ),
        (BY_IDS, "out[s, d] = x[n, d]", "'n' has no value here", "for n in N"),
        ("x: T[N]; out: T[N] inout", "out[n] = out[n - 1] + x[n]", "at another element", "separate input"),
    ],
)
def test_a_formula_that_fits_no_schedule_is_refused_with_a_remedy(tmp_path, args, formula, cause, remedy):
    text = spec_text(args, formula)
    with pytest.raises(SpecError) as error:
        schedule(tmp_path, text)
    first, *_, last = str(error.value).splitlines()
    assert f"trial-v1.yaml:{len(text.splitlines())}:" in first
    assert cause in first
    assert remedy in last


@pytest.mark.parametrize(
    ("args", "formula", "cause", "remedy", "wrong", "right"),
    [
        (
            ROWS,
            "out[n] = sum(x[n, d] // 2 for d in D)",
            "takes integers",
            "floor(a / b)",
            "x[n, d] // 2",
            "floor(x[n, d] / 2)",
        ),
        (
            ROWS,
            "out[n] = sum(x[n, d] & 1 for d in D)",
            "takes integers",
            "i64(x)",
            "x[n, d] &",
            "i64(x[n, d]) &",
        ),
        ("x: T[N]; out: i8[N]", "out[n] = x[n] * 2", "stored in i8", "i8(x)", "x[n] * 2", "i8(x[n] * 2)"),
        ("x: T[N]; out: T[N]", "out[n] = u64(x[n])", "rounded to u64", "i64", "u64", "i64"),
        ("x: T[N]; out: T[N]", "out[n] = float(x[n])", "unknown function", "f32", "float", "f32"),
        ("x: T[N]; out: T[N]", "out[n] = tan(x[n])", "unknown function", "tanh", "tan", "tanh"),
        ("x: T[N]; out: T[N]", "out[n] = fma(x[n], 2)", "wrong arguments", "takes 3", ", 2)", ", 2, 1)"),
        (
            "x: T[N]; out: T[N]",
            "out[n] = (x[n], 1)[n % 2]",
            "plain numbers",
            "x if c else y",
            "(x[n], 1)[n % 2]",
            "1 if n % 2 else x[n]",
        ),
        ("x: T[N]; out: T[N]", "out[n] = x[n] * (1, 2)[2]", "never a position", "from 0 to 1", "[2]", "[1]"),
        (BY_IDS, "out[ids[n], d] = x[n, d]", "a computed subscript", "'inout'", "T[S, D]", "T[S, D] inout"),
        ("x: T[N]; out: T[N / 2]", "out[j] = x[2 * j]", "is not a size", "//", "N / 2", "N // 2"),
        (
            ROWS,
            "out[n] = sum(x[n, d] for d in range(0, D))",
            "cannot reduce",
            "for n in N",
            "range(0, D)",
            "D",
        ),
        (
            ROWS,
            "out[n] = sum(x[n, d] for d in D for d in D)",
            "the same axis",
            "new name",
            "D for d",
            "D for j",
        ),
        (
            "x: T[N, 3]; out: T[N, 4]",
            "out[n, c] = sum(x[n, c] for c in range(3))",
            "another meaning",
            "new name",
            "c] for c",
            "j] for j",
        ),
        (
            "x: T[N]; out: bf16[N]",
            "out[n] = 2 * stochastic(x[n], 1)",
            "whole stored value",
            "= stochastic(",
            "2 * stochastic(",
            "stochastic(2 * ",
        ),
        (
            "x: T[N]; out: bf16[N] inout",
            "out[n] += stochastic(x[n], 1)",
            "only what '='",
            "w[n] + ...",
            "+= stochastic(",
            "= stochastic(out[n] + ",
        ),
    ],
)
def test_a_misuse_has_a_remedy_that_works(tmp_path, args, formula, cause, remedy, wrong, right):
    text = spec_text(args, formula)
    with pytest.raises(SpecError) as error:
        schedule(tmp_path, text)
    first, *_, last = str(error.value).splitlines()
    assert cause in first
    assert remedy in last
    assert schedule(tmp_path, text.replace(wrong, right)).name


@pytest.mark.parametrize(
    ("sizes", "subscript", "is_proved"),
    [
        ("D, D - 1", "j + 1", True),
        ("D, D - 1", "j + 2", False),
        ("D, D - 1", "j - 1", False),
        ("D, D // 2", "2 * j + 1", True),
        ("D, (D + 1) // 2", "2 * j + 1", False),
        ("D, 32 * D", "j // 32", True),
        ("D, 32 * D + 1", "j // 32", False),
        ("D, D - 1", "D - 1 - j", True),
        ("D, D - 1", "D - j", False),
        ("D + 8, 99", "j & 7", True),
        ("D + 8, 99", "j % 9", False),
    ],
)
def test_only_a_subscript_that_may_be_bad_needs_a_rule(tmp_path, sizes, subscript, is_proved):
    source, target = sizes.split(", ")
    text = spec_text(f"x: T[{source}]; out: T[{target}]", f"out[j] = x[{subscript}]")
    if is_proved:
        assert schedule(tmp_path, text).name == "map"
    else:
        with pytest.raises(SpecError, match="must say what a bad index gives"):
            schedule(tmp_path, text)


@pytest.fixture(scope="module")
def build(tmp_path_factory: pytest.TempPathFactory) -> Build:
    build = Build(tmp_path_factory.mktemp("language"))
    options = ["--werror", "--specs", SPECS, "--ops", ",".join(OPS), *([] if has_gpu() else ["--no-cuda"])]
    options += ["--cpu", "scalar,native"]
    build.configure(*options, env={"CFLAGS": without_criterion(build.folder / "stand-in")})
    build.ninja("build/run-cells", "build/libindexsmith.so")
    return build


@pytest.mark.parametrize("op", OPS)
def test_generated_tests_pass(build, op):
    passed, failed, _ = run(build.folder / "build/run-cells", f"{op}/*").splitlines()[-1].split(", ")
    assert failed == "0 failed"
    assert passed != "0 passed"


def test_old_and_new_indices_are_each_counted_once(build: Build) -> None:
    op = indexsmith.Library(build.shared_library).ops["rewritten_indices"]
    faults, wanted = np.zeros(8, np.int64), np.ones(4, np.float32)
    args = op.bind(
        table=np.ones(3, np.float32),
        at=np.array([2, 3, 9, 0], np.int32),  # Two are too large. Then one is, and one is negative.
        fixed=np.array([0, 1, -5, 5], np.int32),  # The first line reaches -5, and the last line 5.
        live=np.array([1, 0, 1, 0], np.int32),
        wanted=wanted,
        seen=wanted,
        later=np.empty(4, np.float32),
    )
    op.call(args, indexsmith.Context(faults=faults))
    negative, too_large, position, value, bound = faults[:5]
    assert (negative, too_large) == (2, 4)
    assert (position, value, bound) == (1, 3, 3)


def test_a_selected_integer_is_rounded_once_by_its_store(build: Build) -> None:
    """Examples allow a few last bits, so they cannot tell these apart."""
    op = indexsmith.Library(build.shared_library).ops["selected_integers"]
    once, twice = 2**60 + 2**37, 2**60
    wanted = dict.fromkeys(["chosen", "either", "added", "top", "latest"], once) | {"computed": twice}
    outputs = {name: np.empty(1, np.float32) for name in wanted}
    op.call(
        op.bind(x=np.array([2**60 + 2**36 + 1]), c=np.ones(1, bool), ids=np.zeros(1, np.int32), **outputs)
    )
    assert {name: int(output[0]) for name, output in outputs.items()} == wanted


@pytest.mark.parametrize(
    ("dtype", "low", "step"), [(np.int8, -3, 1), (np.float16, 1024, 1), (np.float16, 0, 2**-24)]
)
@pytest.mark.parametrize("fraction", [0, 0.03125, 0.5, 0.875])
def test_stochastic_rounding_has_no_bias(build, dtype, low, step, fraction):
    op, count = indexsmith.Library(build.shared_library).ops["stochastic_step"], 1 << 18

    def rounded_up(seed):
        weight = np.full((count // 64, 64), low, dtype)
        op(step=np.full(weight.shape, -fraction * step, np.float32), seed=seed, weight=weight)
        assert np.isin(weight, [low, low + step]).all()
        return (weight != low).ravel()

    first, second, spread = rounded_up(1), rounded_up(2), 5 * (fraction / count) ** 0.5
    assert (first == rounded_up(1)).all()
    assert abs(first.mean() - fraction) <= spread
    for other in (second, np.roll(first, 1), np.roll(first, 64)):
        assert abs((first & other).mean() - fraction**2) <= spread


def test_outputs_get_their_derived_shapes(build):
    op = indexsmith.Library(build.shared_library).ops["fixed_axes"]
    points, x = np.ones((4, 3), np.float32), np.ones((4, 7), np.float32)
    assert [out.shape for out in op(points, x)] == [(4, 3), (4,), (4, 6), (4, 2, 3)]
    with pytest.raises(indexsmith.Error, match=r"steps .* D - 1 = \[6\]"):
        op(points, x, steps=np.empty((4, 7), np.float32))
