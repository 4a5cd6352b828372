"""A run's calls as attempts: what each did, in which state, and with which error."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from posixpath import basename, normpath
from typing import Any

from hippostream.actions.calls import actions_of, tool_family
from hippostream.actions.errors import error_of
from hippostream.actions.model import Action, CallError, Effect, Operand, Role
from hippostream.actions.shell.programs import SQL_CLIENTS
from hippostream.lessons.evidence import SLOT, Family, Setback, Shape, Trait, job_topic, topic
from hippostream.lessons.jobs import (
    argument_traits,
    is_vague,
    job_of,
    risk_of,
    script_of,
    step_traits,
    targets_of,
    values_of,
    writes_content,
)
from hippostream.privacy.masking import Masked, masked
from hippostream.privacy.origins import Origins, leaves
from hippostream.privacy.people import Person
from hippostream.privacy.vocabulary import (
    PLAIN_WORDS,
    holds_data,
    identifies_a_person,
    is_code,
    is_personal,
)
from hippostream.runs.model import Run, Step
from hippostream.runs.values import parsed

_STATE = re.compile(r"[A-Za-z][A-Za-z_ -]{0,23}")
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}\.[\w.]{2,30}\b")
_FETCH_RECORDS = SQL_CLIENTS | {"curl", "http", "mongosh", "redis-cli", "pdftotext"}
_MOST_STATES = 12
_MOST_PIECES = 120


@dataclass(eq=False)
class Attempt:
    """A call. Unless it has a setback, it worked or is still to be run."""

    position: int
    step: Step
    tool: str
    actions: list[Action]
    """Without those that are mere padding, unless it has no others."""
    folder: str = ""
    """The one that it changed to, below the run's own."""
    setback: Setback | None = None
    corrected: Action | None = None
    objection: str = ""
    """What the user said in correcting it."""
    states: frozenset[Trait] = frozenset()
    earlier: tuple[Trait, ...] = ()
    """What the run had done before."""

    @cached_property
    def error(self) -> CallError:
        if self.setback in ("correction", "repetition"):
            return CallError(f"{self.setback} of {job_of(self.culprit)}")
        return error_of(self.step.result_text)

    @cached_property
    def culprit(self) -> Action:
        """The action that the setback is about. A result does not say which one failed."""
        if self.corrected:
            return self.corrected
        slots = self.error.slots if self.setback in ("error", "refusal") else ()
        for is_likely in (
            lambda action: action.verb in slots,
            lambda action: action.effect in (Effect.RUNS, Effect.OPAQUE),
            lambda action: action.effect is not Effect.READS,
        ):
            if likely := list(filter(is_likely, self.actions)):
                return likely[-1]
        return self.actions[0]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """What its error is about, without the ids and numbers that differ every time."""
        names = tuple(s for s in self.error.slots if not is_code(s) and re.search(r"[^\W\d]", s))
        tables = [o.value.casefold() for o in self.culprit.operands if o.name == "table"]
        if self.culprit.language != "sql" or any(
            table in str(names).casefold() for table in tables
        ):
            return names
        return (*names[:1], *tables[:1])  # a column is wrong for one table, and right for another

    @property
    def blamed(self) -> set[str]:
        """The words of its error that could name a table or a column, quoted or not."""
        unquoted = set(self.error.kind.casefold().split()) - PLAIN_WORDS
        return unquoted | {slot.rpartition(".")[2].casefold() for slot in self.error.slots}

    @property
    def worked(self) -> bool:
        return self.step.outcome == "worked" and self.setback != "correction"

    @property
    def done(self) -> Sequence[Action]:
        """The actions that went through."""
        if self.setback and not self.worked:
            return self.actions[: self.actions.index(self.culprit)]
        return self.actions if self.worked else ()

    def has_the_setback_of(self, other: "Attempt") -> bool:
        return bool(self.setback) and (self.error.kind, self.names) == (
            other.error.kind,
            other.names,
        )


