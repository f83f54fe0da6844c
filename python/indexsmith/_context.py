"""Where and how a call runs."""

from dataclasses import dataclass, field
from typing import Any

from . import _abi
from ._view import View, byte_count, view


@dataclass(frozen=True, eq=False)
class Context:
    """An ixs_context. Its fields mean what they mean in indexsmith.h."""

    device: str = "cpu"  # Or "cuda": the calling thread's current GPU.
    stream: int = 0  # A cudaStream_t, such as torch.cuda.current_stream().cuda_stream.
    workspace: Any = None  # A vector on the device, of any dtype.
    faults: Any = None  # A zeroed vector of eight i64 on the device. See Library.check_faults.
    arch: str | None = None
    threads: int = 0
    wrap_negative: bool = False
    no_workspace: bool = False
    allow_atomics: bool = False
    _struct: _abi.Context = field(init=False, repr=False)
    _views: list[View] = field(init=False, repr=False, default_factory=list)

    def __post_init__(self) -> None:
        if self.device not in _abi.DEVICES:
            raise ValueError(f"'{self.device}' is not a device; choose from {', '.join(_abi.DEVICES)}")
        workspace, workspace_size = self._memory("workspace", 0)
        faults, _ = self._memory("faults", _abi.FAULTS_SIZE)
        struct = _abi.Context(
            device=_abi.DEVICES.index(self.device),
            stream=self.stream,
            workspace=workspace,
            workspace_size=workspace_size,
            faults=faults,
            arch=self.arch.encode() if self.arch else None,
            threads=self.threads,
            wrap_negative=self.wrap_negative,
            no_workspace=self.no_workspace,
            allow_atomics=self.allow_atomics,
        )
        object.__setattr__(self, "_struct", struct)

    def _checked_struct(self) -> _abi.Context:
        for memory in self._views:
            memory._require_unmoved()
        return self._struct

    def _memory(self, name: str, least: int) -> tuple[int, int]:
        """The address and size of a field that the library writes through."""
        if getattr(self, name) is None:
            return 0, 0
        memory = view(getattr(self, name))
        size = byte_count(memory)
        if memory.device != self.device:
            raise ValueError(f"{name} is on {memory.device}, but the context is for {self.device}")
        if not memory.writable or (size and memory.strides != (1,)):
            raise ValueError(f"{name} must be a writable vector with no gaps")
        if size < least:
            raise ValueError(f"{name} has {size} bytes, but needs {least}")
        self._views.append(memory)
        return memory.address, size
