"""From options to a folder that is ready for `ninja`."""

import os
from collections.abc import Sequence
from pathlib import Path

from .archs import Arch, cpu_archs, cuda_archs
from .buildfile import SOURCE_LINK, Build
from .catalog import ROOT, read_catalog, select_ops
from .errors import Report, run_for_user
from .files import Output, digest
from .lowered import try_lowering
from .op import Op
from .options import Options, read_options
from .package import package_files
from .sources import library_sources, op_sources
from .toolchain import find_compiler


def main(argv: Sequence[str]) -> int:
    return run_for_user(lambda: configure(Path.cwd().resolve(), read_options(argv)))


def configure(folder: Path, options: Options) -> None:
    compiler = find_compiler()
    report = Report()
    sources = (*options.specs, *options.sources)
    catalog = read_catalog(sources, report)
    if report.errors:  # Find the rest of them too.
        for name in catalog.ops_of(sources):
            try_lowering(catalog.ops[name], report)
        report.raise_any()
    names = None if options.has_all_ops else [*(options.ops or ()), *catalog.ops_of(options.sources)]
    ops = select_ops(catalog, names, options.dtypes)
    archs = [*cpu_archs(compiler.machine), *cuda_archs(options.sms)]
    makers = sorted(
        p
        for pattern in ("generator/**/*.py", "generator/*.yaml", "templates/**/*.j2")
        for p in ROOT.glob(pattern)
    )

    output = Output(folder)
    _generate(output, ops, archs, digest(*(path.read_bytes() for path in makers), repr(archs).encode()))
    build = Build(folder, options, compiler, ops, archs)
    inputs = [
        *makers,
        ROOT / "build.ninja.in",
        ROOT / "specs",
        *ROOT.glob("include/**/*.h"),
        *sources,
        *catalog.files,
    ]
    ninja_file = build.ninja_file(inputs, output.paths)

    own_files = {"compile_commands.json": build.compile_commands(), "build/flags.sh": build.shell_flags()}
    output.commit(own_files | package_files(build) | {"build.ninja": ninja_file})
    if folder != ROOT:
        _link_source(folder / SOURCE_LINK)
    os.utime(folder / "build.ninja")  # Ninja takes it to be stale unless it is newer than all of the above.
    for notice in (*options.notices, *catalog.notices):
        print(f"note: {notice}")
    cells = sum(len(op.signatures) for op in ops) * len(archs)
    print(f"{len(ops)} ops in {cells} cells for {', '.join(arch.name for arch in archs)}")


def _generate(output: Output, ops: Sequence[Op], archs: Sequence[Arch], version: str) -> None:
    report = Report()
    for op in ops:
        made_from = (
            version,
            op.spec.file_name,
            op.spec.lines,
            op.spec.gradient_of,  # It is dropped where a user's spec replaces the forward op.
            [signature.name for signature in op.signatures],
        )
        key = f"{op.name} {digest(repr(made_from).encode())}"
        if not output.reuse(key) and (lowered := try_lowering(op, report)):
            output.groups[key] = op_sources(lowered, archs)
    report.raise_any()
    output.groups["library"] = library_sources(ops, archs)


def _link_source(link: Path) -> None:
    if not link.is_symlink() or link.readlink() != ROOT:
        link.unlink(missing_ok=True)
        link.symlink_to(ROOT)
