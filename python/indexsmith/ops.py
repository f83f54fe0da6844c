"""Every shipped op, as an attribute: `indexsmith.ops.embedding(table, ids)`.

An op with an `inout` tensor copies it, and its form with an underscore, such as `index_add_`, writes to it.
"""

from . import _function, _on_demand


def _is_op(name: str) -> bool:
    library = _on_demand.default_library()
    is_listed = (library and name in library.ops) or name in _on_demand.shipped_index()
    return bool(is_listed or _on_demand.with_derivatives(_on_demand.shipped_op, name))


def __getattr__(name: str) -> _function.Function:
    plain = name[:-1] if name[-1:] == "_" else name
    if name[:1] == "_" or not _is_op(plain):
        raise AttributeError(f"indexsmith has no op '{name}'")
    function = _function.shipped_function(plain)
    globals()[name] = function = function if name == plain else function.in_place
    return function


def __dir__() -> list[str]:
    index = _on_demand.shipped_index()
    return [*index, *(f"{name}_" for name, entry in index.items() if entry["has_inout"])]
