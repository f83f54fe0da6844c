"""Choosing GPU archs, or having none. The builds stand in paths that a shell or Ninja could misread."""

import os
import re
import shutil

import numpy as np
import pytest
import yaml

import indexsmith
from builds import ROOT, Build, copy_checkout, needs, run, skip_without_gpu, symbols, write_spec
from generator.project.toolchain import find_cuda, gpus_present
from generator.schedule.programs import MAX_ROW_BYTES

NARROW = ("--ops", "where", "--dtypes", "f32")


@pytest.fixture(autouse=True)
def whole_compiler(monkeypatch):
    """.ci/run stops nvcc after its front end."""
    monkeypatch.delenv("NVCC_APPEND_FLAGS", raising=False)


@pytest.fixture
def awkward(tmp_path):
    return Build(tmp_path / "my $HOME's build"), copy_checkout(tmp_path / "the $PWD checkout")


@needs("nvcc")
def test_one_flag_adds_archs_whether_or_not_the_table_has_them(awkward):
    if "sm_120" not in run("nvcc", "--list-gpu-code"):
        pytest.skip("this nvcc is older than sm_120")
    table = yaml.safe_load((ROOT / "generator/archs.yaml").read_text())["cuda"]
    assert 120 in table and 86 not in table
    build, checkout = awkward
    build.configure("--arch", "sm_86,sm_120", *NARROW, root=checkout)
    build.ninja("build/libindexsmith.so", "build/run-tests")
    assert "no work to do" in build.ninja()

    cells = indexsmith.Library(build.shared_library).ops["where"].cells
    assert [cell.name for cell in cells if cell.device == "cuda"] == ["f32_sm86", "f32_sm120"]
    generated, tests = build.generated(), run(build.folder / "build/run-tests", "--list")
    for sm in (86, 120):
        assert f"ixs_where_f32_sm{sm}" in symbols(build.archive, "--defined-only")
        assert f"ixs_where_f32_sm{sm}(".encode() in generated["include/indexsmith/ops/where.h"]
        assert b"__global__" in generated[f"src/where/where.sm{sm}.cu"]
        assert f"where.sm{sm}.o" in run("ar", "t", build.archive)
        assert f"f32_sm{sm}" in tests


@needs("nvcc")
def test_an_unknown_arch_lists_those_that_nvcc_has(tmp_path):
    assert "sm_90" in Build(tmp_path).configure("--arch", "sm_11", *NARROW, status=1)


@needs("nvcc")
@needs("ptxas")
def test_ptx_is_for_the_newest_arch_and_assembles(tmp_path):
    build, ops = Build(tmp_path), ["embedding", "unsorted_segment_sum"]
    build.configure("--arch", "sm_75,sm_80", "--ops", ",".join(ops), "--dtypes", "bf16,i32")
    build.ninja("ptx")
    for op in ops:
        ptx = tmp_path / f"build/ptx/{op}.ptx"
        assert re.search(r"^\.target sm_80$.*\.entry", ptx.read_text(), re.MULTILINE | re.DOTALL)
        run("ptxas", "-arch=sm_90", ptx, "-o", tmp_path / "kernels.cubin")
        assert (tmp_path / "kernels.cubin").read_bytes().startswith(b"\x7fELF")


@needs("nvcc")
def test_the_smallest_multiprocessors_hold_the_blocks_that_kernels_ask_for(tmp_path):
    build = Build(tmp_path)
    build.configure("--werror", "--arch", "sm_75,sm_86", "--ops", "segment_sum", "--dtypes", "f32,i32")
    objects = [
        "runtime/cuda/reduce/prepass_kernel",
        *(f"generated/src/segment_sum/segment_sum.sm{sm}" for sm in (75, 86)),
    ]
    build.ninja(*(f"build/objects/{name}.o" for name in objects))
    assert all((tmp_path / f"build/objects/{name}.o").stat().st_size for name in objects)


