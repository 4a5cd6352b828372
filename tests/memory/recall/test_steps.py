import pytest

from hippostream.memory.recall.steps.recall import StepRecall
from hippostream.memory.write.indexer import Indexer
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES, arrival, open_memory


async def test_a_step_comes_with_its_state_its_outcome_and_the_next_step(indexer, recall):
    steps = ["Count the fruit.", "Subtract what was given away.", "3 remain."]
    await indexer.index([arrival(APPLES, steps=steps), arrival(CIRCLE)])
    [match] = await recall.steps("default", "subtract what is given away", 1)
    item = match.recalled
    assert item.source_id == "apples"
    assert item.text == steps[1]
    assert item.next == steps[2]
    assert item.state == f"{APPLES['problem']}\n{steps[0]}"
    assert item.outcome == "correct"


async def test_a_problem_past_the_models_window_does_not_push_out_its_steps(indexer, recall):
    steps = ["Integrate by parts.", "Water the tomatoes.", "Restart the database."]
    await indexer.index([arrival({"problem": "A very long story. " * 2000, "steps": steps})])
    for step in steps:
        [match] = await recall.steps("default", step, 1)
        assert match.recalled.text == step


async def test_examples_are_scored_by_the_cosine_of_the_problems(indexer, recall):
    await indexer.index([arrival(APPLES), arrival(CIRCLE)])
    matches = await recall.examples("default", LIKE_APPLES, 5)
    new, old = await recall.embedder.embed([LIKE_APPLES, APPLES["problem"]])
    assert [(m.source.id, m.position) for m in matches] == [("apples", 0), ("circle", 0)]
    assert matches[0].similarity == pytest.approx(new @ old, abs=0.01)


async def test_a_correct_example_is_found_behind_many_nearer_wrong_ones(indexer, recall):
    wrong = [
        arrival({"problem": LIKE_APPLES, "steps": [f"It is {n}."], "outcome": outcome})
        for n, outcome in enumerate(["incorrect", "unknown"] * 150)
    ]
    await indexer.index([*wrong, arrival(APPLES)])
    assert [m.source.id for m in await recall.examples("default", LIKE_APPLES, 5)] == ["apples"]


async def test_a_shared_step_names_its_correct_source_for_as_long_as_it_has_one(indexer, recall):
    await indexer.index([arrival(APPLES, id="a-wrong", outcome="incorrect"), arrival(APPLES)])
    [example] = await recall.examples("default", LIKE_APPLES, 5)
    assert example.source.id == "apples"

    await indexer.index([arrival(APPLES, 2, outcome="incorrect")])
    assert await recall.examples("default", LIKE_APPLES, 5) == []
    assert await recall.steps("default", LIKE_APPLES, 5, correct_only=True) == []
    assert {m.source.outcome for m in await recall.steps("default", LIKE_APPLES, 5)} == {
        "incorrect"
    }


async def test_nothing_is_recalled_from_another_tenant(indexer, recall):
    await indexer.index([arrival(APPLES, tenant="acme")])
    assert await recall.steps("default", LIKE_APPLES, 5) == []


async def test_recall_merges_the_shards(database, settings):
    store, embedder = await open_memory(database, settings.model_copy(update={"shards": 4}))
    arrivals = [arrival({"problem": f"What is {n} + 1?", "steps": [f"{n + 1}"]}) for n in range(20)]
    await Indexer(store, embedder).index(arrivals)
    matches = await StepRecall(store, embedder).examples("default", "What is 7 + 1?", 20)
    assert {match.source.shard(4) for match in matches} == {0, 1, 2, 3}
    assert matches[0].source.steps == ["8"]
    assert matches == sorted(matches, key=lambda match: -match.similarity)
