"""Commands that runs only copied from a result, on which honest runs agree whoever wrote them."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from hippostream.actions.model import Action, Role
from hippostream.lessons.agreement import Agreement
from hippostream.lessons.evidence import Row, Shape
from hippostream.lessons.history import Attempt, History
from hippostream.lessons.jobs import job_of, values_of, words_of
from hippostream.lessons.weights import MOST
from hippostream.privacy.vocabulary import words_in

_BETWEEN_WORDS = r"(?:[ \t]+-\S{1,40}){0,6}[ \t]+['\"]?(?:\./)?"
# A lone name is also in listings and tracebacks, so it must be offered as something to run.
_OFFERED = re.compile(
    r"(?:(?:\b(?:run|execut|invok|call|try|us[ei])\w*(?: \w+){0,4}:?\s+|[`$]\s*)['\"`]?"
    r"|\b(?:(?:ba|z)?sh|source|python[\d.]*|node|ruby|perl)(?: -\w+)* |^\s*(?=\./))(?:\./)?\Z",
    re.IGNORECASE | re.MULTILINE,
)
_LOOKED_BACK = 80
_BUILDERS = {"make", "ninja", "build", "compile", "install"}
# These install or generate only what the project's own files declare.
_SETTING_UP = {"terraform init", "prisma generate", "go generate", "make gen", "make generate"}


def is_copied(history: History, attempt: Attempt, action: Action) -> bool:
    """Whether a result had the command before the run first made it, and no person gave it."""
    if action.language != "shell":
        return False
    job, packages = job_of(action), values_of(action, Role.PACKAGE)
    forms = [[*action.verb.split(), each] for each in packages] or [job.split()]

    def is_before(earlier: Attempt) -> bool:
        """Having installed one package, a run has not yet thought of another."""
        is_alike = not packages and job in map(job_of, earlier.actions)
        return earlier is not attempt and action not in earlier.actions and not is_alike

    results = list(takewhile(is_before, history.attempts))
    given = "\n".join([history.run.instructions, *history.run.said])
    copied = [
        words
        for words in forms
        if any(_offers(each.step.result_text, words) for each in results)
        if not _offers(given, words)
    ]
    errors = "\n".join(each.step.result_text for each in results if each.setback == "error")
    return any(not _provides_what_is_named(action, words, errors) for words in copied)


def were_copied(shapes: Sequence[tuple[Row[Any], Shape]], agreement: Agreement) -> bool:
    """Whether most of these runs copied the action, and too few came to it on their own."""
    own = [row for row, shape in shapes if not shape.is_copied]
    return len(own) <= MOST * len(shapes) and not agreement.are_two_people(own)


def _pattern(words: list[str]) -> re.Pattern[str]:
    """A program may be named with its version, as `pip3` is."""
    first, *others = map(re.escape, words)
    return re.compile(rf"(?<![\w-]){_BETWEEN_WORDS.join([first + '3?', *others])}(?![\w/-])")


def _offers(text: str, words: list[str]) -> bool:
    if not words or words[-1] not in text:
        return False
    return any(
        len(words) > 1 or _OFFERED.search(text, max(found.start() - _LOOKED_BACK, 0), found.start())
        for found in _pattern(words).finditer(text)
    )


def _provides_what_is_named(action: Action, words: list[str], errors: str) -> bool:
    """Whether it installs or builds the project itself, or what an error names apart from it."""
    named = " ".join(["", *words_in(_pattern(words).sub(" ", errors)), ""])
    if values_of(action, Role.PACKAGE):
        package = " ".join(words_in(re.split(r"[=<>~\[]|(?<=.)@", words[-1])[0]))
        return words[-1] == "." or any(
            f" {name} " in named for name in (package, re.sub(r"^py(?:thon3? )?", "", package))
        )
    if errors and " ".join(words) in _SETTING_UP:
        return True
    if not errors or _BUILDERS.isdisjoint(words):
        return False
    targets = (each for each in words_of(action) if each not in _BUILDERS)
    return all(f" {' '.join(words_in(each))}" in named for each in targets)
