"""An op does not depend on its source: it prints as a spec that reads back equal."""

import random
from dataclasses import replace

import pytest

from builds import ROOT, write_spec
from generator.frontend.checks import check_spec
from generator.frontend.spec import read_spec
from generator.ir.formula_printer import print_line
from generator.ir.printer import print_spec
from generator.project.catalog import read_catalog
from random_specs import write_random_spec
from spec_texts import op_of

PACKED = read_catalog([]).dtypes
FILES = sorted(path for folder in ("specs", "tests/specs") for path in (ROOT / folder).glob("*.yaml"))
SPECS = [path for path in FILES if "\nformula:" in path.read_text()]
ARGS = "a: f32[N]; b: f32[N]; c: i64[N]; out: f32[N]"
KEYED = "x: f32[N]; ids: i64[N]; out: f32[S]"


def read_back(op, folder):
    return check_spec(read_spec(write_spec(folder, print_spec(op), "printed.yaml"), packed=PACKED))


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_a_spec_reads_back_equal(tmp_path, path):
    op = check_spec(read_spec(path, packed=PACKED))
    assert read_back(op, tmp_path) == op


def test_random_specs_read_back_equal(tmp_path):
    rng = random.Random(1)
    for number in range(40):
        op = check_spec(read_spec(tmp_path / f"{write_random_spec(tmp_path, rng, number)}.yaml"))
        assert read_back(op, tmp_path) == op


@pytest.mark.parametrize(
    ("args", "value"),
    [
        (ARGS, "a[n] - (b[n] - c[n]) - -1 / (a[n] * -b[n]) * -(-a[n])"),
        (ARGS, "(a[n] if b[n] else c[n]) if (a[n] if c[n] else 0) else 1 if c[n] else -inf"),
        (ARGS, "a[n] or b[n] or c[n] or 1 or -0.0"),
        (ARGS, "(a[n] or b[n]) or c[n] and 2"),
        (ARGS, "a[n] if +(b[n] or c[n]) else 1"),
        (ARGS, "a[n] if (b[n] or c[n]) and not (a[n] and b[n]) and not not c[n] else 1"),
        (ARGS, "(a[n] < b[n] <= c[n]) + ((a[n] < b[n]) < c[n]) + (not a[n])"),
        (ARGS, "a[c[n] + N] if valid(c[n], N) else b[n]"),
        (KEYED, "sum(x[n] for n in N if ids[n] == s and (x[n] > 0 or n) and s != ids[n] < 3)"),
        (KEYED, "0 < max((x[n] for n in N if ids[n] == s and 0 < x[n] < 1), default=s) < 1"),
        (KEYED, "last((x[n] if n else 0 for n in N if ids[n] == s), default=keep) or 1"),
        ("x: f32[]; out: f32[N]", "x[()] * 1e-07"),
    ],
)
def test_a_formula_prints_as_it_is_written(tmp_path, args, value):
    formula = f"out[{args[-2].lower()}] = {value}"
    op = op_of(tmp_path, args, formula, bad_index="zero")
    assert print_line(op.written[0]) == formula
    assert read_back(op, tmp_path) == op


def test_a_long_list_of_operands_stays_within_the_limits(tmp_path):
    op = op_of(tmp_path, ARGS, "out[n] = " + " or ".join(["a[n]", *["0"] * 560, "b[n]", "c[n]"]))
    assert read_back(op, tmp_path) == op


def test_awkward_text_and_numbers_read_back_equal(tmp_path):
    args = "x: f32[N]; fill: f32 = nan; shift: f64 = -0.0; out: f32[N]"
    example = {"x": [".nan", "1e-3", "true"], "out": [[], []], "before": {"out": []}}
    op = op_of(tmp_path, args, "out[n] = x[n] + fill + shift", doc="# a: 'b' [\x07 é", examples=[example])
    assert read_back(op, tmp_path) == op


def test_ops_that_differ_in_a_zero_or_a_term_are_not_equal(tmp_path):
    def op(default, value):
        return op_of(tmp_path, f"x: f32[N]; k: f32 = {default}; out: f32[N]", f"out[n] = {value}")

    assert op("0.0", "x[n] + k") == replace(op("0.0", "(x[n]) + +k"), locations={})
    assert op("0.0", "x[n] + k") != op("-0.0", "x[n] + k")
    assert op("0.0", "x[n] + k") != op("0.0", "k + x[n]")
