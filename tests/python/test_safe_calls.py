"""Ordinary mistakes give the right value or an error, through each way of calling an op."""

import numpy as np
import pytest

import indexsmith

torch = pytest.importorskip("torch")

from torch.autograd import forward_ad  # noqa: E402


@pytest.fixture(scope="module")
def ops(whole):
    return indexsmith.Library(whole.shared_library).ops


@pytest.fixture(params=["function", "custom op"])
def call(request, ops, torch_ops):
    def by_name(name, *args):
        return (ops[name] if request.param == "function" else getattr(torch_ops, name))(*args)

    return by_name


@pytest.fixture(params=["call", "run"])
def bound(request, ops, device):
    """Binds an op's arguments, and gives a function that runs it on them."""

    def bind(name, **values):
        op = ops[name]
        args = op.bind(**values)
        plan = op.plan(args, indexsmith.Context(device))
        workspace = torch.empty(plan.workspace_size, dtype=torch.uint8, device=device)
        context = indexsmith.Context(device, workspace=workspace)
        return lambda: (op.call if request.param == "call" else plan.run)(args, context)

    return bind


@pytest.fixture
def tensor(device):
    return lambda values, **options: torch.tensor(values, device=device, **options)


@pytest.fixture
def table(tensor):
    return tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])


def dirty_the_heap(shape, device):
    """The next tensor of this shape is likely to get memory that is full of NaN."""
    _ = [torch.full(shape, torch.nan, device=device) for _ in range(4)]


def test_ids_may_come_in_any_order(call, tensor):
    assert call("segment_sum", tensor([1.0, 2, 4]), tensor([1, 0, 1]), 2).tolist() == [2, 5]
    assert call("segment_sum", tensor([1.0, 2, 4, 8, 16]), tensor([0, 1, -1, -1, -1]), 2).tolist() == [1, 2]
    shares = call("segment_softmax", tensor([1.0, 2, 3, 4]), tensor([1, 0, 1, 0]), 2)
    assert shares.tolist() == pytest.approx([0.1192, 0.1192, 0.8808, 0.8808], abs=1e-4)


def test_many_shuffled_ids_are_counted_on_two_threads(call, device, request):
    threads = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    torch.set_num_threads(2)
    ids, ones = torch.randint(100, (20_000,), device=device), torch.ones(20_000, 16, device=device)
    dirty_the_heap((100, 16), device)
    assert torch.equal(call("segment_sum", ones, ids, 100), ids.bincount().float()[:, None].expand(100, 16))


@pytest.mark.parametrize("name", ["embedding_bag_sum", "embedding_bag_mean", "csr_sum"])
@pytest.mark.parametrize("offsets", [[0, 3, 1], [2, 1]], ids=["a step back", "lengths"])
def test_offsets_that_decrease_are_an_error(call, table, tensor, device, name, offsets):
    args = name, table, *([] if name == "csr_sum" else [tensor([0, 1, 2])]), tensor(offsets)
    if device == "cpu":
        with pytest.raises(indexsmith.Error, match="decrease"):
            call(*args)
    else:
        assert call(*args).isnan().all()
        with indexsmith.checking_indices(), pytest.raises(IndexError, match="decrease"):
            call(*args)


def test_a_new_output_is_zero_where_the_op_keeps(call, tensor, device):
    source, picks = torch.ones(3, 400, device=device), tensor([-1, 0, 3])
    dirty_the_heap((3, 400), device)
    assert call("index_select", source, 0, picks).sum(1).tolist() == [0, 400, 0]
    dirty_the_heap((3, 400), device)
    assert not call("gather", source, 0, picks.new_full((3, 400), 7)).any()


@pytest.mark.parametrize("change", ["new data", "other strides", "new storage"])
def test_bound_arguments_follow_a_tensor(bound, table, tensor, change):
    weight, out = torch.nn.Parameter(table[:2].clone()), torch.empty_like(table[:1])
    run = bound("embedding", weight=weight, indices=tensor([1]), out=out)
    old = weight.data
    if change == "new storage":
        weight.share_memory_() if weight.is_cpu else weight.untyped_storage().resize_(1 << 22)
    else:
        weight.data = old.T if change == "other strides" else old.clone()
    weight.data.mul_(10)
    run()
    assert torch.equal(out[0], weight[1])


def test_views_and_contexts_refuse_memory_that_has_moved(ops, table, tensor, device):
    op, workspace = ops["embedding"], torch.empty(64, dtype=torch.uint8, device=device)
    values = {"weight": table, "indices": tensor([1]), "out": torch.empty_like(table[:1])}
    viewed = op.bind(**values | {"weight": indexsmith.view(table)})
    context = indexsmith.Context(device, workspace=workspace)
    table.data, workspace.data = table.clone(), workspace.clone()
    with pytest.raises(ValueError, match=r"weight: .* has moved"):
        op.call(viewed, indexsmith.Context(device))
    with pytest.raises(ValueError, match="has moved"):
        op.call(op.bind(**values), context)


