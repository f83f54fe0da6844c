"""Names the other libraries that a workload is timed on. This file imports none of them."""

# The keys are the names that options and results use.
TITLES = {
    "eager": "PyTorch",
    "determ": "PyTorch, deterministic",
    "prealloc": "PyTorch, out=",
    "compile": "torch.compile",
    "segreduce": "segment_reduce",
    "csr": "CSR product",  # On a GPU, this peer runs cuSPARSE.
    "jax": "JAX",
    "numpy": "NumPy",
}

# PyTorch's allocator costs a GPU no time, so `prealloc` would repeat `eager` there.
DEFAULT_PEERS = {
    "cuda": ("eager", "determ", "compile", "segreduce", "csr", "jax"),
    "cpu": ("eager", "prealloc", "segreduce", "csr", "numpy"),
}
