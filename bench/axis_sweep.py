"""Generates the sweep's gathers and scatters: along each axis, at several ranks, batch sizes and skews."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from .workloads import Recipe, Workload

_ELEMENTS = 1 << 24

# The axes before the indexed one, and those after it. It gets as many terms as make up _ELEMENTS.
_BATCHES: list[tuple[tuple[int, ...], tuple[int, ...]]] = [
    ((), ()),
    ((4,), ()),
    ((256,), ()),
    ((16384,), ()),
    ((1 << 20,), ()),
    ((), (4,)),
    ((), (64,)),
    ((), (4096,)),
    ((16,), (64,)),
    ((8, 16), (32,)),
]

# For each op, the terms of an average target and the draws of their ids.
_EVERY_SPREAD = list(product((1, 16), ("uniform", "zipf 1.0")))
_SPREADS = {
    "gather": _EVERY_SPREAD,
    "scatter_add": _EVERY_SPREAD,
    "scatter_max": [(16, "uniform"), (1, "zipf 1.0")],
    "scatter_mean": [(16, "uniform")],
    "scatter": [(1, "distinct")],
    "gather_backward": [(1, "uniform")],
}


@dataclass(frozen=True)
class _Layout:
    before: tuple[int, ...]
    after: tuple[int, ...]
    is_expanded: bool  # Whether all batches have the same ids, with a stride of 0.

    def workload(self, op: str, terms: int, targets: int, draw: str, *, zeroed: bool) -> Workload:
        axis, shape = len(self.before), (*self.before, terms, *self.after)
        stored = tuple(size if at == axis or not self.is_expanded else 1 for at, size in enumerate(shape))
        indices = Recipe("i64", stored, expanded=shape, below=targets, draw=draw, axis=axis)
        is_read = op == "gather" or not (zeroed or op == "gather_backward")
        values = Recipe("f32", shape)
        table = Recipe(
            "f32", (*self.before, targets, *self.after), at="indices" if is_read else None, axis=axis
        )
        tensors = {
            "gather": {"src": table, "out": values},
            "gather_backward": {"grad_out": values, "grad_src": table},
        }.get(op, {"src": values, "out": table})
        layout = "expanded" if self.is_expanded else "each"
        name = f"{op}/{layout}-{draw.split()[0]}/{'x'.join(map(str, shape))}/axis{axis}-into{targets}"
        return Workload(name, op, tensors | {"indices": indices}, {"axis": axis}, zeroed=zeroed)


def axis_workloads(scale: float = 1) -> Iterator[Workload]:
    """Yields workloads named like scatter_add/each-zipf/256x65536/axis1-into4096."""
    for (op, spreads), (before, after), is_expanded in product(_SPREADS.items(), _BATCHES, (False, True)):
        if is_expanded and not before + after:
            continue
        terms = max(1, round(_ELEMENTS * scale) // math.prod(before + after))
        for length, draw in spreads:
            layout = _Layout(before, after, is_expanded)
            yield layout.workload(op, terms, max(1, terms // length), draw, zeroed=op.startswith("scatter"))
    # A few terms into a large output, which is updated in place where the op allows.
    for op, is_expanded in product(_SPREADS, (False, True)):
        targets = max(8, round(2_000_000 * scale))
        yield _Layout((), (32,), is_expanded).workload(op, 8, targets, "distinct", zeroed=False)
