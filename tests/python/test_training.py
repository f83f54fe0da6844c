"""examples/train_step.c and examples/fused_step.c"""

import re
import subprocess

import numpy as np
import pytest

from builds import ROOT, run, skip_without_gpu

CANNOT_RUN_HERE = 3
# From the scalar back end. It holds other machines to the same bits, whichever back ends they have.
CHECKSUMS = {"train_step": "9396c9d49db84b55", "fused_step": "6ee00086d655d635"}


@pytest.fixture(scope="module", params=CHECKSUMS)
def train(request, whole, tmp_path_factory):
    program = tmp_path_factory.mktemp("example") / request.param
    return whole.link(ROOT / f"examples/{request.param}.c", program, "-std=c11", "-pedantic", "-O2")


def test_the_loss_falls_from_that_of_a_guess(train):
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", run(train))]
    guess = np.log(8) if train.name == "train_step" else np.mean((np.arange(4096) % 7 - 3) ** 2)
    assert losses[0] == pytest.approx(guess, abs=1e-4)
    assert (np.diff(losses) < 0).all()
    assert losses[-1] < losses[0] / 5


@pytest.mark.parametrize("where", ["scalar", "avx2", "avx512", "cuda"])
def test_every_back_end_ends_with_the_same_weights(train, tmp_path, where):
    run(train, "--arch", "scalar", "--output", tmp_path / "scalar")
    command = [train, "--device" if where == "cuda" else "--arch", where, "--output", tmp_path / "weights"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == CANNOT_RUN_HERE and re.search("no GPU|CPU cannot run|this build has:", done.stderr):
        (skip_without_gpu if where == "cuda" else pytest.skip)(done.stderr.strip())
    assert done.returncode == 0, done.stderr
    assert ("on the GPU" if where == "cuda" else f"with {where} kernels") in done.stdout
    assert (tmp_path / "weights").read_bytes() == (tmp_path / "scalar").read_bytes()
    assert done.stdout.endswith(f": {CHECKSUMS[train.name]}\n")


def test_bad_command_lines(train):
    assert "usage:" in run(train, "--steps", status=2)
    assert "no GPU" in run(
        train, "--device", "cuda", env={"CUDA_VISIBLE_DEVICES": ""}, status=CANNOT_RUN_HERE
    )
