import json
import math
import shutil
import sys

import pytest
import yaml

from bench.cliffs import describe_cliffs
from bench.sweep import sweep_cases
from bench.workloads import Recipe, Workload, WorkloadError, read_workloads
from builds import ROOT, Build, run
from indexsmith._abi import DTYPES

LOOKUP = """
lookup:
  op: embedding
  args:
    weight: {shape: [$rows, 8], dtype: f32, at: indices}
    indices: {shape: $n, dtype: i64, below: $rows, draw: fixed}
    padding_idx: 0
    out: {shape: [$n, 8], dtype: f32}
  defaults: {rows: 1000}
  scaled: [rows]
  cases:
    small: {n: [2, 5]}
"""


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def written(tmp_path, text):
    path = tmp_path / "workloads.yaml"
    path.write_text(text)
    return path


def bench(build, *options, **how):
    fixed = ("--library", build.shared_library, "--device", "cpu", "--repeats", "1")
    return run(sys.executable, "-m", "bench", *fixed, *options, cwd=ROOT, **how)


def test_values_are_scaled_substituted_and_spliced(tmp_path):
    tensors = {
        "weight": Recipe("f32", (100, 8), at="indices"),
        "indices": Recipe("i64", (2, 5), below=100, draw="fixed"),
        "out": Recipe("f32", (2, 5, 8)),
    }
    expected = Workload("lookup/small", "embedding", tensors, {"padding_idx": 0})
    assert read_workloads(written(tmp_path, LOOKUP), scale=0.1) == [expected]


def test_values_that_no_argument_uses_are_ignored(tmp_path):
    plain = read_workloads(written(tmp_path, LOOKUP))
    assert read_workloads(written(tmp_path, LOOKUP.replace("n: [2, 5]", "n: [2, 5], target: 7"))) == plain


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("n: [2, 5]", "m: 1", r"lookup/small: \$n has no value"),
        ("n: [2, 5]", "n: $n", r"\$n has no value"),
        ("n: [2, 5]", "n: [1e3]", "must be a list of sizes"),
        ("dtype: i64", "dtype: long", "indices: dtype must be one of"),
        ("draw: fixed", "draw: zipf", "the draw must be"),
        ("below: $rows, ", "", "needs a range"),
        ("at: indices", "at: ids", "weight refers to 'ids'"),
        ("n: [2, 5]", "n: [1], baseline: other", "its baseline, other/small, is not in the file"),
        ("cases:", "case:", "unknown key 'case'"),
        ("[rows]", "[n]", "must be an integer"),
        ("{rows: 1000}", "{rows: 1000", "line"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, words):
    with pytest.raises(WorkloadError, match=words):
        read_workloads(written(tmp_path, LOOKUP.replace(old, new)))


def test_globs_choose_workloads(build):
    assert bench(build, "--list", "*/gpt2").split() == ["embedding/gpt2", "embedding_backward/gpt2"]
    assert "no workload matches 'gpt2'" in bench(build, "gpt2", status=1)


@pytest.mark.parametrize(
    ("recipe", "sectors"),
    [
        (Recipe("f32", (6, 16), at="ids"), 4),
        (Recipe("f32", (6, 3), at="ids"), 2),  # Row 2 straddles two sectors, and row 3 shares the second.
        (Recipe("f32", (5, 16), at="ids", axis=-1), 5),
        (Recipe("f32", (16, 5), at="ids", column_major=True), 5),
        (Recipe("f32", (3, 8), where="cond"), 1),
        (Recipe("f32", (2, 3, 8), unless="cond"), 4),
        (Recipe("f32", (), unless="cond"), 1),
    ],
)
def test_the_floor_counts_distinct_sectors(torch, recipe, sectors):
    from bench.floor import floor_bytes

    tensors = {"ids": torch.tensor([3, 2, 3]), "cond": torch.tensor([[False], [True], [False]])}
    assert floor_bytes(Workload("", "", {"x": recipe}, {}), tensors, ()) == 32 * sectors


@pytest.mark.parametrize("tolerance", [None, 2.0**-17])
def test_wrong_and_unwritten_elements_are_found(torch, tolerance):
    from bench.checking import Reference, poison

    out = torch.randn(4, 5)
    reference = Reference("the peer", {"out": out.clone()}, tolerance)
    assert reference.mismatch({"out": out}) is None
    out[2, 3] += 0.01
    assert "1 of 20 elements differ from the peer: out[2, 3]" in reference.mismatch({"out": out})
    poison(out)
    assert "20 of 20" in reference.mismatch({"out": out})


def test_shipped_workloads_run_side_by_side(torch, build, tmp_path):
    options = ("--scale", "0.001", "--peer", "eager", "--library", build.shared_library)
    assert " 0 failed" in bench(build, *options, "--json", tmp_path / "results.json")
    row = json.loads((tmp_path / "results.json").read_text())["workloads"]["index_select/rows"]
    assert row["checked_against"] == "PyTorch"
    assert list(row["peers"]) == ["eager"]
    assert [timing["sku"].startswith("index_select_f32_i64") for timing in row["timings"]] == [True, True]


