"""Times steps of graph networks, forward and backward, beside cuSPARSE and PyG: `python -m bench.graphs`."""

import argparse
import os
import statistics
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parent.parent / "python"))

import torch
import torch_geometric

import indexsmith
import indexsmith.torch
from indexsmith.torch import geometric

from .clocks import wall_seconds
from .tensors import draw_indices

_ROUNDS = 15
Step = Callable[[], list[torch.Tensor]]  # It gives its output and its gradients.


def _step(forward: Callable[[], torch.Tensor], leaves: list[torch.Tensor], grad_out: torch.Tensor) -> Step:
    def step() -> list[torch.Tensor]:
        out = forward()
        return [out.detach(), *torch.autograd.grad(out, leaves, grad_out)]

    return step


def weighted_sums(x: torch.Tensor, edges: torch.Tensor) -> dict[str, Step]:
    """Three sums over the neighbours, with fixed weights. PyTorch's sparse products call cuSPARSE."""
    nodes, gain = len(x), torch.rand(edges.shape[1], 1, device=x.device) / 15
    matrix, transposed = (
        torch.sparse_coo_tensor(ends, gain[:, 0], (nodes, nodes)).coalesce().to_sparse_csr()
        for ends in (edges.flip(0), edges)
    )
    grad_out = torch.randn_like(x)

    def by_hand() -> list[torch.Tensor]:
        return [
            matrix @ (matrix @ (matrix @ x.detach())),
            transposed @ (transposed @ (transposed @ grad_out)),
        ]

    def ours(source: torch.Tensor, target: torch.Tensor) -> Step:
        def forward() -> torch.Tensor:
            rows = x.unsqueeze(1)
            for _ in range(3):
                rows = indexsmith.ops.edge_sum(rows, gain, source, target, nodes)
            return rows.squeeze(1)

        return _step(forward, [x], grad_out)

    kept = (indexsmith.torch.keep_sort(ids, nodes) for ids in edges.clone())
    return {
        "torch.sparse": _step(lambda: matrix @ (matrix @ (matrix @ x)), [x], grad_out),
        "torch.sparse, transpose kept": by_hand,
        "edge_sum": ours(*edges),
        "edge_sum, sorts kept": ours(*kept),
    }


def attention(x: torch.Tensor, edges: torch.Tensor, heads: int) -> dict[str, Step]:
    """GATConv with no dense layer, loops or bias."""
    grad_out, width = torch.randn_like(x), x.shape[1] // heads

    def step(kind: Any, edges: torch.Tensor, is_compiled: bool = False) -> Step:
        torch.manual_seed(0)
        layer = kind(x.shape[1], width, heads, add_self_loops=False, bias=False).to(x.device)
        layer.lin = torch.nn.Identity()
        run = torch.compile(layer) if is_compiled else layer
        return _step(lambda: run(x, edges), [x, layer.att_src, layer.att_dst], grad_out)

    kept = edges.clone()
    for ids in kept:
        indexsmith.torch.keep_sort(ids, len(x))
    return {
        "PyG, compiled": step(torch_geometric.nn.GATConv, edges, is_compiled=True),
        "PyG": step(torch_geometric.nn.GATConv, edges),
        "GATConv": step(geometric.GATConv, edges),
        "GATConv, sorts kept": step(geometric.GATConv, kept),
    }


def report(title: str, steps: dict[str, Step], is_cuda: bool) -> None:
    """Each is checked against the first. They then take turns, since a machine's speed drifts."""

    def peak(step: Step) -> float:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return float(torch.cuda.max_memory_allocated() - before) / 1e9

    wanted = next(iter(steps.values()))()
    for name, step in steps.items():
        for own, right in zip(step(), wanted, strict=True):
            # A score that rounds to the other side of 0 gets another slope, so a few elements may differ.
            assert (own - right).norm() <= 2e-3 * right.norm(), f"{name} gives another result"
        wall_seconds(step, is_cuda)
    rounds = [[wall_seconds(step, is_cuda) for step in steps.values()] for _ in range(_ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print(title)
    for (name, step), median in zip(steps.items(), medians, strict=True):
        memory = f"{peak(step):6.2f} GB" if is_cuda else ""
        print(f"{median * 1e3:9.2f} ms {medians[0] / median:6.2f}x {memory}  {name}")


def problem(nodes: int, edges: int, width: int, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    source = draw_indices("zipf 0.5", edges, nodes, device)
    target = draw_indices("zipf 0.6", edges, nodes, device).sort().values
    return torch.randn(nodes, width, device=device, requires_grad=True), torch.stack([source, target])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.graphs", description=__doc__)
    parser.add_argument("--library", type=Path, default=Path("build/libindexsmith.so"), metavar="SO")
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu"
    )
    for name, default in {"nodes": 169_343, "edges": 2_484_941, "width": 256, "heads": 8}.items():
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N", help=f"default: {default}")
    options = parser.parse_args()
    os.environ["INDEXSMITH_LIBRARY"] = str(options.library.resolve())
    warnings.filterwarnings("ignore", "Sparse ")
    torch.manual_seed(0)
    x, edges = problem(options.nodes, options.edges, options.width, options.device)
    report("Three weighted sums", weighted_sums(x, edges), x.is_cuda)
    report("Graph attention", attention(x, edges, options.heads), x.is_cuda)


if __name__ == "__main__":
    main()
