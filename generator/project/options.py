"""The command line of configure.py."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..codegen.archs import Arch, cpu_archs
from ..errors import UserError, choose_from
from ..frontend.dtype_names import find_dtype
from .toolchain import Compiler, Cuda, find_compiler, find_cuda, gpus_present

DEFAULT_SMS = (80, 90)


@dataclass(frozen=True)
class Options:
    folder: Path
    compiler: Compiler
    cuda: Cuda | None
    cpus: tuple[Arch, ...]
    sms: tuple[int, ...]
    specs: tuple[Path, ...]
    sources: tuple[Path, ...]  # Specs whose ops are built, beside `ops`.
    ops: tuple[str, ...] | None
    dtypes: tuple[str, ...] | None  # The catalog knows the packed ones.
    derivatives: int  # Their highest order.
    prefix: Path
    openmp: bool
    werror: bool
    sanitize: bool
    notices: tuple[str, ...]

    @property
    def has_all_ops(self) -> bool:
        return not self.ops and not self.sources

    def arguments(self) -> list[str]:
        """A command line that gives these options again in their folder, whichever GPU is then present."""
        words = [str(source) for source in self.sources]
        words += [f"--arch={','.join(f'sm_{sm}' for sm in self.sms)}" if self.cuda else "--no-cuda"]
        words += [f"--cpu={','.join(arch.name for arch in self.cpus)}"]
        words += [f"--specs={folder}" for folder in self.specs]
        words += [f"--ops={','.join(self.ops)}"] if self.ops else []
        words += [f"--dtypes={','.join(self.dtypes)}"] if self.dtypes else []
        words += [] if self.derivatives == 1 else [f"--derivatives={self.derivatives}"]
        words += [] if self.openmp else ["--no-openmp"]
        words += ["--sanitize"] if self.sanitize else []
        return [*words, f"--prefix={self.prefix}", *(["--werror"] if self.werror else [])]


def _words(text: str) -> list[str]:
    words = [word for word in re.split(r"[,;\s]+", text) if word]
    if not words:
        raise argparse.ArgumentTypeError("the list is empty")
    return words


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "CC, CPPFLAGS, CFLAGS, LDFLAGS, LDLIBS, AR, NVCC, CUDAHOSTCXX and CUDAFLAGS in the environment "
        "choose the tools and their flags."
    )
    purpose = "a file, or a folder of them. Only these and --ops are built; with neither, all ops"
    parser.add_argument("sources", nargs="*", type=Path, metavar="SPEC", help=purpose)
    parser.add_argument(
        "-B",
        "--build-dir",
        type=Path,
        default=".",
        metavar="DIR",
        help="build there, not in the current folder",
    )
    lists = {
        "--arch": "GPU archs, like sm_80,sm_90 (default: the GPU present, else those two)",
        "--cpu": "CPU archs, like avx2,scalar; native is this CPU's best alone (default: all)",
        "--ops": "build only these ops, like a,b",
        "--dtypes": "build only these dtypes, like f32,bf16",
    }
    for flag, text in lists.items():
        parser.add_argument(flag, type=_words, action="extend", metavar="LIST", help=text)
    purpose = "0 leaves out the derived gradients; 2 adds their gradients, and <op>_jvp (default: 1)"
    parser.add_argument("--derivatives", type=int, choices=(0, 1, 2), default=1, metavar="N", help=purpose)
    parser.add_argument("--no-cuda", action="store_true", help="build for the CPU alone")
    parser.add_argument(
        "--specs", type=Path, action="append", metavar="DIR", help="further specs, or one; repeatable"
    )
    parser.add_argument("--prefix", type=Path, default="/usr/local", metavar="DIR", help="for ninja install")
    parser.add_argument(
        "--no-openmp", action="store_true", help="use no threads but those of ctx.parallel_for"
    )
    parser.add_argument("--werror", action="store_true", help="make compiler warnings errors")
    parser.add_argument("--sanitize", action="store_true", help="build the C code with ASan and UBSan")


def read_options(argv: Sequence[str]) -> Options:
    purpose = "Writes build.ninja, generated/ and build/ in the build folder. Then run ninja there."
    parser = argparse.ArgumentParser(description=purpose, allow_abbrev=False)
    add_options(parser)
    return options_from(parser.parse_args(argv))


def options_from(given: argparse.Namespace) -> Options:
    if given.arch and given.no_cuda:
        raise UserError("error: --arch names GPUs, and --no-cuda leaves them out. Give one of the two.")
    compiler = find_compiler()
    cuda = None if given.no_cuda else find_cuda()
    notices: list[str] = []
    if not cuda and not given.no_cuda:
        if given.arch:
            raise UserError("error: --arch needs nvcc. Put it on PATH, or set NVCC.")
        notices.append("nvcc was not found, so this build is CPU-only. For CUDA, put it on PATH or set NVCC.")
    openmp = not given.no_openmp and compiler.has_openmp()
    if not openmp and not given.no_openmp:
        notices.append(
            "The C compiler has no OpenMP, so CPU calls use one thread unless ctx.parallel_for is set."
        )
    sms = _sms(given.arch, cuda, notices) if cuda else ()
    return Options(
        folder=given.build_dir.expanduser().resolve(),
        compiler=compiler,
        cuda=cuda,
        cpus=_cpus(given.cpu, compiler),
        sms=sms,
        specs=tuple(folder.expanduser().resolve() for folder in given.specs or ()),
        sources=tuple(source.expanduser().resolve() for source in given.sources),
        ops=tuple(given.ops) if given.ops else None,
        dtypes=tuple(map(_dtype_name, given.dtypes)) if given.dtypes else None,
        derivatives=given.derivatives,
        prefix=given.prefix.expanduser().resolve(),
        openmp=openmp,
        werror=given.werror,
        sanitize=given.sanitize,
        notices=tuple(notices),
    )


def _dtype_name(word: str) -> str:
    return dtype.name if (dtype := find_dtype(word)) else word


def _cpus(words: list[str] | None, compiler: Compiler) -> tuple[Arch, ...]:
    known = {arch.name: arch for arch in cpu_archs(compiler.machine)}
    names = {_native_cpu(compiler) if word.lower() == "native" else word.lower() for word in words or known}
    for name in sorted(names - known.keys()):
        raise UserError(
            f"error: --cpu: {compiler.machine} has no arch '{name}'. {choose_from(name, [*known, 'native'])}"
        )
    return tuple(arch for name, arch in known.items() if name in names)


def _native_cpu(compiler: Compiler) -> str:
    archs = cpu_archs(compiler.machine)
    macros = compiler.native_macros()
    if macros is None:
        raise UserError(
            "error: --cpu: the C compiler cannot tell what this CPU has. Name an arch in place of native."
        )
    return [arch.name for arch in archs if all(f"__{name.upper()}__" in macros for name in arch.features)][-1]


def _native_sms(cuda: Cuda, notices: list[str]) -> list[int]:
    present, oldest = gpus_present(), cuda.sms[0]
    notices += [
        f"The sm_{gpu} GPU is left out: with this nvcc, kernels need sm_{oldest} or later."
        for gpu in present
        if gpu < oldest
    ]
    return [cuda.arch_for(gpu) for gpu in present if gpu >= oldest]


def _sms(words: list[str] | None, cuda: Cuda, notices: list[str]) -> tuple[int, ...]:
    if not words:
        return tuple(sorted(set(_native_sms(cuda, notices)))) or DEFAULT_SMS
    sms = []
    for word in words:
        if word.lower() == "native":
            found, cause = _native_sms(cuda, notices), "no GPU that nvcc supports is present"
        else:
            pattern = r"(?:sm_?|compute_)?(\d{1,2})\.?(\d)[af]?(?:\+ptx|-real|-virtual)?"
            match = re.fullmatch(pattern, word.lower())
            found, cause = [int(match[1] + match[2])] if match else [], f"nvcc cannot build for '{word}'"
        if not found or not set(found) <= set(cuda.sms):
            raise UserError(f"error: --arch: {cause}. It supports {', '.join(f'sm_{n}' for n in cuda.sms)}.")
        sms += found
    return tuple(sorted(set(sms)))
