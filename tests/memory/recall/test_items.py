"""What a recall lists: the relevant, each thing once, the newer first, and of a bounded size."""

import json

import pytest

from hippostream import Recalled
from hippostream.schemas.limits import MAX_STATE_CHARS
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES
from tests.support.samples.documents import DECOYS, DIRECTOR, FILM, QUESTION
from tests.support.samples.runs import REBOOKING, acts, says

BIOGRAPHY = {"id": "memoir", "title": "My", "text": "My is a singer who played live in the City."}


def long_run(calls):
    made = [m for n in range(calls) for m in acts(f"tide_{n}", f"The tide at pier {n}. " * 20)]
    return {"id": "long", "messages": [*says("user", "Read every tide gauge."), *made]}


@pytest.mark.parametrize(
    "question", ["How do I descale my kettle?", "Where do otters live?", "Which City has trams?"]
)
async def test_an_unrelated_question_is_related_to_nothing(remember, items, question):
    await remember(APPLES, CIRCLE, FILM, DIRECTOR, BIOGRAPHY, *DECOYS)
    found = await items(question)
    assert len(found) == 5
    assert not any(item.path for item in found)
    assert await items(question, min_relevance=0.3) == []


async def test_a_second_hop_is_relevant_through_the_first(remember, sources):
    await remember(APPLES, FILM, DIRECTOR, *DECOYS)
    assert (await sources(QUESTION, min_relevance=0.3))[:2] == ["film", "director"]


async def test_steps_and_passages_are_merged_by_relevance(remember, items):
    await remember(APPLES, CIRCLE, FILM, DIRECTOR)
    of_facts, of_steps = await items(QUESTION), await items(LIKE_APPLES)
    assert [item.kind for item in of_facts[:2]] == ["passage"] * 2
    assert [item.source_id for item in of_steps[:2]] == ["apples"] * 2
    for found in (of_facts, of_steps):
        assert found == sorted(found, key=lambda item: -item.relevance)


async def test_a_step_that_many_repeat_or_reword_is_listed_once_with_its_count(remember, items):
    remedies = ["Pump the bilge."] * 60 + ["Pump out the bilge.", "Patch the hull."]
    await remember(
        *(
            {"problem": f"Boat {n} is taking on water.", "steps": [r]}
            for n, r in enumerate(remedies)
        )
    )
    found = await items("The boat is taking on water.", limit=4)
    assert sorted(item.count for item in found) == [1, 61]
    assert "Patch the hull." in [item.text for item in found]


async def test_the_same_text_is_listed_once_whichever_numbers_its_problems_gave(remember, items):
    problems = ["Pack 4 crates with 5 jars each.", "Pack 4 crates of jars.", "Pack the crates."]
    await remember(*({"problem": each, "steps": ["That is 4 * 5 = 20 jars."]} for each in problems))
    assert [item.count for item in await items("How many jars are in the crates?")] == [3]


@pytest.mark.parametrize(
    "steps",
    [
        ["Tom gives Ann 5 apples.", "Ann gives Tom 5 apples.", "Tom never gives Ann 5 apples."],
        ["Raise the limit in pump.conf.", "Raise the limit in hull.conf."],
        ["Restart the north pump.", "Restart the fuel pump."],
    ],
)
async def test_steps_that_differ_in_their_sense_are_all_listed(remember, items, steps):
    await remember(*({**APPLES, "id": step, "steps": [step]} for step in steps))
    assert sorted(item.text for item in await items(LIKE_APPLES)) == sorted(steps)


async def test_calls_are_one_item_if_only_their_runs_data_differs(remember, items):
    def fetching(n, tool):
        calls = acts(tool, "Done.", order_id=f"A-{n}071")
        return {"messages": [*says("user", f"Fetch order A-{n}071."), *calls]}

    await remember(*map(fetching, range(4), ["fetch_v1"] * 3 + ["fetch_v2"]))
    found = await items("Fetch an order.")
    assert sorted((item.tool, item.count) for item in found) == [("fetch_v1", 3), ("fetch_v2", 1)]


async def test_one_run_fills_the_list_only_if_there_is_no_other(remember, sources):
    await remember(long_run(60))
    assert await sources("the tide at a pier") == ["long"] * 5
    others = ["Ask the harbour master.", "Look at the almanac.", "Watch the water line."]
    await remember(*({"problem": f"When is high tide? {each}", "steps": [each]} for each in others))
    assert (await sources("the tide at a pier")).count("long") == 2


async def test_a_long_runs_state_is_cut_in_its_middle(remember, items):
    await remember(long_run(60))
    [item] = await items("tide_59", limit=1)
    assert len(item.state) == MAX_STATE_CHARS
    assert item.state.startswith("Read every tide gauge.")
    assert item.state.endswith("pier 58.")


