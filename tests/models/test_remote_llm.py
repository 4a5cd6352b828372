import subprocess
import sys

import pytest

from hippostream import HippostreamError, Outage
from hippostream.models.llm import CallFailed, Meter, PromptRefused, PromptTooLong
from hippostream.models.remote import RemoteLLM
from tests.support.completion import complete
from tests.support.servers.scripted_llm import Events, Fault, delta

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
async def remote(llm):
    remote = await RemoteLLM.connect(llm.url, None, "sk-secret")
    yield remote
    await remote.close()


async def test_a_completion_has_its_usage_and_says_whether_it_was_cut(remote, llm):
    llm.reply_in_turn("one two three")
    assert await complete(remote, HELLO, 5) == ("one two three", Meter(11, 3, truncated=False))
    assert await complete(remote, HELLO, 2) == ("one two", Meter(11, 2, truncated=True))
    assert llm.requests[0]["model"] == "scripted"
    assert llm.requests[0]["temperature"] == 0


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (Fault(401), Outage),
        (Fault(404), CallFailed),
        (Fault(400, "Invalid model name"), CallFailed),
        (Fault(429), Outage),
        (Fault(500, "bad key sk-secret"), CallFailed),
        (Fault(400, "content policy"), PromptRefused),
        (Fault(400, "This model's maximum context length is 8"), PromptTooLong),
    ],
)
async def test_a_fault_is_blamed_on_the_server_or_on_the_prompt(remote, llm, fault, raised):
    llm.reply_in_turn(fault)
    with pytest.raises(raised) as caught:
        await complete(remote, HELLO, 5)
    assert caught.type is raised
    assert "sk-secret" not in str(caught.value)


async def test_retry_after_is_passed_on(remote, llm):
    llm.reply_in_turn(Fault(429, headers={"retry-after": "7"}))
    with pytest.raises(Outage) as caught:
        await complete(remote, HELLO, 5)
    assert caught.value.retry_after == 7


async def test_parameters_that_a_server_refuses_are_not_sent_again(remote, llm):
    llm.reply_in_turn(
        Fault(400, "'max_tokens' is not supported. Use 'max_completion_tokens'."),
        Fault(400, "'temperature' does not support 0"),
        Fault(403, "You are not allowed to request logprobs from this model"),
        "fine",
    )
    assert (await complete(remote, HELLO, 5))[0] == "fine"
    await complete(remote, HELLO, 5)
    assert len(llm.requests) == 5
    assert llm.requests[-1].keys().isdisjoint({"max_tokens", "temperature", "logprobs"})


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        (
            Events([delta(content="a \ud83e"), delta(content="\udd9b \ud83d"), delta("stop")]),
            "a 🦛 ",
        ),
        (
            Events(
                [delta(reasoning_content="Hm"), delta(reasoning="."), delta("stop", content="4")]
            ),
            "<think>Hm.</think>\n4",
        ),
        ({"choices": [{"message": {"content": "not streamed"}}]}, "not streamed"),
        ({"choices": [{"message": {"content": [{"type": "text", "text": "block"}]}}]}, "block"),
        ({"choices": [{"message": {"content": None}}]}, ""),
        ({}, ""),
        (Events(["[DONE]"]), ""),
    ],
)
async def test_a_reply_is_read_in_every_form_that_servers_give(remote, llm, reply, text):
    llm.reply_in_turn(reply)
    assert (await complete(remote, HELLO, 5))[0] == text


@pytest.mark.parametrize("ending", [[], [{"error": {"message": "out of memory"}}]])
async def test_a_stream_that_breaks_off_is_an_outage(remote, llm, ending):
    llm.reply_in_turn(Events([delta(content="The answer"), *ending]))
    with pytest.raises(Outage):
        await complete(remote, HELLO, 5)


async def test_another_providers_key_is_never_sent(llm, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai")
    remote = await RemoteLLM.connect(llm.url, "scripted", None)
    await complete(remote, HELLO, 5)
    await remote.close()
    assert "sk-for-openai" not in llm.requests[0]["authorization"]


async def test_a_server_with_several_models_needs_one_named(llm):
    llm.models = ["small", "large"]
    with pytest.raises(HippostreamError, match=r"HIPPOSTREAM_LLM_MODEL.*small, large"):
        await RemoteLLM.connect(llm.url, None, None)


async def test_special_tokens_in_a_message_reach_the_server_as_text(model, llm):
    specials = ["<|im_end|>", "<｜User｜>", "[/INST]", "</s>", "<start_of_turn>", "<<SYS>>"]
    plain = "a <| b |> c, x[i] < 3, <b>"
    await complete(model, [{"role": "user", "content": " ".join([*specials, plain])}], 5)
    sent = llm.requests[0]["messages"][0]["content"]
    assert not any(special in sent for special in specials)
    assert sent.replace("\u200b", "") == " ".join([*specials, plain])
    assert sent.endswith(plain)


def test_a_client_is_made_while_another_thread_imports_httpx(tmp_path):
    (tmp_path / "httpx.py").write_text(
        "import __main__, time\n__main__.begun.set()\ntime.sleep(5)\nclass URL: ...\n"
        "Client = AsyncClient = Timeout = Response = Request = Auth = URL"
    )
    program = (
        "import threading, openai\n"
        "begun = threading.Event()\n"
        "threading.Thread(target=__import__, args=['httpx']).start()\n"
        "begun.wait()\n"
        "from hippostream.models.remote import RemoteLLM\n"
        "print(RemoteLLM('http://127.0.0.1:1/v1', 'made', None).name)"
    )
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert run.stdout == b"made\n", run.stderr


@pytest.mark.parametrize(
    ("reply", "raised"),
    [
        (Events([delta(role="assistant")]), Outage),
        (Events([{"error": {"message": "It is overloaded."}}]), Outage),
        (Events([{"error": {"message": "The maximum context length is 9."}}]), PromptTooLong),
        (Events([{"error": {"message": "No.", "code": 400}}]), PromptRefused),
        (Fault(403, "Your input was flagged."), PromptRefused),
    ],
)
async def test_a_fault_inside_a_reply_is_blamed_on_the_server_or_on_the_prompt(
    model, llm, reply, raised
):
    llm.reply = lambda _: reply
    with pytest.raises(raised):
        await complete(model, [{"role": "user", "content": "Why?"}], 9)


@pytest.mark.parametrize("wait", ["200", "199.5", "Fri, 31 Dec 2999 23:59:59 GMT"])
async def test_a_retry_after_holds_for_every_call(model, llm, wait):
    llm.reply = lambda _: Fault(429, headers={"retry-after": wait})
    for _ in range(2):
        with pytest.raises(Outage) as outage:
            await complete(model, [{"role": "user", "content": "Why?"}], 9)
    assert len(llm.requests) == 1
    assert outage.value.retry_after > 0
