"""Derived gradients in PyTorch: higher orders, forward mode and torch.func."""

import re
import sys

import pytest

import indexsmith
from builds import ROOT, run
from counterparts import below, reals, torch

pytestmark = pytest.mark.usefixtures("whole_at_hand")
IDS = [0, 0, 1, 3, 3, 3]
SCALED = """
op: scaled
args: {x: "f64[N]", a: f64, out: "f64[N]"}
formula: out[n] = a * a * x[n]
differentiable: [x, a]
examples: [{x: [1], a: 2, out: [4]}]
"""
BIASED = """
op: biased
args: {x: "f64[N..., D]", bias: "f64[N..., D] broadcast", shift: "f64[D]", out: "f64[N..., D]"}
formula: out[n, d] = tanh(x[n, d] * bias[n, d]) + shift[d]
differentiable: [x, bias]
examples: [{x: [0], bias: [0], shift: [1], out: [1]}]
"""


def leaves(device, *shapes):
    torch.manual_seed(0)
    return tuple(reals(*shape).to(device).requires_grad_() for shape in shapes)


def gradients(function, *args):
    out = function(*args)
    return [out, *torch.autograd.grad(out, args, torch.arange(out.numel()).view(out.shape).to(out))]


def softmax(x, ids):
    return x.exp() / x.new_zeros(4, x.shape[1]).index_add(0, ids, x.exp())[ids]


def attention(left, right, source, target):
    return softmax(torch.nn.functional.leaky_relu(left[source] + right[target], 0.2), target)


def with_counterparts(ops, a, b):
    """For each op with no gradient spec: the shapes of its floats, a call, and the same in PyTorch."""

    def scatter(name, reducer):
        return (
            [(6,), (4,)],
            lambda src, out: getattr(ops, f"scatter_{name}")(src, 0, a, out),
            lambda src, out: out.scatter_reduce(0, a, src, reducer),
        )

    once = b[:3]
    return {
        "scatter_max": scatter("max", "amax"),
        "scatter_min": scatter("min", "amin"),
        "scatter_mean": scatter("mean", "mean"),
        "scatter_prod": scatter("prod", "prod"),
        "scatter": (
            [(3,), (4,)],
            lambda x, out: ops.scatter(x, 0, once, out),
            lambda x, out: out.scatter(0, once, x),
        ),
        "index_copy": (
            [(3, 2), (4, 2)],
            lambda x, out: ops.index_copy(x, 0, once, out),
            lambda x, out: out.index_copy(0, once, x),
        ),
        "embedding_with_position": (
            [(4, 2), (3, 2)],
            lambda x, y: ops.embedding_with_position(x, a, y, b),
            lambda x, y: x[a] + y[b],
        ),
        "edge_sum": (
            [(3, 2, 5), (6, 2)],
            lambda x, gain: ops.edge_sum(x, gain, b, a, 4),
            lambda x, gain: x.new_zeros(4, 2, 5).index_add(0, a, gain[..., None] * x[b]),
        ),
        "edge_dot": (
            [(3, 2, 5), (4, 2, 5)],
            lambda k, q: ops.edge_dot(k, q, b, a),
            lambda k, q: (k[b] * q[a]).sum(2),
        ),
        "edge_attention": (
            [(3, 2), (4, 2)],
            lambda x, y: ops.edge_attention(x, y, b, a),
            lambda x, y: attention(x, y, b, a),
        ),
        "unsorted_segment_logsumexp": (
            [(6, 2)],
            lambda x: ops.unsorted_segment_logsumexp(x, b, 3),
            lambda x: torch.stack([x[b == s].logsumexp(0) for s in range(3)]),
        ),
    }


def case(ops, device, name):
    shapes, ours, theirs = with_counterparts(ops, *torch.tensor([IDS, [2, 0, 1, 1, 2, 2]], device=device))[
        name
    ]
    return leaves(device, *shapes), ours, theirs


@pytest.mark.parametrize("name", with_counterparts(None, None, [0] * 3))
def test_against_pytorch(torch_ops, device, name):
    args, ours, theirs = case(torch_ops, device, name)
    torch.testing.assert_close(gradients(ours, *args), gradients(theirs, *args))


def test_ties_with_the_old_value_are_split_evenly(torch_ops, device):
    _, ours, theirs = case(torch_ops, device, "scatter_max")
    args = [torch.ones(count, device=device, requires_grad=True) for count in (6, 4)]
    torch.testing.assert_close(gradients(ours, *args), gradients(theirs, *args))


def test_an_update_in_place_keeps_the_old_contents_for_its_gradient(torch_ops, device):
    args, _, theirs = case(torch_ops, device, "scatter_prod")
    ids = torch.tensor(IDS, device=device)
    ours = gradients(lambda src, out: torch_ops.scatter_prod_(src, 0, ids, out.clone()), *args)
    torch.testing.assert_close(ours, gradients(theirs, *args))


def test_gradcheck_with_forward_mode_and_gradgradcheck(torch_ops, device):
    args, ours, _ = case(torch_ops, device, "edge_sum")
    assert torch.autograd.gradcheck(
        ours, args, check_forward_ad=True, check_batched_grad=True, fast_mode=True
    )
    assert torch.autograd.gradgradcheck(ours, args, fast_mode=True)


