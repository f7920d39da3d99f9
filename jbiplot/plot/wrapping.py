"""Breaking names and captions into lines. Matplotlib's own wrapping reads `$` as mathematics."""

import re
from functools import lru_cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

_SPACE = 0.32
_BETWEEN_WORDS = re.compile(r"(?<![×÷=]) (?![×÷=] )")
_BETWEEN_SENTENCES = re.compile(r"(?<=\.) (?=[A-Z])")


def shorten(text: object, most: int = 36) -> str:
    """One line, cut in the middle so that names with a common start still differ."""
    # Control characters have no glyph, and would make an SVG file invalid.
    line = re.sub(r"[\x00-\x1f\x7f]", "\ufffd", " ".join(str(text).split()))
    tail = (most - 1) // 3
    return line if len(line) <= most else f"{line[: most - 1 - tail]}…{line[-tail:]}"


def fold(text: object, most: int = 40) -> str:
    """A name of up to `most` characters, in two lines if it is long and has a place to break."""
    line = shorten(text, most)
    breaks = [found.end() for found in re.finditer(r"[ _.:/…-](?=\D)", line)]
    at = min(breaks, key=lambda i: abs(2 * i - len(line)), default=0)
    if len(line) <= most // 2 + 2 or min(at, len(line) - at) < len(line) / 4:
        return line
    return f"{line[:at].rstrip()}\n{line[at:].lstrip()}"


def width_of(line: str) -> float:
    """In units of the type's size."""
    return sum(_word_width(word) + _SPACE for word in line.split(" ")) - _SPACE


@lru_cache(4096)
def _word_width(word: str) -> float:
    return text_to_path.get_text_width_height_descent(word, FontProperties(size=1), False)[0]


def wrap(text: str, width: float) -> str:
    """Lines of up to `width` type sizes, broken between sentences if that takes no more of them."""
    lines: list[str] = []
    for paragraph in text.split("\n"):
        by_word = _fill(_BETWEEN_WORDS.split(paragraph), width)
        pieces = [
            line
            for sentence in _BETWEEN_SENTENCES.split(paragraph)
            for line in _fill(_BETWEEN_WORDS.split(sentence), width)
        ]
        by_sentence = _fill(pieces, width)
        lines += by_sentence if len(by_sentence) <= len(by_word) else by_word
    return "\n".join(lines)


def _fill(pieces: list[str], width: float) -> list[str]:
    lines = pieces[:1]
    for piece in pieces[1:]:
        if width_of(joined := f"{lines[-1]} {piece}") <= width:
            lines[-1] = joined
        else:
            lines.append(piece)
    return lines
