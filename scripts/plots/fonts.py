"""Installed fonts for the letters that Matplotlib's own lacks."""

import contextlib
import functools
import re

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

_USUAL = "DejaVu Sans"
_MATHEMATICS = re.compile(r"(?<!\\)\$(.*?)(?<!\\)\$")


def give_every_letter_a_font(figure: Figure) -> set[str]:
    """Returns the letters that no installed font has."""
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    usual = _letters(str(font_manager.findfont(_USUAL)))
    lacking = {ord(letter) for text in texts for letter in text.get_text() if letter.isprintable()} - usual
    families, without_font = _families_for(frozenset(lacking)) if lacking else ([], frozenset())
    for text in texts:
        if not lacking.isdisjoint(map(ord, text.get_text())):
            text.set_fontfamily([_USUAL, *families])
            # Text with mathematics in it is set in one font.
            text.set_text(_MATHEMATICS.sub(lambda found: re.sub("[_{}]", "", found[1]), text.get_text()))
    return set(map(chr, without_font))


@functools.cache
def _families_for(lacking: frozenset[int]) -> tuple[list[str], frozenset[int]]:
    """And the letters left over. The system is asked afresh, for Matplotlib's list may be older than a font."""
    families = []
    for path in sorted(
        font_manager.findSystemFonts(), key=lambda path: ("regular" not in path.lower(), len(path), path)
    ):
        with contextlib.suppress(RuntimeError, OSError, NotImplementedError):  # a bitmap font, say
            if found := lacking & _letters(path):
                font_manager.fontManager.addfont(path)
                families.append(FT2Font(path).family_name)
                lacking -= found
        if not lacking:
            break
    return families, lacking


@functools.lru_cache(maxsize=1)
def _letters(path: str) -> frozenset[int]:
    return frozenset(FT2Font(path).get_charmap())
