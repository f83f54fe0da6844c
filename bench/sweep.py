"""Generates the sweep: cases that vary row width, size and distribution, to find cliffs between workloads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from indexsmith._abi import DTYPES

from .axis_sweep import axis_workloads
from .workloads import Recipe, Workload

Row = tuple[str, int]  # A row has a dtype and a width.
Arguments = tuple[dict[str, Recipe], dict[str, float]]

_WIDTHS: list[Row] = [
    *(("f32", width) for width in (1, 2, 3, 8, 13, 32, 50, 100, 255, 1024, 4097, 16384)),
    *(("bf16", width) for width in (1, 3, 4, 16, 17, 24, 101, 256, 770, 1001, 4096, 16383)),
]
_FEW_WIDTHS: list[Row] = [("f32", 8), ("bf16", 101), ("f32", 128), ("bf16", 4096)]
_BYTES = 256 << 20  # The rows total this size in the cases that vary the width.
_MAX_INDICES = 10**7
_ZIPF = "zipf 1.0"


@dataclass(frozen=True)
class Case:
    series: str  # The cases of a series differ only in n.
    n: int  # These two are 0 for the gathers and scatters of axis_sweep.py.
    row_bytes: int
    workload: Workload


@dataclass(frozen=True)
class _Size:
    dtype: str
    width: int
    n: int

    def rows(self, count: int) -> Recipe:
        return Recipe(self.dtype, (count, self.width))

    def indices(self, count: int, below: int, draw: str) -> Recipe:
        return Recipe("i32" if self.dtype == "f32" else "i64", (count,), below=below, draw=draw)

    def segments(self, length: float) -> int:
        return max(1, round(self.n / length))


def _embedding(size: _Size, draw: str = "uniform") -> Arguments:
    weight = replace(size.rows(2 * size.n), at="indices")
    return {"weight": weight, "indices": size.indices(size.n, 2 * size.n, draw), "out": size.rows(size.n)}, {}


def _select_first(size: _Size, draw: str = "uniform") -> Arguments:
    tensors, _ = _embedding(size, draw)
    return {"src": tensors.pop("weight"), **tensors}, {"axis": 0}


def _select_last(size: _Size, draw: str = "uniform") -> Arguments:
    """Reorders each of n rows."""
    src = replace(size.rows(size.n), at="indices", axis=1)
    indices = size.indices(size.width, size.width, draw)
    return {"src": src, "indices": indices, "out": size.rows(size.n)}, {"axis": 1}


def _select_columns(size: _Size) -> Arguments:
    """Takes n elements from each of a few long rows."""
    src = Recipe(size.dtype, (size.width, 2 * size.n), at="indices", axis=1)
    indices = size.indices(size.n, 2 * size.n, "uniform")
    return {"src": src, "indices": indices, "out": Recipe(size.dtype, (size.width, size.n))}, {"axis": 1}


def _where(size: _Size, cond: str, b: str) -> Arguments:
    shapes = {"full": (size.n, size.width), "column": (size.n, 1), "row": (1, size.width), "scalar": (1, 1)}
    return {
        "cond": Recipe("bool", shapes[cond]),
        "a": replace(size.rows(size.n), where="cond"),
        "b": Recipe(size.dtype, shapes[b], unless="cond"),
        "out": size.rows(size.n),
    }, {}


def _segments(size: _Size, length: float, draw: str = "uniform", *, in_order: bool = False) -> Arguments:
    count = size.segments(length)
    ids = replace(size.indices(size.n, count, draw), sorted=in_order)
    return {"input": size.rows(size.n), "ids": ids, "out": size.rows(count)}, {}


def _backward(size: _Size, length: float, draw: str = "uniform") -> Arguments:
    tensors, _ = _segments(size, length, draw)
    return {"grad_out": tensors["input"], "indices": tensors["ids"], "grad_weight": tensors["out"]}, {}


def _bags(size: _Size, length: float, draw: str = "uniform", lengths: str = "uniform") -> Arguments:
    tensors, _ = _embedding(size, draw)
    count = size.segments(length)
    offsets = Recipe(tensors["indices"].dtype, (count + 1,), terms=size.n, draw=lengths)
    return tensors | {"offsets": offsets, "out": size.rows(count)}, {}


_sorted = partial(_segments, in_order=True)

# "lenL" is the mean number of terms in a segment. These families run at every width, and at every size.
_MAIN: dict[str, Callable[[_Size], Arguments]] = {
    "embedding/uniform": _embedding,
    "index_select/last-uniform": _select_last,
    "where/row-mask": partial(_where, cond="column", b="row"),
    "segment_sum/len16": partial(_sorted, length=16),
    "unsorted_segment_sum/len16": partial(_segments, length=16),
    "embedding_bag_sum/len16": partial(_bags, length=16),
    "embedding_backward/len1-zipf": partial(_backward, length=1, draw=_ZIPF),
}

# These families run at a few widths.
_OTHERS: dict[str, Callable[[_Size], Arguments]] = {
    "embedding/zipf": partial(_embedding, draw=_ZIPF),
    "embedding/single": partial(_embedding, draw="single"),
    "index_select/first-uniform": _select_first,
    "index_select/first-zipf": partial(_select_first, draw=_ZIPF),
    "index_select/last-zipf": partial(_select_last, draw=_ZIPF),
    "index_select/last-single": partial(_select_last, draw="single"),
    "index_select/columns": _select_columns,
    "where/full": partial(_where, cond="full", b="full"),
    "where/column-mask": partial(_where, cond="row", b="scalar"),
    "segment_sum/len1": partial(_sorted, length=1),
    "segment_sum/len200": partial(_sorted, length=200),
    "segment_sum/len20000": partial(_sorted, length=20000),
    "segment_sum/len16-zipf": partial(_sorted, length=16, draw=_ZIPF),
    "segment_sum/len16-single": partial(_sorted, length=16, draw="single"),
    "unsorted_segment_sum/len1": partial(_segments, length=1),
    "unsorted_segment_sum/len200": partial(_segments, length=200),
    "unsorted_segment_sum/len20000": partial(_segments, length=20000),
    "unsorted_segment_sum/len16-zipf": partial(_segments, length=16, draw=_ZIPF),
    "unsorted_segment_sum/len16-single": partial(_segments, length=16, draw="single"),
    "embedding_bag_sum/len1": partial(_bags, length=1, lengths="fixed"),
    "embedding_bag_sum/len200": partial(_bags, length=200),
    "embedding_bag_sum/len16-zipf": partial(_bags, length=16, draw=_ZIPF),
    "embedding_bag_sum/len16-single": partial(_bags, length=16, draw="single"),
    "embedding_bag_sum/ragged": partial(_bags, length=16, lengths=_ZIPF),
    "embedding_bag_sum/one-bag": partial(_bags, length=_MAX_INDICES),
    "embedding_backward/len0.25": partial(_backward, length=0.25),
    "embedding_backward/len16": partial(_backward, length=16),
    "embedding_backward/len1-single": partial(_backward, length=1, draw="single"),
}

# These families of _OTHERS also run at several sizes, because their cost could grow faster than their size.
_SCALING = [
    "index_select/columns",
    "segment_sum/len16-single",
    "unsorted_segment_sum/len16-single",
    "unsorted_segment_sum/len16-zipf",
    "embedding_bag_sum/one-bag",
]


def sweep_cases(scale: float = 1) -> list[Case]:
    """Returns cases named op/variant/row/size, such as segment_sum/len16-zipf/f32x128/n524288."""
    cases = {}
    for family, build in (_MAIN | _OTHERS).items():
        for full in _sizes(family):
            size = replace(full, n=max(1, round(full.n * scale)))
            series = f"{family}/{size.dtype}x{size.width}"
            workload = Workload(f"{series}/n{size.n}", family.partition("/")[0], *build(size))
            row_bytes = DTYPES[size.dtype][1] * (1 if build is _select_columns else size.width)
            cases[workload.name] = Case(series, size.n, row_bytes, workload)
    cases |= {workload.name: Case(workload.name, 0, 0, workload) for workload in axis_workloads(scale)}
    return list(cases.values())


def _sizes(family: str) -> Iterator[_Size]:
    for dtype, width in _WIDTHS if family in _MAIN else _FEW_WIDTHS:
        yield _Size(dtype, width, min(_MAX_INDICES, _BYTES // (DTYPES[dtype][1] * width)))
    if family in _MAIN:
        yield from (_Size("f32", 16, 10**power) for power in range(8))
        yield from (_Size("bf16", 300, 10**power) for power in range(3, 7))
    elif family in _SCALING:
        yield from (_Size("f32", 16, 10**power) for power in range(3, 8))
