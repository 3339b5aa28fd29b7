"""Imports go one way, folders stay small, and the wheel holds every file."""

import ast
import graphlib
import tomllib

import pytest
from helpers import ROOT

from rhosim.estimators.scanning.imports import imported_names

TOPS = ("api", "analysis", "engine", "estimators", "experiments", "scripts")
MAY_IMPORT = {
    "estimators": (),
    "engine": (
        "estimators.jit",
        "estimators.kernel_cache",
        "estimators.scanning",
        "estimators.notice",
        "estimators.status",
    ),
    "experiments": ("engine", "estimators"),
    "scripts": ("engine", "estimators", "experiments"),
    "analysis": ("engine", "estimators", "experiments"),
}
ENGINE_ORDER = ("", "steps", "measures", "plugins", "datafiles", "spec", "output", "run")
PRIVATE = {  # the one place for each private interface, whose library has an upper bound in pyproject.toml
    "numba.core.caching": "estimators.kernel_cache",
    "numba.core.codegen": "estimators.linking",
    "numba.core.lowering": "engine.steps.forms.compiled.internals",
    "numba.core.cgutils": "engine.steps.forms.compiled.internals",
    "ctypes": "engine.steps.draws.streams",
    "numba.core.runtime": "estimators.kernel_cache",
    "numba.np": "estimators.numerics.likelihoods",
    "joblib._dask": None,
    "joblib.externals": None,
}


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("api.").removesuffix(".__init__")


FILES = {name_of(path): path for top in TOPS for path in (ROOT / top).rglob("*.py")}
IMPORTS = {name: set(imported_names(ast.parse(path.read_bytes()), "")) for name, path in FILES.items()}
# Lazy imports count too. A package's own file holds nothing to import.
OURS = {
    name: {other for other in FILES if f"rhosim.{other}" in imports and FILES[other].stem != "__init__"}
    for name, imports in IMPORTS.items()
}


def folder_of(package):
    steps = package.split(".")[1:]
    return ROOT.joinpath(*steps) if steps and (ROOT / steps[0]).is_dir() else ROOT.joinpath("api", *steps)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_go_one_way(folder):
    allowed = tuple(f"{name}." for name in (folder, *MAY_IMPORT[folder]))
    found = [(name, other) for name in OURS if name.startswith(f"{folder}.") for other in OURS[name]]
    assert found and [(name, other) for name, other in found if not f"{other}.".startswith(allowed)] == []


def test_a_folder_of_the_engine_imports_only_those_before_it():
    def rank(name):
        parts = FILES[name].relative_to(ROOT / "engine").parts
        return ENGINE_ORDER.index(parts[0] if len(parts) > 1 else "")

    pairs = [(name, other) for name in OURS for other in OURS[name] if name[:7] == other[:7] == "engine."]
    assert pairs and [(name, other) for name, other in pairs if rank(other) > rank(name)] == []


def test_there_is_no_import_cycle():
    assert set(graphlib.TopologicalSorter(OURS).static_order()) == set(FILES)


def test_no_folder_has_much_more_than_a_dozen_modules():
    folders = [path.parent for path in FILES.values() if path.stem != "__init__"]
    assert {folder for folder in folders if folders.count(folder) > 14} == set()


@pytest.mark.parametrize("interface", PRIVATE)
def test_a_private_interface_is_used_in_one_place_at_most(interface):
    assert {name for name, imports in IMPORTS.items() if interface in imports} == {PRIVATE[interface]} - {None}


def test_every_source_file_is_packaged():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    folders = [folder_of(name) for name in settings["packages"]]
    packaged = {
        path for folder in folders for kind in ("*.py", *settings["package-data"]["*"]) for path in folder.glob(kind)
    }
    present = {path for top in settings["package-dir"].values() for path in (ROOT / top).rglob("*.*")}
    assert {path for path in present - packaged if "__pycache__" not in path.parts} == set()
