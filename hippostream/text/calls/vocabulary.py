"""What the name of an argument says of its value, and which words could be somebody's name."""

import re
from enum import Enum, auto
from functools import cache, lru_cache
from typing import Any

from hippostream.text.entities import FUNCTION_WORDS

WORD = re.compile(r"[^\W\d_]+")

_LONGEST_WORD = 30


class Holds(Enum):
    STRUCTURE = auto()
    """A name that the tool itself defines, such as a table's."""
    PERSON = auto()
    PROSE = auto()
    COMMAND = auto()
    QUERY = auto()
    """Code that quotes its values, or else the text of a search."""
    CHOICE = auto()
    """One of a few."""
    SIZE = auto()
    UNKNOWN = auto()


_STRUCTURE = "table tables column columns field fields schema flag flags tool package branch"
_PERSON = """
    name names user users username login handle nickname account customer customers client
    patient patients member employee person people owner author assignee recipient sender guest
    passenger holder contact who email mail phone mobile address street city town zip postcode
    dob birth birthday birthdate ssn passport iban card pin cvv password secret token id ids
    home surname firstname lastname family given
    org orgs organization company tenant
"""
_PROSE = """
    thought thoughts summary message body text content note notes comment description subject
    title prompt question answer reply label
"""
_QUERY = """
    query sql statement stmt code expression filter where pattern regex selector formula input
    cypher graphql jql promql xpath
"""
_CHOICE = """
    enum type kind status state mode format unit units level priority severity sort direction
    method operation op category class cabin tier plan role scope reason encoding currency
    language locale version region environment env stage engine driver protocol database db
    index collection resource metric interval granularity strategy option options visibility
    timezone tz accept
"""
_SIZE = "limit size count page pages offset max min top timeout ttl retries depth port width height"
# The first row that has a word of the name decides, so `table_name` is no person's.
_BY_NAME = [
    (held, frozenset(names.split()))
    for held, names in (
        (Holds.STRUCTURE, _STRUCTURE),
        (Holds.CHOICE, "type kind status"),
        (Holds.PERSON, _PERSON),
        (Holds.PROSE, _PROSE),
        (Holds.COMMAND, "command commands cmd args argv script action"),
        (Holds.QUERY, _QUERY),
        (Holds.CHOICE, _CHOICE),
        (Holds.SIZE, _SIZE),
    )
]

# Tools use these, and the dictionary either lacks them or has them as names too.
_OF_TOOLS = FUNCTION_WORDS | frozenset(
    """
    api arg args ascii auth aws bash bin bool branch case cli cmd config cron csv date day days
    dev dir dns docs eacces eaddrinuse econnrefused econnreset eexist eisdir enoent enospc
    enotdir enum env eof eperm errno etimedout field fields git github grep gzip hi host html
    http https id idempotency ids init int iso job json key keys lib line link list localhost
    long low may md mysql name new no npm null oauth ok page params pdf port postgres price prod
    py python read regex repo rfc see sh sql sqlite src ssh ssl stderr stdin stdout str subquery
    sudo tls tmp toml traceback tsv txt unprocessable uri url usr utc utf uuid var will xml yaml
    yml yyyy
    """.split()
)


@lru_cache(4096)
def holds(name: str) -> Holds:
    words = name_words(name)
    return next((each for each, names in _BY_NAME if not names.isdisjoint(words)), Holds.UNKNOWN)


def name_words(name: str) -> list[str]:
    """Of snake_case, kebab-case or camelCase."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", name)]


@lru_cache(2**15)
def is_english(word: str) -> bool:
    """As a word in lower case, so not if it is only a name. An abbreviation passes."""
    word = word.lower()
    if not word.isascii() or len(word) > _LONGEST_WORD:
        return False
    return len(word) <= 2 or word in _OF_TOOLS or bool(dictionary().lookup(word))


def may_be_a_name(word: str) -> bool:
    """As Okafor may, and Smith, and not Unknown."""
    if word.lower() in _OF_TOOLS or len(word) < 2:
        return False
    return not is_english(word) or bool(dictionary().dic.homonyms(word.title()))


@cache
def dictionary() -> Any:
    from spylls.hunspell import Dictionary

    return Dictionary.from_files("en_US")