@pytest.mark.parametrize("room", [1, 100, 700, 3000])
async def test_max_chars_bounds_all_the_texts_together(remember, items, room):
    await remember(long_run(8), FILM)
    found = await items("the tide at pier 7", max_chars=room)
    texts = [
        getattr(item, name) or "" for item in found for name in ("text", "title", "next", "state")
    ]
    assert room / 2 < sum(map(len, texts)) <= room


@pytest.mark.parametrize("kind", ["step", "passage"])
async def test_of_two_that_are_about_as_relevant_the_newer_leads(remember, items, kind):
    def fact(id_, text, time):
        fields = {"text": text} if kind == "passage" else {"problem": "Ferries", "steps": [text]}
        return {"id": id_, "updated_at": time, "metadata": {"by": id_}, **fields}

    await remember(
        fact("old", "The night ferry leaves from pier 2.", "2023-03-01T00:00:00Z"),
        fact(
            "new",
            "Since the storm, pier 9 is where the ferry goes from at night.",
            "2026-03-01T00:00:00Z",
        ),
        fact("newest", "The harbour cafe sells soup.", "2026-06-01T00:00:00Z"),
    )
    found = await items("Which pier does the night ferry currently leave from?")
    assert [(item.metadata["by"], item.updated_at.year) for item in found[:2]] == [
        ("new", 2026),
        ("old", 2023),
    ]
    assert found[0].score >= found[1].score


async def test_a_newer_passage_about_another_name_does_not_lead(remember, sources):
    await remember({"id": "hull", "text": "The fee in Hull is 4 pounds a night.", "updated_at": 1})
    await remember(
        {"id": "leith", "text": "The fee in Leith is 6 pounds a night.", "updated_at": 10**12}
    )
    assert await sources("What is the current fee in Hull?") == ["hull", "leith"]


async def test_a_passage_is_found_by_its_heading(remember, items):
    filler = "\n\n".join(["Visitors sign the book at the gate, and wait to be called."] * 40)
    ports = {"Hull": 4, "Leith": 6, "Wick": 9}
    sections = (
        f"## {port}\n\n{filler}\n\nA berth costs {fee} pounds." for port, fee in ports.items()
    )
    await remember({"text": "---\nedition: 3\n---\n# Ports\n\n" + "\n\n".join(sections)})
    [item] = await items(
        "How many pounds does a berth cost in Leith?", limit=1, where={"edition": 3}
    )
    assert item.text.startswith("# Ports\n## Leith\n")
    assert item.text.endswith("6 pounds.")


async def test_a_request_is_found_after_a_greeting_and_later_in_a_run(remember, items):
    def greeted(request, tool):
        opening = [*says("user", "Hi"), *says("assistant", "Hello! How can I help?")]
        return {"messages": [*opening, *says("user", request), *acts(tool, "done")]}

    await remember(
        greeted("My crane is stuck.", "oil"), greeted("The lamp is out.", "relight"), APPLES
    )
    await remember({"messages": REBOOKING})
    for request, tool in [
        ("The crane has got stuck.", "oil"),
        ("Post me a receipt.", "mail_receipt"),
    ]:
        assert (await items(says("user", request), limit=1))[0].tool == tool


@pytest.mark.parametrize("limit", [3, 5])
async def test_no_unrelated_step_takes_a_relevant_ones_place_or_its_relevance(
    remember, items, limit
):
    steps = ["Find the leak.", "Start the pump.", "Plug the hole.", "Dry the hold.", "Log it."]
    await remember(
        {"id": "leak", "problem": "The boat is taking on water.", "steps": steps}, APPLES, CIRCLE
    )
    found = await items("The boat is taking on water.", limit=limit)
    assert all(item.relevance < 0.3 for item in found if item.source_id != "leak")
    related = await items("The boat is taking on water.", limit=limit, min_relevance=0.3)
    assert [item.source_id for item in related] == ["leak"] * limit


async def test_an_items_metadata_is_bounded(remember, items):
    await remember({**APPLES, "metadata": {"by": "Zoé", "log": "x" * 100_000}})
    assert (await items(LIKE_APPLES))[0].metadata == {"by": "Zoé"}


async def test_front_matter_gives_a_title_and_tags(remember, items):
    await remember({"text": "---\ntitle: Wick\ntags: [fees, north]\n---\nA berth costs 9 pounds."})
    assert [item.title for item in await items("berth", where={"tags": "north"})] == ["Wick"]


async def test_an_item_is_dumped_as_plain_json_and_read_back(remember, items):
    await remember({**APPLES, "updated_at": "2026-03-01T09:00:00Z"})
    [item] = await items(LIKE_APPLES, limit=1)
    dumped = json.loads(json.dumps(item.model_dump()))
    assert dumped["updated_at"] == "2026-03-01T09:00:00Z"
    assert Recalled(**dumped) == item
