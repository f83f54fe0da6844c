"""Finds the compilers, and what they and this machine's GPU support."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .errors import UserError


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    flags: tuple[str, ...]
    machine: str

    def accepts(self, *flags: str) -> bool:
        """Whether a program compiles and links with these, and draws no warning."""
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder) / "probe.c"
            source.write_text("int main(void) { return 0; }\n", encoding="utf-8")
            words = (*self.command, *self.flags, *flags, str(source), "-o", str(source.with_suffix("")))
            return _output(*words) == ""


@dataclass(frozen=True)
class Cuda:
    nvcc: str
    version: tuple[int, int]
    sms: tuple[int, ...]
    include_folders: tuple[str, ...]
    library_folders: tuple[str, ...]


def _output(*command: str) -> str | None:
    try:
        result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return result.stdout + result.stderr if result.returncode == 0 else None


def find_compiler() -> Compiler:
    command = shlex.split(os.environ.get("CC") or ("gcc" if shutil.which("gcc") else "cc"))
    target = _output(*command, "-dumpmachine")
    if not target:
        raise UserError(f"error: cannot run the C compiler '{shlex.join(command)}'. Install gcc, or set CC.")
    return Compiler(tuple(command), tuple(shlex.split(os.environ.get("CFLAGS", ""))), target.split("-")[0])


def find_cuda() -> Cuda | None:
    nvcc = os.environ.get("NVCC") or shutil.which("nvcc")
    if not nvcc:
        return None
    banner, codes = _output(nvcc, "--version"), _output(nvcc, "--list-gpu-code")
    release = re.search(r"release (\d+)\.(\d+)", banner or "")
    if not release or not codes or int(release[1]) < 12:
        raise UserError(f"error: '{nvcc}' is not nvcc 12 or later. Set NVCC to one, or pass --no-cuda.")
    steps = _output(nvcc, "--dryrun", "-c", "-x", "cu", os.devnull) or ""
    settings = " ".join(re.findall(r"^#\$ (?:INCLUDES|LIBRARIES)=(.*)$", steps, re.MULTILINE))

    def folders(flag: str) -> tuple[str, ...]:
        paths = [Path(word[2:]).resolve() for word in shlex.split(settings) if word.startswith(flag)]
        return tuple(str(path) for path in paths if path.name != "stubs")

    sms = tuple(sorted({int(sm) for sm in re.findall(r"sm_(\d+)", codes)}))
    return Cuda(nvcc, (int(release[1]), int(release[2])), sms, folders("-I"), folders("-L"))


def gpus_present() -> list[int]:
    listing = _output("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader") or ""
    return sorted(
        {int(major + minor) for major, minor in re.findall(r"^(\d+)\.(\d)$", listing, re.MULTILINE)}
    )
