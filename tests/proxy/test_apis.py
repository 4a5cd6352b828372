"""Each API has advice inside a message that is already there, and knows a message by its marks."""

import pytest

from hippostream.proxy.apis import APIS

COMPLETIONS, RESPONSES, ANTHROPIC = APIS.values()
IMAGE = {"type": "image"}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def by(role):
    return lambda content: {"role": role, "content": content}


def item(kind):
    return lambda output: {"type": f"{kind}_output", "call_id": "c", "output": output}


def results(content):
    first = {"type": "tool_result", "tool_use_id": "a", "content": "Done."}
    last = {"type": "tool_result", "tool_use_id": "b", "content": content}
    return {"role": "user", "content": [first, last, text("A reminder.")]}


@pytest.mark.parametrize(
    ("api", "message", "before", "after"),
    [
        (COMPLETIONS, by("user"), "Hi", "Hi\n\nA"),
        (COMPLETIONS, by("user"), [IMAGE], [IMAGE, text("A")]),
        (COMPLETIONS, by("tool"), "", "A"),
        (COMPLETIONS, by("assistant"), "The answer is", None),
        (RESPONSES, by("user"), [IMAGE], [IMAGE, text("A", "input_text")]),
        (RESPONSES, item("function_call"), "Failed.", "Failed.\n\nA"),
        (RESPONSES, item("shell_call"), [{"stderr": "No."}], [{"stderr": "No.\n\nA"}]),
        (RESPONSES, item("computer_call"), {"type": "computer_screenshot"}, None),
        (ANTHROPIC, by("user"), "Hi", [text("Hi"), text("A")]),
        (ANTHROPIC, results, "Failed.", [text("Failed."), text("A")]),
        (ANTHROPIC, results, "", [text("A")]),
        (ANTHROPIC, results, [{"type": "search_result"}], None),
    ],
)
def test_advice_goes_inside_a_message_that_can_hold_it(api, message, before, after):
    given = message(before)
    assert api.with_advice(given, "A") == (after and message(after))
    assert given == message(before)


def test_marks_leave_out_what_a_client_may_change():
    thinking = {"type": "thinking", "thinking": "Hm."}
    cached = text("Yes.") | {"cache_control": {"type": "ephemeral"}}
    reply = by("assistant")
    assert ANTHROPIC.marks(reply([thinking, cached])) == ANTHROPIC.marks(reply("Yes.\n"))
    assert ANTHROPIC.marks(reply("Yes.")) != ANTHROPIC.marks(reply("No."))
    assert ANTHROPIC.marks(results("Long.")) == ANTHROPIC.marks(results("[cleared]"))
    assert COMPLETIONS.marks(by("system")("It is noon.")) == []
