"""A results folder. Its manifest lists the files that are ours, and no other is ever replaced or removed."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from rhosim.engine.errors import InputError
from rhosim.engine.files import atomic, locked, write_atomically
from rhosim.engine.output.manifest import MANIFEST, Manifest, read_manifest

PARTS = "parts"
OUTPUTS = ("summary.parquet", "contrasts.parquet", "failures.parquet", "times.parquet", "report.html")


class Folder:
    """`manifest` is read when the folder is locked, and written by `save`."""

    def __init__(self, path: Path) -> None:
        self.path, self.parts = path, path / PARTS
        self.manifest = Manifest()

    def claim(self) -> None:
        """Refuse, before any work, a folder that cannot be written or that holds others' files under our names."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise InputError(f"{self.path}: cannot write the results there: {cause}") from None
        # Looked at before the manifest, which another run extends before it writes a file.
        present = [name for name in OUTPUTS if (self.path / name).exists()]
        present += [f"replicates/{path.name}" for path in (self.path / "replicates").glob("*.parquet")]
        present += [name for name in (PARTS, "figures", "tables", "replicates") if (self.path / name).is_file()]
        ours = self._stored_manifest().files
        if foreign := [name for name in present if name not in ours and (self.path / name).exists()]:
            raise self._not_ours(foreign[0])

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """While one run changes the outputs, others wait."""
        with locked(self.path):
            self.manifest = self._stored_manifest()
            yield

    def save(self) -> None:
        write_atomically(self.path / MANIFEST, self.manifest.as_json())

    def reserve(self, *names: str) -> None:
        """List files as ours before they are written, so that a crash leaves none unlisted."""
        for name in names:
            if name not in self.manifest.files and (self.path / name).exists():
                raise self._not_ours(name)
        self.manifest.files = list(dict.fromkeys([*self.manifest.files, *names]))
        self.save()

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        self.reserve(name)
        with atomic(self.path / name) as temporary:
            yield temporary

    def remove(self, *prefixes: str) -> None:
        """Remove our files whose names start with one of the prefixes."""
        doomed = [name for name in self.manifest.files if name.startswith(prefixes)]
        for name in filter(self._is_inside, doomed):
            (self.path / name).unlink(missing_ok=True)
        self.manifest.files = [name for name in self.manifest.files if name not in doomed]
        self.save()

    def _is_inside(self, name: str) -> bool:
        given = PurePosixPath(name)
        return not given.is_absolute() and ".." not in given.parts and (self.path / name).is_relative_to(self.path)

    def _stored_manifest(self) -> Manifest:
        return read_manifest(self.path / MANIFEST) or Manifest()

    def _not_ours(self, name: str) -> InputError:
        return InputError(f"{self.path / name} was not written by rhosim, so it stays; move it or choose another --out")
