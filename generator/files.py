"""Writes the generator's output: whole files only, and only those that changed."""

import hashlib
import json
import os
import signal
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

_RECORD = "build/generated.json"


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


@contextmanager
def _signals_put_off() -> Iterator[None]:
    arrived: list[int] = []
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = {ending: signal.signal(ending, lambda number, _: arrived.append(number)) for ending in endings}
    try:
        yield
    finally:
        for ending, handler in handlers.items():
            signal.signal(ending, handler)
        for number in arrived:
            signal.raise_signal(number)


def write_together(files: Mapping[Path, str]) -> None:
    """Writes those that changed. If it fails or is interrupted, it has written all or none."""
    drafts: dict[Path, Path] = {}
    try:
        for path, text in files.items():
            data = text.encode(errors="surrogateescape")
            with suppress(FileNotFoundError):
                if path.read_bytes() == data:
                    continue
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.with_name(f".{path.name}.{os.getpid()}")
            drafts[path].write_bytes(data)
        with _signals_put_off():
            for path, draft in drafts.items():
                draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


class Output:
    """Collects files in groups, each under a key that stands for all that it was made from.

    Nothing is written before `commit`, so a bad spec leaves the last good output as it was.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.groups: dict[str, dict[str, str]] = {}
        self.earlier: dict[str, dict[str, str]] = {}  # For each key, the digest of each file.
        with suppress(OSError, ValueError, TypeError):
            self.earlier = {k: dict(v) for k, v in dict(json.loads((folder / _RECORD).read_bytes())).items()}

    def reuse(self, key: str) -> bool:
        """Keeps a group from the last run, if its files are still as they were written."""
        try:
            files = {name: (self.folder / name).read_bytes() for name in self.earlier[key]}
        except (KeyError, OSError):
            return False
        if self.earlier[key] != {name: digest(data) for name, data in files.items()}:
            return False
        self.groups[key] = {name: data.decode() for name, data in files.items()}
        return True

    @property
    def paths(self) -> list[str]:
        return [name for files in self.groups.values() for name in files]

    def commit(self, others: Mapping[str, str]) -> None:
        """`others` are further files, which belong to no group."""
        record = {
            key: {name: digest(text.encode()) for name, text in files.items()}
            for key, files in self.groups.items()
        }
        texts = {name: text for files in (*self.groups.values(), others) for name, text in files.items()}
        texts[_RECORD] = json.dumps(record, indent=1)
        write_together({self.folder / name: text for name, text in texts.items()})
        self._remove({name for files in self.earlier.values() for name in files} - set(self.paths))

    def _remove(self, names: Iterable[str]) -> None:
        for name in names:
            if name.startswith("generated/") and ".." not in name:
                (self.folder / name).unlink(missing_ok=True)
                with suppress(OSError):
                    (self.folder / name).parent.rmdir()
