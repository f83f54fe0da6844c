"""The process that builds what `on_demand.py` asks for. Its caller holds the cache's lock."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..codegen.archs import Arch, cuda_archs
from ..errors import Report, SpecError, UserError, run_for_user
from ..ir.arguments import Scalar
from ..ir.op import Op
from .buildfile import GENERATION, Build
from .catalog import Catalog, read_catalog
from .files import digest, write_together
from .lowered import check_dtype, try_lowering
from .on_demand import Cell, SpecFile
from .options import Options, read_options
from .sources import library_sources, op_sources
from .toolchain import find_cuda, find_ninja

_LIBRARY = "build/libindexsmith.so"
_NINJA_FILE = "one.ninja"  # Under another name than build.ninja, Ninja does not try to generate it again.


class _Build(Build):
    soname = "libindexsmith-on-demand.so"  # A program that links the whole library must not be given this.


def main() -> None:
    job, *args = pickle.load(sys.stdin.buffer)
    sys.exit(run_for_user(lambda: _JOBS[job](*args)))


def write_index(target: Path) -> None:
    ops = read_catalog([]).ops
    index = {
        name: {
            "has_inout": bool(op.inouts),
            "files": list(
                dict.fromkeys(each.file_name for each in _with_gradients(ops[op.gradient_of or name], ops))
            ),
        }
        for name, op in ops.items()
    }
    target.write_text(json.dumps(index), encoding="utf-8")


def write_library(
    target: Path, folder: Path, specs: Sequence[Any], derivative: str, cell: Sequence[Any] | None
) -> None:
    """Without a cell, it is a description."""
    for stale in ("specs", "generated/include/indexsmith/ops"):
        shutil.rmtree(folder / stale, ignore_errors=True)
    originals = dict(_copy_specs(folder / "specs", [SpecFile(*spec) for spec in specs]))
    try:
        catalog, ops = _derive(list(originals), derivative) if derivative else _read_ops(list(originals))
        wanted = Cell(*cell) if cell else None
        options, arch = _choose_arch(folder, wanted)
        _build(_Build(options, [_narrowed(ops, wanted)] if wanted else ops, [arch]), catalog)
    except UserError as error:
        text = str(error)
        for copy, original in originals.items():
            text = text.replace(str(copy), original).replace(
                str(copy.parent), os.path.dirname(original) or "."
            )
        raise UserError(text) from None
    (folder / _LIBRARY).replace(target)


def _copy_specs(folder: Path, specs: Sequence[SpecFile]) -> Iterator[tuple[Path, str]]:
    for number, spec in enumerate(specs):
        copy = folder / str(number) / Path(spec.path).name
        for name, data in (*spec.dtypes, (copy.name, spec.data)):
            (copy.parent / name).parent.mkdir(parents=True, exist_ok=True)
            (copy.parent / name).write_bytes(data)
        yield copy, spec.path


def _with_gradients(op: Op, ops: Mapping[str, Op]) -> list[Op]:
    family = [op]
    for member in family:
        family += [other for other in ops.values() if other.gradient_of == member.name and other is not op]
    return family


def _read_ops(paths: Sequence[Path]) -> tuple[Catalog, list[Op]]:
    """The first file's op comes first. The other files hold its gradient ops, or dtypes."""
    report = Report()
    catalog = read_catalog(paths, report, has_shipped_ops=False)
    for name in catalog.dtypes_of(paths):
        check_dtype(catalog.dtypes[name], report)
    report.raise_any()
    if not (names := catalog.ops_of(paths[:1])):
        raise UserError(f"error: {paths[0]} defines no op")
    names.sort(key=lambda name: name in catalog.family.derived_from)
    family = _with_gradients(catalog.ops[names[0]], catalog.ops)
    for op in catalog.ops.values():
        if not any(op is member for member in family):
            cause = f"'{op.name}' is not a gradient op of '{names[0]}'"
            raise SpecError(
                op.location("op"), cause, f"Give it 'gradient_of: {names[0]}', or compile it apart."
            )
    for op in family[1:]:
        _check_defaults(op, catalog.ops[str(op.gradient_of)])
    return catalog, family


def _derive(paths: Sequence[Path], name: str) -> tuple[Catalog, list[Op]]:
    catalog = read_catalog(paths, has_shipped_ops=False, has_examples=False)
    if not (op := catalog.family.find(name)):
        raise UserError(f"error: there is no derivative '{name}'")
    return catalog, [op]


def _check_defaults(op: Op, forward: Op) -> None:
    """A scalar that a call leaves out is left out of its gradient op's call too."""
    for name, own in op.args.items():
        other = forward.args.get(name)
        if isinstance(own, Scalar) and isinstance(other, Scalar) and own.default_text != other.default_text:
            raise SpecError(
                own.location, f"'{name}' has another default in {forward.name}", f"Write '{name}: {other}'."
            )


def _narrowed(ops: Sequence[Op], cell: Cell) -> Op:
    op = next(op for op in ops if op.name == cell.op)
    chosen = (s for s in op.signatures if tuple(dtype.name for dtype in s.variables) == cell.types)
    return replace(op, signatures=tuple(chosen))


def _choose_arch(folder: Path, cell: Cell | None) -> tuple[Options, Arch]:
    words = [f"--build-dir={folder}", "--cpu=native"]
    if cell and cell.sm and (cuda := find_cuda()):
        sm = cuda.arch_for(cell.sm)
        return read_options([*words, f"--arch=sm_{sm}"]), cuda_archs([sm])[0]
    options = read_options([*words, "--no-cuda"])
    return options, options.cpus[0] if cell else replace(options.cpus[0], name="none", has_kernels=False)


def _build(build: Build, catalog: Catalog) -> None:
    folder, report = build.folder, Report()
    lowered = [try_lowering(op, report) for op in build.ops]
    report.raise_any()
    files = library_sources(build.ops, build.archs, list(catalog.dtypes.values()))
    for each in filter(None, lowered):
        files |= op_sources(each, build.archs, has_tests=False)
    generation = digest(*(text.encode() for text in files.values()))
    files |= {GENERATION: f"{generation}\n", _NINJA_FILE: build.ninja_file([], [], generation)}
    write_together({folder / name: text for name, text in files.items()})
    build.link_source()
    command = [find_ninja(), "-f", _NINJA_FILE, _LIBRARY]
    # Ninja and its commands inherit the cache's lock. Its own lock is then the folder's.
    environment = os.environ | {"INDEXSMITH_LOCK": ".", "NINJA_STATUS": "[progress] "}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, errors="replace", close_fds=False
    )
    for op in build.ops:
        for sources in ("generated/src", "build/objects/generated/src"):
            shutil.rmtree(folder / sources / op.name, ignore_errors=True)
    if done.returncode:
        lines = [
            line for line in (done.stdout + done.stderr).splitlines() if not line.startswith("[progress]")
        ]
        raise UserError("\n".join([f"error: the build in {folder} failed:", *lines]))


_JOBS: dict[str, Any] = {job.__name__: job for job in (write_index, write_library)}
