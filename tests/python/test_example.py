import sys

import numpy as np
import pytest

from builds import ROOT, WARNINGS, run, symbols

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture
def folder(tmp_path):
    """Has an empty sentence, and one long enough for two levels of blocks."""
    random = np.random.default_rng(1)
    sentences = np.repeat(np.arange(5), [3, 0, 129, 17000, 128])
    np.save(tmp_path / "table.npy", random.standard_normal((50, 19), np.float32))
    np.save(tmp_path / "tokens.npy", random.integers(50, size=len(sentences)))
    np.save(tmp_path / "keep.npy", random.random(len(sentences)) < 0.8)
    np.save(tmp_path / "sentences.npy", sentences)
    np.save(tmp_path / "picks.npy", np.array([4, 3, 2, 1, 0, 3]))
    return tmp_path


def test_built_in_input_with_no_gpu(pool, tmp_path):
    printed = run(pool, "--output", tmp_path / "vectors", env=NO_GPU)
    assert "Running on the CPU" in printed
    assert "sentence 2: 2 0 1 0\n" in printed
    assert np.fromfile(tmp_path / "vectors", np.float32).tolist() == [2, 0, 1, 0, 1, 1, 1, 0]


def test_every_back_end_gives_numpys_bytes(pool, folder):
    printed = run(sys.executable, ROOT / "examples/check_pool.py", pool, folder)
    numpy_line, scalar_line = (line.split() for line in printed.splitlines()[:2])
    assert scalar_line[:2] == ["scalar", numpy_line[1]]


def test_the_check_fails_if_a_named_back_end_cannot_run(pool, folder):
    command = (sys.executable, ROOT / "examples/check_pool.py", pool, folder, "--on", "scalar,cuda")
    assert "no GPU" in run(*command, env=NO_GPU, status=1)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("table", lambda table: table.astype(np.float64), "table.npy must hold f32 of rank 2"),
        ("table", np.ravel, "table.npy must hold f32 of rank 2"),
        ("table", np.asfortranarray, "table.npy is column-major"),
        ("keep", lambda keep: keep[1:], "same length"),
        ("sentences", np.flip, "must count up"),
        ("sentences", lambda ids: ids << 60, "too large"),
        ("tokens", lambda tokens: tokens + 1, "IXS_BAD_INDEX"),
        ("picks", lambda picks: picks - 1, "IXS_BAD_INDEX"),
    ],
)
def test_bad_arrays(pool, folder, name, change, words):
    path = folder / f"{name}.npy"
    np.save(path, change(np.load(path)))
    assert words in run(pool, folder, status=1)


@pytest.mark.parametrize(
    ("length", "words"), [(0, "is not a .npy file"), (40, "has a damaged header"), (-1, "does not hold")]
)
def test_files_that_are_cut_short(pool, folder, length, words):
    path = folder / "tokens.npy"
    path.write_bytes(path.read_bytes()[:length])
    assert f"tokens.npy {words}" in run(pool, folder, status=1)


def test_bad_command_lines(pool, tmp_path):
    assert "table.npy: No such file" in run(pool, tmp_path, status=1)
    assert "No such file" in run(pool, "--output", tmp_path / "missing/vectors", status=1)
    assert "usage:" in run(pool, "--output", status=2)
    assert "avx9" in run(pool, "--arch", "avx9", status=None)


def test_it_compiles_without_cuda(build, tmp_path):
    includes = [word for word in build.flags("IXS_CFLAGS") if word.startswith("-I")]
    run("gcc", "-std=c11", *WARNINGS, *includes, "-c", ROOT / "examples/pool.c", "-o", tmp_path / "pool.o")
    needed = symbols(tmp_path / "pool.o", "--undefined-only")
    assert "ixs_embedding" in needed
    assert not [name for name in needed if "cuda" in name]
