"""Finding a table's header among the first rows of a file, which may be titles."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from rhosim.engine.datafiles.cells import folded

MOST_TITLE_ROWS = 100


class Header(NamedTuple):
    """Of two that a file could have, the greater is the better."""

    names_all: bool
    fits_next_row: bool
    merit: float  # where it does not name them all
    position: int


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str], skipped: Collection[int]) -> Header:
    """The first row that names all the wanted columns; or, to say what is there instead, the first wide one."""
    filled = [place for place, row in enumerate(rows) if any(map(str.strip, row)) and place + 1 not in skipped]
    widths = {place: sum(map(bool, map(str.strip, rows[place]))) for place in filled}
    names, headers = set(map(folded, wanted)), []
    for place, following in zip(filled, [*filled[1:], *filled[-1:]], strict=True):
        if names and names <= set(map(folded, rows[place])):
            headers.append(Header(True, len(rows[following]) - len(rows[place]) in (0, 1), 0, place))
            if headers[-1].fits_next_row:
                return headers[-1]
    if headers:
        return headers[0]
    widest = max(widths.values(), default=0)
    return Header(False, False, widest, next((place for place in filled if 2 * widths[place] > widest), 0))
