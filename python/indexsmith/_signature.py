"""An op as a function: what it takes, in which order, and which outputs it makes."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from ._packed import Formats
from ._registry import Parameter
from ._shapes import Shape, Shapes, Sizes

# Makes an output, by its name, shape and dtype, which is a framework's own or like "f32"; zeroed, if told so.
Allocator = Callable[[str, Shape, Any, bool], Any]


class Signature:
    """Besides the spec's inputs, it takes each size and type variable that only outputs have, and each
    type variable that may be packed.

    `with_<name>=False` leaves out an optional output.
    """

    def __init__(
        self, op: str, parameters: Mapping[str, Parameter], shapes: Shapes, formats: Formats
    ) -> None:
        self._op = op
        self.shapes, self.formats = shapes, formats
        self.outputs = [p for p in parameters.values() if "output" in p.flags]
        self.inouts = [p.name for p in self.outputs if "inout" in p.flags]
        flag = "accumulate" if any("accumulable" in p.flags for p in self.outputs) else None
        self.inputs = [
            p for p in parameters.values() if (p not in self.outputs or "inout" in p.flags) and p.name != flag
        ]
        self._tensors = [p for p in parameters.values() if p.kind == "tensor"]
        read = [p for p in self._tensors if p in self.inputs]

        known = {dim.size for p in read for dim in p.dims}
        self._size_arguments = {p.name: p.size for p in self.inputs if p.kind == "size" and p.size}
        required = [
            p.name for p in self.inputs if p.is_required or (p.kind == "size" and p.size not in known)
        ]
        known.update(self._size_arguments.values())
        written = (dim for p in self.outputs for dim in p.dims)
        self.sizes = {size: dim.variadic for dim in written for size in dim.sizes if size not in known}
        free = {p.type_variable for p in self.outputs} - {p.type_variable for p in read}
        self.types = {name + "_" * (name in self.sizes): name for name in sorted(filter(None, free))}
        self.switches = {
            p.name: f"with_{p.name}" + "_" * (f"with_{p.name}" in parameters)
            for p in self.outputs
            if "optional" in p.flags
        }

        self.required = (*required, *self.sizes, *self.types)
        self.names = (
            *self.required,
            *(p.name for p in self.inputs if p.name not in required),
            *self.switches.values(),
            *formats.choices,
        )
        self.defaults = tuple(True if name in self.switches.values() else None for name in self.names)
        self._integers = (*(p.name for p in self.inputs if p.kind in ("position", "size")), *self.sizes)
        self._parameters = parameters
        self._known = dict.fromkeys([*self.names, *parameters])

    def name_arguments(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        if len(args) > len(self.names):
            raise TypeError(f"{self._op} takes {', '.join(self.names)}, but was given {len(args)} arguments")
        values = dict(zip(self.names, args, strict=False))
        for name, value in kwargs.items():
            if name in values:
                raise TypeError(f"{self._op} was given '{name}' twice")
            if name not in self._known:
                raise TypeError(f"{self._op} has no argument '{name}'; it takes {', '.join(self._known)}")
            values[name] = value
        return values

    def first_tensor(self, values: Mapping[str, Any]) -> Any:
        """It tells a call's framework and device."""
        return next((values[name] for name in self.shapes.tensors if values.get(name) is not None), None)

    def require_arguments(self, values: Mapping[str, Any]) -> None:
        """Those of the spec, with its outputs."""
        for name, parameter in self._parameters.items():
            if parameter.is_required and values.get(name) is None:
                raise TypeError(f"{self._op} needs the argument '{name}: {parameter.declaration}'")

    def make_integers(self, values: dict[str, Any]) -> None:
        """Sizes and positions may have come as arrays."""
        for name in self._integers:
            if (value := values.get(name)) is not None:
                values[name] = (
                    tuple(map(operator.index, value)) if self.sizes.get(name) else operator.index(value)
                )

    def add_outputs(self, values: dict[str, Any], allocate: Allocator) -> None:
        """Turns the function's arguments into those of the spec."""
        missing = [
            p
            for p in self.outputs
            if values.pop(self.switches.get(p.name, ""), True) and values.get(p.name) is None
        ]
        dtypes = {variable: values.pop(name, None) for name, variable in self.types.items()}
        shapes = self._shapes_in(values)
        dtypes |= {p.type_variable or "": values[p.name].dtype for p in self._tensors if p.name in shapes}
        if missing or any(values.get(size) is not None for size in self.sizes):
            found = self._output_shapes(shapes, values, missing)
            for output in missing:
                dtype = dtypes.get(output.type_variable) if output.type_variable else output.dtype
                if dtype is None:
                    raise TypeError(
                        f"{self._op} needs the dtype {output.type_variable}, or the output '{output.name}'"
                    )
                is_added_to = "accumulable" in output.flags and bool(values.get("accumulate"))
                values[output.name] = allocate(
                    output.name, found[output.name], dtype, "updated" in output.flags or is_added_to
                )
        for size in self.sizes:
            values.pop(size, None)

    def shape_steps(
        self, output: Parameter, values: dict[str, Any], slots: Mapping[str, int]
    ) -> list[tuple[int, int]]:
        """How to find the output's shape in any call like this one, which `add_outputs` has accepted."""
        if model := self._model_of(output, values):
            return [*self.shapes.steps_like(slots[model], len(values[model].shape))]
        given_slots = {size: slots[name] for name, size in self._sizes_in(values).items()}
        shapes, given = self._shapes_in(values), self._given_sizes(values)
        return [*self.shapes.steps_of(output, shapes, values, given, slots, given_slots)]

    def _model_of(self, output: Parameter, values: Mapping[str, Any]) -> str | None:
        """The gradient of a broadcast input has the shape of that input, if the call has it."""
        owner = output.gradient_of
        return owner if "broadcast" in output.flags and values.get(owner or "") is not None else None

    def _shapes_in(self, values: dict[str, Any]) -> dict[str, Shape]:
        return {
            p.name: self._shape_of(p.name, values) for p in self._tensors if values.get(p.name) is not None
        }

    def _sizes_in(self, values: Mapping[str, Any]) -> dict[str, str]:
        """The size that each argument gives, where no tensor that is read does."""
        every = {**self._size_arguments, **{size: size for size in self.sizes}}
        return {
            name: size
            for name, size in every.items()
            if values.get(name) is not None and name in self.required
        }

    def _given_sizes(self, values: Mapping[str, Any]) -> Sizes:
        pairs = self._sizes_in(values).items()
        return {
            size: tuple(values[name]) if self.sizes.get(size) else (values[name],) for name, size in pairs
        }

    def _shape_of(self, tensor: str, values: dict[str, Any]) -> Any:
        try:
            blocks = self.formats.of(tensor, values)
            return blocks.shape_of(values[tensor].shape) if blocks else values[tensor].shape
        except (TypeError, ValueError) as error:
            raise type(error)(f"{self._op}: {tensor}: {error}") from None

    def _output_shapes(
        self, shapes: dict[str, Shape], values: dict[str, Any], missing: list[Parameter]
    ) -> dict[str, Shape]:
        for parameter in self.inputs:
            if parameter.name in self.required and values.get(parameter.name) is None:
                raise TypeError(f"{self._op} needs the argument '{parameter.name}: {parameter.declaration}'")
        given = self._given_sizes(values)
        sizes = self.shapes.sizes(shapes, values, given)
        for output in self.outputs:
            if output.name in shapes and given and "inout" not in output.flags:
                wanted = self.shapes.shape_of(output, sizes)
                if tuple(shapes[output.name]) != wanted:
                    raise ValueError(
                        f"{self._op}: the sizes give {output.name} the shape {list(wanted)}, which it lacks"
                    )
        for output in missing:
            for size in (size for dim in output.dims for size in dim.sizes):
                if size not in sizes:
                    raise TypeError(f"{self._op} needs the size {size}, or the output '{output.name}'")
        models = ((output, self._model_of(output, values)) for output in missing)
        return {
            p.name: tuple(shapes[model]) if model else self.shapes.shape_of(p, sizes) for p, model in models
        }
