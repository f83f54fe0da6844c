"""Prints an op as a spec, which reads back as an equal op."""

from collections.abc import Collection, Iterator, Sequence

import yaml

from .examples import Example, Nested, Numeral
from .formula_printer import print_statements
from .op import Op


class _Dumper(yaml.SafeDumper):
    """A spec's scalars are all read as text, so none needs quotes to keep it from being a number."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


def print_spec(op: Op, left_out: Collection[str] = ()) -> str:
    document = {
        "op": op.name,
        "doc": op.doc,
        "types": {variable: [dtype.name for dtype in dtypes] for variable, dtypes in op.types.items()},
        "args": {name: str(arg) for name, arg in op.args.items()},
        "formula": print_statements(op.written),
        "bad_index": op.bad_index,
        "properties": list(op.properties),
        "gradient_of": op.gradient_of,
        "differentiable": list(op.differentiable),
        "examples": list(map(_example, op.examples)),
    }
    given = {key: value for key, value in document.items() if value and key not in left_out}
    return yaml.dump(given, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=110)


def _example(example: Example) -> dict[str, object]:
    before = {"before": _table(example.before)} if example.before else {}
    return _table(example.values) | before


def _table(values: dict[str, Nested]) -> dict[str, object]:
    return {name: _nest(iter(value.numerals), value.shape) for name, value in values.items()}


def _nest(numerals: Iterator[Numeral], shape: Sequence[int]) -> object:
    return [_nest(numerals, shape[1:]) for _ in range(shape[0])] if shape else next(numerals).text
