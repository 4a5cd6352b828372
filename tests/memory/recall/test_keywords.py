"""What a vector cannot tell from its like is found by its letters."""

import json

import pytest

from tests.support.memory import APPLES
from tests.support.samples.runs import acts, says

CODES = [f"DOCK-{70310 + n}" for n in range(20)]


def ticket(code):
    return {"id": code, "problem": f"Ticket {code}: the crane is stuck.", "solution": "Oil it."}


def note(code):
    return {"id": code, "text": f"Ticket {code} is about a crane that was stuck."}


@pytest.mark.parametrize("source", [ticket, note])
async def test_a_code_finds_what_holds_it_however_it_is_written(remember, items, source):
    await remember(*map(source, CODES), source("DOCK70999"))
    for asked, held in [
        *((each, "DOCK-70317") for each in ("DOCK-70317", "dock70317", "DOCK 70317", "#70317")),
        ("What became of DOCK-70317?", "DOCK-70317"),
        ("DOCK-70999", "DOCK70999"),
    ]:
        [item] = await items(asked, limit=1)
        assert (asked, item.source_id) == (asked, held)
        assert item.relevance > 0.5, asked


@pytest.mark.parametrize("source", [ticket, note])
async def test_a_code_that_nothing_holds_is_related_to_nothing(remember, sources, source):
    await remember(*map(source, CODES))
    assert await sources("DOCK-70331", min_relevance=0.3) == []


async def test_a_request_with_a_new_code_still_finds_its_like(remember, sources):
    await remember(ticket(CODES[0]), APPLES)
    asked = "Ticket DOCK-99123: our crane got stuck again."
    assert await sources(asked, min_relevance=0.3) == [CODES[0]]


async def test_a_code_or_a_file_finds_the_very_call_even_in_what_was_cut(remember, items):
    def run(n):
        holds = json.dumps([{"hold": f"KX{n}Q{row:02d}Z", "state": "sealed"} for row in range(60)])
        calls = [*acts("open", "read", path=f"docs/manifest{n}.yaml"), *acts("list_holds", holds)]
        return {"id": n, "messages": [*says("user", "Check the cargo."), *calls]}

    await remember(*map(run, range(12)))
    [listing], [opening] = await items("KX7Q30Z", limit=1), await items("manifest4.yaml", limit=1)
    assert "KX7Q30Z" not in listing.text
    assert (listing.source_id, listing.tool) == ("7", "list_holds")
    assert (opening.source_id, opening.tool) == ("4", "open")


@pytest.mark.parametrize("kind", ["step", "passage"])
async def test_text_without_spaces_is_found(remember, sources, kind):
    texts = ["码头的起重机坏了", "仓库的冰箱漏水", "渡轮因为浓雾停航", "邮箱密码忘记了"]
    shape = (
        (lambda t: {"text": t})
        if kind == "passage"
        else lambda t: {"problem": t, "steps": ["请报修"]}
    )
    await remember(*({"id": n, **shape(text)} for n, text in enumerate(texts)))
    assert [
        (await sources(word))[0] for word in ("起重机", "冰箱漏水怎么办", "浓雾", "密码")
    ] == list("0123")
    assert await sources("红烧肉的做法是什么？", min_relevance=0.3) == []


async def test_keywords_go_with_their_source(remember, sources, store, database):
    await remember(ticket(CODES[0]))
    await remember({**APPLES, "id": CODES[0]}, time=2)
    held = await database.redis.zrange(store.keys.shard("default", 0).keywords, 0, -1)
    assert not any(each.startswith(("crane", "dock")) for each in held)
    assert await sources("crane", min_relevance=0.3) == []
