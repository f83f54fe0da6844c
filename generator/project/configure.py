"""From options to a folder that is ready for `ninja`."""

import os
from collections.abc import Sequence
from functools import partial

from ..codegen.archs import Arch, built_together, cuda_archs
from ..errors import Report, SpecError, run_for_user
from ..ir.op import Op
from ..ir.packed import packed_dtypes_of
from ..ir.printer import print_spec
from ..source_tree import ROOT
from .buildfile import GENERATION, Build
from .catalog import read_catalog, select_ops
from .dtype_files import FOLDER
from .files import LIBRARY_GROUP, RECORD, Output, digest
from .lock import locked
from .lowered import check_dtype, try_lowering
from .options import Options, read_options
from .ownership import refuse_foreign_files
from .package import package_files
from .sources import library_sources, op_sources
from .workers import map_on_all_cores


def main(argv: Sequence[str]) -> int:
    def work() -> None:
        options = read_options(argv)
        with locked(options.folder):
            configure(options)

    return run_for_user(work)


def configure(options: Options) -> None:
    """The caller holds the folder's lock."""
    folder, report = options.folder, Report()
    sources = (*options.specs, *options.sources)
    catalog = read_catalog(sources, report)
    if report.errors:  # Find the rest of them too.
        for name in catalog.ops_of(sources):
            try_lowering(catalog.ops[name], report)
        report.raise_any()
    for name in catalog.dtypes_of(sources):
        check_dtype(catalog.dtypes[name], report)
    report.raise_any()
    names = None if options.has_all_ops else [*(options.ops or ()), *catalog.ops_of(options.sources)]
    names = names and [n for n in names if n in (options.ops or ()) or n not in catalog.family.derived_from]
    ops = select_ops(catalog, names, options.dtypes, options.derivatives)
    archs = [*built_together(options.cpus), *cuda_archs(options.sms)]
    makers = sorted(
        p
        for pattern in ("generator/**/*.py", "generator/*.yaml", "templates/**/*.j2")
        for p in ROOT.glob(pattern)
    )

    output = Output(folder)
    _generate(output, ops, archs, digest(*(path.read_bytes() for path in makers), repr(archs).encode()))
    output.groups[LIBRARY_GROUP] = library_sources(ops, archs, list(catalog.dtypes.values()))
    build = Build(options, ops, archs)
    inputs = [
        *makers,
        ROOT / "build.ninja.in",
        *(
            path
            for folder in (ROOT / "specs", *sources)
            for path in (folder, folder / FOLDER)
            if path.exists()
        ),
        *ROOT.glob("include/**/*.h"),
        *catalog.files,
    ]
    generation = output.generation()
    others = {
        GENERATION: f"{generation}\n",
        "compile_commands.json": build.compile_commands(),
        "build/flags.sh": build.shell_flags(),
        **package_files(build),
        "build.ninja": build.ninja_file(inputs, output.paths, generation),
    }
    refuse_foreign_files(folder, [*output.paths, RECORD, *others, *build.products()], output.recorded)
    output.commit(others, build.library_files)
    build.link_source()
    os.utime(folder / "build.ninja")  # Ninja takes it to be stale unless it is newer than all of the above.
    for notice in (*options.notices, *catalog.notices):
        print(f"note: {notice}")
    cells = sum(len(op.signatures) for op in ops) * len(archs)
    print(f"{len(ops)} ops in {cells} cells for {', '.join(arch.name for arch in archs)}")


def _generate(output: Output, ops: Sequence[Op], archs: Sequence[Arch], version: str) -> None:
    def key_of(op: Op) -> str:
        names = [signature.name for signature in op.signatures]
        packed = [(dtype, [example.data for example in dtype.examples]) for dtype in packed_dtypes_of(op)]
        parts = version, op.file_name, print_spec(op), op.pairs, op.specs, names, packed
        return f"{op.name} {digest(repr(parts).encode())}"

    keys = list(map(key_of, ops))
    stale = {key: op for key, op in zip(keys, ops, strict=True) if not output.reuse(key)}
    report = Report()
    for name, (files, errors) in zip(
        stale, map_on_all_cores(partial(_sources, archs), list(stale.values())), strict=True
    ):
        output.groups[name] = files
        report.errors += errors
    report.raise_any()
    output.groups = {key: output.groups[key] for key in keys}


def _sources(archs: Sequence[Arch], op: Op) -> tuple[dict[str, str], list[SpecError]]:
    report = Report()
    lowered = try_lowering(op, report)
    return op_sources(lowered, archs) if lowered else {}, report.errors
