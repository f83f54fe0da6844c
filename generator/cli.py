"""The `indexsmith` command."""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from .errors import NOWHERE, Report, SpecError, UserError, choose_from, run_for_user
from .frontend.names import check_name
from .ir.packed import PackedDType
from .project.cache import clear_cache, describe_cache
from .project.catalog import read_catalog
from .project.lock import locked
from .project.lowered import LoweredOp, check_dtype, try_lowering
from .project.options import add_options, options_from
from .project.toolchain import find_ninja
from .source_tree import ROOT, read_version

# Commands import the rest themselves: Jinja alone would double the time of `check`.


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["bench"]:  # It has a parser of its own.
        return run_for_user(lambda: _bench(words[1:]))
    given = _parser().parse_args(words)
    return run_for_user(lambda: given.run(given))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="indexsmith", description="Turns YAML specs into a C library.")
    parser.add_argument("--version", action="version", version=f"indexsmith {read_version()}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    new = command("new", "write a spec to start from")
    new.add_argument("name", metavar="NAME", help="the op's name, like scaled_lookup")
    new.set_defaults(run=_new)

    check = command("check", "find the errors in specs and dtypes, and run their examples; needs no compiler")
    check.add_argument("specs", nargs="+", type=Path, metavar="SPEC", help="a file, or a folder of them")
    check.set_defaults(run=_check)

    explain = command("explain", "show an op's schedule, loads, cells and C prototype")
    explain.add_argument(
        "specs", nargs="+", metavar="SPEC", help="a file, a folder, or a shipped op or dtype"
    )
    explain.set_defaults(run=_explain)

    build = command("build", "generate and compile the library")
    targets = ["test", "install", "dist", "ptx"]
    build.add_argument("--target", action="append", default=[], choices=targets, help="then this; repeatable")
    build.add_argument(
        "-j", "--jobs", type=_job_count, metavar="N", help="run N commands at once; 0 is no limit"
    )
    add_options(build)
    build.set_defaults(run=_build)

    cache = command("cache", "list what Python has built on demand, and where")
    cache.add_argument("--clear", action="store_true", help="remove all of it")
    cache.set_defaults(run=_cache)

    command("bench", "time a built library; needs PyTorch")
    return parser


def _job_count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a count")
    return int(text)


def _new(given: argparse.Namespace) -> None:
    from .codegen.render import render

    name = given.name.replace("-", "_")
    try:
        check_name(name, NOWHERE)
    except SpecError as error:
        raise UserError(f"error: {error.cause}. {error.remedy}") from None
    path = Path(f"{name.replace('_', '-')}-v1.yaml")
    text = render("starter.yaml.j2", name=name, file=path)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    print(f"Wrote {path}. Edit it, then run: indexsmith check {path}")


def _lower(sources: Sequence[Path], shipped: Sequence[str] = ()) -> tuple[list[PackedDType], list[LoweredOp]]:
    report = Report()
    catalog = read_catalog(sources, report)
    found = {name: op for name in shipped if (op := catalog.family.find(name))}
    for name in (name for name in shipped if name not in found and name not in catalog.dtypes):
        report.raise_any()
        remedy = choose_from(name, [*catalog.ops, *catalog.dtypes])
        raise UserError(f"error: '{name}' is neither a file nor an op. {remedy}")
    names = (*catalog.dtypes_of(sources), *filter(catalog.dtypes.get, shipped))
    dtypes = [catalog.dtypes[name] for name in names]
    for dtype in dtypes:
        check_dtype(dtype, report)
    ops = {name: catalog.ops[name] for name in catalog.ops_of(sources)} | found
    lowered = [try_lowering(op, report) for op in ops.values()]
    report.raise_any()
    if not lowered and not dtypes:
        raise UserError(f"error: there is no .yaml or .yml file in {', '.join(map(str, sources))}")
    for notice in catalog.notices:
        print(f"note: {notice}")
    return dtypes, [op for op in lowered if op]


def _check(given: argparse.Namespace) -> None:
    dtypes, lowered = _lower(given.specs)
    checked = [(d.decoder, d.layout, len(d.examples)) for d in dtypes]
    checked += [(each.op, each.schedule.name, len(each.op.examples)) for each in lowered]
    for op, kind, count in checked:
        held = "1 example holds" if count == 1 else f"{count} examples hold" if count else "derived"
        print(f"{op.location('op').file}: ok: {op.name} ({kind}); {held}")


def _explain(given: argparse.Namespace) -> None:
    from .project.explain import explain, explain_dtype

    names = [word for word in given.specs if word.isidentifier() and not Path(word).exists()]
    dtypes, lowered = _lower([Path(word) for word in given.specs if word not in names], names)
    print("\n".join([*map(explain_dtype, dtypes), *map(explain, lowered)]), end="")


def _build(given: argparse.Namespace) -> int:
    from .project.configure import configure

    ninja = find_ninja()
    options = options_from(given)
    jobs = [] if given.jobs is None else [f"-j{given.jobs}"]
    with locked(options.folder) as environment:
        configure(options)
        sys.stdout.flush()
        for targets in ([], *([target] for target in given.target)):
            if status := subprocess.call([ninja, *jobs, *targets], cwd=options.folder, env=environment):
                return status
    return 0


def _cache(given: argparse.Namespace) -> None:
    if given.clear:
        clear_cache()
    print(describe_cache())


def _bench(words: Sequence[str]) -> int:
    # With -m, a bench.py in the current folder would be run instead.
    script = "import runpy, sys; sys.path[0] = sys.argv.pop(1); "
    script += "runpy.run_module('bench', run_name='__main__', alter_sys=True)"
    return subprocess.call([sys.executable, "-c", script, ROOT, *words])
