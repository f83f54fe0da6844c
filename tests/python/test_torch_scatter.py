"""The stand-in for torch_scatter, against loops over the groups."""

import itertools

import pytest

from counterparts import below, reals, torch
from indexsmith.torch import scatter as ts
from indexsmith.torch import synchronize

pytestmark = pytest.mark.usefixtures("whole_at_hand")
GROUPS = 5
FOLDS = {
    "sum": lambda terms: terms.sum(),
    "mul": lambda terms: terms.prod(),
    "mean": lambda terms: terms.sum() / max(len(terms), 1),
    "min": lambda terms: terms.min(0).values if len(terms) else terms.sum(),
    "max": lambda terms: terms.max(0).values if len(terms) else terms.sum(),
    "std": lambda terms: terms.std() if len(terms) > 1 else terms.sum() * 0,
    "logsumexp": lambda terms: terms.logsumexp(0) if len(terms) else terms.sum(),
}
INDEX_SHAPES = {"a vector": (7,), "the first axes": (2, 7), "one row": (1, 7), "all": (2, 7, 3)}


def by_loops(fold, src, index):
    """Along axis 1 of three."""
    index = (index.view(1, -1, 1) if index.dim() == 1 else index.view(*index.shape[:2], -1)).expand(src.shape)
    places = itertools.product(range(src.shape[0]), range(GROUPS), range(src.shape[2]))
    return torch.stack([fold(src[a, :, b][index[a, :, b] == s]) for a, s, b in places]).view(2, GROUPS, -1)


def assert_same_with_gradients(ours, theirs, src, **tolerances):
    seed = torch.randn_like(theirs)
    found, wanted = ([out, *torch.autograd.grad(out, src, seed)] for out in (ours, theirs))
    torch.testing.assert_close(found, wanted, **tolerances)


def problem(shape, device):
    torch.manual_seed(0)
    return reals(2, 7, 3).to(device).requires_grad_(), below(GROUPS - 1, *shape).to(device)


@pytest.mark.parametrize("shape", INDEX_SHAPES)
@pytest.mark.parametrize("name", FOLDS)
def test_scatters(device, name, shape):
    src, index = problem(INDEX_SHAPES[shape], device)
    ours = getattr(ts, f"scatter_{name}")(src, index, -2, dim_size=GROUPS)
    ours, theirs = ours[0] if name in ("min", "max") else ours, by_loops(FOLDS[name], src, index)
    if name == "std":  # torch_scatter adds 1e-6 to each count.
        torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=1e-5)
    else:
        assert_same_with_gradients(ours, theirs, src)


@pytest.mark.parametrize("shape", ["the first axes", "one row"])
@pytest.mark.parametrize("name", ["sum", "mean", "min", "max"])
def test_segments_and_their_gathers(device, name, shape):
    src, index = problem(INDEX_SHAPES[shape], device)
    index = index.sort().values
    indptr = torch.searchsorted(index, torch.arange(GROUPS + 1, device=device).repeat(len(index), 1))
    wanted = by_loops(FOLDS[name], src, index)
    for ours in (ts.segment_coo(src, index, None, GROUPS, name), ts.segment_csr(src, indptr, None, name)):
        assert_same_with_gradients(ours, by_loops(FOLDS[name], src, index), src)
    torch.testing.assert_close(ts.segment_coo(src[0], index[0], None, GROUPS, name), wanted[0])
    torch.testing.assert_close(ts.segment_csr(src[0], indptr[0], None, name), wanted[0])
    spread = wanted.gather(1, index[..., None].expand(src.shape))
    assert torch.equal(ts.gather_coo(wanted, index), spread) and torch.equal(
        ts.gather_csr(wanted, indptr), spread
    )


def test_softmaxes(device):
    src, index = problem((7,), device)
    logs = src - by_loops(FOLDS["logsumexp"], src, index)[:, index]
    torch.testing.assert_close(ts.scatter_softmax(src + 1000, index, 1), logs.exp())
    assert_same_with_gradients(ts.scatter_log_softmax(src, index, 1), logs, src)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64", "float16", "bfloat16", "float32"])
