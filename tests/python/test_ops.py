"""indexsmith.ops, which bypasses PyTorch's dispatcher where it can, with in-place forms and autocast."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import indexsmith
from counterparts import torch
from indexsmith import _on_demand

IN_PLACE = ("index_add", "index_copy", "scatter", "scatter_add", "scatter_max", "scatter_mean")


@pytest.fixture(scope="module")
def ops(whole, torch_ops):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INDEXSMITH_LIBRARY", str(whole.shared_library))
        _on_demand.default_library()
    return indexsmith.ops


@pytest.fixture
def table(device):
    return torch.arange(12.0, device=device).view(4, 3)


@pytest.fixture
def ids(device):
    return torch.tensor([3, 0, 3], device=device)


def compiled(function, backend="aot_eager"):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend=backend)


def test_only_the_in_place_form_writes_to_an_array(ops):
    total, args = np.zeros(3), (np.ones(2), 0, np.array([2, 2]))
    assert ops.index_add(*args, total).tolist() == [0, 0, 2] and not total.any()
    for _ in range(2):
        assert ops.index_add_(*args, total) is total
    assert total.tolist() == [0, 0, 4]


def test_a_kept_plan_serves_only_calls_like_its_own(ops, table, ids):
    wide = torch.arange(24.0, device=table.device).view(4, 6)
    for _ in range(2):
        for weight in (table, table + 1, table.double(), wide[:, ::2], wide[:, 3:], table.T.contiguous().T):
            for padding in (None, 0, 3):
                wanted = weight[ids] * (ids != (-1 if padding is None else padding))[:, None]
                assert torch.equal(ops.embedding(weight, ids, padding), wanted)
        for axis in (0, 1):
            assert torch.equal(ops.index_select(wide, axis, ids), wide.index_select(axis, ids))
        for dtype in (torch.int16, torch.float16):
            assert [ops.one_hot(ids, n, dtype).shape[1] for n in (4, 5)] == [4, 5]
            assert ops.one_hot(ids, 4, dtype).dtype == dtype


def test_threads_share_an_op_whose_plans_come_and_go(ops, device):
    def total(count):
        ones = torch.ones(count, 4, device=device)
        return ops.unsorted_segment_sum(ones, torch.arange(count, device=device) % 2, 2).sum().item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(600))) == [4 * count for count in range(600)]


def test_a_call_keeps_no_tensor_alive(ops, table, ids):
    weight = table.clone().requires_grad_()
    tensors = [weight, ops.embedding(weight.detach(), ids), ops.unsorted_segment_max(weight[:3], ids, 4)]
    watched = list(map(weakref.ref, tensors))
    gc.disable()
    try:
        del tensors, weight
        assert [each() for each in watched] == [None] * 3
    finally:
        gc.enable()


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit.trace")
@pytest.mark.parametrize(
    "way", ["eager", "compiled", "exported", "fx", "traced", "pre-dispatch", "checkpointed"]
)
def test_gradients_flow_however_a_function_is_run(ops, table, ids, way):
    from torch.fx.experimental.proxy_tensor import make_fx

    class Pool(torch.nn.Module):
        def forward(self, weight, picks):
            return ops.unsorted_segment_sum(ops.embedding(weight, picks, padding_idx=0), picks, S=5)

    weight, others = table.clone().requires_grad_(), ids.flip(0) % 2
    run = {
        "eager": Pool,
        "compiled": lambda: compiled(Pool()),
        "exported": lambda: torch.export.export(Pool(), (table, others)).module(),
        "fx": lambda: torch.fx.symbolic_trace(Pool()),
        "traced": lambda: torch.jit.trace(Pool(), (table, others)),
        "pre-dispatch": lambda: make_fx(Pool(), pre_dispatch=True)(table, others),
        "checkpointed": lambda: (
            lambda *args: torch.utils.checkpoint.checkpoint(Pool(), *args, use_reentrant=False)
        ),
    }[way]()
    result = run(weight, ids)
    assert result[:, 0].tolist() == [0, 0, 0, 18, 0]
    assert torch.autograd.grad(result.sum(), weight)[0][:, 0].tolist() == [0, 0, 0, 2]


def test_a_call_that_is_given_its_outputs_has_no_derivative(ops, table, ids):
    weight, out = table.clone().requires_grad_(), torch.empty_like(table[:3])
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda w: ops.embedding(w, ids, out=out), (table,), (table,))
    with pytest.raises(NotImplementedError, match="no gradient"):
        ops.embedding(weight, ids, out=out).sum().backward()


def test_a_scalar_that_came_as_a_tensor_is_kept_as_it_was(ops, table, ids):
    source, alpha = table[:3].clone().requires_grad_(), torch.tensor(2.0)
    total = ops.index_add(source, 0, ids, table, alpha).sum()
    alpha.mul_(50)
    assert torch.autograd.grad(total, source)[0].eq(2).all()


def test_one_compiled_function_takes_any_op_and_any_spelling_of_an_argument(ops, table, ids):
    torch.compiler.reset()
    run = torch.compile(lambda op, *args: op(*args), dynamic=True, backend="eager")
    for call in [(ops.embedding, table, ids), (ops.one_hot, ids, ids.max() + 1, "f16")]:
        assert torch.equal(run(*call), call[0](*call[1:]))


def test_unusual_tensors_take_the_longer_way(ops, table, ids):
    for _ in range(2):
        assert ops.embedding(table.to("meta"), ids.to("meta")).shape == (3, 3)
        assert torch.equal(ops.embedding(torch._neg_view(table), ids), -table[ids])
        assert torch.equal(torch.vmap(lambda own: ops.embedding(table, own))(ids), table[ids])
        uneven = ids.expand(3, 3).contiguous()[:, :-1]
        assert ops.embedding_backward(table.new_ones(3, 2, 1), uneven, 4).sum() == 6
        ops.embedding(table, ids)


def test_an_output_that_is_left_out_is_none(ops, table, ids):
    def bags(weight):
        return ops.embedding_bag_max(weight, ids, ids.sort().values, with_argmax=False)

    for run in (bags, bags, compiled(bags), torch.fx.symbolic_trace(bags)):
        assert run(table)[1] is None


@pytest.mark.parametrize("name", IN_PLACE)
def test_in_place_forms_equal_the_others(ops, torch_ops, table, ids, name):
    picks = ids if name.startswith("index") else ids.expand(3, 3).contiguous()
    args = table[:3] + 1, 0, picks
    wanted = getattr(ops, name)(*args, table)
    assert not torch.equal(wanted, table)
    for function in (getattr(ops, f"{name}_"), getattr(torch_ops, f"{name}_")):
        for run in (function, compiled(lambda *given, function=function: function(*given))):
            total = table.clone()
            assert run(*args, total) is total and torch.equal(total, wanted) and total._version
    writing = getattr(torch_ops, f"{name}__writing").default
    assert set(torch.library.opcheck(writing, (*args, table.clone())).values()) == {"SUCCESS"}


def test_inductor_writes_to_a_view_in_place(ops, table, ids):
    def step(whole, rows):
        ops.index_add_(rows * 2, 0, ids, whole[:, 1:])
        return whole + 1

    total, wanted = table.clone(), table.clone()
    wanted[:, 1:].index_add_(0, ids, table[:3, :2] * 2)
    assert torch.equal(compiled(step, "inductor")(total, table[:3, :2]), wanted + 1) and torch.equal(
        total, wanted
    )


@pytest.mark.parametrize("is_compiled", [False, True])
def test_an_in_place_form_has_gradients(ops, table, ids, is_compiled):
    def loss(add, source, old):
        total = old * 2
        add(source, 0, ids, total)
        return total.square().sum()

    leaves = table[:3].clone().requires_grad_(), table.clone().requires_grad_()
    ours = (compiled(loss) if is_compiled else loss)(ops.index_add_, *leaves)
    theirs = loss(lambda source, axis, picks, total: total.index_add_(axis, picks, source), *leaves)
    torch.testing.assert_close(*(torch.autograd.grad(each, leaves) for each in (ours, theirs)))


def test_autograd_guards_what_is_written(ops, table, ids):
    leaf = table.clone().requires_grad_()
    with pytest.raises(RuntimeError, match="leaf Variable"):
        ops.index_add_(table[:3], 0, ids, leaf)
    with torch.inference_mode():
        frozen = table.clone()
    with pytest.raises(RuntimeError, match="inference"):
        ops.index_add_(table[:3], 0, ids, frozen)
    with pytest.raises(TypeError, match=r"index_add: out: .* not list"):
        ops.index_add_(leaf[:3], 0, ids, [0])
    loss = leaf.square().sum()
    with torch.no_grad():
        ops.index_add_(table[:3], 0, ids, leaf)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("way", ["function", "custom op", "compiled"])
def test_autocast_joins_mixed_floats(ops, torch_ops, table, ids, device, way):
    source = torch_ops if way == "custom op" else ops

    def step(rows, weight, total):
        halves = rows @ weight  # bf16
        return source.index_add(halves, 0, ids, table), source.index_add_(rows, 0, ids, total)

    rows, total = table[:3].clone().requires_grad_(), torch.zeros_like(table, dtype=torch.bfloat16)
    with torch.autocast(device, torch.bfloat16):
        wide, narrow = (compiled(step) if way == "compiled" else step)(
            rows, torch.eye(3, device=device), total
        )
    assert torch.equal(wide, table.index_add(0, ids, rows))
    assert narrow is total and torch.equal(total.float(), wide - table)
    assert torch.autograd.grad(wide.sum(), rows)[0].eq(1).all()
    with pytest.raises(indexsmith.Error, match="must have the dtype of"):
        source.index_add(rows.bfloat16(), 0, ids, table)
