"""A results folder. Its manifest lists the files that are ours, and no other is ever replaced or removed."""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from rhosim.engine.errors import InputError
from rhosim.engine.files import atomic, locked, write_atomically

FORMAT = 1
MANIFEST, PARTS = "manifest.json", "parts"
OUTPUTS = ("summary.parquet", "contrasts.parquet", "failures.parquet", "report.html")


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """None where the folder has none."""
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except ValueError:
        manifest = None
    if not (isinstance(manifest, dict) and manifest.get("program") == "rhosim"):
        raise InputError(f"{path} is damaged or is not rhosim's; move it away or choose another folder")
    if manifest["format"] > FORMAT:
        raise InputError(f"{folder} was written by a newer rhosim (format {manifest['format']}); upgrade to open it")
    return manifest


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.parts = path, path / PARTS
        self.manifest: dict[str, Any] = {}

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
        ours = (read_manifest(self.path) or {}).get("files", [])
        if foreign := [name for name in present if name not in ours and (self.path / name).exists()]:
            raise self._not_ours(foreign[0])

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """While one run changes the outputs, others wait."""
        with locked(self.path):
            self.manifest = read_manifest(self.path) or {"files": []}
            yield

    def update(self, **entries: Any) -> None:
        self.manifest = {"program": "rhosim", "format": FORMAT} | self.manifest | entries
        write_atomically(self.path / MANIFEST, json.dumps(self.manifest, indent=1, ensure_ascii=False).encode())

    def reserve(self, *names: str) -> None:
        """List files as ours before they are written, so that a crash leaves none unlisted."""
        for name in names:
            if name not in self.manifest["files"] and (self.path / name).exists():
                raise self._not_ours(name)
        self.update(files=list(dict.fromkeys([*self.manifest["files"], *names])))

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        self.reserve(name)
        with atomic(self.path / name) as temporary:
            yield temporary

    def remove(self, *prefixes: str) -> None:
        """Remove our files whose names start with one of the prefixes."""
        doomed = [name for name in self.manifest["files"] if name.startswith(prefixes)]
        for name in doomed:
            if (
                ".." not in PurePosixPath(name).parts
                and (self.path / name).is_relative_to(self.path)
                and name[0] != "/"
            ):
                (self.path / name).unlink(missing_ok=True)
        self.update(files=[name for name in self.manifest["files"] if name not in doomed])

    def _not_ours(self, name: str) -> InputError:
        return InputError(f"{self.path / name} was not written by rhosim, so it stays; move it or choose another --out")
