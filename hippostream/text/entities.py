"""Finds the entities of a passage without an LLM: its subject, its names and their parts.

An entity is a name or a word by which the passages that share it are linked.
"""

import re
from collections.abc import Iterator
from enum import IntEnum

import regex

from hippostream.text.words import Word, key_of, located_words

LONGEST_NAME = 14  # words
_LONGEST_PART = 4
_LONGEST_LINK = 2  # small words in a row inside a name

_LINKS = frozenset(
    "of the and in on for a to with at de la le du des del della di da dos do van von der den und "
    "zu am im bin ibn al el y e et".split()
)
# Capitalised at the start of a sentence, and no names.
FUNCTION_WORDS = _LINKS | frozenset(
    """
    an he she it they we you i his her its their our this that these those there is was are were be
    been has have had did does as by from after before during since when while where what which who
    whom whose why how however although but or if not also both some many most other all then than
    die das dem ein eine einer einem einen er sie es ist war wurde wer wo wie welche welcher welchem
    il elle les un une est los las
    """.split()
)
_WITHIN_NAME = re.compile(r"[ \t\u00a0]*(?:[-–'’&·・/][ \t]*)?")
_SHORT_FORMS = frozenset("mr mrs ms dr st mt jr sr".split())
_NICKNAME = re.compile(r"""\s*["“”`']+\s*""")
_END_OF_OPENING = re.compile(r"[(（\[;:\n]|\s(?:is|was|are|were|ist|war|sind|est|es)\s|[是は]")
_QUALIFIER = re.compile(r"\s*[(（][^()（）]*[)）]\s*$")

_CALENDAR = re.compile(
    "(?:mon|tues|wednes|thurs|fri|satur|sun)days?|january|february|march|april|may|june|july|august"
    "|september|october|november|december"
)
_IN_TITLE_CASE = regex.compile(
    r"""
      ^\#.*                                    # a heading
    | ^.*(?=\n[-=|:\ ]{3,}$)                   # an underlined one, or a table's header
    | ^\W*(?:\p{Lu}\w*+\ ){0,3}\w+\W{0,2}(?=:) # a label
    | ^\**(?:\p{Lu}\w*+[\ ,*]*+)+$             # a line of its own
    """,
    regex.MULTILINE | regex.VERBOSE,
)
_WITHIN_A_SENTENCE = regex.compile(
    r"""(?<=\p{L}[-'’]|(?:[\w,;)&]|\b\p{Lu}\w?\.) [\[("“'‘*_]{0,2})\p{Lu}\w*"""
)
_AFTER_A_NOUN = regex.compile(r"(?<=\w \p{Lu}\w* )\p{Lu}\w*")
_GERMAN = re.compile(r"\b(?:der|die|das|und|eine?|ist|im)\b", re.IGNORECASE)
_ENGLISH = re.compile(r"\b(?:the|of|and|is|to)\b", re.IGNORECASE)


class EntityRole(IntEnum):
    """What an entity is to a passage. Stored, and a hub keeps the lowest first."""

    SUBJECT = 0  # the title, or else the name with which the text opens
    ALIAS = 1  # another form of the subject, as without its middle names
    NAME = 2  # capitalised words in a row
    PART = 3  # a few words of a name
    WORD = 4


def entities_in(text: str, title: str | None = None) -> dict[str, EntityRole]:
    """Each entity's key, with its strongest role."""
    found = [*_mentions(text), *_mentions(title or ""), *_subjects(text, title)]
    found.sort(key=lambda entity: -entity[1])
    return {key: role for key, role in found if key and key not in FUNCTION_WORDS}


def subject_of(text: str, title: str | None) -> str | None:
    """What a passage is about: its title, or else the name that it opens with."""
    if title:
        return _QUALIFIER.sub("", title) or title
    opening = text[:200]
    name = next(_runs(opening, located_words(opening), nicknames=True), None)
    return opening[name[0].start : name[-1].end] if name else None


def names_in(text: str) -> list[str]:
    """The keys of a text's whole names."""
    return list(dict.fromkeys(key for key, role in _mentions(text) if role == EntityRole.NAME))


