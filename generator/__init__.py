"""Turns YAML specs into C and CUDA. docs/architecture.md maps the stages."""
