"""The stand-ins raise where PyTorch raises, and lose no part of a derivative, however they are run."""

import ctypes
import gc
import os
import pickle
from functools import partial

import numpy as np
import pytest

import indexsmith

torch = pytest.importorskip("torch")

from indexsmith import _faults  # noqa: E402
from indexsmith.torch import Embedding, EmbeddingBag, embedding, embedding_bag, synchronize  # noqa: E402

on_a_gpu = pytest.mark.parametrize("device", ["cuda"], indirect=True)

SUM, LAST = {"mode": "sum"}, {"mode": "sum", "include_last_offset": True}
# For a table of 3 rows: the options of a bag, good arguments, bad ones, and the value that the error names.
MISTAKES = {
    "a large id": (None, [[0, 1]], [[0, 3]], 3),
    "a negative id": (None, [[0, 1]], [[-1, 3]], -1),
    "an id in a sum": (SUM, [[0, 1], [0]], [[0, 7], [0]], 7),
    "an id in a mean": ({"padding_idx": 1}, [[[0, 1]]], [[[1, -7]]], -7),
    "an id in a maximum": ({"mode": "max"}, [[0, 1], [0]], [[0, 7], [0]], 7),
    "an id with a weight": (SUM, [[0, 1], [0], [1.0, 2.0]], [[0, 7], [0], [1.0, 0.0]], 7),
    "a large offset": (SUM, [[0, 1, 2], [0, 3]], [[0, 1, 2], [0, 9]], 9),
    "a large last offset": (LAST, [[0, 1, 2], [0, 3]], [[0, 1, 2], [0, 4]], 4),
    "a late start": ({"mode": "max"}, [[0, 1, 2], [0, 2]], [[0, 1, 2], [2, 2]], 2),
    "an early start": (SUM, [[0], [0], [1.0]], [[0], [-5], [1.0]], -5),
    "a step back": (SUM, [[0, 1, 2], [0, 1, 2]], [[0, 1, 2], [0, 2, 1]], 1),
}


def tensors(lists, device):
    return tuple(torch.tensor(values, device=device) for values in lists)


def twins(options, build, device):
    """Ours on the device, and PyTorch's on the CPU, where its errors leave the process usable."""
    own, other = (Embedding, torch.nn.Embedding) if options is None else (EmbeddingBag, torch.nn.EmbeddingBag)
    theirs = other(3, 2, **options or {})
    ours = own(3, 2, **options or {}, device=device, library=build.shared_library)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def error_of(function, *args):
    with pytest.raises(Exception) as caught:
        function(*args)
    return caught.type


def assert_raises_like_pytorch(run, theirs, mistake, device):
    _, good, bad, value = MISTAKES[mistake]
    # Whether PyTorch notices offsets that decrease depends on which of its kernels the CPU gets.
    error = RuntimeError if mistake == "a step back" else error_of(theirs, *tensors(bad, "cpu"))
    if device == "cuda":
        run(*tensors(bad, device))
        torch.cuda.synchronize()
    with pytest.raises(error, match=rf"embedding.* {value}\b"):
        run(*tensors(bad if device == "cpu" else good, device))
    torch.testing.assert_close(run(*tensors(good, device)).cpu(), theirs(*tensors(good, "cpu")))
    synchronize()


def as_run(way, module, example):
    if way == "exported":
        return torch.export.export(module, example).run_decompositions({}).module()
    if way == "fx":
        return torch.fx.symbolic_trace(module)
    torch.compiler.reset()
    return torch.compile(module, fullgraph=True, backend="aot_eager")


@pytest.mark.parametrize("mistake", MISTAKES)
def test_bad_ids_and_offsets(whole, device, mistake):
    assert_raises_like_pytorch(*twins(MISTAKES[mistake][0], whole, device), mistake, device)


@pytest.mark.parametrize("way", ["compiled", "exported"])
@pytest.mark.parametrize("mistake", ["a large id", "a late start"])
def test_the_checks_survive_tracing(whole, device, way, mistake):
    options, good, *_ = MISTAKES[mistake]
    ours, theirs = twins(options, whole, device)
    assert_raises_like_pytorch(as_run(way, ours, tensors(good, device)), theirs, mistake, device)


@pytest.mark.parametrize(
    ("is_bag", "ids", "shape", "options"),
    [
        (False, [1.0], (3, 2), {}),
        (False, [1], (3,), {}),
        (False, [0], (0, 2), {}),
        (False, [1], (3, 2), {"padding_idx": 3}),
        (True, [[1.0]], (3, 2), {}),
        (True, [[1]], (3,), {}),
        (True, [[1]], (3, 2), {"padding_idx": -4}),
        (True, [[1]], (3, 2), {"mode": "min"}),
        (True, [1], (3, 2), {}),
        (True, [1], (3, 2), {"offsets": torch.zeros(0, dtype=torch.int64), "include_last_offset": True}),
    ],
)
def test_other_mistakes_raise_the_same_type(whole, is_bag, ids, shape, options):
    ours = embedding_bag if is_bag else embedding
    args = torch.tensor(ids), torch.ones(shape)
    with pytest.raises(error_of(partial(getattr(torch.nn.functional, ours.__name__), **options), *args)):
        ours(*args, **options, library=whole.shared_library)


def test_tensors_on_different_devices_are_refused(whole, device):
    bags, (ids, offsets) = twins(SUM, whole, device)[0], tensors([[1], [0]], device)
    with pytest.raises(RuntimeError, match="tensors are on"):
        bags(ids, offsets.to("meta" if device == "cpu" else "cpu"))


