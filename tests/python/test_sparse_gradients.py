"""The modules with sparse=True, against PyTorch's."""

import pytest

torch = pytest.importorskip("torch")

from indexsmith.torch import Embedding, EmbeddingBag  # noqa: E402


@pytest.mark.parametrize("padding_idx", [None, 3])
@pytest.mark.parametrize("mode", ["lookup", "sum", "mean", "weighted"])
def test_distinct_rows_in_order(whole_at_hand, device, mode, padding_idx):
    torch.manual_seed(0)
    table, ids = torch.randn(1000, 5, device=device), torch.randint(12, (40,), device=device) * 3
    kinds, options, more = (Embedding, torch.nn.Embedding), {"padding_idx": padding_idx}, ()
    if mode != "lookup":
        kinds, options["mode"] = (EmbeddingBag, torch.nn.EmbeddingBag), mode.replace("weighted", "sum")
        more = (torch.tensor([0, 0, 7, 30], device=device),)
    scale = torch.rand(40, device=device, requires_grad=True)
    results = []
    for kind, sparse in zip(kinds, (True, False), strict=True):
        module, scale.grad = kind.from_pretrained(table.clone(), False, sparse=sparse, **options), None
        out = module(ids, *more, *[scale] * (mode == "weighted"))
        out.mul_(2).square().sum().backward()
        results.append((out, module.weight.grad.to_dense(), scale.grad))
        if sparse:
            rows = [row for row in ids.unique().tolist() if row != padding_idx]
            assert module.weight.grad._indices().tolist() == [rows]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


def test_pytorchs_sparse_optimizer_takes_them(whole_at_hand, device):
    table, ids = torch.randn(9, 4, device=device), torch.tensor([[1, 7], [7, 2]], device=device)
    modules = [
        kind.from_pretrained(table.clone(), False, sparse=True) for kind in (Embedding, torch.nn.Embedding)
    ]
    for module in modules:
        optimizer = torch.optim.SparseAdam(module.parameters())
        for _ in range(3):
            module(ids).square().sum().backward()
            optimizer.step()
    torch.testing.assert_close(modules[0].weight, modules[1].weight)


def test_a_compiled_model_gets_them_too(whole_at_hand, device):
    module, ids = Embedding(9, 2, sparse=True, device=device), torch.tensor([4, 1, 4], device=device)
    torch.compile(lambda: (3 * module(ids)).sum(), backend="aot_eager")().backward()
    assert module.weight.grad._values().tolist() == [[3, 3], [6, 6]]


@pytest.mark.parametrize("kind", [Embedding, EmbeddingBag])
@pytest.mark.parametrize("way", ["export", "trace"])
def test_a_recorded_program_gets_the_dense_gradient(whole_at_hand, kind, way):
    module, ids = kind(9, 2, sparse=True), torch.tensor([[4, 1, 4]])
    program = (
        torch.export.export(module, (ids,)).module() if way == "export" else torch.jit.trace(module, ids)
    )
    ours, wanted = (torch.autograd.grad(own(ids).sum(), own.weight)[0] for own in (program, module))
    torch.testing.assert_close(ours, wanted.to_dense())


def test_a_maximum_has_none(whole_at_hand):
    with pytest.raises(ValueError, match="no sparse gradient"):
        EmbeddingBag(3, 2, mode="max", sparse=True)(torch.tensor([[0]]))
