"""What derivatives are called.

`f_backward` and `f_jvp` are derivatives of `f`, which may itself be one. In `f_backward_4to3` the two
hexadecimal numbers have a bit for each argument of `f`: the outputs that count, and the inputs.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

_NAME = re.compile(r"(.+)_(backward|jvp)(?:_([0-9a-f]+)to([0-9a-f]+))?")


class Parts(NamedTuple):
    forward: str
    kind: str
    outputs: str | None
    inputs: str | None


def parts_of(name: str) -> Parts | None:
    match = _NAME.fullmatch(name)
    return Parts(*match.groups()) if match else None


def partial_name(
    forward: str, kind: str, args: Sequence[str], outputs: Collection[str], inputs: Collection[str]
) -> str:
    """Of the derivative of just these outputs, with respect to just these inputs."""
    given, wanted = (sum(1 << at for at, name in enumerate(args) if name in own) for own in (outputs, inputs))
    return f"{forward}_{kind}_{given:x}to{wanted:x}"


def chosen(args: Sequence[str], names: Iterable[str], bits: str | None) -> tuple[str, ...]:
    return tuple(name for name in names if not bits or int(bits, 16) >> args.index(name) & 1)
