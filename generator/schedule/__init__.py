"""Turns an op into stages, and each stage into programs in the kernel IR."""
