"""No run, however odd, breaks the reading of evidence or the drawing of lessons."""

import asyncio
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from hippostream.lessons.observing import evidence_of
from hippostream.memory.model.evidence import dumped, parse_evidence
from tests.lessons.fleet import Fleet, history_of, tool, user

SYNTAX = "cd / ./x ` ' \" $( -m && | > SELECT FROM".split()
WORDS = st.sampled_from([*SYNTAX, *"id status a.b make … \0 \x000 no, 東京 1234".split(), ""])
TEXTS = st.lists(WORDS, max_size=5).map(" ".join)
VALUES = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers(-9, 99999),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)
RESULTS = TEXTS | VALUES.map(json.dumps) | TEXTS.map("Error: {}".format) | st.just("Error 403: no")
STEPS = (
    st.builds(lambda text, result: tool("bash", result, command=text), TEXTS, RESULTS)
    | st.builds(lambda text, result: tool("run_sql", result, query=text), TEXTS, RESULTS)
    | st.builds(
        lambda name, result, value: tool(name, result, id="A1234", given=value),
        st.sampled_from(["get_bill", "pay", "pay_bill", "think", "Edit"]),
        RESULTS,
        VALUES,
    )
    | TEXTS.map("No, {}".format).map(user)
)


@settings(max_examples=60)
@given(st.lists(STEPS, min_size=1, max_size=6))
def test_evidence_is_stored_whole_and_advice_holds_no_inner_mark(steps):
    evidence = evidence_of(history_of(steps, "Go."))
    assert parse_evidence(dumped(evidence)) == evidence
    fleet = Fleet()
    fleet.run(*steps, times=2)
    calls = [step for step in steps if len(step) == 2]
    assert "\0" not in asyncio.run(fleet.all_advice(*calls))
