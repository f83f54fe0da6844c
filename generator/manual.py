"""Writes the op reference from the shipped specs: `python -m generator.manual`."""

from .codegen.render import render
from .project.catalog import read_catalog
from .project.files import write_together
from .schedule.stages import schedule_op
from .source_tree import ROOT

PATH = ROOT / "docs/ops.md"


def op_reference() -> str:
    ops = read_catalog([]).ops.values()
    gradients = {op.gradient_of: op.name for op in ops}
    schedules = {op.name: schedule_op(op).name for op in ops}
    return render("ops.md.j2", ops=ops, gradients=gradients, schedules=schedules)


if __name__ == "__main__":
    write_together({PATH: op_reference()})
