"""An op, its bound arguments and its plans."""

import ctypes
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from . import _abi
from ._calls import Form, form_of, pack
from ._context import Context
from ._extension import native
from ._faults import Check, checks_indices, raise_deferred, run_checked
from ._packed import Formats
from ._registry import Cell, read_cell, read_parameter, read_sizes
from ._shapes import Shapes
from ._signature import Signature
from ._status import check
from ._tracking import refuse_tracing, tensors_in, track_writes
from ._variants import bits_of, names_in

Types = frozenset[tuple[str, str | None]]  # Pairs of a type variable and its dtype.

_CPU = Context()


class Op:
    """One of Library.ops."""

    def __init__(self, dll: ctypes.CDLL, struct: _abi.Op, siblings: Mapping[str, "Op"]) -> None:
        self._dll = dll
        self._struct = struct
        self._siblings = siblings  # All ops of its library.
        # Finds the op that has the kernels for some types and a device, where this one may lack them.
        self._runner: Callable[[Op, Types, int], Op] | None = None
        self._dtype_files: tuple[Any, ...] = ()  # Those beside its spec, which its derivatives need too.
        self.name: str = struct.name.decode()
        self.doc: str = struct.doc.decode()
        self.formula: str = struct.formula.decode()
        self.gradient_of: str | None = struct.gradient_of.decode() if struct.gradient_of else None
        self.type_variables: tuple[str, ...] = tuple(
            struct.type_names[i].decode() for i in range(struct.type_count)
        )
        self._sizes = read_sizes(dll, struct)
        parameters = (read_parameter(dll, struct, i, self._sizes) for i in range(struct.arg_count))
        self.parameters = {parameter.name: parameter for parameter in parameters}

    def __repr__(self) -> str:
        return f"<indexsmith.Op {self.name}({', '.join(self._signature.names)})>"

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        return tuple(read_cell(self._dll, self._struct, i) for i in range(self._struct.cell_count))

    @cached_property
    def _signature(self) -> Signature:
        shapes = Shapes(self._dll, self._struct, list(self.parameters.values()), list(self._sizes))
        return Signature(
            self.name, self.parameters, shapes, Formats(self._dll, self._struct, self.parameters)
        )

    @cached_property
    def _form(self) -> Form:
        return form_of(self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs where its arrays are, and returns the outputs. It makes those that are not passed by name."""
        result = native().attempt(self._form, args, kwargs)
        if result is not NotImplemented:
            return result
        raise_deferred()
        values = self._signature.name_arguments(args, kwargs)
        tensors, given = self._tensors_in(values)
        refuse_tracing(self.name, tensors)
        track_writes(self.name, tensors, given)
        result = self._run(values)
        results = tensors_in(result if isinstance(result, tuple) else [result])
        track_writes(self.name, tensors, [made for made in results if not any(made is old for old in given)])
        return result

    def _run(self, values: dict[str, Any], wanted: Check | None = None) -> Any:
        """Leaves autograd and earlier faults to the caller. With a check, a fault raises."""
        if may_wait := checks_indices.get():
            wanted = Check(IndexError, wanted.subject if wanted else self.name)
        if not wanted:
            return self._run_unchecked(values)
        like = self._signature.first_tensor(values)
        return run_checked(partial(native().run, self._form, (), values), self._dll, like, wanted, may_wait)

    def _run_unchecked(self, values: dict[str, Any]) -> Any:
        """Raises for no bad index, even within `checking_indices`."""
        return native().run(self._form, (), values, 0)

    def _tensors_in(self, values: dict[str, Any]) -> tuple[list[Any], list[Any]]:
        """PyTorch's tensors among all the values, and among the outputs."""
        outputs = [values.get(output.name) for output in self._signature.outputs]
        return tensors_in(values.values()), tensors_in(outputs)

    def bind(self, /, **values: Any) -> "Args":
        """Takes the spec's arguments by name, outputs included. None is the same as leaving one out."""
        return Args(self, values)

    def call(self, args: "Args", context: Context = _CPU) -> None:
        """Plans and runs. With no workspace in the context, the library borrows its own."""
        struct = args._for_run(self, context.device)
        check(self._dll, self._dll.ixs_op_call(self._struct, context._checked_struct(), struct))

    def plan(
        self,
        args: "Args",
        context: Context = _CPU,
        *,
        force: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
    ) -> "Plan":
        """Reads no data, so the tensors may be on any device, or on PyTorch's "meta".

        `force` and `exclude` name kernel variants, as for ixs_op_plan_with.
        """
        forced, excluded = bits_of(self._dll, force), bits_of(self._dll, exclude)
        struct, packed = _abi.Plan(), args._current(self, None)
        check(
            self._dll,
            self._dll.ixs_op_plan_with(self._struct, context._struct, packed, forced, excluded, struct),
        )
        return Plan(self, struct)


class Args:
    """An ixs_<op>_args, from Op.bind, for any number of calls.

    It keeps its arrays alive, and follows one that gets other memory or another shape.
    """

    def __init__(self, op: Op, values: dict[str, Any]) -> None:
        self._op = op
        self._values = values
        for name in values.keys() - op.parameters.keys() - op._signature.formats.choices.keys():
            raise TypeError(f"{op.name} has no argument '{name}'; it takes {', '.join(op.parameters)}")
        pack(op, values, None)
        op._signature.require_arguments(values)
        self._tensors, self._written = op._tensors_in(values)
        self._tracked: object = None

    def _current(self, op: Op, device: str | None) -> Any:
        if op is not self._op:
            raise ValueError(f"{op.name}: the arguments were bound by another Op, {self._op.name}")
        raise_deferred()
        return pack(op, self._values, device)

    def _for_run(self, op: Op, device: str) -> Any:
        struct = self._current(op, device)
        refuse_tracing(op.name, self._tensors if self._written else [])
        self._tracked = track_writes(op.name, self._tensors, self._written, self._tracked)
        return struct


@dataclass(frozen=True)
class Sku:
    op: str
    types: str
    arch: str
    schedule: str
    name: str  # Stable, for cache keys.


@dataclass(frozen=True)
class Precision:
    math: str | None  # None if the op only moves bits.
    accumulator: str | None
    deterministic: bool
    bit_stable: bool


class Plan:
    """An ixs_plan, from Op.plan."""

    def __init__(self, op: Op, struct: _abi.Plan) -> None:
        self._op = op
        self._struct = struct
        dll = op._dll
        self.workspace_size: int = dll.ixs_plan_workspace_size(struct)
        sku = dll.ixs_plan_sku(struct).contents
        self.sku = Sku(*(text.decode() for text in (sku.op, sku.types, sku.arch, sku.schedule, sku.name)))
        precision = dll.ixs_plan_precision(struct).contents
        self.precision = Precision(
            _abi.dtype_name(dll, precision.math),
            _abi.dtype_name(dll, precision.accumulator),
            precision.deterministic,
            precision.bit_stable,
        )

    def can_implement(self, args: Args, context: Context = _CPU) -> bool:
        """Whether `run` would accept these. If not, `run` raises the reason and writes nothing."""
        op = self._op
        struct = args._current(op, context.device)
        return not op._dll.ixs_op_can_implement(op._struct, self._struct, context._checked_struct(), struct)

    def variants(self, args: Args, context: Context = _CPU) -> tuple[str, ...]:
        """The kernel variants that `run` would launch. The context needs no workspace."""
        op, launched = self._op, ctypes.c_uint64()
        struct = args._current(op, context.device)
        check(
            op._dll,
            op._dll.ixs_op_variants(op._struct, self._struct, context._checked_struct(), struct, launched),
        )
        return names_in(op._dll, launched.value)

    def run(self, args: Args, context: Context = _CPU) -> None:
        """Never allocates: the context brings `workspace_size` bytes."""
        op = self._op
        struct = args._for_run(op, context.device)
        check(op._dll, op._dll.ixs_op_run(op._struct, self._struct, context._checked_struct(), struct))
