"""Random formulas, on random shapes, strides and indices: each back end against the references.

IXS_RANDOM_SPECS=n draws more of them, and IXS_TEST_SEED=text others.
"""

import os
import random
from concurrent.futures import ThreadPoolExecutor

from builds import Build, has_gpu, run, without_criterion
from random_specs import write_random_spec

COUNT = int(os.environ.get("IXS_RANDOM_SPECS", "14"))
SHARDS = min(os.cpu_count(), 8)


def test_random_specs(tmp_path, record_property):
    rng, specs = random.Random(os.environ.get("IXS_TEST_SEED", "specs")), tmp_path / "specs"
    specs.mkdir()
    names = [write_random_spec(specs, rng, number) for number in range(COUNT)]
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
