"""ONNX's own node tests, from the installed package. The adapters make views, and convert dtypes."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import indexsmith

onnx = pytest.importorskip("onnx")

from onnx.backend.test.case.node import collect_testcases  # noqa: E402


def fit(data, indices, axis):
    """The indices may cover less than all of the other axes."""
    return data[tuple(slice(None if a == axis % data.ndim else n) for a, n in enumerate(indices.shape))]


def gather(call, data, indices, axis=0):
    out = np.empty(np.take(data, np.zeros_like(indices), axis).shape, data.dtype)
    return call("index_select", src=data, axis=axis, indices=indices, out=out)


def gather_elements(call, data, indices, axis=0):
    out = np.empty(indices.shape, data.dtype)
    return call("gather", src=fit(data, indices, axis), axis=axis, indices=indices, out=out)


def scatter_elements(call, data, indices, updates, axis=0, reduction=b"none"):
    if (
        reduction == b"mean" and data.dtype.kind == "i"
    ):  # The library's mean is real, and ONNX rounds this one down.
        sums = scatter_elements(call, data, indices, updates, axis, b"add")
        return sums // scatter_elements(
            call, np.ones_like(data), indices, np.ones_like(updates), axis, b"add"
        )
    op = {b"none": "scatter", b"mul": "scatter_prod"}.get(reduction, f"scatter_{reduction.decode()}")
    out = data.copy()
    call(op, src=updates, axis=axis, indices=indices, out=fit(out, indices, axis))
    return out


def where(call, cond, a, b):
    return call("where", cond=cond, a=a, b=b, out=np.empty(np.broadcast(cond, a, b).shape, a.dtype))


def one_hot(call, indices, depth, values, axis=-1):
    hot = call("one_hot", indices=indices.astype(np.int64), out=np.empty((*indices.shape, int(depth)), bool))
    return where(call, np.moveaxis(hot, -1, axis), values[1:], values[:1])


ADAPTERS = {
    "Gather": gather,
    "GatherElements": gather_elements,
    "ScatterElements": scatter_elements,
    "Where": where,
    "OneHot": one_hot,
}


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Other ops' cases overflow on purpose.
        return [case for case in collect_testcases(None) if len(case.model.graph.node) == 1]


@pytest.fixture
def call(whole, device):
    import torch

    ops, context = (
        indexsmith.Library(whole.shared_library).ops,
        indexsmith.Context(device, wrap_negative=True),
    )

    def run_op(name, **values):
        """Each array's whole allocation goes to the device, so that the op sees the same strides."""
        views, copies = {}, {}
        for key, array in values.items():
            if isinstance(array, np.ndarray):
                owner = array
                while isinstance(owner.base, np.ndarray):
                    owner = owner.base
                copies[key] = owner, torch.tensor(owner.ravel("K").view(np.uint8), device=device)
                address = copies[key][1].data_ptr() + array.ctypes.data - owner.ctypes.data
                views[key] = replace(indexsmith.view(array), address=address, device=device)
        ops[name].call(ops[name].bind(**values | views), context)
        owner, written = copies["out"]
        owner.ravel("K").view(np.uint8)[:] = written.cpu().numpy()
        return values["out"]

    return run_op


def as_array(value):
    return np.array(onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value)


@pytest.mark.parametrize("op_type", ADAPTERS)
def test_node_cases(cases, call, device, op_type, record_property):
    own = [case for case in cases if case.model.graph.node[0].op_type == op_type]
    assert own
    for case in own:
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in case.model.graph.node[0].attribute}
        for inputs, (wanted,) in case.data_sets:
            result, wanted = ADAPTERS[op_type](call, *map(as_array, inputs), **attributes), as_array(wanted)
            assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape), case.name
            np.testing.assert_allclose(
                result.astype(float), wanted.astype(float), rtol=1e-6, err_msg=case.name
            )
    record_property("count_line", f"ONNX {device} {op_type}: {len(own)} passed")
