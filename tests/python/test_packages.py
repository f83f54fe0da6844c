"""Programs that find the library through pkg-config, CMake or the tarball, and hand it DLPack tensors."""

import ctypes
import re
import shlex
import shutil
import tarfile

import numpy as np
import pytest

from builds import ROOT, WARNINGS, Build, needs, run
from generator.source_tree import read_version
from indexsmith import _abi

CALLER = """\
#include <indexsmith.h>
#include <stdio.h>

int main(void) {
  float x[] = {1, 2, 6}, out[2];
  int64_t ids[] = {0, 2};
  ixs_index_select_args args = {ixs_vector(x, IXS_F32, 3), 0, ixs_vector(ids, IXS_I64, 2),
                                ixs_vector(out, IXS_F32, 2)};
  if (ixs_index_select(NULL, &args) != IXS_OK || ixs_version() != IXS_VERSION) return 1;
  printf("%s %d: %g %g\\n", IXS_VERSION_STRING, ixs_version(), out[0], out[1]);
  return 0;
}
"""
NUMBER = sum(int(part) * 100 ** (2 - n) for n, part in enumerate(read_version().split(".")))
PRINTED = f"{read_version()} {NUMBER}: 1 6\n"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """With CUDA, if there is an nvcc."""
    build = Build(tmp_path_factory.mktemp("packages"))
    archs = ["--arch", "sm_80"] * bool(shutil.which("nvcc"))
    build.configure("--ops", "index_select", "--dtypes", "f32,i64", "--prefix", "/opt/first", *archs)
    build.ninja("install", "dist", env={"DESTDIR": str(build.folder / "stage")})
    return build


@pytest.fixture(scope="module")
def prefix(small):
    """It is not where it was installed."""
    return (small.folder / "stage/opt/first").rename(small.folder / "moved here")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "app.c").write_text(CALLER)
    return tmp_path


def build_with_cmake(project, lines, *options):
    (project / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.18)\nproject(app C)\n{lines}")
    run("cmake", "-S", project, "-B", project / "out", "-G", "Ninja", *options)
    run("cmake", "--build", project / "out")


def needed_by(program):
    return set(re.findall(r"\(NEEDED\).*\[([\w+]+)", run("readelf", "--dynamic", program)))


def test_the_install_names_no_folder_of_its_own(small, prefix):
    texts = [path.read_text() for path in prefix.rglob("*") if path.suffix in (".pc", ".cmake", ".h")]
    assert len(texts) >= 8
    assert not [
        text for text in texts for folder in (small.folder, ROOT, "/opt/first") if str(folder) in text
    ]


@needs("pkg-config")
@pytest.mark.parametrize("name", ["indexsmith", "indexsmith-static"])
def test_pkg_config(prefix, project, name):
    found = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    assert run("pkg-config", "--modversion", name, env=found) == f"{read_version()}\n"
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", name, env=found))
    run("gcc", *WARNINGS, "app.c", *flags, "-o", "app", cwd=project)
    assert ("libindexsmith" in needed_by(project / "app")) == (name == "indexsmith")
    assert run(project / "app", env={"LD_LIBRARY_PATH": str(prefix / "lib")}) == PRINTED


@needs("cmake")
def test_find_package(prefix, project):
    lines = "find_package(indexsmith 1.0 REQUIRED)\nfind_package(indexsmith REQUIRED)\n"
    for target in ("indexsmith", "shared"):
        lines += f"add_executable({target} app.c)\ntarget_link_libraries({target} indexsmith::{target})\n"
    build_with_cmake(project, lines, f"-DCMAKE_PREFIX_PATH={prefix}")
    for target in ("indexsmith", "shared"):
        assert run(project / "out" / target) == PRINTED
        assert needed_by(project / "out" / target) & {"libindexsmith", "libstdc++"} == (
            {"libindexsmith"} if target == "shared" else set()
        )


@needs("cmake")
def test_the_shared_library_needs_no_other_package(prefix, project):
    """CMake looks for libraries and headers only in an empty folder, so it finds no CUDA."""
    lines = f'set(CMAKE_FIND_ROOT_PATH "{project}/empty")\n'
    lines += "".join(f"set(CMAKE_FIND_ROOT_PATH_MODE_{kind} ONLY)\n" for kind in ("LIBRARY", "INCLUDE"))
    lines += "find_package(indexsmith REQUIRED)\nadd_executable(app app.c)\n"
    lines += "target_link_libraries(app indexsmith::shared)\n"
    build_with_cmake(project, lines, f"-Dindexsmith_DIR={prefix}/lib/cmake/indexsmith")
    assert "libcudart" not in (project / "out/CMakeCache.txt").read_text()
    assert run(project / "out/app") == PRINTED


