"""Makes specs out of a line of declarations and a formula."""

import yaml

from builds import write_spec
from generator.frontend.checks import check_spec
from generator.frontend.spec import read_spec


def spec_file(folder, args, formula, **keys):
    """Unless `keys` has examples, the spec has one that must never be reached."""
    declarations = dict(arg.split(": ") for arg in args.split("; "))
    document = {"op": "trial", "args": declarations, "formula": formula, "examples": [{"out": 0}], **keys}
    return write_spec(folder, yaml.safe_dump(document, sort_keys=False, width=1 << 20), "trial-v1.yaml")


def op_of(folder, args, formula, **keys):
    return check_spec(read_spec(spec_file(folder, args, formula, **keys)))
