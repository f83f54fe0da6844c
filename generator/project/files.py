"""Writes the generator's output: whole files only, and only those that changed."""

import hashlib
import json
import os
import signal
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

RECORD = "build/generated.json"
LIBRARY_GROUP = "library"  # The files that belong to no one op.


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


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def write_together(files: Mapping[Path, str], outdated: Iterable[Path] = ()) -> None:
    """Removes `outdated`, and writes the files that changed. If interrupted, it has done all or none."""
    drafts: dict[Path, Path] = {}
    try:
        for path, text in files.items():
            data = text.encode(errors="surrogateescape")
            if _holds(path, data):
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.with_name(f".{path.name}.{os.getpid()}")
            drafts[path].write_bytes(data)
        with _signals_put_off():
            for path in outdated:
                path.unlink(missing_ok=True)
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
            record = dict(json.loads((folder / RECORD).read_bytes()))
            if LIBRARY_GROUP in record:  # Otherwise the file is another program's.
                self.earlier = {key: dict(files) for key, files in record.items()}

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

    @property
    def recorded(self) -> dict[str, str]:
        """The digest of each source that the last run wrote."""
        return {name: value for files in self.earlier.values() for name, value in files.items()}

    def _texts(self) -> dict[str, str]:
        return {name: text for files in self.groups.values() for name, text in files.items()}

    def generation(self) -> str:
        """A digest of all the sources."""
        return digest(*(text.encode() for text in self._texts().values()))

    def commit(self, others: Mapping[str, str], libraries: Iterable[str]) -> None:
        """`others` belong to no group. `libraries` are removed if a header changes: they would not match."""
        record = {
            key: {name: digest(text.encode()) for name, text in files.items()}
            for key, files in self.groups.items()
        }
        sources = self._texts()
        headers = {name: text for name, text in sources.items() if name.startswith("generated/include/")}
        has_same_headers = all(_holds(self.folder / name, text.encode()) for name, text in headers.items())
        # The record is first, so that even a killed run leaves a folder that is known as a build's.
        texts = {RECORD: json.dumps(record, indent=1), **sources, **others}
        write_together(
            {self.folder / name: text for name, text in texts.items()},
            [] if has_same_headers else [self.folder / name for name in libraries],
        )
        for name, written in self.recorded.items():
            if name not in sources and name.startswith("generated/") and ".." not in name:
                _remove_unless_edited(self.folder / name, written)


def _remove_unless_edited(path: Path, written: str) -> None:
    with suppress(OSError):
        if digest(path.read_bytes()) == written:
            path.unlink()
            path.parent.rmdir()
