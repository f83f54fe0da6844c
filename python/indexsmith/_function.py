"""An op as `indexsmith.ops` and `indexsmith.compile` give it: it changes no input, and has gradients."""

import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from ._extension import describe, native
from ._generator import generator
from ._on_demand import Specs, default_library, described_ops, shipped_op, with_derivatives
from ._op import Op
from ._view import View

# By their keys, which are text, since a compiler may take a number for a variable.
FUNCTIONS: dict[str, "Function"] = {}


class Function:
    """Takes NumPy arrays or PyTorch tensors, and returns the op's output, or a tuple of them."""

    def __init__(
        self, name: str, find: Callable[[], tuple[Op, object]], pure: "Function | None" = None
    ) -> None:
        """`find` gives the op and its origin: a Library, some specs, or None if it is shipped.

        With `pure`, this is the in-place form of that.
        """
        self.__name__, self._find, self._pure = name, cache(find), pure
        self._key = f"{name} {id(self)}"
        FUNCTIONS[self._key] = self
        # These are set when they are first needed. Finding the op may take a build, so no lock is held.
        self._op: Op | None = None
        self._in_place: Function | None = None
        self._attempt: Callable[..., Any] = _never
        self._form: object = None
        self._record: Callable[..., Any] | None = None  # Runs it on tensors that need a gradient.
        self._on_tensors: Callable[[tuple[Any, ...], dict[str, Any]], Any] | None = None

    def __repr__(self) -> str:
        return f"<indexsmith.Function {self.__name__}({', '.join(self._load()._signature.names)})>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._pure:
            return getattr, (self._pure, "in_place")
        _, origin = self._find()
        return (_compile, (origin,)) if isinstance(origin, tuple) else (shipped_function, (self.__name__,))

    def _load(self) -> Op:
        if self._op is None:
            op = self._find()[0]
            if self._pure or not op._signature.inouts:
                self._form, self._attempt = op._form, native().attempt
            else:
                self._in_place = Function(f"{self.__name__}_", self._find, pure=self)
            self._op = op
        return self._op

    @property
    def in_place(self) -> "Function":
        """The form that writes to the op's `inout` tensors."""
        if self._in_place is None:
            self._load()
        if self._in_place is None:
            raise AttributeError(f"{self.__name__} has no inout tensor to copy, and so no in-place form")
        return self._in_place

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        compiler = sys.modules.get("torch.compiler")
        if compiler is not None and compiler.is_dynamo_compiling():
            from .torch._functions import call_traced

            return call_traced(self._key, args, kwargs)
        attempt = self._attempt  # Python finds an attribute faster than a method that turns out to be one.
        result = attempt(self._form, args, kwargs, self._record)
        return self._call_slowly(args, kwargs) if result is NotImplemented else result

    def _call_slowly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        op = self._load()
        if any([hasattr(value, "__torch_function__") for value in (*args, *kwargs.values())]):
            if self._on_tensors is None:
                from .torch._functions import caller_on_tensors, recorder_of

                self._record, self._on_tensors = recorder_of(self._key), caller_on_tensors(self._key)
            if (result := self._on_tensors(args, kwargs)) is not NotImplemented:
                return result
        # There are arrays or outputs, which get no gradient, or there is a mistake.
        values = op._signature.name_arguments(args, kwargs)
        for name in () if self._pure else op._signature.inouts:
            values[name] = _copy(values.get(name))
        return op(**values)


def _copy(array: Any) -> Any:
    """Leaves anything else for the op to refuse."""
    if isinstance(array, View):
        raise TypeError("a View cannot be copied; use the op's in-place form")
    if hasattr(array, "clone"):
        describe(array)  # PyTorch's copy would crash on a storage that has shrunk.
        return array.clone()
    return array.copy() if hasattr(array, "copy") else array


def _never(*args: object) -> Any:
    return NotImplemented


@cache
def shipped_function(name: str) -> Function:
    def find() -> tuple[Op, object]:
        library = default_library()
        op = library.ops[name] if library and name in library.ops else with_derivatives(shipped_op, name)
        if not op:
            raise AttributeError(f"indexsmith has no op '{name}'")
        return op, library if library and name in library.ops else None

    return Function(name, find)


def compile(spec: str | os.PathLike[str], *gradients: str | os.PathLike[str]) -> Function:
    """Gives the op of a spec, which is a path or the text. `gradients` are the specs of its gradient ops.

    It raises BuildError for an error in a spec. Each kernel is built when a call first needs it.
    """
    with generator("project.on_demand") as on_demand:
        specs = tuple(
            on_demand.SpecFile("<spec>", each.encode(errors="surrogateescape"))
            if _is_text(each)
            else on_demand.read_spec_file(Path(each).expanduser())
            for each in [os.fspath(given) for given in (spec, *gradients)]
        )
    return _compile(specs)


def _is_text(spec: str) -> bool:
    return ("\n" in spec or "\r" in spec or ": " in spec) and not os.path.exists(spec)


@cache
def _compile(specs: Specs) -> Function:
    op = next(iter(described_ops(specs).values()))
    function = Function(op.name, lambda: (op, specs))
    function._load()
    return function
