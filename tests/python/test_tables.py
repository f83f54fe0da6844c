"""EmbeddingTables and its optimisers."""

import copy
import io
import re
import sys

import pytest

torch = pytest.importorskip("torch")

import bench.tables  # noqa: E402
import indexsmith  # noqa: E402
from bags_of_tables import FEATURES, SHAPES, draw_bags, gradients, pool, tables_of  # noqa: E402
from bench.peers.with_fbgemm import fbgemm_tables  # noqa: E402
from builds import ROOT, run, skip_without_gpu  # noqa: E402
from indexsmith.torch import EmbeddingTables, synchronize  # noqa: E402

OPTIMIZERS, COLUMNS = ("sgd", "adagrad", "rowwise_adagrad", "adam"), sum(SHAPES[t][1] for t in FEATURES)
MOMENTUM = """
op: momentum
args:
  weight: f32[V, D] inout
  velocity: f32[V, D] inout
  first_rows: i64[F]
  row_counts: i64[F]
  indices: i64[N]
  offsets: i64[F * B + 1] sorted
  grad_out: f32[B, F, D]
  rate: f32
formula: |
  bag[n] = segment_of(offsets, n)
  row[n] = first_rows[bag[n] // B] + indices[n] if 0 <= indices[n] < row_counts[bag[n] // B] else V
  for v in unique(row):
      g[d] = sum(grad_out[bag[n] % B, bag[n] // B, d] for n in N if row[n] == v)
      velocity[v, d] = velocity[v, d] / 2 + g[d]
      weight[v, d] -= rate * velocity[v, d]
bad_index: drop
examples:
  - {first_rows: [0], row_counts: [2], indices: [1], offsets: [0, 1], grad_out: [[[3]]], rate: 2,
     before: {weight: [[1], [1]], velocity: [[4], [4]]}, weight: [[1], [-9]], velocity: [[4], [5]]}
"""


@pytest.fixture(autouse=True)
def seeded(whole_at_hand):
    torch.manual_seed(0)


def close(ours, theirs, error=1e-5):
    torch.testing.assert_close(ours, theirs, rtol=error, atol=error, check_dtype=False, check_device=False)


def step(tables, bags, grad):
    out = tables(*(tensor.to(tables.step.device) for tensor in bags))
    out.backward(grad.to(out.device))
    return out.detach()


@pytest.mark.parametrize("mode", ["sum", "mean", "weighted"])
@pytest.mark.parametrize("optimizer", OPTIMIZERS[:3])
def test_ten_steps_agree_with_fbgemm(device, optimizer, mode):
    pytest.importorskip("fbgemm_gpu")
    features, pooling = sorted(FEATURES), mode.replace("weighted", "sum")  # It wants a table's side by side.
    ours = EmbeddingTables(SHAPES, features, mode=pooling, optimizer=optimizer, rate=0.1, device=device)
    theirs = fbgemm_tables(SHAPES, optimizer, torch.float32, features, pooling, rate=0.1)
    for table, own in zip(theirs.split_embedding_weights(), tables_of(ours), strict=True):
        table.copy_(own)
    for _ in range(10):
        bags, grad = draw_bags(features=features), torch.randn(9, COLUMNS)
        bags += (torch.rand(len(bags[0])),) if mode == "weighted" else ()
        wanted = theirs(*bags)
        wanted.backward(grad)
        close(step(ours, bags, grad), wanted.detach(), 1e-4)
    close(tables_of(ours), theirs.split_embedding_weights(), 1e-4)


