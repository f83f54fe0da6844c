"""A scalar argument cannot be set wrongly in silence, and can be set from any language."""

import pytest

from builds import needs, run, symbols

PROGRAM = """\
#include <indexsmith.h>
ixs_status look_up(ixs_tensor weight) {
  const ixs_embedding_args args = {.weight = weight, .padding_idx = %s};
  return ixs_embedding(0, &args);
}
"""


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=needs("clang"))])
@pytest.mark.parametrize("number", ["1", "0", "0.5f", "weight.rank"])
def test_the_compiler_objects_to_a_bare_number(build, tmp_path, compiler, number):
    """-Werror turns on no warning of its own."""
    source = tmp_path / "caller.c"
    command = (compiler, "-Werror", "-fsyntax-only", *build.flags("IXS_CFLAGS"), source)
    source.write_text(PROGRAM % f"IXS_SOME({number})")
    assert run(*command, "-Wall", "-Wextra", "-std=c99", "-pedantic") == ""
    source.write_text(PROGRAM % number)
    assert "caller.c:3" in run(*command, status=None)


def test_the_constructors_are_exported(build):
    """Bindings that are made from the header cannot call an inline function or a macro."""
    constructors = {f"ixs_scalar_{kind}" for kind in ("integer", "real", "bits", "unset")}
    assert constructors <= symbols(build.shared_library, "--dynamic", "--defined-only")
