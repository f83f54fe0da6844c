"""Reaches the generator, which builds what the package lacks. It is imported only once it is needed."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class BuildError(RuntimeError):
    """A spec has an error, a tool is missing, or the cache cannot be written. The message has the remedy."""


@contextmanager
def generator(module: str) -> Iterator[Any]:
    """Gives a module of the generator."""
    errors = importlib.import_module("._source.generator.errors", __package__)
    try:
        yield importlib.import_module(f"._source.generator.{module}", __package__)
    except errors.UserError as error:
        raise BuildError(str(error)) from None
