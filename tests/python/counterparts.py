"""For each op that has a gradient: inputs in f64, and what PyTorch would compute from them."""

from functools import partial

import pytest

torch = pytest.importorskip("torch")
functional = torch.nn.functional

ROWS, PADDING = 23, 4
LENGTHS = [3, 0, 1, 300, 7, 0, 129, 2]  # Of segments and bags.


def reals(*shape):
    return torch.randn(shape, dtype=torch.float64)


def below(bound, *shape):
    return torch.randint(bound, shape)


def offsets():
    return torch.tensor([0, *LENGTHS]).cumsum(0)


def sorted_ids():
    return torch.arange(len(LENGTHS)).repeat_interleave(torch.tensor(LENGTHS))


# Each counterpart takes a row width. It gives the op's inputs, and a function of them by name.


def embedding(width):
    weight = reals(ROWS, width)
    weight[PADDING] = 0  # PyTorch copies this row, where the library writes zeros.
    inputs = {"weight": weight, "indices": below(ROWS, 20, 11), "padding_idx": PADDING}
    return inputs, lambda weight, indices, padding_idx: functional.embedding(indices, weight, padding_idx)


def bag(mode, width, is_weighted=False):
    def function(weight, indices, offsets, padding_idx, scale=None):
        how = {"mode": mode, "per_sample_weights": scale, "padding_idx": padding_idx}
        return functional.embedding_bag(indices, weight, offsets, include_last_offset=True, **how)

    inputs = {"weight": reals(ROWS, width), "indices": below(ROWS, sum(LENGTHS)), "offsets": offsets()}
    inputs |= {"padding_idx": PADDING} | ({"scale": reals(sum(LENGTHS))} if is_weighted else {})
    return inputs, function


def terms_for(reducer, width):
    terms = reals(sum(LENGTHS), 2, width)
    if reducer in ("max", "min"):
        return terms.round() + 0.5  # Ties, but not with the output's old 0, which PyTorch would count.
    if reducer == "prod":
        terms = (terms / 8).exp() * terms.sign()
        terms[[0, 10, 11], 0] = 0  # One zero in a segment, and two in another.
    return terms


def reduction(form, reducer, width):
    """scatter_reduce stands in for all forms, since segment_reduce does not split a negative gradient."""
    ids = sorted_ids()[torch.randperm(sum(LENGTHS))] if form == "unsorted_segment" else sorted_ids()
    terms = terms_for(reducer, width)
    if form == "unsorted_segment":
        terms = terms[ids.argsort(stable=True).argsort()]

    def function(input, **_):
        empty = input.new_full((len(LENGTHS), 2, width), reducer == "prod")
        name = f"a{reducer}" if reducer in ("max", "min") else reducer
        return empty.scatter_reduce(0, ids.view(-1, 1, 1).expand_as(input), input, name, include_self=False)

    return {"input": terms} | ({"offsets": offsets()} if form == "csr" else {"ids": ids}), function


def segment_softmax(width):
    inputs = {"input": 5 * reals(sum(LENGTHS), width), "ids": sorted_ids(), "num_segments": len(LENGTHS)}
    return inputs, lambda input, **_: torch.cat([part.softmax(0) for part in input.split(LENGTHS)])


def index_select(width):
    inputs = {"src": reals(3, ROWS, width), "axis": 1, "indices": below(ROWS, 200)}
    return inputs, lambda src, axis, indices: src.index_select(axis, indices)


def gather(width):
    inputs = {"src": reals(3, ROWS, width), "axis": -2, "indices": below(ROWS, 3, 200, width)}
    return inputs, lambda src, axis, indices: src.gather(axis, indices)


def scatter_add(width):
    inputs = {"src": reals(3, 200, width), "axis": 1, "indices": below(ROWS, 3, 200, width)}
    inputs["out"] = reals(3, ROWS, width)
    return inputs, lambda src, axis, indices, out: out.scatter_add(axis, indices, src)


def index_add(width):
    inputs = {"src": reals(width, 200), "axis": -1, "indices": below(ROWS, 200), "alpha": -0.3}
    inputs["out"] = reals(width, ROWS)
    return inputs, lambda src, axis, indices, alpha, out: out.index_add(axis, indices, src, alpha=alpha)


def where(width):
    inputs = {"cond": reals(ROWS, 1) > 0, "a": reals(3, ROWS, width), "b": reals(width)}
    return inputs, lambda cond, a, b: torch.where(cond, a, b)


def masked_fill(width):
    inputs = {"input": reals(3, ROWS, width), "mask": reals(ROWS, width) > 0, "value": -2.5}
    return inputs, lambda input, mask, value: input.masked_fill(mask, value)


COUNTERPARTS = {
    **{
        f.__name__: f
        for f in (
            embedding,
            segment_softmax,
            index_select,
            gather,
            scatter_add,
            index_add,
            where,
            masked_fill,
        )
    },
    **{f"embedding_bag_{mode}": partial(bag, mode) for mode in ("sum", "mean", "max")},
    "embedding_bag_weighted": partial(bag, "sum", is_weighted=True),
    **{f"csr_{reducer}": partial(reduction, "csr", reducer) for reducer in ("sum", "mean", "max")},
    **{
        f"{form}_{reducer}": partial(reduction, form, reducer)
        for form in ("segment", "unsorted_segment")
        for reducer in ("sum", "mean", "max", "min", "prod")
    },
}
