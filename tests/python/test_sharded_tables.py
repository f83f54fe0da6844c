"""ShardedEmbeddingTables on two gloo ranks, against EmbeddingTables on both batches."""

from datetime import timedelta
from itertools import product

import pytest

torch = pytest.importorskip("torch")

from bags_of_tables import FEATURES, SHAPES, draw_bags  # noqa: E402
from indexsmith.torch import EmbeddingTables, ShardedEmbeddingTables  # noqa: E402


def joined(batches, position):
    """For each feature, the values of all batches in turn."""
    parts = [batch[position].tensor_split(batch[1][:: max(size(batch), 1)][1:-1]) for batch in batches]
    return torch.cat([part for feature in zip(*parts, strict=False) for part in feature])


def size(batch):
    return (len(batch[1]) - 1) // len(FEATURES)


def check_ranks(rank, store):
    torch.distributed.init_process_group("gloo", f"file://{store}", timedelta(seconds=60), 2, rank)
    torch.manual_seed(0)
    for optimizer, mode in product(["sgd", "rowwise_adagrad"], ["sum", "mean", "weighted"]):
        options = {"optimizer": optimizer, "mode": mode.replace("weighted", "sum"), "rate": 0.1}
        whole, own = (kind(SHAPES, FEATURES, **options) for kind in (EmbeddingTables, ShardedEmbeddingTables))
        for table in range(len(SHAPES)):
            own.load_table(table, whole.table(table))
        for _ in range(3):
            batches = [draw_bags(5), draw_bags(8)]
            batches = [(*batch, torch.rand(len(batch[0]), requires_grad=True)) for batch in batches]
            lengths = torch.cat([batch[1].diff().view(len(FEATURES), -1) for batch in batches], 1)
            offsets = torch.nn.functional.pad(lengths.flatten().cumsum(0), (1, 0))
            count = 2 + (mode == "weighted")
            wanted = whole(*(joined(batches, 0), offsets, joined(batches, 2))[:count])
            out, grad = own(*batches[rank][:count]), torch.randn_like(wanted)
            torch.testing.assert_close(out, wanted.split([5, 8])[rank])
            scale = batches[rank][2]
            wanted.backward(grad)
            slope, scale.grad = scale.grad, None
            out.backward(grad.split([5, 8])[rank])
            torch.testing.assert_close(scale.grad, slope)
        for table in range(len(SHAPES)):
            torch.testing.assert_close(own.table(table), whole.table(table)[rank::2])

    # One rank has no batch, and then a bad id. Neither leaves the other waiting.
    out = own(*draw_bags(4 * rank))
    out.sum().backward()
    assert len(out) == 4 * rank
    bags = torch.tensor([0, 7 * rank, 0, 0, 0]), torch.arange(6)
    if rank:
        with pytest.raises(IndexError, match="outside its own table"):
            own(*bags)
    else:
        own(*bags)
    torch.distributed.destroy_process_group()


def test_each_rank_brings_its_own_batch(whole_at_hand, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(check_ranks, (tmp_path / "store",), 2)