@dataclass(eq=False)
class History:
    run: Run
    scope: str = ""
    data_subject: str | None = None
    attempts: list[Attempt] = field(init=False)
    own_files: set[str] = field(init=False, default_factory=set)
    """Those that the run wrote itself. What it does with them teaches nothing."""

    def __post_init__(self) -> None:
        self._root = ""
        self.attempts = list(self._read_attempts())

    @cached_property
    def origins(self) -> Origins:
        origins, run = Origins(self.run.instructions), self.run
        operands = (o for each in self.attempts for a in each.actions for o in a.operands)
        written = {basename(each.value) for each in operands if each.name in (">", ">>")}
        origins.hear(run.request, 0)
        for position, heard in enumerate([*(step.heard for step in run.steps), run.heard]):
            for text in heard:
                origins.hear(text, position)
        for attempt in self.attempts:
            origins.name(attempt.tool)
            for action in attempt.actions:
                for role, value, name in action.operands if action.language != "editor" else ():
                    origins.name(_argument(name))
                    is_a_literal = role is Role.TEXT and action.language == "sql"
                    if is_a_literal or role is Role.VALUE or (name and is_personal(name)):
                        origins.take(name.rpartition(".")[2], value)
                for flag, word in pairwise(action.operands):  # as in `--assignee okoro`
                    if (flag.role, word.role) == (Role.FLAG, Role.WORD) and is_personal(flag.value):
                        origins.take(flag.value, word.value)
            if attempt.step.result and attempt.step.failed:
                origins.see_error(attempt.step.result.text)
            elif (data := _data_in(attempt, written)) is not None:
                origins.see(attempt.tool, data, attempt.position)
        return origins

    @cached_property
    def person(self) -> Person:
        operands = (o for each in self.attempts for a in each.actions for o in a.operands)
        ids = [value for _, value, name in operands if name and identifies_a_person(name)]
        addresses = (a for text in self.run.said if "@" in text for a in _ADDRESS.findall(text))
        return Person.of(self.data_subject, self.run.task, [*filter(is_code, ids), *addresses])

    def has(self, text: str) -> bool:
        """Whether the run has been told this, or has written it."""
        whole = re.compile(rf"(?<![A-Za-z\d]){re.escape(text.casefold())}(?![A-Za-z\d])")
        return any(text.casefold() in each and whole.search(each) for each in self._texts)

    def is_own(self, action: Action) -> bool:
        """Whether it writes, edits or runs the run's own code."""
        if writes_content(action):
            return True
        if action.effect is Effect.RUNS:
            roles = {each.role for each in action.operands}
            is_inline = Role.TEXT in roles and roles <= {Role.TEXT, Role.VERB, Role.FLAG}
            if is_inline or script_of(action):
                return is_inline or normpath(action.verb) in self.own_files
        paths = values_of(action, Role.PATH)
        return bool(paths) and self.own_files.issuperset(paths)

    def job_topic(self, attempt: Attempt, job: str) -> str:
        return job_topic(self.scope, attempt.tool, job)

    def error_topics(self, attempt: Attempt) -> tuple[str, str]:
        """Returns the topics of its very error and of its kind. Without names they are one."""
        about = self.scope, tool_family(attempt.tool), attempt.error.kind
        if is_vague(attempt.error.kind):  # then only the call tells one such error from another
            return (topic(Family.KIND, *about, job_of(attempt.culprit)),) * 2
        kind = topic(Family.KIND, *about)
        return topic(Family.ERROR, *about, attempt.names) if attempt.names else kind, kind

    def traits(self, attempt: Attempt, action: Action, latest: int = 0) -> frozenset[Trait]:
        """Returns how the action was called, and in which state, without anybody's values.

        Of what the run had done before, that is all, or else so many of the `latest`.
        """
        found = {
            trait
            for trait, operand in argument_traits(action)
            if action.language != "json" or not self.origins.private_words(trait.name)
            if not operand or (kept := self._masked(attempt, operand)).value
            if not operand or not kept.is_private
        }
        # `cat` needs no step before it, though `terraform plan` may.
        is_plain = action.language in ("shell", "sql") and " " not in action.verb
        if action.effect is Effect.READS and is_plain:
            return frozenset(found)
        before = attempt.actions[: attempt.actions.index(action)]
        in_this_call = (t for each in before if self.prepares(each) for t in step_traits(each))
        return frozenset({*found, *attempt.states, *attempt.earlier[-latest:], *in_this_call})

    def prepares(self, action: Action) -> bool:
        """Whether it may change what a later call does, in a way that another run could repeat."""
        is_idle = action.effect is Effect.READS and action.language in ("shell", "sql")
        return not (is_idle or action.effect is Effect.NONE or self.is_own(action))

    def shape(self, attempt: Attempt, action: Action, asked_for: Collection[str] = ()) -> Shape:
        script = script_of(action)

        def kept(operand: Operand) -> Masked:
            is_a_slot = operand.value[:-1] == SLOT
            value = Masked(*operand[:2]) if is_a_slot else self._masked(attempt, operand, asked_for)
            argument = _argument(operand.name) if action.language == "json" else ""
            is_private = value.is_private and operand.value != script
            return value._replace(is_private=is_private, argument=argument)

        pieces: list[str | Masked] = []
        if attempt.folder:
            pieces = ["cd ", kept(Operand(Role.PATH, attempt.folder)), " && "]
        for piece in filter(None, action.pieces):
            if isinstance(piece, str) and self._may_be_data(attempt, action, piece):
                piece = Operand(Role.WORD, piece)
            pieces.append(piece if isinstance(piece, str) else kept(piece))
        if len(pieces) > _MOST_PIECES:
            pieces = [*pieces[:_MOST_PIECES], " …"]
        return Shape(
            attempt.tool,
            action.language,
            action.effect,
            job_of(action),
            tuple(pieces),
            risk_of(action),
        )

    def _may_be_data(self, attempt: Attempt, action: Action, key: str) -> bool:
        """Without a schema, a key inside an argument cannot be told from somebody's data."""
        if action.language != "json" or not key.isidentifier():
            return False
        is_an_argument = any(_argument(each.name) == key for each in action.operands)
        return not is_an_argument and repr(key) not in str(self.run.tools.get(attempt.tool))

    def _masked(
        self, attempt: Attempt, operand: Operand, asked_for: Collection[str] = ()
    ) -> Masked:
        return masked(operand, self.origins, attempt.position, asked_for)

    @cached_property
    def _texts(self) -> list[str]:
        results = (each.step.result.text for each in self.attempts if each.step.result)
        actions = (a.render(lambda o: o.value) for each in self.attempts for a in each.actions)
        return [t.casefold() for t in (self.run.instructions, *self.run.said, *actions, *results)]

    def _read_attempts(self) -> Iterator[Attempt]:
        states: dict[str, frozenset[Trait]] = {}
        earlier: dict[Trait, None] = {}
        for position, step in enumerate(self.run.steps):
            if not step.call or step.outcome == "not_run":
                continue
            attempt = self._attempt(position, step, step.call.tool, step.call.arguments)
            targets = {each for action in attempt.actions for each in targets_of(action)}
            attempt.states = frozenset().union(*(states.get(each, ()) for each in targets))
            attempt.earlier = tuple(earlier)
            if step.failed:
                attempt.setback = "refusal" if step.outcome == "refused" else "error"
            elif position and _is_stuck(attempt, self.run.steps[position - 1]):
                attempt.setback = "repetition"
            for action in attempt.done:
                if self.prepares(action):
                    earlier |= dict.fromkeys(step_traits(action))
                if action.effect in (Effect.CHANGES, Effect.DESTROYS):
                    states = {id_: each for id_, each in states.items() if id_ not in targets}
            if attempt.actions[0].language not in ("shell", "editor"):
                states |= _states_in(_data_in(attempt))
            yield attempt

    def _attempt(self, position: int, step: Step, tool: str, arguments: Any) -> Attempt:
        folder, actions = "", []
        for action in actions_of(tool, arguments, self.run.tools.get(tool)):
            if action.verb == "cd" and (path := "".join(values_of(action, Role.PATH)[:1])):
                if path.startswith("/") and not self._root:
                    self._root = f"{path}/"
                folder = f"{path}/".removeprefix(self._root).rstrip("/")
            actions.append(action := self._in_the_repository(action))
            if writes_content(action) and action.verb not in ("edit", "sed"):
                self.own_files.update(values_of(action, Role.PATH))
        telling = [action for action in actions if action.effect is not Effect.NONE]
        return Attempt(position, step, tool, telling or actions, folder)

    def _in_the_repository(self, action: Action) -> Action:
        """Paths become relative to where the run works, and an installed program is its name."""

        def local(piece: str | Operand) -> str | Operand:
            if isinstance(piece, str) or piece.role is not Role.PATH or piece.value[:1] != "/":
                return piece
            if self._root and piece.value.startswith(self._root):
                return piece._replace(value=piece.value.removeprefix(self._root))
            is_a_program = piece is action.pieces[0] and "/bin/" in piece.value
            return Operand(Role.VERB, piece.value.rpartition("/")[2]) if is_a_program else piece

        if not any(each.value[:1] == "/" for each in action.operands):
            return action
        verb = action.verb.removeprefix(self._root)
        return replace(action, verb=verb, pieces=tuple(map(local, action.pieces)))


