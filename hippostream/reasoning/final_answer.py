"""Finds the answer in a reply."""

import re

from hippostream.memory.protected import match_braces, unprotected

_BOXED = re.compile(r"\\boxed\{")
_ANNOUNCEMENT = re.compile(r"\banswer(?: is\b|\**:)[\s:*]*|^#### (?=[-$]?\d\S*$)", re.I | re.M)
_END_OF_ANSWER = re.compile(r"\n|(?<!\bMr)(?<!\bMs)(?<!\bDr)(?<!\bSt)(?<!Mrs)\.\**\s")


def final_answer(reply: str) -> str:
    """What the reply states as its answer, or else all of it that is not thinking."""
    said = without_think_tags(reply.rpartition("</think>")[2]) or without_think_tags(reply)
    return stated_answer(said) or said


def without_think_tags(text: str) -> str:
    return re.sub(r"</?think>\s*", "\n", text).strip()


def stated_answer(text: str) -> str | None:
    """The content of the last box, or the sentence after the last "the answer is"."""
    boxes = [box.end() for box in _BOXED.finditer(text)]
    if boxes and (end := match_braces(text).get(boxes[-1] - 1)):
        return text[boxes[-1] : end - 1].strip()
    announced = [words.end() for words in _ANNOUNCEMENT.finditer(text)]
    if not announced:
        return None
    rest = text[announced[-1] :]
    stop = next(unprotected(_END_OF_ANSWER, rest), None)
    stated = rest[: stop.start() if stop else None].strip()
    return stated.rstrip("*").removesuffix(".").rstrip("*") or None
