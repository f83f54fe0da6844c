"""The graph layers against PyG's own."""

import pytest

from counterparts import below, reals, torch

pyg = pytest.importorskip("torch_geometric.nn")

from indexsmith.torch import geometric, synchronize  # noqa: E402

pytestmark = pytest.mark.usefixtures("whole_at_hand")
NODES, EDGES = 30, 200
# The layer, its options, what else a call has, and whether the library's ops serve it.
CASES = [
    ("GCNConv", {}, "", True),
    ("GCNConv", {"improved": True, "flow": "target_to_source"}, "weights", True),
    ("GCNConv", {"cached": True, "add_self_loops": False, "bias": False}, "", True),
    ("GCNConv", {"normalize": False}, "weights", True),
    ("GCNConv", {"aggr": "max"}, "", False),
    ("GCNConv", {}, "batch", False),
    ("SAGEConv", {}, "", True),
    ("SAGEConv", {"aggr": "sum", "normalize": True, "project": True}, "pair", True),
    ("SAGEConv", {"root_weight": False, "flow": "target_to_source"}, "", True),
    ("SAGEConv", {"aggr": ["mean", "max"]}, "", False),
    ("GATConv", {"heads": 3}, "", True),
    (
        "GATConv",
        {"heads": 2, "concat": False, "dropout": 0.5, "residual": True, "negative_slope": 0.1},
        "",
        True,
    ),
    ("GATConv", {"heads": 2, "add_self_loops": False, "flow": "target_to_source"}, "", True),
    ("GATConv", {"heads": 2}, "pair", True),
    ("GATConv", {"edge_dim": 1}, "weights", False),
]


def twins(name, device, **options):
    theirs, ours = (
        getattr(module, name)(6, 4, **options).to(device, torch.float64) for module in (pyg, geometric)
    )
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def uses_our_ops(out):
    nodes = [out.grad_fn]
    for node in nodes:
        nodes += [earlier for earlier, _ in node.next_functions if earlier and earlier not in nodes]
    return any("indexsmith" in node.name() for node in nodes)


@pytest.mark.parametrize(("name", "options", "more", "is_ours"), CASES)
def test_outputs_and_gradients(device, name, options, more, is_ours):
    torch.manual_seed(0)
    x, other = (reals(*shape).to(device).requires_grad_() for shape in ((NODES, 6), (NODES - 9, 6)))
    weights = (reals(EDGES).abs().to(device) + 0.1).requires_grad_()
    edges = torch.stack([below(NODES - 1, EDGES), below(NODES - 10, EDGES)]).to(device)
    edges[:, edges[0] == edges[1]] += edges.new_tensor([[1], [0]])
    edges[:, 0] = 3  # Which of several loops at one node keeps its weight is not defined.
    features = {"pair": (x, other), "batch": x.expand(2, -1, -1)}.get(more, x)
    leaves = [x, *{"pair": [other], "weights": [weights]}.get(more, [])]
    results = []
    for layer in twins(name, device, **options):
        for _ in range(2):
            torch.manual_seed(1)
            out = layer(features, edges, *[weights] * (more == "weights"))
        results.append([out, *torch.autograd.grad(out.sin().sum(), [*leaves, *layer.parameters()])])
    torch.testing.assert_close(*results)
    assert uses_our_ops(results[0][0]) == is_ours


def test_attention_weights(device):
    x, edges = reals(NODES, 6).to(device), below(NODES, 2, EDGES).to(device)
    with torch.inference_mode():
        results = [
            layer(x, edges, return_attention_weights=True) for layer in twins("GATConv", device, heads=2)
        ]
    torch.testing.assert_close(*results)


def test_a_hook_still_sees_the_messages():
    layer, seen = geometric.GCNConv(6, 4), []
    layer.register_message_forward_hook(lambda module, inputs, messages: seen.append(messages.shape))
    layer(torch.ones(3, 6), torch.tensor([[0], [1]]))
    assert seen == [(4, 4)]


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv"])
def test_a_bad_edge_is_an_error(device, name):
    with pytest.raises(IndexError, match="value 9"):
        twins(name, device)[0](reals(3, 6).to(device), torch.tensor([[0, 9], [1, 2]], device=device))
        synchronize()


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = geometric.GCNConv(16, 32), geometric.GATConv(32, 8, heads=4, dropout=0.1)
        self.third = geometric.SAGEConv(32, 4)

    def forward(self, x, edges, weights):
        return self.third(self.second(self.first(x, edges, weights).relu(), edges).relu(), edges)


def test_two_runs_give_the_same_bits(device):
    def train():
        torch.manual_seed(0)
        x, edges = torch.randn(3000, 16).to(device), (below(3000, 2, 60_000) ** 2 // 3000).to(device)
        edges = edges[:, edges[0] != edges[1]]
        weights, network = torch.rand(edges.shape[1]).to(device), Network().to(device)
        optimizer = torch.optim.Adam(network.parameters(), 0.01)
        for _ in range(5):
            optimizer.zero_grad()
            (network(x, edges, weights) - x[:, :4]).square().mean().backward()
            optimizer.step()
        return network.state_dict()

    torch.testing.assert_close(train(), train(), rtol=0, atol=0)
