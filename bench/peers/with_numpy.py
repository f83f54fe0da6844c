"""Implements each op as a NumPy user would, with the output preallocated where NumPy allows it."""

from functools import partial
from typing import Any

import numpy as np
import torch

from .problem import BAGS, SORTED, PeerCall, Problem


def peer_call(problem: Problem) -> PeerCall | None:
    if problem.out.is_cuda or problem.out.dtype == torch.bfloat16:
        return None
    given = {name: value.numpy() for name, value in problem.arguments.items() if torch.is_tensor(value)}
    out = np.empty_like(problem.out.numpy())
    if problem.op == "where":
        return PeerCall(partial(np.where, given["cond"], given["a"], given["b"]))
    if problem.op in ("embedding", "index_select"):
        source, axis = given.get("weight", given.get("src")), problem.arguments.get("axis", 0)
        # The default mode copies through a buffer.
        return PeerCall(partial(np.asarray(source).take, given["indices"], axis, out, mode="clip"))

    reducer = np.maximum if problem.reducer == "max" else np.add
    if problem.op == BAGS or problem.op in SORTED:
        offsets = problem.offsets().numpy()
        filled = np.flatnonzero(np.diff(offsets))  # reduceat has no empty segments.
        starts = offsets[filled]

        def reduce_runs() -> Any:
            terms = given["weight"].take(given["indices"], 0) if problem.op == BAGS else given["input"]
            if len(filled) == len(out):
                return reducer.reduceat(terms, starts, out=out)
            out.fill(0)
            out[filled] = reducer.reduceat(terms, starts)
            return out

        return PeerCall(reduce_runs)

    terms, ids = (tensor.numpy() for tensor in problem.terms_and_ids())

    def scatter() -> Any:
        out.fill(-np.inf if problem.reducer == "max" else 0)
        reducer.at(out, ids, terms)
        return out

    return PeerCall(scatter)
