"""Loads a build of the shared library."""

import os
import sys
from collections.abc import Mapping

from . import _abi
from ._context import Context
from ._op import Op
from ._status import check

_NAME = "libindexsmith.so"


def find_library(path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        return path if isinstance(path, str) else os.path.abspath(path)
    installed = os.path.join(sys.prefix, "lib", _NAME)
    return os.environ.get("INDEXSMITH_LIBRARY") or (installed if os.path.exists(installed) else _NAME)


class Library:
    """Raises OSError if it cannot load.

    With no path, it tries $INDEXSMITH_LIBRARY, then this Python's prefix, then the dynamic linker's folders.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        try:
            self._dll = dll = _abi.load(find_library(path))
        except OSError as error:
            remedy = (
                f"Run 'indexsmith build', and pass the path of build/{_NAME} or set INDEXSMITH_LIBRARY to it."
            )
            raise OSError(f"{error}. {remedy}") from None
        ops = (Op(dll, dll.ixs_op_at(i).contents) for i in range(dll.ixs_op_count()))
        self.ops: Mapping[str, Op] = {op.name: op for op in ops}

    def check_faults(self, context: Context) -> None:
        """Waits for the context's stream, zeroes its fault record, and raises if that held a bad index."""
        check(self._dll, self._dll.ixs_faults_check(context._struct))
