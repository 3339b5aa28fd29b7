"""Numba's pages about what it cannot compile, cut down to the cause and the user's line."""

import linecache
import re
from pathlib import Path

from rhosim.engine.steps.definitions import Step
from rhosim.engine.steps.forms.compiled.returns import FunctionText
from rhosim.estimators.scanning.ours import PACKAGE_ROOT

_PLACE = re.compile(r'File "([^"]+)", line (\d+)')
_COLOUR = re.compile(r"\x1b\[\d*m")
_UNDEFINED = re.compile(r"name '(\w+)' is not defined")
_BOILERPLATE = ("Failed in nopython", "During:", "Pass ", "There are ", "- ", "Overload ", "With argument", "Rejected")
_LONGEST_CAUSE = 240
_ADVICE = "Write it with what the page on plugins lists under Speed, or take away jit=True."


def explained(error: Exception, step: Step, written: FunctionText | None) -> str:
    text = _COLOUR.sub("", str(error))
    file, line = _users_line(text, written)
    lines = [line.strip().removeprefix(">>> ") for line in text.partition('\nFile "')[0].splitlines()]
    cause = " ".join([line for line in lines if line and not line.startswith(_BOILERPLATE)][:2]) or type(error).__name__
    cause = re.sub(r"Function\(<\w+ (?:function )?'?([\w.]+)[^)]*\)", r"\1", cause)
    heading = f"Numba cannot compile '{step.name}': {cause[:_LONGEST_CAUSE]}"
    if not line:
        return f"{heading}\n{_ADVICE}"
    return f"{file}:{line}: {heading}\n    {linecache.getline(file, line).strip()}\n{_ADVICE}"


def _users_line(text: str, written: FunctionText | None) -> tuple[str, int]:
    """The innermost that the error names. For an unknown name it gives none, so that is looked for."""
    own_file, own_text, first_line = written or ("", "", 0)
    if undefined := _UNDEFINED.search(text):
        for number, line in enumerate(own_text.splitlines(), first_line):
            if re.search(rf"\b{undefined[1]}\b", line):
                return own_file, number
    for name, number_text in _PLACE.findall(text):
        path = Path(name).resolve()
        if name.startswith("<"):  # a notebook's function, as a worker knows it
            return own_file, int(number_text)
        if "site-packages" not in path.parts and not path.is_relative_to(PACKAGE_ROOT / "engine"):
            return str(path), int(number_text)
    return own_file, first_line
