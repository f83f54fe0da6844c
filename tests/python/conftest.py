import os
from pathlib import Path

import pytest

import indexsmith

pytest.register_assert_rewrite("builds")

from builds import EXAMPLE_OPS, ROOT, Build  # noqa: E402


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """The example's ops, in f32 at least. INDEXSMITH_BUILD may name a folder that holds both libraries."""
    if folder := os.environ.get("INDEXSMITH_BUILD"):
        given = Build(Path(folder).resolve().parent)
        ops = indexsmith.Library(given.shared_library).ops
        if all(
            name in ops and any(is_example_cell(cell) for cell in ops[name].cells) for name in EXAMPLE_OPS
        ):
            return given
    own = Build(tmp_path_factory.mktemp("build"))
    own.configure("--ops", ",".join(EXAMPLE_OPS), "--dtypes", "f32,i64")
    own.ninja()
    return own


def is_example_cell(cell):
    return cell.types in [("f32",), ("f32", "i64")]


@pytest.fixture(scope="session")
def library(build):
    return indexsmith.Library(build.shared_library)


@pytest.fixture(scope="session")
def pool(build, tmp_path_factory):
    program = tmp_path_factory.mktemp("example") / "pool"
    return build.link(ROOT / "examples/pool.c", program, "-std=c11", "-pedantic", "-O2")
