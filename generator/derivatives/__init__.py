"""Derives the ops that give the gradients and tangents of a checked op."""
