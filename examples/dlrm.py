"""Trains a small DLRM on made-up clicks. The tables learn in the backward pass, and the rest by Adam.

python examples/dlrm.py [cpu|cuda]
"""

import sys

import torch
from torch import Tensor, nn

from indexsmith.torch import EmbeddingTables

ROWS, IDS_IN_A_BAG = (200_000, 5_000, 300, 20), (8, 3, 1, 1)
WIDTH, DENSE, BATCH, STEPS = 16, 4, 256, 200


class Dlrm(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.tables = EmbeddingTables([(rows, WIDTH) for rows in ROWS], optimizer="rowwise_adagrad", rate=0.1)
        for number in range(len(ROWS)):
            self.tables.table(number).normal_(std=0.05)
        self.bottom = nn.Sequential(nn.Linear(DENSE, 32), nn.ReLU(), nn.Linear(32, WIDTH))
        self.top = nn.Sequential(nn.Linear(WIDTH + (len(ROWS) + 1) ** 2, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, dense: Tensor, indices: Tensor, offsets: Tensor) -> Tensor:
        own = self.bottom(dense)
        vectors = torch.cat([own, self.tables(indices, offsets)], 1).unflatten(1, (-1, WIDTH))
        return self.top(torch.cat([own, (vectors @ vectors.mT).flatten(1)], 1)).squeeze(1)


def draw_batch() -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Low ids are the most frequent. Even ones make a click likelier, and odd ones less likely."""
    bags = [
        (rows ** torch.rand(BATCH, count)).long() - 1 for rows, count in zip(ROWS, IDS_IN_A_BAG, strict=True)
    ]
    dense = torch.randn(BATCH, DENSE)
    clicks = torch.bernoulli((dense[:, 0] + (1 - torch.cat(bags, 1) % 2 * 2).sum(1)).sigmoid())
    lengths = torch.tensor(IDS_IN_A_BAG).repeat_interleave(BATCH)
    indices = torch.cat([bag.flatten() for bag in bags])
    return dense, indices, nn.functional.pad(lengths.cumsum(0), (1, 0)), clicks


def main(device: str) -> None:
    torch.manual_seed(0)
    model = Dlrm().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)  # The tables are no parameters.
    for step in range(STEPS + 1):
        *inputs, clicks = (tensor.to(device) for tensor in draw_batch())
        loss = nn.functional.binary_cross_entropy_with_logits(model(*inputs), clicks)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step:3}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "cuda" if torch.cuda.is_available() else "cpu")
