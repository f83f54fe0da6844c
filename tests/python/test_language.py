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
NO_KEY = ("fits no schedule: it has no key", "Key it with exactly")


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
        ("x: T[N, D]; out: T[N]", "out[n] = sum(x[n, d] for d in D if d < n)", "row_reduce"),
    ],
)
def test_the_neighbours_of_the_refused_formulas_have_a_schedule(tmp_path, args, formula, name):
    assert schedule(tmp_path, spec_text(args, formula)).name == name


@pytest.mark.parametrize(
    ("args", "formula", "cause", "remedy"),
    [
        (BY_IDS, sum_if("ids[n] <= s"), *NO_KEY),
        (BY_IDS, sum_if("ids[n] != s"), *NO_KEY),
        (BY_IDS, sum_if("ids[n] + 1 == s"), *NO_KEY),
        (BY_IDS, sum_if("ids[n] == s or x[n, d] > 0"), *NO_KEY),
        (BY_IDS, sum_if("ids[ids[n]] == s"), *NO_KEY),
        (BY_IDS.replace("i64", "T"), sum_if("ids[n] == s"), *NO_KEY),
        (BY_OFFSETS, sum_if("ends[s] < n <= ends[s + 1]"), *NO_KEY),
        (BY_OFFSETS, sum_if("ends[s] <= n"), *NO_KEY),
        ("x: T[N, D]; out: T[D]", "out[d] = sum(x[n, d] for n in N)", "no tensor's last axis", "with N last"),
        (
            BY_OFFSETS.replace(" sorted", ""),
            sum_if("ends[s] <= n < ends[s + 1]"),
            "marked 'sorted'",
            "Declare",
        ),
        (BY_IDS.replace("i64", "u8"), sum_if("ids[n] == s"), "'ids' is u8", "into a temporary"),
        (BY_IDS, "out[ids[n], d] = x[n, d]", "takes distinct axes", "to scatter, reduce with"),
        (BY_IDS, "out[s, d] = x[n, d]", "'n' has no value here", "for n in N"),
        (
            "x: T[N, D]; out: T[N]",
            "out[n] = max(x[n, d] for d in D) - min(x[n, d] for d in D)",
            "one reducer",
            "temporary",
        ),
        (
            "x: T[N, D]; out: T[]",
            "out[()] = sum(x[n, d] for n in N for d in D)",
            "with one 'for'",
            "Write sum(",
        ),
        ("x: T[N]; out: T[N]", "out[n] = sum(x[n] for n in N)", "cannot reduce", "not an axis of what"),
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


@pytest.fixture(scope="module")
def build(tmp_path_factory: pytest.TempPathFactory) -> Build:
    build = Build(tmp_path_factory.mktemp("language"))
    options = ["--werror", "--specs", SPECS, "--ops", ",".join(OPS), *([] if has_gpu() else ["--no-cuda"])]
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
