"""What is kept, published and learned of an answer."""

from unittest.mock import Mock

import pytest

from hippostream import Problem
from hippostream.privacy.events import masked
from tests.support.changes import keys_holding

KEY = "sk-" + "a1B2" * 8
KEY_LINE = "MIIEvQ" + "x9Kd" * 12


async def test_a_secret_reaches_neither_the_llm_nor_the_answer_nor_redis(
    workers, client, llm, database, settings
):
    llm.reply_in_turn(f"Use {KEY}.\n-----BEGIN PRIVATE KEY-----\n{KEY_LINE}\nThe answer is {KEY}.")
    workers.query()
    conversation = [{"role": "user", "content": f"Is {KEY} good?"}]
    problem = Problem(
        id="p", problem=KEY, instructions=KEY, conversation=conversation, expected_answer=KEY
    )
    answer = await client.ask(problem)
    assert answer.answer == "[masked API key]"
    assert answer.correct is None
    assert KEY not in str(llm.requests)
    for secret in (KEY, KEY_LINE):
        assert secret not in answer.model_dump_json()
        assert await keys_holding(database.redis, settings.namespace, secret) == []
    assert await client.ask(problem) == answer


@pytest.mark.parametrize(
    ("reply", "max_tokens"), [("The answer is 7 or 8.", 99), ("She starts with 8 and more", 4)]
)
async def test_an_unclear_answer_gets_no_verdict_and_teaches_nothing(
    workers, client, llm, kafka, reply, max_tokens
):
    llm.reply_in_turn(reply)
    workers.query()
    problem = Problem(problem="How many?", expected_answer="8", max_tokens=max_tokens)
    answer = await client.ask(problem)
    assert answer.correct is None
    assert "no verdict" in answer.warnings[-1]
    assert kafka.size("feedback") == 0


async def test_a_problem_is_masked_once(workers, client, monkeypatch):
    monkeypatch.setattr("hippostream.workers.masking.masked", masking := Mock(wraps=masked))
    workers.query()
    await client.ask(Problem(problem="What is six times seven?"))
    assert masking.call_count == 1
