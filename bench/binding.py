"""Times the host's share of a tiny lookup, through each way from Python: `python -m bench.binding`."""

import argparse
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "python"))

import torch

import indexsmith
import indexsmith.torch

_CALLS, _ROUNDS = 1000, 15


def ways(library: Path, device: str) -> dict[str, Callable[[], object]]:
    table, ids = torch.ones(100, 64, device=device), torch.zeros(8, dtype=torch.int64, device=device)
    leaf = table.clone().requires_grad_()
    op, custom = indexsmith.Library(library).ops["embedding"], indexsmith.torch.load(library).embedding
    args, context = op.bind(weight=table, indices=ids, out=op(table, ids)), indexsmith.Context(device)
    module = indexsmith.torch.Embedding.from_pretrained(leaf, freeze=False, library=library)
    plan = op.plan(args, context)
    return {
        "plan.run": lambda: plan.run(args, context),
        "function": lambda: op(table, ids),
        "custom op": lambda: custom(table, ids),
        "custom op, recording for autograd": lambda: custom(leaf, ids),
        "Embedding, recording for autograd": lambda: module(ids),
        "PyTorch's own": lambda: torch.nn.functional.embedding(ids, table),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.binding", description=__doc__)
    parser.add_argument("--library", type=Path, default=Path("build/libindexsmith.so"), metavar="SO")
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu"
    )
    options = parser.parse_args()
    for name, call in ways(options.library, options.device).items():
        times = sorted(timeit.repeat(call, number=_CALLS, repeat=_ROUNDS))
        print(f"{times[_ROUNDS // 2] / _CALLS * 1e6:6.1f} us  {name}")


if __name__ == "__main__":
    main()
