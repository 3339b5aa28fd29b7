"""Telling the user of letters that are drawn as boxes. It loads no plotting library."""

import logging
from collections.abc import Collection

_MOST_SHOWN = 10


def tell_of_boxes(letters: Collection[str]) -> None:
    if letters:
        shown = ", ".join(f"{letter} (U+{ord(letter):04X})" for letter in sorted(letters)[:_MOST_SHOWN])
        more = f" and {len(letters) - _MOST_SHOWN:,} more" if len(letters) > _MOST_SHOWN else ""
        logging.getLogger("rhosim").warning(
            f"No installed font has {shown}{more}, so the figures show boxes there. "
            "Install a font for that script, such as one of Noto's, and draw them again."
        )
