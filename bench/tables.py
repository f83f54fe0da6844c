"""Times the forward pass and the fused updates of many tables: `python -m bench.tables`.

On a CPU, FBGEMM takes turns with them if fbgemm-gpu-cpu is installed.
"""

import argparse
import importlib.util
import os
import statistics
import sys
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parent.parent / "python"))

import torch
import yaml

from indexsmith.torch import EmbeddingTables
from indexsmith.torch._streams import side_by_side
from indexsmith.torch._table_layout import Run

from .clocks import Call, Clock, CpuClock, CudaClock, wall_seconds
from .peers.with_fbgemm import fbgemm_tables
from .tensors import draw_indices, torch_dtype

OPTIMIZERS, MODES = ("sgd", "rowwise_adagrad", "adagrad", "adam"), ("sum", "mean", "weighted")
_RATE = 1e-3


@dataclass(frozen=True)
class Problem:
    shapes: list[tuple[int, int]]
    dtype: Any
    indices: torch.Tensor
    offsets: torch.Tensor
    grad: torch.Tensor
    mode: str = "sum"
    scale: torch.Tensor | None = None

    def tables(self, optimizer: str) -> EmbeddingTables:
        like = {"device": self.grad.device, "dtype": self.dtype}
        return EmbeddingTables(self.shapes, mode=self.mode, optimizer=optimizer, rate=_RATE, **like)

    def step(self, tables: Any) -> None:
        tables(self.indices, self.offsets, self.scale).backward(self.grad)

    def part(self, run: Run) -> "Problem":
        """Has just the ids of some features."""
        offsets = run.of_offsets(self.offsets, len(self.grad))
        own, grad = slice(offsets[0], offsets[-1]), run.of_output(self.grad).flatten(1)
        bags = self.indices[own], offsets - offsets[0]
        scale = None if self.scale is None else self.scale[own]
        return Problem(self.shapes[run.first : run.end], self.dtype, *bags, grad, self.mode, scale)

    def pooled_by(self, mode: str) -> "Problem":
        if mode != "weighted":
            return replace(self, mode=mode)
        return replace(self, scale=torch.rand_like(self.indices, dtype=torch.float32))


def draw_problem(workload: dict[str, Any], device: str, scale: float = 1, room: int = 1) -> Problem:
    """`scale` multiplies the rows and the batch. `room` multiplies just the rows, and spreads the ids."""
    count, batch = workload.get("tables") or len(workload["rows"]), max(int(workload["batch"] * scale), 1)
    given = (workload[key] for key in ("rows", "dims", "hot"))
    rows, dims, hot = (value if isinstance(value, list) else [value] * count for value in given)
    rows = [max(int(own * scale), min(own, 100)) for own in rows]
    torch.manual_seed(0)
    ids = [
        draw_indices(workload["draw"], batch * own, bound, device)
        for own, bound in zip(hot, rows, strict=True)
    ]
    lengths = torch.tensor(hot, device=device).repeat_interleave(batch)
    return Problem(
        [(own * room, width) for own, width in zip(rows, dims, strict=True)],
        torch_dtype(workload.get("dtype", "f32")),
        torch.cat(ids) * room,
        torch.nn.functional.pad(lengths.cumsum(0), (1, 0)),
        torch.randn(batch, sum(dims), device=device),
    )


def check(problem: Problem, tables: EmbeddingTables) -> None:
    """Holds the last table's bags, and its step of SGD, against PyTorch's."""
    batch, width = len(problem.grad), problem.shapes[-1][1]
    offsets = problem.offsets[-batch - 1 :]
    hit, ids = problem.indices[offsets[0] :].unique(return_inverse=True)
    rows = tables.table(-1)[hit].double().requires_grad_()
    wanted = torch.nn.functional.embedding_bag(ids, rows, offsets[:-1] - offsets[0], mode="sum")
    wanted.backward(problem.grad[:, -width:].double())
    out = tables(problem.indices, problem.offsets)
    out.backward(problem.grad)
    torch.testing.assert_close(out[:, -width:].double(), wanted, rtol=1e-4, atol=1e-4)
    rounding = 2 * torch.finfo(problem.dtype).eps
    torch.testing.assert_close(
        tables.table(-1)[hit].double(), rows - _RATE * rows.grad, rtol=rounding, atol=1e-5
    )


def captured(call: Call) -> Call:
    """A CUDA graph leaves only the device's time."""
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    return graph.replay  # type: ignore[no-any-return]


def measure(problem: Problem, optimizer: str, clock: Clock) -> dict[str, float]:
    tables, bags = problem.tables(optimizer), (problem.indices, problem.offsets, problem.scale)
    if optimizer == "sgd" and problem.mode == "sum" and problem.scale is None:
        check(problem, tables)
    parts = [problem.part(run) for run in tables._runs]
    updates = [(part, part.tables(optimizer) if len(parts) > 1 else tables) for part in parts]

    def backward() -> None:
        """Each width's call gets just its own ids, where the module gives all ids to each."""
        for part, own in side_by_side(updates, problem.grad):
            own._update(part.indices, part.offsets, part.scale, part.grad)

    calls: dict[str, Call] = {
        "forward": partial(tables._pool, *bags, problem.mode),
        "backward": backward,
        "step": partial(problem.step, tables),
    }
    if clock.device == "cuda":
        torch.cuda.synchronize()
        seconds = [wall_seconds(calls["step"], is_cuda=True) for _ in range(3 * clock.repeats)]
        eager = {"eager step": statistics.median(seconds) * 1e6}
        return dict(zip(calls, clock.medians(list(map(captured, calls.values()))), strict=True)) | eager
    if importlib.util.find_spec("fbgemm_gpu") and optimizer != "adam":  # It has no Adam for a CPU.
        theirs = fbgemm_tables(problem.shapes, optimizer, problem.dtype, mode=problem.mode, rate=_RATE)
        calls["FBGEMM's step"] = partial(problem.step, theirs)
    return dict(zip(calls, clock.medians(list(calls.values())), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.tables", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN", help="of workloads' names")
    parser.add_argument("--library", type=Path, default=Path("build/libindexsmith.so"), metavar="SO")
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu"
    )
    parser.add_argument(
        "--workloads", type=Path, default=Path(__file__).with_name("tables.yaml"), metavar="YAML"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows and the batch")
    parser.add_argument(
        "--room", type=int, default=1, help="multiplies the rows, for the same number of distinct ids"
    )
    parser.add_argument("--optimizers", nargs="+", choices=OPTIMIZERS, default=OPTIMIZERS[:2])
    parser.add_argument("--mode", choices=MODES, default="sum")
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    os.environ["INDEXSMITH_LIBRARY"] = str(options.library.resolve())
    clock = (CudaClock if options.device == "cuda" else CpuClock)(options.repeats)
    print(f"Microseconds on {clock.hardware}")
    for name, workload in yaml.safe_load(options.workloads.read_text(encoding="utf-8-sig")).items():
        if any(fnmatchcase(name, pattern) for pattern in options.patterns):
            problem = draw_problem(workload, options.device, options.scale, options.room).pooled_by(
                options.mode
            )
            for optimizer in options.optimizers:
                times = (f"{what} {time:7.0f}" for what, time in measure(problem, optimizer, clock).items())
                print(f"{name:15} {optimizer:16} {'   '.join(times)}", flush=True)


if __name__ == "__main__":
    main()
