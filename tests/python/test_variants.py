"""Kernel variants, as the binding, the benchmarks and the assembler see them."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

import indexsmith
from builds import ROOT, needs, run
from generator.codegen import variants
from generator.codegen.archs import cuda_archs
from generator.errors import STRICT
from generator.frontend.checks import check_spec
from generator.frontend.spec import read_spec
from generator.project.lowered import try_lowering
from generator.project.sources import MANIFEST_HEADER, kernels_path, library_sources, op_sources
from spec_texts import spec_file


@pytest.fixture
def segment_sum(library):
    op = library.ops["segment_sum"]
    rows = np.random.default_rng(0).standard_normal((300, 40), np.float32)
    out = np.empty((7, 40), np.float32)
    return op, op.bind(input=rows, ids=np.arange(300) // 43, out=out), out


def test_each_variant_that_a_cell_lists_can_be_forced_and_gives_the_same_bits(segment_sum):
    op, args, out = segment_sum
    usual = op.plan(args)
    cell = next(cell for cell in op.cells if usual.sku.name == f"segment_sum_{cell.name}")
    context, results = indexsmith.Context(workspace=np.empty(usual.workspace_size, np.uint8)), {}
    for name in set(cell.variants) - {"cpu_audit_indices", "cpu_fill_empty"}:
        plan = op.plan(args, force=name)
        assert plan.variants(args) == (name,)
        out.fill(np.nan)
        plan.run(args, context)
        results[name] = out.tobytes()
    assert len(results) >= 2 and len(set(results.values())) == 1


@pytest.mark.parametrize(("width", "variant"), [(3, "cpu_map_elements"), (64, "cpu_map_strips")])
def test_short_rows_with_a_broadcast_mask_go_by_elements(library, width, variant):
    op, rows = library.ops["where"], np.zeros((100, width), np.float32)
    args = op.bind(cond=np.ones((100, 1), bool), a=rows, b=rows, out=np.empty_like(rows))
    assert op.plan(args).variants(args) == (variant,)
    assert op.plan(args, force="cpu_map_strips").variants(args) == ("cpu_map_strips",)


def test_an_excluded_variant_is_replaced(library, segment_sum):
    op, args, _ = segment_sum
    optional = [name for name, variant in library.variants.items() if variant.is_optional]
    assert op.plan(args, exclude=optional).variants(args) == ("cpu_reduce_elements",)
    with pytest.raises(indexsmith.Error, match="cannot be excluded"):
        op.plan(args, exclude="cpu_reduce_elements")
    with pytest.raises(ValueError, match=r"no variant 'strips'.*cpu_map_strips"):
        op.plan(args, force="strips")


def test_the_benchmarks_force_variants_and_show_what_each_earns(build, tmp_path):
    pytest.importorskip("torch")
    common = ("--library", build.shared_library, "--device", "cpu", "--repeats", "1", "--scale", "0.001")
    common += ("--json", tmp_path / "out.json", "embedding/glove-50")
    run(sys.executable, "-m", "bench", *common, "--force", "cpu_map_elements", cwd=ROOT)
    (timing,) = json.loads((tmp_path / "out.json").read_text())["workloads"]["embedding/glove-50"]["timings"]
    assert timing["variants"] == ["cpu_map_elements"]

    assert "cpu_map_strips" in run(sys.executable, "-m", "bench.variants", *common, cwd=ROOT)
    (earning,) = json.loads((tmp_path / "out.json").read_text())
    assert (earning["variant"], earning["replaced_by"]) == ("cpu_map_strips", ["cpu_map_elements"])
    assert earning["microseconds"] > 0 and earning["without"] > 0


# Between them, these have every skeleton. Each gets only those that no earlier one has.
SKELETONS = [
    ("x: T[V, D]; y: T[D]; i: i64[N]; out: T[N, D]", "out[n, d] = x[i[n], d] if n > 1 else y[d]", "zero"),
    ("x: T[V, D]; i: i64[N]; out: T[N, D]", "out[n, d] = x[i[n], d]", "zero"),
    ("x: T[V, D]; i: i64[N]; out: T[N, D]", "out[n, d] = x[i[n], d] if i[n] & 1 else x[i[i[n]], d]", "zero"),
    ("x: T[N, D]; i: i64[N] sorted; out: T[S, D]", "out[s, d] = last(x[n, d] for n in N if i[n] == s)", None),
    (
        "x: T[V, D]; i: i64[N]; ends: i64[S + 1] sorted; out: T[S, D]",
        "out[s, d] = last(x[i[n], d] for n in N if ends[s] <= n < ends[s + 1])",
        "drop",
    ),
    ("x: T[N, D]; out: T[N]", "out[n] = max(x[n, d] for d in D)", None),
    ("x: T[N, D]; i: i64[N]; out: T[S, D]", "out[s, d] = sum(x[n, d] for n in N if i[n] == s)", None),
    (
        "x: T[N, D]; i: i64[N]; out: T[S, D] inout",
        "out[s, d] = last((x[n, d] for n in N if i[n] == s), default=keep)",
        None,
    ),
    (
        "x: T[N, D]; ends: i64[F * B + 1] sorted; out: T[B, F, D]",
        "out[b, f, d] = max(x[n, d] for n in N if ends[f * B + b] <= n < ends[f * B + b + 1])",
        None,
    ),
    (
        "x: T[N, D]; i: i64[N]; out: T[S, D]",
        "for s in unique(i):\n    out[s, d] = max(x[n, d] for n in N if i[n] == s)",
        None,
    ),
]
# A skeleton that is absent here is built at every width.
WIDTHS = {
    "map_shared_rows": (1, 2, 4),
    "map_strided": (1, 2, 4),
    "gather_shared_batched": (1, 2, 4),
    "reduce_long_bags": (1, 2, 8),
    "gather_batched": (1, 2, 4),
    "gather_shared_transposed": (4, 8),
    "reduce_vectors": (1, 2, 4),
    "reduce_words": (1, 2),
    "reduce_rows_in_bins": (4,),
    "scatter_atomic": (4, 8),
}


@needs("nvcc")
@pytest.mark.parametrize(("dtype", "width"), [("u8", 1), ("bf16", 2), ("f32", 4), ("f64", 8)])
def test_every_skeleton_assembles_at_each_width(tmp_path, monkeypatch, dtype, width):
    monkeypatch.delenv("NVCC_APPEND_FLAGS", raising=False)  # .ci/run stops nvcc after its front end.
    (arch,) = cuda_archs([90])
    (tmp_path / "manifest.h").write_text(library_sources([], [arch])[MANIFEST_HEADER])
    left = [variant for variant in variants.VARIANTS if variant.device == "cuda"]
    wanted = [variant.name for variant in left if width in WIDTHS.get(variant.name, [width])]
    texts = []
    for number, (args, formula, bad_index) in enumerate(SKELETONS):
        spec = read_spec(spec_file(tmp_path, args, formula, op=f"trial{number}", types={"T": [dtype]}))
        op = check_spec(replace(spec, examples=(), bad_index=bad_index))
        lowered = try_lowering(op, STRICT)
        monkeypatch.setattr(variants, "VARIANTS", left)
        texts.append(op_sources(lowered, [arch])[kernels_path(op, arch)])
        built = [variant for program in lowered.programs for variant in variants.variants_of(program, arch)]
        left = [variant for variant in left if variant not in built]
    (tmp_path / "all.cu").write_text("\n".join(texts))
    includes = (f"-I{folder}" for folder in (ROOT / "include", ROOT / "runtime", tmp_path))
    flags = ("-std=c++17", "-arch=sm_90", "--cubin", "--resource-usage", "-w")
    report = run("nvcc", *includes, *flags, tmp_path / "all.cu", "-o", tmp_path / "all.cubin")
    assert [name for name in wanted if f"_{name}E" not in report] == []
