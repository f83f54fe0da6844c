"""How a GPU packs a row's tests into the words that its threads hand to each other."""

from ..schedule.bodies import Body

# Some tests lie beside the high half of an address, and the rest in further words. See has_bit in cursor.cuh.
_JOINED_BITS = range(5)
_WORD_BITS = (*_JOINED_BITS, *range(6, 31))


def packed_tests(body: Body) -> dict[str, dict[str, int]]:
    """The words that hold tests, with the bit of each test."""
    names = [test.name for test in body.tests]
    words = {"high": dict(zip(names, _JOINED_BITS, strict=False))} if body.first_load else {}
    for first in range(len(words) * len(_JOINED_BITS), len(names), len(_WORD_BITS)):
        words[f"tests{first}"] = dict(zip(names[first:], _WORD_BITS, strict=False))
    return words
