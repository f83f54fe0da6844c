"""The modules, in place of PyTorch's own."""

import copy
import pickle
from datetime import timedelta

import pytest

import indexsmith

torch = pytest.importorskip("torch")

from indexsmith.torch import Embedding, EmbeddingBag, ShardedEmbedding, synchronize  # noqa: E402


def twins(ours, theirs, library, device, **options):
    """Their padding row is not zero, as after loading a checkpoint."""
    torch.manual_seed(0)
    original = theirs(11, 5, dtype=torch.float64, device=device, **options)
    torch.nn.init.normal_(original.weight)
    twin = ours(11, 5, dtype=torch.float64, device=device, library=library.shared_library, **options)
    twin.load_state_dict(original.state_dict())
    return twin, original


def assert_alike(modules, *args, extra_leaves=()):
    results = [module(*args) for module in modules]
    torch.testing.assert_close(*results)
    grad = torch.randn_like(results[0])
    torch.testing.assert_close(
        *(
            torch.autograd.grad(out, [next(m.parameters()), *extra_leaves], grad)
            for out, m in zip(results, modules, strict=True)
        )
    )


@pytest.mark.parametrize("padding_idx", [None, 0, -2])
@pytest.mark.parametrize("shape", [(), (0,), (4, 30)])
def test_embedding(whole, device, padding_idx, shape):
    modules = twins(Embedding, torch.nn.Embedding, whole, device, padding_idx=padding_idx)
    assert_alike(modules, torch.randint(11, shape, device=device))


@pytest.mark.parametrize("padding_idx", [None, 0])
def test_indices_and_gradients_may_have_any_strides(whole, device, padding_idx):
    modules = twins(Embedding, torch.nn.Embedding, whole, device, padding_idx=padding_idx)
    ids = torch.randint(11, (4, 6), device=device)
    for use in (
        lambda m: m(ids[:, :-1]),
        lambda m: m(ids.T),
        lambda m: m(ids[0].expand(3, 6)),
        lambda m: m(ids).sum(1),
        lambda m: m(ids).transpose(0, 1),
    ):
        torch.testing.assert_close(*(torch.autograd.grad(use(m).square().sum(), m.weight) for m in modules))


def test_a_module_can_skip_its_init():
    assert torch.nn.utils.skip_init(Embedding, 5, 3).weight.shape == (5, 3)


@pytest.mark.parametrize("padding_idx", [None, -2])
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("form", ["matrix", "offsets", "last offset", "mixed dtypes"])
def test_embedding_bag(whole, device, padding_idx, mode, form):
    options = {"mode": mode, "padding_idx": padding_idx, "include_last_offset": form == "last offset"}
    modules = twins(EmbeddingBag, torch.nn.EmbeddingBag, whole, device, **options)
    ids, offsets = torch.randint(11, (40,), device=device), torch.tensor([0, 3, 3, 40], device=device)
    args = (
        (ids.view(8, 5), None)
        if form == "matrix"
        else (ids.int() if form == "mixed dtypes" else ids, offsets)
    )
    assert_alike(modules, *args)
    if mode == "sum":
        weights = torch.randn(args[0].shape, dtype=torch.float64, device=device, requires_grad=True)
        assert_alike(modules, *args, weights, extra_leaves=[weights])


@pytest.mark.parametrize(
    ("ours", "theirs"), [(Embedding, torch.nn.Embedding), (EmbeddingBag, torch.nn.EmbeddingBag)]
)
def test_modules_compile_copy_and_pickle(whole, device, ours, theirs):
    torch.compiler.reset()
    twin, original = twins(ours, theirs, whole, device, padding_idx=3)
    ids = torch.randint(11, (4, 30), device=device)
    compiled = torch.compile(twin, fullgraph=True, backend="aot_eager")
    pretrained = ours.from_pretrained(original.weight, False, padding_idx=3, library=whole.shared_library)
    for module in (compiled, copy.deepcopy(twin), pickle.loads(pickle.dumps(twin)), pretrained):
        assert_alike([module, original], ids)
    assert list(twin.state_dict()) == ["weight"]


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit.trace")
@pytest.mark.parametrize("way", ["exported", "fx", "traced"])
@pytest.mark.parametrize("mode", [None, "mean", "max"])
def test_a_traced_module_takes_other_sizes(whole, device, way, mode):
    kinds = (EmbeddingBag, torch.nn.EmbeddingBag) if mode else (Embedding, torch.nn.Embedding)
    twin, original = twins(*kinds, whole, device, padding_idx=3, **{"mode": mode} if mode else {})

    def arguments(count, starts):
        return torch.randint(11, (count,), device=device), *[torch.tensor(starts, device=device)] * bool(mode)

    example = arguments(9, [0, 4])
    if way == "exported":
        shapes = [{0: torch.export.Dim.DYNAMIC}] * len(example)
        traced = torch.export.export(twin, example, dynamic_shapes=shapes).module()
    else:
        with torch.no_grad():
            traced = torch.fx.symbolic_trace(twin) if way == "fx" else torch.jit.trace(twin, example)
    assert_alike([traced, original], *arguments(20, [0, 2, 11]))


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int16", "int64", "float8_e4m3fn", "float8_e8m0fnu", "complex64", "complex128"]
)
def test_a_table_may_have_any_dtype_that_pytorch_moves(whole, device, dtype):
    dtype, ids = getattr(torch, dtype), torch.tensor([[2, 0], [1, 2]], device=device)
    table = (
        torch.randn(3, 4, dtype=dtype) if dtype.is_complex else (torch.rand(3, 4) * 9).floor().to(dtype)
    ).to(device)
    twin = Embedding.from_pretrained(table, not dtype.is_complex, 1, library=whole.shared_library)
    rows = twin(ids)
    assert rows.dtype == dtype and torch.equal(rows.view(torch.uint8), table.view(torch.uint8)[ids])
    if dtype.is_complex:
        assert torch.autograd.grad(rows, twin.weight, rows.new_full(rows.shape, 1j))[0][:, 0].tolist() == [
            1j,
            0,
            2j,
        ]


