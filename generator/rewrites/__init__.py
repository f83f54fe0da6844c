"""Functions from a formula's tree to another that has the same value."""
