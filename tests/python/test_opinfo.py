"""PyTorch's own OpInfo samples, from the installed package: forward, and the gradient where there is one."""

from collections import Counter

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("expecttest")

from opinfo_adapters import Adapters  # noqa: E402

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
MOVED = (*FLOATS, torch.bool, torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64)
ADDED = (*FLOATS, torch.int32, torch.int64)
# Each op is tried in the dtypes that its spec lists.
SCATTER_DTYPES = {"add": ADDED, "multiply": FLOATS}
DTYPES = {
    "nn.functional.embedding": FLOATS,
    "nn.functional.embedding_bag": FLOATS,
    "index_select": MOVED,
    "index_add": ADDED,
    "index_copy": MOVED,
    "gather": MOVED,
    "scatter": MOVED,
    "scatter_add": ADDED,
    "scatter_reduce": FLOATS,
    "_segment_reduce": FLOATS,
    "where": MOVED,
    "masked_fill": MOVED,
    "nn.functional.one_hot": (torch.int64,),
}
# The only refusals that count as unsupported. Each must come from a sample that has the option.
REFUSALS = {
    "does not offer max_norm": lambda options: options.get("max_norm") is not None,
    "does not offer scale_grad_by_freq": lambda options: options.get("scale_grad_by_freq"),
    "has no argument 'initial'": lambda options: "initial" in options,
    "ids has the shape": lambda options: options.get("lengths", options.get("offsets")).dim() > 1,
}


@pytest.fixture(scope="module")
def op_db():
    from torch.testing._internal.common_methods_invocations import op_db

    return op_db


def widened(value):
    """PyTorch is asked in f64: it sums some halves in half precision."""
    if not torch.is_tensor(value) or not value.is_floating_point():
        return value
    return value.detach().double().requires_grad_(value.requires_grad)


def leaves_of(args, options):
    return [value for value in (*args, *options.values()) if torch.is_tensor(value) and value.requires_grad]


def compare(info, adapter, args, options):
    """Says whether there was a gradient to compare."""
    result = adapter(*args, **options)
    wide_args, wide_options = (
        list(map(widened, args)),
        {name: widened(value) for name, value in options.items()},
    )
    # Once PyG is imported, torch.index_select is its own function, which takes no tensor of rank 0.
    wanted = (info.method_variant if info.name == "index_select" else info.op)(*wide_args, **wide_options)
    if info.name == "_segment_reduce" and args[1] in ("max", "min", "mean"):
        lengths = options["lengths"] if "lengths" in options else options["offsets"].diff()
        wanted = wanted.index_fill(
            options["axis"], (lengths == 0).nonzero()[:, 0], 0
        )  # It has inf or NaN there.
    torch.testing.assert_close(result, wanted.to(args[0].dtype))
    if not leaves_of(args, options):
        return False
    # Above 0, since segment_reduce does not split a negative gradient among ties.
    grad = torch.rand_like(result) + 0.5
    grads = torch.autograd.grad(result, leaves_of(args, options), grad)
    wanted_grads = torch.autograd.grad(wanted, leaves_of(wide_args, wide_options), grad.double())
    for own, theirs in zip(grads, wanted_grads, strict=True):
        assert own.is_sparse == theirs.is_sparse
        torch.testing.assert_close(own.to_dense(), theirs.to_dense().to(own.dtype))
    return True


def samples_of(info, device):
    for dtype in (dtype for dtype in DTYPES[info.name] if info.supports_dtype(dtype, device)):
        for requires_grad in {False, dtype in (torch.float32, torch.float64)}:
            for sample in info.sample_inputs(device, dtype, requires_grad):
                if dtype not in SCATTER_DTYPES.get(sample.kwargs.get("reduce"), [dtype]):
                    continue
                yield (sample.input, *sample.args), sample.kwargs
                if "initial" in sample.kwargs:  # All have one, so each is also tried without.
                    yield (
                        (sample.input, *sample.args),
                        {k: v for k, v in sample.kwargs.items() if k != "initial"},
                    )


@pytest.mark.filterwarnings("ignore:The reduce argument of torch.scatter")
@pytest.mark.parametrize("name", DTYPES)
def test_samples(op_db, whole, device, name, record_property):
    short_name = name.rpartition(".")[2].lstrip("_")
    adapter, counts, failures = getattr(Adapters(whole.shared_library), short_name), Counter(), []
    for info in (info for info in op_db if info.name == name):
        for args, options in samples_of(info, device):
            try:
                counts["gradients"] += compare(info, adapter, args, options)
                counts["passed"] += 1
            except Exception as error:
                if any(words in str(error) and has_option(options) for words, has_option in REFUSALS.items()):
                    counts["unsupported"] += 1
                else:
                    failures.append(f"{args} {options}: {error!r}")
    tally = f"{counts['passed']} passed ({counts['gradients']} with gradients)"
    tally += f", {counts['unsupported']} unsupported, {len(failures)} failed"
    record_property("count_line", f"OpInfo {device} {short_name}: {tally}")
    assert not failures, failures[0]
    assert counts["passed"]
