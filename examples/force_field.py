"""Trains a small force field on forces, with indexsmith and in plain PyTorch, and prints both losses.

A force is the gradient of the energy, so training on it takes second derivatives. The spec below has only
the formula of the first pass.

    python examples/force_field.py [cpu|cuda]
"""

import sys
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import indexsmith

ATOMS, CUTOFF, SHELLS, STEPS = 64, 1.6, 12, 20

# Describes each atom by how many neighbours it has at about each of some distances.
SPEC = """
op: radial_density
types: {T: [f32, f64]}
args:
  points: T[V, 3]
  radii: T[K]
  source: i64[E]
  target: i64[E]
  out: T[V, K]
formula: |
  length[e] = sqrt(sum((points[source[e], c] - points[target[e], c]) ** 2 for c in range(3)))
  out[v, k] = sum(exp(-8 * (length[e] - radii[k]) ** 2) for e in E if target[e] == v)
bad_index: drop
differentiable: [points, radii]
examples:
  - {points: [[0, 0, 0], [0, 3, 4]], radii: [5, 4.5], source: [1], target: [0], out: [[1, 0.1353], [0, 0]]}
"""
Density = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def plain_density(points: Tensor, radii: Tensor, source: Tensor, target: Tensor) -> Tensor:
    length = (points[source] - points[target]).norm(dim=1, keepdim=True)
    return points.new_zeros(len(points), len(radii)).index_add(
        0, target, torch.exp(-8 * (length - radii) ** 2)
    )


def forces(energy: Callable[[Tensor], Tensor], points: Tensor) -> Tensor:
    return -torch.func.grad(energy)(points)


def morse_energy(source: Tensor, target: Tensor, points: Tensor) -> Tensor:
    """What the model has to learn."""
    length = (points[source] - points[target]).norm(dim=1)
    return ((1 - torch.exp(1.1 - length)) ** 2).sum()


def train(density: Density, device: str) -> list[float]:
    torch.manual_seed(0)
    grid = torch.cartesian_prod(*[torch.arange(4.0)] * 3)
    points = (grid + 0.1 * torch.randn(ATOMS, 3)).to(device, torch.float64)
    source, target = (torch.cdist(points, points).fill_diagonal_(torch.inf) < CUTOFF).nonzero().T
    wanted = forces(partial(morse_energy, source, target), points)

    radii = torch.linspace(0.6, CUTOFF, SHELLS).to(points).requires_grad_()
    network = torch.nn.Sequential(
        torch.nn.Linear(SHELLS, 16), torch.nn.SiLU(), torch.nn.Linear(16, 1, False)
    ).to(points)
    optimizer = torch.optim.Adam([radii, *network.parameters()], lr=0.01)
    losses = []
    for _ in range(STEPS):
        found = forces(lambda moved: network(density(moved, radii, source, target)).sum(), points)
        loss = (found - wanted).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    where = sys.argv[1] if sys.argv[1:] else "cuda" if torch.cuda.is_available() else "cpu"
    runs = zip(train(indexsmith.compile(SPEC), where), train(plain_density, where), strict=True)
    for step, (ours, plain) in enumerate(runs):
        print(f"step {step:2}: loss {ours:.12f}, in plain PyTorch {plain:.12f}")
