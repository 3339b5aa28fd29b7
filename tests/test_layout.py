"""Imports go one way, and the wheel holds every file."""

import ast
import tomllib

import pytest
from helpers import ROOT

MAY_IMPORT = {
    "estimators": (),
    "engine": ("estimators.jit", "estimators.kernel_cache", "estimators.imports"),
    "experiments": ("engine", "estimators"),
    "scripts": ("engine", "estimators", "experiments"),
    "analysis": ("engine", "estimators", "experiments"),
}


def folder_of(package):
    steps = package.split(".")[1:]
    return ROOT.joinpath(*steps) if steps and (ROOT / steps[0]).is_dir() else ROOT.joinpath("api", *steps)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_go_one_way(folder):
    allowed = tuple(f"rhosim.{name}." for name in (folder, *MAY_IMPORT[folder]))
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in (f"{getattr(node, 'module', '')}.{alias.name}.".lstrip(".") for alias in node.names):
                    assert not name.startswith("rhosim.") or name.startswith(allowed), f"{path} imports {name}"


def test_every_source_file_is_packaged():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    folders = [folder_of(name) for name in settings["packages"]]
    packaged = {
        path for folder in folders for kind in ("*.py", *settings["package-data"]["*"]) for path in folder.glob(kind)
    }
    present = {path for top in settings["package-dir"].values() for path in (ROOT / top).rglob("*.*")}
    assert {path for path in present - packaged if "__pycache__" not in path.parts} == set()
