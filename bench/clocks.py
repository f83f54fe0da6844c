"""Times calls on a GPU or a CPU, each starting with its data out of the cache."""

import platform
import random
import re
import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

Call = Callable[[], object]


class Clock(ABC):
    device: str
    hardware: str
    stream = 0
    _copy_bytes: int

    def __init__(self, repeats: int) -> None:
        self.repeats = repeats

    def medians(self, calls: Sequence[Call], repeats: int | None = None) -> list[float]:
        """Returns each call's microseconds. The calls are interleaved, so drift affects all alike."""
        for call in calls:
            call()
        times = self._time_each(list(calls) * (repeats or self.repeats))
        return [statistics.median(times[first :: len(calls)]) for first in range(len(calls))]

    def bandwidth(self) -> float:
        """Returns the bytes that a large copy reads plus writes in a second."""
        source = torch.rand(self._copy_bytes // 4, device=self.device)
        destination = torch.empty_like(source)
        return 2 * self._copy_bytes / self.medians([lambda: destination.copy_(source)])[0] * 1e6

    def is_usable(self) -> bool:
        """A kernel's fault leaves the process's CUDA context unusable."""
        try:
            self.wait()
        except RuntimeError:
            return False
        return True

    @abstractmethod
    def wait(self) -> None: ...

    @abstractmethod
    def _time_each(self, calls: Sequence[Call]) -> list[float]: ...


class CudaClock(Clock):
    device = "cuda"
    _copy_bytes = 2 << 30

    def __init__(self, repeats: int) -> None:
        super().__init__(repeats)
        self.hardware = torch.cuda.get_device_name()
        self.stream = torch.cuda.current_stream().cuda_stream
        # The buffer is far larger than L2, so reading it keeps the GPU busy while Python queues the call.
        self.flush = torch.rand(1 << 28, device=self.device)
        self._rng = random.Random(0)

    def wait(self) -> None:
        torch.cuda.synchronize()

    def _time_each(self, calls: Sequence[Call]) -> list[float]:
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in calls]
        for call, (start, stop) in zip(calls, events, strict=True):
            # A launch's place in the driver's queue moves its time by up to 1 us, with a period of four.
            for _ in range(self._rng.randrange(4)):
                self.flush[:1].zero_()
            self.flush.sum()  # A write would leave dirty lines for the call to evict.
            start.record()
            call()
            stop.record()
        torch.cuda.synchronize()
        return [start.elapsed_time(stop) * 1e3 for start, stop in events]


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.+)", info.read_text(encoding="utf-8")) if info.exists() else None
    return name[1] if name else f"{platform.machine()} CPU"


class CpuClock(Clock):
    device = "cpu"
    _copy_bytes = 256 << 20

    def __init__(self, repeats: int) -> None:
        super().__init__(repeats)
        self.hardware = f"{_cpu_name()}, {torch.get_num_threads()} threads"
        self._flush = b"\1" * (128 << 20)

    def wait(self) -> None:
        pass

    def _time_each(self, calls: Sequence[Call]) -> list[float]:
        times = []
        for call in calls:
            # The flush avoids PyTorch, whose threads would still spin during the call.
            self._flush.find(0)
            start = time.perf_counter()
            call()
            times.append((time.perf_counter() - start) * 1e6)
        return times


def wall_seconds(call: Call, is_cuda: bool) -> float:
    """The host's time and the device's, with no flush."""
    start = time.perf_counter()
    call()
    if is_cuda:
        torch.cuda.synchronize()
    return time.perf_counter() - start
