"""Asks for the small libraries that Python builds on demand. `one_library.py` builds those that are missing.

A description is a library with the whole registry of some specs, and no kernels. It tells Python what their
ops take. A cell's library has the kernels of one op, for one choice of types on one device.
"""

import json
import os
import pickle
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UserError
from ..source_tree import ROOT
from .cache import Run, cache_folder, cached, key_of
from .files import digest
from .toolchain import find_compiler, find_cuda

_SOURCES = (
    *("build.ninja.in", "generator/**/*.py", "generator/*.yaml", "include/**/*.h"),
    *("runtime/**/*.*", "specs/**/*.yaml", "templates/**/*.j2"),
)


class SpecFile(NamedTuple):
    """A spec as it was when it was read, so that later edits do not reach the cells yet to be built."""

    path: str  # For messages.
    data: bytes
    dtypes: tuple[tuple[str, bytes], ...] = ()  # The files beside it that may define one, by relative path.


class Cell(NamedTuple):
    op: str
    types: tuple[str, ...]
    sm: int  # 0 for this CPU.


def read_spec_file(path: Path) -> SpecFile:
    beside = (p for pattern in ("*", "dtypes/*") for p in sorted(path.parent.glob(pattern)) if p != path)
    readable = (
        p for p in beside if p.suffix.lower() in (".yaml", ".yml") and p.is_file() and os.access(p, os.R_OK)
    )
    files = ((str(p.relative_to(path.parent)), _read_up_to_limit(p)) for p in readable)
    return SpecFile(str(path), _read_up_to_limit(path), tuple(f for f in files if _may_be_dtype(f[1])))


def _read_up_to_limit(path: Path) -> bytes:
    """A file that is cut short here is past the generator's limit, and is refused there."""
    with path.open("rb") as file:
        return file.read(2 << 20)


def _may_be_dtype(data: bytes) -> bool:
    return b"fields" in data.replace(b"\0", b"")  # UTF-16 has zeros between the letters.


@cache
def shipped_ops() -> Mapping[str, Any]:
    """For each op, whether it `has_inout`, and the `files` of its forward op and all gradient ops of that."""
    return dict(json.loads(_ask(f"shipped-{_sources_key()}.json", "", "write_index").read_bytes()))


def shipped_specs(files: Iterable[str]) -> tuple[SpecFile, ...]:
    return tuple(SpecFile(name, (ROOT / "specs" / name).read_bytes()) for name in files)


def key_of_specs(specs: tuple[SpecFile, ...]) -> str:
    return key_of([(spec.data, spec.dtypes) for spec in specs])


def description_of(specs: tuple[SpecFile, ...], derivative: str = "") -> Path:
    """With the name of a derivative, it has that op alone, and the specs are those of a registry."""
    tools = _tools_key(0)
    name = f"description-{key_of(tools, key_of_specs(specs), derivative)}.so"
    notice = "" if _work_folder(tools).exists() else "building the runtime, which is done once"
    return _ask(name, notice, "write_library", _work_folder(tools), list(map(tuple, specs)), derivative, None)


def library_of(specs: tuple[SpecFile, ...], derivative: str, cell: Cell) -> Path:
    tools, device = _tools_key(cell.sm), f"sm{cell.sm}" if cell.sm else "cpu"
    title = "_".join((cell.op, *cell.types, device))
    name = f"{title[:200]}-{key_of(tools, key_of_specs(specs), cell)}.so"
    return _ask(
        name,
        f"building {title}",
        "write_library",
        _work_folder(tools),
        list(map(tuple, specs)),
        derivative,
        tuple(cell),
    )


def _work_folder(tools: str) -> Path:
    """It keeps the runtime's objects. Ninja goes by file times, so each copy of the sources has one."""
    return cache_folder() / f"work-{key_of(tools, ROOT)}"


@cache
def _sources_key() -> str:
    return key_of(digest(*(path.read_bytes() for pattern in _SOURCES for path in sorted(ROOT.glob(pattern)))))


@cache
def _tools_key(sm: int) -> str:
    """The compiler's macros tell its version and this CPU's features, for machines that share a home."""
    compiler, cuda = find_compiler(), find_cuda() if sm else None
    if sm and not cuda:
        raise UserError("error: building for a GPU needs nvcc. Put it on PATH, or set NVCC.")
    return key_of(_sources_key(), compiler, sorted(compiler.native_macros() or ()), cuda, sm)


def _ask(name: str, notice: str, job: str, *args: Any) -> Path:
    """The generator has a process of its own, away from the caller's threads, signals and tracers."""

    def make(draft: Path, run: Run) -> None:
        script = (
            "import sys; sys.path[0] = sys.argv[1]; from generator.project.one_library import main; main()"
        )
        run([sys.executable, "-c", script, str(ROOT)], pickle.dumps((job, draft, *args)))

    return cached(name, notice, make)
