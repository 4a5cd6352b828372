"""Tells whether two runs may be one person's, since only different people can agree."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from hippostream.schemas.fields import digest
from hippostream.text.words import normalise

_HASH_LENGTH = 10
_MOST_IDS = 8


class Person(NamedTuple):
    """What a run shows of whose it is, as hashes."""

    data_subject: str
    signs: frozenset[str]
    """They stand for the run's task, and for the ids of the people that it names."""

    @classmethod
    def of(cls, data_subject: str | None, task: str, ids: Iterable[str]) -> Self:
        signs = [normalise(task), *sorted({id_.casefold() for id_ in ids})[:_MOST_IDS]]
        return cls(_hashed(data_subject) if data_subject else "", frozenset(map(_hashed, signs)))

    def may_be(self, other: "Person") -> bool:
        if self.data_subject and other.data_subject:
            return self.data_subject == other.data_subject
        return not self.signs.isdisjoint(other.signs)

    def is_surely(self, other: "Person") -> bool:
        """A run that names nobody must not get what a named person's runs alone have taught."""
        return self.data_subject == other.data_subject and self.may_be(other)


def are_at_least(count: int, people: Iterable[Person]) -> bool:
    """Whether there are `count` of these people of whom no two may be the same."""
    distinct: list[Person] = []
    for person in people:
        if not any(map(person.may_be, distinct)):
            distinct.append(person)
        if len(distinct) >= count:
            return True
    return False


def _hashed(text: str) -> str:
    return digest(text)[:_HASH_LENGTH]
