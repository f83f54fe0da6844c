"""Random formulas, on random shapes, strides and indices: each back end against the references.

Every third one also has its gradient derived.

IXS_RANDOM_SPECS=n draws more of them, and IXS_TEST_SEED=text others.
"""

import os
import random
import re
from concurrent.futures import ThreadPoolExecutor

from builds import Build, has_gpu, run, without_criterion
from generator.ir.operators import OPERATORS, REDUCERS, Form
from random_specs import write_random_spec

COUNT = int(os.environ.get("IXS_RANDOM_SPECS", "22"))
SHARDS = min(os.cpu_count(), 8)


def test_random_specs(tmp_path, record_property):
    rng, specs = random.Random(os.environ.get("IXS_TEST_SEED", "specs")), tmp_path / "specs"
    specs.mkdir()
    names = [write_random_spec(specs, rng, n, has_gradient=not n % 3) for n in range(COUNT)]
    build = Build(tmp_path)
    options = ["--werror", "--specs", specs, "--ops", ",".join(names), *([] if has_gpu() else ["--no-cuda"])]
    build.configure(*options, env={"CFLAGS": without_criterion(tmp_path / "stand-in")})
    build.ninja("build/run-cells")

    def passed(words):
        return int(run(tmp_path / "build/run-cells", *words).splitlines()[-1].split()[0])

    runs = [[*mode, "--shard", f"{n}/{SHARDS}"] for mode in ([], ["--random", "50"]) for n in range(SHARDS)]
    with ThreadPoolExecutor(SHARDS) as pool:
        cells = sum(pool.map(passed, runs)) // 2
    assert cells >= COUNT
    record_property("count_line", f"random specs: {COUNT} specs in {cells} cells passed")


def test_they_are_drawn_from_the_whole_language(tmp_path):
    rng = random.Random("language")
    names = [write_random_spec(tmp_path, rng, number) for number in range(200)]
    text = "".join((tmp_path / f"{name}.yaml").read_text().partition("examples:")[0] for name in names)
    spelled = [row for row in OPERATORS.values() if row.symbol or row.form == Form.CALL]
    words = {row.symbol or f"{row.name}(" for row in spelled} | {f"{name}(" for name in REDUCERS}
    assert {word for word in words if word not in text} == set()
    forms = {
        "a cast": r"\b[iuf]\d+\(",
        "a table": r"\d\)\[",
        "a derived size": r"\[[^]]*[A-Z] // 8\]",
        "a fixed axis": r"range\(3\)",
        "two clauses": r"for n in N for d in D",
        "two reducers": r" for .*\).* for ",
        "an index on the left": r"out\[\(?pick.* -= ",
    }
    assert {name for name, pattern in forms.items() if not re.search(pattern, text)} == set()
