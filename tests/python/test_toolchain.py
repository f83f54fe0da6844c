"""The tools and flags that the environment names, and the layouts and versions of CUDA."""

import json
import platform
import re
from pathlib import Path

import pytest

from builds import ROOT, Build, needs, run, write_spec
from generator.project import configure, options
from generator.source_tree import read_version

NARROW = ["--ops", "where", "--dtypes", "f32"]
IS_X86 = platform.machine() == "x86_64"

# Its examples come out otherwise with fused, reordered or wider arithmetic, or with f32 constants.
DELICATE = """\
op: delicate
args:
  x: f64[N]
  out: f64[N]
formula: out[n] = ((x[n] + 4503599627370496.0) - 4503599627370496.0) + (x[n] * x[n] - 0.01)
examples: [{x: [0.1], out: [1.734723475976807e-18]}]
"""

CALLER = """\
#include <indexsmith.h>
#include <stdio.h>

int main(void) {
  double x[] = {0.1, 0.0 / 0.0}, out[2];
  ixs_delicate_args args = {ixs_vector(x, IXS_F64, 2), ixs_vector(out, IXS_F64, 2)};
  for (int arch = 0; arch < 2; arch++) {
    if ((arch ? ixs_delicate : ixs_delicate_scalar)(NULL, &args) != IXS_OK) return 1;
    printf("%a %g ", out[0], out[1]);
  }
  volatile float tiny = 1e-45F;
  volatile long double one = 1;
  printf("%d %d\\n", tiny + tiny > 0, one + 0x1p-60L > 1);
  return 0;
}
"""
EXACT = "0x1p-59 nan 0x1p-59 nan 1 1\n"
QUICK = "-O0"  # For the runtime. Kernels are optimised whatever CFLAGS says.
INEXACT = "-Ofast -ffast-math -funsafe-math-optimizations -ffp-contract=fast"
INEXACT_IN_GCC = f"{INEXACT} -fsingle-precision-constant" + " -mfpmath=387 -mpc32" * IS_X86


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NVCC_APPEND_FLAGS", raising=False)


def script(path: Path, body: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def delicate(tmp_path: Path) -> list[str]:
    (tmp_path / "app.c").write_text(CALLER)
    return [str(write_spec(tmp_path, DELICATE, "delicate.yaml")), "--no-cuda", "--no-openmp"]


def test_no_flag_changes_the_arithmetic_of_library_or_program(delicate: list[str], tmp_path: Path) -> None:
    build = Build(tmp_path)
    flags = dict.fromkeys(["CPPFLAGS", "LDFLAGS", "LDLIBS"], INEXACT_IN_GCC)
    build.configure(*delicate, env=flags | {"CFLAGS": f"{INEXACT_IN_GCC} {QUICK}"})
    build.ninja()
    run("gcc", *build.flags("IXS_CFLAGS"), "app.c", "-Lbuild", "-lindexsmith")
    assert run("./a.out", env={"LD_LIBRARY_PATH": "build"}) == EXACT


def unpack(build: Build) -> Path:
    build.ninja("dist")
    run("tar", "xf", f"build/indexsmith-{read_version()}.tar.gz", cwd=build.folder)
    return build.folder / f"indexsmith-{read_version()}"


@pytest.mark.parametrize(
    ("tool", "compiler", "flags"),
    [
        pytest.param("make", "gcc", INEXACT_IN_GCC, marks=needs("make"), id="make"),
        pytest.param("cmake", "gcc", INEXACT_IN_GCC, marks=needs("cmake"), id="cmake"),
        pytest.param("make", "clang", INEXACT, marks=[needs("make"), needs("clang")], id="clang"),
    ],
)
def test_nor_in_the_tarball(
    delicate: list[str], tmp_path: Path, tool: str, compiler: str, flags: str
) -> None:
    build, tools = Build(tmp_path), {"CC": compiler, "CFLAGS": f"{flags} {QUICK}"}
    build.configure(*delicate)
    top = unpack(build)
    if tool == "cmake":
        run("cmake", "-G", "Ninja", ".", cwd=top, env=tools)
    run("ninja" if tool == "cmake" else "make", "-j2", cwd=top, env=tools)
    run("gcc", "-Iinclude", "-Igenerated/include", "../app.c", "libindexsmith.a", "-lm", cwd=top)
    assert run(top / "a.out") == EXACT


def test_other_ways_to_compile_with_fast_math_are_refused() -> None:
    includes = [f"-I{ROOT / folder}" for folder in ("include", "runtime")]
    words = ["-fsyntax-only", "-ffast-math", *includes, ROOT / "runtime/cpu/threads.c"]
    assert "needs IEEE arithmetic" in run("gcc", *words, status=1)


@needs("nvcc")
def test_no_flag_of_nvccs_changes_the_arithmetic(tmp_path: Path) -> None:
    spec = write_spec(tmp_path, DELICATE.replace("f64", "f32").replace("- 0.01)", "/ x[n] - x[n])"))
    spec.write_text(re.sub(r"examples: .*", "examples: [{x: [0.125], out: [0]}]", spec.read_text()))
    build = Build(tmp_path)
    build.configure(spec, "--arch", "sm_80", env={"CUDAFLAGS": "--use_fast_math"})
    build.ninja("ptx", env={"NVCC_APPEND_FLAGS": "--ftz=true --fmad=true --prec-div=false"})
    ptx = (tmp_path / "build/ptx/delicate.ptx").read_text()
    assert "div.rn.f32" in ptx and "add.rn.f32" in ptx and ".ftz" not in ptx


def test_the_variables_reach_their_commands_and_outlast_the_shell(tmp_path: Path) -> None:
    archiver = script(tmp_path / "my tools/ar", "")
    flags = {"CPPFLAGS": "-DFOR_CPP", "CFLAGS": "-DFOR_CC", "LDFLAGS": "-Lfor-ld", "LDLIBS": "-ldl"}
    build = Build(tmp_path / "out")
    build.configure("--no-cuda", *NARROW, env=flags | {"CC": "env gcc", "AR": str(archiver)})
    (build.folder / "build/generation").unlink()
    assert "1 ops" in build.ninja("build.ninja", env={"LDFLAGS": "-Llater"})

    def command(target: str) -> str:
        return str(build.ninja("-t", "commands", target).splitlines()[-1])

    assert re.search("env gcc .* -DFOR_CPP -DFOR_CC ", command("build/objects/runtime/core/entry.o"))
    assert re.search("env gcc -DFOR_CC -Lfor-ld .* -ldl ", command("build/libindexsmith.so"))
    assert f"'{archiver}' qcs" in command("build/libindexsmith.a")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("CFLAGS", "-DNAME='open", "cannot split CFLAGS"),
        ("AR", "absent-ar", "set AR"),
        ("NVCC", "env absent-nvcc", "'env absent-nvcc' is not nvcc"),
        pytest.param("CUDAHOSTCXX", "absent-c++", "Set CUDAHOSTCXX", marks=needs("nvcc")),
    ],
)
def test_a_bad_variable_is_named(name: str, value: str, message: str, tmp_path: Path) -> None:
    assert message in Build(tmp_path).configure(*NARROW, env={name: value}, status=1)
    assert not list(tmp_path.iterdir())


