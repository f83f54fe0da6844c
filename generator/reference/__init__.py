"""What the tests expect of an op, worked out from its spec with nothing that the kernels use."""
