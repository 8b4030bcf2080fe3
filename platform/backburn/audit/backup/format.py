"""A backup's file: a ZIP archive whose manifest gives every other member's digest.

A member's name is only ever looked up. It never becomes a path.
"""

import hashlib
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated

import msgspec
from msgspec import Meta, Struct

from backburn.audit.backup.copying import LOG_TABLES
from backburn.core.errors import Conflict, Invalid
from backburn.deploy.keys import KEY_FILES
from backburn.log.migrate import refuse_newer

FORMAT = 1
KEYS = [f"keys/{name}" for name in KEY_FILES]
SETTINGS = "settings.yaml"
SIGNED = "signed/"
TABLES = "tables/"

_MANIFEST = "manifest.json"
_CHUNK_BYTES = 2**20
_SMALL_BYTES = 16 * 2**20
# What `zipfile` and msgspec raise, depending on which byte is wrong.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)


class Table(Struct):
    columns: list[str]
    rows: int


class _Versioned(Struct):
    format: int


class Manifest(_Versioned):
    revision: Annotated[str, Meta(pattern=r"^(?!0000)[0-9]{4}$")]
    taken_at: datetime
    tables: dict[str, Table]
    sha256: dict[str, str]


class BackupWriter(zipfile.ZipFile):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        self._digests: dict[str, str] = {}

    @contextmanager
    def member(self, name: str) -> Iterator[Callable[[bytes], None]]:
        digest = hashlib.sha256()

        def write(chunk: bytes) -> None:
            digest.update(chunk)
            member.write(chunk)

        with self.open(name, "w", force_zip64=True) as member:
            yield write
        self._digests[name] = digest.hexdigest()

    def finish(self, revision: str, taken_at: datetime, tables: dict[str, Table]) -> Manifest:
        """Comes last, so that a backup that failed half way has no manifest."""
        manifest = Manifest(FORMAT, revision, taken_at, tables, self._digests)
        self.writestr(_MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
        return manifest


class Backup:
    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self._archive, self._path = archive, path
        with _naming_damage(path):
            self.manifest = self._read_manifest()

    def chunks(self, name: str) -> Iterator[bytes]:
        """Fails at the end if they are not the bytes that were written."""
        digest = hashlib.sha256()
        with _naming_damage(self._path), self._open(name) as member:
            while chunk := member.read(_CHUNK_BYTES):
                digest.update(chunk)
                yield chunk
            if digest.hexdigest() != self.manifest.sha256.get(name):
                raise ValueError(f"{name} does not match its digest")

    def read(self, name: str) -> bytes:
        with _naming_damage(self._path), self._open(name) as member:
            data = member.read(_SMALL_BYTES)
            if member.read(1):
                raise ValueError(f"{name} is too large")
        return data

    def _open(self, name: str) -> IO[bytes]:
        try:
            return self._archive.open(name)
        except KeyError:
            raise ValueError(f"it has no {name}") from None

    def _read_manifest(self) -> Manifest:
        text = self.read(_MANIFEST)
        if (format := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
            raise Conflict(
                f"{self._path} has format {format}, from a newer release of Backburn; "
                f"this release knows up to {FORMAT}. Upgrade Backburn to open it."
            )
        manifest = msgspec.json.decode(text, type=Manifest)
        refuse_newer(str(self._path), manifest.revision)
        if "events" not in manifest.tables or not set(manifest.tables) <= set(LOG_TABLES):
            raise ValueError("its tables are not those of a log")
        return manifest


@contextmanager
def open_backup(path: Path) -> Iterator[Backup]:
    """Reads it all first, so that a damaged one is refused before anything is made."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise Invalid(f"{path}: {error.strerror}.") from None
    with file:
        if not file.seekable():
            raise Invalid(f"{path} is a pipe. Save the backup to a file first.")
        with _naming_damage(path):
            archive = zipfile.ZipFile(file)
        backup = Backup(archive, path)
        for name in backup.manifest.sha256:
            for _ in backup.chunks(name):
                pass
        yield backup


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise Invalid(f"{path} is damaged, cut short or not a backup: {error}.") from None
