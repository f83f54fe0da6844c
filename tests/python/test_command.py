"""The indexsmith command, as run in a checkout."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest
import yaml

from builds import ROOT, SCALED_LOOKUP, Build, needs, run, write_spec
from generator.cli import main
from generator.project import configure, options


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_new_spec_is_sound_and_needs_no_compiler_to_check(tmp_path):
    bare = {"PATH": "", "PYTHONPATH": str(ROOT)}
    assert "my-op-v1.yaml" in run(sys.executable, "-m", "generator", "new", "my-op", env=bare)
    printed = run(sys.executable, "-m", "generator", "check", "my-op-v1.yaml", env=bare)
    assert printed == "my-op-v1.yaml: ok: my_op (gather); 1 example holds\n"


def test_new_overwrites_nothing_and_refuses_bad_names(tmp_path, capsys):
    (tmp_path / "mine-v1.yaml").write_text("mine")
    assert (main(["new", "mine"]), main(["new", "../Mine"])) == (1, 1)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("mine-v1.yaml", "mine")]
    first, second = capsys.readouterr().err.splitlines()
    assert "mine-v1.yaml: File exists" in first
    assert "cannot be a name" in second


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["check", "missing.yaml"], "missing.yaml is neither a spec nor a folder"),
        (["check", "."], "no .yaml or .yml file in ."),
        (["explain", "embeding"], "Did you mean 'embedding'?"),
        (["build", "--no-cuda", "--ops", "wher"], "Did you mean 'where'?"),
    ],
)
def test_what_is_not_there_is_named(capsys, tmp_path, words, message):
    assert main(words) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_explain_gives_schedule_loads_cells_and_prototype(tmp_path, capsys):
    assert main(["explain", str(write_spec(tmp_path)), "gather", "segment_softmax"]) == 0
    lines = {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}
    assert lines >= {
        "Schedule: gather",
        "indices[n] read once a row",
        "weight[indices[n], d] read contiguously, in vectors, through an index",
        "types (T, I): bf16_i32 bf16_i64 f32_i32 f32_i64",
        "ixs_scalar alpha; /* f32 = 1 */",
        "ixs_status ixs_scaled_lookup(const ixs_context *ctx, const ixs_scaled_lookup_args *args);",
        "src[a, indices[a, n, b], b] read element by element, through an index",
        "gather; vectors run along b only where the indices have a stride of 0 along it",
        "Schedule: segment_reduce+segment_reduce+gather",
        "ids[n] the key: each term's segment",
    }


@pytest.mark.parametrize(
    ("spec", "line", "is_slow"),
    [
        (
            "examples/recipes/paged-write",
            "cache[slots[n] // O, h, slots[n] % O, d] written contiguously",
            False,
        ),
        ("examples/recipes/rotary-embedding", "x[n, h, 1 - k, d] read contiguously, in vectors", False),
        ("examples/recipes/token-bitmask", "mask[b, v // 32] read once a row", False),
        ("bench/specs/edge-length-in-steps", "Worked out here, and not stored: step, square.", False),
        ("bench/specs/rotate-pairs", "Slow path: a subscript of x[n, h, d, 1 - k]", True),
        ("tests/specs/left-scatters", "x[b, d] read contiguously", True),
    ],
)
def test_explain_uses_the_words_of_the_spec_and_names_slow_paths(capsys, spec, line, is_slow):
    assert main(["explain", str(ROOT / f"{spec}-v1.yaml")]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert line in text
    assert ("Slow path" in text) == is_slow
    assert not re.search(r"(term|segment)_*\d", text)


def test_every_spec_in_the_checkout_can_be_explained(capsys):
    folders = [ROOT / name for name in ("specs", "tests/specs", "bench/specs", "examples/recipes")]
    assert main(["explain", *map(str, folders)]) == 0
    printed = capsys.readouterr().out
    for path in (path for folder in folders for path in folder.glob("*.yaml")):
        assert f"ixs_status ixs_{yaml.safe_load(path.read_bytes())['op']}(" in printed


@needs("nvcc")
@pytest.mark.parametrize(
    "word", ["sm_90", "90", "9.0", "sm_90a", "SM90", "compute_90", "9.0+PTX", "90-real", "native"]
)
def test_spellings_of_an_arch(monkeypatch, word):
    monkeypatch.setattr(options, "gpus_present", lambda: [90])
    assert options.read_options(["--arch", word]).sms == (90,)


@needs("nvcc")
def test_native_with_no_gpu_lists_the_archs(monkeypatch, capsys):
    monkeypatch.setattr(options, "gpus_present", list)
    assert main(["build", "--arch", "native"]) == 1
    assert "no GPU that nvcc supports is present. It supports sm_" in capsys.readouterr().err


@pytest.fixture
def interruptible():
    """A shell starts background jobs with SIGINT ignored."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("step", ["write_bytes", "replace"])
@pytest.mark.parametrize("nth", [1, 3])
def test_an_interrupted_run_leaves_the_old_output_or_the_new(tmp_path, monkeypatch, step, nth):
    words = ["--no-cuda", "--specs", "specs", "--ops", "scaled_lookup"]
    outputs = []
    for text in (SCALED_LOOKUP.replace("alpha", "gain"), SCALED_LOOKUP):
        write_spec(tmp_path / "specs", text)
        assert configure.main(words) == 0
        outputs.append(Build(tmp_path).generated())
    write_spec(tmp_path / "specs", SCALED_LOOKUP.replace("alpha", "gain"))

    calls, original = [], getattr(Path, step)

    def interrupting(*args):
        calls.append(args)
        if len(calls) == nth:
            os.kill(os.getpid(), signal.SIGINT)
        return original(*args)

    monkeypatch.setattr(Path, step, interrupting)
    assert configure.main(words) == 130
    assert Build(tmp_path).generated() == outputs[step == "write_bytes"] != outputs[step != "write_bytes"]


def test_the_ops_of_a_folder_follow_its_specs(tmp_path):
    build, headers = Build(tmp_path), tmp_path / "generated/include/indexsmith/ops"
    first = write_spec(tmp_path / "specs")
    build.configure("specs", "--no-cuda", "--ops", "where")
    write_spec(tmp_path / "specs", SCALED_LOOKUP.replace("op: scaled_lookup", "op: second"), "second.yaml")
    first.unlink()
    build.ninja("build.ninja")
    assert sorted(path.stem for path in headers.iterdir()) == ["second", "where"]


def test_a_replaced_op_loses_its_gradient_in_a_later_run_too(tmp_path):
    words = ["--no-cuda", "--ops", "embedding_backward", "--specs", "specs"]
    launcher = tmp_path / "generated/src/embedding_backward/embedding_backward.c"
    for name, forward in [("other", '"embedding"'), ("embedding", "NULL"), ("other", '"embedding"')]:
        write_spec(tmp_path / "specs", SCALED_LOOKUP.replace("op: scaled_lookup", f"op: {name}"))
        assert configure.main(words) == 0
        assert f".gradient_of = {forward}," in launcher.read_text()


def test_bench_is_not_the_users_own(tmp_path, capfd):
    (tmp_path / "bench.py").write_text("raise SystemExit(9)")
    assert main(["bench", "--list", "where/flat-f32"]) == 0
    assert capfd.readouterr().out == "where/flat-f32\n"
