import json
from unittest.mock import ANY

import pytest

from hippostream import HippostreamError
from hippostream.cli.app import parse
from hippostream.evaluation.cases import read_cases
from hippostream.intervals import paired_gain, share
from tests.support.memory import APPLES, LIKE_APPLES, arrival
from tests.support.samples.documents import DECOYS, DIRECTOR, FILM, QUESTION


@pytest.fixture
def saved(tmp_path):
    def save(*rows):
        (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return tmp_path / "cases.jsonl"

    return save


@pytest.fixture
def run(settings, tmp_path, capfd):
    async def run(path, *flags):
        words = ["eval", str(path), "--out", str(tmp_path / "out"), "--json", *flags]
        assert await parse(words).run(settings) == 0
        return json.loads(capfd.readouterr().out)

    return run


async def test_eval_compares_the_arms_resumes_and_leaves_the_memory_alone(
    run, saved, workers, indexer, store, llm, kafka, tmp_path
):
    await indexer.index([arrival(APPLES)])
    before = await store.stats("default")
    workers.query()
    llm.reply = lambda request: f"The answer is {7 if len(request['messages']) > 2 else 0}."
    path = saved({"input": LIKE_APPLES, "target": 7}, {"problem": APPLES["problem"], "answer": "3"})

    report = await run(path)
    right = {name: arm["accuracy"]["value"] for name, arm in report["arms"].items()}
    assert right == {"off": 0, "random": 0.5, "task": 0.5, "empty": 0, "steps": 0, "auto": 0.5}
    assert report["arms"]["auto"]["gain_over"]["off"]["value"] == 0.5
    assert "1 of the 2 problems are in the memory" in report["warnings"][0]
    assert (tmp_path / "out" / "report.png").read_bytes().startswith(b"\x89PNG")
    assert await store.stats("default") == before
    assert all("expected_answer" not in event for event in await kafka.events("problems", 12))

    results = tmp_path / "out" / "results.jsonl"
    cut = json.loads(results.read_bytes().splitlines()[-1])["arm"]
    results.write_bytes(results.read_bytes()[:-20])
    report["arms"][cut]["median_seconds"] = ANY  # its last problem is asked and timed again
    assert (await run(path))["arms"] == report["arms"]
    assert len(await kafka.events("problems", 13)) == 13
    assert len(llm.requests) == 12

    with pytest.raises(HippostreamError, match="tenant default, and now it is other"):
        await run(path, "--tenant", "other")
    results.write_text(results.read_text().replace('"model":"scripted"', '"model":"older"'))
    with pytest.raises(HippostreamError, match="answers of older, and now scripted"):
        await run(saved({"input": "What is 2 + 2?", "target": 4}), "--arms", "off")


async def test_code_is_run_only_behind_its_flag(run, saved, workers, llm, indexer):
    await indexer.index([arrival(APPLES, problem="Write one().")])
    workers.query()
    llm.reply_in_turn("Here it is:\n```python\ndef one():\n    return 1\n```")
    path = saved({"text": "Write one().", "test_list": ["assert one() == 1", "assert one() < 2"]})
    with pytest.raises(HippostreamError, match="--run-code"):
        await run(path)
    report = await run(path, "--run-code", "--arms", "off")
    assert report["arms"]["off"]["accuracy"]["value"] == 1
    assert "1 of the 1 problems are in the memory" in report["warnings"][0]
    assert "one() < 2" not in str(llm.requests)


def test_cases_are_read_under_their_usual_names(saved):
    gsm8k = {"Question": "q", "Answer": "2 + 3 = 5\n#### 5"}
    marked = {"problem": "p", "answer": "C", "expected_answer": "B"}
    cases = read_cases(saved(gsm8k, marked, {"input": "i", "target": 0}, gsm8k))
    assert [(case.problem, case.expected) for case in cases] == [("q", "5"), ("p", "B"), ("i", "0")]


def test_a_case_without_an_answer_is_named_by_its_line(saved):
    with pytest.raises(HippostreamError, match=r"cases\.jsonl:2: expected_answer"):
        read_cases(saved({"problem": "p", "answer": 1}, {"problem": "q"}))


def test_a_share_has_wilsons_interval():
    half = share([True, False] * 50)
    assert (half.low, half.high) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert share([False] * 10).high == pytest.approx(0.2775, abs=1e-4)


def test_the_interval_of_a_gain_uses_the_pairing_of_the_cases():
    baseline = [True] * 50 + [False] * 50
    gain = paired_gain([True] * 60 + [False] * 40, baseline)
    assert gain.value == 0.1
    assert 0 < gain.low < 0.1 < gain.high < 0.2  # unpaired, it would reach below zero
    no_gain = paired_gain(baseline, baseline)
    assert no_gain.low < 0 < no_gain.high


async def test_questions_with_supporting_documents_measure_retrieval_and_f1(
    run, saved, workers, indexer, llm
):
    question = {"question": QUESTION, "answer": "Tarnwick town", "supporting": ["film", "director"]}
    path = saved(question, {**question, "answer_aliases": ["Tarnwick"], "supporting": ["gone"]})
    with pytest.raises(HippostreamError, match="has no documents"):
        await run(path, "--retrieval-only", "--out", str(path.with_suffix(".first")))
    await indexer.index([arrival(document) for document in (FILM, DIRECTOR, *DECOYS)])

    report = await run(path, "--retrieval-only")
    assert {name: each["recall_at_5"] for name, each in report["retrieval"].items()} == {
        "graph": 0.5,
        "dense": 0.25,
        "bm25": 0.25,
    }
    assert report["retrieval"]["graph"]["all_found_at_5"] == 0.5
    assert report["arms"] == {}
    assert report["warnings"] == ["1 supporting documents are not in the memory."]

    workers.query()
    llm.reply_in_turn("The answer is Tarnwick.")
    arms = (await run(path))["arms"]
    assert list(arms) == ["off", "facts", "interleaved"]
    assert arms["facts"]["exact_match"] == 0.5
    assert arms["facts"]["f1"] == pytest.approx(5 / 6)
