"""What sets a long problem apart from others that open or close with the same instructions."""

import re

LONG = 800
"""In characters. An embedder reads about 1,000, and what they share would drown the rest."""

_WHOLE, _OPENING, _ENDING = 0.5, 0.4, 1.0
_LONGEST_PART = 400
_LEAST_SHARED = 200
_BREAK = re.compile(r"(?<=[.!?。！？])\s|\n")
_CHOICE = re.compile(r"^[ \t]{0,8}\(?[A-J][.)]\s.*", re.MULTILINE)


def weighted_parts(problem: str) -> dict[str, float]:
    """The texts whose embeddings add up to its vector. The request mostly stands at one end."""
    if len(problem) <= LONG:
        return {problem: 1}
    lines = _CHOICE.sub("", problem).strip().splitlines() or [problem]
    opening = lines[0] if len(lines[0]) <= _LONGEST_PART else _sentences(lines[0][:LONG])[0]
    ending = lines[-1]
    if len(ending) > _LONGEST_PART:
        ending = " ".join(_sentences(ending[-LONG:])[-2:])
    return {problem: _WHOLE, opening[:_LONGEST_PART]: _OPENING, ending[-_LONGEST_PART:]: _ENDING}


def set_apart(ours: str, theirs: str) -> tuple[str, str] | None:
    """Each without the sentences that both have, if those make up most of them."""
    if min(len(ours), len(theirs)) <= _LEAST_SHARED:
        return None
    sentences = _sentences(ours), _sentences(theirs)
    shared = set(sentences[0]) & set(sentences[1])
    our_own, their_own = (" ".join(s for s in each if s not in shared) for each in sentences)
    is_mostly_shared = sum(map(len, shared)) >= max(_LEAST_SHARED, len(our_own))
    return (our_own, their_own) if is_mostly_shared and our_own and their_own else None


def _sentences(text: str) -> list[str]:
    return [*filter(None, map(str.strip, _BREAK.split(text)))] or [""]
