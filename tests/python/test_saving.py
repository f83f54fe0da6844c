"""However an editor or an author leaves a spec, it means the same."""

import re

import pytest

from builds import SCALED_LOOKUP
from generator.cli import main
from generator.codegen.archs import cpu_archs
from generator.errors import STRICT
from generator.project.catalog import read_catalog
from generator.project.lowered import try_lowering
from generator.project.sources import op_sources

PLAIN = SCALED_LOOKUP.replace("f32 = 1", "f32 = 0.001").replace("Look rows up", "Größe, naïve café")
PLAIN += "  - {weight: [[-inf, 1000]], indices: [0], out: [[-inf, 1]]}\n"


def sources(folder, data, name="spec.yaml"):
    folder.mkdir(parents=True)
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    lowered = try_lowering(read_catalog([folder]).ops["scaled_lookup"], STRICT)
    return {path: text.replace(name, "") for path, text in op_sources(lowered, cpu_archs("any")).items()}


def swap(*pairs):
    text = PLAIN
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


WAYS = {
    "BOM": "\ufeff" + PLAIN,
    "CRLF": swap("\n", "\r\n"),
    "CR": swap("\n", "\r"),
    "UTF-16": PLAIN.encode("utf-16"),
    "document marks": f"%YAML 1.1\n---\n{PLAIN}...\n",
    "a mark at each end": f"---\n{PLAIN}---\n",
    "comments": "# Résumé: {{ x }}\n" + swap("\n", "  # $HOME */\n"),
    "blanks": swap("\n", "  \n\n").rstrip(),
    "indented": re.sub("(?m)^", "    ", PLAIN),
    "exponent": swap("0.001", "1e-3", "1000", "1E3"),
    "YAML's infinity": swap("-inf", "-.inf"),
    "Infinity": swap("-inf", "-Infinity"),
    "upper case": swap("bf16", "BF16", "f32", "F32", "i64", "I64", "zero", "ZERO"),
    "aliases": swap("bf16", "bfloat16", "f32", "float32", "i64", "int64", "i32", "int32_t"),
    "quotes": swap("T[V, D]", '"T[V,D]"', "op: scaled_lookup", "'op': 'scaled_lookup'"),
    "pasted": swap("N...", "N\u2026", "alpha * ", "alpha\u00a0* ", "op: ", "op:\u00a0", "-inf", "\u2212inf"),
    "block formula": swap("formula: ", "formula: |\n  # The only line.\n  "),
    "folded formula": swap("formula: ", "formula: >\n  ", " * ", "\n  * "),
    "listed formula": swap("formula: ", "formula:\n  - "),
    "merged example": swap("- {weight: [[-inf, 1000]],", "- {<<: {weight: [[-inf, 1000]], indices: [9]},"),
    "format": "format: 1\n" + PLAIN,
}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return sources(tmp_path_factory.mktemp("plain") / "specs", PLAIN)


@pytest.mark.parametrize("way", WAYS)
def test_it_gives_the_same_sources(plain, tmp_path, way):
    assert sources(tmp_path / "specs", WAYS[way]) == plain


@pytest.mark.parametrize("name", ["spec.yml", "SPEC.YAML", "my spéc (2).yaml"])
def test_any_name_and_folder_will_do(plain, tmp_path, name):
    assert sources(tmp_path / "My Documents/$specs", PLAIN, name) == plain


def test_accents_reach_the_header(plain):
    assert "Größe, naïve café" in plain["generated/include/indexsmith/ops/scaled_lookup.h"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (PLAIN.encode("cp1252"), ":2:1: error: this line is not UTF-8"),
        (f"```yaml\n{PLAIN}```\n".encode(), "Remove Markdown's fences"),
        (swap("0.001", "0,001").encode(), "'0,001' is not a number"),
        (swap("f32", "float").encode(), "write f32 or f64"),
        (swap("  weight:", "\tweight:").encode(), "Indent with spaces"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, capsys, data, words):
    (tmp_path / "spec.yaml").write_bytes(data)
    assert main(["check", str(tmp_path)]) == 1
    assert words in capsys.readouterr().err
