"""The generator works on typed trees, so that names decide nothing and each fact has one place."""

import re
from dataclasses import fields, is_dataclass, replace
from graphlib import TopologicalSorter

import pytest

from builds import ROOT, Build, copy_checkout, run, without_criterion, write_spec
from generator.codegen.archs import cpu_archs, cuda_archs
from generator.errors import STRICT
from generator.frontend.checks import check_spec
from generator.frontend.spec import read_spec
from generator.ir.printer import print_spec
from generator.project.catalog import read_catalog
from generator.project.lowered import try_lowering
from generator.project.sources import kernels_path, launcher_path, op_sources
from generator.schedule.kernel_ir import Operation, Parameter, Value, walk_values
from spec_texts import op_of

ARCHS = [*cpu_archs("x86_64"), *cuda_archs([90])]
LONG = "queryprojectionactivationsofthelastlayer"


@pytest.fixture(scope="module")
def shipped():
    return read_catalog([]).ops


def sources_of(op):
    files = op_sources(try_lowering(op, STRICT), ARCHS)
    return [files[launcher_path(op)], *(files[kernels_path(op, arch)] for arch in ARCHS)]


@pytest.mark.parametrize(
    "name", ["embedding_bag_weighted", "embedding_int8", "index_add", "segment_softmax", "where"]
)
def test_renaming_the_arguments_changes_only_names(shipped, tmp_path, name):
    op = replace(shipped[name], specs=())
    names = rf"\b({'|'.join(op.args)})\b"
    text = re.sub(names, rf"\1{LONG}", print_spec(op))
    renamed = check_spec(read_spec(write_spec(tmp_path, text, op.file_name)))
    for old, new in zip(sources_of(op), sources_of(renamed), strict=True):
        assert LONG in new
        assert new.replace(LONG, "").split() == old.split()


def values_in(part):
    if isinstance(part, Value):
        yield from walk_values(part)
    elif isinstance(part, tuple):
        for each in part:
            yield from values_in(each)
    elif is_dataclass(part):
        yield from values_in(tuple(getattr(part, field.name) for field in fields(part)))


def uses_of(value, wanted):
    return wanted(value) + sum(uses_of(arg, wanted) for arg in value.args)


def test_embedding_tests_its_padding_once(shipped):
    for program in try_lowering(shipped["embedding"], STRICT).programs:
        tests = [shared.value for shared in program.store.shared]
        is_set = sum(
            uses_of(test, lambda v: isinstance(v, Parameter) and v.name == "is_set") for test in tests
        )
        assert is_set == 1


def test_a_search_that_picks_a_row_is_tested_only_by_its_range(shipped):
    programs = try_lowering(shipped["csr_max_backward"], STRICT).programs
    tests = [shared.value for program in programs for shared in program.store.tests]
    operations = {v.op for v in values_in(tuple(tests)) if isinstance(v, Operation)}
    assert operations == {"ge"}


def test_selects_with_one_fallback_are_joined(tmp_path):
    formula = "out[n] = 0 if x[n] < 1 else (0 if x[n] > 2 else x[n] * x[n])"
    op = op_of(tmp_path, "x: f32[N]; out: f32[N]", formula, examples=[{"x": [0, 2, 3], "out": [0, 4, 0]}])
    (program,) = try_lowering(op, STRICT).programs
    selects = {v for v in values_in(program.store) if isinstance(v, Operation) and v.op == "select"}
    assert len(selects) == 1


CUBES = """\
op: cubes
args: {x: "f32[N]", out: "f32[N]"}
formula: out[n] = cube(x[n]) + 1
examples: [{x: [2, -1], out: [9, 0]}]
"""

# Each of these goes before the line that has the text.
NEW_FUNCTION = [
    ("generator/ir/operators.py", 'Operator("sqrt"', '        Operator("cube", 1, Result.REAL),'),
    (
        "runtime/math/elementary.h",
        "float ixsi_sqrt_f32",
        "IXSI_INLINE float ixsi_cube_f32(float x) { return x * x * x; }",
    ),
    ("generator/reference/number.py", '"sqrt": ', '    "cube": lambda x: x * x * x,'),
    ("tests/driver/value.h", "ref_sqrt(", "ref_value ref_cube(ref_value a);"),
    (
        "tests/driver/value.c",
        "ref_value ref_sqrt(",
        "ref_value ref_cube(ref_value a) { return ref_mul(ref_mul(a, a), a); }",
    ),
]


def test_a_new_function_is_a_row_its_c_code_and_its_references(tmp_path):
    checkout = copy_checkout(tmp_path / "checkout")
    build, flags = Build(checkout), {"CFLAGS": without_criterion(tmp_path / "stand-in")}
    options = (write_spec(tmp_path, CUBES, "cubes-v1.yaml"), "--no-cuda", "--cpu", "scalar")
    assert "cube" in build.configure(*options, root=checkout, env=flags, status=1)
    for name, text, line in NEW_FUNCTION:
        old = (checkout / name).read_text()
        (checkout / name).write_text(
            re.sub(f"^(?=.*{re.escape(text)})", line + "\n", old, count=1, flags=re.M)
        )
    build.configure(*options, root=checkout, env=flags)
    build.ninja("build/run-cells")
    assert run(checkout / "build/run-cells").strip() == "1 passed, 0 failed, 0 skipped"


def test_the_runtime_includes_in_one_direction():
    """A header and the source file of its name count as one module."""
    uses = {}
    for path in ROOT.glob("runtime/**/*.[ch]*"):
        name = str(path.relative_to(ROOT / "runtime"))
        headers = re.findall(r'^#include "(\w+/.*)"', path.read_text(), re.MULTILINE)
        module, *others = (re.sub(r"\.[ch]$", "", each) for each in (name, *headers))
        uses.setdefault(module, set()).update(set(others) - {module})
        folder = name.partition("/")[0]
        assert {header.partition("/")[0] for header in headers} <= {"core", "math", folder}, name
    assert len(uses) > 50
    TopologicalSorter(uses).prepare()  # It raises an error that names a cycle.
