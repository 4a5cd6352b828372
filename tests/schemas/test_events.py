import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hippostream.schemas import (
    Document,
    Problem,
    Receipt,
    Refusal,
    Trajectory,
    decode,
    encode,
    generate,
)
from hippostream.schemas.fields import epoch_ms
from hippostream.schemas.limits import MAX_EVENT_BYTES, MAX_NESTING, MAX_STEPS
from hippostream.schemas.wire import Envelope, read_envelope

MINIMAL = {"problem": "1 + 1?", "solution": "It is 2."}


def wire(**fields):
    return json.dumps({**MINIMAL, **fields}).encode()


def nested(levels):
    return json.loads('{"a":' * levels + "1" + "}" * levels)


@pytest.mark.parametrize(
    ("value", "code", "cause"),
    [
        (None, "empty_record", "no value"),
        (b"", "empty_record", "no value"),
        (b'{"problem": ', "invalid_json", "JSON"),
        (b'{"problem": "\xff"}', "invalid_json", "UTF-8"),
        (b"[1]", "invalid_event", "object"),
        (b'{"solution": "x"}', "invalid_event", "problem is required"),
        (b'{"problem": "x"}', "invalid_event", "solution or steps is required"),
        (b'{"messages": "hello"}', "invalid_event", "messages"),
        (wire(problem=" \n"), "invalid_event", "problem is required"),
        (wire(solution=None, steps=[" "]), "invalid_event", "solution or steps"),
        (wire(outcome="great"), "invalid_event", "outcome"),
        (wire(id=True), "invalid_event", "id"),
        (wire(id="x" * 513), "invalid_event", "512"),
        (wire(updated_at="2026-01-01T00:00:00"), "invalid_event", "updated_at: must be RFC 3339"),
        (wire(updated_at="20260131"), "invalid_event", "updated_at"),
        (wire(updated_at=1e30), "invalid_event", "updated_at"),
        (wire(steps=["s"] * (MAX_STEPS + 1)), "invalid_event", "steps"),
        (wire(metadata=nested(MAX_NESTING)), "too_deep", "32"),
        (wire(solution="x" * MAX_EVENT_BYTES), "too_large", "1,000,000"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_refusal_names_its_cause(value, code, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        decode(Trajectory, value)
    assert refusal.value.error.code == code


def test_nesting_up_to_the_limit_is_accepted():
    metadata = nested(MAX_NESTING - 1)
    assert decode(Trajectory, wire(metadata=metadata)).metadata == metadata


@pytest.mark.parametrize(
    "value",
    [
        b"\0\0\0\0\x07" + wire(),
        b"\xef\xbb\xbf" + wire(),
        wire(colour="blue"),
        wire(id=None, tenant="", steps=[], metadata={}, outcome="", reward=None, updated_at=""),
    ],
)
def test_prefixes_and_unknown_or_empty_fields_change_nothing(value):
    assert decode(Trajectory, value) == Trajectory(**MINIMAL)


def test_numbers_are_read_as_text_and_zero_is_not_empty():
    trajectory = decode(Trajectory, wire(id=0, tenant=7, answer=0))
    assert trajectory.id == "0"
    assert trajectory.tenant == "7"
    assert trajectory.answer == "0"


def test_a_blank_tenant_is_not_the_default_one():
    assert decode(Trajectory, wire(tenant=" ")).tenant == " "


@pytest.mark.parametrize(
    "time",
    [1767225600500, "1767225600500", "2026-01-01T00:00:00.5Z", "2026-01-01t01:00:00.500+01:00"],
)
def test_times_are_rfc_3339_or_epoch_milliseconds(time):
    assert epoch_ms(decode(Trajectory, wire(updated_at=time)).updated_at) == 1767225600500


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({}, "correct"),
        ({"reward": 1}, "correct"),
        ({"reward": 0}, "incorrect"),
        ({"reward": 0.99}, "incorrect"),
        ({"reward": 1, "outcome": "unknown"}, "unknown"),
    ],
)
def test_a_stated_outcome_outranks_a_reward_and_with_neither_it_is_correct(fields, outcome):
    assert decode(Trajectory, wire(**fields)).resolved_outcome == outcome


@pytest.mark.parametrize(
    ("fields", "source_id"),
    [
        (MINIMAL, "00352b328b266333284ff35fe1266f6e"),
        (
            {**MINIMAL, "metadata": {"a": 1}, "updated_at": 5, "reward": 1},
            "00352b328b266333284ff35fe1266f6e",
        ),
        (
            {"problem": "Größe?", "steps": ["一", "二"], "answer": 2, "outcome": "unknown"},
            "c76710625539d0038a48042f41c0bc83",
        ),
    ],
)
def test_content_ids_never_change(fields, source_id):
    assert Trajectory(**fields).source_id == source_id


def test_a_documents_content_id_never_changes():
    triples = [{"subject": "Zoé", "predicate": "keeps", "object": "bees"}, ["malformed"]]
    document = Document(text="Zoé keeps bees.", title="Zoé", triples=triples, metadata={"a": 1})
    assert document.source_id == "e091b6e754d72dd7bd350bc70dc20040"


def test_an_event_survives_the_wire():
    problem = Problem(problem="é\0\u2028", expires_at=1767225600500, metadata={"a": [None]})
    assert decode(Problem, encode(problem)) == problem


def test_an_envelope_keeps_the_fields_that_can_be_read():
    assert read_envelope(b'{"id": 5, "tenant": [1], "problem": 3}') == Envelope(id="5")
    assert read_envelope(b"{") == Envelope()


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=4,
)


@given(
    st.dictionaries(st.sampled_from([*Trajectory.model_fields, *Problem.model_fields]), json_values)
)
def test_any_fields_give_an_event_or_a_refusal(fields):
    for model in (Trajectory, Problem):
        try:
            event = decode(model, wire(**fields))
        except Refusal as refusal:
            assert refusal.error.message  # noqa: PT017
        else:
            assert decode(model, encode(event)) == event


def test_a_reader_takes_fields_and_values_that_later_workers_add():
    receipt = Receipt.model_validate_json(
        '{"event_id": "a", "tenant": "t", "kind": "new", "status": "newer", "extra": 1,'
        '"topic": "t", "partition": 0, "offset": 0}'
    )
    assert receipt.status == "newer"


def test_generated_files_are_current():
    on_disk = {path.name: path.read_bytes() for path in generate.FOLDER.iterdir()}
    assert on_disk == generate.generate(), "run scripts/schemas"


def test_the_json_schema_agrees_with_the_model():
    schema = json.loads(generate.generate()["trajectory.schema.json"])
    validator = jsonschema.Draft202012Validator(schema)
    assert validator.is_valid({**MINIMAL, "id": 5, "updated_at": 12, "answer": 2, "other": 1})
    assert not validator.is_valid({"problem": "no solution"})
