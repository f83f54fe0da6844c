"""Namespaces of torch.ops, whose ops are registered when they are first asked for."""

import os
import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch

from .._extension import Route, native
from .._on_demand import with_derivatives
from .._op import Op
from ._checked import CHECKED_OPS
from ._custom_op import CustomOp, InPlaceOp, WritingOp
from ._derivatives import Derivatives
from ._kernels import kernel

lock = threading.RLock()
os.register_at_fork(after_in_child=lock._at_fork_reinit)  # type: ignore[attr-defined]
NAMESPACES: dict[str, "Namespace"] = {}
_WRITING = "__writing"
_DISPATCHED = int(Route.DISPATCHED)


class Namespace(torch._ops._OpNamespace):  # type: ignore[misc]
    __module__ = "torch._ops"  # Each op's own __module__ starts with this, and torch.fx finds the op by that.

    def __init__(self, name: str, find: Callable[[str], Op | None]) -> None:
        super().__init__(name)
        self._find, self._call = find, partial(call, name)
        self._forms: dict[str, CustomOp | InPlaceOp | WritingOp] = {}
        self._registered: set[str] = set()
        self._library = torch.library.Library(
            name, "FRAGMENT"
        )  # PyTorch forgets the ops of one that is freed.
        NAMESPACES[name] = self
        setattr(torch.ops, name, self)

    def __getattr__(self, name: str) -> Any:
        with lock:
            if name[:1] != "_" and name not in self._registered and (form := self._form(name)):
                self._registered.add(name)
                form.register(self._library, name)
            return super().__getattr__(name)

    def _register_all(self, ops: Iterable[str]) -> None:
        """TorchScript finds, and a namespace lists, only the ops that have been asked for."""
        for name in (*CHECKED_OPS, *(op + suffix for op in ops for suffix in ("", "_", _WRITING))):
            hasattr(self, name)

    def _form(self, name: str) -> CustomOp | InPlaceOp | WritingOp | None:
        if name not in self._forms and (form := self._make_form(name)):
            self._forms.setdefault(name, form)
        return self._forms.get(name)

    def _make_form(self, name: str) -> CustomOp | InPlaceOp | WritingOp | None:
        """No spec's name ends with an underscore or has two in a row, so none can clash with these."""
        if checked := CHECKED_OPS.get(name):
            op = self._find(checked.op)
            rules = op and checked.derivatives(op, self._find_op, self._call, len(checked.extras))
            return CustomOp(op, checked.kernel, rules, checked.extras) if op and rules else None
        for suffix, make in ((_WRITING, WritingOp), ("_", partial(InPlaceOp, call=self._call))):
            if name[-len(suffix) :] == suffix:
                op = self._find(name[: -len(suffix)])
                return make(op) if op and op._signature.inouts else None
        op = self._find_op(name)
        return CustomOp(op, kernel, Derivatives(op, self._find_op, self._call)) if op else None

    def _find_op(self, name: str) -> Op | None:
        return with_derivatives(self._find, name)


def call(namespace: str, name: str, *args: Any) -> Any:
    """Takes every argument, by position. It avoids the dispatcher, which costs more than a small op."""
    route = _DISPATCHED if torch.compiler.is_dynamo_compiling() else native().route_of(args)
    if route == _DISPATCHED:
        return getattr(getattr(torch.ops, namespace), name)(*args)
    own = NAMESPACES[namespace]
    form = own._forms.get(name) or own._form(name)
    if not form:
        raise AttributeError(f"the library has no op for '{name}'")
    if torch._C._is_any_autocast_enabled():
        args = form.autocast(args)
    return form.record(*args) if route else form.run(*args)
