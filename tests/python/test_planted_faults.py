"""The generated tests can fail: each catches faults that are planted in a copy of the sources.

One build holds all the faults, and PLANTED in the environment turns one on.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from builds import ROOT, Build, copy_checkout, has_gpu, skip_without_gpu, without_criterion, write_spec

TAIL, BOUNDS, OFFSET, ORDER, ZEROS = range(1, 6)
NAMES = {TAIL: "tail", BOUNDS: "bounds", OFFSET: "offset", ORDER: "order", ZEROS: "zeros"}

ROW_DOT = """\
op: row_dot
args:
  x: f32[N, D]
  table: f32[V, D]
  ids: i64[N]
  out: f32[N]
formula: out[n] = sum(x[n, d] * table[ids[n], d] for d in D)
bad_index: drop
examples: [{x: [[1, 2]], table: [[3, 4]], ids: [0], out: [11]}]
"""

# For each schedule, an op and the faults that it can have.
SCHEDULES = {
    "map": ("where", [TAIL, OFFSET, ZEROS]),
    "gather": ("embedding", [TAIL, BOUNDS, OFFSET, ZEROS]),
    "segment_reduce": ("embedding_bag_sum", list(NAMES)),
    "scatter_reduce": ("unsorted_segment_sum", list(NAMES)),
    "row_reduce": ("row_dot", list(NAMES)),
}


@pytest.fixture(scope="module")
def run_cells(tmp_path_factory):
    checkout = copy_checkout(tmp_path_factory.mktemp("planted"))
    for name in ("embedding-lookup", "embedding-bag-sum", "unsorted-segment-sum"):
        shutil.copy(ROOT / f"specs/{name}-v1.yaml", checkout / "specs")
    write_spec(checkout / "specs", ROW_DOT, "row-dot-v1.yaml")
    for name, patches in yaml.safe_load(Path(__file__).with_name("planted_faults.yaml").read_text()).items():
        for old, new in patches:
            text = (checkout / name).read_text()
            assert text.count(old) == 1, f"{name} has changed; plant this fault anew: {old}"
            (checkout / name).write_text(text.replace(old, new.replace("@", old).rstrip("\n")))
    build, flags = Build(checkout), {"CFLAGS": without_criterion(checkout / "stand-in")}
    build.configure("--dtypes", "f32,i64", *([] if has_gpu() else ["--no-cuda"]), root=checkout, env=flags)
    build.ninja("build/run-cells")

    def run(fault, cells):
        command = [checkout / "build/run-cells", cells]
        return subprocess.run(
            command, env=os.environ | {"PLANTED": str(fault)}, capture_output=True, text=True
        )

    return run


@pytest.fixture(params=["scalar", "avx2", "avx512", "sm*"])
def arch(request, run_cells):
    if request.param == "sm*" and not has_gpu():
        skip_without_gpu("there is no GPU")
    return request.param


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_each_fault_is_caught(run_cells, arch, schedule):
    op, faults = SCHEDULES[schedule]
    sound = run_cells(0, f"{op}/*{arch}")
    if not re.match("[1-9]", sound.stdout) and "FAILED" not in sound.stdout and sound.returncode >= 0:
        pytest.skip(f"this machine lacks {arch}")
    assert sound.returncode == 0, sound.stdout
    missed = [NAMES[fault] for fault in faults if run_cells(fault, f"{op}/*{arch}").returncode == 0]
    assert not missed
