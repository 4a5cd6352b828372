"""The trajectory that a verified answer becomes."""

from hippostream.memory.store.side.answers import StoredAnswer
from hippostream.schemas import Origin, Refusal, Trajectory, encode
from hippostream.schemas.limits import MAX_STEPS
from hippostream.schemas.wire import check_size
from hippostream.text.final_answer import stated_answer, without_citations
from hippostream.text.words import normalise

_LONGEST_PROBLEM_ID = 400
_FEWEST_LETTERS_OF_A_QUOTE = 16


def learned_trajectory(tenant: str, stored: StoredAnswer, verified_at: int) -> Trajectory | None:
    """None if the answer has nothing new to teach."""
    answer = stored.answer
    problem = normalise(stored.problem)
    if not stored.learnable or any(_begins(item.state, problem) for item in answer.recalled):
        return None
    parts = (part for item in answer.recalled for part in (item.state, item.text, item.next))
    shown = [normalise(part) for part in parts if part]
    citations = {item.citation for item in answer.recalled}
    written = [without_citations(step.text, citations) for step in answer.steps]
    steps = [step for step in written if not _is_quoted(step, shown)]
    # A reply that was cut off may end on the right number by chance.
    # An earlier release stored no finish_reason, and gave a warning.
    is_cut_off = answer.finish_reason == "length" if answer.finish_reason else bool(answer.warnings)
    is_unfinished = is_cut_off and not stated_answer("\n".join(written))
    if not 0 < len(steps) <= MAX_STEPS or is_unfinished:
        return None
    learned = Trajectory(
        id=f"learned:{answer.problem_id[:_LONGEST_PROBLEM_ID]}:{stored.fingerprint}",
        tenant=tenant,
        problem=stored.problem,
        problem_type=stored.problem_type,
        steps=steps,
        answer=stated_answer("\n".join(written)) and answer.answer,
        learned_from=Origin(
            problem_id=answer.problem_id, asked_at=stored.asked_at, sources=stored.sources
        ),
        verified_at=verified_at,
    )
    try:
        check_size(encode(learned))
    except Refusal:
        return None
    return learned


def _begins(state: str | None, problem: str) -> bool:
    """Whether a recalled step is from this very problem, which the memory then has."""
    return f"{normalise(state or '')} ".startswith(f"{problem} ")


def _is_quoted(step: str, shown: list[str]) -> bool:
    """A bare calculation is the model's own, even where the example has the same one."""
    is_prose = sum(map(str.isalpha, step)) >= _FEWEST_LETTERS_OF_A_QUOTE
    return is_prose and any(normalise(step) in text for text in shown)
