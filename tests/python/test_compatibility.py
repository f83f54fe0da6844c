"""What was written against a release keeps working. Files under tests/released are never changed."""

import sys

import pytest

from builds import ROOT, Build, run, without_criterion
from generator.cli import main
from generator.project.buildfile import Build as Generated
from interface import list_interface

RELEASES = sorted((ROOT / "tests/released").iterdir())
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def single_facts(lines):
    for line in lines:
        subject, _, choices = line.partition(" takes each of ")
        yield from [f"{subject} takes {choice}" for choice in choices.split()] or [line]


def test_the_interface_has_lost_nothing(whole, release):
    pytest.importorskip("torch")
    released = set(single_facts((release / "interface.txt").read_text().splitlines()))
    # A struct may grow at its end, but then the shared library must change its name.
    binding = {fact for fact in released if not fact.startswith("under ") or f" {Generated.soname}: " in fact}
    assert len(binding) > 1000
    assert sorted(binding - set(single_facts(list_interface(whole)))) == []


def test_its_programs_print_the_same(whole, release, tmp_path):
    printed = run(whole.link(release / "program.c", tmp_path / "program", "-std=c99"))
    found = {"INDEXSMITH_LIBRARY": str(whole.shared_library), "PYTHONPATH": str(ROOT / "python")}
    printed += run(sys.executable, release / "program.py", env=found)
    assert printed == (release / "output.txt").read_text()


def test_its_specs_open_and_mean_the_same(release, tmp_path):
    """Their examples were worked out by the rules of that release."""
    assert main(["check", str(release / "specs")]) == 0
    build, flags = Build(tmp_path), {"CFLAGS": without_criterion(tmp_path / "stand-in")}
    names = ",".join(
        path.name.rpartition("-v")[0].replace("-", "_") for path in (release / "specs").iterdir()
    )
    build.configure(
        "--no-cuda", "--specs", release / "specs", "--ops", names, "--dtypes", "f32,f64,i64", env=flags
    )
    build.ninja("build/run-cells")
    assert run(tmp_path / "build/run-cells", "*_scalar").startswith("3 passed, 0 failed")
