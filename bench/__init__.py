"""Times any op of a built library against its memory floor. Run `python -m bench --help`."""
