"""A written lesson as changes of one field each, of which the latest holds.

So an approval and an edit give the same lesson in either order, and neither undoes the other.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from hippostream.lessons.rules import Written, muting_target
from hippostream.memory.model.changes import Descent, Muting, Pardon, Revision, time_of
from hippostream.schemas.lessons import WrittenLesson, is_learned

FIELDS = "text", "scope", "when", "state", "on_trial", "is_proposal", "source_ids"

_HEAD_PREFIX = "written-rule:"


def revision_of(event: WrittenLesson, logged_at: int) -> Revision:
    is_proposal = event.author == "llm"
    return Revision(
        tenant=event.tenant,
        logged_at=logged_at,
        lesson_id=event.lesson_id,
        # However late an LLM repeats its proposal, it undoes nothing that a person did to it.
        time=0 if is_proposal else time_of(event, logged_at),
        text=event.text and " ".join(event.text.split()),
        scope=event.scope,
        when=event.when,
        state=event.state,
        on_trial=event.on_trial,
        is_proposal=is_proposal or None,
        source_ids=event.source_ids or None,
        owner=event.pseudonym,
    )


def head_name(lesson_id: str) -> str:
    """Names the head that is retracted when a run that the lesson cites is."""
    return _HEAD_PREFIX + lesson_id


def rule_named(head: str) -> str | None:
    """Returns the id of the rule whose head this is, if it is one."""
    lesson_id = head.removeprefix(_HEAD_PREFIX)
    return None if lesson_id == head or is_learned(lesson_id) else lesson_id


def links_of(revision: Revision) -> list[Descent]:
    parents = dict.fromkeys(revision.source_ids or (), 0)
    parents |= {revision.owner: revision.logged_at} if revision.owner else {}
    tenant, logged_at, child = revision.tenant, revision.logged_at, head_name(revision.lesson_id)
    return [
        Descent(tenant=tenant, logged_at=logged_at, parent=parent, child=child, dated_at=at)
        for parent, at in parents.items()
    ]


def parts_of(revision: Revision) -> Iterator[Revision | Muting | Pardon]:
    """The state `muted` is a muting like any other, so that `unmute` restores the state before."""
    id_, state = revision.lesson_id, revision.state
    common: dict[str, Any] = revision.model_dump(include={"tenant", "logged_at", "time"})
    for name in FIELDS:
        if (value := getattr(revision, name)) is not None and (name, value) != ("state", "muted"):
            yield Revision(**common, lesson_id=id_, **{name: value})
    if state:
        yield Muting(**common, target=muting_target(id_), muted=state == "muted")
    if state == "active" and is_learned(id_):
        yield Pardon(**common, item_id=id_)


def field_of(part: Revision) -> str:
    return next(name for name in FIELDS if getattr(part, name) is not None)


@lru_cache(64)
def written_from(parts: tuple[str, ...]) -> dict[str, Written]:
    """Returns the lessons by their ids, the oldest text first. Requests share the result."""
    fields: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    texts: dict[str, int] = {}
    for part in map(Revision.model_validate_json, parts):
        name = field_of(part)
        fields[part.lesson_id][name] = getattr(part, name)
        if part.text:
            texts[part.lesson_id] = part.time
    for id_, time in texts.items():
        is_untouched = not time and fields[id_].get("is_proposal")
        fields[id_]["author"] = "llm" if is_untouched else "person"
    oldest_first = sorted(fields, key=lambda id_: (texts.get(id_, 0), id_))
    return {id_: Written(id_, **fields[id_]) for id_ in oldest_first}
