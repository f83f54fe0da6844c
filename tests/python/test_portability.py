"""Builds for other machines, with clang, and with no OpenMP."""

import json
import re
import sys
from pathlib import Path

import pytest

from builds import ROOT, WARNINGS, Build, needs, run, symbols, without_criterion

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


@needs("clang")
def test_clang_has_no_warnings(tmp_path: Path) -> None:
    options = ("--no-cuda", "--ops", "row_extremes,where", "--dtypes", "f32,i64")
    spec = ROOT / "tests/specs/row-extremes-v1.yaml"
    Build(tmp_path).configure("--specs", spec, *options, env={"CC": "clang"})
    entries = json.loads((tmp_path / "compile_commands.json").read_text())
    commands = [entry["arguments"] for entry in entries if not re.search("tests/|avx512", entry["file"])]
    assert len(commands) > 20
    assert "".join(run(*command, "-fsyntax-only", cwd=tmp_path) for command in commands) == ""


@pytest.mark.parametrize("target", ["aarch64-macos", "x86_64-windows-gnu"])
def test_the_threads_compile_for_other_systems(target: str, tmp_path: Path) -> None:
    pytest.importorskip("ziglang")
    compiler = (sys.executable, "-m", "ziglang", "cc", "-target", target, "-std=c11", *WARNINGS)
    includes = [f"-I{ROOT / folder}" for folder in ("include", "runtime")]
    for name in ("threads", "openmp"):
        words = (*includes, "-c", ROOT / f"runtime/cpu/{name}.c", "-o", tmp_path / f"{name}.o")
        assert run(*compiler, *words, env={"ZIG_GLOBAL_CACHE_DIR": str(tmp_path)}) == ""
