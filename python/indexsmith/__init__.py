"""Calls libindexsmith.so on NumPy arrays and PyTorch tensors, without copying them.

Ops come from the library's registry, so one built from your own spec is called like any other:

    ops = indexsmith.Library("build/libindexsmith.so").ops
    rows = ops["embedding"](table, ids, padding_idx=0)

`indexsmith.torch` adds autograd, torch.compile and modules.
"""

from ._context import Context
from ._faults import checking_indices
from ._library import Library
from ._op import Args, Op, Plan, Precision, Sku
from ._registry import Cell, Parameter
from ._status import Error, Status
from ._variants import Variant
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
    "Variant",
    "View",
    "checking_indices",
    "view",
]