TRANSFORMS = {
    "grad": lambda f: torch.func.grad(f),
    "vmap": lambda f: lambda x: torch.func.vmap(torch.func.grad(f))(torch.stack([x, 2 * x])),
    "jvp": lambda f: lambda x: torch.func.jvp(f, (x,), (x.cos(),)),
    "hessian": lambda f: torch.func.hessian(f),
    "forward twice": lambda f: torch.func.jacfwd(torch.func.jacfwd(f)),
    "reverse thrice": lambda f: torch.func.jacrev(torch.func.jacrev(torch.func.grad(f))),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_torch_func(torch_ops, device, transform):
    (x,), ids = leaves(device, (6, 1)), torch.tensor(IDS, device=device)
    ours = TRANSFORMS[transform](lambda x: (torch_ops.segment_softmax(x, ids, 4) ** 3).sum())
    theirs = TRANSFORMS[transform](lambda x: (softmax(x, ids) ** 3).sum())
    torch.testing.assert_close(ours(x), theirs(x))


def test_the_hessian_of_a_product_is_exact_at_zeros(torch_ops, device):
    x = torch.tensor([0, 3, 5, 0, 0, 7], dtype=torch.float64, device=device)
    ids = torch.tensor([0, 0, 0, 1, 1, 1], device=device)
    hessian = torch.autograd.functional.hessian
    wanted = hessian(lambda x: x[0] * x[1] * x[2] + x[3] * x[4] * x[5], x)
    assert torch.equal(hessian(lambda x: torch_ops.segment_prod(x, ids, 2).sum(), x), wanted)


def saved_by(function):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: saved.append(tensor) or tensor, lambda t: t):
        function()
    return {tensor.data_ptr() for tensor in saved if tensor.is_floating_point()}


def test_only_what_the_wanted_gradients_read_is_saved(torch_ops):
    (x, gain), ours, _ = case(torch_ops, "cpu", "edge_sum")
    assert saved_by(lambda: ours(x, gain.detach())) == {gain.data_ptr()}
    assert saved_by(lambda: ours(x.detach(), gain)) == {x.data_ptr()}
    (table,), ids, offsets = leaves("cpu", (4, 2)), torch.tensor(IDS), torch.tensor([0, 6])
    scale = reals(6)
    assert saved_by(lambda: torch_ops.embedding_bag_weighted(table, ids, offsets, scale)) == {
        scale.data_ptr()
    }


def test_a_spec_of_ones_own(device):
    biased = indexsmith.compile(BIASED)
    x, bias, shift = leaves(device, (4, 300, 5), (300, 1), (5,))
    ours = gradients(lambda x, bias: biased(x, bias, shift.detach()), x, bias)
    torch.testing.assert_close(ours, gradients(lambda x, bias: (x * bias).tanh() + shift.detach(), x, bias))
    with pytest.raises(NotImplementedError, match=r"no gradient for 'shift'.*differentiable: \[shift\]"):
        biased(x, bias, shift).sum().backward()


def test_a_scalar_has_its_first_derivative_and_refuses_the_rest():
    scale = indexsmith.compile(SCALED)
    x, a = leaves("cpu", (3,), ())
    torch.testing.assert_close(gradients(scale, x, a), gradients(lambda x, a: a * a * x, x, a))

    def loss(a):
        return scale(x.detach(), a).sum()

    def with_dual():
        with torch.autograd.forward_ad.dual_level():
            loss(torch.autograd.forward_ad.make_dual(a.detach(), a.detach()))

    for derivative in (
        lambda: torch.autograd.functional.hessian(loss, a),
        lambda: torch.autograd.grad(scale(x, a).sum(), x, create_graph=True),
        lambda: torch.func.grad(loss)(a),
        lambda: torch.func.jacfwd(loss)(a.detach()),
        lambda: torch.func.grad(lambda x: scale(x, a).sum())(x),
        with_dual,
    ):
        with pytest.raises(NotImplementedError, match="the scalar 'a' has only a first derivative"):
            derivative()


def test_a_kept_sort_is_used_until_its_ids_change(torch_ops, device):
    from indexsmith._extension import kept_sorts
    from indexsmith.torch import keep_sort

    rows, ids = reals(9000, 3).to(device), below(500, 9000).to(device)
    wanted = torch_ops.unsorted_segment_sum(rows, ids, 500)
    keep_sort(
        ids, 500
    ).data.zero_()  # Nothing tells of this change, so the result shows that the sort is used.
    assert torch.equal(torch_ops.unsorted_segment_sum(rows, ids, 500), wanted)
    torch.testing.assert_close(torch_ops.unsorted_segment_sum(rows, ids.add_(1), 500)[1], rows.sum(0))
    address = ids.data_ptr()
    del ids
    assert address not in kept_sorts


def test_the_force_field_learns_as_in_plain_pytorch(device):
    text = run(
        sys.executable, ROOT / "examples/force_field.py", device, env={"PYTHONPATH": str(ROOT / "python")}
    )
    ours, plain = zip(
        *(map(float, pair) for pair in re.findall(r"loss (\S+), in plain PyTorch (\S+)", text)), strict=True
    )
    assert ours == pytest.approx(plain, rel=1e-8) and ours[-1] < ours[0] / 2
