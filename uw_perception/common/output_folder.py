"""`--out` and `--overwrite`: only what an earlier run wrote, and nobody changed, is replaced."""

import json
import os
import re
import threading
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path

from uw_perception.common.files import lock_or_refuse
from uw_perception.errors import InputError

# Labels are there to be corrected, so they go only to make room for other labels.
DATASET_NAME = "dataset"
MAX_CHECKSUM_BYTES = 2**28
HEARTBEAT_S = 0.5
# FAT, as on memory cards, keeps times to two seconds.
CLOCK_SLACK_S = 2 + HEARTBEAT_S
FILE_MANAGER_NAMES = (".DS_Store", "._", "Thumbs.db", "desktop.ini")


def _fingerprint(path: Path) -> str:
    """By content, which a copy keeps, unless that would mean reading a long recording again."""
    status = path.stat()
    if status.st_size > MAX_CHECKSUM_BYTES:
        return f"{status.st_size} at {status.st_mtime:.0f}"
    return f"{status.st_size} {zlib.crc32(path.read_bytes()):08x}"


def _files(path: Path) -> Iterator[Path]:
    """The file itself, or those below the folder. Links below it are listed, not followed."""
    for each in path.rglob("*") if path.is_dir() else [path]:
        if (each.is_symlink() or each.is_file()) and not each.name.startswith(FILE_MANAGER_NAMES):
            yield each


def result_names(folder: Path, command: str = "*") -> set[str]:
    """The files and folders directly in `folder` that a manifest there lists."""
    manifests = (path.read_text(errors="replace") for path in folder.glob(f".uw_{command}_files"))
    names = {name for text in manifests for name in re.findall(r'(?m)^\["([\w.-]+)["/]', text)}
    return names - {"."}


class OutputFolder:
    """One command's files in a folder. `with` clears its earlier result and locks out other runs.

    A hidden manifest gets a line before each file is begun and one when it is whole, so that
    it is also right after a kill.
    """

    def __init__(
        self,
        path: Path,
        command: str,
        names: Collection[str],
        inputs: Sequence[Path],
        overwrite: bool,
        unlisted: Iterable[Path] = (),
    ) -> None:
        """`names` are the files and folders directly in `path` that this run may write.

        `unlisted` are the files of a result from before manifests; they count if there is none.
        """
        self.path = path
        self._names, self._inputs, self._overwrite = names, inputs, overwrite
        self._manifest_path = path / f".uw_{command}_files"
        self._unlisted = () if self._manifest_path.exists() else tuple(unlisted)
        self._reserved: list[Path] = []

    def check(self) -> None:
        """Refuses now what `with` would refuse, for work that is long before it writes."""
        self._to_replace(self._read_manifest())

    def write(self, name: str, content: bytes) -> None:
        """A whole file; `name` may have folders. Any thread may call."""
        path = self._begin(name)
        try:
            path.write_bytes(content)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        self._record(path, _fingerprint(path))

    def reserve(self, name: str) -> Path:
        """Where to make a file or folder that grows. It must be closed before `with` ends."""
        self._reserved.append(path := self._begin(name))
        return path

    def __enter__(self) -> "OutputFolder":
        self.path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            self._manifest = stack.enter_context(self._manifest_path.open("ab", buffering=0))
            lock_or_refuse(self._manifest.fileno(), f"Another run is writing to {self.path}.")
            stack.callback(self._remove_empty_manifest)
            self._clear()
            ended = threading.Event()
            heartbeat = threading.Thread(target=self._beat, args=(ended,), daemon=True)
            heartbeat.start()
            stack.callback(heartbeat.join)
            stack.callback(ended.set)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            for reserved in self._reserved:
                for path in _files(reserved):
                    self._record(path, _fingerprint(path))
                self._record(reserved, _fingerprint(reserved) if reserved.is_file() else "")

    def _begin(self, name: str) -> Path:
        path = self.path / name
        if os.path.lexists(path):
            raise InputError(f"{path} exists already, and is not replaced.")
        self._record(path, None)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _record(self, path: Path, fingerprint: str | None) -> None:
        line = json.dumps([path.relative_to(self.path).as_posix(), fingerprint])
        self._manifest.write(f"{line}\n".encode())

    def _beat(self, ended: threading.Event) -> None:
        """Keeps the manifest's time at the last moment when the run was alive."""
        with suppress(OSError):
            while not ended.wait(HEARTBEAT_S):
                os.utime(self._manifest.fileno())

    def _remove_empty_manifest(self) -> None:
        if not os.fstat(self._manifest.fileno()).st_size:
            self._manifest_path.unlink()

    def _read_manifest(self) -> dict[Path, str]:
        listed: dict[Path, str | None] = {path: _fingerprint(path) for path in self._unlisted}
        with suppress(FileNotFoundError):
            for line in self._manifest_path.read_bytes().splitlines():
                # A power cut can tear a line.
                with suppress(ValueError, TypeError):
                    name, fingerprint = json.loads(line)
                    listed[self.path / name] = fingerprint
        # What a killed run left open is its own, unless it was written to after the kill.
        for begun in [path for path, fingerprint in listed.items() if fingerprint is None]:
            alive_s = self._manifest_path.stat().st_mtime + CLOCK_SLACK_S
            listed |= {p: _fingerprint(p) for p in _files(begun) if p.lstat().st_mtime <= alive_s}
        return {path: fingerprint for path, fingerprint in listed.items() if fingerprint}

    def _to_replace(self, listed: dict[Path, str]) -> list[Path]:
        """Each file or folder of the earlier result goes whole, or stays whole."""
        depth = len(self.path.parts)
        earlier = {name for path in listed for name in path.parts[depth:][:1]} - {DATASET_NAME}
        entries = [
            entry
            for entry in sorted(self.path.glob("*"))
            if (entry.name in self._names or entry.name in earlier) and any(_files(entry))
        ]
        for given, entry in product(self._inputs, entries):
            if given.resolve().is_relative_to(entry.resolve()):
                raise InputError(
                    f"The output {entry} would replace the input; choose another --out."
                )
            if entry.is_dir() and entry.resolve().is_relative_to(given.resolve()):
                raise InputError(
                    f"{entry} is an earlier result inside the input; move it out first."
                )
        if entries and not self._overwrite:
            raise InputError(f"{entries[0]} exists; choose another --out, or add --overwrite.")
        replaced = []
        for entry in entries:
            foreign = (
                path
                for path in _files(entry)
                if path.is_symlink() or path not in listed or listed[path] != _fingerprint(path)
            )
            if not (path := next(foreign, None)):
                replaced.append(entry)
            elif entry.name in self._names:
                why = "was changed since it was" if path in listed else "is not known to have been"
                raise InputError(
                    f"{path} {why} written by this command, so --overwrite does not replace it. "
                    f"Move {entry} away, or choose another --out."
                )
        return replaced

    def _clear(self) -> None:
        listed = self._read_manifest()
        for entry in self._to_replace(listed):
            for path in [path for path in _files(entry) if path in listed]:
                path.unlink()
            for folder, _, _ in os.walk(entry, topdown=False):
                with suppress(OSError):
                    Path(folder).rmdir()
        self._manifest.truncate(0)
        for path, fingerprint in listed.items():
            if path.is_relative_to(self.path) and path.exists():
                self._record(path, fingerprint)