def proper_words_in(text: str) -> set[str]:
    """The keys of the words that are capitalised because they belong to a name."""
    has_capitalised_nouns = len(_GERMAN.findall(text)) > len(_ENGLISH.findall(text))
    pattern = _AFTER_A_NOUN if has_capitalised_nouns else _WITHIN_A_SENTENCE
    prose = _IN_TITLE_CASE.sub("", "\n".join(text.splitlines()))
    keys = key_of(" ".join(pattern.findall(prose))).split()
    return {key for key in keys if not _CALENDAR.fullmatch(key)} - FUNCTION_WORDS


def _subjects(text: str, title: str | None) -> Iterator[tuple[str, EntityRole]]:
    end = _END_OF_OPENING.search(text, 0, 200)
    opening = text[: end.start()] if end else ""
    opening_role = EntityRole.ALIAS if title else EntityRole.SUBJECT
    names = (
        [(title, EntityRole.SUBJECT), (_QUALIFIER.sub("", title), EntityRole.SUBJECT)]
        if title
        else []
    )
    if opening and located_words(opening)[:1] and not opening[0].islower():
        names.append((opening, opening_role))
    if first := subject_of(text, None):
        names.append((first, opening_role if first in opening else EntityRole.ALIAS))
    for name, role in names:
        words = located_words(name)
        if len(words) <= LONGEST_NAME:
            yield key_of(words), role
        if words and words[0].key == "the":
            yield key_of(words[1:LONGEST_NAME]), role
        before_comma = located_words(name.partition(",")[0])[:LONGEST_NAME]
        yield key_of(before_comma), EntityRole.ALIAS
        if 3 <= len(before_comma) <= 5 and all(word.text[0].isupper() for word in before_comma):
            for given in before_comma[:-1]:  # a person, with the other given names left out
                yield key_of([given, before_comma[-1]]), EntityRole.ALIAS


def _mentions(text: str) -> Iterator[tuple[str, EntityRole]]:
    words = located_words(text)
    yield from ((word.key, EntityRole.WORD) for word in words if not word.unspaced)
    for run in _runs(text, words):
        if len(run) <= LONGEST_NAME:
            yield key_of(run), EntityRole.NAME
        for start in range(len(run)):
            for end in range(start + 1, min(start + _LONGEST_PART, len(run)) + 1):
                part = run[start:end]
                if part[0].key in _LINKS - {"the"} or part[-1].key in _LINKS:
                    continue
                if len(part) == 1 and part[0].unspaced:
                    continue
                opens = start == 0 or run[start - 1].key in FUNCTION_WORDS
                closes = end == len(run) or run[end].key in _LINKS
                yield key_of(part), EntityRole.NAME if opens and closes else EntityRole.PART


def _runs(text: str, words: list[Word], *, nicknames: bool = False) -> Iterator[list[Word]]:
    """Capitalised words that follow each other, with the small words and numbers among them."""
    run: list[Word] = []
    for word in words:
        if run and not _continues(run, word, text[run[-1].end : word.start], nicknames):
            yield from _trimmed(run)
            run = []
        if run or _is_capitalised(word):
            run.append(word)
    yield from _trimmed(run)


def _continues(run: list[Word], word: Word, gap: str, nicknames: bool) -> bool:
    last = run[-1]
    if last.unspaced != word.unspaced:
        return False
    is_initial = gap.rstrip(" ") == "." and (len(last.text) == 1 or last.key in _SHORT_FORMS)
    if not (is_initial or _WITHIN_NAME.fullmatch(gap) or (nicknames and _NICKNAME.fullmatch(gap))):
        return False
    if _is_capitalised(word):
        return not (is_initial and word.key in FUNCTION_WORDS and len(word.key) > 1)
    if word.text[0].isdigit():
        return _is_capitalised(last)
    return word.key in _LINKS and any(map(_is_capitalised, run[-_LONGEST_LINK:]))


def _trimmed(run: list[Word]) -> Iterator[list[Word]]:
    while run and run[-1].text.islower() and run[-1].key in _LINKS:
        run = run[:-1]
    if any(word.key not in FUNCTION_WORDS for word in run):
        yield run


def _is_capitalised(word: Word) -> bool:
    """In a script without capitals any word may be a name, and only its rarity will tell."""
    return not word.text.islower() and not word.text.isdigit()