def test_dtypes_and_positions(device, dtype):
    src = torch.tensor([3, 5, 5, 2, 2, 4], dtype=getattr(torch, dtype), device=device)
    index = torch.tensor([0, 0, 0, 2, 2, 2], device=device)
    results = {name: ts.scatter(src, index, reduce=name) for name in ("add", "mul", "mean")}
    assert {result.dtype for result in results.values()} == {src.dtype}
    assert [result.long().tolist() for result in results.values()] == [[13, 0, 8], [75, 1, 16], [4, 0, 2]]
    assert [each.tolist() for each in ts.scatter_max(src, index)] == [[5, 0, 4], [1, 6, 5]]
    assert [each.tolist() for each in ts.segment_min_coo(src, index)] == [[3, 0, 2], [0, 6, 3]]


def test_out_takes_part_except_with_offsets(device):
    src, index = torch.tensor([1.0, 7, 2], device=device), torch.tensor([0, 0, 2], device=device)
    wanted = {"sum": [12, 4, 6], "mul": [28, 4, 8], "mean": [6, 4, 6], "min": [1, 4, 2], "max": [7, 4, 4]}
    for name, values in wanted.items():
        out = torch.full_like(src, 4)
        assert ts.scatter(src, index, 0, out, reduce=name) is out and out.tolist() == values
    assert ts.scatter_max(src, index, 0, torch.full_like(src, 4))[1].tolist() == [1, 3, 3]
    assert ts.segment_csr(src, index.new_tensor([0, 2, 2, 3]), torch.full_like(src, 4)).tolist() == [8, 0, 2]
    assert ts.gather_csr(src[:1], index.new_tensor([1, 2]), torch.full_like(src, 4)).tolist() == [4, 1, 4]
    total = ts.scatter_logsumexp(src, index, out=torch.full_like(src, 4))
    torch.testing.assert_close(total.exp(), ts.scatter_sum(src.exp(), index) + torch.e**4)


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max"])
def test_no_elements(device, name):
    src, none = torch.ones(0, 0, 4, device=device, requires_grad=True), below(1, 0).to(device)
    reduced = (
        ts.scatter(src, none, 0, reduce=name),
        ts.segment_coo(src, none, None, 0, name),
        ts.segment_csr(src, none, None, name),
    )
    for out in (*reduced, ts.gather_coo(src, none), ts.gather_csr(src, none)):
        out.sum().backward()
        assert out.shape == src.shape


@pytest.mark.parametrize("name", ["sum", "mul", "max"])
@pytest.mark.parametrize("bad", [-1, 3])
def test_a_bad_index_is_an_error(device, name, bad):
    with pytest.raises(RuntimeError, match=f"value {bad}"):
        ts.scatter(torch.ones(2, 4, device=device), torch.tensor([0, bad], device=device), 0, None, 3, name)
        synchronize()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_function_can_be_scripted():
    src, index = reals(4), torch.tensor([0, 1, 1, 4])
    for name in ts.__all__:
        function = getattr(ts, name)
        args = (reals(5) if name == "gather_coo" else src[:3] if name == "gather_csr" else src, index)
        torch.testing.assert_close(torch.jit.script(function)(*args), function(*args))


def test_it_compiles_whole(device):
    src, index = problem((7,), device)

    def pooled(src):
        return sum(ts.scatter(src, index, 1, None, GROUPS, name) for name in ("mean", "max"))

    torch.compiler.reset()
    assert_same_with_gradients(
        torch.compile(pooled, fullgraph=True, backend="aot_eager")(src), pooled(src), src
    )


def test_equal_values_give_std_no_slope(device):
    src = torch.tensor([1.0, 1, 3, 0], device=device, requires_grad=True)
    ts.scatter_std(src, torch.tensor([0, 0, 2, 2], device=device)).sum().backward()
    assert src.grad.tolist() == pytest.approx([0, 0, 0.5**0.5, -(0.5**0.5)], abs=1e-5)


def test_broadcast():
    index = torch.tensor([2, 0, 1])
    assert torch.equal(ts.utils.broadcast(index, torch.empty(2, 3, 4), -2), index[:, None].expand(2, 3, 4))
