"""What a C or C++ program meets when it links the library."""

import re

import pytest

import indexsmith
from builds import EXAMPLE_OPS, needs, run, symbols

# Valid as C99 and as C++.
CALLER = """\
#include <indexsmith.h>
#include <stdio.h>
#include <string.h>

int main(void) {
  float table[] = {1, 2, 3}, out[2];
  int64_t ids[] = {2, 1};
  ixs_embedding_args args;
  memset(&args, 0, sizeof args);
  args.weight = ixs_matrix(table, IXS_F32, 3, 1);
  args.indices = ixs_vector(ids, IXS_I64, 2);
  args.padding_idx = IXS_SOME(1);
  args.out = ixs_matrix(out, IXS_F32, 2, 1);
  if (ixs_embedding(NULL, &args) != IXS_OK) return 1;
  printf("%g %g\\n", out[0], out[1]);
  return 0;
}
"""

CXX_RUNTIME = re.compile(r"_Z|__gxx_|__cxa_(?!atexit|finalize)")


@pytest.fixture
def caller(tmp_path):
    (tmp_path / "caller.c").write_text(CALLER)
    return tmp_path / "caller.c"


def needed_libraries(path):
    return set(re.findall(r"\(NEEDED\).*\[(\w[\w+]*)", run("readelf", "--dynamic", path)))


def test_nothing_needs_a_cxx_runtime_or_a_driver(build, pool):
    for path in (pool, build.shared_library):
        assert "libc" in needed_libraries(path)
        assert not needed_libraries(path) & {"libstdc++", "libc++", "libcuda", "libcudart"}
    unresolved = symbols(build.archive, "--undefined-only") - symbols(build.archive, "--defined-only")
    assert not [name for name in unresolved if CXX_RUNTIME.match(name)]


@needs("objdump")
def test_the_compiler_keeps_a_function_that_only_prefetches(build):
    member = re.search(
        r"^bins\.o: .*?(?=^\S+\.o: |\Z)", run("objdump", "--disassemble", build.archive), re.M | re.S
    )
    assert re.search(r"\t(prefetch|prfm)", member[0])


def test_a_program_that_calls_one_op_links_no_other(build, caller, tmp_path):
    names = symbols(build.link(caller, tmp_path / "caller"))
    assert "ixs_embedding" in names
    others = [op for op in EXAMPLE_OPS if op != "embedding"]
    assert not [name for name in names for op in others if op in name]


@pytest.mark.parametrize(
    ("compiler", "standard", "suffix"),
    [("gcc", "c99", ".c"), pytest.param("g++", "c++11", ".cpp", marks=needs("g++"))],
)
def test_callers_in_c99_and_cxx(build, caller, tmp_path, compiler, standard, suffix):
    source = caller.rename(caller.with_suffix(suffix))
    program = build.link(source, tmp_path / "caller", f"-std={standard}", "-pedantic", compiler=compiler)
    assert run(program) == "3 0\n"


SUBNORMAL_SUM = """\
#include <indexsmith.h>
#include <stdio.h>

int main(void) {
  uint32_t terms[] = {1, 2, 4}, out = 0; /* As bits. */
  int64_t ids[] = {0, 0, 0};
  volatile float tiny = 1e-45F;
  ixs_segment_sum_args args = {ixs_vector(terms, IXS_F32, 3), ixs_vector(ids, IXS_I64, 3),
                               ixs_vector(&out, IXS_F32, 1)};
  if (ixs_segment_sum(NULL, &args) != IXS_OK) return 1;
  printf("%u %g\\n", out, tiny + tiny);
  return 0;
}
"""


def test_a_caller_with_fast_math_keeps_its_mode_and_gets_the_same_bits(build, tmp_path):
    (tmp_path / "sum.c").write_text(SUBNORMAL_SUM)
    assert run(build.link(tmp_path / "sum.c", tmp_path / "sum", "-ffast-math")) == "7 0\n"


def test_a_caller_of_the_shared_library(build, caller, tmp_path):
    folder, program = build.shared_library.parent, tmp_path / "caller"
    run("gcc", *build.flags("IXS_CFLAGS"), caller, f"-L{folder}", "-lindexsmith", "-o", program)
    assert "libindexsmith" in needed_libraries(program)
    assert run(program, env={"LD_LIBRARY_PATH": str(folder)}) == "3 0\n"


def test_the_whole_archive_links_into_a_shared_object(build, library, tmp_path):
    whole = ("-Wl,--whole-archive", build.archive, "-Wl,--no-whole-archive")
    run("gcc", "-shared", "-Wl,-z,defs", *whole, *build.flags("IXS_LIBS"), "-o", tmp_path / "own.so")
    assert list(indexsmith.Library(tmp_path / "own.so").ops) == list(library.ops)


def test_only_the_interface_is_exported(build, library):
    exported = symbols(build.shared_library, "--dynamic", "--defined-only")
    assert not [name for name in exported if not name.startswith("ixs_")]
    for op in library.ops.values():
        endings = ["", "_plan", "_can_implement", "_run", *(f"_{cell.name}" for cell in op.cells)]
        assert {f"ixs_{op.name}{ending}" for ending in endings} <= exported
