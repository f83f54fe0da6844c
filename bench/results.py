"""Defines the settings and the results of a run."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    libraries: tuple[Path, ...]
    device: str | None  # None picks the GPU if there is one.
    arch: str | None
    threads: int
    no_workspace: bool
    allow_atomics: bool
    repeats: int
    forced: tuple[str, ...] = ()  # These two name kernel variants.
    excluded: tuple[str, ...] = ()


@dataclass(frozen=True)
class Machine:
    device: str
    hardware: str
    bandwidth: float  # The unit is bytes a second.
    pytorch: str
    jax: str | None


@dataclass
class Timing:
    """Holds the time of one library or peer on one workload, or the reason why there is none."""

    microseconds: float | None = None
    skipped: str | None = None
    failed: str | None = None
    sku: str | None = None
    variants: tuple[str, ...] = ()
    workspace_bytes: int | None = None


@dataclass
class Result:
    timings: list[Timing]  # Each library has one timing.
    floor_bytes: int | None = None
    checked_against: str | None = None
    peers: dict[str, float] = field(default_factory=dict)  # The times are in microseconds.
    peer_failures: dict[str, str] = field(default_factory=dict)
