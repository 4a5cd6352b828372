"""Made-up runs, and a memory of them that needs no service."""

import itertools
import json
from collections import Counter

from hippostream import Settings
from hippostream.actions.reading import read_run
from hippostream.advice.matching import lessons_for
from hippostream.advice.moment import moment_of
from hippostream.advice.wording import line_of
from hippostream.lessons.agreement import Agreement, Policy
from hippostream.lessons.asker import Asker
from hippostream.lessons.history import History
from hippostream.lessons.observing import evidence_of
from hippostream.lessons.playbook import Playbook
from hippostream.lessons.source import LocalEvidence
from hippostream.privacy.redaction import Redactor
from tests.support.samples.runs import acts, says

_REDACTOR = Redactor(Settings())
_TASKS = (
    f"{verb} the {thing}."
    for thing, verb in itertools.product(
        "anchor buoy cleat davit ensign fender galley hawser jetty keel".split(),
        "Tidy Rework Extend Shorten Document Polish Rename Split Inspect Revise".split(),
    )
)
_TASKS = itertools.cycle(_TASKS)


def sh(command, result=""):
    return acts("bash", result, command=command)


def fails(command, error):
    return sh(command, f"Exit code 1\n{error}")


def tool(name, result="ok", /, **arguments):
    return acts(name, result if isinstance(result, str) else json.dumps(result), **arguments)


def before(call):
    return call[:1]


def user(text):
    return says("user", text)


class Fleet:
    def __init__(self):
        self.evidence = LocalEvidence()
        self._ids = map(str, itertools.count())

    def run(self, *steps, times=1, task=None, told=None, group=None, outcome="unknown", **options):
        """Each run has a task of its own, and so is another person's, unless `task` is given."""
        for _ in range(times):
            history = history_of(steps, task or next(_TASKS), **options)
            self.evidence.add(next(self._ids), evidence_of(history, told, group), outcome)

    async def lessons(self, *steps, task="Begin something new.", policy=None, **options):
        history = history_of(steps, task, **options)
        moment = moment_of(history.run)
        playbook = Playbook(
            self.evidence, history.scope, Agreement(policy or Policy(), Asker(history))
        )
        self._trigger = moment.trigger
        return await lessons_for(moment, history, playbook)

    async def advice(self, *steps, **options):
        lessons = await self.lessons(*steps, **options)
        return "\n".join(line_of(each, self._trigger) for each in lessons)

    async def all_advice(self, *steps, **options):
        """At the start, and before and after each of these calls."""
        texts = [await self.advice(**options)]
        for end, step in enumerate(steps):
            texts.append(await self.advice(*steps[:end], before(step), **options))
            history = history_of(steps[: end + 1], "Go.")
            if moment_of(history.run):
                texts.append(await self.advice(*steps[: end + 1], **options))
        return "\n".join(filter(None, texts))


def history_of(steps, task, subject=None, system="", tools=None, scope=""):
    messages = [*says("system", system), *user(task), *itertools.chain(*steps)]
    return History(read_run(_REDACTOR.value(messages, Counter()), tools=tools), scope, subject)
