"""The errors that users see, without a traceback."""

import difflib
from collections.abc import Iterable

MOST_PROBLEMS_SHOWN = 40
_MOST_CHOICES_SHOWN = 30
NOT_IN_THE_LOCALE = "it has letters that this system's locale lacks; set PYTHONUTF8=1, or use a UTF-8 locale"


class InputError(ValueError):
    """A spec, file or argument is refused. Holds every mistake found, each with its place."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = tuple(dict.fromkeys(problems))

    def __str__(self) -> str:
        lines = list(self.problems)
        if len(lines) > MOST_PROBLEMS_SHOWN:
            lines[MOST_PROBLEMS_SHOWN:] = [f"... and {len(lines) - MOST_PROBLEMS_SHOWN:,} more"]
        return "\n".join(lines)


class CompileError(InputError):
    """Numba cannot compile a user's function."""


class RunError(RuntimeError):
    """A run could not go on. Its finished parts are kept."""


class UnfinishedError(RunError):
    """A results folder holds a run that has not finished."""


class Terminated(BaseException):
    """SIGTERM arrived. It unwinds as Ctrl-C does, so that finished parts are written first."""


def nearest(name: object, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else the choices."""
    choices = {choice.lower(): choice for choice in valid}
    close = difflib.get_close_matches(str(name).lower(), choices, n=1)
    if close:
        return f"did you mean '{choices[close[0]]}'?"
    shown = list(choices.values())
    if len(shown) > _MOST_CHOICES_SHOWN:
        shown[_MOST_CHOICES_SHOWN:] = ["..."]
    return f"choose from {', '.join(shown)}" if shown else "none is expected here"