def mock_toolkit(top: Path, version: str, named: str = "lib64", real: str = "lib64") -> Path:
    """Its nvcc only answers questions, and says that its libraries are in `named`."""
    include = (top / real).with_name("include")
    for path in (include / "cuda_runtime_api.h", top / real / "libcudart_static.a"):
        path.parent.mkdir(parents=True)
        path.touch()
    answers = f"""case "$*" in
      *--version) echo "Cuda compilation tools, release {version}, V{version}.1" ;;
      *--list-gpu-code) echo sm_61 sm_70 sm_80 sm_86 sm_90 ;;
      *--dryrun*) echo '#$ INCLUDES="-I{include}"' >&2
                  echo '#$ LIBRARIES=  "-L{top / named}/stubs" "-L{top / named}"' >&2 ;;
    esac"""
    return script(top / "bin/nvcc", answers)


def nvcc_command() -> str:
    entries = json.loads(Path("compile_commands.json").read_text())
    return next(" ".join(entry["arguments"]) for entry in entries if entry["file"].endswith(".cu"))


@pytest.mark.parametrize("version", ["12.0", "12.9", "13.0"])
def test_no_toolkit_is_asked_for_a_compression_that_old_drivers_lack(version: str, tmp_path: Path) -> None:
    Build(tmp_path).configure(*NARROW, env={"NVCC": str(mock_toolkit(tmp_path / "cuda", version))})
    assert "--compress-mode" not in nvcc_command()
    for name in ("Makefile", "CMakeLists.txt"):
        assert not re.search("compress-mode|split-compile", Path("build/package", name).read_text())


def test_nvcc_may_have_a_launcher_and_a_host_compiler(tmp_path: Path) -> None:
    nvcc = mock_toolkit(tmp_path / "cuda", "12.4")
    Build(tmp_path).configure(*NARROW, env={"NVCC": f"env {nvcc}", "CUDAHOSTCXX": "g++-11"})
    assert nvcc_command().startswith(f"env {nvcc} -ccbin g++-11 ")


@needs("make")
@needs("cmake")
@pytest.mark.parametrize(
    ("named", "real"),
    [pytest.param("lib64", "lib", id="wheel"), pytest.param("targets/a/lib", "targets/a/lib", id="conda")],
)
def test_each_layout_of_cuda_is_found(named: str, real: str, tmp_path: Path) -> None:
    found = {"NVCC": str(mock_toolkit(tmp_path / "cuda", "13.0", named, real))}
    libraries = tmp_path / "cuda" / real
    headers = str(libraries.with_name("include"))
    build = Build(tmp_path)
    build.configure(*NARROW, env=found)
    assert [word for word in build.flags("IXS_LIBS") if word.startswith("-L")] == [f"-L{libraries}"]
    assert headers in build.flags("IXS_CFLAGS")

    top = unpack(build)
    assert Path(run("make", "-s", "libs", cwd=top, env=found).split()[0][2:]).resolve() == libraries
    assert f'-isystem "{headers}"' in run("make", "-n", cwd=top, env=found)
    run("cmake", ".", cwd=top, env=found)
    cache = (top / "CMakeCache.txt").read_text()
    assert f"={libraries}/libcudart_static.a\n" in cache and f"={headers}\n" in cache


@pytest.mark.parametrize("words", [[], ["--arch", "native"]])
def test_a_pascal_card_is_left_out_with_a_note(
    words: list[str], tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    monkeypatch.setenv("NVCC", str(mock_toolkit(tmp_path / "cuda", "12.4")))
    monkeypatch.setattr(options, "gpus_present", lambda: [61, 86])
    assert configure.main([*NARROW, *words]) == 0
    assert re.search(r"note: The sm_61 GPU is left out.*\n.*, sm86\n", capsys.readouterr().out)
    assert configure.main([*NARROW, "--arch", "sm_61"]) == 1
    assert "It supports sm_70," in capsys.readouterr().err