@needs("nvcc")
def test_a_term_with_the_largest_row_fits_in_shared_memory(tmp_path):
    tables = [f"t{number}" for number in range(MAX_ROW_BYTES // 16 - 1)]  # An address and a factor for each.
    term = " + ".join(f"{table}[ids[n], d] * (w[n] + {number})" for number, table in enumerate(tables))
    others = {"w": "f64[N]", "ids": "i64[N]", "ends": "i64[S + 1] sorted", "out": "f32[S, D]"}
    spec = {
        "op": "wide",
        "args": dict.fromkeys(tables, "f32[V, D]") | others,
        "formula": f"out[s, d] = sum({term} for n in N if ends[s] <= n < ends[s + 1])",
        "bad_index": "drop",
        "examples": [
            {table: [[0]] for table in tables} | {"w": [1], "ids": [0], "ends": [0, 1], "out": [[0]]}
        ],
    }
    build, path = Build(tmp_path), write_spec(tmp_path / "specs", yaml.safe_dump(spec), "wide-v1.yaml")
    build.configure("--arch", "sm_90", "--specs", path, "--ops", "wide")
    kernels = "build/objects/generated/src/wide/wide.sm90.o"
    build.ninja(kernels)
    assert (tmp_path / kernels).stat().st_size


@needs("nvcc")
def test_a_gpu_for_which_the_build_has_no_code_is_named(tmp_path):
    newest = find_cuda().sms[-1]
    if not gpus_present() or max(gpus_present()) >= newest:
        skip_without_gpu("this needs a GPU older than nvcc's newest")
    build = Build(tmp_path)
    build.configure("--arch", f"sm_{newest}", *NARROW)
    build.ninja()
    where, values = indexsmith.Library(build.shared_library).ops["where"], np.ones(1, np.float32)
    assert where(values > 0, values, values).tolist() == [1]
    with pytest.raises(indexsmith.Error, match=f"--arch.*sm_{gpus_present()[0]}") as error:
        where.plan(where.bind(cond=values > 0, a=values, b=values, out=values), indexsmith.Context("cuda"))
    assert error.value.status == indexsmith.Status.NO_DEVICE


def test_a_build_may_have_only_this_cpus_arch(tmp_path, library):
    values = np.ones(1, np.float32)
    arguments = {"cond": values > 0, "a": values, "b": values, "out": values}
    best = library.ops["where"].plan(library.ops["where"].bind(**arguments)).sku.arch
    build = Build(tmp_path)
    assert "Did you mean" in build.configure("--no-cuda", "--cpu", "nativ", *NARROW, status=1)
    build.configure("--no-cuda", "--cpu", "native", *NARROW)
    build.ninja()
    where = indexsmith.Library(build.shared_library).ops["where"]
    assert [cell.arch for cell in where.cells] == [best]
    assert where(values > 0, values, -values).tolist() == [1]
    assert "no work to do" in build.ninja()


def test_with_no_nvcc_the_build_is_for_the_cpu_and_says_so(awkward, tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("gcc", "as", "ld", "ar", "ninja", "env", "rm", "mv", "ln"):
        # The gcc on the path may be a compiler cache, which would look for the real one there.
        (tools / name).symlink_to(shutil.which(name, path=os.defpath) or shutil.which(name))
    bare = {"PATH": str(tools), "NVCC": "", "CC": ""}
    build, checkout = awkward
    assert "needs nvcc" in build.configure("--arch", "sm_90", *NARROW, root=checkout, env=bare, status=1)
    assert "CPU-only" in build.configure(*NARROW, root=checkout, env=bare)
    build.ninja(env=bare)
    assert "CPU-only" in build.ninja("ptx", env=bare, status=1)

    assert {cell.device for cell in indexsmith.Library(build.shared_library).ops["where"].cells} == {"cpu"}
    assert not [word for word in build.flags("IXS_LIBS") if "cuda" in word]
    (tmp_path / "user.c").write_text("#include <indexsmith.h>\nint main(void) { return ixs_op_count(); }\n")
    run(build.link(tmp_path / "user.c", tmp_path / "user"), status=1)
