"""What real providers do, in the shapes in which they do it."""

from contextlib import aclosing

import pytest
from pydantic import SecretStr, ValidationError

from hippostream import Outage, Settings
from hippostream.models import open_llm
from hippostream.models.llm import Meter, PromptRefused, PromptTooLong
from hippostream.operations.doctor.checks import examine
from hippostream.schemas.inputs import Sampling
from tests.support.completion import complete
from tests.support.samples.runs import says
from tests.support.servers.scripted_llm import Events, Fault, delta, question_of

HELLO = says("user", "Hello")
THINKS_ON = Events([delta(reasoning_content="Perhaps the answer is 5. Or"), delta("length")])
THINKS_UNSEEN = Events([delta("length", content="")])


def opened(llm, **changes):
    return open_llm(Settings(**{"llm_url": llm.url, **changes}))


@pytest.fixture
async def remote(llm):
    remote = await opened(llm)
    yield remote
    await remote.close()


async def test_a_servers_model_has_room_to_think(solve, llm):
    llm.reply_in_turn(f"<think>{'hm ' * 2000}</think>The answer is 7.")
    assert (await solve(memory="off")).answer == "7"


@pytest.mark.parametrize("reply", [THINKS_ON, THINKS_UNSEEN])
async def test_a_budget_that_thinking_has_used_up_is_named_and_is_no_answer(solve, llm, reply):
    llm.reply_in_turn(reply)
    answer = await solve()
    assert answer.error.code == "token_limit"
    assert "max_tokens" in answer.error.message
    assert len(llm.requests) == 1


async def test_the_effort_and_further_parameters_are_passed_on(llm):
    extra = '{"top_k": 20, "temperature": null}'
    remote = await opened(llm, llm_reasoning_effort="low", llm_parameters=extra)
    await complete(remote, HELLO, 5)
    async with aclosing(remote.stream(HELLO, 5, Meter(), Sampling(reasoning_effort="high"))) as s:
        await anext(s)
    await remote.close()
    assert [request["reasoning_effort"] for request in llm.requests] == ["low", "high"]
    assert llm.requests[0]["top_k"] == 20
    assert "temperature" not in llm.requests[0]


@pytest.mark.parametrize("parameters", ["top_k=20", "[1]", '{"model": "other"}'])
def test_further_parameters_are_checked_at_the_start(parameters):
    with pytest.raises(ValidationError, match="llm_parameters"):
        Settings(llm_parameters=parameters)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "maximum context length is 1000 tokens, you asked 587 in the messages, {} more"),
        (400, "'max_tokens' is too large: {}. maximum context length is 1000. 587 input tokens"),
        (400, "The maximum context length is 1000 tokens. It has at least 900 input tokens."),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 1000. Given: 587 `inputs` tokens"),
        (400, "max_tokens is too large: {}. This model supports at most 413 completion tokens."),
        (400, "Please reduce the length of the messages or completion."),
        (429, "Request too large on tokens per min (TPM): Limit 1000, Requested {1}."),
    ],
)
async def test_max_tokens_is_lowered_to_fit(remote, llm, status, words):
    def within_a_window_of_1000(request):
        limit = request["max_tokens"]
        return Fault(status, words.format(limit, limit + 587)) if limit > 413 else "It fits."

    llm.reply = within_a_window_of_1000
    assert (await complete(remote, HELLO, 8192))[0] == "It fits."
    assert llm.requests[-1]["max_tokens"] > 200


@pytest.mark.parametrize(
    "fault",
    [
        Fault(400, "maximum context length is 1000 tokens, and you sent 990 in the messages"),
        Fault(429, "Request too large: Limit 30000, Requested 95000.", {"retry-after": "60"}),
    ],
)
async def test_a_prompt_that_can_never_fit_fails_alone(remote, llm, fault):
    llm.reply_in_turn(fault, "fine")
    with pytest.raises(PromptTooLong):
        await complete(remote, HELLO, 8192)
    assert (await complete(remote, HELLO, 5))[0] == "fine"


async def test_a_passing_limit_on_tokens_is_waited_out(remote, llm):
    llm.reply_in_turn(Fault(429, "Rate limit reached: Limit 30000, Used 29000, Requested 2000."))
    with pytest.raises(Outage):
        await complete(remote, HELLO, 5)