def test_a_failure_or_a_missing_op_does_not_end_the_run(torch, build, tmp_path):
    refused = LOOKUP.replace("lookup:", "refused:").replace("[$n, 8]", "[$n, 9]")
    missing = LOOKUP.replace("lookup:", "missing:").replace("op: embedding", "op: unheard_of")
    path = written(tmp_path, refused + missing + LOOKUP)
    printed = bench(build, "--workloads", path, "--json", tmp_path / "results.json", status=1)
    assert "skipped: the build has no unheard_of" in printed
    assert printed.endswith("1 timed, 1 failed, 1 skipped\n")
    row = json.loads((tmp_path / "results.json").read_text())["workloads"]["lookup/small"]
    assert row["checked_against"] == "the scalar back end"
    assert row["floor_bytes"] == 10 * (32 + 8 + 32)


def test_no_case_of_the_sweep_is_over_4_gb():
    for case in sweep_cases():
        recipes = case.workload.tensors.values()
        assert sum(math.prod(recipe.shape) * DTYPES[recipe.dtype][1] for recipe in recipes) < 4e9, case


def test_every_shipped_op_is_in_a_benchmark(torch):
    from bench.tables import MODES, OPTIMIZERS

    files = set(ROOT.glob("bench/*.yaml")) - {ROOT / "bench/tables.yaml"}
    timed = {workload.op for path in files for workload in read_workloads(path)}
    timed |= {f"tables_{name}" for name in (*MODES, *OPTIMIZERS)}
    timed |= {case.workload.op for case in sweep_cases()}
    shipped = {yaml.safe_load(path.read_bytes())["op"] for path in ROOT.glob("specs/*.yaml")}
    assert len(shipped) >= 60 and shipped - timed == set()


@pytest.mark.parametrize("name", ["everyday", "other-ops", "packed"])
def test_the_calls_of_every_op_run_and_agree_with_their_peers(torch, whole, tmp_path, name):
    path = ROOT / f"bench/{name}.yaml"
    options = ("--scale", "0.002", "--peer", "eager", "--json", tmp_path / "out.json")
    assert f"{len(read_workloads(path))} timed, 0 failed" in bench(whole, "--workloads", path, *options)
    rows = json.loads((tmp_path / "out.json").read_text())["workloads"]
    assert [row for row, found in rows.items() if name == "everyday" and not found["peers"]] == []


def test_the_sweep_runs_and_is_summarised(torch, build):
    printed = bench(build, "--sweep", "--scale", "0.001", "*/f32x16/n1", "*/f32x16/n10")
    assert " 0 failed" in printed
    assert "pairs at ten times the work" in printed


def test_cliffs_are_listed_worst_first():
    def row(megabytes, microseconds, workspace):
        timing = {"microseconds": microseconds, "workspace_bytes": workspace}
        return {"floor_bytes": megabytes * 1e6, "floor": megabytes, "timings": [timing]}

    rows = {
        "embedding/uniform/f32x16/n100000": row(10, 50, 0),
        "embedding/uniform/f32x16/n1000000": row(100, 300, 8),
        "embedding/uniform/f32x16/n10000000": row(1000, 4000, 88),
        "embedding/uniform/f32x1/n10000000": row(100, 900, 0),
        "embedding/uniform/f32x2/n10000000": row(100, None, None),
    }
    lines = describe_cliffs(sweep_cases(), rows, 0).splitlines()
    firsts = [line.split()[0] for line in lines]
    assert firsts == ["2", "4.00x", "3.00x", "1", "13.33x", "1", "infx"]


def test_fused_specs_build_and_run_beside_their_baselines(torch, tmp_path):
    own = Build(tmp_path)
    ops = "embedding,segment_sum,scaled_lookup_with_bias,segment_sum_of_squares"
    own.configure("--no-cuda", "--specs", ROOT / "bench/specs", "--ops", ops, "--dtypes", "f32,i32")
    own.ninja("build/libindexsmith.so")
    printed = bench(own, "--workloads", ROOT / "bench/fused.yaml", "--scale", "0.001")
    assert "10 timed, 0 failed" in printed
    assert "of 5 are over 10% slower than their baseline" in printed


def test_the_timer_of_small_calls_builds_and_runs(build, tmp_path):
    flags = build.archive.with_name("flags.sh")
    if "IXS_HAS_CUDA=1" in flags.read_text() and not shutil.which("nvcc"):
        pytest.skip("nvcc is not on the PATH")
    for path in (flags, build.archive):
        (tmp_path / path.name).symlink_to(path)
    run(ROOT / "bench/calls/build", tmp_path)
    assert "a planned lookup of one row of 256 bytes" in run(tmp_path / "time-calls")
