"""How many of each thing an op may have. Each is checked before the work that grows with it."""

from ..errors import SourceLocation, SpecError

# runtime/core/nest.h holds the same numbers, but for those of the type variables and the lines.
LIMITS = {
    "arguments": 24,
    "type variables": 24,
    "sizes": 12,
    "scalars": 8,
    "outputs": 12,
    "sorts": 12,
    "lines": 64,
    "indirect subscripts": 4,
    "temporaries": 80,
}


def check_limit(what: str, count: int, location: SourceLocation) -> None:
    if count > LIMITS[what]:
        raise SpecError(location, f"the op has more than {LIMITS[what]} {what}", "Split the op in two.")
