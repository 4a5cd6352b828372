import pytest

from hippostream.cli.output import format_stats
from hippostream.memory.model.utility import Tally, Trial, Utility, group_of
from hippostream.operations.browsing.inspection import retired_items
from tests.support.changes import pardon, ruling, verdict
from tests.support.memory import APPLES, LIKE_APPLES, arrival
from tests.support.samples.documents import DIRECTOR, FILM, QUESTION

RIVAL = {**APPLES, "id": "rival", "solution": "Add them: 8 + 5 = 13."}


async def tally(store, item):
    return (await store.verdicts.utilities("default", [item]))[item].own


async def test_a_verdict_counts_once_and_a_later_one_replaces_it(writer, store):
    first, later = verdict("p", True, ["a", "b"], 5), verdict("p", False, ["b"], 6)
    statuses = await writer.apply([first, first, later, first, later])
    assert statuses == ["applied", "duplicate", "applied", "superseded", "duplicate"]
    assert await tally(store, "a") == Tally()
    assert await tally(store, "b") == Tally(wrong=1)


async def test_utility_decides_between_steps_that_are_equally_near(writer, recall):
    await writer.apply([arrival(APPLES), arrival(RIVAL)])
    for number in range(2):
        leader, other = await recall.examples("default", LIKE_APPLES, 2)
        await writer.apply([verdict(f"{number}{n}", False, [leader.id]) for n in range(number + 1)])
        assert (await recall.examples("default", LIKE_APPLES, 1))[0].id == other.id


async def test_an_item_that_keeps_failing_is_retired_and_can_be_brought_back(writer, recall, store):
    await writer.apply([arrival(APPLES)])
    [example] = await recall.examples("default", LIKE_APPLES, 1)
    await writer.apply([verdict(n, False, [example.id]) for n in range(4)])
    assert await recall.examples("default", LIKE_APPLES, 1)
    await writer.apply([verdict(4, False, [example.id])])
    assert await recall.examples("default", LIKE_APPLES, 1) == []
    [retired] = await retired_items(store, "default")
    assert retired.item.text == example.recalled.text
    assert retired.wrong == 5

    await writer.apply([pardon(example.id, 6), verdict(5, False, [example.id], 7)])
    assert await recall.examples("default", LIKE_APPLES, 1)
    assert await tally(store, example.id) == Tally(wrong=1)


async def test_a_good_step_is_found_behind_many_retired_ones(writer, recall):
    bad = [arrival({"problem": LIKE_APPLES, "steps": [f"It is {n}."]}) for n in range(40)]
    items = [each.source.step_ids[0] for each in bad]
    await writer.apply([*bad, arrival(APPLES), *(verdict(n, False, items) for n in range(5))])
    assert [m.source.id for m in await recall.examples("default", LIKE_APPLES, 3)] == ["apples"]


async def test_a_passage_that_keeps_failing_is_retired(writer, passages, store):
    await writer.apply([arrival(FILM), arrival(DIRECTOR)])
    film, director = await passages.graph("default", QUESTION, 2)
    await writer.apply([verdict(n, False, [director.id]) for n in range(5)])
    assert [found.id for found in await passages.graph("default", QUESTION, 2)] == [film.id]
    assert (await retired_items(store, "default"))[0].item.source_id == "director"


def test_an_item_is_not_retired_for_a_model_that_fails_with_any():
    own = Tally(right=3, wrong=12)
    assert Utility.among(Tally(right=800, wrong=200), own).is_retired
    assert not Utility.among(Tally(right=200, wrong=800), own).is_retired


@pytest.mark.parametrize("order", [1, -1])
async def test_a_late_verdict_sets_a_trajectorys_outcome_in_either_order(
    writer, recall, store, embedded, order
):
    await writer.apply([arrival(APPLES, 9, outcome="unknown"), ruling("apples", True)][::order])
    assert (await recall.examples("default", LIKE_APPLES, 1))[0].recalled.outcome == "correct"
    embedded.clear()
    later = ruling("apples", False, 6)
    statuses = await writer.apply([later, later, ruling("apples", True)])
    assert statuses == ["applied", "duplicate", "superseded"]
    assert embedded == []
    assert await recall.examples("default", LIKE_APPLES, 1) == []

    await writer.apply([arrival(APPLES, outcome="unknown", updated_at=7)])
    assert (await store.source("default", "apples")).outcome == "unknown"


def test_the_control_group_is_a_set_share_chosen_by_id():
    groups = [group_of("default", str(n), 0.2) for n in range(2000)]
    assert groups.count("control") == pytest.approx(400, abs=50)
    assert groups == [group_of("default", str(n), 0.2) for n in range(2000)]
    assert group_of("default", "1", 0) is None
    assert group_of("default", "1", 1) == "control"


def test_the_gain_has_newcombes_interval():
    """The first example of his 1998 paper: 56 of 70 against 48 of 80."""
    gain = Trial.of(Tally(right=56, wrong=14), Tally(right=48, wrong=32)).gain
    assert (gain.value, gain.low, gain.high) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)
    assert Trial.of(Tally(right=1), Tally()).gain is None


@pytest.mark.parametrize(
    ("right_with_memory", "groups", "warnings"),
    [
        (2, ("memory", "control"), ["Memory hurts"]),
        (2, (None, None), ["Memory may hurt"]),
        (14, ("memory", "control"), []),
    ],
)
async def test_stats_say_so_if_the_memory_does_harm(
    writer, store, right_with_memory, groups, warnings
):
    aided = [verdict(f"a{n}", n < right_with_memory, ["x"], group=groups[0]) for n in range(20)]
    unaided = [verdict(f"u{n}", n < 15, [], group=groups[1]) for n in range(20)]
    await writer.apply(aided + unaided)
    stats = await store.stats("default")
    assert [warning.partition(":")[0] for warning in stats.warnings] == warnings
    assert all(warning in format_stats(stats) for warning in stats.warnings)
