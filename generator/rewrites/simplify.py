"""Removes the tests that others have already settled.

The rule for bad indices wraps each formula in tests that repeat the formula's own. A kernel evaluates both
sides of everything, and a load out of range gives 0, so tests can be regrouped as in plain logic.
"""

from ..ir.expressions import (
    FALSE,
    TRUE,
    Apply,
    Expr,
    Integer,
    all_of,
    any_of,
    conjuncts,
    negate,
    rewrite,
)

# Deeper parts are left as they are. They may be shared, and each use would get a copy of its own.
_DEPTH = 4


def simplify_value(value: Expr) -> Expr:
    """Its type stays the same, so a select whose test is settled keeps both branches."""
    return rewrite(value, _simplify_select)


def simplify_test(test: Expr) -> Expr:
    """Only the truth of the result is that of `test`."""
    return _propagate(simplify_value(test), True, {}, _DEPTH)


def _simplify_select(node: Expr) -> Expr:
    """Joins two selects with the same fallback, like `0 if a else (0 if b else x)`."""
    for test, inner, fallback in _readings(node):
        for inner_test, value, inner_fallback in _readings(inner):
            if inner_fallback == fallback and isinstance(fallback, Integer):
                # The inner test comes first, since the outer one is usually derived from it.
                joined = _propagate(all_of(inner_test, test), True, {}, _DEPTH)
                return Apply("select", (joined, value, fallback))
    return node


def _readings(node: Expr) -> list[tuple[Expr, Expr, Expr]]:
    """The two ways to read a select: a test, its value where that holds, and its fallback."""
    match node:
        case Apply("select", (test, then, otherwise)):
            return [(test, then, otherwise), (negate(test), otherwise, then)]
    return []


def _propagate(test: Expr, outcome: bool, known: dict[Expr, bool], depth: int) -> Expr:
    """A test that holds where `test` has `outcome`. Each operand of `and` and `or` is known to the next."""
    if isinstance(test, Integer) or test in known:
        truth = bool(test.number) if isinstance(test, Integer) else known[test]
        return TRUE if truth == outcome else FALSE
    match test:
        case Apply("not", (operand,)):
            return _propagate(operand, not outcome, known, depth)
        case Apply("and" | "or", operands) if depth:
            needs_all = (test.op == "and") == outcome
            known, parts = dict(known), []
            for operand in operands:
                parts.append(_propagate(operand, outcome, known, depth - 1))
                _learn(known, parts[-1], needs_all)
            return (
                all_of(*(each for part in parts for each in conjuncts(part))) if needs_all else any_of(*parts)
            )
    return test if outcome else negate(test)


def _learn(known: dict[Expr, bool], test: Expr, truth: bool) -> None:
    known[test] = truth
    if isinstance(test, Apply) and test.op == "not":
        _learn(known, test.args[0], not truth)
    elif isinstance(test, Apply) and test.op == ("and" if truth else "or"):
        for operand in test.args:
            if operand not in known:
                _learn(known, operand, truth)
