"""Many embedding tables that are pooled together, and updated in the backward pass."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from .._faults import Check, raise_deferred
from .._function import Function, shipped_function
from ._eager import eager
from ._functional import require_tensors
from ._optimizers import Optimizer
from ._streams import side_by_side
from ._table_layout import Run, Store, ask_for_huge_pages, runs_of, spread

_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
_BAD_ID = Check(
    IndexError, "EmbeddingTables: an id is outside its own table (the value and bound below are not the id's)"
)
_BAD_OFFSETS = Check(RuntimeError, "EmbeddingTables")


class EmbeddingTables(torch.nn.Module):  # type: ignore[misc]
    """`shapes` has the rows and the width of each table, and `features` the table of each feature.

    `optimizer` is "sgd", "adagrad", "rowwise_adagrad", "adam", or an op from `indexsmith.compile`.
    `options` are its scalars, such as `rate`.
    """

    def __init__(
        self,
        shapes: Iterable[tuple[int, int]],
        features: Iterable[int] | None = None,
        *,
        mode: str = "sum",
        optimizer: str | Function = "sgd",
        checks_ids: bool = True,
        device: Any = None,
        dtype: Any = None,
        **options: float,
    ) -> None:
        super().__init__()
        self.shapes = [(int(rows), int(width)) for rows, width in shapes]
        self.features = list(range(len(self.shapes)) if features is None else features)
        if mode not in ("sum", "mean"):
            raise ValueError(f"mode is '{mode}', but must be sum or mean")
        if not self.features or not set(self.features) <= set(range(len(self.shapes))):
            raise ValueError(f"features must name some of the {len(self.shapes)} tables, by their numbers")
        if min(map(min, self.shapes)) < 0:
            raise ValueError("a table's rows and width cannot be negative")
        self.mode, self.checks_ids, self.options = mode, checks_ids, options
        self._tables_of_ones: dict[tuple[torch.device, int], dict[str, Tensor]] = {}
        self._optimizer = Optimizer(optimizer)
        self._optimizer.check(options, has_scale=False)
        # Autograd visits only what leads to a tensor that needs a gradient.
        with torch.inference_mode(False):
            self._anchor = torch.empty(0, device="cpu", requires_grad=True)
        self._first_rows: dict[int, int] = {}
        self._runs = runs_of([self.shapes[table][1] for table in self.features])
        self._columns = sum(self.shapes[table][1] for table in self.features)
        used = dict.fromkeys(run.width for run in self._runs)
        self._runs_by_width = [[run for run in self._runs if run.width == width] for width in used]
        self.register_buffer("step", torch.zeros((), dtype=torch.int64, device=device))
        widths = dict.fromkeys(width for _, width in self.shapes)
        self.widths = torch.nn.ModuleDict({str(w): self._make_store(w, device, dtype) for w in widths})
        self.reset_parameters()

    def _make_store(self, width: int, device: Any, dtype: Any) -> Store:
        rows = {table: self._own_rows(table) for table, shape in enumerate(self.shapes) if shape[1] == width}
        self._first_rows |= dict(zip(rows, accumulate(rows.values(), initial=0), strict=False))
        weight = torch.empty(sum(rows.values()), width, device=device, dtype=dtype)
        if weight.dtype not in _DTYPES:
            raise TypeError(f"tables are float32, float16 or bfloat16, not {weight.dtype}")
        places = [
            (self._first_rows[table], rows[table]) if table in rows else (0, 0) for table in self.features
        ]
        return Store(weight, self._optimizer.make_state(weight), places)

    def _own_rows(self, table: int) -> int:
        return self.shapes[table][0]

    @classmethod
    def from_bags(cls, bags: Iterable[Any], features: Iterable[int] | None = None, **options: Any) -> Any:
        """Copies the weights of some nn.EmbeddingBag, and takes their mode, device and dtype."""
        bags = list(bags)
        if len({bag.mode for bag in bags}) != 1:
            raise ValueError("there must be some bags, all with one mode")
        if any(
            bag.padding_idx is not None or bag.max_norm is not None or bag.scale_grad_by_freq for bag in bags
        ):
            raise NotImplementedError("EmbeddingTables has no padding_idx, max_norm or scale_grad_by_freq")
        usual = {"mode": bags[0].mode, "device": bags[0].weight.device, "dtype": bags[0].weight.dtype}
        module = cls([bag.weight.shape for bag in bags], features, **usual | options)
        for table, bag in enumerate(bags):
            module.load_table(table, bag.weight)
        return module

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        self.step.zero_()
        for store in self.widths.values():
            store.weight.normal_(generator=generator)
            for state in store.state().values():
                state.zero_()

    def table(self, number: int) -> Tensor:
        """A view of its rows."""
        weight: Tensor = self.widths[str(self.shapes[number][1])].weight
        return weight.narrow(0, self._first_rows[range(len(self.shapes))[number]], self._own_rows(number))

    def load_table(self, number: int, weight: Tensor) -> None:
        if weight.shape != self.shapes[number]:
            raise ValueError(f"table {number} has the shape {self.shapes[number]}, not {tuple(weight.shape)}")
        self.table(number).copy_(self._own_part(weight.detach()))

    def _own_part(self, weight: Tensor) -> Tensor:
        return weight

    def extra_repr(self) -> str:
        return (
            f"{len(self.shapes)} tables, {len(self.features)} features, {self.mode}, {self._optimizer.name}"
        )

    @eager
    def forward(self, indices: Tensor, offsets: Tensor, per_sample_weights: Tensor | None = None) -> Tensor:
        """Bag b of feature f is number f * B + b. The result is f32, with the features side by side."""
        scale = per_sample_weights
        require_tensors(
            "EmbeddingTables", self._buffers["step"], indices, offsets, *([] if scale is None else [scale])
        )
        count = len(self.features)
        if indices.dim() != 1 or offsets.dim() != 1 or not offsets.numel() or (offsets.numel() - 1) % count:
            raise ValueError(f"indices and offsets must be vectors, with {count} * B + 1 offsets")
        if scale is not None and (scale.shape != indices.shape or self.mode != "sum"):
            raise ValueError("per_sample_weights needs mode 'sum', and the shape of indices")
        if indices.dtype != offsets.dtype:
            dtype = torch.promote_types(indices.dtype, offsets.dtype)
            indices, offsets = indices.to(dtype), offsets.to(dtype)
        return self._forward(indices, offsets, None if scale is None else scale.float())

    def _forward(self, indices: Tensor, offsets: Tensor, scale: Tensor | None) -> Tensor:
        out = self._record(indices, offsets, scale, self.mode)
        self._check(indices, offsets)
        return out

    def _ones(self, device: torch.device, columns: int) -> dict[str, Tensor]:
        """Tables with the rows of the whole ones, and no memory. They tell which ids are good."""
        if (key := (device, columns)) not in self._tables_of_ones:
            rows = [self.shapes[table][0] for table in self.features]
            counts, one = torch.tensor(rows, device=device), self.table(0).new_ones(())
            places = {"first_rows": torch.zeros_like(counts), "row_counts": counts}
            self._tables_of_ones[key] = places | {"weight": one.expand(max(rows), columns)}
        return self._tables_of_ones[key]

    def _check(self, indices: Tensor, offsets: Tensor) -> None:
        """Pools no columns. With one bag for each feature, an id's table is soon found."""
        raise_deferred()
        if not self.checks_ids or not (batch := self._batch(offsets)):
            return
        op, tables = shipped_function("tables_sum")._load(), self._ones(indices.device, 0)
        op._run(tables | {"indices": indices[:0], "offsets": offsets, "B": batch}, _BAD_OFFSETS)
        op._run(tables | {"indices": indices, "offsets": offsets[::batch], "B": 1}, _BAD_ID)

    def _record(self, indices: Tensor, offsets: Tensor, scale: Tensor | None, mode: str) -> Tensor:
        if self.training:
            self._optimizer.check(self.options, scale is not None)
        return _Pooling.apply(self, mode, self._anchor if self.training else None, indices, offsets, scale)

    def _batch(self, offsets: Tensor) -> int:
        return int(offsets.shape[0] - 1) // len(self.features)

    def _store_of(self, run: Run) -> Store:
        return self._modules["widths"][str(run.width)]  # type: ignore[no-any-return]

    def _bags_of(self, run: Run, indices: Tensor, offsets: Tensor) -> dict[str, Any]:
        bags = {"indices": indices, "offsets": run.of_offsets(offsets, self._batch(offsets))}
        return self._store_of(run).tables_of(run) | bags

    def _pool(self, indices: Tensor, offsets: Tensor, scale: Tensor | None, mode: str) -> Tensor:
        op = shipped_function(f"tables_{mode if scale is None else 'weighted'}")._load()
        out = indices.new_empty((self._batch(offsets), self._columns), dtype=torch.float32)
        ask_for_huge_pages(out)
        for run in side_by_side(self._runs, out):
            more = {"out": run.of_output(out)} | ({} if scale is None else {"scale": scale})
            op._run_unchecked(self._bags_of(run, indices, offsets) | more)
        return out

    def _scale_gradient(self, indices: Tensor, offsets: Tensor, scale: Tensor, grad: Tensor) -> Tensor:
        op, total = shipped_function("tables_weighted_backward")._load(), torch.zeros_like(scale)
        for run in self._runs:
            more = {"scale": scale, "grad_out": run.of_output(grad), "grad_scale": total, "accumulate": True}
            op._run_unchecked(self._bags_of(run, indices, offsets) | more | {"with_grad_weight": False})
        return total

    def _divided(self, rows: Tensor, indices: Tensor, offsets: Tensor) -> Tensor:
        """Divides each bag's part of an output by the count of its good ids."""
        bags = {"indices": indices, "offsets": offsets, "B": len(rows)}
        counts = shipped_function("tables_sum")._load()._run_unchecked(self._ones(indices.device, 1) | bags)
        counts.clamp_(min=1)
        parts = [(run.of_output(rows) / counts[:, run.first : run.end]).flatten(1) for run in self._runs]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]

    def _update(self, indices: Tensor, offsets: Tensor, scale: Tensor | None, grad: Tensor) -> None:
        """One call takes all features of a width, since any of them may share a table."""
        step = self._buffers["step"].add_(1)
        # These come first, since a CPU's kernels push Python out of the caches.
        calls = [(runs, self._update_of(runs, indices, offsets, scale, step)) for runs in self._runs_by_width]
        for runs, values in side_by_side(calls, grad):
            self._optimizer.run(values | {"grad_out": spread(grad, runs)})

    def _update_of(
        self, runs: list[Run], indices: Tensor, offsets: Tensor, scale: Tensor | None, step: Tensor
    ) -> dict[str, Any]:
        span = runs[0]._replace(end=runs[-1].end)
        values = self._bags_of(span, indices, offsets) | self._store_of(span).state()
        if offsets.is_cpu and len(self._runs) > 1:  # A CPU can tell the span's ids, with no wait.
            own = values["offsets"].clamp(0, len(indices))
            first, end = int(own[0]), int(own[-1])
            values |= {"indices": indices[first:end], "offsets": own.sub_(first)}
            scale = None if scale is None else scale[first:end]
        return self._optimizer.complete(values | self.options, scale, step)


class _Pooling(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any,
        tables: EmbeddingTables,
        mode: str,
        anchor: Tensor | None,
        indices: Tensor,
        offsets: Tensor,
        scale: Tensor | None,
    ) -> Tensor:
        ctx.tables, ctx.mode = tables, mode
        # The scale's gradient reads the tables. Once they are saved, autograd refuses it after an update.
        read = [store.weight for store in tables.widths.values()] if ctx.needs_input_grad[-1] else []
        ctx.save_for_backward(indices, offsets, scale, *read)
        return tables._pool(indices, offsets, scale, mode)

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        tables, (indices, offsets, scale, *_) = ctx.tables, ctx.saved_tensors
        *_, updates, _, _, has_scale_gradient = ctx.needs_input_grad
        grad = tables._divided(grad, indices, offsets) if ctx.mode == "mean" else grad
        # The kernels are several times slower on a gradient that is broadcast or transposed.
        grad = grad if grad.stride(1) == 1 else grad.contiguous()
        of_scale = tables._scale_gradient(indices, offsets, scale, grad) if has_scale_gradient else None
        if updates:
            tables._update(indices, offsets, scale, grad)
        return (*[None] * 5, of_scale)
