"""Prepares the calls of the PyTorch peers. Each function returns None if its peer cannot run the problem."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .eager import Peer, bag_of_each, find_eager
from .problem import BAGS, SORTED, PeerCall, Problem


def _ready_made(problem: Problem) -> dict[str, Any]:
    """Returns the arguments, with what PyTorch's forward pass would have saved for a gradient."""
    if problem.op in ("embedding_bag_sum_backward", "embedding_bag_weighted_backward"):
        return problem.arguments | {"bags": bag_of_each(problem["offsets"], problem["indices"])}
    return problem.arguments


def eager(problem: Problem) -> PeerCall | None:
    function = find_eager(problem.op, problem.arguments)
    if not function:
        return None
    arguments = _ready_made(problem)
    if problem.reducer == "max" and "ids" in arguments:
        arguments = arguments | {"ids": problem["ids"].long()}  # scatter_reduce takes only i64 ids.
    if problem.zeroed:
        return PeerCall(lambda: function(**arguments | {"out": problem.out.zero_()}))
    return PeerCall(partial(function, **arguments))


@contextmanager
def deterministic_mode() -> Iterator[None]:
    # The mode would also fill each new tensor with NaN, which repeatable results do not need.
    torch.utils.deterministic.fill_uninitialized_memory = False
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)
        torch.utils.deterministic.fill_uninitialized_memory = True  # The compiler's cache key includes it.


def preallocated(problem: Problem) -> PeerCall | None:
    out = torch.empty_like(problem.out)
    if problem.op == BAGS:
        return None
    if problem.op == "where":
        return PeerCall(partial(torch.where, problem["cond"], problem["a"], problem["b"], out=out))
    if problem.op == "embedding":
        indices, rows = problem["indices"].flatten(), out.flatten(0, -2)
        return PeerCall(partial(torch.index_select, problem["weight"], 0, indices, out=rows))
    if problem.op == "index_select":
        return PeerCall(
            partial(torch.index_select, problem["src"], problem["axis"], problem["indices"], out=out)
        )
    terms, ids = problem.terms_and_ids()
    ids = ids.long()
    if problem.reducer == "sum":
        return PeerCall(lambda: out.zero_().index_add_(0, ids, terms))
    index = ids.view(-1, *[1] * (terms.dim() - 1)).expand_as(terms)
    return PeerCall(lambda: out.zero_().scatter_reduce_(0, index, terms, "amax", include_self=False))


def compiled(problem: Problem) -> PeerCall | None:
    function, arguments = find_eager(problem.op, problem.arguments), _ready_made(problem)
    if problem.op == BAGS:  # The compiler leaves embedding_bag as it is, but fuses the two forms below.
        arguments = {name: problem[name] for name in ("weight", "indices", "out")}
        if problem.has_equal_bags():
            function = _sum_equal_bags
        else:
            function, arguments = _sum_ragged_bags, arguments | {"bags": problem.bag_ids()}
    if function and problem.zeroed:
        function = partial(_from_zeros, function)
    torch.compiler.reset()  # torch.compile limits how many shapes of one function it compiles.
    return PeerCall(partial(torch.compile(function, dynamic=False, fullgraph=True), **arguments))


def _from_zeros(function: Peer, out: Tensor, **arguments: Any) -> Tensor:
    return function(out=torch.zeros_like(out), **arguments)


def _sum_equal_bags(weight: Tensor, indices: Tensor, out: Tensor) -> Tensor:
    return torch.nn.functional.embedding(indices.view(len(out), -1), weight).sum(1)


def _sum_ragged_bags(weight: Tensor, indices: Tensor, bags: Tensor, out: Tensor) -> Tensor:
    return weight.new_zeros(out.shape).index_add_(0, bags, torch.nn.functional.embedding(indices, weight))


def segment_reduce(problem: Problem) -> PeerCall | None:
    if problem.op not in SORTED:
        return None
    offsets = problem.offsets()
    # `unsafe` leaves out checks that wait for the device.
    return PeerCall(
        partial(torch.segment_reduce, problem["input"], problem.reducer, offsets=offsets, unsafe=True)
    )


def csr_product(problem: Problem) -> PeerCall | None:
    """Leaves out unsorted ids, for which making the matrix would be the sort that is being timed."""
    if problem.op == BAGS:
        dense, columns = problem["weight"], problem["indices"].int()
    elif problem.op == "segment_sum":
        dense = problem["input"].reshape(len(problem["input"]), -1)
        columns = torch.arange(len(dense), dtype=torch.int32, device=dense.device)
    else:
        return None
    ones, shape = dense.new_ones(len(columns)), (len(problem.out), len(dense))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch warns that the layout is in beta.
        matrix = torch.sparse_csr_tensor(
            problem.offsets().int(), columns, ones, shape, check_invariants=False
        )
    if dense.shape[1] == 1:
        return PeerCall(partial(torch.mv, matrix, dense[:, 0]))
    return PeerCall(partial(torch.mm, matrix, dense))
