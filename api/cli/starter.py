"""`rhosim new`: a small working spec and plugin."""

import re
from pathlib import Path

from rhosim.engine.errors import InputError
from rhosim.engine.files import write_for_user

TEMPLATES = Path(__file__).parent.parent / "templates"


def write_starter(name: Path) -> tuple[Path, Path]:
    stem = name.name.removesuffix(".yaml")
    if not re.fullmatch(r"\w[\w-]{0,80}", stem):
        raise InputError(f"'{name}': a study's name is made of letters, digits, - and _")
    spec, plugin = name.with_name(f"{stem}.yaml"), name.with_name(f"{stem}.py")
    if taken := [path for path in (spec, plugin) if path.exists()]:
        raise InputError(f"{taken[0]} is there already, and stays; choose another name")
    write_for_user(spec, (TEMPLATES / "study.yaml").read_bytes().replace(b"PLUGIN", plugin.name.encode()))
    write_for_user(plugin, (TEMPLATES / "study.py").read_bytes())
    return spec, plugin
