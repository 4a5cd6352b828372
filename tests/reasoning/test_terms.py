"""Steps that `auto` carries over from other kinds of problem, since they know what a term means."""

import pytest

from hippostream.reasoning.context.terms import open_terms
from tests.support.memory import arrival
from tests.support.servers.scripted_llm import Fault, question_of

QUOTE = "A school wants 4 crates painted, for 50 each. Quote with the rush fee and the rush rebate."


def rental(step="The rush fee is 17.", term="rush fee", time=1, **fields):
    problem = f"Ada rents 3 tents at 20 dollars. The {term} applies. What is the rent?"
    return arrival({"problem": problem, "steps": ["3 * 20 = 60", step]}, time, **fields)


def texts(answer):
    return [item.text for item in answer.recalled]


@pytest.mark.parametrize(
    ("problem", "is_open"),
    [
        ("With the Rush Fee, how much are 3 chairs?", True),
        ("Add the rush fee to 3 chairs.", True),
        ("The rush fee is $12. How much are 3 chairs with the rush fee?", False),
        ("Add a 5% rush fee.", False),
        ("Add the rush fee (12 dollars).", False),
        ("We are in a rush. Fee included, what is it?", False),
    ],
)
def test_a_term_is_open_unless_the_problem_gives_its_value(problem, is_open):
    assert ("rush fee" in open_terms(problem)) is is_open


async def test_each_open_term_gets_its_step_in_one_call(solve, indexer, llm):
    fee, rebate = "The rush fee is 17.", "The rush rebate is 2 an item, so 3 * 2 = 6."
    other = rental("The night fee is 8.", "night fee")
    await indexer.index([rental(fee), rental(rebate, "rush rebate"), other])
    answer = await solve(QUOTE)
    assert texts(answer) == [fee, rebate]
    assert (answer.steps[0].trigger, answer.usage.llm_calls) == ("start", 1)
    assert all(step in str(llm.requests[0]) for step in (fee, rebate))
    assert question_of(llm.requests[0]).splitlines()[-2:] == [
        f"- {fee}",
        "- The rush rebate is 2 an item, so ? * 2 = ?.",
    ]


async def test_a_term_is_found_among_many_holders_of_its_words(solve, indexer):
    fees = [rental(f"The night fee is {n}.", "night fee", id=f"a{n}") for n in range(70)]
    await indexer.index([*fees, rental(id="z")])
    assert texts(await solve(QUOTE)) == ["The rush fee is 17."]


@pytest.mark.parametrize(
    "stored",
    [
        [rental("The rush fee is 3 * 20 = 60.")],
        [rental("The rush fee is 17.", "rush fee of 17")],
        [rental("The rush fee is 60 / 2 = 30.", "rush fee, half of the price,")],
        [rental(), rental("The rush fee is 9.")],
        [rental(), rental("Our rush fee is 17."), rental("The rush fee is 9.", time=2)],
        [rental(outcome="incorrect")],
        [rental(data_subject="ann")],
        [rental(tenant="other")],
    ],
    ids="derived given spelled disputed changed wrong private foreign".split(),
)
async def test_a_step_that_knows_nothing_sure_or_is_not_ours_is_kept_back(solve, indexer, stored):
    await indexer.index([*stored, rental("The rush rebate is 5.", "rush rebate")])
    assert texts(await solve(QUOTE)) == ["The rush rebate is 5."]


async def test_the_filter_and_the_data_subject_choose_the_step(solve, indexer):
    north = rental(metadata={"shop": "north"})
    await indexer.index([north, rental("The rush fee is 9.", metadata={"shop": "south"})])
    assert texts(await solve(QUOTE, where={"shop": "north"})) == ["The rush fee is 17."]
    await indexer.index([rental("The rush rebate is 5.", "rush rebate", data_subject="ann")])
    assert texts(await solve(QUOTE, data_subject="ann")) == ["The rush rebate is 5."]


async def test_an_example_that_has_the_term_needs_no_step_beside_it(solve, indexer):
    await indexer.index([rental()])
    again = "Bo rents 5 tents at 30 dollars. The rush fee applies. What is the rent?"
    assert texts(await solve(again)) == ["3 * 20 = 60"]


async def test_steps_that_do_not_fit_the_window_are_left_out(solve, indexer, llm):
    await indexer.index([rental()])
    llm.reply_in_turn(Fault(400, "maximum context length exceeded"), "The answer is 1.")
    answer = await solve(QUOTE)
    assert (answer.answer, answer.recalled) == ("1", [])
