"""Lists the public interface of a build, one fact a line.

For a new release: PYTHONPATH=.:python python tests/python/interface.py build/test > interface.txt
"""

import argparse
import inspect
import re
import sys
import tempfile
from pathlib import Path

import indexsmith
from builds import ROOT, Build, run
from generator.cli import _parser
from generator.project.buildfile import Build as Generated
from generator.project.catalog import read_catalog


def c_facts(build):
    header = "".join(path.read_text() for path in sorted(ROOT.glob("include/**/*.h")))
    header = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)
    header = re.sub(
        r"__extension__ struct \{.*?;|^#(?:if|endif)[^\n]*", "", header, flags=re.DOTALL | re.MULTILINE
    )
    yield from (
        f"function {' '.join(text.split())}"
        for text in re.findall(r"^IXS_API ([^;{]*)", header, re.MULTILINE)
    )
    yield from (f"macro {name}" for name in re.findall(r"#define (IXS_(?!API)\w+)", header))
    numbers = {f"constant {name}": name for name in re.findall(r"\b(IXS_\w+) = ", header)}
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", header, re.DOTALL):
        for field in (" ".join(text.split()) for text in body.split(";")[:-1]):
            own = re.search(r"\(\*(\w+)|(\w+)(?:\[\w+\])?$", field)
            numbers[f"field {name}: {field}, at"] = f"offsetof({name}, {own[1] or own[2]})"
        if name not in (
            "ixs_op",
            "ixs_arg",
            "ixs_size",
            "ixs_cell",
            "ixs_variant",
            "ixs_sku",
            "ixs_precision",
        ):  # The library owns those.
            numbers[f"under {Generated.soname}: {name} has the size"] = f"sizeof({name})"
    with tempfile.TemporaryDirectory() as folder:
        prints = "".join(f'printf("{text} %d\\n", (int){value});\n' for text, value in numbers.items())
        Path(folder, "facts.c").write_text(
            f"#include <indexsmith.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n"
        )
        yield from run(build.link(f"{folder}/facts.c", f"{folder}/facts")).splitlines()


def op_facts(build):
    built = indexsmith.Library(build.shared_library).ops
    for name, op in read_catalog([]).ops.items():
        yield f"op {name}: ({', '.join(built[name]._signature.required)})"
        yield from (
            f"op {name}: {p.name}: {p.declaration}, at {p.offset}" for p in built[name].parameters.values()
        )
        yield f"under {Generated.soname}: ixs_{name}_args has the size {built[name]._struct.args_size}"
        for number, variable in enumerate(built[name].type_variables):
            dtypes = " ".join(dtype.name for dtype in op.types[variable])
            yield f"op {name}: type {number} takes each of {dtypes}"


def tool_facts(build):
    commands = next(action for action in _parser()._actions if isinstance(action, argparse._SubParsersAction))
    for name, parser in commands.choices.items():
        flags = " ".join(flag for action in parser._actions for flag in action.option_strings)
        yield f"command {name} takes each of {flags}"
    targets = re.findall(
        r"^(\w+|build/libindexsmith\.\w+): ", build.ninja("-t", "targets", "all"), re.MULTILINE
    )
    yield from (f"target {target}" for target in targets)
    yield from (f"package file {path.name}" for path in sorted(build.folder.glob("build/package/*")))


def python_facts(package):
    for name in package.__all__:
        value = getattr(package, name)
        for member in [value, *(vars(value).values() if inspect.isclass(value) else ())]:
            function = getattr(member, "__func__", member)
            if name in ("Op", "Args", "Plan") and getattr(function, "__name__", "") == "__init__":
                continue  # Only the package makes these.
            if inspect.isfunction(function) and not re.match("_(?!_init__|_call__)", function.__name__):
                title = name if member is value else f"{name}.{function.__name__}"
                for number, parameter in enumerate(inspect.signature(function).parameters.values()):
                    place = "" if parameter.kind == parameter.KEYWORD_ONLY else f" at {number}"
                    yield f"python {package.__name__}.{title}: {parameter.name}{place}" * (
                        parameter.name != "self"
                    )
        yield f"python {package.__name__}.{name}"


def list_interface(build):
    import indexsmith.torch

    facts = [
        *c_facts(build),
        *op_facts(build),
        *tool_facts(build),
        *python_facts(indexsmith),
        *python_facts(indexsmith.torch),
    ]
    return [fact for fact in facts if fact]


if __name__ == "__main__":
    print("\n".join(list_interface(Build(Path(sys.argv[1]).resolve()))))
