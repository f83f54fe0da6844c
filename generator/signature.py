"""One choice of dtypes for an op, and the type in which each expression is then computed."""

from dataclasses import dataclass

from .arguments import Scalar, Tensor
from .dtypes import BOOL, DTYPES, F32, F64, I64, DType
from .spec import Spec
from .tree import Apply, Expr, Folded, Line, Load, Real, Reduce, ScalarValue

TESTS = frozenset({"eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "valid", "matches", "wraps"})
REAL_FUNCTIONS = frozenset({"div", "sqrt", "exp", "log"})


@dataclass(frozen=True)
class Signature:
    variables: tuple[DType, ...]  # In the order of the spec's `types`.
    dtypes: dict[str, DType]  # Of every tensor, temporary and scalar.
    real: DType  # The compute type.

    @property
    def name(self) -> str:
        return "_".join(dtype.name for dtype in self.variables)

    def widened(self, dtype: DType) -> DType:
        return self.real if dtype.is_float else I64 if dtype.is_integer else BOOL

    def promoted(self, *nodes: Expr) -> DType:
        return self.real if any(self.type_of(node).is_float for node in nodes) else I64

    def type_of(self, node: Expr) -> DType:
        """bool, i64 or the compute type."""
        match node:
            case Real():
                return self.real
            case Load(tensor=name) | ScalarValue(name=name):
                return self.widened(self.dtypes[name])
            case Apply(op) if op in TESTS:
                return BOOL
            case Apply(op) if op in REAL_FUNCTIONS:
                return self.real
            case Apply(op, args):
                return self.promoted(*(args[1:] if op == "if" else args))
            case Folded(term=term) if term:
                return self.promoted(term)
            case Reduce(reducer="mean"):
                return self.real
            case Reduce():
                terms = [] if node.reducer.startswith("arg") else [node.term]
                return self.promoted(*terms, *([node.default] if node.default else []))
        return I64


def make_signature(spec: Spec, lines: tuple[Line, ...], variables: tuple[DType, ...]) -> Signature:
    chosen = DTYPES | dict(zip(spec.types, variables, strict=True))
    dtypes = {name: chosen[arg.type] for name, arg in spec.args.items() if isinstance(arg, Tensor | Scalar)}
    signature = Signature(variables, dtypes, F64 if F64 in dtypes.values() else F32)
    for line in lines:
        dtypes.setdefault(line.target.tensor, signature.promoted(line.value))
    return signature