def test_ten_steps_of_adam(device):
    tables = EmbeddingTables(SHAPES, FEATURES, optimizer="adam", rate=0.1, decay=0.01, device=device)
    weights = tables_of(tables)
    averages, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    for number in range(1, 11):
        bags, grad = draw_bags(), torch.randn(9, COLUMNS)
        wanted, slopes = gradients(weights, bags, grad)
        close(step(tables, bags, grad), wanted, 1e-4)
        for w, m, v, g in zip(weights, averages, squares, slopes, strict=True):
            hit = g.any(1)
            m[hit], v[hit] = 0.9 * m[hit] + 0.1 * g[hit], 0.999 * v[hit] + 0.001 * g[hit] ** 2
            change = m / (1 - 0.9**number) / ((v / (1 - 0.999**number)).sqrt() + 1e-8) + 0.01 * w
            w.detach()[hit] -= 0.1 * change.detach()[hit]
    close(tables_of(tables), weights, 1e-4)


@pytest.mark.parametrize("mode", ["sum", "mean", "weighted"])
@pytest.mark.parametrize("id_dtype", [torch.int32, torch.int64])
def test_tables_of_several_widths_in_any_order(device, mode, id_dtype):
    pooling = mode.replace("weighted", "sum")
    tables = EmbeddingTables(SHAPES, FEATURES, mode=pooling, rate=0.5, device=device)
    weights, grad = tables_of(tables), torch.randn(COLUMNS, 9).T
    bags = tuple(tensor.to(id_dtype) for tensor in draw_bags())
    bags += (torch.rand(len(bags[0]), requires_grad=True),) if mode == "weighted" else ()
    wanted, slopes = gradients(weights, [tensor.detach() for tensor in bags], grad, mode=pooling)
    close(step(tables, bags, grad), wanted)
    close(tables_of(tables), [w - 0.5 * g for w, g in zip(weights, slopes, strict=False)])
    if mode == "weighted":
        close(bags[2].grad, slopes[-1])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_gpu_has_the_bits_of_a_cpu(whole, optimizer, dtype):
    if not (whole.has_cuda and torch.cuda.is_available()):
        skip_without_gpu("PyTorch or the build has no CUDA")
    shapes = [(5000, 8), (7, 20), (1, 8), (3, 1100)]  # One row takes tens of thousands of ids.
    cpu = EmbeddingTables(shapes, FEATURES, optimizer=optimizer, rate=0.01, dtype=dtype)
    gpu = copy.deepcopy(cpu).cuda()
    for number in range(10):
        batch = 1000 if number < 2 else 33
        bags, grad = draw_bags(batch, 40, shapes), torch.randn(batch, 1144)
        assert torch.equal(step(cpu, bags, grad), step(gpu, bags, grad).cpu())
    torch.testing.assert_close(gpu.cpu().state_dict(), cpu.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("share", [0.03, -0.25, 0.5])
def test_rounding_has_no_bias(device, dtype, share):
    """Each step is a share of the gap between two numbers, which rounding to the nearest would lose."""
    rows, width, steps, gap = 512, 32, 20, torch.finfo(dtype).eps
    tables = EmbeddingTables([(rows, width)], rate=-share * gap, device=device, dtype=dtype)
    tables.table(0).fill_(1.5)
    for _ in range(steps):
        step(tables, (torch.arange(rows), torch.arange(rows + 1)), torch.ones(rows, width))
    moves = (tables_of(tables)[0] - 1.5) / gap
    variance = steps * abs(share) * (1 - abs(share))  # Of steps that are independent.
    assert moves.mean() == pytest.approx(steps * share, abs=4 * (variance / moves.numel()) ** 0.5)
    assert moves.var() == pytest.approx(variance, rel=0.1)


@pytest.mark.parametrize("bad", [50, -1])
def test_an_id_never_reaches_another_table(device, bad):
    shapes, bags = [(50, 4)] * 3, (torch.tensor([1, bad, 2, 3]), torch.tensor([0, 1, 3, 4]))
    with pytest.raises(IndexError, match="outside its own table"):
        EmbeddingTables(shapes, rate=1, device=device)(*(tensor.to(device) for tensor in bags))
        synchronize()
    tables = EmbeddingTables(shapes, rate=1, checks_ids=False, device=device)
    before = torch.stack(tables_of(tables))
    close(step(tables, bags, torch.ones(1, 12))[0], before[[0, 1, 2], [1, 2, 3]].flatten())
    assert (torch.stack(tables_of(tables)) != before).any(2).nonzero().tolist() == [[0, 1], [1, 2], [2, 3]]


def test_a_mean_and_its_update_count_only_good_ids(device):
    tables = EmbeddingTables([(5, 4), (3, 2)], mode="mean", rate=1, checks_ids=False, device=device)
    before = tables_of(tables)
    bags = torch.tensor([1, 5, 2, -1, 3, 0, 4]), torch.tensor([0, 3, 4, 7, 7])
    out = step(tables, bags, torch.ones(2, 6))
    close(out[0], torch.cat([before[0][1:3].mean(0), before[1][0]]))
    moved = [(old - new)[:, 0] for old, new in zip(before, tables_of(tables), strict=True)]
    close(torch.cat(moved), torch.tensor([0, 0.5, 0.5, 0, 0, 1, 0, 0]))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_state_dict_resumes_the_training(device, optimizer):
    def make():
        return EmbeddingTables(SHAPES, FEATURES, optimizer=optimizer, rate=0.1, device=device).half()

    first, second, file = make(), make(), io.BytesIO()
    step(first, draw_bags(), torch.randn(9, COLUMNS))
    torch.save(first.state_dict(), file)
    second.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    bags, grad = draw_bags(), torch.randn(9, COLUMNS)
    assert torch.equal(step(first, bags, grad), step(second, bags, grad))
    torch.testing.assert_close(second.state_dict(), first.state_dict(), rtol=0, atol=0)
    assert second.step == 2
    assert all(state.dtype == torch.float32 for name, state in second.named_buffers() if "squares" in name)


def test_it_takes_the_weights_of_pytorchs_bags(device):
    bags = [torch.nn.EmbeddingBag(*shape, device=device) for shape in SHAPES]
    tables, given = EmbeddingTables.from_bags(bags, FEATURES, rate=1), draw_bags()
    wanted = pool([bag.weight.cpu() for bag in bags], *given, mode="mean")
    close(tables(*(tensor.to(device) for tensor in given)), wanted)


def test_a_scale_gets_no_gradient_from_tables_that_have_changed(device):
    tables, (indices, offsets) = EmbeddingTables(SHAPES, FEATURES, rate=1, device=device), draw_bags()
    bags = [tensor.to(device) for tensor in (indices, offsets, torch.rand(len(indices), requires_grad=True))]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        (tables(*bags) + tables(*bags)).sum().backward()


def test_nothing_is_learned_in_evaluation(device):
    tables = EmbeddingTables(SHAPES, FEATURES, rate=1, device=device).eval()
    before, (indices, offsets) = tables_of(tables), draw_bags()
    step(tables, (indices, offsets, torch.rand(len(indices), requires_grad=True)), torch.ones(9, COLUMNS))
    close(tables_of(tables), before, 0)


@pytest.mark.parametrize(("batch", "longest"), [(0, 3), (4, 0)])
def test_no_ids(device, batch, longest):
    tables = EmbeddingTables(SHAPES, FEATURES, optimizer="adam", rate=1, device=device)
    before = tables_of(tables)
    close(step(tables, draw_bags(batch, longest), torch.ones(batch, COLUMNS)), torch.zeros(batch, COLUMNS), 0)
    close(tables_of(tables), before, 0)


def test_a_spec_of_ones_own_is_an_optimizer(device, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    tables = EmbeddingTables(
        SHAPES, FEATURES, optimizer=indexsmith.compile(MOMENTUM), rate=0.5, device=device
    )
    weights, bags, grad = tables_of(tables), draw_bags(), torch.randn(9, COLUMNS)
    slopes = gradients(weights, bags, grad)[1]
    for _ in range(2):
        step(tables, bags, grad)
    close(tables_of(tables), [w - 0.5 * (1 + 1.5) * g for w, g in zip(weights, slopes, strict=True)])
    assert "widths.8.velocity" in tables.state_dict()
    with pytest.raises(ValueError, match="cannot take per_sample_weights"):
        step(tables, (*bags, torch.ones(len(bags[0]))), grad)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({}, TypeError, "needs the option 'rate'"),
        ({"rate": 1, "lr": 1}, TypeError, "no option 'lr'; it takes rate"),
        ({"optimizer": "lion"}, ValueError, "one of sgd, adagrad"),
        ({"rate": 1, "dtype": torch.float64}, TypeError, "not torch.float64"),
        ({"mode": "max"}, ValueError, "must be sum or mean"),
        ({"features": [4]}, ValueError, "some of the 4 tables"),
    ],
)
def test_bad_options(options, error, words):
    with pytest.raises(error, match=words):
        EmbeddingTables(SHAPES, **options)


