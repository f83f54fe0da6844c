import ctypes
import gc
import re
import struct
import sys
import weakref

import numpy as np
import pytest

import indexsmith
from builds import ROOT, run
from indexsmith import Context, Error, Status, View, _abi, _calls, _extension, view

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)


def i64(*values):
    return np.array(values, np.int64)


def poisoned(*shape):
    return np.full(shape, np.nan, np.float32)


@pytest.fixture
def embedding(library):
    return library.ops["embedding"]


def test_structs_and_enums_match_the_header(build, tmp_path):
    facts = {f"IXS_{status.name}": status for status in Status}
    facts |= {"IXS_MAX_RANK": _abi.MAX_RANK, "sizeof(ixs_faults)": _abi.FAULTS_SIZE}
    facts |= {f"IXS_{name.upper()}": number for number, name in enumerate(_abi.DEVICES)}
    facts |= {f"IXS_ARG_{name.upper()}": number for number, name in enumerate(_abi.ARG_KINDS)}
    facts |= {f"IXS_ARG_{name.upper()}": 1 << bit for bit, name in enumerate(_abi.ARG_FLAGS)}
    for name, (number, size, _) in _abi.DTYPES.items():
        facts |= {f"IXS_{name.upper()}": number, f"ixs_dtype_size(IXS_{name.upper()})": size}
    for name in (
        "tensor",
        "kept_sort",
        "context",
        "plan",
        "sku",
        "precision",
        "op",
        "size",
        "dim",
        "arg",
        "cell",
        "source",
    ):
        mirror = getattr(_abi, name.title().replace("_", ""))
        facts[f"sizeof(ixs_{name})"] = ctypes.sizeof(mirror)
        facts |= {f"offsetof(ixs_{name}, {f})": getattr(mirror, f).offset for f, _ in mirror._fields_}
    source = tmp_path / "facts.c"
    prints = "".join(f'printf("%d\\n", (int){expression});\n' for expression in facts)
    source.write_text(f"#include <indexsmith.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n")
    printed = run(build.link(source, tmp_path / "facts")).split()
    assert dict(zip(facts, map(int, printed), strict=True)) == facts


def test_importing_needs_neither_numpy_nor_torch():
    script = "import indexsmith, sys; print({'numpy', 'torch'} & set(sys.modules))"
    assert run(sys.executable, "-c", script, cwd=ROOT / "python") == "set()\n"


def test_another_library_is_refused():
    with pytest.raises(OSError, match="not an indexsmith library"):
        indexsmith.Library("libm.so.6")


def test_registry(library, embedding):
    assert list(embedding.parameters) == ["weight", "indices", "padding_idx", "out"]
    assert embedding.type_variables == ("T", "I")
    assert embedding.formula.startswith("out[n, d] =")
    assert embedding.gradient_of is None
    out, padding = embedding.parameters["out"], embedding.parameters["padding_idx"]
    assert (out.kind, out.flags, out.type_variable) == ("tensor", {"output"}, "T")
    assert out.declaration == "T[N..., D]"
    assert (padding.kind, padding.flags, padding.dtype) == ("scalar", {"optional"}, "i64")
    assert indexsmith.Cell("f32_i64_scalar", "scalar", "cpu", ("f32", "i64")) in embedding.cells
    assert library.ops["segment_sum"].parameters["ids"].flags == {"sorted"}


@pytest.mark.parametrize("padding_idx", [None, 0, np.int32(3)])
def test_call_with_an_optional_scalar(embedding, padding_idx):
    ids, out = i64(3, 0, 1), poisoned(3, 3)
    embedding.call(embedding.bind(weight=TABLE, indices=ids, padding_idx=padding_idx, out=out))
    np.testing.assert_array_equal(out, TABLE[ids] * (ids != padding_idx)[:, None])


def test_strided_arrays_are_not_copied(library):
    select = library.ops["index_select"]
    source, whole = TABLE.T[::-1], np.zeros((3, 4), np.float32)
    select.call(select.bind(src=source, axis=-1, indices=i64(3, 1), out=whole[:, ::2]))
    np.testing.assert_array_equal(whole[:, ::2], source[:, [3, 1]])
    assert not whole[:, 1::2].any()


