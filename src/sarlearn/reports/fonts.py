"""Finding fonts for class names in scripts that Matplotlib's own lacks, such as Chinese or Devanagari."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

_NOT_FOR_TEXT = ("Last Resort", "LastResort", ".LastResort", "Noto Color Emoji")


def cover_text(figure: Figure) -> bool:
    """Let each text fall back on the installed fonts that it needs. Returns whether every letter has one."""
    covered = True
    for text in figure.findobj(Text):
        if text.get_text().isascii():
            continue
        own = _letters(font_manager.findfont(text.get_fontproperties()))
        families = [_family_with(letter) for letter in text.get_text() if letter.isprintable() and letter not in own]
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *filter(None, families)])))
        covered &= all(families)
    return covered


@cache
def _family_with(letter: str) -> str | None:
    return next((font.name for font in _installed() if letter in _letters(font.fname)), None)


@cache
def _installed() -> list[font_manager.FontEntry]:
    """Upright sans-serif fonts come first."""
    manager = font_manager.fontManager
    # Matplotlib lists the fonts once, and so misses one that was installed for this very purpose.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError):
            manager.addfont(path)
    fonts = [font for font in manager.ttflist if not font.name.startswith(_NOT_FOR_TEXT)]
    return sorted(
        fonts, key=lambda font: (font.style != "normal", font.weight != 400, "Sans" not in font.name, font.name)
    )


@cache
def _letters(path: str) -> frozenset[str]:
    try:
        return frozenset(map(chr, FT2Font(path).get_charmap()))
    except OSError, RuntimeError:  # It was removed, or is damaged.
        return frozenset()
