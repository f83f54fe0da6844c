"""Calls libindexsmith.so on NumPy arrays and PyTorch tensors, without copying them.

Ops come from the library's registry, so one built from your own spec is called like any other:

    embedding = indexsmith.Library("build/libindexsmith.so").ops["embedding"]
    args = embedding.bind(weight=table, indices=ids, out=rows, padding_idx=0)
    embedding.call(args)
"""

from ._context import Context
from ._library import Library
from ._op import Args, Op, Plan, Precision, Sku
from ._registry import Cell, Parameter
from ._status import Error, Status
from ._view import View, view

__all__ = [
    "Args",
    "Cell",
    "Context",
    "Error",
    "Library",
    "Op",
    "Parameter",
    "Plan",
    "Precision",
    "Sku",
    "Status",
    "View",
    "view",
]
