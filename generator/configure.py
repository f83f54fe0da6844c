"""From options to a folder that is ready for `ninja`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from .archs import Arch, cpu_archs, cuda_archs
from .buildfile import SOURCE_LINK, Build
from .catalog import ROOT, read_catalog, select_ops
from .errors import SpecError, UserError
from .files import Output, digest, write_if_changed
from .op import Op
from .options import Options, read_options
from .sources import library_sources, op_sources
from .toolchain import find_compiler


def main(argv: Sequence[str]) -> int:
    try:
        configure(Path.cwd().resolve(), read_options(argv))
    except UserError as error:
        print(error, file=sys.stderr)
        return 1
    except OSError as error:
        print(f"error: {error.filename or 'cannot write the output'}: {error.strerror}", file=sys.stderr)
        return 1
    return 0


def configure(folder: Path, options: Options) -> None:
    compiler = find_compiler()
    catalog = read_catalog(options.specs)
    ops = select_ops(catalog, options.ops, options.dtypes)
    archs = [*cpu_archs(compiler.machine), *cuda_archs(options.sms)]
    makers = sorted(
        p
        for pattern in ("generator/**/*.py", "generator/*.yaml", "templates/**/*.j2")
        for p in ROOT.glob(pattern)
    )

    output = Output(folder)
    _generate(output, ops, archs, digest(*(path.read_bytes() for path in makers), repr(archs).encode()))
    build = Build(folder, options, compiler, ops, archs)
    inputs = [*makers, ROOT / "build.ninja.in", ROOT / "specs", *options.specs, *catalog.files]
    ninja_file = build.ninja_file(inputs, output.paths)

    output.commit()
    if folder != ROOT:
        _link_source(folder / SOURCE_LINK)
    write_if_changed(folder / "compile_commands.json", build.compile_commands())
    write_if_changed(folder / "build/flags.sh", build.shell_flags())
    write_if_changed(folder / "build.ninja", ninja_file)
    os.utime(folder / "build.ninja")  # Ninja takes it to be stale unless it is newer than all of the above.
    for notice in (*options.notices, *catalog.notices):
        print(f"note: {notice}")
    cells = sum(len(op.signatures) for op in ops) * len(archs)
    print(f"{len(ops)} ops in {cells} cells for {', '.join(arch.name for arch in archs)}")


def _generate(output: Output, ops: Sequence[Op], archs: Sequence[Arch], version: str) -> None:
    errors = []
    for op in ops:
        made_from = (
            version,
            op.spec.file_name,
            op.spec.lines,
            [signature.name for signature in op.signatures],
        )
        key = f"{op.name} {digest(repr(made_from).encode())}"
        try:
            if not output.reuse(key):
                output.groups[key] = op_sources(op, archs)
        except SpecError as error:
            errors.append(str(error))
    if errors:
        raise UserError("\n".join(errors))
    output.groups["library"] = library_sources(ops, archs)


def _link_source(link: Path) -> None:
    if not link.is_symlink() or link.readlink() != ROOT:
        link.unlink(missing_ok=True)
        link.symlink_to(ROOT)