def test_rank_zero_and_empty_arrays(library, embedding):
    where, out = library.ops["where"], poisoned(2)
    where.call(where.bind(cond=np.array([True, False]), a=TABLE[1, :2], b=np.array(7, np.float32), out=out))
    assert out.tolist() == [3, 7]
    embedding.call(embedding.bind(weight=TABLE[:0, :2], indices=np.array(0, np.int64), out=out))
    assert out.tolist() == [0, 0]


def test_bound_arguments_keep_their_arrays_and_see_new_contents(embedding):
    table, ids, out = TABLE.copy(), i64(0), poisoned(1, 3)
    args, alive = embedding.bind(weight=table, indices=ids, out=out), weakref.ref(table)
    del table
    gc.collect()
    assert alive() is not None
    ids[0] = 2
    embedding.call(args)
    assert out.tolist() == [[6, 7, 8]]


def test_plan_and_run(library):
    op, out = library.ops["segment_sum"], poisoned(2, 3)
    rows, ids = np.ones((1000, 3), np.float32), np.ones(1000, np.int64)
    args = op.bind(input=rows, ids=ids, out=out)
    plan = op.plan(args, Context(arch="scalar"))
    assert (plan.sku.name, plan.sku.arch) == ("segment_sum_f32_i64_scalar", "scalar")
    assert plan.precision == indexsmith.Precision("f32", "f32", deterministic=True, bit_stable=True)
    context = Context(arch="scalar", workspace=np.empty(plan.workspace_size, np.uint8))
    assert plan.can_implement(args, context)
    plan.run(args, context)
    assert out.tolist() == [[0] * 3, [1000] * 3]

    others = op.bind(input=rows, ids=ids[1:], out=out)
    assert not plan.can_implement(others, context)
    with pytest.raises(Error, match="ids"):
        plan.run(others, context)


def test_a_refusal_has_the_status_and_message(embedding):
    out = poisoned(1, 2)
    with pytest.raises(Error, match=r"embedding.*out") as refusal:
        embedding.call(embedding.bind(weight=TABLE, indices=i64(0), out=out))
    assert refusal.value.status == Status.INVALID
    assert np.isnan(out).all()


def test_faults_and_wrapping(library, embedding):
    out = poisoned(2, 3)
    context = Context(faults=np.zeros(8, np.int64), wrap_negative=True)
    embedding.call(embedding.bind(weight=TABLE, indices=i64(-1, 77), out=out), context)
    assert out.tolist() == [[9, 10, 11], [0, 0, 0]]
    with pytest.raises(Error, match="77") as fault:
        library.check_faults(context)
    assert fault.value.status == Status.BAD_INDEX
    assert not context.faults.any()


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"wieght": TABLE}, TypeError, "no argument 'wieght'"),
        ({"indices": None}, TypeError, "needs the argument 'indices"),
        ({"indices": [0]}, TypeError, "indices: .* not list"),
        ({"weight": TABLE.astype(np.complex64)}, TypeError, "weight: .* complex64"),
        ({"weight": TABLE.astype(TABLE.dtype.newbyteorder())}, ValueError, "weight: .* byte order"),
        ({"weight": np.zeros((4, 3), "f4,u1")["f0"]}, ValueError, "weight: .* multiples of 4"),
        ({"indices": np.zeros((1,) * 9, np.int64)}, ValueError, "indices: the rank is 9"),
        ({"out": np.broadcast_to(poisoned(3), (1, 3))}, ValueError, "out: .* writable"),
        ({"weight": np.ma.masked_less(TABLE, 1)}, TypeError, "weight: .* masked array"),
        ({"padding_idx": 2**64}, ValueError, "padding_idx: .* does not fit"),
        ({"padding_idx": "0"}, TypeError, "padding_idx"),
        ({"weight": View(256, "f32", (4, 3), (3, 1), "cuda")}, ValueError, "weight is on cuda"),
    ],
)
def test_mistakes_that_c_cannot_see(embedding, change, error, words):
    with pytest.raises(error, match=words):
        embedding.call(embedding.bind(**{"weight": TABLE, "indices": i64(0), "out": poisoned(1, 3)} | change))


