"""Written against version 1.0, and never to be changed."""

import numpy as np

import indexsmith

library = indexsmith.Library()
table, ids = np.arange(6, dtype=np.float32).reshape(3, 2), np.array([2, 0, 2])
print(library.ops["embedding"](table, ids, padding_idx=0).tolist())
print(library.ops["unsorted_segment_sum"](table, ids, S=3).tolist())

op, out = library.ops["embedding"], np.empty((1, 2), np.float32)
args = op.bind(weight=indexsmith.view(table), indices=np.array([-1]), out=out)
context = indexsmith.Context(wrap_negative=True, arch="scalar", threads=1, faults=np.zeros(8, np.int64))
plan = op.plan(args, context)
plan.run(args, context)
library.check_faults(context)
print(out.tolist(), plan.sku.name, plan.precision.bit_stable, plan.workspace_size)
try:
    op.call(op.bind(weight=table, indices=ids, out=out))
except indexsmith.Error as error:
    print(error.status == indexsmith.Status.INVALID)
