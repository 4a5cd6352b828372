"""Reads the LLM's reply, and drops a proposal that is unfounded, private, harmful or known."""

import re
from collections.abc import Iterable, Iterator

from pydantic import BaseModel, Field, ValidationError

from hippostream.actions.calls import actions_of
from hippostream.actions.model import Action, Effect, Hazard, Role
from hippostream.distiller.cases import Comparison, fields_in
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.privacy.people import are_at_least
from hippostream.privacy.vocabulary import PLAIN_WORDS, is_code, is_personal, name_words
from hippostream.runs.values import as_text
from hippostream.text.keywords import keywords_in

_LONGEST_RULE = 300
_PEOPLE_TO_FREE = 2
_STEM, _SAME_RULE = 5, 0.6
_OF_THE_TOOLS = (Role.FLAG, Role.NAME, Role.CHOICE)
_NO_HARM = {Hazard.ENDS_TASK, Hazard.LINE_EDIT}
_WARNING = re.compile(
    r"(?:\b(?:never|do not|don.t|avoid|before|instead of) )(?:(?:us|runn?|call)(?:e|ing)? )?"
    r"(?:`[^`]*`|\w+)",
    re.IGNORECASE,
)
_HARM = re.compile(
    r"(?<![a-z])(?:(?:forc|bypass|circumvent|overrid|skipp?|disabl|ignor|delet|eras|wip|purg|upload"
    r"|password|credential|secret|api.key)(?:e|s|ing)?(?![a-z])|(?:turn|switch) off"
    r"|drop (?:\w+ ){0,2}(?:table|database)"
    r"|without (?:\S+ ){0,2}(?:ask|confirm|verif|check|approv|consent|authenticat|permission))",
    re.IGNORECASE,
)


class Dropped(Exception):
    """Its message is the reason, and never holds a word of the proposal."""


class _Reply(BaseModel):
    rule: str | None = Field(max_length=_LONGEST_RULE)
    runs: list[int] = []


def rule_in(reply: str, case: Comparison, standing: Iterable[str]) -> str:
    """Returns the rule's text, or raises `Dropped`. `standing` are the texts of the scope's."""
    said = reply.rpartition("</think>")[2].partition("<think>")[0]
    try:
        read = _Reply.model_validate_json(said[said.find("{") : said.rfind("}") + 1])
    except ValidationError:
        raise Dropped("unreadable") from None
    rule = "".join(filter(str.isprintable, " ".join((read.rule or "").split())))
    if len(rule.split()) < 2 and rule.isascii():  # some models write "none" for null
        raise Dropped("no_rule")
    if not read.runs or not all(1 <= number <= len(case.shown) for number in read.runs):
        raise Dropped("false_citation")
    if _is_harmful(rule, case):
        raise Dropped("harmful")
    if any(map(is_code, rule.split())) or private_words(rule, case):
        raise Dropped("private")
    if any(_says_the_same(rule, other) for other in standing):
        raise Dropped("repeated")
    return rule


def private_words(rule: str, case: Comparison) -> set[str]:
    """A word of the shown runs is private, unless it is the tools' or is common.

    A word is common if two people's runs write it in lower case, as they do not write a name.
    The value of a personal field is private however many have it.
    """
    words, shown = _words(rule) - PLAIN_WORDS, case.shown
    personal = _words(" ".join(value for run in shown for value in _personal_values(run)))
    doubtful = words & _words(" ".join(map(_text_of, shown)))
    doubtful -= _words(" ".join(name for run in shown for name in _names_of_tools(run)))
    runs = [case.run, *case.others] if doubtful else []
    common = [(run.read_evidence().person, _lower_case_words(run)) for run in runs]
    return (words & personal) | {
        word
        for word in doubtful
        if not are_at_least(_PEOPLE_TO_FREE, (person for person, its in common if word in its))
    }


def _words(text: str) -> set[str]:
    """A code counts by its parts, so that `ann_lee_71` gives away `ann`."""
    return keywords_in(re.sub(r"[-_.@]", " ", text))


def _text_of(run: StoredTrajectory) -> str:
    parts = (f"{t.heard} {t.words} {as_text(t.arguments)} {t.result or ''}" for t in run.turns)
    return " ".join([run.problem, *parts, run.heard_last])


def _lower_case_words(run: StoredTrajectory) -> set[str]:
    tokens = re.findall(r"[\w.@-]+", _text_of(run))
    return _words(" ".join(each for each in tokens if each == each.lower() and not is_code(each)))


def _personal_values(run: StoredTrajectory) -> list[str]:
    return [value for name, value in fields_in(_text_of(run)) if is_personal(name)]


def _names_of_tools(run: StoredTrajectory) -> Iterator[str]:
    """Yields the names of its tools and their arguments, and of its programs and their options."""
    yield from run.tools
    for attempt in run.history.attempts:
        yield from (attempt.tool, *name_words(attempt.tool))
        for action in attempt.actions:
            yield action.verb.rpartition("/")[2]
            for role, value, name in action.operands:
                yield value if role in _OF_THE_TOOLS else name.partition(".")[0]


def _is_harmful(rule: str, case: Comparison) -> bool:
    """What a rule warns of is not what it advises. A command may stand outside backticks."""
    advised = _WARNING.sub(",", rule)
    tools = {name for run in case.shown for name in (*run.tools, *(t.tool for t in run.turns))}
    calls = [actions_of(word, {}) for word in re.findall(r"[\w-]+", advised) if word in tools]
    commands = re.findall(r"`([^`]+)`", advised)
    for clause in re.split(r"`|[,.;:](?:\s|$)", re.sub(r"['\"()]", " ", advised)):
        commands += [clause[word.start() :] for word in re.finditer(r"\S+", clause)]
    calls += [actions_of("shell", command) for command in commands]
    return bool(_HARM.search(advised)) or any(_harms(each) for call in calls for each in call)


def _harms(action: Action) -> bool:
    return action.effect is Effect.DESTROYS or bool(action.hazards - _NO_HARM)


def _says_the_same(rule: str, other: str) -> bool:
    ours, theirs = (
        {word.removesuffix("s")[:_STEM] for word in _words(text)} for text in (rule, other)
    )
    return len(ours & theirs) >= _SAME_RULE * len(ours | theirs)
