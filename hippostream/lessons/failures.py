"""A kind of error as an operator sees it: how often it came, and its commonest fix."""

from collections import Counter
from dataclasses import replace

from hippostream.lessons.agreement import Agreement
from hippostream.lessons.evidence import Episode, Row, repaired_topic, told_topic
from hippostream.lessons.lesson import lesson_id
from hippostream.lessons.playbook import Playbook
from hippostream.lessons.writing import written
from hippostream.privacy.vocabulary import PLAIN_WORDS, words_in
from hippostream.schemas import AdviceItem, Failure

_OPENING = 6  # words, which say what kind of error it is before they say whose


async def failure_of(playbook: Playbook, topic: str, count: int) -> Failure | None:
    """Returns None if the error's last run has gone in the meantime."""
    rows: list[Row[Episode]] = await playbook.rows_of(topic)
    if not rows:
        return None
    commonest = [name for name, _ in Counter(row.seen.topic for row in rows).most_common(3)]
    fix = await playbook.fix(*dict.fromkeys([*commonest, topic]))
    counted = topic, told_topic(topic), repaired_topic(topic)
    untold, told, repaired = (await playbook.evidence.listed(counted, 0)).values()
    # One run is enough to list an error, though not to free any value of it.
    agreement = Agreement(replace(playbook.agreement.policy, min_runs=1))
    examples = [row for row in rows if not fix or row.source_id in fix.source_ids] or rows
    first = examples[0]
    alike = [(row, row.seen.call) for row in examples if row.seen.call.job == first.seen.call.job]
    error, tool = _wording(rows, playbook.agreement), first.seen.call.tool
    return Failure(
        tool=tool,
        error=error,
        count=count,
        runs=untold.runs + told.runs,
        repaired=repaired.runs,
        example=AdviceItem(
            kind="failure",
            id=lesson_id(topic),
            source_id=first.source_id,
            tool=tool,
            text=written(alike, agreement) or tool,
            error=error,
            runs=len(alike),
        ),
        repair=fix.as_item(fix.action) if fix and fix.action else None,
    )


def _wording(rows: list[Row[Episode]], agreement: Agreement) -> str:
    """An error that only one person has met may name them, though their run does not."""
    words = agreement.wording(rows).split()
    if agreement.are_two_people(rows):
        return " ".join(words)

    def is_safe(position: int, word: str) -> bool:
        is_a_name = position and word.istitle() and not words[position - 1].endswith(":")
        return PLAIN_WORDS.issuperset(words_in(word)) or (position < _OPENING and not is_a_name)

    # Past the first word that is left out, even a plain one may be part of a name, as "will" is.
    end = next((n for n, w in enumerate(words) if n >= _OPENING and not is_safe(n, w)), len(words))
    masked = [word if n < end and is_safe(n, word) else "…" for n, word in enumerate(words)]
    return " ".join(w for n, w in enumerate(masked) if w != "…" or masked[n - 1 : n] != ["…"])
