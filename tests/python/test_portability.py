"""Builds for another machine, and with no OpenMP."""

import re

from builds import ROOT, Build, needs, run, symbols, without_criterion

CROSS = "aarch64-linux-gnu-gcc"
# Each CPU schedule, exp, and conversions of halves.
OPS = "embedding_bag_weighted_backward,segment_softmax,where"


@needs(CROSS)
@needs("qemu-aarch64")
def test_aarch64_gives_the_references_bytes(tmp_path):
    build = Build(tmp_path / "build")
    tools = {"CC": CROSS, "CFLAGS": without_criterion(tmp_path / "stand-in")}
    build.configure("--no-cuda", "--ops", OPS, "--dtypes", "f16,f32,i64", env=tools)
    build.ninja("build/run-cells")
    report = run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", build.folder / "build/run-cells", "*_scalar")
    assert report == "7 passed, 0 failed, 0 skipped\n"


def test_a_build_without_openmp_needs_none_of_it(tmp_path):
    build = Build(tmp_path)
    ops = "embedding,index_select,segment_sum,where"
    build.configure("--no-cuda", "--no-openmp", "--werror", "--ops", ops, "--dtypes", "f32,i64")
    build.ninja()
    assert not [name for name in symbols(build.archive) if re.match("omp_|GOMP_", name)]
    assert "-fopenmp" not in build.flags("IXS_LIBS")
    assert "scalar" in run(build.link(ROOT / "examples/pool.c", tmp_path / "pool"), "--arch", "scalar")
