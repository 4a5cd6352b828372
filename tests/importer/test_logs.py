import json

import pytest
from backports.zstd import zipfile

from hippostream import Refusal
from hippostream.importer.containers import File, find_files
from hippostream.importer.rows import LONGEST_ROW, FileRow
from hippostream.importer.tally import Calls
from hippostream.memory.model.trajectory import StoredTrajectory
from tests.support.files import json_lines, read_file, read_row, reader
from tests.support.samples import logs
from tests.support.samples.logs import ASK, FILES, STORY, TRANSCRIPTS, claude_line, story
from tests.support.samples.runs import acts, says


@pytest.fixture
def saved(tmp_path):
    def save(content, name="log.json"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return path

    return save


def stories(path):
    return [story(StoredTrajectory.of(source)) for source in read_file(path)]


def eval_log(path, members, compression=zipfile.ZIP_ZSTANDARD):
    with zipfile.ZipFile(path, "w", compression) as log:
        log.writestr("_journal/start.json", json.dumps(logs.INSPECT_HEADER))
        for epoch, member in enumerate(members, 1):
            log.writestr(f"samples/1_epoch_{epoch}.json", member)
    return path


@pytest.mark.parametrize("kind", FILES)
def test_every_log_is_one_run_with_its_calls_counted(saved, kind):
    file = File(saved(FILES[kind]()))
    [read] = reader().read(file)
    assert story(StoredTrajectory.of(read.source)) == STORY
    assert read.calls == Calls(calls=2, failed=1, repaired=1)
    assert file.warnings == []


@pytest.mark.parametrize("name", TRANSCRIPTS)
@pytest.mark.parametrize("write", [json_lines, json.dumps])
def test_a_transcript_is_one_run_as_lines_and_as_an_array(saved, name, write):
    [source] = read_file(saved(write(TRANSCRIPTS[name]())))
    assert story(StoredTrajectory.of(source)) == STORY
    assert source.resolved_outcome == "unknown"


@pytest.mark.parametrize(
    ("score", "outcome"),
    [
        ("C", "correct"),
        ("I", "incorrect"),
        ("P", "incorrect"),
        (1.0, "correct"),
        (False, "incorrect"),
        ({"a": 1, "b": 0}, "incorrect"),
        (7, "unknown"),
        (None, "unknown"),
    ],
)
def test_an_inspect_sample_is_judged_by_its_scores(score, outcome):
    assert read_row(logs.inspect_sample(score)).outcome == outcome


def test_a_mapping_chooses_among_inspects_scorers():
    sample = logs.inspect_sample() | {"scores": {"a": {"value": "C"}, "b": {"value": "I"}}}
    assert read_row(sample, mapping={"outcome": "scores.a.value"}).outcome == "correct"


@pytest.mark.parametrize("compression", [zipfile.ZIP_ZSTANDARD, zipfile.ZIP_DEFLATED])
def test_an_eval_log_gives_each_epoch_of_a_sample_and_refuses_a_bad_one_alone(
    tmp_path, compression
):
    samples = [json.dumps(logs.inspect_sample(score, n)) for n, score in enumerate("CI", 1)]
    path = eval_log(tmp_path / "a.eval", [*samples, '{"id":' + "[" * 100_000], compression)
    first, second, (place, cause) = read_file(path)
    assert (first.outcome, second.outcome) == ("correct", "incorrect")
    assert second.metadata == {"sample_id": 1, "epoch": 2, "task": "canal", "model": "m"}
    assert first.id != second.id
    assert (place, "levels deep" in cause) == (3, True)


def test_an_eval_log_that_expands_too_far_is_refused(tmp_path):
    [(_, cause)] = read_file(eval_log(tmp_path / "a.eval", [" " * 2**26]))
    assert "expands past" in cause


def test_an_inspect_sample_may_have_more_events_than_a_row_could_hold(saved):
    events = [{"input": "x" * (LONGEST_ROW // 3)}] * 4
    log = logs.INSPECT_HEADER | {"samples": [logs.inspect_sample() | {"events": events}]}
    assert stories(saved(log)) == [STORY]


def test_subagents_at_work_at_once_are_runs_of_their_own(saved):
    def side(name, kind, content, parent=None):
        return claude_line(kind, content, isSidechain=True, uuid=name, parentUuid=parent)

    chains = [side("a", "user", "A?"), side("b", "user", "B?"), side("w", "user", "Warmup")]
    chains += [side(f"{n}2", "assistant", f"Of {n}.", n) for n in "baw"]
    lines = [*logs.CLAUDE_CODE[:8], *chains, *logs.CLAUDE_CODE[8:]]
    runs = {run.id: StoredTrajectory.of(run) for run in read_file(saved(json_lines(lines)))}
    assert story(runs.pop("claude-code/s")) == STORY
    assert {id_: (run.problem, run.steps) for id_, run in runs.items()} == {
        "claude-code/s/a": ("A?", ["Of a."]),
        "claude-code/s/b": ("B?", ["Of b."]),
    }


def test_a_resumed_session_is_one_run_under_its_new_id(saved):
    lines = [
        claude_line("user", ASK, uuid="a", parentUuid=None),
        claude_line("assistant", "Open.", uuid="b", parentUuid="a", sessionId="new"),
    ]
    assert [run.id for run in read_file(saved(json_lines(lines)))] == ["claude-code/new"]


def test_sessions_one_after_another_are_told_apart(saved):
    second = [{"type": "session_meta", "payload": {"id": "t"}}, *logs.CODEX[1:]]
    runs = read_file(saved(json_lines(logs.CODEX + second)))
    assert sorted(run.id for run in runs) == ["codex/s", "codex/t"]


def test_a_label_is_mapped_from_a_sessions_lines(saved):
    path = saved(
        json_lines(line | {"gitBranch": "main", "cwd": "/canal"} for line in logs.CLAUDE_CODE)
    )
    [run] = read_file(path, mapping={"metadata.branch": "gitBranch", "scope": "cwd"})
    assert (run.metadata, run.scope) == ({"branch": "main"}, "/canal")


def test_openhands_events_in_a_file_each_are_one_run_in_the_order_of_their_numbers(saved, tmp_path):
    for event in logs.OPENHANDS:
        saved(event, f"events/{event['id']}.json")
    [(_, read)] = reader().read_all(find_files([tmp_path])[0])
    assert story(StoredTrajectory.of(read.source)) == STORY


def test_an_openhands_benchmark_says_whether_it_was_resolved():
    row = FILES["OpenHands benchmark"]() | {"test_result": {"report": {"resolved": False}}}
    assert read_row(row).outcome == "incorrect"


def test_a_trace_keeps_its_id_and_its_user(saved):
    [run] = read_file(saved(logs.langfuse()))
    assert (run.id, run.data_subject) == (logs.TRACE, "ann")


def test_langsmith_runs_of_two_traces_are_two_runs(saved):
    root, *_, last_call, _, _ = logs.langsmith()
    alone = last_call | {"trace_id": None, "parent_run_id": None}
    assert stories(saved(json_lines([root, alone]))) == [STORY, STORY]


def test_a_chatgpt_conversation_that_goes_in_a_circle_is_refused():
    conversation = logs.chatgpt_conversation()
    conversation["mapping"]["0"]["parent"] = "4"
    with pytest.raises(Refusal, match="each other's parents"):
        read_row(conversation)


def test_a_tools_span_of_no_known_convention_is_named(saved):
    unknown = {"name": "my.toolCall", "span_id": 9, "attributes": {"my.toolCall.name": "look"}}
    llm = {"gen_ai.prompt": ASK, "gen_ai.completion": "Open."}
    spans = [logs.adk_spans()[0] | each for each in ({"attributes": llm}, unknown)]
    [read] = reader().read(File(saved(spans)))
    assert read.calls.unplaced == {"the span 'my.toolCall'": 1}


@pytest.mark.parametrize(
    "rows",
    [
        [{"role": "narrator", "content": "It rains."}],
        [{"tool_call_id": "c", "text": "open"}],
        [{"type": "note", "session_id": "s", "content": "It rains."}],
        [{"tool_name": "tides", "arguments": {"pier": 2}, "text": "high 06:10"}],
        [{"tool_name": "tides", "timestamp": "2026-01-05T09:00:00Z", "text": "high 06:10"}],
        [{"event": "tool_result", "content": "high 06:10"}],
        [{"event": "Tool call", "content": "tides"}],
        [{"type": "toolcall", "content": "tides"}],
        [{"type": "TOOLUSE", "content": "tides"}],
        [{"type": "functionresponse", "content": "high 06:10"}],
        [{"type": "AIMessage", "timestamp": "2026-01-05T09:00:00Z", "content": "It rains."}],
        [{"event": "start", "session_id": "s", "content": "The log begins."}],
        [*logs.OPENAI, {"tool_name": "tides", "text": "high 06:10"}],
        [{"content": "The log begins."}, *logs.OPENAI],
        [*logs.OPENAI, {"content": "The log ends."}],
    ],
)
def test_a_stray_line_of_a_log_is_refused_and_is_no_document(saved, rows):
    assert "a line of a log" in read_file(saved(json_lines(rows)))[0][1]


@pytest.mark.parametrize(
    "row",
    [
        {"content": "It rains.", "type": "note", "timestamp": "2026-01-05T09:00:00Z"},
        {"content": "It rains.", "event": "regatta", "timestamp": "2026-01-05T09:00:00Z"},
        {"content": "It rains.", "event": "Earnings call", "speaker": "Ann"},
        {"content": "It rains.", "event": "Technology"},
        {"content": "It rains.", "type": "blog", "timestamp": "2026-01-05T09:00:00Z"},
        {"content": "It rains.", "type": "recall"},
        {"content": "It rains.", "type": "callout"},
        {"text": "It rains.", "tool_name": "barometer"},
    ],
)
def test_a_document_may_have_a_field_that_logs_have_too(saved, row):
    assert [source.text for source in read_file(saved(row))] == ["It rains."]


def test_a_row_with_a_type_and_a_session_is_not_taken_for_bookkeeping(saved):
    row = {"type": "how-to", "sessionId": "s", "question": ASK, "answer": "Yes."}
    assert [source.problem for source in read_file(saved(row))] == [ASK]


@pytest.mark.parametrize(
    "row",
    [
        {"question": ASK, "answer": "Yes.", "type": "reasoning"},
        {"messages": logs.OPENAI, "type": "function_call"},
        {"text": "She asked for a berth.", "type": "phone_call"},
        {"text": "The winch.", "parts": ["drum", "pawl"]},
        {"text": "She likes tea.", "source": "user", "kind": "habit", "timestamp": "2026-01-02"},
    ],
)
def test_a_source_is_no_line_of_a_log_for_a_word_that_they_share(saved, row):
    rows = [row | {"id": "first"}, {"id": "second", "text": "Bees fly.", "source": "wiki"}]
    assert [source.id for source in read_file(saved(json_lines(rows)))] == ["first", "second"]


@pytest.mark.parametrize(
    "line",
    [
        {"type": "tool_call", "name": "tides", "input": "pier 2", "output": "high 06:10"},
        {"type": "search_call", "query": "tides", "output": "high 06:10"},
        {"type": "tool_call", "text": "tides"},
        {"type": "reasoning", "text": "The table will say."},
    ],
)
def test_a_line_of_a_log_is_no_source_for_a_word_that_they_share(saved, line):
    [run] = read_file(saved(json_lines([*logs.OPENAI, line])))
    assert run.messages


def test_a_text_that_lacks_a_mapped_data_subject_is_counted(tmp_path):
    (path := tmp_path / "letter.md").write_text("She asked for a berth.")
    [read] = reader(mapping={"data_subject": "customer", "text": "body"}).read(File(path))
    assert read.misses == ["--map data_subject=customer"]


def test_a_mapping_says_that_such_a_line_is_a_document():
    row = {"role": "Keeper", "content": "Opens the gates."}
    assert read_row(row, mapping={"text": "content"}).text == "Opens the gates."


@pytest.mark.parametrize(
    ("name", "done", "calls"),
    [
        ("actions", ["go north", "open gate"], 0),
        ("work", ["search[gate]", "click[open]"], 0),
        ("work", [{"tool": "look", "args": {"gate": 2}, "output": "open"}], 1),
        ("work", [{"action": {"name": "look", "arguments": {}}, "observation": "open"}], 1),
        ("work", acts("look", "open"), 1),
    ],
)
def test_mapped_actions_are_not_correct_unless_that_is_said(name, done, calls):
    row, mapping = {"goal": ASK, name: done}, {"problem": "goal", "steps": name}
    read = reader(mapping=mapping).read_row(FileRow(1, row))
    assert read.source.resolved_outcome == "unknown"
    assert (read.calls.calls if read.calls else 0) == calls
    assert read_row(row, mapping=mapping, outcome="correct").resolved_outcome == "correct"


def test_a_mapped_solution_is_still_correct():
    row = {"goal": ASK, "work": ["The sign says so.", "It is open (see above)"]}
    assert read_row(row, mapping={"problem": "goal", "steps": "work"}).resolved_outcome == "correct"


@pytest.mark.parametrize("write", [lambda run: [{"messages": run}], list])
def test_half_an_emoji_costs_one_character(saved, write):
    run = [*says("user", "🦛 \\ud83d?"), *acts("read", "A launch \ud83d")]
    [source] = read_file(saved("\n".join(map(json.dumps, write(run)))))
    stored = StoredTrajectory.of(source)
    assert stored.problem == "🦛 \\ud83d?"
    assert stored.steps[0].endswith("A launch \ufffd")


@pytest.mark.parametrize(
    "result",
    [
        '{"output": "gone", "metadata": {"exit_code": 2}}',
        "Wall time: 1 seconds\nProcess exited with code 2\nOutput:\ngone",
        '{"content": [{"type": "text", "text": "gone"}], "isError": true}',
    ],
)
def test_a_failure_is_counted_as_codex_and_mcp_report_it(result):
    row = FileRow(1, {"messages": [*says("user", ASK), *acts("look", result)]})
    assert reader().read_row(row).calls.failed == 1


async def test_the_summary_gives_each_files_calls_and_names_what_had_no_place(saved, run):
    late = [*logs.OPENAI, *says("tool", "Too late.")]
    done = await run("import", "--dry-run", str(saved({"messages": late})))
    assert "calls 2, failed 1, repaired 1" in done.stdout
    assert "could not be placed: a result with no call 1" in done.stderr


def test_a_rows_tools_and_scope_are_kept():
    tools = json.dumps([{"name": "look", "parameters": {"type": "object"}}])
    source = read_row(
        {"messages": logs.OPENAI, "tools": tools, "repo": "canal"}, mapping={"scope": "repo"}
    )
    stored = StoredTrajectory.of(source)
    assert (stored.tools, stored.scope) == ({"look": {"type": "object"}}, "canal")
