"""Batches for EmbeddingTables, and what it does with them, in plain PyTorch and f64."""

import torch
from torch.nn import functional

# Tables 0 and 2 share a width but are no neighbours, and two features share table 0.
SHAPES, FEATURES = [(50, 8), (7, 20), (300, 8), (3, 132)], [0, 1, 2, 0, 3]


def draw_bags(batch=9, longest=6, shapes=SHAPES, features=FEATURES):
    lengths = torch.randint(longest + 1, (len(features), batch))
    ids = [
        torch.randint(shapes[table][0], (own.sum(),)) for table, own in zip(features, lengths, strict=True)
    ]
    return torch.cat(ids), functional.pad(lengths.flatten().cumsum(0), (1, 0))


def pool(weights, indices, offsets, scale=None, mode="sum", features=FEATURES):
    batch, parts = (len(offsets) - 1) // len(features), []
    for feature, table in enumerate(features):
        own = offsets[feature * batch : (feature + 1) * batch + 1]
        ids = slice(own[0], own[-1])
        options = {"mode": mode, "per_sample_weights": None if scale is None else scale[ids]}
        parts.append(functional.embedding_bag(indices[ids], weights[table], own[:-1] - own[0], **options))
    return torch.cat(parts, 1)


def tables_of(module):
    return [module.table(table).double().cpu() for table in range(len(module.shapes))]


def gradients(weights, bags, grad, **options):
    """Of each table, and of the scale if there is one."""
    leaves = [tensor.double().requires_grad_() for tensor in (*weights, *bags[2:])]
    out = pool(leaves[: len(weights)], *bags[:2], *leaves[len(weights) :], **options)
    return out.detach(), torch.autograd.grad(out, leaves, grad.double())
