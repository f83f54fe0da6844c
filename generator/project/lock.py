"""Makes builds in one folder take turns.

The lock is on the folder itself. The generator holds it alone, and so does `indexsmith build` until it ends.
Ninja has no lock, so each of its commands holds this one, shared with the others. The Ninja that runs under a
holder would wait for ever, so a variable sends it, and any generator that it starts, to an inner lock.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_VARIABLE = "INDEXSMITH_LOCK"
SHELL_PATH = f'"${{{_VARIABLE}:-.}}"'


@contextmanager
def locked(folder: Path) -> Iterator[dict[str, str]]:
    """Gives the environment in which to run Ninja meanwhile."""
    inner = str(folder / "build")
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(inner if os.environ.get(_VARIABLE) == inner else folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield os.environ | {_VARIABLE: inner}
    finally:
        os.close(descriptor)
