"""The ops as PyTorch's custom ops."""

from functools import partial

import pytest

import indexsmith
from builds import SCALED_LOOKUP, Build, write_spec
from counterparts import COUNTERPARTS, LENGTHS, below, reals, torch

SCALED_LOOKUP_GRADIENT = """\
op: scaled_lookup_gradient
types: {T: [f64], I: [i64]}
args:
  grad_out: T[M..., W]
  indices: I[M...]
  alpha: f32 = 1
  grad_weight: T[R, W]
formula: grad_weight[r, w] = sum(alpha * grad_out[m, w] for m in M if indices[m] == r)
gradient_of: scaled_lookup
examples: [{grad_out: [[1], [2]], indices: [1, 1], alpha: 2, grad_weight: [[0], [6]]}]
"""

# The gradient op below ignores the second output.
TWO_MULTIPLES = """\
op: two_multiples
args:
  x: f64[N]
  twice: f64[N]
  thrice: f64[N]
formula: |
  twice[n] = 2 * x[n]
  thrice[n] = 3 * x[n]
examples: [{x: [1], twice: [2], thrice: [3]}]
"""
TWO_MULTIPLES_GRADIENT = """\
op: two_multiples_gradient
args:
  grad_twice: f64[N]
  grad_x: f64[N]
formula: grad_x[n] = 2 * grad_twice[n]
gradient_of: two_multiples
examples: [{grad_twice: [1], grad_x: [2]}]
"""
# It has a shipped op's name, so the stand-ins run it.
TIMES_TEN = """\
op: embedding
args:
  weight: f64[V, D]
  indices: i64[N...]
  padding_idx: optional i64
  out: f64[N..., D]
formula: out[n, d] = 0 if indices[n] == padding_idx else 10 * weight[indices[n], d]
bad_index: zero
examples: [{weight: [[0]], indices: [0], out: [[0]]}]
"""


def arguments_for(op, inputs, device):
    """By position, each real one a leaf. Noise breaks the ties, at which there is no derivative."""
    values = {"S": len(LENGTHS)} | inputs
    for name, value in inputs.items():
        if torch.is_tensor(value) and value.is_floating_point():
            values[name] = (
                (value + torch.randperm(value.numel()).view(value.shape) * 1e-4).to(device).requires_grad_()
            )
        elif torch.is_tensor(value):
            values[name] = value.to(device)
    return tuple(
        values[argument.name] for argument in op.default._schema.arguments if argument.name in values
    )


def first(result):
    return result[0] if isinstance(result, tuple) else result


@pytest.mark.parametrize("name", COUNTERPARTS)
def test_gradcheck_and_opcheck(torch_ops, device, name):
    torch.manual_seed(0)
    op = getattr(torch_ops, name)
    args = arguments_for(op, COUNTERPARTS[name](2)[0], device)
    assert torch.autograd.gradcheck(
        lambda *given: first(op(*given)), args, eps=1e-7, atol=1e-5, fast_mode=True
    )
    assert set(torch.library.opcheck(op.default, args).values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    "name", ["one_hot", "embedding_with_position", "index_copy", "scatter_mean", "embedding_bag_max"]
)
def test_opcheck_without_gradients(torch_ops, device, name):
    table, ids = reals(5, 3).to(device), below(5, 4).to(device)
    args = {
        "one_hot": (ids, 5, torch.int16),
        "embedding_with_position": (table, ids.view(2, 2), table, ids[:2]),
        "index_copy": (table[:4], 0, ids, table),
        "scatter_mean": (table[:4, 0], -1, ids, table[:, 1], False),
        "embedding_bag_max": (table, ids, ids.sort().values, None, False),
    }[name]
    assert set(torch.library.opcheck(getattr(torch_ops, name).default, args).values()) == {"SUCCESS"}


def test_a_missing_gradient_is_an_error_and_never_zero(torch_ops):
    table, ids = reals(5, 3).requires_grad_(), below(5, 4)
    with pytest.raises(RuntimeError, match="without 'argmax', which its gradient needs"):
        torch_ops.embedding_bag_max(table, ids, torch.tensor([0, 4]), with_argmax=False)[0].sum().backward()


def test_a_misaligned_tensor_is_copied_with_a_warning(torch_ops):
    table = torch.frombuffer(bytearray(17), dtype=torch.float32, offset=1).view(2, 2).fill_(3)
    with pytest.warns(UserWarning, match="misaligned"):
        assert torch_ops.embedding(table, torch.tensor(1)).tolist() == [3, 3]


