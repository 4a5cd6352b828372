"""The words that say whether a value is somebody's data, or belongs to a tool."""

import re
from functools import lru_cache
from pathlib import PurePosixPath

from hippostream.text.keywords import SMALL_WORDS

# Even the type or the status of one of these is a fact about a person.
_SENSITIVE = frozenset(
    """
    diagnosis condition disease medical blood hiv allergy disability pregnancy gender marital
    religion ethnicity immigration citizenship criminal salary
    """.split()
)
_PERSONAL = _SENSITIVE | frozenset(
    """
    user username customer client patient member employee owner person account email mail phone
    mobile address street city zip postcode birth dob ssn passport card iban
    surname firstname lastname login author recipient assignee reviewer
    """.split()
)
_IDENTIFYING = frozenset(
    "user username customer client patient member employee account email phone".split()
)
_FEW_VALUED = frozenset(
    """
    status state stage phase type kind mode tier level class format encoding method protocol sort
    direction unit units currency priority reason action operation version limit size timeout
    """.split()
)
_DOCUMENTS = frozenset(
    """
    .pdf .doc .docx .odt .rtf .xls .xlsx .csv .tsv .ppt .pptx .eml .msg .jpg .jpeg .png .heic .dcm
    .mp3 .mp4 .wav .zip
    """.split()
)
PLAIN_WORDS = SMALL_WORDS | frozenset(
    """
    access add all allowed already app argument attribute available bad bin build call cannot change
    check code column command commit config connect connection create data database db default
    denied dev directory doc docs doesn don empty error exceeded exception exist exists expected
    extension fail failed failure fatal field file files find first fix format found function gen
    import init install instead invalid isn key lib limit line lint load local main make match
    method migrate missing mode module name named need new none number object one only open option
    package parameter path permission port possible py python query read refused release removed
    request required requirements run schema script scripts server service set setup socket src
    state status string such syntax table test tests time too tool tools try txt type unable
    unexpected unknown update use valid value version via was web without write
    """.split()
)
"""Tools and their errors use these words, so they tell nothing of a user who has said one."""

_WORD = re.compile(r"[^\W_]+")
_WORD_OF_A_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_CODE = re.compile(r"\d{4}|\d[-./:]\d+[-./:]\d|(?:\d+[A-Za-z]+){2}|.@.+\.|://|.{120}|\A#\d")


def words_in(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


@lru_cache(4096)
def name_words(name: str) -> tuple[str, ...]:
    """Returns the words of an identifier, whether it is in snake case or in camel case."""
    return tuple(word.lower() for word in _WORD_OF_A_NAME.findall(name))


def is_code(value: str) -> bool:
    """Whether it has the form of an id, a date, a long number or an address."""
    return _CODE.search(value) is not None


@lru_cache(4096)
def is_personal(field: str) -> bool:
    """Whether a field, an argument or an option of this name holds a person's data."""
    words = name_words(field)
    is_a_persons_name = words[-2:] in (("first", "name"), ("last", "name"), ("full", "name"))
    return is_a_persons_name or not (_PERSONAL.isdisjoint(words) or is_few_valued(field))


def identifies_a_person(field: str) -> bool:
    words = name_words(field)
    words = words[:-1] if words[-1:] in (("id",), ("number",), ("address",)) else words
    return not _IDENTIFYING.isdisjoint(words[-1:])


def is_few_valued(field: str, value: str = "") -> bool:
    """Whether a field of this name takes one of a few values that its tool defines."""
    last = (words := name_words(field))[-1:]
    is_a_place = last == ("state",) and (value.istitle() or len(value) in (2, 3))
    return not _FEW_VALUED.isdisjoint(last) and not is_a_place and _SENSITIVE.isdisjoint(words)


def holds_data(name: str) -> bool:
    """Whether a file of this name is a document or a table, and no program's source."""
    is_data = PurePosixPath(name).suffix.lower() in _DOCUMENTS | {".txt", ".jsonl"}
    return is_data and not name.startswith(("requirements", "CMakeLists", "*"))


def is_in_a_repository(path: str) -> bool:
    """Whether it is relative, stays below its folder, and is no document of somebody's."""
    parsed = PurePosixPath(path.replace("\\", "/"))
    leaves = path.startswith(("/", "\\", "~")) or path[1:2] == ":" or ".." in parsed.parts
    return not leaves and parsed.suffix.lower() not in _DOCUMENTS
