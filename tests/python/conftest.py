import pytest

import indexsmith

pytest.register_assert_rewrite("builds")

from builds import EXAMPLE_OPS, ROOT, build_with  # noqa: E402


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    return build_with(EXAMPLE_OPS, "f32", tmp_path_factory)


@pytest.fixture(scope="session")
def library(build):
    return indexsmith.Library(build.shared_library)


@pytest.fixture(scope="session")
def pool(build, tmp_path_factory):
    program = tmp_path_factory.mktemp("example") / "pool"
    return build.link(ROOT / "examples/pool.c", program, "-std=c11", "-pedantic", "-O2")