@pytest.mark.parametrize("size", [0, 20])
def test_a_storage_that_has_shrunk_is_refused(call, bound, table, tensor, size):
    tail, columns, ids, whole = table[1:], table[:, 1:], tensor([1]), table.clone()
    run = bound("embedding", weight=tail, indices=ids, out=whole[:1])
    table.untyped_storage().resize_(size)
    for use in (
        run,
        lambda: call("embedding", tail, ids),
        lambda: call("embedding", columns, ids),
        lambda: call("index_add", whole[:1], 0, ids, tail),
    ):
        with pytest.raises(ValueError, match=f"its storage has {size}"):
            use()


def test_tensors_on_different_devices_are_refused(call, table, tensor, device):
    ids = tensor([1])
    for other in {"cpu", "meta"} - {device}:
        for pair in [(table.to(other), ids), (table, ids.to(other))]:
            with pytest.raises(ValueError, match=f"embedding: .*{other}"):
                call("embedding", *pair)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_an_array_and_a_gpu_tensor_are_refused(ops, table, tensor):
    for pair in [(table, np.array([1])), (np.ones((3, 2), np.float32), tensor([1]))]:
        with pytest.raises(ValueError, match="cuda"):
            ops["embedding"](*pair)


@pytest.mark.parametrize("wrap", [lambda out: out, indexsmith.view], ids=["tensor", "view"])
def test_autograd_notices_a_bound_write(bound, table, tensor, wrap):
    saved = table.clone()
    run = bound("embedding", weight=table, indices=tensor([2, 1, 0]), out=wrap(saved))
    loss = (saved * torch.ones_like(saved, requires_grad=True)).sum()
    run()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_functions_give_values_but_no_wrong_gradient(ops, bound, table, tensor):
    leaf, ids, out = table.clone().requires_grad_(), tensor([2, 1, 0]), torch.empty_like(table)
    bound("embedding", weight=leaf, indices=ids, out=out)()
    base = torch.zeros_like(table).repeat(2, 1)
    ops["index_add"](leaf, 0, ids, base[:3])
    for result in (
        ops["embedding"](leaf, ids),
        ops["index_copy"](table, 0, ids, leaf * 2),
        ops["index_add"](leaf, 0, ids, torch.zeros_like(table)),
        ops["index_add"](table, 0, ids, torch.zeros_like(table), tensor(1.0, requires_grad=True)),
        base[:3],
        out,
    ):
        assert torch.equal(result, table.flip(0))
        with pytest.raises(NotImplementedError, match=r"through Library\.ops"):
            (result.sum() + leaf.sum()).backward()


def test_a_loop_of_bound_calls_does_not_grow_the_graph(bound, table, tensor):
    weight, base = torch.nn.Parameter(table), torch.empty_like(table)
    run = bound("embedding", weight=weight, indices=tensor([1]), out=base[1:2])
    run()
    node = base.grad_fn
    run()
    assert node is not None and base.grad_fn is node


def test_a_parameter_is_updated_only_with_autograd_off(ops, table, tensor):
    weight = torch.nn.Parameter(table.clone())
    step = table[:1], 0, tensor([0]), weight, -1
    with pytest.raises(RuntimeError, match="leaf Variable"):
        ops["index_add"](*step)
    assert torch.equal(weight, table)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            ops["index_add"](*step)
            assert not ops["embedding"](weight, tensor([0])).requires_grad
    assert weight[0].tolist() == [-1, -2] and weight.is_leaf


def test_a_plain_function_never_drops_a_tangent(ops, table, tensor):
    ids = tensor([2, 1, 0])
    with forward_ad.dual_level(), torch.no_grad():
        dual = forward_ad.make_dual(table.clone(), table)
        for name, *args in [("embedding", dual, ids), ("index_copy", table, 0, ids, dual)]:
            with pytest.raises(NotImplementedError, match="forward-mode"):
                ops[name](*args)
        assert torch.equal(ops["embedding"](table, ids), table[ids])


def nested_jvp(function):
    """Only the outer transform's tangent reaches `function`."""

    def inner(table):
        return torch.func.jvp(lambda factor: factor * function(table), (table.sum(),), (table.sum(),))[1]

    return lambda table: torch.func.jvp(inner, (table,), (table,))


@pytest.mark.parametrize("transform", [torch.func.jacfwd, torch.func.jacrev, torch.func.hessian, nested_jvp])
def test_torch_func_takes_a_custom_op_but_no_plain_function(ops, torch_ops, table, tensor, transform):
    ids = tensor([2, 1])
    with pytest.raises(NotImplementedError, match=r"embedding.* (derivative|torch\.func)"):
        transform(lambda weight: ops["embedding"](weight, ids).square().sum())(table)
    found = transform(lambda weight: torch_ops.embedding(weight, ids).square().sum())(table)
    torch.testing.assert_close(found, transform(lambda weight: weight[ids].square().sum())(table))


def test_torch_func_works_around_a_custom_op(torch_ops, table, tensor):
    ids = tensor([[2], [1]])
    assert torch.equal(torch.vmap(lambda own: torch_ops.embedding(table, own))(ids), table[ids])
    slope = torch.func.grad(lambda factor: (factor * torch_ops.embedding(table, ids)).sum())(tensor(1.0))
    assert slope == table[ids].sum()


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit.trace")
def test_a_trace_cannot_miss_a_function(ops, table, tensor):
    with pytest.raises(NotImplementedError, match="cannot record embedding"):
        torch.jit.trace(lambda weight, ids: ops["embedding"](weight, ids), (table, tensor([1])))