def test_an_op_that_is_no_optimizer():
    with pytest.raises(ValueError, match="no argument 'first_rows'"):
        EmbeddingTables(SHAPES, optimizer=indexsmith.ops.embedding)


def test_a_compiled_model_runs_it_eagerly(device):
    plain = EmbeddingTables(SHAPES, FEATURES, rate=1, device=device)
    inside, bags = copy.deepcopy(plain), [tensor.to(device) for tensor in draw_bags()]
    torch.compile(lambda: inside(*bags).sin().sum(), backend="aot_eager")().backward()
    plain(*bags).sin().sum().backward()
    close(tables_of(inside), tables_of(plain))


def test_bad_offsets(device):
    tables = EmbeddingTables(SHAPES, FEATURES, rate=1, device=device)
    indices, offsets = (tensor.to(device) for tensor in draw_bags())
    with pytest.raises(ValueError, match=r"5 \* B \+ 1 offsets"):
        tables(indices, offsets[1:])
    offsets[[1, 5]] = offsets[[5, 1]]
    with pytest.raises(RuntimeError, match="offsets"):
        tables(indices, offsets)
        synchronize()


def test_a_step_in_a_cuda_graph(whole):
    if not (whole.has_cuda and torch.cuda.is_available()):
        skip_without_gpu("PyTorch or the build has no CUDA")
    eager = EmbeddingTables(SHAPES, FEATURES, optimizer="adam", rate=0.1, device="cuda").bfloat16()
    replayed, graph = copy.deepcopy(eager), torch.cuda.CUDAGraph()
    bags, grad = [tensor.cuda() for tensor in draw_bags()], torch.randn(9, COLUMNS, device="cuda")
    for tables in (eager, replayed):
        step(tables, bags, grad)
    with torch.cuda.graph(graph):
        out = step(replayed, bags, grad)
    for _ in range(3):
        bags[0].copy_(torch.randint_like(bags[0], 3))
        graph.replay()
        assert torch.equal(out, step(eager, bags, grad))
    torch.testing.assert_close(replayed.state_dict(), eager.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("mode", bench.tables.MODES)
def test_the_benchmark(whole, device, mode, monkeypatch, capsys):
    options = ["mixed", "--scale", "0.002", "--repeats", "1", "--mode", mode, "--device", device]
    monkeypatch.setattr(sys, "argv", ["tables", *options, "--library", str(whole.shared_library)])
    bench.tables.main()
    assert len(re.findall(r"forward +\d+ +backward +\d+", capsys.readouterr().out)) == 2


def test_the_dlrm_learns(device):
    losses = re.findall(
        r"loss (\S+)",
        run(sys.executable, ROOT / "examples/dlrm.py", device, env={"PYTHONPATH": str(ROOT / "python")}),
    )
    assert float(losses[0]) > 0.65 and float(losses[-1]) < 0.55  # Without its tables, it stays above 0.6.
