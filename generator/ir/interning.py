"""What the formula's tree and the kernel IR have in common: equal nodes are one object.

A tree can therefore use a node twice, as `a or b` and `a < b < c` do. A pass must visit each node once, and
not each path to it, of which there can be exponentially many.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

_Node = TypeVar("_Node")
_NODES: dict[tuple[object, ...], object] = {}


class Interned(type):
    """Makes each distinct node once, so that comparing and hashing need not descend into it."""

    def __call__(cls, *args: Any, **fields: Any) -> Any:
        node = super().__call__(*args, **fields)
        return _NODES.setdefault((cls, *vars(node).values()), node)


def post_order(root: _Node, children: Callable[[_Node], Iterable[_Node]]) -> Iterator[_Node]:
    """Gives every distinct node, each after its children."""
    seen, path = {root}, [(root, iter(children(root)))]
    while path:
        for child in path[-1][1]:
            if child not in seen:
                seen.add(child)
                path.append((child, iter(children(child))))
                break
        else:
            yield path.pop()[0]
