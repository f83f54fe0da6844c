"""Runs pool.c on each back end, and checks that all give the same bytes and agree with NumPy."""

import argparse
import hashlib
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

BLOCK = 128
CANNOT_RUN_HERE = 3  # pool's exit code.


def sum_in_blocks(terms: Array) -> Array:
    """The library's order: each block left to right from zero, then the blocks' sums by the same rule."""
    zero = np.zeros(terms.shape[1:], terms.dtype)
    if len(terms) <= BLOCK:
        return sum(terms, zero)
    return sum_in_blocks(np.stack([sum(terms[n : n + BLOCK], zero) for n in range(0, len(terms), BLOCK)]))


def pool_with_numpy(folder: Path, add_up: Callable[[Array], Array]) -> Array:
    table, tokens, keep, sentences, picks = (
        np.load(folder / f"{name}.npy") for name in ("table", "tokens", "keep", "sentences", "picks")
    )
    rows = np.where(keep[:, None], table[tokens], np.float32(0))
    return np.array([add_up(rows[sentences == pick]) for pick in picks])


def check(program: Path, folder: Path, back_ends: list[str], required: bool) -> bool:
    in_order = pool_with_numpy(folder, sum_in_blocks).tobytes()
    precise = pool_with_numpy(folder, lambda terms: terms.sum(axis=0, dtype=np.float64)).ravel()
    print(f"{'NumPy':8} {hashlib.sha256(in_order).hexdigest()}  in f32, in the library's order")
    verdicts = []
    for back_end in back_ends:
        choice = "--device" if back_end in ("cpu", "cuda") else "--arch"
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "vectors")
            command = [str(program.absolute()), choice, back_end, "--output", str(output), str(folder)]
            run = subprocess.run(command, capture_output=True, text=True)
            data = b"" if run.returncode else output.read_bytes()
        if run.returncode == CANNOT_RUN_HERE and not required:
            print(f"{back_end:8} skipped: {run.stderr.strip().removeprefix('error: ')}")
        elif run.returncode or len(data) != len(in_order):
            print(f"{back_end:8} FAILED with exit code {run.returncode}: {run.stderr.strip()}")
            verdicts.append(False)
        else:
            difference = np.linalg.norm(np.frombuffer(data, np.float32) - precise)
            error = float(difference / (np.linalg.norm(precise) or 1))
            verdicts.append(data == in_order and error < 1e-5)
            verdict = "same bytes" if verdicts[-1] else "FAILED"
            print(f"{back_end:8} {hashlib.sha256(data).hexdigest()}  {verdict}; {error:.1e} from f64")
    return bool(verdicts) and all(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="pool, built: scripts/demo leaves it in build/demo")
    parser.add_argument("folder", type=Path, help="its input, as fetch_minilm.py writes it")
    parser.add_argument("--on", metavar="A,B", help="archs or devices that must run (default: all that can)")
    options = parser.parse_args()
    back_ends = (options.on or "scalar,avx2,avx512,cuda").split(",")
    try:
        sys.exit(0 if check(options.program, options.folder, back_ends, bool(options.on)) else 1)
    except OSError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
