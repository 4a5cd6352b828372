"""Documents in the graph, and recall over it, on a real Redis with the real embedder."""

import asyncio
import random

import pytest

from hippostream.memory.recall.graph.synonyms import synonyms_of
from hippostream.memory.recall.passages import PassageRecall
from hippostream.memory.store.graph import MOST_LINKS, GraphReader
from hippostream.memory.store.store import Stats
from hippostream.memory.write.indexer import Indexer
from tests.support.memory import APPLES, arrival, open_memory, records
from tests.support.samples.documents import (
    CHINESE,
    CHINESE_NAMES,
    DECOYS,
    DIRECTOR,
    ENGLISH,
    FILM,
    GERMAN,
    QUESTION,
)


@pytest.fixture
def paths(passages):
    async def paths(question, limit=3, tenant="default"):
        found = await passages.graph(tenant, question, limit)
        return {each.recalled.source_id: each.recalled.path for each in found}

    return paths


@pytest.mark.parametrize(
    ("story", "bridge"),
    [
        (ENGLISH, "Mirela Dovance"),
        (GERMAN, "Käthe Größel"),
        (CHINESE, "陆景棠"),
        (CHINESE_NAMES, "陆景棠"),
    ],
    ids=["english", "german", "chinese", "chinese names"],
)
async def test_two_documents_are_both_found_whichever_came_first(remember, paths, story, bridge):
    question, first, second, decoys = story
    for tenant, order in (("a", (first, second)), ("b", (second, first))):
        await remember(order[0], *decoys, tenant=tenant)
        await remember(order[1], tenant=tenant)
        found = await paths(question, tenant=tenant)
        assert found.keys() >= {"first", "second"}
        assert found["second"][-1] == bridge


def notes(**texts):
    return [
        {"id": title, "title": title, "text": f"# {title}\n\n{text}"}
        for title, text in texts.items()
    ]


NOTES = notes(
    Loans="Check the small print. Books go back by Friday, with the slip. Fines are 2 euros.",
    Boiler="Check the gauge each Friday. A small leak is normal.\n\n## Next Steps\n\nBleed it.",
    Choir="Check your part. We post the songs in Teams.\n\n## Next Steps\n\nLearn the descant.",
    Laptops="They come with Microsoft Office. Press Save often.",
    Office="It is swept at dusk.",
    Slip="Wet stairs are a danger. Post a photo in Teams.",
    Scanner="It sends its pages to scand. Check the glass.",
    scand="Ines Varga looks after it.",
    Piano="It is tuned by Ottoline Marsh.",
    Suppliers="The phone number of Ottoline Marsh is 555 0199.",
    Schlüssel="Der Schlüssel liegt drei Tage im Büro.",
    Kantine="Die Kantine neben dem Büro ist fünf Tage offen.",
)


async def test_relevance_passes_by_a_name_that_both_mention_and_by_no_common_word(remember, items):
    await remember(*NOTES, {"id": "untitled", "text": "Save the rain for the roses."})
    for question, expected in {
        "book fines": {"Loans": []},
        "How high are the fines on library loans?": {"Loans": ["Loans"]},
        "Is a leak of the boiler bad?": {"Boiler": ["Boiler"]},
        "Where does the choir publish its songs?": {"Choir": ["Choir"]},
        "Which software do new laptops come with?": {"Laptops": ["Laptops"]},
        "Wo liegt der Schlüssel?": {"Schlüssel": ["Schlüssel"]},
        "Who looks after the server that gets the scanner's pages?": {
            "Scanner": ["Scanner"],
            "scand": ["Scanner", "scand"],
        },
        "What is the number of the piano's tuner?": {
            "Piano": ["Piano"],
            "Suppliers": ["Piano", "Ottoline Marsh"],
        },
    }.items():
        found = await items(question, min_relevance=0.3)
        assert {item.source_id: item.path for item in found} == expected


