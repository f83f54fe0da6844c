"""The comparison with other libraries, and what is made of its results."""

import json
import sys
from importlib.util import find_spec

import pytest

from bench.peers import TITLES
from bench.results import Settings
from bench.summary import describe_losses, describe_means, read_rows
from bench.worker import Worker
from bench.workloads import read_workloads
from builds import ROOT, run


def row(time, floor, peers, baseline=None):
    timings = [{"microseconds": time}]
    return {"floor": floor, "baseline": baseline, "timings": timings, "peers": peers}


RESULTS = {
    "machine": {"device": "cuda", "hardware": "a GPU", "bandwidth": 3e12, "pytorch": "2", "jax": "1"},
    "settings": {"repeats": 15},
    "workloads": {
        "a/wins": row(100, 50, {"eager": 800, "jax": 400}),
        "a/loses": row(200, 25, {"eager": 100}, baseline="a/wins") | {"peer_failures": {"jax": ""}},
        "a/tiny": row(5, 0.1, {"eager": 20}),
        "a/failed": row(None, 50, {"eager": 70}),
    },
}


def bench(build, tmp_path, *options, **how):
    path = tmp_path / "results.json"
    fixed = ("--library", build.shared_library, "--device", "cpu", "--repeats", "1", "--json", path)
    run(sys.executable, "-m", "bench", *fixed, "--scale", "0.001", *options, cwd=ROOT, **how)
    return json.loads(path.read_text())["workloads"]


def test_means_leave_out_failures_and_floors_below_a_launch():
    means = list(describe_means(read_rows(RESULTS, 0)))
    assert means[0] == "4.00x the memory floor (geometric mean of 2 of 4 workloads)"
    assert means[1] == "2.00x as fast as each row's best peer (geometric mean of 3 of 4 workloads)"


def test_losses_are_named():
    assert [line.strip() for line in describe_losses(read_rows(RESULTS, 0))] == [
        "1 of 3 are over 3% slower than their best peer:",
        "2.00x  a/loses  200.0 us, eager 100.0",
        "1 of 1 are over 10% slower than their baseline:",
        "2.00x  a/loses  200.0 us, a/wins 100.0",
    ]


def publish(tmp_path, *options):
    (tmp_path / "results.json").write_text(json.dumps(RESULTS))
    return run(sys.executable, "-m", "bench.publish", tmp_path / "results.json", *options, cwd=ROOT)


def test_the_table_shows_losses_and_failures(tmp_path):
    assert publish(tmp_path).splitlines()[-4:] == [
        "| a/wins | 50.0 | **100** | 800 | 400 | 4.00 |",
        "| a/loses | 25.0 | 200 | **100** | no result | 0.50 |",
        "| a/tiny | launch | **5.0** | 20.0 |  | 4.00 |",
        "| a/failed | 50.0 | no result | **70.0** |  |  |",
    ]


def test_the_chart_has_the_same_bytes_each_time(tmp_path):
    pytest.importorskip("matplotlib")
    for name in "ab":
        publish(tmp_path, "--chart", tmp_path / name)
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()
    assert "a/loses" in (tmp_path / "a").read_text()


def test_a_peer_may_round_but_not_drop_rows():
    torch = pytest.importorskip("torch")
    from bench.checking import Reference

    expected = torch.randn(20, 50, dtype=torch.float64)
    reference = Reference("PyTorch", {"out": expected}, 2.0**-17, terms=200)
    assert reference.peer_mismatch((expected * 1.02).bfloat16()) is None
    assert reference.peer_mismatch((expected * 1.02).float())
    for wrong in (0, float("nan")):
        assert reference.peer_mismatch(expected.bfloat16().index_fill(0, torch.arange(2), wrong))


def test_peers_give_right_results(build, tmp_path):
    pytest.importorskip("torch")
    peers = [name for name in TITLES if name != "compile" and (name != "jax" or find_spec("jax"))]
    options = (
        "--workloads",
        ROOT / "bench/small.yaml",
        "--peer",
        ",".join(peers),
        "segment_sum/n4096-skewed",
    )
    assert list(bench(build, tmp_path, *options)["segment_sum/n4096-skewed"]["peers"]) == peers
    rows = bench(build, tmp_path, "--peer", ",".join(peers), "*/transposed")
    assert [(len(row["peers"]), row["peer_failures"]) for row in rows.values()] == [(len(peers) - 2, {})] * 2


@pytest.mark.parametrize(
    ("source", "reasons"),
    [
        ("raise ImportError('broken')", ["broken"] * 3),
        ("import os; os._exit(7)", ["exit code 7", "exit code 7", "left out"]),
    ],
)
def test_a_broken_peer_costs_its_own_cells(build, tmp_path, source, reasons):
    pytest.importorskip("torch")
    (tmp_path / "jax.py").write_text(source)
    globs = ("index_select/rows", "index_select/last", "index_select/transposed")
    rows = bench(build, tmp_path, "--peer", "jax,eager", *globs, env={"PYTHONPATH": str(tmp_path)})
    for found, reason in zip(rows.values(), reasons, strict=True):
        assert reason in found["peer_failures"]["jax"]
        assert found["timings"][0]["microseconds"] and list(found["peers"]) == ["eager"]


def test_the_best_peer_is_timed_again_interleaved_with_the_library(build):
    pytest.importorskip("torch")
    workloads = read_workloads(ROOT / "bench/small.yaml")
    workload = next(found for found in workloads if found.name == "segment_sum/n4096-skewed")
    worker = Worker(Settings((build.shared_library,), "cpu", None, 2, False, False, 1), 60, 60)
    try:
        result = worker.time_libraries(workload)
        result.timings[0].microseconds = stale = 1e12
        result.peers = {"eager": 1e-6, "numpy": stale}
        worker.add_peers(workload, [], result)
    finally:
        worker.stop()
    assert result.timings[0].microseconds < stale
    assert 1e-6 < result.peers["eager"] < result.peers["numpy"] == stale
