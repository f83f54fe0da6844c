"""Which names a spec may use: they become C identifiers."""

import keyword
import re

from ..errors import SourceLocation, SpecError

_C_WORDS = """
    alignas alignof and_eq asm auto bitand bitor bool case catch char char8_t char16_t char32_t co_await
    co_return co_yield compl complex concept const const_cast consteval constexpr constinit decltype default
    delete do double dynamic_cast enum errno explicit export extern false float friend goto i386 imaginary
    inline int int32_t int64_t linux long math_errhandling mutable namespace new noexcept noreturn not_eq
    nullptr operator or_eq private protected public register reinterpret_cast requires restrict short signed
    size_t sizeof static static_assert static_cast stderr stdin stdout struct switch template this
    thread_local throw true typedef typeid typename typeof uint32_t union unix unsigned using virtual void
    volatile wchar_t xor xor_eq
"""
_RESERVED = frozenset([*_C_WORDS.split(), *keyword.kwlist, "inf", "keep", "before"])


def check_name(name: str, location: SourceLocation) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or len(name) > 64:
        remedy = "Use up to 64 lower-case letters, digits and single underscores, starting with a letter."
        raise SpecError(location, f"'{name}' cannot be a name", remedy)
    if name in _RESERVED or name.startswith("ixs"):
        owner = "the library" if name.startswith("ixs") else "C, C++ or the spec language"
        raise SpecError(location, f"'{name}' is reserved by {owner}", "Choose another name.")
