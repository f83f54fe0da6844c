"""Reads a YAML spec, and checks it into an op."""
