import re
import shutil

import pytest

import indexsmith

pytest.register_assert_rewrite("builds")

from builds import EXAMPLE_OPS, ROOT, Build, given_builds, has_gpu, skip_without_gpu  # noqa: E402


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """At least the example's ops, for f32 and i64, and with CUDA if there is an nvcc."""
    for given in given_builds():
        ops = indexsmith.Library(given.shared_library).ops
        has_types = all(
            {("f32",), ("f32", "i64")} & {cell.types for cell in ops[name].cells}
            for name in EXAMPLE_OPS
            if name in ops
        )
        if has_types and set(EXAMPLE_OPS) <= set(ops) and (given.has_cuda or not shutil.which("nvcc")):
            return given
    own = Build(tmp_path_factory.mktemp("build"))
    own.configure("--ops", ",".join(EXAMPLE_OPS), "--dtypes", "f32,i64")
    own.ninja()
    return own


@pytest.fixture(scope="session")
def library(build):
    return indexsmith.Library(build.shared_library)


@pytest.fixture(scope="session")
def pool(build, tmp_path_factory):
    program = tmp_path_factory.mktemp("example") / "pool"
    return build.link(ROOT / "examples/pool.c", program, "-std=c11", "-pedantic", "-O2")


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    """Every shipped op and dtype."""
    for given in given_builds():
        if not re.search("--ops|--dtypes", (given.folder / "build.ninja").read_text()):
            return given
    own = Build(tmp_path_factory.mktemp("whole"))
    own.configure(*([] if has_gpu() else ["--no-cuda"]))
    own.ninja()
    return own


@pytest.fixture(params=["cpu", "cuda"])
def device(request, whole):
    """For PyTorch's tensors."""
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not (whole.has_cuda and torch.cuda.is_available()):
        skip_without_gpu("PyTorch or the build has no CUDA")
    return request.param


@pytest.fixture(scope="session")
def torch_ops(whole):
    return pytest.importorskip("indexsmith.torch", exc_type=ImportError).load(whole.shared_library)


@pytest.fixture
def whole_at_hand(whole, monkeypatch):
    """For what takes no path of a library."""
    monkeypatch.setenv("INDEXSMITH_LIBRARY", str(whole.shared_library))


def pytest_terminal_summary(terminalreporter):
    """Prints what tests have recorded as their `count_line`."""
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    for line in sorted(
        value for report in reports for name, value in report.user_properties if name == "count_line"
    ):
        terminalreporter.write_line(line)
