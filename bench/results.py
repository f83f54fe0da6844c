"""What a run is asked to do, and what it finds."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    libraries: tuple[Path, ...]
    device: str | None  # None is the GPU if there is one.
    arch: str | None
    threads: int
    no_workspace: bool
    allow_atomics: bool
    repeats: int


@dataclass(frozen=True)
class Machine:
    device: str
    hardware: str
    bandwidth: float  # Bytes a second.
    pytorch: str
    jax: str | None


@dataclass
class Timing:
    """One library or peer on one workload: a time, or why there is none."""

    microseconds: float | None = None
    skipped: str | None = None
    failed: str | None = None
    sku: str | None = None
    workspace_bytes: int | None = None


@dataclass
class Result:
    timings: list[Timing]  # One for each library.
    floor_bytes: int | None = None
    checked_against: str | None = None
    peers: dict[str, float] = field(default_factory=dict)  # In microseconds.
    peer_failures: dict[str, str] = field(default_factory=dict)
