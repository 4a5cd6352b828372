"""The `demo` command: the real pipeline, on a stack that is gone afterwards."""

import asyncio
import logging
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import orjson

from hippostream.cli.app import CommandContext, command
from hippostream.cli.demo_agent import AgentRun, run_agents
from hippostream.cli.flags import Tenant
from hippostream.cli.output import CommandResult, format_answer
from hippostream.errors import MissingExtra
from hippostream.models.extra import NO_LLM, has_llm
from hippostream.schemas import DEFAULT_TENANT, Answer, Mode, Problem, Trajectory

if TYPE_CHECKING:
    from hippostream.client import Client

log = logging.getLogger(__name__)

_MAX_TOKENS = 200


@dataclass(frozen=True)
class DemoAnswers:
    problem: str
    expected_answer: str
    without_memory: Answer
    with_memory: Answer


@command()
async def demo(context: CommandContext, tenant: Tenant = DEFAULT_TENANT) -> CommandResult:
    """Show the pipeline at work, on a stack of its own."""
    from hippostream.client import Client
    from hippostream.stack.local import local_stack, on_free_ports

    if not has_llm(context.settings):
        raise MissingExtra(NO_LLM)
    with TemporaryDirectory(prefix="hippostream-demo-") as home:
        settings = on_free_ports(context.settings, Path(home))
        async with local_stack(settings) as stack, Client(settings) as client:
            runs = await stack.while_healthy(run_agents(client, "agents"))
            comparisons = await stack.while_healthy(_compare(client, tenant))
            log.info("Stopping.")
    failed = any(each.without_memory.error or each.with_memory.error for each in comparisons)
    return CommandResult(
        {"runs": runs, "problems": comparisons},
        "\n".join([*_lines(comparisons), *_agent_lines(runs)]),
        failed,
    )


async def _compare(client: "Client", tenant: str) -> list[DemoAnswers]:
    solved = [Trajectory(**row, tenant=tenant) for row in _rows("solved.jsonl")]
    log.info("Publishing %d solved problems.", len(solved))
    await asyncio.gather(*map(client.remember, solved))
    log.info("The memory holds %d steps.", (await client.stats(tenant=tenant)).steps)

    new = _rows("new.jsonl")
    log.info("Asking %d new problems, without memory and then with it.", len(new))

    async def ask_all(memory: Mode) -> list[Answer]:
        problems = [
            Problem(problem=row["problem"], tenant=tenant, memory=memory, max_tokens=_MAX_TOKENS)
            for row in new
        ]
        return await asyncio.gather(*map(client.ask, problems))

    answered = zip(new, await ask_all("off"), await ask_all("auto"), strict=True)
    return [DemoAnswers(row["problem"], row["expected_answer"], *both) for row, *both in answered]


def _rows(name: str) -> list[dict[str, Any]]:
    lines = (files(__package__) / "demo_data" / name).read_bytes().splitlines()
    return [orjson.loads(line) for line in lines]


def _lines(comparisons: list[DemoAnswers]) -> Iterator[str]:
    for each in comparisons:
        yield f"\n{'=' * 79}\n{textwrap.fill(each.problem, 79)}\nExpected: {each.expected_answer}"
        for title, answer in (("Without", each.without_memory), ("With", each.with_memory)):
            yield f"\n{title} memory\n{textwrap.indent(format_answer(answer), '  ')}"
    yield f"\n{'=' * 79}\n{'Expected':10}{'Without memory':34}With memory"
    for each in comparisons:
        yield f"{each.expected_answer:10}{_brief(each.without_memory):34}{_brief(each.with_memory)}"
    yield "\nThese are the model's own answers, right or wrong."


def _agent_lines(runs: list[AgentRun]) -> Iterator[str]:
    yield f"\n{'=' * 79}\nAn agent books berths for three customers."
    yield "Its tools use a real SQLite database, and its model is scripted."
    for number, run in enumerate(runs, 1):
        yield f"\nRun {number}\n{textwrap.indent(run.text, '  ')}"
    yield "\nAdvice begins once two customers' runs agree, and it shows neither one's boat."
    yield "`hippostream up` is next."


def _brief(answer: Answer) -> str:
    """The end of an answer, which is where a reply that states none has its result."""
    text = " ".join(answer.answer.split()) or answer.status
    return text if len(text) <= 30 else f"...{text[-27:]}"
