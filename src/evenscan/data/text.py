"""Normalization of the labels, site names, ids and paths that users type, and lists of them."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable

# A `str.translate` table that deletes NUL, the zero-width space and the byte order mark.
_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def normalize_text(text: str) -> str:
    """Collapse whitespace, delete invisible characters and compose accents (Unicode NFC)."""
    visible_text = unicodedata.normalize("NFC", text).translate(_INVISIBLE_CHARACTERS)
    return " ".join(visible_text.split())


def casefold_text(text: str) -> str:
    """Return a comparison key that is equal for all spellings of one label, site or path."""
    return normalize_text(text).casefold()


def normalize_category(text: str) -> str:
    """Like `casefold_text`, but also ignore character width and a trailing period, as in a site."""
    key = casefold_text(unicodedata.normalize("NFKC", normalize_text(text)))
    return key.removesuffix(".") or key


def normalize_id(text: str) -> str:
    """Return a comparison key that ignores a spreadsheet's number formatting: 007, 7 and 7.0."""
    key = casefold_text(text)
    digits = key.removesuffix(".0")
    if digits.isdecimal():
        return digits.lstrip("0") or "0"
    return key


def has_leading_zeros(text: str) -> bool:
    """Return whether `text` is an integer that a spreadsheet would shorten, such as 007."""
    return len(text) > 1 and text.startswith("0") and text.isdecimal()


def get_canonical_spellings(
    texts: Iterable[str], get_key: Callable[[str], str] = casefold_text
) -> dict[str, str]:
    """Map the comparison key of each text to its most frequent spelling.

    Among equally frequent spellings, one that is not all lowercase is preferred.
    """
    counts = Counter(map(normalize_text, texts))
    preferred_last = sorted(counts, key=lambda text: (counts[text], not text.islower(), text))
    return {get_key(text): text for text in preferred_last}


def unify_spellings(texts: Iterable[str]) -> list[str]:
    """Replace each text with its canonical spelling among `texts`."""
    texts = list(texts)
    spellings = get_canonical_spellings(texts, normalize_category)
    return [spellings[normalize_category(text)] for text in texts]


def truncate_list(items: list[str], max_count: int) -> list[str]:
    """Return the first `max_count` items, followed by a count of the omitted ones if any."""
    if len(items) <= max_count:
        return items
    return [*items[:max_count], f"and {len(items) - max_count:,} more"]