def test_checking_indices_raises_at_once(whole, device):
    with indexsmith.checking_indices(), pytest.raises(IndexError, match="value 7"):
        twins(SUM, whole, device)[0](*tensors([[[7]]], device))


@pytest.mark.parametrize("way", ["compiled", "exported", "fx"])
def test_the_padding_row_gets_no_gradient(whole, device, way):
    ids = torch.tensor([0, 1, 0], device=device)
    module = Embedding(5, 2, padding_idx=0, device=device, library=whole.shared_library)
    run = as_run(way, module, (ids,))
    run(ids).sum().backward()
    assert next(run.parameters()).grad[:, 0].tolist() == [0, 1, 0, 0, 0]


@pytest.mark.parametrize("function", [embedding, embedding_bag])
@pytest.mark.parametrize("padding_idx", [None, 0])
def test_a_second_derivative(whole, device, function, padding_idx):
    ids, weight = torch.tensor([[0, 1]], device=device), torch.ones(3, 2, device=device, requires_grad=True)
    out = function(ids, weight, padding_idx=padding_idx, library=whole.shared_library)
    (grad,) = torch.autograd.grad(out.square().sum(), weight, create_graph=True)
    (second,) = torch.autograd.grad(grad.sum(), weight)
    # The first is linear in the rows, which are all ones.
    assert torch.equal(second, grad) and grad[0].any() == (padding_idx is None)


def test_a_pickle_needs_only_the_path_of_its_library(whole):
    module = twins(None, whole, "cpu")[0]
    own = set(vars(module)) - set(vars(torch.nn.Embedding(3, 2))) - {"library"}
    for name in own:
        delattr(module, name)
    assert torch.equal(pickle.loads(pickle.dumps(module))(torch.arange(3)), module.weight)


def test_pending_faults_raise_together_and_once(whole, monkeypatch):
    """A CPU call stands for the GPU's kernel, so that this runs everywhere."""
    waits = []
    monkeypatch.setattr(_faults, "_deferred", {})
    monkeypatch.setattr(_faults, "pinned_zeros", partial(torch.zeros, dtype=torch.uint8))
    monkeypatch.setattr(torch.cuda, "synchronize", waits.append)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    op, array = indexsmith.Library(whole.shared_library).ops["embedding"], np.ones((1, 2), np.float32)
    first, second = (
        _faults.deferred_record(op._dll, _faults.Check(error, subject), 5)
        for error, subject in [(IndexError, "lookup"), (RuntimeError, "bag")]
    )
    args = op.bind(weight=array, indices=np.array([7]), out=array.copy())
    op.call(args, indexsmith.Context(faults=indexsmith.View(first, "i64", (8,), (1,))))
    ctypes.memmove(second, first, 64)
    assert waits == []
    with pytest.raises(IndexError, match=r"^lookup: bad index.* value 7.* cuda:5\nbag: "):
        op.call(args)
    op.call(args)
    assert waits == [5]


@on_a_gpu
@pytest.mark.parametrize("mistake", ["a large id", "a large last offset", "a late start"])
def test_a_cuda_graph_checks_each_replay(whole, device, mistake, monkeypatch):
    options, good, bad, value = MISTAKES[mistake]
    (ours, theirs), args = twins(options, whole, device), tensors(good, device)
    with torch.no_grad():
        ours(*args)
    synchronize()
    monkeypatch.setattr(_faults, "_deferred", {})  # The capture must then make its own records.
    gc.collect()  # Freeing an earlier test's graph would end the capture.
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        out = ours(*args)

    def replay(lists):
        torch._foreach_copy_(args, tensors(lists, device))
        graph.replay()
        synchronize()

    for _ in range(2):
        with pytest.raises(error_of(theirs, *tensors(bad, "cpu")), match=rf"embedding.* {value}\b"):
            replay(bad)
        replay(good)
        torch.testing.assert_close(out.cpu(), theirs(*tensors(good, "cpu")))


@on_a_gpu
def test_a_call_does_not_wait_and_any_later_one_raises(whole, torch_ops, device):
    bags = twins(LAST, whole, device)[0]
    good, bad = tensors([[0, 1], [0, 2]], device), tensors([[0, 7], [0, 2]], device)
    op, array = indexsmith.Library(whole.shared_library).ops["embedding"], np.ones((1, 2), np.float32)
    args = op.bind(weight=array, indices=np.array([0]), out=array.copy())
    bags(*good)  # The first call loads kernels, which may wait.
    for later in (
        lambda: op(array, np.array([0])),
        lambda: op.call(args),
        lambda: torch_ops.embedding(bags.weight, good[0]),
    ):
        torch.cuda._sleep(1_000_000_000)
        slept = torch.cuda.current_stream().record_event()
        bags(*bad)
        bags(*good)
        assert not slept.query()
        torch.cuda.synchronize()
        with pytest.raises(RuntimeError, match=r"embedding_bag_sum: .* value 7"):
            later()
        later()


@on_a_gpu
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_read_its_parents_records(whole, device):
    op = indexsmith.Library(whole.shared_library).ops["embedding"]
    twins(None, whole, device)[0](*tensors([[3]], device))
    torch.cuda.synchronize()
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = int(op(np.zeros((1, 2), np.float32), np.array([0])).sum())
        finally:
            os._exit(status)
    with pytest.raises(IndexError):
        synchronize()
    assert os.waitpid(child, 0)[1] == 0
