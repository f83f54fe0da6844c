"""What python/native/call.h needs to run an op: its form, and a pattern for each set of dtypes and ranks."""

import ctypes
import enum
import struct
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _abi
from ._arrays import ON_CPU, Description, device_name, short_name
from ._extension import describe, native
from ._frameworks import maker_beside, own_dtype
from ._registry import Parameter
from ._shapes import Shape
from ._status import check

if TYPE_CHECKING:
    from ._op import Op, Types

_ENTRY_POINTS = ("ixs_op_plan", "ixs_plan_workspace_size", "ixs_op_run_with")


class Role(enum.IntEnum):
    ARGUMENT = 0  # Of the spec. Only the function has the rest.
    SIZE = 1
    SIZES = 2
    SWITCH = 3
    CHOICE = 4  # Of a dtype.


class Form(NamedTuple):
    """Each argument has a slot."""

    op_name: str
    args_size: int
    slots: bytes  # The address of each one's ixs_arg, and its Role.
    names: tuple[str, ...]
    slot_of: dict[str, int]
    positions: bytes  # The slots that arguments with no name go to.
    patterns: dict[Any, "Pattern"]
    recipes: dict[Any, Any]
    prepare: Callable[[dict[str, Any]], "Pattern"]
    refuse_names: Callable[[tuple[Any, ...], dict[str, Any]], object]


class Pattern(NamedTuple):
    library: bytes
    blocks: bytes  # For each slot: the packed dtype that its bytes hold, and a block's values and bytes.
    outputs: bytes  # The slot and dtype of each.
    makers: tuple[Callable[..., Any] | None, ...]  # For each output, unless it is given or left out.
    shape_steps: tuple[bytes | None, ...]  # For each that is made, or that must agree with a given size.
    make_workspace: Callable[..., Any] | None
    raise_error: Callable[[int], None]


def form_of(op: "Op") -> Form:
    signature = op._signature
    roles = {size: Role.SIZES if is_variadic else Role.SIZE for size, is_variadic in signature.sizes.items()}
    roles |= dict.fromkeys(signature.switches.values(), Role.SWITCH)
    roles |= dict.fromkeys([*signature.types, *signature.formats.choices], Role.CHOICE)
    args = (op._dll.ixs_op_arg(op._struct, number).contents for number in range(len(op.parameters)))
    slots = [
        *((ctypes.addressof(arg), Role.ARGUMENT) for arg in args),
        *((0, role) for role in roles.values()),
    ]
    slot_of = {name: number for number, name in enumerate([*op.parameters, *roles])}
    return Form(
        op_name=op.name,
        args_size=op._struct.args_size,
        slots=b"".join(struct.pack("Pq", *slot) for slot in slots),
        names=(*op.parameters, *roles),
        slot_of=slot_of,
        positions=bytes(slot_of[name] for name in signature.names),
        patterns={},
        recipes={},
        prepare=partial(_prepare, op),
        refuse_names=signature.name_arguments,
    )


def pack(op: "Op", values: Mapping[str, Any], device: str | None) -> bytes:
    """Gives an ixs_<op>_args. C sees only addresses, so one on another kind of device would crash it."""
    packed, devices = native().pack(op._form, op._signature.formats.with_blocks(op.name, values))
    for name, number in devices.items() if device else ():
        if (own := device_name(values[name], number)) != device:
            raise ValueError(f"{op.name}: {name} is on {own}, but the context is for {device}")
    return bytes(packed)


def _prepare(op: "Op", given: dict[str, Any]) -> Pattern:
    """It also checks this call's lengths, and raises for any that are wrong."""
    signature, slots = op._signature, op._form.slot_of
    like = signature.first_tensor(given)
    gpu = like.get_device() if getattr(like, "is_cuda", False) else ON_CPU
    makers, dtypes = {}, {}

    def stand_in(name: str, shape: Shape, dtype: Any, zeroed: bool) -> Description:
        dtype = own_dtype(like, dtype)
        makers[name], dtypes[name] = maker_beside(like, dtype, zeroed), _abi.DTYPES[short_name(dtype)][0]
        return Description(0, dtypes[name], shape, (0,) * len(shape), gpu, True)

    signature.make_integers(given)
    values = dict(given)
    signature.add_outputs(values, stand_in)
    signature.require_arguments(values)
    packed = pack(op, values, "cpu" if gpu == ON_CPU else "cuda")
    arrays = {name: given[name] for name in signature.shapes.tensors if name in given}
    if gpu != ON_CPU and any(describe(array).device != gpu for array in arrays.values()):
        devices = sorted({str(array.device) for array in arrays.values()})
        raise ValueError(f"{op.name}: its tensors are on {' and '.join(devices)}")

    def steps_of(output: Parameter) -> bytes | None:
        is_checked = output.name in given and "inout" not in output.flags and given.keys() & signature.sizes
        return (
            _words(signature.shape_steps(output, given, slots))
            if output.name in makers or is_checked
            else None
        )

    runner = op._runner(op, _types_in(op, packed), gpu) if op._runner else op
    functions = (ctypes.cast(getattr(runner._dll, name), ctypes.c_void_p).value for name in _ENTRY_POINTS)
    formats = (signature.formats.of(name, given) if name in arrays else None for name in slots)
    return Pattern(
        library=struct.pack(
            "4Pll", *functions, ctypes.addressof(runner._struct), gpu, hasattr(like, "new_empty")
        ),
        blocks=_words((own.number, own.values, own.size) if own else (0, 0, 0) for own in formats),
        outputs=_words((slots[output.name], dtypes.get(output.name, 0)) for output in signature.outputs),
        makers=tuple(makers.get(output.name) for output in signature.outputs),
        shape_steps=tuple(map(steps_of, signature.outputs)),
        make_workspace=None if gpu == ON_CPU else maker_beside(like, own_dtype(like, "u8"), False),
        raise_error=partial(check, runner._dll),
    )


def _words(rows: Iterable[tuple[int, ...]]) -> bytes:
    return b"".join(struct.pack(f"{len(row)}q", *row) for row in rows)


def _types_in(op: "Op", args: bytes) -> "Types":
    tensors = (p for p in op.parameters.values() if p.kind == "tensor")
    numbers = ((p.type_variable, _abi.Tensor.from_buffer_copy(args, p.offset).dtype) for p in tensors)
    return frozenset((name, _abi.dtype_name(op._dll, number)) for name, number in numbers if name and number)
