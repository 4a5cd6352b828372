"""A run's calls as attempts: what each did, in which state, and with which error."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain, islice, pairwise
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
from hippostream.runs.model import Result, Run, Step
from hippostream.runs.values import parsed

_STATE = re.compile(r"[A-Za-z][A-Za-z_ -]{0,23}")
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}\.[\w.]{2,30}\b")
_FETCH_RECORDS = SQL_CLIENTS | {"curl", "http", "mongosh", "redis-cli", "pdftotext"}
_MOST_STATES = 12
_MOST_PIECES = 120
_RECENT = 8  # calls
_UNSETTLED_STEPS = 3  # the latest may still get or change their results


@dataclass(eq=False)
class Attempt:
    """A call. Unless it has a setback, it worked or is still to be run."""

    position: int
    step: Step
    result: Result | None
    """The step's result when this was read, since a step that was pending gets one later."""
    tool: str
    actions: list[Action]
    """Without those that are mere padding, unless it has no others."""
    folder: str = ""
    """The one that it changed to, below the run's own."""
    setback: Setback | None = None
    known_culprit: Action | None = None
    """The action that a user corrected, or that has given the same error before."""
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
        if self.known_culprit:
            return self.known_culprit
        slots = self.error.slots if self.setback in ("error", "refusal") else ()
        if named := [action for action in self.actions if action.verb in slots]:
            return named[0 if "not found" in self.error.kind else -1]
        for is_likely in (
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

    @cached_property
    def texts(self) -> list[str]:
        """What the run wrote and was told in it, in lower case."""
        written = (action.render(lambda operand: operand.value) for action in self.actions)
        return [text.casefold() for text in (*written, self.step.result_text)]

    @cached_property
    def ids_of_people(self) -> list[str]:
        operands = (each for action in self.actions for each in action.operands if each.name)
        return [o.value for o in operands if identifies_a_person(o.name) and is_code(o.value)]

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


@dataclass
class _Progress:
    """What the attempts so far leave to the next one."""

    position: int = 0
    attempts: int = 0
    root: str = ""
    own_files: set[str] = field(default_factory=set)
    states: dict[str, frozenset[Trait]] = field(default_factory=dict)
    done: tuple[Trait, ...] = ()

    def copy(self) -> "_Progress":
        return replace(self, own_files={*self.own_files}, states={**self.states})


class History:
    def __init__(
        self,
        run: Run,
        scope: str = "",
        data_subject: str | None = None,
        earlier: "History | None" = None,
    ) -> None:
        """Of an `earlier` history of the same run, the attempts are kept that have not changed."""
        self.run, self.scope, self.data_subject = run, scope, data_subject
        self._tools = dict(run.tools)
        self.attempts: list[Attempt] = []
        self._progress = _Progress()
        if earlier and earlier._still_holds_for(run):
            self.attempts = earlier.attempts[: earlier._settled.attempts]
            self._progress = earlier._settled.copy()
        self._read_up_to(len(run.steps) - _UNSETTLED_STEPS)
        self._settled: _Progress = self._progress.copy()
        self._last_settled = run.steps[: self._settled.position][-1:]
        self._read_up_to(len(run.steps))

    @property
    def own_files(self) -> set[str]:
        """Those that the run wrote itself. What it does with them teaches nothing."""
        return self._progress.own_files

    def steps_kept_for(self, run: Run) -> int:
        """Counts those that a later history of the run need not read again."""
        return self._settled.position if self._still_holds_for(run) else 0

    def attempts_of(self, steps: Sequence[Step]) -> list[Attempt]:
        """The steps are among the run's latest, so the search begins at its end."""
        latest = (each for each in reversed(self.attempts) if each.step in steps)
        return [*islice(latest, len(steps))][::-1]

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
        ids = chain.from_iterable(each.ids_of_people for each in self.attempts)
        addresses = (a for text in self.run.said if "@" in text for a in _ADDRESS.findall(text))
        return Person.of(self.data_subject, self.run.task, [*ids, *addresses])

    def has(self, text: str) -> bool:
        """Whether the run has been told this, or has written it."""
        text = text.casefold()
        whole = rf"(?<![A-Za-z\d]){re.escape(text)}(?![A-Za-z\d])"
        return any(text in each and re.search(whole, each) for each in self._texts)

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
        said = [text.casefold() for text in (self.run.instructions, *self.run.said)]
        return [*said, *chain.from_iterable(each.texts for each in self.attempts)]

    def _still_holds_for(self, run: Run) -> bool:
        """A step that is read anew or dropped takes all later ones with it, or moves them."""
        end, kept = self._settled.position, islice(self.attempts, self._settled.attempts)
        is_in_place = run.tools == self._tools and run.steps[:end][-1:] == self._last_settled
        is_in_place &= len(run.steps) >= end
        return is_in_place and all(each.step.result is each.result for each in kept)

    def _read_up_to(self, end: int) -> None:
        progress, steps = self._progress, self.run.steps
        for position in range(progress.position, end):
            if (step := steps[position]).call and step.outcome != "not_run":
                attempt = self._attempt(position, step, step.call.tool, step.call.arguments)
                if step.failed:
                    attempt.setback = "refusal" if step.outcome == "refused" else "error"
                    attempt.known_culprit = _failing_again(attempt, self.attempts[-_RECENT:])
                elif position and _is_stuck(attempt, steps[position - 1]):
                    attempt.setback = "repetition"
                self._go_past(attempt)
        progress.position, progress.attempts = max(progress.position, end), len(self.attempts)

    def _go_past(self, attempt: Attempt) -> None:
        progress, states = self._progress, self._progress.states
        targets = {each for action in attempt.actions for each in targets_of(action)}
        attempt.states = frozenset().union(*(states.get(each, ()) for each in targets))
        attempt.earlier = progress.done
        for action in attempt.done:
            if self.prepares(action):
                progress.done = tuple(dict.fromkeys((*progress.done, *step_traits(action))))
            for target in targets if action.effect in (Effect.CHANGES, Effect.DESTROYS) else ():
                states.pop(target, None)
        if attempt.actions[0].language not in ("shell", "editor"):
            states |= _states_in(_data_in(attempt))
        self.attempts.append(attempt)

    def _attempt(self, position: int, step: Step, tool: str, arguments: Any) -> Attempt:
        folder, actions = "", []
        for action in actions_of(tool, arguments, self.run.tools.get(tool)):
            if action.verb == "cd" and (path := "".join(values_of(action, Role.PATH)[:1])):
                if path.startswith("/") and not self._progress.root:
                    self._progress.root = f"{path}/"
                folder = f"{path}/".removeprefix(self._progress.root).rstrip("/")
            actions.append(action := self._in_the_repository(action))
            if writes_content(action) and action.verb not in ("edit", "sed"):
                self.own_files.update(values_of(action, Role.PATH))
        telling = [action for action in actions if action.effect is not Effect.NONE]
        return Attempt(position, step, step.result, tool, telling or actions, folder)

    def _in_the_repository(self, action: Action) -> Action:
        """Paths become relative to where the run works, and an installed program is its name."""

        def local(piece: str | Operand) -> str | Operand:
            if isinstance(piece, str) or piece.role is not Role.PATH or piece.value[:1] != "/":
                return piece
            if self._progress.root and piece.value.startswith(self._progress.root):
                return piece._replace(value=piece.value.removeprefix(self._progress.root))
            is_a_program = piece is action.pieces[0] and "/bin/" in piece.value
            return Operand(Role.VERB, piece.value.rpartition("/")[2]) if is_a_program else piece

        if not any(each.value[:1] == "/" for each in action.operands):
            return action
        verb = action.verb.removeprefix(self._progress.root)
        return replace(action, verb=verb, pieces=tuple(map(local, action.pieces)))


def _failing_again(failed: Attempt, before: Sequence[Attempt]) -> Action | None:
    """A run may put further commands after one that failed, and get its error once more."""
    if len(failed.actions) == 1 or is_vague(failed.error.kind):
        return None
    culprits = [each.culprit for each in before if each.step.failed and each.error == failed.error]
    return next((action for action in failed.actions if action in culprits), None)


def lead_of(history: History, failed: Attempt) -> str:
    """A module that a run imported is not missing for the reason of one that it has made up."""
    if not failed.names or failed.culprit.language != "shell":
        return ""
    mention = re.compile(rf"""(?:\b(import|from|-m) |(["'])|\W){re.escape(failed.names[0])}\b""")
    attempts = history.attempts[: history.attempts.index(failed) + 1]
    operands = (o for each in attempts for a in each.actions for o in a.operands)
    texts = (f" {each.value}" for each in operands if failed.names[0] in each.value)
    found = next(filter(None, map(mention.search, texts)), None)
    return "" if not found else "import" if found[1] else "quote" if found[2] else "word"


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