@pytest.mark.parametrize("empty", [{}, {"choices": []}, Events([delta("stop", content="")])])
async def test_an_empty_reply_is_asked_for_again(remote, llm, empty):
    llm.reply_in_turn(empty, "fine")
    assert (await complete(remote, HELLO, 5))[0] == "fine"


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ([delta("content_filter")], "llm_refused"),
        ([delta("refusal")], "llm_refused"),
        ([delta(refusal="I cannot"), delta("stop", refusal=" help.")], "llm_refused"),
        ([delta("abort")], "llm_failed"),
        ([delta("error")], "llm_failed"),
    ],
)
async def test_a_reply_that_ends_badly_is_no_answer(solve, llm, ending, code):
    llm.reply_in_turn(Events([delta(content="The answer is 7. But then again"), *ending]))
    answer = await solve()
    assert answer.error.code == code
    assert not answer.answer


@pytest.mark.parametrize(
    "fault",
    [
        Fault(400, body={"object": "error", "message": "Logprobs are not enabled for this model"}),
        Fault(400, body=[{"error": {"code": 400, "message": "Logprobs is not enabled"}}]),
        Fault(400, body={"error": {"message": "No.", "param": "logprobs"}}),
        Fault(422, body={"message": {"detail": [{"loc": ["body", "logprobs"], "msg": "Extra"}]}}),
        Fault(400, body={"error": {"metadata": {"raw": '{"message": "unknown: logprobs"}'}}}),
    ],
)
async def test_a_refused_parameter_is_found_in_any_form_of_error(remote, llm, fault):
    llm.reply = lambda request: fault if "logprobs" in request else "fine"
    assert (await complete(remote, HELLO, 5))[0] == "fine"
    assert llm.requests[-1]["temperature"] == 0


@pytest.mark.parametrize(
    "prompt", ["Which temperature is not supported?", "My api key fails.", "Why max_tokens?"]
)
@pytest.mark.parametrize(
    "echo",
    [
        lambda prompt: Fault(400, f"Invalid content: {prompt!r}"),
        lambda prompt: Fault(400, f"Invalid content near: {prompt[2:-1]}"),
        lambda prompt: Fault(422, body={"detail": [{"msg": "Bad", "input": {"message": prompt}}]}),
    ],
    ids=["whole", "part", "field"],
)
async def test_an_error_that_echoes_its_prompt_changes_nothing_for_others(
    remote, llm, prompt, echo
):
    llm.reply = lambda request: echo(prompt) if question_of(request) == prompt else "fine"
    await complete(remote, HELLO, 5)
    with pytest.raises(PromptRefused):
        await complete(remote, says("user", prompt), 5)
    await complete(remote, HELLO, 5)
    assert llm.requests[-1] == llm.requests[0]


async def test_what_is_refused_beside_one_problems_effort_is_still_sent_for_others(solve, llm):
    refusal = Fault(400, "temperature is not supported with this effort")
    llm.reply = lambda request: (
        refusal if {"temperature", "reasoning_effort"} <= request.keys() else "fine"
    )
    assert (await solve(sampling={"reasoning_effort": "high"})).answer == "fine"
    await solve()
    assert llm.requests[-1]["temperature"] == 0


async def test_a_key_that_may_not_list_models_still_serves_a_named_one(llm):
    llm.listing_status = 401
    remote = await opened(llm, llm_model="named")
    await remote.check()
    assert (await complete(remote, HELLO, 2))[0] == "First we"
    await remote.close()


async def test_azures_version_stays_a_query(llm):
    url = f"{llm.url}?api-version=2024-10-21"
    remote = await opened(llm, llm_url=url, llm_api_key=SecretStr("k"))
    await complete(remote, HELLO, 5)
    await remote.close()
    [(path, headers)] = llm.addresses
    assert path == "/v1/chat/completions?api-version=2024-10-21"
    assert headers["api-key"] == "k"


def with_a_window_of(window):
    def reply(request):
        usage = {"prompt_tokens": min(len(question_of(request).split()), window)}
        return {"choices": [{"message": {"content": "Yes."}}], "usage": usage}

    return reply


@pytest.mark.parametrize(
    ("reply", "status", "words"),
    [
        (lambda _: THINKS_ON, "failed", "HIPPOSTREAM_MAX_TOKENS"),
        (lambda _: "", "failed", "no text"),
        (with_a_window_of(4096), "warning", "read only 4,096 tokens"),
        (with_a_window_of(32768), "ok", "answers"),
    ],
)
async def test_the_doctor_finds_a_model_that_would_answer_badly(
    settings, llm, reply, status, words
):
    llm.reply = reply
    [finding] = [each async for each in examine(settings) if each.check == "llm"]
    assert finding.status == status
    assert words in finding.message
