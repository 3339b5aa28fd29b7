"""What is asked of a process that draws, and what it gives back."""

from dataclasses import dataclass, field
from pathlib import Path

from rhosim.scripts.plots.catalogue import Plot

READY = b"ready to draw\n"  # what a painter says once it has loaded its libraries


@dataclass(frozen=True)
class Order:
    """One entry of `figures`, to be drawn from the results in `folder`."""

    folder: Path
    name: str
    entry: str | Plot


@dataclass
class Rendered:
    name: str
    caption: str
    files: dict[str, bytes] = field(default_factory=dict)
    skipped: str = ""
    letters_without_font: set[str] = field(default_factory=set)