async def test_a_path_of_several_hops_is_shown_whole(remember, paths):
    town = {"id": "town", "title": "Tarnwick", "text": "It lies on the Olven."}
    await remember(FILM, DIRECTOR, town)
    found = await paths("Which river flows through the home town of The Salt Orchard's director?")
    assert found["town"] == ["The Salt Orchard", "Mirela Dovance", "Tarnwick"]


async def test_a_path_has_only_names_that_are_written(remember, paths):
    await remember(
        *notes(
            Regatta="It was founded by Edda Lorne, who wrote The Tide.",
            **{"Edda Maria Lorne": "She grew up in Senn.", "The Long Tide": "It is a board game."},
        )
    )
    found = await paths("Where was the regatta's founder born?")
    assert found["Edda Maria Lorne"] == ["Regatta", "Edda Lorne", "Edda Maria Lorne"]
    assert found["The Long Tide"] == []


async def test_similarity_alone_misses_the_second_hop(remember, passages):
    await remember(FILM, DIRECTOR, *DECOYS)
    found = await passages.dense("default", QUESTION, 5)
    assert "director" not in [each.passage.source_id for each in found]


async def test_a_path_begins_at_the_questions_entity_in_any_letter_case(remember, paths):
    await remember(FILM, DIRECTOR, *DECOYS)
    assert (await paths(QUESTION.lower()))["director"] == ["The Salt Orchard", "Mirela Dovance"]


async def test_a_synonym_links_and_a_name_with_another_digit_does_not(remember, paths):
    await remember(
        {"id": "trip", "title": "Anouk Verhel", "text": "Anouk Verhel sailed on Stormrider 11."},
        {"id": "job", "title": "Bram Oost", "text": "Bram Oost works for Kellerman Shipyards."},
        {"id": "other ship", "title": "Stormrider 12", "text": "It was built of oak."},
        {"id": "yard", "title": "Kellermann Shipyard", "text": "It lies on a cold estuary."},
        *DECOYS,
    )
    path = (await paths("Where is the employer of Bram Oost?"))["yard"]
    assert path == ["Bram Oost", "Kellerman Shipyards", "Kellermann Shipyard"]
    for path in (await paths("Which ship did Anouk Verhel sail on?", 20)).values():
        assert "Stormrider 12" not in path


@pytest.mark.parametrize(
    ("name", "same"), [("super bowl xlv", False), ("the super bowl xli", True)]
)
async def test_names_that_differ_in_a_roman_numeral_are_no_synonyms(
    remember, store, recall, name, same
):
    await remember({"title": "Super Bowl XLI", "text": "It rained."})
    found = await synonyms_of([name], GraphReader(store, "default"), recall.embedder)
    assert bool(found[name]) is same


async def test_given_triples_link_what_has_no_name(remember, paths):
    await remember(
        {
            "id": "cause",
            "text": "this damage is set off by the first.",
            "triples": [["rust", "causes", "zq"]],
        },
        {"id": "cure", "text": "oiling helps there.", "triples": [["zq", "is cured by", "oil"]]},
        *DECOYS,
    )
    assert (await paths("what mends the damage of rust?"))["cure"][-1] == "zq"


async def test_with_no_entity_to_start_from_recall_is_plain_similarity(remember, passages):
    await remember(FILM, DIRECTOR, *DECOYS)
    found = await passages.graph("default", "honey beekeeping", 4)
    dense = await passages.dense("default", "honey beekeeping", 4)
    assert [(each.id, each.score) for each in found] == [(each.id, each.score) for each in dense]
    assert found[0].recalled.source_id == "director"
    assert found[0].recalled.path == []
    assert await passages.graph("empty", QUESTION, 4) == []


async def test_a_passage_names_its_place_and_an_edit_embeds_only_what_changed(
    remember, passages, store, embedded
):
    sections = [f"# {topic}\n\n" + f"Here is more on {topic}. " * 45 for topic in ("owls", "tea")]
    await remember({"id": "long", "title": "Notes", "text": "\n\n".join(sections)})
    embedded.clear()
    text = "\n\n".join([sections[0] + "Owls 🦉 hunt voles.", sections[1]])
    await remember({"id": "long", "title": "Notes", "text": text}, time=2)
    assert not any("tea" in each for each in embedded)

    [found] = await passages.graph("default", "tea", 1)
    assert text[slice(*found.recalled.span)] == found.recalled.text == sections[1].strip()
    assert await store.stats("default") == Stats(documents=1, passages=2)


