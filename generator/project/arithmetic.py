"""The flags that the numerical rules depend on. Each list comes after the user's flags, and cancels them."""

import re
from collections.abc import Iterable

C_FLAGS = (
    "-fno-fast-math",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-strict-aliasing",
)
# Each of these is given if the compiler knows it.
C_FLAGS_IF_KNOWN = (
    "-mfpmath=sse",
    "-mieee-fp",
    "-fno-single-precision-constant",
    "-fno-allow-store-data-races",
    "-fdenormal-fp-math=ieee",
    "-ffp-eval-method=source",
)
# nvcc reads NVCC_APPEND_FLAGS after its command line, so build files add these to that variable too.
NVCC_FLAGS = ("--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true")
# Fast math links in code that sets the float mode of the whole process. A later -O cancels -Ofast.
LINK_FLAGS = ("-O2", "-fno-fast-math", "-fno-unsafe-math-optimizations")


def without_mode_setters(words: Iterable[str]) -> list[str]:
    """These flags link in such code too, and have no opposite in every compiler."""
    return [word for word in words if not re.fullmatch(r"-mpc\d+|-mdaz-ftz", word)]
