"""The other libraries that a workload is timed on. This file imports none of them."""

# By the name that options and results use.
TITLES = {
    "eager": "PyTorch",
    "determ": "PyTorch, deterministic",
    "prealloc": "PyTorch, out=",
    "compile": "torch.compile",
    "segreduce": "segment_reduce",
    "csr": "CSR product",  # cuSPARSE, on a GPU.
    "jax": "JAX",
    "numpy": "NumPy",
}

# PyTorch's allocator costs a GPU no time, so `prealloc` would repeat `eager` there.
USUAL = {
    "cuda": ("eager", "determ", "compile", "segreduce", "csr", "jax"),
    "cpu": ("eager", "prealloc", "segreduce", "csr", "numpy"),
}
