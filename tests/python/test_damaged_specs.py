"""A spec that is damaged at random gives a clean error, or code that compiles.

IXS_DAMAGED_SPECS=n tries more of them, and IXS_TEST_SEED=text others.
"""

import os
import random
import re

from builds import ROOT, WARNINGS, run
from generator.codegen.archs import cpu_archs
from generator.derivatives.family import Family
from generator.errors import STRICT, Report, UserError
from generator.frontend.checks import check_spec
from generator.frontend.spec import read_spec
from generator.project.catalog import read_catalog
from generator.project.files import write_together
from generator.project.lowered import try_lowering
from generator.project.sources import MANIFEST_HEADER, library_sources, op_sources

COUNT = int(os.environ.get("IXS_DAMAGED_SPECS", "1500"))
SPECS = [path.read_text() for path in sorted([*ROOT.glob("specs/*.yaml"), *ROOT.glob("tests/specs/*.yaml")])]
SHIPPED = read_catalog([]).ops
WORDS = """
    0 1 -1 1e400 9999999999999999999999 nan inf true keep n d N S D... v row frame values lanes first count
    launch f64 bool u64 i8 T I sum max last argmax exp valid segment_of optional sorted inout broadcast
    accumulable if not and [ ] ( ) { } , : = += == < - * / ... ' " # & | > % @ \\ */ {{ $ é
""".split()  # noqa: SIM905
TOKEN = re.compile(r"\w+|\s+|.")


def damage(text, rng):
    tokens, lines = TOKEN.findall(text), text.splitlines(keepends=True)
    at, line = rng.randrange(len(tokens)), rng.randrange(len(lines))
    names = [n for n, token in enumerate(tokens) if token[0].isalnum()]
    match rng.randrange(9):
        case 0:
            del tokens[at]
        case 1:
            tokens.insert(at, rng.choice([*WORDS, "\n", " ", "\t", "\0"]))
        case 2 | 3:
            tokens[rng.choice(names)] = rng.choice(WORDS)
        case 4:
            tokens[rng.choice(names)] = tokens[rng.choice(names)]
        case 5:  # Everywhere, so that it may well stay sound.
            old, new = tokens[rng.choice(names)], rng.choice(WORDS)
            tokens = [new if token == old else token for token in tokens]
        case 6:
            tokens = tokens[:at]
        case 7:
            tokens = lines[:line] + lines[line + 1 :]
        case _:
            tokens = [*lines[:line], rng.choice(rng.choice(SPECS).splitlines(keepends=True)), *lines[line:]]
    return "".join(tokens) or "\n"


def derived(spec):
    family = Family()
    family.ops |= SHIPPED
    family.add({spec.name: spec}, STRICT)
    return family.ops[spec.name]


def generate(path):
    report = Report()
    with report.part():
        spec = read_spec(path, report)
        op = check_spec(spec, report) if spec.formula else None if spec.damaged else derived(spec)
        lowered = op and try_lowering(op, report)
    report.raise_any()
    return op_sources(lowered, cpu_archs("any")) | {MANIFEST_HEADER: library_sources([], [])[MANIFEST_HEADER]}


def essence(text):
    """Without the parts that reach the code only as strings and numbers."""
    return re.sub(r"(?ms)^doc:.*?(?=^\w)|^examples:.*|\s", "", text)


def test_damaged_specs(tmp_path, record_property):
    rng, path = random.Random(os.environ.get("IXS_TEST_SEED", "damage")), tmp_path / "spec.yaml"
    refused, compiled, seen = 0, 0, set(map(essence, SPECS))
    for _ in range(COUNT):
        text = rng.choice(SPECS)
        for _ in range(rng.choice([1, 1, 2, 3])):
            text = damage(text, rng) if re.search(r"[^\W_]", text) else text
        path.write_text(text)
        if essence(text) in seen and rng.random() < 0.95:
            continue
        try:
            files = generate(path)
        except UserError as error:
            assert re.match(rf"{re.escape(str(path))}:\d+:\d+: error: \S", str(error)), text
            refused += 1
            continue
        except Exception as error:
            raise AssertionError(text) from error
        write_together({tmp_path / name: source for name, source in files.items()})
        folders = [
            ROOT / "include",
            ROOT / "runtime",
            ROOT / "tests",
            tmp_path / "generated/include",
            tmp_path / "generated/src",
        ]
        quiet = [
            "-Wno-unused",
            "-Wno-unused-parameter",
            "-Wno-type-limits",
            "-Wno-tautological-compare",
            "-Wno-bool-compare",
        ]
        flags = ["-std=c11", "-DIXSI_WITHOUT_OPS", *WARNINGS, *quiet, *(f"-I{folder}" for folder in folders)]
        run("gcc", "-fsyntax-only", *flags, *(tmp_path / name for name in files if name.endswith(".c")))
        compiled += 1
    record_property("count_line", f"damaged specs: {refused} refused, {compiled} compiled")
    assert refused > COUNT / 3 and compiled > COUNT / 100