def pooled(ops, table, ids, segments, count):
    rows = ops.embedding(table, ids).tanh()
    return ops.unsorted_segment_mean(ops.where((ids > 1)[:, None], rows, table[0]), segments, count)


def problem(device, count):
    return (
        reals(50, 8).float().to(device).requires_grad_(),
        below(50, count).to(device),
        below(7, count).to(device),
    )


def test_one_compiled_graph_serves_many_sizes(torch_ops, device):
    torch.compiler.reset()
    compiled = torch.compile(pooled, fullgraph=True, dynamic=True)
    for number, (count, segments) in enumerate([(30, 7), (3000, 9)]):
        table, *ids = problem(device, count)
        with torch.compiler.set_stance("fail_on_recompile" if number else "default"):
            results = [function(torch_ops, table, *ids, segments) for function in (compiled, pooled)]
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*(torch.autograd.grad(result.square().sum(), table) for result in results))


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
@pytest.mark.parametrize("count", [30, 100_000])
def test_a_cuda_graph_holds_forward_and_backward(torch_ops, device, count):
    def step():
        out = pooled(torch_ops, table, ids, segments, 7)
        return out.detach(), *torch.autograd.grad(out.square().sum(), table)

    table, ids, segments = problem(device, count)
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    with torch.cuda.graph(graph, stream=side):
        held = step()
    ids.copy_(below(9, count))
    graph.replay()
    assert all(map(torch.equal, held, step()))


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_calls_run_on_the_current_stream(torch_ops, device):
    table, ids = torch.zeros(4, 8, device=device), torch.zeros(3, dtype=torch.int64, device=device)
    torch_ops.embedding(table, ids)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        table.fill_(5)
        assert torch_ops.embedding(table, ids).eq(5).all()


@pytest.fixture(scope="module")
def own_build(tmp_path_factory):
    build = Build(tmp_path_factory.mktemp("own"))
    texts = (
        SCALED_LOOKUP.replace("bf16, f32", "f64"),
        SCALED_LOOKUP_GRADIENT,
        TWO_MULTIPLES,
        TWO_MULTIPLES_GRADIENT,
        TIMES_TEN,
    )
    names = [text.split()[1] for text in texts]
    for name, text in zip(names, texts, strict=True):
        write_spec(build.folder / "specs", text, f"{name}.yaml")
    build.configure("--no-cuda", "--specs", "specs", "--ops", ",".join(names))
    build.ninja()
    return build


def test_a_users_own_spec_gets_autograd(own_build, torch_ops):
    own = indexsmith.torch.load(own_build.shared_library)
    assert own is not torch_ops and own is indexsmith.torch.load(str(own_build.shared_library))
    table, ids = reals(5, 3).requires_grad_(), below(5, 2, 4)
    assert torch.equal(own.scaled_lookup(table, ids, alpha=0.5), table[ids] / 2)
    assert torch.autograd.gradcheck(own.scaled_lookup, (table, ids, 0.5))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_an_output_that_no_gradient_op_reads_is_an_error_if_used(own_build, is_compiled):
    op, x = indexsmith.torch.load(own_build.shared_library).two_multiples, reals(2).requires_grad_()
    run = torch.compile(lambda x: op(x), fullgraph=True, backend="aot_eager") if is_compiled else op
    assert torch.autograd.grad(run(x)[0].sum(), x)[0].tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="no gradient through 'thrice'"):
        sum(run(x)).sum().backward()


def test_a_rebuilt_library_is_loaded_beside_the_old(own_build):
    path, table, ids = own_build.shared_library, torch.ones(1, 1, dtype=torch.float64), torch.tensor([0])

    def ways_in():
        module = indexsmith.torch.Embedding.from_pretrained(table, library=path)
        return [
            partial(indexsmith.Library(path).ops["embedding"], table),
            partial(indexsmith.torch.load(path).embedding, table),
            module,
            torch.compile(module, fullgraph=True, backend="eager"),
        ]

    torch.compiler.reset()
    old = ways_in()
    assert [way(ids).item() for way in old] == [10] * 4
    write_spec(own_build.folder / "specs", TIMES_TEN.replace("10 *", "20 *"), "embedding.yaml")
    own_build.ninja()
    assert indexsmith.torch.embedding(ids, table, library=path).item() == 20
    assert [way(ids).item() for way in ways_in() + old] == [20] * 4 + [10] * 4
