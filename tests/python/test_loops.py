"""Loops over distinct ids: what is refused, and the calls that the generated tests are too small for."""

import numpy as np
import pytest

import indexsmith
from generator.errors import SpecError
from generator.schedule.stages import schedule_op
from spec_texts import op_of

ARGS = "x: f32[N, D]; ids: i64[N]; other: i64[N]; out: f32[V, D] inout"
SUM = "sum(x[n, d] for n in N if ids[n] == v)"


def loop(*lines, head="for v in unique(ids):"):
    return "\n    ".join([head, *lines]) + "\n"


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        (loop(f"out[v, d] += {SUM}", head="for v in ids:"), "a loop runs over distinct ids"),
        (loop(f"out[v, d] += {SUM}", head="for x, v in enumerate(unique(ids)):"), "'x' has another meaning"),
        (loop("for w in unique(other):", f"    out[v, d] += {SUM}"), "a loop cannot hold another"),
        (loop(f"out[v // 2, d] += {SUM}"), "computed subscript in a loop"),
        (loop(f"g[d] = {SUM}", "out[v, d] = g[d] + out[v // 2, d]"), "only its own row|the element"),
        (loop("out[v, d] += sum(x[n, d] for n in N if other[n] == v)"), "the turn's own terms"),
        (loop("out[v, d] *= 0.5"), "a line has '=', '[+]=' or '-='"),
        (loop("if v > 0:", "    out[v, d] = 1"), "no 'if' statement"),
        (loop(f"g[d] = {SUM}") + "out[v, d] = g[d]", "belongs to the turns of a loop"),
    ],
)
def test_turns_that_would_not_be_independent_are_refused(tmp_path, formula, cause):
    with pytest.raises(SpecError, match=cause):
        schedule_op(op_of(tmp_path, ARGS, formula, bad_index="drop"))


def test_each_turn_writes_a_part_of_its_own(tmp_path):
    with pytest.raises(SpecError, match="several turns would write the same part of 'total'"):
        op_of(tmp_path, f"{ARGS}; total: f32[D]", loop(f"out[v, d] += {SUM}", "total[d] = out[v, d]"))


@pytest.fixture(scope="module")
def ops(whole):
    return indexsmith.Library(whole.shared_library).ops


@pytest.mark.parametrize("name", ["sgd", "adagrad", "rowwise_adagrad", "adam"])
def test_the_workspace_does_not_grow_with_the_table(ops, device, name):
    torch = pytest.importorskip("torch")
    op, sizes = ops[f"tables_{name}"], set()
    for rows in (10**6, 10**7, 4 * 10**9):
        shapes = {"weight": (rows, 64), "average": (rows, 64), "scale": (1,), "grad_out": (500, 2, 64)}
        shapes["squares"] = (rows,) if name == "rowwise_adagrad" else (rows, 64)
        values = {key: torch.empty(shape, device="meta") for key, shape in shapes.items()}
        shapes = {"first_rows": 2, "row_counts": 2, "indices": 10**5, "offsets": 1001, "step": ()}
        values |= {key: torch.empty(shape, dtype=torch.int64, device="meta") for key, shape in shapes.items()}
        args = op.bind(rate=1, **{key: value for key, value in values.items() if key in op.parameters})
        sizes.add(op.plan(args, indexsmith.Context(device=device)).workspace_size)
    assert len(sizes) == 1


@pytest.mark.parametrize("width", [1, 6, 64, 2052])
@pytest.mark.parametrize("skew", [1, 4, 40])
def test_long_and_short_turns_have_the_bits_of_the_dense_gradient(ops, device, width, skew):
    """The longest take three levels of merges. A third of the ids are bad, and the sort drops them."""
    torch = pytest.importorskip("torch")
    torch.manual_seed(skew)
    count, rows = 2_000_000 // (width + 20), 3000
    ids = (torch.rand(count) ** skew * rows).long()
    ids[torch.rand(count) < 1 / 3] = rows
    grad = torch.randn(count, width)
    dense = ops["embedding_backward"](grad_out=grad, indices=ids, V=rows)
    hit = ids[ids < rows].unique()
    found, sums, number = ops["embedding_sparse_gradient"](
        grad_out=grad.to(device), indices=ids.to(device), table_rows=rows, U=rows
    )
    assert number == len(hit)
    assert torch.equal(found[:number].cpu(), hit)
    assert torch.equal(sums[:number].cpu(), dense[hit])


def test_an_id_is_held_against_its_own_table_alone(ops):
    """The second table is the shorter, and its limit must not be applied to the first one's ids."""
    tables = {"weight": np.ones((7, 2), "f"), "first_rows": np.array([0, 5]), "row_counts": np.array([5, 2])}
    offsets = np.array([0, 1, 2])
    with indexsmith.checking_indices():
        assert ops["tables_sum"](**tables, indices=np.array([4, 1]), offsets=offsets, B=1).sum() == 4
        with pytest.raises(IndexError, match="position 1"):
            ops["tables_sum"](**tables, indices=np.array([4, 2]), offsets=offsets, B=1)
