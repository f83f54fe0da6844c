"""A build shares its folder with the user's files, with interrupts, and with other builds."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from builds import ROOT, Build, run, write_spec
from generator.cli import main
from generator.project import configure
from generator.project.catalog import Catalog, read_catalog

NARROW = ["--no-cuda", "--ops", "where", "--dtypes", "f32"]
COMMAND = [sys.executable, "-m", "generator", "build"]

DIFFERENCE = """\
op: difference
args:
  a: f32[N]
  b: f32[N]
  out: f32[N]
formula: out[n] = a[n] - b[n]
examples: [{a: [5], b: [2], out: [3]}]
"""
SWAPPED = DIFFERENCE.replace("  a: f32[N]\n  b: f32[N]\n", "  b: f32[N]\n  a: f32[N]\n")

CALLER = """\
#include <indexsmith.h>

int main(void) {
  float a = 5, b = 2, out = 0;
  ixs_difference_args args = {.a = ixs_vector(&a, IXS_F32, 1), .b = ixs_vector(&b, IXS_F32, 1),
                              .out = ixs_vector(&out, IXS_F32, 1)};
  return ixs_difference(NULL, &args) == IXS_OK ? (int)out : 0;
}
"""


@pytest.fixture(scope="module")
def shipped() -> Catalog:
    """Reading the specs takes most of the generator's time, so it is done once."""
    return read_catalog([])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, shipped: Catalog) -> None:
    monkeypatch.setattr(configure, "read_catalog", lambda *_: shipped)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("CFLAGS", "-O0")  # It is quicker to compile.


def contents(folder: Path) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def put(name: str, text: str = "mine\n") -> None:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.mark.parametrize(
    "name",
    [
        "build.ninja",
        "compile_commands.json",
        "build",
        "build/source",
        "build/source/main.c",
        "build/flags.sh",
        "build/generated.json",
        "build/libindexsmith.a",
        "build/.ninja_log",
        "build/package/Makefile",
        "generated",
        "generated/src/registry.c",
    ],
)
def test_a_file_of_the_users_is_not_replaced(
    name: str, tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    put(name, '{"mine": {"generated/mine.c": ""}}')
    before = contents(tmp_path)
    assert main(["build", *NARROW]) == 1
    message = capsys.readouterr().err
    assert name.removesuffix("/main.c") in message and "--build-dir" in message
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["build.ninja", "compile_commands.json", "build/source"])
@pytest.mark.parametrize("is_link", [False, True])
def test_nor_is_one_that_came_after_a_build(name: str, is_link: bool) -> None:
    assert configure.main(NARROW) == 0
    Path(name).unlink()
    text = json.dumps([{"arguments": ["cc", "-c", "mine.c", "-o", "mine.o"]}])
    put("mine" if is_link else name, text)
    if is_link:
        Path(name).symlink_to(Path("mine").resolve())
    assert configure.main(NARROW) == 1
    assert (Path(name).read_text(), Path(name).is_symlink()) == (text, is_link)


def test_a_build_elsewhere_leaves_this_folder_alone(tmp_path: Path) -> None:
    put("here/build.ninja")
    write_spec(tmp_path / "here", DIFFERENCE, "difference.yaml")
    before = contents(tmp_path / "here")
    words = ["difference.yaml", "--no-cuda", "--build-dir", "../there"]
    run(sys.executable, ROOT / "configure.py", *words, cwd="here")
    write_spec(tmp_path / "here", DIFFERENCE, "difference.yaml")
    assert "1 ops" in Build(tmp_path / "there").ninja("build.ninja")
    assert contents(tmp_path / "here") == before


def test_other_files_in_its_folders_stay() -> None:
    names = ["build/notes.txt", "generated/mine.c", "generated/src/where/mine.c"]
    for name in names:
        put(name)
    assert configure.main(NARROW) == 0
    put("generated/src/where/where.c")
    assert configure.main(["--no-cuda", "--ops", "masked_fill", "--dtypes", "f32"]) == 0
    assert {Path(name).read_text() for name in [*names, "generated/src/where/where.c"]} == {"mine\n"}
    assert not Path("generated/src/where/where.scalar.c").exists()


@pytest.mark.parametrize(
    "names", ["build", "generated", "build.ninja", "build build.ninja", "build/generation"]
)
def test_a_folder_that_was_partly_cleaned_is_still_its_own(names: str) -> None:
    assert configure.main(NARROW) == 0
    run("rm", "-r", *names.split())
    assert configure.main(NARROW) == 0
    assert all(Path(name).exists() for name in names.split())


def test_jobs_reach_ninja(monkeypatch: pytest.MonkeyPatch) -> None:
    commands: list[list[str]] = []
    monkeypatch.setattr(subprocess, "call", lambda command, **_: commands.append(command[1:]))
    assert main(["build", *NARROW, "-j", "3", "--target", "dist"]) == 0
    assert commands == [["-j3"], ["-j3", "dist"]]


def test_the_command_holds_the_folder_while_ninja_runs(monkeypatch: pytest.MonkeyPatch) -> None:
    """Its own Ninja can still run the generator."""

    def in_place_of_ninja(command: list[str], cwd: Path, env: dict[str, str]) -> None:
        run("flock", "--shared", "--nonblock", ".", "true", status=1)
        Path("build/generation").unlink()
        assert "1 ops" in run("timeout", "100", *command, "build.ninja", cwd=cwd, env=env)

    monkeypatch.setattr(subprocess, "call", in_place_of_ninja)
    assert main(["build", *NARROW]) == 0
    assert Path("build/generation").exists()


@pytest.fixture(scope="module")
def built(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Three builds ran in this folder at once."""
    folder = tmp_path_factory.mktemp("built")
    write_spec(folder, DIFFERENCE, "difference.yaml")
    (folder / "app.c").write_text(CALLER)
    words, environment = ["difference.yaml", "--no-cuda"], {"PYTHONPATH": str(ROOT), "CFLAGS": "-O0"}
    Build(folder).configure(*words, env=environment)
    commands = [["ninja"], ["ninja"], [*COMMAND, *words]]
    builds = [subprocess.Popen(command, cwd=folder, env=os.environ | environment) for command in commands]
    assert [build.wait() for build in builds] == [0, 0, 0]
    return folder


def test_builds_at_once_all_succeed(built: Path) -> None:
    build = Build(built)
    run(build.link("app.c", built / "app"), status=3)
    assert "warning" not in build.ninja()
    assert "no work to do" in build.ninja()


def test_a_new_header_never_meets_an_old_library(built: Path) -> None:
    build = Build(built)
    build.ninja()
    shutil.copy(built / "build.ninja", built / "stale.ninja")
    write_spec(built, SWAPPED, "difference.yaml")
    build.ninja("build.ninja")
    assert not list(built.glob("build/libindexsmith*"))

    # This stands for a Ninja that read its file before the change.
    assert "Run this one again" in build.ninja("-f", "stale.ninja", status=1)
    assert not list(built.glob("build/libindexsmith*"))

    build.ninja()
    run(build.link("app.c", built / "app"), status=3)
