"""Looks up the lengths of an op's sizes in the tensors that the library names as their sources."""

import ctypes
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from . import _abi
from ._registry import RULE_STEPS, Dim, Parameter

Shape = tuple[Any, ...]  # Of ints, or of a compiler's symbols for them.
Sizes = dict[str, Shape]

# The kinds of step that python/native/recipes.c works a shape out by. The first six are an ixs_size_step's.
_NUMBER, _, _ADD, _SUBTRACT, _, _, _LENGTH, _BROADCAST, _AT_LEAST = range(9)
_Steps = list[tuple[int, int]]


class _Source(NamedTuple):
    tensor: str
    axis: int  # -1 if a broadcast input lacks it.
    extra: int


_Sources = dict[str, list[list[_Source]]]  # The candidates for each axis of each size.


class Shapes:
    def __init__(
        self, dll: ctypes.CDLL, op: _abi.Op, parameters: Sequence[Parameter], sizes: Sequence[str]
    ) -> None:
        self._dll, self._struct, self._parameters, self._sizes = dll, op, parameters, sizes
        self._op: str = op.name.decode()
        self.tensors = [p.name for p in parameters if p.kind == "tensor"]
        self._positions = [p.name for p in parameters if p.kind == "position"]
        self._answers: dict[tuple[Any, ...], _Sources] = {}  # Ranks and valid positions are few.

    def sizes(self, shapes: Mapping[str, Shape], values: Mapping[str, Any], given: Sizes) -> Sizes:
        """`values` holds the positions. Sizes that nothing fixes are left out."""
        sources = self._sources(shapes, values, given)
        return given | {
            size: tuple([_length(axis, shapes) for axis in axes]) for size, axes in sources.items()
        }

    def size(self, size: str, shapes: Mapping[str, Shape], values: Mapping[str, Any]) -> Shape:
        return tuple([_length(axis, shapes) for axis in self._sources(shapes, values, {})[size]])

    def _sources(self, shapes: Mapping[str, Shape], values: Mapping[str, Any], given: Sizes) -> _Sources:
        key = (
            *shapes,
            *map(len, shapes.values()),
            *map(values.__getitem__, self._positions),
            *given,
            *map(len, given.values()),
        )
        sources = self._answers.get(key)
        if sources is None:
            sources = self._answers[key] = self._ask_library(shapes, values, given)
        return sources

    def shape_of(self, tensor: Parameter, sizes: Sizes) -> Shape:
        shape = tuple(extent + dim.extra for dim in tensor.dims for extent in _extents(dim, sizes))
        if any(isinstance(extent, int) and extent < 0 for extent in shape):
            raise ValueError(f"{self._op}: {tensor.name} would have the shape {list(shape)}")
        return shape

    def steps_of(
        self,
        tensor: Parameter,
        shapes: Mapping[str, Shape],
        values: Mapping[str, Any],
        given: Sizes,
        slots: Mapping[str, int],
        given_slots: Mapping[str, int],
    ) -> Iterator[tuple[int, int]]:
        """As `shape_of`, for any call with these ranks. The slots are those of tensors and given sizes."""

        def length(slot: int, axis: int) -> tuple[int, int]:
            return (_LENGTH, slot * _abi.MAX_RANK + axis) if axis >= 0 else (_NUMBER, 1)

        def first_but_one(sources: list[_Source]) -> _Steps:
            lengths = [length(slots[source.tensor], source.axis) for source in sources]
            return [
                *lengths,
                *[(_BROADCAST, 0)] * (len(sources) - 1),
                (_NUMBER, sources[-1].extra),
                (_SUBTRACT, 0),
            ]

        sizes = {
            size: list(map(first_but_one, axes))
            for size, axes in self._sources(shapes, values, given).items()
        }
        sizes |= {
            size: [[length(given_slots[size], axis)] for axis in range(len(own))]
            for size, own in given.items()
        }
        for dim in tensor.dims:
            for steps in (
                [_rule_steps(dim, sizes)] if dim.rule else sizes[dim.size] if dim.size else [[(_NUMBER, 0)]]
            ):
                yield from (*steps, (_NUMBER, dim.extra), (_ADD, 0))

    @staticmethod
    def steps_like(slot: int, rank: int) -> _Steps:
        """For the shape of another tensor."""
        return [(_LENGTH, slot * _abi.MAX_RANK + axis) for axis in range(rank)]

    def _ask_library(self, shapes: Mapping[str, Shape], values: Mapping[str, Any], given: Sizes) -> _Sources:
        ranks = (ctypes.c_int32 * len(self._sizes))(
            *(len(given[s]) if s in given else -1 for s in self._sizes)
        )
        found, count = (_abi.Source * (len(self._parameters) * _abi.MAX_RANK))(), ctypes.c_int32()
        if self._dll.ixs_op_size_sources(self._struct, self._pack(shapes, values), ranks, found, count):
            raise ValueError(self._dll.ixs_last_error().decode())
        axes: list[list[list[_Source]]] = [[[] for _ in range(rank)] for rank in ranks]
        for source in found[: count.value]:
            tensor = self._parameters[source.arg].name
            axes[source.size][source.size_axis].append(_Source(tensor, source.axis, source.extra))
        return {
            size: own
            for size, rank, own in zip(self._sizes, ranks, axes, strict=True)
            if rank >= 0 and all(own) and size not in given
        }

    def _pack(self, shapes: Mapping[str, Shape], values: Mapping[str, Any]) -> Any:
        """An ixs_<op>_args with positions and ranks. Its lengths serve only the library's messages."""
        args = (ctypes.c_uint64 * -(-self._struct.args_size // 8))()
        for parameter in self._parameters:
            if parameter.name in shapes:
                shape = shapes[parameter.name]
                tensor = _abi.Tensor.from_buffer(args, parameter.offset)
                tensor.dtype, tensor.rank = (
                    _abi.DTYPES["bool"][0],
                    len(shape),
                )  # Any dtype marks it as present.
                for axis, length in enumerate(shape[: _abi.MAX_RANK]):
                    tensor.shape[axis] = length if isinstance(length, int) else -1
            elif parameter.kind == "position":
                field = ctypes.c_int64.from_buffer(args, parameter.offset)
                field.value = position = operator.index(values[parameter.name])
                if field.value != position:  # ctypes keeps the low bits without a word.
                    raise ValueError(f"{self._op}: {parameter.name}: {position} does not fit in i64")
        return args


def _extents(dim: Dim, sizes: Sizes) -> Shape:
    if not dim.rule:
        return sizes[dim.size] if dim.size else (0,)
    stack: list[Any] = []
    for step in dim.rule:
        if callable(step):
            stack[-2:] = [step(*stack[-2:])]
        else:
            stack.append(sizes[step][0] if isinstance(step, str) else step)
    return (max(stack[0], 0),)


def _rule_steps(dim: Dim, sizes: Mapping[str, list[_Steps]]) -> _Steps:
    steps: _Steps = []
    for step in dim.rule:
        if callable(step):
            steps.append((_ADD + RULE_STEPS.index(step), 0))
        else:
            steps += sizes[step][0] if isinstance(step, str) else [(_NUMBER, step)]
    return [*steps, (_NUMBER, 0), (_AT_LEAST, 0)]


def _length(sources: list[_Source], shapes: Mapping[str, Shape]) -> Any:
    """The last candidate is never compared with 1, as a compiler would have to guard on that."""
    for source in sources:
        length = shapes[source.tensor][source.axis] if source.axis >= 0 else 1
        if source is sources[-1] or length != 1:
            break
    return length - source.extra if source.extra else length