@needs("cmake")
def test_a_version_range_has_an_upper_end(prefix, project):
    version = read_version()
    ranges = {
        "0.0.1...<0.0.2": 0,
        f"0.1...<{version}": 0,
        "0.1...0.9": 0,
        f"0.1...{version}": 1,
        "99...100": 0,
    }
    lines = "cmake_minimum_required(VERSION 3.19)\nproject(app C)\n"
    for text in ranges:
        lines += f'find_package(indexsmith {text} QUIET PATHS "{prefix}" NO_DEFAULT_PATH)\n'
        lines += f'message("{text} ${{indexsmith_FOUND}}")\n'
    (project / "CMakeLists.txt").write_text(lines)
    printed = run("cmake", "-S", project, "-B", project / "out").splitlines()
    assert {f"{text} {is_found}" for text, is_found in ranges.items()} <= set(printed)


@pytest.fixture
def vendored(small, project):
    with tarfile.open(small.folder / f"build/indexsmith-{read_version()}.tar.gz") as archive:
        assert all(member.isfile() or member.isdir() for member in archive)
        assert not [name for name in archive.getnames() if name.endswith((".py", ".j2", ".yaml"))]
    run("tar", "xf", archive.name, cwd=project)
    return (project / f"indexsmith-{read_version()}").rename(project / "vendor")


@pytest.fixture
def no_python(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("python", "python3"):
        (tmp_path / "bin" / name).symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")


@needs("make")
def test_the_tarball_builds_with_make(small, vendored, project, no_python):
    assert "warning" not in run("make", "-j2", cwd=vendored)
    flags = [
        "-Iinclude",
        "-Igenerated/include",
        project / "app.c",
        "libindexsmith.a",
        *small.flags("IXS_LIBS"),
    ]
    run("gcc", *WARNINGS, *flags, "-o", "app", cwd=vendored)
    assert run(vendored / "app") == PRINTED


@needs("cmake")
def test_the_tarball_builds_as_a_cmake_subdirectory(vendored, project, no_python):
    lines = "add_subdirectory(vendor)\nadd_executable(app app.c)\n"
    lines += "target_link_libraries(app indexsmith::indexsmith)\n"
    build_with_cmake(project, lines)
    assert run(project / "out/app") == PRINTED
    assert "libstdc++" not in needed_by(project / "out/app")


DLPACK_CALLER = """\
#include <indexsmith/dlpack.h>
#include <stdio.h>

int main(void) {
  float x[6];
  int64_t shape[] = {2, 2, 1, 1, 1, 1, 1, 1, 1};
  const DLTensor sound = {x, {kDLCUDAManaged, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 8};
  DLTensor sources[] = {sound, sound, sound, sound, sound};
  sources[1].dtype.lanes = 4, sources[2].device.device_type = kDLMetal;
  sources[3].ndim = 9, sources[4].shape = NULL;
  for (int i = 0; i < 5; i++) {
    ixs_tensor view = {0};
    ixs_device device = IXS_CPU;
    const ixs_status status = ixs_from_dlpack(&sources[i], &view, &device);
    printf("%d %d %d %d\\n", status, view.data == x + 2, (int)view.strides[0], device);
  }
  return 0;
}
"""


def test_dlpack_from_c(small, tmp_path):
    (tmp_path / "app.c").write_text(DLPACK_CALLER)
    if "dlpack.h" in run("sh", "-c", "echo '#include <dlpack/dlpack.h>' | gcc -fsyntax-only -x c - || true"):
        pytest.skip("DLPack's header is not installed")
    printed = run(small.link(tmp_path / "app.c", tmp_path / "app", "-std=c99"))
    assert printed.splitlines() == ["0 1 2 1", "3 0 0 0", "3 0 0 0", "3 0 0 0", "2 0 0 0"]


def from_dlpack(build, array):
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsule, view, device = array.__dlpack__(), _abi.Tensor(), ctypes.c_int(-1)
    source = ctypes.c_void_p(pointer_of(capsule, b"dltensor"))
    status = ctypes.CDLL(build.shared_library).ixs_from_dlpack(
        source, ctypes.byref(view), ctypes.byref(device)
    )
    return status or (view.data, view.dtype, view.shape[: view.rank], view.strides[: view.rank], device.value)


def test_dlpack_from_numpy(whole):
    array = np.zeros((4, 6), np.float16)[::-1, 1::2]
    assert from_dlpack(whole, array) == (array.ctypes.data, _abi.DTYPES["f16"][0], [4, 3], [-6, 2], 0)
    assert from_dlpack(whole, np.zeros(2, np.complex64)) == 3


def test_dlpack_from_pytorch_in_every_dtype(whole, device):
    torch = pytest.importorskip("torch")
    for number, _, name in _abi.DTYPES.values():
        tensor = torch.empty(4, 6, dtype=getattr(torch, name), device=device)[1:].t()
        assert from_dlpack(whole, tensor) == (tensor.data_ptr(), number, [6, 3], [1, 6], device == "cuda")
