"""Each op that has a gradient, and that gradient, against PyTorch and its autograd, in f64."""

import re

import pytest

import indexsmith
from builds import ROOT
from counterparts import COUNTERPARTS, reals, torch


@pytest.fixture(scope="module")
def ops(whole):
    return indexsmith.Library(whole.shared_library).ops


def call(op, device, values):
    """Gives the outputs. Everything is copied, so `values` stay as they are."""
    given = {name: value for name, value in values.items() if name in op.parameters}
    moved = {name: value.to(device, copy=True) for name, value in given.items() if torch.is_tensor(value)}
    op.call(op.bind(**given | moved), indexsmith.Context(device=device))
    return {name: moved[name].cpu() for name in moved if "output" in op.parameters[name].flags}


def outputs_of(op):
    return [name for name, parameter in op.parameters.items() if "output" in parameter.flags]


def assert_close(given, wanted):
    torch.testing.assert_close(given, wanted.detach(), rtol=1e-11, atol=1e-11)


def test_every_gradient_spec_has_a_counterpart():
    texts = [path.read_text() for path in ROOT.glob("specs/*.yaml")]
    assert set(re.findall(r"gradient_of: (\w+)", "".join(texts))) == set(COUNTERPARTS)


@pytest.mark.parametrize("width", [1, 7, 64])
@pytest.mark.parametrize("name", COUNTERPARTS)
def test_forward_and_backward(ops, device, name, width):
    torch.manual_seed(width)
    forward, (backward,) = ops[name], [op for op in ops.values() if op.gradient_of == name]
    inputs, function = COUNTERPARTS[name](width)
    sources = [gradient.removeprefix("grad_") for gradient in outputs_of(backward)]
    leaves = {source: inputs[source].clone().requires_grad_() for source in sources}
    wanted = function(**inputs | leaves)
    grad_out = reals(*wanted.shape)
    wanted.backward(grad_out)

    blanks = {"out": torch.full_like(wanted, torch.nan), "argmax": torch.full(wanted.shape, -9)}
    results = call(forward, device, blanks | inputs)
    assert_close(results["out"], wanted)

    # The gradient of a broadcast input has the output's shape.
    shapes = {s: (wanted if "broadcast" in forward.parameters[s].flags else inputs[s]).shape for s in sources}
    olds = {f"grad_{source}": reals(*shape) for source, shape in shapes.items()}
    for accumulate in [False, True] if "accumulate" in backward.parameters else [False]:
        values = inputs | results | olds | {"grad_out": grad_out, "accumulate": accumulate}
        for gradient, given in call(backward, device, values).items():
            leaf = leaves[gradient.removeprefix("grad_")]
            adds = accumulate and "accumulable" in backward.parameters[gradient].flags
            assert_close(given.sum_to_size(leaf.shape), leaf.grad + olds[gradient] if adds else leaf.grad)
