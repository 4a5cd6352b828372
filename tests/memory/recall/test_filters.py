"""A filter gives only what passes it, and finds that among any number of nearer sources."""

import pytest
from pydantic import ValidationError

from hippostream.memory.recall import eligibility
from hippostream.memory.store.steps import StepReader
from hippostream.schemas.inputs import RecallOptions
from tests.support.memory import APPLES, LIKE_APPLES
from tests.support.samples.documents import DIRECTOR, FILM, QUESTION

ASKED = "When does the ferry leave?"
DAY = 24 * 3600 * 1000


@pytest.fixture(params=["step", "passage"])
def said(request):
    def said(id_, text, **fields):
        shape = {"text": text} if request.param == "passage" else {"problem": text, "steps": [text]}
        return {"id": id_, **shape, **fields}

    return said


@pytest.mark.parametrize(
    "only",
    [
        {"where": {"port": "Wick", "open": True}},
        {"where": {"port": ["Oban", "Wick"]}},
        {"data_subject": "ilse"},
        {"since": "1970-01-03", "until": "1970-01-03"},
    ],
    ids=str,
)
async def test_one_source_is_found_behind_many_nearer_ones(remember, sources, said, only):
    others = (
        said(
            n,
            f"The ferry leaves at {n}.",
            metadata={"port": "Hull", "open": True},
            updated_at=n % 2 * 5 * DAY,
        )
        for n in range(150)
    )
    hers = {
        "metadata": {"port": "Wick", "open": True},
        "data_subject": "ilse",
        "updated_at": 2 * DAY + 9,
    }
    await remember(said("hers", "Soup is served at noon.", **hers), *others)
    assert await sources(ASKED, **only) == ["hers"]


async def test_an_old_source_is_found_where_too_many_pass_to_be_searched_exactly(
    remember, sources, said, monkeypatch
):
    monkeypatch.setattr(eligibility, "MOST_SEARCHED_EXACTLY", 3)
    wick = {"metadata": {"port": "Wick"}}
    await remember(said("old", "The ferry leaves at six.", **wick), said("other", ASKED))
    await remember(*(said(n, f"Soup number {n} is served.", **wick) for n in range(6)), time=2)
    found = await sources(ASKED, where={"port": "Wick"})
    assert found[0] == "old"
    assert "other" not in found


async def test_a_step_that_two_sources_share_is_named_for_the_one_that_passes(remember, sources):
    await remember(*({**APPLES, "id": name, "metadata": {"by": name}} for name in ("ann", "bo")))
    assert await sources(LIKE_APPLES, where={"by": "bo"}) == ["bo", "bo"]


async def test_a_change_of_metadata_alone_counts(remember, sources, said):
    await remember(said("a", ASKED, metadata={"port": "Hull"}))
    await remember(said("a", ASKED, metadata={"port": "Wick"}), time=2)
    assert [await sources(ASKED, where={"port": p}) for p in ("Hull", "Wick")] == [[], ["a"]]


async def test_no_path_leads_through_a_document_that_fails_the_filter(remember, items):
    await remember(FILM, {**DIRECTOR, "metadata": {"public": True}})
    [item] = await items(QUESTION, where={"public": True})
    assert (item.source_id, item.path) == ("director", [])


async def test_a_problem_is_shown_only_what_passes(remember, solve, llm):
    await remember(APPLES, FILM, {**DIRECTOR, "metadata": {"public": True}})
    answer = await solve(
        "Where did Mirela Dovance grow up?", memory="facts", where={"public": True}
    )
    assert [item.source_id for item in answer.recalled] == ["director"]
    assert "Tarnwick, where her parents kept bees. (as of 1970-01-01)" in str(llm.requests[0])
    assert (await solve(memory="task", where={"public": True})).recalled == []


async def test_a_long_list_is_matched_by_its_last_member(remember, sources, said):
    await remember(said("ferry", ASKED, metadata={"ports": list(range(40))}))
    assert await sources(ASKED, where={"ports": 39}) == ["ferry"]


def test_a_blank_data_subject_is_refused_and_not_taken_for_everybody():
    with pytest.raises(ValidationError, match="data_subject is blank"):
        RecallOptions(data_subject=" ")


async def test_a_code_that_many_others_hold_is_found_among_ones_own_neighbours(
    remember, sources, said
):
    theirs = [said(f"a{n}", f"Pump {n} gave ERR-4711.") for n in range(80)]
    hers = [said(f"b{n}", f"It gave ERR-47{n}.") for n in range(12, 40)]
    await remember(*theirs)
    await remember(
        said("z", "Soup was spilt on the quay at noon, see ERR-4711."), *hers, data_subject="ilse"
    )
    assert (await sources("ERR-4711", data_subject="ilse"))[0] == "z"


async def test_a_run_that_is_hidden_from_the_reader_is_not_read_again_for_each_step(
    remember, recall, monkeypatch
):
    said = [("user", ASKED), *(("assistant", f"It leaves at {n}.") for n in range(2))] * 100
    messages = [{"role": role, "content": text} for role, text in said]
    await remember({"id": "nobody's", "messages": messages})
    read, sources = [], StepReader.sources
    monkeypatch.setattr(StepReader, "sources", lambda *a: read.extend(a[1]) or sources(*a))
    options = eligibility.OptionsWithReader(reader=eligibility.Reader("ilse"), kind="step")
    assert await recall.items(ASKED, options) == []
    assert 1 <= len(read) <= 2  # by keyword and by vector