def test_arguments_of_another_op_are_refused(library, embedding):
    with pytest.raises(ValueError, match="another Op"):
        library.ops["where"].call(embedding.bind(weight=TABLE, indices=i64(0), out=poisoned(1, 3)))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"device": "gpu"}, "not a device"),
        ({"device": "cuda", "workspace": np.zeros(8)}, "workspace is on cpu"),
        ({"workspace": np.zeros(8)[::2]}, "no gaps"),
        ({"faults": np.zeros(7, np.int64)}, "needs 64"),
    ],
)
def test_bad_contexts(fields, words):
    with pytest.raises(ValueError, match=words):
        Context(**fields)


@pytest.mark.parametrize(
    ("kind", "dtype", "value", "expected"),
    [
        ("number", "bool", True, b"\1"),
        ("number", "u32", 2**32 - 1, b"\xff" * 4),
        ("number", "f32", 2, struct.pack("f", 2)),
        ("size", None, 5, struct.pack("q", 5)),
        ("scalar", None, 2**62 + 1, struct.pack("iqd", 1, 2**62 + 1, 0)),
        ("scalar", None, np.float32(0.5), struct.pack("iqd", 2, 0, 0.5)),
    ],
)
def test_each_kind_of_scalar(kind, dtype, value, expected):
    arg = _abi.Arg(kind=_abi.ARG_KINDS.index(kind), dtype=_abi.DTYPES[dtype][0] if dtype else 0)
    slot = struct.pack("Pq", ctypes.addressof(arg), 0)
    form = _calls.Form("op", len(expected), slot, ("x",), {"x": 0}, b"", {}, {}, None, None)
    assert _extension.native().pack(form, {"x": value}) == (expected, {})


def test_a_view_can_rename_a_dtype_of_the_same_width():
    bits = np.zeros((2, 3), np.uint16)
    assert view(bits.T, "bf16") == View(bits.ctypes.data, "bf16", (3, 2), (1, 3))
    with pytest.raises(ValueError, match="widths differ"):
        view(bits, "f32")


def test_pytorch_tensors(embedding):
    torch = pytest.importorskip("torch")
    tensors = {"weight": torch.randn(3, 5).T[1:], "indices": torch.tensor([3, 0]), "out": torch.empty(2, 3)}
    plan = embedding.plan(embedding.bind(**{name: tensor.to("meta") for name, tensor in tensors.items()}))
    plan.run(embedding.bind(**tensors))
    assert torch.equal(tensors["out"], tensors["weight"][[3, 0]])
    assert view(torch.zeros(2, dtype=torch.bfloat16)).dtype == "bf16"


def test_every_function_that_the_package_calls_has_a_prototype():
    """Without one, ctypes passes structs by value. Some calls are reached only with a GPU."""
    texts = (path.read_text() for path in (ROOT / "python").rglob("*.py"))
    called = {name for text in texts for name in re.findall(r"\.(ixs_\w+)", text)}
    assert "ixs_op_plan_with" in called and called <= set(_abi._PROTOTYPES)


def test_a_gpu_call_gets_its_device_stream_and_workspace_and_keeps_its_plan(whole):
    pytest.importorskip("torch")
    script, found = ROOT / "tests/python/pretend_gpu.py", {"PYTHONPATH": str(ROOT / "python")}
    plan, launch = "enter 1, plan [1, 201, False], leave 0", "enter 1, run [1, 201, True], leave 0"
    assert run(sys.executable, script, whole.shared_library, env=found).splitlines() == [
        f"{plan}, {launch}, sum 320000",
        f"{launch}, sum 320000",
        f"{plan}, {launch}, sum 384000",
        f"{plan}, {plan}, refused",
    ]
