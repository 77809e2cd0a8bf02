"""Turns text into the words that search compares, so that both databases see the same ones."""

import re
import unicodedata
from collections.abc import Iterator

MAX_QUESTION = 2000
MAX_TERMS = 24
_LONGEST_TERM = 60

_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about am an and any are as at be been being but by can could d did do does doing for from had has have he
        her here him his how i if in into is it its just ll m me my of on or our please re s she should so some t tell
        than that the their them then there these they this those to us ve was we were what when where which who whom
        why will with would you your""",
    )
)
_HAN = r"\u3005\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_CJK = rf"{_HAN}\u3040-\u30ff\uac00-\ud7af"
_WORD = re.compile(rf"([{_CJK}]+)|([^ {_CJK}]+)")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_NOT_ALPHANUMERIC = re.compile(r"[^\w ]|_")
_LATIN_ACCENTS = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")
# Letters that Unicode does not take apart, and invisible marks that do not end a word.
_RESPELLED = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "\xad": "", "\u200d": "", "\ufe0f": ""}
)


def index_terms(text: str) -> str:
    return " ".join(_words(text, single_characters=True))


def question_terms(question: str) -> list[str]:
    """Only letters, digits and marks, so a term never holds either database's query syntax."""
    words = list(dict.fromkeys(_words(question[:MAX_QUESTION], single_characters=False)))
    return ([word for word in words if word not in _STOP_WORDS] or words)[:MAX_TERMS]


def _words(text: str, *, single_characters: bool) -> Iterator[str]:
    """Chinese, Japanese and Korean become overlapping pairs. The index also holds each character, for short words."""
    if text.isascii():
        yield from (word[:_LONGEST_TERM] for word in _ASCII_WORD.findall(text.lower()))
        return
    for run, word in _WORD.findall(_folded(text)):
        if word:
            yield word[:_LONGEST_TERM]
        yield from (run[start : start + 2] for start in range(len(run) - 1))
        if single_characters or len(run) == 1:
            yield from run


def _folded(text: str) -> str:
    apart = unicodedata.normalize("NFKD", text).casefold().translate(_RESPELLED)
    together = unicodedata.normalize("NFC", _LATIN_ACCENTS.sub("", apart))
    # The vowel signs of Hindi, Arabic and others are marks, which \w leaves out.
    return _NOT_ALPHANUMERIC.sub(lambda found: found[0] if unicodedata.category(found[0])[0] == "M" else " ", together)
