"""Loads a build of the shared library."""

import os
from collections.abc import Mapping

from . import _abi
from ._context import Context
from ._op import Op
from ._status import check


class Library:
    """A path with no slash is looked for where the dynamic linker looks. Raises OSError if it cannot load."""

    def __init__(self, path: str | os.PathLike[str] = "libindexsmith.so") -> None:
        self._dll = dll = _abi.load(path if isinstance(path, str) else os.path.abspath(path))
        ops = (Op(dll, dll.ixs_op_at(i).contents) for i in range(dll.ixs_op_count()))
        self.ops: Mapping[str, Op] = {op.name: op for op in ops}

    def check_faults(self, context: Context) -> None:
        """Waits for the context's stream, zeroes its fault record, and raises if that held a bad index."""
        check(self._dll, self._dll.ixs_faults_check(context._struct))
