"""PyTorch's functions in terms of the library's ops. An adapter makes views, and turns lengths into ids."""

import torch

import indexsmith.torch


def _narrowed(tensor, index, dim):
    """PyTorch's index may cover less than all of the axes. That of `dim` stays whole."""
    return tensor[tuple(slice(None if a == dim else n) for a, n in enumerate(index.shape))]


class Adapters:
    def __init__(self, library):
        self.library, self.ops = library, indexsmith.torch.load(library)
        self.functions = indexsmith.Library(library).ops

    def embedding(self, weight, indices, **options):
        return indexsmith.torch.embedding(indices, weight, **options, library=self.library)

    def embedding_bag(self, weight, indices, **options):
        return indexsmith.torch.embedding_bag(indices, weight, **options, library=self.library)

    def index_select(self, input, dim, index):
        result = self.ops.index_select(torch.atleast_1d(input), dim, index.view(-1))
        return result if input.dim() else result.view(())

    def index_add(self, input, dim, index, source, alpha=1):
        source, out = torch.atleast_1d(source, input)
        return self.ops.index_add(source, dim, index.view(-1), out, alpha).view(input.shape)

    def index_copy(self, input, dim, index, source):
        source, out = torch.atleast_1d(source, input)
        return self.ops.index_copy(source, dim, index.view(-1), out).view(input.shape)

    def gather(self, input, dim, index):
        input, picks = torch.atleast_1d(input, index)
        if not index.numel():  # PyTorch then takes any dtype and rank.
            picks = index.new_empty([0] * input.dim(), dtype=torch.int64)
        return self.ops.gather(_narrowed(input, picks, dim % input.dim()), dim, picks).view(index.shape)

    def scatter(self, input, dim, index, src, reduce=None):
        op = {None: self.ops.scatter, "add": self.ops.scatter_add, "multiply": self.ops.scatter_prod}[reduce]
        return self._scatter(op, input, dim, index, src)

    def scatter_add(self, input, dim, index, src):
        return self._scatter(self.ops.scatter_add, input, dim, index, src)

    def scatter_reduce(self, input, dim, index, src, reduce, include_self=True):
        if reduce == "sum":
            return self.scatter_add(
                input if include_self else self.scatter(input, dim, index, 0), dim, index, src
            )
        op = getattr(self.ops, f"scatter_{reduce.removeprefix('a')}")
        return self._scatter(op, input, dim, index, src, include_self)

    def _scatter(self, op, input, dim, index, src, *options):
        out, index = torch.atleast_1d(input.clone(), index)
        src = torch.atleast_1d(src) if torch.is_tensor(src) else input.new_tensor(src).expand(index.shape)
        covered = _narrowed(out, index, dim % out.dim())
        covered.copy_(op(_narrowed(src, index, None), dim, index, covered.clone(), *options))
        return out.view(input.shape)

    def segment_reduce(self, data, reduce, axis, unsafe, lengths=None, offsets=None, **options):
        ends = torch.nn.functional.pad(lengths.cumsum(-1), (1, 0)) if offsets is None else offsets
        terms = torch.arange(data.shape[axis], device=data.device).expand(*ends.shape[:-1], -1)
        ids = torch.searchsorted(ends, terms.contiguous(), right=True) - 1
        name, count = f"segment_{reduce}", ends.shape[-1] - 1
        # As a plain function first, whose refusals name the cause.
        self.functions[name](data.detach().movedim(axis, 0), ids, count, **options)
        return getattr(self.ops, name)(data.movedim(axis, 0), ids, count).movedim(0, axis)

    def where(self, input, condition, other):
        return self.ops.where(condition, input, other)

    def masked_fill(self, input, mask, value):
        input = input.expand(torch.broadcast_shapes(input.shape, mask.shape))
        if torch.is_tensor(value):
            return self.ops.where(mask, value.to(input), input)
        return self.ops.masked_fill(input, mask, value)

    def one_hot(self, indices, num_classes):
        return self.ops.one_hot(
            indices, int(indices.max()) + 1 if num_classes < 0 else num_classes, torch.int64
        )