async def test_copies_of_a_text_are_recalled_once_and_crowd_nothing_out(remember, paths):
    await remember(*({**FILM, "id": f"copy-{n}"} for n in range(40)), *DECOYS)
    kinds = sorted(id_.partition("-")[0] for id_ in await paths(QUESTION, 5))
    assert kinds == ["copy"] + ["decoy"] * 4


async def test_a_long_document_does_not_hide_others_that_name_its_subject(remember, paths):
    years = (f"In {year} Mirela Dovance tended her hives. " * 25 for year in range(1960, 1990))
    prize = {"id": "prize", "text": "The Amber Reel prize went to Mirela Dovance."}
    await remember(FILM, {**DIRECTOR, "text": "\n\n".join(years)}, prize)
    assert "prize" in await paths("Which prize did the director of The Salt Orchard win?", 5)


async def test_a_triple_goes_to_the_passage_that_states_it_and_many_fit(remember, store):
    text = "\n\n".join(f"{name} keeps bees. " * 60 for name in ("Ann", "Bo"))
    triples = [["Bo", "keeps", f"hive {n}"] for n in range(501)]
    await remember({"id": "keepers", "text": text, "triples": triples})
    stored = [passage async for _, passage in GraphReader(store, "default").every_passage()]
    assert {passage.text[:2]: len(passage.triples) for passage in stored} == {"An": 0, "Bo": 501}
    assert await store.database.redis.zcard(store.keys.graph("default", 0).relations) == 1002


async def test_a_document_and_a_trajectory_replace_each_other_and_leave_nothing(indexer, store):
    with_triples = {**FILM, "id": "apples", "triples": [["a film", "by", "a woman"]]}
    await indexer.index([arrival(APPLES, 1), arrival(with_triples, 2)])
    assert await store.stats("default") == Stats(documents=1, passages=1)
    assert (await store.source("default", "apples")).title == FILM["title"]

    await indexer.index([arrival(APPLES, 3), arrival(APPLES, tenant="only")])
    assert await records(store) == await records(store, "only")


@pytest.mark.parametrize("shards", [1, 3])
async def test_order_repetition_and_concurrency_change_neither_records_nor_recall(
    database, settings, shards
):
    store, embedder = await open_memory(database, settings.model_copy(update={"shards": shards}))
    indexer, rng = Indexer(store, embedder), random.Random(shards)
    versions = [FILM, DIRECTOR, {**DIRECTOR, "triples": [["Mirela", "likes", "bees"]]}, APPLES]
    events = [{**v, "id": rng.choice("abc"), "updated_at": rng.randrange(4)} for v in versions * 3]
    events += [{"id": f"hub-{n}", "text": f"Lane {n} is in Tarnwick."} for n in range(30)]
    results = []
    for tenant in map(str, range(4)):
        shuffled = [arrival(e, tenant=tenant) for e in rng.sample(events * 2, 2 * len(events))]
        await asyncio.gather(*(indexer.index(shuffled[worker::3]) for worker in range(3)))
        [hub] = (await GraphReader(store, tenant).links(["tarnwick"])).values()
        assert len(hub.mentions) == MOST_LINKS
        [best] = await PassageRecall(store, embedder).graph(tenant, "Where is Lane 7?", 1)
        results.append((await records(store, tenant), hub, best.passage.source_id))
    assert results[0][2] == "hub-7"
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize("text", ["\0 Ann \1", "A " * 3000, "河" * 3000, '"\\ \u2028 Ab'])
async def test_any_text_can_be_stored_and_asked_for(remember, paths, text):
    assert await remember({"id": "odd", "text": text, "title": text[:900]}) == ["indexed"]
    assert list(await paths(text)) == ["odd"]
