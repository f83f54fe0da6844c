"""The files by which other builds find an installed library, or compile its sources without Python."""

from ..codegen.render import render
from ..source_tree import ROOT
from .buildfile import PACKAGE, Build


def package_files(build: Build) -> dict[str, str]:
    units = build.library_units()
    sources = [
        {"path": build.relative(unit.source), "is_cuda": unit.rule == "nvcc", "flags": unit.flags}
        for unit in units
    ]
    return {
        f"{PACKAGE}/{template.stem}": render(f"package/{template.name}", build=build, sources=sources)
        for template in sorted(ROOT.glob("templates/package/[!_]*.j2"))
    }
