#!/usr/bin/env python3
"""Generates the library's sources and build.ninja. See --help."""

import sys

if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("error: the generator needs Python 3.10 or later")
    try:
        from generator.project.configure import main
    except ModuleNotFoundError as missing:
        if missing.name not in ("jinja2", "yaml"):
            raise
        sys.exit("error: the generator needs Jinja2 and PyYAML: pip install jinja2 pyyaml")
    sys.exit(main(sys.argv[1:]))
