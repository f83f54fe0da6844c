"""The library's kernel variants, and sets of them."""

import ctypes
from collections.abc import Iterable
from dataclasses import dataclass

from . import _abi


@dataclass(frozen=True)
class Variant:
    name: str
    doc: str
    device: str
    is_optional: bool  # Others can do its work, so a plan may exclude it.


def read_variants(dll: ctypes.CDLL) -> list[Variant]:
    rows = (dll.ixs_variant_at(number).contents for number in range(dll.ixs_variant_count()))
    return [Variant(v.name.decode(), v.doc.decode(), _abi.DEVICES[v.device], v.is_optional) for v in rows]


def names_in(dll: ctypes.CDLL, bits: int) -> tuple[str, ...]:
    numbers = (number for number in range(bits.bit_length()) if bits >> number & 1)
    return tuple(dll.ixs_variant_at(number).contents.name.decode() for number in numbers)


def bits_of(dll: ctypes.CDLL, names: str | Iterable[str]) -> int:
    bits = 0
    for name in [names] if isinstance(names, str) else names:
        if not (bit := dll.ixs_variant_find(name.encode())):
            known = ", ".join(variant.name for variant in read_variants(dll))
            raise ValueError(f"there is no variant '{name}'; choose from {known}")
        bits |= bit
    return bits
