"""A spec is all that a new op needs."""

import re
import shutil

import numpy as np

import indexsmith
from builds import SCALED_LOOKUP, Build, copy_checkout, run, symbols, write_spec


def test_a_new_spec_gets_its_function_kernels_and_tests(tmp_path):
    build = Build(tmp_path)
    specs = write_spec(tmp_path / "specs").parent
    build.configure("--specs", specs, "--ops", "scaled_lookup", "--dtypes", "f32,i64")
    printed = build.ninja("test", env={"CRITERION_VERBOSITY_LEVEL": "1"})
    assert re.search(r"PASS.*scaled_lookup::f32_i64_scalar", printed)

    build.ninja()
    op = indexsmith.Library(build.shared_library).ops["scaled_lookup"]
    assert any(cell.device == "cuda" for cell in op.cells) == bool(shutil.which("nvcc"))
    tests = run(tmp_path / "build/run-tests", "--list")
    assert all(cell.name in tests for cell in op.cells)
    assert "ixs_scaled_lookup" in symbols(build.archive, "--defined-only")

    table, out = np.array([[2, 4]], np.float32), np.empty(2, np.float32)
    for alpha, expected in [(None, [2, 4]), (3, [6, 12]), (0.25, [0.5, 1])]:
        op.call(op.bind(weight=table, indices=np.array(0), alpha=alpha, out=out))
        assert out.tolist() == expected


def test_ninja_alone_follows_specs_and_rebuilds_only_what_changed(tmp_path):
    checkout = copy_checkout(tmp_path / "checkout")
    build = Build(checkout)
    build.configure("--no-cuda", "--dtypes", "f32,i64", root=checkout)
    build.ninja()

    def rebuilt():
        """The ops, or other sources, whose objects `ninja` writes."""
        before = build.write_times("build/**/*.o")
        build.ninja()
        assert "no work to do" in build.ninja()
        after = build.write_times("build/**/*.o")
        return {path.name.split(".")[0] for path in after if after[path] != before.get(path)}

    assert rebuilt() == set()

    spec = write_spec(checkout / "specs")
    assert rebuilt() == {"scaled_lookup", "registry"}
    assert "ixs_scaled_lookup" in symbols(build.archive)

    spec.write_text(SCALED_LOOKUP.replace("alpha * weight[indices[n], d]", "weight[indices[n], d] * alpha"))
    assert rebuilt() == {"scaled_lookup"}
    assert b"weight[indices[n], d] * alpha" in build.shared_library.read_bytes()

    spec.unlink()
    assert rebuilt() == {"registry"}
    assert not [name for name in symbols(build.archive) | build.generated().keys() if "scaled_lookup" in name]

    with (checkout / "templates/launcher.c.j2").open("a") as template:
        template.write("/* Edited. */\n")
    assert rebuilt() == {"where", "where_backward"}
