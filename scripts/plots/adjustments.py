"""What a spec says of one figure's looks. It holds for all that is drawn meanwhile."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from rhosim.scripts.plots.catalogue import Plot

_NONE = Plot("")
asked: ContextVar[Plot] = ContextVar("asked", default=_NONE)


@contextlib.contextmanager
def adjusted_to(entry: str | Plot) -> Iterator[None]:
    token = asked.set(entry if isinstance(entry, Plot) else _NONE)
    try:
        yield
    finally:
        asked.reset(token)
