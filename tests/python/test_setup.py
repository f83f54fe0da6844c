"""The scripts' shared set-up, with stand-ins for `id` and `apt-get`."""

import os
import sys
from pathlib import Path

from builds import ROOT, Build, run, write_spec


def with_setup(folder, commands, user=1000, **how):
    for name, body in {"id": f"echo {user}", "apt-get": 'echo "apt-get $*"'}.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    script = f'set -euo pipefail; source "$0"; {commands}'
    return run("bash", "-c", script, ROOT / "scripts/setup.sh", cwd=folder, env={"PATH": path}, **how)


def test_a_user_is_told_what_to_install(tmp_path):
    printed = with_setup(tmp_path, "need_system_packages bash absent-tool", status=1)
    assert printed.endswith("sudo apt-get install absent-tool\n")


def test_root_installs_only_what_is_missing(tmp_path):
    assert with_setup(tmp_path, "need_system_packages bash", user=0) == ""
    printed = with_setup(tmp_path, "need_system_packages bash absent-tool", user=0)
    assert printed.endswith("--no-install-recommends absent-tool\n")


def test_paths_in_options_are_relative_to_the_caller(tmp_path):
    write_spec(tmp_path / "my specs")
    with_setup(tmp_path, "configure deep/down --no-cuda --specs 'my specs' --ops scaled_lookup --dtypes f32")
    assert "src/scaled_lookup/scaled_lookup.c" in Build(tmp_path / "deep/down").generated()
