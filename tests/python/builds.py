"""Configures, builds and links against the library in a folder, as a user would."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from generator.project.toolchain import gpus_present

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE_OPS = ("embedding", "index_select", "segment_sum", "where")
WARNINGS = ("-Wall", "-Wextra", "-Werror")

# An op that the library does not ship.
SCALED_LOOKUP = """\
op: scaled_lookup
doc: Look rows up, and scale them.
types: {T: [bf16, f32], I: [i32, i64]}
args:
  weight: T[V, D]
  indices: I[N...]
  alpha: f32 = 1
  out: T[N..., D]
formula: out[n, d] = alpha * weight[indices[n], d]
bad_index: zero
examples:
  - {weight: [[1, 2], [3, 4]], indices: [1, 2, 0], alpha: 0.5, out: [[1.5, 2], [0, 0], [0.5, 1]]}
"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def has_gpu():
    return bool(gpus_present() and shutil.which("nvcc"))


def skip_without_gpu(reason):
    if os.environ.get("IXS_TEST_REQUIRE_GPU") == "1":
        pytest.fail(f"IXS_TEST_REQUIRE_GPU is set: {reason}")
    pytest.skip(reason)


def run(*command, status=0, cwd=None, env=None):
    """Returns all that the command printed, once it has ended with `status`. None is any failure."""
    words = [str(word) for word in command]
    environment = os.environ | (env or {})
    done = subprocess.run(
        words, cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    as_expected = done.returncode > 0 if status is None else done.returncode == status
    assert as_expected, f"{shlex.join(words)} ended with {done.returncode}:\n{done.stdout}"
    return done.stdout


def symbols(path, *options):
    lines = (line.split() for line in run("nm", "--quiet", *options, path).splitlines())
    return {words[-1] for words in lines if len(words) > 1}


@dataclass(frozen=True)
class Build:
    folder: Path  # Where configure.py runs.

    @property
    def archive(self):
        return self.folder / "build/libindexsmith.a"

    @property
    def shared_library(self):
        return self.folder / "build/libindexsmith.so"

    @property
    def has_cuda(self):
        return self.flags("IXS_HAS_CUDA") == ["1"]

    def configure(self, *options, root=ROOT, **how):
        self.folder.mkdir(parents=True, exist_ok=True)
        return run(sys.executable, root / "configure.py", *options, cwd=self.folder, **how)

    def ninja(self, *targets, **how):
        return run("ninja", *targets, cwd=self.folder, **how)

    def flags(self, variable):
        script = f'. build/flags.sh && eval "set -- ${variable}" && printf "%s\\n" "$@"'
        return run("sh", "-c", script, cwd=self.folder).splitlines()

    def link(self, source, program, *options, compiler="gcc"):
        cflags, libs = self.flags("IXS_CFLAGS"), self.flags("IXS_LIBS")
        run(
            compiler,
            *WARNINGS,
            *options,
            *cflags,
            source,
            self.archive,
            *libs,
            "-o",
            program,
            cwd=self.folder,
        )
        return program

    def write_times(self, pattern):
        return {path: path.stat().st_mtime_ns for path in self.folder.glob(pattern)}

    def generated(self):
        top = self.folder / "generated"
        return {str(path.relative_to(top)): path.read_bytes() for path in top.rglob("*") if path.is_file()}


def given_builds():
    """INDEXSMITH_BUILD may name folders that hold both libraries, joined by colons."""
    folders = os.environ.get("INDEXSMITH_BUILD", "").split(":")
    return [Build(Path(folder).resolve().parent) for folder in folders if folder]


def without_criterion(folder):
    """CFLAGS with which run-cells builds where Criterion is missing: it needs only Criterion's names."""
    shutil.copytree(ROOT / "tests/no_criterion", folder)
    return shlex.join([f"-I{folder}", f"-L{folder}"])


def write_spec(folder, text=SCALED_LOOKUP, name="scaled-lookup-v1.yaml"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return folder / name


def copy_checkout(target):
    """With one shipped op and its gradient, so that a build of everything stays small."""
    for name in ("generator", "include", "runtime", "templates", "tests/driver"):
        shutil.copytree(ROOT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "specs/dtypes", target / "specs/dtypes")
    for name in ("configure.py", "build.ninja.in", "specs/where-v1.yaml", "specs/where-backward-v1.yaml"):
        shutil.copy(ROOT / name, target / name)
    return target