@lru_cache(1024)
def _argument(path: str) -> str:
    return re.split(r"[.\[{]", path)[0]


def _is_stuck(attempt: Attempt, before: Step) -> bool:
    """Whether it is the call just before it again, with the same result."""
    step = attempt.step
    if step.heard or step.is_parallel:
        return False
    return step.repeats(before) and attempt.actions[0].effect is not Effect.NONE


def _data_in(attempt: Attempt, written: Collection[str] = ()) -> Any:
    """Returns a result that may be about people, as against a program's source or its log."""
    if not (result := attempt.step.result) or attempt.step.failed:
        return None
    if attempt.actions[0].language not in ("shell", "editor"):
        return parsed(result.text)
    for action in attempt.actions:
        files = map(basename, values_of(action, Role.PATH) if action.effect is Effect.READS else ())
        if action.verb in _FETCH_RECORDS or any(holds_data(f) and f not in written for f in files):
            return parsed(result.text)
    is_source = all(each.effect is Effect.READS for each in attempt.actions)
    return None if is_source or isinstance(data := parsed(result.text), str) else data


def _states_in(record: Any) -> dict[str, frozenset[Trait]]:
    """Returns the short words in a record, under its first id, which is taken for its own."""
    if isinstance(record, dict) and len(record) == 1:
        [record] = record.values()
    if not isinstance(record, dict):
        return {}
    fields = [(key, value) for outer, key, value in leaves(record) if record.get(key) is not None]
    fields = [each for each in reversed(fields) if not isinstance(record[each[0]], dict | list)]
    own_id = next((value for key, value in fields if key.lower().endswith("id")), None)
    states = [
        Trait("state", key, value)
        for key, value in fields
        if _STATE.fullmatch(value) and not is_personal(key) and not is_code(key)
    ]
    return {own_id: frozenset(states[:_MOST_STATES])} if own_id else {}
