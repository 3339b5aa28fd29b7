"""`manifest.json`: what a results folder holds, and how it was made."""

import json
from pathlib import Path
from typing import Any

import pydantic

from rhosim.engine.errors import InputError
from rhosim.engine.plugins.bundle import ModuleSource

FORMAT = 2
MANIFEST = "manifest.json"


class Exhibit(pydantic.BaseModel):
    """A figure or table: its files, or the reason why it was skipped."""

    name: str
    caption: str
    files: list[str] = []
    skipped: str = ""


class ShownMeasure(pydantic.BaseModel):
    """One that the spec asked for."""

    ideal: float | None = None
    is_in_units: bool = False


class Manifest(pydantic.BaseModel):
    """A field that a later format added has a default, so that every format opens."""

    model_config = pydantic.ConfigDict(defer_build=True)

    program: str = "rhosim"
    format: int = FORMAT
    name: str = ""
    complete: bool = False
    spec: dict[str, Any] = {}
    defaults: dict[str, object] = {}
    cells: int = 0
    columns: list[str] = []
    factors: list[str] = []  # those with more than one level
    estimators: dict[str, dict[str, object]] = {}  # by label: the name in `use`, and the options in force
    measures: dict[str, ShownMeasure] = {}
    versions: dict[str, str] = {}
    code: str = ""
    fingerprint: str = ""
    inputs: str | None = None  # a hash of the code and data files; None with functions from a notebook
    input_files: dict[str, str] = {}
    file_names: dict[str, str] = {}
    plugins: dict[str, ModuleSource] = {}
    files: list[str] = []  # those in the folder that are ours
    is_kept_by_default: bool = False  # its replicates are kept, though its spec did not ask for that
    at_max: list[str] = []
    finished: str = ""
    seconds: float = 0.0
    figures: list[Exhibit] = []

    def as_json(self) -> bytes:
        return json.dumps(self.model_dump(), indent=1, ensure_ascii=False).encode()


def read_manifest(path: Path) -> Manifest | None:
    """None where there is no such file."""
    try:
        content = json.loads(path.read_bytes())
        if not (isinstance(content, dict) and content.get("program") == "rhosim"):
            raise ValueError
        if (version := int(content.get("format", FORMAT))) <= FORMAT:
            return Manifest.model_validate(content)
    except FileNotFoundError, NotADirectoryError:
        return None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except ValueError, TypeError:
        raise InputError(f"{path} is damaged or is not rhosim's; move it away or choose another folder") from None
    raise InputError(f"{path.parent} was written by a newer rhosim (format {version}); upgrade to open it")
