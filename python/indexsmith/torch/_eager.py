"""Keeps a function out of compiled graphs."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import torch

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def eager(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """As torch.compiler.disable, which takes a second to import the compiler."""

    @wraps(function)
    def run(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        own = torch.compiler.disable(function) if torch.compiler.is_dynamo_compiling() else function
        return own(*args, **kwargs)

    return run
