"""Our advice as it stands in a conversation, so that it can be found there and taken out."""

import re

from hippostream.runs.values import parsed

OPENING, CLOSING = "<hippostream>", "</hippostream>"

_ADVICE = re.compile(rf"{OPENING}((?:(?!{OPENING}).)*?){CLOSING}", re.DOTALL)
_TAG = re.compile(r"<(?=\s*/?\s*hippostream)", re.IGNORECASE)


def without_advice(text: str) -> tuple[str, list[str]]:
    """What is left of a text, and the advice that was in it."""
    pieces = _ADVICE.split(text) if OPENING in text else [text]
    return ("".join(pieces[::2]).strip(), pieces[1::2]) if pieces[1:] else (text, [])


def is_advice_alone(result: str) -> bool:
    """Whether a result is ours: a warning in place of a call, or the reply of our own tool."""
    fields = parsed(result) if '"trigger"' in result else None
    is_our_reply = isinstance(fields, dict) and fields.keys() >= {"advice", "trigger", "items"}
    return is_our_reply or _ADVICE.fullmatch(result.strip()) is not None


def enclosed(text: str) -> str:
    """Puts advice in its tags, so that nothing which it quotes can close them early."""
    return f"{OPENING}\n{_TAG.sub('‹', text)}\n{CLOSING}"