@pytest.mark.parametrize("module", [Embedding, EmbeddingBag])
@pytest.mark.parametrize("option", ["max_norm", "scale_grad_by_freq"])
def test_options_that_are_not_offered_raise(whole, module, option):
    with pytest.raises(NotImplementedError, match=option):
        module(3, 2, **{option: True})
    later = module(3, 2, library=whole.shared_library)
    setattr(later, option, True)
    with pytest.raises(NotImplementedError, match=option):
        later(torch.tensor([[0]]))


@pytest.mark.filterwarnings("ignore:indexsmith copies a misaligned")
def test_gpt2_gives_the_same_logits_and_gradients(whole):
    transformers = pytest.importorskip("transformers")
    try:
        model = transformers.GPT2LMHeadModel.from_pretrained("openai-community/gpt2").eval()
        tokenizer = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
    except OSError as error:
        pytest.skip(f"GPT-2 cannot be fetched: {error}")
    tokens = tokenizer("The cat sat on the mat, and the dog sat on the cat.", return_tensors="pt").input_ids

    def step():
        result = model(tokens, labels=tokens)
        return result.logits, torch.autograd.grad(result.loss, list(model.parameters()))

    logits, grads = step()
    for name in ("wte", "wpe"):
        theirs = getattr(model.transformer, name)
        ours = Embedding(*theirs.weight.shape, device="meta", library=whole.shared_library)
        ours.weight = theirs.weight  # The output layer shares it.
        setattr(model.transformer, name, ours)
    our_logits, our_grads = step()
    assert "indexsmith" in model.transformer.wte(tokens).grad_fn.name()
    assert torch.equal(our_logits, logits)
    torch.testing.assert_close(our_grads, grads)


def check_shards(rank, ranks, store, backend, library):
    device = torch.device("cuda", rank) if backend == "nccl" else torch.device("cpu")
    torch.distributed.init_process_group(backend, f"file://{store}", timedelta(seconds=60), ranks, rank)
    for rows, width, dtype, padding in [
        (11, 6, torch.float32, -2),
        (7, 3, torch.bfloat16, 0),
        (1, 4, torch.float32, None),
    ]:
        torch.manual_seed(0)
        table, ids = torch.randn(rows, width, dtype=dtype), torch.randint(rows, (3, 7))
        table[:, 0] = -0.0
        table, ids = table.to(device), ids.to(device)
        sharded = ShardedEmbedding.from_pretrained(table, False, padding, library=library)
        plain = Embedding.from_pretrained(table, False, padding, library=library)
        results = [module(ids) for module in (sharded, plain)]
        assert torch.equal(*(result.view(torch.uint8) for result in results))
        grad = torch.randn_like(results[0])
        torch.autograd.backward(results, [grad, grad])
        assert len(sharded.weight) in (rows // ranks, -(-rows // ranks))
        assert torch.equal(
            sharded.weight.grad, plain.weight.grad.narrow(0, sharded.first_row, len(sharded.weight))
        )

    module = ShardedEmbedding(10, 4, padding_idx=7, device=device, library=library)
    with indexsmith.checking_indices():  # Another rank's row is no bad index.
        drawn = module(torch.arange(10, device=device))
        drawn.sum().backward()
    assert len(drawn.unique(dim=0)) == 10 and not drawn[7].any()

    good, bad = torch.tensor([[9, 0], [0, 10]], device=device)
    exported = torch.export.export(module, (good,)).module()
    for run in (module, exported, torch.compile(module, fullgraph=True, backend="aot_eager")):
        with pytest.raises(IndexError, match="value 10"):
            run(bad)
            synchronize()
        assert torch.equal(run(good), drawn[good])
    torch.distributed.destroy_process_group()


def test_a_table_is_sharded_over_ranks(whole, device, tmp_path, monkeypatch):
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        monkeypatch.setenv(variable, "lo")
    backend, ranks = ("gloo", 2) if device == "cpu" else ("nccl", min(torch.cuda.device_count(), 2))
    torch.multiprocessing.spawn(
        check_shards, (ranks, tmp_path / "store", backend, whole.shared_library), ranks
    )
