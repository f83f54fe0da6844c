"""Fills templates. Text from a spec passes through the filters here, so that it stays text."""

import re
import shlex
from functools import cache

import jinja2

from ..ir.dtypes import DType
from ..ir.formula_printer import print_formula
from ..source_tree import ROOT
from .c_printer import c_expression, c_type
from .cpu_chunks import for_one_lane
from .cuda import round_units, window_terms
from .cuda_bytes import lift_quads
from .cuda_pairs import stored_pair
from .cuda_rows import packed_tests
from .variants import c_set, variants_of


def c_string(text: str | None) -> str:
    if text is None:
        return "NULL"
    # Octal escapes have a fixed length, unlike hexadecimal ones; `?` could start a trigraph.
    plain = {10: "\\n"} | {byte: chr(byte) for byte in range(32, 127) if chr(byte) not in '"\\?'}
    return '"' + "".join(plain.get(byte, f"\\{byte:03o}") for byte in text.encode(errors="replace")) + '"'


def comment(text: str) -> str:
    """One line that can neither end a block comment nor seem to open one."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", line) + " " * line.endswith("\\")


def _dtype_constant(dtype: DType | None) -> str:
    return f"IXS_{dtype.name.upper()}" if dtype else "IXS_NO_DTYPE"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([ROOT / "templates", ROOT]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "c": c_expression,
        "c_type": c_type,
        "quads": lift_quads,
        "stored_pair": stored_pair,
        "once": for_one_lane,
        "decoder_name": lambda dtype: f"decoder__{dtype.name}",  # No name from a spec has two underscores.
        "packed_tests": packed_tests,
        "round_units": round_units,
        "window_terms": window_terms,
        "variants": variants_of,
        "variant_set": c_set,
        "c_string": c_string,
        "comment": comment,
        "dtype": _dtype_constant,
        "formula": print_formula,
        "shell": shlex.join,
    }
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)
